"""ArthroStage: the joint's measurements and grades, with their constructions."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from numpy.typing import ArrayLike

from shoulderkit.anatomy.field_of_view import FieldOfView
from shoulderkit.anatomy.grades import CLASSES
from shoulderkit.anatomy.shoulder import Geometry
from shoulderkit.anatomy.vectors import Unmeasurable
from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.scan import Scan
from shoulderkit.imaging.segmentation import Segmentation
from shoulderkit.imaging.surface import Surface
from shoulderkit.pipelines.bones.checks import remembered_flags
from shoulderkit.pipelines.bones.definitions import FILLED_JOINT
from shoulderkit.pipelines.bones.given import checked_shapes
from shoulderkit.pipelines.bones.measure import measure_ct_bones
from shoulderkit.pipelines.options import Options, model_for
from shoulderkit.pipelines.prediction import Prediction
from shoulderkit.pipelines.runner import pipeline
from shoulderkit.pipelines.sides import name_mesh_sides, name_sides
from shoulderkit.pipelines.stage.definitions import GRADES, MEASUREMENTS
from shoulderkit.pipelines.stage.figures import construct, construct_humerus
from shoulderkit.pipelines.stage.grading import stage_humerus, stage_shoulder
from shoulderkit.pipelines.stage.landmarks import parse_landmarks
from shoulderkit.pipelines.stage.outlines import Outlines
from shoulderkit.pipelines.stage.predict import add_probabilities
from shoulderkit.pipelines.stage.scanning import note_scanning
from shoulderkit.pipelines.surfaces import segment_surface
from shoulderkit.progress import Progress, portion, silent
from shoulderkit.result import Result, Shoulder
from shoulderkit.runtime.threads import one_blas_thread
from shoulderkit.structures import BONES, SIDES, Side

_JOINT_BONES = ("humerus", "scapula")
_UNCHECKED = "what fills the joint can be taken for bone; correct both bones' outlines, or check and confirm them"


@pipeline
def stage_scan(
    scan: Scan | None,
    mask: Segmentation | Prediction | None = None,
    options: Options | None = None,
    progress: Progress = silent,
    landmarks: Mapping[str, Mapping[str, ArrayLike]] | None = None,
    walch: Mapping[str, str] | None = None,
    meshes: Mapping[str, Surface] | None = None,
) -> Result:
    """Measure and grade each shoulder of `meshes`, else of `mask`, else of the bones predicted in `scan`.

    A `mask` lies on the scan's grid; beside `meshes`, it is those meshes filled. `landmarks` (by side, then by a name
    of `LANDMARKS`, in LPS) and `walch` (by side) are the user's own, and replace what would be found.
    `options.model` is a model of bones or of stage, and the other is the shipped one.
    """
    model, options = model_for("stage", options or Options())
    result, joints = _measure(scan, mask, options, portion(progress, 0, 0.98), landmarks, walch, meshes)
    add_probabilities(result, joints, model, options.device)
    progress(1, "Measuring the joint")
    return result


@one_blas_thread()
def measure_joints(
    scan: Scan | None,
    mask: Segmentation | Prediction | None,
    options: Options,
    progress: Progress = silent,
    landmarks: Mapping[str, Mapping[str, ArrayLike]] | None = None,
    walch: Mapping[str, str] | None = None,
    meshes: Mapping[str, Surface] | None = None,
) -> tuple[Result, dict[str, Geometry]]:
    """`stage_scan` without ArthroNet+, and the geometry of each side that has one. It needs a scapula."""
    result, joints = _measure(scan, mask, options, progress, landmarks, walch, meshes)
    if any(_is_humerus_alone(result, side) for side in SIDES):
        raise RefusedInput("The mask holds no scapula, and the joint cannot be measured without one.")
    return result, joints


def _measure(
    scan: Scan | None,
    mask: Segmentation | Prediction | None,
    options: Options,
    progress: Progress,
    landmarks: Mapping[str, Mapping[str, ArrayLike]] | None,
    walch: Mapping[str, str] | None,
    meshes: Mapping[str, Surface] | None,
) -> tuple[Result, dict[str, Geometry]]:
    walch, manual = walch or {}, parse_landmarks(landmarks or {})
    if not set(walch) <= set(SIDES) or not set(walch.values()) <= set(CLASSES["walch_type"]):
        raise RefusedInput(f"A Walch type is given by side, and is one of {', '.join(CLASSES['walch_type'])}.")
    result = _bones(scan, mask, meshes, options, portion(progress, 0, 0.9))
    progress(0.9, "Measuring the joint")
    unchecked = [side for side in result.shoulders if _is_unchecked_arthrogram(result, side)]
    for side in unchecked:
        result.shoulders[side].missing |= dict.fromkeys([*MEASUREMENTS, *GRADES], _UNCHECKED)

    def measure(side: Side, geometry: Geometry) -> None:
        stage_shoulder(geometry, result.shoulders[side], walch.get(side))
        result.constructions[side] = construct(geometry, result.shoulders[side])

    outlines = Outlines(result, FieldOfView.of_ct(scan) if scan else None, manual, bool(meshes), scan)
    alone = [side for side in SIDES if _is_humerus_alone(result, side) and side not in unchecked]
    for side in alone:
        stage_humerus(arm := outlines.humerus_alone(side), result.shoulders[side])
        result.constructions[side] = construct_humerus(arm, result.shoulders[side])
    joints = outlines.measure_each(measure, [*MEASUREMENTS, *GRADES], [*unchecked, *alone], _find_humeral_parts)
    note_scanning(result)
    return result, joints


def _find_humeral_parts(geometry: Geometry) -> None:
    """The glenoid's numbers come first, and these wait for none of them."""
    arm = geometry.arm()
    lesion = () if geometry.is_worn() else (arm.hill_sachs,)
    for part in (arm.neck, arm.spongy_head, arm.spongy_metaphysis, arm.cortex, *lesion):
        with suppress(Unmeasurable):
            part()


def _is_humerus_alone(result: Result, side: str) -> bool:
    """Only in a mask without any scapula: beside one, a lone humerus is the edge of the other arm."""
    return f"humerus_{side}" in result.surfaces and not any(name.startswith("scapula") for name in result.surfaces)


def _is_unchecked_arthrogram(result: Result, side: str) -> bool:
    """Contrast coats both joint surfaces, so neither bone may be as the model left it."""
    segments = result.segmentation.segments if result.segmentation else {}
    bones = filter(None, (segments.get(f"{bone}_{side}") for bone in _JOINT_BONES))
    return result.shoulders[side].has_flag(FILLED_JOINT) and any(bone.origin == "predicted" for bone in bones)


def _bones(
    scan: Scan | None,
    mask: Segmentation | Prediction | None,
    meshes: Mapping[str, Surface] | None,
    options: Options,
    progress: Progress,
) -> Result:
    """The result so far: segments with their sides, their surfaces, and what the scan says of each shoulder."""
    voxels = Prediction.of(mask).segmentation if mask else None
    names = meshes or (voxels.segments if voxels else None)
    if names is None and scan is None:
        raise RefusedInput("Give a CT, a mask, or both.")
    if names is not None and not any(name.startswith(_JOINT_BONES) for name in names):
        raise RefusedInput("The mask holds no scapula and no humerus, so there is nothing to measure.")
    meshes = name_mesh_sides(meshes or {}, options.side)
    if scan and (mask or not meshes):
        result = measure_ct_bones("stage", scan, mask, options, progress)
        assert result.segmentation
        if outside := [name for name in meshes if name not in result.segmentation.segments]:
            raise RefusedInput(f"The mesh of {outside[0]} lies outside the scan, so it is of another scan or frame.")
        result.surfaces |= {name: meshes[name] for name in result.surfaces if name in meshes}
        return result
    voxels = voxels and (
        name_sides(voxels, options.side, check=False) if meshes else checked_shapes(voxels, options.side)
    )
    present = meshes or (voxels.segments if voxels else {})
    needed = "scapula" if any(name.startswith("scapula") for name in present) else "humerus"
    sides = [side for side in SIDES if options.side in (None, side) and f"{needed}_{side}" in present]
    if not sides:
        raise RefusedInput(f"The mask holds no {needed} of the {options.side} side.")
    bones = [name for side in sides for bone in BONES if (name := f"{bone}_{side}") in present]
    with ThreadPoolExecutor() as pool:
        surfaces = pool.map(lambda name: meshes[name] if meshes or not voxels else segment_surface(voxels, name), bones)
    shoulders: dict[str, Shoulder] = {
        side: Shoulder(flags=remembered_flags(voxels, side) if voxels else []) for side in sides
    }
    return Result("stage", shoulders, {}, options.case, [], scan, voxels, dict(zip(bones, surfaces, strict=True)))
