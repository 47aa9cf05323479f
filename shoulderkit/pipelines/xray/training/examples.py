"""The radiograph network's examples: real and projected films, cropped as inference will crop them, and its loss."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from PIL import Image
from scipy import ndimage
from torch import Tensor, nn
from torch.nn import functional

from shoulderkit.anatomy.vectors import lengths
from shoulderkit.networks.radiograph_design import (
    CELL,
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
    degrade,
    detector_response,
    develop,
    scribbles,
    with_deposit,
    with_implant,
    with_marks,
)
from shoulderkit.pipelines.xray.training.projection import AnatomyLibrary, VirtualPatient, project_scan
from shoulderkit.training.trainer import Example

_CENTRE = POINTS.index("humeral_head_center")
_WEIGHTS = torch.tensor([1.5, 1.5, 1.5, 0.7, 0.7, 0.7, 0.5, 0.4, 0.2])  # of POINTS
_MOST_STRETCH = 0.35  # as a logarithm
_HEAT = 0.8  # a target's standard deviation, in cells


@dataclass(frozen=True, eq=False)
class Film:
    """A real or projected radiograph with its labels. What is unknown is NaN or None."""

    grey: np.ndarray
    view: str
    points: np.ndarray = field(default_factory=lambda: np.full((len(POINTS), 2), np.nan))
    mirrored: bool = False  # the arm is on the picture's left
    masks: np.ndarray | None = None  # from `pack_masks`
    conditions: tuple[str, ...] = ()
    rotation: float = np.nan
    alone: bool = True  # the other shoulder is out of view


def pack_masks(quarters: np.ndarray) -> np.ndarray:
    """Each pixel's share of the three masks, from 0 to 4, in one byte."""
    return np.tensordot([1, 5, 25], quarters, 1).astype(np.uint8)


def projected_films(library: AnatomyLibrary, seed: int, number: int) -> list[Film]:
    """Four views of one simulated patient."""
    rng = np.random.default_rng([seed, 5, number])
    view = "y" if number % 10 == 3 else "axillary" if number % 10 == 7 else "ap"
    dislocated = number % 25 == 4 or (view != "ap" and rng.random() < 0.1)
    raised = view == "axillary" or rng.random() < 0.08
    patient, films = VirtualPatient(library, rng, rng.uniform(35, 100) if raised else rng.normal(5, 9), dislocated), []
    for _ in range(4):
        if view == "ap":
            angles = rng.normal(2, 9) if rng.random() < 0.45 else rng.uniform(10, 58), rng.normal(9, 11)
        elif view == "y":
            angles = rng.choice([-1, 1]) * rng.uniform(74, 108), rng.normal(3, 12)
        else:
            angles = rng.uniform(-25, 35), rng.choice([-1, 1]) * rng.uniform(62, 108)
        shot = patient.project(*angles, frontal=view == "ap")
        points = np.array([shot.points.get(name, [np.nan] * 2) for name in POINTS])
        grey, masks = develop(shot, rng).astype(np.float16), pack_masks(shot.masks) if view == "ap" else None
        films.append(Film(grey, view, points, False, masks, ("dislocated",) if dislocated else (), shot.rotation))
    return films


def other_parts(library: AnatomyLibrary, seed: int) -> list[Film]:
    """Projections of other parts of the body, and pictures that are no radiographs."""
    rng = np.random.default_rng([seed, 6])
    parts = [detector_response(project_scan(scan, rng), rng) for scan in library.others for _ in range(5)]
    return [Film(grey, "none") for grey in (*parts, *(scribbles(rng) for _ in range(6)))]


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
        if film.view == "ap" and np.isfinite(points[-1, 0]) and not conditions and rng.random() < 0.045:
            crop = with_implant(crop, dict(zip(POINTS, points, strict=True)), HEAD_SHARE * size / zoom, rng)
            conditions.add("implant")
        if film.view == "ap" and not conditions and rng.random() < 0.1:
            crop = with_deposit(crop, points[_CENTRE], _head_radius(points, HEAD_SHARE * size / zoom), rng)
        crop = degrade(crop, rng)
        if rng.random() < 0.15:
            crop = with_marks(crop, rng)
        if rng.random() < 0.25:
            direction = np.radians(90 * rng.integers(4) + rng.normal(0, 12))
            beyond |= (self._grid - size / 2) @ [np.cos(direction), np.sin(direction)] > rng.uniform(0.28, 0.5) * size
        crop[beyond] = rng.choice([np.nan, np.nan, np.nan, -0.4, 0, 1, 1.5])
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
            "masks": masks,
            "view": np.array(VIEWS.index(view)),
            "conditions": np.array([name in conditions if close else np.nan for name in CONDITIONS], np.float32),
            "rotation": np.array(film.rotation / ROTATION_UNIT if close else np.nan, np.float32),
            "stretch": np.array(stretch / STRETCH_UNIT if close and not conditions else np.nan, np.float32),
        }


def _head_radius(points: np.ndarray, usual: float) -> float:
    radius = float(lengths(points[POINTS.index("humeral_head_top")] - points[_CENTRE]))
    return radius if np.isfinite(radius) else usual


def _mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / weights.expand_as(values).sum().clamp(min=1)


def _angles(points: Tensor) -> Tensor:
    """The critical shoulder angle and the undersurface's, in degrees."""
    lines = points[:, [0, 2, 4]] - points[:, [1, 1, 3]]
    headings = torch.atan2(lines[..., 0], -lines[..., 1] + 1e-3).rad2deg()
    return headings[:, 1:] - headings[:, :1]


def objective(network: nn.Module, batch: dict[str, Tensor]) -> Tensor:
    heat, masks, rest = network(batch["crop"])
    with torch.autocast(heat.device.type, enabled=False):
        cells = torch.arange(heat.shape[-1], device=heat.device)
        truth = (batch["points"].nan_to_num(-99) + 0.5) / CELL - 0.5
        known = ((truth > 0) & (truth < len(cells) - 1)).all(dim=2)
        weights = known * _WEIGHTS.to(heat.device)
        along = (-((cells - truth[..., None]) ** 2) / (2 * _HEAT**2)).softmax(dim=-1)
        probabilities = heat.flatten(2).log_softmax(dim=2).view_as(heat)
        loss = _mean(-(along[:, :, 0, None, :] * along[:, :, 1, :, None] * probabilities).sum(dim=(2, 3)), weights)
        predicted = torch.stack([probabilities.exp().sum(dim=axis) @ cells.float() for axis in (2, 3)], dim=-1)
        close = batch["close"][:, None]
        loss += 1.5 * _mean(((predicted - truth).square().sum(dim=2) + 0.003).sqrt().clamp(max=3), weights * close)
        errors = functional.smooth_l1_loss(_angles(predicted), _angles(truth), reduction="none").clamp(max=15)
        whole = torch.stack([known[:, :3].all(dim=1), known[:, :5].all(dim=1)], dim=1) * close
        loss += _mean(errors * errors.new_tensor([0.2, 0.06]), whole)

        drawn = batch["masks"][:, 0, 0, 0] >= 0
        logits, shares = masks[drawn], batch["masks"][drawn]
        overlap, sizes = ((logits.sigmoid() * shares).sum(dim=(2, 3)), (logits.sigmoid() + shares).sum(dim=(2, 3)))
        entropy = functional.binary_cross_entropy_with_logits(logits, shares, reduction="none").mean(dim=(2, 3))
        loss += (2 - 4 * overlap / (sizes + 1) + 8 * entropy).sum() / max(overlap.numel(), 1)

        views, conditions, estimates = rest.split([len(VIEWS), len(CONDITIONS), 2], dim=1)
        loss += functional.cross_entropy(views, batch["view"], label_smoothing=0.01)
        present = batch["conditions"]
        entropy = functional.binary_cross_entropy_with_logits(conditions, present.nan_to_num(), reduction="none")
        loss += _mean(entropy, present.isfinite())
        loss += _mean((estimates[:, 0] - batch["rotation"].nan_to_num()).abs(), batch["rotation"].isfinite())
        # Squared, since most pictures are not stretched, and an absolute error settles on that median.
        return loss + 2 * _mean((estimates[:, 1] - batch["stretch"].nan_to_num()).square(), batch["stretch"].isfinite())
