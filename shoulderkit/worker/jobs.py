"""Predicting, measuring and exporting. A job keeps nothing between calls, so any worker can take the next."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from shoulderkit.errors import RefusedInput, prefixing
from shoulderkit.imaging.segmentation import Segment, Segmentation
from shoulderkit.imaging.volume import Grid
from shoulderkit.pipelines import TASKS
from shoulderkit.pipelines.loading import Inputs
from shoulderkit.pipelines.options import Options
from shoulderkit.progress import Progress, portion
from shoulderkit.result import Result
from shoulderkit.worker.inputs import filled_segments, load_mask, load_scan, mask_grid
from shoulderkit.worker.messages import Drawn, OtherScan, ScanFile

_REACH_MM = 3.0


def status(task: str, device: str, progress: Progress) -> tuple[str, bool]:
    """The status line, and whether there is a GPU to offer. Also warms the worker up for `task`."""
    from shoulderkit.runtime.devices import choose_device
    from shoulderkit.runtime.nvidia import has_gpu_driver

    _ = TASKS[task].measure
    chosen = choose_device(device)
    memory = f"{chosen.free_bytes / 1e9:.1f} of {chosen.total_bytes / 1e9:.1f} GB free"
    return f"{chosen.description}, {memory}. {chosen.note or ''}".strip(), has_gpu_driver()


def measure(
    task: str,
    modality: str,
    scan: ScanFile,
    drawn: list[Drawn] | None,
    options: Options,
    arguments: dict[str, Any],
    progress: Progress,
) -> Result:
    """Run a task's pipeline, on `drawn` or else on what it predicts. The viewer has the scan, so that is left out."""
    arguments = {
        name: _load_other(value) if isinstance(value, OtherScan) else value for name, value in arguments.items()
    }
    inputs = Inputs(load_scan(scan, modality))
    if drawn is not None:
        mask = load_mask(drawn, mask_grid(scan, modality))
        if not mask.segments:
            raise RefusedInput("The segmentation holds no voxel of a bone or a muscle within the scan.")
        if scan.pixel_mm and inputs.scan:  # the same pixels, at their size in the patient
            mask = replace(mask, grid=inputs.scan.volume.grid)
        inputs = replace(inputs, mask=mask)
    return replace(inputs.measure(TASKS[task], options, progress, **arguments), scan=None)


def _load_other(other: OtherScan) -> Inputs:
    with prefixing("The scan to compare with cannot be used."):
        return Inputs(load_scan(other.scan), load_mask(other.drawn, other.scan.grid) if other.drawn else None)


def export(folder: Path, modality: str, scan: ScanFile, progress: Progress, **measuring: Any) -> None:
    """What the command line writes, from the masks as they are now."""
    from shoulderkit.commands.outputs import SEGMENTATION, prepare_output, write_result
    from shoulderkit.imaging.seg_nrrd import write_segmentation

    require_empty(folder)
    result = measure(modality=modality, scan=scan, progress=portion(progress, 0, 0.5), **measuring)
    progress(0.5, "Writing the files")
    prepare_output(folder)
    if result.segmentation and any(segment.origin != "predicted" for segment in result.segmentation.segments.values()):
        # As a mask of the user's own, it is safe from a later run of the command line into this folder.
        write_segmentation(result.segmentation, folder / SEGMENTATION)
        prepare_output(folder, [folder / SEGMENTATION])
    write_result(replace(result, scan=load_scan(scan, modality)), folder)


def require_empty(folder: Path) -> None:
    if folder.is_dir() and any(folder.iterdir()):
        raise RefusedInput("The export folder is not empty, and nothing in it is ever replaced; choose a new one.")


def export_seg(
    grid: Grid, loaded_affine: np.ndarray, drawn: list[Drawn], progress: Progress, **options: Any
) -> list[str] | None:
    """The export's warnings, or None if the masks are not the series'. `loaded_affine` is before any transform."""
    from shoulderkit.commands.documents import OffGrid
    from shoulderkit.commands.export import export

    mask = replace(load_mask(drawn, grid), grid=Grid(grid.shape, loaded_affine))
    try:
        with warnings.catch_warnings(record=True, action="always") as caught:
            export(mask, algorithm=None if mask.models else "manual", progress=progress, **options)
    except OffGrid:
        return None
    return [str(warning.message) for warning in caught if warning.category.__module__.startswith("shoulderkit")]


def confirm(scan: ScanFile, drawn: list[Drawn], modality: str, progress: Progress) -> dict[str, str]:
    """By name, the tags that say that a person has checked these segments on this scan."""
    fingerprint = load_scan(scan, modality).fingerprint
    return {
        name: replace(provenance, origin="confirmed", scan=fingerprint).to_tag(name, mask.array)
        for name, mask, provenance in filled_segments(drawn)
    }


def move_piece(
    scan: ScanFile, drawn: list[Drawn], point: np.ndarray, target: str, modality: str, progress: Progress
) -> Segmentation:
    """Give the connected piece nearest to `point` to the segment `target`. Returns the two segments that change."""
    from scipy import ndimage

    mask = load_mask(drawn, mask_grid(scan, modality))
    nearest = []
    for name in mask.segments:
        near = mask.volume(name)[mask.volume(name).grid.box_around(point[None], _REACH_MM)]
        if len(points := near.grid.to_lps(np.argwhere(near.array))):
            distances = np.linalg.norm(points - point, axis=1)
            nearest.append((distances.min(), name, points[distances.argmin()]))
    if not nearest:
        raise RefusedInput("There is no outlined bone at that point; use Paint to add one.")
    _, source, seed = min(nearest, key=lambda candidate: candidate[0])
    if source == target:
        raise RefusedInput(f"That piece already belongs to {target}; select the bone that should get it first.")
    segment = mask.segments[source]
    pieces, _ = ndimage.label(segment.mask, np.ones((3, 3, 3)))
    piece = pieces == pieces[tuple(np.rint(mask.volume(source).grid.to_index(seed)).astype(int))]
    enlarged = mask.full(target) if target in mask.segments else np.zeros(mask.grid.shape, bool)
    enlarged[segment.box] |= piece
    changed = {source: Segment.cropped(segment.mask & ~piece, segment.box), target: Segment.cropped(enlarged)}
    for name in changed.keys() & mask.segments.keys():
        changed[name] = replace(changed[name], provenance=mask.segments[name].provenance)
    return Segmentation(mask.grid, changed).stamped(origin="edited")
