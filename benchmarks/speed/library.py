"""Calls in a process that has its packages and networks loaded: a whole task, and measuring again after an edit."""

from functools import partial

import numpy as np

import shoulderkit
from benchmarks.speed.jobs import Job, chosen
from benchmarks.speed.timing import Bench, Timing, against, figure, isolated, row, table, timed
from shoulderkit.demo_case import DEMO_CT
from shoulderkit.imaging.dicom import list_series
from shoulderkit.pipelines import TASKS, surfaces
from shoulderkit.pipelines.options import Options
from shoulderkit.result import Result

_JOBS = [  # the targets are for an edit
    Job("segment", "shoulder", avx2=False),
    Job("stage", "shoulder", 1.5),
    Job("deltoid", "deltoid", 1),
    Job("mri", "mri"),
    Job("xray", "film.dcm"),
    Job("xray", "film.jpg", avx2=False),
    Job("xray", "film.png", avx2=False),
    Job("stage", "body", avx2=False),
    Job("mri", "thin_mri", avx2=False),
    Job("xray", "huge_film.dcm", avx2=False),
]
_DEMOS = {"deltoid": "deltoid_ct.nii.gz", "mri": "mri.nii.gz", "xray": "radiograph.png"}
_LEAST_REPEATS = {"xray": 3}  # of what is too brief to time once


def run(bench: Bench) -> None:
    table("call", "input", "seconds", "GB", "with AVX2", "after an edit, s", "its target, s")
    for job in chosen(_JOBS, bench):
        whole, again = isolated("library:with_edit", bench, job)
        held = job.avx2 and isolated("library:without_edit", bench, job, environment=job.avx2_environment)
        row(
            *job.cells,
            *whole.cells,
            figure(held.seconds) if held else "",
            figure(again.seconds),
            against(again.seconds, job.target),
        )


def with_edit(bench: Bench, job: Job) -> tuple[Timing, Timing]:
    timing, result = _whole(bench, job)
    return timing, _after_edit(bench, job, result)


def without_edit(bench: Bench, job: Job) -> Timing:
    return _whole(bench, job)[0]


def _whole(bench: Bench, job: Job) -> tuple[Timing, Result]:
    """Warmed up on the task's demo case, so that nothing is remembered of the input itself."""
    call, results = partial(getattr(shoulderkit, job.task), out=bench.scratch / "out", device="cpu"), []
    path = job.path(bench)
    list_series(DEMO_CT.parent)  # loads the DICOM reader
    call(DEMO_CT.with_name(_DEMOS.get(job.task, DEMO_CT.name)))

    def forget() -> None:
        results.clear()
        surfaces.release_memory()

    repeats = max(bench.repeats, _LEAST_REPEATS.get(job.task, 1))
    return timed(lambda: results.append(call(path)), repeats, forget), results[0]


def _after_edit(bench: Bench, job: Job, result: Result) -> Timing:
    """A row of voxels is erased from the structure that costs the most to measure again."""
    pipeline, mask = TASKS[job.task].measure, result.segmentation
    edited = mask.segments[{"deltoid": "deltoid_right", "xray": "humerus"}.get(job.task, "scapula_right")].mask

    def edit() -> None:
        middle = edited[len(edited) // 2]
        middle[np.flatnonzero(middle.any(axis=1))[0]] = False

    return timed(partial(pipeline, result.scan, mask, Options(device="cpu")), bench.repeats, edit)
