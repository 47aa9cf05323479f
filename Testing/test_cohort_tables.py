"""A batch's tables as statistics programs read them, and its summary. The results are made up."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cohorts import made_up_shoulder, published

from shoulderkit.cases import Case
from shoulderkit.commands.demo import demo_scan
from shoulderkit.demo_case import DEMO_TRUTH
from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.masks import read_mask
from shoulderkit.imaging.scan import Scan
from shoulderkit.imaging.segmentation import Segment, Segmentation
from shoulderkit.imaging.slices import Slab
from shoulderkit.imaging.volume import Volume
from shoulderkit.pipelines import TASKS
from shoulderkit.pipelines.acquisition import Acquisition, acquisitions
from shoulderkit.pipelines.bones.checks import joint_centre
from shoulderkit.pipelines.bones.definitions import CUT_OFF, METAL
from shoulderkit.result import Grade, Result, Shoulder
from shoulderkit.studies.batch.kept import keep_columns
from shoulderkit.studies.batch.names import patient_keys
from shoulderkit.studies.batch.rows import cohort_columns


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    whole, cut = made_up_shoulder("stage", 0), made_up_shoulder("stage", 1)
    cut.flags += [CUT_OFF["humerus"](), METAL()]
    cut.withhold(["glenoid_version"], "there is metal near the joint")
    whole.grades["implant"] = Grade("reverse", "rule")
    cohort = {
        "a": ({"patient": "Plantedid", "change": "-3,5", "status": "=revised"}, {"left": cut, "right": whole}),
        "b": ({"patient": "PLANTEDID", "change": "n/a", "surgeon": "Plantedname"}, "It failed."),
        "c": ({"change": "12"}, {"right": made_up_shoulder("stage", 2)}),
    }
    return published(tmp_path_factory.mktemp("out"), "stage", cohort, keep="Change,status")


def test_the_tables_load_with_the_types_that_their_dictionary_gives(out):
    dictionary = pd.read_csv(out / "data_dictionary.csv")
    assert dictionary.description.str.len().min() > 10
    for name, columns in dictionary.groupby("table"):
        table = pd.read_csv(out / name)
        assert list(table.columns) == list(columns.column)
        numeric = set(columns.column[columns.type.isin(["number", "flag"])])
        assert set(table.select_dtypes("number")) - set(table.columns[table.isna().all()]) <= numeric
        assert numeric <= set(table.select_dtypes("number"))
    assert not any(b"planted" in path.read_bytes().lower() for path in out.rglob("*") if path.is_file())


def test_a_row_has_its_patients_key_its_own_columns_and_a_column_for_each_flag(out):
    table = pd.read_csv(out / "results.csv")
    assert list(zip(table.case, table.side.fillna(""), strict=True)) == [
        ("a", "right"),
        ("a", "left"),
        ("b", ""),
        ("c", "right"),
    ]
    assert list(pd.factorize(table.patient_key)[0]) == [0, 0, 0, 1]
    np.testing.assert_array_equal(table.change, [-3.5, -3.5, np.nan, 12])
    np.testing.assert_array_equal(table.flag_metal_near_joint, [0, 1, np.nan, 0])
    assert (table.status[0], table.user_status[0], table.implant_rule[0]) == ("ok", "'=revised", "reverse")
    assert table.model_bones[0] == "7 (sha256 abababababab)" and table.slice_thickness_mm[0] == 0.6


def test_a_partial_value_never_shares_a_column_with_whole_ones(out):
    wide, long = pd.read_csv(out / "results.csv"), pd.read_csv(out / "results_long.csv")
    assert list(wide.humerus_volume_ml.notna()) == [True, False, False, True]
    assert list(wide.humerus_volume_ml_partial.notna()) == [False, True, False, False]
    humerus = long[long.name == "humerus_volume"]
    assert list(humerus.status) == ["ok", "partial", "failed", "ok"]
    np.testing.assert_array_equal(humerus.value, wide.humerus_volume_ml)
    np.testing.assert_array_equal(humerus.partial_value, wide.humerus_volume_ml_partial)
    assert humerus["flags"].iloc[1] == "humerus_cut_off metal_near_joint"


def test_the_long_table_says_why_a_value_is_absent(out):
    long = pd.read_csv(out / "results_long.csv").set_index(["case", "side", "name"]).sort_index()
    assert list(long.loc["a", "left", "glenoid_version"][["unit", "status", "reason"]]) == [
        "deg",
        "absent",
        "there is metal near the joint",
    ]
    assert long.index.is_unique and long.grade["a", "right", "joint_space_grade"] == "some"


def test_the_columns_do_not_depend_on_the_results(out, tmp_path):
    failed = published(tmp_path, "stage", {"x": ({"change": "1", "status": "s"}, "It failed.")}, keep="change,status")
    assert list(pd.read_csv(failed / "results.csv")) == list(pd.read_csv(out / "results.csv"))
    names = [column.column for column in cohort_columns(list(TASKS))]
    assert len(set(names)) == len(names) and all(re.fullmatch(r"[a-z][a-z0-9_]*", name) for name in names)


def test_only_named_columns_are_kept_and_never_those_that_identify():
    cells = {"scan": "s", "patient": "p", "site": "North", "implant_lot": "007", "bmi": "31"}
    cases = [Case("a", {"case": "a", **cells}, Path())]
    kept = keep_columns(cases, ["Implant lot", "case"], codes=True)
    assert (kept.cells, kept.left_out) == ({"a": {"implant_lot": "007"}}, ["scan", "patient", "site", "bmi"])
    assert keep_columns(cases, (), codes=False).cells == {"a": {"site": "North"}}
    for name, cause in (("Patient", "never copied"), ("scan", "never copied"), ("bmj", "no filled column bmj")):
        with pytest.raises(RefusedInput, match=cause):
            keep_columns(cases, name, codes=False)


def test_a_stray_cell_among_numbers_is_named_and_no_number_is_guessed():
    cells = [{"cost": "980", "lot": "A1"}, {"cost": "12,400", "lot": "B"}, {"cost": "n/a"}]
    kept = keep_columns([Case(str(n), row, Path()) for n, row in enumerate(cells)], "cost,lot", codes=True)
    assert kept.cells["1"]["cost"] == "12,400" and kept.as_text == {"cost": "'12,400' is not a plain number"}


def test_a_patients_key_stays_when_cases_are_added_or_told_apart(tmp_path):
    first = patient_keys({"b": "1", "c": "1", "d": "2"}, tmp_path)
    second = patient_keys({"a": "2", "b": "1", "c": "3", "d": "2"}, tmp_path)
    assert (second["a"], second["b"], second["d"]) == (first["d"], first["b"], first["d"])
    assert first["b"] == first["c"] and len(set(second.values())) == 3
    assert json.loads((tmp_path / ".batch" / "patients.json").read_bytes())["keys"] == second


def test_thickness_contrast_and_the_arm_are_told_from_the_scan():
    volume = demo_scan().volume[::2, ::2, ::2]
    masks = read_mask(DEMO_TRUTH, volume.grid)

    def told(scan, masks):
        return acquisitions(Result("segment", {"right": Shoulder()}, scan=scan, segmentation=masks))["right"]

    thick = Slab((0.0, 0.0, 1.0), -500.0, 500.0, 5.0)
    assert told(Scan(volume, slabs=(thick,)), masks) == Acquisition(5.0, "none", "down")
    upside_down = Volume(volume.array, np.diag([1, -1, -1, 1]) @ volume.affine)
    assert told(Scan(upside_down), Segmentation(upside_down.grid, masks.segments)).arm_position == "raised"
    points = volume.grid.to_lps(np.moveaxis(np.indices(volume.grid.shape), 0, -1))
    near = np.linalg.norm(points - joint_centre(masks, "right"), axis=-1) < 32
    filled = Volume(np.where(near & (volume.array < 150), 1000, volume.array), volume.affine)
    assert told(Scan(filled), masks).contrast == "arthrogram"
    head = Segment.cropped(masks.full("humerus_right") & near)
    assert told(Scan(volume), Segmentation(masks.grid, {**masks.segments, "humerus_right": head})).arm_position is None
