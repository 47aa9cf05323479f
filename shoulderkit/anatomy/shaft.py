"""The humeral shaft's axis, and the epicondyles at its far end.

The axis passes through the middles of the shaft's outer sections, from 40 mm to between 70 and 105 mm below the head's
centre. The epicondyles are the ends of the elbow's widest chord across it.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from shoulderkit.anatomy.bone import Bone, outermost
from shoulderkit.anatomy.vectors import Unmeasurable, across, dots, ramp, unit

CANAL_POINTS, EPICONDYLES = ("canal_proximal", "canal_distal"), ("medial_epicondyle", "lateral_epicondyle")
_FIRST_MM, _LAST_MM, _LEAST_MM = 40.0, 105.0, 30.0  # below the head's centre; and the least stretch between them
_FADE_MM = 4.0
_SHORTEST_HUMERUS, _ELBOW_MM = 9.5, 45.0  # in head radii; and the part of the bone that holds the epicondyles
_ELBOW_WIDTH = (1.9, 3.4)  # in head radii


@dataclass(frozen=True, eq=False)
class Canal:
    """The line through the middles of the shaft's sections."""

    origin: np.ndarray  # level with the head's centre
    distal: np.ndarray
    end: float  # how far below `origin` whole sections were measured
    length: float  # and how far they are in view
    outer_width: float  # of a round shaft of the same area, over the last 20 mm that were measured
    landmarks: dict[str, np.ndarray]  # CANAL_POINTS

    def at(self, levels: np.ndarray | float) -> np.ndarray:
        return self.origin + np.multiply.outer(levels, self.distal)


def find_canal(humerus: Bone, centre: np.ndarray, distal: np.ndarray | None, manual: Mapping[str, np.ndarray]) -> Canal:
    """From the head's `centre`, and a `distal` direction that is good to about 25°."""
    short = Unmeasurable(f"the shaft must be in view to {_FIRST_MM + _LEAST_MM:g} mm below the head's centre")
    if distal is None:
        raise short
    bone, origin = humerus.near(centre, _LAST_MM + 20), centre
    for _ in range(6):
        length = _length_in_view(humerus, origin, distal)
        if (end := min(length - 1, _LAST_MM)) < _FIRST_MM + _LEAST_MM / 2:
            raise short
        levels, offsets, volumes = _slab(bone, origin, distal, _FIRST_MM, end)
        design = np.array([np.ones(len(levels)), levels])
        # A cone's centroid lies two thirds of the way from its tip.
        shift, slope = np.linalg.solve(design * volumes @ design.T, design * volumes @ offsets * 2 / 3)
        distal = unit(distal + slope)
        origin = centre + across(origin + shift - centre, distal)
    if end < _FIRST_MM + _LEAST_MM:
        raise short
    area = _slab(bone, origin, distal, end - 20, end)[2].sum() / (20 - _FADE_MM)
    ends = [
        manual.get(name, origin + level * distal) for name, level in zip(CANAL_POINTS, (_FIRST_MM, end), strict=True)
    ]
    distal = unit(ends[1] - ends[0])
    origin, width = centre + across(ends[0] - centre, distal), 2 * float(np.sqrt(area / np.pi))
    return Canal(origin, distal, end, length, width, dict(zip(CANAL_POINTS, ends, strict=True)))


def _length_in_view(humerus: Bone, origin: np.ndarray, distal: np.ndarray) -> float:
    """To the first cut below the neck. A mask that merely stops tapers over its last millimetres."""
    cuts = (humerus.cut - origin) @ distal
    return float(cuts[cuts > _FIRST_MM - 5].min(initial=((humerus.points - origin) @ distal).max() - 6))


def _slab(
    bone: Bone, origin: np.ndarray, distal: np.ndarray, first: float, last: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each element's level and offset from the axis, and the volume of its wedge to the axis within the slab."""
    levels, offsets = (bone.points - origin) @ distal, across(bone.points - origin, distal)
    inside = ramp(levels, first, first + _FADE_MM) * ramp(levels, last, last - _FADE_MM)
    return levels, offsets, inside * bone.areas * dots(offsets, bone.normals) / 2


def find_epicondyles(
    humerus: Bone, canal: Canal, medial: np.ndarray, head_radius: float, manual: Mapping[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """The ends of the elbow's widest chord across the canal. `medial` is the way that the head faces."""
    levels = (humerus.points - canal.origin) @ canal.distal
    cuts = (humerus.cut - canal.origin) @ canal.distal
    if levels.max() < _SHORTEST_HUMERUS * head_radius or (cuts > levels.max() - _ELBOW_MM).any():
        raise Unmeasurable("the elbow is not in view")
    elbow = humerus.part(levels > levels.max() - _ELBOW_MM)
    flat = across(elbow.points, canal.distal)
    way = np.linalg.eigh(np.cov(flat.T, aweights=elbow.areas))[1][:, -1]
    way *= np.sign(way @ medial)
    for _ in range(8):
        tips = [outermost(elbow, sign * way) for sign in (1, -1)]
        way = unit(across(tips[0] - tips[1], canal.distal))
    whole = _ELBOW_WIDTH[0] < (tips[0] - tips[1]) @ way / head_radius < _ELBOW_WIDTH[1]
    if not whole and not set(EPICONDYLES) <= manual.keys():
        raise Unmeasurable("the mask does not hold the whole elbow")
    return {name: manual.get(name, tip) for name, tip in zip(EPICONDYLES, tips, strict=True)}
