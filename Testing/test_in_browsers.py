"""Packs and pages in Chromium and Firefox: on a phone by touch, on a desktop by the keyboard alone, and printed."""

import json
import shutil
import time
from io import BytesIO
from itertools import count

import numpy as np
import pytest
from browsers import BROWSERS, DESKTOP, PHONE, PHONE_SIDEWAYS, opened, until
from cohorts import made_up_shoulder, published
from PIL import Image
from pypdf import PdfReader
from reports import render_report
from test_stored_studies import unpacked

from shoulderkit import segment, study
from shoulderkit.commands.demo import demo_scan
from shoulderkit.demo_case import DEMO_TRUTH
from shoulderkit.errors import RefusedInput
from shoulderkit.flags import FlagType
from shoulderkit.imaging.nifti import to_nibabel
from shoulderkit.pipelines.bones.definitions import METAL
from shoulderkit.result import Grade, Measurement, Result
from shoulderkit.studies.study.reading import Reading

_PACK_NUMBERS = count()


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """The pack of three right shoulders, which asks for the implant and the confidence."""
    folder = unpacked("0.3.0", tmp_path_factory.mktemp("stored")) / "study"
    for _ in range(2):  # the second time, from what was remembered
        shutil.rmtree(folder / "packs")
        first = not (folder / "letter.json").exists()
        study.pack(folder, **({"purpose": "For <b>science", "return_to": "study@example.org"} if first else {}))
    return next((folder / "packs").rglob("*.html"))


@pytest.fixture(scope="module", params=BROWSERS)
def page(request, tmp_path_factory):
    with opened(request.param, tmp_path_factory.mktemp(request.param)) as page:
        yield page


def fresh_copy(written, folder):
    """Under an ID for which the browser has no answers, and with a short pause before each case."""
    text, identity = written.read_text(encoding="utf-8"), written.name.split("-")[1]
    text = text.replace(identity, f"{next(_PACK_NUMBERS):0{len(identity)}x}")
    assert '"pause": 1.0' in text
    (path := folder / "pack.html").write_text(text.replace('"pause": 1.0', '"pause": 0.05'), encoding="utf-8")
    return path


def settled(page):
    until(lambda: page.evaluate("Boolean(showing && !busy && !waiting)"))


def press(page, *keys):
    for key in keys:
        settled(page)
        page.press(key)
    settled(page)


def tap(page, selector, then):
    """A tap's click comes after the finger has left, so `then` says how to know it."""
    settled(page)
    page.tap(selector)
    until(lambda: page.evaluate(then))


def answers(page):
    return page.evaluate("codes.map((_, at) => answersAt(at))")


def bones(page):
    """Where the picture shows the humerus, and the scapula."""
    left, top, right, bottom = page.box("canvas")
    picture = Image.open(BytesIO(page.screenshot())).convert("RGB").crop((left, top + 60, right, bottom - 30))
    red, _, blue = np.array(picture, int).T
    return red > blue + 10, (blue > red + 5) & (blue > 90)


def test_on_a_phone_the_bones_show_and_a_second_tap_answers_nothing(page, written, tmp_path):
    page.open(fresh_copy(written, tmp_path), PHONE)
    settled(page)
    for words in ("For <b>science", "study@example.org", "anatomic total shoulder", "3 cases"):
        assert words in page.text("#guide")
    tap(page, "#start", "showing === 'picture'")
    assert "Right shoulder" in page.text("#title") and is_as_wide_as_a_phone(page)
    _, top, _, bottom = page.box("canvas")
    assert bottom - top > 0.5 * PHONE[1] and page.box("fieldset:last-child button:last-child")[3] <= PHONE[1]
    assert min(bone.mean() for bone in bones(page)) > 0.02

    (x, y), before, glenoid = (
        page.middle("canvas"),
        page.evaluate("view.axes"),
        page.evaluate("view.project([0, 0, 0])"),
    )
    page.touch(*([(x + sign * apart, y) for apart in (20, 40, 80)] for sign in (-1, 1)))
    until(lambda: page.evaluate("view.half < 40"))
    assert page.evaluate("view.project([0, 0, 0])") == pytest.approx(glenoid, abs=30)
    page.touch([(x, y), (x + 40, y), (x + 80, y)])
    until(lambda: page.evaluate("view.axes") != before)

    tap(page, "fieldset:last-child button", "answersAt(0).confidence")
    page.evaluate("manifest.pause = 600")  # so that a busy computer's second tap still falls in it
    tap(page, "fieldset button", "place === 1 && !busy")
    page.evaluate("void addEventListener('click', () => (window.tapped = true))")
    page.tap("fieldset button")
    until(lambda: page.evaluate("window.tapped && !busy"))
    assert answers(page) == [{"confidence": "guessing", "implant": "anatomic"}, {}, {}]

    page.open(tmp_path / "pack.html", PHONE_SIDEWAYS)
    settled(page)
    assert page.text("#title").startswith("Case 2 of 3") and page.box("canvas")[3] - page.box("canvas")[1] > 250
    tap(page, "#list", "showing === 'end'")
    assert json.loads(page.download(lambda: page.tap("#end .save")))["answers"]["implant"] == "anatomic"


def test_the_keyboard_alone_answers_changes_saves_and_restores(page, written, tmp_path):
    def activate(selector):
        page.tab_to(selector)
        press(page, "Enter")

    page.open(path := fresh_copy(written, tmp_path), DESKTOP)
    press(page, "1")
    activate("nav .save")
    assert "nothing to save" in page.text("#message")
    activate("#start")
    press(page, "g")
    until(lambda: not bones(page)[0].any())
    scapula = bones(page)[1]
    assert scapula[len(scapula) // 2, scapula.shape[1] // 2]

    time.sleep(0.5)
    press(page, "ArrowRight", "2", "4", "ArrowLeft", "1")
    assert answers(page) == [{}, {"implant": "reverse", "confidence": "sure"}, {}] and "is answered" in page.text(
        "#message"
    )
    press(page, "ArrowUp", "1")
    assert answers(page)[1] == {"implant": "reverse", "confidence": "guessing"}
    page.open(path, DESKTOP)
    settled(page)
    looked = page.evaluate("stopwatch.seconds(codes[0])")
    press(page, "1")
    assert looked > 0.5 and page.evaluate("store.latest.get(codes[0]).seconds") > looked

    page.tab_to("canvas")
    before = page.evaluate("view.axes")
    press(page, "ArrowLeft")
    assert page.evaluate("view.axes") != before and page.evaluate("place") == 0
    saved, expected = page.download(lambda: activate("nav .save")), answers(page)
    assert "1 of 3 cases are answered" in page.text("#message")

    identity = page.evaluate("manifest.id")
    page.open(fresh_copy(written, tmp_path), DESKTOP)
    settled(page)
    (tmp_path / "answers.jsonl").write_text(saved.replace(identity, page.evaluate("manifest.id")))
    page.choose_file(lambda: activate("#guide .restore"), tmp_path / "answers.jsonl")
    until(lambda: "answers were added" in page.text("#message"))
    assert answers(page) == expected
    press(page, "c")
    assert page.text("#cases").split() == ["1", "2", "✓", "3"]
    activate("#cases :last-child")
    assert page.text("#title").startswith("Case 3 of 3")


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    """A cohort's summary whose case 3 is an outlier, a report, and a study's analysis."""
    folder = tmp_path_factory.mktemp("pages")
    shoulders = [made_up_shoulder("segment", seed) for seed in range(12)]
    shoulders[3].measurements["scapula_volume"] = Measurement(99, "ml")
    shoulders[3].withhold(["clavicle_volume"], "no clavicle was found")
    for shoulder in shoulders[:6]:
        shoulder.flags.append(METAL())
    published(folder, "segment", {f"case {n}": ({}, {"right": shoulder}) for n, shoulder in enumerate(shoulders)})
    segment(to_nibabel(demo_scan().volume[::2, ::2, ::2]), folder / "case 3" / "segment", mask=DEMO_TRUTH)
    stored = unpacked("0.3.0", folder / "stored")
    study.analyze(stored / "study", folder / "analysis")
    return folder


def printed(page):
    """The text of each page, without spaces, which a PDF does not keep."""
    return ["".join(sheet.extract_text().split()) for sheet in PdfReader(BytesIO(page.pdf())).pages]


def is_as_wide_as_a_phone(page):
    return page.evaluate("document.documentElement.scrollWidth") <= PHONE[0]


def test_an_outlier_is_found_and_opened_and_its_report_turns(page, pages):
    page.open(pages / "summary.html", PHONE)
    assert is_as_wide_as_a_phone(page) and "Highest: case 3, right" in page.text(".spread:nth-child(2)")
    page.tap("table.text a")
    until(lambda: page.evaluate("Boolean(location.hash)"))
    for words in ("case 3, right", "99.0 ml", "far from the others", "metal near the joint"):
        assert words in page.text(":target")
    assert "no clavicle" not in page.text(":target")
    sheets = printed(page)
    assert len(sheets) <= 2 and "Claviclevolume:noclavicle" in "".join(sheets)

    report = pages / page.evaluate("decodeURI(document.querySelector(':target a').getAttribute('href'))")
    for size in (PHONE, DESKTOP):
        page.open(report, size)
        letters = until(lambda: page.evaluate("document.querySelector('.stage svg').textContent"))
        if size == PHONE:
            assert is_as_wide_as_a_phone(page)
            page.evaluate("document.querySelector('canvas').scrollIntoView()")
            x, y = page.middle("canvas")
            page.touch([(x - 50, y), (x, y), (x + 50, y)])
        else:
            page.tab_to("canvas")
            for _ in range(6):
                page.press("ArrowRight")
        until(lambda: page.evaluate("document.querySelector('.stage svg').textContent") != letters)  # noqa: B023
        page.evaluate("document.querySelector('canvas').scrollIntoView()")
        until(lambda: min(bone.mean() for bone in bones(page)) > 0.01)


def test_a_long_summary_opens_on_its_numbers_and_prints_on_one_page_a_side(page, tmp_path):
    shoulders = {side: made_up_shoulder("stage", seed) for seed, side in enumerate(["right", "left"])}
    for side, shoulder in shoulders.items():
        shoulder.grades["walch_type"] = Grade(
            f"Baseplate 25, convex; full wedge 10°; for the {side} glenoid", "geometry"
        )
        shoulder.flags += [FlagType(f"flag_{n}", f"check {n} " + "and more " * 15, ("nothing",))() for n in range(20)]
    (path := tmp_path / "report.html").write_text(render_report(Result("stage", shoulders, case="P7")), "utf-8")
    page.open(path, PHONE)
    assert is_as_wide_as_a_phone(page)
    page.open(path, DESKTOP)
    _, top, _, bottom = page.box("th[scope=row]")
    assert bottom - top < 30 and page.box(".findings table")[3] < DESKTOP[1]
    right, left, *others = printed(page)
    assert "rightglenoid" in right and "leftglenoid" not in right and "leftglenoid" in left
    assert "Rightshoulder:details" in others[0] and all("shoulder·Case:P7" in sheet for sheet in (right, left, *others))


def test_an_analysis_fits_a_phone_and_prints_its_folded_tables(page, pages):
    page.open(pages / "analysis" / "report.html", PHONE)
    assert is_as_wide_as_a_phone(page) and "no trained model" in page.text("section")
    assert "Zoë" not in page.text("main")
    sheets = printed(page)
    assert len(sheets) <= 3 and "Zoë" in "".join(sheets)


def test_in_slicer_too_every_look_counts_and_a_digit_changes_only_a_marked_answer(written, tmp_path, monkeypatch):
    clock = [0.0]
    monkeypatch.setattr("shoulderkit.studies.study.reading.time.monotonic", lambda: clock[0])
    reading = Reading(written, tmp_path)
    with pytest.raises(RefusedInput, match="nothing to save"):
        reading.answers.export(tmp_path / "empty.jsonl")
    for place, seconds in ((0, 12), (1, 100), (0, 3)):
        reading.go(place)
        clock[0] += seconds
    reading.answer(0)
    reading.answer(0)
    assert reading.answers.latest[reading.codes[0]]["seconds"] == 15
    reading.go(0)
    with pytest.raises(RefusedInput, match="is answered"):
        reading.answer(1)
    reading.mark_question(-1)
    reading.answer(4)
    assert (reading.place, reading.given(0)) == (0, {"implant": "anatomic", "confidence": "certain"})
