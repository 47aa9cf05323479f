"""DICOM SEG from any tool: binary, fractional or label map, with its frames in any order.

It may be compressed, and leave frames out, but its frames must share an orientation and a pixel size. A fractional one
is inside from half its maximum. Bits that a writer padded after each segment or frame, or wrapped in items, are
recognised by their length. Where DICOM's own layout has that length too, the file is refused if the padded one fits the
scan clearly better.
"""

import itertools
import math
from collections.abc import Iterator

import numpy as np
from pydicom import Dataset

from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.dicom.headers import (
    Encoding,
    encoding_of,
    functional_group,
    numbers,
    optional_number,
    text,
)
from shoulderkit.imaging.dicom.pixels import decoded_frames, is_compressed, plain_bytes, refuse_length
from shoulderkit.imaging.limits import require_plausible
from shoulderkit.imaging.resample import resample
from shoulderkit.imaging.segmentation import Segment, Segmentation
from shoulderkit.imaging.slices import ROUNDING_MM, SAME_POSITION_MM
from shoulderkit.imaging.terminology import StoredSegment, name_of_codes, named_segments, standard_name
from shoulderkit.imaging.volume import Grid, Volume

MAKER = "shoulderkit"
PRIVATE_GROUP = 0x0063  # in a segment's description, where we keep its provenance
_CLEARLY = 1.2  # most bones have 1.4 to 2.2 times the contrast of their copies one pixel away


def read_seg(dataset: Dataset, scan: Volume | None = None) -> Segmentation:
    """Every segment that is not empty, on a regular grid from the first frame to the last."""
    encoding = encoding_of(dataset)
    count = encoding.count
    if count != len(dataset.get("PerFrameFunctionalGroupsSequence") or [None]):
        raise RefusedInput("The DICOM SEG does not record one position for each of its frames; export it again.")
    positions, plane = _geometry(dataset, count)
    require_plausible((1, *encoding.shape), plane, max(count // 8, 1))
    owners = [0 if dataset.SegmentationType == "LABELMAP" else _segment_number(dataset, n) for n in range(count)]
    readings = (_segments(dataset, pixels, owners, positions, plane) for pixels in _pixels(dataset, encoding, owners))
    first = next(readings)
    if scan and any(_fits_better(other, first, scan) for other in readings):
        raise RefusedInput(
            "The DICOM SEG fits its scan only if its segments are padded to whole bytes, which DICOM does not "
            "allow; export it again with a newer program."
        )
    return first


def _fits_better(segmentation: Segmentation, rival: Segmentation, scan: Volume) -> bool:
    """Judged by the segments in which the two differ."""
    shared = segmentation.segments.keys() & rival.segments.keys()
    pairs = [(_contrast(segmentation, name, scan), _contrast(rival, name, scan)) for name in shared]
    return sum(ours - _CLEARLY * theirs for ours, theirs in pairs if ours != theirs) > 0


def _contrast(segmentation: Segmentation, name: str, scan: Volume) -> float:
    """How much the scan changes across a segment's edges, along the rows, where a wrong layout shifts it."""
    mask = segmentation.padded(name)
    return float(np.abs(np.diff(resample(scan, mask.grid), axis=2))[np.diff(mask.array, axis=2)].sum())


def _segments(
    dataset: Dataset, frames: np.ndarray, owners: list[int], positions: np.ndarray, plane: np.ndarray
) -> Segmentation:
    count, is_label_map = len(owners), dataset.SegmentationType == "LABELMAP"
    pixels = frames.reshape(count, dataset.Rows, dataset.Columns)
    grid, places = _placed(dataset, positions, plane, complete=not pixels.any(axis=(1, 2)).all())
    require_plausible(grid.shape, grid.affine)
    least = dataset.MaximumFractionalValue / 2 if dataset.SegmentationType == "FRACTIONAL" else 1
    stored = []
    for item in filter(lambda item: item.SegmentNumber, dataset.SegmentSequence):  # 0 is a label map's background
        mask = np.zeros(grid.shape, bool)
        for n in range(count) if is_label_map else np.flatnonzero(np.equal(owners, item.SegmentNumber)):
            mask[places[n]] |= pixels[n] == item.SegmentNumber if is_label_map else pixels[n] >= least
        if mask.any():
            label = str(item.get("SegmentLabel") or "")
            stored.append(StoredSegment(label, Segment.cropped(mask), _coded(item), _provenance_tag(item)))
    return Segmentation(grid, named_segments(stored))


def _segment_number(dataset: Dataset, frame: int) -> int:
    return int(functional_group(dataset, frame, "SegmentIdentificationSequence").ReferencedSegmentNumber)


def _provenance_tag(item: Dataset) -> str | None:
    try:
        tag = item.get_private_item(PRIVATE_GROUP, 0, MAKER).value
    except KeyError:
        return None
    return tag.decode() if isinstance(tag, bytes) else tag  # an archive may drop the type of a private element


def _pixels(dataset: Dataset, encoding: Encoding, owners: list[int]) -> Iterator[np.ndarray]:
    """Each reading that the pixel data allows, DICOM's own first. `owners` are the frames' segments."""
    size, dtype = math.prod(encoding.shape), np.dtype(f"<u{max(encoding.bits_allocated // 8, 1)}")
    if is_compressed(dataset, encoding):
        pixels = np.empty((encoding.count, size), dtype)
        for row, frame in zip(pixels, decoded_frames(dataset, encoding, range(encoding.count), dtype), strict=True):
            # Writers disagree on whether RLE holds single bits packed, or a byte for each.
            is_packed = encoding.bits_allocated == 1 and 0 <= frame.size - math.ceil(size / 8) < 2
            row[:] = (np.unpackbits(frame, bitorder="little") if is_packed else frame.ravel())[:size]
        yield pixels
    elif encoding.bits_allocated == 1:
        yield from _unpacked_bits(dataset, size, owners)
    elif encoding.fits(len(content := plain_bytes(dataset))):
        yield np.frombuffer(content, dtype, encoding.count * size)
    else:
        refuse_length(dataset, len(content), encoding.length)


def _unpacked_bits(dataset: Dataset, size: int, owners: list[int]) -> Iterator[np.ndarray]:
    """DICOM pads nothing between frames, but some writers pad each segment or frame. Mostly, the length tells."""
    content = np.frombuffer(plain_bytes(dataset), np.uint8)
    by_segment = [len(list(run)) for _, run in itertools.groupby(owners)]
    layouts = {}  # the bit at which each frame starts, in order and without repeats
    for runs, unit in itertools.product([[len(owners)], by_segment, [1] * len(owners)], (8, 16)):
        *starts, end = itertools.accumulate((math.ceil(frames * size / unit) * unit for frames in runs), initial=0)
        if len(content) in (end // 8, math.ceil(end / 16) * 2):
            layouts[
                tuple(start + n * size for start, frames in zip(starts, runs, strict=True) for n in range(frames))
            ] = 1
    if not layouts:
        refuse_length(dataset, len(content), math.ceil(len(owners) * size / 8))
    for layout in layouts:
        pixels = np.empty((len(owners), size), np.uint8)
        for frame, start in zip(pixels, layout, strict=True):
            frame[:] = np.unpackbits(content[start // 8 :], count=start % 8 + size, bitorder="little")[start % 8 :]
        yield pixels


def _geometry(dataset: Dataset, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each frame's position, and the affine of a frame at the origin, 1 mm thick."""

    def each(group: str, keyword: str) -> list[tuple[float, ...]]:
        return [numbers(functional_group(dataset, n, group), keyword) for n in range(count)]

    positions = each("PlanePositionSequence", "ImagePositionPatient")
    orientations = each("PlaneOrientationSequence", "ImageOrientationPatient")
    spacings = each("PixelMeasuresSequence", "PixelSpacing")
    if not all([*positions, *orientations, *spacings]):
        raise RefusedInput("The DICOM SEG does not record where its frames lie in the patient.")
    if np.ptp(np.hstack([orientations, spacings]), axis=0).max() > 1e-3:
        raise RefusedInput("The frames of the DICOM SEG differ in orientation or pixel size.")
    along_row, along_column = np.reshape(orientations[0], (2, 3))
    plane = np.eye(4)
    plane[:3, :3] = np.column_stack([np.cross(along_row, along_column), along_column, along_row]) * [1, *spacings[0]]
    return np.array(positions), plane


def _placed(dataset: Dataset, positions: np.ndarray, plane: np.ndarray, complete: bool) -> tuple[Grid, list[tuple]]:
    """The grid, and the part of it that each frame fills. `complete`: the writer has left out no empty frame."""
    levels = positions @ plane[:3, 0]
    order = np.argsort(levels)
    distinct = order[np.diff(levels[order], prepend=-np.inf) > SAME_POSITION_MM]
    heights = levels[distinct] - levels[distinct[0]]
    count, step, owners = _planes(heights, functional_group(dataset, 0, "PixelMeasuresSequence"), complete)
    affine = plane.copy()
    affine[:3, 3] = positions[distinct[0]]
    if len(distinct) > 1:  # along the table's travel, which is oblique if the gantry was tilted
        travel = (positions[distinct[-1]] - positions[distinct[0]]) / heights[-1]
        if np.abs(affine[:3, 3] + np.outer(heights, travel) - positions[distinct]).max() > ROUNDING_MM:
            travel = np.median(np.diff(positions[distinct], axis=0) / np.diff(heights)[:, None], axis=0)
        affine[:3, 0] = travel
    affine[:3, 0] *= step
    corners = np.rint(Grid((1, 1, 1), affine).to_index(positions)[:, 1:]).astype(int)
    affine[:3, 3] = affine[:3] @ [0, *corners.min(axis=0), 1]
    corners -= corners.min(axis=0)
    level_of = np.abs(levels[:, None] - levels[distinct]).argmin(axis=1)
    places = [
        (np.flatnonzero(owners == level), slice(row, row + dataset.Rows), slice(column, column + dataset.Columns))
        for level, (row, column) in zip(level_of, corners, strict=True)
    ]
    return Grid((count, *(corners.max(axis=0) + [dataset.Rows, dataset.Columns]).tolist()), affine), places


def _planes(heights: np.ndarray, measures: Dataset, complete: bool) -> tuple[int, float, np.ndarray]:
    """How many even planes span the heights, their step, and which height each takes (-1: an omitted frame)."""
    gaps = np.diff(heights)
    declared = abs(optional_number(measures, "SpacingBetweenSlices"))
    if not gaps.size:
        return 1, declared or optional_number(measures, "SliceThickness") or 1.0, np.zeros(1, int)
    even = declared > 0 and np.abs(gaps - np.maximum(np.rint(gaps / declared), 1) * declared).max() < ROUNDING_MM
    if even and not complete:
        step, bridged = declared, np.zeros(len(gaps), bool)
    else:  # a gap as long as its neighbour is a thick slice
        step = float(gaps[gaps < 1.2 * np.quantile(gaps, 0.2, method="lower")].mean())
        alike = np.abs(np.diff(gaps, prepend=np.inf, append=np.inf)) < ROUNDING_MM
        bridged = complete | alike[:-1] | alike[1:] | (gaps < 1.5 * step)
    count = round(heights[-1] / step) + 1
    require_plausible((count, 1, 1), np.diag([step, 1, 1, 1]))
    planes = np.linspace(0, heights[-1], count)
    nearest = np.abs(planes[:, None] - heights).argmin(axis=1)
    within = bridged[np.clip(np.searchsorted(heights, planes) - 1, 0, len(gaps) - 1)]
    return count, float(planes[1]), np.where(within | (np.abs(planes - heights[nearest]) < step / 2), nearest, -1)


def _coded(item: Dataset) -> str | None:
    """By the SNOMED CT codes, or by the meanings of other codes."""
    codes = list(item.get("SegmentedPropertyTypeCodeSequence") or [])[:1]
    codes += [modifier for code in codes for modifier in code.get("SegmentedPropertyTypeModifierCodeSequence") or []]
    by_code = name_of_codes([text(code, "CodeValue") for code in codes])
    by_meaning = standard_name(" ".join(text(code, "CodeMeaning") for code in codes))
    return max(filter(None, (by_code, by_meaning)), key=len, default=None)
