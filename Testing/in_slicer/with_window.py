"""What a surgeon does, through the panels. Later checks go on from the scene that earlier ones leave."""

import json
import os
import signal
import sys
from pathlib import Path

import numpy as np
import qt
import slicer

sys.path.insert(0, str(Path(__file__).parent))

from driving import (
    WORK,
    answer,
    choose_row,
    drag,
    enter,
    pause,
    pick,
    run_checks,
    screenshot,
    settle,
    stroke,
    succeed,
    table,
    until,
)

from shoulderkit.imaging.frames import RAS_TO_LPS
from shoulderkit.imaging.volume import apply_affine
from shoulderkit.report.rows import OTHER
from shoulderkit.viewer import application, views
from shoulderkit.viewer.scene import landmarks, masks, nodes, results, volumes
from shoulderkit.viewer.tasks import sample
from shoulderkit.viewer.widgets import parts

HUMERUS, SCAPULA = "humerus_right", "scapula_right"


def mask(panel, name=HUMERUS, node=None):
    node = node or masks.segmentation_of(panel.volume)
    return slicer.util.arrayFromSegmentBinaryLabelmap(node, name, panel.volume) > 0


def content(panel):
    return results.content(panel.volume, panel.workflow.task)["shoulders"]["right"]


def open_scan(panel):
    slicer.mrmlScene.Clear()
    panel.controller.open_folder(WORK / "one")
    succeed(panel)


def shaft(panel, height=40):
    """A point on the front of the humerus, far below the joint."""
    voxels = volumes.grid_of(panel.volume).to_lps(np.argwhere(mask(panel)))
    low = voxels[np.abs(voxels[:, 2] - voxels[:, 2].min() - height) < 0.6]
    return low[low[:, 1].argmin()]


def check_first_use_asks_and_a_failure_is_a_plain_message():
    session, panel = application.session(), enter("ShoulderSegment")
    home, choose = session.packages, parts.choose_folder
    try:
        session.packages, parts.choose_folder = WORK / "no packages", lambda title: str(WORK)
        panel.controller.open_folder(WORK / "one")
        until(lambda: panel.activity.question.text)
        assert "openvino" in panel.activity.question.text and "MB" in panel.activity.question.text
        screenshot("first use")
        panel.activity.cancel.click()
        assert not panel.activity.question.text and not session.packages.exists()
        panel.controller.open_folder(WORK / "one")
        answer(panel.activity.question, "Use a folder of wheels…")
        settle(panel)
        assert "holds no wheel of" in panel.activity.message.text
    finally:
        session.packages, parts.choose_folder = home, choose
    panel.controller.open_folder(WORK / "one")
    pause(0.5)
    if panel.activity.question.text:
        answer(panel.activity.question, "Download and install")
    succeed(panel)
    assert "CPU" in panel.readiness.widget.text and "GB free" in panel.readiness.widget.text


def check_the_chooser_never_guesses_a_patient():
    panel = enter("ShoulderSegment")
    before = panel.volume
    panel.controller.open_folder(WORK / "cd")
    until(slicer.app.activeModalWidget)
    dialog = slicer.app.activeModalWidget()
    tree, buttons = dialog.findChild(qt.QTreeWidget), dialog.findChild(qt.QDialogButtonBox)
    assert tree.topLevelItemCount == 2 and not buttons.button(buttons.Open).enabled
    screenshot("chooser", dialog)
    tree.setCurrentItem(tree.topLevelItem(0).child(0).child(0))
    buttons.button(buttons.Open).click()
    succeed(panel)
    assert panel.volume is not before and panel.banner.patient.widget.currentText.count("<b>Other")


def check_the_whole_flow():
    panel = enter("ShoulderSegment")
    open_scan(panel)
    assert "Plantedname" in panel.banner.patient.widget.currentText
    panel.activity.apply.click()
    succeed(panel)
    screenshot("applied")
    for name, expected in np.load(WORK / "expected.npz").items():
        assert np.array_equal(mask(panel, name), expected), name
    assert content(panel) == json.loads((WORK / "cli" / "result.json").read_text())["shoulders"]["right"]
    model, shown = mask(panel), table(panel)

    stroke(panel, "Paint", HUMERUS, shaft(panel))
    screenshot("corrected")
    edited = mask(panel)
    assert edited.sum() > model.sum()
    grown = content(panel)["measurements"]["humerus_volume"]["value"]
    assert grown == round(edited.sum() * volumes.grid_of(panel.volume).voxel_ml, 2)
    assert table(panel)["Scapula volume"] == shown["Scapula volume"]
    assert np.array_equal(mask(panel, node=nodes.find(panel.volume, masks.ORIGINAL)), model)

    pick(panel.banner.side, "right")
    succeed(panel)
    shown = table(panel)
    assert slicer.util.saveScene(str(WORK / "scène.mrb"))
    slicer.mrmlScene.Clear()
    settle(panel)
    assert panel.volume is None and not panel.ui.resultsSection.visible and panel.banner.side.widget.currentIndex == 0
    slicer.util.loadScene(str(WORK / "scène.mrb"))
    until(lambda: panel.volume)
    assert table(panel) == shown and panel.banner.side.widget.currentIndex == 1
    succeed(panel)
    assert table(panel) == shown and np.array_equal(mask(panel), edited) and not panel.activity.offer.text

    panel.activity.apply.click()
    until(lambda: panel.activity.question.text)
    screenshot("question")
    answer(panel.activity.question, "Keep my corrections")
    succeed(panel)
    assert np.array_equal(mask(panel), edited)

    panel.export.case.text = "A/1"
    panel.export.to_folder(WORK / "export")
    succeed(panel)
    screenshot("exported")
    np.savez(WORK / "edited.npz", humerus=edited)


def check_corrections_are_offered_back_and_replaced_only_when_asked():
    panel = enter("ShoulderSegment")
    open_scan(panel)
    screenshot("offer")
    answer(panel.activity.offer, "Restore them")
    succeed(panel)
    assert np.array_equal(mask(panel), np.load(WORK / "edited.npz")["humerus"])
    panel.activity.apply.click()
    answer(panel.activity.question, "Replace them")
    succeed(panel)
    assert np.array_equal(mask(panel), np.load(WORK / "expected.npz")[HUMERUS])
    assert not any(panel.session.autosaves.iterdir())


def check_the_brush_keeps_to_its_hounsfield_limit():
    panel = enter("ShoulderSegment")
    panel.ui.correctionSection.collapsed = False
    hounsfield, before, point = volumes.array_of(panel.volume), mask(panel), shaft(panel)
    stroke(panel, "Paint", HUMERUS, point)
    swollen = mask(panel)
    assert hounsfield[swollen & ~before].min() < 150
    panel.correction.limited.checked = True
    stroke(panel, "Erase", HUMERUS, point)
    trimmed = mask(panel)
    assert hounsfield[swollen & ~trimmed].max() <= 150
    stroke(panel, "Paint", SCAPULA, point)
    assert hounsfield[trimmed & ~mask(panel)].min() >= 150
    panel.correction.limited.checked = False


def check_one_click_gives_a_piece_to_another_bone():
    panel = enter("ShoulderSegment")
    scapula = np.load(WORK / "expected.npz")[SCAPULA]
    stray = mask(panel, SCAPULA) & ~scapula
    points = volumes.grid_of(panel.volume).to_lps(np.argwhere(stray))
    panel.correction.editor.setCurrentSegmentID(HUMERUS)
    panel.correction.piece.click()
    drag(points[len(points) // 2])
    succeed(panel)
    assert mask(panel)[stray].mean() > 0.8 and np.array_equal(mask(panel, SCAPULA) & scapula, scapula)
    assert not slicer.util.getNodesByClass("vtkMRMLMarkupsFiducialNode") and not panel.correction.piece.checked
    panel.correction.editor.undo()
    succeed(panel)
    assert mask(panel, SCAPULA)[stray].all() and not mask(panel)[stray].any()


def check_unsure_places_are_visited():
    panel = enter("ShoulderSegment")
    places = [[1.0, 2.0, 3.0], [-10.0, 5.0, 20.0]]
    masks.set_uncertain(panel.volume, apply_affine(places, RAS_TO_LPS))
    panel.changed()
    settle(panel)
    for place in [*places, places[0]]:
        panel.correction.next_doubt.click()
        red = slicer.app.layoutManager().sliceWidget("Red").mrmlSliceNode()
        assert np.allclose(nodes.from_vtk(red.GetSliceToRAS())[:3, 3], place, atol=1.5)


def check_staging_shares_the_masks_and_shows_every_construction():
    edited = mask(enter("ShoulderSegment"))
    panel = enter("ArthroStage")
    panel.activity.apply.click()
    succeed(panel)
    screenshot("staged")
    assert np.array_equal(mask(panel), edited) and len(slicer.util.getNodesByClass("vtkMRMLSegmentationNode")) == 2
    assert table(panel)["Glenoid version"].endswith("° retroversion") and "Implant" not in table(panel)
    assert all(
        why in panel.numbers.remarks.text.replace("&#x27;", "'")
        for name, why in content(panel)["missing"].items()
        if name != "implant"
    )
    for row in panel.numbers.rows:
        if row.name in content(panel)["measurements"] and row.group != OTHER and not row.is_grade:
            choose_row(panel, row)
            succeed(panel)
            assert row.name in panel.pictures.construction.explains
            drawn = [
                node for node in nodes.by_role(panel.volume, "construction.").values() if node.IsA("vtkMRMLModelNode")
            ]
            assert any(node.GetDisplayVisibility() for node in drawn)
    enter("ShoulderSegment")
    assert not any(node.GetDisplayVisibility() for node in drawn)


def check_probabilities_are_folded_away_and_only_there_when_given():
    panel = enter("ArthroStage")
    succeed(panel)
    shown = results.content(panel.volume, "stage")
    assert panel.ui.networkSection.visible and panel.ui.networkSection.collapsed
    panel.ui.networkSection.collapsed, panel.ui.resultsSection.collapsed = False, True
    screenshot("probabilities")
    grade, share = next(iter(next(iter(content(panel)["probabilities"].values())).items()))
    assert f"{grade} {share:.0%}" in panel.ui.probabilities.text and panel.ui.networkCaveat.visible
    panel.ui.networkSection.collapsed, panel.ui.resultsSection.collapsed = True, False
    del shown["shoulders"]["right"]["probabilities"]
    panel.show_content(shown)
    assert not panel.ui.networkSection.visible


def check_a_dragged_landmark_and_a_walch_type_survive():
    panel = enter("ArthroStage")
    succeed(panel)
    panel.pictures.explain("right", "glenoid_version")
    succeed(panel)
    before = content(panel)
    start = np.array(before["landmarks"]["trigonum_spinae"])
    views.along_voxels(panel.volume)
    views.centre_slices(start)
    drag(start, start + np.array([0, 2, 0]), start + np.array([0, 4, 0]))
    panel.ui.walch.activated(4)
    succeed(panel)
    screenshot("dragged")
    dragged = content(panel)
    version, automatic = (one["measurements"]["glenoid_version"]["value"] for one in (dragged, before))
    assert dragged["manual"] == ["trigonum_spinae"] and abs(version - automatic) > 0.3

    def require_kept():
        now = content(panel)
        assert now["manual"] == ["trigonum_spinae"] and table(panel)["Walch type"] == "B2 (manual)"
        assert np.allclose(now["landmarks"]["trigonum_spinae"], dragged["landmarks"]["trigonum_spinae"], atol=0.02)
        assert abs(now["measurements"]["glenoid_version"]["value"] - version) < 0.05
        points = landmarks.lists(panel.volume, "stage")["right"]
        assert points.GetNthControlPointLabel(landmarks.indices(points)["trigonum_spinae"]).endswith("(manual)")

    stroke(panel, "Erase", HUMERUS, shaft(panel, 30))  # clear of what earlier checks gave to the scapula
    assert content(panel)["measurements"]["humerus_volume"] != before["measurements"]["humerus_volume"]
    require_kept()
    panel.activity.apply.click()
    succeed(panel)
    require_kept()
    assert slicer.util.saveScene(str(WORK / "staged.mrb"))
    slicer.mrmlScene.Clear()
    slicer.util.loadScene(str(WORK / "staged.mrb"))
    succeed(panel)
    require_kept()
    panel.ui.resetLandmarks.click()
    succeed(panel)
    assert content(panel)["manual"] == [] and content(panel)["measurements"]["glenoid_version"]["value"] == automatic


def check_cancel_a_crash_and_closing_the_scene_are_harmless():
    panel, worker = enter("ShoulderSegment"), application.session().worker
    slicer.mrmlScene.Clear()
    sample.load_demo()
    succeed(panel)
    count = slicer.mrmlScene.GetNumberOfNodes()
    for stop in (panel.activity.cancel.click, lambda: os.kill(worker.pid, signal.SIGTERM), slicer.mrmlScene.Clear):
        assert slicer.mrmlScene.GetNumberOfNodes() == count
        panel.activity.apply.click()
        until(lambda: worker.pid and panel.activity.bar.value > 2)
        stop()
        settle(panel)
        assert not slicer.util.getNodesByClass("vtkMRMLSegmentationNode") and panel.activity.apply.visible
        assert ("stopped unexpectedly" in panel.activity.message.text) == (stop.__name__ == "<lambda>")
    sample.load_demo()
    succeed(panel)
    panel.activity.apply.click()
    succeed(panel)
    assert "simulated" in panel.numbers.remarks.text


def check_an_edit_just_before_the_scene_closes_is_saved():
    panel = enter("ShoulderSegment")
    masks.segmentation_of(panel.volume).GetSegmentation().RemoveSegment(HUMERUS)
    slicer.mrmlScene.Clear()
    sample.load_demo()
    succeed(panel)
    answer(panel.activity.offer, "Restore them")
    succeed(panel)
    assert table(panel).get("Humerus volume", "–") == "–" != table(panel)["Scapula volume"]


def check_an_added_scene_never_gets_the_name_of_a_removed_patient():
    panel = enter("ShoulderSegment")
    open_scan(panel)
    known = panel.volume.GetID()
    slicer.mrmlScene.RemoveNode(panel.volume)
    saved = f'<MRML version="Slicer4"><Volume id="{known}" name="Another"></Volume></MRML>'
    (WORK / "added.mrml").write_text(saved)
    slicer.mrmlScene.SetURL(str(WORK / "added.mrml"))
    slicer.mrmlScene.Import()
    slicer.util.updateVolumeFromArray(added := slicer.mrmlScene.GetNodeByID(known), np.zeros((5, 5, 5), np.int16))
    settle(panel)
    assert panel.volume is added and panel.banner.patient.widget.currentText.endswith(" · Another")
    slicer.mrmlScene.Clear()


def check_a_refusal_is_a_plain_message():
    panel = enter("ShoulderSegment")
    slicer.util.setSliceViewerLayers(
        background=slicer.util.addVolumeFromArray(np.zeros((20, 20, 20), np.int16), np.diag([2.0, 2, 2, 1]))
    )
    succeed(panel)
    assert not any(node.GetDisplayVisibility() for node in slicer.util.getNodesByClass("vtkMRMLSegmentationNode"))
    panel.activity.apply.click()
    settle(panel)
    screenshot("refused")
    assert "Hounsfield" in panel.activity.message.text


def check_the_samples_load():
    loaded = {one.sampleName: one.customDownloader(one) for one in slicer.modules.sampleDataSources["Shoulder"]}
    assert all(loaded[name].GetName().startswith(name) for name in (sample.BONES, sample.DELTOID))
    worker = application.session().worker
    (WORK / "worker.json").write_text(json.dumps({"pid": worker.pid, "folder": str(worker.folder)}))


run_checks(globals())
