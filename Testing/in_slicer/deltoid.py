"""DeltoidQuant, through its panel. Later checks go on from the scene that earlier ones leave."""

import json
import sys
from pathlib import Path

import numpy as np
import slicer

sys.path.insert(0, str(Path(__file__).parent))

from driving import (
    WORK,
    answer,
    choose_row,
    click,
    enter,
    pause,
    run_checks,
    screenshot,
    settle,
    stroke,
    succeed,
    table,
)

from DeltoidQuant import DeltoidQuantLogic
from shoulderkit.structures import TISSUE_WINDOW
from shoulderkit.viewer.scene import masks, results, volumes
from shoulderkit.viewer.tasks import sample

DELTOID, SUPRASPINATUS, HUMERUS = "deltoid_right", "supraspinatus_right", "humerus_right"


def mask(panel, name=DELTOID):
    return slicer.util.arrayFromSegmentBinaryLabelmap(masks.segmentation_of(panel.volume), name, panel.volume) > 0


def overlay():
    return slicer.app.layoutManager().sliceWidget("Red").sliceLogic().GetLabelLayer().GetVolumeNode()


def check_a_script_gets_the_command_lines_numbers():
    logic = DeltoidQuantLogic()
    logic.install()
    found = logic.process(sample.load_demo(sample.DELTOID)).to_json()
    expected = json.loads((WORK / "muscle" / "result.json").read_text())
    assert (found["shoulders"], found["models"]) == (expected["shoulders"], expected["models"])


def check_the_muscle_is_added_to_corrected_bones():
    slicer.mrmlScene.Clear()
    sample.load_demo(sample.DELTOID)
    panel = enter("ShoulderSegment")
    succeed(panel)
    panel.controller.apply()
    succeed(panel)
    before = mask(panel, HUMERUS)
    voxels = volumes.grid_of(panel.volume).to_lps(np.argwhere(before))
    stroke(panel, "Erase", HUMERUS, voxels[len(voxels) // 10])
    corrected = mask(panel, HUMERUS)
    assert corrected.sum() < before.sum()

    panel = enter("DeltoidQuant")
    settle(panel)
    assert not panel.activity.message.text and not panel.ui.resultsSection.visible
    panel.controller.apply()
    succeed(panel)
    screenshot("deltoid")
    assert np.array_equal(mask(panel, HUMERUS), corrected) and mask(panel).any()
    assert set(panel.controller.result.models) == {"bones", "deltoid"}
    assert abs(float(table(panel)["Fatty infiltration"].removesuffix("%")) - 11) < 4
    assert panel.plots.choice.count == 2 and panel.volume.GetDisplayNode().GetWindowLevelMin() == TISSUE_WINDOW[0]


def check_the_fat_overlay_lies_on_fat_and_can_be_switched_off():
    panel = enter("DeltoidQuant")
    places = volumes.grid_of(overlay()).to_lps(np.argwhere(slicer.util.arrayFromVolume(overlay()) > 80))
    voxels = tuple(np.rint(volumes.grid_of(panel.volume).to_index(places)).astype(int).T)
    assert mask(panel)[voxels].all() and slicer.util.arrayFromVolume(panel.volume)[voxels].mean() < -50
    for wanted in (False, True):
        panel.ui.fat.checked = wanted
        succeed(panel)
        assert (overlay() is not None) == wanted
    panel.pictures.explain("right", "fatty_infiltration")
    succeed(panel)
    screenshot("deltoid fat")


def check_a_stroke_changes_the_numbers_and_spares_the_bone():
    panel = enter("DeltoidQuant")
    panel.ui.correctionSection.collapsed = False
    assert panel.correction.editor.currentSegmentID() == DELTOID
    grid, model, bone = volumes.grid_of(panel.volume), mask(panel), mask(panel, HUMERUS)
    voxels = grid.to_lps(np.argwhere(bone))
    level = voxels[np.abs(voxels[:, 2] - voxels[:, 2].max() + 50) < 1]
    stroke(panel, "Paint", DELTOID, level[level[:, 0].argmax()])
    painted = mask(panel)
    assert painted.sum() > model.sum() and np.array_equal(mask(panel, HUMERUS), bone)
    stroke(panel, "Erase", DELTOID, np.array(panel.controller.result.shoulders["right"].landmarks["deltoid_center"]))
    screenshot("deltoid corrected")
    edited, content = mask(panel), results.content(panel.volume, "deltoid")["shoulders"]["right"]
    assert edited.sum() < painted.sum()
    assert content["measurements"]["deltoid_volume"]["value"] == round(edited.sum() * grid.voxel_ml, 2)
    panel.ui.correctionSection.collapsed = True


def check_each_module_replaces_only_its_own_masks():
    edited = mask(enter("DeltoidQuant"))
    panel = enter("ShoulderSegment")
    succeed(panel)
    assert overlay() is None
    panel.controller.apply()
    answer(panel.activity.question, "Replace them")
    succeed(panel)
    assert np.array_equal(mask(panel), edited)
    panel = enter("DeltoidQuant")
    succeed(panel)
    for reply, kept in (("Keep my corrections", True), ("Replace them", False)):
        panel.controller.apply()
        answer(panel.activity.question, reply)
        succeed(panel)
        assert np.array_equal(mask(panel), edited) == kept


def check_the_cohort_and_the_export():
    panel = enter("DeltoidQuant")
    (WORK / "cohort.csv").write_text("sex,band,mean,SD,n,source\nm,70 to 79,400,80,20,Ours\n")
    panel.ui.age.value, panel.ui.sex.currentIndex, panel.ui.reference.currentPath = 74, 2, str(WORK / "cohort.csv")
    succeed(panel)
    shown = table(panel)
    assert abs(float(shown["Normalised volume"]) - float(shown["Deltoid volume"].split()[0]) / 400) < 0.01
    panel.logic.export(panel.volume, WORK / "muscle in slicer")
    assert "Volume percentile" in (WORK / "muscle in slicer" / "report.html").read_text(encoding="utf-8")
    assert slicer.util.saveScene(str(WORK / "muscle.mrb"))
    slicer.mrmlScene.Clear()
    sample.load_demo(sample.DELTOID)
    pause(0.5)
    succeed(panel)
    assert (panel.ui.age.value, panel.ui.sex.currentIndex) == (0, 0)
    slicer.mrmlScene.Clear()
    slicer.util.loadScene(str(WORK / "muscle.mrb"))
    succeed(panel)
    assert table(panel) == shown and panel.ui.age.value == 74


def open_tab(panel, index):
    click(panel.tabs, panel.tabs.tabRect(index).center())
    succeed(panel)


def check_one_apply_also_gives_the_cuff_which_follows_a_stroke():
    slicer.mrmlScene.Clear()
    sample.load_demo(sample.DELTOID)
    panel = enter("DeltoidQuant")
    succeed(panel)
    panel.controller.apply()
    succeed(panel)
    open_tab(panel, 1)
    choose_row(panel, "tangent_sign")
    succeed(panel)
    screenshot("cuff")
    assert panel.pictures.construction.title == "Y view" and table(panel)["Tangent sign"] in ("negative", "positive")
    model, centre = mask(panel, SUPRASPINATUS), panel.controller.result.shoulders["right"].landmarks
    stroke(panel, "Erase", SUPRASPINATUS, np.array(centre["supraspinatus_center"]))
    edited, numbers = mask(panel, SUPRASPINATUS), panel.controller.content["shoulders"]["right"]["measurements"]
    assert edited.sum() < model.sum()
    assert numbers["supraspinatus_volume"]["value"] == round(edited.sum() * volumes.grid_of(panel.volume).voxel_ml, 2)
    panel.ui.correctionSection.collapsed = True


def check_a_grade_outlasts_apply_and_a_scene_and_stays_with_its_patient():
    panel = enter("DeltoidQuant")
    panel.grades["subscapularis"].activated(2)
    succeed(panel)
    panel.controller.apply()
    answer(panel.activity.question, "Replace them")
    succeed(panel)
    assert table(panel)["Subscapularis Goutallier"] == "3-4 (manual)"
    assert slicer.util.saveScene(str(WORK / "cuff.mrb"))
    sample.load_demo(sample.DELTOID)
    pause(0.5)
    succeed(panel)
    panel.controller.apply()
    succeed(panel)
    assert "manual" not in table(panel)["Subscapularis Goutallier"] and panel.grades["subscapularis"].currentIndex == 0
    slicer.mrmlScene.Clear()
    slicer.util.loadScene(str(WORK / "cuff.mrb"))
    succeed(panel)
    assert (
        table(panel)["Subscapularis Goutallier"] == "3-4 (manual)" and panel.grades["subscapularis"].currentIndex == 2
    )
    open_tab(panel, 0)
    assert "Deltoid volume" in table(panel) and not panel.ui.gradesSection.visible


run_checks(globals())
