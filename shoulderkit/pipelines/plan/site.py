"""One shoulder, prepared once for any number of plans. It is in the scapula's frame, where a left one is a right."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from shoulderkit.anatomy.shoulder import Geometry
from shoulderkit.anatomy.vectors import Frame, lengths
from shoulderkit.imaging.volume import Volume
from shoulderkit.pipelines.plan.arm import Arm
from shoulderkit.pipelines.plan.fields import Field, density_field, distance_field
from shoulderkit.pipelines.plan.frames import to_local
from shoulderkit.pipelines.plan.plans import Basis
from shoulderkit.pipelines.plan.reasons import or_reason

_NOTCHES = np.array([[6.0, 13, -29], [-10, 4, -16]])  # suprascapular and spinoglenoid, on the mean scapula
_ABOVE_RIM_MM = 3.0


@dataclass(frozen=True, eq=False)
class Site:
    """In place of a part that is not there stands the reason, which `required` raises."""

    side: str
    frame: Frame  # in the scan
    bone: Field
    density: Field | None
    face: Frame
    rim: np.ndarray
    notches: np.ndarray
    fossa_floor: np.ndarray | str  # its direction
    acromial_edge: np.ndarray | str
    head_centre: np.ndarray | str
    arm: Arm | str
    arm_hangs: bool
    axis_is_estimated: bool
    basis: Basis

    @classmethod
    def of(cls, geometry: Geometry, ct: Volume | None, basis: Basis) -> Site:
        glenoid, blade = geometry.glenoid(), geometry.blade()
        frame, scapula = blade.frame, geometry.scapula
        with ThreadPoolExecutor(1) as pool:
            arm = pool.submit(or_reason, lambda: Arm.of(geometry.arm()))
            bone = distance_field(scapula, frame)
        notches = [scapula.points[lengths(scapula.points - at).argmin()] for at in geometry.fit.onto_bone(_NOTCHES)]
        return cls(
            geometry.fit.side,
            frame,
            bone,
            density_field(ct, frame) if ct else None,
            to_local(glenoid.frame, frame),
            frame.local(glenoid.rim),
            frame.local(np.array(notches)),
            or_reason(lambda: frame.axes @ geometry.fossa_floor().lateral),
            or_reason(lambda: frame.local(geometry.acromial_edge())),
            or_reason(lambda: frame.local(geometry.seated_head().sphere.centre)),
            arm.result(),
            not isinstance(or_reason(geometry.hanging_head), str),
            blade.estimated,
            basis,
        )

    def top(self, frame: Frame) -> float:
        """The height in a component's frame that is just clear of the glenoid."""
        return float(frame.local(self.rim)[:, 2].max()) + _ABOVE_RIM_MM

    def lowest(self, frame: Frame) -> float:
        """The inferior rim's y in a component's frame."""
        return float(frame.local(self.rim)[:, 1].min())


def tilts(direction: np.ndarray) -> tuple[float, float]:
    """Its version and its inclination."""
    version, inclination = np.degrees(np.arctan2(direction[:2], direction[2])).tolist()
    return version, inclination
