import asyncio
import csv
import html
import json
import os
import re
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import psutil
import pytest
from dicom_series import write_series
from filelock import FileLock
from threadpoolctl import threadpool_limits

import shoulderkit
from shoulderkit.cli.main import main
from shoulderkit.commands.demo import demo_scan
from shoulderkit.demo_case import DEMO_CT, DEMO_TRUTH
from shoulderkit.errors import Cancelled, RefusedInput
from shoulderkit.imaging.masks import read_mask
from shoulderkit.imaging.provenance import Provenance
from shoulderkit.imaging.read import read_volume, write_volume
from shoulderkit.imaging.seg_nrrd import read_segmentation, write_segmentation
from shoulderkit.imaging.segmentation import Segment, Segmentation
from shoulderkit.imaging.volume import Volume
from shoulderkit.pipelines import TASKS
from shoulderkit.pipelines.deltoid.definitions import CUT_OFF, SLIVER
from shoulderkit.pipelines.muscles.reference import read_reference
from shoulderkit.records import write_json
from shoulderkit.result import Grade, Measurement, Result, Shoulder
from shoulderkit.runtime.models import SHIPPED
from shoulderkit.studies.annotate.project import origin_of
from shoulderkit.studies.annotate.records import Proposal
from shoulderkit.studies.batch.cohort import read_cohort
from shoulderkit.studies.batch.inputs import content_of, files_of_scan
from shoulderkit.studies.batch.names import name_cases
from shoulderkit.studies.batch.records import Job, Record, Settings, Step, digest
from shoulderkit.studies.batch.rows import rows_of
from shoulderkit.studies.batch.summary import render_summary
from shoulderkit.tables import read_table, write_table

# Python imports this into each of a batch's processes. It logs the files read, and misbehaves on those named so.
SABOTAGE = """
import os, sys, time
from pathlib import Path
from types import SimpleNamespace

HERE = Path(__file__).parent

def watch(event, arguments):
    if event != "open" or not str(arguments[0]).endswith((".nii", ".nii.gz", ".onnx")):
        return
    name, frame = Path(arguments[0]).name, sys._getframe()
    while frame and frame.f_code.co_name not in ("read_scan", "find_bones"):
        frame = frame.f_back
    if frame is None:
        return
    with open(HERE / "log", "a") as log:
        print(frame.f_code.co_name, name, os.getpid(), file=log)
    if name == "crash.nii":
        os._exit(139)
    if name == "greedy.nii":
        raise MemoryError
    if name == "leaky.nii":
        import psutil
        psutil.Process.memory_info = lambda process: SimpleNamespace(rss=9e9)
    while name == "stuck.nii" and not (HERE / "go").exists():
        time.sleep(0.05)

sys.addaudithook(watch)
"""


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """The demo's bones on a coarse grid, which is quick to measure."""
    folder, volume = tmp_path_factory.mktemp("small"), demo_scan().volume
    coarse = Volume(volume.array[::2, ::2, ::2], volume.affine @ np.diag([2, 2, 2, 1]))
    write_volume(coarse, folder / "ct.nii")
    mask = read_mask(DEMO_TRUTH, coarse.grid)
    bones = {name: segment for name, segment in mask.segments.items() if not name.startswith("deltoid")}
    write_segmentation(Segmentation(mask.grid, bones), folder / "mask.seg.nrrd")
    return folder


@pytest.fixture
def here(small, tmp_path):
    for name in ("ct.nii", "mask.seg.nrrd"):
        shutil.copy(small / name, tmp_path)
    return tmp_path


@pytest.fixture
def hooks(tmp_path, monkeypatch):
    folder = tmp_path / "hooks"
    folder.mkdir()
    (folder / "sitecustomize.py").write_text(SABOTAGE)
    (folder / "log").touch()
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setenv("PYTHONPATH", str(folder))
    return folder


def cases(folder, *rows, columns=("case", "scan", "mask")):
    write_table(folder / "cases.csv", columns, rows)
    return folder / "cases.csv"


def good(name, scan="ct.nii"):
    return name, scan, "mask.seg.nrrd"


def run(folder, tasks="segment", **options):
    return shoulderkit.batch(tasks, folder / "cases.csv", folder / "out", **{"jobs": 1, "report": False} | options)


def results(out):
    return {row["case"]: row for _, row in read_table(out / "results.csv", ["case"])}


def dates(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file() and path.name != "lock"}


def until(condition):
    deadline = time.monotonic() + 300
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return found


def stuck_process(hooks):
    return psutil.Process(int(until(lambda: re.search(r"stuck.nii (\d+)\n", (hooks / "log").read_text()))[1]))


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def without_clavicle(path):
    mask = read_mask(path)
    segments = {name: segment for name, segment in mask.segments.items() if name != "clavicle_right"}
    write_segmentation(Segmentation(mask.grid, segments), path)


def test_a_folder_gives_the_separate_commands_results_from_one_reading(tmp_path, hooks, capsys, monkeypatch):
    # One BLAS thread against two: that can move a resampled voxel's last bit, which bf16 grows into voxels of mask.
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    scans, out = tmp_path / "scans", tmp_path / "out"
    scans.mkdir()
    shutil.copy(DEMO_CT, scans / "Zoë <b>&.nii.gz")
    (scans / "bad.nii").write_bytes(b"junk")
    command = ["batch", "stage,segment", str(scans), "-o", str(out)]
    assert main(command) == 0
    assert "1 ok, 1 failed" in capsys.readouterr().out

    rows = results(out)
    with threadpool_limits(2, "blas"):
        row, alone = rows["Zoë <b>&"], shoulderkit.stage(DEMO_CT, tmp_path / "alone", case="Zoë <b>&", report=False)
    written = json.loads((out / row["folder"] / "stage" / "result.json").read_bytes())
    assert written == json.loads((tmp_path / "alone" / "result.json").read_bytes())
    measured = {name: own.value for name, own in alone.shoulders["right"].measurements.items()}
    assert float(row["glenoid_version_deg"]) == measured["glenoid_version"]
    assert float(row["subluxation_index_percent"]) == measured["subluxation_index"]
    assert (row["side"], row["status"], row["mask"], row["origin"]) == ("right", "ok", "predicted", "predicted")
    assert "humerus_cut_off" in row["flag_codes"].split() and "humerus_volume_ml" in row["partial"].split()
    assert "humerus_volume_ml" not in row and float(row["humerus_volume_ml_partial"]) == measured["humerus_volume"]
    assert (row["slice_thickness_mm"], row["contrast"], row["arm_position"]) == ("0.9", "none", "down")
    assert row["joint_space_grade"] == alone.shoulders["right"].grades["joint_space"].value
    assert "humerus cut off" in row["flags"]
    assert (rows["bad"]["status"], rows["bad"]["failure"]) == ("failed", "The file is truncated or damaged.")
    log = (hooks / "log").read_text()
    assert log.count("find_bones coarse.onnx") == 2  # its checksum, and its compilation
    assert log.count("read_scan Zoë") == log.count("read_scan bad") == 1

    page = (out / "summary.html").read_text(encoding="utf-8")
    assert "Zoë &lt;b&gt;&amp;, right" in page and "Zoë <b>" not in page and "truncated or damaged" in page
    assert 'href="../../summary.html"' in (out / row["folder"] / "stage" / "report.html").read_text(encoding="utf-8")
    assert page.count("data:image/jpeg") == 1 and page.count('<figure class="spread"') == len(measured)
    assert str(tmp_path).encode() not in b"".join(path.read_bytes() for path in dates(out))

    before = dates(out)
    assert main(command) == 0
    assert dates(out) == before and (hooks / "log").read_text() == log

    shutil.copytree(SHIPPED / "stage", tmp_path / "model")
    manifest = json.loads((tmp_path / "model" / "model.json").read_bytes())
    design = next(iter(manifest["networks"].values()))["architecture"]
    design["simulated"] = design["simulated"][:1]
    (tmp_path / "model" / "model.json").write_text(json.dumps(manifest))
    assert main([*command, "--model", str(tmp_path / "model"), "--no-report"]) == 0
    changed = {
        path.parent.name for path, date in dates(out).items() if path.name == "result.json" and date != before[path]
    }
    assert changed == {"stage"}


def test_only_what_changed_is_redone(here):
    for name in ("b.nii", "c.nii"):
        shutil.copy(here / "ct.nii", here / name)
    shutil.copy(here / "mask.seg.nrrd", here / "a.seg.nrrd")
    rows = [("a", "ct.nii", "a.seg.nrrd"), good("b", "b.nii"), good("c", "c.nii"), good("d"), good("e"), good("f")]
    cases(here, *rows)
    run(here)
    before = dates(here / "out")

    without_clavicle(here / "a.seg.nrrd")
    old = (here / "b.nii").stat()
    (here / "b.nii").write_bytes(bytes(old.st_size))
    if os.name == "posix":
        os.utime(here / "b.nii", ns=(old.st_atime_ns, old.st_mtime_ns))
    os.utime(here / "c.nii")
    (here / "out" / "e" / "segment" / "humerus_right.stl").unlink()
    cases(here, *rows[:5], (*rows[5], "left"), columns=("case", "scan", "mask", "side"))
    assert run(here).worked_on == list("abcef")

    rows, after = results(here / "out"), dates(here / "out")
    assert "clavicle_volume_ml" not in rows["a"] and rows["a"]["missing"].startswith("clavicle_volume:")
    assert [row["status"] for row in rows.values()] == ["ok", "failed", "ok", "ok", "ok", "failed"]
    files = {name: here / "out" / name / "segment" / "result.json" for name in "abcdef"}
    assert [name for name, file in files.items() if after.get(file) == before[file]] == ["c", "d"]
    assert not files["b"].exists() and (files["e"].parent / "humerus_right.stl").exists()
    assert run(here).worked_on == []

    away = (here / "c.nii").rename(here / "away")  # with its drive
    assert run(here).rows[2]["status"] == "failed" and files["c"].exists()
    away.rename(here / "c.nii")
    assert run(here).rows[2]["status"] == "ok" and dates(here / "out")[files["c"]] == before[files["c"]]


def test_edits_in_the_output_are_measured_and_never_replaced(here):
    cases(here, good("a"))
    run(here)
    edited = here / "out" / "a" / "segment" / "segmentation.seg.nrrd"
    without_clavicle(edited)
    content = edited.read_bytes()
    with (here / "out" / "results.csv").open("a") as file:
        file.write("my note\n")

    assert "never replaced" in run(here).rows[0]["failure"]  # the table still gives another mask
    cases(here, ("a", "ct.nii"))
    (row,) = run(here, "segment,stage").rows
    assert (row["status"], row["mask"]) == ("ok", "edited in segment") and "clavicle_volume_ml" not in row
    assert "clavicle_right" not in read_mask(here / "out" / "a" / "stage").segments
    assert edited.read_bytes() == content
    assert [path.read_text("utf-8")[-8:] for path in (here / "out").glob("results.edited-*.csv")] == ["my note\n"]
    assert run(here, "segment,stage").worked_on == []


def test_a_bad_scan_costs_one_row(here, hooks):
    for name in ("crash.nii", "greedy.nii"):
        shutil.copy(here / "ct.nii", here / name)
    write_volume(replace(demo_scan().volume, array=np.flip(demo_scan().volume.array)), here / "other.nii")
    names = ("crash", "greedy", "gone", "other")
    cases(here, *(good(name, f"{name}.nii") for name in names), ("no scan", "", "mask.seg.nrrd"), good("fine"))
    rows = run(here).rows
    causes = ("crashed", "out of memory", "does not exist", "does not lie on bone", "There is no scan")
    assert [(row["status"], cause in row["failure"]) for row, cause in zip(rows, causes, strict=False)] == [
        ("failed", True)
    ] * 5
    assert (len(rows), rows[-1]["status"]) == (6, "ok")
    assert (hooks / "log").read_text().count("crash.nii") == 2


def test_a_process_stays_warm_until_it_holds_too_much_memory(here, hooks):
    names = ("a", "leaky", "c")
    for name in names:
        (here / f"{name}.nii").write_bytes(b"junk")
    cases(here, *((name, f"{name}.nii") for name in names))
    run(here)
    first, second, third = (line.split()[-1] for line in (hooks / "log").read_text().splitlines())
    assert first == second != third


def test_a_scan_that_never_ends_is_stopped(here, hooks):
    (here / "stuck.nii").write_bytes((here / "ct.nii").read_bytes())
    cases(here, good("a", "stuck.nii"))
    assert run(here, timeout=0.005).rows[0]["failure"] == "The case was stopped at the limit of 0.005 minutes."


def test_a_killed_run_leaves_no_process_and_resumes(here, hooks):
    shutil.copy(here / "ct.nii", here / "stuck.nii")
    command = ["batch", "segment", cases(here, good("a"), good("b", "stuck.nii")), "-o", here / "out", "--jobs", "1"]
    with subprocess.Popen([sys.executable, "-m", "shoulderkit", *command, "--no-report"]) as first:
        try:
            child = stuck_process(hooks)
        finally:
            first.kill()
    until(lambda: has_ended(child))
    assert results(here / "out")["b"]["status"] == "waiting" and not (here / "out" / "summary.html").exists()

    def cancel(share, step):
        if step == "1 of 2 cases":
            raise Cancelled

    with pytest.raises(Cancelled):
        run(here, progress=cancel)
    assert [row["status"] for row in results(here / "out").values()] == ["ok", "waiting"]
    (hooks / "go").touch()
    outcome = run(here)
    assert outcome.worked_on == ["b"] and [row["status"] for row in outcome.rows] == ["ok", "ok"]


def test_no_name_escapes_the_output_or_meets_another(tmp_path):
    plain = ["007", "Müller 1.2", "=1+1", "-x"]
    names = [
        *plain,
        "müller 1.2",
        "Mu\u0308ller 1.2",
        "..",
        ".",
        "../x",
        "/etc/x",
        "C:\\x",
        "a/b",
        "a\\b",
        "a:b",
        "CON",
    ]
    names += ["nul.txt", "COM1", "LPT¹", "x.", "x", "RESULTS.CSV", "summary.html", ".batch", "LONGNA~1", "é" * 300]
    names += ["a\nb", "a\0b", "\u202egpj", "ı", "I"]
    folders = dict(name_cases(names, tmp_path, None))
    assert [folders[name] for name in plain] == plain
    assert len({folder.upper() for folder in folders.values()}) == len(names)
    for name in set(names) - {*plain, "x", "ı"}:
        assert re.fullmatch(r"[\w-]{8,30}", folders[name]), name
    assert dict(name_cases(["X", *reversed(names)], tmp_path, None)).items() > folders.items()


def test_codes_leave_no_name_in_the_output_and_stay(here):
    scans, out = here / "Brontë Anne", here / "out"
    write_series(read_volume(here / "ct.nii"), scans / "DICOM", PatientName="Brontë^Anne", PatientID="Ward7731")
    (scans / "Brontë.nii").write_bytes(b"junk")
    columns = ("case", "scan", "mask", "patient", "site", "age")
    rows = [
        ("Brontë Anne", "Brontë Anne/DICOM", "mask.seg.nrrd", "Ward7731", "Brontë's home", "61,5"),
        ("Brontë Emily", "Brontë Anne/Brontë.nii"),
        ("Brontë Charlotte", "Brontë.nii"),
        ("Brontë Maria", "ct.nii", "Brontë Anne/Brontë.nii"),
    ]
    cases(here, *rows, columns=columns)
    first = run(here, codes=True, report=True)
    key = {row["case"]: row["code"] for _, row in read_table(first.key, ["case", "code"])}
    assert first.key == here / "out-key.csv" and list(results(out)) == sorted(key.values())
    assert (results(out)[key["Brontë Anne"]]["status"], results(out)[key["Brontë Anne"]]["age"]) == ("ok", "61.5")
    for path in out.rglob("*"):
        content = str(path.relative_to(out)).encode() + (path.read_bytes() if path.is_file() else b"")
        assert not re.search(rb"Bront[^A-Za-z0-9+/]|Ward7731|Charlotte", content), path

    cases(here, ("Austen", "gone.nii"), *rows, columns=columns)
    assert run(here, codes=True, report=True).worked_on == []
    assert set(results(out)) > set(key.values())
    with pytest.raises(RefusedInput, match="written with --codes"):
        run(here)
    with pytest.raises(RefusedInput, match="outside the output folder"):
        run(here, key=out / "key.csv")
    first.key.unlink()
    with pytest.raises(RefusedInput, match=r"key .* is missing"):
        run(here, codes=True)
    with pytest.raises(RefusedInput, match="must start empty"):
        shoulderkit.batch("segment", here / "cases.csv", scans, key=here / "key.csv")


def test_batches_that_share_a_key_lose_none_of_its_codes(tmp_path):
    def codes(name):
        (tmp_path / name).mkdir()
        return dict(zip([name, "shared"], name_cases([name, "shared"], tmp_path / name, key), strict=True))

    key = tmp_path / "key.csv"
    with ThreadPoolExecutor(6) as pool:
        given = {(name, code) for own in pool.map(codes, "abcdef") for name, (code, _) in own.items()}
    assert given == {(row["case"], row["code"]) for _, row in read_table(key, ["case"])} and len(given) == 7


def test_deltoids_make_a_reference_table_that_the_next_run_can_use(here):
    volume = read_volume(DEMO_CT.with_name("deltoid_ct.nii.gz"))
    truth = read_mask(DEMO_CT.with_name("deltoid_truth.seg.nrrd"), volume.grid)
    for number in range(5):  # women of five sizes
        affine = volume.affine @ np.diag([2 * (0.94 + 0.02 * number)] * 3 + [1])
        scan = Volume(volume.array[::2, ::2, ::2], affine)
        write_volume(scan, here / f"{number}.nii")
        masks = {name: Segment.cropped(truth.full(name)[::2, ::2, ::2]) for name in truth.segments}
        write_segmentation(Segmentation(scan.grid, masks), here / f"{number}.seg.nrrd")
    rows = [(str(n), f"{n}.nii", f"{n}.seg.nrrd", 60 + n, "Female", f"P{n}") for n in range(5)]
    columns = ("case", "scan", "mask", "age", "sex", "patient")
    cases(here, *rows, ("again", *rows[0][1:]), columns=columns)
    volumes = [row["deltoid_volume_ml"] for row in run(here, "deltoid").rows]
    reference = here / "out" / "deltoid_reference.csv"
    (norm,) = read_reference(reference)
    assert (norm.sex, norm.n, norm.mean) == ("f", 5, pytest.approx(np.mean(volumes[:5]), abs=0.06))
    assert "Deltoid volume by sex and age" in (here / "out" / "summary.html").read_text(encoding="utf-8")

    cases(here, rows[0], columns=columns)
    (row,) = run(here, "deltoid", reference=reference).rows
    assert row["normalized_volume"] == pytest.approx(volumes[0] / norm.mean, abs=0.001)
    assert read_reference(reference) == [norm] and run(here, "deltoid", reference=reference).worked_on == []

    write_segmentation(
        Segmentation(scan.grid, {n: masks[n] for n in masks if "deltoid" not in n}), here / "bones.seg.nrrd"
    )
    cases(here, ("bones", "4.nii", "bones.seg.nrrd"))
    assert run(here, "deltoid").rows[0]["deltoid_volume_ml"] == pytest.approx(volumes[4], rel=0.3)
    assert not reference.exists()


def test_a_name_that_is_a_formula_stays_text(here):
    cases(here, ("=HYPERLINK(1)", "gone.nii"), ("b", "ct.nii", "gone.nrrd"))
    run(here)
    with (here / "out" / "results.csv").open(encoding="utf-8-sig", newline="") as file:
        row = next(csv.DictReader(file))
    assert row["case"] == row["folder"] == "'=HYPERLINK(1)"


def test_a_folders_cases_and_their_files(here):
    scans = here / "scans"
    volume = Volume(np.zeros((6, 8, 8), np.int16), demo_scan().volume.affine)
    slices = write_series(volume, scans / "1.2.3")
    for name in (
        "a.nii.gz",
        "b.nii",
        "b.nrrd",
        "c.raw",
        "d/ct.nii.gz",
        "d/mask.nii.gz",
        "a.json",
        "list.tsv",
        "Thumbs.db",
    ):
        (scans / name).parent.mkdir(exist_ok=True)
        (scans / name).touch()
    (scans / "c.mhd").write_text("ElementDataFile = c.raw\n")
    (scans / "cut.dcm").write_bytes(slices[0].read_bytes()[:140])
    (scans / "earlier" / ".batch").mkdir(parents=True)
    cases(scans, good("x"))
    names = [case.name for case in read_cohort(scans, scans / "out")]
    assert names == ["1.2.3", "a", "b.nii", "b.nrrd", "c", "cut", "d"]
    assert TASKS["segment"].loader.scan_in(scans / "d") == scans / "d" / "ct.nii.gz"
    assert files_of_scan(scans / "c.mhd") == [scans / "c.mhd", scans / "c.raw"]
    assert files_of_scan(slices[0]) == sorted(slices)
    with pytest.raises(RefusedInput, match="a scan's own slices"):
        read_cohort(scans / "1.2.3", here / "out")
    with pytest.raises(RefusedInput, match="among the scans"):
        read_cohort(scans, scans / "d" / "out")


def test_a_labelling_project_is_a_cohort_whose_proposals_are_predictions(here):
    project = shoulderkit.annotate.create(here / "project")
    shoulderkit.annotate.add(project.folder, cases(here, good("draft"), good("final"), ("unopened", "ct.nii")))
    shoulderkit.annotate.mark(project.folder, "final", "confirmed", ["scapula"])
    proposal = project.entry("unopened").proposal_folder(origin := origin_of(project.model()))
    write_json(proposal / "proposal.json", Proposal(origin, ["humerus_right", "scapula_right"], 0, [], {}, None))
    shutil.copy(here / "mask.seg.nrrd", proposal)  # without origins, as 0.3.0 stored it
    rows = shoulderkit.batch("segment", project.folder, here / "out", report=False, jobs=1).rows
    assert [(row["status"], row["mask"], row["origin"]) for row in rows] == [
        ("ok", "given, draft", "imported"),
        ("ok", "given, draft", "humerus, clavicle: imported; scapula: confirmed"),
        ("ok", "given, draft", "predicted"),
    ]
    with pytest.raises(RefusedInput, match="confirm each case"):
        shoulderkit.batch("segment", project.folder, here / "out", checked=True)


@pytest.mark.parametrize(
    ("options", "row", "cause"),
    [
        ({"tasks": "segment,stag"}, good("a"), "The tasks are"),
        ({"model": SHIPPED / "stage"}, good("a"), "The model is for stage"),
        ({"device": "gpu"}, good("a"), "The device must be"),
        ({"jobs": 0}, good("a"), "--jobs as 1 or more"),
        ({}, good("a", "gone.nii"), "None of the table's scans exists"),
        ({}, (*good("a"), "old"), "The age of case a"),
    ],
)
def test_what_would_spoil_every_case_is_refused_before_any(here, options, row, cause):
    cases(here, row, columns=("case", "scan", "mask", "age"))
    with pytest.raises(RefusedInput, match=cause):
        run(here, **options)
    assert not (here / "out").exists()


def test_two_runs_cannot_share_an_output(here):
    cases(here, good("a"))
    with FileLock(here / "out" / ".batch" / "lock"), pytest.raises(RefusedInput, match="Another batch"):
        run(here)


def test_jobs_run_side_by_side(here, hooks):
    shutil.copy(here / "ct.nii", here / "stuck.nii")
    cases(here, good("a", "stuck.nii"), good("b"))

    def watch(share, step):
        if share == 0.5:
            (hooks / "go").touch()

    assert [row["status"] for row in run(here, jobs=2, progress=watch).rows] == ["ok", "ok"]


def test_a_cluster_finishes_without_a_worker_that_is_killed(here, hooks):
    distributed = pytest.importorskip("distributed")
    shutil.copy(here / "ct.nii", here / "stuck.nii")
    cases(here, good("a"), good("b", "stuck.nii"), good("c"))
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": None}
    with distributed.LocalCluster(n_workers=2, **options) as cluster, ThreadPoolExecutor(1) as pool:
        running = pool.submit(run, here, jobs=None, scheduler=cluster.scheduler_address)
        try:
            child = stuck_process(hooks)
            worker = child.parent()
            assert worker.pid in [nanny.pid for nanny in cluster.workers.values()]
            worker.kill()
            until(lambda: has_ended(child))
        finally:
            (hooks / "go").touch()
        rows = running.result()
    assert [row["status"] for row in rows.rows] == ["ok"] * 3
    assert len({row["scapula_volume_ml"] for row in rows.rows}) == 1


def test_a_scheduler_needs_no_shoulderkit(here):
    distributed = pytest.importorskip("distributed")
    (here / "junk.nii").write_bytes(b"junk")
    cases(here, ("a", "junk.nii"))
    address = here / "scheduler.json"
    local = {"host": "127.0.0.1", "port": 0, "dashboard": False, "dashboard_address": "127.0.0.1:0"}
    script = f"""
import asyncio, sys
sys.modules["shoulderkit"] = None
from distributed import Scheduler
async def serve():
    await (await Scheduler(scheduler_file={str(address)!r}, **{local!r})).finished()
asyncio.run(serve())
"""

    async def run_on_one_worker(scheduler):
        async with distributed.Worker(scheduler, nthreads=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"):
            return await asyncio.to_thread(run, here, jobs=None, scheduler=scheduler)

    with subprocess.Popen([sys.executable, "-c", script]) as process:
        try:
            scheduler = until(lambda: address.exists() and re.search(r"tcp://127.0.0.1:\d+", address.read_text()))[0]
            (row,) = asyncio.run(run_on_one_worker(scheduler)).rows
        finally:
            process.kill()
    assert row["status"] == "failed" and "damaged" in row["failure"]


def test_an_edit_whose_scan_was_replaced_fails_its_row_and_is_kept(here):
    names = ("tagged", "untagged", "old")
    write_segmentation(read_mask(here / "mask.seg.nrrd").stamped(origin="predicted"), here / "mask.seg.nrrd")
    cases(here, *map(good, names))
    run(here)
    files = {name: here / "out" / name / "segment" / "segmentation.seg.nrrd" for name in names}
    for name, file in files.items():
        without_clavicle(file)
        if name != "tagged":
            write_segmentation(read_segmentation(file).stamped(**vars(Provenance())), file)
    path = here / "out" / ".batch" / "cases" / "old" / "segment.json"  # as 0.3.0 recorded a prediction
    record = json.loads(path.read_bytes()) | {"content": digest(content_of([here / "ct.nii"]), content_of([]))}
    path.write_text(json.dumps({key: record[key] for key in record.keys() - {"scan", "tags", "content_before_edit"}}))
    edits = [file.read_bytes() for file in files.values()]
    scan = read_volume(here / "ct.nii")
    write_volume(Volume(scan.array + 9, scan.affine), here / "other.nii")

    cases(here, *((name, "other.nii") for name in names))
    for tasks in ("segment", "segment,stage"):
        rows = run(here, tasks).rows
        assert all(row["status"] == "failed" and "another scan" in row["failure"] for row in rows)
        assert not any((file.parent / "result.json").exists() for file in files.values())
    cases(here, *((name, "ct.nii") for name in names))
    assert [(row["status"], row["mask"], row["origin"]) for row in run(here).rows] == [
        ("ok", "edited in segment", origin) for origin in ("predicted", "predicted", "imported")
    ]
    assert [file.read_bytes() for file in files.values()] == edits

    files["tagged"].rename(here / "moved.seg.nrrd")
    cases(here, ("tagged", "other.nii", "moved.seg.nrrd", "yes"), columns=("case", "scan", "mask", "checked"))
    assert [(row["status"], row["origin"]) for row in run(here).rows] == [("ok", "confirmed")]


def test_a_zipped_cd_is_a_case_alone_or_in_its_folder(tmp_path):
    volume = Volume(np.zeros((6, 8, 8), np.int16), demo_scan().volume.affine)
    write_series(volume, tmp_path / "disc", Modality="MR")
    (scans := tmp_path / "scans").mkdir()
    for name in ("a", "b/cd"):
        shutil.make_archive(scans / name, "zip", tmp_path / "disc")
    loader = TASKS["segment"].loader
    files = {case.name: loader.case_files(case.path("scan"), {}) for case in read_cohort(scans, tmp_path / "out")}
    assert {name: case.path for name, case in files.items()} == {"a": scans / "a.zip", "b": scans / "b" / "cd.zip"}
    assert files_of_scan(scans / "a.zip") == [scans / "a.zip"]
    assert [name for name, task in TASKS.items() if files["a"].holds(task)] == ["mri"]


def summary_text(folder, results):
    """Of cases that each have these results or failures, by task."""
    rows, settings = [], Settings(folder, "", {}, None, "cpu", True, 1)
    for number, by_task in enumerate(results):
        steps = tuple(Step(task, None, "predicted", None, False, {}, {}, "", "") for task in by_task)
        records = {
            task: Record(failure=shoulder)
            if isinstance(shoulder, str)
            else Record(result=Result(task, {"right": shoulder}).to_json())
            for task, shoulder in by_task.items()
        }
        rows += rows_of(Job(settings, str(number), str(number), None, None, None, None, steps), records, {})
    page = re.sub(r"(?s)<style>.*?</style>", "", render_summary(rows, list(results[0]), [], []))
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page)).split())


def test_a_partial_value_is_not_pooled_with_whole_ones_nor_called_an_outlier(tmp_path):
    def deltoid(millilitres, fat, *flags):
        volumes = dict.fromkeys(("deltoid_volume", "lean_volume"), Measurement(millilitres, "ml"))
        return {"deltoid": Shoulder(volumes | {"fatty_infiltration": Measurement(fat, "%")}, flags=list(flags))}

    whole = [deltoid(296 + number, 10) for number in range(9)]
    text = summary_text(tmp_path, [*whole, deltoid(150, 10, CUT_OFF()), deltoid(20, 60, CUT_OFF(), SLIVER())])
    assert text.count("Median 300, IQR 298 to 302, n=9. Cut off by the scan, in grey: 2.") == 2
    assert "Median 10, IQR 10 to 10, n=10. Cut off by the scan, in grey: 1." in text and "far from" not in text


def test_the_summary_counts_absent_values_and_grades_with_their_reasons(tmp_path):
    bones = Shoulder({"scapula_volume": Measurement(90, "ml")})
    graded = Shoulder({"joint_space": Measurement(2, "mm")}, {"joint_space": Grade("narrowed", "geometry")})
    coarse = [
        Shoulder(graded.measurements, missing={"joint_space": f"voxels of {size} mm are too coarse"}) for size in (3, 5)
    ]
    text = summary_text(tmp_path, [{"segment": bones, "stage": stage} for stage in (graded, *coarse, "It failed.")])
    assert "Joint space narrowed: 1 3" in text and "n=3. Absent: 1." in text
    assert "Joint space (grade) voxels of … mm are too coarse 2" in text
    assert re.search(r"; Walch type \(grade\);[^.]* It failed\. 1", text)
    turned = Shoulder({"critical_shoulder_angle": Measurement(43, "deg")})
    assert "Critical shoulder angle – 1" in summary_text(tmp_path, [{"xray": turned}])
