"""`shoulderkit xray`."""

from pathlib import Path
from typing import Any

from shoulderkit.arguments import type_checked
from shoulderkit.commands.running import run_task
from shoulderkit.imaging.images import ScanSource
from shoulderkit.imaging.masks import MaskSource
from shoulderkit.pipelines.loading import CaseFiles
from shoulderkit.pipelines.options import Options
from shoulderkit.pipelines.xray.loading import read_landmarks
from shoulderkit.pipelines.xray.measure import Landmarks
from shoulderkit.progress import Progress, silent
from shoulderkit.result import Result
from shoulderkit.structures import Side


@type_checked
def xray(
    image: ScanSource,
    out: Path | str | None = None,
    *,
    mask: MaskSource | None = None,
    checked: bool = False,
    side: Side | None = None,
    series: int | None = None,
    device: str = "auto",
    model: Path | str | None = None,
    case: str | None = None,
    landmarks: Landmarks | Path | str | None = None,
    pixel_size: float | None = None,
    report: bool = True,
    progress: Progress = silent,
) -> Result:
    """Measure an AP radiograph. With `out`, write the result to that folder. `landmarks` may be a JSON file.

    A picture in memory has a pixel size only if it is a 3D image of one slice; for a 2D one, give `pixel_size`.

    Example:
        result = shoulderkit.xray("shoulder.png", side="left", pixel_size=0.35)
        print(result.shoulders["left"].measurements["critical_shoulder_angle"].value)
    """
    options = Options(side, device, Path(model) if model else None, case)

    def arguments() -> dict[str, Any]:
        return {"landmarks": read_landmarks(Path(landmarks)) if isinstance(landmarks, Path | str) else landmarks}

    return run_task(
        "xray", CaseFiles(image, series, pixel_size), out, mask, checked, options, report, progress, arguments
    )
