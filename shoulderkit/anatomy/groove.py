"""The bicipital groove, which also tells a left humerus from a right one."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from shoulderkit.anatomy.rays import RadialSurface, polar_directions
from shoulderkit.anatomy.vectors import Frame, ramp

_STEP = 2.0
_BEARINGS = np.arange(-130, 131, _STEP)  # from straight away from the head; forwards is positive
_FROM_TOP = np.radians([[85], [95], [105], [115]])
_WIDEST = 50.0
_REACH = 70.0  # three standard deviations over the usual angle; beyond lies the hollow of the anatomic neck


@dataclass(frozen=True, eq=False)
class Groove:
    angle: float  # of its floor about the shaft; forwards is positive
    depth: float
    floor: np.ndarray


def find_grooves(surface: RadialSurface, frame: Frame) -> tuple[Groove, Groove]:
    """The deepest in front, and the deepest behind. `frame` has x forwards, y up and z the way that the head faces."""
    about_shaft = Frame(frame.origin, np.array([-frame.axes[2], frame.axes[0], frame.axes[1]]))
    radii = ndimage.gaussian_filter1d(surface.radii(polar_directions(about_shaft, _FROM_TOP, np.radians(_BEARINGS))), 1)
    depths = (ndimage.grey_closing(radii, size=(1, round(_WIDEST / _STEP))) - radii).mean(axis=0)
    floors = depths == ndimage.maximum_filter1d(depths, 5)

    def deepest(way: int) -> Groove:
        candidates = depths * floors * ((way * _BEARINGS >= 0) & (way * _BEARINGS < _REACH))
        near = np.abs(_BEARINGS - _BEARINGS[candidates.argmax()]) < _WIDEST / 2
        angle = np.average(_BEARINGS, weights=near * ramp(depths, candidates.max() / 2, candidates.max() + 1e-6) + 1e-9)
        floor = surface.points(polar_directions(about_shaft, _FROM_TOP.mean(), np.radians(angle)))
        return Groove(float(angle), float(candidates.max()), floor)

    return deepest(1), deepest(-1)
