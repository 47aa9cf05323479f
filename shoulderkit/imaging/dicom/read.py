"""A series to a scan on a regular grid."""

from pathlib import Path
from typing import Any

import numpy as np

from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.dicom.choice import NOT_PARALLEL, choose_series, unusable
from shoulderkit.imaging.dicom.headers import identity_in, laterality, quietly, read_header, tube_voltage
from shoulderkit.imaging.dicom.pixels import read_frames
from shoulderkit.imaging.dicom.series import MIN_SLICES, Series, disc_of, files_in, list_series, series_in
from shoulderkit.imaging.dicom.stack import Stack, count_askew
from shoulderkit.imaging.hounsfield import AIR
from shoulderkit.imaging.limits import refusing_damage, require_plausible
from shoulderkit.imaging.scan import Scan
from shoulderkit.imaging.volume import Volume
from shoulderkit.imaging.voxels import checked_volume
from shoulderkit.progress import Progress, portion, silent


def read_dicom(path: Path, modality: str = "CT", number: int | None = None, progress: Progress = silent) -> Scan:
    """A folder, its DICOMDIR, a zip archive, or one file, which stands for its series."""
    series, choice = choose_series(find_series(path, number, portion(progress, 0, 0.5)), modality, number)
    return read_series(series, portion(progress, 0.5, 1), choice)


def find_series(path: Path, number: int | None, progress: Progress) -> list[Series]:
    """The series that `path` may mean."""
    return list_series(folder, progress) if (folder := disc_of(path)) else _beside(path, number, progress)


def read_series(series: Series, progress: Progress = silent, choice: str | None = None) -> Scan:
    """Read one of `list_series`."""
    stack = checked_stack(series)
    _require_one_time_point(stack)
    blank = AIR if series.modality == "CT" else 0
    array = read_frames(stack.frames, blank, progress)
    if not stack.is_regular:
        array = _onto_grid(array, stack, blank)
    volume = checked_volume(Volume(array, stack.grid.affine), series.modality)
    if (unused := len(series.frames) - len(stack.frames) - len(stack.repeats)) >= MIN_SLICES:
        choice = (
            f"{choice or ''} Left out {unused} images of the series that have another orientation or size.".lstrip()
        )
    progress(1, "Reading the slices")
    return Scan(volume, choice=choice, **series_facts(series))


def checked_stack(series: Series) -> Stack:
    """The series' slices, or a refusal."""
    if series.fault:
        raise RefusedInput(f"A DICOM file of the series {series.fault}.")
    if (stack := series.stack) is None:
        raise RefusedInput(unusable([series], series.modality))
    if count_askew(series.frames, stack) >= MIN_SLICES:
        raise RefusedInput(NOT_PARALLEL)
    require_plausible(stack.grid.shape, stack.grid.affine)
    return stack


def series_facts(series: Series) -> dict[str, Any]:
    """The fields of a `Scan` that come from the headers of a series with a stack, whoever reads its pixels."""
    assert series.stack
    gaps, slabs = series.stack.gaps_and_slabs
    with refusing_damage("A DICOM file of the series"), quietly():
        header = read_header(series.stack.frames[0].path)
        assert header
        stated: dict[str, Any] = {"side": laterality(header.dataset), "identity": identity_in(header.dataset)}
        stated["kilovolts"] = tube_voltage(header.dataset)
    return {"modality": series.modality, "series_number": series.number, "gaps": gaps, "slabs": slabs, **stated}


def _beside(path: Path, number: int | None, progress: Progress) -> list[Series]:
    with quietly():
        header = read_header(path)
    if header is None:
        raise RefusedInput("The file is not a DICOM image, NIfTI, NRRD or MHA.")
    listed = series_in(files_in(path.parent, deep=False), progress) if header.frames else []
    if not (holding := [series for series in listed if any(path.samefile(str(frame.path)) for frame in series.frames)]):
        raise RefusedInput(f"The DICOM file {header.fault}.")
    first = holding[0]
    if number in (None, first.number):
        return holding
    return [series for series in listed if (series.patient, series.study_uid) == (first.patient, first.study_uid)]


def _require_one_time_point(stack: Stack) -> None:
    """Copies of files are harmless, and so are a few slices where two blocks of one scan meet."""
    repeated = len(stack.repeats) > 0.3 * len(stack.frames) and not all(
        np.array_equal(*read_frames(pair)) for pair in stack.repeats[:: max(len(stack.repeats) // 7, 1) | 1]
    )
    if repeated:
        raise RefusedInput("The series holds several time points or phases, and its headers do not tell them apart.")


def _onto_grid(array: np.ndarray, stack: Stack, blank: int) -> np.ndarray:
    """Interpolate between the two slices that lie nearest to each plane of the grid."""
    indices = stack.grid.to_index(stack.positions)
    for n in np.flatnonzero(np.abs(indices[:, 1:]).max(axis=1) > 0.15):  # the field of view moved during the scan
        from scipy import ndimage

        array[n] = ndimage.shift(array[n], indices[n, 1:], order=1, mode="grid-constant", cval=blank)
    regular = np.empty(stack.grid.shape, array.dtype)
    places = np.interp(np.arange(len(regular)), indices[:, 0], np.arange(len(array)))
    for plane, place in zip(regular, places, strict=True):
        if abs(place - round(place)) < 0.01:
            plane[:] = array[round(place)]
        else:
            share = np.float32(place % 1)
            blend = array[int(place)] * (1 - share) + array[int(place) + 1] * share
            plane[:] = blend if array.dtype == np.float32 else np.rint(blend)
    return regular
