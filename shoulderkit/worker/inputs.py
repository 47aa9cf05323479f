"""The viewer's messages as the library's scans and masks."""

from collections.abc import Collection, Iterator
from dataclasses import fields, replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.limits import require_placed, require_plausible
from shoulderkit.imaging.masks import on_grid
from shoulderkit.imaging.provenance import Provenance
from shoulderkit.imaging.radiograph import RADIOGRAPH
from shoulderkit.imaging.scan import Scan
from shoulderkit.imaging.segmentation import Segment, Segmentation
from shoulderkit.imaging.volume import Grid, Volume, bounding_box
from shoulderkit.imaging.voxels import checked_volume
from shoulderkit.pipelines import TASKS
from shoulderkit.progress import Progress, silent
from shoulderkit.worker.messages import Drawn, ScanFile, is_among


def scan_file(scan: Scan, path: Path) -> ScanFile:
    """The other way: for the viewer to load."""
    with path.open("wb") as raw:
        for series in scan.exam:
            series.volume.array.tofile(raw)
    names = [field.name for field in fields(scan) if field.name not in ("volume", "other_series")]
    file = ScanFile(path, scan.volume.array.dtype, scan.volume.grid, {name: getattr(scan, name) for name in names})
    for series in scan.other_series:
        facts = {name: getattr(series, name) for name in ("modality", "series_number", "side")}
        file = file.followed_by(series.volume.array.dtype, series.volume.grid, facts)
    return file


def load_scan(file: ScanFile, modality: str = "CT") -> Scan:
    """Checked as a file from disk would be."""
    if modality == RADIOGRAPH:  # the pipeline checks it
        return file.scan(np.fromfile(file.path, file.dtype).reshape(file.grid.shape))
    if file.facts.get("modality") not in (None, modality):
        raise RefusedInput(f"The scan is of modality {file.facts['modality']}, and this module needs {modality}.")
    if min(file.grid.shape) > 1:
        require_plausible(file.grid.shape, file.grid.affine)
        require_placed(file.grid, "The scan")
    scan = file.scan(_kept_voxels(file.path, file.dtype, file.grid.shape, 0, modality))
    others = (own.scan(_voxels(own.path, own.dtype, own.grid.shape, own.offset, modality)) for own in file.other_series)
    return replace(scan, other_series=tuple(others))


def mask_grid(file: ScanFile, modality: str) -> Grid:
    task = next(task for task in TASKS.values() if task.modality == modality)
    return task.loader.mask_grid(load_scan(replace(file, pixel_mm=None), modality))


def _voxels(path: Path, dtype: np.dtype, shape: tuple[int, ...], offset: int, modality: str) -> np.ndarray:
    array = np.fromfile(path, dtype, int(np.prod(shape)), offset=offset).reshape(shape)
    return checked_volume(Volume(array, np.eye(4)), modality).array


_kept_voxels = lru_cache(maxsize=1)(_voxels)


def release_memory() -> None:
    _kept_voxels.cache_clear()


def filled_segments(drawn: list[Drawn]) -> Iterator[tuple[str, Volume, Provenance]]:
    """The name, cropped voxels and provenance of each segment that is not empty."""
    layers = {id(segment.layer): segment.layer for segment in drawn}
    layers = {key: layer[bounding_box(layer.array)] for key, layer in layers.items()}
    for segment in drawn:
        layer = layers[id(segment.layer)]
        if layer.array.size and (mask := replace(segment, layer=layer).cropped()).array.size:
            yield segment.name, mask, Provenance.from_tag(segment.provenance, segment.name, mask.array)


def load_mask(drawn: list[Drawn], grid: Grid) -> Segmentation:
    """The segments that are not empty, on `grid`."""
    segments = {name: placed(mask, grid, provenance) for name, mask, provenance in filled_segments(drawn)}
    return Segmentation(grid, {name: segment for name, segment in segments.items() if segment.mask.size})


def placed(mask: Volume, grid: Grid, provenance: Provenance) -> Segment:
    """Slicer may store a mask in another axis order than its scan; only one on other voxels needs resampling."""
    mask = mask.aligned_with(grid)
    first = np.rint(grid.to_index(mask.affine[:3, 3])).astype(int).tolist()
    box = tuple(slice(max(start, 0), start + n) for start, n in zip(first, mask.array.shape, strict=True))
    if grid[box].matches(mask.grid):
        return Segment(np.ascontiguousarray(mask.array), box, provenance)
    whole = Segment(mask.array, tuple(slice(0, n) for n in mask.array.shape), provenance)
    return on_grid(Segmentation(mask.grid, {"": whole}), "", grid)


def is_as_predicted(drawn: list[Drawn], predicted: Collection[str], progress: Progress = silent) -> bool:
    """Whether the segments hold no person's work. `predicted` names the model's, as deleting one is work too."""
    origins = {name: provenance.origin for name, _, provenance in filled_segments(drawn)}
    return set(origins.values()) <= {"predicted"} and origins.keys() >= set(predicted)


def differ(first: Segmentation, second: Segmentation, structures: Collection[str] | None = None) -> bool:
    """Whether two masks on one grid differ in any voxel of those structures, or of any."""
    for name in first.segments.keys() | second.segments.keys():
        a, b = first.segments.get(name), second.segments.get(name)
        is_compared = structures is None or is_among(name, structures, None)
        if is_compared and not (a and b and a.box == b.box and np.array_equal(a.mask, b.mask)):
            return True
    return False
