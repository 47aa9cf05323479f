"""Scoring a model's masks against a table's.

Each structure of the reference gets Dice, Jaccard, precision, recall, and the mean, 95th-percentile and largest surface
distance in millimetres. A patient's shoulders and scans are averaged first. A missed structure or a refused case has
Dice 0. `--compare` adds the paired difference from another tool, with a 95% bootstrap interval and Wilcoxon's
signed-rank test, from six patients up.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

from shoulderkit.cases import Case
from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.meshing import mask_surface
from shoulderkit.imaging.scan import Scan
from shoulderkit.imaging.segmentation import Segmentation
from shoulderkit.pipelines import TASKS
from shoulderkit.pipelines.references import scan_of
from shoulderkit.pipelines.task import Task
from shoulderkit.progress import Progress
from shoulderkit.runtime.models import Model
from shoulderkit.stats.overlap import overlap, surface_distances
from shoulderkit.structures import STRUCTURES, split_name
from shoulderkit.training.evaluation import BaseEvaluation

METRICS = ("dice", "jaccard", "precision", "recall", "mean_distance", "distance_95", "hausdorff")
_FEWEST_PAIRS = 6  # with fewer, a two-sided signed-rank test cannot reach p < 0.05
_OURS = "shoulderkit"
Row = dict[str, Any]
MaskReader = Callable[[Case, str, Scan], Segmentation]  # one column's masks, on the scan's grid
Segmenter = Callable[[Case, Scan], Segmentation]


@dataclass(frozen=True)
class Evaluation(BaseEvaluation):
    """The content of evaluation.json. A patient's shoulders and scans are averaged before any statistic."""

    model: dict[str, str]
    rows: list[Row]  # one for each case, tool and structure of the reference
    refused: dict[str, str]  # cases that the model refused; their structures score 0
    false_shoulders: list[str]  # cases without a shoulder in which the model found one
    summary: dict[str, dict[str, dict[str, Row]]]  # by tool, structure and metric
    comparison: dict[str, dict[str, Row]]  # ours minus the other tool's, by structure and metric

    def __str__(self) -> str:
        lines = ["Medians over patients; distances in mm.", f"{'':<24}{'n':>4}" + "".join(f"{m:>15}" for m in METRICS)]
        for tool, structures in self.summary.items():
            for structure, figures in structures.items():
                cells = "".join(f"{figures[m]['median']:>15.3f}" if m in figures else f"{'-':>15}" for m in METRICS)
                lines.append(f"{tool + ' ' + structure:<24}{figures['dice']['n']:>4}{cells}")
        for structure, figures in self.comparison.items():
            dice = figures["dice"]
            test = dice["reason"] if dice["p"] is None else f"signed-rank p = {dice['p']:.3g}"
            lines.append(f"{structure}: Dice differs by {dice['mean_difference']:+.3f} on average ({test})")
        lines += [f"Case {name} was refused: {reason}" for name, reason in self.refused.items()]
        lines += [f"Case {name} has no shoulder, but one was found." for name in self.false_shoulders]
        return "\n".join(lines + self.remarks())


def score_masks(
    chosen: Sequence[Case],
    model: Model,
    other: str | None,
    progress: Progress,
    read: MaskReader,
    predict: Segmenter,
    task: Task = TASKS["segment"],
) -> Evaluation:
    """Against the column `mask`, and beside the masks in the column `other`."""
    rows, refused, false_shoulders = [], {}, []
    for number, case in enumerate(chosen):
        progress(number / len(chosen), f"Case {number + 1} of {len(chosen)}")
        scan = scan_of(case, task)
        grid = scan.volume.grid
        reference = read(case, "mask", scan)
        tools = {other: read(case, other, scan)} if other else {}
        try:
            ours = predict(case, scan)
        except RefusedInput as refusal:
            ours, refused[case.name] = Segmentation(grid, {}), str(refusal)
        if ours.segments and not reference.segments:
            false_shoulders.append(case.name)
        rows += _score(case, {_OURS: ours} | tools, reference)

    means = _patient_means(rows)
    summary: dict[str, dict[str, dict[str, Row]]] = {}
    comparison: dict[str, dict[str, Row]] = {}
    for (tool, structure, metric), values in means.items():
        summary.setdefault(tool, {}).setdefault(structure, {})[metric] = _describe(list(values.values()))
        if tool == other and (paired := means.get((_OURS, structure, metric), {}).keys() & values.keys()):
            differences = [means[_OURS, structure, metric][patient] - values[patient] for patient in sorted(paired)]
            comparison.setdefault(structure, {})[metric] = compare_pairs(np.array(differences))
    return Evaluation(model.identity, rows, refused, false_shoulders, summary, comparison)


def _score(case: Case, tools: dict[str, Segmentation], reference: Segmentation) -> list[Row]:
    rows = []
    for name, truth in reference.segments.items():
        if case.side and not name.endswith(case.side):
            continue
        surface = mask_surface(reference.volume(name))
        for tool, masks in tools.items():
            scores = dict.fromkeys(METRICS) | overlap(masks.segments.get(name), truth)
            if name in masks.segments:
                scores |= surface_distances(mask_surface(masks.volume(name)), surface)
            rows.append({"case": case.name, "patient": case.patient, "tool": tool, "segment": name, **scores})
    return rows


def _patient_means(rows: list[Row]) -> dict[tuple[str, str, str], dict[str, float]]:
    grouped: dict[tuple[str, str, str], dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for structure in STRUCTURES:
        for row in rows:
            for metric in METRICS:
                if split_name(row["segment"])[0] == structure and row[metric] is not None:
                    grouped[row["tool"], structure, metric][row["patient"]].append(row[metric])
    return {
        key: {patient: float(np.mean(values)) for patient, values in patients.items()}
        for key, patients in grouped.items()
    }


def _describe(values: list[float]) -> Row:
    low, median, high = np.percentile(values, [5, 50, 95]).tolist()
    return {"n": len(values), "mean": float(np.mean(values)), "median": median, "p5": low, "p95": high}


def compare_pairs(differences: np.ndarray) -> Row:
    """The mean difference with its 95% bootstrap interval, and Wilcoxon's two-sided signed-rank test."""
    figures: Row = {"n": len(differences), "mean_difference": float(differences.mean()), "interval": None, "p": None}
    if len(differences) < _FEWEST_PAIRS:
        return figures | {"reason": "too few patients for a test"}
    if not differences.round(9).any():
        return figures | {"reason": "the two tools score the same"}
    if np.ptp(differences.round(9)):  # equal differences would give an interval of no width
        resampled = stats.bootstrap([differences], np.mean, method="percentile", rng=np.random.default_rng(0))
        figures["interval"] = [float(end) for end in resampled.confidence_interval]
    return figures | {"p": float(stats.wilcoxon(differences.round(9)).pvalue)}
