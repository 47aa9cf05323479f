"""Calls in a process that has its packages and networks loaded: a whole task, and measuring again after an edit."""

import pkgutil
from functools import partial

import numpy as np

import shoulderkit
from benchmarks.speed.jobs import Job, chosen
from benchmarks.speed.timing import Bench, Timing, against, figure, isolated, row, table, timed
from shoulderkit.commands.demo import DEMO_CT
from shoulderkit.pipelines import surfaces
from shoulderkit.pipelines.options import Options
from shoulderkit.result import Result

_JOBS = [
    Job("segment", "shoulder"),
    Job("stage", "shoulder"),
    Job("deltoid", "deltoid"),
    Job("mri", "mri"),
    Job("xray", "film.dcm"),
    Job("xray", "film.jpg"),
    Job("xray", "film.png"),
    Job("stage", "body", fp32=False),
    Job("mri", "thin_mri", fp32=False),
    Job("xray", "huge_film.dcm", fp32=False),
]
_DEMOS = {"deltoid": "deltoid_ct.nii.gz", "mri": "mri.nii.gz", "xray": "radiograph.png"}
_EDIT_TARGETS = {"stage": 1.5, "deltoid": 1}
_LEAST_REPEATS = {"xray": 5}  # of what is too brief to time once


def run(bench: Bench) -> None:
    jobs = chosen(_JOBS, bench)
    for job in jobs:
        job.path(bench)
    slower = isolated("library:in_fp32", bench, [job for job in jobs if job.fp32], precision="fp32")
    table("call", "input", "bf16, s", "GB", "fp32, s", "after an edit, s", "target, s")
    for job in jobs:
        timing, result = _whole(bench, job)
        again = _after_edit(bench, job, result).seconds
        fp32 = figure(slower[job]) if job.fp32 else ""
        edit_target = against(again, _EDIT_TARGETS.get(job.task) if job.fp32 else None)
        row(*job.cells, *timing.cells, fp32, figure(again), edit_target)
        del result


def in_fp32(bench: Bench, jobs: list[Job]) -> dict[Job, float]:
    return {job: _whole(bench, job)[0].seconds for job in jobs}


_warm: set[str] = set()


def _whole(bench: Bench, job: Job) -> tuple[Timing, Result]:
    """Warmed up on the task's demo case, so that nothing is remembered of the input itself."""
    call, results = partial(getattr(shoulderkit, job.task), out=bench.scratch / "out", device="cpu"), []
    if job.task not in _warm:
        call(DEMO_CT.with_name(_DEMOS.get(job.task, DEMO_CT.name)))
        _warm.add(job.task)

    def forget() -> None:
        results.clear()
        surfaces.release_memory()

    repeats = max(bench.repeats, _LEAST_REPEATS.get(job.task, 1))
    return timed(lambda: results.append(call(job.path(bench))), repeats, forget), results[0]


def _after_edit(bench: Bench, job: Job, result: Result) -> Timing:
    """A row of voxels is erased from the structure that costs the most to measure again."""
    pipeline, mask = pkgutil.resolve_name(f"shoulderkit.pipelines.{job.task}:{job.task}_scan"), result.segmentation
    edited = mask.segments[{"deltoid": "deltoid_right", "xray": "humerus"}.get(job.task, "scapula_right")].mask

    def edit() -> None:
        middle = edited[len(edited) // 2]
        middle[np.flatnonzero(middle.any(axis=1))[0]] = False

    return timed(partial(pipeline, result.scan, mask, Options(device="cpu")), bench.repeats, edit)
