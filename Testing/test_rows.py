"""The rows and remarks that panels and reports share."""

import pytest

from shoulderkit.flags import FlagType
from shoulderkit.pipelines import TASKS
from shoulderkit.report.remarks import CHECK, FOOTNOTES, NOT_MEASURED, remarks
from shoulderkit.report.rows import ABSENT, MOVED, Cell, grouped, letters, opening_rows, rows
from shoulderkit.result import Grade, Measurement, Result, Shoulder
from shoulderkit.vocabulary import Definition, Vocabulary

CUT = FlagType("cut", "the bone is cut off", ("volume",), routine=True, partial=True)
UNEVEN = FlagType("uneven", "the face is uneven", ("version", "width"))
NUMBERS = {
    "width": Definition("Width", "mm", "across", group="Glenoid"),
    "volume": Definition("Volume", "ml", "of the outline", group="Humerus"),
    "spur": Definition("Spur", "mm", "largest", group="Humerus", smallest=3),
    "against": Definition("Against the other side", "%", "", group="Humerus", compares_sides=True),
    "loss": Definition("Loss", "%", "of the circle", group="Glenoid"),
    "version": Definition(
        "Version",
        "deg",
        "3D",
        group="Glenoid",
        normal_range=(-14, 2),
        directions=("retroversion", "anteversion"),
        rests_on=("trigonum",),
    ),
}
GRADES = {"type": Definition("Type", "", "by rule", group="Glenoid", rests_on=("trigonum",))}
WORDS = Vocabulary(NUMBERS, GRADES, {"trigonum": "Trigonum"}, flags=(CUT, UNEVEN), deciding=("version", "type"))


def shoulder(grades=None, missing=None, flags=(), manual=(), **values):
    numbers = {name: Measurement(value, NUMBERS[name].unit) for name, value in values.items()}
    return Shoulder(numbers, grades or {}, {}, missing or {}, list(flags), list(manual))


def shown(words=WORDS, **shoulders):
    content = Result("any", shoulders).to_json()
    table = rows(content, words)
    return {row.name: row for row in table}, remarks(content, words, table, letters(table))


def test_the_deciding_rows_come_first_and_the_others_by_group():
    right = shoulder({"type": Grade("B2", "geometry")}, volume=90, loss=4, width=28, version=-3)
    right.measurements["unlisted"] = Measurement(1, "mm")
    table = list(shown(right=right)[0].values())
    assert [row.name for row in opening_rows(table)] == ["version", "type"]
    groups = {heading: [row.name for row in members] for heading, members in grouped(table[2:], WORDS).items()}
    assert list(groups.items()) == [("Glenoid", ["width", "loss"]), ("Humerus", ["volume"]), ("Other", ["unlisted"])]
    undecided = list(shown(Vocabulary(NUMBERS), right=shoulder(width=28, volume=90, manual=["trigonum"]))[0].values())
    assert [row.name for row in opening_rows(undecided)] == [MOVED, "width", "volume"]


def test_numbers_are_spoken_and_marked():
    table, said = shown(
        right=shoulder({"type": Grade("B2", "geometry")}, version=-16.04, spur=1.2, width=28, manual=["trigonum"]),
        left=shoulder({"type": Grade("A1", "manual")}, version=1.26, flags=[UNEVEN()]),
    )
    marks = letters(table.values())
    texts = {
        name: [f"{cell.text} {cell.marks(marks)}".strip() for cell in row.cells.values()] for name, row in table.items()
    }
    assert texts["version"] == ["16.0° retroversion *†", "1.3° anteversion [a]"]
    assert texts["type"] == ["B2 †", "A1 (manual)"]
    assert texts["spur"] == ["none or under 3 mm", ABSENT] and texts["width"] == ["28.0 mm", ABSENT]
    assert said[CHECK] == ["[a] The face is uneven (left)."]
    assert [line[0] for line in said[FOOTNOTES]] == ["*", "†"]


def test_sides_differ_only_by_whole_values_that_can_be_read():
    table, said = shown(
        right=shoulder(version=-6.04, loss=12, volume=60, spur=1, against=5, width=28, flags=[CUT()]),
        left=shoulder(version=1.26, loss=2.5, volume=110, spur=6, against=-5, missing={"width": "no rim"}),
    )
    assert {name: row.difference for name, row in table.items() if row.difference} == {
        "version": "7.3°",
        "loss": "9.5 points",
    }
    assert table["width"].cells["left"] == Cell(ABSENT, "no rim")
    assert said == {FOOTNOTES: ["[a] The bone is cut off (right)."], NOT_MEASURED: ["Width (left): no rim."]}


def test_the_implant_rule_is_left_out_also_of_a_table_stored_without_codes():
    right = {
        "measurements": {"version": {"value": -0.04, "unit": "deg"}},
        "grades": {"implant": {"value": "reverse", "source": "rule"}},
        "missing": {},
        "flags": ["metal near the joint"],
    }
    left = {"measurements": {}, "grades": {}, "missing": {"implant": "no"}, "flags": []}
    content = {"notes": [], "shoulders": {"right": right, "left": left}}
    (row,) = table = rows(content, WORDS)
    assert row.cells == {"right": Cell("0°"), "left": Cell(ABSENT)}
    assert remarks(content, WORDS, table, {}) == {CHECK: ["Metal near the joint (right)."]}


@pytest.mark.parametrize(("value", "text"), [(0.703, "0.703"), (0.7, "0.70"), (0.597, "0.597"), (0.653, "0.65")])
def test_no_number_is_rounded_onto_the_limit_of_its_band(value, text):
    assert TASKS["xray"].vocabulary.spoken("acromion_index", value, "") == text


@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
def test_a_task_opens_on_names_that_it_defines(task):
    words = task.vocabulary
    assert set(words.deciding) <= {*words.numbers, *words.grades}
