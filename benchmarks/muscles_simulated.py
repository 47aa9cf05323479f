"""The muscles' outlines and fat in simulated shoulders: python benchmarks/muscles_simulated.py DATA

Each muscle's fat, the streaks' width, noise and slice thickness run evenly through their ranges, each in an order of
its own. Every patient is bent, and in every third the supraspinatus is torn. The network is given the true bones.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np

from shoulderkit.imaging.scan import Scan
from shoulderkit.pipelines import TASKS
from shoulderkit.pipelines.muscles.predict import find_muscles
from shoulderkit.runtime.models import load_model
from shoulderkit.simulation.muscle_atlas import MuscleAtlas
from shoulderkit.simulation.muscle_disease import MOST_FAT
from shoulderkit.simulation.muscle_scan import scan_muscle
from shoulderkit.simulation.scanner import Protocol
from shoulderkit.stats.overlap import overlap
from shoulderkit.structures import BONES, CUFF, MUSCLES

TARGETS = {"true": 1.5, "predicted": 3.0}  # percentage points of fat
VOXEL_MM, BENT_MM = 1.0, 4.0


def patients(data: Path, cases: int):
    """Each one's scan, true masks and percentages of fat."""
    rng = np.random.default_rng(2025)
    atlas = MuscleAtlas(data / "anatomy" / "train" / "open3dmodel")
    fats = {muscle: rng.permutation(np.linspace(0, MOST_FAT, cases)) for muscle in MUSCLES}
    ranges = np.geomspace(0.5, 4, cases), np.linspace(5, 50, cases), np.geomspace(VOXEL_MM, 3, cases)
    for number, (streak, noise, thickness) in enumerate(zip(*map(rng.permutation, ranges), strict=True)):
        protocol = Protocol(thickness, VOXEL_MM, rng.uniform(0.25, 0.7), rng.uniform(0, 0.6), noise)
        anatomy = atlas.pose(rng, abs(rng.normal(0, 15)))
        fat, torn = {muscle: fats[muscle][number] for muscle in MUSCLES}, () if number % 3 else ("supraspinatus",)
        yield scan_muscle(anatomy, protocol, rng, fat, streak, VOXEL_MM, BENT_MM, torn)


def measured_fat(scan: Scan, mask) -> dict[str, float]:
    """NaN where it is absent."""
    numbers = {}
    for task in ("deltoid", "cuff"):
        numbers |= TASKS[task].measure(scan, mask).shoulders["right"].measurements
    names = {"deltoid": "fatty_infiltration"} | {muscle: f"{muscle}_fatty_infiltration" for muscle in CUFF}
    return {muscle: numbers[name].value if name in numbers else np.nan for muscle, name in names.items()}


def main(data: Path, cases: int, model: Path | None) -> None:
    rows, network = defaultdict(list), load_model("deltoid", model)
    for volume, truth, known in patients(data, cases):
        scan, bones = Scan(volume), truth.only([f"{bone}_right" for bone in BONES])
        predicted = find_muscles(scan, bones, network).segmentation
        fats = [measured_fat(scan, mask) for mask in (truth, predicted)]
        for muscle in MUSCLES:
            dice = overlap(predicted.segments.get(f"{muscle}_right"), truth.segments[f"{muscle}_right"])["dice"]
            rows[muscle].append(row := [dice, *(fat[muscle] - known[muscle] for fat in fats)])
            print(f"{muscle}, {known[muscle]:.0f}% fat: Dice {row[0]:.3f}, fat {row[1]:+.1f} and {row[2]:+.1f}")
    headings = [f"fat, {kind} mask: within {target:g} points; worst" for kind, target in TARGETS.items()]
    print("\n| | Dice: median, least |", " | ".join(headings), "|\n|---|---|---|---|")
    for muscle, table in rows.items():
        dices, *errors = np.abs(np.transpose(table))
        cells = [
            f"{np.sum(sizes <= target)} of {cases}; {np.nanmax(sizes):.1f}"
            for sizes, target in zip(errors, TARGETS.values(), strict=True)
        ]
        print(f"| {muscle} | {np.median(dices):.3f}, {dices.min():.3f} |", " | ".join(cells), "|")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--cases", type=int, default=9)
    parser.add_argument("--model", type=Path, help="a muscle model's folder; default: the shipped one")
    main(**vars(parser.parse_args()))
