"""How a shoulder was scanned, which a cohort's statistics may need to allow for."""

from dataclasses import dataclass

import numpy as np

from shoulderkit.anatomy.thresholds import RAISED_ARM
from shoulderkit.anatomy.vectors import degrees_between, lengths
from shoulderkit.imaging.radiograph import Radiograph
from shoulderkit.imaging.scan import Scan
from shoulderkit.imaging.segmentation import Segmentation
from shoulderkit.pipelines import TASKS
from shoulderkit.pipelines.bones import checks
from shoulderkit.pipelines.bones.definitions import FILLED_JOINT, METAL
from shoulderkit.pipelines.deltoid.definitions import CONTRAST
from shoulderkit.pipelines.muscles.contrast import surroundings
from shoulderkit.result import Result
from shoulderkit.structures import is_kind

NO_CONTRAST, INTRAVENOUS, ARTHROGRAM = "none", "intravenous", "arthrogram"
_CAUDAL = np.array([0.0, 0.0, -1.0])
_HEAD_MM = 50.0  # from the joint, as far as the head reaches
_SHAFT_MM = (36.0, 90.0)  # from the middle of the head, beyond its tuberosities
_LEAST_SHAFT_POINTS = 40  # about 0.6 ml


@dataclass(frozen=True)
class Acquisition:
    """None is what the scan does not tell."""

    slice_thickness_mm: float | None = None
    contrast: str | None = None
    arm_position: str | None = None


def acquisitions(result: Result) -> dict[str, Acquisition]:
    """By side. Contrast and the arm's position are told in a CT alone."""
    scan, masks = result.scan, result.segmentation
    if scan is None or masks is None or isinstance(scan, Radiograph):
        return dict.fromkeys(result.shoulders, Acquisition())
    joints = {side: checks.joint_centre(masks, side) for side in result.shoulders}
    thickness = {side: round(scan.thickness_at([] if joint is None else joint), 2) for side, joint in joints.items()}
    in_ct = {side: joint for side, joint in joints.items() if joint is not None and TASKS[result.task].modality == "CT"}
    contrast = {side: _contrast(scan, masks, side, joint) for side, joint in in_ct.items()}
    is_flagged = any(shoulder.has_flag(CONTRAST) for shoulder in result.shoulders.values())  # by enhanced muscle
    if is_flagged or INTRAVENOUS in contrast.values():  # it reaches both arms
        contrast = {side: ARTHROGRAM if contrast.get(side) == ARTHROGRAM else INTRAVENOUS for side in joints}
    arms = {side: _arm_position(masks, side, joint) for side, joint in in_ct.items()}
    return {side: Acquisition(thickness[side], contrast.get(side), arms.get(side)) for side in joints}


def _contrast(scan: Scan, masks: Segmentation, side: str, joint: np.ndarray) -> str | None:
    raised = {flag.type for flag in checks.density_flags(scan, masks, side, joint)}
    if METAL in raised:  # its streaks look like contrast
        return None
    if FILLED_JOINT in raised:
        return ARTHROGRAM
    bones = [masks.volume(name) for name in masks.segments if is_kind(name, "bone")]
    return INTRAVENOUS if surroundings(scan.volume, bones, joint, side).enhanced else NO_CONTRAST


def _arm_position(masks: Segmentation, side: str, joint: np.ndarray) -> str | None:
    points = checks.sparse_points(masks, f"humerus_{side}")
    if not (is_head := lengths(points - joint) < _HEAD_MM).any():
        return None
    offsets = points - points[is_head].mean(axis=0)
    shaft = offsets[(lengths(offsets) > _SHAFT_MM[0]) & (lengths(offsets) < _SHAFT_MM[1])]
    if len(shaft) < _LEAST_SHAFT_POINTS:
        return None
    return "raised" if degrees_between(shaft.mean(axis=0), _CAUDAL) > RAISED_ARM else "down"
