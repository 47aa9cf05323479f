"""The minute before clinic, by mouse, on a laptop's screen. Later checks go on from what earlier ones leave."""

import json
import logging
import sys
from pathlib import Path

import ctk
import numpy as np
import pydicom
import qt
import slicer
from driving import pause

from shoulderkit.viewer.scene import landmarks, nodes, shapes

sys.path.insert(0, str(Path(__file__).parent))

from driving import (
    WORK,
    cell,
    click,
    drag,
    enter,
    export,
    run_checks,
    screenshot,
    settle,
    stroke,
    succeed,
    table,
    until,
    xdotool,
)

from shoulderkit.viewer import views
from shoulderkit.viewer.scene import patients
from shoulderkit.viewer.widgets import parts

log, opened, complaints = slicer.app.errorLogModel(), [], []
parts.open_file = opened.append
parts.choose_new_file = lambda title, name: str(WORK / name)


def visit(module):
    panel = enter(module)
    succeed(panel)
    return panel


def reply(panel, answer):
    until(lambda: answer in panel.activity.question.buttons or panel.activity.message.text)
    click(panel.activity.question.buttons[answer])
    succeed(panel)


def note_entry(level):
    if level >= ctk.ctkErrorLogLevel.Warning:
        complaints.append(log.logEntryDescription(log.logEntryCount() - 1))


def is_whole_on_screen(widget):
    return widget.visibleRegion().boundingRect().size() == widget.size


def measured(panel):
    return next(iter(panel.controller.content["shoulders"].values()))


def check_three_clicks_lead_from_the_cd_to_the_pdf():
    window = slicer.util.mainWindow()
    window.move(0, 0)
    window.resize(1366, 700)  # what Windows leaves of 768, between its title and task bars
    log.connect("entryAdded(ctkErrorLogLevel::LogLevel)", note_entry)
    panel = visit("ArthroStage")
    parts.choose_folder = lambda title: str(WORK / "clinic")
    click(panel.inputs.open)
    succeed(panel)
    click(panel.export.analyze)
    succeed(panel)
    screenshot("analysed")
    click(panel.export.button)
    until(lambda: panel.activity.question.text)
    screenshot("name the patient")
    reply(panel, "Name the patient")
    (pdf,) = WORK.glob("shoulder-*.pdf")
    pdf.replace(WORK / "named.pdf")
    assert len(patients.all_in(slicer.mrmlScene)) == 1 and len(patients.scans_of(patients.patient_of(panel.volume))) > 1


def check_every_panel_shows_the_deciding_numbers_without_scrolling():
    for module in ("ShoulderSegment", "DeltoidQuant", "RadiographAngles", "ScapulaMRI", "ArthroStage"):
        panel = visit(module)
        panel.export.done.clear()
        screenshot(f"laptop {module}")
        needed = panel.banner.patient.widget, panel.activity.apply, panel.export.button, panel.numbers.deciding.widget
        assert all(map(is_whole_on_screen, needed)) and panel.research.collapsed, module
        assert slicer.util.mainWindow().width == 1366, module
    others = panel.numbers.others
    widget, line = cell(panel, "glenoid_height")
    assert widget.isRowHidden(line)
    area = slicer.util.findChild(slicer.util.findChild(slicer.util.mainWindow(), "ModulePanel"), "ScrollArea")
    area.ensureWidgetVisible(widget)
    click(widget.viewport(), widget.visualItemRect(widget.item(others.lines.index("Glenoid"), 0)).center())
    screenshot("unfolded")
    assert not widget.isRowHidden(line)
    click(widget.viewport(), widget.visualItemRect(widget.item(others.lines.index("Glenoid"), 0)).center())


def check_a_landmarks_move_is_undone_by_the_keys():
    panel = visit("ArthroStage")
    before = measured(panel)
    start = np.array(before["landmarks"]["glenoid_anterior"])
    panel.pictures.explain(panel.pictures.side, "")
    settle(panel)
    views.centre_slices(start, 60)
    drag(start, start + [0, 1, 0], start + [0, 3, 0])
    succeed(panel)
    moved = measured(panel)
    assert moved["manual"] == ["glenoid_anterior"]
    for keys, expected in (("ctrl+z", before), ("ctrl+shift+z", moved)):
        xdotool("key", keys)
        succeed(panel)
        assert measured(panel) == expected, keys
    click(panel.ui.resetLandmarks)
    succeed(panel)
    assert measured(panel) == before
    click(panel.undo.widget)
    succeed(panel)
    assert measured(panel) == moved


def check_a_stroke_moves_no_tool_and_the_keys_undo_the_latest_edit():
    panel = visit("ArthroStage")
    side, moved = panel.pictures.side, measured(panel)
    click(panel.ui.correctionSection, qt.QPoint(40, 10))
    settle(panel)
    editor = panel.correction.editor
    place = editor.mapToGlobal(qt.QPoint())
    screenshot("before the stroke")
    stroke(panel, "Erase", f"humerus_{side}", np.add(moved["landmarks"]["humeral_head_center"], [-12, 0, 0]))
    screenshot("stroke")
    assert measured(panel) != moved
    assert editor.mapToGlobal(qt.QPoint()) == place, (place, editor.mapToGlobal(qt.QPoint()))
    xdotool("key", "ctrl+z")
    succeed(panel)
    assert measured(panel) == moved
    start = np.array(moved["landmarks"]["glenoid_posterior"])
    views.centre_slices(start, 60)
    drag(start, start - [0, 1, 0], start - [0, 3, 0])
    succeed(panel)
    assert len(measured(panel)["manual"]) == 2
    xdotool("key", "ctrl+z")
    succeed(panel)
    assert measured(panel) == moved
    panel.ui.correctionSection.collapsed = True


def check_the_other_exports_follow_the_corrections():
    panel = visit("ArthroStage")
    export(panel, panel.export.copy)
    reply(panel, "Leave them out")
    text = qt.QApplication.clipboard().text()
    assert "Moved by hand: Anterior rim" in text and "Acromion index" in text and "Plantedname" not in text
    assert f"Glenoid version: {table(panel)['Glenoid version']}" in text
    for action, name, modality in ((panel.export.seg, "shoulder", "SEG"), (panel.export.sr, "shoulder-sr", "SR")):
        action.trigger()
        succeed(panel)
        assert pydicom.dcmread(WORK / f"{name}.dcm").Modality == modality
    panel.export.dicom_pdf.trigger()
    reply(panel, "Leave them out")
    assert pydicom.dcmread(WORK / "shoulder-pdf.dcm").BurnedInAnnotation == "NO"
    panel.export.to_folder(WORK / "analysis")
    succeed(panel)
    (index,) = (WORK / "analysis").glob("*/analysis.json")
    assert {"stage", "deltoid", "mri"} <= set(json.loads(index.read_bytes())["results"])
    panel.export.report.trigger()
    succeed(panel)
    assert "Plantedname" not in opened[-1].read_text(encoding="utf-8")


def check_no_value_hides_a_radiographs_landmark():
    panel = visit("RadiographAngles")
    for number in ("", "lateral_acromial_angle"):
        panel.pictures.explain(None, number)
        settle(panel)
        screenshot(f"radiograph {number}")
        view = slicer.app.layoutManager().sliceWidget("Red").sliceView()
        words, points = nodes.find(panel.volume, shapes.WORDS), landmarks.lists(panel.volume, "xray")[""]
        dots = [view.convertRASToXYZ((point * [-1, -1, 1]).tolist())[:2] for point in landmarks.visible(points)]
        assert words.GetNumberOfControlPoints() >= 4 and not points.GetDisplayNode().GetPointLabelsVisibility()
        for n in range(words.GetNumberOfControlPoints()):
            left, bottom, _ = view.convertRASToXYZ(list(words.GetNthControlPointPositionWorld(n)))
            width = view.fontMetrics().width(words.GetNthControlPointLabel(n))
            assert not any(left <= x <= left + width and bottom <= y <= bottom + 20 for x, y in dots)


def check_a_second_patient_has_a_report_of_their_own():
    panel = visit("ArthroStage")
    click(panel.banner.next)
    parts.choose_folder = lambda title: str(WORK / "clinic film")
    click(panel.export.analyze)
    succeed(panel)
    screenshot("second patient")
    assert panel.volume is None
    panel.export.copy.trigger()
    reply(panel, "Name the patient")
    text = qt.QApplication.clipboard().text()
    assert "Second Sam" in text and "Plantedname" not in text and "Glenoid version" not in text


def check_the_error_log_is_clean():
    logging.warning("The log is watched.")
    pause(0.5)
    assert complaints == ["The log is watched."], complaints


run_checks(globals(), research_tools=False)
