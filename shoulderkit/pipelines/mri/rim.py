"""How far an MRI's glenoid can be trusted. The limits were set on simulated scans.

Bone loss is withheld if it differs by over 5 points between the network's 25% and 75% contours, or by over 6
between the series of an exam; and the width too, if that differs by over 4 mm between them. A void must be darker
than the humerus's marrow, so metal can be missed where fat suppression leaves that black.
"""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from scipy import ndimage

from shoulderkit.anatomy.bone import Bone
from shoulderkit.anatomy.glenoid import Glenoid, find_glenoid
from shoulderkit.anatomy.rim_loss import bone_loss
from shoulderkit.anatomy.shoulder import Geometry
from shoulderkit.anatomy.vectors import Unmeasurable, lengths
from shoulderkit.flags import Flag
from shoulderkit.imaging.meshing import mask_surface
from shoulderkit.imaging.volume import Volume
from shoulderkit.pipelines.mri.definitions import BETWEEN_SERIES, BONE_LOSS, DEFECT, INDISTINCT, METAL, NOISY, VOID
from shoulderkit.pipelines.mri.fusion import Fused
from shoulderkit.pipelines.mri.grids import slice_axis
from shoulderkit.pipelines.mri.surroundings import AROUND_MM, Surroundings
from shoulderkit.result import Measurement, Shoulder
from shoulderkit.runtime.inference import CERTAIN
from shoulderkit.runtime.limits import Limits

_CHECK = "correct the outline, or check and confirm it"
_UNCHECKED = f"the rim is indistinct; {_CHECK}"

_CONTOURS = (0.25, 0.75)  # of the network's probability
_WIDTH_RANGE_MM, _LOSS_RANGE = 4.0, 6.0  # between series
_INTACT = 2.0  # % of bone loss
_BLACK_TISSUE, _BLACK_MARROW = 0.15, 0.5
_SMALL_VOID_MM, _LARGE_VOID_MM = 2.2, 4.2  # radii
_PILED = 1.05  # times the brightest tissue: the signal that metal pushes aside
_MOST_NOISE = 0.18  # of the tissue's signal, in a square millimetre; training went up to 0.14


def void_flag(around: Surroundings, glenoid: Glenoid) -> Flag | None:
    """Suppressed fat can leave marrow as black as a void, so a void must be darker than the humerus too."""
    values = ndimage.uniform_filter(around.image.array, 3)
    black = _BLACK_TISSUE * np.median(values[around.soft])
    if around.humerus.any():
        black = min(black, _BLACK_MARROW * np.median(values[around.humerus]))
    dark = values < black
    where = np.argwhere(dark)
    local = glenoid.frame.local(around.image.grid.to_lps(where))
    where = where[(lengths(local[:, :2]) < 24) & (local[:, 2] > -18) & (local[:, 2] < 3)]
    if not len(where):
        return None
    depths, brightest = ndimage.distance_transform_edt(dark)[tuple(where.T)], np.percentile(values[around.soft], 99)
    beside = ndimage.maximum_filter(values, 15)[tuple(where[depths > _SMALL_VOID_MM].T)]
    large, piled = depths.max() > _LARGE_VOID_MM, beside.max(initial=0) > _PILED * brightest
    return METAL() if large and piled else VOID() if large or piled else None


def noise_flag(scan: Volume, around: Surroundings) -> Flag | None:
    """By second differences along both axes of the slices (Immerkær 1996), which leave little of the anatomy."""
    part, across = scan[scan.grid.box_around(around.image.grid.corners())], slice_axis(scan.grid)
    slices = np.moveaxis(part.array.astype(np.float32), across, 0)
    deviation = np.median(np.abs(np.diff(np.diff(slices, 2, axis=1), 2, axis=2))) / 6 / 0.6745
    pixel = np.delete(scan.grid.spacing, across).mean()
    return NOISY() if deviation * pixel > _MOST_NOISE * np.median(around.image.array[around.soft]) else None


def judge_prediction(shoulder: Shoulder, sensitivity: Sequence[float]) -> None:
    """Flag or withhold a predicted glenoid's numbers, by its `threshold_sensitivity` and its other flags."""
    if "glenoid_width" not in shoulder.measurements:
        return
    if shoulder.has_flag(METAL):
        shoulder.withhold(filter(METAL.affects, shoulder.measurements), METAL.sentence)
        return
    width, loss = sensitivity
    if width > 1:
        shoulder.flags.append(INDISTINCT())
    if width > 1 or loss > 1 or shoulder.has_flag(VOID, NOISY):
        shoulder.withhold(BONE_LOSS, _UNCHECKED)
    elif BONE_LOSS[0] in shoulder.measurements and shoulder.measurements[BONE_LOSS[0]].value > _INTACT:
        shoulder.flags.append(DEFECT())


def threshold_sensitivity(geometry: Geometry, probability: Volume, limits: Limits) -> list[float]:
    """How far the width and the bone loss differ between a generous outline and a strict one.

    Each is a multiple of its limit, so that a saved prediction is judged by the model that drew it.
    """
    numbers = [_rim_numbers(geometry, probability, level) for level in _CONTOURS]
    allowed = np.maximum([limits["width_sensitivity_mm"], limits["bone_loss_sensitivity_percent"]], 1e-9)
    return np.nan_to_num(np.ptp(numbers, axis=0).round(3) / allowed, nan=np.inf, posinf=np.inf).tolist()


def disagreement(geometry: Geometry, fused: Fused) -> dict[str, float]:
    """The measurements of BETWEEN_SERIES. A series that cuts the rim, or shows none, has no say on its numbers."""
    if not fused.distances:
        return {}
    rim = geometry.glenoid().rim
    whole = [own for own in fused.sightings if own.image.grid.transformed(own.motion).depth_of(rim).min() > 1]
    with ThreadPoolExecutor() as pool:
        each = pool.map(lambda own: _rim_numbers(geometry, own.moved("scapula"), 0.5), whole)
        numbers = [pair for pair in each if np.isfinite(pair).all()]
    values = [max(fused.distances), *(np.ptp(numbers, axis=0) if len(numbers) > 1 else ())]
    return {name: round(float(value), 2) for name, value in zip(BETWEEN_SERIES, values, strict=False)}


def judge_disagreement(shoulder: Shoulder, found: Mapping[str, float]) -> None:
    """Show how far the series differ, and withhold what they differ too much about."""
    if "glenoid_width" not in shoulder.measurements:
        return
    shoulder.measurements |= {name: Measurement(value, BETWEEN_SERIES[name].unit) for name, value in found.items()}
    if (width := found.get("glenoid_width_range", 0)) > _WIDTH_RANGE_MM:
        shoulder.withhold(["glenoid_width", *BONE_LOSS], f"the series differ by {width:.1f} mm in width; {_CHECK}")
    if (loss := found.get("glenoid_bone_loss_range", 0)) > _LOSS_RANGE:
        shoulder.withhold(BONE_LOSS, f"the series differ by {loss:.0f} points; {_CHECK}")


def _rim_numbers(geometry: Geometry, probability: Volume, level: float) -> list[float]:
    """The width and the bone loss of one contour; NaN if it has no glenoid."""
    frame = geometry.glenoid().frame
    part = probability[probability.grid.box_around(frame.origin[None], AROUND_MM)]
    if not (mask := part.array > level * CERTAIN).any():
        return [np.nan, np.nan]
    try:
        glenoid = find_glenoid(Bone.of(mask_surface(Volume(mask, part.affine)), dense=True), frame, geometry.manual)
    except Unmeasurable:
        return [np.nan, np.nan]
    return [np.ptp(glenoid.frame.local(glenoid.rim)[:, 0]), bone_loss(glenoid, geometry.fit.frame).area]
