"""What an annotator does. Later checks go on from what earlier ones leave; the last one ends in a kill."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pydicom
import slicer

sys.path.insert(0, str(Path(__file__).parent))

from driving import WORK, answer, enter, pause, run_checks, screenshot, settle, stroke, succeed, until

from shoulderkit.viewer import views
from shoulderkit.viewer.scene import masks, nodes, volumes
from shoulderkit.viewer.widgets import parts

PROJECT, HUMERUS = WORK / "project", "humerus_right"


def opened():
    panel = enter("ShoulderSegment")
    return panel, panel.worklist, panel.worklist.ui


def versions(case):
    return [json.loads(path.read_bytes()) for path in sorted(PROJECT.glob(f"cases/{case}-*/versions/0*/version.json"))]


def voxels(panel):
    return slicer.util.arrayFromSegmentBinaryLabelmap(masks.segmentation_of(panel.volume), HUMERUS, panel.volume) > 0


def erase(panel, place=0.5):
    inside = np.argwhere(voxels(panel))
    stroke(panel, "Erase", HUMERUS, volumes.grid_of(panel.volume).to_lps(inside[int(place * len(inside))]))
    assert voxels(panel).sum() < len(inside)


def click(panel, button):
    assert button.enabled and button.visible
    button.click()
    settle(panel)


def check_dicom_seg_refers_to_the_opened_series_or_asks():
    panel = enter("ShoulderSegment")
    panel.controller.open_folder(WORK / "one")
    succeed(panel)
    panel.controller.apply()
    succeed(panel)
    parts.choose_new_file = lambda title, name: str(WORK / name)
    panel.export.seg.trigger()
    succeed(panel)
    screenshot("dicom seg")
    seg = pydicom.dcmread(WORK / "shoulder.dcm")
    assert (seg.SeriesNumber, seg.SegmentSequence[0].SegmentAlgorithmType) == (1002, "AUTOMATIC")
    assert (
        seg.pixel_array[
            [
                f.SegmentIdentificationSequence[0].ReferencedSegmentNumber == 1
                for f in seg.PerFrameFunctionalGroupsSequence
            ]
        ].sum()
        == voxels(panel).sum()
    )
    panel.session.sources.clear()
    parts.choose_folder, parts.choose_new_file = lambda title: str(WORK / "other"), lambda *_: str(WORK / "wrong.dcm")
    panel.export.seg.trigger()
    answer(panel.activity.question, "Cancel")
    succeed(panel)
    assert not (WORK / "wrong.dcm").exists()
    slicer.mrmlScene.Clear()


def check_a_new_project_takes_scans_and_opens_the_least_certain():
    panel, worklist, ui = opened()
    ui.section.collapsed, ui.author.text = False, "Zoë"
    parts.choose_folder = lambda title: str(WORK / "one")
    click(panel, ui.open)
    assert "not a labelling project" in ui.message.text
    screenshot("no project")
    parts.choose_folder = lambda title: str(PROJECT)
    click(panel, ui.new)
    parts.choose_file = lambda title: str(WORK / "cases.csv")
    ui.add_table.click()
    until(lambda: "Predicting" in ui.preparing.bar.format)
    screenshot("predicting")
    succeed(panel)
    until(lambda: worklist.labelling.ahead)
    doubts = {item.name: item.uncertainty for item in worklist.labelling.standing.items if item.split == "train"}
    assert len(doubts) == ui.cases.topLevelItemCount - 1 == 3 and doubts[worklist.labelling.current.name] == max(
        doubts.values()
    )
    assert views.shown_scan() is panel.volume and voxels(panel).any() and not any(map(versions, doubts))
    screenshot("first case")


def check_an_edit_is_saved_and_one_key_confirms_and_goes_on():
    panel, worklist, _ = opened()
    first, second = worklist.labelling.current.name, worklist.labelling.ahead.name
    erase(panel)
    assert versions(first)[-1]["autosaved"] and versions(first)[-1]["author"] == "Zoë"
    np.savez(WORK / "confirmed.npz", case=first, humerus=voxels(panel))
    subprocess.run(["xdotool", "key", "c"], check=True, env=slicer.util.startupEnvironment())
    start = time.perf_counter()
    until(lambda: second in views.shown_scan().GetName(), seconds=30, step=0.01)
    print(f"From the key to the next case: {time.perf_counter() - start:.2f} s")
    succeed(panel)
    last = versions(first)[-1]
    assert set(last["states"].values()) == {"confirmed"} and last["correction"] > 0 and last["seconds"] > 0
    assert len(slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")) == 1
    assert all(owner is panel.volume for _, owner, _ in nodes.all_owned(slicer.mrmlScene))


def check_structures_have_their_own_states():
    panel, worklist, ui = opened()
    case = worklist.labelling.current.name
    segments = masks.segmentation_of(panel.volume).GetSegmentation()
    unnamed = segments.AddEmptySegment()
    click(panel, ui.confirm)
    assert "cannot keep the segment" in ui.message.text and worklist.labelling.current.name == case
    segments.RemoveSegment(unnamed)
    settle(panel)
    ui.structure.setCurrentText("clavicle_right")
    ui.state.setCurrentText("is excluded")
    click(panel, ui.mark)
    assert "reason" in ui.message.text and "excluded" not in str(versions(case))
    ui.reason.text = "cut off"
    click(panel, ui.mark)
    assert "clavicle_right excluded (cut off)" in ui.case.text
    screenshot("excluded")
    click(panel, ui.confirm)
    assert list(versions(case)[-1]["states"].values()) == ["confirmed", "confirmed", "excluded"]


def check_a_case_can_be_drawn_from_blank_and_apply_does_not_fill_it():
    panel, worklist, ui = opened()
    case = worklist.labelling.current.name
    click(panel, ui.skip)
    assert "No other draft" in ui.message.text and not ui.confirm.enabled
    ui.blank.checked = True
    click(panel, ui.skip)
    click(panel, panel.activity.apply)
    screenshot("blank")
    assert worklist.labelling.current.name == case and not voxels(panel).any()
    click(panel, ui.confirm)
    assert "no mask yet" in ui.message.text
    click(panel, ui.skip)
    ui.blank.checked = False
    ui.cases.itemDoubleClicked(ui.cases.topLevelItem(0), 0)
    settle(panel)
    click(panel, ui.confirm)
    assert versions(case)[-1]["origin"].startswith("model")


def check_retraining_outside_slicer_is_cancelled_and_resumed():
    panel, worklist, ui = opened()
    ui.python.currentPath = str(WORK / "nothing")
    click(panel, ui.retrain)
    assert "Choose the program" in ui.message.text
    ui.python.currentPath = os.environ["SHOULDER_TEST_PYTHON"]
    ui.retrain.click()
    until(lambda: ui.training.bar.format.startswith("step") or not worklist.training.running)
    worklist.open_case("a")
    settle(panel)
    screenshot("retraining")
    assert worklist.training.running and worklist.labelling.current.name == "a", ui.message.text
    click(panel, ui.training.cancel)
    until(lambda: ui.retrain.text == "Resume retraining")
    plan = PROJECT / "rounds" / "001" / "plan.json"
    plan.write_text(json.dumps(json.loads(plan.read_bytes()) | {"steps": 1, "network": "fine"}))  # for a short test
    ui.retrain.click()
    until(lambda: not worklist.training.running)
    until(lambda: "Round 1" in ui.outlook.text, seconds=30)
    ui.python.currentPath = ""
    shown = []
    parts.open_file = shown.append
    click(panel, ui.chart)
    screenshot("retrained")
    assert "<figure" in shown[0].read_text(encoding="utf-8")


def check_a_save_that_comes_second_overwrites_nothing():
    panel, worklist, ui = opened()
    (folder,) = PROJECT.glob("cases/a-*/versions")
    newest = max(folder.glob("0*"))
    theirs = folder / f"{int(newest.name) + 1:04}"
    theirs.mkdir()
    (theirs / "mask.seg.nrrd").write_bytes((newest / "mask.seg.nrrd").read_bytes())
    (theirs / "version.json").write_text(json.dumps(versions("a")[-1] | {"number": int(theirs.name), "author": "Bo"}))
    erase(panel, 0.7)
    assert "Bo saved case a" in ui.message.text and versions("a")[-1]["author"] == "Bo"
    assert list(PROJECT.glob("cases/a-*/conflict-*/mask.seg.nrrd")) and worklist.labelling.current is None


def check_closing_the_scene_saves_the_last_stroke():
    panel, worklist, ui = opened()
    worklist.open_case("b")
    succeed(panel)
    before, node = len(versions("b")), masks.segmentation_of(panel.volume)
    slicer.util.updateSegmentBinaryLabelmapFromArray(
        np.roll(voxels(panel), 1, 1).astype(np.uint8), node, HUMERUS, panel.volume
    )
    slicer.mrmlScene.Clear()
    assert len(versions("b")) == before + 1 and versions("b")[-1]["states"][HUMERUS] == "draft"
    assert not list(PROJECT.glob("cases/*/open-*"))
    click(panel, ui.close)
    other = enter("DeltoidQuant")
    other.worklist.open(PROJECT)
    settle(other)
    assert "labels bones" in other.worklist.ui.message.text


def check_a_project_opens_at_the_unfinished_case():
    panel, worklist, _ = opened()
    worklist.open(PROJECT)
    succeed(panel)
    assert worklist.labelling.current.name == "b"
    erase(panel, 0.9)
    np.savez(WORK / "killed.npz", humerus=voxels(panel))


run_checks(globals())
pause()
os.kill(os.getpid(), signal.SIGKILL)
