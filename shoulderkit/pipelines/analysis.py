"""Every task on one patient's scans."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date
from typing import TYPE_CHECKING, Any

from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.masks import MaskSource
from shoulderkit.pipelines import TASKS
from shoulderkit.pipelines.loading import CaseFiles
from shoulderkit.pipelines.options import Options
from shoulderkit.pipelines.task import Task
from shoulderkit.progress import Progress, portion, silent
from shoulderkit.result import Result

if TYPE_CHECKING:
    from shoulderkit.report.findings import Report
    from shoulderkit.report.rows import Content


@dataclass
class Analysis:
    """By the name of the task's folder: `xray`, or `xray-1` and `xray-2` where there are several radiographs."""

    results: dict[str, Result] = field(default_factory=dict)
    refusals: dict[str, str] = field(default_factory=dict)  # why a task gave no result
    dates: dict[str, str] = field(default_factory=dict, repr=False)  # of the scans, only where they were asked for
    patient: str = field(default="", repr=False)  # likewise
    intervals: dict[str, str] = field(default_factory=dict)  # for a scan of another day than the first one's

    def require_result(self) -> None:
        if not self.results:
            cause, *others = dict.fromkeys(self.refusals.values())
            raise RefusedInput(" ".join(refusal_sentences(self.refusals)) if others else cause)

    def note_dates(self, dates: Mapping[str, str]) -> None:
        """Old scans must not pass for new ones, so a report without dates gives the days between them."""
        self.dates = dict(dates) if self.patient else {}
        first = next(iter(self.results))
        task, _, number = first.partition("-")
        reference = f"{TASKS[task].image} {number}" if number else f"the {TASKS[task].image}"
        for name in self.results:
            with suppress(ValueError):  # it is undated
                days = (date.fromisoformat(dates.get(name, "")) - date.fromisoformat(dates.get(first, ""))).days
                if days:
                    count = f"{abs(days)} day{'s' * (abs(days) > 1)}"
                    self.intervals[name] = f"{count} {'after' if days > 0 else 'before'} {reference}"

    def report(self) -> Report:
        return report_of(self.results, self.refusals, self.patient, self.dates or self.intervals)


def folder_names(tasks: Sequence[str]) -> list[str]:
    """For tasks in the order that they run, each as often as it has a scan."""
    totals, seen, names = Counter(tasks), Counter[str](), []
    for task in tasks:
        seen[task] += 1
        names.append(f"{task}-{seen[task]}" if totals[task] > 1 else task)
    return names


def parse_folder_name(name: str) -> tuple[Task, int | None] | None:
    task, _, number = name.partition("-")
    is_ours = task in TASKS and (name == task or number.isdecimal())
    return (TASKS[task], int(number) if number else None) if is_ours else None


def report_of(
    results: Mapping[str, Result | Content],
    refusals: Mapping[str, str],
    patient: str = "",
    dates: Mapping[str, str] | None = None,
) -> Report:
    """Each result may be the content of its result.json."""
    from shoulderkit.report.findings import Report

    named = {name: parsed for name in results if (parsed := parse_folder_name(name))}
    findings = [task.findings(results[name], n, (dates or {}).get(name, "")) for name, (task, n) in named.items()]
    return Report(findings, refusal_sentences(refusals), patient)


def refusal_sentences(refusals: Mapping[str, str]) -> list[str]:
    """One for each scan and cause."""
    by_cause = defaultdict(list)
    for name, cause in refusals.items():
        if parsed := parse_folder_name(name):
            by_cause[parsed[0].image, parsed[1], cause].append(parsed[0].title)
    sentences = []
    for (image, number, cause), titles in by_cause.items():
        scan = f"{image} {number}" if number else image
        sentences.append(f"{'; '.join(titles)} ({scan}): {cause}")
    return sentences


def chosen_tasks(names: Collection[str], arguments: Mapping[str, Any]) -> list[Task]:
    """Those named, or by default the routine ones; and any whose own option is among the `arguments`."""
    if unknown := [name for name in names if name not in TASKS]:
        raise RefusedInput(f"There is no task {unknown[0]}; choose from {', '.join(TASKS)}.")
    names = names or [name for name, task in TASKS.items() if not task.only_with]
    return [task for task in TASKS.values() if task.name in names or task.only_with in arguments]


def analyze_scan(
    files: CaseFiles,
    mask: MaskSource | None,
    checked: bool,
    tasks: Mapping[str, Task],
    options: Options,
    arguments: Mapping[str, Any],
    progress: Progress = silent,
) -> Analysis:
    """Each task starts from the masks that those before it made, so that no network runs twice."""
    analysis, shared = Analysis(), None
    for number, (name, task) in enumerate(tasks.items()):
        step = portion(progress, number / len(tasks), (number + 1) / len(tasks), task.title)
        step(0, "")
        taken = {option: value for option, value in arguments.items() if task.takes(option)}
        try:
            inputs = files.load(task, mask, checked, portion(step, 0, 0.2))
            inputs = replace(inputs, mask=shared or inputs.mask)
            result = task.batch.measure(files, inputs, options, {}, progress=portion(step, 0.2, 1), **taken)
        except RefusedInput as refusal:
            analysis.refusals[name] = str(refusal)
            continue
        analysis.results[name], shared = result, result.segmentation
    return analysis
