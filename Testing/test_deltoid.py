"""`shoulderkit deltoid` on a simulated shoulder: sides, formats, contrast and prediction."""

import json

import numpy as np
import pytest
from dicom_series import write_series
from reports import details

import shoulderkit
from shoulderkit.cli.main import main
from shoulderkit.demo_case import DEMO_CT
from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.masks import on_grid, read_mask
from shoulderkit.imaging.read import read_scan, write_volume
from shoulderkit.imaging.resample import resample_mask
from shoulderkit.imaging.scan import Scan
from shoulderkit.imaging.segmentation import Segment, Segmentation
from shoulderkit.imaging.volume import MIRROR, Grid, Volume
from shoulderkit.pipelines.bones.checks import joint_centre
from shoulderkit.pipelines.deltoid.definitions import CONTRAST, CUT_OFF
from shoulderkit.pipelines.deltoid.measure import deltoid_scan
from shoulderkit.pipelines.muscles.contrast import surroundings
from shoulderkit.pipelines.options import Options
from shoulderkit.runtime.models import SHIPPED
from shoulderkit.simulation.soft_tissue import paint_vessel
from shoulderkit.structures import BONES, SIDES

CT, TRUTH = DEMO_CT.with_name("deltoid_ct.nii.gz"), DEMO_CT.with_name("deltoid_truth.seg.nrrd")
LABELS = SHIPPED.parents[1] / "Resources" / "labels"


@pytest.fixture(scope="module")
def scan():
    return read_scan(CT)


@pytest.fixture(scope="module")
def truth(scan):
    return read_mask(TRUTH, scan.volume.grid)


@pytest.fixture(scope="module")
def expected(scan, truth):
    return values(deltoid_scan(scan, truth))


@pytest.fixture(scope="module")
def both(scan, truth):
    """The shoulder beside its mirror image, which is fattier; and the masks of each."""
    volume, masks = scan.volume.upright(), {}
    right = {
        name: Volume(truth.full(f"{name}_right"), truth.grid.affine).upright().array for name in (*BONES, "deltoid")
    }
    gap = np.full((*volume.array.shape[:2], 60), -1000, np.int16)
    for name, mask in right.items():
        masks[f"{name}_right"] = np.concatenate([mask, gap > 0, mask & False], axis=2)
        masks[f"{name}_left"] = masks[f"{name}_right"][..., ::-1]
    array = np.concatenate([volume.array, gap, volume.array[..., ::-1]], axis=2)
    array[masks["deltoid_left"]] -= 15
    return Scan(Volume(array, volume.affine)), masks


def values(result, side="right"):
    return {name: own.value for name, own in result.shoulders[side].measurements.items()}


def mask_of(scan, **masks):
    return Segmentation(scan.volume.grid, {name: Segment.cropped(mask) for name, mask in masks.items()})


def test_the_command_writes_the_contract(tmp_path, expected, capsys):
    assert main(["deltoid", str(CT), "--mask", str(TRUTH), "-o", str(tmp_path), "--age", "70", "--sex", "m"]) == 0
    shoulder = json.loads((tmp_path / "result.json").read_text())["shoulders"]["right"]
    assert {name: own["value"] for name, own in shoulder["measurements"].items()} == expected
    assert expected["fatty_infiltration"] == pytest.approx(11, abs=2) and shoulder["flags"] == []
    assert {"deltoid_volume", "fat_voxel_share", "mean_density", "sphericity", "flatness", "elongation"} < set(expected)
    assert "reference table" in shoulder["missing"]["normalized_volume"] and len(shoulder["features"]) == 38
    report = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert details(report).count("<figure") == 9 and (tmp_path / "deltoid_right.stl").exists()
    assert "fatty infiltration" in capsys.readouterr().out


@pytest.mark.parametrize("form", ["dicom", "mha", "finer mask"])
def test_formats_and_label_maps_give_the_same(scan, truth, tmp_path, form):
    numbers = {f"{name}_right": np.uint8(number) for number, name in enumerate((*BONES, "deltoid"), 1)}
    labels = np.max([number * truth.full(name) for name, number in numbers.items()], axis=0)  # without overlaps
    expected = values(deltoid_scan(scan, mask_of(scan, **{name: labels == number for name, number in numbers.items()})))
    labels, ct = Volume(labels, truth.grid.affine), CT
    if form == "dicom":
        write_series(scan.volume, ct := tmp_path / "ct")
    elif form == "mha":
        write_volume(scan.volume[::-1, :, ::-1], ct := tmp_path / "ct.mha")
    else:
        grid = Grid.covering(truth.grid.corners(), 1.0)
        fine = [number * resample_mask(Volume(labels.array == number, labels.affine), grid) for number in (1, 2, 3, 4)]
        labels = Volume(np.max(fine, axis=0).astype(np.uint8), grid.affine)
    write_volume(labels, tmp_path / "labels.nii.gz")
    found = values(shoulderkit.deltoid(ct, tmp_path / "out", mask=tmp_path / "labels.nii.gz", report=False))
    assert found == pytest.approx(expected, rel=0.06 if form == "finer mask" else 0.002)


@pytest.mark.parametrize(("label", "shift", "cause"), [(0, 0, "empty"), (4, 900, "outside"), (2, 0, "no deltoid")])
def test_useless_masks_exit_2_with_the_cause(truth, tmp_path, capsys, label, shift, cause):
    affine = truth.grid.affine.copy()
    affine[2, 3] += shift
    write_volume(Volume(label * truth.full("deltoid_right").astype(np.uint8), affine), tmp_path / "m.nrrd")
    assert main(["deltoid", str(CT), "--mask", str(tmp_path / "m.nrrd"), "-o", str(tmp_path / "out")]) == 2
    assert cause in capsys.readouterr().err and not (tmp_path / "out" / "result.json").exists()


@pytest.mark.parametrize("side", SIDES)
def test_a_lone_label_takes_its_side_from_the_bones_in_the_scan(scan, truth, expected, side):
    own = Scan(Volume(scan.volume.array, (MIRROR if side == "left" else np.eye(4)) @ scan.volume.affine))
    other, muscle = SIDES[1 - SIDES.index(side)], truth.full("deltoid_right")
    result = deltoid_scan(own, mask_of(own, deltoid=muscle))
    assert list(result.shoulders) == [side] and np.array_equal(result.segmentation.full(f"deltoid_{side}"), muscle)
    assert values(result, side)["fatty_infiltration"] == pytest.approx(expected["fatty_infiltration"], abs=0.05)
    assert values(result, side)["deltoid_scapula_ratio"] == pytest.approx(expected["deltoid_scapula_ratio"], rel=0.2)
    with pytest.raises(RefusedInput, match=f"no {other} deltoid"):
        deltoid_scan(own, mask_of(own, deltoid=muscle), Options(other))
    with pytest.raises(RefusedInput, match=f"lies on the {side} shoulder"):
        deltoid_scan(own, mask_of(own, **{f"deltoid_{other}": muscle}))


def test_a_mask_whose_every_name_is_swapped_is_refused(scan, truth):
    swapped = {name.replace("right", "left"): segment for name, segment in truth.segments.items()}
    with pytest.raises(RefusedInput, match="shaped like a right one"):
        deltoid_scan(scan, Segmentation(truth.grid, swapped))


def test_one_label_for_both_deltoids_is_split_and_the_sides_compared(both):
    scan, masks = both
    bones = {name: mask for name, mask in masks.items() if "deltoid" not in name}
    muscles = masks["deltoid_left"] | masks["deltoid_right"]
    result = deltoid_scan(scan, mask_of(scan, **bones, deltoid=muscles))
    assert all(np.array_equal(result.segmentation.full(name), masks[name]) for name in masks)
    left, right = values(result, "left"), values(result, "right")
    assert left["fat_against_other_side"] == -right["fat_against_other_side"] == pytest.approx(10, abs=0.5)
    assert left["volume_against_other_side"] == 0
    alone = deltoid_scan(scan, mask_of(scan, **bones, deltoid=muscles), Options("left"))
    assert list(alone.shoulders) == ["left"] and values(alone, "left")["deltoid_volume"] == left["deltoid_volume"]
    with pytest.raises(RefusedInput, match="both shoulders"):
        deltoid_scan(scan, mask_of(scan, **bones, deltoid_left=muscles))


def test_a_deltoid_does_not_take_the_side_of_the_other_shoulders_bones(both):
    scan, masks = both
    mask = mask_of(scan, scapula_right=masks["scapula_right"], deltoid=masks["deltoid_left"])
    assert list(deltoid_scan(scan, mask).shoulders) == ["left"]


def test_contrast_is_seen_in_the_armpit_and_corrected_for(scan, truth, expected):
    volume, joint = Volume(scan.volume.array.astype(np.float32), scan.volume.affine), joint_centre(truth, "right")
    paint_vessel(volume, joint + np.array([[30, -45, 0], [5, -32, -25], [-12, -15, -60]]), 3.5, 170)
    volume.array[:] += 12 * np.clip((volume.array + 100) / 150, 0, 1)  # muscle takes it up, and fat does not
    result = deltoid_scan(Scan(volume), truth)
    assert CONTRAST() in result.shoulders["right"].flags
    assert values(result)["fatty_infiltration"] == pytest.approx(expected["fatty_infiltration"], abs=2)


@pytest.mark.parametrize(("name", "enhanced"), [("radiogen_a", True), ("lidc_b", False), ("hnpetct_a", False)])
def test_contrast_in_real_scans(data, name, enhanced):
    volume = read_scan(data / "ct" / "train" / name / "ct.nii.gz").volume
    mask = read_mask(LABELS / f"{name}.seg.nrrd", volume.grid)
    bones = [mask.volume(one) for one in mask.segments if "deltoid" not in one]
    assert [surroundings(volume, bones, joint_centre(mask, side), side).enhanced for side in SIDES] == [enhanced] * 2


def test_the_shipped_model_finds_the_muscle_and_its_fat(truth, expected, tmp_path):
    result = shoulderkit.deltoid(CT, tmp_path, report=False)
    found, true = result.segmentation.full("deltoid_right"), truth.full("deltoid_right")
    assert 2 * (found & true).sum() / (found.sum() + true.sum()) > 0.85 and set(result.models) == {"bones", "deltoid"}
    assert values(result)["fatty_infiltration"] == pytest.approx(expected["fatty_infiltration"], abs=4)
    again = shoulderkit.deltoid(CT, tmp_path, mask=tmp_path / "segmentation.seg.nrrd", report=False)
    assert again.shoulders == result.shoulders


@pytest.mark.parametrize("cut", ["none", "round", "below"])
def test_a_predicted_muscle_that_the_scan_cuts_is_partial(scan, truth, cut):
    volume, muscle = scan.volume.upright(), truth.volume("deltoid_right").grid.corners()
    points = volume.grid.to_lps(np.moveaxis(np.indices((1, *volume.array.shape[1:])), 0, -1))
    centre = np.array([muscle[:, 0].min() + 12 + 200, muscle[:, 1].mean()])
    beyond = (np.linalg.norm(points[..., :2] - centre, axis=-1) > 200) & (cut == "round")
    first = int(volume.grid.to_index(muscle)[:, 0].min() + 30) * (cut == "below")
    own = Scan(Volume(np.where(beyond, -1024, volume.array).astype(np.int16), volume.affine)[first:, :, :])
    bones = {f"{bone}_right": on_grid(truth, f"{bone}_right", own.volume.grid) for bone in BONES}
    result = deltoid_scan(own, Segmentation(own.volume.grid, bones), complete=True)
    assert (CUT_OFF() in result.shoulders["right"].flags) == (cut != "none")


def test_given_bones_are_kept_and_either_model_may_be_ones_own(scan, truth):
    bones = truth.only([f"{bone}_right" for bone in BONES])
    result = deltoid_scan(scan, bones, Options(model=SHIPPED / "deltoid"), complete=True)
    assert all(result.segmentation.segments[name].mask is part.mask for name, part in bones.segments.items())
    assert set(result.models) == {"deltoid"} and list(result.shoulders) == ["right"]
    with pytest.raises(RefusedInput, match="for bones or for deltoid"):
        deltoid_scan(scan, None, Options(model=SHIPPED / "stage"))
