"""Whether a stored plan belongs to these bones."""

from collections.abc import Mapping

import numpy as np

from shoulderkit.anatomy.shoulder import Geometry
from shoulderkit.anatomy.vectors import lengths
from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.provenance import mask_digest
from shoulderkit.pipelines.plan.plans import Basis, Plan
from shoulderkit.result import Result

_SAME_GLENOID_MM = 5.0  # an edit moves the glenoid's centre by less
_SAME_POINT_MM = 0.05


def basis_of(result: Result, geometry: Geometry) -> Basis:
    side, segments = geometry.fit.side, result.segmentation.segments if result.segmentation else {}
    bones = {bone: segments[name] for bone in ("scapula", "humerus") if (name := f"{bone}_{side}") in segments}
    return Basis(
        result.scan.fingerprint if result.scan else next((bone.provenance.scan for bone in bones.values()), None),
        {name: mask_digest(bone.mask) for name, bone in bones.items()},
        _point(geometry.glenoid().frame.origin),
        {name: _point(point) for name, point in geometry.manual.items()},
    )


def require_same_scan(plan: Plan, fingerprint: str | None) -> None:
    if fingerprint and plan.basis.scan not in (None, fingerprint):
        raise RefusedInput("The plan was made on another scan; give that scan, or make a new plan of this one.")


def is_stale(plan: Plan, present: Basis) -> bool:
    """Whether the bones or landmarks have been edited since. A plan of other bones altogether is refused."""
    stored = plan.basis
    require_same_scan(plan, present.scan)
    if stored.bones in ({}, present.bones):
        return not _are_alike(stored.landmarks, present.landmarks)
    is_same_scan = stored.scan is not None and stored.scan == present.scan
    moved = lengths(np.subtract(stored.glenoid_center or present.glenoid_center, present.glenoid_center))
    if moved > _SAME_GLENOID_MM and not is_same_scan:
        raise RefusedInput("The plan was made on other bones; give the mask that it was made on, or make a new plan.")
    return True


def _are_alike(first: Mapping[str, tuple[float, ...]], second: Mapping[str, tuple[float, ...]]) -> bool:
    return first.keys() == second.keys() and all(
        np.allclose(point, second[name], rtol=0, atol=_SAME_POINT_MM) for name, point in first.items()
    )


def _point(point: np.ndarray) -> tuple[float, ...]:
    return tuple(np.round(point, 3).tolist())
