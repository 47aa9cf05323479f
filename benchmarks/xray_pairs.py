"""Two real AP radiographs joined into one picture: are both measured, and which does each `--side` give?

python benchmarks/xray_pairs.py DATA [--split test] [--count 12]
"""

import argparse
from collections import Counter, defaultdict
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps
from stage_geometry import table
from xray_real import read

from shoulderkit.pipelines.options import Options
from shoulderkit.structures import SIDES, other_side

HEIGHT = 400
OUTCOMES = ("its own joint", "refused", "no angle", "the other joint", "both", "only one")


def as_right_shoulder(file: Path) -> tuple[np.ndarray, int] | None:
    """The picture with the arm on its left, and the column a little medial of the glenoid; None if it has no angle."""
    picture = Image.open(file).convert("L")
    picture = ImageOps.scale(picture, HEIGHT / picture.height)
    result = read(picture, Options())
    if isinstance(result, str) or "critical_shoulder_angle" not in result.shoulders["unknown"].measurements:
        print(f"{file.stem} has no angle by itself, and is left out.")
        return None
    points = result.shoulders["unknown"].landmarks
    glenoid, acromion = points["glenoid_inferior"][0], points["acromion_lateral"][0]
    if acromion > glenoid:
        picture, glenoid, acromion = ImageOps.mirror(picture), picture.width - glenoid, picture.width - acromion
    return np.asarray(picture), round(2 * glenoid - acromion)


def main(files: list[Path], count: int) -> None:
    counts = defaultdict(Counter)
    pictures = list(islice(filter(None, map(as_right_shoulder, files)), 2 * count))
    for (right, right_end), (left, left_end) in zip(pictures[::2], pictures[1::2], strict=True):
        layouts = {
            "whole films": {"right": right, "left": left[:, ::-1]},
            "cropped to the joints": {"right": right[:, :right_end], "left": left[:, :left_end][:, ::-1]},
            "arm to arm": {"left": left[:, ::-1], "right": right},
        }
        for layout, halves in layouts.items():
            first_side, first = next(iter(halves.items()))
            result = read(Image.fromarray(np.hstack(list(halves.values()))), Options())
            points = [] if isinstance(result, str) else [own.landmarks for own in result.shoulders.values()]
            places = {own["glenoid_inferior"][0] < first.shape[1] for own in points if "acromion_lateral" in own}
            counts[f"{layout}, no side"][("refused", "only one", "both")[len(places)]] += 1
            for side in SIDES:
                result = read(Image.fromarray(np.hstack(list(halves.values()))), Options(side=side))
                if isinstance(result, str):
                    outcome = "refused"
                elif "critical_shoulder_angle" not in (shoulder := result.shoulders[side]).measurements:
                    outcome = "no angle"
                else:
                    in_first = shoulder.landmarks["glenoid_inferior"][0] < first.shape[1]
                    measured = first_side if in_first else other_side(first_side)
                    outcome = "its own joint" if measured == side else "the other joint"
                counts[layout][outcome] += 1
    table(["layout", *OUTCOMES], [[layout, *(count[name] for name in OUTCOMES)] for layout, count in counts.items()])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", default="test")
    parser.add_argument("--count", type=int, default=12, help="of pairs")
    arguments = parser.parse_args()
    main(sorted(arguments.data.glob(f"xray/{arguments.split}/ap/*.jpg")), arguments.count)
