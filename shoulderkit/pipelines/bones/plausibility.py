"""Telling shoulders from hips, knees and slivers, on all of which the coarse network marks something.

Each candidate is fitted with a mean scapula. Its shape must not contradict the network's side, and the humerus must lie
at its glenoid.
"""

import numpy as np

from shoulderkit.anatomy.bone import Bone
from shoulderkit.anatomy.template import Fit, fit_scapula
from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.meshing import mask_surface
from shoulderkit.imaging.volume import Grid, Volume
from shoulderkit.pipelines.bones.locate import Candidate, Piece, gap_between
from shoulderkit.runtime.limits import Limits

_SPACING = 2.0
_LEAST_SCAPULA_ML, _LEAST_HUMERUS_ML = 10.0, 2.0
_MOST_OF_SCAPULA_ML = 45.0
_MISFIT_MM = 5.2  # training shoulders fit the mean scapula within 4.5 mm, and pelvises no better than 5.6
_HEAD_MM, _GLENOID_MM = 20.0, 5.0  # from the fitted glenoid to the humerus, and to the scapula
_JOINT_MM = 10.0


class NoShoulder(RefusedInput):
    """For a caller that can do without the bones."""


def real_shoulders(candidates: list[Candidate], scan: Grid, limits: Limits) -> list[Candidate]:
    """A patient who lies otherwise than the header says is not looked for: such a header may also be mirrored."""
    shoulders = [candidate for candidate in candidates if _is_shoulder(candidate, scan, limits)]
    if not shoulders:
        raise NoShoulder("No shoulder joint is in view, or the scan's header gives its orientation wrongly.")
    return shoulders


def _is_shoulder(candidate: Candidate, scan: Grid, limits: Limits) -> bool:
    if _is_faint(candidate, limits):
        return False
    fit = _fit(candidate, scan)
    if _contradicts_header(candidate, fit) or _hangs_upside_down(candidate, fit):
        return False
    return _is_sure_joint(candidate, limits) or not _is_misshapen(candidate, fit)


def _millilitres(candidate: Candidate) -> float:
    return sum(piece.millilitres for piece in candidate.of("scapula"))


def _humerus(candidate: Candidate) -> Piece | None:
    return next((piece for piece in candidate.of("humerus") if piece.millilitres > _LEAST_HUMERUS_ML), None)


def _is_faint(candidate: Candidate, limits: Limits) -> bool:
    unsure = candidate.of("scapula")[0].confidence < limits["scapula_probability"]
    return unsure or _millilitres(candidate) < _LEAST_SCAPULA_ML


def _contradicts_header(candidate: Candidate, fit: Fit) -> bool:
    anterior, superior, _ = fit.frame.axes
    return fit.tells_side and bool(fit.side != candidate.side or anterior[1] > 0 or superior[2] < 0)


def _hangs_upside_down(candidate: Candidate, fit: Fit) -> bool:
    """Even if it is too ragged to tell its side."""
    return _millilitres(candidate) > _MOST_OF_SCAPULA_ML and bool(fit.frame.axes[1][2] < -0.5)


def _is_sure_joint(candidate: Candidate, limits: Limits) -> bool:
    """A scan that ends inside the joint leaves too little shape to go by, so the network must be sure of both bones."""
    scapula, humerus = candidate.of("scapula")[0], _humerus(candidate)
    return (
        humerus is not None
        and scapula.confidence > limits["sure_scapula_probability"]
        and humerus.confidence > limits["sure_humerus_probability"]
        and gap_between(scapula.points, humerus.points) < _JOINT_MM
    )


def _is_misshapen(candidate: Candidate, fit: Fit) -> bool:
    if fit.side != candidate.side or fit.misfit >= _MISFIT_MM:
        return True
    glenoid = fit.frame.origin[None]
    if humerus := _humerus(candidate):
        return gap_between(glenoid, humerus.points) >= _HEAD_MM
    return not fit.tells_side or gap_between(glenoid, candidate.of("scapula")[0].points) >= _GLENOID_MM


def _fit(candidate: Candidate, scan: Grid) -> Fit:
    grid = Grid.covering(np.vstack([piece.points for piece in candidate.of("scapula")]), _SPACING, _SPACING)
    surface = mask_surface(Volume(candidate.hints(grid, ["scapula"])[0] > 0.5, grid.affine))

    def is_cut(points: np.ndarray) -> np.ndarray:
        return scan.depth_of(points) < _SPACING

    return next(iter(fit_scapula(Bone.of(surface, is_cut, dense=True)).values()))
