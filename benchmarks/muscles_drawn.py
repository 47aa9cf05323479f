"""The muscles against outlines drawn from blank on single slices: python benchmarks/muscles_drawn.py DATA

A muscle's Dice pools the slices of one shoulder. Bone is left out of both outlines.
"""

import argparse
import json
from collections import defaultdict
from itertools import groupby
from pathlib import Path

import numpy as np
from correct_bone_labels import LABELS
from PIL import Image, ImageDraw

from shoulderkit.imaging.masks import read_mask
from shoulderkit.imaging.read import read_scan
from shoulderkit.imaging.resample import resample
from shoulderkit.imaging.segmentation import Segmentation
from shoulderkit.imaging.volume import Grid
from shoulderkit.pipelines.muscles.predict import with_muscles
from shoulderkit.pipelines.options import Options
from shoulderkit.structures import BONES, MUSCLES

PIXELS, PIXEL_MM = 540, 1 / 3


def plane_of(drawing: dict) -> Grid:
    right, down, affine = np.array(drawing["right"]), np.array(drawing["down"]), np.eye(4)
    affine[:3] = np.column_stack([np.cross(right, down), down * PIXEL_MM, right * PIXEL_MM, drawing["origin"]])
    return Grid((1, PIXELS, PIXELS), affine)


def filled(polygons: list[list[list[int]]]) -> np.ndarray:
    picture = Image.new("1", (PIXELS, PIXELS))
    for polygon in polygons:
        ImageDraw.Draw(picture).polygon([tuple(corner) for corner in polygon], fill=1)
    return np.array(picture)


def section(mask: Segmentation, name: str, plane: Grid) -> np.ndarray:
    if name not in mask.segments:
        return np.zeros(plane.shape[1:], bool)
    return resample(mask.padded(name), plane, average=False)[0] >= 0.5


def dices(mask: Segmentation, drawings: list[dict]) -> dict[str, float]:
    """Of the muscles that are drawn on any of one shoulder's slices."""
    side, counts = drawings[0]["side"], defaultdict(lambda: np.zeros(2))
    drawn_muscles = {muscle for drawing in drawings for muscle, _ in drawing["outlines"]}
    for drawing in drawings:
        plane = plane_of(drawing)
        soft = ~np.any([section(mask, f"{bone}_{side}", plane) for bone in BONES], axis=0)
        for muscle in drawn_muscles:
            drawn = soft & filled([polygon for name, polygon in drawing["outlines"] if name == muscle])
            predicted = soft & section(mask, f"{muscle}_{side}", plane)
            counts[muscle] += 2 * np.sum(drawn & predicted), drawn.sum() + predicted.sum()
    return {muscle: shared / total for muscle, (shared, total) in counts.items()}


def main(data: Path, outlines: Path, masks: Path | None, model: Path | None) -> None:
    print("| | slices |", " | ".join(MUSCLES), "|\n" + "|---" * (len(MUSCLES) + 2) + "|")
    for (case, side), group in groupby(json.loads(outlines.read_bytes()), lambda entry: (entry["scan"], entry["side"])):
        drawings, scan = list(group), read_scan(data / "ct" / case / "ct.nii.gz")
        bones = masks and read_mask(masks / f"{case.replace('/', '_')}.seg.nrrd", scan.volume.grid)
        scores = dices(with_muscles(scan, bones, MUSCLES, Options(side, model=model)).segmentation, drawings)
        cells = [f"{scores[muscle]:.3f}" if muscle in scores else "" for muscle in MUSCLES]
        print(f"| {Path(case).name}, {side} | {len(drawings)} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--outlines", type=Path, default=LABELS / "muscle_outlines.json")
    parser.add_argument("--masks", type=Path, help="a folder of <split>_<case>.seg.nrrd, to save finding the bones")
    parser.add_argument("--model", type=Path, help="a muscle model's folder; default: the shipped one")
    main(**vars(parser.parse_args()))
