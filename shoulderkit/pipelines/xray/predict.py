"""Find the joint in a radiograph of any size, side, polarity and rotation, and predict its landmarks and masks.

The network knows only an upright left shoulder with bright bone. The picture is mirrored, inverted and turned until it
looks like one, so a mirrored or inverted copy gives the network the very same input.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from PIL import Image
from scipy import special

from shoulderkit.networks.radiograph_design import (
    ANGLE_UNIT,
    CELL,
    CONDITIONS,
    JOINT_POINTS,
    MASKS,
    OBSTACLES,
    POINTS,
    ROTATION_UNIT,
    STRETCH_UNIT,
    VIEWS,
    encode_crop,
)
from shoulderkit.pipelines.xray.crops import (
    ANCHORS,
    pixel_coordinates,
    pixel_step,
    pose_at,
    sample_crop,
    standard_pose,
    transform_points,
    warp_affine,
)
from shoulderkit.runtime.inference import engine_for
from shoulderkit.runtime.models import Network

_LONGEST_SIDE = 900  # pixels; a larger picture is first shrunk by a whole factor
_WINDOW = 4  # cells around a heatmap's peak
_SURE_IMPLANT = 0.95  # the probability from which a joint needs no glenoid
_MIN_STEP = 0.15  # of the picture's pixels for each of the crop's; a smaller joint is a false detection
# In sides of a standard crop: two predictions nearer than this are one joint, and a second joint needs this much room.
_SAME_JOINT, _ROOM = 0.6, 0.8
_ROOM_SHARE = 0.4  # of the picture, which a second joint needs too
# Scale, degrees and shift of the crops whose predictions are averaged.
_AUGMENTATIONS = ((1.05, 4, 2, 1), (0.95, -4, -2, 1), (0.95, 4, 1, -2), (1.05, -4, -1, -2), (1, 0, 0, 2))


@dataclass(frozen=True, eq=False)
class JointPrediction:
    """The network's output for one crop, or its mean over several crops of one joint."""

    pose: np.ndarray
    inverted: bool
    points: np.ndarray  # POINTS or JOINT_POINTS, in the picture
    spread: np.ndarray  # each heatmap's standard deviation, in pixels of the crop
    masks: np.ndarray  # logits, in the crop
    views: dict[str, float]
    conditions: dict[str, float]
    rotation: float
    # What follows is NaN or empty if the network does not say.
    stretch: float  # the logarithm of how many times too tall the picture is
    true_ap_change: float  # of the critical shoulder angle, in degrees; as yet too inexact to be given
    obstacles: np.ndarray  # from 0 to 1, for each of POINTS and OBSTACLES
    augmented: tuple[np.ndarray, ...] = ()  # the points of each crop that went into the mean

    @property
    def centre(self) -> np.ndarray:
        return self.points[ANCHORS].mean(axis=0)

    @property
    def mirrored(self) -> bool:
        return bool(np.linalg.det(self.pose) < 0)


@dataclass(frozen=True, eq=False)
class SearchResult:
    joints: list[JointPrediction]  # two on a picture of both shoulders
    view: str  # the likeliest of VIEWS


class JointFinder:
    """Coordinates are [column, row] of the picture, times `aspect`, which makes its pixels square."""

    def __init__(self, network: Network, grey: np.ndarray, aspect: np.ndarray) -> None:
        design = network.architecture
        self._engine, self._limits = engine_for(network, "cpu"), network.limits
        self._size, self._grid = design.size, pixel_coordinates(design.size)
        self._points = len(POINTS if design.extended else JOINT_POINTS)
        self._picture, self._to_picture, self._content = downsample(grey, aspect)

    def search(self) -> SearchResult:
        limits = self._limits
        joints, examined = self._joints(self._overviews(self._content, (0,)), limits["joint_probability"])
        other_views = {view: max(prediction.views[view] for prediction in examined) for view in ("y", "axillary")}
        view = max(other_views, key=lambda name: other_views[name])
        turns: tuple[int, ...] = (0,)
        if not joints and other_views[view] < limits["sure_other_view_probability"]:
            turns = (90, 180, 270)
            joints = self._joints(self._overviews(self._content, turns), limits["turned_joint_probability"])[0]
        if not joints:
            return SearchResult([], view if other_views[view] > limits["other_view_probability"] else "none")
        if len(joints) > 1 or (room := self._room_beside(joints[0])) is None:
            return SearchResult(joints, "ap")
        # The network places one joint in a crop, so a second one is looked for in the rest of the picture.
        overviews = self._overviews(room, turns, (joints[0].inverted,))
        joints += self._joints(overviews, limits["turned_joint_probability"])[0]
        return SearchResult(_distinct(joints, self._size), "ap")

    def _room_beside(self, joint: JointPrediction) -> np.ndarray | None:
        """The corners of the largest part of the picture to one side of a joint, if another would fit into it."""
        low, high = self._content
        points = joint.points[ANCHORS]
        gaps = np.array([points.min(axis=0) - low, high - points.max(axis=0)])
        shares = gaps / (high - low) * (gaps > _ROOM * self._size * pixel_step(joint.pose))
        if shares.max() < _ROOM_SHARE:
            return None
        end, axis = np.unravel_index(shares.argmax(), shares.shape)
        corners = self._content.copy()
        corners[1 - end, axis] = points[:, axis].max() if end else points[:, axis].min()
        return corners

    def _overviews(
        self, corners: np.ndarray, turns: tuple[int, ...], polarities: tuple[bool, ...] = (False, True)
    ) -> list[JointPrediction]:
        """Predictions for a whole rectangle: in each turn and polarity, plain and mirrored."""
        step = float(np.ptp(corners, axis=0).max()) / self._size
        within = None if corners is self._content else corners
        return [
            self.predict(pose_at(corners.mean(axis=0), step, turn, mirrored, self._size), inverted, within)
            for turn, mirrored, inverted in product(turns, (False, True), polarities)
        ]

    def _joints(
        self, overviews: list[JointPrediction], min_probability: float
    ) -> tuple[list[JointPrediction], list[JointPrediction]]:
        """Zoom in on the likeliest overviews. Returns the joints that pass, and every prediction made on the way."""
        joints: list[JointPrediction] = []
        examined = list(overviews)
        for rank, prediction in enumerate(sorted(overviews, key=lambda prediction: -prediction.views["ap"])[:3]):
            faint = rank and prediction.views["ap"] < self._limits["candidate_probability"]
            if faint or any(joint.mirrored == prediction.mirrored for joint in joints):
                continue
            for _ in range(2):
                pose = standard_pose(prediction.points, prediction.mirrored, self._size)
                if pixel_step(self._to_picture @ pose) < _MIN_STEP:
                    break
                examined.append(prediction := self.predict(pose, prediction.inverted))
            else:
                if prediction.views["ap"] > min_probability / 2:
                    mean = self.refine(prediction)
                    # A knee from the side, or a neck, can pass the view check. A prosthesis hides the glenoid.
                    has_glenoid = mean.spread[:2].min() < self._limits["glenoid_spread_px"]
                    has_implant = mean.conditions["implant"] > _SURE_IMPLANT
                    if mean.views["ap"] > min_probability and (has_glenoid or has_implant):
                        joints.append(mean)
        return _distinct(joints, self._size), examined

    def refine(self, first: JointPrediction) -> JointPrediction:
        """Average the predictions for several crops near the standard one (test-time augmentation)."""
        size = self._size
        pose = standard_pose(first.points, first.mirrored, size)
        changes = [
            pose_at((size - 1) / 2 + np.array(shift), zoom, turn, False, size) for zoom, turn, *shift in _AUGMENTATIONS
        ]
        augmented = [self.predict(pose @ change, first.inverted) for change in changes]
        masks = [
            [warp_affine(mask, np.linalg.inv(change), (size, size), np.nan) for mask in prediction.masks]
            for prediction, change in zip(augmented, changes, strict=True)
        ]
        return replace(
            first,
            pose=pose,
            points=np.mean([prediction.points for prediction in augmented], axis=0),
            spread=np.mean([prediction.spread for prediction in augmented], axis=0),
            masks=np.ma.masked_invalid(masks).mean(axis=0).filled(-9),
            views={name: float(np.mean([prediction.views[name] for prediction in augmented])) for name in VIEWS},
            conditions={
                name: float(np.mean([prediction.conditions[name] for prediction in augmented])) for name in CONDITIONS
            },
            rotation=float(np.mean([prediction.rotation for prediction in augmented])),
            stretch=float(np.mean([prediction.stretch for prediction in augmented])),
            true_ap_change=float(np.mean([prediction.true_ap_change for prediction in augmented])),
            obstacles=np.mean([prediction.obstacles for prediction in augmented], axis=0),
            augmented=tuple(prediction.points for prediction in augmented),
        )

    def _crop(self, pose: np.ndarray, inverted: bool) -> np.ndarray:
        inner = self._to_picture @ pose
        values = sample_crop(self._picture, transform_points(self._grid, inner), pixel_step(inner))
        return -values if inverted else values

    def predict(self, pose: np.ndarray, inverted: bool, within: np.ndarray | None = None) -> JointPrediction:
        """Run the network on one crop, blanked beyond the corners `within`."""
        crop = self._crop(pose, inverted)
        if within is not None:
            coordinates = transform_points(self._grid, pose)
            crop[((coordinates < within[0]) | (coordinates > within[1])).any(axis=2)] = np.nan
        row, cells = np.array(self._engine(encode_crop(crop)), np.float32), self._size // CELL
        ends = np.cumsum([self._points * cells**2, len(MASKS) * self._size**2, len(VIEWS), len(CONDITIONS), 4])
        heat, masks, views, conditions, estimates, obstacles = np.split(row, ends)
        rotation, stretch, change, _ = np.pad(estimates, (0, 4 - len(estimates)), constant_values=np.nan)
        points, spread = _peaks(heat.reshape(-1, cells, cells))
        return JointPrediction(
            pose,
            inverted,
            transform_points((points + 0.5) * CELL - 0.5, pose),
            spread * CELL,
            masks.reshape(-1, self._size, self._size),
            dict(zip(VIEWS, special.softmax(views).tolist(), strict=True)),
            dict(zip(CONDITIONS, special.expit(conditions).tolist(), strict=True)),
            float(rotation) * ROTATION_UNIT,
            float(stretch) * STRETCH_UNIT,
            float(change) * ANGLE_UNIT,
            special.expit(obstacles).reshape(-1, len(OBSTACLES)),
        )


def _distinct(joints: list[JointPrediction], size: int) -> list[JointPrediction]:
    """The surest joint, and the surest of those elsewhere that have its polarity."""
    if not joints:
        return []
    first, *others = sorted(joints, key=lambda joint: -joint.views["ap"])
    reach = _SAME_JOINT * size * pixel_step(first.pose)
    elsewhere = [joint for joint in others if np.linalg.norm(joint.centre - first.centre) > reach]
    return [first, *[joint for joint in elsewhere if joint.inverted == first.inverted][:1]]


def _peaks(heat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centre of mass around each heatmap's peak, and the whole map's standard deviation about it, in cells."""
    coordinates = pixel_coordinates(heat.shape[1]).reshape(-1, 2)
    probabilities = special.softmax(heat.reshape(len(heat), -1), axis=1)
    points = coordinates[probabilities.argmax(axis=1)]
    for _ in range(2):
        near = probabilities * np.clip(_WINDOW + 1 - np.linalg.norm(coordinates - points[:, None], axis=2), 0, 1)
        points = near @ coordinates / near.sum(axis=1, keepdims=True)
    squares = np.minimum(((coordinates - points[:, None]) ** 2).sum(axis=2), (2 * _WINDOW) ** 2)
    return points.astype(float), np.sqrt((probabilities * squares).sum(axis=1) / 2)


def downsample(grey: np.ndarray, aspect: np.ndarray) -> tuple[Image.Image, np.ndarray, np.ndarray]:
    """A small copy with square pixels, the matrix from coordinates to them, and the corners within any plain border."""
    extent = np.array(grey.shape[::-1]) * aspect
    size = np.maximum(np.round(extent / max(extent.max() // _LONGEST_SIDE, 1)), 1).astype(int)
    picture = Image.fromarray(grey if grey.dtype in (np.uint8, np.float32) else grey.astype(np.float32))
    small = np.asarray(picture.resize(size.tolist(), Image.Resampling.BILINEAR, reducing_gap=1.0), np.float32)
    # Letters and borders can be burnt in at values far beyond those of any tissue.
    sample = grey[:: max(len(grey) // 200, 1), :: max(grey.shape[1] // 200, 1)].astype(np.float32)
    between = sample[(sample > sample.min()) & (sample < sample.max())]
    low, high = np.percentile(between if between.size else sample, (0.2, 99.8)).tolist()
    small = np.clip(small, low - 0.3 * (high - low), high + 0.3 * (high - low))
    to_picture = np.diag([*(size / extent), 1.0])
    to_picture[:2, 2] = size / np.array(grey.shape[::-1]) / 2 - 0.5
    varied = [np.flatnonzero(np.ptp(small, axis=axis) > 0.03 * (high - low)) for axis in (0, 1)]
    ends = [
        (indices[0] - 0.5, indices[-1] + 0.5) if len(indices) else (0, n)
        for indices, n in zip(varied, size, strict=True)
    ]
    return Image.fromarray(small), to_picture, transform_points(np.transpose(ends), np.linalg.inv(to_picture))
