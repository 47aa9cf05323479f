"""`evaluate xray`: the model's measurements against a reader's, with the reader's repeats.

For each measurement, evaluation.json holds the RMSE, the mean absolute error, the bias with its interval, the 95%
limits of agreement, Pearson's r, and ICC(2,1), (1,1) and (3,1) with intervals: for all views, and for true AP views
alone. It also gives the reader's own repeatability, Dice where there are masks, and each refusal. Each picture is one
case, and the intervals count a patient's pictures as one.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shoulderkit.cases import Case
from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.radiograph import Radiograph, pixel_size
from shoulderkit.pipelines.options import Options
from shoulderkit.pipelines.xray.angles import measure
from shoulderkit.pipelines.xray.definitions import MEASUREMENTS, ROTATED, VIEW_UNKNOWN
from shoulderkit.pipelines.xray.measure import xray_scan
from shoulderkit.pipelines.xray.training.labels import is_ct, labels_of, read_film, view_of
from shoulderkit.pipelines.xray.training.readings import SHORT, readings_of
from shoulderkit.progress import Progress
from shoulderkit.report.charts import Chart, chart
from shoulderkit.report.markup import render
from shoulderkit.runtime.models import Model
from shoulderkit.stats.agreement import Row, agreement, repeatability
from shoulderkit.stats.overlap import overlap
from shoulderkit.training.evaluation import BaseEvaluation

_OURS = "shoulderkit"
_COLUMNS = ("measurement", "n", "RMSE", "MAE", "bias", "95% limits", "ICC(2,1)", "r")


@dataclass(frozen=True)
class Evaluation(BaseEvaluation):
    """The content of evaluation.json. Each picture is one case, and its reference is the mean of its readings."""

    models: dict[str, dict[str, str]]
    rows: list[Row]  # one for each case and measurement that has a reading
    agreement: dict[str, dict[str, Row]]  # by tool, then measurement
    true_ap: dict[str, Row]  # ours again, without the views that were flagged as rotated
    reader: dict[str, Row]  # the repeatability of the readings, by measurement
    dice: dict[str, Row]  # by structure, where the table has masks
    refused: dict[str, str]
    false_shoulders: list[str]  # cases of another view or part that were not refused

    def _tables(self) -> dict[str, tuple[Sequence[str], list[list[object]]]]:
        groups = {f"{tool} minus the reader": summaries for tool, summaries in self.agreement.items()}
        if any(0 < summary["n"] < self.agreement[_OURS][name]["n"] for name, summary in self.true_ap.items()):
            groups["True AP views alone"] = self.true_ap
        tables: dict[str, tuple[Sequence[str], list[list[object]]]] = {
            title: (_COLUMNS, [_cells(name, row) for name, row in summaries.items()])
            for title, summaries in groups.items()
        }
        tables["The reader's repeats"] = (
            ("measurement", "n", "readings", "SD within a case", "ICC(1,1)"),
            [
                [
                    MEASUREMENTS[name].label,
                    summary["n"],
                    summary["readings"],
                    f"{summary['sd']:.3g}",
                    _icc(summary, "ICC(1,1)"),
                ]
                for name, summary in self.reader.items()
            ],
        )
        rows: list[list[object]] = [
            [name, summary["n"], f"{summary['mean']:.3f}"] for name, summary in self.dice.items()
        ]
        tables["Masks"] = ("structure", "n", "mean Dice"), rows
        return {title: content for title, content in tables.items() if content[1]}

    def _remarks(self) -> list[str]:
        absent = [row for row in self.rows if row[_OURS] is None and row["case"] not in self.refused]
        return [
            *self.remarks(),
            *(f"Case {name} was refused: {reason}" for name, reason in self.refused.items()),
            *(
                f"Case {row['case']} has no {MEASUREMENTS[row['measurement']].label.lower()}: {row['missing']}."
                for row in absent
            ),
            *(f"Case {name} shows no joint in an AP view, but one was found." for name in self.false_shoulders),
        ]

    def __str__(self) -> str:
        lines = []
        for title, (columns, rows) in self._tables().items():
            cells = [["-" if cell is None else str(cell) for cell in row] for row in (columns, *rows)]
            widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
            lines += [title, *("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)]
        return "\n".join(lines + self._remarks())

    def html(self) -> str:
        plots = [self._plot(name, summary) for name, summary in self.agreement[_OURS].items() if summary["n"]]
        template = "pipelines/xray/training/evaluation.html"
        return render(template, tables=self._tables(), plots=plots, remarks=self._remarks())

    def _plot(self, name: str, summary: Row) -> Chart:
        caption = f"{MEASUREMENTS[name].label}, with the bias and the 95% limits of agreement"
        with chart(caption=caption) as drawn:
            for rotated, label, fill in ((False, "true AP", "C0"), (True, "rotated", "none")):
                rows = [row for row in self.rows if row["measurement"] == name and row["rotated"] == rotated]
                if len(pairs := _pairs(rows, _OURS)):
                    drawn.axes.plot(pairs.mean(axis=1), pairs[:, 0] - pairs[:, 1], "oC0", mfc=fill, ms=4, label=label)
            drawn.axes.axhline(summary["bias"], color="black", linewidth=1)
            for limit in summary["limits"] or ():
                drawn.axes.axhline(limit, color="grey", linewidth=1, linestyle="--")
            drawn.axes.set(xlabel="Mean of the two", ylabel="Automatic minus the reader")
            drawn.axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
        return drawn


def _icc(row: Row, form: str) -> str | None:
    if not row["icc"]:
        return None
    icc = row["icc"][form]
    return f"{icc['value']:.2f}" + (" ({:.2f} to {:.2f})".format(*icc["interval"]) if icc["interval"] else "")


def _cells(name: str, row: Row) -> list[object]:
    digits = 2 if MEASUREMENTS[name].unit else 3
    errors = [
        None if row[key] is None else f"{row[key]:z.{digits}f}" for key in ("rmse", "mean_absolute_error", "bias")
    ]
    limits = " to ".join(f"{end:z.{digits}f}" for end in row["limits"]) if row["limits"] else None
    correlation = None if row["pearson_r"] is None else f"{row['pearson_r']:.2f}"
    return [MEASUREMENTS[name].label, row["n"], *errors, limits, _icc(row, "ICC(2,1)"), correlation]


def _pairs(rows: list[Row], tool: str) -> np.ndarray:
    return np.reshape([(row[tool], np.mean(row["readings"])) for row in rows if row[tool] is not None], (-1, 2))


def score(chosen: Sequence[Case], model: Model, other: str | None, device: str, progress: Progress) -> Evaluation:
    """Compare with the columns of readings or, for a case without any, with its landmarks and masks."""
    if other in ("case", "measurement", "readings", "rotated", "missing", _OURS):
        raise RefusedInput(f"The other tool's columns need another prefix than {other}.")
    rows, dice, false_shoulders = list[Row](), defaultdict[str, list](list), list[str]()
    refused, models = dict[str, str](), dict[str, dict[str, str]]()
    cases = [(case, readings_of(case)) for case in chosen if not is_ct(case)]
    for number, (case, readings) in enumerate(cases):
        progress(number / len(cases), f"Case {number + 1} of {len(cases)}")
        scan, is_ap = read_film(case), view_of(case) == "ap"
        points, masks = labels_of(case, scan)
        try:
            result = xray_scan(scan, None, Options(case.side, device, model.folder), both=False)
        except RefusedInput as refusal:
            result = None
            if is_ap:
                refused[case.name] = str(refusal)
        if not is_ap:
            if result:
                false_shoulders.append(case.name)
            continue
        models |= result.models if result else {}
        shoulder = next(iter(result.shoulders.values())) if result else None
        drawn = result.segmentation.segments if result and result.segmentation else {}
        for name, segment in masks.segments.items() if masks else ():
            dice[name].append(overlap(drawn.get(name), segment)["dice"])
        theirs = readings_of(case, f"{other}_") if other else {}
        for name, values in (readings or _from_points(points, scan)).items():
            ours = shoulder.measurements[name].value if shoulder and name in shoulder.measurements else None
            row: Row = {"case": case.name, "measurement": name, "readings": values, _OURS: ours}
            row["rotated"] = shoulder is not None and shoulder.has_flag(ROTATED, VIEW_UNKNOWN)
            row["missing"] = shoulder.missing.get(name) if shoulder else "the picture was refused"
            rows.append(row | ({other: float(np.mean(theirs[name])) if name in theirs else None} if other else {}))
    if not rows and all(view_of(case) == "ap" for case, _ in cases):
        raise RefusedInput(f"The table has no readings: it needs a column such as {', '.join(SHORT.values())}.")
    groups = {name: group for name in MEASUREMENTS if (group := [row for row in rows if row["measurement"] == name])}
    patients = {case.name: case.patient.casefold() for case in chosen}

    def agreement_of(rows: list[Row], tool: str) -> Row:
        measured, reference = _pairs(rows, tool).T
        return agreement(measured, reference, [patients[row["case"]] for row in rows if row[tool] is not None])

    def repeats_of(rows: list[Row]) -> Row | None:
        return repeatability([row["readings"] for row in rows], [patients[row["case"]] for row in rows])

    return Evaluation(
        models,
        rows,
        {
            tool: {name: agreement_of(group, tool) for name, group in groups.items()}
            for tool in filter(None, (_OURS, other))
        },
        {name: agreement_of([row for row in group if not row["rotated"]], _OURS) for name, group in groups.items()},
        {name: spread for name, group in groups.items() if (spread := repeats_of(group))},
        {name: {"n": len(scores), "mean": float(np.mean(scores))} for name, scores in dice.items()},
        refused,
        false_shoulders,
    )


def _from_points(points: dict[str, np.ndarray], scan: Radiograph) -> dict[str, list[float]]:
    measurements = measure(points, pixel_size(scan), scan.calibration).measurements
    return {name: [measurement.value] for name, measurement in measurements.items()}
