"""A task from its scan and mask to its result and output folder."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from shoulderkit.commands.outputs import prepare_output, write_result
from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.images import path_of
from shoulderkit.imaging.masks import MaskSource
from shoulderkit.pipelines import TASKS
from shoulderkit.pipelines.loading import CaseFiles
from shoulderkit.pipelines.options import Options
from shoulderkit.pipelines.task import Task
from shoulderkit.progress import Progress, portion
from shoulderkit.result import Result


def run_task(
    name: str,
    files: CaseFiles,
    out: Path | str | None,
    mask: MaskSource | None,
    checked: bool,
    options: Options,
    report: bool,
    progress: Progress,
    arguments: Callable[[], dict[str, Any]] = dict,
    other_inputs: Sequence[MaskSource | None] = (),
) -> Result:
    """Without `out`, nothing is written.

    `arguments` gives the pipeline's own. It may read `other_inputs`, so it is called once `out` is prepared.
    """
    task = TASKS[name]
    if out is not None:
        prepare_output(out, [files.path, *mask_files_of(task, mask), *map(path_of, other_inputs)])
    inputs = files.load(task, mask, checked, portion(progress, 0, 0.15))
    result = inputs.measure(task, options, portion(progress, 0.15, 0.85), **arguments())
    if out is not None:
        progress(0.85, "Writing the result")
        write_result(result, out, report)
    return result


def mask_files_of(task: Task, mask: MaskSource | None) -> list[Path]:
    if not (path := path_of(mask)):
        return []
    with suppress(RefusedInput):  # reading it will say why, once no earlier result is left looking current
        return task.loader.mask_files(path)
    return [path]
