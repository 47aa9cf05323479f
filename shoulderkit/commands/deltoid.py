"""`shoulderkit deltoid`."""

from pathlib import Path

from shoulderkit.arguments import type_checked
from shoulderkit.commands.running import run_task
from shoulderkit.imaging.images import ScanSource
from shoulderkit.imaging.masks import MaskSource
from shoulderkit.pipelines.loading import CaseFiles
from shoulderkit.pipelines.options import Options
from shoulderkit.progress import Progress, silent
from shoulderkit.result import Result
from shoulderkit.structures import Side


@type_checked
def deltoid(
    ct: ScanSource,
    out: Path | str | None = None,
    *,
    mask: MaskSource | None = None,
    age: float | str | None = None,
    sex: str | None = None,
    reference: Path | str | None = None,
    checked: bool = False,
    side: Side | None = None,
    series: int | None = None,
    device: str = "auto",
    model: Path | str | None = None,
    case: str | None = None,
    report: bool = True,
    progress: Progress = silent,
) -> Result:
    """Measure every deltoid in a CT, as predicted or as in `mask`. With `out`, write the result to that folder.

    Example:
        result = shoulderkit.deltoid("ct.nii.gz", mask="corrected.seg.nrrd")
        print(result.shoulders["right"].measurements["fatty_infiltration"].value)
    """
    options = Options(side, device, Path(model) if model else None, case)
    arguments = {"age": age, "sex": sex, "reference": reference}
    return run_task("deltoid", CaseFiles(ct, series), out, mask, checked, options, report, progress, lambda: arguments)
