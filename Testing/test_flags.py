"""The tables of flags, and how a result reports them."""

import pickle
from fnmatch import filter as matching

from shoulderkit.flags import FlagType
from shoulderkit.pipelines import TASKS
from shoulderkit.pipelines.bones.definitions import CUT_OFF, METAL
from shoulderkit.pipelines.runner import pipeline
from shoulderkit.result import Grade, Measurement, Result, Shoulder

TYPES = {flag for task in TASKS.values() for flag in task.vocabulary.flags}


def test_a_code_has_one_meaning_and_bears_on_numbers_that_exist():
    assert len({flag.code for flag in TYPES}) == len(TYPES)
    names = [name for task in TASKS.values() for name in (*task.vocabulary.numbers, *task.vocabulary.grades)]
    assert not [(flag.code, pattern) for flag in TYPES for pattern in flag.bears_on if not matching(names, pattern)]


def test_every_flag_that_a_task_defines_is_in_its_table():
    for task in TASKS.values():
        defined = [value for value in vars(task.part("definitions:")).values() if isinstance(value, FlagType)]
        assert defined and set(defined) <= set(task.vocabulary.flags)


def test_each_number_lists_its_own_flags_also_after_crossing_to_the_viewer():
    numbers = {"humerus_volume": Measurement(80, "ml"), "glenoid_version": Measurement(-6, "deg")}
    shoulder = Shoulder(numbers, {"alignment": Grade("concentric", "geometry")}, flags=[CUT_OFF["humerus"](), METAL()])
    content = pickle.loads(pickle.dumps(shoulder)).to_json()
    assert content["flags"] == ["humerus cut off by the edge of the scan", "metal near the joint"]
    assert content["flag_codes"] == content["measurements"]["humerus_volume"]["flags"]
    assert content["flag_codes"] == ["humerus_cut_off", "metal_near_joint"]
    assert content["measurements"]["glenoid_version"]["flags"] == ["metal_near_joint"]
    assert content["grades"]["alignment"]["flags"] == ["metal_near_joint"]
    assert shoulder.warnings == [METAL()]


def test_a_routine_flag_is_a_note_unless_its_number_is_given():
    @pipeline
    def measure(scan, name):
        return Result("stage", {"left": Shoulder({name: Measurement(1, "ml")}, flags=[CUT_OFF["humerus"]()])})

    with_number, without = measure(None, "humerus_volume"), measure(None, "scapula_volume")
    assert with_number.shoulders["left"].flags and not with_number.notes
    assert not without.shoulders["left"].flags
    assert without.notes == ["Left shoulder: humerus cut off by the edge of the scan."]
