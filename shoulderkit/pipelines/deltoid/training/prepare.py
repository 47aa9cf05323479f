"""What `train deltoid` learns from."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from shoulderkit.cases import Case
from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.volume import Volume, to_right
from shoulderkit.networks.architecture import Architecture
from shoulderkit.pipelines.deltoid.training.examples import MuscleExamples
from shoulderkit.pipelines.deltoid.training.references import bones_of, read_muscles
from shoulderkit.pipelines.deltoid.training.shoulders import LabelledShoulder
from shoulderkit.pipelines.muscles.outline import muscle_probabilities, muscles_of
from shoulderkit.pipelines.muscles.predict import as_right
from shoulderkit.pipelines.muscles.prior import Prior
from shoulderkit.pipelines.references import scan_of
from shoulderkit.progress import Progress
from shoulderkit.runtime.devices import choose_device
from shoulderkit.runtime.inference import CERTAIN
from shoulderkit.runtime.models import Network
from shoulderkit.runtime.windows import predictor_for
from shoulderkit.simulation.disease import Disease
from shoulderkit.simulation.muscle_atlas import MuscleAtlas
from shoulderkit.simulation.muscle_scan import render_shoulder
from shoulderkit.structures import BONES, MUSCLES, SIDES
from shoulderkit.training.plan import TrainingData, TrainingPlan, TrainingRequest

_PATIENTS = 16  # from each atlas


def prepare(request: TrainingRequest, progress: Progress) -> TrainingPlan:
    real, left_out, start = [], [], request.start.networks["muscle"]
    for number, case in enumerate(request.rows):
        progress(number / len(request.rows), f"Reading case {number + 1} of {len(request.rows)}")
        real += (shoulders := scanned_shoulders(case, start, request.device))
        if not shoulders:
            left_out.append(
                f"Case {case.name} was left out: no muscle in its mask has a humerus and a scapula in view."
            )
    simulated = simulated_shoulders(request.atlas, request.spare_bones, request.seed) if request.atlas else []
    if not real and not simulated:
        raise RefusedInput("No training case has a muscle in its mask, with a humerus and a scapula in view.")
    taught = {name for shoulder in (*real, *simulated) for name in shoulder.names}
    by_network, notes = {}, []
    for name, plan in request.plans.items():
        examples, design = MuscleExamples(plan, real, simulated, request.seed), plan.architecture
        if isinstance(design, Architecture) and (unlearnt := tuple(c for c in design.classes if c not in taught)):
            design = replace(design, unlearnt=unlearnt)
            notes.append(f"It has seen no {' or '.join(unlearnt)}, and outlines none.")
        by_network[name] = TrainingData(design, examples, examples.objective)
    patients = len({row.patient for row in request.rows})
    data = f"{len(real)} shoulders of {patients} patients, and on {len(simulated)} simulated ones"
    return TrainingPlan(by_network, ([row.name for row in request.rows], len(simulated)), data, notes, left_out)


def scanned_shoulders(case: Case, start: Network, device: str) -> list[LabelledShoulder]:
    """The sides on which a muscle is labelled."""
    scan = scan_of(case)
    bones = bones_of(case, scan, device)
    masks = read_muscles(case, "mask", scan, bones, on_scan=False)
    shoulders = []
    for side in (side for side in SIDES if case.side in (None, side)):
        flip = to_right(side)
        drawn = {muscle: masks.padded(name) for muscle in MUSCLES if (name := f"{muscle}_{side}") in masks.segments}
        if drawn and (right_bones := as_right(bones, side)):
            muscles = {muscle: Volume(mask.array, flip @ mask.affine) for muscle, mask in drawn.items()}
            volume = Volume(scan.volume.array, flip @ scan.volume.affine)
            shoulders.append(_completed(volume, muscles, Prior.of(right_bones), start, device))
    return shoulders


def _completed(scan: Volume, drawn: dict[str, Volume], prior: Prior, start: Network, device: str) -> LabelledShoulder:
    """The starting network fills in the muscles that the mask leaves out, so that it does not unlearn them."""
    muscles = dict(drawn)
    if lacking := [muscle for muscle in muscles_of(start) if muscle not in drawn]:
        predicted = muscle_probabilities(scan, prior, start, predictor_for(start, choose_device(device)))
        for muscle in (muscle for muscle in lacking if muscle in predicted):
            # At most 254 of 255, so that where they overlap, what was drawn wins.
            muscles[muscle] = Volume(predicted[muscle].array / np.float32(CERTAIN + 1), predicted[muscle].affine)
    return LabelledShoulder.of(scan, muscles, prior, absent=[muscle for muscle in lacking if muscle not in muscles])


def simulated_shoulders(
    folder: Path, spares: Sequence[Path], seed: int, patients: int = _PATIENTS
) -> list[LabelledShoulder]:
    """A quarter of them with the arm raised. A folder of spare bones that has a deltoid is an atlas too."""
    atlases = [folder, *(spare for spare in spares if (spare / "deltoid_right.ply").exists())]
    # The cuff's meshes fit only their own scapula.
    humeri = [spare for spare in spares if not any(spare.glob("scapula_*.ply"))]
    return [
        _simulated_shoulder(atlas, number, np.random.default_rng([seed, 2, index, number]))
        for index, atlas in enumerate(MuscleAtlas(source, humeri) for source in atlases)
        for number in range(patients)
    ]


def _simulated_shoulder(atlas: MuscleAtlas, number: int, rng: np.random.Generator) -> LabelledShoulder:
    anatomy = atlas.pose(rng, abs(rng.normal(0, 15)) if number % 4 else rng.uniform(110, 165))
    disease = Disease.random(rng, arthritic=rng.random() < 0.6)
    if number % 4 == 1:  # with the cuff torn, the head rides up against the acromion
        disease = replace(disease, superior_shift=rng.uniform(5, 11))
    densities, shares = render_shoulder(anatomy, disease, rng)
    prior = Prior.of({bone: shares.pop(bone) for bone in BONES})
    return LabelledShoulder.of(densities, shares, prior)
