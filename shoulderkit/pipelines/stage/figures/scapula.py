"""The constructions on the scapula alone."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from shoulderkit.anatomy import vault
from shoulderkit.anatomy.shoulder import Geometry
from shoulderkit.anatomy.vectors import Unmeasurable, across, lengths, unit
from shoulderkit.imaging.surface import Surface
from shoulderkit.pipelines.stage import movable
from shoulderkit.pipelines.stage.figures import strokes
from shoulderkit.pipelines.stage.figures.strokes import BLUE, GREEN, GREY, RED, VIOLET, bones, dots, loop, ray
from shoulderkit.pipelines.stage.measurements import RIM_LOSS
from shoulderkit.result import Construction, Line, Patch, Scale, Shoulder

_EROSION = Scale(0, 8, "mm", strokes.GREY_TO_PURPLE)


def version(geometry: Geometry, shoulder: Shoulder) -> Construction:
    blade, face = geometry.blade(), geometry.glenoid().frame
    frame, length = blade.frame, float(lengths(blade.trigonum - blade.frame.origin))
    chord = unit(np.cross(frame.axes[1], face.axes[2]))
    lines = [
        ray(frame, -length, 50, GREEN),
        ray(face, 0, 50, VIOLET),
        Line("Face plane", face.origin + np.outer([-24, 24], chord * np.sign(chord @ frame.axes[0])), VIOLET),
        *dots(shoulder, ("trigonum_spinae",)),
    ]
    if "friedman_version" in shoulder.measurements:
        rear, front = vault.friedman_chord(geometry.glenoid(), frame)
        lines.append(Line("Friedman", np.array([front, rear]) + np.outer([4, -10], unit(front - rear)), BLUE))
    return Construction(
        "Version, from below",
        ("glenoid_version", "friedman_version"),
        bones(geometry.fit.side, "scapula"),
        frame.world(np.array([0, 0, 25 - length / 2])),
        frame.axes[1],
        frame.axes[0],
        length + 75,
        tuple(lines),
        section=True,
    )


def inclination(geometry: Geometry, shoulder: Shoulder) -> Construction:
    frame, face = geometry.rough_frame(), geometry.glenoid().frame
    lines = []
    if "glenoid_inclination" in shoulder.measurements:
        upright = unit(across(np.cross(face.axes[2], frame.axes[0]), frame.axes[0]))
        chord = face.origin + np.outer([-24, 24], upright * np.sign(upright @ frame.axes[1]))
        lines += [ray(frame, -85, 40, GREEN), ray(face, 0, 40, VIOLET), Line("Face plane", chord, VIOLET)]
    if "rsa_angle" in shoulder.measurements:
        floor = geometry.fossa_floor()
        corners = np.array([floor.landmarks["fossa_medial"], floor.on_face, floor.lower_rim])
        lines += [Line("RSA angle", corners, BLUE), *dots(shoulder, movable.FLOOR)]
    return Construction(
        "Inclination, from the front",
        ("glenoid_inclination", "rsa_angle"),
        bones(geometry.fit.side, "scapula"),
        frame.world(np.array([0, 0, -20.0])),
        -frame.axes[0],
        frame.axes[1],
        140,
        tuple(lines),
        section=True,
    )


def scapular_plane(geometry: Geometry, shoulder: Shoulder) -> Construction:
    blade = geometry.blade()
    frame, length = blade.frame, float(lengths(blade.trigonum - blade.frame.origin))
    lowest = blade.inferior_angle if blade.inferior_angle is not None else blade.trigonum - 60 * frame.axes[1]
    corners, depth = np.array([frame.origin, blade.trigonum, lowest]), -frame.local(lowest)[1]
    return Construction(
        "Scapular plane, from behind",
        ("glenoid_inclination",),
        bones(geometry.fit.side, "scapula"),
        frame.world(np.array([0, 22 - depth / 2, 22 - length / 2])),
        frame.axes[0],
        frame.axes[1],
        max(length, depth) + 80,
        (
            Line("", corners[[1, 2, 0]], GREEN, dashed=True),
            ray(frame, -length, 45, GREEN),
            ray(geometry.glenoid().frame, 0, 45, VIOLET),
            *dots(shoulder, ("glenoid_center", "trigonum_spinae", "inferior_angle")),
        ),
        (Patch("Scapular plane", Surface(corners, np.array([[0, 1, 2], [2, 1, 0]])), GREEN, 0.3),),
    )


def glenoid(geometry: Geometry, shoulder: Shoulder) -> Construction:
    face, poles = geometry.glenoid(), geometry.glenoid().landmarks
    axis = np.array([poles["glenoid_superior"], poles["glenoid_inferior"]])
    lines = [loop(face.rim, VIOLET), Line("", axis, VIOLET, dashed=True), *dots(shoulder, poles)]
    if (ridge := geometry.concavity().ridge) is not None:
        lines.append(Line("Ridge", ridge, RED))
    patch = Patch("Glenoid face", strokes.lifted_face(face), GREY)
    explains = ("glenoid_height", "glenoid_width")
    return strokes.into_face("Glenoid face", explains, geometry.fit.side, face.frame, patch, lines)


def rim_loss(geometry: Geometry, shoulder: Shoulder) -> Construction:
    face, loss = geometry.glenoid(), geometry.bone_loss()
    lines = [loop(face.rim, VIOLET), Line("", loss.circle, GREEN, dashed=True)]
    if loss.direction is not None:
        lines.append(Line("Defect", loss.across_defect, RED))
    title = "Rim against its circle (green)"
    if "glenoid_bone_loss_contralateral" in shoulder.measurements:
        lines.append(loop(geometry.premorbid().face.rim, BLUE, dashed=True))
        title += " and the other side (blue)"
    patch = Patch("Glenoid face", strokes.lifted_face(face), GREY)
    return strokes.into_face(title, RIM_LOSS, geometry.fit.side, face.frame, patch, lines)


def vault_section(geometry: Geometry, shoulder: Shoulder) -> Construction:
    face = geometry.glenoid().frame
    lines = [Line("Vault", face.origin - np.outer([0, geometry.vault_depth()], face.axes[2]), RED)]
    if "glenoid_radius" in shoulder.measurements:
        ring = strokes.circle(vault.face_sphere(geometry.glenoid()), face.axes[2], face.axes[0])
        lines.append(replace(ring, points=ring.points[lengths(ring.points - face.origin) < 25]))
    with suppress(Unmeasurable):
        before = geometry.premorbid().face.section(face.axes[1])
        lines.append(Line("Before wear", before[np.argsort(before @ face.axes[0])], GREEN))
    return Construction(
        "Vault and curvature, from below",
        ("vault_depth", "glenoid_radius", "glenoid_medialization", "premorbid_version"),
        bones(geometry.fit.side, "scapula"),
        face.origin,
        face.axes[1],
        face.axes[0],
        95,
        tuple(lines),
        section=True,
    )


def erosion(geometry: Geometry, shoulder: Shoulder) -> Construction:
    face, before = geometry.glenoid(), geometry.premorbid()
    patch = Patch("Erosion", strokes.lifted_face(face), GREY, 1, before.erosion, _EROSION)
    return strokes.into_face(
        "Erosion, with the predicted rim before wear (green)",
        ("erosion_depth", "premorbid_inclination"),
        geometry.fit.side,
        face.frame,
        patch,
        [loop(before.face.rim, GREEN, dashed=True)],
    )


def critical_angle(geometry: Geometry, shoulder: Shoulder) -> Construction:
    frame, poles, edge = geometry.blade().frame, geometry.glenoid().landmarks, geometry.acromial_edge()
    top, bottom = poles["glenoid_superior"], poles["glenoid_inferior"]
    return Construction(
        "Critical shoulder angle, from the front",
        ("critical_shoulder_angle",),
        bones(geometry.fit.side, "scapula"),
        frame.world(np.array([0.0, 12.0, 5.0])),
        -frame.axes[0],
        frame.axes[1],
        105,
        (
            Line("", np.array([bottom + 1.6 * (top - bottom), bottom, edge]), VIOLET),
            *dots(shoulder, ("glenoid_superior", "glenoid_inferior", "acromion_lateral")),
        ),
    )


def acromial_roof(geometry: Geometry, shoulder: Shoulder) -> Construction:
    frame, (rear, front) = geometry.blade().frame, geometry.acromion_ends().values()
    return Construction(
        "Acromion, from the side",
        ("posterior_acromial_height", "posterior_acromial_coverage", "acromial_tilt"),
        bones(geometry.fit.side, "scapula"),
        frame.world(np.array([-5.0, 12.0, 0.0])),
        -frame.axes[2],
        frame.axes[1],
        115,
        (
            Line("", frame.world(np.array([[0, 55.0, 0], [0, 0, 0], [-50, 0, 0]])), GREEN, dashed=True),
            Line("", np.array([frame.origin, rear, front]), VIOLET),
            *dots(shoulder, movable.ACROMION),
        ),
    )
