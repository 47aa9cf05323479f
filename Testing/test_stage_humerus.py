"""The humerus's own measurements, its density, and the lesions of instability."""

from dataclasses import replace

import numpy as np
import pytest
from altered_bones import filled, numbers, random_pose
from carved_bones import Scapula, bent, groove, remade, solid, without
from scipy import ndimage

from shoulderkit.anatomy import grades
from shoulderkit.anatomy.bone import Bone
from shoulderkit.anatomy.humerus import Humerus
from shoulderkit.anatomy.rim_loss import BoneLoss
from shoulderkit.anatomy.vectors import across, lengths, ramp
from shoulderkit.commands.demo import demo_scan
from shoulderkit.demo_case import DEMO_TRUTH
from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.masks import read_mask
from shoulderkit.imaging.meshing import mask_surface
from shoulderkit.imaging.surface_files import read_surface
from shoulderkit.imaging.volume import Volume
from shoulderkit.pipelines.stage.definitions import SOFT_BONE
from shoulderkit.pipelines.stage.grading import stage_shoulder
from shoulderkit.pipelines.stage.measure import stage_scan
from shoulderkit.result import Shoulder


@pytest.fixture(scope="module")
def mask():
    return read_mask(DEMO_TRUTH)


@pytest.fixture(scope="module")
def arm(mask):
    return Humerus(Bone.of(mask_surface(mask.volume("humerus_right"))), "right")


@pytest.fixture(scope="module")
def before(arm):
    return alone(arm.bone.solid)


@pytest.fixture(scope="module")
def scapula(mask):
    return Scapula.of(Bone.of(mask_surface(mask.volume("scapula_right"))), "right")


def alone(surface, **options):
    return stage_scan(None, meshes={"humerus": surface}, **options)


def staged(geometry):
    stage_shoulder(geometry, shoulder := Shoulder())
    return shoulder


def values(shoulder):
    return {name: measurement.value for name, measurement in shoulder.measurements.items()}


def test_a_humerus_alone_gets_its_own_numbers_and_no_guessed_version(before):
    shoulder = before.shoulders["right"]
    assert {"neck_shaft_angle", "humeral_head_height", "medial_offset", "groove_angle"} <= numbers(before).keys()
    assert "elbow" in shoulder.missing["humeral_retroversion"] and "no scapula" in shoulder.missing["glenoid_version"]
    assert numbers(before).keys() <= {
        name for drawn in before.constructions["right"].values() for name in drawn.explains
    }


@pytest.mark.parametrize("mirrored", [False, True])
def test_pose_mirroring_and_voxels_change_only_the_side(arm, before, mirrored):
    moved = arm.bone.solid.transformed(random_pose(3, mirrored))
    result = stage_scan(None, filled({"humerus": moved}, 1.2)) if mirrored else alone(moved)
    assert list(result.shoulders) == ["left" if mirrored else "right"]
    for name, measurement in before.shoulders["right"].measurements.items():
        allowed = (2 if measurement.unit == "deg" else 1) if mirrored else 0.3
        assert numbers(result)[name] == pytest.approx(measurement.value, abs=allowed), name


@pytest.mark.parametrize("change", [{"varus": 8}, {"shift": (2, -3)}, {"taller": 1.5}])
def test_known_changes_are_read_with_their_signs(arm, before, change):
    surface, changes = bent(arm, **change)
    after = numbers(alone(surface))
    for name in changes.keys() & after.keys():
        allowed = 1.5 if name == "neck_shaft_angle" else 0.5
        assert after[name] - numbers(before)[name] == pytest.approx(changes[name], abs=allowed), name


def test_torsion_turns_the_version_of_a_whole_humerus(data):
    whole = Humerus(Bone.of(read_surface(data / "anatomy/train/utah_humerus_a/humerus_right.ply")), "right")
    assert 15 < whole.retroversion() < 41
    twisted = numbers(alone(bent(whole, torsion=12)[0]))
    assert twisted["humeral_retroversion"] == pytest.approx(whole.retroversion() + 12, abs=1.5)


def test_the_numbers_follow_the_humeruss_landmarks(arm, before):
    points, frame = before.shoulders["right"].landmarks, arm.frame()
    assert numbers(alone(arm.bone.solid, landmarks={"right": points})) == pytest.approx(numbers(before), abs=0.3)
    span = lengths(np.subtract(points["canal_distal"], points["canal_proximal"]))
    moved = alone(arm.bone.solid, landmarks={"right": {"canal_distal": points["canal_distal"] - 3 * frame.axes[2]}})
    turn = numbers(moved)["neck_shaft_angle"] - numbers(before)["neck_shaft_angle"]
    assert turn == pytest.approx(np.degrees(np.arctan(3 / span)), abs=0.3)
    with pytest.raises(RefusedInput, match="not in that part"):
        alone(arm.bone.solid, landmarks={"right": {"neck_superior": points["neck_inferior"]}})


def test_a_hill_sachs_lesion_is_found_with_its_depth_and_a_whole_head_has_none(mask, arm, before):
    assert numbers(before)["hill_sachs_depth"] == 0
    assert "no Hill-Sachs" in before.shoulders["right"].missing["hill_sachs_interval"]
    distance, middle = groove(arm, 5)
    dented = without(mask.volume("humerus_right"), middle, 25, lambda points: distance(points) < 0)
    lesion = Humerus(remade(arm.bone, dented), "right").hill_sachs()
    assert lesion.depth == pytest.approx(5, abs=0.7) and 0.3 < lesion.volume_ml < 1.2
    assert lengths(lesion.landmarks["hill_sachs_medial"] - middle) == pytest.approx(7, abs=1.5)


def test_the_track_and_its_classes():
    front, rear = (BoneLoss(0, 28, 4, direction, np.empty(0), np.empty(0)) for direction in (100, 260))
    assert (front.track, rear.track) == pytest.approx((19.24, 23.24))
    assert [grades.track_grade(mm) for mm in (0, front.track - 17, 10)] == ["off", "near", "on"]


@pytest.mark.parametrize(("percent", "turn", "direction"), [(10, 15, 105), (30, 10, 100), (15, 170, 260)])
def test_a_rim_cut_is_read_with_its_size_and_direction(scapula, percent, turn, direction):
    loss = scapula.rim_cut(percent, turn).bone_loss()
    assert loss.area == pytest.approx(percent, abs=3) and loss.direction == pytest.approx(direction, abs=20)


def test_erosion_is_measured_from_the_face_before_wear(scapula):
    healthy, worn = values(staged(scapula.healthy)), values(staged(scapula.eroded(6, backwards=9)))
    assert worn["glenoid_version"] < healthy["glenoid_version"] - 8 and healthy["erosion_depth"] < 3
    assert worn["premorbid_version"] == pytest.approx(healthy["glenoid_version"], abs=3)
    assert worn["erosion_depth"] == pytest.approx(6, abs=1.5)


def test_a_short_neck_is_not_taken_for_wear(scapula):
    bone, face = scapula.healthy.scapula, scapula.healthy.glenoid().frame
    local = face.local(bone.solid.vertices)
    nearness = ramp(local[:, 2], -30, -8) * ramp(lengths(local[:, :2]), 32, 22)
    short = replace(bone.solid, vertices=bone.solid.vertices - 4 * np.outer(nearness, face.axes[2]))
    shoulder = stage_scan(None, meshes={"scapula_right": short}).shoulders["right"]
    assert values(shoulder)["erosion_depth"] < 3 and "short neck" in shoulder.missing["glenoid_medialization"]


def test_a_healthy_other_side_stands_in_for_what_is_lost(mask, arm, scapula):
    mirror, humerus = np.diag([-1.0, 1, 1, 1]), solid(arm.bone)
    centre, head = arm.head().sphere.centre, arm.head().sphere
    smooth = without(humerus, centre, 40, lambda points: (head.distance(points) > 1) & (head.distance(points) < 8))
    away = mask_surface(smooth).vertices + 1.5 * scapula.healthy.glenoid().frame.axes[2]
    meshes = {
        "scapula_right": scapula.rim_cut(20).scapula.solid,
        "scapula_left": scapula.healthy.scapula.solid.transformed(mirror),
        "humerus_left": replace(mask_surface(smooth), vertices=away).transformed(mirror),
    }
    right, left = stage_scan(None, meshes=meshes).shoulders.values()
    assert values(right)["glenoid_bone_loss_contralateral"] == pytest.approx(20, abs=3)
    assert "premorbid_from_other_side" in [flag.code for flag in right.flags]
    assert "not seen to be healthy" in left.missing["glenoid_bone_loss_contralateral"]


def test_b3_needs_erosion_behind_and_either_limit():
    joint = {"glenoid_version": -12, "subluxation_index": 75, "glenoid_axis_index": 54, "joint_space": 0.3}
    assert [grades.walch_type(joint, False, False, eroded) for eroded in (4, 1)] == ["B3", "B1"]


def test_known_densities_and_a_known_canal_are_read_back(mask, arm):
    scan = demo_scan()
    array = scan.volume.array.copy()
    for name, marrow in (("humerus_right", 20), ("scapula_right", 260)):
        box, inside = mask.segments[name].box, mask.segments[name].mask
        array[box][inside] = np.where(ndimage.binary_erosion(inside, iterations=2)[inside], marrow, 900)
    box, canal = mask.segments["humerus_right"].box, arm.canal()
    offsets = mask.grid[box].to_lps(np.moveaxis(np.indices(array[box].shape), 0, -1)) - canal.origin
    radii, shaft = lengths(across(offsets, canal.distal)), offsets @ canal.distal > 50
    array[box][shaft] = np.where((radii > 6) & (radii < 9.5), 1500, 20)[shaft]
    blurred = ndimage.gaussian_filter(array, 0.6)
    result = stage_scan(replace(scan, volume=Volume(blurred, scan.volume.affine), kilovolts=100), mask)
    measured = numbers(result)
    assert [measured[f"{part}_density"] for part in ("head", "metaphysis", "vault")] == pytest.approx(
        [20, 20, 260], abs=10
    )
    assert (measured["canal_width"], measured["cortical_thickness"]) == pytest.approx((12, 3.5), abs=0.5)
    assert result.shoulders["right"].has_flag(SOFT_BONE["metaphysis"]) and "100 kV" in result.notes[-1]
    assert not result.shoulders["right"].has_flag(SOFT_BONE["vault"])
