"""What `train xray` learns from: a table's radiographs, and projections of its CTs."""

from dataclasses import replace
from itertools import cycle

import numpy as np
from PIL import Image

from shoulderkit.cases import Case
from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.radiograph import pixel_size
from shoulderkit.networks.architecture import RadiographNetConfig
from shoulderkit.networks.radiograph_design import MASKS, POINTS
from shoulderkit.pipelines.references import read_bones, scan_of
from shoulderkit.pipelines.xray.angles import Joint
from shoulderkit.pipelines.xray.crops import ANCHORS, pixel_step, standard_pose, transform_points
from shoulderkit.pipelines.xray.predict import downsample
from shoulderkit.pipelines.xray.training.examples import Examples
from shoulderkit.pipelines.xray.training.films import Film, other_parts, pack_masks, projected_films
from shoulderkit.pipelines.xray.training.labels import conditions_of, is_ct, labels_of, read_film, view_of
from shoulderkit.pipelines.xray.training.loss import objective
from shoulderkit.pipelines.xray.training.projection import AnatomyLibrary
from shoulderkit.pipelines.xray.training.sources import DISEASES, add_demo, add_meshes, add_patient, add_scan
from shoulderkit.progress import Progress
from shoulderkit.simulation.anatomy import Anatomy
from shoulderkit.training.plan import TrainingData, TrainingPlan, TrainingRequest
from shoulderkit.training.subjects import as_anatomy, shoulders

_MAX_PATIENTS = 1500  # each gives four films, of 0.3 MB
_EXAMPLES_PER_PATIENT = 80
_PATIENTS_PER_DISEASED = 170  # projected patients for each pair of diseased bones, which takes seconds to make
_OTHER_SHOULDER = 2.0  # standard crops away, at the least


def prepare(request: TrainingRequest, progress: Progress) -> TrainingPlan:
    real, library, notes, left_out = [], AnatomyLibrary(), [], []
    plan, anatomies, rng = request.plans["reader"], list[Anatomy](), np.random.default_rng([request.seed, 8])
    patients = int(np.clip(plan.steps * plan.batch // _EXAMPLES_PER_PATIENT, 1, _MAX_PATIENTS))
    diseased = patients // _PATIENTS_PER_DISEASED
    for number, case in enumerate(request.rows):
        progress(number / len(request.rows), f"Reading case {number + 1} of {len(request.rows)}")
        if is_ct(case):
            scan = scan_of(case)
            add_scan(library, scan.volume, bones := read_bones(case, "mask", scan, on_scan=False))
            if len(anatomies) < diseased:
                found = shoulders(scan.volume, {name: bones.padded(name) for name in bones.segments})
                anatomies += filter(None, (as_anatomy(shoulder, rng) for shoulder in found))
        elif film := film_of(case):
            real.append(film)
        else:
            needed = ", ".join(POINTS[place] for place in ANCHORS)
            left_out.append(f"Case {case.name} was left out: it needs three masks, or the landmarks {needed}.")
    for folder in filter(None, (request.atlas, *request.spare_bones)):
        add_meshes(library, folder)
    if not library.girdles and not any(film.view == "ap" for film in real):
        raise RefusedInput("No training case is a labelled AP radiograph, or a CT with the bones of a whole joint.")
    if not (library.girdles and library.humeri and library.bodies):
        # Without projections, a network would forget the other views, rotation and dislocation.
        add_demo(library)
        notes.append("The demo's simulated CT was projected too.")
    for number, anatomy, kind in zip(range(diseased), cycle(anatomies), cycle(DISEASES)):
        progress(number / diseased, "Simulating disease")
        add_patient(library, anatomy, kind, rng)
    projected = other_parts(library, request.seed)
    for number in range(patients):
        progress(number / patients, "Projecting radiographs")
        projected += projected_films(library, request.seed, number)
    training_data = TrainingData(
        plan.architecture, Examples(real, projected, plan.architecture.size, request.seed), objective
    )
    scapulae = len(library.girdles) + len(library.rough_girdles)
    data = f"{len(real)} radiographs, and on {len(projected)} projections with {scapulae} scapulae"
    return TrainingPlan(
        {"reader": training_data}, ([row.name for row in request.rows], scapulae), data, notes, left_out
    )


def film_of(case: Case) -> Film | None:
    """A case downsampled to square pixels. None for an AP view whose labels do not say where the joint is."""
    scan, view = read_film(case), view_of(case)
    aspect = pixel_size(scan) / pixel_size(scan).min()
    picture, to_picture, _ = downsample(scan.volume.array[0], aspect)
    grey = np.asarray(picture)
    film = Film(((grey - grey.min()) / max(np.ptp(grey), 1e-9)).astype(np.float16), view)
    if view != "ap":
        return film
    labelled, masks = labels_of(case, scan)
    points = transform_points(np.array([labelled.get(name, [np.nan] * 2) for name in POINTS]) * aspect, to_picture)
    if np.isnan(points[ANCHORS]).any():
        return None
    joint = Joint.of({name: point * aspect for name, point in labelled.items()})
    mirrored = joint.mirrored
    film = replace(film, points=points, mirrored=mirrored, conditions=conditions_of(case))
    if masks and len(masks.segments) == len(MASKS):
        pictures = (Image.fromarray(masks.full(name)[0] * np.uint8(4)) for name in MASKS)
        film = replace(
            film, masks=pack_masks(np.array([mask.resize(picture.size, Image.Resampling.BOX) for mask in pictures]))
        )
    # A picture that is wide enough for the other shoulder may show it.
    beyond = points[ANCHORS, 0].mean() if not mirrored else picture.width - points[ANCHORS, 0].mean()
    room = beyond / pixel_step(standard_pose(points, mirrored, RadiographNetConfig().size)) / RadiographNetConfig().size
    return replace(film, alone=bool(room < _OTHER_SHOULDER))
