"""The radiograph network's examples: real and projected films, cropped as inference will crop them."""

from collections.abc import Callable, Sequence

import numpy as np
from PIL import Image
from scipy import ndimage, special

from shoulderkit.anatomy.vectors import lengths
from shoulderkit.networks.radiograph_design import (
    CONDITIONS,
    MASKS,
    POINTS,
    ROTATION_UNIT,
    STRETCH_UNIT,
    VIEWS,
    encode_crop,
)
from shoulderkit.pipelines.xray.crops import (
    ANCHORS,
    HEAD_SHARE,
    pixel_coordinates,
    pixel_step,
    pose_at,
    sample_crop,
    standard_pose,
    transform_points,
)
from shoulderkit.pipelines.xray.training.exposure import (
    burnt_in,
    degrade,
    hardware,
    marks,
    with_deposit,
    with_implant,
)
from shoulderkit.pipelines.xray.training.films import Film
from shoulderkit.training.trainer import Example

_CENTRE = POINTS.index("humeral_head_center")
_SHAFT = POINTS.index("humeral_shaft")
_ON_EDGES = [0, 0, 1, 1, 2, 2, 2, 3, 4, 5, 6, 9, 10]  # of POINTS, as often as an obstacle is put at each
_REACH_PX = 4.0  # the standard deviation of the window in which an obstacle counts
_MOST_STRETCH = 0.35  # as a logarithm


def _stretched(pose: np.ndarray, centre: np.ndarray, stretch: float) -> np.ndarray:
    """The pose in which a film looks exp(`stretch`) times too tall."""
    scale = np.diag(np.exp([stretch / 2, -stretch / 2, 0]))
    scale[:2, 2] = centre - scale[:2, :2] @ centre
    return scale @ pose


class Examples:
    def __init__(self, real: Sequence[Film], projected: Sequence[Film], size: int, seed: int) -> None:
        self._size, self._seed, self._grid = size, seed, pixel_coordinates(size)
        self._real, self._projected = ([film for film in films if film.view == "ap"] for films in (real, projected))
        # Prostheses are drawn at a rate of their own, as a table may hold more of them than of anything else.
        self._implants = [film for film in self._real if "implant" in film.conditions]
        self._real = [film for film in self._real if film not in self._implants] or self._real
        # Large films and those with something rare on them are worth several small, plain ones.
        self._real += [film for film in self._real if film.conditions or max(film.grey.shape) > 600] * 2
        self._others = [
            [film for film in films if film.view in views]
            for films in (projected, real)
            for views in (("y", "axillary"), ("none",))
        ]

    def __call__(self, number: int) -> Example:
        rng = np.random.default_rng([self._seed, 7, number])
        chance, pool = rng.random(), self._others[rng.choice(4, p=[0.42, 0.08, 0.12, 0.38])]
        if chance < 0.22 and pool:
            film = pool[rng.integers(len(pool))]
            inverted = film.view == "none" and rng.random() < 0.35
            return self._example(film, self._loose_pose(film, rng), film.view, rng, inverted)
        real = bool(self._real) and (not self._projected or rng.random() < 0.42)
        pool = self._projected if not real else self._implants if self._implants and rng.random() < 0.16 else self._real
        film = pool[rng.integers(len(pool))]
        if chance < 0.26 and real and (pose := self._elsewhere(film, rng)) is not None:
            return self._example(film, pose, "none", rng)
        wide = rng.random() < (0.3 if real else 0.12) + 0.25 * (chance < 0.32)
        pose = self._joint_pose(film, wide, rng)
        if chance < 0.32 and (film.alone or not wide):
            # Inference tries a picture each way round, and only the right way may answer.
            mirror, invert, turn = [(1, 0, 0), (1, 0, 0), (0, 1, 0), (1, 1, 0), (0, 0, 1), (1, 0, 1)][rng.integers(6)]
            pose = pose @ self._about_middle(1, turn * rng.uniform(85, 275), bool(mirror))
            return self._example(film, pose, "none", rng, bool(invert))
        stretch = rng.uniform(-_MOST_STRETCH, _MOST_STRETCH) * (rng.random() < 0.35)
        return self._example(film, _stretched(pose, film.points[_CENTRE], stretch), "ap", rng, stretch=stretch)

    def _about_middle(self, step: float, degrees: float, mirrored: bool, shift: np.ndarray | float = 0) -> np.ndarray:
        return pose_at(np.full(2, (self._size - 1) / 2) + shift, step, degrees, mirrored, self._size)

    def _joint_pose(self, film: Film, wide: bool, rng: np.random.Generator) -> np.ndarray:
        pose = standard_pose(film.points, film.mirrored, self._size)
        if not wide:
            loose = 2.5 if rng.random() < 0.15 else 1
            jitter = np.exp(rng.normal(0, 0.07 * loose)), rng.normal(0, 6 * loose)
            return pose @ self._about_middle(*jitter, False, rng.normal(0, 0.025 * loose * self._size, 2))
        widest = np.clip(1.35 * max(film.grey.shape) / self._size / pixel_step(pose), 1.5, 6)
        zoom = widest * rng.uniform(0.6, 1) if rng.random() < 0.4 else np.exp(rng.uniform(-0.45, np.log(widest)))
        shift = rng.uniform(-1, 1, 2) * self._size * max(0.46 * zoom - 0.3, 0.1)
        return pose @ self._about_middle(zoom, rng.normal(0, 17), False, shift)

    def _loose_pose(self, film: Film, rng: np.random.Generator) -> np.ndarray:
        shape = np.array(film.grey.shape[::-1])
        if np.isfinite(film.points[_CENTRE, 0]):
            centre, step = film.points[_CENTRE] + rng.normal(0, 18, 2), np.exp(rng.uniform(-0.2, 0.8))
        else:
            part = rng.uniform(0.12 if film.view == "none" else 0.5, 1.1)
            centre, step = shape * (0.5 + rng.uniform(-0.4, 0.4, 2) * (1.1 - part)), part * shape.max() / self._size
        degrees = rng.normal(0, 18) if film.view != "axillary" and rng.random() < 0.55 else rng.uniform(0, 360)
        return pose_at(centre, step, degrees, rng.random() < 0.5, self._size)

    def _elsewhere(self, film: Film, rng: np.random.Generator) -> np.ndarray | None:
        """A part of a real film without its joint: ribs, spine, an elbow."""
        step = pixel_step(standard_pose(film.points, film.mirrored, self._size)) * rng.uniform(0.7, 1.6)
        for centre in rng.uniform(0.1, 0.9, (12, 2)) * film.grey.shape[::-1]:
            if np.abs(centre - film.points[ANCHORS].mean(axis=0)).max() > 0.7 * step * self._size:
                return pose_at(centre, step, rng.normal(0, 20), film.mirrored, self._size)
        return None

    def _bending(self, strength: float, rng: np.random.Generator) -> Callable[[np.ndarray], np.ndarray]:
        """A smooth displacement, so that few bones give many shapes."""
        waves, phases = rng.normal(0, 0.035, (2, 4)).astype(np.float32), rng.uniform(0, 7, 4).astype(np.float32)
        sizes, stretch = (rng.normal(0, strength * s, n).astype(np.float32) for s, n in ((1.1, (4, 2)), (0.03, (2, 2))))
        return lambda coordinates: (
            np.sin(coordinates @ waves + phases) @ sizes + (coordinates - self._size / 2) @ stretch
        )

    def _grey(self, film: Film, coordinates: np.ndarray, step: float) -> tuple[np.ndarray, np.ndarray]:
        """A crop scaled from 0 to 1, and which of its pixels lie beyond the film."""
        crop = sample_crop(Image.fromarray(film.grey.astype(np.float32)), coordinates, step)
        beyond = np.isnan(crop)
        low, high = (0, 1) if beyond.all() else (np.nanmin(crop), np.nanmax(crop))
        return np.nan_to_num((crop - low) / (high - low + 1e-6), nan=0.3), beyond

    def _places(self, points: np.ndarray, count: int, scatter: float, rng: np.random.Generator) -> np.ndarray:
        """About that many pixels from some landmarks; anywhere instead of those that are unknown."""
        places = points[rng.choice(_ON_EDGES, count)] + rng.normal(0, scatter, (count, 2))
        return np.where(np.isfinite(places), places, rng.uniform(0, self._size, (count, 2)))

    def _marked(self, crop: np.ndarray, points: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """As a hospital stores it, and the share of each pixel under metal or a burnt-in mark."""
        cover = np.zeros_like(crop)
        if rng.random() < 0.1:
            cover = hardware(self._size, self._places(points, 1, rng.choice([4, 14]), rng)[0], rng)
            crop = burnt_in(crop, cover * rng.uniform(0.7, 1), crop.max() * rng.uniform(1, 1.8))
        crop = degrade(crop, rng)
        if rng.random() < 0.17:
            layer = marks(self._size, self._places(points, 3, rng.choice([2, 8, 40]), rng), rng)
            crop, cover = burnt_in(crop, layer, rng.choice([0, 1, 1.2, 1.6])), np.maximum(cover, layer)
        return crop, cover

    def _collimated(
        self, crop: np.ndarray, beyond: np.ndarray, points: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Perhaps with a shutter, and which pixels then lie beyond the exposed field."""
        grey, shadow = rng.choice([np.nan, np.nan, np.nan, -0.4, 0, rng.random(), 1, 1.5]), beyond.astype(np.float32)
        if (chance := rng.random()) < 0.32:
            offset = self._places(points, 1, 5, rng)[0] - self._size / 2
            turn = np.pi / 2 * rng.integers(4) + rng.normal(0, 0.22)
            outwards = np.array([np.cos(turn), np.sin(turn)], np.float32)
            outwards *= np.sign(offset @ outwards)
            nearest = (0.17 if outwards[0] < -0.5 else 0.08) * self._size  # a head without its glenoid is no AP view
            reach = max(offset @ outwards if chance < 0.16 else rng.uniform(0.28, 0.5) * self._size, nearest)
            depth = (self._grid - self._size / 2) @ outwards - np.float32(reach)
            shadow = np.maximum(shadow, np.clip(0.5 + depth / np.float32(rng.uniform(0.5, 4)), 0, 1))
        beyond = shadow > 0.5
        return np.where(beyond, np.nan, crop) if np.isnan(grey) else burnt_in(crop, shadow, grey), beyond

    def _near(self, obstacle: np.ndarray, points: np.ndarray) -> np.ndarray:
        """From 0 to 1 for each point; it is 1 where the obstacle fills half of its surroundings."""
        offsets = np.arange(self._size) - np.clip(np.nan_to_num(points), 0, self._size - 1)[..., None]
        windows = special.softmax(-(offsets**2) / (2 * _REACH_PX**2), axis=2).astype(np.float32)
        return np.minimum(2 * (windows[:, 1] @ obstacle * windows[:, 0]).sum(axis=1), 1)

    def _example(
        self,
        film: Film,
        pose: np.ndarray,
        view: str,
        rng: np.random.Generator,
        inverted: bool = False,
        stretch: float = 0.0,
    ) -> Example:
        size, step, pose = self._size, pixel_step(pose), pose.astype(np.float32)
        zoom = step / pixel_step(standard_pose(film.points, film.mirrored, size)) if film.view == "ap" else 1.0
        bend = self._bending(min(1 / zoom, 1) * rng.uniform(0.3, 1.3), rng)
        coordinates = transform_points(self._grid + bend(self._grid), pose)
        points = straight = transform_points(film.points, np.linalg.inv(pose))
        for _ in range(4):
            points = straight - bend(points)
        crop, beyond = self._grey(film, coordinates, step)
        if np.isfinite(film.rotation) and self._real and rng.random() < 0.5:
            # Real ribs and grain over a projection keep the network from telling views by which are simulated.
            other = self._real[rng.integers(len(self._real))]
            if (away := self._elsewhere(other, rng)) is not None:
                layer, missing = self._grey(other, transform_points(self._grid, away), pixel_step(away))
                crop += rng.uniform(0.1, 0.45) * layer * ndimage.uniform_filter(1 - missing.astype("f4"), 21) ** 4
        conditions = set(film.conditions)
        if film.view == "ap" and np.isfinite(points[_SHAFT, 0]) and not conditions and rng.random() < 0.045:
            crop = with_implant(crop, dict(zip(POINTS, points, strict=True)), HEAD_SHARE * size / zoom, rng)
            conditions.add("implant")
        if film.view == "ap" and not conditions and rng.random() < 0.1:
            crop = with_deposit(crop, points[_CENTRE], _head_radius(points, HEAD_SHARE * size / zoom), rng)
        crop, cover = self._marked(crop, points, rng)
        crop, beyond = self._collimated(crop, beyond, points, rng)
        if beyond.any() and (parts := self._others[3]) and rng.random() < 0.2:  # a collage
            pose = self._loose_pose(other := parts[rng.integers(len(parts))], rng)
            crop[beyond] = self._grey(other, transform_points(self._grid, pose), pixel_step(pose))[0][beyond]
        masks = np.full((len(MASKS), size, size), -1, np.float32)
        sure = view == "ap" and ("implant" in film.conditions or "implant" not in conditions)
        if film.masks is not None and sure and zoom < 1.6:
            codes = ndimage.map_coordinates(film.masks, coordinates.transpose(2, 0, 1)[::-1], order=0)
            masks = np.stack([codes % 5, codes // 5 % 5, codes // 25]) / np.float32(4)
        close = view == "ap" and zoom < 1.6
        return {
            "crop": encode_crop(-crop if inverted else crop),
            "points": (points if view == "ap" else np.full_like(points, np.nan)).astype(np.float32),
            "close": np.array(close and "implant" not in conditions, np.float32),
            "obstacles": np.stack([self._near(beyond, points), self._near(cover * ~beyond, points)], axis=1),
            "masks": masks,
            "view": np.array(VIEWS.index(view)),
            "conditions": np.array([name in conditions if close else np.nan for name in CONDITIONS], np.float32),
            "rotation": np.array(film.rotation / ROTATION_UNIT if close else np.nan, np.float32),
            "true_ap_change": np.array(film.true_ap_change if close and not conditions else np.nan, np.float32),
            "stretch": np.array(stretch / STRETCH_UNIT if close and not conditions else np.nan, np.float32),
        }


def _head_radius(points: np.ndarray, usual: float) -> float:
    radius = float(lengths(points[POINTS.index("humeral_head_top")] - points[_CENTRE]))
    return radius if np.isfinite(radius) else usual
