"""Bone that instability has taken from the glenoid's rim.

The circle is fitted to the lower rim behind, or in front if the defect is behind, and is steadied by the face's height.
"""

from dataclasses import dataclass

import numpy as np

from shoulderkit.anatomy.glenoid import Glenoid
from shoulderkit.anatomy.vectors import Frame, lengths, ramp, unit

_CHIP_MM = 1.0
_ARC = (-5.0, 95.0)  # degrees from the bottom of the rim, up the side that is taken to be intact
_RADIUS_BY_HEIGHT, _HEIGHT_WEIGHT_MM = 0.365, 0.5  # the usual circle steadies the fit as much as that length of rim
_REAR_DEFECT_MM2 = 0.2  # is rarer, and must fit this much better
_ASTRAY_MM = 4.0
_BEARINGS = np.linspace(0, 2 * np.pi, 181)  # from the top, forwards
_WAYS = np.column_stack([np.sin(_BEARINGS), np.cos(_BEARINGS)])
_TRACK_SHARE = 0.83  # of the circle's diameter


@dataclass(frozen=True, eq=False)
class BoneLoss:
    area: float  # % of the circle
    diameter: float
    width: float  # of the defect, where it is widest
    direction: float | None  # of its middle, in degrees from the top, forwards; None without a defect
    circle: np.ndarray
    across_defect: np.ndarray  # the ends of that width

    @property
    def linear(self) -> float:
        """% of the diameter."""
        return 100 * self.width / self.diameter

    @property
    def track(self) -> float:
        """Only a defect of the front rim narrows the band of the head that the glenoid touches."""
        return _TRACK_SHARE * self.diameter - self.width * (self.direction is not None and self.direction < 180)


def bone_loss(glenoid: Glenoid, expected: Frame) -> BoneLoss:
    """By the circle that fits the lower rim, behind or in front. `expected` is the fitted mean scapula's frame."""
    frame = glenoid.frame.turned(
        glenoid.frame.origin, glenoid.frame.axes[2], expected.axes[1]
    )  # a defect turns its own
    rim = frame.local(glenoid.rim)
    centre, radius = _lower_circle(rim[:, :2], frame.local(expected.origin)[0])
    reach = _reach(rim[:, :2] - centre)
    missing = _missing(reach, np.full(len(_BEARINGS), radius))
    widest, level = missing.argmax(), rim[:, 2].mean()
    circle, across = (
        frame.world(np.column_stack([centre + offsets, np.full(len(offsets), level)]))
        for offsets in (radius * _WAYS, np.outer([radius - missing[widest], radius], _WAYS[widest]))
    )
    near_widest = missing * ramp(missing, missing.max() / 2, missing.max() + 1e-6) @ _WAYS
    direction = float(np.degrees(np.arctan2(*near_widest)) % 360) if missing.any() else None
    return BoneLoss(_share(reach, missing, radius), 2 * radius, float(missing.max()), direction, circle, across)


def loss_against(glenoid: Glenoid, whole: Glenoid) -> float:
    """The % of a `whole` face's circle that it covers, once laid onto this one, and this one does not."""
    rim, whole_rim = (whole.frame.local(face.rim)[:, :2] for face in (glenoid, whole))
    centre, radius = _rear_circle(whole_rim)[1:]
    reach = _reach(rim - centre)
    return _share(reach, _missing(reach, np.minimum(_reach(whole_rim - centre), radius)), radius)


def _lower_circle(rim: np.ndarray, expected: float) -> tuple[np.ndarray, float]:
    """A large defect leaves a rim that fits either way, and then the centre's `expected` x decides."""
    fits = []
    for way, handicap in ((1, 0.0), (-1, _REAR_DEFECT_MM2)):
        misfit, centre, radius = _rear_circle(rim * [way, 1])
        fits.append((misfit + handicap + ((way * centre[0] - expected) / _ASTRAY_MM) ** 2, centre * [way, 1], radius))
    return min(fits, key=lambda fit: fit[0])[1:]


def _rear_circle(rim: np.ndarray) -> tuple[float, np.ndarray, float]:
    """The mean squared misfit, centre and radius of the circle on the lower rear rim."""
    usual = radius = _RADIUS_BY_HEIGHT * np.ptp(rim[:, 1])
    centre, spans = rim.min(axis=0) + radius, lengths(np.roll(rim, 1, axis=0) - np.roll(rim, -1, axis=0)) / 2
    for _ in range(10):
        angles, misses = np.degrees(np.arctan2(*(centre - rim).T)), lengths(rim - centre) - radius
        on_arc = spans * ramp(angles, _ARC[0] - 15, _ARC[0]) * ramp(angles, _ARC[1] + 15, _ARC[1])
        weights = np.append(on_arc / (1 + (np.minimum(misses, 0) / 0.7) ** 2), _HEIGHT_WEIGHT_MM)
        design = np.vstack([np.column_stack([unit(rim - centre), np.ones(len(rim))]), [0, 0, 1]])
        step = np.linalg.solve(design.T * weights @ design, design.T * weights @ np.append(misses, usual - radius))
        centre, radius = centre + step[:2], radius + step[2]
    return float(np.average(misses**2, weights=on_arc)), centre, float(radius)


def _reach(rim: np.ndarray) -> np.ndarray:
    return np.interp(_BEARINGS, np.arctan2(*rim.T), lengths(rim), period=2 * np.pi)


def _missing(reach: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """Without chips, and without the top quarter, where the face narrows of itself."""
    return (whole - reach) * ((whole - reach > _CHIP_MM) & (np.cos(_BEARINGS) < np.cos(np.pi / 4)))


def _share(reach: np.ndarray, missing: np.ndarray, radius: float) -> float:
    return 100 * float(np.mean(((reach + missing) ** 2 - reach**2)[1:])) / radius**2
