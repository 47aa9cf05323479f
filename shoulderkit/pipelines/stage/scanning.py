"""What Hounsfield units depend on besides the bone: the tube's voltage, and contrast in the blood."""

import numpy as np

from shoulderkit.pipelines.muscles.contrast import surroundings
from shoulderkit.pipelines.stage.definitions import ENHANCED
from shoulderkit.result import Result
from shoulderkit.structures import is_kind


def note_scanning(result: Result) -> None:
    scan, masks = result.scan, result.segmentation
    shoulders = {
        side: shoulder
        for side, shoulder in result.shoulders.items()
        if any(map(ENHANCED.affects, shoulder.measurements))
    }
    if scan is None or masks is None or not shoulders:
        return
    voltage = f"{scan.kilovolts:g} kV" if scan.kilovolts else "a tube voltage that the file does not give"
    result.notes.append(f"Bone density is in plain Hounsfield units, at {voltage}. Lower voltages read higher.")
    bones = [masks.volume(name) for name in masks.segments if is_kind(name, "bone")]
    joints = {side: shoulder.landmarks.get("joint_center") for side, shoulder in shoulders.items()}
    if any(surroundings(scan.volume, bones, np.array(at), side).enhanced for side, at in joints.items() if at):
        for shoulder in shoulders.values():  # it reaches both arms
            shoulder.flags.append(ENHANCED())
