"""`shoulderkit export`."""

from __future__ import annotations

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

from shoulderkit.cli.terminal import progress_bar

if TYPE_CHECKING:
    from shoulderkit.cli.terminal import Commands


def add_commands(commands: Commands) -> None:
    summary = "Write masks, numbers or the summary as DICOM, which names the patient of its source series."
    parser = commands.add_parser("export", help=summary, description=summary)
    parser.set_defaults(run=_run)
    parser.add_argument("mask", type=Path, metavar="OUT", help="a result's folder; for seg, also any other mask")
    parser.add_argument(
        "--source", type=Path, required=True, metavar="DICOM", help="the scan's folder or zip, or one file"
    )
    parser.add_argument("-o", "--out", type=Path, required=True, metavar="FILE")
    formats = "seg: the masks (default); sr: the numbers, as a structured report; pdf: the summary, encapsulated"
    parser.add_argument("--format", type=str.lower, choices=["seg", "sr", "pdf"], default="seg", help=formats)
    parser.add_argument("--series", type=int, metavar="N", help="default: the one whose pixels were measured")
    parser.add_argument("--side", type=str.lower, choices=["left", "right"], help="default: both")
    parser.add_argument(
        "--resample",
        action="store_true",
        help="take meshes, or a mask or result of other pixels, which nothing ties to this patient",
    )
    parser.add_argument(
        "--algorithm",
        choices=["automatic", "semiautomatic", "manual"],
        help="how the mask was made; default: automatic for a prediction, else semiautomatic",
    )


def _run(**options: Any) -> None:
    from shoulderkit.commands.export import TiltedSeries, export

    with progress_bar() as progress, warnings.catch_warnings(record=True) as cautions:
        warnings.simplefilter("always", TiltedSeries)
        names = export(**options, progress=progress)
    print(
        ", ".join(names),
        *(f"! {caution.message}" for caution in cautions if caution.category is TiltedSeries),
        sep="\n",
    )
    print(f"Written to {options['out']}")
