"""Implants on shapes whose answers are known, and changes to a plan whose effects are published.

For the tests and for benchmarks/plan.py.
"""

from dataclasses import replace
from itertools import product

import numpy as np
from altered_bones import random_pose

from shoulderkit.anatomy.bone import Bone
from shoulderkit.pipelines.plan import shapes
from shoulderkit.pipelines.plan.assembly import Assembly
from shoulderkit.pipelines.plan.component import Component
from shoulderkit.pipelines.plan.fields import distance_field
from shoulderkit.pipelines.plan.fixation import Rod, outside_share
from shoulderkit.pipelines.plan.frames import frame_of
from shoulderkit.pipelines.plan.motion import sweep_all
from shoulderkit.pipelines.plan.parts import Augment, Baseplate, Glenoid, Glenosphere, Peg
from shoulderkit.pipelines.plan.plans import GlenoidPose
from shoulderkit.pipelines.plan.seating import measure_seating

RADIUS = 12.5
FLAT = Baseplate("flat", 2 * RADIUS, 4)


def field_of(surface, seed=0):
    """Of a solid that lies anyhow in a scan, mirrored for an odd seed."""
    pose = random_pose(seed, mirrored=seed % 2)
    return distance_field(
        Bone.of(surface.transformed(pose), lambda points: np.zeros(len(points), bool)), frame_of(pose)
    )


def pillar(radius=20.0, depth=20.0, dish=None):
    """Its top is the plane z = 0, or a hollow of that radius whose floor is the origin."""
    inwards = np.linspace(radius, 0.2, 40)
    top = dish - np.sqrt(dish**2 - inwards**2) if dish else 0 * inwards
    wall = np.linspace(-depth, top[0], 20)[:-1]
    radii = [*np.linspace(0.2, radius, 12)[:-1], *np.full(len(wall), radius), *inwards]
    return shapes.revolve(radii, [*np.full(11, -depth), *wall, *top])


def share_beyond(line):
    """Of the plate's disc, in %, beyond a line at that signed distance from its middle."""
    angle = 2 * np.arccos(np.clip(line / RADIUS, -1, 1))
    return 100 * (angle - np.sin(angle)) / (2 * np.pi)


def seating_cases():
    """Each is a name, what was measured, and the true seating in % and reamed volume in mm³."""
    block, dish, area = field_of(pillar()), field_of(pillar(dish=30), 1), np.pi * RADIUS**2

    def on(bone, component, lateral, version=0.0):
        return measure_seating(bone, component, GlenoidPose(0, 0, lateral, version, 0, 0, 0).frame, 12)

    def above_dish(height):
        """The bone between the plate and the plane through the dish's floor, less that under the plate."""
        sag = 30 - np.sqrt(30**2 - RADIUS**2)
        hollow = np.pi * (sag**2 * (30 - sag / 3) - height**2 * (30 - height / 3))
        return area * (sag - height) - hollow

    flat = Component(FLAT)
    yield "flat, sunk 2 mm", on(block, flat, -2), 100, 2 * area
    yield "flat, 0.7 mm above", on(block, flat, 0.7), 0, 0
    for tilt in (5, 10, 20):
        slope = np.tan(np.radians(tilt))
        yield f"flat, tilted {tilt}°", on(block, flat, 0, -tilt), share_beyond(-0.5 / slope), 2 / 3 * RADIUS**3 * slope
    wedge, angle = Component(FLAT, Augment("wedge", "baseplate", "full wedge", 15), 180), np.radians(15)
    yield "wedge, 1 mm deep", on(block, wedge, RADIUS * np.sin(angle) - 1, -15), 100, area / np.cos(angle)
    yield "step", on(block, Component(FLAT, Augment("step", "baseplate", "step", 3)), 2), 50, area / 2
    yield "flat, on a dish's floor", on(dish, flat, 0), 100, above_dish(0)
    yield "flat, 1 mm above it", on(dish, flat, 1), 100 - 100 * (30**2 - 29.5**2) / RADIUS**2, above_dish(1)
    glenoid = Glenoid("glenoid", 32, 24, 4, 30, 30, (Peg("central", 0, 0, 6, 14),))
    yield "glenoid of the dish's radius", on(dish, Component(glenoid), -1.5), 100, 1.5 * np.pi * 16 * 12


def perforation_cases():
    """Each is a name, the share of a post that was found outside a narrow pillar, and whether any truly is."""
    bone = field_of(pillar(radius=7), 2)
    places = [(0, 15, 0), (2.8, 15, 0), (3.2, 15, 0), (12, 15, 0), (0, 19.8, 0), (0, 20.2, 0), (0, 15, 3)]
    for (aside, length, gap), turn in product(places, (0, 0.9)):
        start = np.array([aside * np.cos(turn), aside * np.sin(turn), gap])
        outside = outside_share(bone, Rod("central", start, np.array([0, 0, -1.0]), 8, length))
        yield f"{aside} mm aside, {length} mm long, {gap} mm above", outside, aside > 3 or length > 20


def contact_cases():
    """Each is a sweep, and the true angle at which a ball on the arm meets a medial wall, or a pillar."""
    radius, angles = 5.0, np.linspace(-np.pi / 2 + 0.05, np.pi / 2 - 0.05, 24)
    ball = shapes.revolve(radius * np.cos(angles), radius * np.sin(angles)).vertices

    def swept(obstacle, motion, centre, place):
        return sweep_all(obstacle, ball + centre + place, np.array(centre, float))[motion]

    wall, post = field_of(pillar(radius=60, depth=6), 3), field_of(pillar(radius=10, depth=10), 4)
    for gap in (12, 25, 38):
        upright, abducted = np.degrees(np.arcsin((gap - radius) / (45 * np.cos(np.radians([0, 10])))))
        yield swept(wall, "adduction", [0, 0, gap], [0, -45, 0]), upright
        yield swept(wall, "abduction", [0, 0, gap], [0, 0, 45]), 90 + upright
        yield swept(wall, "internal_rotation", [0, 0, gap], [45, 0, 0]), abducted
        yield swept(wall, "external_rotation", [0, 0, gap], [-45, 0, 0]), abducted
    yield swept(wall, "adduction", [0, 0, 2], [0, -45, 0]), np.degrees(np.arcsin((2 - radius) / 45))
    for motion, x in (("flexion", -27), ("extension", 27)):
        true = np.arctan2(27, 36) - 2 * np.arcsin((10 + radius) / 90)
        yield swept(post, motion, [x, 36, -5], [0, -45, 0]), np.degrees(true)


def effects(site, plan, catalogue):
    """Each is a change to a reverse plan, a motion, the published effect and ours, in degrees."""

    def changed(start, tray=None, cup=None, sphere=None, **steps):
        names = {"tray": tray, "cup": cup}
        parts = {role: catalogue.named(role, "reverse", name) for role, name in names.items() if name}
        pose = replace(start.glenoid, **{name: getattr(start.glenoid, name) + step for name, step in steps.items()})
        return replace(start.with_parts(**parts, glenosphere=sphere or start.parts.glenosphere), glenoid=pose)

    usual = changed(plan, "155° inlay", "Cup 8 deep", Glenosphere("36", 36))
    flush = changed(usual, superior=site.lowest(usual.glenoid.frame) + 18)
    table = {
        "155° to 135°": (
            usual,
            changed(usual, "135° inlay"),
            {"adduction": 28, "extension": 24, "external_rotation": 15, "abduction": -9},
        ),
        "inlay to onlay": (usual, changed(usual, "155° onlay"), {"abduction": -10, "adduction": 5}),
        "overhang 0 to 5 mm": (flush, changed(flush, superior=-5), {"adduction": 39}),
        "glenosphere 36 to 42": (usual, changed(usual, sphere=Glenosphere("42", 42)), {"adduction": 31}),
        "cup 8 to 5 mm deep": (usual, changed(usual, cup="Cup 5 deep"), {"adduction": 12}),
        "10° inferior tilt": (flush, changed(flush, inclination=-10), {"adduction": 10}),
        "5 mm lateral": (flush, changed(flush, sphere=Glenosphere("36 + 5", 36, 5)), {"adduction": 16}),
        "5 mm lateral, overhanging": (usual, changed(usual, sphere=Glenosphere("36 + 5", 36, 5)), {"adduction": 0}),
    }
    sweeps = {start: Assembly(site, start, catalogue).sweeps for start in (usual, flush)}
    for change, (before, after, published) in table.items():
        ours = Assembly(site, after, catalogue).sweeps
        for motion, degrees in published.items():
            yield change, motion, degrees, ours[motion].angle - sweeps[before][motion].angle
