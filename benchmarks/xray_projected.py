"""Radiographs projected from people that the model never saw, against exact truth, as Markdown.

python benchmarks/xray_projected.py DATA [--split validation] [--sitters 60] [--model DIR] [--cache FILE]

The bones of the test CTs come from the bone model, and keep their shapes. Those that validate the bone model are given
the CT simulator's diseases, or none. `--cache` keeps either between runs.
"""

import argparse
import pickle
from collections import Counter, defaultdict
from contextlib import suppress
from pathlib import Path

import numpy as np
from bones_patients import unseen_atlas
from stage_geometry import table

from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.radiograph import Radiograph, flat_volume
from shoulderkit.imaging.read import read_scan
from shoulderkit.imaging.segmentation import Segment
from shoulderkit.networks.radiograph_design import JOINT_POINTS, MASKS, POINTS
from shoulderkit.pipelines.bones.predict import find_bones
from shoulderkit.pipelines.options import Options
from shoulderkit.pipelines.xray.angles import measure
from shoulderkit.pipelines.xray.crops import ANCHORS, standard_pose
from shoulderkit.pipelines.xray.definitions import ROTATED, UNCERTAIN_LANDMARKS, UNCERTAIN_UNDERSURFACE
from shoulderkit.pipelines.xray.measure import xray_scan
from shoulderkit.pipelines.xray.predict import JointFinder
from shoulderkit.pipelines.xray.training.exposure import detector_response, develop
from shoulderkit.pipelines.xray.training.projection import PIXEL_MM, AnatomyLibrary, VirtualPatient, project_scan
from shoulderkit.pipelines.xray.training.sources import DISEASES, add_meshes, add_patient, add_scan
from shoulderkit.result import Result
from shoulderkit.runtime.models import load_model
from shoulderkit.stats.agreement import agreement
from shoulderkit.stats.overlap import overlap

SCANS = ("nsclc_a", "nsclc_c", "nsclc_d", "ricord_a", "kbp_10", "kbp_20")
NUMBERS = ("critical_shoulder_angle", "lateral_acromial_angle", "acromion_index", "acromiohumeral_distance")
LATERAL = NUMBERS[1]
VIEWS = {"true AP, within 10°": (-10, 10), "plain AP, 25° to 45°": (25, 45)}
BETA, ESTIMATE, UNCORRECTED = "beta angle, not given", "true AP angle, not given", "true AP angle, as shown"
TURNS = (10, 15, 25, 35)


def validation_library(data: Path) -> AnatomyLibrary:
    library, atlas, rng = AnatomyLibrary(), unseen_atlas(data, "validation"), np.random.default_rng(0)
    for name in ("lungdx_b", "kbp_05", "kbp_15"):
        scan = read_scan(data / "ct/train" / name / "ct.nii.gz")
        add_scan(library, scan.volume, find_bones(scan, Options()).segmentation)
    for kind in ("healthy",) * 6 + DISEASES[:3]:
        add_patient(library, atlas.pose(rng, 5), kind, rng)
    return library


def test_library(data: Path) -> AnatomyLibrary:
    library = AnatomyLibrary()
    for name in SCANS:
        scan = read_scan(data / "ct/test" / name / "ct.nii.gz")
        add_scan(library, scan.volume, find_bones(scan, Options()).segmentation)
        print(
            f"With {name}: {len(library.girdles)} scapulae, {len(library.humeri)} humeri, {len(library.bodies)} bodies."
        )
    for name in ("vhm_right", "western_humerus_a", "western_humerus_b"):
        add_meshes(library, data / "anatomy/test" / name)
    return library


def unseen_library(data: Path, split: str, cache: Path | None) -> AnatomyLibrary:
    if cache and cache.exists():
        return pickle.loads(cache.read_bytes())
    library = (test_library if split == "test" else validation_library)(data)
    others = data.glob(f"ct/{'test' if split == 'test' else 'train'}/not_shoulder*/ct.nii.gz")
    library.others = [read_scan(path).volume for path in sorted(others)]
    library.rough_girdles = []
    if cache:
        cache.write_bytes(pickle.dumps(library))
    return library


def read(grey: np.ndarray, rng: np.random.Generator, options: Options) -> Result | None:
    """As an 8-bit picture with some noise; None if it is refused."""
    pixels = np.clip(grey * 255 + rng.normal(0, 1.5, grey.shape), 0, 255).astype(np.uint8)
    with suppress(RefusedInput):
        return xray_scan(Radiograph(flat_volume(pixels, (PIXEL_MM,) * 2), calibration="patient"), options=options)
    return None


def not_given(result: Result, options: Options) -> dict[str, float]:
    """What the network learns too inexactly for the product to use."""
    network, found = load_model("xray", options.model).networks["reader"], result.shoulders["unknown"]
    points = np.array([found.landmarks.get(name, (np.nan, np.nan)) for name in JOINT_POINTS])
    if not network.architecture.extended or np.isnan(points[ANCHORS]).any() or NUMBERS[0] not in found.measurements:
        return {}
    finder = JointFinder(network, result.scan.volume.array[0], np.ones(2))
    joint = finder.refine(finder.predict(standard_pose(points, False, network.architecture.size), False))
    shown = found.measurements[NUMBERS[0]].value
    beta = measure(dict(zip(POINTS, joint.points, strict=True)), np.ones(2)).measurements.get("beta_angle")
    return {ESTIMATE: shown + joint.true_ap_change, UNCORRECTED: shown} | ({BETA: beta.value} if beta else {})


def accuracy(library: AnatomyLibrary, sitters: int, options: Options) -> None:
    pairs, dice, counts = defaultdict(list), defaultdict(list), Counter()
    betas = defaultdict(list)
    for number in range(sitters):
        rng = np.random.default_rng([1, number])
        patient = VirtualPatient(library, rng, rng.normal(5, 6), variation=0)
        for view, (low, high) in VIEWS.items():
            shot = patient.project(rng.uniform(low, high), rng.uniform(0, 20))
            if (result := read(develop(shot, rng), rng, options)) is None:
                counts[view, "refused"] += 1
                continue
            found, truth = result.shoulders["unknown"], measure(shot.points, np.full(2, PIXEL_MM), "patient")
            counts[view, "rotated"] += found.has_flag(ROTATED)
            for name in found.measurements.keys() & truth.measurements.keys():
                pairs[view, name].append((found.measurements[name].value, truth.measurements[name].value))
            if LATERAL in found.measurements.keys() & truth.measurements.keys():
                doubted = found.has_flag(UNCERTAIN_LANDMARKS, UNCERTAIN_UNDERSURFACE)
                pairs[view, f"{LATERAL}, {'flagged' if doubted else 'not flagged'}"].append(pairs[view, LATERAL][-1])
            if {"beta_angle", NUMBERS[0]} <= truth.measurements.keys():
                betas[view].append(truth.measurements["beta_angle"].value)
                true_ap = truth.measurements[NUMBERS[0]].value + shot.true_ap_change
                for name, value in not_given(result, options).items():
                    pairs[view, name].append((value, betas[view][-1] if name == BETA else true_ap))
            pairs[view, "view_rotation"].append((found.measurements["view_rotation"].value, abs(shot.rotation)))
            # The humerus is scored down to two radii below its centre, just before the model's crop ends.
            centre, top = shot.points["humeral_head_center"], shot.points["humeral_head_top"]
            proximal = np.arange(len(shot.bone))[:, None] < centre[1] + 2 * np.linalg.norm(centre - top)
            for name, share in zip(MASKS, shot.masks, strict=True):
                if result.segmentation and name in result.segmentation.segments:
                    both = (
                        Segment.cropped((own & proximal)[None])
                        for own in (result.segmentation.full(name)[0], share >= 2)
                    )
                    dice[view, name].append(overlap(*both)["dice"])
    rows = []
    for view in VIEWS:
        for name in sorted(name for seen, name in pairs if seen == view):
            own, digits = agreement(*np.transpose(pairs[view, name])), 3 if "index" in name else 2
            rows.append([view, f"`{name}`", own["n"], f"{own['rmse']:.{digits}f}", f"{own['bias']:+.{digits}f}"])
    table(["view", "measurement", "n", "RMSE", "bias"], rows)
    table(["view", "SD of the true beta angles"], [[view, f"{np.std(own):.1f}"] for view, own in betas.items()])
    table(
        ["view", *(f"Dice, {name}" for name in MASKS), "flagged as rotated", "refused"],
        [
            [
                view,
                *(f"{np.mean(dice[view, name]):.3f}" for name in MASKS),
                counts[view, "rotated"],
                counts[view, "refused"],
            ]
            for view in VIEWS
        ],
    )


def shifts(library: AnatomyLibrary, sitters: int) -> None:
    """What turning the view does to the exact numbers."""
    changes = defaultdict(list)
    for number in range(sitters):
        rng = np.random.default_rng([3, number])
        patient, tilt = VirtualPatient(library, rng, rng.normal(5, 6), variation=0), rng.uniform(0, 20)
        views = [measure(patient.project(turn, tilt).points, np.ones(2)).measurements for turn in (0, *TURNS)]
        for turn, own in zip(TURNS, views[1:], strict=True):
            changes[turn].append([own[name].value - views[0][name].value for name in NUMBERS[:3]])
    rows = [
        [turn, *(f"{np.sqrt(np.mean(one**2)):.2f} ({one.mean():+.2f})" for one in np.transpose(own))]
        for turn, own in changes.items()
    ]
    table(["turned by, °", *(f"`{name}`: RMS change (mean)" for name in NUMBERS[:3])], rows)


def refusals(library: AnatomyLibrary, count: int, options: Options) -> None:
    refused = Counter()
    for number in range(count):
        rng = np.random.default_rng([2, number])
        hanging, raised = (VirtualPatient(library, rng, angle, variation=0) for angle in (5, rng.uniform(45, 90)))
        way = 1 if number % 2 else -1
        greys = {
            "scapular Y": develop(hanging.project(way * rng.uniform(78, 102), rng.uniform(-5, 15), False), rng),
            "axillary": develop(raised.project(rng.uniform(-15, 25), way * rng.uniform(70, 100), False), rng),
            "hip or knee": detector_response(project_scan(library.others[number % len(library.others)], rng), rng),
        }
        for name, grey in greys.items():
            refused[name] += read(np.rot90(grey, number % 4 * (name == "axillary")), rng, options) is None
    table(["projection", "refused"], [[name, f"{own} of {count}"] for name, own in refused.items()])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", choices=("validation", "test"), default="test")
    parser.add_argument("--sitters", type=int, default=60)
    parser.add_argument("--model", type=Path)
    parser.add_argument("--cache", type=Path)
    given = parser.parse_args()
    parts = unseen_library(given.data, given.split, given.cache)
    accuracy(parts, given.sitters, Options(model=given.model))
    shifts(parts, given.sitters // 2)
    refusals(parts, given.sitters * 2 // 3, Options(model=given.model))
