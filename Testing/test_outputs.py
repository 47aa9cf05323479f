import errno
import json
from pathlib import Path

import pytest
from dicom_series import write_series
from phantom_ct import phantom, phantom_masks

import shoulderkit
from shoulderkit.commands import outputs
from shoulderkit.commands.outputs import prepare_output, write_result
from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.meshing import mask_surface
from shoulderkit.imaging.scan import Scan
from shoulderkit.imaging.seg_nrrd import read_segmentation, write_segmentation
from shoulderkit.imaging.segmentation import Segmentation
from shoulderkit.result import Grade, Measurement, Result, Shoulder

MASKS = phantom_masks()
HUMERUS = Segmentation(MASKS.grid, {"humerus_right": MASKS.segments["humerus_right"]})
REPORTS = {"report.html", "summary.pdf", "summary.txt"}
EVERYTHING = {*REPORTS, "result.json", "segmentation.seg.nrrd", "humerus_right.stl", "scapula_right.stl"}


def result_of(masks=MASKS, task="segment"):
    shoulder = Shoulder({"humerus_volume": Measurement(masks.millilitres("humerus_right"), "ml")})
    surfaces = {name: mask_surface(masks.volume(name)) for name in masks.segments}
    return Result(task, {"right": shoulder}, scan=Scan(phantom()), segmentation=masks, surfaces=surfaces)


def run(folder, result=None, inputs=(), report=True):
    prepare_output(folder, inputs)
    write_result(result or result_of(), folder, report)


def shown(folder):
    return {path.name for path in folder.iterdir()} - {".shoulderkit.json", "previous-1"}


def test_a_second_run_leaves_only_its_own_files_and_the_users(tmp_path):
    out = tmp_path / "Zoë 肩" / "out"
    run(out)
    assert shown(out) == EVERYTHING
    assert json.loads((out / "result.json").read_text()) == result_of().to_json()
    (out / "plan.stl").write_bytes((out / "humerus_right.stl").read_bytes())
    run(out, result_of(HUMERUS), report=False)
    assert shown(out) == {"result.json", "segmentation.seg.nrrd", "humerus_right.stl", "plan.stl"}
    (out / ".shoulderkit-partial-crashed").mkdir()
    prepare_output(out)  # and the run is refused
    assert shown(out) == {"plan.stl"}
    assert shown(out / "previous-1") == {"result.json", "segmentation.seg.nrrd", "humerus_right.stl"}
    prepare_output(out)  # and again
    run(out)
    assert {path.name for path in out.iterdir()} == {*EVERYTHING, "plan.stl", ".shoulderkit.json"}


def set_by_hand(kind):
    result = result_of(MASKS.stamped(origin=kind) if kind in ("edited", "confirmed") else MASKS)
    shoulder = result.shoulders["right"]
    if kind == "landmark":
        shoulder.landmarks, shoulder.manual = {"inferior_angle": [1.0, 2.0, 3.0]}, ["inferior_angle"]
    if kind == "grade":
        shoulder.grades = {"walch_type": Grade("B3", "manual")}
    return result


@pytest.mark.parametrize("refused_between", [False, True])
@pytest.mark.parametrize("kind", ["landmark", "grade", "edited", "confirmed"])
def test_what_a_person_set_outlives_every_later_run(tmp_path, kind, refused_between):
    run(tmp_path, set_by_hand(kind), report=False)
    run(tmp_path, set_by_hand(kind), report=False)
    assert not (tmp_path / "previous-1").exists()  # the new result holds the same
    before = {name: (tmp_path / name).read_bytes() for name in shown(tmp_path)}
    if refused_between:
        with pytest.raises(RefusedInput, match="does not exist"):
            shoulderkit.stage(tmp_path / "mistyped.nii.gz", tmp_path)
        assert shown(tmp_path) == set()
    for _ in range(2):
        run(tmp_path, report=False)
    assert {name: (tmp_path / "previous-1" / name).read_bytes() for name in before} == before
    assert shown(tmp_path) == EVERYTHING - REPORTS


def test_a_file_edited_after_it_was_set_aside_stays(tmp_path):
    run(tmp_path, report=False)
    prepare_output(tmp_path)
    (tmp_path / "previous-1" / "humerus_right.stl").write_bytes(b"edited")
    run(tmp_path, report=False)
    assert (tmp_path / "previous-1" / "humerus_right.stl").read_bytes() == b"edited"


@pytest.mark.parametrize("name", ["segmentation.seg.nrrd", "scapula_right.stl", "report.html", "result.json"])
def test_an_edited_file_is_never_replaced(tmp_path, name):
    run(tmp_path)
    (tmp_path / name).write_bytes(b"edited")
    for attempt in (lambda: prepare_output(tmp_path), lambda: write_result(result_of(), tmp_path)):
        with pytest.raises(RefusedInput, match=name):
            attempt()
        assert shown(tmp_path) == {name}
        assert (tmp_path / name).read_bytes() == b"edited"


@pytest.mark.parametrize("edit", [False, True])
@pytest.mark.parametrize("given", ["segmentation.seg.nrrd", "."])
def test_a_mask_given_as_input_stays(tmp_path, edit, given):
    run(tmp_path)
    mask = tmp_path / "segmentation.seg.nrrd"
    if edit:
        write_segmentation(HUMERUS, mask)
    before = mask.read_bytes()
    prepare_output(tmp_path, [None, tmp_path / given])
    assert shown(tmp_path) == {mask.name}
    write_result(result_of(task="deltoid"), tmp_path)
    assert mask.read_bytes() == before
    assert shown(tmp_path) - EVERYTHING == ({"segmentation.deltoid.seg.nrrd"} if edit else set())


def test_the_scans_own_folder_can_be_the_output(tmp_path):
    slices = write_series(phantom(), tmp_path)
    run(tmp_path, inputs=[tmp_path])
    run(tmp_path, result_of(HUMERUS), inputs=[tmp_path])
    assert list(read_segmentation(tmp_path / "segmentation.seg.nrrd").segments) == ["humerus_right"]
    assert all(path.exists() for path in slices)


def test_an_unwritable_folder_is_refused(tmp_path, monkeypatch):
    (tmp_path / "file").write_text("mine")
    for folder in (tmp_path / "file", tmp_path / "file" / "out"):
        with pytest.raises(RefusedInput, match="a file is in its place"):
            prepare_output(folder)

    def denied(*arguments, **options):
        raise PermissionError(errno.EACCES, "Permission denied", str(tmp_path))

    monkeypatch.setattr(Path, "mkdir", denied)  # file modes do not stop an administrator
    with pytest.raises(RefusedInput, match=r"cannot be written to \(Permission denied\)\.$"):
        prepare_output(tmp_path)


@pytest.mark.parametrize("step", ["writing", "moving"])
def test_a_full_disk_leaves_nothing(tmp_path, monkeypatch, step):
    run(tmp_path)
    move = Path.replace

    def full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    if step == "writing":
        monkeypatch.setattr(outputs, "write_stl", full)
    else:
        monkeypatch.setattr(
            Path, "replace", lambda old, new: full() if new == tmp_path / "result.json" else move(old, new)
        )
    with pytest.raises(OSError, match="No space"):
        run(tmp_path)
    assert shown(tmp_path) == set()


def test_a_file_that_windows_holds_open(tmp_path, monkeypatch):
    move, refusals = Path.replace, iter([True, True, False, *[True] * 9])

    def held(old, new):
        if new == tmp_path / "result.json" and next(refusals):
            raise PermissionError(errno.EACCES, "Access is denied")
        move(old, new)

    monkeypatch.setattr(Path, "replace", held)
    monkeypatch.setattr("shoulderkit.files.time.sleep", lambda seconds: None)
    run(tmp_path, report=False)
    assert "result.json" in shown(tmp_path)
    with pytest.raises(PermissionError, match=r"result\.json is open in another program"):
        run(tmp_path, report=False)
    assert shown(tmp_path) == set()


@pytest.mark.parametrize("ledger", ["", "[]", '{"written": []}', '{"written": {"../mine": 1}, "inputs": 3}'])
def test_a_damaged_ledger_claims_nothing(tmp_path, ledger):
    (tmp_path / ".shoulderkit.json").write_text(ledger)
    run(tmp_path, report=False)
    assert shown(tmp_path) == EVERYTHING - REPORTS


@pytest.mark.parametrize("option", ["mask", "landmarks"])
def test_a_refused_radiograph_leaves_no_earlier_result(tmp_path, option):
    run(tmp_path / "out", report=False)
    with pytest.raises(RefusedInput):
        shoulderkit.xray(tmp_path / "none.png", tmp_path / "out", **{option: tmp_path})
    assert shown(tmp_path / "out") == set()
