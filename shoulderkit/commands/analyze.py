"""`shoulderkit analyze`."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal

from shoulderkit.arguments import type_checked
from shoulderkit.commands.outputs import prepare_analysis_output, write_analysis
from shoulderkit.commands.running import mask_files_of
from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.images import ScanSource, path_of
from shoulderkit.imaging.masks import MaskSource
from shoulderkit.pipelines.analysis import Analysis, analyze_scan, chosen_tasks, folder_names
from shoulderkit.pipelines.discovery import READERS, Contents, find_scans
from shoulderkit.pipelines.options import Options
from shoulderkit.pipelines.task import Task
from shoulderkit.progress import Progress, portion, silent
from shoulderkit.structures import Side


@type_checked
def analyze(
    source: ScanSource,
    out: Path | str | None = None,
    *,
    tasks: Iterable[str] | str | None = None,
    implant: Literal["anatomic", "reverse"] | None = None,
    mask: MaskSource | None = None,
    checked: bool = False,
    side: Side | None = None,
    series: Iterable[int] | int | None = None,
    device: str = "auto",
    case: str | None = None,
    name_patient: bool = False,
    report: bool = True,
    progress: Progress = silent,
) -> Analysis:
    """Run every task that one patient's CD, folder, zip or file supports. With `out`, write one report there.

    A task that is refused costs no other its result; `RefusedInput` is raised only if none gives one. `mask` is the
    CT's or, without a CT, the first scan's. With `implant`, a plan of that kind is made too. With `name_patient`, the
    report gives the name, ID and dates of the DICOM.

    The analysis has each task's result in `results`, and why others have none in `refusals`.

    Example:
        analysis = shoulderkit.analyze("shoulder.png")
        print(analysis.results["xray"].rows(), analysis.refusals)
    """
    arguments = {"implant": implant} if implant else {}
    wanted = chosen_tasks(tasks.replace(",", " ").split() if isinstance(tasks, str) else list(tasks or ()), arguments)
    read = [path_of(source), *dict.fromkeys(file for task in READERS.values() for file in mask_files_of(task, mask))]
    if out is not None:
        prepare_analysis_output(out, read)
    numbers = list(series) if isinstance(series, Iterable) else [] if series is None else [series]
    contents = find_scans(source, numbers, side, portion(progress, 0, 0.1))
    options, step = Options(side, device, None, case), portion(progress, 0.1, 0.85)
    analysis = _analyze(contents, wanted, mask, checked, options, arguments, name_patient, step)
    if out is not None:
        progress(0.85, "Writing the result")
        write_analysis(analysis, out, report, read)
    return analysis


def _analyze(
    contents: Contents,
    tasks: list[Task],
    mask: MaskSource | None,
    checked: bool,
    options: Options,
    arguments: Mapping[str, Any],
    name_patient: bool,
    progress: Progress,
) -> Analysis:
    scans = [scan for scan in contents.scans if any(task.modality == scan.modality for task in tasks)]
    unusable = [task for task in tasks if task.modality in contents.unusable]
    running = [task for scan in scans for task in tasks if task.modality == scan.modality]
    names = iter(folder_names([task.name for task in (*running, *unusable)]))
    analysis, dates = Analysis(), dict[str, str]()
    for number, scan in enumerate(scans):
        step = portion(progress, number / len(scans), (number + 1) / len(scans))
        named = {next(names): task for task in tasks if task.modality == scan.modality}
        has_mask = scan is contents.main
        part = analyze_scan(
            scan.files, mask if has_mask else None, checked and has_mask, named, options, arguments, step
        )
        analysis.results |= part.results
        analysis.refusals |= part.refusals
        if scan.header:
            analysis.patient = scan.header.patient_label if name_patient else ""
            dates |= dict.fromkeys(named, scan.header.date_label)
    analysis.refusals |= {next(names): contents.unusable[task.modality] for task in unusable}
    if contents.why_no_ct and not analysis.results:
        analysis.refusals = {t.name: contents.why_no_ct for t in tasks if t.modality == "CT"} | analysis.refusals
    if not (scans or analysis.refusals):
        raise RefusedInput(f"The input holds no {' or '.join(dict.fromkeys(task.image for task in tasks))}.")
    analysis.require_result()
    analysis.note_dates(dates)
    return analysis
