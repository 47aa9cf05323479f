"""The paper's comparison, in short runs of equal length: python benchmarks/mri_comparison.py DATA CASES.csv OUT

Each resolver starts from random weights and sees the same simulated axial patches. All get the shipped locator's
hints, and are scored on the axial cases of make_mri_cases.py.
"""

import argparse
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import torch
from stage_geometry import table

from shoulderkit.anatomy.bone import Bone
from shoulderkit.anatomy.field_of_view import cut_test
from shoulderkit.cases import read_cases, training_cases
from shoulderkit.imaging.masks import read_mask
from shoulderkit.imaging.meshing import mask_surface
from shoulderkit.imaging.read import read_scan
from shoulderkit.imaging.segmentation import Segmentation
from shoulderkit.imaging.volume import Volume
from shoulderkit.networks.catalogue import build
from shoulderkit.networks.weights import export_weights
from shoulderkit.pipelines.bones.plausibility import NoShoulder
from shoulderkit.pipelines.mask_evaluation import compare_pairs
from shoulderkit.pipelines.mri.fusion import Sighting, fuse
from shoulderkit.pipelines.mri.grids import interpolated
from shoulderkit.pipelines.mri.inference import MriPredictor
from shoulderkit.pipelines.mri.locate import locate_in_mri
from shoulderkit.pipelines.mri.predict import segmentation_of
from shoulderkit.pipelines.mri.registration import distances_between
from shoulderkit.pipelines.mri.resolve import resolve
from shoulderkit.pipelines.mri.training.examples import MriExamples
from shoulderkit.pipelines.mri.training.prepare import gather
from shoulderkit.pipelines.mri.training.recipes import RECIPES
from shoulderkit.pipelines.mri.training.sources import Sources
from shoulderkit.runtime.devices import choose_device
from shoulderkit.runtime.models import Network, load_model, write_model
from shoulderkit.simulation.mri_scanner import MriProtocol
from shoulderkit.training.plan import TrainingRequest
from shoulderkit.training.trainer import Schedule, fit

PATCH = 48
ARMS = {  # the recipe, and the column of its scans
    "task-based, 3D": ("compact", "scan"),
    "interpolate, then segment": ("plain", "scan"),
    "task-based, 2D": ("flat", "scan"),
    "1 mm slices (upper bound)": ("plain", "upper_bound"),
}


class Axial(MriExamples):
    planes = (1.0, 0.0, 0.0)
    thin = False

    def protocol(self, rng: np.random.Generator, axis: int) -> MriProtocol:
        protocol = replace(super().protocol(rng, axis), pitch=rng.uniform(3, 4))
        return replace(protocol, pitch=1.0, gap=0.0) if self.thin else protocol


class Windowed(MriPredictor):
    """In overlapping patches near the scapula: so briefly trained, a network fails on any larger input."""

    def __call__(self, network, scaled, wanted, hints, progress):
        taper = np.hanning(PATCH + 2)[1:-1].astype(np.float32)
        weight, half = taper[:, None, None] * taper[:, None] * taper, PATCH // 2
        total, weights = np.zeros((3, *scaled.shape), np.float32), np.full(scaled.shape, 1e-12, np.float32)
        for corner in product(*(np.linspace(0, n - half, -((half - n) // 18) + 1).astype(int) for n in wanted.shape)):
            small, box = (tuple(slice(k * a, k * (a + half)) for a in corner) for k in (1, 2))
            if hints[1][small].max() > 0.3:
                total[:, *box] += weight * super().__call__(network, scaled[box], wanted[small], hints[:, *small])
                weights[box] += weight
        return total / weights


def trained(recipe: str, column: str, sources: Sources, steps: int, out: Path) -> Network:
    folder = out / f"{recipe}-{column}"
    if not (folder / "model.json").exists():
        plan = replace(RECIPES[recipe]["resolver"], steps=steps, patch=PATCH, batch=3)
        examples = Axial(plan, sources, 0)
        examples.thin = column != "scan"
        torch.manual_seed(0)
        network, schedule = build(plan.architecture), Schedule(steps, plan.batch, plan.rate, plan.decay)
        folder.mkdir(parents=True, exist_ok=True)
        fit(network, examples, examples.objective, schedule, folder / "checkpoint", "", torch.device("cpu"))
        write_model(
            folder, "mri", "0", {"resolver": (plan.architecture, export_weights(network, plan.architecture))}, ""
        )
    return load_model("mri", folder).networks["resolver"]


def scapula(mask: Segmentation, name: str) -> Bone:
    return Bone.of(mask_surface(mask.volume(name)), cut_test(mask.grid, mask.segments[name]), dense=True)


def compare(networks: dict[str, Network], cases: Path) -> None:
    predict, locator = MriPredictor(choose_device("cpu")), load_model("mri").networks["locator"]
    scores = {arm: [] for arm in networks}
    for case in (case for case in read_cases(cases) if case.cells["plane"] == "axial"):
        scans = {column: read_scan(case.required_path(column), "MR") for column in ("scan", "upper_bound")}
        images = {column: interpolated(scan) for column, scan in scans.items()}
        try:
            shoulder = locate_in_mri(images["scan"], locator, predict)[0]
        except NoShoulder:
            continue
        name = f"scapula_{shoulder.side}"
        truth = scapula(read_mask(case.required_path("mask"), images["scan"].grid), name)
        for arm, network in networks.items():
            scan, image = scans[ARMS[arm][1]], images[ARMS[arm][1]]
            sharpened = Volume(image.array.copy(), image.affine)
            bones = resolve(scan, image, sharpened, shoulder, network, Windowed(predict.device))
            outline = fuse([Sighting(scan, sharpened, shoulder, bones)], image.grid, network.limits).outline
            found = segmentation_of([outline], image.grid)
            scores[arm].append(distances_between(scapula(found, name), images["scan"].grid, truth).mean)
    rows, first = [], np.array(next(iter(scores.values())))
    for arm, own in scores.items():
        paired = compare_pairs(own - first)
        interval = "{:+.3f} to {:+.3f}".format(*paired["interval"]) if paired["interval"] else ""
        rows.append([arm, len(own), f"{np.mean(own):.3f} ± {np.std(own, ddof=1):.3f}", interval])
    table(["resolver", "scans", "MPTS, mm", "minus the first, 95% interval over scans"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for argument in ("data", "cases", "out"):
        parser.add_argument(argument, type=Path)
    parser.add_argument("--steps", type=int, default=300)
    given = parser.parse_args()
    meshes = given.data / "anatomy" / "train"
    spares = [meshes / name for name in ("utah_humerus_a", "utah_humerus_b", "bodyparts3d")]
    labelled = training_cases(read_cases(Path(__file__).resolve().parents[1] / "Resources" / "labels" / "bones.csv"))
    anatomies, _ = gather(
        TrainingRequest(labelled, {}, load_model("mri"), meshes / "open3dmodel", spares, False, 0, "cpu")
    )
    compare({arm: trained(*how, anatomies, given.steps, given.out) for arm, how in ARMS.items()}, given.cases)
