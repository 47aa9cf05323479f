"""`shoulderkit mri`."""

from pathlib import Path
from typing import Any

from shoulderkit.arguments import type_checked
from shoulderkit.commands.outputs import RESOLVED
from shoulderkit.commands.running import run_task
from shoulderkit.errors import RefusedInput, prefixing
from shoulderkit.imaging.images import ScanSource, path_of
from shoulderkit.imaging.masks import MaskSource
from shoulderkit.pipelines import TASKS
from shoulderkit.pipelines.loading import CaseFiles
from shoulderkit.pipelines.mri.against_ct import UNUSABLE_CT
from shoulderkit.pipelines.options import Options
from shoulderkit.progress import Progress, silent
from shoulderkit.result import Result
from shoulderkit.structures import Side


@type_checked
def mri(
    mri: ScanSource,
    out: Path | str | None = None,
    *,
    mask: MaskSource | None = None,
    ct: ScanSource | None = None,
    ct_mask: MaskSource | None = None,
    checked: bool = False,
    side: Side | None = None,
    series: int | None = None,
    device: str = "auto",
    model: Path | str | None = None,
    case: str | None = None,
    report: bool = True,
    progress: Progress = silent,
) -> Result:
    """Outline and measure the scapula in an MRI, or measure `mask`. With `out`, write the result to that folder.

    Every usable series of a study is fused, unless `series` names one.

    `ct` is a CT of the same shoulder to compare with. `ct_mask` holds its bones, and can stand in for it.
    """
    options = Options(side, device, Path(model) if model else None, case)
    paths = [path.resolve() for path in map(path_of, (mri, ct)) if path]
    if out is not None and (Path(out) / RESOLVED).resolve() in paths:
        raise RefusedInput("The scan is the synthetic volume of an earlier result; give the original MRI.")

    def arguments() -> dict[str, Any]:
        with prefixing(UNUSABLE_CT):
            return {"ct": CaseFiles(ct).load(TASKS["stage"], ct_mask) if ct or ct_mask else None}

    return run_task("mri", CaseFiles(mri, series), out, mask, checked, options, report, progress, arguments, [ct_mask])
