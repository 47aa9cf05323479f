"""How far a mask lies from a corrected one on the same grid. What is undefined is None.

With M the mask under review and R the reviewer's, which is M where no correction was needed:

- `dice` is 2 vol(M ∩ R) / (vol M + vol R).
- `distance_map` is the percentage of M's surface that lies over 0.5 mm from R's. It depends on the voxel size.
- `correction_ratio` is the volume added and removed, and `volume` the difference in volume, both in % of vol R.
- `fat` is a muscle's difference in fatty infiltration, in points and relative. It is measured in the crop, with no
  allowance for contrast beyond the muscle's own peak.
"""

from contextlib import suppress
from functools import cached_property

import numpy as np

from shoulderkit.anatomy.thresholds import LEAN_HU
from shoulderkit.anatomy.vectors import Unmeasurable, lengths
from shoulderkit.imaging.distances import distance_to
from shoulderkit.imaging.meshing import mask_surface
from shoulderkit.imaging.surface import Surface
from shoulderkit.imaging.volume import Volume, bounding_box
from shoulderkit.pipelines.muscles.fat import Muscle, fat_percent

Differences = dict[str, float | None]
_NEAR_MM = 0.5


class Outline:
    """A mask, meshed and measured at most once. With a `scan` it is a muscle, and has fat."""

    def __init__(self, mask: Volume, scan: Volume | None = None) -> None:
        self.mask, self.scan, self.voxels = mask, scan, int(np.count_nonzero(mask.array))

    @cached_property
    def surface(self) -> Surface:
        return mask_surface(self.mask)

    @cached_property
    def fat(self) -> float | None:
        if self.scan is not None and self.voxels:
            muscle = Muscle.of(self.scan, self.mask[bounding_box(self.mask.array)])
            with suppress(Unmeasurable):
                lean = max(LEAN_HU, muscle.peak)
                return float(fat_percent(muscle.densities().mean, lean))
        return None


def differences(mask: Outline, corrected: Outline) -> Differences:
    """All but Dice are percentages, and `fat` is in percentage points."""
    both = int(np.count_nonzero(mask.mask.array & corrected.mask.array))
    total, moved = mask.voxels + corrected.voxels, mask.voxels + corrected.voxels - 2 * both
    metrics: Differences = {
        "dice": _share(2 * both, total, 1),
        "distance_map": (distance_map_error(mask.surface, corrected.surface) if moved else 0.0)
        if mask.voxels
        else None,
        "correction_ratio": _share(moved, corrected.voxels),
        "volume": _share(abs(mask.voxels - corrected.voxels), corrected.voxels),
    }
    if mask.scan is not None:
        fat = None if mask.fat is None or corrected.fat is None else abs(mask.fat - corrected.fat)
        metrics |= {"fat": fat, "relative_fat": _share(fat, corrected.fat or 0) if fat else fat}
    return metrics


def distance_map_error(surface: Surface, corrected: Surface) -> float:
    """The percentage of the area that lies more than half a millimetre from the corrected surface."""
    corners = surface.vertices[surface.faces]
    areas = lengths(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]))
    return 100 * float(np.average(distance_to(corrected, corners.mean(axis=1)) > _NEAR_MM, weights=areas))


def _share(part: float, whole: float, scale: float = 100) -> float | None:
    return scale * part / whole if whole else None
