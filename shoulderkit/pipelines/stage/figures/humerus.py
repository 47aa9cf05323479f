"""The constructions on the humerus alone."""

import numpy as np

from shoulderkit.anatomy import thresholds
from shoulderkit.anatomy.humerus import Humerus
from shoulderkit.anatomy.vectors import across, any_across, unit
from shoulderkit.imaging.surface import Surface
from shoulderkit.pipelines.stage import movable
from shoulderkit.pipelines.stage.figures import strokes
from shoulderkit.pipelines.stage.figures.strokes import BLUE, GREEN, GREY, VIOLET, YELLOW, bones, dots, loop, ray
from shoulderkit.result import Construction, Line, Patch, Scale, Shoulder

_OSTEOPHYTES = Scale(0, thresholds.LARGE_OSTEOPHYTE + 2, "mm", strokes.GREY_TO_PURPLE)
_DENT = Scale(0, 8, "mm", strokes.GREY_TO_PURPLE)


def head(arm: Humerus, shoulder: Shoulder) -> Construction:
    sphere, pole, shaft = arm.head().sphere, arm.head().pole, arm.head().shaft
    up = any_across(pole)[0] if shaft is None else -shaft
    along = unit(np.cross(up, pole)) * (-1 if arm.side == "left" else 1)
    return Construction(
        "Head sphere",
        ("humeral_head_radius",),
        bones(arm.side, "humerus"),
        sphere.centre,
        along,
        up,
        95,
        (strokes.circle(sphere, up, np.cross(along, up)), *dots(shoulder, movable.HEAD)),
        (Patch("Head sphere", strokes.ball(sphere), YELLOW, 0.3),),
        section=True,
    )


def neck(arm: Humerus, shoulder: Shoulder) -> Construction:
    ring, frame, width = arm.neck(), arm.upright(), 90.0
    lines = [loop(ring.ring, VIOLET), ray(ring.frame, -20, ring.height, VIOLET), *dots(shoulder, ring.landmarks)]
    if "neck_shaft_angle" in shoulder.measurements:
        canal, width = arm.canal(), arm.canal().end + 45
        lines += [Line("", canal.at(np.array([-30, canal.end])), GREEN), *dots(shoulder, movable.CANAL)]
    return Construction(
        "Anatomic neck, from the front",
        ("humeral_head_diameter", "humeral_head_width", "humeral_head_height", "neck_shaft_angle"),
        bones(arm.side, "humerus"),
        frame.world(np.array([0, 36 - width / 2, -5])),
        -frame.axes[0],
        frame.axes[1],
        width,
        tuple(lines),
    )


def from_above(arm: Humerus, shoulder: Shoulder) -> Construction:
    frame, measured = arm.upright(), shoulder.measurements
    lines = [ray(frame, -30, 40, VIOLET), *dots(shoulder, movable.HEAD)]
    if "groove_angle" in measured:
        lines.append(Line("Groove", np.array([frame.origin, arm.bicipital_groove().floor]), BLUE))
    if "medial_offset" in measured:
        lines.append(Line("Canal", np.array([frame.origin, arm.canal().origin]), GREEN))
    if "humeral_retroversion" in measured:
        lines += [Line("", np.array(list(arm.epicondyles().values())), GREEN, True), *dots(shoulder, movable.ELBOW)]
    return Construction(
        "Head along the shaft, from above",
        ("medial_offset", "posterior_offset", "humeral_retroversion", "groove_angle"),
        bones(arm.side, "humerus"),
        frame.world(np.array([0, 0, -5.0])),
        -frame.axes[1],
        frame.axes[0],
        100,
        tuple(lines),
    )


def cortex(arm: Humerus, shoulder: Shoulder) -> Construction:
    walls = [wall[len(wall) // 2] for wall in (arm.cortex().inner, arm.cortex().outer)]
    distal = arm.canal().distal
    return Construction(
        "Across the shaft",
        ("canal_width", "cortical_thickness"),
        bones(arm.side, "humerus"),
        walls[1].mean(axis=0),
        -distal,
        unit(across(arm.head().pole, distal)),
        50,
        tuple(loop(wall, colour) for wall, colour in zip(walls, (VIOLET, GREEN), strict=True)),
        section=True,
    )


def osteophytes(arm: Humerus, shoulder: Shoulder) -> Construction:
    largest, sphere, shaft = arm.osteophytes(), arm.head().sphere, arm.head().shaft
    assert shaft is not None
    margin = _raised(largest.margin, sphere.centre)
    towards = unit(across(largest.tip - sphere.centre, shaft)) + 0.7 * unit(across(arm.head().pole, shaft))
    return Construction(
        "Osteophytes on the head's margin",
        ("osteophyte_size",),
        bones(arm.side, "humerus"),
        sphere.centre + 10 * shaft,
        -unit(towards + 0.4 * shaft),
        -shaft,
        95,
        (Line("Largest", np.array([largest.base, largest.tip]), BLUE),),
        (Patch("Osteophytes", margin, GREY, 1, largest.heights, _OSTEOPHYTES),),
    )


def hill_sachs(arm: Humerus, shoulder: Shoulder) -> Construction:
    lesion, frame = arm.hill_sachs(), arm.upright()
    lines = [Line("", np.array(list(lesion.landmarks.values())), BLUE)] if lesion.landmarks else []
    searched = _raised(strokes.facing(lesion.searched, frame), frame.origin)
    return Construction(
        "Back of the head, where a Hill-Sachs lesion lies",
        ("hill_sachs_depth", "hill_sachs_volume", "hill_sachs_interval", "distance_to_dislocation"),
        bones(arm.side, "humerus"),
        frame.origin,
        unit(frame.axes[0] - 0.8 * frame.axes[1]),
        frame.axes[1],
        85,
        (*lines, *dots(shoulder, lesion.landmarks)),
        (Patch("Depth", searched, GREY, 1, lesion.depths, _DENT),),
    )


def _raised(surface: Surface, centre: np.ndarray) -> Surface:
    return Surface(surface.vertices + 0.4 * unit(surface.vertices - centre), surface.faces)
