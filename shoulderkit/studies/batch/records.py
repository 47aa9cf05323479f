"""A case's work, and what is remembered of it, so that a run can resume."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from shoulderkit.commands.outputs import REPORT, RESULT, SEGMENTATION, is_edited, prepare_output
from shoulderkit.errors import RefusedInput
from shoulderkit.files import checksum
from shoulderkit.pipelines.acquisition import Acquisition
from shoulderkit.records import read_record, write_json
from shoulderkit.structures import Side

STATE, SUMMARY = ".batch", "summary.html"


@dataclass(frozen=True)
class Step:
    """One task on one case."""

    task: str
    mask: Path | None
    mask_source: str  # as results.csv words it
    edited_in: str | None  # the task in whose output folder the mask was edited
    checked: bool
    scan_options: Mapping[str, Any]
    arguments: Mapping[str, Any]  # of the task's pipeline
    recipe: str  # a digest of the software, the models and the settings that decide the result
    stamp: str  # a digest of the input files' sizes and dates


@dataclass(frozen=True)
class Settings:
    out: Path
    software: str
    models: Mapping[str, Path]  # those that replace shipped ones, by their task
    reference: Path | None
    device: str
    report: bool
    minutes: float


@dataclass(frozen=True)
class Job:
    settings: Settings
    name: str
    folder: str
    scan: Path | None
    side: Side | None
    age: float | None
    sex: str | None
    steps: tuple[Step, ...]

    def output(self, step: Step) -> Path:
        return self.settings.out / self.folder / step.task

    @property
    def state(self) -> Path:
        return self.settings.out / STATE / "cases" / self.folder


@dataclass(frozen=True)
class Record:
    """A step's result or failure. One without a recipe is no verdict on the input, and is tried again."""

    recipe: str = ""
    stamp: str = ""
    content: str = ""  # a digest of the input files' bytes
    failure: str = ""
    result: dict[str, Any] | None = None
    checksum: str = ""  # of result.json
    files: list[str] = field(default_factory=list)
    thumbnails: dict[str, str] = field(default_factory=dict)  # by side: JPEG, in base64
    acquisitions: dict[str, Acquisition] = field(default_factory=dict)  # by side
    other_kind: bool = False  # it failed because the case holds no image of this task's modality
    # These three outlast later failures for as long as the task's folder holds an edited mask.
    scan: str = ""  # the fingerprint of the scan that the folder's mask was made on
    tags: dict[str, str] = field(default_factory=dict)  # of that mask's segments, in case an editor drops them
    content_before_edit: str = ""  # stands in for both in a folder written by 0.3.0


Records = dict[str, Record]  # by task


def stored_record(job: Job, task: str) -> Record:
    """An empty one if it is missing or damaged, so that the task is done again."""
    try:
        return read_record(job.state / f"{task}.json", Record)
    except RefusedInput:
        return Record()


def reusable_record(job: Job, step: Step) -> Record | None:
    """What an earlier run made by the same recipe, if its files are all there. The input may have changed since."""
    record = stored_record(job, step.task)
    if record.recipe != step.recipe:
        return None
    folder, files = job.output(step), [*record.files, REPORT] if job.settings.report else record.files
    whole = record.failure or (
        all((folder / name).is_file() for name in files) and checksum(folder / RESULT) == record.checksum
    )
    return record if whole else None


def current_record(job: Job, step: Step) -> Record | None:
    """A reusable record whose input files have not been touched."""
    record = reusable_record(job, step)
    return record if record and record.stamp == step.stamp else None


def remember(job: Job, step: Step, record: Record) -> Record:
    if is_edited(job.output(step), SEGMENTATION):
        earlier = stored_record(job, step.task)
        record = replace(
            record,
            scan=record.scan or earlier.scan,
            tags=record.tags or earlier.tags,
            content_before_edit=earlier.content_before_edit or earlier.content,
        )
    write_json(job.state / f"{step.task}.json", record)
    return record


def give_up(job: Job, step: Step, failure: str) -> Record:
    """Record a failure that is tried again, and leave no earlier result looking current."""
    if job.output(step).is_dir():
        with suppress(RefusedInput):
            prepare_output(job.output(step), [job.scan, step.mask])
    return remember(job, step, Record(failure=failure))


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def read_json(path: Path) -> dict[str, Any]:
    try:
        return read_record(path)
    except RefusedInput:
        return {}
