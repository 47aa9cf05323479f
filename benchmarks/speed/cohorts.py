"""A batch's throughput against separate commands, and its memory over the run."""

import itertools
import time
from collections.abc import Sequence
from pathlib import Path

from benchmarks.speed.timing import Bench, against, cold, figure, row, table, watching
from shoulderkit.tables import read_table, write_table

_TASKS = ("segment", "stage", "deltoid")
_LEAST_GAIN = 2


def run(bench: Bench) -> None:
    scans = [bench.input("shoulder"), bench.scan("lidc_a"), bench.scan("ricord_a")]
    film, out = bench.input("film.png"), ("-o", bench.scratch / "out", "--device=cpu")
    cases = max(bench.cases // len(scans), 1) * len(scans)  # the same mix for both ways of running it
    table("cohort", "how", "seconds a case", "peak GB in each third", "target, s")
    apart = sum(cold(task, scan, *out).seconds for scan in scans for task in _TASKS) / len(scans)
    row(f"{len(scans)} CTs, three tasks", "separate commands", figure(apart), "", "")
    _batch(bench, f"{cases} CTs, three tasks", _TASKS, scans, cases, round(apart / _LEAST_GAIN, 1), rerun=True)
    for count in (10, 100)[: 1 if bench.usual else 2]:
        _batch(bench, f"{count} radiographs, 3000×3000 PNG", ["xray"], [film], count, 0.2 if count > 10 else None)


def _batch(
    bench: Bench,
    label: str,
    tasks: Sequence[str],
    scans: list[Path],
    count: int,
    target: float | None,
    rerun: bool = False,
) -> None:
    cases, out = bench.scratch / f"{label}.csv", bench.scratch / label
    write_table(cases, ("case", "scan"), zip(range(count), itertools.cycle(scans), strict=False))
    command = "batch", ",".join(tasks), cases, "-o", out, "--device=cpu"
    with watching(own=False) as memory:
        start, seconds = time.time(), cold(*command).seconds
    if failed := {own["case"] for _, own in read_table(out / "results.csv", ["status"]) if own["status"] != "ok"}:
        raise RuntimeError(f"The cases {sorted(failed)} of {label} gave no result.")
    peaks = ", ".join(f"{memory.peak(start + seconds * n / 3, start + seconds * (n + 1) / 3):.1f}" for n in range(3))
    row(label, "`batch`", figure(seconds / count), peaks, against(seconds / count, target))
    if rerun:
        row(label, "`batch` again, with nothing to do", figure(cold(*command).seconds / count), "", "")
