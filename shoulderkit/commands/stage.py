"""`shoulderkit stage`."""

from collections.abc import Mapping
from pathlib import Path

from numpy.typing import ArrayLike

from shoulderkit.arguments import type_checked
from shoulderkit.commands.running import run_task
from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.images import ScanSource
from shoulderkit.imaging.masks import MaskSource
from shoulderkit.pipelines.loading import CaseFiles
from shoulderkit.pipelines.options import Options
from shoulderkit.progress import Progress, silent
from shoulderkit.result import Result
from shoulderkit.structures import Side


@type_checked
def stage(
    ct: ScanSource | None = None,
    out: Path | str | None = None,
    *,
    mask: MaskSource | None = None,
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
    """Measure and grade every shoulder in a CT, a mask or both. With `out`, write the result to that folder.

    `landmarks` (LPS, in millimetres) and `walch` are by side. They replace what would be found, and are marked as
    manual. A point up to 5 mm off its bone is put on it. One further off, or in another part of the bone, is refused,
    as is a point of the humerus over 20 mm from where it was found (its head's centre, 12 mm).

    Example:
        result = shoulderkit.stage("ct.nii.gz", mask="corrected.seg.nrrd", walch={"right": "B3"})
        right = result.shoulders["right"]
        print(right.measurements["glenoid_version"].value, right.landmarks["trigonum_spinae"], right.missing)
    """
    options = Options(side, device, Path(model) if model else None, case)
    if ct is None and mask is None:
        raise RefusedInput("Give a CT, a mask, or both.")
    arguments = {"landmarks": landmarks, "walch": walch}
    return run_task("stage", CaseFiles(ct, series), out, mask, checked, options, report, progress, lambda: arguments)
