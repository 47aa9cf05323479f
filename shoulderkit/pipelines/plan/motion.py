"""Impingement-free motion: the arm turns about the joint's centre, on a fixed scapula, until something meets it.

Bone may come 2 mm into an anatomic glenoid, on which a head slides.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from shoulderkit.anatomy.vectors import Frame
from shoulderkit.pipelines.plan.fields import Field

LIMIT = 180
_ABDUCTION = (-1, 0, 0)
MOTIONS = {  # the axis in the arm's neutral frame, and the abduction that it starts from
    "abduction": (_ABDUCTION, 0),
    "adduction": ((1, 0, 0), 0),
    "flexion": ((0, 0, 1), 0),
    "extension": ((0, 0, -1), 0),
    "internal_rotation": ((0, 1, 0), 10),
    "external_rotation": ((0, -1, 0), 10),
}
_AT_ONCE = 15
_MOST_DEFICIT, _SPARE = 60, 3


@dataclass(frozen=True, eq=False)
class Sweep:
    name: str
    angle: float  # negative for an adduction that ends before the arm hangs
    contact: np.ndarray | None  # None if nothing meets within LIMIT

    def pose(self, centre: np.ndarray, share: float = 1.0) -> Frame:
        """Takes the neutral arm that share of the way to the contact."""
        turn = _turns(self.name, np.array([share * self.angle]))[0]
        return Frame(centre - centre @ turn, turn)


def sweep_all(obstacle: Field, points: np.ndarray, centre: np.ndarray) -> dict[str, Sweep]:
    """`points` cover the arm in its neutral pose."""
    arm = (points - centre).astype(np.float32)
    # A cup may meet the scapular neck before the arm hangs. Abduction then starts from where it comes free.
    free = (n for n in range(0, _MOST_DEFICIT, 2) if _gaps(obstacle, arm, centre, "abduction", [n]).min() > 0)
    lifted = next(free, 0)
    starts = {"abduction": lifted, "adduction": -lifted}
    return {name: _sweep(obstacle, arm, centre, name, starts.get(name, 0)) for name in MOTIONS}


def is_free(obstacle: Field, points: np.ndarray, centre: np.ndarray) -> bool:
    """In neutral, and a few degrees of adduction beyond it."""
    return bool(_gaps(obstacle, (points - centre).astype(np.float32), centre, "adduction", [0, _SPARE]).min() > 0)


def _sweep(obstacle: Field, arm: np.ndarray, centre: np.ndarray, name: str, start: int) -> Sweep:
    for first in range(start, LIMIT, _AT_ONCE):
        angles = np.arange(first, min(first + _AT_ONCE, LIMIT) + 1)
        gaps = _gaps(obstacle, arm, centre, name, angles)
        if not (blocked := gaps.min(axis=1) <= 0).any():
            continue
        step = int(blocked.argmax())
        touching = np.flatnonzero(gaps[step] <= 0)
        after, before = gaps[step, touching], gaps[max(step - 1, 0), touching]
        overshoots = after / (after - before - 1e-9) if step else -1e-6 * after
        angle = float(angles[step] - overshoots.max())
        contact = centre + arm[touching[overshoots.argmax()]] @ _turns(name, np.array([angle]))[0]
        return Sweep(name, angle, contact)
    return Sweep(name, LIMIT, None)


def _gaps(obstacle: Field, arm: np.ndarray, centre: np.ndarray, name: str, angles: np.ndarray | list) -> np.ndarray:
    return obstacle.near_zero(arm @ _turns(name, np.asarray(angles)).astype(np.float32) + centre.astype(np.float32))


def _turns(name: str, angles: np.ndarray) -> np.ndarray:
    """Matrices that multiply points from the right."""
    axis, abduction = MOTIONS[name]
    start = Rotation.from_rotvec(np.multiply(_ABDUCTION, abduction), degrees=True)
    return (start * Rotation.from_rotvec(np.outer(angles, axis), degrees=True)).as_matrix().swapaxes(1, 2)
