import json
from dataclasses import replace

import numpy as np
import pytest
from dicom_series import PATIENT, write_series
from pydicom import uid
from scipy import ndimage
from scipy.spatial.transform import Rotation

import shoulderkit
from shoulderkit.anatomy.bone import Bone
from shoulderkit.cli.main import main
from shoulderkit.commands.outputs import RESOLVED
from shoulderkit.demo_case import DEMO_CT
from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.dicom.choice import choose_series
from shoulderkit.imaging.dicom.series import list_series
from shoulderkit.imaging.masks import read_mask
from shoulderkit.imaging.meshing import mask_surface
from shoulderkit.imaging.read import read_scan, read_volume
from shoulderkit.imaging.resample import resample
from shoulderkit.imaging.scan import Scan
from shoulderkit.imaging.seg_nrrd import read_segmentation
from shoulderkit.imaging.segmentation import Segmentation
from shoulderkit.imaging.volume import MIRROR, Grid, Volume
from shoulderkit.pipelines.loading import Inputs
from shoulderkit.pipelines.mri.definitions import EXPERIMENTAL, INDISTINCT, METAL, NOISY, VOID
from shoulderkit.pipelines.mri.grids import interpolated, resolved_grid
from shoulderkit.pipelines.mri.measure import SYNTHETIC, measure_mri, mri_scan
from shoulderkit.pipelines.mri.registration import distances_between
from shoulderkit.pipelines.mri.rim import judge_prediction, threshold_sensitivity
from shoulderkit.pipelines.mri.training.evaluation import MPTS, measurement_errors
from shoulderkit.pipelines.options import Options
from shoulderkit.pipelines.prediction import Prediction
from shoulderkit.runtime.models import load_model

MRI, TRUTH = DEMO_CT.with_name("mri.nii.gz"), DEMO_CT.with_name("mri_truth.seg.nrrd")
AS_MR = {"signed": True, "Modality": "MR", "SOPClassUID": uid.MRImageStorage}

LIMITS = load_model("mri").networks["resolver"].limits


@pytest.fixture(scope="module")
def scan():
    return read_scan(MRI, "MR")


@pytest.fixture(scope="module")
def written(scan, tmp_path_factory):
    """From a DICOM study with a localiser."""
    folder = tmp_path_factory.mktemp("mri")
    write_series(scan.volume[::3, ::4, ::4], folder / "study" / "a", number=1, **AS_MR)
    write_series(scan.volume, folder / "study" / "b", number=4, **AS_MR)
    return shoulderkit.mri(folder / "study", folder / "out"), folder / "out"


def width(result, side="right"):
    return result.shoulders[side].measurements["glenoid_width"].value


def test_the_scapula_and_its_glenoid_are_found(scan, written):
    result, _ = written
    assert set(result.segmentation.segments) == {"humerus_right", "scapula_right"}
    errors = measurement_errors(scan, result.segmentation, read_mask(TRUTH, resolved_grid(scan)))["right"]
    assert errors[MPTS] < 0.9
    assert abs(errors["glenoid_width"]) < 2


def test_outputs_are_marked_and_name_nobody(scan, written):
    result, out = written
    content, page = json.loads((out / "result.json").read_text()), (out / "report.html").read_text(encoding="utf-8")
    assert content["scan"]["series"] == 4
    assert "Chose series 4" in content["notes"][0]
    assert SYNTHETIC in content["notes"]
    assert EXPERIMENTAL() in content["shoulders"]["right"]["flags"]
    assert not content["shoulders"]["right"]["grades"]
    assert "Healthy" not in page
    assert not any(PATIENT["PatientID"].encode() in file.read_bytes() for file in out.iterdir())
    resolved = read_volume(out / RESOLVED)
    assert resolved.grid.matches(read_segmentation(out / "segmentation.seg.nrrd").grid)
    assert np.allclose(resolved.grid.spacing, 1)
    plain = interpolated(scan).array
    assert np.corrcoef(result.resolved.array.ravel(), plain.ravel())[0, 1] > 0.95
    assert np.abs(np.diff(result.resolved.array, axis=0)).mean() > np.abs(np.diff(plain, axis=0)).mean()


def test_the_saved_mask_gives_the_same_numbers(scan, written):
    result, out = written
    again = mri_scan(scan, read_mask(out / "segmentation.seg.nrrd"), resolve=False)
    assert again.resolved is None
    assert again.models == result.models and again.shoulders["right"].flags == result.shoulders["right"].flags
    for name, found in result.shoulders["right"].measurements.items():
        assert again.shoulders["right"].measurements[name].value == pytest.approx(found.value, abs=0.1)


def test_a_mirror_image_in_another_order_and_scale_is_the_left_shoulder(scan, written):
    stored = scan.volume[::-1, :, ::-1]
    mirrored = Volume(stored.array.transpose(2, 0, 1) * np.float32(0.01) - 3, MIRROR @ stored.affine[:, [2, 0, 1, 3]])
    result = mri_scan(Scan(mirrored))
    assert list(result.shoulders) == ["left"]
    assert width(result, "left") == pytest.approx(width(written[0]), abs=0.4)


def test_the_other_side_is_refused_by_name(scan):
    with pytest.raises(RefusedInput, match="shows the right one"):
        mri_scan(scan, None, Options(side="left"))


@pytest.mark.parametrize("flips", [(1, -1, 1), (1, 1, -1), (-1, -1, 1)])
def test_a_wrong_header_is_refused_and_never_swaps_the_side(scan, flips):
    with pytest.raises(RefusedInput, match="shoulder joint"):
        mri_scan(Scan(Volume(scan.volume.array, np.diag([*flips, 1]) @ scan.volume.affine)))


def test_what_is_no_shoulder_mri_is_refused_with_its_cause(scan):
    volume = scan.volume
    noise = np.random.default_rng(0).rayleigh(50, volume.array.shape).astype(np.float32)
    for given, cause in (
        (read_scan(DEMO_CT, "MR").volume, "is a CT"),
        (volume[::3, :, :], "localiser"),
        (volume[10:16, :, :], "covers only"),
        (Volume(volume.array // 60, volume.affine), "as a mask does"),
        (Volume(noise, volume.affine), "No shoulder joint"),
    ):
        with pytest.raises(RefusedInput, match=cause):
            mri_scan(Scan(given))


def test_a_ct_without_its_hounsfield_units_is_refused():
    ct = read_scan(DEMO_CT).volume
    with pytest.raises(RefusedInput, match="no MRI"):
        mri_scan(Scan(Volume(np.interp(ct.array, [-160, 240], [0, 255]).astype(np.uint8), ct.affine)))


def test_metal_takes_the_glenoids_numbers_away_and_noise_is_flagged(scan, written):
    result, volume = written[0], scan.volume
    assert not {METAL(), VOID(), NOISY()} & set(result.shoulders["right"].flags)
    points = volume.grid.to_lps(np.moveaxis(np.indices(volume.grid.shape), 0, -1))
    reach = np.linalg.norm(points - result.shoulders["right"].landmarks["glenoid_anterior"], axis=-1)
    screwed = np.select([reach < 9, reach < 12], [0, 2.0 * volume.array.max()], volume.array)
    noisy = np.abs(np.random.default_rng(0).normal(volume.array, 0.5 * np.percentile(volume.array, 75)))
    for array, flag, lost in ((screwed, METAL(), "glenoid_width"), (noisy, NOISY(), "glenoid_bone_loss")):
        spoilt = Scan(Volume(array.astype(np.float32), volume.affine))
        measured, joints = measure_mri(spoilt, Prediction(result.segmentation), Options())
        judge_prediction(
            shoulder := measured.shoulders["right"],
            threshold_sensitivity(joints["right"], probability_of(result, 0), LIMITS),
        )
        assert flag in shoulder.flags
        assert lost in shoulder.missing
        assert lost not in shoulder.measurements


def probability_of(result, blur):
    mask = result.segmentation.padded("scapula_right")
    return Volume(ndimage.gaussian_filter(mask.array * np.float32(255), blur), mask.affine)


def test_a_blurred_rim_is_flagged_and_gives_no_bone_loss(scan, written):
    measured, joints = measure_mri(scan, Prediction(written[0].segmentation), Options())
    shoulder = measured.shoulders["right"]
    for blur, flagged in ((0, False), (2.5, True)):
        judge_prediction(shoulder, threshold_sensitivity(joints["right"], probability_of(written[0], blur), LIMITS))
        assert (INDISTINCT() in shoulder.flags) == ("glenoid_bone_loss" in shoulder.missing) == flagged
        assert "glenoid_width" in shoulder.measurements


def test_a_refusal_exits_with_2(tmp_path, capsys):
    assert main(["mri", str(DEMO_CT), "-o", str(tmp_path)]) == 2
    assert "is a CT" in capsys.readouterr().err
    assert not (tmp_path / "result.json").exists()


def test_the_synthetic_volume_is_no_input(written, tmp_path):
    with pytest.raises(RefusedInput, match="synthetic"):
        shoulderkit.mri(written[1] / RESOLVED, written[1])
    assert (written[1] / RESOLVED).exists()


def test_the_best_sequence_is_axial_and_anatomical(tmp_path):
    def write(number, spacing, description):
        order = np.argsort(spacing)[::-1]
        grid = Grid.upright((48, 48, 48), spacing, (0, 0, 0))
        volume = Volume(np.zeros((16, 8, 8)), grid.affine[:, [*order, 3]])
        write_series(volume, tmp_path / str(number), number=number, SeriesDescription=description, **AS_MR)

    def best(number=None):
        return choose_series(list_series(tmp_path), "MR", number)[0].number

    write(1, (8, 1, 1), "three planes")
    write(2, (0.3, 3, 0.3), "cor_pd_fs")
    assert best() == 2
    write(3, (3, 1.2, 1.2), "ep2d_diff_ADC")
    write(4, (3, 0.3, 0.3), "T1 FS ABER")
    assert best() == 2
    write(5, (4, 0.3, 0.3), "ax_pd_fs")
    assert best() == 5
    write(6, (3, 0.4, 0.4), "ax_t1")
    assert (best(), best(2)) == (6, 2)


def test_a_moved_ct_is_aligned_and_a_larger_one_is_not_hidden(scan):
    truth = read_mask(TRUTH)

    def against(scale):
        matrix = np.eye(4)
        matrix[:3] = np.column_stack([scale * Rotation.from_rotvec([0.5, -0.3, 0.8]).as_matrix(), [40, -200, 900]])
        ct = Inputs(None, Segmentation(truth.grid.transformed(matrix), truth.segments))
        return mri_scan(scan, truth, ct=ct, resolve=False)

    same, larger = against(1), against(1.1)
    assert same.shoulders["right"].measurements["ct_distance"].value < 0.25
    assert larger.shoulders["right"].measurements["ct_distance"].value > 0.8
    assert larger.shoulders["right"].measurements["glenoid_width_against_ct"].value < -1.5
    assert np.median(same.constructions["right"]["ct_distance"].patches[0].values) < 0.25


def test_a_ct_of_the_other_side_gives_no_distance(scan):
    truth = read_mask(TRUTH)
    left = Segmentation(truth.grid.transformed(MIRROR), {"scapula_left": truth.segments["scapula_right"]})
    result = mri_scan(scan, truth, ct=Inputs(None, left), resolve=False)
    assert result.shoulders["right"].missing["ct_distance"] == "the CT shows no right scapula"


def test_distances_between_spheres():
    grid = Grid.upright((64,) * 3, 1.0, (0, 0, 0))
    ball = mask_surface(Volume(np.linalg.norm(np.indices(grid.shape) - 31.5, axis=0) < 24, grid.affine))
    bone = Bone.of(ball, dense=True)
    for other, expected in ((ball.vertices * 25 / 24, 1.0), (ball.vertices + np.array([1, 0, 0]), 0.5)):
        found = distances_between(bone, grid, Bone.of(replace(ball, vertices=other), dense=True))
        assert found.mean == pytest.approx(expected, abs=0.03)


def test_angles_are_absent_without_the_medial_border(scan):
    truth = read_mask(TRUTH)
    glenoid = mri_scan(scan, truth, resolve=False).shoulders["right"].landmarks["glenoid_center"]
    grid = Grid.upright((30, 130, 110), (3, 0.8, 0.8), glenoid)
    shoulder = mri_scan(Scan(Volume(resample(scan.volume, grid), grid.affine)), truth, resolve=False).shoulders["right"]
    assert "medial border" in shoulder.missing["glenoid_inclination"]
    assert "glenoid_width" in shoulder.measurements


def test_the_real_shoulder_is_found_and_other_real_scans_are_refused(data):
    result = mri_scan(read_scan(data / "mri/test/shoulder_right_pdfs.nii.gz", "MR"))
    assert list(result.shoulders) == ["right"]
    assert 20 < width(result) < 36
    loss = result.shoulders["right"].measurements.get("glenoid_bone_loss")
    assert loss.value < 3 if loss else INDISTINCT() in result.shoulders["right"].flags
    assert not {METAL(), VOID(), NOISY()} & set(result.shoulders["right"].flags)
    for name in ("test/thigh_t1", "train/scapular_body_only_t1", "train/sts_a_t1"):
        with pytest.raises(RefusedInput):
            mri_scan(read_scan(data / f"mri/{name}.nii.gz", "MR"))
