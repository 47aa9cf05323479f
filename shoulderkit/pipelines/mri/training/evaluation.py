"""`shoulderkit evaluate mri`.

It gives overlap and surface distances on the 1 mm grid, the scapula's MPTS without cut faces, and the error of each
measurement, withheld or not.
"""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from shoulderkit.anatomy.vectors import Unmeasurable
from shoulderkit.cases import Case
from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.masks import on_grid
from shoulderkit.imaging.scan import Scan
from shoulderkit.imaging.segmentation import Segmentation
from shoulderkit.pipelines import TASKS
from shoulderkit.pipelines.mask_evaluation import Evaluation, score_masks
from shoulderkit.pipelines.mri.definitions import MEASUREMENTS
from shoulderkit.pipelines.mri.grids import resolved_grid
from shoulderkit.pipelines.mri.measure import measure_mri, mri_scan
from shoulderkit.pipelines.mri.registration import distances_between
from shoulderkit.pipelines.options import Options
from shoulderkit.pipelines.prediction import Prediction
from shoulderkit.pipelines.references import naming, read_bones
from shoulderkit.progress import Progress
from shoulderkit.runtime.models import Model

MPTS = "scapula_mpts"


@dataclass(frozen=True)
class MriEvaluation(Evaluation):
    """With the errors of the measurements, ours minus the reference's, and the scapula's MPTS without its cut faces."""

    errors: list[dict[str, Any]] = field(default_factory=list)  # one for each shoulder
    error_summary: dict[str, dict[str, float]] = field(default_factory=dict)  # over patients

    def __str__(self) -> str:
        lines = [super().__str__(), "", f"{'Error':<28}{'n':>4}{'mean':>12}{'mean size':>12}{'largest':>12}"]
        for name, summary in self.error_summary.items():
            lines.append(
                f"{name:<28}{summary['n']:>4}"
                + "".join(f"{summary[k]:>12.2f}" for k in ("mean", "absolute", "largest"))
            )
        return "\n".join(lines)


def score(chosen: Sequence[Case], model: Model, other: str | None, device: str, progress: Progress) -> MriEvaluation:
    errors: list[dict[str, Any]] = []
    references: dict[str, Segmentation] = {}

    def read(case: Case, column: str, scan: Scan) -> Segmentation:
        references[column] = _read(case, column, scan)
        return references[column]

    def predict(case: Case, scan: Scan) -> Segmentation:
        predicted = mri_scan(scan, None, Options(case.side, device, model.folder)).segmentation
        assert predicted
        with suppress(RefusedInput):  # the reference has no scapula to measure
            for side, by_name in measurement_errors(scan, predicted, references["mask"]).items():
                errors.append({"case": case.name, "patient": case.patient, "side": side, **by_name})
        return predicted

    masks = score_masks(chosen, model, other, progress, read, predict, TASKS["mri"])
    return MriEvaluation(**vars(masks), errors=errors, error_summary=summarise(errors))


def _read(case: Case, column: str, scan: Scan) -> Segmentation:
    """On the super-resolved grid. With a 3D series, the reference was drawn on that."""
    grid, drawn_on, matrix = resolved_grid(scan), scan, np.eye(4)
    if "thin" in case.cells and column == "mask":
        from shoulderkit.pipelines.mri.training.pairs import read_thin

        with naming(case):
            thin = read_thin(case, scan)
        assert thin
        drawn_on, matrix = Scan(thin[0]), thin[1]
    bones = read_bones(case, column, drawn_on, on_scan=False, task=TASKS["mri"])
    moved = Segmentation(bones.grid.transformed(matrix), bones.segments)
    segments = {name: on_grid(moved, name, grid) for name in bones.segments if not name.startswith("clavicle")}
    return Segmentation(grid, {name: segment for name, segment in segments.items() if segment.mask.size})


def measurement_errors(scan: Scan, predicted: Segmentation, truth: Segmentation) -> dict[str, dict[str, float]]:
    """By side, for whatever can be measured on both."""
    (ours, joints), (theirs, true_joints) = (measure_mri(scan, Prediction(m), Options()) for m in (predicted, truth))
    errors = {}
    for side in joints.keys() & true_joints.keys():
        a, b = ours.shoulders[side].measurements, theirs.shoulders[side].measurements
        errors[side] = {name: round(a[name].value - b[name].value, 2) for name in a if name in b}
        with suppress(Unmeasurable):
            errors[side][MPTS] = distances_between(joints[side].scapula, predicted.grid, true_joints[side].scapula).mean
    return errors


def summarise(errors: Sequence[dict[str, Any]]) -> dict[str, dict[str, float]]:
    summary = {}
    for name in (MPTS, *MEASUREMENTS):
        patients = defaultdict(list)
        for row in errors:
            if name in row:
                patients[row["patient"]].append(row[name])
        if patients:
            summary[name] = {
                "n": len(patients),
                "mean": float(np.mean([np.mean(values) for values in patients.values()])),
                "absolute": float(np.mean([np.abs(values).mean() for values in patients.values()])),
                "largest": float(max(np.abs(values).max() for values in patients.values())),
            }
    return summary
