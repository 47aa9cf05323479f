"""ArthroPlan by mouse, on a laptop's screen. Later checks go on from what earlier ones leave."""

import json
import sys
import time
from pathlib import Path

import ctk
import numpy as np
import qt
import slicer

sys.path.insert(0, str(Path(__file__).parent))

from driving import (
    WORK,
    cell,
    click,
    drag,
    enter,
    export,
    is_on_screen,
    pick,
    pick_action,
    run_checks,
    screenshot,
    settle,
    stroke,
    succeed,
    until,
    xdotool,
)

from shoulderkit.imaging.frames import RAS_TO_LPS
from shoulderkit.imaging.volume import apply_affine
from shoulderkit.viewer.scene import masks, nodes, patients
from shoulderkit.viewer.tasks.plan_editor import Comparison
from shoulderkit.viewer.widgets import parts

log, complaints, KEPT = slicer.app.errorLogModel(), [], {}
parts.choose_new_file = lambda title, name: str(WORK / f"saved {name}")
parts.choose_file = lambda title: str(WORK / "saved plan.json")
parts.choose_folder = lambda title: str(WORK / "plan export")


def note_entry(level):
    if level >= ctk.ctkErrorLogLevel.Warning:
        complaints.append(log.logEntryDescription(log.logEntryCount() - 1))


def ready():
    succeed(panel := enter("ArthroPlan"))
    return panel, panel.plans, panel.plans.editor


def load(side, with_bones=True):
    volume = slicer.util.loadVolume(str(WORK / f"plan {side}" / "ct.nrrd"))
    if with_bones:
        masks.adopt(volume, slicer.util.loadSegmentation(str(WORK / f"plan {side}" / "bones.seg.nrrd")))
    return volume


def numbers(outcome):
    return {name: number.value for name, number in outcome.shoulder.measurements.items()}


def shown(plans, name, column=1):
    (row,) = (row for row in plans.numbers.rows if row.name == name)
    table = next(table for table in (plans.numbers.deciding, plans.numbers.others) if row in table.lines)
    return table.widget.item(table.lines.index(row), column).text()


def caption(number=0):
    annotation = slicer.app.layoutManager().threeDWidget(f"View{number + 1}").threeDView().cornerAnnotation()
    return f"{annotation.GetText(2) or ''}{annotation.GetText(0) or ''}"


def turn_tab(plans, index):
    bar = plans.controls.widget.tabBar()
    click(bar, bar.tabRect(index).center())
    ready()


def choose(plans, role, name):
    choice = plans.controls.choices[role]
    pick(choice, next(part for part, label in choice.labels.items() if label == name))
    ready()


def from_menu(panel, name):
    pick_action(panel.ui.more, panel.plans.menu, lambda: panel.plans.actions[name])
    settle(panel)


def slice_normal(name):
    view = slicer.app.layoutManager().sliceWidget(name).mrmlSliceNode()
    return (RAS_TO_LPS @ nodes.from_vtk(view.GetSliceToRAS()))[:3, 2]


def plan_nodes():
    return [node for node in slicer.mrmlScene.GetNodes() if (node.GetName() or "").startswith("Plan ")]


def check_both_kinds_are_shown_side_by_side_and_said_to_be_generic():
    slicer.util.mainWindow().resize(1366, 768)
    log.connect("entryAdded(ctkErrorLogLevel::LogLevel)", note_entry)
    KEPT["layout"] = slicer.app.layoutManager().layout
    slicer.util.selectModule("ArthroPlan")
    load("right")
    panel, plans, editor = ready()
    click(panel.activity.apply)
    ready()
    screenshot("plan both")
    assert plans.numbers.sides == ["anatomic", "reverse"] and "Walch type A" in panel.ui.beforeSurgery.text
    assert "anatomic" in caption(0) and "reverse" in caption(1)
    assert all("Generic implants. Research use only." in caption(number) for number in (0, 1))
    assert slicer.util.mainWindow().height <= 768 and slicer.util.mainWindow().width <= 1366
    assert all(map(is_on_screen, [plans.controls.seat, panel.ui.reverse, panel.activity.apply]))
    widget, line = cell(plans, "perforation")
    assert widget.viewport().visibleRegion().contains(widget.visualItemRect(widget.item(line, 1)).center())
    assert abs(slice_normal("Yellow") @ editor.outcome.frame.axes[2]) > 0.9999


def check_every_step_is_one_unit_the_way_that_its_button_says():
    panel, plans, editor = ready()
    click(panel.ui.reverse)
    ready()
    KEPT["automatic"] = start = editor.outcome
    forwards, up, lateral = start.scapular_frame.axes
    assert forwards[1] < -0.5 and up[2] > 0.5 and lateral[0] < -0.5  # in LPS, for a right shoulder
    moves = {"Anterior": forwards, "Superior": up, "Lateral": lateral}
    moves |= {"Posterior": -forwards, "Inferior": -up, "Medial": -lateral}
    tilts = {"Antevert": (2, forwards), "Tilt up": (2, up), "Top forward": (1, forwards)}
    tilts |= {"Retrovert": (2, -forwards), "Tilt down": (2, -up), "Top back": (1, -forwards)}
    for (pose, name, way), button in plans.controls.steps.items():
        if pose != "glenoid":
            continue
        before = editor.outcome
        click(button)
        ready()
        after = editor.outcome
        if button.text in moves:
            assert np.allclose(after.frame.origin - before.frame.origin, moves[button.text], atol=1e-6), button.text
        elif button.text in tilts:
            axis, towards = tilts[button.text]
            assert abs(np.degrees((after.frame.axes[axis] - before.frame.axes[axis]) @ towards) - 1) < 0.05, button.text
        else:
            assert getattr(after.plan.glenoid, name) - getattr(before.plan.glenoid, name) == 15 * way
        assert shown(plans, "seating") == f"{numbers(after)['seating']:.1f}%" and "°" in shown(plans, "abduction")
    assert numbers(editor.outcome) == numbers(start) and "your plan" in caption()


def check_a_handle_is_dragged_in_a_slice_and_undone_in_one_step():
    panel, plans, editor = ready()
    before = editor.outcome
    origin, (forwards, _, _) = before.frame.origin, before.frame.axes
    drag(origin, origin + 3 * forwards, origin + 6 * forwards, origin + 8 * forwards)
    ready()
    screenshot("plan dragged")
    assert abs(editor.plan.glenoid.anterior - before.plan.glenoid.anterior - 8) < 1
    assert shown(plans, "perforation") == "present" and "PERFORATES" in caption()
    assert "perforated by the central post" in plans.numbers.flags.text
    dragged = editor.plan
    xdotool("key", "ctrl+z")
    ready()
    assert editor.outcome.plan == before.plan and shown(plans, "perforation") == "none"
    click(panel.ui.redo)
    ready()
    assert editor.outcome.plan == dragged
    click(panel.undo.widget)
    ready()
    assert editor.outcome.plan == before.plan


def check_the_numbers_follow_while_a_handle_is_held_in_3d():
    panel, plans, editor = ready()
    before, view = editor.outcome, slicer.app.layoutManager().threeDWidget("View1").threeDView()
    renderer = view.renderWindow().GetRenderers().GetFirstRenderer()

    def move(point):
        renderer.SetWorldPoint(*apply_affine(point, RAS_TO_LPS), 1)
        renderer.WorldToDisplay()
        x, y, _ = renderer.GetDisplayPoint()
        place = view.mapToGlobal(qt.QPoint(round(x), round(view.height - 1 - y)))
        xdotool("mousemove", place.x(), place.y())

    for rise in (1, 0):
        move(before.frame.origin + rise * before.frame.axes[1])
    xdotool("mousedown", 1)
    try:
        for rise in (2, 5):
            move(before.frame.origin + rise * before.frame.axes[1])
        until(lambda: editor.outcome.plan.glenoid.superior > before.plan.glenoid.superior + 4, 30)
        assert (
            shown(plans, "seating") == f"{numbers(editor.outcome)['seating']:.1f}%" and shown(plans, "abduction") == "–"
        )
    finally:
        xdotool("mouseup", 1)
    ready()
    assert numbers(editor.outcome)["adduction"] < numbers(before)["adduction"]
    click(panel.undo.widget)
    ready()
    assert editor.outcome.plan == before.plan


def check_parts_come_from_lists_and_stand_beside_a_copy():
    panel, plans, editor = ready()
    from_menu(panel, "keep")
    choose(plans, "glenosphere", "Glenosphere 39, +5")
    assert plans.numbers.sides == ["reverse", "copy"] and "(copy)" in caption(1)
    assert numbers(editor.outcome)["lateralization"] > numbers(editor.compared)["lateralization"] + 4
    choose(plans, "augment", "No augment")
    assert (
        numbers(editor.outcome)["seating"] < 60 and not plans.controls.steps["glenoid", "augment_direction", 1].enabled
    )
    click(plans.controls.seat)
    ready()
    assert numbers(editor.outcome)["seating"] >= 80
    click(plans.controls.see_through)
    ready()
    screenshot("plan fixation")
    from_menu(panel, "copy")
    assert numbers(editor.outcome) == numbers(KEPT["automatic"])
    choose(plans, "post", "Post 8 × 20")
    pick(plans.comparison, Comparison.AUTOMATIC)
    ready()
    assert editor.compared.plan == KEPT["automatic"].plan != editor.outcome.plan


def check_the_humerus_is_cut_and_the_slices_follow_it():
    panel, plans, editor = ready()
    turn_tab(plans, 1)
    before = numbers(editor.outcome)
    for key, button in plans.controls.steps.items():
        if key[0] == "humerus" and key[2] == 1:
            click(button)
    choose(plans, "tray", "135° onlay")
    screenshot("plan humerus")
    after = numbers(editor.outcome)
    assert after["cut_retroversion"] == before["cut_retroversion"] + 1
    assert abs(after["resected_height"] - before["resected_height"] - 1) < 0.3
    assert (editor.plan.humerus.anterior, editor.plan.humerus.superior) == (1, 1)
    assert plans.views.models[0].model("stem").GetDisplayNode().GetVisibility2D()
    click(plans.controls.osteophytes, qt.QPoint(8, plans.controls.osteophytes.height // 2))
    ready()
    assert numbers(editor.outcome)["adduction"] <= after["adduction"] and not editor.plan.remove_osteophytes
    click(panel.undo.widget)


def check_each_motion_plays_to_its_contact():
    _, plans, editor = ready()
    turn_tab(plans, 2)
    for name, button in plans.controls.motions.items():
        assert button.text.endswith(f" {numbers(editor.outcome)[name]:.0f}°")
        click(button)
        ready()
        for models in plans.views.models:
            mark = models.model("contact")
            place = apply_affine(slicer.util.arrayFromModelPoints(mark).mean(axis=0), RAS_TO_LPS)
            assert mark.GetDisplayVisibility() and np.allclose(place, models.outcome.arm.sweeps[name].contact, atol=0.1)
        screenshot(f"plan {name}")
    assert "not the patient's motion" in caption()
    pick(plans.comparison, Comparison.NOTHING)
    turn_tab(plans, 0)
    click(plans.controls.see_through)
    ready()
    assert slicer.app.layoutManager().layout == KEPT["layout"]
    screenshot("plan alone")


def check_an_edit_never_blocks_the_window():
    panel, plans, editor = ready()
    times, ticks, timer = [], [], qt.QTimer()
    timer.connect("timeout()", lambda: ticks.append(time.perf_counter()))
    timer.start(5)
    with slicer.util.RenderBlocker():  # drawing is Slicer's, and may be in software
        for way in (1, -1) * 3:
            before, start = editor.outcome, time.perf_counter()
            plans.controls.steps["glenoid", "superior", way].click()
            until(lambda before=before: editor.outcome is not before, step=0.002)
            seated = time.perf_counter() - start
            until(lambda: not editor.is_draft, step=0.002)
            times.append([seated, time.perf_counter() - start])
            settle(panel)
    timer.stop()
    figures = {"seating, motion": np.median(times, axis=0).tolist(), "longest pause": np.diff(ticks).max()}
    (WORK / "plan times.json").write_text(json.dumps(figures))
    assert all(seated < moved for seated, moved in times) and len(ticks) > 10 * len(times)


def check_a_plan_is_saved_exported_and_comes_back_with_its_scene():
    panel, plans, editor = ready()
    KEPT["edited"] = editor.outcome
    from_menu(panel, "save")
    from_menu(panel, "automatic")
    assert numbers(editor.outcome) == numbers(KEPT["automatic"]) and "(automatic)" in caption()
    from_menu(panel, "open")
    assert numbers(editor.outcome) == numbers(KEPT["edited"])
    assert slicer.util.saveScene(str(WORK / "plan.mrb"))
    slicer.mrmlScene.Clear()
    ready()
    assert not plan_nodes() and not caption() and not panel.ui.resultsSection.visible
    slicer.util.loadScene(str(WORK / "plan.mrb"))
    ready()
    assert numbers(editor.outcome) == numbers(KEPT["edited"]) and not plans.notice.text
    pick(plans.exported, "reverse")
    export(panel, panel.export.folder)
    ready()
    (folder,) = (WORK / "plan export").iterdir()
    exported = json.loads((folder / "result.json").read_text("utf-8"))["shoulders"]["right"]["measurements"]
    assert all(exported[name]["value"] == value for name, value in numbers(KEPT["edited"]).items())
    assert {"summary.pdf", "placement.json", "reverse_right_scapula.stl"} <= {file.name for file in folder.iterdir()}


def check_a_second_patient_has_a_plan_of_their_own():
    panel, _, editor = ready()
    first = patients.current(slicer.mrmlScene)
    load("left")
    ready()
    click(panel.activity.apply)
    ready()
    screenshot("plan left")
    assert "LEFT" in caption() and "(automatic)" in caption() and not panel.undo.widget.enabled
    assert editor.plan.parts == KEPT["automatic"].plan.parts
    before = editor.outcome
    drag(*(before.frame.origin + step * before.frame.axes[0] for step in (0, 2, 4)))
    ready()
    assert abs(editor.plan.glenoid.anterior - before.plan.glenoid.anterior - 4) < 1
    left = editor.plan
    from_menu(panel, "open")
    assert "right shoulder" in panel.activity.message.text and editor.plan == left
    pick(panel.banner.patient, first)
    ready()
    assert "RIGHT" in caption() and numbers(editor.outcome) == numbers(KEPT["edited"])


def check_an_edited_bone_makes_the_plan_stale_until_it_is_checked():
    panel, plans, editor = ready()
    stroke(panel, "Erase", "scapula_right", editor.outcome.frame.world(np.array([0, 0, -45.0])))
    panel.ui.correctionSection.collapsed = True
    ready()
    screenshot("plan stale")
    assert "have been edited" in plans.notice.text and "have been edited" in plans.numbers.flags.text
    click(plans.notice.buttons["I have checked it"])
    ready()
    assert not plans.notice.text and editor.plan.parts == KEPT["edited"].plan.parts
    KEPT["checked"] = editor.plan


def check_another_module_shows_nothing_of_the_plan():
    pick(ready()[1].comparison, Comparison.OTHER_KIND)
    ready()
    succeed(enter("ArthroStage"))
    assert not plan_nodes() and not caption()
    assert slicer.app.layoutManager().layout == KEPT["layout"]
    assert ready()[2].outcome.plan == KEPT["checked"]


def check_the_autosave_brings_the_plan_back_on_the_bare_scan():
    slicer.mrmlScene.Clear()
    load("right", with_bones=False)
    panel, _, editor = ready()
    until(lambda: "Restore them" in panel.activity.offer.buttons)
    click(panel.activity.offer.buttons["Restore them"])
    ready()
    assert editor.outcome.plan == KEPT["checked"] and not panel.plans.notice.text


def check_a_site_s_catalogue_is_listed_and_a_damaged_one_is_refused():
    panel, plans, editor = ready()
    (WORK / "site.json").write_text(json.dumps({"post": [{"name": "Our post", "diameter": 7, "length": 17}]}))
    (WORK / "damaged.json").write_text("{")
    try:
        plans.catalogue.currentPath = str(WORK / "damaged.json")
        settle(panel)
        assert "catalogue is damaged" in panel.activity.message.text and not plan_nodes()
        plans.catalogue.currentPath = str(WORK / "site.json")
        settle(panel)
        choose(plans, "post", "Our post")
        assert editor.outcome.rods[0].length == 17
    finally:
        plans.catalogue.currentPath = ""
    assert ready()[2].outcome.rods[0].length == 17


def check_the_cuff_is_outlined_and_stands_beside_the_plans():
    panel, plans, _ = ready()
    click(panel.ui.outlineCuff)
    ready()
    screenshot("plan cuff")
    assert "Tangent sign" in panel.ui.beforeSurgery.text and not (panel.ui.outlineCuff.visible or plans.notice.text)


def check_slicer_logged_no_complaint():
    harmless = (
        "invalid orientation preset name: Reformat",  # on opening any scene with a tilted slice
        "Input port 0 of algorithm vtkTransformPolyDataFilter",  # as the mouse first moves with a brush
        "Unable to find subject hierarchy item for segmentation node",  # just after a scene of two patients closes
    )
    ours = [text for text in complaints if not any(words in text for words in harmless)]
    assert not ours, ours


run_checks(globals(), research_tools=False)
