"""The glenoid's face: its rim, plane and axes, traced on a relief map seen from the side.

The rim is the smooth loop along which the surface turns away, taken where it has fallen to 45°. Rim osteophytes that
continue the face count as face, and the mouths of cysts are bridged. The plane is a total least-squares fit that fades
out over the last 3 mm to the rim. The centre is the face's centroid, on the bone, and the poles are the ends of the
rim's longest chord within 30° of upright.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from shoulderkit.anatomy.bone import Bone
from shoulderkit.anatomy.rays import height_map
from shoulderkit.anatomy.vectors import Frame, Unmeasurable, degrees_between, lengths, plane_normal, ramp, unit
from shoulderkit.imaging.surface import Surface

RIM_POINTS = ("glenoid_anterior", "glenoid_superior", "glenoid_posterior", "glenoid_inferior")
SPOKES, RINGS = 72, 16
RIM_RINGS = 4  # the outer ones, among which lies the crest that a ruler would rest on
_PIXEL_MM, _REACH_MM = 0.5, 32.0
_EDGE_STEPS = 8
_LEAST_HEIGHT_MM = 26.0
_CYST_PIXELS, _CYST_MM = 17, 2.0
_ROUGHEST_MM, _STEEPEST = 2.0, 52.0  # degrees from the mean scapula's axis
_HIGHEST_MM, _DEEPEST_MM = 10.0, -16.0
_ANGLES = np.linspace(0, 2 * np.pi, SPOKES, endpoint=False)
BEARINGS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
_RADII = np.arange(0, _REACH_MM - 2, _PIXEL_MM)
CUT_OFF = "the glenoid is cut off by the edge of the scan"


@dataclass(frozen=True, eq=False)
class Glenoid:
    frame: Frame  # at the centre; z is the normal of the face's plane and y its long axis
    points: np.ndarray  # on the face, with the mouths of cysts bridged: RINGS × SPOKES, the rim last
    floor: np.ndarray  # the same places, on the bone
    areas: np.ndarray  # that each point stands for, in the plane
    inset: np.ndarray  # each point's distance from the rim
    landmarks: dict[str, np.ndarray]  # RIM_POINTS

    @property
    def rim(self) -> np.ndarray:
        return self.points[-SPOKES:]

    @property
    def roughness(self) -> float:
        """RMS distance from a quadric, which even two worn facets lie near."""
        x, y, z = self.frame.local(self.points).T
        weights = self.areas * (self.inset > 2)
        roots = np.sqrt(weights / (weights.sum() + 1e-9))
        design = np.column_stack([x**0, x, y, x * x, x * y, y * y]) * roots[:, None]
        return float(lengths(design @ np.linalg.lstsq(design, z * roots, rcond=None)[0] - z * roots))

    def section(self, normal: np.ndarray) -> np.ndarray:
        """Where each ring crosses the plane through the centre that has this normal."""
        rings = self.points.reshape(RINGS, SPOKES, 3)
        following = np.roll(rings, -1, axis=1)
        here, there = (rings - self.frame.origin) @ normal, (following - self.frame.origin) @ normal
        crossing = (here > 0) != (there > 0)
        shares = here[crossing] / (here - there)[crossing]
        return rings[crossing] + shares[:, None] * (following - rings)[crossing]

    @property
    def surface(self) -> Surface:
        here = np.arange((RINGS - 1) * SPOKES)
        beside = here - here % SPOKES + (here + 1) % SPOKES
        fan = np.arange(1, SPOKES - 1)
        corners = [(here, here + SPOKES, beside + SPOKES), (here, beside + SPOKES, beside), (0 * fan, fan, fan + 1)]
        faces = np.vstack([np.column_stack(triangles) for triangles in corners])
        return Surface(self.points, faces if np.linalg.det(self.frame.axes) > 0 else faces[:, ::-1])


def find_glenoid(scapula: Bone, guess: Frame, manual: Mapping[str, np.ndarray], size: float = 1.0) -> Glenoid:
    """From a `guess` within about 8 mm and 35°, on a scapula `size` times the mean one.

    The rim passes through the `manual` points that belong on it.
    """
    start = manual.get("glenoid_center", guess.origin)
    bone = scapula.near(start, 1.4 * _REACH_MM)
    frame = _settled(bone, guess.turned(start, guess.axes[2]))
    placed = np.reshape([manual[name] for name in RIM_POINTS if name in manual], (-1, 3))
    # The map is laid by a fixed axis, and not by the guess, which an edit anywhere on the bone would turn a little.
    up = np.eye(3)[np.abs(frame.axes[2]).argmin()]
    frame = frame.turned(frame.origin, frame.axes[2], up)
    for _ in range(12):
        relief = _relief(bone, frame)
        radii = _through(_rim_radii(relief), frame.local(placed))
        floor, areas, inset = _face(relief, radii, frame)
        points = _bridged(relief, floor, frame)
        # The rim's rounded edge is the first thing that a coarse scan blurs.
        normal = plane_normal(points, areas * ramp(inset, 1, 3), frame.axes[2])
        middle = frame.local(areas @ points / areas.sum())[:2]
        centre = frame.world(np.append(middle, frame.local(points[:SPOKES])[:, 2].mean()))
        moved = lengths(centre - frame.origin) + 20 * lengths(normal - frame.axes[2])
        frame = frame.turned(centre, normal, up)
        if moved < 0.005:
            break
    if bone.distance_to_cut(points) < 1.5:
        raise Unmeasurable(CUT_OFF)
    frame, landmarks = _axes(guess.turned(centre, normal), points[-SPOKES:], manual)
    glenoid = Glenoid(frame, points, floor, areas, inset, landmarks)
    # Disease makes a face steep or rough; both at once is the ragged end of a faulty mask.
    oddness = np.hypot(degrees_between(frame.axes[2], guess.axes[2]) / _STEEPEST, glenoid.roughness / _ROUGHEST_MM)
    stunted = not len(placed) and np.ptp(glenoid.frame.local(glenoid.rim)[:, 1]) < _LEAST_HEIGHT_MM * size
    if oddness > 1 or stunted or not 300 < areas.sum() < 2200 or lengths(centre - start) > 18:
        raise _not_found(bone, start)
    return glenoid


def _not_found(bone: Bone, expected: np.ndarray) -> Unmeasurable:
    return Unmeasurable(CUT_OFF if bone.distance_to_cut(expected) < 25 else "no glenoid face was found on the scapula")


def _settled(bone: Bone, frame: Frame) -> Frame:
    """Slide onto the nearest broad patch that faces the way the frame does."""
    for reach in (18, 14, 12, 12):
        patch = bone.near(frame.origin, reach)
        weights = patch.areas * ramp(patch.normals @ frame.axes[2], 0.5, 0.8)
        if weights.sum() < 60:
            raise _not_found(bone, frame.origin)
        frame = frame.turned(weights @ patch.points / weights.sum(), weights @ patch.normals)
    return frame


def _relief(bone: Bone, frame: Frame) -> np.ndarray:
    """The bone's height over the frame's plane, indexed (x, y). The acromion and the coracoid's tip are too high."""
    size = round(2 * _REACH_MM / _PIXEL_MM) + 1
    corner = Frame(frame.world(np.array([-_REACH_MM, -_REACH_MM, 0])), frame.axes)
    return height_map(bone, corner, (size, size), _PIXEL_MM, _DEEPEST_MM, _HIGHEST_MM)


def _heights(relief: np.ndarray, places: np.ndarray) -> np.ndarray:
    return ndimage.map_coordinates(relief, np.moveaxis(places + _REACH_MM, -1, 0) / _PIXEL_MM, order=1, mode="nearest")


def _rim_radii(relief: np.ndarray) -> np.ndarray:
    """Along each spoke, where the surface turns away for good: the smooth closed path that best follows that turn."""
    # Closing bridges the mouths of cysts and drill holes.
    heights = _heights(ndimage.grey_closing(relief, size=7), _RADII[:, None] * BEARINGS[:, None])
    slopes = np.degrees(np.arctan(np.gradient(heights, _PIXEL_MM, axis=1)))
    slopes[np.maximum.accumulate(heights < _DEEPEST_MM + 1, axis=1)] = -90
    slopes = ndimage.gaussian_filter(slopes, (0.7, 1.5), mode=("wrap", "nearest"))
    turn = -ndimage.gaussian_filter1d(np.maximum(slopes, -70), 2, axis=1, order=1) / _PIXEL_MM
    # Beyond a fall or a wall lies the neck or the coracoid, whose own edges are no rim.
    beyond = np.cumsum(ramp(-slopes, 20, 50) + ramp(slopes, 50, 70), axis=1) * _PIXEL_MM
    scores = np.sqrt(np.maximum(turn, 0) + 1) - 1.2 * beyond
    scores[:, _RADII < 5] = -100
    # Blur moves the crest inwards, but hardly the place beyond it where the edge has fallen to 45°.
    ahead = sliding_window_view(np.pad(slopes, ((0, 0), (0, _EDGE_STEPS)), mode="edge"), _EDGE_STEPS + 1, axis=1)
    fallen = np.minimum.accumulate(ahead, axis=2)
    onward = ramp(fallen - np.maximum(-45, 15 + fallen[..., -1:]), -8, 8).sum(axis=2) - 0.5
    radii = (_loop_chances(scores) * (_RADII + _PIXEL_MM * onward)).sum(axis=1)
    return ndimage.gaussian_filter1d(radii, 1, mode="wrap")


def _loop_chances(scores: np.ndarray) -> np.ndarray:
    """How likely a smooth loop of high scores is to cross each spoke at each radius. The best loop alone would jump."""
    lead = SPOKES // 4  # run on past both ends, so that they meet
    steps = np.exp(-0.6 * (_RADII[:, None] - _RADII) ** 2) + 1e-12
    likelihoods = np.exp(scores - scores.max(axis=1, keepdims=True))
    rows = np.pad(likelihoods, ((lead, lead), (0, 0)), mode="wrap")
    arriving = np.ones((2, *rows.shape))
    for chances, ordered in zip(arriving, (rows, rows[::-1]), strict=True):
        for n in range(1, len(rows)):
            onward = (chances[n - 1] * ordered[n - 1]) @ steps
            chances[n] = onward / onward.sum()
    chances = (arriving[0] * rows * arriving[1, ::-1])[lead:-lead]
    return chances / chances.sum(axis=1, keepdims=True)


def _through(radii: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Bend the rim so that it passes through each of `places`."""
    if not len(places):
        return radii
    angles = np.arctan2(places[:, 1], places[:, 0])
    misses = lengths(places[:, :2]) - np.interp(angles, _ANGLES, radii, period=2 * np.pi)
    among, around = (np.exp(6 * (np.cos(at[:, None] - angles) - 1)) for at in (angles, _ANGLES))
    return np.clip(radii + around @ np.linalg.solve(among + 1e-3 * np.eye(len(angles)), misses), 2, _REACH_MM)


def polar_mesh(radii: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The places of RINGS × SPOKES points within a rim at these radii, with their areas and distances from it."""
    shares = (np.arange(RINGS) + 0.5) / (RINGS - 0.5)
    places = (shares[:, None, None] * (radii[:, None] * BEARINGS)).reshape(-1, 2)
    edges = np.minimum(np.arange(RINGS + 1) / (RINGS - 0.5), 1)
    areas = np.outer(np.diff(edges**2), radii**2) * np.pi / SPOKES
    return places, areas.ravel(), lengths(places[:, None] - places[-SPOKES:]).min(axis=1)


def _face(relief: np.ndarray, radii: np.ndarray, frame: Frame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    places, areas, inset = polar_mesh(radii)
    heights = _heights(relief, places).reshape(RINGS, SPOKES)
    for ring in (-2, -1):  # a rim point can overhang the edge by a fraction of a pixel
        heights[ring] = np.maximum(heights[ring], heights[ring - 1] - radii / RINGS)
    return frame.world(np.column_stack([places, heights.ravel()])), areas, inset


def _bridged(relief: np.ndarray, floor: np.ndarray, frame: Frame) -> np.ndarray:
    local = frame.local(floor)
    depths = _heights(ndimage.grey_closing(relief, size=_CYST_PIXELS), local[:, :2]) - local[:, 2]
    depths[-3 * SPOKES :] = 0
    return floor + np.outer(depths * ramp(depths, _CYST_MM / 2, _CYST_MM), frame.axes[2])


def _axes(frame: Frame, rim: np.ndarray, manual: Mapping[str, np.ndarray]) -> tuple[Frame, dict[str, np.ndarray]]:
    """The long axis is the rim's longest chord within 30° of y. Near ties are averaged, so that it does not jump."""
    chords = frame.local(rim)[:, None, :2] - frame.local(rim)[:, :2]
    spans = lengths(chords) * (unit(chords)[..., 1] > np.cos(np.radians(30)))
    weights = np.exp((spans - spans.max()) / 0.4)
    ends = [_onto_rim(rim, frame, weights.sum(axis=axis) @ rim / weights.sum()) for axis in (1, 0)]
    top, bottom = manual.get("glenoid_superior", ends[0]), manual.get("glenoid_inferior", ends[1])
    frame = frame.turned(manual.get("glenoid_center", frame.origin), frame.axes[2], top - bottom)
    forwards = frame.local(rim)[:, 0]
    extremes = dict(zip(RIM_POINTS, (rim[forwards.argmax()], top, rim[forwards.argmin()], bottom), strict=True))
    return frame, {name: manual.get(name, point) for name, point in extremes.items()}


def _onto_rim(rim: np.ndarray, frame: Frame, point: np.ndarray) -> np.ndarray:
    x, y, _ = frame.local(np.vstack([rim, point])).T
    angles = np.arctan2(y, x)
    return np.array([np.interp(angles[-1], angles[:-1], column, period=2 * np.pi) for column in rim.T])
