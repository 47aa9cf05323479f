"""Seating, fixation and motion on shapes whose answers are known."""

import numpy as np
import pytest
from known_plans import FLAT, contact_cases, field_of, perforation_cases, pillar, seating_cases

from shoulderkit.anatomy.bone import piece_sizes, pieces_of
from shoulderkit.anatomy.vectors import degrees_between, lengths
from shoulderkit.pipelines.plan import shapes
from shoulderkit.pipelines.plan.component import Component
from shoulderkit.pipelines.plan.fields import Field
from shoulderkit.pipelines.plan.fixation import Rod, aim_screws, guide_wire, measure_purchase
from shoulderkit.pipelines.plan.frames import UNTURNED
from shoulderkit.pipelines.plan.offsets import path_length, shoulder_angles, wrapped_path
from shoulderkit.pipelines.plan.parts import Baseplate, Glenosphere, Head, Hole, Parts, Post, Screws
from shoulderkit.pipelines.plan.plans import GlenoidPose

DOWN, NO_NOTCHES = np.array([0, 0, -1.0]), np.empty((0, 3))


@pytest.fixture(scope="module")
def block():
    return field_of(pillar(radius=30, depth=30))


def density(slope):
    """400 HU on the axis, and more with each millimetre forwards or upwards."""
    corner = np.array([-40.0, -40, -40])
    return Field(400 + (np.moveaxis(np.indices((81,) * 3), 0, -1) + corner) @ slope, corner, 0)


def test_seating_and_reamed_bone():
    for name, seating, share, volume in seating_cases():
        assert seating.share == pytest.approx(share, abs=2), name
        assert 1000 * seating.reamed_ml == pytest.approx(volume, rel=0.03), name


def test_perforation_is_exact():
    for name, outside, perforates in perforation_cases():
        assert (outside > 0) == perforates, name


def test_contact_angles():
    for sweep, true in contact_cases():
        assert sweep.angle == pytest.approx(true, abs=1), sweep.name


def test_a_peg_and_the_guide_wire_count_only_bone(block):
    purchase = measure_purchase(block, density([10, 0, 0]), Rod("central", np.array([5, 0, 2.0]), DOWN, 6, 14))
    assert (purchase.length, purchase.outside, purchase.density) == pytest.approx((12, 0, 450), abs=0.1)
    wire = guide_wire(block, GlenoidPose(3, 0, -4, -20, 0, 0, 0).frame, 12)
    assert wire.start == pytest.approx([3 - 4 * np.tan(np.radians(20)), 0, 0], abs=0.1)
    assert wire.length == pytest.approx(30 / np.cos(np.radians(20)), abs=0.2)


def test_a_screw_seeks_dense_bone_but_not_the_post_or_a_notch(block):
    plate = Baseplate("plate", 25, 4, holes=(Hole("superior", 0, 9),))
    parts = Parts(baseplate=plate, post=Post("post", 8, 25), screws=Screws("screws", 4.5, 14, 50, 2, 15))

    def aimed(slope, notches=NO_NOTCHES):
        (screw,) = aim_screws(block, density(slope), notches, Component(plate), UNTURNED, parts)
        return screw

    forwards = aimed([20, 0, 0])
    assert degrees_between(forwards.direction, np.array([np.tan(np.radians(15)), 0, -1])) < 1
    assert 28 <= forwards.length < 30 / np.cos(np.radians(15))
    inwards = aimed([0, -20, 0])
    assert lengths(inwards.at(np.arange(25.0))[:, :2]).min() > 4 + 4.5 / 2 - 0.1
    turned = aimed([20, 0, 0], notch := forwards.at(np.array([30.0])))
    assert lengths(turned.at(30.0) - notch) >= 4.5


def test_the_deltoid_wraps_around_what_stands_out():
    start, end = np.array([0, 40.0, 0]), np.array([0, -40.0, 0])
    assert path_length(wrapped_path(start, end, np.array([[0, 0, 30.0], [0, 10, 5], [20, 0, 90]]))) == pytest.approx(
        100
    )
    assert path_length(wrapped_path(start, end, np.array([[0, 0, -30.0]]))) == pytest.approx(80)


def test_the_shoulder_angles():
    points = np.array([[5, 36, 0], [-9, 50, 33], [2, 12, 48], [0, 22, 40]])
    assert shoulder_angles(*points) == pytest.approx((88.55, 42.28), abs=0.01)


def test_shapes_have_their_dimensions_volume():
    true = {
        shapes.plate_shape(Component(FLAT)): np.pi * 12.5**2 * 4,
        shapes.head_shape(Head("head", 48, 18)): np.pi * 18 * (3 * 24**2 + 18**2) / 6,
        shapes.glenosphere_shape(Glenosphere("sphere", 36, 3)): np.pi * 18**2 * (2 / 3 * 18 + 3 + 2),
    }
    for shape, volume in true.items():
        assert piece_sizes(shape, *pieces_of(shape))[1] == pytest.approx([volume], rel=0.01)
