"""The one way from a case's files to a task's inputs."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from shoulderkit.cases import Case
from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.identity import Identity
from shoulderkit.imaging.images import Image, ScanSource, path_of
from shoulderkit.imaging.masks import MaskSource, mask_files, mask_identity, read_mask, read_meshes
from shoulderkit.imaging.read import VOLUME_SUFFIXES, read_scan
from shoulderkit.imaging.scan import Scan
from shoulderkit.imaging.segmentation import Segmentation
from shoulderkit.imaging.surface import Surface
from shoulderkit.imaging.volume import Grid
from shoulderkit.pipelines.options import Options
from shoulderkit.pipelines.prediction import Prediction
from shoulderkit.pipelines.runner import require_same_scan
from shoulderkit.pipelines.task import Task
from shoulderkit.progress import Progress, silent
from shoulderkit.result import Result
from shoulderkit.runtime.models import Model, load_model

if TYPE_CHECKING:
    from shoulderkit.imaging.dicom import Series

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Inputs:
    """A scan, a mask on its grid, or both. Beside `meshes`, the mask is those meshes filled."""

    scan: Scan | None
    mask: Segmentation | None = None
    meshes: Mapping[str, Surface] = field(default_factory=dict)
    mask_identity: Identity | None = field(default=None, repr=False)  # of a DICOM mask that comes without its scan

    @property
    def identity(self) -> Identity | None:
        return self.scan.identity if self.scan else self.mask_identity

    def measure(self, task: Task, options: Options, progress: Progress = silent, **arguments: Any) -> Result:
        if self.meshes:
            arguments["meshes"] = self.meshes
        return task.measure(self.scan, self.mask, options, progress, **arguments)


class Loader:
    """How a task reads its files. One that differs has a subclass of this name in its own `loading.py`."""

    dicom_modalities: tuple[str, ...] = ()  # DICOM's codes for its images, if not the task's modality

    def scan_options(self, case: Case) -> dict[str, Any]:
        """What a table's row says of how to read its scan, as arguments of `CaseFiles`."""
        return {"series": case.series}

    def case_files(self, path: Path | None, options: Mapping[str, Any]) -> "CaseFiles":
        return CaseFiles(path and self.scan_in(path), **options)

    def scan_in(self, path: Path) -> Path:
        """A case's folder holds DICOM, one zipped CD, one volume, or a ct.nii.gz beside its masks."""
        volumes = files_ending(path, VOLUME_SUFFIXES)
        named = [file for file in volumes if file.name.lower().split(".")[0] in ("ct", "scan")]
        return only_scan(path, named or volumes or files_ending(path, (".zip",)))

    def exported_model(self, path: Path) -> Path | None:
        """The file of another tool's network, if `path` is one that stands in for the task's model."""
        return None

    def read_scan(self, files: "CaseFiles", modality: str, progress: Progress) -> Scan:
        assert files.source
        return read_scan(files.source, modality, files.series, progress)

    def read_with(self, best: "Series", listed: Sequence["Series"]) -> list["Series"]:
        """The series that make one scan with the best, which comes first."""
        return [best]

    def read_series(self, chosen: Sequence["Series"], choice: str | None, progress: Progress) -> Scan:
        from shoulderkit.imaging.dicom import read_series

        return read_series(chosen[0], progress, choice)

    def mask_grid(self, scan: Scan) -> Grid:
        return scan.volume.grid

    def mask_files(self, path: Path) -> list[Path]:
        return mask_files(path)

    def read_model(self, name: str, path: Path | str | None) -> Model:
        return load_model(name, path)

    def read_mask(self, source: MaskSource, scan: Scan | None) -> Segmentation:
        return read_mask(source, self.mask_grid(scan) if scan else None, scan)


def files_ending(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    """Without hidden files and segmentations. Empty if `folder` is a file."""
    files = [file for file in sorted(folder.iterdir()) if not file.name.startswith(".")] if folder.is_dir() else []
    return [file for file in files if (name := file.name.lower()).endswith(suffixes) and ".seg.nrrd" not in name]


def only_scan(folder: Path, files: list[Path]) -> Path:
    """The folder if it holds DICOM or none of `files`, else the one of those."""
    if not files:
        return folder
    from shoulderkit.imaging.dicom import list_series

    if list_series(folder):
        return folder
    if len(files) > 1:
        raise RefusedInput("The case's folder holds several images; name the scan in a table.")
    return files[0]


class CaseFiles:
    """One case. Whichever tasks ask for them, its scan is read once and its bones are found once, or refused once."""

    def __init__(self, scan: ScanSource | None, series: int | None = None, pixel_size: float | None = None) -> None:
        self.path, self.series, self.pixel_size = path_of(scan), series, pixel_size
        self.source = scan if isinstance(scan, Image) else self.path
        self._outcomes: dict[Hashable, Any] = {}

    def scan(self, task: Task, progress: Progress = silent) -> Scan:
        if self.source is None:
            raise RefusedInput("There is no scan, and this task needs one.")
        return self._once(task.modality, lambda: task.loader.read_scan(self, task.modality, progress))

    def load(
        self, task: Task, mask: MaskSource | None = None, checked: bool = False, progress: Progress = silent
    ) -> Inputs:
        """`checked`: the user has checked the mask's outlines on this scan, which confirms them."""
        if not mask:
            if checked:
                raise RefusedInput("Only a mask can be checked; give the one that you have checked with --mask.")
            return Inputs(self.scan(task, progress))
        path = path_of(mask)
        meshes = read_meshes(path) if path and not task.needs_scan else {}
        scan = self.scan(task, progress) if self.source or task.needs_scan else None
        read = partial(task.loader.read_mask, path or mask, scan)
        segmentation = self._once((task.modality, path), read) if path else read()
        if scan and (own := scan.as_drawn_on({s.provenance.scan for s in segmentation.segments.values()})) is not scan:
            scan, segmentation = own, task.loader.read_mask(path or mask, own)
        if checked:
            segmentation = segmentation.confirmed(scan)
        if scan:
            require_same_scan(scan, segmentation)
        return Inputs(scan, segmentation, meshes, mask_identity(path) if path and not scan else None)

    def holds(self, task: Task) -> bool:
        """Whether the case has an image of the task's kind, usable or not."""
        from shoulderkit.imaging.dicom.series import disc_of, list_series

        with suppress(RefusedInput):
            if self.path and (disc := disc_of(self.path)) and (listed := list_series(disc)):
                return any(series.modality in (task.loader.dicom_modalities or (task.modality,)) for series in listed)
            task.loader.mask_grid(self.scan(task))
            return True
        return False

    def bones(self, task: Task, options: Options) -> Prediction:
        from shoulderkit.pipelines.bones.predict import find_bones

        return self._once(options, lambda: find_bones(self.scan(task), options))

    def _once(self, key: Hashable, make: Callable[[], T]) -> T:
        if key not in self._outcomes:
            try:
                self._outcomes[key] = make()
            except Exception as error:
                self._outcomes[key] = error
        if isinstance(self._outcomes[key], Exception):
            raise self._outcomes[key]
        return self._outcomes[key]
