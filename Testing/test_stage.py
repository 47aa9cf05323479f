"""`shoulderkit stage` as users run it, and sides told from shape."""

import json
from dataclasses import replace

import numpy as np
import pytest
from altered_bones import numbers
from reports import render_report
from scipy import ndimage

import shoulderkit
from shoulderkit.cli.main import main
from shoulderkit.commands.demo import demo_scan
from shoulderkit.demo_case import DEMO_CT, DEMO_TRUTH
from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.masks import read_mask
from shoulderkit.imaging.read import write_volume
from shoulderkit.imaging.resample import resample
from shoulderkit.imaging.segmentation import Segment, Segmentation
from shoulderkit.imaging.slices import Slab
from shoulderkit.imaging.surface import Surface
from shoulderkit.imaging.surface_files import write_stl
from shoulderkit.imaging.volume import MIRROR, Grid, Volume
from shoulderkit.pipelines.bones.definitions import DENSE_MATTER, FILLED_JOINT, IN_PIECES
from shoulderkit.pipelines.options import Options
from shoulderkit.pipelines.sides import name_sides
from shoulderkit.pipelines.stage.definitions import FROM_SHAPE_MODEL, MEASUREMENTS, THICK_SLICES
from shoulderkit.pipelines.stage.measure import stage_scan
from shoulderkit.structures import BONES


@pytest.fixture(scope="module")
def scan():
    return demo_scan()


@pytest.fixture(scope="module")
def mask(scan):
    return read_mask(DEMO_TRUTH, scan.volume.grid)


@pytest.fixture(scope="module")
def staged(scan, mask):
    return stage_scan(scan, mask)


def joint_numbers(result):
    return {name: value for name, value in numbers(result).items() if name in MEASUREMENTS}


def renamed(mask, **names):
    return Segmentation(mask.grid, {new: mask.segments[old] for new, old in names.items()})


def test_a_ct_and_then_its_own_output_give_the_same(tmp_path):
    first = shoulderkit.stage(DEMO_CT, tmp_path / "a", report=False)
    assert main(["stage", str(DEMO_CT), "--mask", str(tmp_path / "a"), "-o", str(tmp_path / "b"), "--no-report"]) == 0
    written = json.loads((tmp_path / "b" / "result.json").read_text())
    assert written["task"] == "stage" and written["shoulders"] == first.to_json()["shoulders"]
    assert "glenoid_version" in written["shoulders"]["right"]["measurements"]
    assert "joint_space" in written["shoulders"]["right"]["probabilities"]


def test_strokes_far_from_the_joint_move_no_joint_number(scan, mask, staged):
    marks = staged.shoulders["right"].landmarks
    blade = np.mean([marks[name] for name in ("glenoid_center", "trigonum_spinae", "inferior_angle")], axis=0)
    scapula = mask.full("scapula_right")
    scapula[mask.grid.box_around(blade[None], 5)] = True
    scapula[2:8, 2:8, 2:8] = True
    edited = stage_scan(scan, Segmentation(mask.grid, {**mask.segments, "scapula_right": Segment.cropped(scapula)}))
    assert numbers(edited)["scapula_volume"] > numbers(staged)["scapula_volume"]
    for name, value in joint_numbers(staged).items():  # the face before wear is predicted from the blade too
        assert numbers(edited)[name] == pytest.approx(value, abs=0.3 if FROM_SHAPE_MODEL.affects(name) else 0.021), name
    for head in ("osteophytes", "joint_space", "alignment"):
        before, after = (result.shoulders["right"].probabilities[head] for result in (staged, edited))
        assert after == pytest.approx(before, abs=0.011)


def test_every_number_is_measured_or_has_a_reason_and_a_picture(staged):
    shoulder = staged.shoulders["right"]
    assert MEASUREMENTS.keys() <= shoulder.measurements.keys() | shoulder.missing.keys()
    pictured = {name for construction in staged.constructions["right"].values() for name in construction.explains}
    assert joint_numbers(staged).keys() <= pictured


def test_the_report_shows_limits_and_hand_work_but_no_implant(scan, mask, staged):
    placed = {"right": {"inferior_angle": staged.shoulders["right"].landmarks["inferior_angle"]}}
    result = stage_scan(scan, mask, landmarks=placed, walch={"right": "B3"})
    page = render_report(result)
    assert result.shoulders["right"].grades["implant"].source == "rule"
    assert "Implant" not in page and ">anatomic<" not in page and "reverse" not in page
    assert "3 to 7 mm" in page and "Placed by hand: inferior angle" in page and "B3<small>Set by hand" in page


def test_metal_is_flagged_and_not_graded(scan, mask, staged):
    values = scan.volume.array.copy()
    values[mask.grid.box_around(np.array([staged.shoulders["right"].landmarks["humeral_head_center"]]), 8)] = 3071
    shoulder = stage_scan(replace(scan, volume=Volume(values, scan.volume.affine)), mask).shoulders["right"]
    assert "metal near the joint" in shoulder.flags and not shoulder.grades and "metal" in shoulder.missing["alignment"]
    assert not shoulder.probabilities


def test_the_rim_of_a_round_field_of_view_is_a_cut(scan, mask, staged):
    marks = staged.shoulders["right"].landmarks
    points = mask.grid.to_lps(np.moveaxis(np.indices((1, *mask.grid.shape[1:])), 0, -1))[..., :2]
    centre = np.array(marks["glenoid_center"][:2])
    seen = np.linalg.norm(points - centre, axis=-1) < np.linalg.norm(marks["trigonum_spinae"][:2] - centre) - 15
    small = replace(scan, volume=Volume(np.where(seen, scan.volume.array, -1000).astype(np.int16), scan.volume.affine))
    cut = Segmentation(mask.grid, {name: Segment.cropped(mask.full(name) & seen) for name in mask.segments})
    assert "medial border" in stage_scan(small, cut).shoulders["right"].missing["glenoid_inclination"]


def test_unnamed_meshes_need_no_scan(tmp_path, staged):
    for bone in BONES[:2]:
        write_stl(staged.surfaces[f"{bone}_right"].transformed(MIRROR), tmp_path / f"{bone}.stl")
    result = shoulderkit.stage(None, tmp_path / "out", mask=tmp_path)
    assert list(result.shoulders) == ["left"] and (tmp_path / "out" / "scapula_left.stl").exists()
    of_ct = {name for name, reason in result.shoulders["left"].missing.items() if "needs the CT" in reason}
    assert of_ct == {"head_density", "metaphysis_density", "vault_density", "canal_width", "cortical_thickness"}
    expected = {name: value for name, value in joint_numbers(staged).items() if name not in of_ct}
    assert joint_numbers(result) == pytest.approx(expected, abs=0.2)


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        ({"clavicle_right": "clavicle_right"}, "no scapula and no humerus"),
        ({"humerus_left": "humerus_right"}, "shaped like a right one"),
        ({"scapula_left": "scapula_right"}, "shaped like a right one"),
        ({"scapula_right": "clavicle_right"}, "scapula is (not shaped|too cut off)"),
        ({"scapula_right": "humerus_right", "humerus_right": "scapula_right"}, "humerus is shaped like a scapula"),
        ({"scapula_right": "scapula_right", "humerus_right": "scapula_right"}, "humerus is not shaped"),
        ({"scapula": "humerus_right"}, "unlike one"),
    ],
)
def test_a_bone_unlike_its_name_is_refused(mask, names, cause):
    with pytest.raises(RefusedInput, match=cause):
        stage_scan(None, renamed(mask, **names))


@pytest.mark.parametrize(("scale", "shift"), [(0.001, 0), (0.1, 0), (1 / 25.4, 0), (1, 900), (1, 25)])
def test_a_mesh_in_the_wrong_unit_or_place_exits_2(tmp_path, capsys, staged, scale, shift):
    mesh = staged.surfaces["scapula_right"]
    write_stl(Surface(scale * mesh.vertices + shift, mesh.faces), tmp_path / "scapula_right.stl")
    ct = [str(DEMO_CT)] if shift else []
    assert main(["stage", *ct, "--mask", str(tmp_path / "scapula_right.stl"), "-o", str(tmp_path / "out")]) == 2
    assert ("another scan" if shift else "millimetres") in capsys.readouterr().err
    assert not (tmp_path / "out" / "result.json").exists()


@pytest.mark.parametrize("landmarks", [{"right": {"elbow": [0, 0, 0]}}, {"right": {"inferior_angle": [0, np.nan, 0]}}])
def test_unknown_landmarks_are_refused(mask, landmarks):
    with pytest.raises(RefusedInput, match="landmark"):
        stage_scan(None, mask, landmarks=landmarks)


def test_a_label_map_of_both_shoulders_is_split_by_shape(mask):
    axis = int(np.abs(mask.grid.affine[0, :3]).argmax())
    medial_last = mask.grid.affine[0, axis] > 0
    both, right = {}, {}
    for bone in BONES:
        own = mask.full(f"{bone}_right")
        gap, order = np.zeros_like(own).take(range(40), axis), 1 if medial_last else -1
        both[bone] = np.concatenate([own, gap, np.flip(own, axis)][::order], axis)
        right[bone] = np.concatenate([own, gap, np.zeros_like(own)][::order], axis)
    grid = Grid(both["scapula"].shape, mask.grid.affine)
    named = name_sides(Segmentation(grid, {bone: Segment.cropped(own) for bone, own in both.items()}))
    for bone in BONES:
        assert np.array_equal(named.full(f"{bone}_right"), right[bone])
        assert np.array_equal(named.full(f"{bone}_left"), both[bone] & ~right[bone])
    assert list(stage_scan(None, named, Options(side="left")).shoulders) == ["left"]


def test_a_given_side_decides_only_where_shape_cannot(mask):
    with pytest.raises(RefusedInput, match="shaped like a right one"):
        name_sides(renamed(mask, scapula="scapula_right"), "left")
    with pytest.raises(RefusedInput, match="give the side"):
        name_sides(renamed(mask, clavicle="clavicle_right"))
    assert list(name_sides(renamed(mask, clavicle="clavicle_right"), "right").segments) == ["clavicle_right"]


def test_a_humerus_in_two_pieces_is_flagged_and_a_whole_one_is_not(scan, mask, staged):
    neck = mask.grid.to_index(np.subtract(staged.shoulders["right"].landmarks["humeral_head_center"], [0, 0, 35]))
    humerus = mask.full("humerus_right")
    humerus[mask.grid.box_around(mask.grid.to_lps(neck) + np.array([[-60, -60, 0], [60, 60, 2]]))] = False
    broken = stage_scan(scan, Segmentation(mask.grid, {**mask.segments, "humerus_right": Segment.cropped(humerus)}))
    assert set(broken.shoulders["right"].flags) - set(staged.shoulders["right"].flags) == {IN_PIECES["humerus"]()}
    assert not [flag for flag in staged.shoulders["right"].flags if "pieces" in flag]


def test_dense_matter_against_the_head_is_flagged(scan, mask, staged):
    right, values = staged.shoulders["right"], scan.volume.array.copy()
    lump = mask.grid.box_around(np.add([right.landmarks["glenoid_inferior"]], [-8, 0, -8]), 8)
    values[lump] = np.maximum(values[lump], 700)
    assert DENSE_MATTER() not in right.flags
    assert (
        DENSE_MATTER()
        in stage_scan(replace(scan, volume=Volume(values, scan.volume.affine)), mask).shoulders["right"].flags
    )


def test_an_arthrogram_is_measured_only_from_a_mask_that_is_given(scan, mask, staged):
    marks, values = staged.shoulders["right"].landmarks, scan.volume.array.copy()
    centre = 0.7 * np.array(marks["humeral_head_center"]) + 0.3 * np.array(marks["glenoid_center"])
    box = mask.grid.box_around(centre[None], 32)
    points = mask.grid[box].to_lps(np.moveaxis(np.indices(values[box].shape), 0, -1))
    bone = ndimage.binary_dilation(np.any([mask.full(name)[box] for name in mask.segments], axis=0), iterations=2)
    values[box][(np.linalg.norm(points - centre, axis=-1) < 30) & ~bone] = 1000
    injected = replace(scan, volume=Volume(values, scan.volume.affine))
    predicted = stage_scan(injected)
    assert FILLED_JOINT() in predicted.shoulders["right"].flags
    assert not joint_numbers(predicted) and not predicted.shoulders["right"].grades
    assert "can be taken for bone" in render_report(predicted)
    assert joint_numbers(stage_scan(injected, mask)) == joint_numbers(staged)


def test_overlapping_thick_slices_are_judged_by_their_thickness_at_the_joint(scan, mask, staged):
    heights = scan.volume.grid.corners()[:, 2]
    low, joint, high = heights.min(), staged.shoulders["right"].landmarks["joint_center"][2], heights.max()

    def with_thickness(below, through):
        slabs = Slab((0, 0, 1), low, joint - 45, below), Slab((0, 0, 1), joint - 45, high, through)
        return stage_scan(replace(scan, slabs=slabs), mask).shoulders["right"]

    thick, thin = with_thickness(0.9, 5), with_thickness(5, 0.9)
    assert not thick.grades and "5.0 mm" in thick.missing["alignment"] and thick.has_flag(THICK_SLICES)
    assert thin.grades == staged.shoulders["right"].grades and not thin.has_flag(THICK_SLICES)


@pytest.mark.parametrize(
    ("order", "cause"),
    [
        (("clavicle", "scapula", "humerus"), "clavicle lies on the glenoid"),
        (("scapula", "humerus", "clavicle"), "humerus is shaped like a scapula"),
        ((None, "scapula", "clavicle", "humerus"), "deltoid lies on bone"),
    ],
)
@pytest.mark.parametrize("command", [shoulderkit.segment, shoulderkit.stage])
def test_labels_in_another_order_are_refused(mask, tmp_path, order, cause, command):
    labels = sum(mask.full(f"{bone}_right") * np.uint8(label) for label, bone in enumerate(order, 1) if bone)
    write_volume(Volume(labels, mask.grid.affine), tmp_path / "labels.nii")
    with pytest.raises(RefusedInput, match=f"{cause}.*1 humerus, 2 scapula, 3 clavicle"):
        command(DEMO_CT, tmp_path / "out", mask=tmp_path / "labels.nii")


def test_a_dislocated_head_is_flagged_and_has_no_joint_space(staged):
    forwards = np.eye(4)
    forwards[:3, 3] = 10, -38, -12
    meshes = staged.surfaces | {"humerus_right": staged.surfaces["humerus_right"].transformed(forwards)}
    right = stage_scan(None, meshes=meshes).shoulders["right"]
    assert right.missing["joint_space"] in right.flags
    assert "glenoid_version" in right.measurements


def test_coarse_pixels_give_no_glenoid(mask):
    grid = Grid.covering(mask.grid.corners(), (3, 3.6, 3.6))
    segments = {name: Segment.cropped(resample(mask.padded(name), grid) > 0.3) for name in mask.segments}
    right = stage_scan(None, Segmentation(grid, segments)).shoulders["right"]
    assert "too coarse" in right.missing["glenoid_version"]
    assert "humeral_head_radius" in right.measurements
