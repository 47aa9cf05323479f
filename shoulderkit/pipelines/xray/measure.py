"""RadiographAngles: the measurements of an AP radiograph, with their constructions."""

from collections.abc import Collection, Mapping
from contextlib import suppress

import numpy as np
from numpy.typing import ArrayLike

from shoulderkit.anatomy.vectors import Unmeasurable, lengths
from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.radiograph import Radiograph, pixel_size, require_flat
from shoulderkit.imaging.scan import Scan
from shoulderkit.imaging.segmentation import Segmentation
from shoulderkit.pipelines.options import Options
from shoulderkit.pipelines.runner import pipeline
from shoulderkit.pipelines.xray.angles import Joint, measure
from shoulderkit.pipelines.xray.definitions import (
    LANDMARKS,
    REQUIRED_LANDMARKS,
    ROTATED,
    SIDE_CONFLICT,
    UNDERSURFACE,
    VIEW_CHECK_FAILED,
    VIEW_UNKNOWN,
)
from shoulderkit.pipelines.xray.evidence import CONDITIONS, Evidence, gather_evidence
from shoulderkit.pipelines.xray.figures import construct
from shoulderkit.pipelines.xray.mask_landmarks import is_inside
from shoulderkit.pipelines.xray.outlines import Points
from shoulderkit.pipelines.xray.pairs import joined
from shoulderkit.progress import Progress, silent
from shoulderkit.result import Measurement, Result, Shoulder
from shoulderkit.structures import UNKNOWN_SIDES, Side, other_side

Landmarks = Mapping[str, ArrayLike]


@pipeline
def xray_scan(
    scan: Scan,
    mask: Segmentation | None = None,
    options: Options | None = None,
    progress: Progress = silent,
    landmarks: Landmarks | None = None,
    by_hand: bool = False,
    proposed: Collection[str] = (),
    both: bool = True,
) -> Result:
    """Measure a scan of one slice, from `mask` if there is one, else as the model reads it.

    `landmarks` (by a name of `LANDMARKS`, as [column, row]) are the user's own, and replace what would be found. With
    them or with a mask, a picture in which the model finds no joint is measured too, and flagged. With `by_hand`,
    no other landmark counts, and the model only checks the view. Those named `proposed` were a model's, and are not
    listed as placed by hand. Of two shoulders in a picture, `both` gives each, unless something chooses one.
    """
    options = options or Options()
    require_flat(scan.volume.array.shape)
    if not np.isfinite(scan.volume.array).all():
        raise RefusedInput("The picture has pixels that are not numbers.")
    if mask is not None and mask.grid.shape != scan.volume.array.shape:
        raise RefusedInput("The mask does not lie on the radiograph's pixels.")
    manual = checked_landmarks(landmarks or {}, scan)
    progress(0, "Finding the joint")
    found = gather_evidence(scan, mask, options, side := _side(scan, options), manual, both)
    evidence = found[0]
    if evidence.refusal and evidence.segmentation is None and not manual:
        raise RefusedInput(f"{evidence.refusal[0].upper()}{evidence.refusal[1:]}.")
    if mask is not None and not any(own.points for own in found) and not manual:
        raise RefusedInput(f"Nothing can be measured: {evidence.absent['glenoid_superior']}.")
    for own in found if by_hand else ():
        own.points, own.segmentation = {}, mask
    evidence.points = evidence.points | {name: manual.pop(name) for name in proposed if name in manual}
    progress(1, "Measuring the joint")
    keys = [side] if side else UNKNOWN_SIDES
    shoulders = {key: _measured(scan, own, side, manual) for key, own in zip(keys, found, strict=False)}
    drawn = [own.segmentation for own in found if own.segmentation]
    masks = mask or (joined(drawn) if drawn[1:] else next(iter(drawn), None))
    result = Result("xray", shoulders, evidence.models, options.case, evidence.notes, scan, masks)
    result.constructions |= {key: construct(scan, shoulder) for key, shoulder in shoulders.items()}
    return result


def _measured(scan: Scan, evidence: Evidence, side: Side | None, manual: Points) -> Shoulder:
    calibration = scan.calibration if isinstance(scan, Radiograph) else None
    points = evidence.points | manual
    view_known = _is_view_known(evidence, points)
    rotated = any(flag.type is ROTATED for flag in evidence.flags)
    shoulder = measure(points, pixel_size(scan), calibration, evidence.absent, true_ap=view_known and not rotated)
    if shoulder.measurements and not view_known and not rotated:
        shoulder.flags.insert(0, VIEW_UNKNOWN())
    if not _is_undersurface_checked(evidence, manual):
        shoulder.grades.pop("lateral_acromial_angle", None)
    shoulder.manual = list(manual)
    landmark_flags = (
        flag for name in evidence.points if name not in manual for flag in evidence.landmark_flags.get(name, ())
    )
    shoulder.flags[:0] = [*evidence.flags, *dict.fromkeys(landmark_flags)]
    if evidence.refusal:
        shoulder.flags.insert(0, VIEW_CHECK_FAILED(cause=evidence.refusal))
    if evidence.rotation is not None:
        shoulder.measurements["view_rotation"] = Measurement(float(round(abs(evidence.rotation))), "deg")
    if side and _is_mirrored(evidence, points) == (side == "left"):
        # Only a header vouches that a picture is of one shoulder: a second joint may have gone unrecognised.
        if not (isinstance(scan, Radiograph) and scan.side):
            raise RefusedInput(
                f"The joint that was found lies as a {other_side(side)} shoulder is shown. If the picture holds both, "
                f"crop it to the {side} one; if it is mirrored, flip it or leave the side out."
            )
        shoulder.flags.append(SIDE_CONFLICT(side=side, other=other_side(side)))
    return shoulder


def _is_undersurface_checked(evidence: Evidence, manual: Points) -> bool:
    """A network's own line is too inexact for the lateral acromial angle's band."""
    segments = evidence.segmentation.segments if evidence.segmentation else {}
    origins = {own.origin for name, own in segments.items() if name.startswith("acromion")}
    # Two joints share one segment, and an edit of one is no check of the other.
    drawn = "confirmed" in origins or bool(origins - {"predicted"} and "acromion" not in evidence.untouched)
    return drawn or manual.keys() >= set(UNDERSURFACE)


def _is_view_known(evidence: Evidence, points: Points) -> bool:
    """The network's rotation is untested on an implant or a dislocation, and says nothing of a glenoid elsewhere."""
    if evidence.glenoid is None or any(flag.type in CONDITIONS.values() for flag in evidence.flags):
        return False
    top, bottom = evidence.glenoid
    shifts = [points.get("glenoid_superior", top) - top, points.get("glenoid_inferior", bottom) - bottom]
    return bool(lengths(np.mean(shifts, axis=0)) < lengths(top - bottom) / 2)


def _is_mirrored(evidence: Evidence, points: Points) -> bool | None:
    """By the landmarks that are measured, since a user's or another model's may lie on the other shoulder."""
    if points.keys() >= set(REQUIRED_LANDMARKS["critical_shoulder_angle"]):
        with suppress(Unmeasurable):
            return Joint.of(points).mirrored
    return evidence.mirrored


def _side(scan: Scan, options: Options) -> Side | None:
    stated = scan.side if isinstance(scan, Radiograph) else None
    if stated and options.side and stated != options.side:
        raise RefusedInput(f"The header says that this is the {stated} shoulder, not the {options.side}.")
    return stated or options.side


def checked_landmarks(landmarks: Landmarks, scan: Scan) -> Points:
    points = {}
    for name, position in landmarks.items():
        try:
            points[name] = np.asarray(position, float).reshape(2)
            label = LANDMARKS[name].lower()
        except (ValueError, TypeError, KeyError):
            raise RefusedInput(
                f"A landmark is [column, row] under one of these names: {', '.join(LANDMARKS)}."
            ) from None
        if not is_inside(points[name], scan.volume.array.shape, -1 if name != "humeral_shaft" else -np.inf):
            raise RefusedInput(f"The landmark for the {label} lies outside the picture.")
    return points
