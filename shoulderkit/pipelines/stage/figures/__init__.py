"""The planes, spheres, lines and maps behind a staging's numbers."""

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from typing import TypeVar

from shoulderkit.anatomy.humerus import Humerus
from shoulderkit.anatomy.shoulder import Geometry
from shoulderkit.anatomy.vectors import Unmeasurable
from shoulderkit.pipelines.stage.figures import density, humerus, joint, scapula
from shoulderkit.result import Construction, Shoulder

Subject = TypeVar("Subject")
_OF_JOINT = {
    "version": scapula.version,
    "inclination": scapula.inclination,
    "scapular_plane": scapula.scapular_plane,
    "glenoid": scapula.glenoid,
    "vault": scapula.vault_section,
    "erosion": scapula.erosion,
    "subluxation": joint.subluxation,
    "joint_space": joint.joint_space,
    "height_of_head": joint.height_of_head,
    "rim_loss": scapula.rim_loss,
    "critical_shoulder_angle": scapula.critical_angle,
    "acromion": scapula.acromial_roof,
    "coracoid": joint.coracoid,
    "vault_density": density.vault,
}
_OF_HUMERUS = {
    "head": humerus.head,
    "osteophytes": humerus.osteophytes,
    "neck": humerus.neck,
    "head_from_above": humerus.from_above,
    "cortex": humerus.cortex,
    "hill_sachs": humerus.hill_sachs,
    "head_density": density.head,
    "metaphysis_density": density.metaphysis,
}
_EVERY = (*_OF_JOINT, *_OF_HUMERUS)


def construct(geometry: Geometry, shoulder: Shoulder, names: Collection[str] = _EVERY) -> dict[str, Construction]:
    """Of those named, each that explains a number that was measured."""
    of_humerus = _drawn(_OF_HUMERUS, geometry.arm(), shoulder, names) if geometry.humerus else {}
    return _drawn(_OF_JOINT, geometry, shoulder, names) | of_humerus


def construct_humerus(arm: Humerus, shoulder: Shoulder) -> dict[str, Construction]:
    return _drawn(_OF_HUMERUS, arm, shoulder, _EVERY)


def _drawn(
    drawings: Mapping[str, Callable[[Subject, Shoulder], Construction]],
    subject: Subject,
    shoulder: Shoulder,
    names: Collection[str],
) -> dict[str, Construction]:
    constructions = {}
    for name in (name for name in drawings if name in names):
        with suppress(Unmeasurable):
            constructions[name] = drawings[name](subject, shoulder)
    return {name: drawn for name, drawn in constructions.items() if shoulder.measurements.keys() & drawn.explains}
