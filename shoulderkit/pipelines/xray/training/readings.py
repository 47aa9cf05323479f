"""A reader's angles, as a spreadsheet holds them."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from shoulderkit.cases import Case
from shoulderkit.errors import RefusedInput
from shoulderkit.pipelines.xray.definitions import MEASUREMENTS
from shoulderkit.tables import is_blank, parse_number, read_table

SHORT = {
    "critical_shoulder_angle": "csa",
    "lateral_acromial_angle": "laa",
    "acromion_index": "ai",
    "acromiohumeral_distance": "ahd",
    "acromiohumeral_ratio": "ahr",
    "beta_angle": "beta",
    "selcuk_lateral_angle": "selcuk",
}


def _measurement_in(column: str, prefix: str = "") -> str | None:
    """For `csa`, `CSA 2`, `csa_(°)` or `critical_shoulder_angle_reading_3`."""
    repeat = r"(_?\((°|deg\w*|mm)\)|_deg|_mm|(_reading|_read|_r)?[_.]?\d++)*"
    patterns = {name: f"{re.escape(prefix)}({name}|{short}){repeat}" for name, short in SHORT.items()}
    return next((name for name, pattern in patterns.items() if re.fullmatch(pattern, column)), None)


def read_readings(path: Path | str, inputs: Sequence[str]) -> list[Case]:
    """As `read_cases`, but a further row of one case and scan holds further readings."""
    cases: dict[str, Case] = {}
    for line, row in read_table(path, ("case", *inputs)):
        if "case" not in row or "scan" not in row:
            raise RefusedInput(f"Line {line} of the table has no case or no scan.")
        if (first := cases.setdefault(row["case"], Case(row["case"], row, Path(path).parent))).cells is not row:
            if first.cells["scan"] != row["scan"]:
                raise RefusedInput(f"Line {line} of the table repeats the case {row['case']} with another scan.")
            repeats = {f"{column}_{line:09}": text for column, text in row.items()}
            cases[first.name] = replace(first, cells={**first.cells, **repeats})
    if not cases:
        raise RefusedInput("The table has no cases.")
    return list(cases.values())


def readings_of(case: Case, prefix: str = "") -> dict[str, list[float]]:
    readings = defaultdict(list)
    for column, text in case.cells.items():
        if (name := _measurement_in(column, prefix)) and not is_blank(text):
            subject = f"The {MEASUREMENTS[name].label.lower()} of case {case.name}"
            readings[name].append(parse_number(text.rstrip("°º "), subject))
            if name == "acromion_index" and not 0 < readings[name][-1] < 2:
                raise RefusedInput(f"{subject} must be a ratio such as 0.65, not {text!r}.")
    return readings
