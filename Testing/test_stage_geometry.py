"""The geometry of staging, on the bones of the shipped demo case and on real ones."""

from dataclasses import replace

import numpy as np
import pytest
from altered_bones import Joint, filled, numbers, random_pose, remeshed

from shoulderkit.anatomy import grades
from shoulderkit.anatomy.template import Fit
from shoulderkit.anatomy.vectors import degrees_between, ramp
from shoulderkit.demo_case import DEMO_TRUTH
from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.masks import read_mask
from shoulderkit.imaging.meshing import mask_surface
from shoulderkit.imaging.segmentation import Segment, Segmentation
from shoulderkit.imaging.surface import Surface
from shoulderkit.imaging.surface_files import read_surface
from shoulderkit.pipelines.sides import name_sides
from shoulderkit.pipelines.stage.definitions import LONE_OSTEOPHYTE
from shoulderkit.pipelines.stage.measure import stage_scan

ANGLES = ("glenoid_version", "glenoid_inclination", "critical_shoulder_angle")
LENGTHS = ("humeral_head_radius", "joint_space", "osteophyte_size", "acromiohumeral_interval")


@pytest.fixture(scope="module")
def mask():
    return read_mask(DEMO_TRUTH)


@pytest.fixture(scope="module")
def joint(mask):
    return Joint.of(*(mask_surface(mask.volume(f"{bone}_right")) for bone in ("scapula", "humerus")))


@pytest.fixture(scope="module")
def before(joint):
    return numbers(joint.staged())


def assert_near(found, expected, degrees, millimetres):
    for name in (*ANGLES, *LENGTHS):
        assert found[name] == pytest.approx(expected[name], abs=degrees if name in ANGLES else millimetres), name


@pytest.mark.parametrize("seed", range(4))
def test_pose_and_mirroring_change_only_the_side(joint, before, seed):
    result = stage_scan(None, meshes=joint.moved(random_pose(seed, mirrored=seed % 2)))
    assert list(result.shoulders) == ["left" if seed % 2 else "right"]
    assert numbers(result) == pytest.approx(before, abs=0.3)


def test_remeshing_and_voxelising_change_little(joint, before):
    assert_near(numbers(stage_scan(None, meshes={n: remeshed(m) for n, m in joint.meshes.items()})), before, 1, 0.5)
    assert_near(numbers(stage_scan(None, filled(joint.moved(random_pose(5)), 0.8))), before, 1, 0.5)


@pytest.mark.parametrize("tilt", [(-20, 0), (8, -10)])
def test_a_tilt_is_read_with_its_sign(joint, before, tilt):
    after = numbers(joint.tilted(*tilt).staged())
    assert [after[name] - before[name] for name in ANGLES[:2]] == pytest.approx(tilt, abs=1)


def test_a_known_gap_and_a_posterior_head(joint):
    seated = joint.seated(2.5, backwards=6)
    result = seated.staged()
    assert numbers(result)["joint_space"] == pytest.approx(seated.true_gap(), abs=0.3)
    assert numbers(result)["glenoid_axis_index"] == pytest.approx(50 + 50 * 6 / 25, abs=1)
    assert result.shoulders["right"].grades["alignment"].value == "eccentric"


def test_an_anterior_defect_is_bone_loss(joint):
    face = joint.healthy.glenoid()
    local = face.frame.local(joint.scapula.vertices)
    edge = face.frame.local(face.rim)[:, 0].max() - 6
    local[:, 0] -= (local[:, 0] - edge).clip(0) * 0.98 * ramp(local[:, 2], -16, -10) * ramp(local[:, 1], 14, 10)
    found = numbers(stage_scan(None, meshes={"scapula": Surface(face.frame.world(local), joint.scapula.faces)}))
    assert numbers(stage_scan(None, meshes={"scapula": joint.scapula}))["glenoid_bone_loss"] < 4
    assert found["glenoid_bone_loss"] == pytest.approx(16.5, abs=4)  # a chord 6 mm into a circle of 27


def test_a_loose_body_is_no_spur_and_an_open_cyst_tilts_nothing(mask, joint, before):
    head, face = joint.healthy.head(), joint.healthy.glenoid().frame
    spurs = joint.healthy.osteophytes()
    body = spurs.tip + 9 * (spurs.tip - head.sphere.centre) / np.linalg.norm(spurs.tip - head.sphere.centre)
    humerus, scapula = mask.full("humerus_right"), mask.full("scapula_right")
    humerus[mask.grid.box_around(body[None], 2.5)] = True
    scapula[mask.grid.box_around(face.world(np.array([[-5.0, -4, 1], [-5, -4, -3]])), 1.2)] = False
    edited = {"humerus_right": Segment.cropped(humerus), "scapula_right": Segment.cropped(scapula)}
    assert_near(numbers(stage_scan(None, Segmentation(mask.grid, edited))), before, 1, 0.5)


def test_a_lone_spur_is_flagged_on_thick_slices(joint):
    spurs, centre = joint.healthy.osteophytes(), joint.head_centre
    way = (spurs.tip - centre) / np.linalg.norm(spurs.tip - centre)
    found = {}
    for thickness in (1.0, 3.0):
        mask = filled(joint.meshes, (thickness, 1, 1))
        humerus = mask.full("humerus")
        for step in range(7):
            humerus[mask.grid.box_around((spurs.tip + step * way)[None], 1)] = True
        edited = Segmentation(mask.grid, {**mask.segments, "humerus": Segment.cropped(humerus)})
        found[thickness] = stage_scan(None, edited).shoulders["right"]
    assert found[1.0].grades["osteophytes"].value == "large" and not found[1.0].has_flag(LONE_OSTEOPHYTE)
    assert found[3.0].grades["osteophytes"].value != "small"
    assert "lone_osteophyte" in found[3.0].to_json()["grades"]["osteophytes"]["flags"]


def test_coarse_voxels_withhold_a_healthy_joint_space_as_they_do_a_narrowed_one(joint):
    for gap in (2.5, 0.8):
        shoulder = stage_scan(None, filled(joint.seated(gap).meshes, 1.6)).shoulders["right"]
        assert "across the joint" in shoulder.missing["joint_space"] and "joint_space" not in shoulder.grades


@pytest.mark.parametrize("backwards", [0, 6])
def test_a_raised_arm_has_no_interval_and_no_alignment(joint, backwards):
    seated, frame = joint.seated(2.5, backwards=backwards), joint.healthy.glenoid().frame
    local = (seated.humerus.vertices - seated.head_centre) @ frame.axes.T
    raised = (local * [-1, -1, 1]) @ frame.axes + seated.head_centre
    shoulder = replace(seated, humerus=Surface(raised, seated.humerus.faces)).staged().shoulders["right"]
    assert "raised" in shoulder.missing["acromiohumeral_interval"]
    assert "raised" in shoulder.missing["alignment"] and "alignment" not in shoulder.grades


def cropped(mask, axis, low, high):
    """The part of the grid between two LPS coordinates."""
    corners = mask.grid.corners()
    corners[:, axis] = corners[:, axis].clip(low, high)
    box = mask.grid.box_around(corners)
    return Segmentation(mask.grid[box], {name: Segment.cropped(mask.full(name)[box]) for name in mask.segments})


def test_without_the_inferior_angle_the_blade_gives_the_plane(mask, joint, before):
    result = stage_scan(None, cropped(mask, 2, joint.healthy.glenoid().frame.origin[2] - 55, np.inf))
    shoulder = result.shoulders["right"]
    assert "inferior_angle" not in shoulder.landmarks and any("inferior angle" in flag for flag in shoulder.flags)
    assert_near(numbers(result), before, 1.5, 0.3)


def test_without_the_medial_border_version_is_estimated_or_absent(mask, joint, before):
    glenoid, trigonum = joint.healthy.glenoid().frame.origin[0], joint.healthy.blade().trigonum[0]
    most, little = (
        stage_scan(None, cropped(mask, 0, -np.inf, glenoid + share * (trigonum - glenoid))).shoulders["right"]
        for share in (0.75, 0.35)
    )
    assert most.measurements["glenoid_version"].value == pytest.approx(before["glenoid_version"], abs=4)
    assert any("estimated" in flag for flag in most.flags) and "medial border" in most.missing["glenoid_inclination"]
    assert "medial border" in little.missing["glenoid_version"] and "joint_space" in little.grades


@pytest.mark.parametrize("axis", range(3))
def test_a_fragment_is_never_given_the_wrong_side(mask, joint, axis):
    low, high = np.quantile(joint.scapula.vertices[:, axis], [0.3, 0.7])
    scapula = Segmentation(mask.grid, {"scapula": mask.segments["scapula_right"]})
    for ends in ((-np.inf, low), (low, high), (high, np.inf)):
        assert list(name_sides(cropped(scapula, axis, *ends), "right").segments) == ["scapula_right"]


def test_a_blade_without_its_neck_must_fit_closely_to_tell_a_side():
    """As the lower half of one right scapula fitted the left mean, and as a whole one may fit."""
    lower_half = Fit(np.diag([-1.0, 1, 1, 1])[:, :3], misfit=3.86, seen=0.24, mirror_misfit=7.0)
    assert not lower_half.tells_side and replace(lower_half, seen=1.0).tells_side


def test_a_cut_glenoid_gives_no_angle(mask, joint):
    shoulder = stage_scan(None, cropped(mask, 2, -np.inf, joint.healthy.glenoid().frame.origin[2] + 8)).shoulders[
        "right"
    ]
    assert not set(ANGLES) & shoulder.measurements.keys() and not shoulder.grades
    assert "cut off" in shoulder.missing["glenoid_version"]


@pytest.mark.parametrize("above", [4, 16, 20])
def test_what_the_scans_edge_comes_near_is_right_or_absent(mask, joint, before, above):
    cut = cropped(mask, 2, -np.inf, joint.healthy.glenoid().frame.origin[2] + above)
    for name, segment in cut.segments.items():  # as a network leaves the last millimetres of a small part out
        heights = cut.volume(name).grid.to_lps(np.moveaxis(np.indices(segment.mask.shape), 0, -1))
        near = np.linalg.norm(heights - joint.healthy.glenoid().frame.origin, axis=-1) < 26
        segment.mask[near & (heights[..., 2] > cut.grid.corners()[:, 2].max() - 2) & ("scapula" in name)] = False
    measured = numbers(stage_scan(None, cut))
    for name in measured.keys() & {"humeral_head_radius", "glenoid_height", "glenoid_width"}:
        assert measured[name] == pytest.approx(before[name], abs=1), name
    assert ("humeral_head_radius" in measured) == (above > 10)


def test_thick_slices_keep_version_and_radius_but_no_grade(joint, before):
    result = stage_scan(None, filled(joint.meshes, (5, 0.9, 0.9)))
    assert numbers(result)["glenoid_version"] == pytest.approx(before["glenoid_version"], abs=3)
    assert numbers(result)["humeral_head_radius"] == pytest.approx(before["humeral_head_radius"], abs=1)
    assert not result.shoulders["right"].grades and "5.0 mm" in result.shoulders["right"].flags[-1]


def test_bones_in_different_frames_have_no_joint(joint):
    apart = replace(joint, humerus=Surface(joint.humerus.vertices + 200, joint.humerus.faces)).staged()
    assert {"glenoid_version", "humeral_head_radius"} <= numbers(apart).keys()
    assert "different frames" in apart.shoulders["right"].missing["joint_space"]


def test_the_numbers_follow_manual_landmarks(joint, before):
    found, frame = joint.staged().shoulders["right"].landmarks, joint.healthy.blade().frame
    border = joint.scapula.vertices
    lower = border[np.linalg.norm(border - (found["trigonum_spinae"] - 10 * frame.axes[1]), axis=1).argmin()]
    _, y, z = frame.local(lower)
    placed = {
        "trigonum_spinae": lower,
        "humeral_head_center": found["humeral_head_center"] - 2 * frame.axes[0],
    }
    result = joint.staged(landmarks={"right": placed})
    assert numbers(result)["glenoid_inclination"] == pytest.approx(
        before["glenoid_inclination"] - np.degrees(np.arctan(y / z)), abs=0.4
    )
    assert numbers(result)["glenoid_axis_index"] == pytest.approx(before["glenoid_axis_index"] + 4, abs=0.5)
    assert result.to_json()["shoulders"]["right"]["manual"] == list(placed)
    narrower = joint.staged(landmarks={"right": {"glenoid_anterior": found["glenoid_anterior"] - 3 * frame.axes[0]}})
    assert numbers(narrower)["glenoid_width"] == pytest.approx(before["glenoid_width"] - 3, abs=0.5)
    del found["glenoid_center"]
    assert_near(numbers(joint.staged(landmarks={"right": found})), before, 0.2, 0.1)


def test_a_landmark_just_off_its_bone_snaps_to_it(joint, before):
    found, frame = joint.staged().shoulders["right"].landmarks, joint.healthy.blade().frame
    result = joint.staged(landmarks={"right": {"glenoid_center": found["glenoid_center"] + 4 * frame.axes[2]}})
    assert result.shoulders["right"].landmarks["glenoid_center"] == pytest.approx(found["glenoid_center"], abs=1.5)
    assert numbers(result)["glenoid_version"] == pytest.approx(before["glenoid_version"], abs=1)


def test_a_landmark_off_its_bone_or_out_of_its_place_is_refused(joint):
    found, frame = joint.staged().shoulders["right"].landmarks, joint.healthy.blade().frame
    trigonum = np.array(found["trigonum_spinae"])
    for name, point, cause in [
        ("trigonum_spinae", trigonum * [-1, -1, 1], "mm from the scapula"),  # in RAS
        ("trigonum_spinae", [-62.0, 88.5, 1371.0], "mm from the scapula"),
        ("trigonum_spinae", trigonum + 25 * frame.axes[0], "mm from the scapula"),
        ("trigonum_spinae", found["acromion_lateral"], "not in that part"),
        ("inferior_angle", trigonum, "not in that part"),
        ("glenoid_superior", found["glenoid_inferior"], "not in that part"),
        ("acromion_lateral", found["glenoid_inferior"], "not in that part"),
        ("humeral_head_center", found["glenoid_center"], "not in that part"),
    ]:
        with pytest.raises(RefusedInput, match=cause):
            joint.staged(landmarks={"right": {name: point}})


def test_grades_at_their_limits():
    assert [grades.osteophyte_grade(mm) for mm in (2.99, 3, 7, 7.01)] == ["small", "medium", "medium", "large"]
    assert [grades.joint_space_grade(mm) for mm in (0.49, 0.5, 1.5)] == ["non-detectable", "narrowed", "physiological"]


@pytest.fixture(scope="module")
def visible_human(data):
    folder = data / "anatomy" / "test" / "vhm_right"
    return Joint.of(*(read_surface(folder / f"{bone}_right.ply") for bone in ("scapula", "humerus")))


def test_the_visible_human_agrees_with_its_author(visible_human):
    assert degrees_between(visible_human.healthy.glenoid().frame.axes[2], np.array([0, 0, 1.0])) < 3
    assert visible_human.healthy.head().sphere.radius == pytest.approx(24.3, abs=1)


def test_each_walch_type_and_a_spur_on_real_bones(data):
    meshes = {
        "scapula": read_surface(data / "anatomy" / "train" / "open3dmodel" / "scapula_right.ply"),
        "humerus": read_surface(data / "anatomy" / "train" / "open3dmodel" / "humerus_right.ply"),
    }
    fine = filled(meshes, 0.7)
    joint = Joint.of(*(mask_surface(fine.volume(name)) for name in meshes))
    for true, case in joint.walch_cases().items():
        assert case.staged().shoulders["right"].grades["walch_type"].value == true
    spurred, height = joint.spurred(9)
    assert numbers(spurred.staged())["osteophyte_size"] == pytest.approx(height, abs=1)
