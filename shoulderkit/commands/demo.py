"""`shoulderkit demo`, and the simulated case that it runs on."""

from dataclasses import replace
from pathlib import Path

from shoulderkit.arguments import type_checked
from shoulderkit.commands.outputs import prepare_output, write_result
from shoulderkit.demo_case import DEMO_CT
from shoulderkit.imaging.read import read_scan
from shoulderkit.imaging.scan import Scan
from shoulderkit.pipelines.bones.measure import segment_scan
from shoulderkit.pipelines.options import Options
from shoulderkit.progress import Progress, silent
from shoulderkit.result import Result
from shoulderkit.structures import Side


def demo_scan() -> Scan:
    return replace(read_scan(DEMO_CT), simulated=True)


@type_checked
def demo(
    out: Path | str | None = "demo",
    *,
    side: Side | None = None,
    device: str = "auto",
    model: Path | str | None = None,
    report: bool = True,
    progress: Progress = silent,
) -> Result:
    """Segment the simulated CT that ships with the library. With `out=None`, nothing is written."""
    if out is not None:
        prepare_output(out)
    options = Options(side, device, Path(model) if model else None, "Simulated demo")
    result = segment_scan(demo_scan(), None, options, progress)
    if out is not None:
        write_result(result, out, report)
    return result
