"""The shipped bone model, on damage put into the demo case, which is simulated."""

from functools import partial

import numpy as np
import pytest

from shoulderkit.commands.demo import demo_scan
from shoulderkit.demo_case import DEMO_TRUTH
from shoulderkit.imaging.masks import read_mask
from shoulderkit.imaging.scan import Scan
from shoulderkit.imaging.segmentation import Segment
from shoulderkit.imaging.volume import Grid, Volume
from shoulderkit.pipelines.bones.definitions import FRACTURE, METAL, NO_JOINT
from shoulderkit.pipelines.stage.definitions import GLENOID_FRAGMENT
from shoulderkit.pipelines.stage.measure import stage_scan
from shoulderkit.simulation import implants, trauma
from shoulderkit.simulation.disease import Disease
from shoulderkit.simulation.patient import Patient
from shoulderkit.simulation.presentations import render_phantom
from shoulderkit.simulation.scanner import Protocol, acquire
from shoulderkit.stats.overlap import overlap
from shoulderkit.training.subjects import as_anatomy, shoulders

VOXEL = 0.8


@pytest.fixture(scope="module")
def staged():
    truth = read_mask(DEMO_TRUTH)
    (shoulder,) = shoulders(demo_scan().volume, {name: truth.padded(name) for name in truth.segments})
    anatomy = as_anatomy(shoulder, np.random.default_rng(0))
    grid = Grid.covering(np.vstack([anatomy.bones[bone].points for bone in ("humerus", "scapula")]), VOXEL, margin=2)

    def with_lesions(*lesions):
        rng = np.random.default_rng(1)
        phantom = render_phantom(Patient(anatomy, Disease(joint_space=3), rng), lesions, grid, rng)
        scan = acquire(Volume(phantom.hounsfield, grid.affine), Protocol(VOXEL, VOXEL, metal_streaks=False), rng)
        result = stage_scan(Scan(Volume(scan.array.astype(np.int16), scan.affine)))
        dice = {
            name: overlap(result.segmentation.segments[f"{name}_right"], Segment.cropped(share > 0.5))["dice"]
            for name, share in phantom.shares.items()
            if f"{name}_right" in result.segmentation.segments
        }
        return result.shoulders["right"], dice

    return with_lesions


def test_an_unharmed_shoulder_has_no_fracture_fragment_or_metal(staged):
    shoulder, dice = staged()
    assert not any(shoulder.has_flag(flag) for flag in (*FRACTURE.values(), GLENOID_FRAGMENT, METAL))
    assert "metal" not in dice and dice["humerus"] > 0.97


def test_a_displaced_humeral_fracture_is_flagged(staged):
    shoulder, _ = staged(partial(trauma.humeral_fracture, parts=3, displacement=8))
    assert shoulder.has_flag(FRACTURE["humerus"]) and not shoulder.has_flag(FRACTURE["scapula"])


def test_a_bankart_fragment_is_no_part_of_the_glenoid(staged):
    loose, resorbed = (staged(partial(trauma.bony_bankart, displacement=6, resorbed=gone))[0] for gone in (False, True))
    assert loose.has_flag(GLENOID_FRAGMENT) and not resorbed.has_flag(GLENOID_FRAGMENT)
    widths = [shoulder.measurements["glenoid_width"].value for shoulder in (loose, resorbed)]
    assert widths[0] == pytest.approx(widths[1], abs=1)


def test_a_prosthesis_is_a_segment_of_its_own_and_withholds_the_grades(staged):
    shoulder, dice = staged(implants.anatomic_prosthesis)
    assert dice["metal"] > 0.9 and dice["humerus"] > 0.85 and dice["scapula"] > 0.9
    assert shoulder.has_flag(METAL) and not shoulder.has_flag(NO_JOINT) and not shoulder.grades
