"""The scapula of a routine MRI in 1 mm voxels, and the glenoid's measurements."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

from numpy.typing import ArrayLike

from shoulderkit.anatomy.blade import NO_BORDER
from shoulderkit.anatomy.field_of_view import FieldOfView
from shoulderkit.anatomy.shoulder import Geometry
from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.masks import on_grid
from shoulderkit.imaging.scan import Scan
from shoulderkit.imaging.segmentation import Segmentation
from shoulderkit.pipelines.bones.given import checked_shapes
from shoulderkit.pipelines.bones.measure import measure_bones
from shoulderkit.pipelines.bones.plausibility import NoShoulder
from shoulderkit.pipelines.loading import Inputs
from shoulderkit.pipelines.mri.against_ct import compare_with_ct, measure_ct
from shoulderkit.pipelines.mri.checks import require_dark_bone, require_mri, require_shoulder
from shoulderkit.pipelines.mri.definitions import BONE_LOSS, EXPERIMENTAL, FLAGS, MEASUREMENTS, OF_JOINT, SHIPPED_ERRORS
from shoulderkit.pipelines.mri.exam import described, series_showing
from shoulderkit.pipelines.mri.grids import brightest, interpolated, resolved_grid
from shoulderkit.pipelines.mri.predict import Resolved, find_in_mri, resolve_beside
from shoulderkit.pipelines.mri.rim import (
    disagreement,
    judge_disagreement,
    judge_prediction,
    noise_flag,
    threshold_sensitivity,
    void_flag,
)
from shoulderkit.pipelines.mri.surroundings import Surroundings
from shoulderkit.pipelines.options import Options
from shoulderkit.pipelines.prediction import Prediction
from shoulderkit.pipelines.runner import pipeline
from shoulderkit.pipelines.stage.checks import joint_flags
from shoulderkit.pipelines.stage.figures import construct
from shoulderkit.pipelines.stage.grading import measure_joint
from shoulderkit.pipelines.stage.landmarks import parse_landmarks
from shoulderkit.pipelines.stage.outlines import Outlines
from shoulderkit.progress import Progress, portion, silent
from shoulderkit.result import Result
from shoulderkit.runtime.models import load_model
from shoulderkit.structures import SIDES, Side, other_side

SYNTHETIC = (
    "The super-resolved volume is synthetic: a network made up what lies between the slices. Do not diagnose from it."
)
_CONSTRUCTIONS = ("glenoid", "rim_loss", "version", "scapular_plane", "head")
_UNRELIABLE_RIM = "the head's outline is irregular or touches the glenoid's, so the rim says nothing of bone loss"
_NO_SCAPULA = (
    "A shoulder was found, but its outline does not confirm a scapula's shape and side. Either the slices show too "
    "little of the blade, as sagittal ones alone often do, or artefacts misled the model. Give the whole exam."
)
_BLACK = 1e-30  # `interpolated` is 0 outside the scan
# A predicted scapula's findings.
_SENSITIVITY, _DISAGREEMENT, _SHIPPED = "threshold_sensitivity", "disagreement", "shipped_model"


@pipeline
def mri_scan(
    scan: Scan,
    mask: Segmentation | Resolved | None = None,
    options: Options | None = None,
    progress: Progress = silent,
    landmarks: Mapping[str, Mapping[str, ArrayLike]] | None = None,
    ct: Inputs | None = None,
    resolve: bool = True,
) -> Result:
    """Measure each shoulder of `mask`, or else of the bones predicted in `scan`.

    A `mask` is moved onto `resolved_grid(scan)`. Beside one, the super-resolved volume is made only with `resolve`.
    `landmarks` are as for `stage_scan`, and `ct` is a CT of the same shoulder to compare with.
    """
    options = options or Options()
    require_mri(scan)
    reference = measure_ct(ct, scan, options, portion(progress, 0, 0.45)) if ct else None
    progress = portion(progress, 0.45 if ct else 0, 1)
    mask = mask or find_in_mri(scan, options, portion(progress, 0, 0.6))
    if isinstance(mask, Resolved):
        progress(0.6, "Measuring the glenoid")
        result, joints = _measure_credible_sides(scan, mask, options, landmarks)
    else:
        progress(0, "Measuring the glenoid")
        drawn = _on_resolved_grid(mask, scan, options)
        result, joints = measure_mri(scan, Prediction(drawn), options, landmarks)
        if resolve:
            model, step = load_model("mri", options.model), portion(progress, 0.5, 0.95, "Resolving the scan")
            result.resolved = resolve_beside(scan, drawn, model, options, step)
            result.models = {model.task: model.identity} | result.models
    if result.resolved is not None:
        result.notes.append(SYNTHETIC)
    for side, geometry in joints.items():
        _apply_findings(result, side)
        _keep_constructions(result, side)
        if reference:
            compare_with_ct(result, side, geometry, reference)
            result.models |= reference[0].models
    progress(1, "Measuring the glenoid")
    return result


def measure_mri(
    scan: Scan, bones: Prediction, options: Options, landmarks: Mapping | None = None
) -> tuple[Result, dict[str, Geometry]]:
    """The part of the joint's geometry that a thick-slice MRI can support: no gaps, osteophytes or grades."""
    mask, manual = bones.segmentation, parse_landmarks(landmarks or {})
    showing = {
        side: series_showing(scan, mask, side) for side in SIDES if any(name.endswith(side) for name in mask.segments)
    }
    used = {series.fingerprint: series for own in showing.values() for series in own}
    images = {key: interpolated(series) for key, series in used.items()}
    gaps = tuple(gap for series in used.values() for gap in series.gaps)
    field = FieldOfView(brightest(images.values(), mask.grid), _BLACK, gaps)
    result = measure_bones("mri", scan, bones, field, options)
    for side, own in showing.items():
        if scan.other_series and side in result.shoulders:
            result.notes.append(f"The {side} shoulder is from {', '.join(map(described, own))}.")

    def measure(side: Side, geometry: Geometry) -> None:
        shoulder = result.shoulders[side]
        measure_joint(geometry, shoulder, OF_JOINT)
        if geometry.is_worn():
            shoulder.withhold(BONE_LOSS, _UNRELIABLE_RIM)
        if "trigonum_spinae" not in shoulder.landmarks:
            shoulder.withhold(["glenoid_version"], NO_BORDER)
        shoulder.flags += joint_flags(geometry)
        if "glenoid_width" in shoulder.measurements:
            series = showing[side][0]
            around = Surroundings.of(images[series.fingerprint], mask, side, geometry.glenoid().frame.origin)
            shoulder.flags += filter(None, [void_flag(around, geometry.glenoid()), noise_flag(series.volume, around)])
        result.constructions[side] = construct(geometry, shoulder, _CONSTRUCTIONS)

    joints = Outlines(result, field, manual).measure_each(measure, OF_JOINT)
    for shoulder in result.shoulders.values():
        shoulder.measurements = {name: value for name, value in shoulder.measurements.items() if name in MEASUREMENTS}
        shoulder.missing = {name: reason for name, reason in shoulder.missing.items() if name in MEASUREMENTS}
        shoulder.flags = [EXPERIMENTAL(), *(flag for flag in shoulder.flags if flag.type in FLAGS)]
    return result, joints


def _measure_credible_sides(
    scan: Scan, prediction: Resolved, options: Options, landmarks: Mapping | None
) -> tuple[Result, dict[str, Geometry]]:
    """One shoulder whose outline is no scapula's does not refuse the other."""
    try:
        return _measure_new_prediction(scan, prediction, options, landmarks)
    except NoShoulder:
        for side in SIDES if len(prediction.shoulders) > 1 else ():
            with suppress(NoShoulder):
                result, joints = _measure_new_prediction(scan, prediction.of_side(side), options, landmarks)
                result.notes.append(f"Left out the {other_side(side)} shoulder: its outline is not a credible one.")
                return result, joints
        raise


def _measure_new_prediction(
    scan: Scan, prediction: Resolved, options: Options, landmarks: Mapping | None
) -> tuple[Result, dict[str, Geometry]]:
    """Check its shape, and store in each scapula what only the network's probabilities can tell."""
    try:
        result, joints = measure_mri(scan, prediction, options, landmarks)
    except RefusedInput as refusal:
        if scan.gaps or landmarks:
            raise
        # Its advice is about a mask of the user's.
        raise NoShoulder(_NO_SCAPULA) from refusal
    bones = prediction.segmentation
    for side, geometry in joints.items():
        require_shoulder(geometry)
        require_dark_bone(Surroundings.of(prediction.image, bones, side, geometry.fit.frame.origin))
        name, fused = f"scapula_{side}", prediction.shoulders[side]
        findings = {
            **bones.segments[name].provenance.findings,
            _SHIPPED: bones.models["mri"] == load_model("mri").identity,
        }
        if "glenoid_width" in result.shoulders[side].measurements:
            with ThreadPoolExecutor(1) as aside:
                between = aside.submit(disagreement, geometry, fused)
                findings[_SENSITIVITY] = threshold_sensitivity(geometry, fused.outline.bones[name], prediction.limits)
            findings[_DISAGREEMENT] = between.result()
        bones = bones.stamped([name], findings=findings)
    result.segmentation, result.resolved = bones, prediction.image
    return result, joints


def _apply_findings(result: Result, side: str) -> None:
    assert result.segmentation
    shoulder, scapula = result.shoulders[side], result.segmentation.segments[f"scapula_{side}"]
    if scapula.origin != "predicted":
        return
    if scapula.provenance.findings.get(_SHIPPED):
        shoulder.flags.insert(1, SHIPPED_ERRORS())
    if sensitivity := scapula.provenance.findings.get(_SENSITIVITY):
        judge_prediction(shoulder, sensitivity)
    judge_disagreement(shoulder, scapula.provenance.findings.get(_DISAGREEMENT, {}))


def _on_resolved_grid(mask: Segmentation, scan: Scan, options: Options) -> Segmentation:
    if not any(name.startswith("scapula") for name in mask.segments):
        raise RefusedInput("The mask holds no scapula, and the glenoid cannot be measured without one.")
    grid = resolved_grid(scan)
    segments = {name: segment for name in mask.segments if (segment := on_grid(mask, name, grid)).mask.size}
    if not any(name.startswith("scapula") for name in segments):
        raise RefusedInput("The mask lies outside the scan, so it belongs to another scan or another frame.")
    return checked_shapes(Segmentation(grid, segments), options.side)


def _keep_constructions(result: Result, side: str) -> None:
    drawn, measured = result.constructions[side], result.shoulders[side].measurements
    result.constructions[side] = {
        name: replace(drawn[name], section=False)
        for name in _CONSTRUCTIONS
        if name in drawn and measured.keys() & set(drawn[name].explains)
    }
