"""The real radiographs that training held out, as Markdown: views, other parts, prostheses, stretch and deposits.

python benchmarks/xray_held_out.py DATA [--model DIR] [--test]

With `--test`, the stretch and the deposits are put into the test split's AP views instead.
"""

import argparse
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
from PIL import Image
from stage_geometry import table
from xray_real import read

from shoulderkit.cases import read_cases
from shoulderkit.pipelines import TRAINED_TASKS
from shoulderkit.pipelines.options import Options
from shoulderkit.pipelines.xray.definitions import IMPLANT, STRETCHED
from shoulderkit.pipelines.xray.training.exposure import with_deposit
from shoulderkit.pipelines.xray.training.labels import conditions_of, is_ct, view_of

LABELS = Path(__file__).resolve().parents[1] / "Resources" / "radiograph_labels" / "xray.csv"
OUTCOMES = ("an angle", "an implant", "no angle", "refused: no joint", "refused: axillary", "refused: Y")
STRETCHES = {"as it is": (1, 1), "25% too wide": (1.25, 1), "25% too tall": (1, 1.25)}


def outcome(result) -> str:
    if isinstance(result, str):
        return OUTCOMES[4 if "axillary" in result else 5 if "scapular Y" in result else 3]
    shoulder = result.shoulders["unknown"]
    return OUTCOMES[0 if "critical_shoulder_angle" in shoulder.measurements else 1 if shoulder.has_flag(IMPLANT) else 2]


def stretches(pictures: list[Image.Image], options: Options) -> None:
    rows = []
    for name, factors in STRETCHES.items():
        results = [read(own.resize(np.multiply(own.size, factors).astype(int).tolist()), options) for own in pictures]
        measured = [result.shoulders["unknown"] for result in results if outcome(result) == OUTCOMES[0]]
        rows.append([name, len(pictures), len(measured), sum(shoulder.has_flag(STRETCHED) for shoulder in measured)])
    table(["AP views", "pictures", "given an angle", "flagged as stretched"], rows)


def deposits(pictures: list[Image.Image], options: Options) -> None:
    """Drawn as in training, which flatters the network."""
    moves = []
    for number, picture in enumerate(pictures):
        if outcome(before := read(picture, options)) != OUTCOMES[0]:
            continue
        points = {name: np.array(point) for name, point in before.shoulders["unknown"].landmarks.items()}
        if "humeral_head_top" not in points:
            continue
        centre, top = points["humeral_head_center"], points["humeral_head_top"]
        radius, side = float(np.linalg.norm(top - centre)), max(picture.size)
        way = 1 if points["acromion_lateral"][0] > points["glenoid_inferior"][0] else -1
        grey = np.asarray(picture.crop((0, 0, side, side)), np.float32)[:, ::way] / 255
        place = centre if way > 0 else np.array([side - 1 - centre[0], centre[1]])
        grey = with_deposit(grey, place, radius, np.random.default_rng(number))[:, ::way]
        after = read(Image.fromarray((255 * grey.clip(0, 1)).astype(np.uint8)).crop((0, 0, *picture.size)), options)
        if not isinstance(after, str) and (moved := after.shoulders["unknown"].landmarks.get("humeral_head_top")):
            moves.append(100 * abs(np.linalg.norm(moved - centre) / radius - 1))
    row = [len(moves), f"{np.median(moves):.1f}", sum(move > 5 for move in moves)]
    table(["with a drawn deposit and a head's top", "its median rise or fall, % of the radius", "over 5%"], [row])


def main(data: Path, model: Path | None, test: bool) -> None:
    options, counts, plain = Options(model=model), defaultdict(Counter), []
    for case in read_cases(LABELS, TRAINED_TASKS["xray"].training_columns):
        if case.cells["split"] != "validation" or is_ct(case):
            continue
        picture = Image.open(data / case.cells["scan"].partition("/data/")[2]).convert("L")
        kind = " ".join([view_of(case), *conditions_of(case)])
        counts[kind][outcome(read(picture, options))] += 1
        if kind == "ap":
            plain.append(picture)
        for turn in (90, 180, 270) if kind == "none" else ():
            counts["none, turned three ways"][outcome(read(picture.rotate(turn, expand=True), options))] += 1
    table(["held out", *OUTCOMES], [[kind, *(count[name] for name in OUTCOMES)] for kind, count in counts.items()])
    if test:
        plain = [Image.open(file).convert("L") for file in sorted(data.glob("xray/test/ap/*.jpg"))]
    stretches(plain, options)
    deposits(plain, options)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", type=Path)
    parser.add_argument("--test", action="store_true")
    main(**vars(parser.parse_args()))
