"""A small study from the demo's bones, and a reader in a real browser."""

import json
import os
import re
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from altered_bones import random_pose, remeshed
from dicom_series import write_series

from shoulderkit.commands.demo import demo_scan
from shoulderkit.imaging.masks import read_mask
from shoulderkit.imaging.meshing import mask_surface
from shoulderkit.imaging.surface_files import write_stl
from shoulderkit.runtime.models import SHIPPED
from shoulderkit.studies.packs import Pack

ROOT = Path(__file__).resolve().parents[1]
SLICER = os.environ.get("SLICER")
needs_slicer = pytest.mark.skipif(not SLICER, reason="SLICER does not name Slicer's executable")
TRUTH = SHIPPED.parent / "demo_case" / "truth.seg.nrrd"
BROWSER = os.environ.get("BROWSER_EXECUTABLE") or next(
    filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
)
needs_browser = pytest.mark.skipif(not BROWSER, reason="there is no Chromium or Chrome on the PATH")
KEY = {"Plantedcase-1": "reverse", "Plantedcase-2": "anatomic", "=Plantedcase<b>3": "reverse"}


def coarse_bones():
    truth = read_mask(TRUTH)
    return {bone: remeshed(mask_surface(truth.volume(f"{bone}_right"))) for bone in ("humerus", "scapula")}


def write_cases(folder):
    """A DICOM series with a patient's name, and the same bones as meshes: moved, and mirrored and enlarged."""
    write_series(demo_scan().volume, folder / "Plantedfolder")
    bones = coarse_bones()
    poses = {"right": random_pose(1), "left": random_pose(2, mirrored=True) @ np.diag([1.1, 1.1, 1.1, 1])}
    for side, pose in poses.items():
        (folder / f"Planted {side}").mkdir()
        for name, bone in bones.items():
            write_stl(bone.transformed(pose), folder / f"Planted {side}" / f"{name}_{side}.stl")
    first, second, third = KEY
    rows = [
        "case,scan,mask,implant,split,patient",
        f"{first},Plantedfolder,,Reverse,test,Plantedpatient",
        f"{second},,Planted right,anatomic,test,",
        f"{third},,Planted left,reverse,test,",
        "learnt,,Planted right,anatomic,train,",
    ]
    (folder / "cases.csv").write_text("\n".join(rows), encoding="utf-8")
    return folder / "cases.csv"


@contextmanager
def browser(profile, **options):
    """A page in a lasting profile. Nothing may be asked of a network, and no script may fail."""
    from playwright.sync_api import sync_playwright

    faults = []
    with sync_playwright() as playwright:
        context = playwright.chromium.launch_persistent_context(
            profile, executable_path=BROWSER, viewport={"width": 900, "height": 640}, offline=True, **options
        )
        context.on("request", lambda request: request.url.startswith(("file:", "blob:")) or faults.append(request.url))
        context.on("weberror", lambda error: faults.append(error.error))
        yield context.pages[0]
    assert not faults


def open_page(page, path):
    page.goto(path.as_uri())
    settle(page)
    if page.is_visible("#start"):
        page.click("#start")
        settle(page)


def settle(page):
    page.wait_for_function("() => !busy && !waiting")


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
        settle(page)


def save_answers(page, path):
    with page.expect_download() as download:
        page.click("nav .save")
    download.value.save_as(path)
    return path


def in_slicer(script, folder, home, checks):
    """Run those checks of a script of in_slicer/. `home` holds the worker's packages and the answers."""
    command = [SLICER, "--no-splash", "--testing", "--additional-module-paths"]
    command += [ROOT / module for module in ("ShoulderSegment", "ArthroStage", "DeltoidQuant")]
    settings = {"SHOULDER_TEST_FOLDER": str(folder), "SHOULDERKIT_HOME": str(home), "SHOULDER_TEST_CHECKS": checks}
    ended = subprocess.run(
        [*command, "--python-script", ROOT / "Testing" / "in_slicer" / f"{script}.py"],
        env=os.environ | settings,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        timeout=1800,
    )
    log = ended.stdout.decode(errors="replace")
    outcomes = json.loads((folder / f"{script}.json").read_text())
    assert outcomes and not any(outcomes.values()) and "Traceback" not in log, log


def leaks(folder, planted):
    """Which of the planted texts are in a pack: in a file's name, in its bytes, or in a blob once it is unpacked."""
    parts = sorted(folder.iterdir())
    pack = Pack(parts[0], parts[0].name.partition("-")[0])
    blobs = [pack.blob(name) for name in pack.manifest["blobs"]]
    markup = [re.sub(rb'(data-blob="[\w.]+">)[A-Za-z0-9+/=]+', rb"\1", part.read_bytes()) for part in parts]
    content = b"\n".join([*(part.name.encode() for part in parts), *markup, *blobs]).lower()
    return [text for text in planted for code in ("utf-8", "utf-16-le") if text.lower().encode(code) in content]
