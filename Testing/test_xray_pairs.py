import json

import numpy as np
import pytest
from PIL import Image
from radiographs import DEMO_POINTS, demo_pixels, radiograph, shoulder_of, values

import shoulderkit
from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.segmentation import Segment, Segmentation
from shoulderkit.pipelines.options import Options
from shoulderkit.pipelines.xray.measure import xray_scan

HALF = demo_pixels()[:, 60:]
WIDTH = HALF.shape[1]
# Tilted, so that its landmarks are not the other's.
OTHER = np.asarray(Image.fromarray(HALF).rotate(6, Image.Resampling.BICUBIC))
PAIR = np.hstack([OTHER[:, ::-1], HALF])


@pytest.fixture(scope="module")
def both():
    return xray_scan(radiograph(PAIR))


def columns(result):
    return [shoulder.landmarks["glenoid_inferior"][0] for shoulder in result.shoulders.values()]


def test_both_shoulders_are_measured_and_neither_is_given_a_side(both):
    assert list(both.shoulders) == ["unknown", "unknown_2"]
    assert columns(both)[0] < WIDTH < columns(both)[1]
    for shoulder, half, pixels in zip(both.shoulders.values(), ("left", "right"), (OTHER, HALF), strict=True):
        assert f"the picture's {half}" in shoulder.flags[0]
        assert values(shoulder)[0] == pytest.approx(values(shoulder_of(xray_scan(radiograph(pixels))))[0], abs=1)
    for name in both.segmentation.segments:
        assert all(part.any() for part in np.split(both.segmentation.full(name), 2, axis=2))
    with pytest.raises(RefusedInput, match="both shoulders"):
        xray_scan(both.scan, both=False)


def test_the_first_is_the_one_nearer_the_middle():
    result = xray_scan(radiograph(np.pad(PAIR, ((0, 0), (0, 400)))))
    assert columns(result)[0] > WIDTH > columns(result)[1]


def test_a_side_a_landmark_or_a_mask_of_one_joint_chooses_it(both):
    right = xray_scan(both.scan, options=Options(side="right"))
    assert list(right.shoulders) == ["right"] and columns(right) == columns(both)[:1]
    assert columns(xray_scan(both.scan, landmarks={"acromion_lateral": [900, 230]})) == columns(both)[1:]
    assert columns(xray_scan(both.scan, right.segmentation)) == columns(both)[:1]
    left = xray_scan(both.scan, both.segmentation, Options(side="left"))
    assert shoulder_of(left) == both.shoulders["unknown_2"]
    assert np.array_equal(left.segmentation.full("humerus"), both.segmentation.full("humerus"))


def test_an_edit_of_their_mask_moves_the_points_of_its_own_joint_alone(both):
    masks, before = both.segmentation, both.shoulders["unknown_2"].landmarks["acromion_lateral"][0]
    longer = masks.full("acromion")
    longer[..., WIDTH:] |= np.roll(longer[..., WIDTH:], 15, axis=2)
    edited = xray_scan(both.scan, Segmentation(masks.grid, {**masks.segments, "acromion": Segment.cropped(longer)}))
    assert edited.shoulders["unknown"] == both.shoulders["unknown"]
    assert edited.shoulders["unknown_2"].landmarks["acromion_lateral"][0] - before == pytest.approx(15, abs=3)


def test_a_batch_and_its_report_have_both(both, tmp_path):
    (cases := tmp_path / "cases").mkdir()
    Image.fromarray(PAIR).save(cases / "pair.png")
    rows = shoulderkit.batch("xray", cases, tmp_path / "out", jobs=1).rows
    assert [(row["side"], row["critical_shoulder_angle_deg"]) for row in rows] == [
        (side, values(shoulder)[0]) for side, shoulder in both.shoulders.items()
    ]
    folder = tmp_path / "out" / "pair" / "xray"
    assert "Second shoulder, side unknown" in (folder / "report.html").read_text(encoding="utf-8")
    again = shoulderkit.xray(cases / "pair.png", mask=folder / "segmentation.seg.nrrd")
    assert again.to_json()["shoulders"] == json.loads((folder / "result.json").read_bytes())["shoulders"]


def test_two_joints_close_together_are_each_given_their_side():
    half = demo_pixels()[100:500, round(DEMO_POINTS["glenoid_inferior"][0]) - 70 :]
    both = radiograph(np.hstack([half[:, ::-1], half]))
    for side in ("right", "left"):
        place = xray_scan(both, options=Options(side=side)).shoulders[side].landmarks["acromion_lateral"][0]
        assert (place < half.shape[1]) == (side == "right")


def test_a_side_is_never_given_the_other_shoulders_joint():
    left, right = demo_pixels(), Options(side="right")
    with pytest.raises(RefusedInput, match="lies as a left shoulder"):
        xray_scan(radiograph(left), options=right)
    with pytest.raises(RefusedInput, match="lies as a left shoulder"):
        xray_scan(radiograph(np.hstack([left, left[:, ::-1]])), options=right, landmarks=DEMO_POINTS)
    with pytest.raises(RefusedInput, match="face the same way"):
        xray_scan(radiograph(np.hstack([left[:, ::-1], left[:, ::-1] // 12])), options=right)
