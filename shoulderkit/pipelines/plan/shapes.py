"""The parts as closed meshes, each in its own frame."""

from collections.abc import Iterable

import numpy as np

from shoulderkit.anatomy.vectors import Frame, any_across, unit
from shoulderkit.imaging.surface import Surface
from shoulderkit.pipelines.plan.component import Component
from shoulderkit.pipelines.plan.fixation import Rod
from shoulderkit.pipelines.plan.frames import UNTURNED
from shoulderkit.pipelines.plan.parts import Cup, Glenosphere, Head, Stem, Tray

_SKIRT_MM = 2.0  # how far a glenosphere reaches down around its baseplate
_SPOKES = 72
_CIRCLE = np.column_stack([f(np.linspace(0, 2 * np.pi, _SPOKES, endpoint=False)) for f in (np.cos, np.sin)])
_FLARE_MM, _NECK_RADIUS_MM = 30.0, 8.0
_CUP_FLOOR_MM = 3.0


def loft(rings: np.ndarray) -> Surface:
    """Through rings that run anticlockwise about the way that they advance, closed at both ends."""
    count, spokes, _ = rings.shape
    here = np.arange((count - 1) * spokes)
    beside = here - here % spokes + (here + 1) % spokes
    first, last, poles = np.arange(spokes), (count - 1) * spokes, np.full(spokes, count * spokes)
    following = (first + 1) % spokes
    corners = [
        (here, beside, beside + spokes),
        (here, beside + spokes, here + spokes),
        (poles, following, first),
        (poles + 1, last + first, last + following),
    ]
    vertices = np.vstack([*rings, rings[0].mean(axis=0), rings[-1].mean(axis=0)])
    return Surface(vertices, np.vstack([np.column_stack(triangles) for triangles in corners]))


def revolve(radii: Iterable[float], heights: Iterable[float]) -> Surface:
    return loft(np.array(list(map(_ring, radii, heights))))


def _ring(radius: float, height: float) -> np.ndarray:
    return np.column_stack([radius * _CIRCLE, np.full(_SPOKES, height)])


def joined(surfaces: Iterable[Surface]) -> Surface:
    """As one mesh of several shells, which may overlap."""
    shells = list(surfaces)
    starts = np.cumsum([0, *(len(shell.vertices) for shell in shells)])
    faces = [shell.faces + start for shell, start in zip(shells, starts, strict=False)]
    return Surface(np.vstack([shell.vertices for shell in shells]), np.vstack(faces))


def footprint(component: Component, rings: int) -> np.ndarray:
    """Rings of places, from near its middle out to its outline."""
    return np.linspace(0.02, 1, rings)[:, None, None] * _CIRCLE * component.half_axes


def plate_shape(component: Component) -> Surface:
    places = footprint(component, 16)
    back, face = (np.dstack([places, height(places)]) for height in (component.back, component.face))
    return loft(np.vstack([back, face[::-1]]))


def rod_shape(rod: Rod) -> Surface:
    """It starts a little inside its plate, whose back surface may slope."""
    ring = _CIRCLE[::3] @ any_across(rod.direction) * rod.diameter / 2
    depths = np.array([-1, -0.9, rod.length - 0.1, rod.length])
    return loft(rod.at(depths)[:, None] + ring)


def glenosphere_shape(sphere: Glenosphere) -> Surface:
    """From the middle of the baseplate's face."""
    radius, angles = sphere.diameter / 2, np.radians(np.arange(0, 90, 4))
    radii = [radius - 0.1, radius, *radius * np.cos(angles)]
    shape = revolve(radii, [-_SKIRT_MM, 0.1 - _SKIRT_MM, *sphere.offset + radius * np.sin(angles)])
    return Surface(shape.vertices - [0, sphere.eccentricity, 0], shape.faces)


def head_shape(head: Head) -> Surface:
    """From the middle of the cut."""
    angles = np.linspace(np.arccos(1 - head.height / head.radius), 0.03, 24)
    radii, heights = head.radius * np.sin(angles), head.height - head.radius * (1 - np.cos(angles))
    return revolve([radii[0] - 0.1, *radii], [0, *heights])


def cup_frame(tray: Tray, cup: Cup) -> Frame:
    """At the cup's floor, in the frame of the tray's seat on the cut."""
    wedge = np.radians(tray.angle - tray.cut_angle)
    axis = np.array([0, np.sin(wedge), np.cos(wedge)])
    return UNTURNED.turned(cup.offset * axis + [0, 0, tray.height], axis)


def cup_shape(tray: Tray, cup: Cup, radius: float) -> Surface:
    """With its tray, from their seat on the cut. It holds a sphere of that `radius`."""
    angles, frame = np.linspace(np.arccos(1 - cup.depth / radius), 0.03, 12), cup_frame(tray, cup)
    outer, bottom = radius * np.sin(angles[0]) + tray.rim, min(tray.height - _CUP_FLOOR_MM, -0.1)
    wall = np.linspace(_ring(outer, 0), frame.world(_ring(outer, cup.depth)), 12)
    bowl = [frame.world(_ring(radius * np.sin(angle), radius * (1 - np.cos(angle)))) for angle in angles]
    return loft(np.array([_ring(outer / 2, bottom), *wall, *bowl]))


def stemless_shape(stem: Stem) -> Surface:
    """From the middle of the cut."""
    shares = np.linspace(0.3, 1, 8)
    return revolve(shares * stem.diameter / 2, np.linspace(-stem.length, 0, 8))


def stem_shape(stem: Stem, seat: Frame, entry: np.ndarray, distal: np.ndarray) -> Surface:
    """Down the canal from where it meets the cut at `entry`, and flaring to `seat` at the top."""
    depths = np.linspace(stem.length, 0, 24)
    flares = np.clip(1 - depths / min(_FLARE_MM, stem.length), 0, 1) ** 2
    rings = []
    for depth, flare in zip(depths, flares, strict=True):
        frame = UNTURNED.turned(
            entry + depth * distal, unit(flare * seat.axes[2] - (1 - flare) * distal), -seat.axes[0]
        )
        radius = stem.diameter / 2 + flare * max(_NECK_RADIUS_MM - stem.diameter / 2, 0)
        rings.append(frame.origin + flare * (seat.origin - entry) + radius * _CIRCLE[::2] @ frame.axes[:2])
    return loft(np.array(rings))
