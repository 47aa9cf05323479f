"""ArthroNet+ apart from the bone networks, as Markdown: on simulated crops, and on the labelled real masks.

python benchmarks/stage_network.py DATA [--crops 300] [--only simulated,real] [--model DIR] [--split validation]
"""

import argparse
from contextlib import suppress
from pathlib import Path

import numpy as np
from bones_patients import unseen_atlas
from stage_geometry import table
from stage_scans import GRADE_COLUMNS, GRADES, atlas_of, grade_cells

from shoulderkit.cases import read_cases
from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.masks import read_mask
from shoulderkit.imaging.read import read_scan
from shoulderkit.networks.architecture import HEADS
from shoulderkit.pipelines.options import Options
from shoulderkit.pipelines.stage.measure import stage_scan
from shoulderkit.pipelines.stage.predict import NETWORK
from shoulderkit.pipelines.stage.training.simulation import HealthyJoint, simulate
from shoulderkit.runtime.inference import classify
from shoulderkit.runtime.models import load_model
from shoulderkit.stats.classification import classification_scores

LABELS = Path(__file__).resolve().parents[1] / "Resources" / "labels" / "bones.csv"


def simulated(data: Path, count: int, model: Path | None, split: str) -> None:
    """Training's own simulation, on bones that it never saw. Sizes run right up to the grades' limits."""
    network, rng = load_model("stage", model).networks[NETWORK], np.random.default_rng(11)
    atlas = atlas_of(data, split) if split == "test" else unseen_atlas(data, split)
    joints = list(filter(None, (HealthyJoint.of(atlas.pose(rng, raised)) for raised in (0, 5, 10, 20, 30, 140))))
    crops = [simulate([joints], network.architecture, rng) for _ in range(count)]
    found = [classify(network, graded.crop) for graded in crops]
    rows = []
    for head in GRADES:
        answers = [max(own[head], key=own[head].get) for own in found]
        scores = classification_scores([graded.grades[head] for graded in crops], answers, HEADS[head])
        accuracy = "{:.2f} ({:.2f} to {:.2f})".format(scores["accuracy"], *scores["interval"])
        rows.append([f"`{head}`", accuracy, f"{scores['macro_f1']:.2f}", str(scores["confusion"])])
    table([f"{count} crops", "accuracy (95%)", "macro F1", "confusion, the truth in rows"], rows)


def real(labels: Path, model: Path | None) -> None:
    rows = []
    for case in read_cases(labels):
        if case.name.startswith(("kbp", "not_")):
            continue
        scan = read_scan(case.path("scan"))
        if scan.volume.grid.spacing.max() < 3.1:  # thicker slices get no grade
            with suppress(RefusedInput):
                result = stage_scan(scan, read_mask(case.path("mask"), scan.volume.grid), Options(model=model))
                rows += [[case.name, side, *grade_cells(own)] for side, own in result.shoulders.items()]
    table(["scan", "side", *GRADE_COLUMNS], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--crops", type=int, default=300)
    parser.add_argument("--only", default="simulated,real")
    parser.add_argument("--model", type=Path)
    parser.add_argument("--split", choices=["test", "validation"], default="test")
    options = parser.parse_args()
    if "simulated" in options.only:
        simulated(options.data, options.crops, options.model, options.split)
    if "real" in options.only:
        real(LABELS, options.model)


if __name__ == "__main__":
    main()
