import numpy as np
import pytest
from radiographs import WORKED, drawn_masks, placing, radiograph, values

from shoulderkit.anatomy.vectors import degrees_between
from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.radiograph import size_by_marker, to_lps, to_pixels
from shoulderkit.imaging.segmentation import Segment, Segmentation
from shoulderkit.pipelines.xray.angles import Joint, measure
from shoulderkit.pipelines.xray.definitions import FLOOR, MAGNIFIED
from shoulderkit.pipelines.xray.figures import construct
from shoulderkit.pipelines.xray.mask_landmarks import outline_landmarks
from shoulderkit.stats.agreement import agreement, intraclass, repeatability

POSES = [(0, False, (0.25, 0.25)), (90, True, (0.25, 0.25)), (-23, True, (0.2, 0.4)), (161, False, (0.4, 0.3))]
HEAD = {"humeral_head_center": (26.5, 18), "humeral_head_top": (30, 41.2), "humeral_shaft": (30, -25)}


def measured(points, calibration="patient"):
    return measure(
        {name: np.array(point, float) for name, point in points.items()}, np.ones(2), calibration, true_ap=True
    )


def outlined(masks, spacing=(0.25, 0.25)):
    grid = radiograph(masks["glenoid"], spacing).volume.grid
    return outline_landmarks(Segmentation(grid, {name: Segment.cropped(mask[None]) for name, mask in masks.items()}))


@pytest.mark.parametrize("pose", POSES)
def test_the_worked_example_in_any_pose(pose):
    place = placing(*pose)
    points = {name: place(point) for name, point in (WORKED | HEAD).items()}
    shoulder = measure(points, np.array(pose[2]), "patient", true_ap=True)
    assert values(shoulder) == [33.42, 81.47, 0.66]
    assert shoulder.measurements["acromiohumeral_distance"].value == pytest.approx(9.15, abs=0.01)
    assert shoulder.measurements["selcuk_lateral_angle"].value == pytest.approx(44.12, abs=0.01)
    assert {grade.value for grade in shoulder.grades.values()} == {"normal"}
    assert Joint.of({name: point * pose[2] for name, point in points.items()}).mirrored == pose[1]
    assert not shoulder.flags


@pytest.mark.parametrize("pose", POSES)
def test_the_ratio_to_the_head_needs_no_pixel_size(pose):
    points = {name: placing(*pose)(point) for name, point in (WORKED | HEAD).items()}
    shoulder = measure(points, 7 * np.array(pose[2]))
    assert "acromiohumeral_distance" in shoulder.missing
    assert shoulder.measurements["acromiohumeral_ratio"].value == pytest.approx(9.15 / 46.93, abs=0.001)
    assert "one place" in measured(WORKED | HEAD | {"humeral_head_top": (26.5, 18)}).missing["acromiohumeral_ratio"]


@pytest.mark.parametrize("pose", POSES)
@pytest.mark.parametrize("floor", [((-40, 37), (-20, 33)), ((-20, 33), (-40, 37))])
def test_the_beta_angle_is_lower_where_the_glenoid_faces_upwards(pose, floor):
    points = {name: placing(*pose)(point) for name, point in (WORKED | dict(zip(FLOOR, floor, strict=True))).items()}
    assert values(measure(points, np.array(pose[2])), ["beta_angle"]) == [78.69]
    assert "do not span" in measured(WORKED | dict.fromkeys(FLOOR, floor[0])).missing["beta_angle"]


@pytest.mark.parametrize("pose", POSES)
def test_a_marker_gives_the_pixels_width_whatever_the_header_says(pose):
    picture = radiograph(np.zeros((400, 400)), 3 * np.array(pose[2]))
    ends = to_lps(picture, np.array([placing(*pose)(point) for point in ((0, 0), (15, 20))]))
    assert size_by_marker(picture, ends, 25) == pytest.approx(pose[2][0], rel=1e-3)
    with pytest.raises(RefusedInput, match="too close"):
        size_by_marker(picture, ends[[0, 0]], 25)


@pytest.mark.parametrize("pose", POSES)
def test_masks_give_the_worked_example(pose):
    found = outlined(drawn_masks(*pose), pose[2])
    shoulder = measure(found.points, np.array(pose[2]), "patient")
    assert (np.abs(np.subtract(values(shoulder), [33.42, 81.47, 0.66])) < [0.7, 0.8, 0.012]).all()
    assert shoulder.measurements["acromiohumeral_distance"].value == pytest.approx(9.15, abs=0.4)
    assert not found.rotated
    assert not shoulder.flags


def test_an_upward_undersurface_is_not_folded_and_its_points_may_be_swapped():
    rising = WORKED | {"undersurface_medial": (33, 53), "undersurface_lateral": (13, 50)}
    assert measured(rising).measurements["lateral_acromial_angle"].value == 98.53


@pytest.mark.parametrize(("angle", "band"), [(29.9, "low"), (30, "normal"), (34.9, "normal"), (35, "high")])
def test_bands(angle, band):
    shoulder = measured(WORKED | {"acromion_lateral": (50 * np.tan(np.radians(angle)), 50)})
    assert shoulder.grades["critical_shoulder_angle"].value == band


@pytest.mark.parametrize(
    ("change", "cause"), [({"humeral_shaft": (70, 10)}, "abducted"), ({"humeral_head_center": (5, -8)}, "dislocation")]
)
def test_an_arm_out_of_place_spoils_the_measures_of_the_humerus_alone(change, cause):
    shoulder = measured(WORKED | HEAD | change)
    assert list(shoulder.measurements) == ["critical_shoulder_angle", "lateral_acromial_angle"]
    assert cause in shoulder.missing["acromion_index"]
    assert cause in shoulder.flags[0]


def test_a_distance_needs_a_believable_pixel_size():
    assert "unknown" in measured(WORKED | HEAD, None).missing["acromiohumeral_distance"]
    assert measured(WORKED | HEAD, "detector").flags == [MAGNIFIED()]
    large = {name: np.multiply(point, 4) for name, point in (WORKED | HEAD).items()}
    assert "cannot be right" in measured(large).missing["acromiohumeral_distance"]


def test_points_that_make_no_angle_give_reasons():
    for change in ({"glenoid_superior": (0, 0)}, {"acromion_lateral": (-9, 50)}, {"glenoid_superior": (0, -36)}):
        assert "critical_shoulder_angle" in measured(WORKED | change).missing
    assert "has not been placed" in measured({"glenoid_superior": (1, 1)}).missing["critical_shoulder_angle"]


def test_crumbs_move_nothing_and_a_wide_glenoid_is_a_rotated_view():
    masks = drawn_masks()
    clean = outlined(masks).points
    for mask in masks.values():
        mask[5:9, 600:604] = True
    assert all((point == clean[name]).all() for name, point in outlined(masks).points.items())
    assert outlined(drawn_masks(glenoid_width=22)).rotated


def test_a_mask_that_the_edge_cuts_gives_no_point_there():
    found = outlined({name: mask[:, :420] for name, mask in drawn_masks().items()})
    assert "cut off" in found.absent["humerus_lateral"]
    assert "acromion_lateral" in found.points


def test_arcs_span_the_angles_on_pixels_that_are_not_square():
    pose = POSES[2]
    scan = radiograph(np.zeros((400, 800)), pose[2])
    shoulder = measure({name: placing(*pose)(point) for name, point in WORKED.items()}, np.array(pose[2]))
    drawn = construct(scan, shoulder)
    for name in ("critical_shoulder_angle", "lateral_acromial_angle"):
        _, arm, arc = (line.points for line in drawn[name].lines[:3])
        assert degrees_between(*(arc[[0, -1]] - arm[0])) == pytest.approx(shoulder.measurements[name].value, abs=0.02)
    dot = drawn["acromion_index"].lines[-1].points[0]
    assert to_pixels(scan, dot) == pytest.approx(shoulder.landmarks["humerus_lateral"])


def test_intraclass_correlations_of_shrout_and_fleiss():
    ratings = np.array([[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]], float)
    found = [[own["value"], *own["interval"]] for own in intraclass(ratings).values()]
    expected = [[0.1657, -0.1329, 0.7226], [0.2898, 0.0188, 0.7611], [0.7148, 0.3425, 0.9459]]
    assert np.allclose(found, expected, atol=6e-5)
    assert repeatability([*ratings.tolist(), [3.0]])["sd"] == pytest.approx(np.sqrt(6.2639), abs=1e-4)


def test_peak_flow_of_bland_and_altman():
    wright = np.array([494, 395, 516, 434, 476, 557, 413, 442, 650, 433, 417, 656, 267, 478, 178, 423, 427], float)
    mini = np.array([512, 430, 520, 428, 500, 600, 364, 380, 658, 445, 432, 626, 260, 477, 259, 350, 451], float)
    found = agreement(wright, mini)
    numbers = [found[key] for key in ("bias", "sd", "rmse", "mean_absolute_error", "pearson_r")]
    assert numbers == pytest.approx([-2.118, 38.765, 37.667, 28.941, 0.9433], abs=6e-4)
    assert found["bias_interval"] + found["limits"] == pytest.approx([-22.05, 17.81, -78.10, 73.86], abs=6e-3)
    assert agreement(wright, wright)["icc"]["ICC(2,1)"]["value"] == pytest.approx(1)
    assert agreement(wright[:2], mini[:2])["limits"] is None
