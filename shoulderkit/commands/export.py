"""`shoulderkit export`."""

import warnings
from contextlib import suppress
from pathlib import Path
from typing import Literal, get_args

import numpy as np

from shoulderkit.arguments import type_checked
from shoulderkit.errors import RefusedInput
from shoulderkit.files import making_output
from shoulderkit.imaging.dicom import Series, choose_series, read_series
from shoulderkit.imaging.dicom.headers import quietly, read_whole, text
from shoulderkit.imaging.dicom.masks import is_dicom_mask
from shoulderkit.imaging.dicom.read import checked_stack, find_series
from shoulderkit.imaging.dicom.seg_reading import MAKER
from shoulderkit.imaging.dicom.seg_writing import write_seg
from shoulderkit.imaging.limits import existing, refusing_damage
from shoulderkit.imaging.masks import mask_identity, on_grid, read_mask
from shoulderkit.imaging.read import VOLUME_SUFFIXES
from shoulderkit.imaging.segmentation import Segmentation
from shoulderkit.imaging.volume import Grid, Volume
from shoulderkit.progress import Progress, portion, silent
from shoulderkit.structures import SIDES, Side

Algorithm = Literal["automatic", "semiautomatic", "manual"]
_SAME_GRID_MM = 0.12  # converters round, and so do scanners
_TILT_MM = 0.3  # by which the last slice lies beside the first


class OffGrid(RefusedInput):
    """Nothing shows that the mask is of this series."""


class TiltedSeries(UserWarning):
    """The file is right, but some viewers show it in the wrong place."""


@type_checked
def export(
    mask: Path | str | Segmentation,
    source: Path | str,
    out: Path | str,
    *,
    series: int | None = None,
    side: Side | None = None,
    resample: bool = False,
    algorithm: Algorithm | None = None,
    progress: Progress = silent,
) -> list[str]:
    """Write a mask as the DICOM SEG file `out`, which refers to its series in `source`; return the segments' names.

    Its grid, and the fingerprint of its scan if it has one, tie a mask to a series and so to a patient. With
    `resample`, any other is taken too. By default, `algorithm` follows each segment's origin.
    """
    source, out = existing(source, "The source", may_be_zip=True), Path(out)
    if algorithm not in (None, *get_args(Algorithm)):
        raise RefusedInput(f"The algorithm must be one of {', '.join(get_args(Algorithm))}.")
    if source.is_file() and source.name.lower().endswith(VOLUME_SUFFIXES):
        raise RefusedInput("The source must be the scan's DICOM files, since a DICOM SEG refers to them.")
    if out.exists() and not (out.is_file() and is_dicom_mask(out) and _maker(out) == MAKER):
        raise RefusedInput(
            "The output exists and is not a DICOM SEG of ours, so it is never replaced; name a new file."
        )
    segmentation = mask if isinstance(mask, Segmentation) else read_mask(mask)
    chosen = _series_of(segmentation, find_series(source, series, portion(progress, 0, 0.5)), series, resample)
    stack = checked_stack(chosen)
    if not isinstance(mask, Segmentation) and mask_identity(mask):
        segmentation = read_mask(mask, stack.grid, read_series(chosen))
    if not all(name.endswith(SIDES) for name in segmentation.segments):
        from shoulderkit.pipelines.sides import name_sides

        segmentation = name_sides(segmentation, side)
    names = [name for name in segmentation.segments if name.endswith(side or SIDES)]
    segments = {name: segment for name in names if (segment := on_grid(segmentation, name, stack.grid)).mask.size}
    if not segments:
        raise RefusedInput(f"The mask holds nothing {f'of the {side} side ' if side else ''}within the series.")
    progress(0.5, "Writing the DICOM SEG")
    with making_output(out.parent):
        write_seg(Segmentation(stack.grid, segments), stack, out, algorithm)
    if np.linalg.norm(np.cross(stack.grid.affine[:3, 0], stack.normal)) * len(stack.frames) > _TILT_MM:
        warnings.warn(
            "The gantry was tilted. Viewers that read DICOM SEG with dcmqi, such as 3D Slicer and MITK, misplace this "
            "file, by up to centimetres; give those the .seg.nrrd.",
            TiltedSeries,
            stacklevel=2,
        )
    return list(segments)


def _maker(path: Path) -> str:
    with refusing_damage("The output file"), quietly():
        return text(read_whole(path), "Manufacturer")


def _series_of(mask: Segmentation, listed: list[Series], number: int | None, resample: bool) -> Series:
    asked = [series for series in listed if number in (None, series.number)]
    on_its_grid = [series for series in asked if series.stack and _same_voxels(series.stack.grid, mask.grid)]
    tied = [segment.provenance for segment in mask.segments.values() if segment.provenance.scan]

    def fits(fingerprint: str | None) -> bool:
        return all(provenance.fits(fingerprint) for provenance in tied)

    matching = [series for series in on_its_grid if not tied or fits(_fingerprint(series))]
    modalities = [series.modality for series in matching or on_its_grid or asked]
    modality = "MR" if "MR" in modalities and "CT" not in modalities else "CT"
    chosen, _ = choose_series(matching or on_its_grid or listed, modality, number)
    checked_stack(chosen)
    if not matching and not resample:
        fault = "was not drawn on the pixels" if on_its_grid else "does not lie on the grid"
        raise OffGrid(
            f"The mask {fault} of {chosen.summary}, so it may be another scan's; "
            "if it is this one's, ask to resample it."
        )
    return chosen


def _fingerprint(series: Series) -> str | None:
    with suppress(RefusedInput):  # a map beside the CT, on the same grid
        return read_series(series).fingerprint
    return None


def _same_voxels(first: Grid, second: Grid) -> bool:
    """In whichever order the axes are stored."""
    turned = Volume(np.broadcast_to(False, second.shape), second.affine).aligned_with(first).grid
    return turned.shape == first.shape and np.abs(turned.corners() - first.corners()).max() < _SAME_GRID_MM
