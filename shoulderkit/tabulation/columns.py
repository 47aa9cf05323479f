"""The tables' columns and their meanings. The tasks decide them and their order, not the results.

A cell is empty where a value is absent. A measurement's column is its name and unit, as in `glenoid_version_deg`, and a
grade's ends in `_grade`. Where the scan cuts a structure off, its value moves to the column that ends in `_partial`.
Each flag has a column such as `flag_metal_near_joint`, with 1 or 0, or empty if no task of the row looked for it.
Columns that a batch keeps from the table of cases follow `patient_key`, and radiomic features come last.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from shoulderkit.anatomy.thresholds import RAISED_ARM
from shoulderkit.pipelines import TASKS
from shoulderkit.tabulation.quantities import Quantity, quantities
from shoulderkit.tabulation.rows import PARTIAL, ShoulderRow


@dataclass(frozen=True)
class Column:
    """A row of the data dictionary."""

    column: str
    type: str  # number, flag, category or text
    description: str
    unit: str = ""
    name: str = ""  # of its quantity in the long table
    label: str = ""
    normal: str = ""


CASE = Column("case", "text", "The case's name, or its code.")
SIDE = Column(
    "side",
    "category",
    "The patient's side: left or right; unknown on a radiograph that does not say, and unknown_2 for its second.",
)
ORIGIN = Column("origin", "text", "The masks' origin: predicted, edited, confirmed or imported; by structure if mixed.")
IMAGE = Column("image", "category", "CT, MRI or radiograph. Never pool the numbers of different kinds.")
LONG_COLUMNS = (
    CASE,
    SIDE,
    Column("name", "category", "The measurement, grade or feature; the data dictionary lists each under `name`."),
    Column("value", "number", "The number, if it is of the whole structure."),
    Column("unit", "category", "The number's unit."),
    Column("status", "category", "ok; partial, if the scan cuts the structure off; absent; failed, if its task did."),
    Column("flags", "text", "The codes of the flags that bear on it, with spaces between them."),
    Column("grade", "category", "The class, if this is a grade."),
    Column("partial_value", "number", "The number, if it is of only a part of the structure."),
    Column("reason", "text", "Why it is absent, or why its task failed."),
    IMAGE,
)
_ACQUISITION = (
    Column("slice_thickness_mm", "number", "At the joint: DICOM's thickness, or the voxel's length if greater.", "mm"),
    Column("contrast", "category", "none, intravenous or arthrogram, as a CT looks; empty beside metal."),
    Column(
        "arm_position",
        "category",
        f"down, or raised by over {RAISED_ARM:g}° from the body's long axis; empty if a CT shows no humeral shaft.",
    ),
)
_REMARKS = (
    Column("flags", "text", "What to check before trusting the numbers."),
    Column("flag_codes", "text", "Those flags' codes, with spaces between them."),
    Column("partial", "text", "The columns that are empty because their value is partial, and is in <column>_partial."),
    Column("missing", "text", "What could not be measured, and why."),
    Column("notes", "text", "Remarks on the run, such as which series was chosen."),
    IMAGE,
    Column("software_version", "text", "The version of shoulderkit."),
)


def result_columns(tasks: Sequence[str]) -> list[Column]:
    """Those that follow a row's own first columns in the wide table."""
    of_tasks = [(task, quantity) for task in tasks for quantity in quantities(task)]
    of_tasks.sort(key=lambda pair: pair[1].is_class)
    flags = [flag for task in tasks for flag in TASKS[task].vocabulary.flags]
    models = [model for task in tasks for model in TASKS[task].models]
    columns = [
        *_ACQUISITION,
        *(_of_quantity(quantity, TASKS[task].image) for task, quantity in of_tasks),
        *(
            _partial(_of_quantity(quantity, TASKS[task].image), quantity)
            for task, quantity in of_tasks
            if any(flag.partial and flag.affects(quantity.name) for flag in TASKS[task].vocabulary.flags)
        ),
        *(Column(f"flag_{flag.code}", "flag", _flag_meaning(flag.sentence)) for flag in flags),
        *_REMARKS,
        *(Column(f"model_{model}", "text", f"The version and checksum of the model {model}.") for model in models),
    ]
    return list(_merged(columns))


def further_columns(tasks: Sequence[str], rows: Sequence[ShoulderRow]) -> list[Column]:
    """Of the values that no vocabulary lists, such as radiomic features. They come last, in the alphabet's order."""
    listed = {column.column for column in result_columns(tasks)}
    columns = {}
    for row in rows:
        for value in row.values.values():
            if value.column not in listed and value.column not in columns:
                whole = columns[value.quantity.column] = _of_quantity(value.quantity, row.image or "")
                columns[value.column] = _partial(whole, value.quantity) if value.status == PARTIAL else whole
    return [columns[name] for name in sorted(columns.keys() - listed)]


def in_order(cells: Mapping[str, Any], columns: Iterable[str]) -> dict[str, Any]:
    return {column: cells[column] for column in columns if column in cells}


def _of_quantity(quantity: Quantity, image: str) -> Column:
    definition, kind = quantity.definition, "category" if quantity.is_class else "number"
    description = f"{image}: {definition.method.rstrip('.')}."
    return Column(
        quantity.column, kind, description, definition.unit, quantity.key, definition.label, definition.normal
    )


def _partial(whole: Column, quantity: Quantity) -> Column:
    description = f"In place of {whole.column}, where the scan shows only a part of the structure."
    return replace(whole, column=quantity.partial_column, description=description, normal="")


def _flag_meaning(sentence: str) -> str:
    general = re.sub(r"{[^}]*}", "…", sentence)
    return f'1 if flagged "{general}"; else 0; empty if no task looked for it.'


def _merged(columns: Sequence[Column]) -> Iterator[Column]:
    """A name that several tasks use is one column, with each of its meanings."""
    by_name: dict[str, list[Column]] = {}
    for column in columns:
        by_name.setdefault(column.column, []).append(column)
    for alike in by_name.values():
        yield replace(alike[0], description=" ".join(dict.fromkeys(column.description for column in alike)))
