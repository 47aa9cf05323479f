"""`shoulderkit plan`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from numpy.typing import ArrayLike

from shoulderkit.arguments import type_checked
from shoulderkit.commands.running import run_task
from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.images import ScanSource
from shoulderkit.imaging.masks import MaskSource
from shoulderkit.pipelines.loading import CaseFiles
from shoulderkit.pipelines.options import Options
from shoulderkit.pipelines.plan.plans import read_plans
from shoulderkit.progress import Progress, silent
from shoulderkit.result import Result
from shoulderkit.structures import Side


@type_checked
def plan(
    ct: ScanSource | None = None,
    out: Path | str | None = None,
    *,
    mask: MaskSource | None = None,
    implant: Literal["anatomic", "reverse"] | None = None,
    plan: Path | str | None = None,
    catalogue: Path | str | None = None,
    checked: bool = False,
    side: Side | None = None,
    series: int | None = None,
    device: str = "auto",
    model: Path | str | None = None,
    case: str | None = None,
    landmarks: Mapping[str, Mapping[str, ArrayLike]] | None = None,
    walch: Mapping[str, str] | None = None,
    report: bool = True,
    progress: Progress = silent,
) -> Result:
    """Plan a prosthesis of one kind, or of both, for every shoulder in a CT, a mask or both.

    `plan` is a plan.json to repeat, as it is or edited; `catalogue` holds a site's own parts.

    Example:
        result = shoulderkit.plan(mask="corrected.seg.nrrd", implant="anatomic")
        print(result.shoulders["right"].measurements["seating"].value)
    """
    if ct is None and mask is None:
        raise RefusedInput("Give a CT, a mask, or both.")
    options, site_parts = Options(side, device, Path(model) if model else None, case), catalogue and Path(catalogue)

    def arguments() -> dict[str, Any]:
        plans = read_plans(Path(plan), site_parts or None) if plan else []
        kinds = {stored.implant for stored in plans}
        chosen = implant or (kinds.pop() if len(kinds) == 1 else None)
        return {"implant": chosen, "plans": plans, "catalogue": site_parts, "landmarks": landmarks, "walch": walch}

    files, read = CaseFiles(ct, series), [plan, catalogue]
    return run_task("plan", files, out, mask, checked, options, report, progress, arguments, read)
