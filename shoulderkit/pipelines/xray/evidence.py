"""A radiograph's landmarks, masks and flags from the network and from a given mask, before anything is measured."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from scipy import ndimage

from shoulderkit.anatomy.vectors import lengths
from shoulderkit.flags import Flag
from shoulderkit.imaging.radiograph import pixel_size
from shoulderkit.imaging.scan import Scan
from shoulderkit.imaging.segmentation import Segment, Segmentation
from shoulderkit.networks.radiograph_design import JOINT_POINTS, MASKS
from shoulderkit.pipelines.options import Options
from shoulderkit.pipelines.xray.checks import check_landmarks
from shoulderkit.pipelines.xray.crops import transform_points, warp_affine
from shoulderkit.pipelines.xray.definitions import (
    ANGLE_PER_DEGREE,
    BOTH_SHOULDERS,
    COARSE,
    DISLOCATED,
    FLOOR,
    IMPLANT,
    LANDMARKS,
    ROTATED,
    TRUE_AP,
)
from shoulderkit.pipelines.xray.mask_landmarks import is_inside, outline_landmarks, outline_of, structure_of
from shoulderkit.pipelines.xray.outlines import Points, head_top
from shoulderkit.pipelines.xray.pairs import Half, Pair
from shoulderkit.pipelines.xray.predict import JointFinder, JointPrediction
from shoulderkit.pipelines.xray.yolo import load_yolo, yolo_file
from shoulderkit.runtime.devices import check_device
from shoulderkit.runtime.limits import Limits
from shoulderkit.runtime.models import load_model
from shoulderkit.structures import Side

REFUSALS = {
    "y": "the picture looks like a scapular Y view, and the angles need an AP view",
    "axillary": "the picture looks like an axillary view, and the angles need an AP view",
    "none": "no shoulder joint in an AP view was found: the picture shows another part or view, too little of the "
    "joint or several joints, or is too noisy or badly exposed",
}
CONDITIONS = {"implant": IMPLANT, "dislocated": DISLOCATED}
_NO_FLOOR = "it needs your own two points on the fossa's floor, since the network's are too inexact"
_MIN_GLENOID = 24  # pixels high
_UNTOUCHED = 0.02  # the share of a mask that may differ from the model's in a thin rim, as between processors


@dataclass
class Evidence:
    points: Points = field(default_factory=dict)  # [column, row]
    absent: dict[str, str] = field(default_factory=dict)  # why each other landmark is absent
    landmark_flags: dict[str, list[Flag]] = field(default_factory=dict)  # dropped when the user places that one
    flags: list[Flag] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    segmentation: Segmentation | None = None
    untouched: set[str] = field(default_factory=set)  # the structures of a given mask that are as the network drew them
    models: dict[str, dict[str, str]] = field(default_factory=dict)
    refusal: str | None = None  # why the network found no joint
    rotation: float | None = None  # degrees from a true AP view
    glenoid: np.ndarray | None = None  # the margins of the glenoid that `rotation` is of
    mirrored: bool | None = None  # the arm is on the picture's left, as that of a right shoulder is shown


def gather_evidence(
    scan: Scan, mask: Segmentation | None, options: Options, side: Side | None, manual: Points, both: bool
) -> list[Evidence]:
    """For each joint that is to be measured. A mask overrules the network, but for what is still as that drew it."""
    export = yolo_file(options.model)
    model = load_model("xray", None if export else options.model)
    if options.device != "auto":  # a crop takes milliseconds on the CPU, and loading torch takes seconds
        check_device(options.device)
    network, grey = model.networks["reader"], scan.volume.array[0]
    aspect = pixel_size(scan) / pixel_size(scan).min()
    search, models = JointFinder(network, grey, aspect).search(), {"xray": model.identity}
    joints = search.joints
    if joints and not network.architecture.extended:
        models["xray_checks"] = (shipped := load_model("xray")).identity
        checker = JointFinder(shipped.networks["reader"], grey, aspect)
        joints = [_checked_by(checker, joint) for joint in joints]
    pair = Pair.of(joints, aspect, grey.shape) if len(joints) > 1 else None
    halves: Sequence[Half | None] = pair.chosen(side, manual, mask, both and not export) if pair else [None]
    found = []
    for half in halves:
        evidence, own = Evidence(models=models, flags=[BOTH_SHOULDERS(half=half.name)] if half else []), mask
        if joints:
            _use_prediction(evidence, half.joint if half else joints[0], scan, aspect, network.limits)
        else:
            evidence.refusal = REFUSALS[search.view]
        if pair and half and (len(halves) > 1 or (mask and pair.is_outlined_by(mask))):
            evidence.segmentation, own = (whole and half.of(whole) for whole in (evidence.segmentation, mask))
        if export and mask is None:
            evidence = _use_yolo(evidence, export, scan, aspect, search.view)
        elif own is not None:
            _use_mask(evidence, own)
        found.append(evidence)
    return found


def _checked_by(finder: JointFinder, joint: JointPrediction) -> JointPrediction:
    """A stored network may not say what hides a landmark, or whether the picture is stretched; the shipped one does."""
    second = finder.refine(joint)
    return replace(joint, obstacles=second.obstacles, stretch=second.stretch)


def _use_yolo(evidence: Evidence, export: Path, scan: Scan, aspect: np.ndarray, view: str) -> Evidence:
    yolo = load_yolo(export)
    evidence.models["yolo"], evidence.segmentation = yolo.identity, None
    if view in ("y", "axillary") or any(flag.type in CONDITIONS.values() for flag in evidence.flags):
        return evidence
    outlined = yolo(scan.volume.array[0], aspect)
    if not (predicted := {name: Segment.cropped(pixels[None]) for name, pixels in outlined.items() if pixels.any()}):
        return Evidence(models=evidence.models, refusal="the model found no acromion, glenoid or humerus")
    mask = Segmentation(scan.volume.grid, predicted).stamped(origin="predicted", models={"yolo": yolo.identity})
    _use_mask(evidence, mask)
    return evidence


def _use_prediction(
    evidence: Evidence, prediction: JointPrediction, scan: Scan, aspect: np.ndarray, limits: Limits
) -> None:
    evidence.mirrored, evidence.rotation = prediction.mirrored, prediction.rotation
    evidence.glenoid = prediction.points[:2] / aspect
    if prediction.inverted:
        evidence.notes.append("The picture is a negative, with dark bone.")
    conditions = [
        condition()
        for name, condition in CONDITIONS.items()
        if prediction.conditions[name] > limits["condition_probability"]
    ]
    evidence.flags += conditions
    if (turn := round(abs(prediction.rotation))) > TRUE_AP:
        effect = f"which moves the critical shoulder angle by about {ANGLE_PER_DEGREE * turn:.0f}°"
        evidence.flags.append(ROTATED(evidence=f"it is turned by about {turn}°, {effect}"))
    if conditions:
        evidence.absent = dict.fromkeys(LANDMARKS, conditions[0])
        return
    checks = check_landmarks(prediction, limits)
    evidence.landmark_flags = checks.landmark_flags
    evidence.absent |= dict.fromkeys(FLOOR, _NO_FLOOR)
    for name, point in zip(JOINT_POINTS, prediction.points / aspect, strict=False):
        if name != "humeral_shaft" and not is_inside(point, scan.volume.array.shape):
            evidence.absent[name] = f"the {structure_of(name)} is cut off by the edge of the picture"
        elif name in checks.absent:
            evidence.absent[name] = checks.absent[name]
        else:
            evidence.points[name] = point
    if (height := lengths((prediction.points[0] - prediction.points[1]) / aspect)) < _MIN_GLENOID:
        evidence.flags.append(COARSE(height=height))
    evidence.segmentation = _segmentation(prediction, scan, aspect).stamped(
        origin="predicted", models=dict(evidence.models)
    )
    # The gap is nearly as narrow all along the head, so its heatmap is a smear, and the mask is used instead.
    if "humeral_head_top" in evidence.points and (humerus := evidence.segmentation.segments.get("humerus")):
        points = dict(zip(JOINT_POINTS, prediction.points, strict=False))
        up = points["glenoid_superior"] - points["glenoid_inferior"]
        evidence.points["humeral_head_top"] = head_top(outline_of(humerus, aspect), points, up) / aspect


def _segmentation(prediction: JointPrediction, scan: Scan, aspect: np.ndarray) -> Segmentation:
    to_pixels, segments = np.diag([*(1 / aspect), 1]) @ prediction.pose, {}
    for name, logits in zip(MASKS, prediction.masks, strict=True):
        pieces, count = ndimage.label(logits > 0)
        if not count:
            continue
        kept = pieces == np.bincount(pieces.ravel())[1:].argmax() + 1
        coordinates = transform_points(np.argwhere(ndimage.binary_dilation(kept, np.ones((3, 3))))[:, ::-1], to_pixels)
        limit = scan.volume.array.shape[:0:-1]
        low, high = (
            np.clip(end, 0, limit).astype(int) for end in (coordinates.min(axis=0), coordinates.max(axis=0) + 2)
        )
        if (high > low).all():
            to_crop = np.linalg.inv(to_pixels) @ [[1, 0, low[0]], [0, 1, low[1]], [0, 0, 1]]
            mask = warp_affine(np.where(kept | (logits < 0), logits, -1), to_crop, tuple((high - low).tolist()), -1) > 0
            if mask.any():
                segments[name] = Segment.cropped(mask[None], (slice(0, 1), *map(slice, low[::-1], high[::-1])))
    return Segmentation(scan.volume.grid, segments)


def _use_mask(evidence: Evidence, mask: Segmentation) -> None:
    predicted, evidence.segmentation = evidence.segmentation, mask
    evidence.untouched = {name for name in MASKS if predicted and _is_unedited(predicted, mask, name)}
    if len(evidence.untouched) == len(MASKS):
        return
    outlined = outline_landmarks(mask)
    for name in JOINT_POINTS:
        if structure_of(name) not in evidence.untouched:
            evidence.points.pop(name, None)
            evidence.landmark_flags.pop(name, None)
            if name in outlined.points:
                evidence.points[name] = outlined.points[name]
            evidence.absent[name] = outlined.absent.get(name, "")
    if outlined.rotated and evidence.rotation is None:
        evidence.flags.append(ROTATED(evidence="the glenoid's mask is wide, or lies under the head's"))


def _is_unedited(first: Segmentation, second: Segmentation, name: str) -> bool:
    if name not in first.segments or name not in second.segments:
        return name not in first.segments and name not in second.segments
    changed, area = Segment.cropped(first.full(name) != second.full(name)).mask, first.segments[name].mask.sum()
    thick = changed.size and ndimage.minimum_filter(changed[0], 2 + int(np.sqrt(area) / 150), mode="constant").any()
    return not thick and changed.sum() <= _UNTOUCHED * area
