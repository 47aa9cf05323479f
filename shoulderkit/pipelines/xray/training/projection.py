"""Radiographs of a shoulder put together from several people's parts, at any view angle, with exact truth.

One person gives the scapula and clavicle, another the humerus, and a third the ribs and flesh. The bones are bent at
random and the arm is posed. Without any CT, training projects the demo's, so that the network keeps its view check.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from shoulderkit.anatomy.fossa import FLOOR_POINTS
from shoulderkit.anatomy.glenoid import SPOKES
from shoulderkit.anatomy.vectors import degrees_between, lengths, plane_normal, ramp, unit
from shoulderkit.imaging.volume import Volume
from shoulderkit.pipelines.xray.outlines import (
    Points,
    acromial_edge,
    axes,
    head_top,
    humerus_points,
    undersurface,
    undersurface_normal,
)
from shoulderkit.pipelines.xray.training.parts import BONE_MM, FLESH_MM, RIB_MM, Girdle, Humerus, PointCloud, Trunk

T = TypeVar("T")
SIZE, PIXEL_MM = 320, 0.7
_SOURCE_MM = 1100.0
_UNSEEN_MM = 0.25  # a mask's outermost bone is too thin along the beam to show
_FRONT_MM = (18.0, 30.0)  # behind the acromion's tip, where its part under the clavicle fades out
_FORWARDS, _UP, _OUT = np.eye(3)


@dataclass
class AnatomyLibrary:
    girdles: list[Girdle] = field(default_factory=list)
    rough_girdles: list[Girdle] = field(default_factory=list)  # from coarse scans: true in outline only
    humeri: list[Humerus] = field(default_factory=list)
    bodies: list[Trunk] = field(default_factory=list)
    ribs: list[Trunk] = field(default_factory=list)
    others: list[Volume] = field(default_factory=list)  # CTs of other parts of the body


@dataclass(frozen=True, eq=False)
class Projection:
    """A joint whose lateral side is the picture's right, in millimetres of water along each ray."""

    bone: np.ndarray
    flesh: np.ndarray  # at a quarter of the resolution
    masks: np.ndarray  # humerus, glenoid and acromion: the share of each pixel, out of 4
    points: Points  # [column, row]; only the head's centre unless the view is from the front
    rotation: float  # degrees between the beam and the glenoid's face; a plain AP view is positive
    true_ap_change: float = np.nan  # of the critical shoulder angle, were the beam turned to 0° with its tilt kept


def _pick(rng: np.random.Generator, choices: Sequence[T]) -> T:
    return choices[int(rng.integers(len(choices)))]


def _turn(axis: np.ndarray, degrees: float) -> np.ndarray:
    return Rotation.from_rotvec(unit(axis) * degrees, degrees=True).as_matrix()


def _affine(linear: np.ndarray, points: np.ndarray, shift: np.ndarray) -> np.ndarray:
    return linear.astype(np.float32) @ points + shift.astype(np.float32)[:, None]


def _bending(bumps: list[tuple[np.ndarray, float, np.ndarray]]) -> Callable[[np.ndarray], np.ndarray]:
    """Each bump moves what lies within about its width of its centre by its vector."""
    centres, widths, vectors = (np.array(part, np.float32) for part in zip(*bumps, strict=True))

    def bend(points: np.ndarray) -> np.ndarray:
        squares = (points**2).sum(axis=0) - 2 * centres @ points + (centres**2).sum(axis=1)[:, None]
        return points + vectors.T @ np.exp(np.maximum(squares / (-2 * widths[:, None] ** 2), -30))

    return bend


class VirtualPatient:
    """One simulated patient, about the glenoid's centre. `variation` scales the changes to the bones' shapes."""

    def __init__(
        self,
        library: AnatomyLibrary,
        rng: np.random.Generator,
        abduction: float = 0.0,
        dislocated: bool = False,
        variation: float = 1.0,
    ) -> None:
        self._rng, self._variation = rng, variation
        girdle = _pick(rng, library.rough_girdles if library.rough_girdles and rng.random() < 0.2 else library.girdles)
        humerus, body = _pick(rng, library.humeri), _pick(rng, library.bodies)
        self._girdle, self._cortex, self._spongy = girdle, rng.uniform(0.7, 1.4), rng.uniform(0.02, 0.25)
        jitter = Rotation.from_rotvec(rng.normal([5, 0, 0], 5), degrees=True).as_matrix()
        stretch = np.diag(np.exp(variation * rng.normal(0, 0.05, 3)))
        pose = _turn(-_FORWARDS, 0.35 * abduction) @ body.scapula.axes.T @ jitter @ stretch
        bend = self._scapular_bend()
        self._scapula, face, self._floor, clavicle = (
            _affine(pose, bend(points.astype(np.float32, copy=False)), np.zeros(3))
            for points in (girdle.scapula.points, girdle.face.T, girdle.floor.T, girdle.clavicle.points)
        )
        self._rim = face[:, -SPOKES:]
        self._normal = plane_normal(face.T, np.ones(face.shape[1]), pose @ _OUT)
        self._radius = float(np.ptp(unit(pose @ _UP) @ self._rim) * np.clip(rng.normal(0.64, 0.035), 0.56, 0.72))
        self._radius = float(np.clip(self._radius, 0.88 * humerus.radius, 1.15 * humerus.radius))
        self._centre = self._seat(face.T, dislocated)
        arm = self._arm(abduction)
        shaped = self._humeral_bend(humerus.radius)(humerus.cloud.points)
        self._humerus = _affine(arm * (self._radius / humerus.radius), shaped, self._centre)
        self._solid = np.flatnonzero(humerus.cloud.depth > _UNSEEN_MM)
        self._acromion = girdle.acromion[girdle.scapula.depth[girdle.acromion] > _UNSEEN_MM]
        forwards = girdle.scapula.points[0, girdle.acromion]
        self._front = ramp(forwards.max() - forwards, *_FRONT_MM[::-1])
        plate = rng.uniform(0, 0.6) * ramp(girdle.from_face, rng.uniform(1.5, 3.5), 0.5) * (girdle.scapula.depth > 0)
        roof = np.zeros_like(plate)
        roof[girdle.acromion] = rng.uniform(0, 0.7)
        wall = 1 + rng.uniform(1.5, 4) * ramp(-humerus.cloud.points[1], 22, 70)
        self._bones = [
            (self._humerus, self._density(humerus.cloud, rng.uniform(0.35, 0.8) * wall)),
            (self._scapula, self._density(girdle.scapula, rng.uniform(0.6, 1.2) + roof) + plate * BONE_MM**3),
            (self._aimed(clavicle, -body.scapula.origin), self._density(girdle.clavicle, rng.uniform(0.8, 1.8))),
        ]
        self._ribs = np.zeros((3, 0), np.float32), np.zeros(0, np.float32)
        if library.ribs:
            ribs = _pick(rng, library.ribs)
            points = _affine(np.eye(3), ribs.points, rng.normal([0, 0, 4], 6) - body.scapula.origin)
            self._ribs = points, ribs.density * np.float32(RIB_MM**3 * rng.uniform(0.5, 1.3))
        self._flesh = self._with_arm(body, -arm @ _UP), body.density * FLESH_MM**3

    def _scapular_bend(self) -> Callable[[np.ndarray], np.ndarray]:
        rng, girdle = self._rng, self._girdle
        acromion, rim = girdle.scapula.points[:, girdle.acromion].T, girdle.face[-SPOKES:]
        edge, front, back = (
            acromion[(acromion @ direction).argmax()] for direction in (_OUT, _FORWARDS + _OUT, _OUT - _FORWARDS)
        )
        top, bottom = rim[rim[:, 1].argmax()], rim[rim[:, 1].argmin()]
        bumps = [
            (edge, 17, rng.normal([0, 0, -1], [2, 3, 3])),
            (acromion.mean(axis=0), 24, rng.normal(0, [2.5, 2, 1.5])),
            (front, 9, rng.normal(0, 1.6, 3)),
            (back, 10, rng.normal(0, 1.8, 3)),
            (top, 12, rng.normal(0, 1.4, 3)),
            (bottom, 13, rng.normal(0, 1.5, 3)),
            (_pick(rng, list(rim)), 7, rng.normal(0, 1.2, 3)),
            (bottom, 4, np.array([0, -1, 0.6]) * rng.uniform(1, 3) * (rng.random() < 0.2)),
            (np.array([28.0, 15, 0]), 14, rng.normal(0, 3, 3)),  # the coracoid
            (np.array([0.0, -40, -35]), 25, rng.normal(0, 4, 3)),
            (np.array([0.0, 15, -60]), 24, rng.normal(0, 4, 3)),  # the fossa's floor
        ]
        return _bending([(centre, width, self._variation * vector) for centre, width, vector in bumps])

    def _humeral_bend(self, radius: float) -> Callable[[np.ndarray], np.ndarray]:
        rng = self._rng
        spur = np.array([0, -1, -0.3]) * rng.uniform(2, 7) * (rng.random() < 0.15)
        bumps = [
            (radius * np.array([0, 0.3, 1]), 11, rng.normal(0, 1.5, 3)),
            (radius * np.array([1, 0, 0.2]), 11, rng.normal(0, 1.2, 3)),
            (np.array([0.0, -70, 0]), 30, rng.normal(0, 2.5, 3)),
            (radius * np.array([0, -0.85, -0.5]), 5, spur),
        ]
        return _bending([(centre, width, self._variation * vector) for centre, width, vector in bumps])

    def _seat(self, face: np.ndarray, dislocated: bool) -> np.ndarray:
        """Where the head's centre lies: on the glenoid and clear of the acromion, or off it."""
        rng, normal, radius = self._rng, self._normal, self._radius
        forwards = unit(np.cross(_UP, normal))
        up = np.cross(normal, forwards)
        if dislocated:
            return rng.uniform(20, 30) * forwards - rng.uniform(8, 32) * up - rng.uniform(-6, 22) * normal
        gap = rng.uniform(2, 5.5) if rng.random() < 0.8 else rng.uniform(0, 2)
        slide = rng.normal(0, 2) * forwards + (rng.normal(0.5, 2.5) + rng.uniform(3, 9) * (rng.random() < 0.12)) * up
        roof = self._scapula[:, self._girdle.acromion[::20]].T
        for _ in range(12):
            depth = (face - slide) @ normal
            reach = np.sqrt(np.maximum((radius + gap) ** 2 - lengths(face - slide) ** 2 + depth**2, 0))
            centre = slide + np.percentile(depth + reach, 60) * normal
            if lengths(roof - centre).min() > radius + 1:
                break
            slide = slide - up
        return centre

    def _arm(self, abduction: float) -> np.ndarray:
        rng = self._rng
        twist = _turn(_UP, rng.uniform(-45, 75))  # from external to internal rotation
        return _turn(np.cross(self._normal, _UP), abduction) @ _turn(_OUT, rng.normal(0, 8)) @ twist

    def _density(self, cloud: PointCloud, cortex: np.ndarray | float) -> np.ndarray:
        """What each point adds to flesh, in mm³ of water: the scan's own bone mixed with a sharper, made-up cortex."""
        rng = self._rng
        inside, core = (np.clip(0.5 + (cloud.depth - at) / BONE_MM, 0, 1) for at in (0, cortex))
        waves = np.sin(_affine(rng.normal(0, 0.2, (4, 3)), cloud.points, rng.uniform(0, 7, 4)))
        patches = 1 + 0.16 * waves.sum(axis=0)
        marrow = self._spongy * ramp(cloud.points[1], -80, -10) * (patches + 0.6 * ramp(cloud.depth, 5, 0))
        density = self._cortex * (inside - core) * (0.5 + 0.5 * patches) + marrow * core
        if cloud.hounsfield is not None:
            density += rng.uniform(0.2, 1) * (np.maximum(cloud.hounsfield - 20, -100) / 900 - density)
        return (density * BONE_MM**3).astype(np.float32)

    def _aimed(self, clavicle: np.ndarray, sternum: np.ndarray) -> np.ndarray:
        """Swung about its outer end towards this body's sternum."""
        some = clavicle[:, ::50].T
        outer = some[lengths(some - self._scapula[:, self._girdle.acromion].mean(axis=1)).argsort()[:20]].mean(axis=0)
        inner = some[lengths(some - outer).argmax()]
        target = sternum + self._rng.normal([0, -2, 0], 14)
        swing = Rotation.align_vectors([target - outer], [inner - outer])[0].as_matrix()
        return _affine(swing, clavicle, outer - swing @ outer + self._rng.normal(0, 1.2, 3) * self._variation)

    def _with_arm(self, body: Trunk, arm: np.ndarray) -> np.ndarray:
        """The body's flesh, with that of its arm carried to where the humerus is."""
        points = _affine(np.eye(3), body.points, -body.scapula.origin - self._centre)
        points += self._rng.uniform(-0.3, 0.3, points.shape).astype(np.float32) * FLESH_MM
        if degrees_between(arm, body.arm) > 35:
            along = body.arm @ points
            carried = (along > 15) & (lengths(points.T - along[:, None] * body.arm) < 48)
            points[:, carried] = Rotation.align_vectors([arm], [body.arm])[0].as_matrix() @ points[:, carried]
        return _affine(np.eye(3) * self._rng.uniform(0.95, 1.12), points, self._centre)

    def _view(self, rotation: float, tilt: float) -> np.ndarray:
        heading = np.arctan2(self._normal[0], self._normal[2]) - np.radians(rotation)
        right, level = np.array([np.sin(heading), 0, np.cos(heading)]), np.array([-np.cos(heading), 0, np.sin(heading)])
        cosine, sine = np.cos(np.radians(tilt)), np.sin(np.radians(tilt))
        return np.array([right, -cosine * _UP - sine * level, cosine * level - sine * _UP])

    def _on_film(self, view: np.ndarray, points: np.ndarray) -> np.ndarray:
        """In pixels of twice the resolution."""
        local = _affine(view, points, -view @ (0.5 * self._centre))
        return local[:2] * (np.float32(2 * _SOURCE_MM / PIXEL_MM) / (local[2] + _SOURCE_MM)) + np.float32(SIZE)

    def _critical_angle(self, view: np.ndarray) -> float:
        top, bottom = _margins(self._on_film(view, self._rim).T)
        lateral, up = axes(top, bottom, bottom + np.array([1, 0]))
        acromion = self._on_film(view, self._scapula[:, self._acromion]).T
        return degrees_between(up, acromial_edge(acromion, lateral, up, float(lengths(top - bottom))) - bottom)

    def project(self, rotation: float, tilt: float, frontal: bool = True) -> Projection:
        """With the beam turned about the patient by `rotation` from the true AP view, and aimed `tilt` degrees down."""
        view = self._view(rotation, tilt)
        change = self._critical_angle(self._view(0, tilt)) - self._critical_angle(view) if frontal else np.nan
        view[:2] = _turn(_OUT, self._rng.uniform(2, 6))[:2, :2] @ view[:2]  # no lattice lines up with the pixels
        to_film = partial(self._on_film, view)
        coordinates = [to_film(points) for points, _ in self._bones]
        dither = self._rng.random((2, max(cloud.shape[1] for cloud in coordinates)), np.float32) - np.float32(0.5)
        cells = [_cells(cloud + dither[:, : cloud.shape[1]], 2 * SIZE) for cloud in coordinates]
        bone = sum(_splat(indices, weights, 2 * SIZE) for indices, (_, weights) in zip(cells, self._bones, strict=True))
        ribs = ndimage.gaussian_filter(_splat(_cells(to_film(self._ribs[0]) / 2, SIZE), self._ribs[1], SIZE), 1.1)
        bone = (ndimage.gaussian_filter(_halve(np.asarray(bone, np.float32)), 0.5) + ribs) / PIXEL_MM**2
        flesh = _splat(_cells(to_film(self._flesh[0]) / 8, SIZE // 4), self._flesh[1], SIZE // 4)
        flesh = ndimage.gaussian_filter(flesh, 1.3, mode="nearest") / (4 * PIXEL_MM) ** 2
        parts = self._girdle.glenoid, self._acromion
        masks = [_shadow(coordinates[0][:, self._solid]), *(_shadow(coordinates[1][:, indices]) for indices in parts)]
        masks.append(_dense_part(coordinates[1][:, self._girdle.acromion], self._front))
        centre = to_film(self._centre[:, None])[:, 0] - 0.5
        points = {"humeral_head_center": centre}
        if frontal:
            points = _landmarks(masks, to_film(self._rim).T - 0.5, centre, 2 * self._radius / PIXEL_MM)
            if np.isfinite(self._floor).all():
                points |= dict(zip(FLOOR_POINTS, to_film(self._floor).T - 0.5, strict=True))
        return Projection(
            bone.astype(np.float16),
            flesh.astype(np.float32),
            np.array([_halve(mask.view(np.uint8)) for mask in masks[:3]]),
            {name: (point - 0.5) / 2 for name, point in points.items()},
            float(np.degrees(np.arcsin(-view[2] @ self._normal))),
            change,
        )


def _cells(coordinates: np.ndarray, size: int) -> np.ndarray:
    """Numbers of pixels in a picture with a rim, which takes whatever misses it."""
    column, row = (np.clip(coordinates, -1, size) + 1).astype(np.int32)
    return row * (size + 2) + column


def _splat(cells: np.ndarray, weights: np.ndarray | None, size: int) -> np.ndarray:
    return np.bincount(cells, weights, (size + 2) ** 2).reshape(size + 2, -1)[1:-1, 1:-1]


def _halve(image: np.ndarray) -> np.ndarray:
    return image[::2, ::2] + image[1::2, ::2] + image[::2, 1::2] + image[1::2, 1::2]


def _shadow(coordinates: np.ndarray) -> np.ndarray:
    hit = _splat(_cells(coordinates, 2 * SIZE), None, 2 * SIZE) > 0
    box = ndimage.find_objects(ndimage.maximum_filter(hit, 5).view(np.uint8))[0]
    hit[box] = ndimage.grey_closing(hit[box], 3)
    return hit


def _dense_part(coordinates: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Where the beam runs along a plate of bone. The lower edge of the acromion's is the line that readers follow."""
    thickness = _splat(_cells(coordinates, 2 * SIZE), weights, 2 * SIZE)
    box = ndimage.find_objects((thickness > 0).view(np.uint8))[0]
    thickness[box] = ndimage.gaussian_filter(thickness[box], 2, mode="constant")
    return thickness > np.maximum(0.35 * thickness.max(), 0.5 * thickness.max(axis=0))


def _margins(rim: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The ends of the longest upright chord of the glenoid's rim as the film shows it. Near ties are averaged."""
    chords = rim[:, None] - rim
    spans = lengths(chords) * (unit(chords)[..., 1] < -0.7)
    weights = np.exp((spans - spans.max()) / (0.012 * spans.max()))
    top, bottom = (weights.sum(axis=axis) @ rim / weights.sum() for axis in (1, 0))
    return top, bottom


def _landmarks(masks: list[np.ndarray], rim: np.ndarray, centre: np.ndarray, radius: float) -> Points:
    """The acromion's mask is trimmed to its undersurface, as a reader draws it: the spine behind it hangs lower."""
    top, bottom = _margins(rim)
    lateral, up = axes(top, bottom, bottom + np.array([1, 0]))
    humerus, _, acromion, plate = (np.argwhere(mask)[:, ::-1] for mask in masks)
    height = float(lengths(top - bottom))
    points = {"glenoid_superior": top, "glenoid_inferior": bottom, **undersurface(plate, lateral, up, height)}
    points["acromion_lateral"] = acromial_edge(acromion, lateral, up, height)
    roof, out = undersurface_normal(points, up), acromion @ lateral
    below = (acromion - points["undersurface_lateral"]) @ roof < 0
    spare = (below & (out < out.max() - 0.15 * height)) | (out < (plate @ lateral).min())
    masks[2][tuple(acromion[spare].T[::-1])] = False
    points["humeral_head_top"] = head_top(humerus, points, up)
    return points | humerus_points(humerus, centre, radius, lateral)


def project_scan(scan: Volume, rng: np.random.Generator) -> np.ndarray:
    """Part of any CT from the front or the side, in millimetres of water, with bone as strong as on a film."""
    upright = scan.upright()
    axis = int(rng.integers(1, 3))
    array, spacing = upright.array[::-1], upright.grid.spacing
    density = np.maximum(array, -1000) + 1000 + rng.uniform(1, 3) * np.clip(array - 120, 0, 1500).astype(np.float32)
    image = density.sum(axis=axis) * spacing[axis] / 1000
    return ndimage.zoom(image, spacing[[0, 3 - axis]] / (2 * PIXEL_MM), order=2)
