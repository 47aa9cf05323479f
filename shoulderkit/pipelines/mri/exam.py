"""An MRI exam: the series of one visit, each in its own plane and contrast."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.scan import Scan
from shoulderkit.imaging.segmentation import Segmentation
from shoulderkit.pipelines.mri.checks import require_mri, require_room
from shoulderkit.pipelines.mri.grids import resolved_grid, slice_axis
from shoulderkit.progress import Progress, portion

SERIES = "series"  # among a predicted bone's findings: the fingerprints of those that it was made from


def read_exam(readers: Mapping[str, Callable[[Progress], Scan]], progress: Progress) -> Scan:
    """The first usable series, with the others. The keys say which is which, in a note on those left out."""
    usable, refusals = list[Scan](), dict[str, RefusedInput]()
    for number, (name, read) in enumerate(readers.items()):
        try:
            series = read(portion(progress, number / len(readers), (number + 1) / len(readers)))
            require_mri(series)
            if series.gaps and usable:
                raise RefusedInput("Some of its slices are missing.")
            require_room(resolved_grid(_together([*usable, series])))
        except RefusedInput as refusal:
            refusals[name] = refusal
        else:
            if all(series.fingerprint != other.fingerprint for other in usable):
                usable.append(series)
    if not usable:
        raise next(iter(refusals.values()))
    notes = [series.choice for series in usable] + [f"Left out {name}. {why}" for name, why in refusals.items()]
    return replace(_together(usable), choice=" ".join(filter(None, notes)) or None)


def _together(exam: list[Scan]) -> Scan:
    stated = {series.side for series in exam} - {None}
    return replace(exam[0], other_series=tuple(exam[1:]), side=stated.pop() if len(stated) == 1 else exam[0].side)


def plane_of(series: Scan) -> str:
    grid = series.volume.grid
    x, y, z = np.abs(grid.affine[:3, slice_axis(grid)])
    return "axial" if z > max(x, y) else "coronal" if y > x else "sagittal"


def described(series: Scan) -> str:
    """Never by a file's name, which may be the patient's."""
    number = series.series_number
    return f"the {plane_of(series)} series" if number is None else f"series {number} ({plane_of(series)})"


def series_showing(scan: Scan, mask: Segmentation, side: str) -> list[Scan]:
    """Those that a shoulder was predicted from, or else the first that holds the middle of its bones."""
    exam, names = scan.exam, [name for name in mask.segments if name.endswith(side)]
    if len(exam) == 1 or not names:
        return exam[:1]
    used = [key for name in names for key in mask.segments[name].provenance.findings.get(SERIES, ())]
    middle = np.vstack([mask.volume(name).grid.corners() for name in names]).mean(axis=0, keepdims=True)
    holding = [series for series in exam if series.volume.grid.depth_of(middle)[0] > 0]
    return [series for series in exam if series.fingerprint in used] or holding[:1] or exam[:1]
