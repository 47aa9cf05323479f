"""What an earlier release stored still opens, whole.

Each archive of `stored/` is as that release wrote it, from phantoms and the simulated demo cases (whose README has
their credit), with scripted readers and a stand-in model. Only paths were cut short, and large pages, meshes and
masks that no later step reads left out. Never rewrite one.
"""

import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import labelling
import numpy as np
import pytest
from phantom_ct import phantom, phantom_masks
from scipy import ndimage

import shoulderkit
from shoulderkit import annotate, review, study
from shoulderkit.demo_case import DEMO_CT
from shoulderkit.imaging.masks import read_mask
from shoulderkit.imaging.provenance import TAG
from shoulderkit.imaging.read import read_volume
from shoulderkit.imaging.seg_nrrd import write_segmentation
from shoulderkit.imaging.segmentation import Segment
from shoulderkit.runtime.models import read_model
from shoulderkit.studies.annotate.project import project_cases
from shoulderkit.studies.batch.records import Record
from shoulderkit.studies.review.reviewing import Reviewing
from shoulderkit.studies.study.folder import Study
from shoulderkit.studies.study.reading import Reading
from shoulderkit.tables import read_table

HUMERUS = "humerus_right"


def unpacked(release, folder):
    shutil.unpack_archive(Path(__file__).with_name("stored") / f"{release}.zip", folder)
    return folder


@pytest.fixture(params=["0.2.0", "0.3.0"])
def stored(tmp_path, request):
    return unpacked(request.param, tmp_path)


def flat(content, place=""):
    inner = content.items() if isinstance(content, dict) else enumerate(content) if isinstance(content, list) else None
    if inner is None:
        return {place: content}
    return {key: value for name, own in inner for key, value in flat(own, f"{place}/{name}").items()}


def assert_same_figures(analyze, folder, out):
    """Written over the earlier analysis, whose every figure must come again, but for those that were mended.

    Those are the intervals of a mean or a majority, and the tests of a mask against its own copy.
    """
    before = flat(json.loads((out / "statistics.json").read_bytes()))
    analyze(folder, out)
    after = flat(json.loads((out / "statistics.json").read_bytes()))
    mended = (
        r"/software|/non_inferiority/|/checksums/|/(all_readers|majority|by_\w+/\w+)/(interval|undefined_resamples)"
    )
    before = {key: value for key, value in before.items() if not re.match(mended, key)}
    assert {key: after.get(key, "absent") for key in before} == pytest.approx(before)


def test_a_study_with_its_pack_answers_and_statistics(stored):
    (part,) = (stored / "study" / "packs").rglob("*.html")
    reading = Reading(part, stored / "study" / "answers")
    assert [reading.given(place)["confidence"] for place in range(3)] == ["certain", "guessing", "fairly sure"]
    reading.go(0)
    assert all(len(bone.faces) > 100 for bone in reading.bones.values())
    shutil.rmtree(stored / "study" / "answers")
    shutil.rmtree(part.parent)
    study.pack(stored / "study")
    assert Reading(part, stored).pack.blob(reading.codes[0]) == reading.pack.blob(reading.codes[0])
    status = study.collect(stored / "study", [stored / "study-answers.jsonl"])
    assert status.people[1] == ("Reader 1", "North", "resident", "3 of 3", "finished")
    assert [row[:3] for row in status.cases[1:]] == [
        ("Zoë", "right", "approved"),
        ("b", "right", "approved"),
        ("c", "", "left out"),
    ]
    assert_same_figures(study.analyze, stored / "study", stored / "study-analysis")


def test_a_review_with_its_packs_answers_and_statistics(stored):
    (part,) = (stored / "review" / "packs" / "4-Reviewer-2").iterdir()
    reviewing = Reviewing(part, stored / "elsewhere")
    scan, masks = reviewing.load(0)
    assert scan.array.max() == phantom().array.max() and reviewing.opinion.pins[0]["text"] == "too large"
    assert 0 < masks[HUMERUS].sum() < reviewing.original[HUMERUS].sum() == phantom_masks().full(HUMERUS).sum()
    (stored / "review" / "answers" / reviewing.answers.path.name).unlink()
    status = review.collect(stored / "review", [stored / "review-answers.jsonl"])
    assert [row[-1] for row in status.cases[1:]] == ["no correction", "signed off"]
    assert_same_figures(review.analyze, stored / "review", stored / "review-analysis")
    review.export(stored / "review", stored / "masks")
    _, (_, row) = read_table(stored / "masks" / "cases.csv", ["case"])
    assert read_mask(stored / "masks" / row["mask"]).full(HUMERUS).sum() == masks[HUMERUS].sum()


def with_one_more_key(content, place=""):
    """At every depth, but not in the maps whose keys are names or codes."""
    if isinstance(content, list):
        return [with_one_more_key(item) for item in content]
    if not isinstance(content, dict):
        return content
    added = {} if place in ("items", "changes", "left_out", "models", "blobs") else {"later": "1"}
    return {key: with_one_more_key(value, key) for key, value in content.items()} | added


@pytest.mark.parametrize(("steps", "kind"), [(study, "study"), (review, "review")])
def test_records_packs_and_answers_with_one_more_key_open(tmp_path, steps, kind):
    def extended(text):
        return json.dumps(with_one_more_key(json.loads(text)))

    folder, returned = unpacked("0.3.0", tmp_path) / kind, tmp_path / f"{kind}-answers.jsonl"
    before = steps.status(folder)
    for path in [*folder.rglob("*.jsonl"), returned]:
        path.write_text("\n".join(map(extended, filter(None, path.read_text().splitlines()))))
    for path in folder.rglob("*.json"):
        if path.name != "frozen.json":
            path.write_text(extended(path.read_bytes()))
    if kind == "study":
        frozen = json.loads((folder / "frozen.json").read_bytes())
        frozen |= {"later": 1, "cases": [case | {"later": 1} for case in frozen["cases"]]}
        (folder / "frozen.json").write_text(json.dumps(frozen))
    for path in folder.glob("packs/*/*.html"):
        path.write_bytes(
            re.sub(rb'(?<=id="manifest">)[^<]*', lambda match: extended(match[0]).encode(), path.read_bytes())
        )
        if kind == "study":
            assert not Reading(path, folder / "answers").unanswered()
            study.add_reader(folder, "Reader 1")
            assert (folder / "readers.json").read_text().count("later") == 2
        else:
            assert Reviewing(path, folder / "answers").load(0)[1][HUMERUS].any()
    collected = steps.collect(folder, [returned])
    assert (collected.cases, collected.people) == (before.cases, before.people)
    assert_same_figures(steps.analyze, folder, tmp_path / f"{kind}-analysis")


@pytest.mark.parametrize("checksum_noted", [True, False], ids=["0.3.0", "0.2.0"])
def test_a_mask_edited_in_place_is_the_one_approved_and_frozen(tmp_path, checksum_noted):
    folder = unpacked("0.3.0", tmp_path) / "open-study"
    record, path = (folder / "cases" / "0-a" / name for name in ("case.json", "segmentation.seg.nrrd"))
    mask = read_mask(path)
    thicker = ndimage.binary_dilation(mask.full(HUMERUS)) & ~mask.full("scapula_right")
    write_segmentation(replace(mask, segments={**mask.segments, HUMERUS: Segment.cropped(thicker)}), path)
    content = json.loads(record.read_bytes()) | {"later": 1}
    if not checksum_noted:  # and edited with that release's own library, which wrote no origins
        content["models"]["software"] = "0.2.0"
        del content["mask_sha256"]
        path.write_bytes(re.sub(rf"{TAG}:[^|]*\|".encode(), b"", path.read_bytes()))
    record.write_text(json.dumps(content))
    study.approve(folder, every=True)
    study.freeze(folder)
    assert Study(folder).frozen()["cases"][0]["mask"] == "corrected" and json.loads(record.read_bytes())["later"] == 1
    assert np.array_equal(read_mask(path).full(HUMERUS), thicker)
    assert read_mask(path).segments[HUMERUS].origin == "confirmed"


def test_a_results_mask_opens_as_imported_and_a_model_opens(tmp_path):
    folder = unpacked("0.3.0", tmp_path) / "result"
    volumes = json.loads((folder / "result.json").read_bytes())["shoulders"]["right"]["measurements"]
    mask = read_mask(folder)
    assert {name: segment.origin for name, segment in mask.segments.items()} == {
        f"{bone}_right": "imported" for bone in ("humerus", "scapula", "clavicle")
    }
    assert mask.millilitres(HUMERUS) == pytest.approx(volumes["humerus_volume"]["value"], abs=0.01)
    shoulderkit.segment(tmp_path / "cases" / "ct.nrrd", folder, mask=tmp_path / "cases" / "mask.seg.nrrd", report=False)
    assert not list(folder.glob("previous-*"))  # its files were known for ours
    model = read_model(tmp_path / "project" / "rounds" / "001" / "model")
    assert (model.task, model.networks["fine"].architecture.spacing) == ("bones", 0.75)


def test_a_labelling_project_goes_on(stored, monkeypatch):
    project = stored / "project"
    standing = annotate.status(project)
    assert (standing.summary, standing.model) == ("1 draft, 2 confirmed", project / "rounds" / "001" / "model")
    assert standing.rounds[1].after > standing.rounds[1].before and standing.rounds[0].minutes == 2
    cases = {case.name: case for case in project_cases(project)}
    assert (cases["Zoë"].split, cases["Zoë"].cells["author"]) == ("validation", "Annotator")
    assert (read_mask(cases["Zoë"].path("mask")).full(HUMERUS) == phantom_masks().full(HUMERUS)).all()
    assert read_volume(cases["Zoë"].path("scan")).grid.matches(phantom().grid)
    assert list(read_mask(cases["c"].path("mask")).segments) == [HUMERUS]
    labelling.stand_in(monkeypatch, stored, [labelling.BEST_LEVEL] * 2)
    version = annotate.mark(project, "c", "confirmed", author="Annotator")
    assert (version.number, version.description) == (2, "confirmed; scapula_right excluded (metal)")
    assert annotate.retrain(project).trained_on == 2


@pytest.mark.parametrize("release", ["0.2.0", "0.4.0"])
def test_a_batch_keeps_its_codes_and_takes_no_file_for_edited(tmp_path, release):
    stored = unpacked(release, tmp_path)
    out, key = stored / "batch", (stored / "batch-key.csv").read_bytes()
    records = [Record(**json.loads(path.read_bytes())) for path in out.glob(".batch/cases/*/xray.json")]
    assert sorted(bool(record.result) for record in records) == [False, True]
    before = [(row["case"], row["status"], row.get("mask")) for _, row in read_table(out / "results.csv", ["case"])]
    shutil.copy(DEMO_CT.with_name("radiograph.png"), stored)
    (stored / "cases.csv").write_text("case,scan\nZoë,radiograph.png\nbad,cases.csv", encoding="utf-8")
    rows = shoulderkit.batch("xray", stored / "cases.csv", out, codes=True, report=False, jobs=1).rows
    assert [(row["case"], row["status"], row["mask"]) for row in rows] == before
    assert (stored / "batch-key.csv").read_bytes() == key and not list(out.glob("*edited*"))
