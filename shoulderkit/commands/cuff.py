"""`shoulderkit cuff`."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from shoulderkit.arguments import type_checked
from shoulderkit.commands.outputs import RESULT, SEGMENTATION
from shoulderkit.commands.running import run_task
from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.images import ScanSource
from shoulderkit.imaging.masks import MaskSource
from shoulderkit.imaging.seg_nrrd import read_segmentation
from shoulderkit.pipelines import TASKS
from shoulderkit.pipelines.cuff.goutallier import Grades, manual_grades, parse_grades
from shoulderkit.pipelines.loading import CaseFiles
from shoulderkit.pipelines.options import Options
from shoulderkit.progress import Progress, silent
from shoulderkit.result import Result
from shoulderkit.structures import Side


@type_checked
def cuff(
    ct: ScanSource,
    out: Path | str | None = None,
    *,
    mask: MaskSource | None = None,
    age: float | str | None = None,
    sex: str | None = None,
    reference: Path | str | None = None,
    goutallier: Grades | None = None,
    checked: bool = False,
    side: Side | None = None,
    series: int | None = None,
    device: str = "auto",
    model: Path | str | None = None,
    case: str | None = None,
    report: bool = True,
    progress: Progress = silent,
) -> Result:
    """Measure every rotator cuff in a CT, as predicted or as in `mask`. With `out`, write the result to that folder.

    `goutallier` sets your own grades, such as `{"supraspinatus_right": "3-4"}`. A later run of the same scan into the
    same folder keeps them, until one is given as `"auto"`.

    Example:
        grades = {"supraspinatus_right": "3-4"}
        result = shoulderkit.cuff("ct.nii.gz", mask="corrected.seg.nrrd", goutallier=grades)
        print(result.shoulders["right"].grades["tangent_sign"].value)
    """
    options, files = Options(side, device, Path(model) if model else None, case), CaseFiles(ct, series)
    grades, earlier = parse_grades(goutallier), _earlier_grades(Path(out)) if out is not None else {}

    def arguments() -> dict[str, Any]:
        kept = earlier.get(files.scan(TASKS["cuff"]).fingerprint, {})
        return {"age": age, "sex": sex, "reference": reference, "goutallier": kept | grades}

    return run_task("cuff", files, out, mask, checked, options, report, progress, arguments)


def _earlier_grades(out: Path) -> dict[str | None, dict[str, str]]:
    """Those set by hand in the folder's result, under the fingerprint of its scan."""
    with suppress(OSError, ValueError, KeyError, TypeError, AttributeError, RefusedInput):  # none, or not our own
        if grades := parse_grades(manual_grades(json.loads((out / RESULT).read_bytes()))):
            segments = read_segmentation(out / SEGMENTATION).segments
            return {segment.provenance.scan: grades for segment in segments.values()}
    return {}
