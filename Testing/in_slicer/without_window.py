"""The modules' logic, as a script uses it."""

import contextlib
import json
import sys
from pathlib import Path

import numpy as np
import slicer

sys.path.insert(0, str(Path(__file__).parent))
sys.path.append(str(Path(__file__).parents[1]))

from driving import WORK, run_checks
from manual import blocks, is_for_slicer

import shoulderkit
from ArthroStage import ArthroStageLogic
from shoulderkit.viewer.scene import volumes
from ShoulderSegment import ShoulderSegmentLogic


def require_like_the_command_line(name):
    """Slicer may reorder a file's axes, so the voxels are compared by their places."""
    slicer.mrmlScene.Clear()
    logic, volume = ShoulderSegmentLogic(), slicer.util.loadVolume(str(WORK / f"{name}.nrrd"))
    result, grid = logic.process(volume), volumes.grid_of(volume)
    expected = json.loads((WORK / name / "result.json").read_text())
    assert (result.to_json()["shoulders"], result.models) == (expected["shoulders"], expected["models"])
    for segment, points in np.load(WORK / f"{name}.npz").items():
        shown = slicer.util.arrayFromSegmentBinaryLabelmap(logic.segmentationNode(volume), segment, volume)
        assert shown.sum() == len(points) and shown[tuple(np.rint(grid.to_index(points)).astype(int).T)].all()


def check_the_unpacked_zip_is_what_runs():
    assert Path(shoulderkit.__file__).is_relative_to(WORK) and slicer.util.mainWindow() is None


def check_a_flipped_volume():
    require_like_the_command_line("flipped")


def check_an_oblique_volume():
    require_like_the_command_line("oblique")


def check_staging_equals_the_command_lines():
    slicer.mrmlScene.Clear()
    logic = ArthroStageLogic()
    volume = logic.open(WORK / "one")
    expected = json.loads((WORK / "staged" / "result.json").read_text())
    assert logic.process(volume).to_json() == expected
    logic.export(volume, WORK / "staged in slicer")
    assert json.loads((WORK / "staged in slicer" / "result.json").read_text()) == expected


def check_the_manuals_snippets_run():
    slicer.mrmlScene.Clear()
    names, results = {}, {}
    with contextlib.chdir(WORK / "manual"):
        for snippet in filter(is_for_slicer, blocks("python")):
            exec(snippet.replace("D:/", "CD"), names)
            results[names["result"].task] = names["result"]
    assert results.keys() == {"segment", "stage", "mri", "xray"}
    assert "ct_distance" in results["mri"].shoulders["right"].measurements
    assert results["xray"].shoulders["left"].manual == ["acromion_lateral"]
    assert "normalized_volume" in names["deltoid"].shoulders["right"].measurements
    assert names["cuff"].shoulders["right"].grades["supraspinatus_goutallier"].source == "manual"
    staged = ArthroStageLogic().process(names["volume"])
    assert staged.segmentation.segments["scapula_right"].origin == "confirmed"
    assert staged.shoulders["right"].grades["walch_type"].value == "B2"


run_checks(globals())
