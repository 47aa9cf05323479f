"""The numbers of a given deltoid: fat, shape, checks and the reference table."""

import csv
import itertools
from dataclasses import replace

import numpy as np
import pytest
from phantom_muscle import marbled
from reports import render_report
from scipy import ndimage
from scipy.spatial.transform import Rotation

from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.read import read_volume
from shoulderkit.imaging.scan import Scan
from shoulderkit.imaging.segmentation import Segment, Segmentation
from shoulderkit.imaging.slices import Gap
from shoulderkit.imaging.volume import MIRROR, Volume
from shoulderkit.pipelines import TASKS
from shoulderkit.pipelines.bones.plausibility import NoShoulder
from shoulderkit.pipelines.deltoid.definitions import CONTRAST, CUT_OFF, METAL_IN_MUSCLE, STREAKS
from shoulderkit.pipelines.deltoid.measure import deltoid_scan
from shoulderkit.pipelines.muscles import given as given_masks
from shoulderkit.pipelines.muscles.radiomics import Axes, Histogram, intensity_features, shape_features
from shoulderkit.pipelines.muscles.reference import Person, read_reference, write_reference
from shoulderkit.pipelines.options import Options

NAME = "deltoid_right"


@pytest.fixture(autouse=True)
def no_bones(monkeypatch):
    """The phantom has none, and looking for them is most of the time."""

    def find_bones(*_):
        raise NoShoulder

    monkeypatch.setattr(given_masks, "find_bones", find_bones)


@pytest.fixture(scope="module")
def phantom():
    return marbled()


def measured(scan, mask, **arguments):
    (shoulder,) = deltoid_scan(scan, mask, **arguments).shoulders.values()
    return {name: own.value for name, own in shoulder.measurements.items()}, shoulder


def pair(array, mask, affine, name=NAME):
    volume = Volume(array, affine)
    return Scan(volume), Segmentation(volume.grid, {name: Segment.cropped(mask)})


def arrays(phantom):
    scan, mask = phantom
    return scan.volume.array.copy(), mask.full(NAME), scan.volume.affine


def test_every_feature_meets_the_ibsi_reference(data):
    image, mask = (read_volume(data / "ibsi" / name) for name in ("phantom.nii.gz", "mask.nii.gz"))
    mask = Volume(mask.array > 0, mask.affine)
    ours = shape_features(mask, Axes.of(mask)) | intensity_features(Histogram.of(image.array[mask.array]), 1)
    with (data / "ibsi" / "reference_values.csv").open(encoding="utf-8") as file:
        published = {row["tag"]: (float(row["value"]), float(row["tolerance"])) for row in csv.DictReader(file)}
    assert len(ours) == 38
    for tag, value in ours.items():
        expected, tolerance = published[tag]
        assert abs((value if tolerance else float(f"{value:.3g}")) - expected) <= tolerance, tag


def test_features_of_an_ellipsoid_and_of_skewed_intensities():
    z, y, x = np.ogrid[-32:33, -22:23, -12:13]
    mask = Volume((z / 30) ** 2 + (y / 20) ** 2 + (x / 10) ** 2 < 1, np.eye(4))
    shape = shape_features(mask, Axes.of(mask))
    found = [shape[f"morph_{tag}"] for tag in ("pca_elongation", "pca_flatness", "volume", "diam")]
    assert found == pytest.approx([2 / 3, 1 / 3, 4 / 3 * np.pi * 6000, 60], rel=0.02)
    values = (60 - np.random.default_rng(0).gamma(2, 30, 999)).astype(np.int16)
    features = intensity_features(Histogram.of(values), 10)
    found = [features[f"stat_{tag}"] for tag in ("mean", "var", "p10", "median", "p90")]
    assert found == pytest.approx([values.mean(), values.var(), *np.percentile(values, [10, 50, 90])])


@pytest.mark.parametrize(
    ("fat", "width", "noise", "thickness", "pixel"),
    [
        (0, 2, 60, 0.5, 0.5),
        (0, 2, 5, 3, 1),
        (0.1, 0.5, 60, 3, 0.8),
        (0.1, 5, 5, 0.5, 0.5),
        (0.2, 5, 60, 3, 0.8),
        (0.3, 0.5, 5, 1.25, 0.6),
        (0.4, 1, 30, 2, 0.8),
        (0.4, 5, 5, 3, 0.8),
    ],
)
def test_known_fat_whatever_the_streaks_noise_and_slices(fat, width, noise, thickness, pixel):
    values, shoulder = measured(*marbled(fat, width, noise, thickness, pixel))
    assert values["fatty_infiltration"] == pytest.approx(100 * fat, abs=2)
    if width > 0.5 or noise > 30:  # fine marbling throughout passes for noise
        assert values["noise"] == pytest.approx(noise, rel=0.2)
    assert values["lean_volume"] == pytest.approx(values["deltoid_volume"] * (1 - fat), rel=0.025)
    assert not {CUT_OFF(), METAL_IN_MUSCLE(), STREAKS(), CONTRAST()} & set(shoulder.flags)


def test_the_papers_count_and_the_mean_are_of_the_raw_voxels():
    scan, mask = marbled(0, noise=60)
    values, voxels = measured(scan, mask)[0], scan.volume.array[mask.full(NAME)]
    assert values["fat_voxel_share"] == pytest.approx(100 * np.mean((voxels >= -190) & (voxels <= -30)), abs=0.01)
    assert values["fat_voxel_share"] > 8
    assert values["mean_density"] == pytest.approx(voxels.mean(), abs=0.01)
    assert values["deltoid_volume"] == pytest.approx(len(voxels) * mask.grid.voxel_ml, abs=0.01)


def test_enhanced_muscle_is_flagged_and_its_fat_still_found():
    values, shoulder = measured(*marbled(0.1, 4, lean=70))
    assert CONTRAST() in shoulder.flags and values["fatty_infiltration"] == pytest.approx(10, abs=2)


def test_fat_along_the_muscle_shows_where_it_is():
    array, mask, affine = arrays(marbled(0))
    array[:25][mask[:25]] -= 45  # 30% fat, towards the feet
    result = deltoid_scan(*pair(array, mask, affine))
    assert result.curves["right"][1].y[[0, -1]] == pytest.approx([0, 30], abs=2)
    expected = 30 * mask[:25].sum() / mask.sum()
    assert result.shoulders["right"].measurements["fatty_infiltration"].value == pytest.approx(expected, abs=1)


@pytest.mark.parametrize("seed", range(4))
def test_nothing_changes_with_storage_pose_or_side(phantom, seed):
    rng, (array, mask, affine) = np.random.default_rng(seed), arrays(phantom)
    order = list(itertools.permutations(range(3)))[rng.integers(6)]
    flips = tuple(slice(None, None, step) for step in rng.choice([-1, 1], 3))
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = Rotation.from_rotvec(rng.normal(0, 0.2, 3)).as_matrix(), rng.normal(0, 200, 3)
    pose, name = (MIRROR @ pose, "deltoid_left") if seed % 2 else (pose, NAME)
    stored = [Volume(one.transpose(order), pose @ affine[:, [*order, 3]])[flips] for one in (array, mask)]
    (values, shoulder), (expected, plain) = (
        measured(*pair(stored[0].array, stored[1].array, stored[0].affine, name)),
        measured(*phantom),
    )
    assert values.pop("noise") == pytest.approx(expected.pop("noise"), rel=0.1)
    assert values == pytest.approx(expected, rel=0.002)
    assert shoulder.features == pytest.approx(plain.features, rel=0.002) and shoulder.flags == plain.flags


@pytest.mark.parametrize(("thickness", "pixel"), [(0.5, 0.5), (0.6, 0.9), (2, 0.7), (3, 1.2)])
def test_little_changes_with_spacing(phantom, thickness, pixel):
    values, expected = measured(*marbled(thickness=thickness, pixel=pixel))[0], measured(*phantom)[0]
    for name, leeway in {"deltoid_volume": 2, "fatty_infiltration": 1, "elongation": 0.02, "flatness": 0.02}.items():
        assert values[name] == pytest.approx(expected[name], abs=leeway), name
    assert values["sphericity"] == pytest.approx(expected["sphericity"], abs=0.04)


@pytest.mark.parametrize("cut", ["end", "side", "round"])
def test_a_cut_muscle_keeps_its_fat_and_loses_its_shape(phantom, cut, table):
    array, mask, affine = arrays(phantom)
    if cut == "round":
        y, x = np.indices(array.shape[1:])
        beyond = np.hypot(y - 120, x - 120) > 118
        array[:, beyond], mask[:, beyond] = -1024, False
    box = {"end": np.s_[15:, :, :], "side": np.s_[:, :, 22:], "round": np.s_[:, :, :]}[cut]
    scan, mask = pair(array[box], mask[box], Volume(array, affine)[box].affine)
    values, shoulder = measured(scan, mask, age=75, sex="f", reference=table)
    assert CUT_OFF() in shoulder.flags and values["fatty_infiltration"] == pytest.approx(20, abs=2)
    absent = {"sphericity", "flatness", "elongation", "normalized_volume", "deltoid_scapula_ratio", "deltoid_volume"}
    assert absent <= shoulder.missing.keys() and not absent & values.keys()
    assert not any(tag.startswith("morph") for tag in shoulder.features)
    result = deltoid_scan(scan, mask)
    assert TASKS["deltoid"].batch.whole_volumes(
        result.to_json(), "deltoid_volume"
    ) == [] and "partial" in render_report(result)


@pytest.mark.parametrize("blur", [0, 0.7])
def test_a_whole_muscle_in_air_is_not_cut_off(blur):
    z, y, x = np.ogrid[-90:91:1.5, -60:61:1.5, -45:46:1.5]
    mask = (z / 75) ** 2 + (y / 45) ** 2 + (x / 25) ** 2 < 1
    array = ndimage.gaussian_filter(np.where(mask, 50, -1000), blur).astype(np.int16)
    values, shoulder = measured(*pair(array, mask, np.diag([1.5, 1.5, 1.5, 1])))
    assert CUT_OFF() not in shoulder.flags and "sphericity" in values
    beyond = 0.5 * z + 0.6 * y + 0.62 * x > 25  # as in a series that was reformatted obliquely
    array[beyond], mask[beyond] = -1000, False
    assert CUT_OFF() in measured(*pair(array, mask, np.diag([1.5, 1.5, 1.5, 1])))[1].flags


@pytest.mark.parametrize("axis", range(3))
def test_a_slab_of_fat_counts_up_to_the_rim(axis):
    array, mask, affine = arrays(marbled(0))
    places = np.indices(mask.shape)[axis]
    slab = mask & (places <= np.quantile(places[mask], 0.15))
    array[slab] = -100
    fat = measured(*pair(array, mask, affine))[0]["fatty_infiltration"]
    assert fat == pytest.approx(100 * slab.sum() / mask.sum(), abs=0.7)


def test_metal_is_flagged_and_its_slices_left_out(phantom):
    array, mask, affine = arrays(phantom)
    y, x = np.indices(array.shape[1:])
    array[26:32] += (300 * np.sin(9 * np.arctan2(y - 62, x - 42)) - 60).astype(np.int16)
    array[26:32, 60:65, 40:45] = 3071
    values, shoulder = measured(*pair(array, mask, affine))
    assert {METAL_IN_MUSCLE(), STREAKS()} <= set(shoulder.flags)
    assert values["fatty_infiltration"] == pytest.approx(20, abs=1)
    array[:] = array[28]
    result = deltoid_scan(*pair(array, mask, affine))
    assert "streaks" in result.shoulders["right"].missing["fatty_infiltration"] and "streaks" in render_report(result)


def test_missing_slices_are_flagged(phantom):
    scan, mask = phantom
    assert any("missing" in flag for flag in measured(replace(scan, gaps=(Gap((0, 0, 1), 2, 9),)), mask)[1].flags)


def test_one_painted_slice_gives_what_it_can(phantom):
    array, mask, affine = arrays(phantom)
    mask[:30] = mask[31:] = False
    result = deltoid_scan(*pair(array, mask, affine))
    assert {"fatty_infiltration", "sphericity"} <= result.shoulders["right"].missing.keys() and render_report(result)


@pytest.mark.parametrize(
    ("box", "name", "cause"),
    [
        (np.s_[:, :6, :12], NAME, "soft tissue"),
        (np.s_[30, 60, 20], NAME, "no deltoid does"),
        (np.s_[20:40, 50:70, 15:25], "humerus_right", "holds no deltoid"),
        (np.s_[20:40, 50:70, 15:25], "deltoid", "give the side"),
    ],
)
def test_masks_that_are_refused(phantom, box, name, cause):
    array, mask, affine = arrays(phantom)
    mask[:] = False
    mask[box] = True
    with pytest.raises(RefusedInput, match=cause):
        deltoid_scan(*pair(array, mask, affine, name))


def test_without_bones_the_side_is_the_users(phantom):
    assert list(deltoid_scan(*pair(*arrays(phantom), "deltoid"), Options("left")).shoulders) == ["left"]


@pytest.fixture
def table(tmp_path):
    ages = {"f": [45, 55, 61, 62, 63, 69.9, 70, 71, 72, 75, 79, 85], "m": [50, 60, 70, 80]}
    people = [Person(sex, age, 150 - age) for sex, own in ages.items() for age in own]
    write_reference(tmp_path / "reference.csv", people, "=our <b>site")
    return tmp_path / "reference.csv"


def test_small_bands_are_pooled_and_small_groups_left_out(table, tmp_path):
    young, old = read_reference(table)
    assert [(one.sex, one.band, one.n) for one in (young, old)] == [("f", "under 70", 6), ("f", "70 and over", 6)]
    assert (old.mean, old.sd, old.source) == (74.7, 5.8, "=our <b>site")
    assert write_reference(tmp_path / "none.csv", [Person("m", 70, 300)], "") == []
    assert not (tmp_path / "none.csv").exists()


def test_a_volume_is_compared_only_with_a_fitting_row(phantom, table):
    result = deltoid_scan(*phantom, age="75,5", sex="Female", reference=table)
    values = {name: own.value for name, own in result.shoulders["right"].measurements.items()}
    assert values["normalized_volume"] == pytest.approx(values["deltoid_volume"] / 74.7, abs=1e-3)
    assert values["volume_percentile"] == pytest.approx(96.3, abs=0.3)  # t = 2.26 with 5 degrees of freedom
    assert "our &lt;b&gt;site" in render_report(result)
    for given in (
        {"age": 75, "sex": "f"},
        {"reference": table, "sex": "f"},
        {"reference": table, "age": float("nan"), "sex": "f"},
        {"reference": table, "age": 75, "sex": "m"},
    ):
        assert "normalized_volume" in measured(*phantom, **given)[1].missing
    for wrong in ({"age": -1}, {"age": "old"}, {"age": float("inf")}, {"sex": "x"}, {"reference": table.parent}):
        with pytest.raises(RefusedInput):
            deltoid_scan(*phantom, **wrong)


def test_a_table_typed_in_a_spreadsheet(tmp_path):
    rows = "Sex;Band;Mean;SD;n\nF;<60;301,5;40;9\nF;60\xa0to\xa069;280;40;9\nfemale;≥80;220;35;5\nM;80+;300;50;7\n"
    (tmp_path / "t.csv").write_text(rows, encoding="utf-8")
    norms = read_reference(tmp_path / "t.csv")
    assert [(one.low, one.high) for one in norms] == [(0, 60), (60, 70), (80, np.inf), (80, np.inf)]
    assert norms[0].mean == 301.5
    for row in (
        "f;65-75;280;40;9",
        "m;old;280;40;9",
        "m;<60;280000;40;9",
        "m;<60;280;0;9",
        "m;<60;280;40;2",
        "m;<60;;;",
    ):
        (tmp_path / "t.csv").write_text(rows + row, encoding="utf-8")
        with pytest.raises(RefusedInput, match="Line 6 of the reference table"):
            read_reference(tmp_path / "t.csv")
