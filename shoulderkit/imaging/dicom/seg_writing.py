"""DICOM SEG for the hospital's archive: one binary frame for each segment and plane of the scan's grid.

Segments have SNOMED CT codes, sides and colours, and a private element keeps their origin. The SEG of uneven slices
lies on the regular grid that was measured. A radiograph has none.
"""

from collections import defaultdict
from pathlib import Path

import highdicom
import numpy as np
from pydicom import Dataset, uid
from pydicom.sr.coding import Code

from shoulderkit import __version__
from shoulderkit.imaging.dicom.archive import File
from shoulderkit.imaging.dicom.derived import NOBODY, item, new_series, reference_to, save_in_study, source_header
from shoulderkit.imaging.dicom.headers import Frame, modality_of, quietly, text
from shoulderkit.imaging.dicom.seg_reading import MAKER, PRIVATE_GROUP
from shoulderkit.imaging.dicom.stack import Stack
from shoulderkit.imaging.segmentation import Segment, Segmentation
from shoulderkit.imaging.slices import ROUNDING_MM
from shoulderkit.structures import SIDE_CODES, STRUCTURES, colour_of, split_name

_SERIES_OFFSET = 1000
_SINGLE_FRAME_CLASSES = (uid.CTImageStorage, uid.MRImageStorage)  # by DICOM's rules, which some files break


def write_seg(segmentation: Segmentation, stack: Stack, path: Path, algorithm: str | None = None) -> None:
    """`segmentation` lies on the stack's grid. The file takes its patient and study from the stack's files."""
    spans = [segment.box[0] for segment in segmentation.segments.values()]
    planes = range(min(span.start for span in spans), max(span.stop for span in spans))
    slices = _slices_by_plane(stack)
    with quietly():
        files = dict.fromkeys([stack.frames[0].path, *(slices[k].path for k in planes if k in slices)])
        headers = {file: source_header(file) for file in files}
        first = headers[stack.frames[0].path]
        stand_ins = [_stand_in(stack, k, first) for k in planes]
        seg = highdicom.seg.Segmentation(
            stand_ins,
            _pixels(segmentation, planes),
            "BINARY",
            [_description(n, *named, algorithm) for n, named in enumerate(segmentation.segments.items(), start=1)],
            content_label="SHOULDER",
            content_description="Research software, not a medical device",
            **new_series(first, _SERIES_OFFSET, "Shoulder segmentation (research)"),
        )
        _refer_to_slices(seg, stack, slices, headers)
        seg.FrameOfReferenceUID = text(first, "FrameOfReferenceUID") or seg.FrameOfReferenceUID
        seg.LossyImageCompression = "01" if text(first, "LossyImageCompression") == "01" else "00"
        save_in_study(seg, first, path)


def _slices_by_plane(stack: Stack) -> dict[int, Frame]:
    """The slice that each plane stands for. Between uneven slices, some planes stand for none."""
    places = stack.grid.to_index(stack.positions)[:, 0]
    nearest_last = np.argsort(-np.abs(places - np.rint(places)))
    return {round(places[n]): stack.frames[n] for n in nearest_last}


def _stand_in(stack: Stack, plane: int, first: Dataset) -> Dataset:
    step = f"{stack.grid.affine[:3, 0] @ stack.normal:.8f}"
    along_row = stack.orientation[:3] / np.linalg.norm(stack.orientation[:3])
    return item(
        **NOBODY,
        **dict.fromkeys(["StudyInstanceUID", "SeriesInstanceUID"], "2.25.1"),
        FrameOfReferenceUID=uid.generate_uid(entropy_srcs=[text(first, "SeriesInstanceUID")]),
        SOPClassUID=uid.CTImageStorage,
        SOPInstanceUID=f"2.25.{plane}",
        Modality=modality_of(first),
        Rows=stack.grid.shape[1],
        Columns=stack.grid.shape[2],
        ImagePositionPatient=[f"{value:.6f}" for value in stack.grid.to_lps([plane, 0, 0])],
        ImageOrientationPatient=[f"{value:.10f}" for value in (*along_row, *np.cross(stack.normal, along_row))],
        PixelSpacing=[f"{value:.10f}" for value in stack.frames[0].spacing],
        SliceThickness=step,
        SpacingBetweenSlices=step,
    )


def _refer_to_slices(seg: Dataset, stack: Stack, slices: dict[int, Frame], headers: dict[File, Dataset]) -> None:
    """In place of the stand-ins."""
    for groups in seg.PerFrameFunctionalGroupsSequence:
        position = np.array(groups.PlanePositionSequence[0].ImagePositionPatient, float)
        if (frame := slices.get(round(stack.grid.to_index(position)[0]))) is None:
            groups.DerivationImageSequence = []
            continue
        source = groups.DerivationImageSequence[0].SourceImageSequence[0]
        source.update(reference_to(headers[frame.path]))
        if frame.encoding.count > 1 and source.ReferencedSOPClassUID not in _SINGLE_FRAME_CLASSES:
            source.ReferencedFrameNumber = frame.index + 1
        offset = np.abs(position - frame.position).max()
        source.SpatialLocationsPreserved = "YES" if offset < ROUNDING_MM else "NO"
    series = defaultdict(list)
    for header in headers.values():
        series[text(header, "SeriesInstanceUID")].append(reference_to(header))
    seg.ReferencedSeriesSequence = [
        item(SeriesInstanceUID=key, ReferencedInstanceSequence=series[key]) for key in series
    ]
    seg.SourceImageSequence = [reference_to(header) for header in headers.values()]


def _pixels(segmentation: Segmentation, planes: range) -> np.ndarray:
    """Segment numbers or, if segments overlap, a last axis with one mask for each."""
    parts = [
        (
            (slice(segment.box[0].start - planes.start, segment.box[0].stop - planes.start), *segment.box[1:]),
            segment.mask,
        )
        for segment in segmentation.segments.values()
    ]
    labels = np.zeros((len(planes), *segmentation.grid.shape[1:]), np.uint8)
    for number, (box, mask) in enumerate(parts, start=1):
        labels[box][mask] = number
    if np.count_nonzero(labels) == sum(np.count_nonzero(mask) for _, mask in parts):
        return labels
    layers = np.zeros((len(parts), *labels.shape), np.uint8)
    for layer, (box, mask) in zip(layers, parts, strict=True):
        layer[box] = mask
    return np.moveaxis(layers, 0, -1)


def _description(number: int, name: str, segment: Segment, algorithm: str | None) -> highdicom.seg.SegmentDescription:
    algorithm = algorithm or ("automatic" if segment.origin == "predicted" else "semiautomatic")
    structure, side = split_name(name)
    family = Code("123110", "DCM", "Artificial Intelligence")
    description = highdicom.seg.SegmentDescription(
        number,
        name,
        Code(STRUCTURES[structure].category[0], "SCT", STRUCTURES[structure].category[1]),
        Code(STRUCTURES[structure].code, "SCT", STRUCTURES[structure].meaning),
        algorithm.upper(),
        None if algorithm == "manual" else highdicom.AlgorithmIdentificationSequence(MAKER, family, __version__),
    )
    description.RecommendedDisplayCIELabValue = list(highdicom.color.CIELabColor.from_rgb(*colour_of(name)).value)
    private = description.private_block(PRIVATE_GROUP, MAKER, create=True)
    private.add_new(0, "UT", segment.provenance.to_tag(name, segment.mask))
    if side:
        modifier = highdicom.sr.CodedConcept(SIDE_CODES[side], "SCT", side.capitalize())
        description.SegmentedPropertyTypeCodeSequence[0].SegmentedPropertyTypeModifierCodeSequence = [modifier]
    return description
