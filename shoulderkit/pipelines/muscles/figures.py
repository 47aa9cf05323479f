"""The pictures that any muscle gets."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from shoulderkit.anatomy.vectors import ramp
from shoulderkit.imaging.morphology import erode
from shoulderkit.imaging.surface import Surface
from shoulderkit.imaging.volume import Volume
from shoulderkit.pipelines.muscles.fat import fat_percent
from shoulderkit.pipelines.muscles.measure import MuscledShoulder
from shoulderkit.pipelines.muscles.measured import MeasuredMuscle
from shoulderkit.result import Overlay, Patch, Scale
from shoulderkit.structures import colour_of

_YELLOW = (255, 214, 51)
_FAT = Scale(0, 40, "% fat", ((150, 44, 52), (226, 122, 72), (255, 228, 120)))


def fat_overlay(muscle: MeasuredMuscle, lean: float) -> Overlay:
    """Clear below a fifth of fat, which noise alone reaches, and on the rim, which mixes with the fat outside."""
    voxels = muscle.voxels
    shares, inside = np.zeros(voxels.grid.shape, np.uint8), erode(voxels.mask, voxels.grid.spacing, 0)
    shares[inside] = 90 * ramp(fat_percent(voxels.smooth[inside], lean), 20, 70)
    return Overlay("Fat", muscle.name, Volume(shares, voxels.grid.affine), _YELLOW)


def plain_patch(muscle: MeasuredMuscle) -> Patch:
    return Patch(muscle.structure.capitalize(), muscle.surface, colour_of(muscle.name))


def fat_patch(shoulder: MuscledShoulder) -> Patch | None:
    """The muscles' surfaces as one, coloured by the fat beneath."""
    vertices, faces, fat = list[np.ndarray](), [], []
    for muscle in shoulder.muscles.values():
        if muscle.densities:
            nearby, surface = muscle.densities.nearby, muscle.surface
            indices = nearby.grid.to_index(surface.vertices).T
            means = ndimage.map_coordinates(nearby.array, indices, order=1, mode="nearest")
            fat.append(fat_percent(means, shoulder.lean(muscle)))
            faces.append(surface.faces + sum(map(len, vertices)))
            vertices.append(surface.vertices)
    if not fat:
        return None
    return Patch("Fat", Surface(np.vstack(vertices), np.vstack(faces)), _FAT.colours[0], 1.0, np.concatenate(fat), _FAT)


def framing(muscles: Sequence[MeasuredMuscle]) -> tuple[np.ndarray, float]:
    """The centre and the width of a view that holds them from any direction."""
    points = np.vstack([muscle.surface.vertices for muscle in muscles])
    low, high = points.min(axis=0), points.max(axis=0)
    return (low + high) / 2, 0.95 * float(np.linalg.norm(high - low))
