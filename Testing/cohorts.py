"""A batch's output from results that are made up."""

from pathlib import Path

import numpy as np

from shoulderkit.cases import Case
from shoulderkit.pipelines.acquisition import Acquisition
from shoulderkit.result import Grade, Measurement, Result, Shoulder
from shoulderkit.studies.batch.kept import keep_columns
from shoulderkit.studies.batch.publish import Publisher
from shoulderkit.studies.batch.records import Job, Record, Settings, Step
from shoulderkit.tabulation.quantities import quantities

MODELS = {"bones": {"version": "7", "sha256": "ab" * 32}}


def made_up_shoulder(task, seed):
    random, shoulder = np.random.default_rng(seed), Shoulder()
    for quantity in quantities(task):
        if quantity.kind == "number":
            shoulder.measurements[quantity.name] = Measurement(
                round(random.uniform(20, 30), 2), quantity.definition.unit
            )
        elif quantity.kind == "grade":
            shoulder.grades[quantity.name] = Grade("some", "geometry")
    return shoulder


def published(out, task, cohort, keep=()):
    """`cohort` has, by case, its cells and then its shoulders or its failure."""
    settings = Settings(out, "", {}, None, "cpu", True, 1)
    steps = (Step(task, None, "predicted", None, False, {}, {}, "", ""),)
    cases = [Case(name, cells, Path()) for name, (cells, _) in cohort.items()]
    planned = [(Job(settings, case.name, case.name, None, None, None, None, steps), case) for case in cases]
    done = {name: {task: _record(task, shoulders)} for name, (_, shoulders) in cohort.items()}
    Publisher(settings, planned, [task], keep_columns(cases, keep, codes=False)).publish(done)
    return out


def _record(task, shoulders):
    if isinstance(shoulders, str):
        return Record(failure=shoulders)
    told = dict.fromkeys(shoulders, Acquisition(0.6, "none", "down"))
    return Record(result=Result(task, shoulders, MODELS).to_json(), acquisitions=told)
