"""The anatomic neck: the ring where the head's convex surface turns into the hollow before the tuberosities."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from shoulderkit.anatomy.rays import RadialSurface, polar_directions
from shoulderkit.anatomy.spheres import Sphere
from shoulderkit.anatomy.vectors import Frame, Unmeasurable, degrees_between, lengths, plane_normal, ramp

NECK_POINTS = ("neck_anterior", "neck_superior", "neck_inferior")
_STEP = np.radians(2)
_FROM_POLE = np.arange(20, 64) * _STEP
_BEARINGS = np.linspace(0, 2 * np.pi, 72, endpoint=False)
_AROUND = np.array([np.ones(len(_BEARINGS)), np.cos(_BEARINGS), np.sin(_BEARINGS)])
_SMOOTHING, _EDGE = 2.2, 2.5  # in steps
_USUAL, _SPREAD = np.radians(76), np.radians(9)  # of the ring's angle from the pole
_LARGEST_TILT = np.radians(27)
_SPUR_MM, _DENT_MM = 0.5, (3.0, 1.8)
_LEAST_EDGE = 0.06  # the fall in relative curvature for each degree, averaged around the ring


@dataclass(frozen=True, eq=False)
class Neck:
    frame: Frame  # at the middle of the ring; z points into the head, x forwards and y up
    ring: np.ndarray
    height: float  # of the head above the plane
    diameters: tuple[float, float]  # of the ring's ellipse, the longer first
    landmarks: dict[str, np.ndarray]  # NECK_POINTS


def find_neck(surface: RadialSurface, sphere: Sphere, guess: Frame, manual: Mapping[str, np.ndarray]) -> Neck:
    """From a `guess` at the head's centre, whose z is within about 25° of the neck's."""
    frame, angles = guess, None
    for _ in range(3):
        edges = _edges(surface, frame, sphere.radius)
        angles = _followed(edges, _best_ring(edges) if angles is None else np.full(len(_BEARINGS), angles.mean()))
        margin = polar_directions(frame, angles, _BEARINGS)
        frame = guess.turned(sphere.centre, plane_normal(margin, np.ones(len(margin)), frame.axes[2]))
    assert angles is not None
    if (
        _at(edges, angles).sum() / max(edges.any(axis=0).sum(), 1) < _LEAST_EDGE
        and not set(NECK_POINTS) <= manual.keys()
    ):
        raise Unmeasurable("the humerus shows no anatomic neck")
    level = (surface.points(margin) - sphere.centre) @ frame.axes[2]
    ring = _ring(surface, sphere, frame, float(np.median(level)))
    landmarks = dict(zip(NECK_POINTS, ring[[0, len(ring) // 4, 3 * len(ring) // 4]], strict=True))
    if placed := {name: manual[name] for name in NECK_POINTS if name in manual}:
        landmarks |= placed
        corners = np.array(list(landmarks.values()))
        frame = guess.turned(sphere.centre, plane_normal(corners, np.ones(3), frame.axes[2]))
        ring = _ring(surface, sphere, frame, float(frame.local(corners[0])[2]))
    if degrees_between(frame.axes[2], guess.axes[2]) > 45:
        raise Unmeasurable("the anatomic neck does not lie around the head")
    middle, diameters = _ellipse(frame.local(ring))
    cap = surface.points(polar_directions(frame, np.radians([[0], [5], [10]]), _BEARINGS[::6]))
    height = np.mean(frame.local(cap)[..., 2] / np.cos(np.radians([[0], [5], [10]]))) - middle[2]
    return Neck(Frame(frame.world(middle), frame.axes), ring, float(height), diameters, landmarks)


def _edges(surface: RadialSurface, frame: Frame, radius: float) -> np.ndarray:
    """By angle from the pole and by bearing: how fast the meridian's curvature falls."""
    radii = surface.radii(polar_directions(frame, _FROM_POLE[:, None], _BEARINGS))
    r = ndimage.gaussian_filter(radii, (_SMOOTHING, 1.2), mode=("nearest", "wrap"))
    slope = np.gradient(r, _STEP, axis=0)
    curvature = radius * (r**2 + 2 * slope**2 - r * np.gradient(slope, _STEP, axis=0)) / (r**2 + slope**2) ** 1.5
    # Clipped, so that the crests of the tuberosities, which are far sharper, do not outvote the rest of the ring.
    fall = -ndimage.gaussian_filter1d(np.clip(curvature, 0.1, 2), _EDGE, axis=0, order=1) / np.degrees(_STEP)
    dents = radius - r[_FROM_POLE < _USUAL - _SPREAD].min(axis=0)  # a Hill-Sachs lesion has an edge of its own
    return fall * ndimage.minimum_filter1d(ramp(dents, *_DENT_MM), 3, mode="wrap")


def _at(edges: np.ndarray, angles: np.ndarray) -> np.ndarray:
    rows = np.clip(np.round((angles - _FROM_POLE[0]) / _STEP).astype(int), 0, len(edges) - 1)
    return edges[rows, np.arange(len(_BEARINGS))]


def _best_ring(edges: np.ndarray) -> np.ndarray:
    tilts = np.linspace(-_LARGEST_TILT, _LARGEST_TILT, 15)
    rings = np.stack(np.meshgrid(_USUAL + _SPREAD * np.linspace(-1.6, 1.6, 9), tilts, tilts), axis=-1).reshape(-1, 3)
    scores = _at(edges, rings @ _AROUND).mean(axis=1) - 0.005 * ((rings[:, 0] - _USUAL) / _SPREAD) ** 2
    return rings[scores.argmax()] @ _AROUND


def _followed(edges: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """The ring moves to the edges that lie near it, each of which pulls by its strength."""
    for _ in range(12):
        pulls = np.maximum(edges, 1e-4) ** 2 * np.exp(-0.5 * ((_FROM_POLE[:, None] - angles) / np.radians(7)) ** 2)
        weights = pulls.sum(axis=0) ** 0.25
        targets = _FROM_POLE @ pulls / pulls.sum(axis=0)
        angles = np.linalg.lstsq((_AROUND * weights).T, targets * weights)[0] @ _AROUND
    return angles


def _ring(surface: RadialSurface, sphere: Sphere, frame: Frame, level: float) -> np.ndarray:
    """Where the plane at that height above the head's centre meets the bone, without its osteophytes."""
    radii = np.full(len(_BEARINGS), sphere.radius)
    for _ in range(3):
        directions = polar_directions(frame, np.arccos(np.clip(level / radii, -1, 1)), _BEARINGS)
        radii = np.minimum(surface.radii(directions), sphere.radius + _SPUR_MM)
    return sphere.centre + radii[:, None] * polar_directions(frame, np.arccos(np.clip(level / radii, -1, 1)), _BEARINGS)


def _ellipse(ring: np.ndarray) -> tuple[np.ndarray, tuple[float, float]]:
    """The centre and diameters of a nearly round ring, from the first two harmonics of its radius."""
    harmonics = np.fft.rfft(lengths(ring[:, :2]))[:3] / len(ring)
    radius, ovality = harmonics[0].real, 2 * abs(harmonics[2])
    middle = np.array([2 * harmonics[1].real, -2 * harmonics[1].imag, ring[:, 2].mean()])
    return middle, (2 * float(radius + ovality), 2 * float(radius - ovality))
