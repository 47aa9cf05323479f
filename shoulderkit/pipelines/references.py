"""A table's scans and reference masks, for training and evaluation: read by the one loader, with its checks."""

import hashlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar

from shoulderkit.cases import Case
from shoulderkit.errors import RefusedInput, prefixing
from shoulderkit.files import checksum
from shoulderkit.imaging.fingerprint import fingerprint
from shoulderkit.imaging.scan import Scan
from shoulderkit.imaging.segmentation import Segmentation
from shoulderkit.pipelines import TASKS
from shoulderkit.pipelines.bones.given import checked_shapes, require_on_bone
from shoulderkit.pipelines.loading import CaseFiles, Inputs, Loader
from shoulderkit.pipelines.runner import require_same_scan
from shoulderkit.pipelines.sides import name_sides
from shoulderkit.pipelines.task import Task
from shoulderkit.structures import is_kind

NO_SHOULDER = "none"  # in a mask column: the scan shows no shoulder
_CT = TASKS["segment"]
_noted: ContextVar[set[str] | None] = ContextVar("noted", default=None)


def naming(case: Case) -> AbstractContextManager[None]:
    """Say which case a refusal is about."""
    return prefixing(f"Case {case.name}:")


@contextmanager
def noting_scans() -> Iterator[set[str]]:
    """The fingerprints of what this thread reads meanwhile, through `scan_of` or `inputs_of`."""
    token = _noted.set(noted := set[str]())
    try:
        yield noted
    finally:
        _noted.reset(token)


def scan_of(case: Case, task: Task = _CT, pixel_size: float | None = None) -> Scan:
    """The row's scan, as `task` reads it; of an MRI exam, the best series."""
    files = CaseFiles(case.required_path("scan"), case.series, pixel_size)
    with naming(case):
        scan = files.scan(task).exam[0]
    if (noted := _noted.get()) is not None:
        noted.add(fingerprint(scan.volume))
    return scan


def inputs_of(case: Case, task: Task) -> Inputs:
    """The row's scan, mask or both, for a task that can do without a scan. A mask then has a fingerprint too."""
    files, mask = CaseFiles(case.path("scan"), case.series), case.path("mask")
    with naming(case):
        inputs = files.load(task, mask, case.checked)
    if (noted := _noted.get()) is not None:
        if inputs.scan:
            noted.add(fingerprint(inputs.scan.volume))
        if mask:
            checksums = "".join(sorted(map(checksum, task.loader.mask_files(mask))))
            noted.add(hashlib.sha256(checksums.encode()).hexdigest()[:16])
    return inputs


def fingerprints_of(case: Case, task: Task) -> set[str]:
    """What training on this row would add to a model's `trained_on`. Empty if the row cannot be read."""
    with noting_scans() as noted, suppress(RefusedInput):
        (scan_of if task.needs_scan else inputs_of)(case, task)
    return noted


def read_masks(case: Case, column: str, scan: Scan) -> tuple[Segmentation, Segmentation]:
    """One column's masks on the scan's grid, and on the grid that they were drawn on, which may be finer."""
    path, loader = case.required_path(column), Loader()
    with naming(case):
        as_drawn = on_scan = loader.read_mask(path, scan)
        with suppress(RefusedInput):  # contours have no grid but the scan's
            as_drawn = loader.read_mask(path, None)
        # A mask drawn on a resampled copy has that copy's fingerprint, so only its place can tie it to the scan.
        # As an imported one, it is not spared the check of that place.
        if sorted(as_drawn.grid.shape) != sorted(on_scan.grid.shape):
            on_scan = on_scan.stamped(origin="imported")
        elif not case.checked:
            require_same_scan(scan, on_scan)
    return on_scan, as_drawn


def read_bones(case: Case, column: str, scan: Scan, on_scan: bool, task: Task = _CT) -> Segmentation:
    """The bones in one column with their sides named, on the scan's grid or as they were drawn.

    Only the reference columns `mask` and `bones` must be plausible: another tool's poor mask is there to be scored.
    """
    if case.cells.get(column, "").lower() == NO_SHOULDER:
        return Segmentation(scan.volume.grid, {})
    placed, as_drawn = map(_bones_in, read_masks(case, column, scan))
    bones = placed if on_scan else as_drawn
    with naming(case):
        if not placed.segments:
            raise RefusedInput("The mask holds no humerus, scapula or clavicle within the scan.")
        if column not in ("mask", "bones"):
            return name_sides(bones, case.side, check=False)
        bones = checked_shapes(bones, case.side)
        if task.modality == "CT":
            require_on_bone(scan, placed)
    return bones


def _bones_in(masks: Segmentation) -> Segmentation:
    return Segmentation(masks.grid, {name: part for name, part in masks.segments.items() if is_kind(name, "bone")})
