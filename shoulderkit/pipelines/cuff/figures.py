"""The pictures behind the cuff's numbers."""

from dataclasses import replace

import numpy as np

from shoulderkit.anatomy import thresholds as limit
from shoulderkit.anatomy.vectors import Frame, unit
from shoulderkit.pipelines.cuff.definitions import GRADES, NUMBERS
from shoulderkit.pipelines.cuff.y_view import Fossa, YView
from shoulderkit.pipelines.muscles.figures import fat_patch, framing, plain_patch
from shoulderkit.pipelines.muscles.measure import MuscledShoulder
from shoulderkit.result import Construction, Line
from shoulderkit.structures import CUFF

Y_VIEW = "y_view"
_TANGENT, _LEVEL = (255, 92, 92), (40, 40, 48)
_Y_CENTRE, _Y_WIDTH = np.array([-6.0, -10.0, 0.0]), 135.0
_UP = np.array([0.0, 0.0, 1.0])
_OF_FAT = ("fatty_infiltration", "mean_density", "fat_against_other_side")
_ON_Y_VIEW = tuple(name for name, entry in (GRADES | NUMBERS).items() if entry.group == GRADES["tangent_sign"].group)


def constructions(
    shoulder: MuscledShoulder, view: YView | None, fossa: Fossa | None, plane: Frame | None
) -> dict[str, Construction]:
    muscles = list(shoulder.muscles.values())
    middle, width = framing(muscles)
    medial = 1.0 if shoulder.side == "right" else -1.0
    # The blade lies about 35° to the coronal plane.
    front = -plane.axes[0] if plane else unit(np.array([-0.7 * medial, 1, 0]))
    bones = tuple(name for name in shoulder.bones if not name.startswith("clavicle"))
    plain, fatty = tuple(map(plain_patch, muscles)), fat_patch(shoulder)
    lines = (_plane_line(plane),) if plane else ()
    shown = {Y_VIEW: _y_view(shoulder, view, fossa)} if view else {}
    for name, title, along, structures, balances in (
        ("behind", "From behind", -front - 0.45 * _UP, CUFF[:2], ()),
        ("front", "From the front", front, CUFF[2:], ("cuff_balance", "cuff_lateral_balance")),
    ):
        numbers = [number for number in NUMBERS if number.startswith(structures) and number not in _ON_Y_VIEW]
        fats = tuple(number for number in numbers if number.endswith(_OF_FAT))
        volumes = (*(number for number in numbers if number not in fats), *balances)
        shown[name] = Construction(title, volumes, bones, middle, unit(along), _UP, 0.9 * width, lines, plain)
        if fatty:
            title = f"Fat, {title.lower()}"
            shown[f"fat_{name}"] = replace(shown[name], title=title, explains=fats, lines=(), patches=(fatty,))
    return shown


def _y_view(shoulder: MuscledShoulder, view: YView, fossa: Fossa | None) -> Construction:
    """Seen from the side."""
    lines = []
    if fossa:
        ends = fossa.spine + np.outer([1.25, -0.25], fossa.coracoid - fossa.spine)
        lines.append(Line("tangent", view.to_lps(ends), _TANGENT))
    frame, bones = view.frame, (shoulder.scapula.name,)
    centre, along, up = frame.world(_Y_CENTRE), -frame.axes[2], frame.axes[1]
    return Construction("Y view", _ON_Y_VIEW, bones, centre, along, up, _Y_WIDTH, tuple(lines), section=True)


def _plane_line(plane: Frame) -> Line:
    ends = plane.world(np.array([[0.0, -105, 0], [0.0, 45, 0]]))
    return Line(f"lateral {limit.LATERAL_SHARE:.0%}", ends, _LEVEL, dashed=True)
