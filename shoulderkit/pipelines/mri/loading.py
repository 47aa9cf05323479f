"""An MRI is read as a whole exam, and its masks lie on the grid of its synthetic volume."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.dicom import Series, choose_series, list_series, read_series
from shoulderkit.imaging.dicom.choice import exam_with, require_one_person
from shoulderkit.imaging.dicom.series import disc_of
from shoulderkit.imaging.limits import MRI_SERIES, existing
from shoulderkit.imaging.read import VOLUME_SUFFIXES, read_scan
from shoulderkit.imaging.scan import Scan
from shoulderkit.imaging.volume import Grid
from shoulderkit.pipelines import loading
from shoulderkit.pipelines.mri.checks import require_mri
from shoulderkit.pipelines.mri.exam import plane_of, read_exam
from shoulderkit.pipelines.mri.grids import resolved_grid
from shoulderkit.progress import Progress, portion


class Loader(loading.Loader):
    def scan_in(self, path: Path) -> Path:
        try:
            return super().scan_in(path)
        except RefusedInput:
            if len(_scanned_volumes(path)) > 1:
                return path
            raise

    def read_scan(self, files: loading.CaseFiles, modality: str, progress: Progress) -> Scan:
        if files.path and files.series is None and (disc := disc_of(existing(files.path, "The scan", may_be_zip=True))):
            if listed := list_series(disc, portion(progress, 0, 0.5)):
                best, choice = choose_series(listed, modality)
                return self.read_series(self.read_with(best, listed), choice, portion(progress, 0.5, 1))
            if len(volumes := _scanned_volumes(disc)) > 1:
                return _read_volumes(volumes, progress)
        return super().read_scan(files, modality, progress)

    def read_with(self, best: Series, listed: Sequence[Series]) -> list[Series]:
        require_one_person(exam := exam_with(best, listed))
        return exam

    def read_series(self, chosen: Sequence[Series], choice: str | None, progress: Progress) -> Scan:
        if len(chosen) == 1:
            return super().read_series(chosen, choice, progress)
        return read_exam({series.summary: partial(read_series, series) for series in chosen}, progress)

    def mask_grid(self, scan: Scan) -> Grid:
        require_mri(scan)
        return resolved_grid(scan)


def _scanned_volumes(folder: Path) -> list[Path]:
    return [file for file in loading.files_ending(folder, VOLUME_SUFFIXES) if not file.name.startswith("synthetic")]


def _read_volumes(files: Sequence[Path], progress: Progress) -> Scan:
    """Without DICOM's headers, only their place shows that volumes belong together."""
    if len(files) > MRI_SERIES:
        raise RefusedInput(f"The folder holds over {MRI_SERIES} volumes, too many for one exam; run `batch` on it.")
    readers = {f"file {n} by name": partial(read_scan, file, "MR", None) for n, file in enumerate(files, start=1)}
    scan = read_exam(readers, progress)
    first = scan.volume.grid
    if any(first.depth_of(series.volume.grid.corners().mean(axis=0, keepdims=True)) < 0 for series in scan.exam):
        raise RefusedInput("The folder's volumes lie apart, so they are not one shoulder's; give one, or run `batch`.")
    if len(scan.exam) > 1 and len({plane_of(series) for series in scan.exam}) == 1:
        raise RefusedInput(
            "The folder's volumes share one plane, and may be several patients'; give one, or run `batch`."
        )
    return scan
