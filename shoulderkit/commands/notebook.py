"""A result as pandas, nibabel, SimpleITK and Jupyter take it. `Result`'s own methods call these."""

from typing import Any

import numpy as np

from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.radiograph import Radiograph
from shoulderkit.imaging.volume import Volume
from shoulderkit.pipelines import TASKS
from shoulderkit.pipelines.acquisition import acquisitions
from shoulderkit.report import rows as tables
from shoulderkit.report.figure import Figure
from shoulderkit.report.markup import render
from shoulderkit.report.remarks import remarks
from shoulderkit.result import Result
from shoulderkit.structures import RADIOGRAPH_REGIONS, STRUCTURES, split_name
from shoulderkit.tabulation.columns import CASE, ORIGIN, SIDE, further_columns, in_order, result_columns
from shoulderkit.tabulation.methods import methods
from shoulderkit.tabulation.rows import ShoulderRow

_MOST_CONSTRUCTIONS = 3


def rows(result: Result) -> list[dict[str, Any]]:
    shoulders, tasks = _shoulder_rows(result), [result.task]
    columns = [CASE, SIDE, ORIGIN, *result_columns(tasks), *further_columns(tasks, shoulders)]
    return [in_order(row.cells(), (column.column for column in columns)) for row in shoulders]


def long_rows(result: Result) -> list[dict[str, Any]]:
    return [long_row for row in _shoulder_rows(result) for long_row in row.long_rows()]


def _shoulder_rows(result: Result) -> list[ShoulderRow]:
    content, shoulders = result.to_json(), []
    for side, acquisition in acquisitions(result).items():
        shoulders.append(row := ShoulderRow(result.case, side, TASKS[result.task].image))
        row.add(content, acquisition)
    return shoulders


def methods_of(result: Result) -> str:
    return methods([result.to_json()])


def mask_volume(result: Result, segment: str | None) -> Volume:
    """One segment as 0 and 1, or all as the label map that `mask` takes, in which the higher of two labels stands."""
    masks = result.segmentation
    if masks is None:
        raise RefusedInput("The result has no masks.")
    if segment is not None:
        if segment not in masks.segments:
            raise RefusedInput(f"The result has no segment {segment!r}; it has {', '.join(masks.segments)}.")
        return Volume(masks.full(segment).view(np.uint8), masks.grid.affine)
    if isinstance(result.scan, Radiograph):
        labels = {name: list(RADIOGRAPH_REGIONS).index(name) + 1 for name in masks.segments}
    else:
        labels = {name: STRUCTURES[split_name(name)[0]].label for name in masks.segments}
    array = np.zeros(masks.grid.shape, np.uint8)
    for name in sorted(labels, key=labels.__getitem__):
        array[masks.segments[name].box][masks.segments[name].mask] = labels[name]
    return Volume(array, masks.grid.affine)


def summary_line(result: Result) -> str:
    sides = []
    for side, shoulder in result.shoulders.items():
        shown = shoulder.shown()
        counts = len(shown.measurements), len(shown.grades), len(shown.missing), len(shown.flags)
        sides.append("{} (measured {}, graded {}, absent {}, flags {})".format(side, *counts))
    case = "" if result.case is None else f" of {result.case!r}"
    return f"<Result {result.task}{case}: {', '.join(sides)}>"


def html(result: Result) -> str:
    task, content = TASKS[result.task], result.to_json()
    table = tables.rows(content, task.vocabulary)
    letters, opening = tables.letters(table), tables.opening_rows(table)
    return render(
        "commands/notebook.html",
        title=task.title,
        case=result.case,
        headings={side: tables.side_heading(side) for side in result.shoulders},
        opening=opening,
        others=[row for row in table if row not in opening],
        letters=letters,
        remarks=remarks(content, task.vocabulary, table, letters),
        pictures={side: _pictures(result, side, {row.name for row in opening}) for side in result.shoulders},
    )


def _pictures(result: Result, side: str, numbers: set[str]) -> list[Figure]:
    """The masks on the scan, and the first constructions of these numbers."""
    figures, constructions = TASKS[result.task].figures(result), result.constructions.get(side, {}).values()
    chosen = [construction for construction in constructions if numbers.intersection(construction.explains)]
    return [*figures.slices(side), *figures.constructions(chosen[:_MOST_CONSTRUCTIONS]), *figures.surfaces(side)]
