"""A reader and a coordinator of a study, at work in the real application."""

import json
import sys
from pathlib import Path

import numpy as np
import qt
import slicer

sys.path.insert(0, str(Path(__file__).parent))
from driving import WORK, answer, enter, pause, run_checks, screenshot, until, xdotool

from shoulderkit.studies.study.reading import PAUSE_SECONDS, Reading
from shoulderkit.viewer import application, views
from shoulderkit.viewer.scene import masks
from shoulderkit.viewer.studies import coordinator, exchange
from shoulderkit.viewer.widgets import parts
from shoulderkit.worker import packages

PLAN = json.loads((WORK / "plan.json").read_text())


def open_reader():
    section = enter("ArthroStage").study
    exchange.choose_pack = lambda: PLAN["pack"]
    section.read.click()
    assert not section.message.text, section.message.text
    window = section.reader
    pause(0.5)
    window.widget.activateWindow()
    until(lambda: window.widget.isActiveWindow, 20)
    return window


def press(*keys):
    for key in keys:
        pause(PAUSE_SECONDS)
        xdotool("key", key)


def check_the_reader_needs_no_packages_and_can_stop_and_resume():
    assert packages.missing(application.session().packages)
    window, keys = open_reader(), list(PLAN["keys"])
    assert window.widget.modal and not slicer.util.getNodesByClass("vtkMRMLModelNode")[3:]
    screenshot("reader", window.widget)
    camera = window.view.widget.renderWindow().GetRenderers().GetFirstRenderer().GetActiveCamera()
    before, middle = camera.GetDirectionOfProjection(), window.view.widget.mapToGlobal(qt.QPoint(300, 300))
    xdotool("mousemove", middle.x(), middle.y(), "mousedown", 1)
    for distance in (100, 200, 300):
        xdotool("mousemove", middle.x() + distance, middle.y())
    xdotool("mouseup", 1)
    xdotool("key", "h")
    assert np.dot(camera.GetDirectionOfProjection(), before) < 0.95
    assert not window.view.actors["humerus"].GetVisibility()
    screenshot("reader_turned", window.widget)
    xdotool("key", "g")
    screenshot("reader_glenoid", window.widget)
    press("9", "1", "1", "Left", "Down", keys[0], "Down", keys[1])
    assert Reading(PLAN["pack"], exchange.store()).unanswered() == [1, 2, 3]  # on the disk already
    window.widget.close()
    window = open_reader()
    assert window.title.text.startswith("Case 2 of 4") and window.view.actors["humerus"].GetVisibility()
    press(*keys[2:])
    assert window.title.text.startswith("All cases are answered")
    exchange.choose_target = lambda *_: str(WORK / "ann.jsonl")
    window.save.click()
    screenshot("reader_done", window.widget)
    window.widget.close()
    assert application.session().worker.pid is None


def check_the_coordinator_runs_a_study():
    host = enter("ArthroStage")
    host.logic.install()
    section, opened = host.study, []
    panel, section.widget.collapsed, section.coordinating.collapsed = section.coordinator, False, False

    def click(button):
        button.click()
        until(lambda: not panel.work.running and host.idle, 600)
        assert not panel.activity.message.text, panel.activity.message.text

    parts.choose_folder, parts.open_file = lambda title: str(WORK / "study"), opened.append
    panel.new.collapsed, panel.table.currentPath = False, PLAN["table"]
    screenshot("coordinator_new")
    click(panel.create)
    panel.reason.text = "A fracture"
    click(panel.reject)
    panel.cases.selectRow(1)
    click(panel.show)
    volume = views.shown_scan()
    node = masks.segmentation_of(volume)
    voxels = slicer.util.arrayFromSegmentBinaryLabelmap(node, "clavicle_right", volume)
    voxels[:, :, -20:] = 0
    slicer.util.updateSegmentBinaryLabelmapFromArray(voxels, node, "clavicle_right", volume)
    pause(1)
    until(lambda: host.idle)
    host.ui.resultsSection.collapsed = True
    screenshot("coordinator_case")
    click(panel.approve)
    assert [path.name for path in opened] == ["report.html"]  # of the next case, which has no scan
    click(panel.approve)
    panel.freeze.click()
    answer(panel.activity.question, "Freeze")
    until(lambda: not panel.work.running)
    for field, text in zip(panel.details, ["Ann", "North", "resident"], strict=True):
        field.text = text
    click(panel.add)
    click(panel.pack)
    reading = Reading(next(WORK.glob("study/packs/*/*")), WORK / "returned")
    reading.resume()
    reading.answer(0)
    coordinator.choose_answers = lambda: [str(reading.answers.path)]
    click(panel.collect)
    assert panel.people.item(0, 3).text() == "1 of 2"
    click(panel.analyze)
    screenshot("coordinator_done")


run_checks(globals())
