"""The muscles' outlines against the check points of the real test scans: python benchmarks/muscles_real.py DATA"""

import argparse
import json
from collections import Counter
from pathlib import Path

from bones_real import segments_at

from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.masks import read_mask
from shoulderkit.imaging.read import read_scan
from shoulderkit.imaging.segmentation import Segmentation
from shoulderkit.pipelines.muscles.predict import with_muscles
from shoulderkit.pipelines.options import Options
from shoulderkit.structures import MUSCLES, SIDES, is_kind


def check_points(mask: Segmentation, folder: Path):
    """For each point: its group, whether it lies in the right muscle or rightly in none, and a description."""
    for file in sorted(folder.glob("*points.json")):
        for point in json.loads(file.read_bytes()):
            # In points.json, a point in the cuff is `other`, and is named after its muscle.
            # The infraspinatus is defined to include teres minor.
            words = (point["structure"].replace("teres_minor", "infraspinatus"), point["name"])
            muscles = [word for word in words if word in MUSCLES][:1]
            within = [name for name in segments_at(mask, point["lps"]) if is_kind(name, "muscle")]
            description = f"{point['side']} {point['structure']} ({point['name']}) in {' '.join(within) or 'none'}"
            group = f"{file.name}, {muscles[0] if muscles else 'in no muscle'}"
            yield group, within == [f"{muscle}_{point['side']}" for muscle in muscles], description


def volumes(mask: Segmentation, muscle: str) -> str:
    names = [f"{muscle}_{side}" for side in SIDES]
    return " / ".join(f"{mask.millilitres(name):.0f}" if name in mask.segments else "–" for name in names)


def main(data: Path, masks: Path | None, model: Path | None) -> None:
    print("| ml, right / left |", " | ".join(MUSCLES), "| wrong points |\n" + "|---" * (len(MUSCLES) + 2) + "|")
    right, counted = Counter(), Counter()
    for folder in sorted((data / "ct" / "test").iterdir()):
        scan, stored = read_scan(folder / "ct.nii.gz"), masks and masks / f"test_{folder.name}.seg.nrrd"
        bones = read_mask(stored, scan.volume.grid) if stored and stored.exists() else None
        try:
            mask = with_muscles(scan, bones, MUSCLES, Options(model=model)).segmentation
        except RefusedInput as refusal:
            print(f"| {folder.name} | refused: {refusal} |")
            continue
        points = list(check_points(mask, folder))
        counted.update(group for group, *_ in points)
        right.update(group for group, is_right, _ in points if is_right)
        wrong = "; ".join(description for _, is_right, description in points if not is_right)
        print(f"| {folder.name} |", " | ".join(volumes(mask, muscle) for muscle in MUSCLES), f"| {wrong} |", flush=True)
    print("", *(f"{group}: {right[group]} of {count}" for group, count in sorted(counted.items())), sep="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--masks", type=Path, help="a folder of test_<case>.seg.nrrd, to save finding the bones")
    parser.add_argument("--model", type=Path, help="a muscle model's folder; default: the shipped one")
    main(**vars(parser.parse_args()))
