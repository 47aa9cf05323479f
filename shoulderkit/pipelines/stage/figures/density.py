"""Maps of the spongy bone that each density is the mean of, seen along the way that an implant goes in."""

import numpy as np
from scipy.spatial import KDTree

from shoulderkit.anatomy.density import Spongy
from shoulderkit.anatomy.humerus import Humerus
from shoulderkit.anatomy.shoulder import Geometry
from shoulderkit.anatomy.vectors import Frame, unit
from shoulderkit.imaging.surface import Surface, sheet
from shoulderkit.pipelines.stage.figures import strokes
from shoulderkit.result import Construction, Patch, Scale, Shoulder

_HUMERAL, _GLENOID = (Scale(low, high, "HU", strokes.RED_TO_BLUE) for low, high in ((-50, 350), (0, 500)))
_SHARES = np.linspace(0, 1, 20)[:, None, None]  # of the way from the middle to the anatomic neck
_NEAREST, _BLUR_MM, _REACH_MM = 48, 1.2, 1.6


def vault(geometry: Geometry, shoulder: Shoulder) -> Construction:
    face = geometry.glenoid()
    patch = _painted(strokes.lifted_face(face), face.frame, geometry.spongy_vault(), _GLENOID)
    return strokes.into_face("Density of the vault", ("vault_density",), geometry.fit.side, face.frame, patch)


def metaphysis(arm: Humerus, shoulder: Shoulder) -> Construction:
    neck = arm.neck()
    frame, outline = neck.frame, strokes.loop(neck.ring, strokes.VIOLET)
    cut = strokes.facing(sheet(frame.origin + _SHARES * (outline.points - frame.origin)), frame)
    patch, title = _painted(cut, frame, arm.spongy_metaphysis(), _HUMERAL), "Density under a cut at the anatomic neck"
    view = frame.origin, -frame.axes[2], frame.axes[1], 75
    return Construction(title, ("metaphysis_density",), (), *view, (outline,), (patch,))


def head(arm: Humerus, shoulder: Shoulder) -> Construction:
    frame, ring = arm.neck().frame, strokes.loop(arm.neck().ring, strokes.VIOLET).points
    ways = unit(frame.axes[2] + _SHARES * (unit(ring - arm.head().sphere.centre) - frame.axes[2]))
    cap = strokes.facing(sheet(arm.around_head().points(ways) + 0.4 * ways), frame)
    view = frame.origin, -frame.axes[2], frame.axes[1], 75
    patches = (_painted(cap, frame, arm.spongy_head(), _HUMERAL),)
    return Construction(
        "Density of the head", ("head_density",), strokes.bones(arm.side, "humerus"), *view, (), patches
    )


def _painted(surface: Surface, frame: Frame, spongy: Spongy, scale: Scale) -> Patch:
    """The part of the surface that has spongy bone behind it."""
    columns, places = (frame.local(points)[:, :2] for points in (spongy.points, surface.vertices))
    gaps, nearest = KDTree(columns).query(places, _NEAREST)
    values = np.average(spongy.hounsfield[nearest], axis=1, weights=np.exp(-(((gaps - gaps[:, :1]) / _BLUR_MM) ** 2)))
    covered = Surface(surface.vertices, surface.faces[(gaps[surface.faces, 0] < _REACH_MM).all(axis=1)])
    return Patch("Density", covered, strokes.GREY, 1, values, scale)
