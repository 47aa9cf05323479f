"""The dent that the glenoid's front rim presses into the back of a dislocated head.

A Hill-Sachs lesion is a patch of the upper back of the head, over 1 mm under the smooth surface that bridges it, and
1.5 mm at its deepest. In the bare area it must be deeper, so a shallow lesion that lies wholly there is missed.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from shoulderkit.anatomy import thresholds
from shoulderkit.anatomy.neck import Neck
from shoulderkit.anatomy.rays import RadialSurface, polar_directions
from shoulderkit.anatomy.shape_model import gaussian_kernel
from shoulderkit.anatomy.spheres import Sphere
from shoulderkit.anatomy.vectors import Frame, degrees_between, lengths, ramp, unit
from shoulderkit.imaging.surface import Surface, sheet

INTERVAL_POINTS = ("hill_sachs_medial", "cuff_footprint")
_STEP = np.radians(2)
_FROM_POLE = np.arange(4, 56)[:, None] * _STEP
_BEARINGS = np.arange(28, 118) * _STEP  # from the front, over the top, to below the back
_SECTOR, _FROM_POLE_RANGE = np.radians([95, 180]), np.radians([30, 92])  # where the deepest point can be
_RIM_MM, _DENT_MM, _BULGE_MM = 1.0, 0.5, 0.6  # depths: the lesion's edge, bone that is left out of the fit, and a cap
_SMOOTH_MM, _STIFFNESS = 16.0, 3.0
# Behind the neck, and more so lower down, a whole head lies up to this much further inside its sphere.
_BARE_MM = 4.0
_BARE_AREA = ramp(np.degrees(_FROM_POLE + 0.4 * _BEARINGS), 128, 148) * ramp(np.degrees(_FROM_POLE), 55, 70)


@dataclass(frozen=True, eq=False)
class HillSachs:
    depth: float
    volume_ml: float
    interval: float | None  # None without a lesion
    searched: Surface
    depths: np.ndarray  # at its vertices
    landmarks: dict[str, np.ndarray]  # INTERVAL_POINTS


def find_hill_sachs(surface: RadialSurface, sphere: Sphere, neck: Neck, manual: Mapping[str, np.ndarray]) -> HillSachs:
    frame = Frame(sphere.centre, neck.frame.axes)
    directions = polar_directions(frame, _FROM_POLE, _BEARINGS)
    radii = ndimage.gaussian_filter(surface.radii(directions), 0.7, mode="nearest")
    lesion, searched = np.zeros(radii.shape, bool), sheet(sphere.centre + radii[..., None] * directions)
    for least in (_RIM_MM, thresholds.LEAST_HILL_SACHS):  # first a suspect, then its depth under a fit without it
        left_out = ndimage.binary_dilation(lesion, iterations=3)
        whole = sphere.radius + _undented(radii - sphere.radius, sphere.radius * directions, left_out)
        lesion, deepest = _lesion(depths := whole - radii, least)
    if not lesion.any():
        return HillSachs(0.0, 0.0, None, searched, np.zeros(depths.size), {})
    volume = (lesion * (whole**3 - radii**3) / 3 * np.sin(_FROM_POLE)).sum() * _STEP**2 / 1000
    from_pole, bearing = _medial_edge(depths, lesion)
    medial = manual.get("hill_sachs_medial", surface.points(polar_directions(frame, from_pole, bearing)))
    x, y, _ = frame.local(medial)
    beyond_neck = np.arccos(frame.local(neck.frame.origin)[2] / sphere.radius) + thresholds.BARE_BONE / sphere.radius
    footprint = manual.get("cuff_footprint", surface.points(polar_directions(frame, beyond_neck, np.arctan2(y, x))))
    ends = sphere.radius * unit(np.array([medial, footprint]) - sphere.centre)
    is_medial = degrees_between(ends[0], frame.axes[2]) < degrees_between(ends[1], frame.axes[2])
    interval, landmarks = (
        float(lengths(ends[0] - ends[1]) * is_medial),
        dict(zip(INTERVAL_POINTS, (medial, footprint), strict=True)),
    )
    return HillSachs(
        float(depths.flat[deepest]), float(volume), interval, searched, (depths * lesion).ravel(), landmarks
    )


def _undented(heights: np.ndarray, places: np.ndarray, left_out: np.ndarray) -> np.ndarray:
    """Over the sphere, the smooth surface that bridges dents. A whole head falls behind its sphere at the bare area."""
    coarse = np.s_[1::4, 1::5]
    known, seen = np.minimum(heights[coarse], _BULGE_MM).ravel(), places[coarse].reshape(-1, 3)
    kernel, areas = gaussian_kernel(seen, seen, _SMOOTH_MM), np.broadcast_to(np.sin(_FROM_POLE), heights.shape)[coarse]
    fitted, dent = np.zeros(len(known)), (_DENT_MM + _BARE_MM * _BARE_AREA[coarse]).ravel()
    for _ in range(8):
        trust = (areas * ~left_out[coarse]).ravel() * ramp((fitted - known) / dent, 2, 0.5) + 1e-6
        amounts = np.linalg.solve(kernel + np.diag(_STIFFNESS / trust), known)
        fitted = kernel @ amounts
    return (gaussian_kernel(places.reshape(-1, 3), seen, _SMOOTH_MM) @ amounts).reshape(heights.shape)


def _lesion(depths: np.ndarray, least: float) -> tuple[np.ndarray, int]:
    """The patch around the deepest hollow of the upper back of the head, and the flat index of that hollow."""
    in_place = (_SECTOR[0] < _BEARINGS) & (_SECTOR[1] > _BEARINGS)
    in_place = in_place & (_FROM_POLE_RANGE[0] < _FROM_POLE) & (_FROM_POLE_RANGE[1] > _FROM_POLE)
    hollows = (depths - _BARE_MM / 2 * _BARE_AREA) * (in_place & (depths == ndimage.maximum_filter(depths, 7)))
    if hollows.max() <= least:
        return np.zeros(depths.shape, bool), 0
    patches = ndimage.label(depths > _RIM_MM + _BARE_MM / 2 * _BARE_AREA)[0]
    return patches == patches.flat[hollows.argmax()], int(hollows.argmax())


def _medial_edge(depths: np.ndarray, lesion: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The angle from the pole and the bearing at which the lesion comes nearest to the pole."""
    columns = np.flatnonzero(lesion.any(axis=0))
    rows = np.maximum(lesion.argmax(axis=0)[columns], 1)
    inside, outside = depths[rows, columns], depths[rows - 1, columns]
    edges = _FROM_POLE[rows, 0] - _STEP * ((inside - _RIM_MM) / np.maximum(inside - outside, 1e-6)).clip(0, 1)
    return edges.min(), np.average(_BEARINGS[columns], weights=ramp(edges, edges.min() + _STEP, edges.min()))
