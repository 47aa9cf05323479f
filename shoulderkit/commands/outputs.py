"""The output folder.

A hidden ledger holds the checksum of each file that we wrote. A file that still matches is ours; any other was edited
or put there by the user, and is never touched. A run moves our files to a subfolder, so that they do not look current.
It deletes them only once it has succeeded and if no person's work is in them.

- That subfolder is `previous-1`, or has the next free number. A person's work is a landmark, grade, plan or mask that
  they set and the new result lacks. An analysis's subfolders are treated alike, and one that gets no new result keeps
  its `previous-1`.
- The mask that a run was given keeps its voxels, and `--checked` is recorded in it if it is ours and unedited. If the
  run adds structures, the whole set goes to `segmentation.<command>.seg.nrrd`.
- The folder may be the scan's own. One that cannot be written to, or whose files Windows holds open, is refused before
  any work. A full disk leaves none of the run's files.
"""

import json
import os
import re
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from pathlib import Path

from shoulderkit import files
from shoulderkit.errors import RefusedInput
from shoulderkit.files import checksum, is_ours, making_output, move
from shoulderkit.imaging.limits import refusing_damage
from shoulderkit.imaging.read import write_volume
from shoulderkit.imaging.seg_nrrd import read_segmentation, stored_origins, write_segmentation
from shoulderkit.imaging.segmentation import Segmentation
from shoulderkit.imaging.surface_files import write_stl
from shoulderkit.pipelines import TASKS
from shoulderkit.pipelines.analysis import Analysis, parse_folder_name, report_of
from shoulderkit.records import FORMAT, require_known_format, write_json
from shoulderkit.report.findings import Report
from shoulderkit.report.markup import GENERATOR
from shoulderkit.report.page import render_report
from shoulderkit.report.pdf import render_pdf
from shoulderkit.report.rows import Content
from shoulderkit.report.summary import plain_text
from shoulderkit.result import Result
from shoulderkit.structures import SIDES, STRUCTURES

RESULT = "result.json"
SEGMENTATION = "segmentation.seg.nrrd"
REPORT = "report.html"
SUMMARY_PDF, SUMMARY_TEXT = "summary.pdf", "summary.txt"
ANALYSIS = "analysis.json"
RESOLVED = "synthetic_super_resolved.nrrd"
_NEVER_READ = (RESULT, ANALYSIS, REPORT, SUMMARY_PDF, SUMMARY_TEXT)
_LEDGER = ".shoulderkit.json"
_PREVIOUS = "previous-"
_STAGING = ".shoulderkit-partial-"
Writers = dict[str, Callable[[Path], object]]  # by file name
_MESHES = [f"{structure}_{side}.stl" for structure in STRUCTURES for side in SIDES]


@dataclass
class _Ledger:
    written: dict[str, str] = field(default_factory=dict)
    inputs: list[str] = field(default_factory=list)  # of the run under way
    set_aside: list[str] = field(default_factory=list)  # subfolders, since the last run that succeeded


def prepare_output(folder: Path | str, inputs: Iterable[Path | str | None] = ()) -> None:
    """Before any work: make the folder, set an earlier result aside, and refuse it if it cannot take a new one.

    `inputs` are the scan, then the mask, that the run will read. A mask that lies in the folder stays as it is.
    """
    folder, inputs = Path(folder), list(inputs)
    with making_output(folder):
        if (folder / ANALYSIS).is_file():
            for subfolder in _task_subfolders(folder):
                with suppress(RefusedInput):  # an edited file there is in no new one's way
                    prepare_output(subfolder, inputs)
        for leftover in folder.glob(f"{_STAGING}*"):
            shutil.rmtree(leftover)
        with _staging(folder):
            pass
        ledger = _read_ledger(folder)
        ledger.inputs = _given_files(folder, [Path(path) for path in inputs if path is not None])
        _set_aside(folder, ledger)
    _require_free(folder, [SEGMENTATION, RESULT, REPORT, SUMMARY_PDF, SUMMARY_TEXT, *_MESHES], ledger)


def prepare_analysis_output(folder: Path | str, inputs: Sequence[Path | None] = ()) -> None:
    """As `prepare_output`, also for the tasks' subfolders: the next patient may not have all the last one's scans."""
    prepare_output(folder, inputs)
    for subfolder in _task_subfolders(Path(folder)):
        prepare_output(subfolder, inputs)


def _task_subfolders(folder: Path) -> list[Path]:
    named = [path for path in folder.iterdir() if parse_folder_name(path.name)]
    return [path for path in named if any((path / name).is_file() for name in (RESULT, _LEDGER))]


def write_result(result: Result, folder: Path | str, report: bool = True, cohort_page: str = "") -> None:
    """Write every file, result.json last, or none of them. The report links back to any `cohort_page`."""
    pages = _report_writers(Report([TASKS[result.task].findings(result)], cohort_page=cohort_page)) if report else {}
    writers: Writers = {} if result.resolved is None else {RESOLVED: partial(write_volume, result.resolved)}
    writers |= {f"{name}.stl": partial(write_stl, surface) for name, surface in result.surfaces.items()}
    writers |= result.further_files() | pages
    writers[RESULT] = _json_writer(result.to_json())
    _write_files(Path(folder), writers, result.segmentation, result.task)


def write_analysis(
    analysis: Analysis, folder: Path | str, report: bool = True, inputs: Sequence[Path | None] = ()
) -> None:
    """A subfolder for each result; then the report, the first scan's masks and, last, analysis.json."""
    folder, writers = Path(folder), _report_writers(analysis.report()) if report else {}
    for name, result in analysis.results.items():
        prepare_output(folder / name, inputs)
        write_result(result, folder / name, report=False)
    first = next(iter(analysis.results.values()))
    masks = [result.segmentation for result in analysis.results.values() if result.scan is first.scan]
    checksums = {name: checksum(folder / name / RESULT) for name in analysis.results}
    content = {"format": FORMAT, "results": checksums, "refusals": analysis.refusals, "intervals": analysis.intervals}
    _write_files(folder, writers | {ANALYSIS: _json_writer(content)}, masks[-1], "analyze")


def read_report(folder: Path) -> Report:
    """From the result.json of a task's output folder, or from each of an analysis. It has no pictures."""
    if not any((folder / name).is_file() for name in (ANALYSIS, RESULT)):
        raise RefusedInput(f"There is no {RESULT} or {ANALYSIS}; give the folder that a task or `analyze` wrote.")
    with refusing_damage("The result"):
        if (folder / RESULT).is_file():
            content = _stored_result(folder)
            return report_of({content["task"]: content}, {})
        index = json.loads((folder / ANALYSIS).read_bytes())
        require_known_format(index["format"], "The analysis")
        names = list(filter(parse_folder_name, index["results"]))
        if changed := [name for name in names if not is_ours(folder / name / RESULT, [index["results"][name]])]:
            raise RefusedInput(
                f"The result in {changed[0]} has changed since the summary was made; "
                "run `analyze` again, or give that subfolder alone."
            )
        results = {name: _stored_result(folder / name) for name in names}
        return report_of(results, index["refusals"], dates=index["intervals"])


def _stored_result(folder: Path) -> Content:
    content = json.loads((folder / RESULT).read_bytes())
    require_known_format(content["format"], "The result")
    if "scan" in content and "fingerprint" not in content["scan"] and (folder / SEGMENTATION).is_file():
        # Up to 0.4.0, only the masks recorded it.
        segments = read_segmentation(folder / SEGMENTATION).segments.values()
        content["scan"]["fingerprint"] = next((segment.provenance.scan for segment in segments), None) or ""
    return content


def _write_files(folder: Path, writers: Writers, mask: Segmentation | None, command: str) -> None:
    """The last of `writers` is the one that says that the others are whole."""
    folder.mkdir(parents=True, exist_ok=True)
    ledger = _read_ledger(folder)
    _set_aside(folder, ledger)
    writers = _mask_writers(mask, folder, ledger.inputs, command) | writers
    writers = {name: writer for name, writer in writers.items() if name not in ledger.inputs}
    _require_free(folder, writers, ledger)
    with _staging(folder) as staging:

        def stage(name: str) -> str:
            writers[name](staging / name)
            return checksum(staging / name)

        with ThreadPoolExecutor(3) as pool:
            checksums = dict(zip(writers, pool.map(stage, writers), strict=True))
        _write_ledger(folder, _Ledger(ledger.written | checksums, [], ledger.set_aside))
        try:
            for name in writers:
                move(staging / name, folder / name)
        except BaseException:
            for name in writers:
                (folder / name).unlink(missing_ok=True)
            raise
    if SEGMENTATION in ledger.inputs and mask and not is_edited(folder, SEGMENTATION):
        checksums |= _store_confirmation(folder / SEGMENTATION, mask)
    for name in ledger.set_aside:
        _discard(folder / name, folder)
    _write_ledger(folder, _Ledger(ledger.written | checksums))


def is_edited(folder: Path, name: str) -> bool:
    """Whether the folder holds that file, and not as we wrote it."""
    return files.is_edited(folder / name, [_read_ledger(folder).written.get(name)])


@contextmanager
def _staging(folder: Path) -> Iterator[Path]:
    """Not from tempfile: on Windows that hangs in a read-only folder, and its files stay private after a move."""
    path = folder / f"{_STAGING}{uuid.uuid4().hex[:8]}"
    path.mkdir()
    try:
        yield path
    finally:
        shutil.rmtree(path, ignore_errors=True)


def _mask_writers(mask: Segmentation | None, folder: Path, inputs: list[str], command: str) -> Writers:
    if mask is None:
        return {}
    if SEGMENTATION not in inputs:
        return {SEGMENTATION: partial(write_segmentation, mask)}
    has_more = mask.segments.keys() - read_segmentation(folder / SEGMENTATION).segments.keys()
    return {f"segmentation.{command}.seg.nrrd": partial(write_segmentation, mask)} if has_more else {}


def _report_writers(report: Report) -> Writers:
    """Drawing starts at once, beside other work. They share the report's pictures, which the first of them draws."""

    def write(rendered: Future[str | bytes], path: Path) -> None:
        content = rendered.result()
        path.write_bytes(content.encode(errors="replace") if isinstance(content, str) else content)

    renderers: dict[str, Callable[[Report], str | bytes]] = {
        REPORT: render_report,
        SUMMARY_PDF: render_pdf,
        SUMMARY_TEXT: plain_text,
    }
    aside = ThreadPoolExecutor(1)
    writers: Writers = {name: partial(write, aside.submit(render, report)) for name, render in renderers.items()}
    aside.shutdown(wait=False)
    return writers


def _json_writer(content: Mapping[str, object]) -> Callable[[Path], object]:
    text = json.dumps(content, indent=2, allow_nan=False, default=lambda number: number.tolist())
    return lambda path: path.write_text(text + "\n", encoding="utf-8")


def _given_files(folder: Path, inputs: list[Path]) -> list[str]:
    """The names of the folder's own files that the run will read."""
    present = [file for file in folder.iterdir() if file.is_file() and file.name not in _NEVER_READ]
    read = list(filter(os.path.isfile, inputs))  # which, unlike Path's, does not raise for a path that is out of reach
    for place, path in enumerate(inputs):
        if present and os.path.isdir(path) and path.samefile(folder):  # noqa: PTH112
            from shoulderkit.imaging.dicom import list_series
            from shoulderkit.imaging.masks import mask_files

            try:
                read += [] if place == 0 and list_series(path) else mask_files(path)
            except RefusedInput:  # reading it will say why; until then, nothing that it may mean is lost
                read += present
    return [file.name for file in present if any(map(file.samefile, read))]


def _store_confirmation(path: Path, mask: Segmentation) -> dict[str, str]:
    """Only the origin of our own file changes, never its voxels."""
    confirmed = [name for name, segment in mask.segments.items() if segment.origin == "confirmed"]
    if not confirmed:
        return {}
    stored = read_segmentation(path)
    for name in stored.segments.keys() & confirmed:
        stored = stored.stamped([name], **vars(mask.segments[name].provenance))
    write_segmentation(stored, path)
    return {path.name: checksum(path)}


def _our_files(folder: Path, ledger: _Ledger) -> dict[str, str]:
    """With their checksums. The first three say themselves whose they are, even where the ledger was not copied."""
    signs = {RESULT: b'"shoulders"', ANALYSIS: b'"refusals"', REPORT: GENERATOR.encode()}
    present = [name for name in {**signs, **ledger.written} if name not in ledger.inputs and (folder / name).is_file()]
    checksums = {name: checksum(folder / name) for name in present}
    return {
        name: value
        for name, value in checksums.items()
        if value == ledger.written.get(name) or (name in signs and signs[name] in (folder / name).read_bytes())
    }


def _set_aside(folder: Path, ledger: _Ledger) -> None:
    if ours := _our_files(folder, ledger):
        previous = next(path for n in count(1) if not (path := folder / f"{_PREVIOUS}{n}").exists())
        previous.mkdir()
        ledger.set_aside.append(previous.name)
        _write_ledger(folder, ledger)
        _write_ledger(previous, _Ledger({name: ledger.written.get(name, ours[name]) for name in ours}))
        for name in ours:
            move(folder / name, previous / name)
    ledger.written = {name: ledger.written[name] for name in ledger.inputs if name in ledger.written}
    _write_ledger(folder, ledger)


def _discard(previous: Path, folder: Path) -> None:
    """Unless it holds a person's work that the new result in `folder` lacks."""
    ledger = _read_ledger(previous)
    ours = _our_files(previous, ledger)
    if ours.items() <= ledger.written.items() and _manual_work(previous) <= _manual_work(folder):
        with suppress(OSError):  # a file that is open, or one of the user's
            for name in (*ours, _LEDGER):
                (previous / name).unlink()
            previous.rmdir()


def _manual_work(folder: Path) -> set[object]:
    """The masks, landmarks, grades and plans in a folder that a person set."""
    mask, result, work = folder / SEGMENTATION, folder / RESULT, set[object]()
    if mask.is_file() and stored_origins(mask) & {"edited", "confirmed"}:
        work.add(checksum(mask))
    try:
        content = json.loads(result.read_bytes()) if result.is_file() else {"shoulders": {}}
        work |= {checksum(file) for file in folder.iterdir() if file.name in content.get("manual_files", ())}
        for side, shoulder in content["shoulders"].items():
            work |= {(side, name, *shoulder["landmarks"][name]) for name in shoulder.get("manual", ())}
            grades = shoulder["grades"].items()
            work |= {(side, name, grade["value"]) for name, grade in grades if grade["source"] == "manual"}
    except (ValueError, KeyError, TypeError, AttributeError):  # it was edited
        work.add(checksum(result))
    return work


def _require_free(folder: Path, names: Iterable[str], ledger: _Ledger) -> None:
    for name in names:
        if name not in ledger.inputs and (folder / name).exists():
            raise RefusedInput(
                f"The output folder holds a {name} that was edited or put there by someone else, "
                "and it is never replaced; move it, or choose another folder."
            )


def _read_ledger(folder: Path) -> _Ledger:
    try:
        stored = json.loads((folder / _LEDGER).read_bytes())
        written = {name: value for name, value in stored["written"].items() if Path(name).name == name}
        set_aside = [name for name in stored.get("set_aside", ()) if re.fullmatch(rf"{_PREVIOUS}\d+", name)]
        return _Ledger(written, list(map(str, stored["inputs"])), set_aside)
    except (FileNotFoundError, ValueError, KeyError, TypeError, AttributeError):
        return _Ledger()


def _write_ledger(folder: Path, ledger: _Ledger) -> None:
    if ledger == _Ledger():
        (folder / _LEDGER).unlink(missing_ok=True)
    else:
        write_json(folder / _LEDGER, ledger)
