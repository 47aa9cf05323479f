"""The sphere of the humeral head, and the direction of the shaft.

RANSAC finds the sphere, and a robust fit to the articular cap then leaves out tuberosities and osteophytes.
"""

from dataclasses import dataclass

import numpy as np

from shoulderkit.anatomy.bone import Bone
from shoulderkit.anatomy.spheres import Sphere, refined_sphere
from shoulderkit.anatomy.vectors import Unmeasurable, across, lengths, percentile, ramp, unit

_NECK = np.radians(142)  # between the pole and the line from the head's centre to the shaft
_RADII_MM = (16.0, 33.0)
_SMOOTH_MM = 0.6
_ROUND_MM2 = 1000.0
_LEAST_SHARE = 0.14  # of a whole sphere; a whole articular surface is about 0.35


class NoRoundHead(Unmeasurable):
    def __str__(self) -> str:
        return "no round head was found on the humerus"


@dataclass(frozen=True, eq=False)
class Head:
    sphere: Sphere
    pole: np.ndarray  # from the centre through the middle of the articular surface
    shaft: np.ndarray | None  # down the arm; None if too little of it is in view
    residual: float  # RMS over the middle of the articular surface, in millimetres


def find_head(humerus: Bone, centre: np.ndarray | None = None) -> Head:
    """In any pose. With a `centre`, only the radius is fitted."""
    sphere = _consensus(humerus)[0]
    points, normals, areas = humerus.near(sphere.centre, sphere.radius + 8).merged(1.5)
    for tolerance in (2.5, 2.0, 1.5, *[1.2] * 17):
        outwards = unit(points - sphere.centre)
        weights = areas * ramp(np.einsum("ij,ij->i", outwards, normals), 0.85, 0.95)
        weights *= np.maximum(1 - (sphere.distance(points) / tolerance) ** 2, 0) ** 2
        pole = unit(weights @ outwards)
        weights *= ramp(outwards @ pole, 0.1, 0.4)  # parts of the tuberosities lie on the sphere by chance
        sphere = refined_sphere(sphere, points, weights)
    if not _RADII_MM[0] < sphere.radius < _RADII_MM[1] or weights.sum() < _LEAST_SHARE * 4 * np.pi * sphere.radius**2:
        raise NoRoundHead
    middle = areas * (outwards @ pole > 0.6) * (np.einsum("ij,ij->i", outwards, normals) > 0.5)
    residual = float(np.sqrt(middle @ sphere.distance(points) ** 2 / middle.sum()))
    # What is left of a halved head may be its tuberosities, which are less round than the articular bone.
    halved = _depth_below_cut(humerus, sphere.centre) < (0.7 if residual > _SMOOTH_MM else 0.3) * sphere.radius
    if halved or (unit(humerus.cut - sphere.centre) @ pole > 0.8).sum() > 5:
        raise Unmeasurable("the humeral head is cut off by the edge of the scan")
    if centre is not None:
        sphere = Sphere(centre, percentile(lengths(points - centre), weights, 50))
    shaft = _shaft(humerus, sphere)
    if shaft is not None:  # osteophytes and wear tilt the pole, and the neck's angle varies less
        pole = np.sin(_NECK) * unit(across(pole, shaft)) + np.cos(_NECK) * shaft
    return Head(sphere, pole, shaft, residual)


def _depth_below_cut(humerus: Bone, point: np.ndarray) -> float:
    """Negative for a point beyond the scan's edge."""
    if not len(humerus.cut):
        return np.inf
    foot = humerus.cut[lengths(humerus.cut - point).argmin()]
    return float(np.copysign(lengths(point - foot), (point - foot) @ (humerus.points.mean(axis=0) - foot)))


def could_be_humerus(bone: Bone) -> bool:
    """Even a collapsed head keeps a round part. A bone that was cut off may have lost it."""
    if len(bone.cut):
        return True
    try:
        return _consensus(bone)[1] > _ROUND_MM2
    except Unmeasurable:
        return False


def _consensus(bone: Bone) -> tuple[Sphere, float]:
    """RANSAC, and the area that agrees: each pair of points proposes the sphere on which their normals meet."""
    sample = bone.sample(1500)
    points, normals = sample.points - sample.points.mean(axis=0), sample.normals
    first, second = np.random.default_rng(0).integers(len(points), size=(2, 60_000))
    chords, turns = points[first] - points[second], normals[first] - normals[second]
    radii = np.einsum("ij,ij->i", chords, turns) / np.maximum(lengths(turns) ** 2, 1e-9)
    fitting = (lengths(chords) > 12) & (lengths(chords - radii[:, None] * turns) < 3)
    chosen = np.flatnonzero(fitting & (radii > _RADII_MM[0]) & (radii < _RADII_MM[1]))[:400]
    if not len(chosen):
        raise NoRoundHead
    first, second, radii = first[chosen], second[chosen], radii[chosen, None]
    centres = (points[first] + points[second] - radii * (normals[first] + normals[second])) / 2
    reach = np.sqrt(lengths(points) ** 2 - 2 * centres @ points.T + lengths(centres)[:, None] ** 2 + 1e-6)
    facing = (np.einsum("ij,ij->i", points, normals) - centres @ normals.T) / reach
    shares = ((np.abs(reach - radii) < 1) & (facing > 0.95)).mean(axis=1)
    best = shares.argmax()
    return Sphere(centres[best] + sample.points.mean(axis=0), float(radii[best, 0])), shares[best] * bone.areas.sum()


def _shaft(humerus: Bone, sphere: Sphere) -> np.ndarray | None:
    beyond = sphere.distance(humerus.points)
    weights = humerus.areas * ramp(beyond, 10, 16) * ramp(beyond, 60, 50)
    return unit(weights @ humerus.points / weights.sum() - sphere.centre) if weights.sum() > 300 else None
