"""One case's job, in the process that may die of it."""

import errno
import json
import traceback
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from filelock import FileLock

from shoulderkit import __version__
from shoulderkit.commands.outputs import RESULT, SEGMENTATION, prepare_output, write_result
from shoulderkit.errors import RefusedInput
from shoulderkit.files import checksum
from shoulderkit.pipelines import TASKS
from shoulderkit.pipelines.acquisition import acquisitions
from shoulderkit.pipelines.loading import CaseFiles
from shoulderkit.pipelines.options import Options
from shoulderkit.pipelines.task import Task
from shoulderkit.result import Result
from shoulderkit.studies.annotate.origins import with_stored_origins
from shoulderkit.studies.batch.edits import require_edit_of, with_recorded_origins
from shoulderkit.studies.batch.gpus import worker_device
from shoulderkit.studies.batch.inputs import content_of, files_of_mask, files_of_scan
from shoulderkit.studies.batch.records import (
    STATE,
    SUMMARY,
    Job,
    Record,
    Records,
    Step,
    digest,
    give_up,
    remember,
    reusable_record,
)
from shoulderkit.studies.batch.thumbnails import thumbnails


def do_job(job: Job) -> Records:
    """A case's failure is in its records. What is raised ends the run, except a `MemoryError`."""
    if job.settings.software != __version__:
        raise RefusedInput(f"A worker has shoulderkit {__version__}, and this is {job.settings.software}.")
    if not (job.settings.out / STATE).is_dir():
        raise RefusedInput("A worker cannot see the output folder; all must share it, under the same path.")
    case = _CaseRun(job)
    job.state.mkdir(parents=True, exist_ok=True)
    records = {}
    # A cluster's worker may still be at this case, for a run that was killed.
    with FileLock(job.state / "lock"):
        for step in job.steps:
            try:
                records[step.task] = remember(job, step, case.do(step))
            except MemoryError:
                raise
            except Exception as error:
                if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
                    raise OSError(error.errno, error.strerror) from None
                records[step.task] = give_up(job, step, _explained(error))
    return records


class _CaseRun:
    """One case's steps. Those of one modality share its scan and its bones."""

    def __init__(self, job: Job) -> None:
        self.job, self._options = job, Options(job.side, worker_device(job.settings.device), None, job.name)
        self._files: dict[str, CaseFiles] = {}

    @cached_property
    def _scan_content(self) -> str:
        return content_of(files_of_scan(self.job.scan))

    def do(self, step: Step) -> Record:
        job, task, folder = self.job, TASKS[step.task], self.job.output(step)
        for kind, path in (("scan", job.scan), ("mask", step.mask)):
            if path and not path.exists():
                raise RefusedInput(f"The worker cannot see the {kind}.")
        content = digest(self._scan_content, content_of(files_of_mask(step.mask, task), named=True))
        if (earlier := reusable_record(job, step)) and earlier.content == content:
            return replace(earlier, stamp=step.stamp)
        remember(job, step, Record())
        prepare_output(folder, [job.scan, step.mask])
        record = Record(step.recipe, step.stamp, content)
        try:
            if task.modality not in self._files:
                self._files[task.modality] = task.loader.case_files(job.scan, step.scan_options)
            files = self._files[task.modality]
            if step.edited_in:
                require_edit_of(files.scan(task), self._scan_content, job, step.edited_in)
            record = replace(record, scan=files.scan(task).fingerprint if job.scan else "")
            result = self._measure(task, step, files)
        except RefusedInput as refusal:
            if isinstance(refusal.__cause__, OSError) and refusal.__cause__.errno:  # of the disk, not of the file
                raise
            return replace(record, failure=str(refusal), other_kind=not self._holds_image_for(task))
        pictures = thumbnails(result)
        write_result(result, folder, job.settings.report, f"../../{SUMMARY}")
        segments = result.segmentation.segments if result.segmentation else {}
        names = (RESULT, SEGMENTATION, *map("{}.stl".format, result.surfaces))
        return replace(
            record,
            result=json.loads((folder / RESULT).read_bytes()),
            checksum=checksum(folder / RESULT),
            files=[name for name in names if (folder / name).exists()],
            thumbnails=pictures,
            acquisitions=acquisitions(result),
            tags={name: segment.provenance.to_tag(name, segment.mask) for name, segment in segments.items()},
        )

    def _measure(self, task: Task, step: Step, files: CaseFiles) -> Result:
        inputs = with_stored_origins(files.load(task, step.mask, step.checked), step.mask)
        if step.edited_in and inputs.mask:
            inputs = replace(inputs, mask=with_recorded_origins(inputs.mask, self.job, step.edited_in))
        return task.batch.measure(files, inputs, self._options, self.job.settings.models, **step.arguments)

    def _holds_image_for(self, task: Task) -> bool:
        if self.job.scan is None:  # a mask stands for the image of the tasks that can do without one
            return any(other.modality == task.modality and not other.needs_scan for other in TASKS.values())
        return task.modality in self._files and self._files[task.modality].holds(task)


def _explained(error: Exception) -> str:
    """A row's failure. It never quotes another library, whose message may hold a path or a header, and so a name."""
    if isinstance(error, RefusedInput):
        return str(error)
    if isinstance(error, OSError) and error.errno in errno.errorcode:
        return f"A file could not be read or written ({error.strerror})."
    traceback.print_exception(error)
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"A fault of ours: {type(error).__name__} in {Path(place.filename).name}, line {place.lineno}."
