"""A whole reader study, from scans to report."""

import json
import os
import re
import shutil
import time
import zlib
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from io import BytesIO
from itertools import permutations
from pathlib import Path

import numpy as np
import psutil
import pytest
from dicom_series import PATIENT
from phantom_ct import points_of
from PIL import Image
from scipy import ndimage
from study_fixtures import (
    KEY,
    TRUTH,
    browser,
    in_slicer,
    leaks,
    needs_browser,
    needs_slicer,
    open_page,
    press,
    save_answers,
    settle,
    write_cases,
)

from shoulderkit import study
from shoulderkit.anatomy.bone import Bone
from shoulderkit.cases import Case
from shoulderkit.cli.main import main
from shoulderkit.commands.demo import demo_scan
from shoulderkit.errors import Cancelled, RefusedInput
from shoulderkit.imaging.distances import distance_to
from shoulderkit.imaging.fingerprint import fingerprint
from shoulderkit.imaging.masks import read_mask
from shoulderkit.imaging.meshing import mask_surface
from shoulderkit.imaging.read import write_volume
from shoulderkit.imaging.seg_nrrd import write_segmentation
from shoulderkit.imaging.segmentation import Segment, Segmentation
from shoulderkit.imaging.volume import Volume
from shoulderkit.pipelines.bones.checks import joint_centre
from shoulderkit.runtime.models import SHIPPED
from shoulderkit.stats.overlap import spread_points
from shoulderkit.studies.study.blinding import decimated
from shoulderkit.studies.study.bones import decode_bones, encode_bones
from shoulderkit.studies.study.drawing import draw, left_out, reading_order
from shoulderkit.studies.study.folder import BLINDED, BONES, MASK, Study
from shoulderkit.studies.study.questions import STANDARD, parse_questions
from shoulderkit.studies.study.reading import Reading
from shoulderkit.studies.study.responses import from_study

IMPLANT = STANDARD["implant"]
ANN, BOB = "Plantedreader Zoë", "Bob/../<i>"


def run(*arguments):
    return main(["study", *map(str, arguments)])


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return write_cases(tmp_path_factory.mktemp("Zoë"))


@pytest.fixture(scope="module")
def prepared(table):
    assert run("create", table, "-o", table.parent / "study", "--repeats", 1, "--confidence") == 0
    return table.parent / "study"


@pytest.fixture(scope="module")
def packed(prepared):
    folder = shutil.copytree(prepared, prepared.with_name("packed"))
    assert run("freeze", folder) == 2
    assert run("approve", folder, "--all") == run("freeze", folder) == 0
    assert run("add-reader", folder, ANN, "--hospital", "Plantedhospital", "--seniority", "resident") == 0
    study.add_reader(folder, BOB, hospital="South")
    study.pack(folder, part_bytes=500_000)
    return folder


@pytest.fixture
def own(packed, tmp_path):
    return Study(shutil.copytree(packed, tmp_path / "study"))


def parts_of(own, reader):
    pack = next(pack for pack in own.issued() if pack.person == reader)
    return sorted(own.pack_folder(pack).iterdir()), [own.case(number).name for number in pack.items.values()]


def answer_directly(part, keys, folder):
    reading = Reading(part, folder)
    reading.resume()
    for key in keys:
        reading.answer(int(key) - 1)
    reading.answers.export(folder / "ann.jsonl")


def answer_in_slicer(part, keys, folder):
    (folder / "plan.json").write_text(json.dumps({"pack": str(part), "keys": keys}))
    in_slicer("study", folder, folder / "empty home", "reader")


@needs_browser
@pytest.mark.parametrize("answer", [answer_directly, pytest.param(answer_in_slicer, marks=needs_slicer)])
def test_a_whole_study(own, tmp_path, answer, capsys):
    parts, cases = parts_of(own, ANN)
    answer(parts[0], "".join(f"{IMPLANT.choices.index(KEY[case]) + 1}5" for case in cases), tmp_path)
    parts, cases = parts_of(own, BOB)
    with browser(tmp_path / "profile") as page:
        open_page(page, parts[0])
        press(page, "1", "1", "ArrowLeft", "ArrowDown", "2", "ArrowDown", "2", "ArrowRight")  # thinks again
        assert page.inner_text("#title").startswith("Case 2 of 4")
        assert run("collect", own.folder, tmp_path / "ann.jsonl", save_answers(page, tmp_path / "early.jsonl")) == 0
        assert re.search(r"4 of 4 +finished\n.*1 of 4 +begun", capsys.readouterr().out)
        for _ in cases[1:]:
            if page.is_visible("#missing"):
                press(page, "1")  # answers nothing
                page.set_input_files("#parts", parts[1:])
                page.wait_for_selector("#missing", state="hidden")
                settle(page)
            press(page, "2", "2")
        assert len(parts) > 1 and "All cases are answered" in page.inner_text("#end")
        returned = save_answers(page, tmp_path / "bob.jsonl")
    assert returned.stat().st_size < 1000
    assert run("collect", own.folder, returned, tmp_path / "early.jsonl") == 0
    assert run("analyze", own.folder, "-o", tmp_path / "out") == 0

    found = json.loads((tmp_path / "out" / "statistics.json").read_bytes())
    ann, bob = found["readers"][ANN], found["readers"][BOB]
    assert (ann["accuracy"], bob["accuracy"], bob["repeats"]["same"]) == (1, pytest.approx(2 / 3), 1)
    assert ann["median_seconds"] is not None and bob["median_seconds"] > 0
    assert found["by_confidence"] == {"unsure": {"n": 3, "accuracy": 2 / 3}, "certain": {"n": 3, "accuracy": 1}}
    assert (found["model"]["name"], found["model"]["n"]) == ("morphology rule", 3)
    assert found["design"]["masks"] == {"predicted": 1, "table": 2} and "learnt" in found["design"]["left_out"]
    report = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert "Morphology rule" in report and "<i>" not in report and "Plantedname" not in report
    assert not any(b"plantedpatient" in path.read_bytes().lower() for path in (tmp_path / "out").iterdir())
    tables = [tmp_path / "out" / f"statistics-{name}.csv" for name in ("responses", "key")]
    again = study.analyze(tables[0], tmp_path / "again", reference=tables[1])
    assert all(again[name] == found[name] for name in ("fleiss", "majority", "model", "cases", "by_hospital"))


@needs_browser
def test_the_page_draws_the_bones_and_its_answers_survive_a_kill(own, tmp_path):
    parts, _ = parts_of(own, BOB)

    def picture(page):
        red, _, blue = np.array(Image.open(BytesIO(page.locator("canvas").screenshot())).convert("RGB"), int).T
        return red > blue + 10, (blue > red + 5) & (blue > 90)

    with browser(tmp_path / "profile") as page:
        open_page(page, parts[0])
        humerus, scapula = picture(page)
        assert humerus.mean() > 0.02 and scapula.mean() > 0.02
        page.mouse.move(300, 300)
        page.mouse.down()
        page.mouse.move(400, 300)
        page.mouse.up()
        assert (picture(page)[1] != scapula).mean() > 0.02
        press(page, "h")
        assert not picture(page)[0].any()
        press(page, "2", "3")
        started = [one for one in psutil.Process().children(recursive=True) if "chrom" in one.name()]
        for process in started:
            with suppress(psutil.NoSuchProcess):
                process.kill()
    assert started
    with browser(tmp_path / "profile") as page:
        open_page(page, parts[0])
        assert page.inner_text("#title").startswith("Case 2 of 4")
        saved = save_answers(page, tmp_path / "saved.jsonl")
        assert json.loads(saved.read_text())["answers"] == {"implant": "reverse", "confidence": "fairly sure"}
        other_parts, _ = parts_of(own, ANN)
        answer_directly(other_parts[0], "11", tmp_path)
        open_page(page, other_parts[0])
        page.set_input_files("#restore", saved)
        settle(page)
        assert "not hold answers to this pack" in page.inner_text("#message")
        (tmp_path / "altered.jsonl").write_text((tmp_path / "ann.jsonl").read_text().replace("anatomic", "hemi"))
        page.set_input_files("#restore", tmp_path / "altered.jsonl")
        settle(page)
        assert page.inner_text("#title").startswith("Case 1 of 4")
        page.set_input_files("#restore", tmp_path / "ann.jsonl")
        page.wait_for_selector("#title:has-text('Case 2 of 4')")
        (tmp_path / "cut.html").write_bytes(parts[0].read_bytes()[:50_000])
        page.goto((tmp_path / "cut.html").as_uri())
        assert page.is_visible("#message:has-text('incomplete')")


@needs_slicer
def test_the_coordinator_in_slicer(table, tmp_path, pytestconfig):
    (tmp_path / "plan.json").write_text(json.dumps({"table": str(table)}))
    home = os.environ.get("SHOULDERKIT_HOME") or pytestconfig.cache.mkdir("slicer-home")
    in_slicer("study", tmp_path, home, "coordinator")
    found = json.loads((tmp_path / "study" / "analysis" / "statistics.json").read_bytes())
    assert found["design"]["masks"] == {"corrected": 1, "table": 1}
    assert list(found["design"]["set_aside"].values()) == ["A fracture"]


def test_no_byte_of_a_pack_tells_of_a_patient_a_file_the_key_or_the_model(own):
    frozen = own.frozen()
    secrets = [
        frozen["sha256"][:12],
        frozen["models"]["stage"]["sha256"][:12],
        frozen["models"]["bones"]["sha256"][:12],
    ]
    planted = [
        "Planted",
        "Zoë",
        "Zo\\u00eb",
        *PATIENT.values(),
        "20200101",
        time.strftime("%Y-%m-%d"),
        "2.25.1",
        ".stl",
    ]
    planted += [own.prepared(own.number_of("Plantedcase-1")).scan, "predicted", "confirmed"]
    planted += [time.strftime("%Y%m%d"), ".nrrd", ".csv", own.folder.parent.name, "South", "morphology", *secrets]
    packs = own.issued()
    for pack in packs:
        assert leaks(own.pack_folder(pack), [*planted, "Which implant"]) == ["Which implant"]
        reading = Reading(min(own.pack_folder(pack).iterdir()), own.folder)
        assert reading.pack.manifest.keys() == {
            "format",
            "kind",
            "id",
            "codes",
            "questions",
            "look",
            "pause",
            "parts",
            "blobs",
        }
        for part in own.pack_folder(pack).iterdir():
            assert [part.read_bytes().count(f'"{choice}"'.encode()) for choice in IMPLANT.choices] == [1, 1]
        for code in reading.codes:  # a blob is its two meshes and not a byte more
            assert zlib.decompress(encode_bones(decode_bones(blob := reading.pack.blob(code)))) == blob
    assert not packs[0].items.keys() & packs[1].items.keys()


def test_bones_share_one_pose_and_one_length_and_keep_their_side(own):
    bones = {}
    for case in own.frozen()["cases"]:
        number = case["number"]
        bones[case["case"]] = own_bones = decode_bones(
            zlib.decompress((own.case_folder(number) / BLINDED).read_bytes())
        )
        depths = own_bones["humerus"].vertices @ own.prepared(number).shaft
        assert np.ptp(depths) == pytest.approx(100, abs=0.05)
        corners = own_bones["humerus"].vertices[own_bones["humerus"].faces]
        areas = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]).sum(axis=0) / 2
        assert np.abs(areas).max() < 1  # closed
    scanned, moved, mirrored = (bones[case] for case in KEY)
    for name in ("humerus", "scapula"):
        assert np.median(distance_to(scanned[name], moved[name].vertices[::20])) < 1
    assert np.median(distance_to(moved["scapula"], mirrored["scapula"].vertices[::20] * [-1, 1, 1] / 1.1)) < 1
    assert moved["humerus"].vertices[:, 0].mean() < -10 and mirrored["humerus"].vertices[:, 0].mean() > 10


def test_decimation_stays_within_a_fifth_of_a_millimetre():
    fine = Bone.of(mask_surface(read_mask(TRUTH).volume("scapula_right")), dense=True).solid
    light = decimated(fine)
    light = decode_bones(zlib.decompress(encode_bones({"humerus": light, "scapula": light})))["scapula"]
    assert len(light.faces) < len(fine.faces) / 5
    assert (
        distance_to(light, fine.vertices).max() <= 0.2 and distance_to(fine, spread_points(light, 20_000)).max() <= 0.2
    )


def test_a_frozen_study_cannot_change_and_takes_only_its_own_answers(own, tmp_path):
    for step in (lambda: study.reject(own.folder, "Plantedcase-1", reason="x"), lambda: study.freeze(own.folder)):
        with pytest.raises(RefusedInput, match="is frozen"):
            step()
    parts, _ = parts_of(own, ANN)
    before = [part.read_bytes() for part in parts]
    shutil.rmtree(parts[0].parent)
    study.pack(own.folder, part_bytes=500_000)
    assert [part.read_bytes() for part in parts] == before
    answer_directly(parts[0], "11", tmp_path)
    text = (tmp_path / "ann.jsonl").read_text()
    for old, new, message in [
        ("anatomic", "hemi", "altered"),
        ('"pack": "', '"pack": "0', "another study"),
        ("{", "", "no answers"),
    ]:
        (tmp_path / "bad.jsonl").write_text(text.replace(old, new))
        with pytest.raises(RefusedInput, match=message):
            study.collect(own.folder, [tmp_path / "ann.jsonl", tmp_path / "bad.jsonl"])
    assert study.status(own.folder).people[1][-1] == "nothing returned"
    frozen = own.folder / "frozen.json"
    frozen.write_text(frozen.read_text().replace('"reverse"', '"anatomic"', 1))
    with pytest.raises(RefusedInput, match="checksum"):
        study.analyze(own.folder, tmp_path / "out")


def test_a_scan_that_the_model_trained_on_is_refused(table, tmp_path):
    model = shutil.copytree(SHIPPED / "stage", tmp_path / "model")
    manifest = json.loads((model / "model.json").read_text()) | {"trained_on": [fingerprint(demo_scan().volume)]}
    (model / "model.json").write_text(json.dumps(manifest))
    (tmp_path / "cases.csv").write_text(f"case,scan,implant\na,{table.parent / 'Plantedfolder'},reverse", "utf-8")
    with pytest.raises(RefusedInput, match="Case a: The model trained on this scan"):
        study.create(tmp_path / "cases.csv", tmp_path / "study", model=model)


def test_a_rejected_case_is_replaced_and_a_cancelled_draw_resumes(table, tmp_path):
    rows = [f"{name},{table.parent / 'Planted right'},intact" for name in "ab"]
    (tmp_path / "cases.csv").write_text("\n".join(["case,mask,Cuff", *rows]), "utf-8")
    arguments = {
        "cases": tmp_path / "cases.csv",
        "out": tmp_path / "study",
        "count": 1,
        "questions": ["Cuff=intact,torn"],
    }

    def cancel(share, step):
        raise Cancelled

    with pytest.raises(Cancelled):
        study.create(**arguments, progress=cancel)
    with pytest.raises(RefusedInput, match="never replaces"):
        study.create(**arguments, seed=1)
    _, (first, _, state, _) = study.status(tmp_path / "study").cases
    assert state == "not prepared"
    study.reject(tmp_path / "study", first, reason="A fracture")
    states = {name: state for name, _, state, _ in study.create(**arguments).cases[1:]}
    assert states.pop(first) == "set aside" and list(states.values()) == ["to approve"]


def test_a_mask_corrected_in_place_is_measured_approved_anew_and_kept(prepared, tmp_path):
    own = Study(shutil.copytree(prepared, tmp_path / "study"))
    study.approve(own.folder, every=True)
    number = own.number_of("PLANTEDCASE-1")
    path, before = own.case_folder(number) / MASK, own.prepared(number)
    mask = read_mask(path)
    thinner, bones = ndimage.binary_erosion(mask.full("humerus_right")), path.with_name(BONES).read_bytes()
    write_segmentation(replace(mask, segments={**mask.segments, "humerus_right": Segment.cropped(thinner)}), path)
    content = path.read_bytes()
    with pytest.raises(RefusedInput, match="not approved yet"):
        study.freeze(own.folder)
    after = own.prepared(number)
    assert (before.mask, after.mask) == ("predicted", "corrected") and path.with_name(BONES).read_bytes() != bones
    assert path.read_bytes() == content and not own.is_edited(number)
    assert {segment.origin for segment in mask.segments.values()} == {"confirmed"}
    assert mask.segments["scapula_right"].provenance.scan == before.scan and "bones" in mask.models


def write_arthrogram(folder, both):
    """The demo with contrast round its right head, and its true bones as a model's unchecked prediction."""
    scan = demo_scan()
    truth, half = read_mask(TRUTH, scan.volume.grid), (slice(None, None, 2),) * 3
    volume = scan.volume[half].upright()
    masks = {name: Volume(truth.full(name), truth.grid.affine)[half].upright().array for name in truth.segments}
    values, grid = volume.array.copy(), volume.grid
    free = ~ndimage.binary_dilation(np.any(list(masks.values()), axis=0))
    filled = np.where(
        free & (np.linalg.norm(points_of(grid) - joint_centre(truth, "right"), axis=-1) < 32), 1000, values
    )
    if both:  # the patient's left lies along the last axis
        filled = np.concatenate([filled, values[..., ::-1]], axis=2)
        masks = {name: np.concatenate([mask, np.zeros_like(mask)], axis=2) for name, mask in masks.items()}
        masks |= {name.replace("right", "left"): mask[..., ::-1] for name, mask in masks.items()}
    injected = Volume(filled, volume.affine)
    write_volume(injected, folder / "ct.nrrd")
    bones = Segmentation(injected.grid, {name: Segment.cropped(mask) for name, mask in masks.items()})
    write_segmentation(bones.stamped(origin="predicted"), folder / "bones.seg.nrrd")
    (folder / "cases.csv").write_text("case,scan,mask,implant\na,ct.nrrd,bones.seg.nrrd,reverse")
    return folder / "cases.csv"


def test_two_shoulders_need_a_side_even_where_one_cannot_be_measured(tmp_path):
    with pytest.raises(RefusedInput, match="Case a: Both shoulders are in view"):
        study.create(write_arthrogram(tmp_path, both=True), tmp_path / "study")


def test_an_unchecked_arthrogram_is_set_aside_until_it_is_approved_by_name(tmp_path):
    with pytest.raises(RefusedInput, match=r"Case a: .*what fills the joint"):
        study.create(write_arthrogram(tmp_path, both=False), folder := tmp_path / "study")
    path = Study(folder).case_folder(0) / MASK
    assert study.approve(folder, every=True).cases[1][2] == "set aside" and path.with_name("report.html").exists()
    assert read_mask(path).segments["humerus_right"].origin == "predicted"
    assert study.approve(folder, ["a"]).cases[1][2] == "approved"
    assert read_mask(path).segments["humerus_right"].origin == "confirmed"
    study.freeze(folder)
    assert [(case["case"], case["mask"]) for case in Study(folder).frozen()["cases"]] == [("a", "table")]


def test_a_correction_of_another_scan_is_refused(prepared, tmp_path):
    own = Study(shutil.copytree(prepared, tmp_path / "study"))
    write_segmentation(read_mask(TRUTH).stamped(scan="0" * 16), tmp_path / "other.seg.nrrd")
    with pytest.raises(RefusedInput, match="drawn on another scan"):
        study.approve(own.folder, ["Plantedcase-1"], mask=tmp_path / "other.seg.nrrd")


@needs_browser
def test_answers_from_two_browsers_and_slicer_merge_by_question(own, tmp_path):
    (part, *_), _ = parts_of(own, ANN)
    answer_directly(part, "15", tmp_path)
    with browser(tmp_path / "profile") as page:
        open_page(page, part)
        press(page, "2")
        alone = save_answers(page, tmp_path / "alone.jsonl")
        page.set_input_files("#restore", tmp_path / "ann.jsonl")
        page.wait_for_selector("#title:has-text('Case 2 of 4')")
        open_page(page, part)
        continued = save_answers(page, tmp_path / "continued.jsonl")
    assert json.loads(continued.read_text())["answers"] == {"implant": "reverse", "confidence": "certain"}
    reading = Reading(part, tmp_path)  # which still holds the earlier implant
    reading.go(0)
    reading.answer(0, question=1)
    for files in permutations([alone, continued, reading.answers.path]):
        shutil.rmtree(own.folder / "answers", ignore_errors=True)
        study.collect(own.folder, files)
        assert Reading(part, own.folder / "answers").given(0) == {"implant": "reverse", "confidence": "guessing"}


def test_a_case_skipped_at_first_is_scored_by_its_repeat(own, tmp_path):
    parts, cases = parts_of(own, ANN)
    reading, place = Reading(parts[0], tmp_path), next(n for n, case in enumerate(cases) if case in cases[:n])
    reading.go(place)
    reading.answer(1)
    study.collect(own.folder, [tmp_path / "answers-*.jsonl"])  # as Windows hands it over
    reader = from_study(own, IMPLANT).readers[ANN]
    assert (reader.answers, reader.repeated) == ({cases[place]: "reverse"}, {})


def test_coordinators_at_the_same_moment_lose_no_reader_and_issue_one_pack_each(own):
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda name: (study.add_reader(own.folder, name), study.pack(own.folder)), "abcdef"))
    assert sorted(pack.person for pack in own.issued()) == sorted([ANN, BOB, *"abcdef"])
    assert len(own.readers()) == len(list((own.folder / "packs").iterdir())) == 8


def population():
    cells = [{"implant": ["reverse", "anatomic"][n % 4 == 0], "site": "ABB"[n % 3]} for n in range(120)]
    return [Case(str(n), own, Path()) for n, own in enumerate(cells)]


def test_draws_are_seeded_balanced_and_stratified():
    def drawn(count=60, seed=0, balance=False, stratify=()):
        strata = draw(population(), IMPLANT, count, seed, balance, stratify)
        return [case for quota, queue in strata for case in queue[:quota]]

    assert drawn() == drawn() != drawn(seed=1)
    assert Counter(case.cells["site"] for case in drawn(31, stratify=["site"])) == {"A": 10, "B": 21}
    both = Counter(tuple(case.cells.values()) for case in drawn(18, balance=True, stratify=["site"]))
    assert both == {("reverse", "A"): 3, ("reverse", "B"): 6, ("anatomic", "A"): 3, ("anatomic", "B"): 6}
    assert len(drawn(None, balance=True)) == 60 and len(drawn(None)) == 120
    for count, message in ((62, "31 anatomic cases, and 30 can"), (7, "multiple of 2")):
        with pytest.raises(RefusedInput, match=message):
            drawn(count, balance=True)


def test_a_training_patients_other_shoulder_is_left_out():
    changes = [{"patient": "p", "split": "train"}, {"patient": "P", "split": "test"}, {"implant": "n/a"}, {}]
    cases = [replace(case, cells={**case.cells, **more}) for case, more in zip(population(), changes, strict=False)]
    assert left_out(cases, IMPLANT).keys() == {"0", "1", "2"}


def test_each_reader_has_an_order_with_repeats_far_apart():
    first, second = (reading_order(range(100), 10, seed) for seed in "ab")
    assert first != second and sorted(set(first)) == list(range(100)) and len(first) == 110
    assert all(first.index(case, place + 1) - place > 60 for place, case in enumerate(first[:10]))


@pytest.mark.parametrize("questions", [["walch"], ["cuff=a"], ["cuff=a,A"], ["implant", "Implant"], []])
def test_questions_that_cannot_be_asked(questions):
    with pytest.raises(RefusedInput):
        parse_questions(questions)
