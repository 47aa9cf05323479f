"""How much of a cuff muscle there is: whole, over the lateral scapula, and whether the scan shows enough to say."""

import itertools

import numpy as np
from scipy import ndimage

from shoulderkit.anatomy import thresholds as limit
from shoulderkit.anatomy.field_of_view import FieldOfView
from shoulderkit.anatomy.template import Fit, mean_scapula
from shoulderkit.anatomy.vectors import Frame, Unmeasurable, ramp
from shoulderkit.pipelines.muscles.measured import MeasuredMuscle
from shoulderkit.pipelines.muscles.scapula import Scapula

# Each muscle's middle on the mean scapula, and its SD along the three axes, in millimetres.
_USUAL_PLACES = {
    "supraspinatus": ((-8, 19, -31), (6, 6, 30)),
    "infraspinatus": ((-18, -28, -43), (8, 22, 33)),
    "subscapularis": ((10, -21, -45), (7, 26, 28)),
}
_SPREAD = np.array(list(itertools.product((-1.28, -0.52, 0, 0.52, 1.28), repeat=3)))  # fifths of a normal distribution
_EDGE_MM = 2.0


def is_mostly_out_of_view(muscle: MeasuredMuscle, scapula: Scapula) -> bool:
    """Told from where such a muscle usually lies, and not from its volume, which would single out the wasted ones."""
    if not muscle.is_cut_off:
        return False
    try:
        fit = scapula.fit()
    except Unmeasurable:
        return True
    assert scapula.result.scan
    field, (middle, spread) = FieldOfView.of_ct(scapula.result.scan), _USUAL_PLACES[muscle.structure]
    indices = field.image.grid.to_index(fit.onto_bone(middle + _SPREAD * spread))
    seen = ndimage.map_coordinates(field.image.array, indices.T, np.float32, order=0, cval=field.blank) > field.blank
    return bool(seen.mean() < 0.5)


def lateral_plane(fit: Fit) -> Frame:
    """The scapula's frame, moved along its axis to where the lateral volumes end."""
    return Frame(fit.onto_bone(limit.LATERAL_SHARE * mean_scapula().trigonum), fit.frame.axes)


def lateral_millilitres(muscle: MeasuredMuscle, plane: Frame) -> float:
    if muscle.cut.matters(plane.local(muscle.cut.points)[:, 2] > 0):
        raise Unmeasurable(f"the lateral part of the {muscle.structure} is cut off too")
    heights = plane.local(muscle.voxels.cell_centres())[:, 2]
    return muscle.millilitres * muscle.voxels.share_of(ramp(heights, -_EDGE_MM, _EDGE_MM))
