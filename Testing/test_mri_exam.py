"""Several series of one exam, fused."""

import sys
from dataclasses import replace

import numpy as np
import pytest
from dicom_series import write_series
from pydicom import uid
from scipy import ndimage
from scipy.spatial.transform import Rotation

import shoulderkit
from shoulderkit.anatomy.bone import Bone
from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.meshing import mask_surface
from shoulderkit.imaging.read import write_volume
from shoulderkit.imaging.resample import resample
from shoulderkit.imaging.scan import Scan
from shoulderkit.imaging.volume import MIRROR, Grid, Volume, apply_affine
from shoulderkit.pipelines import TASKS
from shoulderkit.pipelines.bones.definitions import LATERALITY_CONFLICT
from shoulderkit.pipelines.discovery import find_scans
from shoulderkit.pipelines.loading import CaseFiles
from shoulderkit.pipelines.mri.fusion import Sighting, fuse
from shoulderkit.pipelines.mri.measure import mri_scan
from shoulderkit.pipelines.mri.predict import find_in_mri
from shoulderkit.pipelines.mri.registration import distances_between
from shoulderkit.pipelines.mri.resolve import Drawn
from shoulderkit.pipelines.mri.rim import judge_disagreement
from shoulderkit.pipelines.options import Options
from shoulderkit.result import Measurement, Shoulder
from shoulderkit.runtime.models import load_model
from shoulderkit.simulation.disease import Disease
from shoulderkit.simulation.mri_scan import examine_in_planes
from shoulderkit.simulation.mri_scanner import MriProtocol
from shoulderkit.worker.steps import finish

AS_MR = {"signed": True, "Modality": "MR", "SOPClassUID": uid.MRImageStorage}
SCAPULA = "scapula_right"
LIMITS = load_model("mri").networks["resolver"].limits


@pytest.fixture(scope="module")
def planes(anatomy):
    """An axial, a coronal and a sagittal series, each with its slices first and with its truth."""
    protocols = [MriProtocol(sequence, axis, 4.0) for axis, sequence in enumerate(("pd_fs", "t2_fs", "t1"))]
    made = examine_in_planes(anatomy, protocols, np.random.default_rng(1), Disease(joint_space=3), voxel=1.2)
    orders = [[axis, *np.delete(range(3), axis)] for axis in range(3)]
    return [
        (Volume(volume.array.transpose(order), volume.affine[:, [*order, 3]]), truth)
        for (volume, truth), order in zip(made, orders, strict=True)
    ]


@pytest.fixture(scope="module")
def study(planes, tmp_path_factory):
    """The series that would be chosen first holds only noise, and another is a localiser."""
    folder, axial = tmp_path_factory.mktemp("exam"), planes[0][0]
    noise = np.random.default_rng(0).rayleigh(50, axial.array.shape).astype(np.int16)
    write_series(axial[::3, ::4, ::4], folder / "1", number=1, **AS_MR)
    write_series(Volume(noise, axial.affine @ np.diag([0.8, 1, 1, 1])), folder / "2", number=2, **AS_MR)
    for number, (volume, _) in enumerate(planes, start=3):
        write_series(volume, folder / str(number), number=number, **AS_MR)
    return folder


@pytest.fixture(scope="module")
def written(study, tmp_path_factory):
    out = tmp_path_factory.mktemp("out")
    return shoulderkit.mri(study, out), out


def numbers(result, side="right"):
    return {name: found.value for name, found in result.shoulders[side].measurements.items()}


def distance(surface, truth, field):
    bones = (Bone.of(own, dense=True) for own in (surface, mask_surface(truth.volume(SCAPULA))))
    return distances_between(next(bones), field, next(bones)).mean


def test_every_usable_series_is_fused_and_the_others_refuse_nothing(planes, written):
    result, out = written
    assert "The right shoulder is from series 3 (axial), series 4 (coronal), series 5 (sagittal)." in result.notes
    assert "Left out series 2 (axial): no shoulder joint was recognised in it." in result.notes
    assert distance(result.surfaces[SCAPULA], planes[0][1], planes[0][0].grid) < 0.9
    assert 0 < numbers(result)["series_distance"] < 1.5
    assert "Range of the width" in (out / "report.html").read_text(encoding="utf-8")
    assert result.segmentation.grid.depth_of(planes[1][0].grid.corners()).min() > -0.5


def test_the_saved_mask_gives_the_same_numbers_and_cuts(study, written):
    result, out = written
    again = shoulderkit.mri(study, mask=out / "segmentation.seg.nrrd")
    assert numbers(again) == pytest.approx(numbers(result), abs=0.1)
    assert again.shoulders["right"].flags == result.shoulders["right"].flags


def test_one_series_can_be_asked_for_and_its_mask_finds_it_again(study, tmp_path):
    alone = shoulderkit.mri(study, tmp_path, series=4, report=False)
    assert not alone.scan.other_series and "series_distance" not in numbers(alone)
    again = shoulderkit.mri(study, mask=tmp_path / "segmentation.seg.nrrd")
    assert again.scan.series_number == 4 and numbers(again) == pytest.approx(numbers(alone), abs=0.1)


def test_analyze_reads_the_same_exam(study, written):
    (held,) = find_scans(study).scans
    assert [series.series_number for series in held.files.scan(TASKS["mri"]).exam] == [2, 3, 4, 5]


@pytest.fixture(scope="module")
def bilateral(planes):
    right = Scan(planes[0][0], "MR", 1, side="right")
    mirror = MIRROR.copy()
    mirror[0, 3] = 2 * right.volume.grid.corners()[:, 0].mean() + 300
    left = Scan(Volume(right.volume.array + 1, mirror @ right.volume.affine), "MR", 2, side="left")
    exam = replace(right, other_series=(left,))
    return exam, find_in_mri(exam, Options())


def test_an_exam_of_both_shoulders_gives_both(planes, bilateral):
    result, right = mri_scan(*bilateral), bilateral[0].exam[0]
    assert numbers(result, "left")["glenoid_width"] == pytest.approx(numbers(result)["glenoid_width"], abs=0.5)
    assert "The left shoulder is from series 2 (axial)." in result.notes
    mislabelled = replace(right, other_series=(replace(right, volume=planes[1][0], series_number=2, side="left"),))
    assert any("its header says left, and it shows a right" in note for note in mri_scan(mislabelled).notes)


def test_either_shoulder_of_such_an_exam_agrees_with_its_header(bilateral):
    exam, found = bilateral
    left = mri_scan(exam, found.of_side("left"), Options(side="left")).shoulders["left"]
    assert "glenoid_width" in left.measurements and not left.has_flag(LATERALITY_CONFLICT)


def test_a_shoulder_that_is_outlined_wrongly_does_not_refuse_the_other(bilateral):
    exam, found = bilateral
    scapula = found.segmentation.segments[SCAPULA]
    segments = found.segmentation.segments | {SCAPULA: replace(scapula, mask=scapula.mask[::-1])}
    result = mri_scan(exam, replace(found, segmentation=replace(found.segmentation, segments=segments)))
    assert result.shoulders.keys() == {"left"} and all(name.endswith("left") for name in result.segmentation.segments)
    assert "glenoid_width" in numbers(result, "left") and any("Left out the right" in note for note in result.notes)


def test_two_sides_in_one_place_are_never_guessed_between(planes):
    axial, mirror = planes[0][0], MIRROR.copy()
    mirror[0, 3] = 2 * axial.grid.corners()[:, 0].mean()
    with pytest.raises(RefusedInput, match="a left and a right shoulder in one place"):
        mri_scan(Scan(axial, other_series=(Scan(Volume(axial.array + 1, mirror @ axial.affine)),)))


def test_a_folder_of_volumes_is_an_exam_only_if_they_cross_in_one_place(planes, tmp_path):
    def read(*volumes):
        for number, volume in enumerate(volumes):
            write_volume(volume, tmp_path / f"Plantedname {number}.nrrd")
        return CaseFiles(tmp_path).scan(TASKS["mri"])

    (axial, _), (coronal, _), _ = planes
    away = np.eye(4)
    away[2, 3] = 200
    with pytest.raises(RefusedInput, match="several patients"):
        read(axial, Volume(axial.array + 1, axial.affine))
    with pytest.raises(RefusedInput, match="lie apart"):
        read(axial, Volume(coronal.array, away @ coronal.affine))
    scan = read(Volume((axial.array > 100).astype(np.uint8), axial.affine), axial, coronal)
    assert len(scan.exam) == 2 and "as a mask does" in scan.choice and "Plantedname" not in scan.choice


def sighting_of(truth, motion):
    """As a faultless network would see the patient, moved."""
    moved = replace(truth, grid=truth.grid.transformed(motion))
    grid = Grid.upright((110, 110, 110), 1.0, truth.volume(SCAPULA).grid.corners().mean(axis=0))
    shares = {bone: resample(moved.padded(f"{bone}_right"), grid) for bone in ("humerus", "scapula")}
    bones = {name: Volume((255 * share).astype(np.uint8), grid.affine) for name, share in shares.items()}
    return Sighting(Scan(bones["scapula"]), bones["scapula"], Drawn(moved, "right"), bones)


def test_motion_is_undone_and_another_bone_is_left_out(planes):
    truth, motion = planes[0][1], np.eye(4)
    centre = truth.volume(SCAPULA).grid.corners().mean(axis=0)
    turn = Rotation.from_rotvec([2, -3, 2], degrees=True).as_matrix()
    motion[:3] = np.column_stack([turn, centre - turn @ centre + [4, -3, 3]])
    still, moved = sighting_of(truth, np.eye(4)), sighting_of(truth, motion)
    swollen = Volume(ndimage.maximum_filter(still.bones["scapula"].array, 9), still.image.affine)
    wrong = replace(still, bones=still.bones | {"scapula": swollen})
    fused = fuse([wrong, still, moved], still.image.grid, LIMITS)
    assert [own.bones for own in fused.sightings] == [still.bones, moved.bones]
    points = fused.sightings[0].scapula.points[::50]
    assert np.abs(apply_affine(points, fused.sightings[1].motion @ motion) - points).max() < 0.4


def test_what_only_a_later_series_shows_is_kept(planes):
    whole = sighting_of(planes[0][1], np.eye(4))
    upper = {name: bone[55:, :, :] for name, bone in whole.bones.items()}
    fused = fuse([replace(whole, image=upper["scapula"], bones=upper), whole], whole.image.grid, LIMITS)
    voxels = (np.sum(own.array > 127) for own in (fused.outline.bones[SCAPULA], whole.bones["scapula"]))
    assert next(voxels) == pytest.approx(next(voxels), rel=0.05)


@pytest.mark.parametrize(
    ("width", "loss", "absent"),
    [(1, 1, set()), (1, 12, {"glenoid_bone_loss"}), (9, 1, {"glenoid_width", "glenoid_bone_loss"})],
)
def test_what_the_series_disagree_about_is_withheld(width, loss, absent):
    shoulder = Shoulder({"glenoid_width": Measurement(25, "mm"), "glenoid_bone_loss": Measurement(5, "%")})
    judge_disagreement(shoulder, {"glenoid_width_range": width, "glenoid_bone_loss_range": loss})
    assert shoulder.missing.keys() == absent
    assert shoulder.measurements["glenoid_width_range"].value == width


def test_slicer_opens_the_exam_as_one_scan_and_gives_the_same_numbers(study, written, tmp_path):
    pytest.importorskip("slicer", reason="slicer-core is not installed")
    from test_scene import TURN, new_scene

    from shoulderkit.imaging.frames import RAS_TO_LPS
    from shoulderkit.viewer.scene import nodes, patients, volumes
    from shoulderkit.viewer.session import Session
    from shoulderkit.viewer.tasks.mri import Scapulae

    session = Session(new_scene(), sys.executable, tmp_path)
    try:
        entries = finish(session.contents(study, "MR"))
        assert [entry.number for entry in entries if entry.best] == [None]
        volume = finish(session.open_series(entries[0]))
        assert patients.scans_in(session.scene) == [volume] and len(volumes.other_series(volume)) == 3
        applied = finish(Scapulae(session).apply(volume, Options()))
        assert numbers(applied) == pytest.approx(numbers(written[0]), abs=0.1, rel=0.03)
    finally:
        session.close()
    before = volumes.describe(volume, tmp_path).other_series[1].grid
    volume.ApplyTransformMatrix(nodes.to_vtk(TURN))
    after = volumes.describe(volume, tmp_path).other_series[1].grid
    assert after.matches(before.transformed(RAS_TO_LPS @ TURN @ RAS_TO_LPS))
