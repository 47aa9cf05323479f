"""What the DICOM files that we write share: each is a new series in the study of its source.

highdicom rejects or copies whatever is wrong in a source's header, and may log the patient's name. So it is given
clean stand-ins, and the patient is put in afterwards.

The source needs its study, series and image UIDs. Names are written in UTF-8. A date, time, sex or study ID that DICOM
does not allow is repaired or left empty.
"""

import re
from contextlib import suppress
from datetime import date
from io import BytesIO
from pathlib import Path
from typing import Any

import highdicom
import pydicom
from pydicom import Dataset

from shoulderkit import __version__
from shoulderkit.errors import RefusedInput
from shoulderkit.files import replacing
from shoulderkit.imaging.dicom.archive import File
from shoulderkit.imaging.dicom.headers import series_number, text
from shoulderkit.imaging.dicom.seg_reading import MAKER
from shoulderkit.imaging.limits import refusing_damage

NOBODY = dict.fromkeys(
    [
        "PatientID",
        "PatientName",
        "PatientBirthDate",
        "PatientSex",
        "AccessionNumber",
        "StudyID",
        "StudyDate",
        "StudyTime",
    ],
    "",
)
REFERRED_TO = ("StudyInstanceUID", "SeriesInstanceUID", "SOPClassUID", "SOPInstanceUID")
_PATIENT_AND_STUDY_GROUPS = (0x0008, 0x0010, 0x0012, 0x0020, 0x0032, 0x0038)
_SHORT_STRING = 16  # letters
_TIME = re.compile(r"([01]\d|2[0-3])([0-5]\d([0-5]\d(\.\d{1,6})?)?)?")


def new_series(source: Dataset, offset: int, description: str) -> dict[str, Any]:
    """The arguments that all of highdicom's classes take. The series' number is the source's plus `offset`."""
    return {
        "series_instance_uid": highdicom.UID(),
        "series_number": offset + abs(series_number(source) or 0) % 10**9,
        "sop_instance_uid": highdicom.UID(),
        "instance_number": 1,
        "manufacturer": MAKER,
        "manufacturer_model_name": MAKER,
        "software_versions": __version__,
        "device_serial_number": "none",
        "series_description": description,
    }


def save_in_study(instance: highdicom.SOPClass, source: Dataset, path: Path) -> None:
    instance.SpecificCharacterSet = "ISO_IR 192"
    with refusing_damage("The patient's or the study's header"):
        instance.copy_patient_and_study_information(_patient_and_study(source))
        instance.save_as(content := BytesIO())
    with replacing(path) as partial:
        partial.write_bytes(content.getbuffer())


def reference_to(header: Dataset) -> Dataset:
    return item(**{f"Referenced{key}": text(header, key) for key in ("SOPClassUID", "SOPInstanceUID")})


def source_header(path: File) -> Dataset:
    with refusing_damage("A DICOM file of the series"), path.open("rb") as file:
        dataset = pydicom.dcmread(file, stop_before_pixels=True, force=True)
        if not all(text(dataset, keyword) for keyword in REFERRED_TO):
            raise RefusedInput(
                "The series lacks the study, series or image UIDs that an export refers to; "
                "export it again with UIDs, which an anonymiser may replace but not remove."
            )
    return dataset


def _patient_and_study(header: Dataset) -> Dataset:
    """Decoded, so that they can be written in UTF-8, and without dates, times, sex or study ID that DICOM forbids."""
    cleaned = Dataset()
    for tag in [tag for tag in header.keys() if tag.group in _PATIENT_AND_STUDY_GROUPS]:  # noqa: SIM118
        with suppress(ValueError):  # a weight that is no number
            cleaned.add(header[tag])
    for element in cleaned.iterall():
        if element.VR == "PN" and element.VM:
            element.value = [str(name) for name in (element.value if element.VM > 1 else [element.value])]
        elif element.VR == "DA":
            element.value = _valid_date(re.sub(r"[-./]", "", str(element.value)))
        elif element.VR == "TM":
            element.value = time if _TIME.fullmatch(time := str(element.value).replace(":", "")) else ""
    if len(text(cleaned, "StudyID")) > _SHORT_STRING:  # archives go by the study's UID
        cleaned.StudyID = ""
    sex = text(cleaned, "PatientSex").upper()
    cleaned.PatientSex = {"MALE": "M", "FEMALE": "F"}.get(sex, sex if sex in ("M", "F", "O") else "")
    return cleaned


def _valid_date(digits: str) -> str:
    try:
        return date.fromisoformat(digits).isoformat().replace("-", "")
    except ValueError:
        return ""


def item(**attributes: Any) -> Dataset:
    item = Dataset()
    for keyword, value in attributes.items():
        setattr(item, keyword, value)
    return item
