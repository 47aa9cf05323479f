"""Whole commands, from a cold start to files written."""

from benchmarks.speed.jobs import Job, chosen
from benchmarks.speed.timing import Bench, against, cold, isolated, row, table

_JOBS = [
    Job("segment", "shoulder", 6),
    Job("stage", "shoulder", 7.5),
    Job("deltoid", "deltoid", 10),
    Job("cuff", "deltoid", 10),
    Job("plan", "deltoid"),
    Job("analyze", "deltoid"),
    Job("mri", "mri", 6),
    Job("xray", "film.dcm", 1.5),
    Job("xray", "film.png", 1.5),
    Job("stage", "nsclc_c", avx2=False),
    Job("deltoid", "nsclc_c"),
    Job("segment", "body", avx2=False),
    Job("deltoid", "body", avx2=False),
    Job("mri", "thin_mri"),
    Job("xray", "huge_film.dcm"),
]


def run(bench: Bench) -> None:
    baselines, out = isolated("baselines:run"), ("-o", bench.scratch / "out")
    table("command", "input", "seconds", "GB", "with AVX2", "GB", "target, s", "times quicker than the baseline")
    cold("demo", *out)  # brings the packages into the disk cache
    row("`demo`", "", *cold("demo", *out, repeats=bench.repeats).cells, "", "", "", "")
    for job in chosen(_JOBS, bench):
        timings = [
            cold(job.task, job.path(bench), *out, "--device=cpu", repeats=bench.repeats, environment=environment)
            for environment in ({}, job.avx2_environment)[: 1 + job.avx2]
        ]
        cells = [cell for timing in timings for cell in timing.cells] + ["", ""] * (not job.avx2)
        baseline = job.target and baselines.get(job.task)
        ratios = ", ".join(f"{baseline / timing.seconds:.0f}" for timing in timings) if baseline else ""
        row(*job.cells, *cells, against(max(timing.seconds for timing in timings), job.target), ratios)
