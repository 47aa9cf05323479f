"""`analyze`, its one report, and the DICOM documents that `export` makes of it."""

import json
import shutil
import subprocess
from collections import Counter
from dataclasses import replace
from io import BytesIO

import highdicom
import numpy as np
import pydicom
import pytest
from dicom_series import PATIENT, write_series
from phantom_ct import GRID, phantom
from PIL import Image
from pypdf import PdfReader
from radiographs import demo_pixels, write_dicom
from test_privacy import layers
from test_stored_studies import unpacked

import shoulderkit
from shoulderkit.cli.main import main
from shoulderkit.demo_case import DEMO
from shoulderkit.errors import RefusedInput
from shoulderkit.imaging import dicom
from shoulderkit.imaging.dicom import read as dicom_reading
from shoulderkit.imaging.dicom.sr_writing import UCUM
from shoulderkit.imaging.masks import read_mask
from shoulderkit.imaging.read import read_scan, write_volume
from shoulderkit.imaging.seg_nrrd import write_segmentation
from shoulderkit.imaging.segmentation import Segment, Segmentation
from shoulderkit.imaging.volume import Volume
from shoulderkit.pipelines import TASKS, discovery
from shoulderkit.pipelines.analysis import report_of
from shoulderkit.pipelines.bones import predict as bone_network
from shoulderkit.pipelines.muscles import predict as muscle_network
from shoulderkit.report.pdf import render_pdf

STUDY = {"PatientSex": "F", "AccessionNumber": "1", "StudyID": "longer than DICOM allows", "StudyTime": "120000"}
FILM = {"StudyInstanceUID": "2.25.8", "StudyDate": "20191201", **STUDY}
SECRETS = ["Plantedname", PATIENT["PatientID"], "19470312", "1947-03-12", "2020-01-01", "2019-12-01"]


def pages(path):
    return [" ".join(page.extract_text().split()) for page in PdfReader(path).pages]


def stored(folder):
    return json.loads((folder / "result.json").read_bytes())


@pytest.fixture(scope="module")
def cd(tmp_path_factory):
    """A right shoulder's CT, a left one's radiograph, a picture of noise, and an MRI that is only a scout."""
    folder, volume = tmp_path_factory.mktemp("cd"), read_scan(DEMO / "deltoid_ct.nii.gz").volume
    write_series(volume, folder / "ct", **STUDY)
    write_series(volume, folder / "mr", number=7, slices=[0], Modality="MR")
    write_dicom(folder / "ap", demo_pixels(), SeriesNumber=3, Laterality="L", **FILM)
    write_dicom(
        folder / "noise", np.random.default_rng(0).integers(0, 255, (200, 200), np.uint8), SeriesNumber=4, **FILM
    )
    return folder


@pytest.fixture(scope="module")
def analysed(cd, tmp_path_factory):
    """The output folder, the analysis, and how often each slow step ran."""
    calls, out = Counter(), tmp_path_factory.mktemp("out")

    def count(patch, module, name):
        step = getattr(module, name)
        patch.setattr(module, name, lambda *args, **kwargs: calls.update([name]) or step(*args, **kwargs))

    with pytest.MonkeyPatch.context() as patch:
        for step in [(bone_network, "find_bones"), (muscle_network, "find_bones"), (muscle_network, "find_muscles")]:
            count(patch, *step)
        count(patch, discovery, "list_series")
        count(patch, dicom, "read_series")
        return out, shoulderkit.analyze(cd, out, case="<b>P1"), calls


def test_every_task_runs_on_one_segmentation_and_a_refusal_costs_no_other(analysed):
    out, analysis, calls = analysed
    assert calls == dict.fromkeys(["find_bones", "find_muscles", "list_series", "read_series"], 1)
    of_ct = [name for name, task in TASKS.items() if task.modality == "CT" and not task.only_with]
    assert {*analysis.results, *analysis.refusals} == {*of_ct, "xray-1", "xray-2", "mri"}
    assert {"segment", "stage", "deltoid", "xray-1"} <= analysis.results.keys()
    assert "not a 3D scan" in analysis.refusals["mri"] and "No shoulder joint" in analysis.refusals["xray-2"]
    assert [path.parent for path in out.rglob("report.html")] == [out]
    again = shoulderkit.stage(DEMO / "deltoid_ct.nii.gz", mask=out / "segmentation.seg.nrrd")
    assert again.to_json()["shoulders"] == stored(out / "stage")["shoulders"]


def test_each_shoulder_has_one_page_with_its_own_findings(analysed):
    out, analysis, _ = analysed
    right, left = pages(out / "summary.pdf")
    text = (out / "summary.txt").read_text(encoding="utf-8")
    for name, page, side in (("stage", right, "right"), ("xray-1", left, "left")):
        words, shoulder = TASKS[analysis.results[name].task].vocabulary, analysis.results[name].shoulders[side]
        numbers = [words.spoken(n, m.value, m.unit) for n, m in shoulder.measurements.items() if n in words.deciding]
        assert f"{side.capitalize()} shoulder · Case: <b>P1" in page and "For research use only" in page
        for expected in [*numbers, *(flag[1:] for flag in shoulder.warnings), "Predicted: ", "No shoulder joint"]:
            assert expected in page and expected in text
    assert "Glenoid version" in right and "Glenoid version" not in left and "Page 2 of 2" in left
    assert "series 3, 31 days before the CT" in left and "days" not in right
    assert "Acromion index" in left and "Acromion index" not in right
    assert (out / "report.html").stat().st_size < 5e6


def test_nothing_names_the_patient_unless_asked(analysed, cd, tmp_path, capsys):
    def leaks(path):
        texts = [*layers(path.read_bytes()), *map(str.encode, pages(path) if path.suffix == ".pdf" else ())]
        return {secret for secret in SECRETS for text in texts if secret.encode() in text}

    assert not any(leaks(path) for path in analysed[0].rglob("*") if path.is_file() and path.suffix != ".stl")
    assert main(["analyze", str(cd / "ap"), "-o", str(tmp_path), "--name-patient"]) == 0
    named = {path.name: leaks(path) for path in tmp_path.rglob("*") if path.is_file() and leaks(path)}
    asked = {"Plantedname", PATIENT["PatientID"], "2019-12-01"}
    assert named == dict.fromkeys(["report.html", "summary.pdf", "summary.txt"], asked)
    assert "Plantedname" not in capsys.readouterr().out
    shoulderkit.export(tmp_path, cd / "ap", tmp_path / "named.dcm", format="pdf")
    assert pydicom.dcmread(tmp_path / "named.dcm").BurnedInAnnotation == "YES"


@pytest.mark.parametrize(("command", "expected"), [("analyze", "xray/result.json"), ("xray", "result.json")])
def test_the_next_patient_finds_no_earlier_result_that_looks_current(analysed, tmp_path, command, expected):
    shutil.copytree(analysed[0], out := tmp_path / "out")
    Image.fromarray(demo_pixels()).save(film := tmp_path / "film.png")
    getattr(shoulderkit, command)(film, out, report=False)
    found = [path for pattern in ("result.json", "*/result.json", "*.pdf") for path in out.glob(pattern)]
    assert [path.relative_to(out).as_posix() for path in found] == [expected]


def test_a_corrected_mask_is_measured_by_every_task_and_never_lost(analysed, cd, tmp_path, monkeypatch):
    shutil.copytree(analysed[0], out := tmp_path / "out")
    masks = read_mask(path := out / "segmentation.seg.nrrd")
    cut = masks.full("clavicle_right")
    cut[..., : int(np.nonzero(cut)[2].mean())] = False
    segment = replace(Segment.cropped(cut), provenance=masks.segments["clavicle_right"].provenance)
    write_segmentation(
        replace(masks, segments={**masks.segments, "clavicle_right": segment}).stamped(
            ["clavicle_right"], origin="edited"
        ),
        path,
    )
    edited = path.read_bytes()
    with pytest.raises(RefusedInput, match="never replaced"):
        shoulderkit.analyze(cd, out)
    for module, name in [(bone_network, "find_bones"), (muscle_network, "find_muscles")]:
        monkeypatch.setattr(module, name, None)
    again = shoulderkit.analyze(cd, out, mask=path, tasks="segment, deltoid", report=False)
    assert path.read_bytes() == edited and list(again.results) == ["segment", "deltoid"]
    for result in again.results.values():
        assert np.array_equal(result.segmentation.full("clavicle_right"), cut)


def test_each_shoulder_that_was_scanned_apart_is_read(tmp_path):
    def chosen(**options):
        return [(scan.modality, scan.header.number) for scan in discovery.find_scans(tmp_path, **options).scans]

    tiny = phantom()[:6, :16, :16]
    for number, side in ((3, "L"), (4, "R")):
        write_series(tiny, tmp_path, number=number, Modality="MR", Laterality=side, StudyInstanceUID=f"2.25.{number}")
    for number in (5, 6):
        write_series(tiny, tmp_path, number=number)
    assert chosen() == [("CT", 5), ("MR", 4), ("MR", 3)]
    assert chosen(side="left") == [("CT", 5), ("MR", 3)]
    assert chosen(numbers=[6, 5, 4]) == [("CT", 6), ("CT", 5), ("MR", 4)]


def test_a_zipped_cd_in_a_folder_is_read_whole(cd, tmp_path):
    shutil.make_archive(tmp_path / "cd", "zip", cd)
    assert [scan.modality for scan in discovery.find_scans(tmp_path).scans] == ["CT", "XR", "XR"]


def test_a_name_in_markup_stays_text(analysed):
    case = '#panic("x") $a_b$ </pre><script>alert(1)</script> \\ *é* ' + "long" * 400
    content = stored(analysed[0] / "xray-1") | {"case": case}
    report = report_of({"xray": content}, {})
    (page,) = pages(BytesIO(render_pdf(report)))
    assert case[:56] in page and "For research use only" in page
    result = replace(analysed[1].results["xray-1"], case=case)
    assert "<script>alert" not in TASKS["xray"].report(result)


def test_input_without_a_result_is_refused_for_its_cause(cd, tmp_path):
    tiny = read_scan(DEMO / "deltoid_ct.nii.gz").volume[:6, :40, :40]
    write_series(tiny, tmp_path / "pet", Modality="PT")
    write_series(tiny, tmp_path / "two" / "a")
    write_dicom(tmp_path / "two" / "b", demo_pixels(), PatientID="other")
    for name, tags in (("born", {"PatientBirthDate": "19500607"}), ("sex", {"PatientSex": "M"})):
        write_series(tiny, tmp_path / name, PatientSex="F")
        write_dicom(tmp_path / name / "film", demo_pixels(), **tags)
    write_volume(tiny, tmp_path / "whole.nii")
    write_volume(Volume(phantom().array + 1024, GRID.affine), tmp_path / "offset.nii")
    (tmp_path / "loose").mkdir()
    shutil.copy(tmp_path / "whole.nii", tmp_path / "loose")
    shutil.copy(DEMO / "radiograph.png", tmp_path / "loose")
    (tmp_path / "cut.nii").write_bytes((tmp_path / "whole.nii").read_bytes()[:900])
    for source, options, cause in [
        (tmp_path / "pet", {}, "no CT, MRI or radiograph"),
        (tmp_path / "two", {}, "2 patients"),
        (tmp_path / "born", {}, "several patients"),
        (tmp_path / "sex", {}, "several patients"),
        (tmp_path / "loose", {}, "several images"),
        (tmp_path / "cut.nii", {}, "truncated"),
        (tmp_path / "offset.nii", {"tasks": "stage"}, "rescale intercept"),
        (cd / "ap", {"side": "Left"}, "side must be one of left, right"),
        (cd / "noise", {}, "^No shoulder joint"),
        (cd / "ap", {"tasks": "stage"}, "holds no CT"),
        (cd / "ap", {"tasks": "stag"}, "no task stag"),
        (cd / "mr", {"series": 9}, "no series 9"),
    ]:
        with pytest.raises(RefusedInput, match=cause):
            shoulderkit.analyze(source, **options)


def validated(path, kind):
    if shutil.which("dciodvfy"):
        lines = subprocess.run(["dciodvfy", path], capture_output=True, text=True, errors="replace").stderr.splitlines()
        assert kind in lines and not [line for line in lines if line.startswith("Error")]
    dataset = pydicom.dcmread(path)
    assert (dataset.StudyInstanceUID, dataset.PatientName) == ("2.25.1", PATIENT["PatientName"])
    assert dataset.VerificationFlag == "UNVERIFIED"
    return dataset


def test_the_structured_report_reads_back_with_the_same_numbers_and_sides(analysed, cd, tmp_path):
    out, analysis, _ = analysed
    assert main(["export", str(out), "--source", str(cd), "-o", str(tmp_path / "sr.dcm"), "--format", "sr"]) == 0
    dataset = validated(tmp_path / "sr.dcm", "ComprehensiveSR")
    assert dataset.PertinentOtherEvidenceSequence[0].StudyInstanceUID == FILM["StudyInstanceUID"]
    groups = highdicom.sr.srread(tmp_path / "sr.dcm").content.get_image_measurement_groups()
    by_task = {group.tracking_identifier.split(",")[0]: group for group in groups}
    assert len(groups) == len(analysis.results)
    for result in analysis.results.values():
        group, ((side, whole),) = by_task[result.task], result.shoulders.items()
        shoulder, comments = whole.shown(), str([item.get("TextValue") for item in group[0].ContentSequence])
        assert group.finding_sites[0].laterality.meaning == side.capitalize()
        numbers = {number.name.value: (number.value, number.unit.value) for number in group.get_measurements()}
        assert numbers == {name: (m.value, UCUM[m.unit]) for name, m in shoulder.measurements.items()}
        grades = {grade.name.value: grade.value.meaning for grade in group.get_qualitative_evaluations()}
        bands = TASKS[result.task].vocabulary.bands
        assert grades == {f"{name}_grade": grade.value for name, grade in shoulder.grades.items() if name not in bands}
        assert "research use" in comments and "Predicted: " in comments
        assert comments.count("Check: ") == len(shoulder.flags)


def test_every_unit_has_its_ucum_code():
    assert {number.unit for task in TASKS.values() for number in task.vocabulary.numbers.values()} <= UCUM.keys()


def test_the_archives_pdf_is_the_summary_and_joins_only_its_own_study(analysed, cd, tmp_path):
    out, file = analysed[0], tmp_path / "pdf.dcm"
    assert shoulderkit.export(out, cd, file, format="pdf") == ["right", "left"]
    dataset = validated(file, "EncapsulatedPDF")
    assert dataset.EncapsulatedDocument[: dataset.EncapsulatedDocumentLength] == (out / "summary.pdf").read_bytes()
    assert dataset.BurnedInAnnotation == "YES"  # for the case's name
    with pytest.raises(RefusedInput, match="not a DICOM SR of ours"):
        shoulderkit.export(out, cd, file, format="sr")
    write_dicom(other := tmp_path / "other", demo_pixels() // 2, PatientID="other", **FILM)
    with pytest.raises(RefusedInput, match="another patient's"):
        shoulderkit.export(out / "xray-1", other, file, format="pdf")
    assert shoulderkit.export(out, other, file, format="pdf", side="left", resample=True) == ["left"]
    (tmp_path / "left.pdf").write_bytes(pydicom.dcmread(file).EncapsulatedDocument.rstrip(b"\0"))
    assert [page.startswith("Left shoulder") for page in pages(tmp_path / "left.pdf")] == [True]


def test_no_summary_is_exported_beside_newer_numbers(analysed, cd, tmp_path):
    shutil.copytree(analysed[0], out := tmp_path / "out")
    shoulderkit.xray(cd / "ap", out / "xray-1", pixel_size=0.3)
    with pytest.raises(RefusedInput, match="xray-1 has changed"):
        shoulderkit.export(out, cd, tmp_path / "pdf.dcm", format="pdf")
    shoulderkit.export(out / "xray-1", cd, tmp_path / "pdf.dcm", format="pdf")
    assert pydicom.dcmread(tmp_path / "pdf.dcm").BurnedInAnnotation == "NO"


def test_results_of_release_0_4_are_exported_whole(cd, tmp_path):
    old, file = unpacked("0.4.0", tmp_path), tmp_path / "sr.dcm"
    assert shoulderkit.export(old / "radiograph-result", cd, file, format="sr") == ["unknown"]
    assert pydicom.dcmread(file).StudyInstanceUID == FILM["StudyInstanceUID"]
    shoulderkit.export(old / "result", cd / "ct", file, format="sr", resample=True)
    (group,) = highdicom.sr.srread(file).content.get_image_measurement_groups()
    expected = {name: m["value"] for name, m in stored(old / "result")["shoulders"]["right"]["measurements"].items()}
    assert {number.name.value: number.value for number in group.get_measurements()} == expected
    assert shoulderkit.export(old / "result", cd / "ct", tmp_path / "pdf.dcm", format="pdf", resample=True) == ["right"]


def test_an_export_decodes_its_series_once(tmp_path, monkeypatch):
    write_series(phantom(), tmp_path / "ct")
    scan, rod = read_scan(tmp_path / "ct"), np.zeros(GRID.shape, bool)
    rod[:, 5:9, 5:9] = True
    masks = Segmentation(scan.volume.grid, {"humerus_right": Segment.cropped(rod)}).stamped(scan=scan.fingerprint)
    shoulderkit.export(masks, tmp_path / "ct", tmp_path / "first.dcm")
    decoded, decode = [], dicom_reading.read_frames
    monkeypatch.setattr(dicom_reading, "read_frames", lambda *args: decoded.append(1) or decode(*args))
    shoulderkit.export(tmp_path / "first.dcm", tmp_path / "ct", tmp_path / "second.dcm")
    assert decoded == [1]
