"""What a surgeon does with an MRI. Later checks go on from what earlier ones leave."""

import json
import re
import sys
from pathlib import Path

import numpy as np
import slicer

sys.path.insert(0, str(Path(__file__).parent))

from driving import (
    WORK,
    answer,
    cell,
    enter,
    pick,
    run_checks,
    same_patient_as,
    screenshot,
    settle,
    stroke,
    succeed,
    table,
)

from ScapulaMRI import ScapulaMRILogic, ScapulaMRITest
from shoulderkit.errors import RefusedInput
from shoulderkit.viewer import layouts, views
from shoulderkit.viewer.scene import masks, nodes, results, volumes
from shoulderkit.viewer.tasks import sample

SCAPULA, DISTANCE = "scapula_right", "Mean distance to the CT"


def backgrounds():
    layout = slicer.app.layoutManager()
    views = ("Red", "Green", "Yellow", "SyntheticAxial", "SyntheticCoronal", "SyntheticSagittal")
    return [layout.sliceWidget(name).sliceLogic().GetBackgroundLayer().GetVolumeNode() for name in views]


def voxels(panel):
    node, canvas = masks.segmentation_of(panel.volume), volumes.canvas(panel.volume)
    return slicer.util.arrayFromSegmentBinaryLabelmap(node, SCAPULA, canvas) > 0


def numbers(content):
    return {name: one["value"] for name, one in content["shoulders"]["right"]["measurements"].items()}


def erase(panel):
    before = voxels(panel)
    inside = np.argwhere(before)
    point = volumes.grid_of(volumes.canvas(panel.volume)).to_lps(inside[len(inside) // 4])
    stroke(panel, "Erase", SCAPULA, point, view="SyntheticAxial")
    changed = np.argwhere(before != voxels(panel))
    assert len(changed) and np.ptp(changed, axis=0).min() == 0, "a flat brush changes one 1 mm slice"


def check_a_series_gives_the_commands_result_beside_the_original():
    panel = enter("ScapulaMRI")
    panel.controller.open_folder(WORK / "mr")
    succeed(panel)
    assert backgrounds() == [panel.volume] * 3 + [None] * 3
    panel.activity.apply.click()
    succeed(panel)
    screenshot("mri")
    synthetic, expected = volumes.canvas(panel.volume), json.loads((WORK / "resolved" / "result.json").read_bytes())
    assert backgrounds() == [panel.volume] * 3 + [synthetic] * 3 and synthetic.GetName().startswith("SYNTHETIC")
    assert np.allclose(synthetic.GetSpacing(), 1) and np.array_equal(voxels(panel), np.load(WORK / "scapula.npy"))
    assert numbers(results.content(panel.volume, "mri")) == numbers(expected)
    assert "Experimental" in panel.numbers.flags.text and not any("Normal" in row.help for row in panel.numbers.rows)


def check_each_number_is_marked_with_the_flags_that_bear_on_it():
    panel = enter("ScapulaMRI")
    letters = {
        text: letter for letter, text in re.findall(r"\[(\w)\] (Experimental|Check the rim)", panel.numbers.flags.text)
    }
    marks = {
        name: widget.item(line, 2).text()
        for name in ("scapula_volume", "glenoid_width")
        for widget, line in [cell(panel, name)]
    }
    assert (
        letters["Experimental"] in marks["scapula_volume"] and letters["Check the rim"] not in marks["scapula_volume"]
    )
    assert all(letter in marks["glenoid_width"] for letter in letters.values())


def check_the_two_views_of_a_plane_scroll_together():
    original, synthetic = (slicer.app.layoutManager().sliceWidget(name) for name in ("Red", "SyntheticAxial"))
    original.sliceController().setSliceOffsetValue(original.sliceLogic().GetSliceOffset() + 7)
    assert abs(original.sliceLogic().GetSliceOffset() - synthetic.sliceLogic().GetSliceOffset()) < 0.01


def check_a_saved_scene_keeps_both_sets_of_masks_in_fine_voxels():
    panel = enter("ScapulaMRI")
    before = voxels(panel)
    slicer.util.saveScene(str(WORK / "mri.mrb"))
    slicer.mrmlScene.Clear()
    slicer.util.loadScene(str(WORK / "mri.mrb"))
    succeed(panel)
    assert (
        panel.controller.result
        and np.array_equal(voxels(panel), before)
        and "corrected" not in panel.numbers.remarks.text
    )


def check_the_synthetic_volume_is_no_scan():
    panel = enter("ScapulaMRI")
    scan = panel.volume
    assert list(panel.inputs.scan.labels) == [scan]
    try:
        ScapulaMRILogic().process(volumes.canvas(scan))
    except RefusedInput as refusal:
        assert "synthetic" in str(refusal)
    else:
        raise AssertionError("it was measured")
    other = enter("ShoulderSegment")
    succeed(other)
    assert other.volume is None and slicer.app.layoutManager().layout != layouts.BESIDE_SYNTHETIC


def check_a_stroke_is_in_fine_voxels_measured_autosaved_and_exported():
    panel = enter("ScapulaMRI")
    succeed(panel)
    before, made = numbers(results.content(panel.volume, "mri")), volumes.canvas(panel.volume).GetImageData()
    erase(panel)
    screenshot("mri corrected")
    after, edited = numbers(results.content(panel.volume, "mri")), voxels(panel)
    assert after["scapula_volume"] < before["scapula_volume"] and volumes.canvas(panel.volume).GetImageData() is made
    panel.ui.correctionSection.collapsed = True
    panel.export.to_folder(WORK / "mri export")
    succeed(panel)
    (folder,) = (WORK / "mri export").iterdir()
    assert numbers(json.loads((folder / "result.json").read_bytes())) == after
    assert {"synthetic_super_resolved.nrrd", "scapula_right.stl"} <= {file.name for file in folder.iterdir()}
    assert "Synthetic: axial" in (folder / "report.html").read_text(encoding="utf-8")
    slicer.mrmlScene.Clear()
    panel.controller.open_folder(WORK / "mr")
    answer(panel.activity.offer, "Restore them")
    succeed(panel)
    assert np.array_equal(voxels(panel), edited) and backgrounds()[3] is volumes.canvas(panel.volume)


def check_a_ct_gives_distances_and_a_colour_map():
    panel = enter("ScapulaMRI")
    scan = panel.volume
    assert list(panel.ct.labels) == [None]
    ct = sample.load_demo()
    settle(panel)
    assert panel.volume is None  # nothing says yet that the CT is the same patient's
    same_patient_as(panel, 0)
    succeed(panel)
    panel.ui.comparisonSection.collapsed = False
    pick(panel.ct, ct)
    succeed(panel)
    screenshot("against ct")
    assert panel.volume is scan is views.shown_scan() and float(table(panel)[DISTANCE].split()[0]) > 0
    colours = nodes.find(scan, "construction.patch0")
    assert colours.GetDisplayVisibility() and colours.GetDisplayNode().GetScalarVisibility()
    assert not masks.segmentation_of(ct).GetDisplayVisibility()
    panel.export.to_folder(WORK / "compared")
    succeed(panel)
    pick(panel.ct, None)
    succeed(panel)
    assert DISTANCE not in table(panel)


def check_the_worklist_keeps_a_stroke_in_fine_voxels():
    slicer.mrmlScene.Clear()
    panel = enter("ScapulaMRI")
    panel.worklist.open(WORK / "mri project")
    succeed(panel)
    assert backgrounds()[3] is volumes.canvas(panel.volume) is not panel.volume
    erase(panel)
    screenshot("mri worklist")
    np.save(WORK / "labelled.npy", voxels(panel))
    panel.worklist.ui.confirm.click()
    settle(panel)
    panel.worklist.ui.close.click()
    settle(panel)
    assert not slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")


def check_the_sample_passes_the_modules_own_test():
    enter("ShoulderSegment")
    ScapulaMRITest().runTest()


run_checks(globals())
