"""Maps of the bone's density, each averaged over the depth that an implant takes hold in."""

import numpy as np
from scipy import ndimage

from shoulderkit.anatomy.density import METAPHYSIS_MM, UNDER_CORTEX_MM, VAULT_MM, hounsfield_at
from shoulderkit.anatomy.glenoid import RINGS, SPOKES
from shoulderkit.anatomy.humerus import Humerus
from shoulderkit.anatomy.shoulder import Geometry
from shoulderkit.anatomy.vectors import unit
from shoulderkit.imaging.surface import sheet
from shoulderkit.imaging.volume import Volume
from shoulderkit.pipelines.stage.figures import strokes
from shoulderkit.result import Construction, Patch, Scale, Shoulder

_HUMERAL, _GLENOID = (Scale(low, high, "HU", strokes.RED_TO_BLUE) for low, high in ((-50, 350), (0, 600)))
_HEAD_MM = (UNDER_CORTEX_MM, 12.0)
_SHARES = np.linspace(0.01, 1, 16)[:, None, None]  # of the way from the middle to the anatomic neck


def vault(geometry: Geometry, shoulder: Shoulder) -> Construction:
    face = geometry.glenoid()
    values = _averaged(geometry.hounsfield(), face.points.reshape(RINGS, SPOKES, 3), -face.frame.axes[2], VAULT_MM)
    patch = Patch("Density", strokes.lifted_face(face), strokes.GREY, 1, values, _GLENOID)
    title = "Density 5 to 15 mm behind the face; at the rim, that is outside the bone"
    return strokes.into_face(title, ("vault_density",), geometry.fit.side, face.frame, patch)


def metaphysis(arm: Humerus, shoulder: Shoulder) -> Construction:
    frame, ring = arm.neck().frame, np.vstack([arm.neck().ring, arm.neck().ring[:1]])
    cut = frame.origin + _SHARES * (ring - frame.origin)
    values = _averaged(arm.hounsfield(), cut, -frame.axes[2], METAPHYSIS_MM)
    return _onto_neck("Density under a cut at the anatomic neck", "metaphysis_density", arm, cut, values, ())


def head(arm: Humerus, shoulder: Shoulder) -> Construction:
    neck, centre = arm.neck(), arm.head().sphere.centre
    ring, pole = unit(np.vstack([neck.ring, neck.ring[:1]]) - centre), neck.frame.axes[2]
    ways = unit(pole + _SHARES * (ring - pole))
    cap = arm.around_head().points(ways)
    values = _averaged(arm.hounsfield(), cap, -ways, _HEAD_MM)
    title = "Density {:g} to {:g} mm under the head's surface".format(*_HEAD_MM)
    return _onto_neck(title, "head_density", arm, cap + 0.4 * ways, values, strokes.bones(arm.side, "humerus"))


def _averaged(ct: Volume, rings: np.ndarray, inwards: np.ndarray, depths: tuple[float, float]) -> np.ndarray:
    along = hounsfield_at(ct, np.array([rings + depth * inwards for depth in np.linspace(*depths, 11)]))
    return ndimage.gaussian_filter(along.mean(axis=0), 0.8, mode=("nearest", "wrap")).ravel()


def _onto_neck(
    title: str, name: str, arm: Humerus, rings: np.ndarray, values: np.ndarray, bones: tuple[str, ...]
) -> Construction:
    frame = arm.neck().frame
    patch = Patch("Density", strokes.facing(sheet(rings), frame), strokes.GREY, 1, values, _HUMERAL)
    return Construction(title, (name,), bones, frame.origin, -frame.axes[2], frame.axes[1], 75, patches=(patch,))
