"""The colours, lines and surfaces that the constructions are drawn with."""

from collections.abc import Iterable

import numpy as np
from scipy.spatial import ConvexHull

from shoulderkit.anatomy.glenoid import Glenoid
from shoulderkit.anatomy.spheres import Sphere
from shoulderkit.anatomy.vectors import Frame
from shoulderkit.imaging.surface import Surface
from shoulderkit.pipelines.stage.movable import LANDMARKS
from shoulderkit.result import Construction, Line, Patch, Shoulder
from shoulderkit.structures import Colour, Side

RED, GREEN, VIOLET, YELLOW = (226, 61, 61), (30, 170, 100), (150, 90, 220), (245, 205, 60)
GREY, BLUE = (225, 225, 220), (50, 110, 200)
GREY_TO_PURPLE = (GREY, YELLOW, RED, (110, 20, 90))
RED_TO_BLUE = ((170, 20, 40), (245, 150, 60), (240, 235, 150), (110, 195, 170), BLUE)
_TURN = np.linspace(0, 2 * np.pi, 73)


def bones(side: Side, *names: str) -> tuple[str, ...]:
    return tuple(f"{name}_{side}" for name in names)


def dots(shoulder: Shoulder, names: Iterable[str]) -> tuple[Line, ...]:
    return tuple(
        Line(LANDMARKS[name] + " (manual)" * (name in shoulder.manual), np.array([shoulder.landmarks[name]]), RED)
        for name in names
        if name in shoulder.landmarks
    )


def ray(frame: Frame, start: float, end: float, colour: Colour) -> Line:
    return Line("", frame.origin + np.outer([start, end], frame.axes[2]), colour)


def loop(points: np.ndarray, colour: Colour, dashed: bool = False) -> Line:
    return Line("", np.vstack([points, points[:1]]), colour, dashed)


def circle(sphere: Sphere, first: np.ndarray, second: np.ndarray) -> Line:
    ring = np.outer(np.cos(_TURN), first) + np.outer(np.sin(_TURN), second)
    return Line("", sphere.centre + sphere.radius * ring, YELLOW)


def ball(sphere: Sphere) -> Surface:
    heights, turns = np.linspace(-1, 1, 802)[1:-1], np.arange(800) * np.pi * (3 - 5**0.5)
    points = np.column_stack([np.sqrt(1 - heights**2) * [np.cos(turns), np.sin(turns)][n] for n in (0, 1)] + [heights])
    faces = ConvexHull(points).simplices
    outwards = np.linalg.det(points[faces]) > 0
    return Surface(sphere.centre + sphere.radius * points, np.where(outwards[:, None], faces, faces[:, ::-1]))


def facing(surface: Surface, frame: Frame) -> Surface:
    """A sheet that was laid out in a left-handed frame faces the other way."""
    return surface if np.linalg.det(frame.axes) > 0 else Surface(surface.vertices, surface.faces[:, ::-1])


def lifted_face(glenoid: Glenoid) -> Surface:
    """Just clear of the bone, which would otherwise show through."""
    return Surface(glenoid.points + 0.5 * glenoid.frame.axes[2], glenoid.surface.faces)


def into_face(
    title: str, explains: tuple[str, ...], side: Side, face: Frame, patch: Patch, lines: Iterable[Line] = ()
) -> Construction:
    scapula = bones(side, "scapula")
    return Construction(title, explains, scapula, face.origin, -face.axes[2], face.axes[1], 70, tuple(lines), (patch,))
