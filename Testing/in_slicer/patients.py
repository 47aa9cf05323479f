"""Two patients in one scene, on a laptop's screen. Later checks go on from what earlier ones leave."""

import re
import shutil
import sys
import zipfile
from pathlib import Path

import numpy as np
import pydicom
import qt
import slicer

sys.path.insert(0, str(Path(__file__).parent))

from dicom_module import load_like_dicom_module
from driving import (
    WORK,
    cell,
    click,
    drag,
    enter,
    export,
    is_on_screen,
    pause,
    pick,
    run_checks,
    same_patient_as,
    screenshot,
    settle,
    stroke,
    succeed,
    table,
    until,
    xdotool,
)

from shoulderkit.imaging.frames import RAS_TO_LPS
from shoulderkit.structures import BONE_WINDOW
from shoulderkit.viewer import views
from shoulderkit.viewer.scene import landmarks, masks, nodes, patients, volumes
from shoulderkit.viewer.widgets import parts

MODULES = "ShoulderSegment", "DeltoidQuant", "ArthroStage", "ScapulaMRI", "RadiographAngles"
SCANS = {}


def visit(module):
    succeed(panel := enter(module))
    return panel


def open_cd(panel, name):
    parts.choose_folder = lambda title: str(WORK / name)
    click(panel.inputs.open)
    until(lambda: panel.volume not in (None, *SCANS.values()) or panel.activity.message.text)
    succeed(panel)
    SCANS[name] = panel.volume


def apply(panel):
    click(panel.activity.apply)
    succeed(panel)


def banner(panel):
    return panel.banner.patient.widget.currentText


def tilt():
    """Of the axial view, in degrees."""
    normal = nodes.from_vtk(views.picture_view().GetSliceToRAS())[:3, 2]
    return np.degrees(np.arccos(min(abs(normal[2]), 1)))


def click_number(panel, name):
    cells, row = cell(panel, name)
    centre = cells.visualItemRect(cells.item(row, 1)).center()
    area = slicer.util.findChild(slicer.util.findChild(slicer.util.mainWindow(), "ModulePanel"), "ScrollArea")
    area.ensureVisible(0, cells.viewport().mapTo(area.widget(), centre).y())
    pause(0.2)
    place = cells.viewport().mapToGlobal(centre)
    xdotool("mousemove", place.x(), place.y(), "click", 1)
    succeed(panel)


def shoulder(panel):
    return panel.controller.content["shoulders"]["right"]


def require_only(panel, volume):
    """Nothing of any other scan is in the panel or the views."""
    assert panel.volume is volume and set(views.backgrounds()) == {volume}
    drawn = [
        (node, owner) for node, owner, _ in nodes.all_owned(slicer.mrmlScene) if node.IsA("vtkMRMLDisplayableNode")
    ]
    assert {owner for node, owner in drawn if node.GetDisplayVisibility() and not node.IsA("vtkMRMLVolumeNode")} <= {
        volume
    }
    assert volume or not (panel.ui.resultsSection.visible or panel.activity.apply.enabled)


def check_no_module_falls_back_to_an_earlier_patient():
    slicer.util.mainWindow().resize(1366, 768)
    panel = visit("RadiographAngles")
    screenshot("no patient")
    open_cd(panel, "first film")
    apply(panel)
    open_cd(panel := visit("DeltoidQuant"), "first")
    assert len(panel.banner.patient.labels) == 1  # the headers say that the film and the CT are one person's
    pick(panel.banner.side, "right")
    panel.ui.age.value, panel.ui.sex.currentIndex = 74, 2
    apply(panel)
    screenshot("first patient")
    assert "Right" in panel.banner.side.widget.currentText and "Firstname" in banner(panel)

    panel = visit("ArthroStage")
    assert panel.volume.GetDisplayNode().GetWindowLevelMin() == BONE_WINDOW[0]
    click_number(panel, "glenoid_version")
    panel.export.case.text = "First"
    assert tilt() > 1
    open_cd(panel, "one")
    assert tilt() < 0.01 and panel.banner.side.widget.currentIndex == 0 and not panel.export.case.text

    for module in ("RadiographAngles", "DeltoidQuant", "ArthroStage", "ScapulaMRI", "ShoulderSegment"):
        panel = visit(module)
        require_only(panel, None if module in ("RadiographAngles", "ScapulaMRI") else SCANS["one"])
        assert "Plantedname" in banner(panel) and list(panel.inputs.scan.labels) == [panel.volume]
        if module == "RadiographAngles":
            screenshot("no radiograph")
    panel = visit("DeltoidQuant")
    assert (panel.ui.age.value, panel.ui.sex.currentIndex) == (0, 0)


def check_the_banner_brings_a_patient_back_whole_and_next_patient_shows_nobody():
    panel = visit("DeltoidQuant")
    pick(panel.banner.patient, patients.patient_of(SCANS["first"]))
    succeed(panel)
    require_only(panel, SCANS["first"])
    assert panel.ui.age.value == 74 and panel.banner.side.widget.currentIndex == 1
    centre = (RAS_TO_LPS @ nodes.from_vtk(views.picture_view().GetSliceToRAS()))[:3, 3]
    assert np.linalg.norm(centre - shoulder(panel)["landmarks"]["deltoid_center"]) < 3
    place = panel.banner.patient.widget.mapToGlobal(qt.QPoint(40, 10))
    xdotool("mousemove", place.x(), place.y(), "click", 5, "key", "Down")
    assert "Firstname" in banner(panel)
    panel = enter("RadiographAngles")
    settle(panel)
    assert panel.volume is SCANS["first film"] and "left shoulder" in panel.activity.message.text  # says its header
    pick(panel.banner.side, None)
    succeed(panel)
    assert panel.numbers.sides == ["left"]
    click(panel.banner.next)
    for module in MODULES[::2]:
        require_only(panel := visit(module), None)
        assert banner(panel).startswith("No patient")


def check_a_scan_chosen_in_a_slice_view_takes_the_banner_along():
    panel = visit("ArthroStage")
    slicer.app.layoutManager().sliceWidget("Green").mrmlSliceCompositeNode().SetBackgroundVolumeID(SCANS["one"].GetID())
    succeed(panel)
    require_only(panel, SCANS["one"])
    assert "Plantedname" in banner(panel)


def check_a_picture_joins_a_patient_only_when_the_user_says_so():
    panel = visit("RadiographAngles")
    picture = slicer.util.loadVolume(str(WORK / "picture.png"), {"singleFile": True})
    succeed(panel)
    assert panel.volume is picture and "Plantedname" not in banner(panel)
    same_patient_as(panel, 1)
    succeed(panel)
    assert panel.volume is picture and "Plantedname" in banner(panel)
    panel.banner.menu.aboutToShow()
    assert [action.enabled for action in panel.banner.menu.actions()] == [False, True]  # the first has another ID
    same_patient_as(panel, 1)
    succeed(panel)
    assert panel.volume is picture and "Plantedname" not in banner(panel)
    slicer.mrmlScene.RemoveNode(picture)
    succeed(panel)
    require_only(panel, None)
    pick(panel.banner.patient, patients.patient_of(SCANS["one"]))


def check_a_number_shows_its_tilted_slice_after_the_mri_module():
    visit("ScapulaMRI")
    apply(panel := visit("ArthroStage"))
    screenshot("staged on a laptop")
    click_number(panel, "glenoid_version")
    screenshot("version")
    assert tilt() > 1


def check_slices_open_on_the_scapulas_planes_and_turn_back_for_a_brush():
    panel = visit("ArthroStage")
    panel.pictures.explain("right", "")
    succeed(panel)
    screenshot("scapular planes")
    points = {name: np.array(point) * [-1, -1, 1] for name, point in shoulder(panel)["landmarks"].items()}
    for view, names in {"Red": ["trigonum_spinae"], "Green": ["trigonum_spinae", "inferior_angle"]}.items():
        plane = nodes.from_vtk(slicer.mrmlScene.GetSingletonNode(view, "vtkMRMLSliceNode").GetSliceToRAS())
        assert all(abs((points[name] - plane[:3, 3]) @ plane[:3, 2]) < 0.1 for name in ("glenoid_center", *names))
    for number in ("metaphysis_density", "neck_shaft_angle", "erosion_depth"):
        panel.pictures.explain("right", number)
        succeed(panel)
        screenshot(number)
    panel.ui.correctionSection.collapsed = False
    succeed(panel)
    assert tilt() < 0.01
    panel.ui.correctionSection.collapsed = True
    succeed(panel)
    assert tilt() > 1


def check_outlines_are_confirmed_until_they_are_edited():
    panel = visit("ArthroStage")
    assert panel.origins.label.text == "Predicted: right humerus, right scapula, right clavicle."
    panel.ui.correctionSection.collapsed = False
    click(panel.origins.confirm)
    succeed(panel)
    confirmed = panel.origins.label.text
    assert confirmed.startswith("Confirmed: right humerus, right scapula") and not panel.origins.confirm.enabled
    assert any(panel.session.autosaves.iterdir())
    inside = slicer.util.arrayFromSegmentBinaryLabelmap(
        masks.segmentation_of(panel.volume), "humerus_right", panel.volume
    )
    points = volumes.grid_of(panel.volume).to_lps(np.argwhere(inside))
    stroke(panel, "Erase", "humerus_right", points[points[:, 2].argsort()[len(points) // 10]])
    parts.scroll_to(panel.origins.widget)
    screenshot("origins")
    assert panel.origins.label.text == "Edited: right humerus. Confirmed: right scapula, right clavicle."
    for expected in (confirmed, "Predicted"):
        panel.correction.editor.undo()
        succeed(panel)
        assert panel.origins.label.text.startswith(expected)
    panel.ui.correctionSection.collapsed = True


def check_a_landmark_snaps_to_its_bone_or_is_refused_and_put_back():
    panel = visit("ArthroStage")
    before, points = shoulder(panel), landmarks.lists(panel.volume, "stage")["right"]

    def move_by(millimetres):
        start = np.array(before["landmarks"]["trigonum_spinae"])
        panel.pictures.explain("right", "")
        settle(panel)
        views.centre_slices(start)
        drag(start, start + [millimetres / 2, 0, 0], start + [millimetres, 0, 0])  # medially, off the border
        settle(panel)

    move_by(25)
    screenshot("landmark refused")
    assert panel.controller.content is None and is_on_screen(panel.activity.message.widget)
    visit("ShoulderSegment")
    settle(enter("ArthroStage"))
    click(panel.activity.message.buttons["Undo the move"])
    succeed(panel)
    assert shoulder(panel) == before
    move_by(4)
    succeed(panel)
    screenshot("landmark snapped")
    snapped = shoulder(panel)["landmarks"]["trigonum_spinae"]
    assert table(panel)["Moved by hand"] == "Trigonum spinae"
    assert np.allclose(landmarks.manual(points)["trigonum_spinae"], snapped, atol=0.03)
    assert snapped[0] < before["landmarks"]["trigonum_spinae"][0] + 3


def check_a_failed_export_is_seen_and_the_banner_stays():
    panel = visit("ArthroStage")
    parts.choose_new_file = lambda *_: str(WORK / "picture.png")
    export(panel, panel.export.seg)
    until(lambda: panel.activity.message.text)
    settle(panel)
    screenshot("export failed")
    assert is_on_screen(panel.activity.message.widget)
    parts.scroll_to(panel.readiness.widget)
    assert is_on_screen(panel.banner.next) and not is_on_screen(panel.activity.apply)
    enter("Data")
    assert not panel.banner.widget.visible


def check_a_mask_of_another_scan_is_refused_until_it_is_checked():
    panel = enter("ShoulderSegment")
    settle(panel)
    voxels = slicer.util.arrayFromVolume(panel.volume)
    voxels += 1
    slicer.util.arrayFromVolumeModified(panel.volume)
    settle(panel)
    screenshot("another scan")
    assert "drawn on another scan" in panel.activity.message.text and not panel.ui.resultsSection.visible
    click(panel.origins.confirm)
    succeed(panel)
    assert panel.origins.label.text.startswith("Confirmed") and panel.ui.resultsSection.visible


def check_a_reopened_scene_tells_its_patients_apart_without_a_name():
    panel = visit("ShoulderSegment")
    pick(panel.banner.side, "right")
    succeed(panel)
    code = banner(panel)[:4]
    assert slicer.util.saveScene(str(WORK / "two.mrb"))
    with zipfile.ZipFile(WORK / "two.mrb") as scene:
        stored = b"".join(name.encode() + scene.read(name) for name in scene.namelist() if not name.endswith(".png"))
    assert not re.search(b"Plantedname|Firstname|PLANTED", stored)
    slicer.mrmlScene.Clear()
    slicer.util.loadScene(str(WORK / "two.mrb"))
    succeed(panel)
    screenshot("reopened")
    titles = list(panel.banner.patient.labels.values())
    assert banner(panel).startswith(code) and panel.banner.side.widget.currentIndex == 1
    assert len({title[:4] for title in titles}) == 2 and "name" not in str(titles)
    assert len({patients.badge(patient)["colour"] for patient in panel.banner.patient.labels}) == 2
    assert panel.origins.label.text.startswith("Confirmed")
    require_only(panel, panel.volume)


def check_what_slicer_loads_from_dicom_is_read_as_by_our_own_reader():
    slicer.mrmlScene.Clear()
    panel = visit("RadiographAngles")
    slicer.util.setSliceViewerLayers(background=load_like_dicom_module(slicer.mrmlScene, [WORK / "first film" / "a"]))
    succeed(panel)
    assert "Firstname" in banner(panel) and "left" in panel.side.widget.currentText
    assert panel.ui.pixelSize.text.startswith("0.350 mm")
    panel = visit("ArthroStage")
    files = sorted((WORK / "gap").iterdir(), key=lambda file: pydicom.dcmread(file).InstanceNumber)
    slicer.util.setSliceViewerLayers(background=load_like_dicom_module(slicer.mrmlScene, files))
    succeed(panel)
    assert "as read" in panel.volume.GetName() and len(nodes.get_data(panel.volume, "Facts")["gaps"]) == 1
    require_only(panel, panel.volume)
    click(panel.activity.apply)
    settle(panel)
    screenshot("gap")
    assert "missing" in panel.activity.message.text and "Plantedname" in banner(panel)


def check_a_zipped_cd_opens():
    slicer.mrmlScene.Clear()
    panel = visit("ShoulderSegment")
    parts.choose_file = lambda title: shutil.make_archive(str(WORK / "cd"), "zip", WORK / "one")
    click(panel.inputs.open_zip)
    until(lambda: panel.volume or panel.activity.message.text)
    succeed(panel)
    screenshot("zip")
    assert panel.volume.GetImageData().GetDimensions()[2] == len(list((WORK / "one").iterdir()))


run_checks(globals())
