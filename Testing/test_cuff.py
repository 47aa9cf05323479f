"""`shoulderkit cuff` on rods of known size and fat round a real scapula."""

import json
import math

import numpy as np
import pydicom
import pytest
from dicom_series import write_series
from phantom_cuff import ENDS, FAT, RODS, bones, case, cuff
from pydicom.sr.codedict import codes
from scipy.spatial.transform import Rotation

import shoulderkit
from shoulderkit.cli.main import main
from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.read import write_volume
from shoulderkit.imaging.scan import Scan
from shoulderkit.imaging.seg_nrrd import write_segmentation
from shoulderkit.imaging.volume import MIRROR, Volume
from shoulderkit.pipelines.cuff import cuff_scan
from shoulderkit.pipelines.cuff.definitions import GRADES, NUMBERS
from shoulderkit.pipelines.muscles.reference import read_reference
from shoulderkit.structures import CUFF


def measured(scan, mask, side="right", **arguments):
    shoulder = cuff_scan(scan, mask, **arguments).shoulders[side]
    given = {*shoulder.measurements, *shoulder.grades}
    assert given.isdisjoint(shoulder.missing)
    assert {name for name in (*NUMBERS, *GRADES) if "other_side" not in name} <= given | shoulder.missing.keys()
    return {name: entry.value for name, entry in (shoulder.measurements | shoulder.grades).items()}, shoulder


def codes_on(shoulder, name):
    return {flag.code for flag in shoulder.flags_on(name)}


@pytest.fixture(scope="module")
def expected():
    return measured(*case(*cuff()))[0]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    (scan, mask), folder = case(*cuff()), tmp_path_factory.mktemp("cuff")
    write_volume(scan.volume, folder / "ct.nii")
    write_segmentation(mask, folder / "mask.seg.nrrd")
    return folder / "ct.nii", folder / "mask.seg.nrrd"


def test_areas_volumes_and_fat_are_the_rods(expected):
    grid, masks, _, length = bones()
    scapula = masks["scapula_right"].sum() * grid.voxel_ml
    for muscle, (*_, width, height) in RODS.items():
        area, lean = math.pi * width * height / 100, 1 - FAT[muscle]
        volume = area * (ENDS[1] - ENDS[0]) / 10
        sizes = {"area": area, "volume": volume, "lateral_volume": area * 0.04 * length, "lean_volume": volume * lean}
        sizes |= {"scapula_ratio": volume / scapula, "lean_scapula_ratio": volume * lean / scapula}
        assert {kind: expected[f"{muscle}_{kind}"] for kind in sizes} == pytest.approx(sizes, rel=0.03)
        fats = [expected[f"{muscle}_{kind}"] for kind in ("fatty_infiltration", "y_view_fat")]
        assert fats == pytest.approx([100 * FAT[muscle]] * 2, abs=0.2)
    assert [expected[f"{muscle}_goutallier"] for muscle in CUFF] == ["3-4", "0-2", "0-2"]
    assert [expected["cuff_balance"], expected["cuff_lateral_balance"]] == pytest.approx([9 / 8] * 2, rel=0.02)


def test_the_tangent_sign_turns_as_the_muscle_sinks(expected):
    values = measured(*case(*cuff(supraspinatus=(-7, 23, 6, 5))))[0]
    assert (expected["tangent_sign"], values["tangent_sign"]) == ("negative", "positive")
    assert expected["tangent_height"] - values["tangent_height"] == pytest.approx(8, abs=1)
    assert values["occupation_ratio"] / expected["occupation_ratio"] == pytest.approx(5 / 9, rel=0.06)
    level = measured(*case(*cuff(supraspinatus=(-7, 27 - expected["tangent_height"] + 2, 6, 7))))[1]
    assert codes_on(level, "tangent_sign") == {"tangent_borderline"}


def test_a_muscle_that_fills_its_fossa_has_a_ratio_of_one():
    values, masks = cuff()
    view = cuff_scan(*case(values, masks)).constructions["right"]["y_view"]
    (start, end), grid, (x, y, z) = view.lines[0].points, bones()[0], bones()[2]
    upwards = np.cross(end - start, view.along)
    points = grid.to_lps(np.moveaxis(np.indices(grid.shape), 0, -1))
    below = (points - start) @ upwards * np.sign(upwards @ view.up) < 0
    # Above the lowest bone of each column's two upper limbs, there is only the fossa.
    filling = below & ~masks["scapula_right"] & (z > -30) & (z < -10) & (y > 0)
    level = (view.centre - points[0, 0, 0]) @ -view.along + z[0, 0, 0]
    near = masks["scapula_right"] & (np.abs(z - level) < 1)
    tops = np.full(200, np.inf)
    for column in np.unique(np.rint(x[near]).astype(int)):
        tops[column + 100] = y[near & (np.rint(x) == column)].max()
    filling &= y > tops[np.clip(np.rint(x).astype(int) + 100, 0, 199)] - 1
    values[filling] = 50
    ratio = measured(*case(values, masks | {"supraspinatus_right": filling}))[0]["occupation_ratio"]
    assert ratio == pytest.approx(1, abs=0.1)


def test_a_muscle_retracted_beyond_the_y_view_is_positive_and_has_no_grade():
    values, shoulder = measured(*case(*cuff(ends=(-95, -50))))
    assert (values["tangent_sign"], values["occupation_ratio"], values["supraspinatus_lateral_volume"]) == (
        "positive",
        0,
        0,
    )
    assert {"supraspinatus_goutallier", "tangent_height"} <= shoulder.missing.keys()


@pytest.mark.parametrize("side", ["right", "left"])
def test_nothing_changes_with_pose_storage_or_side(expected, side):
    values, masks = cuff()
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = Rotation.from_rotvec([0.3, -0.2, 0.25]).as_matrix(), (40, -300, 90)
    affine = (MIRROR if side == "left" else np.eye(4)) @ pose @ bones()[0].affine[:, [2, 0, 1, 3]]
    masks = {name.replace("right", side): mask.transpose(2, 0, 1) for name, mask in masks.items()}
    moved = measured(*case(values.transpose(2, 0, 1), masks, np.s_[::-1, :, :], affine), side)[0]
    for name, value in expected.items():
        leeway = {"abs": 0.6} if name == "tangent_height" else {"rel": 0.03}
        assert moved[name] == (value if name in GRADES else pytest.approx(value, **leeway)), name


def cut_at(level):
    """With nothing medial to that level."""
    (values, masks), beyond = cuff(), bones()[2][2] < level
    values[beyond] = -1024
    return case(values, {name: mask & ~beyond for name, mask in masks.items()})


def test_a_cut_scapula_keeps_fat_y_view_and_lateral_volume(expected):
    values, shoulder = measured(*cut_at(-70))
    for muscle in CUFF:
        for kind in ("area", "lateral_volume", "fatty_infiltration"):
            assert values[f"{muscle}_{kind}"] == pytest.approx(expected[f"{muscle}_{kind}"], rel=0.02)
        assert codes_on(shoulder, f"{muscle}_volume") == {f"{muscle}_cut_off"}
        assert not codes_on(shoulder, f"{muscle}_area") | codes_on(shoulder, f"{muscle}_lateral_volume")
        assert f"{muscle}_scapula_ratio" in shoulder.missing
    assert "cuff_balance" in shoulder.missing and "cuff_lateral_balance" in values


def test_a_muscle_mostly_out_of_view_has_fat_and_no_volume():
    values, shoulder = measured(*cut_at(-36))
    assert "too little" in shoulder.missing["infraspinatus_volume"]
    assert {"infraspinatus_lean_volume", "infraspinatus_lateral_volume"} <= shoulder.missing.keys()
    assert values["infraspinatus_fatty_infiltration"] == pytest.approx(12, abs=0.5)
    assert codes_on(shoulder, "infraspinatus_fatty_infiltration") == {"infraspinatus_sliver"}


@pytest.mark.parametrize("level", [-19, -10])
def test_a_scan_without_the_y_views_level_says_so(level):
    shoulder = measured(*cut_at(level))[1]
    assert all("level of the Y view" in shoulder.missing[name] for name in ("tangent_sign", "subscapularis_area"))


def test_metal_is_flagged_on_its_own_muscle_and_contrast_on_all_fat():
    values, masks = cuff()
    x, y, z = bones()[2]
    values[masks["subscapularis_right"] | masks["infraspinatus_right"]] = 75
    values[np.linalg.norm([x + 32, y + 40, z + 70], axis=0) < 3] = 3071
    shoulder = measured(*case(values, masks))[1]
    assert "metal_in_infraspinatus" in codes_on(shoulder, "infraspinatus_goutallier")
    assert codes_on(shoulder, "supraspinatus_goutallier") == {"intravenous_contrast"}
    assert codes_on(shoulder, "supraspinatus_lean_volume") == {"intravenous_contrast"}
    assert not codes_on(shoulder, "supraspinatus_volume") | codes_on(shoulder, "tangent_sign")


def test_a_muscle_that_the_mask_lacks_is_absent_and_may_still_be_graded():
    values, masks = cuff()
    del masks["supraspinatus_right"]
    values, shoulder = measured(*case(values, masks), goutallier={"supraspinatus_right": 4})
    assert shoulder.missing["tangent_sign"] == "no supraspinatus was outlined"
    assert values["supraspinatus_goutallier"] == "3-4" and "infraspinatus_area" in values


def test_two_sides_are_compared():
    (right, masks), (left, mirrored) = cuff(), cuff(infraspinatus=(-32, -25, 9, 12))
    left[mirrored["subscapularis_right"]] -= 15
    masks = {name: np.concatenate([mask, mask & False], axis=2) for name, mask in masks.items()} | {
        name.replace("right", "left"): np.concatenate([mask & False, mask[..., ::-1]], axis=2)
        for name, mask in mirrored.items()
    }
    values = measured(*case(np.concatenate([right, left[..., ::-1]], axis=2), masks), "left")[0]
    assert [values[f"{muscle}_volume_against_other_side"] for muscle in CUFF] == pytest.approx([0, -50, 0], abs=1)
    assert [values[f"{muscle}_fat_against_other_side"] for muscle in CUFF] == pytest.approx([0, 0, 10], abs=0.2)


def test_a_grade_set_by_hand_outlasts_a_rerun_of_its_own_scan_alone(files, tmp_path):
    def grade(ct, *options):
        assert (
            main(["cuff", str(ct), "--mask", str(files[1]), "-o", str(tmp_path / "out"), "--no-report", *options]) == 0
        )
        content = json.loads((tmp_path / "out" / "result.json").read_bytes())
        return tuple(content["shoulders"]["right"]["grades"]["subscapularis_goutallier"].values())[:2]

    assert grade(files[0], "--goutallier", "subscapularis_right=3") == grade(files[0]) == ("3-4", "manual")
    assert grade(files[0], "--goutallier", "subscapularis_right=auto") == ("0-2", "density")
    grade(files[0], "--goutallier", "subscapularis_right=3-4")
    volume = case(*cuff())[0].volume
    write_volume(Volume(volume.array + np.int16(3), volume.affine), tmp_path / "other.nii")
    assert grade(tmp_path / "other.nii") == ("0-2", "density")


@pytest.mark.parametrize("grades", ["supraspinatus=3", "deltoid_right=1", {"supraspinatus_right": "2-3"}, "3-4"])
def test_a_grade_that_means_nothing_is_refused(grades):
    with pytest.raises(RefusedInput, match="Goutallier"):
        cuff_scan(Scan(case(*cuff())[0].volume), goutallier=grades)


def test_the_report_and_the_dicom_seg(files, tmp_path):
    write_series(case(*cuff())[0].volume, tmp_path / "ct")
    shoulderkit.cuff(tmp_path / "ct", tmp_path / "out", mask=files[1])
    report = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert all(words in report for words in ("Y view", "Tangent sign", "Occupation ratio", "Supraspinatus Goutallier"))
    shoulderkit.export(tmp_path / "out", tmp_path / "ct", tmp_path / "seg.dcm")
    segments = pydicom.dcmread(tmp_path / "seg.dcm").SegmentSequence
    written = {(code.CodeValue, code.CodeMeaning) for s in segments for code in s.SegmentedPropertyTypeCodeSequence}
    standard = [getattr(codes.SCT, f"{muscle.capitalize()}Muscle") for muscle in CUFF]
    assert {(code.value, code.meaning) for code in standard} < written


def test_a_batch_writes_the_reference_that_whole_and_cut_muscles_are_compared_with(tmp_path, expected):
    rows = []
    for number, height in enumerate((20, 22, 24, 26, 28)):
        scan, mask = case(*cuff(infraspinatus=(-32, -25, 9, height)))
        write_volume(scan.volume, tmp_path / f"{number}.nii")
        write_segmentation(mask, tmp_path / f"{number}.seg.nrrd")
        rows.append(f"case{number},{number}.nii,{number}.seg.nrrd,7{number},f\n")
    (tmp_path / "cases.csv").write_text("case,scan,mask,age,sex\n" + "".join(rows))
    shoulderkit.batch("cuff", tmp_path / "cases.csv", tmp_path / "out", report=False, jobs=1)
    table = tmp_path / "out" / "cuff_reference.csv"
    means = {norm.measurement: norm.mean for norm in read_reference(table)}
    assert means == pytest.approx(
        {f"infraspinatus_{kind}": expected[f"infraspinatus_{kind}"] for kind in ("volume", "lateral_volume")}, rel=0.02
    )
    for scan in (case(*cuff()), cut_at(-70)):
        values = measured(*scan, age=72, sex="f", reference=table)[0]
        assert values["infraspinatus_normalized_volume"] == pytest.approx(1, abs=0.05)
