"""What a surgeon does with a radiograph. Later checks go on from what earlier ones leave."""

import gc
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
    drag,
    enter,
    pick,
    run_checks,
    screenshot,
    settle,
    stroke,
    succeed,
    table,
    until,
)

from RadiographAngles import RadiographAnglesLogic, RadiographAnglesTest
from shoulderkit.viewer import layouts, views
from shoulderkit.viewer.scene import landmarks, masks, nodes, results, volumes
from shoulderkit.viewer.widgets import parts

FILMS, CSA, ANGLE = WORK / "films", "Critical shoulder angle", "critical_shoulder_angle"


def opened(name, apply=True):
    panel = enter("RadiographAngles")
    parts.choose_file = lambda title: str(FILMS / name)
    panel.open_file.click()
    succeed(panel)
    if apply:
        panel.activity.apply.click()
        settle(panel)
    return panel


def shoulder(panel):
    (only,) = results.content(panel.volume, "xray")["shoulders"].values()
    return only


def angle(panel):
    return shoulder(panel)["measurements"][ANGLE]["value"]


def at(panel, pixel):
    return volumes.grid_of(panel.volume).to_lps([0, pixel[1], pixel[0]])


def of_command(name):
    return json.loads((WORK / "measured" / name / "result.json").read_bytes())["shoulders"]


def check_the_sample_passes_the_modules_own_test():
    RadiographAnglesTest().runTest()
    panel = enter("RadiographAngles")
    succeed(panel)
    screenshot("sample")
    assert table(panel)[CSA].endswith(")") and "simulated" in panel.numbers.remarks.text
    assert slicer.app.layoutManager().layout == layouts.ONE_SLICE


def check_every_file_gives_the_commands_result_however_it_is_loaded():
    logic = RadiographAnglesLogic()
    for name in ("inverted.dcm", "turned.jpg", "deep.tif", "plain.png"):
        slicer.mrmlScene.Clear()
        loaded = slicer.util.loadVolume(str(FILMS / name), {"singleFile": True})
        for volume in (loaded, logic.open(FILMS / name), loaded):
            assert logic.process(volume).to_json()["shoulders"] == of_command(name), name
        assert len(slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")) <= (2 if name == "plain.png" else 3)


def check_a_file_that_now_holds_another_picture_lends_nothing():
    slicer.mrmlScene.Clear()
    (file := WORK / "IM0001").write_bytes((FILMS / "plain.png").read_bytes())
    volume = slicer.util.loadVolume(str(FILMS / "plain.png"), {"singleFile": True})
    volume.GetStorageNode().SetFileName(str(file))
    file.write_bytes((FILMS / "other.dcm").read_bytes())
    assert RadiographAnglesLogic().process(volume).to_json()["shoulders"] == of_command("plain.png")


def check_a_colour_picture_dropped_on_slicer_is_measured_upright():
    panel = enter("RadiographAngles")
    slicer.mrmlScene.Clear()
    dropped = slicer.util.loadVolume(str(FILMS / "turned.jpg"), {"singleFile": True})
    succeed(panel)
    assert panel.volume is dropped
    panel.activity.apply.click()
    succeed(panel)
    screenshot("dropped")
    assert (
        views.shown_scan() is panel.volume
        and angle(panel) == of_command("turned.jpg")["unknown"]["measurements"][ANGLE]["value"]
    )


def check_side_and_pixel_size_belong_to_one_picture():
    panel = opened("plain.png")
    assert table(panel)["Acromiohumeral distance"] == "–"
    before = angle(panel)
    pick(panel.side, "left")
    succeed(panel)
    panel.ui.pixelSize.value = 0.35
    succeed(panel)
    assert results.content(panel.volume, "xray")["shoulders"] == of_command("sized") and angle(panel) == before
    panel = opened("deep.tif")
    assert panel.numbers.sides == ["unknown"] and panel.ui.pixelSize.value == 0
    panel = opened("inverted.dcm")
    assert "left" in panel.side.widget.currentText and "Plantedname" in panel.banner.patient.widget.currentText


def check_two_clicks_on_a_marker_give_the_pixel_size():
    panel = opened("plain.png")
    assert table(panel)["Acromiohumeral distance"] == "–"
    x, y = shoulder(panel)["landmarks"]["humeral_head_center"]
    panel.ui.calibrate.click()
    settle(panel)
    panel.ui.markerSize.value = 35
    for pixel, asked in (([x - 40, y + 20], "one of its edges"), ([x + 40, y + 80], "opposite")):
        settle(panel)
        assert asked in panel.prompt.text
        screenshot("marker")
        drag(at(panel, pixel))
    succeed(panel)
    screenshot("calibrated")
    assert abs(panel.ui.pixelSize.value - 0.35) < 0.01 and not panel.ui.markerRow.visible
    assert "mm" in table(panel)["Acromiohumeral distance"]
    assert opened("inverted.dcm").ui.pixelSize.value == 0


def check_the_numbers_follow_a_landmark_while_it_is_dragged():
    panel, seen = enter("RadiographAngles"), []
    before, start = angle(panel), shoulder(panel)["landmarks"]["acromion_lateral"]
    points = panel.workflow.point_list(panel.volume)
    tag = points.AddObserver(points.PointModifiedEvent, lambda *_: seen.append(table(panel)[CSA]), -1)
    points.AddObserver(
        points.PointEndInteractionEvent, lambda *_: (points.RemoveObserver(tag), seen.append(angle(panel)))
    )
    drag(*(at(panel, np.add(start, [step, 0])) for step in (0, 8, 16)))
    succeed(panel)
    screenshot("dragged")
    assert len(set(seen[:-1])) >= 2 and seen[-1] == angle(panel) > before + 3, seen
    assert shoulder(panel)["manual"] == ["acromion_lateral"]
    choose_row(panel, "lateral_acromial_angle")
    succeed(panel)
    screenshot("one angle")
    choose_row(panel, "view_rotation")
    succeed(panel)


def check_a_saved_scene_keeps_it_and_reset_takes_it_back():
    panel = enter("RadiographAngles")
    dragged = shoulder(panel)
    slicer.util.saveScene(str(WORK / "film.mrb"))
    slicer.mrmlScene.Clear()
    slicer.util.loadScene(str(WORK / "film.mrb"))
    succeed(panel)
    assert panel.controller.result and shoulder(panel) == dragged and panel.numbers.sides == ["left"]
    panel.ui.resetLandmarks.click()
    succeed(panel)
    assert shoulder(panel) == of_command("inverted.dcm")["left"]


def check_a_stroke_moves_the_angle_spares_other_masks_and_is_exported():
    panel = opened("plain.png")
    before, found, node = angle(panel), shoulder(panel)["landmarks"], masks.segmentation_of(panel.volume)
    panel.ui.pixelSize.value = 0.35

    def pixels(name):
        return slicer.util.arrayFromSegmentBinaryLabelmap(node, name, panel.volume) > 0

    humerus, acromion = pixels("humerus"), pixels("acromion")
    stroke(panel, "Paint", "acromion", at(panel, np.add(found["acromion_lateral"], [3, 0])), 400)
    stroke(panel, "Paint", "glenoid", at(panel, found["humeral_head_center"]), 400)
    screenshot("corrected")
    assert np.array_equal(pixels("humerus"), humerus) and pixels("acromion").sum() > acromion.sum()
    assert angle(panel) != before
    panel.export.to_folder(WORK / "film export")
    succeed(panel)
    panel.ui.correctionSection.collapsed = True
    (folder,) = (WORK / "film export").iterdir()
    assert json.loads((folder / "result.json").read_bytes()) == results.content(panel.volume, "xray")
    assert "Masks" in (folder / "report.html").read_text(encoding="utf-8")


def check_three_clicks_measure_a_picture_that_the_model_refuses():
    panel = opened("refused.png")
    assert "no shoulder joint" in panel.activity.message.text.lower() or "view" in panel.activity.message.text
    panel.ui.place.click()
    for pixel in ([100, 90], [100, 198], [199, 48]):
        settle(panel)
        assert panel.prompt.text
        drag(at(panel, pixel))
    succeed(panel)
    screenshot("by hand")
    assert "humerus" in panel.prompt.text
    gc.collect()  # which must spare the observer that waits for the click
    answer(panel.prompt, "Skip this one")
    assert "medial" in panel.prompt.text
    answer(panel.prompt, "Done")
    succeed(panel)
    assert abs(angle(panel) - 33.42) < 0.5 and "view check failed" in panel.numbers.flags.text
    assert len(landmarks.indices(panel.workflow.point_list(panel.volume))) == 3
    panel.export.to_folder(WORK / "hand export")
    succeed(panel)
    placed = shoulder(panel)
    slicer.mrmlScene.Clear()
    answer(opened("refused.png", apply=False).activity.offer, "Restore them")
    succeed(panel)
    assert shoulder(panel) == placed
    slicer.util.saveScene(str(WORK / "hand.mrb"))
    slicer.mrmlScene.Clear()
    slicer.util.loadScene(str(WORK / "hand.mrb"))
    succeed(panel)
    assert panel.controller.result and shoulder(panel) == placed


def check_a_cd_offers_each_image_and_ct_modules_leave_them_alone():
    panel = enter("RadiographAngles")
    panel.controller.open_folder(WORK / "film cd")
    until(lambda: slicer.app.activeModalWidget())
    dialog = slicer.app.activeModalWidget()
    screenshot("film chooser", dialog)
    tree = slicer.util.findChildren(dialog, className="QTreeWidget")[0]
    tree.setCurrentItem(tree.topLevelItem(0).child(0).child(1))
    dialog.accept()
    succeed(panel)
    panel.controller.apply()
    succeed(panel)
    film, other = panel.volume, enter("ShoulderSegment")
    succeed(other)
    assert other.volume is None and results.content(film, "xray")
    assert slicer.app.layoutManager().layout != layouts.ONE_SLICE


def check_the_worklist_saves_landmarks_and_adds_none_to_a_blank_case():
    slicer.mrmlScene.Clear()
    panel = enter("RadiographAngles")
    worklist, project = panel.worklist, WORK / "film project"

    def newest(case):
        return json.loads(max(project.glob(f"cases/{case}-*/versions/0*/version.json")).read_bytes())

    worklist.open(project)
    succeed(panel)
    case, proposed = worklist.labelling.current.name, shoulder(panel)["landmarks"]
    assert len(proposed) == 9 and not list(project.glob("cases/*/versions/0*"))
    start = proposed["glenoid_inferior"]
    drag(at(panel, start), at(panel, np.add(start, [0, 10])))
    succeed(panel)
    screenshot("film worklist")
    assert shoulder(panel)["manual"] == ["glenoid_inferior"]
    worklist.ui.blank.checked = True
    worklist.ui.confirm.click()
    settle(panel)
    saved = newest(case)
    assert saved["states"] == dict.fromkeys(["humerus", "glenoid", "acromion", "landmarks"], "confirmed")
    assert np.allclose(saved["landmarks"].pop("glenoid_inferior"), np.add(start, [0, 10]), atol=1)
    assert saved["landmarks"].items() < proposed.items()
    panel.ui.place.click()
    until(lambda: panel.prompt.text)
    drag(at(panel, [300, 260]))
    until(lambda: "inferior" in panel.prompt.text, 60)
    answer(panel.prompt, "Done")
    succeed(panel)
    saved = newest(worklist.labelling.current.name)
    assert saved["origin"] == "blank" and list(saved["landmarks"]) == list(shoulder(panel)["landmarks"]) == [
        "glenoid_superior"
    ]
    worklist.ui.close.click()
    settle(panel)
    assert not nodes.all_owned(slicer.mrmlScene)


run_checks(globals())
