"""The clock, the watch on memory, and the tables."""

import multiprocessing
import os
import pkgutil
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import psutil

_SAMPLE_SECONDS, _SEARCH_SECONDS = 0.02, 0.3


@dataclass(frozen=True)
class Bench:
    data: Path
    inputs: Path
    scratch: Path
    repeats: int
    cases: int
    usual: bool  # only the inputs of usual size

    def input(self, name: str) -> Path:
        """One of `inputs.WRITERS`. It is made on first use, elsewhere, so that its memory does not count here."""
        if not (path := self.inputs / name).exists():
            isolated("inputs:write", self, name)
        return path

    def scan(self, name: str) -> Path:
        return self.data / "ct" / "test" / name / "ct.nii.gz"


@dataclass(frozen=True)
class Timing:
    seconds: float
    gigabytes: float

    @property
    def cells(self) -> tuple[str, str]:
        return figure(self.seconds), f"{self.gigabytes:.2f}"


class Memory(list[tuple[float, int]]):
    """Times, and the resident bytes then."""

    def peak(self, start: float = 0.0, end: float = float("inf")) -> float:
        return max((size for when, size in self if start <= when <= end + 2 * _SAMPLE_SECONDS), default=0) / 1e9


@contextmanager
def watching(own: bool) -> Iterator[Memory]:
    """Sample the sum over this process's descendants, and with `own` over itself too."""
    samples, ended, me = Memory(), threading.Event(), psutil.Process()
    earlier = set(me.children(recursive=True))

    def watch() -> None:
        watched, searched = set(), 0.0
        while True:
            if time.time() > searched + _SEARCH_SECONDS or not watched:  # searching takes far longer than reading
                watched, searched = set(me.children(recursive=True)) - earlier | ({me} if own else set()), time.time()
            sizes = []
            for process in watched:
                with suppress(psutil.Error):
                    sizes.append(process.memory_info().rss)
            samples.append((time.time(), sum(sizes)))
            if ended.wait(_SAMPLE_SECONDS):
                return

    (watcher := threading.Thread(target=watch)).start()
    try:
        yield samples
    finally:
        ended.set()
        watcher.join()


def timed(action: Callable[[], object], repeats: int, before: Callable[[], object] = list, own: bool = True) -> Timing:
    """The median of wall times, and the highest peak."""
    times, peaks = [], []
    for _ in range(repeats):
        before()
        with watching(own) as memory:
            start = time.perf_counter()
            action()
            times.append(time.perf_counter() - start)
        peaks.append(memory.peak())
    return Timing(statistics.median(times), max(peaks))


def run(*command: object, environment: Mapping[str, str] | None = None) -> None:
    ended = subprocess.run(list(map(str, command)), env={**os.environ, **(environment or {})}, capture_output=True)
    if ended.returncode:
        raise RuntimeError(f"{command} failed:\n{(ended.stdout + ended.stderr).decode(errors='replace')}")


def cold(*arguments: object, repeats: int = 1, environment: Mapping[str, str] | None = None) -> Timing:
    """A whole `shoulderkit` command."""
    command = sys.executable, "-m", "shoulderkit", *arguments
    return timed(lambda: run(*command, environment=environment), repeats, own=False)


def isolated(function: str, *arguments: object, environment: Mapping[str, str] | None = None) -> Any:
    """Call `module:function` of this package in a new process."""
    spawn = multiprocessing.get_context("spawn")
    with mock.patch.dict(os.environ, environment or {}), ProcessPoolExecutor(1, spawn) as pool:
        return pool.submit(_call, function, *arguments).result()


def _call(function: str, *arguments: object) -> Any:
    return pkgutil.resolve_name(f"{__package__}.{function}")(*arguments)


def figure(seconds: float) -> str:
    return f"{seconds:.{2 if seconds < 3 else 1}f}"


def against(seconds: float, target: float | None) -> str:
    return "" if target is None else f"{target:g}" + " **missed**" * (seconds > target)


def table(*columns: str) -> None:
    print()
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)
