"""The extension in the real application: set SLICER to its executable. The mouse is xdotool's, so this needs X11.

Each script of in_slicer/ runs once, and each of its checks is a test here. The first run installs the worker's packages
into pytest's cache, or into SHOULDERKIT_HOME.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import manual
import numpy as np
import psutil
import pytest
import slicer_material
from dicom_series import write_series
from pypdf import PdfReader
from scipy.spatial.transform import Rotation

import shoulderkit
from shoulderkit.commands.demo import demo_scan
from shoulderkit.demo_case import DEMO_CT
from shoulderkit.imaging.read import write_volume
from shoulderkit.imaging.seg_nrrd import read_segmentation
from shoulderkit.imaging.volume import Volume
from shoulderkit.studies.annotate.project import project_cases

SLICER = os.environ.get("SLICER")
ROOT = Path(__file__).resolve().parents[1]
MODULES = ["ShoulderSegment", "ArthroStage", "DeltoidQuant", "RadiographAngles", "ScapulaMRI", "ArthroPlan"]
pytestmark = pytest.mark.skipif(not SLICER, reason="SLICER does not name Slicer's executable")


def checks(script):
    return re.findall(r"^def (check_\w+)", (ROOT / "Testing" / "in_slicer" / f"{script}.py").read_text("utf-8"), re.M)


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    folder, volume = tmp_path_factory.mktemp("slicer") / "Zoë", demo_scan().volume
    write_series(volume, folder / "one")
    return folder


@pytest.fixture(scope="module")
def run(work, pytestconfig):
    def run(script, root, *options, killed=False):
        home = os.environ.get("SHOULDERKIT_HOME") or str(pytestconfig.cache.mkdir("slicer-home"))
        command = [SLICER, "--no-splash", "--testing", *options, "--additional-module-paths"]
        command += [*(root / module for module in MODULES), "--python-script", ROOT / f"Testing/in_slicer/{script}.py"]
        environment = {**os.environ, "SHOULDER_TEST_FOLDER": str(work), "SHOULDERKIT_HOME": home}
        environment["SHOULDER_TEST_PYTHON"] = sys.executable
        with (work / f"{script}.log").open("wb") as file:
            ended = subprocess.run(command, env=environment, cwd=work, stdout=file, stderr=file, timeout=1800)
        log = (work / f"{script}.log").read_text("utf-8", errors="replace")
        assert (ended.returncode != 0) == killed, log
        return json.loads((work / f"{script}.json").read_text()) | {"log": log}

    return run


@pytest.fixture(scope="module")
def with_window(work, run):
    small = demo_scan().volume[::6, ::3, ::3]
    write_series(small, work / "cd" / "a", number=3, SeriesDescription="Bone")
    write_series(small, work / "cd" / "b", number=1, slices=[0], SeriesDescription="Scout")
    write_series(small, work / "cd" / "c", PatientName="<b>Other", PatientID="1", StudyInstanceUID="2.25.9")
    mask = shoulderkit.segment(work / "one", work / "cli", report=False).segmentation
    np.savez(work / "expected.npz", **{name: mask.full(name) for name in mask.segments})
    return run("with_window", ROOT)


@pytest.fixture(scope="module")
def without_window(work, run):
    volume, turn = demo_scan().volume, np.eye(4)
    turn[:3, :3] = Rotation.from_euler("xyz", [9, -6, 12], degrees=True).as_matrix()
    for name, scan in {"flipped": volume[::-1, :, :], "oblique": Volume(volume.array, turn @ volume.affine)}.items():
        write_volume(scan, work / f"{name}.nrrd")
        mask = shoulderkit.segment(work / f"{name}.nrrd", work / name, report=False).segmentation
        np.savez(work / f"{name}.npz", **{one: mask.grid.to_lps(np.argwhere(mask.full(one))) for one in mask.segments})
    shoulderkit.stage(work / "one", work / "staged", report=False)
    manual.write_files(work / "manual")
    for name in [*MODULES, "shoulderkit"]:
        shutil.copytree(ROOT / name, work / "unpacked" / name, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "pyproject.toml", work / "unpacked")
    return run("without_window", work / "unpacked", "--no-main-window")


@pytest.fixture(scope="module")
def deltoid(work, run):
    shoulderkit.deltoid(DEMO_CT.with_name("deltoid_ct.nii.gz"), work / "muscle", report=False)
    return run("deltoid", ROOT)


@pytest.fixture(scope="module")
def worklist(work, run):
    volume = demo_scan().volume
    write_series(volume[::6, ::3, ::3], work / "other")
    for number, name in enumerate("abcv"):
        write_volume(Volume(np.maximum(volume.array - 12 * number, -1000), volume.affine), work / f"{name}.nrrd")
    rows = [
        *(f"{name},{name}.nrrd,train" for name in "abc"),
        f"v,v.nrrd,validation,{DEMO_CT.with_name('truth.seg.nrrd')},yes",
    ]
    (work / "cases.csv").write_text("\n".join(["case,scan,split,mask,checked", *rows]))
    return run("worklist", ROOT, killed=True)


@pytest.fixture(scope="module")
def radiograph(work, run):
    slicer_material.radiographs(work)
    return run("radiograph", ROOT)


@pytest.fixture(scope="module")
def mri(work, run):
    slicer_material.mri(work)
    return run("mri", ROOT)


@pytest.fixture(scope="module")
def patients(work, run):
    slicer_material.patients(work)
    return run("patients", ROOT)


@pytest.fixture(scope="module")
def clinic(work, run):
    slicer_material.clinic(work)
    return run("clinic", ROOT)


@pytest.fixture(scope="module")
def plan(work, run):
    slicer_material.plan(work)
    return run("plan", ROOT)


@pytest.mark.parametrize("check", checks("plan"))
def test_plan(plan, check):
    assert plan[check] is None, plan[check]
    assert "Traceback" not in plan["log"]


def test_the_command_repeats_the_plan_that_slicer_exported(plan, work):
    (folder,) = (work / "plan export").iterdir()
    inputs = {"mask": folder / "segmentation.seg.nrrd", "plan": folder / "plan.json"}
    again = shoulderkit.plan(work / "plan right" / "ct.nrrd", **inputs).to_json()
    assert again["shoulders"] == json.loads((folder / "result.json").read_text("utf-8"))["shoulders"]


@pytest.mark.parametrize("check", checks("clinic"))
def test_clinic(clinic, check):
    assert clinic[check] is None, clinic[check]
    assert "Traceback" not in clinic["log"] and "Plantedname" not in clinic["log"]


def test_the_pdf_of_the_three_clicks_names_its_patient(clinic, work):
    (page,) = PdfReader(work / "named.pdf").pages
    assert all(text in page.extract_text() for text in ("Plantedname", "2020-01-01", "Glenoid version", "MRI series 4"))


@pytest.mark.parametrize("check", checks("patients"))
def test_patients(patients, check):
    assert patients[check] is None, patients[check]
    assert "Traceback" not in patients["log"] and "Firstname" not in patients["log"]


@pytest.mark.parametrize("check", checks("radiograph"))
def test_radiograph(radiograph, check):
    assert radiograph[check] is None, radiograph[check]
    assert "Traceback" not in radiograph["log"] and "Plantedname" not in radiograph["log"]


@pytest.mark.parametrize("check", checks("mri"))
def test_mri(mri, check):
    assert mri[check] is None, mri[check]
    assert "Traceback" not in mri["log"]


def test_an_mri_project_holds_the_stroke_in_fine_voxels(mri, work):
    (case,) = project_cases(work / "mri project")
    assert case.cells["state"] == "confirmed"
    assert np.array_equal(read_segmentation(case.path("mask")).full("scapula_right"), np.load(work / "labelled.npy"))


@pytest.mark.parametrize("check", checks("worklist"))
def test_worklist(worklist, check):
    assert worklist[check] is None, worklist[check]
    assert "Traceback" not in worklist["log"]


def test_the_project_has_the_confirmed_mask_and_the_stroke_before_the_kill(worklist, work):
    cases, confirmed = {case.name: case for case in project_cases(work / "project")}, np.load(work / "confirmed.npz")
    first = cases[str(confirmed["case"])].folder / "versions" / "0002" / "mask.seg.nrrd"
    for path, shown in ((first, confirmed), (cases["b"].path("mask"), np.load(work / "killed.npz"))):
        assert np.array_equal(read_segmentation(path).full("humerus_right"), shown["humerus"])


@pytest.mark.parametrize("check", checks("deltoid"))
def test_deltoid(deltoid, check):
    assert deltoid[check] is None, deltoid[check]
    assert "Traceback" not in deltoid["log"]


@pytest.mark.parametrize("check", checks("with_window"))
def test_with_window(with_window, check):
    assert with_window[check] is None, with_window[check]


@pytest.mark.parametrize("check", checks("without_window"))
def test_without_window(without_window, check):
    assert without_window[check] is None, without_window[check]


def test_the_export_holds_the_corrected_mask_and_no_patient(with_window, work):
    (folder,) = (work / "export").iterdir()
    exported = read_segmentation(folder / "segmentation.seg.nrrd")
    assert np.array_equal(exported.full("humerus_right"), np.load(work / "edited.npz")["humerus"])
    assert {"report.html", "humerus_right.stl", "scapula_right.stl"} <= {file.name for file in folder.iterdir()}
    result = json.loads((folder / "result.json").read_text())
    assert result["case"] == "A/1" and result["models"] and any("corrected" in note for note in result["notes"])
    assert not any(b"Plantedname" in file.read_bytes() for file in folder.iterdir())


def test_slicer_leaves_no_worker_no_voxels_and_a_clean_log(with_window, work):
    worker = json.loads((work / "worker.json").read_text())
    assert not psutil.pid_exists(worker["pid"]) or psutil.Process(worker["pid"]).status() == psutil.STATUS_ZOMBIE
    assert not Path(worker["folder"]).exists()
    assert "Invalid segment editor" not in with_window["log"]
    assert "Plantedname" not in with_window["log"] and "Traceback" not in with_window["log"]
