"""`shoulderkit export`."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Literal

import numpy as np
from pydicom import Dataset, uid
from pydicom.misc import is_dicom

from shoulderkit.arguments import type_checked
from shoulderkit.commands.documents import OffGrid, of_one_side, source_files, stored_report, write_document
from shoulderkit.errors import RefusedInput
from shoulderkit.files import making_output
from shoulderkit.imaging.dicom import Series, choose_series, read_series
from shoulderkit.imaging.dicom.headers import quietly, read_whole, text
from shoulderkit.imaging.dicom.read import checked_stack, find_series
from shoulderkit.imaging.dicom.seg_reading import MAKER
from shoulderkit.imaging.dicom.seg_writing import write_seg
from shoulderkit.imaging.images import path_of
from shoulderkit.imaging.limits import existing, refusing_damage
from shoulderkit.imaging.masks import mask_identity, on_grid, read_mask
from shoulderkit.imaging.read import PICTURE_SUFFIXES, VOLUME_SUFFIXES
from shoulderkit.imaging.scan import Scan
from shoulderkit.imaging.segmentation import Segmentation
from shoulderkit.imaging.volume import Grid, Volume
from shoulderkit.progress import Progress, portion, silent
from shoulderkit.report.findings import Report
from shoulderkit.structures import SIDES, Side

Format = Literal["seg", "sr", "pdf"]
_KINDS = {"seg": uid.SegmentationStorage, "sr": uid.ComprehensiveSRStorage, "pdf": uid.EncapsulatedPDFStorage}
Algorithm = Literal["automatic", "semiautomatic", "manual"]
_SAME_GRID_MM = 0.12  # converters round, and so do scanners
_TILT_MM = 0.3  # by which the last slice lies beside the first


class TiltedSeries(UserWarning):
    """The file is right, but some viewers show it in the wrong place."""


@type_checked
def export(
    mask: Path | str | Segmentation,
    source: Path | str,
    out: Path | str,
    *,
    format: Format = "seg",
    series: int | None = None,
    side: Side | None = None,
    resample: bool = False,
    algorithm: Algorithm | None = None,
    progress: Progress = silent,
) -> list[str]:
    """Write the DICOM file `out`, which joins the study of its scan in `source`; return its segments or its sides.

    The formats are `seg` for any mask, and `sr` (the numbers) and `pdf` (the summary) for a result's folder. A grid
    and a fingerprint tie these to a series, and so to a patient; with `resample`, any other series is taken too. By
    default, `algorithm` follows each segment's origin.

    Where summary.pdf is absent or edited, or `side` takes one of two shoulders, `pdf` sets it anew without pictures. An
    existing file is replaced only if shoulderkit wrote it, in the same format.
    """
    if format == "seg":
        return _export_seg(mask, source, Path(out), series, side, resample, algorithm, progress)
    if not (folder := path_of(mask)):
        raise RefusedInput("A mask holds no numbers; give the folder that a task or `analyze` wrote.")
    report, pdf = stored_report(existing(folder, "The result"))
    if side and report.sides != [side]:
        report, pdf = of_one_side(report, side), None
    return export_document(report, source, Path(out), format, series, resample, progress, pdf)


def export_document(
    report: Report,
    source: Path | str,
    out: Path,
    format: Format,
    series: int | None = None,
    resample: bool = False,
    progress: Progress = silent,
    pdf: bytes | None = None,
) -> list[str]:
    """As `export`, from a report in memory. `pdf` is its summary, if that has been made already."""
    source = _checked_paths(source, out, format)
    files = source_files(report, source, find_series(source, series, portion(progress, 0, 0.5)), series, resample)
    progress(0.7, f"Writing the DICOM {format.upper()}")
    with making_output(out.parent):
        write_document(report, pdf, format, files, out)
    return report.sides


def _checked_paths(source: Path | str, out: Path, format: Format) -> Path:
    source = existing(source, "The source", may_be_zip=True)
    if source.is_file() and source.name.lower().endswith((*VOLUME_SUFFIXES, *PICTURE_SUFFIXES)):
        raise RefusedInput(f"The source must be the scan's DICOM files, since a DICOM {format.upper()} refers to them.")
    if out.exists() and not _is_ours(out, format):
        raise RefusedInput(
            f"The output exists and is not a DICOM {format.upper()} of ours, so it is never replaced; name a new file."
        )
    return source


def _export_seg(
    mask: Path | str | Segmentation,
    source: Path | str,
    out: Path,
    series: int | None,
    side: Side | None,
    resample: bool,
    algorithm: Algorithm | None,
    progress: Progress,
) -> list[str]:
    source = _checked_paths(source, out, "seg")
    segmentation = mask if isinstance(mask, Segmentation) else read_mask(mask)
    listed, read = find_series(source, series, portion(progress, 0, 0.5)), lru_cache(maxsize=2)(read_series)
    chosen = _series_of(segmentation, listed, series, resample, read)
    stack = checked_stack(chosen)
    if not isinstance(mask, Segmentation) and mask_identity(mask):
        segmentation = read_mask(mask, stack.grid, read(chosen))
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


def _is_ours(path: Path, format: Format) -> bool:
    with suppress(RefusedInput), refusing_damage("The output file"), quietly():
        dataset = read_whole(path) if is_dicom(path) else Dataset()
        return (text(dataset, "Manufacturer"), text(dataset, "SOPClassUID")) == (MAKER, _KINDS[format])
    return False


def _series_of(
    mask: Segmentation, listed: list[Series], number: int | None, resample: bool, read: Callable[[Series], Scan]
) -> Series:
    asked = [series for series in listed if number in (None, series.number)]
    on_its_grid = [series for series in asked if series.stack and _same_voxels(series.stack.grid, mask.grid)]
    tied = [segment.provenance for segment in mask.segments.values() if segment.provenance.scan]

    def fits(series: Series) -> bool:
        with suppress(RefusedInput):  # a map beside the CT, on the same grid
            return all(provenance.fits(read(series).fingerprint) for provenance in tied)
        return False

    matching = list(filter(fits, on_its_grid))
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


def _same_voxels(first: Grid, second: Grid) -> bool:
    """In whichever order the axes are stored."""
    turned = Volume(np.broadcast_to(False, second.shape), second.affine).aligned_with(first).grid
    return turned.shape == first.shape and np.abs(turned.corners() - first.corners()).max() < _SAME_GRID_MM
