"""The constructions between the two bones."""

from contextlib import suppress

from shoulderkit.anatomy.shoulder import Geometry
from shoulderkit.anatomy.vectors import Unmeasurable, across, unit
from shoulderkit.pipelines.stage.figures import strokes
from shoulderkit.pipelines.stage.figures.strokes import GREEN, GREY, RED, VIOLET, bones, circle, dots, ray
from shoulderkit.pipelines.stage.movable import HEAD
from shoulderkit.result import Construction, Line, Patch, Scale, Shoulder

_GAPS = Scale(0, 4, "mm", strokes.RED_TO_BLUE)


def joint_space(geometry: Geometry, shoulder: Shoulder) -> Construction:
    face = geometry.glenoid()
    patch = Patch("Joint space", strokes.lifted_face(face), GREY, 1, geometry.joint_space().gaps, _GAPS)
    explains = ("joint_space", "joint_space_minimum", "joint_space_median")
    return strokes.into_face("Joint space", explains, geometry.fit.side, face.frame, patch)


def subluxation(geometry: Geometry, shoulder: Shoulder) -> Construction:
    sphere, face, frame = geometry.seated_head().sphere, geometry.glenoid().frame, geometry.rough_frame()
    lines = [circle(sphere, frame.axes[0], frame.axes[2]), ray(face, 0, 60, VIOLET)]
    if "subluxation_index" in shoulder.measurements:
        lines.append(ray(frame, -35, 60, GREEN))
    return Construction(
        "Head against the scapular plane (green) and the face's axis (violet), from below",
        ("subluxation_index", "subluxation_volume", "glenoid_axis_index"),
        bones(geometry.fit.side, "scapula"),
        sphere.centre - 10 * frame.axes[2],
        frame.axes[1],
        frame.axes[0],
        110,
        (*lines, *dots(shoulder, HEAD)),
        section=True,
    )


def height_of_head(geometry: Geometry, shoulder: Shoulder) -> Construction:
    sphere, face, frame = geometry.seated_head().sphere, geometry.glenoid().frame, geometry.rough_frame()
    lines = [circle(sphere, frame.axes[1], frame.axes[2]), ray(face, 0, 60, VIOLET)]
    with suppress(Unmeasurable):
        lines.append(Line("Interval", geometry.acromiohumeral()[1], RED))
    return Construction(
        "Head under the acromion, from the front",
        ("superior_migration", "acromiohumeral_interval"),
        bones(geometry.fit.side, "scapula", "humerus"),
        sphere.centre - 10 * frame.axes[2],
        -frame.axes[0],
        frame.axes[1],
        110,
        (*lines, *dots(shoulder, HEAD)),
    )


def coracoid(geometry: Geometry, shoulder: Shoulder) -> Construction:
    ends, frame = geometry.coracohumeral()[1], geometry.rough_frame()
    return Construction(
        "Coracoid and head, from below",
        ("coracohumeral_distance",),
        bones(geometry.fit.side, "scapula", "humerus"),
        ends.mean(axis=0),
        unit(across(frame.axes[1], unit(ends[1] - geometry.head().sphere.centre))),
        frame.axes[0],
        100,
        (Line("Distance", ends, RED),),
        section=True,
    )
