"""Helpers for scripts that run inside Slicer."""

import json
import logging
import os
import subprocess
import sys
import time
import traceback
from pathlib import Path

import ctk
import numpy as np
import qt
import slicer

from shoulderkit.imaging.frames import RAS_TO_LPS
from shoulderkit.imaging.volume import apply_affine
from shoulderkit.viewer import application, views
from shoulderkit.viewer.widgets import parts

WORK = Path(os.environ["SHOULDER_TEST_FOLDER"])
_WORKERS_PACKAGES = {"torch", "openvino", "psutil", "nibabel", "jinja2"}  # which Slicer itself must not need


def pause(seconds=0.05):
    loop = qt.QEventLoop()
    qt.QTimer.singleShot(round(1000 * seconds), loop.quit)
    loop.exec_()


def until(condition, seconds=300, step=0.05):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        pause(step)


def settle(panel):
    """Until the panel has nothing left to do."""
    pause()
    until(lambda: panel.idle)


def succeed(panel):
    settle(panel)
    assert not panel.activity.message.text, panel.activity.message.text


def enter(module):
    slicer.util.selectModule(module)
    return slicer.util.getModuleWidget(module)


def answer(notice, text):
    until(lambda: text in notice.buttons)
    notice.buttons[text].click()


def table(panel):
    """The first shoulder's column, by the rows' labels."""
    cells = (cell(panel, row) for row in panel.numbers.rows)
    return {widget.item(line, 0).text(): widget.item(line, 1).text() for widget, line in cells}


def cell(panel, row):
    """The table that shows a row, or the last row of that name, and its line there."""
    if isinstance(row, str):
        row = {listed.name: listed for listed in panel.numbers.rows}[row]
    shown = next(table for table in (panel.numbers.deciding, panel.numbers.others) if row in table.lines)
    return shown.widget, shown.lines.index(row)


def choose_row(panel, row):
    widget, line = cell(panel, row)
    widget.cellClicked(line, 1)


def xdotool(*command):
    subprocess.run(["xdotool", *map(str, command)], check=True, env=slicer.util.startupEnvironment())
    pause(0.25)


def click(widget, point=None):
    """With the real mouse, which reaches only what is on the screen."""
    parts.scroll_to(widget)
    pause(0.2)
    assert is_on_screen(widget) and widget.enabled
    place = widget.mapToGlobal(point or widget.rect.center())
    xdotool("mousemove", place.x(), place.y(), "click", 1)


def is_on_screen(widget):
    return widget.visibleRegion().contains(widget.rect.center())


def pick(choice, value):
    """In a drop-down list, with the real mouse."""
    click(choice.widget)
    view = choice.widget.view()
    until(view.isVisible, 20)
    pause(0.5)  # or Qt takes the next click for the end of the first
    click(view.viewport(), view.visualRect(view.model().index(list(choice.labels).index(value), 0)).center())
    until(lambda: not view.isVisible(), 20)


def same_patient_as(panel, entry):
    pick_action(panel.banner.same, panel.banner.menu, lambda: panel.banner.menu.actions()[entry])


def export(panel, action):
    """Through the arrow at the button's end."""
    button = panel.export.button
    pick_action(button, panel.export.menu, lambda: action, qt.QPoint(button.width - 5, button.height // 2))


def pick_action(button, menu, action, point=None):
    qt.QTimer.singleShot(1500, lambda: click(menu, menu.actionGeometry(action()).center()))
    click(button, point)  # an open menu runs an event loop of its own
    pause(1.5)
    until(lambda: not menu.visible, 20)


def drag(*points, view="Red"):
    """With the real mouse, through LPS points; one point is a click."""
    widget = slicer.app.layoutManager().sliceWidget(view).sliceView()

    def move(point):
        x, y, _ = widget.convertRASToXYZ(apply_affine(point, RAS_TO_LPS).tolist())
        place = widget.mapToGlobal(qt.QPoint(round(x), round(widget.height - 1 - y)))
        xdotool("mousemove", place.x(), place.y())

    move(points[0] + 3)  # hovering may widen the panel, which moves the views
    move(points[0])
    xdotool("mousedown", 1)
    for point in points[1:]:
        move(point)
    xdotool("mouseup", 1)


def stroke(panel, effect, segment, point, width=140, view="Red"):
    panel.ui.correctionSection.collapsed = False
    editor = panel.correction.editor
    editor.setCurrentSegmentID(segment)
    editor.setActiveEffectByName(effect)
    editor.activeEffect().setCommonParameter("BrushDiameterIsRelative", 0)
    editor.activeEffect().setCommonParameter("BrushAbsoluteDiameter", 9)
    views.centre_slices(point, width)
    drag(point, point + np.array([3, 0, 0]), view=view)
    editor.setActiveEffect(None)
    succeed(panel)


def screenshot(name, widget=None):
    pause(0.2)
    slicer.util.forceRenderAllViews()
    ctk.ctkWidgetsUtils.grabWidget(widget or slicer.util.mainWindow()).save(str(WORK / f"{name}.png"))


def run_checks(namespace, research_tools=True):
    """Run the script's `check_` functions in order, and write down what became of each."""
    qt.QSettings().setValue("Shoulder/ResearchTools", research_tools)
    script = Path(namespace["__file__"]).stem
    application.session().autosaves = WORK / f"autosave of {script}"  # the scripts share WORK
    logging.getLogger().addHandler(logging.StreamHandler(sys.stdout))  # Slicer keeps the worker's log in a file
    if window := slicer.util.mainWindow():
        window.resize(1600, 1150)
    wanted, outcomes = os.environ.get("SHOULDER_TEST_CHECKS", ""), {}
    for name, check in list(namespace.items()):
        if name.startswith("check_") and any(word in name for word in wanted.split(",")):
            try:
                check()
                assert not _WORKERS_PACKAGES & sys.modules.keys()
                outcomes[name] = None
            except Exception:
                outcomes[name] = traceback.format_exc()
                if window:
                    screenshot(name)
            print(name, outcomes[name] or "passed", flush=True)
            (WORK / f"{script}.json").write_text(json.dumps(outcomes))
