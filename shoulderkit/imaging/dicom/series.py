"""The image series in a folder."""

import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from pathlib import Path

from pydicom import Dataset

from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.dicom.archive import File, zipped_files
from shoulderkit.imaging.dicom.headers import (
    Frame,
    Header,
    functional_group,
    laterality,
    modality_of,
    quietly,
    read_header,
    series_number,
    text,
)
from shoulderkit.imaging.dicom.stack import Stack, largest_stack, passes
from shoulderkit.imaging.identity import date_label
from shoulderkit.imaging.limits import MAX_FILES, is_zip, refusing_damage
from shoulderkit.progress import Progress, portion, silent
from shoulderkit.structures import Side

MIN_SLICES = 5  # scouts and bolus tracking have fewer positions
_IDENTITY = ("PatientID", "PatientName", "StudyInstanceUID", "SeriesInstanceUID", "SeriesNumber")


@dataclass(frozen=True, eq=False)
class Series:
    """Names, dates and descriptions are for a chooser on the user's screen. They go into no message, and into an output
    only where the user asks for that.
    """

    number: int | None
    modality: str
    patient_name: str = field(repr=False)
    patient_id: str = field(repr=False)
    study_uid: str = field(repr=False)
    study_date: str = field(repr=False)
    study_description: str = field(repr=False)
    uid: str = field(repr=False)
    description: str = field(repr=False)
    kernel: str = field(repr=False)
    frames: list[Frame] = field(repr=False)
    fault: str | None = None  # of a file that belongs to it and cannot be read
    part: int | None = None  # from 1, where the series holds several phases, echoes or attempts
    side: Side | None = None  # that its header states
    birth_date: str = field(default="", repr=False)
    sex: str = field(default="", repr=False)

    @property
    def patient(self) -> tuple[str, str]:
        return self.patient_id, self.patient_name.upper().replace("^", " ").strip()

    @property
    def patient_label(self) -> str:
        name = " ".join(self.patient_name.replace("^", " ").replace("=", " = ").split()) or "Unnamed patient"
        return f"{name} (ID {self.patient_id})" if self.patient_id else name

    @property
    def date_label(self) -> str:
        return date_label(self.study_date)

    @cached_property
    def stack(self) -> Stack | None:
        """The slices that make a volume; None for a scout, a radiograph or a screenshot."""
        stack = largest_stack(self.frames)
        return stack if stack and len(stack.frames) >= MIN_SLICES else None

    @property
    def summary(self) -> str:
        """Safe to show anywhere."""
        name = "an unnumbered series" if self.number is None else f"series {self.number}"
        kind = f"{self.modality}, pass {self.part}" if self.part else self.modality
        if self.stack is None:
            return f"{name} ({kind}, {len(self.frames)} image{'s' * (len(self.frames) != 1)})"
        thick = f", {self.stack.thickness:.3g} mm thick" if self.stack.thickness > 1.1 * self.stack.step else ""
        return f"{name} ({kind}, {len(self.stack.frames)} slices {self.stack.step:.3g} mm apart{thick})"


def disc_of(path: Path) -> Path | None:
    """The folder or zip archive that a path stands for as a whole; None for a file of its own."""
    return path if path.is_dir() or is_zip(path) else path.parent if path.name.upper() == "DICOMDIR" else None


def list_series(folder: Path | str, progress: Progress = silent) -> list[Series]:
    """Every image series under a folder or in a zip archive, by patient, study and number. Only headers are parsed.

    Example:
        from shoulderkit.imaging.dicom import list_series, read_series

        scan = read_series(list_series("D:/")[0])
        print(scan.volume.array.shape, scan.volume.affine)  # the affine takes an index [k, j, i] to LPS mm
    """
    if is_zip(Path(folder)):
        return series_in(zipped_files(Path(folder), portion(progress, 0, 0.6)), portion(progress, 0.6, 1))
    return series_in(files_in(folder), progress)


def files_in(folder: Path | str, deep: bool = True) -> list[Path]:
    """Subfolders that may not be entered, as at the top of a Windows drive, are passed over."""
    with refusing_damage("The folder"):
        os.scandir(folder).close()
    folders = islice(os.walk(folder), None if deep else 1)
    paths = list(islice((Path(parent, name) for parent, _, names in folders for name in names), MAX_FILES + 1))
    if len(paths) > MAX_FILES:
        raise RefusedInput(f"The folder holds more than {MAX_FILES:,} files; give the folder of one patient.")
    return sorted(filter(os.path.isfile, paths))


def series_in(paths: Sequence[File], progress: Progress = silent) -> list[Series]:
    groups: dict[tuple[str, ...], Series] = {}
    damaged = []
    with quietly():
        for done, path in enumerate(paths):
            if done % 32 == 0:
                progress(done / len(paths), "Reading DICOM headers")
            if (header := read_header(path)) is None:
                continue
            key = tuple(text(header.dataset, keyword) for keyword in _IDENTITY)
            if header.frames and (series := groups.get(key) or _described(header.dataset)):
                groups.setdefault(key, series).frames.extend(header.frames)
            else:
                damaged.append(header)
    parts = [part for series in _rejoined(list(groups.values())) for part in _parts(series, damaged)]
    return sorted(parts, key=lambda series: (series.patient, series.study_date, series.study_uid, series.number or 0))


def _rejoined(listed: list[Series]) -> list[Series]:
    """Some anonymisers give each slice a series UID of its own, and some a study UID too."""
    lone = [series for series in listed if len(series.frames) == 1 and series.frames[0].position]
    studies, alike = Counter(series.study_uid for series in lone), defaultdict(list)
    for series in lone:
        study = series.study_uid if studies[series.study_uid] > 1 else series.frames[0].path.parent
        alike[series.patient, study, series.number, series.modality, series.description, series.kernel].append(series)
    for members in alike.values():
        whole = replace(members[0], uid="", frames=[series.frames[0] for series in members])
        if whole.stack:
            joined = set(members)
            listed = [*(series for series in listed if series not in joined), whole]
    return listed


def _described(dataset: Dataset) -> Series | None:
    """Without frames; None if the header is damaged."""
    try:
        return Series(
            number=series_number(dataset),
            modality=modality_of(dataset),
            patient_name=str(dataset.get("PatientName") or ""),
            patient_id=str(dataset.get("PatientID") or ""),
            study_uid=text(dataset, "StudyInstanceUID"),
            study_date=text(dataset, "StudyDate"),
            study_description=str(dataset.get("StudyDescription") or ""),
            uid=text(dataset, "SeriesInstanceUID"),
            description=str(dataset.get("SeriesDescription") or ""),
            kernel=text(functional_group(dataset, 0, "CTReconstructionSequence"), "ConvolutionKernel"),
            frames=[],
            side=laterality(dataset),
            birth_date=text(dataset, "PatientBirthDate"),
            sex=text(dataset, "PatientSex").upper(),
        )
    except Exception:
        return None


def _parts(series: Series, damaged: list[Header]) -> list[Series]:
    folders = {frame.path.parent for frame in series.frames}
    # A file cut off before or within its series' UID is taken to belong to its neighbours.
    faults = [
        header.fault
        for header in damaged
        if header.path.parent in folders
        and (not series.uid or series.uid.startswith(text(header.dataset, "SeriesInstanceUID")))
    ]
    # In the order of scanning, so that where two blocks meet, the slices are those of one.
    parts = passes(sorted(series.frames, key=lambda frame: frame.instance), interleaved=series.modality != "CT")
    scans = [frames for frames in parts if len(frames) >= MIN_SLICES] or parts[:1]
    scans[0] = scans[0] + [frame for frames in parts if frames not in scans for frame in frames]
    return [
        replace(series, frames=frames, fault=next(iter(faults), None), part=n if len(scans) > 1 else None)
        for n, frames in enumerate(scans, 1)
    ]
