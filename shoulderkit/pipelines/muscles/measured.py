"""One outlined muscle in its scan: all that can be said of it without its neighbours."""

from dataclasses import dataclass

import numpy as np

from shoulderkit.anatomy import thresholds as limit
from shoulderkit.anatomy.vectors import Unmeasurable, lengths
from shoulderkit.flags import Flag
from shoulderkit.imaging.scan import Scan
from shoulderkit.imaging.segmentation import Segment, Segmentation
from shoulderkit.imaging.surface import Surface
from shoulderkit.pipelines.bones.checks import has_gap, sparse_points
from shoulderkit.pipelines.muscles.checks import has_metal, require_muscle
from shoulderkit.pipelines.muscles.cut_off import Cut, find_cut
from shoulderkit.pipelines.muscles.definitions import MuscleFlags
from shoulderkit.pipelines.muscles.fat import Densities, Muscle
from shoulderkit.pipelines.muscles.radiomics import Histogram
from shoulderkit.pipelines.surfaces import segment_surface
from shoulderkit.structures import split_name


@dataclass(frozen=True, eq=False)
class MeasuredMuscle:
    name: str  # of its segment
    millilitres: float
    histogram: Histogram
    voxels: Muscle
    surface: Surface
    centre: np.ndarray
    cut: Cut
    has_metal: bool
    has_gap: bool
    densities: Densities | None
    why_no_densities: str

    @classmethod
    def of(cls, scan: Scan, segmentation: Segmentation, name: str) -> "MeasuredMuscle":
        segment, millilitres = segmentation.segments[name], segmentation.millilitres(name)
        histogram = Histogram.of(scan.volume.array[segment.box][segment.mask])
        require_muscle(name, millilitres, histogram)
        voxels = Muscle.of(scan.volume, segmentation.volume(name))
        surface = segment_surface(Segmentation(voxels.grid, {name: Segment.cropped(voxels.mask)}), name)
        try:
            densities, reason = voxels.densities(), ""
        except Unmeasurable as error:
            densities, reason = None, str(error)
        cut = find_cut(scan, segmentation, name, surface)
        metal, gap = has_metal(scan, segmentation, name), has_gap(scan, segmentation, name)
        return cls(name, millilitres, histogram, voxels, surface, _centre(voxels), cut, metal, gap, densities, reason)

    @property
    def structure(self) -> str:
        return split_name(self.name)[0]

    @property
    def is_cut_off(self) -> bool:
        return self.cut.matters()

    def require_whole(self) -> None:
        if self.is_cut_off:
            raise Unmeasurable(f"the {self.structure} is cut off")

    def require_densities(self) -> Densities:
        if self.densities is None:
            raise Unmeasurable(self.why_no_densities)
        return self.densities

    def flags(self, types: MuscleFlags, is_sliver: bool) -> list[Flag]:
        conditions = {
            types.cut_off: self.is_cut_off,
            types.metal: self.has_metal,
            types.streaks: self.voxels.streaked_share > limit.STREAKED,
            types.slices_missing: self.has_gap,
            types.sliver: is_sliver,
        }
        return [flag() for flag, holds in conditions.items() if holds]


def _centre(voxels: Muscle) -> np.ndarray:
    """A muscle can curve round its own centroid, so this is the nearest point well inside it."""
    inside = voxels.inner if voxels.inner.any() else voxels.mask
    points = sparse_points(Segmentation(voxels.grid, {"": Segment.cropped(inside)}), "")
    return points[lengths(points - points.mean(axis=0)).argmin()]
