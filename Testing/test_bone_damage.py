"""From the fine network's further classes to segments, flags and numbers."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

import shoulderkit
from shoulderkit.commands.demo import demo_scan
from shoulderkit.demo_case import DEMO_CT, DEMO_TRUTH
from shoulderkit.imaging.masks import read_mask
from shoulderkit.imaging.seg_nrrd import write_segmentation
from shoulderkit.imaging.segmentation import Segment
from shoulderkit.imaging.volume import Grid, Volume
from shoulderkit.pipelines.bones.damage import BROKEN_SURFACE, find_damage
from shoulderkit.pipelines.bones.definitions import METAL
from shoulderkit.pipelines.bones.refine import Outline
from shoulderkit.pipelines.options import Options
from shoulderkit.pipelines.stage.definitions import GLENOID_FRAGMENT
from shoulderkit.pipelines.stage.measure import measure_joints

GRID = Grid.upright((48,) * 3, 0.75, (0, 0, 0))
HUMERUS, SCAPULA = np.s_[4:20, 4:40, 4:40], np.s_[26:44, 4:24, 4:40]


def segments(grid=GRID, hounsfield=3071, **boxes):
    """Each of `boxes` is a class's probability within a box, which it takes from the two bones."""
    classes = {name: np.zeros(GRID.shape, np.uint8) for name in ("humerus", "scapula", "fragment", "fracture", "metal")}
    hints = np.zeros((3, 24, 24, 24), np.float32)
    classes["humerus"][HUMERUS] = classes["scapula"][SCAPULA] = 255
    hints[0], hints[1] = (classes[bone][::2, ::2, ::2] / 255 for bone in ("humerus", "scapula"))
    for name, (box, probability) in boxes.items():
        classes[name][box] = probability
        for bone in ("humerus", "scapula"):
            classes[bone][box] = np.minimum(classes[bone][box], 255 - probability)
    damage = find_damage(
        "right", classes, Volume(np.full(GRID.shape, hounsfield), GRID.affine), hints, least_broken_ml=0.15
    )
    bones = {f"{bone}_right": Volume(classes[bone], GRID.affine) for bone in ("humerus", "scapula")}
    return Outline(bones, [], damage).segments(grid)


@pytest.mark.parametrize("spacing", [0.5, (2.5, 0.9, 0.9)])
def test_a_fragment_that_touches_the_scapula_is_a_separate_piece_of_it_on_any_grid(spacing):
    grid = Grid.covering(GRID.corners(), spacing)
    whole, broken = segments(grid)["scapula_right"], segments(grid, fragment=(np.s_[26:44, 16:24, 4:40], 150))
    assert broken.keys() == {"humerus_right", "scapula_right"}
    assert ndimage.label(broken["scapula_right"].mask, np.ones((3, 3, 3)))[1] == 2
    assert 0.88 < broken["scapula_right"].mask.sum() / whole.mask.sum() < 1


def test_a_speck_of_fragment_stays_in_its_bone():
    found = segments(fragment=(np.s_[30:33, 21:24, 10:13], 200))
    assert np.array_equal(found["scapula_right"].mask, segments()["scapula_right"].mask)


def test_metal_is_a_segment_of_its_own_only_where_it_is_dense_and_at_a_bone():
    screw = {"metal": (np.s_[8:12, 10:14, 6:30], 255)}
    found = segments(**screw)
    assert found["metal_right"].mask.sum() == 4 * 4 * 24
    assert found["humerus_right"].mask.sum() == 16 * 36 * 36 - 4 * 4 * 24
    cortex = segments(hounsfield=2200, metal=(screw["metal"][0], 200))
    assert "metal_right" not in cortex and cortex["humerus_right"].mask.all()
    assert "metal_right" not in segments(metal=(np.s_[34:38, 38:42, 6:30], 255))
    assert "metal_right" not in segments(metal=(np.s_[23:27, 28:42, 6:30], 255))


def test_a_broken_surface_is_a_finding_of_the_bone_that_it_lies_in():
    found = segments(fracture=(np.s_[4:20, 20:22, 4:40], 220))
    assert found["humerus_right"].provenance.findings[BROKEN_SURFACE] == pytest.approx(
        16 * 2 * 36 * 0.75**3 / 1000, abs=0.01
    )
    assert not found["scapula_right"].provenance.findings and not found["humerus_right"].mask.all()
    speck = segments(fracture=(np.s_[8:12, 20:22, 8:20], 220))["humerus_right"]
    assert not speck.provenance.findings and speck.mask.all()


def test_a_separate_piece_of_the_rim_is_measured_and_is_no_part_of_the_face():
    truth = read_mask(DEMO_TRUTH)

    def measured(scapula):
        masks = replace(truth, segments={**truth.segments, "scapula_right": Segment.cropped(scapula)})
        result, joints = measure_joints(None, masks, Options())
        return result.shoulders["right"], joints["right"]

    scapula = truth.full("scapula_right")
    whole, geometry = measured(scapula)
    voxels, glenoid = np.argwhere(scapula), geometry.glenoid()
    forwards, upwards, outwards = glenoid.frame.local(truth.grid.to_lps(voxels)).T
    forwards -= glenoid.frame.local(glenoid.landmarks["glenoid_anterior"])[0] - 8
    without, piece = scapula.copy(), np.zeros_like(scapula)
    without[tuple(voxels[(forwards > 0) & (upwards < 10) & (upwards > -27) & (outwards > -16)].T)] = False
    piece[tuple(voxels[(forwards > 2) & (upwards < 8) & (upwards > -25) & (outwards > -14)].T)] = True
    (lost, _), (loose, geometry) = measured(without), measured(without | piece)
    assert geometry.fragment_ml == pytest.approx(piece.sum() * truth.grid.voxel_ml, rel=0.15)
    assert loose.has_flag(GLENOID_FRAGMENT) and not whole.has_flag(GLENOID_FRAGMENT)
    intact, narrowed, broken = (own.measurements["glenoid_width"].value for own in (whole, lost, loose))
    assert broken == pytest.approx(narrowed, abs=0.5) and broken < intact - 5


def test_a_given_mask_of_metal_is_written_out_and_flagged(tmp_path):
    scan = demo_scan()
    truth = read_mask(DEMO_TRUTH, scan.volume.grid)
    screw = ndimage.binary_erosion(truth.segments["humerus_right"].mask, iterations=18)
    metal = Segment.cropped(screw, truth.segments["humerus_right"].box)
    write_segmentation(replace(truth, segments={**truth.segments, "metal_right": metal}), tmp_path / "mask.seg.nrrd")
    result = shoulderkit.stage(DEMO_CT, tmp_path / "out", mask=tmp_path / "mask.seg.nrrd")
    assert result.shoulders["right"].has_flag(METAL) and (tmp_path / "out" / "metal_right.stl").exists()
