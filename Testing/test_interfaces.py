"""Apply, Export, the command line and a batch give the same numbers, absences and flags, on good and bad scans."""

import json
import sys
from functools import cache

import numpy as np
import pytest
from PIL import Image, ImageDraw
from radiographs import DEMO_POINTS, demo_pixels
from scipy import ndimage

import shoulderkit
from shoulderkit.cli.main import main
from shoulderkit.demo_case import DEMO
from shoulderkit.imaging.masks import read_mask
from shoulderkit.imaging.read import read_scan, write_volume
from shoulderkit.imaging.volume import Volume
from shoulderkit.pipelines import TASKS
from shoulderkit.pipelines.options import Options
from shoulderkit.pipelines.stage import stage_scan
from shoulderkit.worker.steps import finish

pytest.importorskip("slicer", reason="slicer-core is not installed")

from test_scene import add, new_scene

from shoulderkit.viewer.session import Session
from shoulderkit.viewer.tasks import workflow_for


@cache
def with_truth(scan, truth, modality):
    volume, mask = read_scan(DEMO / scan, modality).volume, read_mask(DEMO / truth)
    return volume, mask, stage_scan(None, mask).shoulders["right"].landmarks


def distances(volume, centre):
    return np.linalg.norm(volume.grid.to_lps(np.moveaxis(np.indices(volume.grid.shape), 0, -1)) - centre, axis=-1)


def write_ct(kind, folder):
    volume, truth, marks = with_truth("deltoid_ct.nii.gz", "deltoid_truth.seg.nrrd", "CT")
    values, head = volume.array.copy(), np.array(marks["humeral_head_center"])
    if kind == "arthrogram":
        spared = [name for name in truth.segments if name.startswith(("humerus", "scapula", "clavicle", "deltoid"))]
        solid = ndimage.binary_dilation(np.any([truth.full(name) for name in spared], axis=0))
        values[(distances(volume, 0.7 * head + 0.3 * np.array(marks["glenoid_center"])) < 30) & ~solid] = 1000
    if kind == "metal and noise":
        values += np.random.default_rng(0).normal(0, 45, values.shape).astype(values.dtype)
        values[distances(volume, head) < 5] = 6000
    write_volume(Volume(values, volume.affine), path := folder / "case.nii")
    return path


def write_mri(kind, folder):
    volume, _, marks = with_truth("mri.nii.gz", "mri_truth.seg.nrrd", "MR")
    values = volume.array.astype(np.float32)
    if kind == "metal and noise":
        reach = distances(volume, marks["glenoid_anterior"])
        values = np.abs(np.random.default_rng(0).normal(values, 0.15 * np.percentile(values, 75))).astype(np.float32)
        values = np.select([reach < 8, reach < 11], [0, 2 * values.max()], values)
    write_volume(Volume(values, volume.affine), path := folder / "case.nii")
    return path


def write_radiograph(kind, folder):
    picture, noise = Image.fromarray(demo_pixels() // 2), 0
    if kind == "metal and noise":
        ends = np.add([DEMO_POINTS[f"undersurface_{end}"] for end in ("medial", "lateral")], [[-40, 4], [-25, 14]])
        ImageDraw.Draw(picture).line(ends.ravel().tolist(), 255, 12)
        noise = 3
    pixels = np.random.default_rng(0).normal(picture, noise)
    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(path := folder / "case.png")
    return path


SPOILT = {"metal", "joint_filled", "metal_near_joint", "signal_void", "rim_noisy", "mark_on_undersurface"}
WRITERS = {"CT": write_ct, "MR": write_mri, "XR": write_radiograph}


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    session = Session(None, sys.executable, tmp_path_factory.mktemp("home"))
    yield session
    session.close()


def findings(content):
    parts = ("measurements", "grades", "missing", "flags", "flag_codes")
    shoulders = {side: {part: shoulder[part] for part in parts} for side, shoulder in content["shoulders"].items()}
    return shoulders, content["models"], content["segments"]


def stored(folder):
    return findings(json.loads((folder / "result.json").read_text(encoding="utf-8")))


@pytest.mark.parametrize(
    ("modality", "kind"),
    [*((modality, kind) for modality in WRITERS for kind in ("clean", "metal and noise")), ("CT", "arthrogram")],
)
def test_every_interface_agrees(session, tmp_path, modality, kind):
    (cases := tmp_path / "cases").mkdir()
    scan, tasks = WRITERS[modality](kind, cases), [name for name, task in TASKS.items() if task.modality == modality]
    shoulderkit.batch(tasks, cases, tmp_path / "batch", report=False, jobs=1)
    session.forget()
    session.scene, session.autosaves = new_scene(), tmp_path / "autosave"
    if modality == "XR":
        volume = finish(session.open_series(*finish(session.contents(scan, modality))))
    else:
        volume = add(session, read_scan(scan, modality).volume)
    raised = set()
    for task in tasks:
        assert main([task, str(scan), "-o", str(tmp_path / task), "--no-report"]) == 0
        expected = stored(tmp_path / task)
        assert stored(tmp_path / "batch" / "case" / task) == expected
        workflow = workflow_for(task, session)
        assert findings(finish(workflow.apply(volume, Options())).to_json()) == expected
        finish(workflow.export(volume, tmp_path / f"{task} export"))
        assert stored(tmp_path / f"{task} export") == expected
        raised |= {code for shoulder in expected[0].values() for code in shoulder["flag_codes"]}
        raised |= {"metal" for shoulder in expected[0].values() if "metal" in str(shoulder["missing"])}
    assert bool(raised & SPOILT) == (kind != "clean"), raised
