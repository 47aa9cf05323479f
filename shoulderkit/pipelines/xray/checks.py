"""Which predicted landmarks to flag, and which to leave out. The limits were set on the validation pictures."""

from dataclasses import dataclass, field

import numpy as np

from shoulderkit.anatomy.vectors import degrees_between
from shoulderkit.flags import Flag
from shoulderkit.networks.radiograph_design import JOINT_POINTS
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


@dataclass
class LandmarkChecks:
    """Flags and reasons for absence, by landmark."""

    landmark_flags: dict[str, list[Flag]] = field(default_factory=dict)
    absent: dict[str, str] = field(default_factory=dict)

    def flag_landmarks(self, names: tuple[str, ...], flag: Flag) -> None:
        for name in names:
            self.landmark_flags.setdefault(name, []).append(flag)


def check_landmarks(prediction: JointPrediction, limits: Limits) -> LandmarkChecks:
    checks, spread = LandmarkChecks(), dict(zip(JOINT_POINTS, prediction.spread, strict=False))
    for name, (edge, mark) in zip(spread, prediction.obstacles, strict=False):
        label, structure = LANDMARKS[name].lower(), structure_of(name)
        if edge > limits["edge_probability"] and name != "humeral_shaft":
            checks.absent[name] = f"the {structure} is cut off by the edge of the exposed field"
        elif structure == "humerus":  # its points may slide along an edge, and suture anchors do not move them
            continue
        elif mark > limits["covered_probability"]:
            checks.absent[name] = f"metal or a burnt-in mark covers the {label}"
        elif spread[name] > limits["lost_spread_px"]:
            checks.absent[name] = f"the {label} cannot be made out"
        elif mark > limits["marked_probability"]:
            checks.flag_landmarks((name,), MARKS[name]())
    augmented = [dict(zip(JOINT_POINTS, positions, strict=False)) for positions in prediction.augmented]
    doubtful, unsteady = limits["doubtful_spread_px"], _augmentation_sd(augmented, _ANGLE[1:]) > limits["angle_sd_deg"]
    uncertain = unsteady or prediction.views["ap"] < limits["sure_view_probability"]
    if uncertain or max(spread[name] for name in _ANGLE) > doubtful:
        checks.flag_landmarks(_ANGLE, UNCERTAIN_LANDMARKS())
    if (
        max(spread[name] for name in UNDERSURFACE) > doubtful
        or _augmentation_sd(augmented, UNDERSURFACE) > limits["roof_sd_deg"]
    ):
        checks.flag_landmarks(UNDERSURFACE, UNCERTAIN_UNDERSURFACE())
    if "humerus_lateral" not in checks.absent and abs(prediction.stretch) > np.log1p(limits["stretch_percent"] / 100):
        checks.flag_landmarks(_ANGLE, STRETCHED())
    return checks


def _augmentation_sd(augmented: list[dict[str, np.ndarray]], line: tuple[str, ...]) -> float:
    """The standard deviation, over the crops, of the angle between the glenoid and a line of two landmarks."""
    return float(np.std([degrees_between(p[_ANGLE[0]] - p[_ANGLE[1]], p[line[1]] - p[line[0]]) for p in augmented]))
