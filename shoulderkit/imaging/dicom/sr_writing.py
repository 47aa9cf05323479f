"""Measurements for the hospital's archive, as a DICOM structured report (TID 1500).

It is UNVERIFIED. Each task and side is a group, with its flags, the masks' origin and "research use" as comments. Units
are UCUM, and concepts have the names of result.json, in the scheme `99SHOULDERKIT`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import highdicom
from highdicom import sr
from pydicom import Dataset, uid
from pydicom.sr.coding import Code

from shoulderkit import __version__
from shoulderkit.imaging.dicom.archive import File
from shoulderkit.imaging.dicom.derived import NOBODY, REFERRED_TO, item, new_series, save_in_study, source_header
from shoulderkit.imaging.dicom.headers import quietly, text
from shoulderkit.imaging.dicom.seg_reading import MAKER
from shoulderkit.structures import SIDE_CODES

SCHEME = "99SHOULDERKIT"  # private: DICOM has no codes for most of the shoulder's numbers
UCUM = {"": "1", "deg": "deg", "mm": "mm", "cm²": "cm2", "ml": "ml", "%": "%", "points": "%", "HU": "[hnsf'U]"}
_SERIES_OFFSET, _MEANING_LETTERS = 2000, 64
_SHOULDER, _COMMENT = Code("16982005", "SCT", "Shoulder"), Code("121106", "DCM", "Comment")
_PROCEDURE = Code("363679005", "SCT", "Imaging procedure")
_OBSERVER_IS_DEVICE = sr.CodedConcept("121007", "DCM", "Device")


@dataclass(frozen=True)
class Observation:
    """A measurement, or without a `unit` a grade."""

    name: str
    label: str
    value: float | str
    unit: str | None
    comments: Sequence[str]


@dataclass(frozen=True)
class MeasurementGroup:
    identifier: str
    side: str
    observations: Sequence[Observation]
    comments: Sequence[str]


def write_sr(groups: Sequence[MeasurementGroup], sources: Sequence[File], path: Path) -> None:
    """`sources` are the images that were measured. The file takes its patient and study from the first."""
    device = sr.DeviceObserverIdentifyingAttributes(uid.generate_uid(entropy_srcs=[MAKER, __version__]), MAKER)
    context = sr.ObservationContext(observer_device_context=sr.ObserverContext(_OBSERVER_IS_DEVICE, device))
    with quietly():
        headers = list(map(source_header, sources))
        document = sr.ComprehensiveSR(
            evidence=[item(**NOBODY, **{key: text(header, key) for key in REFERRED_TO}) for header in headers],
            content=sr.MeasurementReport(context, _PROCEDURE, list(map(_group, groups)))[0],
            is_complete=True,
            is_verified=False,
            coding_schemes=[highdicom.coding_schemes.CodingSchemeIdentificationItem(SCHEME, name=MAKER)],
            **new_series(headers[0], _SERIES_OFFSET, "Shoulder measurements (research)"),
        )
        save_in_study(document, headers[0], path)


def _group(group: MeasurementGroup) -> sr.MeasurementsAndQualitativeEvaluations:
    side = Code(SIDE_CODES[group.side], "SCT", group.side.capitalize()) if group.side in SIDE_CODES else None
    content = sr.MeasurementsAndQualitativeEvaluations(
        sr.TrackingIdentifier(highdicom.UID(), group.identifier),
        algorithm_id=sr.AlgorithmIdentification(MAKER, __version__),
        finding_sites=[sr.FindingSite(_SHOULDER, side)],
        measurements=[_measurement(number) for number in group.observations if number.unit is not None],
        qualitative_evaluations=[_grade(grade) for grade in group.observations if grade.unit is None],
    )
    _comment_on(content[0], group.comments, "CONTAINS")
    return content


def _measurement(number: Observation) -> sr.Measurement:
    unit = Code(UCUM[number.unit or ""], "UCUM", number.unit or "no units")
    content = sr.Measurement(_code(number.name, number.label), float(number.value), unit)
    _comment_on(content[0], number.comments, "HAS PROPERTIES")
    return content


def _grade(grade: Observation) -> sr.QualitativeEvaluation:
    name, value = _code(f"{grade.name}_grade", grade.label), _code(f"{grade.name}:{grade.value}", str(grade.value))
    content = sr.QualitativeEvaluation(name, value)
    _comment_on(content[0], grade.comments, "HAS PROPERTIES")
    return content


def _code(value: str, meaning: str) -> sr.CodedConcept:
    return sr.CodedConcept(value, SCHEME, meaning[:_MEANING_LETTERS])


def _comment_on(parent: Dataset, comments: Sequence[str], relationship: str) -> None:
    if comments:
        added = (sr.TextContentItem(_COMMENT, comment, relationship) for comment in comments)
        parent.ContentSequence = sr.ContentSequence([*parent.get("ContentSequence", ()), *added])
