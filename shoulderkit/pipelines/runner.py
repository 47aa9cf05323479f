"""What is done before and after every task's pipeline, whichever interface calls it."""

from collections.abc import Callable
from functools import wraps
from inspect import signature
from typing import ParamSpec

from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.scan import Scan
from shoulderkit.imaging.segmentation import Segmentation
from shoulderkit.pipelines.bones.definitions import LATERALITY_CONFLICT
from shoulderkit.pipelines.options import Options
from shoulderkit.pipelines.prediction import Prediction
from shoulderkit.result import Result
from shoulderkit.runtime.threads import one_blas_thread
from shoulderkit.structures import other_side, split_name

P = ParamSpec("P")
ORIGIN_NOTES = {"edited": "The masks were corrected by the user.", "confirmed": "The masks were checked by the user."}


def pipeline(measure: Callable[P, Result]) -> Callable[P, Result]:
    """For a function whose first arguments are `scan, mask, options, progress`."""

    @wraps(measure)
    def run(*args: P.args, **kwargs: P.kwargs) -> Result:
        arguments = signature(measure).bind(*args, **kwargs).arguments
        if arguments["scan"] and arguments.get("mask"):
            require_same_scan(arguments["scan"], Prediction.of(arguments["mask"]).segmentation)
        with one_blas_thread():
            result = measure(*args, **kwargs)
        _check_laterality(result, arguments.get("options"))
        _record_origins(result)
        _demote_idle_flags(result)
        return result

    return run


def require_same_scan(scan: Scan, mask: Segmentation) -> None:
    for name, segment in mask.segments.items():
        if not segment.provenance.fits(scan.fingerprint):
            raise RefusedInput(
                f"The mask's {name} was drawn on another scan. If it fits this one too, check it there and confirm it: "
                'with --checked, or in Slicer with "I have checked these outlines".'
            )


def _check_laterality(result: Result, options: Options | None) -> None:
    """A scan may show both shoulders, but not only the one that its header denies."""
    sides = {series.side for series in result.scan.exam} - {None} if result.scan else set()
    stated = sides.pop() if len(sides) == 1 else None
    segments = result.segmentation.segments if result.segmentation else {}
    shown = {*result.shoulders, *(split_name(name)[1] for name in segments)}
    if stated is None or stated in shown or (other := other_side(stated)) not in result.shoulders:
        return
    if not (options and options.side):
        raise RefusedInput(
            f"The header says that the scan is of the {stated} shoulder, but it shows a {other} one, so it is "
            f"mislabelled or mirrored. If you know that it is the {other} shoulder, give that side."
        )
    result.shoulders[other].flags.append(LATERALITY_CONFLICT(stated=stated))


def _record_origins(result: Result) -> None:
    if result.segmentation is None:
        return
    if result.scan is not None:
        result.segmentation = result.segmentation.stamped(scan=result.scan.fingerprint)
    result.models = result.segmentation.models | result.models
    origins = {segment.origin for segment in result.segmentation.segments.values()}
    result.notes += [note for origin, note in ORIGIN_NOTES.items() if origin in origins]


def _demote_idle_flags(result: Result) -> None:
    """A routine flag that bears on none of the numbers given is a note."""
    for side, shoulder in result.shoulders.items():
        shown = [*shoulder.measurements, *shoulder.grades]
        idle = [flag for flag in shoulder.flags if flag.type.routine and not any(map(flag.type.affects, shown))]
        shoulder.flags = [flag for flag in shoulder.flags if flag not in idle]
        result.notes += [f"{side.capitalize()} shoulder: {flag}." for flag in idle]
