"""The muscles of each shoulder whose bones are known."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.scan import Scan
from shoulderkit.imaging.segmentation import Segmentation
from shoulderkit.imaging.volume import Volume, to_right
from shoulderkit.pipelines.bones.given import checked_bones
from shoulderkit.pipelines.bones.predict import find_bones
from shoulderkit.pipelines.bones.refine import Outline, least_certain, least_sure_places
from shoulderkit.pipelines.bones.sampling import sample_bone
from shoulderkit.pipelines.muscles.checks import LEAST_ML
from shoulderkit.pipelines.muscles.outline import muscle_probabilities, muscles_of
from shoulderkit.pipelines.muscles.prior import Prior
from shoulderkit.pipelines.options import Options, model_for
from shoulderkit.pipelines.prediction import Prediction
from shoulderkit.pipelines.sides import name_sides
from shoulderkit.progress import Progress, portion, silent
from shoulderkit.runtime.devices import choose_device
from shoulderkit.runtime.models import Model
from shoulderkit.runtime.threads import one_blas_thread
from shoulderkit.runtime.windows import predictor_for
from shoulderkit.structures import BONES, MUSCLES, SIDES, Side, split_name

MODEL = "deltoid"  # the name of the one model for all muscles


def with_muscles(
    scan: Scan,
    mask: Segmentation | Prediction | None,
    muscles: Sequence[str],
    options: Options,
    progress: Progress = silent,
) -> Prediction:
    """The segments given, and for each shoulder among them those of `muscles` that it lacks and the scan shows.

    One run of the network outlines every muscle, and all are kept, so that another task needs no second run.
    Where there is no humerus and scapula, of `options.side` if that is set, the bones are predicted too.
    """
    model, options = model_for(MODEL, options)
    known = Prediction.of(mask or Segmentation(scan.volume.grid, {}))
    given = {split_name(name)[0] for name in known.segmentation.segments}
    _require_classes(model, [muscle for muscle in muscles if muscle not in given])
    if has_scapula(known.segmentation):
        known = replace(known, segmentation=checked_bones(scan, known.segmentation, options.side))
    wanted = [side for side in SIDES if options.side in (None, side)]
    start = 0.0
    if not any(_has_joint(known.segmentation, side) for side in wanted):
        start = 0.7
        known = joined(known, find_bones(scan, options, portion(progress, 0, start)))
    sided = name_sides(known.segmentation, options.side, check=False)
    known = replace(known, segmentation=sided)
    lacking = [
        side
        for side in wanted
        if _has_joint(sided, side) and any(f"{muscle}_{side}" not in sided.segments for muscle in muscles)
    ]
    if not lacking:
        return known
    step = portion(progress, start, 1, "Outlining the muscles")
    side = lacking[0] if len(lacking) == 1 else None
    return joined(known, find_muscles(scan, sided, model, options.device, side, step, muscles))


def _require_classes(model: Model, muscles: Sequence[str]) -> None:
    if unknown := [muscle for muscle in muscles if muscle not in muscles_of(model.networks["muscle"])]:
        raise RefusedInput(
            f"The model cannot outline the {' or '.join(unknown)}; use the shipped model, or train one on such masks."
        )


def has_scapula(mask: Segmentation) -> bool:
    return any(split_name(name)[0] == "scapula" for name in mask.segments)


def _has_joint(mask: Segmentation, side: Side) -> bool:
    return {f"humerus_{side}", f"scapula_{side}"} <= mask.segments.keys()


def joined(known: Prediction, added: Prediction) -> Prediction:
    """What is known stays."""
    kept = known.segmentation.segments
    new = {name: part for name, part in added.segmentation.segments.items() if split_name(name)[0] not in kept}
    segments = {**kept, **{name: part for name, part in new.items() if name not in kept}}
    return Prediction(
        Segmentation(added.segmentation.grid, segments),
        [*added.uncertain, *known.uncertain],
        list(dict.fromkeys(known.notes + added.notes)),
    )


@one_blas_thread()
def find_muscles(
    scan: Scan,
    bones: Segmentation,
    model: Model,
    device: str = "auto",
    side: Side | None = None,
    progress: Progress = silent,
    to_check: Sequence[str] = MUSCLES,
) -> Prediction:
    """`bones` with the muscles that it lacks, on each side that has a humerus and a scapula.

    The uncertain places are those of the muscles `to_check`.
    """
    network = model.networks["muscle"]
    predict, segments, outlines = predictor_for(network, choose_device(device)), dict(bones.segments), []
    sides = [shoulder for shoulder in SIDES if side in (None, shoulder) and as_right(bones, shoulder)]
    for number, shoulder in enumerate(sides):
        step = portion(progress, number / len(sides), (number + 1) / len(sides), f"Outlining the {shoulder} muscles")
        flip, prior = to_right(shoulder), Prior.of(as_right(bones, shoulder))
        volume = Volume(scan.volume.array, flip @ scan.volume.affine)
        for muscle, as_if_right in muscle_probabilities(volume, prior, network, predict, step).items():
            name, probability = f"{muscle}_{shoulder}", Volume(as_if_right.array, flip @ as_if_right.affine)
            if name in segments:
                continue
            segment = sample_bone(probability, bones.grid, False, segments.values())
            if segment.mask.sum() * bones.grid.voxel_ml < LEAST_ML:
                continue
            segments[name] = segment
            if muscle in to_check:
                outlines.append(Outline({name: probability}, least_sure_places(probability)))
    notes = [predict.device.note] if predict.device.note else []
    predicted = [name for name in segments if name not in bones.segments]
    muscles = Segmentation(bones.grid, segments).stamped(
        predicted, origin="predicted", scan=scan.fingerprint, models={model.task: model.identity}
    )
    return Prediction(muscles, least_certain(outlines), notes)


def as_right(bones: Segmentation, side: str) -> Mapping[str, Volume]:
    """One side's bones, mirrored if they are the left ones. Empty without a humerus and a scapula."""
    flip = to_right(side)
    masks = {bone: bones.padded(name) for bone in BONES if (name := f"{bone}_{side}") in bones.segments}
    if not {"humerus", "scapula"} <= masks.keys():
        return {}
    return {bone: Volume(mask.array, flip @ mask.affine) for bone, mask in masks.items()}
