"""What each rule around the bone networks buys: python benchmarks/bones_rules.py DATA CASES [--model DIR]

Each rule is switched off in turn, on the cases of bones_patients.py and on the right shoulders of the real validation
scans, whose labels were made with every rule. The networks run once for each case.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import product
from pathlib import Path
from unittest.mock import patch

import numpy as np
from bones_real import VALIDATION
from scipy import ndimage
from stage_geometry import table

from shoulderkit.imaging.masks import read_mask
from shoulderkit.imaging.read import read_scan
from shoulderkit.imaging.segmentation import Segment, Segmentation
from shoulderkit.imaging.volume import Volume
from shoulderkit.pipelines.bones.locate import locate
from shoulderkit.pipelines.bones.refine import refine
from shoulderkit.progress import silent
from shoulderkit.runtime.devices import choose_device
from shoulderkit.runtime.inference import Predictor
from shoulderkit.runtime.models import load_model
from shoulderkit.stats.overlap import overlap

LABELS = Path(__file__).parents[1] / "Resources" / "labels"
BONES = ("humerus_right", "scapula_right")
RULES = {
    "none": None,
    "fill marrow": "refine.fill_marrow",
    "close pinholes": "refine.without_pinholes",
    "drop islands": "cleaning.without_islands",
    "fill cavities": "cleaning.without_cavities",
    "metal touches bone": "damage._at_bones",
}


class Remembering(Predictor):
    answer = None

    def __call__(self, *arguments):
        if self.answer is None:
            self.answer = super().__call__(*arguments)
        return self.answer.copy()


def pieces_and_voids(segment: Segment) -> np.ndarray:
    mask = np.pad(segment.mask, 1)
    return np.array([ndimage.label(mask, np.ones((3, 3, 3)))[1], ndimage.label(~mask)[1] - 1])


def holes(segment: Segment) -> int:
    """Tunnels through it, from Euler's formula for the surface of its voxels."""
    mask, euler = np.pad(segment.mask, 1), 0
    for widened in product((False, True), repeat=3):  # its cubes, faces, edges and corners
        cells = mask
        for axis in np.flatnonzero(widened):
            cells = cells | np.roll(cells, 1, axis)
        euler += (-1) ** (3 - sum(widened)) * np.count_nonzero(cells)
    return int(pieces_and_voids(segment).sum() - euler)


def labelled(data: Path, cases: Path) -> Iterator[tuple[str, Volume, Segmentation]]:
    for name in VALIDATION:
        if (labels := LABELS / f"{name}.seg.nrrd").exists():
            scan = read_scan(data / "ct" / "train" / name / "ct.nii.gz").volume
            yield "real, as scanned", scan, read_mask(labels, scan.grid)
    for case in sorted(path for path in cases.glob("*.npz") if "reference" not in path.name):
        kind = "fractures" if "fracture" in case.name else case.name.split("-")[0]
        yield kind, Volume(**np.load(case)), read_mask(case.with_suffix(".seg.nrrd"))


def main(data: Path, cases: Path, model: Path | None) -> None:
    networks, device, scores = load_model("bones", model).networks, choose_device("cpu"), defaultdict(list)
    for kind, scan, truth in labelled(data, cases):
        shoulder = next(
            own for own in locate(scan, networks["coarse"], Predictor(device), silent) if own.side == "right"
        )
        predict = Remembering(device)
        for rule, name in RULES.items():
            with patch(f"shoulderkit.pipelines.bones.{name}", lambda first, *_: first) if name else nullcontext():
                found = refine(scan, shoulder, networks["fine"], predict, silent).segments(scan.grid)
            dice = [overlap(found[bone], truth.segments[bone])["dice"] for bone in BONES]
            false_metal = "metal_right" in found and "metal_right" not in truth.segments
            scores[kind, rule].append(
                [*dice, *sum(pieces_and_voids(found[bone]) for bone in BONES), holes(found[BONES[1]]), false_metal]
            )
    rows = [
        [
            *key,
            len(own),
            *(f"{mean:.{digits}f}" for mean, digits in zip(np.mean(own, axis=0), (4, 4, 1, 1, 1, 2), strict=True)),
        ]
        for key, own in scores.items()
    ]
    head = ["Dice: humerus", "scapula", "pieces of the two", "voids", "holes in the scapula", "false metal"]
    table(["cases", "switched off", "number", *head], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("cases", type=Path)
    parser.add_argument("--model", type=Path)
    main(**vars(parser.parse_args()))
