"""Which predicted landmarks to flag, and which to leave out. The limits were set on the training pictures."""

from dataclasses import dataclass, field

import numpy as np
from scipy import ndimage

from shoulderkit.anatomy.vectors import degrees_between, lengths
from shoulderkit.flags import Flag
from shoulderkit.networks.radiograph_design import MASKS, POINTS
from shoulderkit.pipelines.xray.crops import HEAD_SHARE, pixel_coordinates, transform_points
from shoulderkit.pipelines.xray.definitions import (
    LANDMARKS,
    MARKS,
    REQUIRED_LANDMARKS,
    STRETCHED,
    UNCERTAIN_LANDMARKS,
    UNCERTAIN_UNDERSURFACE,
    UNDERSURFACE,
)
from shoulderkit.pipelines.xray.mask_landmarks import structure_of
from shoulderkit.pipelines.xray.predict import JointPrediction
from shoulderkit.runtime.limits import Limits

_ANGLE = REQUIRED_LANDMARKS["critical_shoulder_angle"]

# Lengths are in pixels of the standard crop, about 0.8 mm, and grey values in shares of its contrast.
_BRIGHT, _OPAQUE = 0.55, 0.8  # above the surroundings
_DENSE_ACROMION = 0.2  # what a beam along the acromion adds to that
_METAL_WIDTH, _METAL_REACH, _METAL_AREA = 9, 8, 6
_BLANK, _STEP, _SHUTTER_LENGTH, _SHUTTER_REACH = 0.06, 0.18, 50, 5
_ROUND = (0.82, 1.26)  # the head's width over its height, as the network draws it
_TURNS = np.radians(np.arange(0, 360, 3))
_DIRECTIONS = np.array([np.cos(_TURNS), np.sin(_TURNS)])


@dataclass
class LandmarkChecks:
    """Flags and reasons for absence, by landmark."""

    landmark_flags: dict[str, list[Flag]] = field(default_factory=dict)
    absent: dict[str, str] = field(default_factory=dict)

    def flag_landmarks(self, names: tuple[str, ...], flag: Flag) -> None:
        for name in names:
            self.landmark_flags.setdefault(name, []).append(flag)


def check_landmarks(prediction: JointPrediction, crop: np.ndarray, limits: Limits) -> LandmarkChecks:
    """`crop` is the picture in the prediction's pose."""
    checks, points = LandmarkChecks(), transform_points(prediction.points, np.linalg.inv(prediction.pose))
    spread = dict(zip(POINTS, prediction.spread, strict=True))
    low, high = np.nanpercentile(crop, [5, 95])
    grey, visible = np.nan_to_num((crop - low) / (high - low + 1e-9)), np.isfinite(crop)
    for name, hidden, metal in zip(
        POINTS, _behind_collimator(grey, visible, points), _metal_contrast(grey, visible, points), strict=True
    ):
        label, on_humerus = LANDMARKS[name].lower(), structure_of(name) == "humerus"
        if structure_of(name) == "acromion":
            metal -= _DENSE_ACROMION
        if hidden and name != "humeral_shaft":
            checks.absent[name] = f"the {structure_of(name)} is cut off by the edge of the exposed field"
        elif on_humerus:  # its points may slide along an edge, and suture anchors do not move them
            continue
        elif metal > _OPAQUE:
            checks.absent[name] = f"metal or a burnt-in mark covers the {label}"
        elif spread[name] > limits["lost_spread_px"]:
            checks.absent[name] = f"the {label} cannot be made out"
        elif metal > _BRIGHT:
            checks.flag_landmarks((name,), MARKS[name]())
    augmented = [dict(zip(POINTS, positions, strict=True)) for positions in prediction.augmented]
    doubtful, unsteady = limits["doubtful_spread_px"], _augmentation_sd(augmented, _ANGLE[1:]) > limits["angle_sd_deg"]
    uncertain = unsteady or prediction.views["ap"] < limits["sure_view_probability"]
    if uncertain or max(spread[name] for name in _ANGLE) > doubtful:
        checks.flag_landmarks(_ANGLE, UNCERTAIN_LANDMARKS())
    if (
        max(spread[name] for name in UNDERSURFACE) > doubtful
        or _augmentation_sd(augmented, UNDERSURFACE) > limits["roof_sd_deg"]
    ):
        checks.flag_landmarks(UNDERSURFACE, UNCERTAIN_UNDERSURFACE())
    if "humerus_lateral" not in checks.absent and _is_stretched(prediction, points, limits):
        checks.flag_landmarks(_ANGLE, STRETCHED())
    return checks


def _augmentation_sd(augmented: list[dict[str, np.ndarray]], line: tuple[str, ...]) -> float:
    """The standard deviation, over the crops, of the angle between the glenoid and a line of two landmarks."""
    return float(np.std([degrees_between(p[_ANGLE[0]] - p[_ANGLE[1]], p[line[1]] - p[line[0]]) for p in augmented]))


def _metal_contrast(grey: np.ndarray, visible: np.ndarray, points: np.ndarray) -> list[float]:
    """The top-hat contrast near each point, counting only what is about as bright as the densest bone."""
    broad = ndimage.grey_opening(grey, _METAL_WIDTH)
    low, high = np.percentile(broad[visible], [5, 99])
    excess = np.minimum(grey - broad, grey - high + 0.35 * (high - low)) / (high - low + 1e-9)
    coordinates = pixel_coordinates(len(grey))
    near = (np.sort(excess[lengths(coordinates - point) < _METAL_REACH]) for point in points)
    return [float(values[-_METAL_AREA]) if len(values) >= _METAL_AREA else 0.0 for values in near]


def _behind_collimator(grey: np.ndarray, visible: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Whether each point lies at or beyond a straight step to a blank. The network takes that step for a bone's edge.

    A shutter's shadow may have any grey value, and covers a corner of the crop.
    """
    smooth, visible = ndimage.uniform_filter(grey, 3), ndimage.minimum_filter(visible, 3)
    coordinates, values, hidden = pixel_coordinates(len(grey))[visible], smooth[visible], np.zeros(len(points), bool)
    for corner in ((1, 1), (1, -1), (-1, 1), (-1, -1)) if len(coordinates) else ():
        apart = np.abs(smooth - values[(coordinates @ corner).argmax()]) * visible
        pieces, count = ndimage.label(apart > _BLANK)
        if not count:
            continue
        lit = pieces == np.bincount(pieces.ravel())[1:].argmax() + 1  # without the letters on a shutter
        edge = lit & ~ndimage.binary_erosion(lit)
        reach = np.argwhere(edge)[:, ::-1] @ _DIRECTIONS
        ends, steep = reach.max(axis=0), ndimage.maximum_filter(apart, 7)[edge] > _STEP
        straight = (reach[steep] > ends - 2.5).sum(axis=0) > _SHUTTER_LENGTH
        near = ends - points @ _DIRECTIONS < _SHUTTER_REACH
        for direction in np.flatnonzero(straight & near.any(axis=0)):
            beyond = apart[visible][coordinates @ _DIRECTIONS[:, direction] > ends[direction]]
            if len(beyond) and np.percentile(beyond, 90) < _BLANK / 2:
                hidden |= near[:, direction]
    return hidden


def _is_stretched(prediction: JointPrediction, points: np.ndarray, limits: Limits) -> bool:
    """A model that was stored without the output for it is judged by its outline of the head."""
    if np.isnan(prediction.stretch):
        return not _is_round(prediction, points)
    return abs(prediction.stretch) > np.log1p(limits["stretch_percent"] / 100)


def _is_round(prediction: JointPrediction, points: np.ndarray) -> bool:
    """Fit an upright ellipse to the head's upper and medial outline, and compare its axes."""
    mask = prediction.masks[MASKS.index("humerus")] > 0
    outline = np.argwhere(mask & ~ndimage.binary_erosion(mask))[:, ::-1] - points[POINTS.index("humeral_head_center")]
    radius = HEAD_SHARE * len(mask)
    arc = outline[(lengths(outline) < 1.45 * radius) & (outline @ [0.5, 0.85] < 0.42 * radius)]
    across, along, *_ = np.abs(np.linalg.lstsq(np.hstack([arc**2, arc]), np.ones(len(arc)), rcond=None)[0])
    return bool(_ROUND[0] ** 2 * across <= along <= _ROUND[1] ** 2 * across)
