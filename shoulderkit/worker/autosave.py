"""Corrections kept on disk as they are made, and found again by the scan's voxels. Only the user deletes any.

Masks and landmarks are stored in the voxel coordinates of the upright scan, so they fit it however it is loaded.
"""

import hashlib
import json
import math
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from shoulderkit.errors import RefusedInput
from shoulderkit.files import replacing
from shoulderkit.imaging.scan import Scan
from shoulderkit.imaging.seg_nrrd import read_segmentation, write_segmentation
from shoulderkit.imaging.segmentation import Segmentation
from shoulderkit.imaging.volume import Grid, Volume, apply_affine
from shoulderkit.progress import Progress
from shoulderkit.worker.inputs import differ, is_as_predicted, load_mask, load_scan, mask_grid, placed
from shoulderkit.worker.messages import Autosave, Drawn, ManualInputs, ScanFile

_CURRENT, _ORIGINAL, _RUN, _MANUAL = "corrected.seg.nrrd", "model.seg.nrrd", "model.json", "landmarks.json"
_SAME_MM = 0.02
_Corrections = tuple[Segmentation, ManualInputs]


def save(
    home: Path,
    token: str,
    modality: str,
    scan: ScanFile,
    drawn: list[Drawn],
    manual: ManualInputs,
    model_output: list[Drawn],
    model_run: dict[str, Any],
    progress: Progress,
) -> None:
    """`token` names one segmentation in one run of Slicer, so that a new start never overwrites what a crash left."""
    folder, grid = home / f"{_key(load_scan(scan, modality))}-{token}", mask_grid(scan, modality)
    current, original = load_mask(drawn, grid), load_mask(model_output, grid)
    if not manual and (not current.segments or is_as_predicted(drawn, original.segments)):
        shutil.rmtree(folder, ignore_errors=True)
        return
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if original.segments:
        _write(original, folder / _ORIGINAL)
        _write_json(model_run, folder / _RUN)
    if current.segments:
        _write(current, folder / _CURRENT)
    else:
        (folder / _CURRENT).unlink(missing_ok=True)
    _write_json(_transform_points(manual, np.linalg.inv(_upright(grid).affine)), folder / _MANUAL)


def find(
    home: Path, token: str, modality: str, scan: ScanFile, drawn: list[Drawn], manual: ManualInputs, progress: Progress
) -> Autosave | None:
    """The latest corrections of this scan under another token, unless the scene already holds them."""
    try:
        key = _key(load_scan(scan, modality))
    except RefusedInput:  # Apply will say why
        return None
    saves = sorted(filter(None, map(_autosave_in, home.glob(f"{key}-*"))), key=lambda autosave: autosave.time)
    if not saves or saves[-1].folder.name.endswith(token):
        return None
    latest, grid = saves.pop(), mask_grid(scan, modality)
    stored = _corrections(latest.folder, grid)
    if _holds((load_mask(drawn, grid), manual), stored):
        return None
    for earlier in saves:  # a reopened scene saves the same again; once refused, it must not come back as its twin
        if _holds(stored, _corrections(earlier.folder, grid)):
            shutil.rmtree(earlier.folder, ignore_errors=True)
    return latest


def restore(
    folder: Path, modality: str, scan: ScanFile, progress: Progress
) -> tuple[Segmentation, ManualInputs, Segmentation | None, dict[str, Any]]:
    """The corrected masks, the user's landmarks, the model's own masks, and the record of its run."""
    grid, run = mask_grid(scan, modality), _read_json(folder / _RUN, None)
    if _autosave_in(folder) is None:
        raise RefusedInput("Those corrections have been deleted in the meantime.")
    return *_corrections(folder, grid), None if run is None else _read(folder / _ORIGINAL, grid), run or {}


def _autosave_in(folder: Path) -> Autosave | None:
    times = []
    for name in (_CURRENT, _MANUAL):
        with suppress(FileNotFoundError, NotADirectoryError):
            times.append((folder / name).stat().st_mtime)
    return Autosave(folder, max(times)) if times else None


def _corrections(folder: Path, grid: Grid) -> _Corrections:
    mask = _read(folder / _CURRENT, grid) if (folder / _CURRENT).is_file() else Segmentation(grid, {})
    return mask, _transform_points(_read_json(folder / _MANUAL, {}), _upright(grid).affine)


def _holds(present: _Corrections, stored: _Corrections) -> bool:
    """Whether restoring `stored` would add nothing."""
    for key, wanted in stored[1].items():
        held = present[1].get(key, {"points": {}, "walch": None})
        gaps = [math.dist(point, held["points"].get(name, [math.inf] * 3)) for name, point in wanted["points"].items()]
        if max(gaps, default=0) > _SAME_MM or wanted["walch"] not in (None, held["walch"]):
            return False
        if wanted.get("choices") not in (None, held.get("choices")):
            return False
    confirmed = [name for name, segment in stored[0].segments.items() if segment.origin == "confirmed"]
    return not differ(present[0], stored[0]) and all(present[0].segments[n].origin == "confirmed" for n in confirmed)


def _transform_points(manual: ManualInputs, matrix: np.ndarray) -> ManualInputs:
    return {
        key: entry | {"points": {name: apply_affine(point, matrix).tolist() for name, point in entry["points"].items()}}
        for key, entry in manual.items()
    }


def _read_json(path: Path, default: Any) -> Any:
    return json.loads(path.read_bytes()) if path.is_file() else default


def _write_json(value: Any, path: Path) -> None:
    with replacing(path) as partial:
        partial.write_text(json.dumps(value), encoding="utf-8")


def _key(scan: Scan) -> str:
    """Unlike `Scan.fingerprint`, it tells a scan from its mirror image, on which the masks would not fit."""
    array = scan.volume.upright().array
    return hashlib.sha256(str(array.shape).encode() + array[::4, ::4, ::4].tobytes()).hexdigest()[:24]


def _upright(grid: Grid) -> Grid:
    return Volume(np.broadcast_to(False, grid.shape), grid.affine).upright().grid


def _write(mask: Segmentation, path: Path) -> None:
    upright = _upright(mask.grid)
    filled = upright.box_around(np.vstack([mask.volume(name).grid.corners() for name in mask.segments]))
    write_segmentation(_moved_onto(mask, np.linalg.inv(upright.affine), Grid(upright.shape, np.eye(4))[filled]), path)


def _read(path: Path, grid: Grid) -> Segmentation:
    return _moved_onto(read_segmentation(path), _upright(grid).affine, grid)


def _moved_onto(mask: Segmentation, matrix: np.ndarray, grid: Grid) -> Segmentation:
    moved = Segmentation(mask.grid.transformed(matrix), mask.segments)
    return Segmentation(
        grid, {name: placed(moved.volume(name), grid, segment.provenance) for name, segment in mask.segments.items()}
    )
