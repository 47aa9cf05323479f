"""The commands that take one scan to one result."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from shoulderkit.cli.terminal import add_command, add_output, print_result

if TYPE_CHECKING:
    from shoulderkit.cli.terminal import Commands


def add_commands(commands: Commands) -> None:
    demo = add_command(commands, "demo", "Segment a simulated CT; needs no input.", print_result)
    add_output(demo, default="demo")
    _add_result_options(demo)

    segment = add_command(commands, "segment", "Segment the humerus, scapula and clavicle in a CT.", print_result)
    segment.add_argument("ct", type=Path, metavar="CT", help="DICOM folder or file, NIfTI, NRRD or MHA")
    _add_scan_options(segment)

    stage = add_command(commands, "stage", "Measure the joint and grade its osteoarthritis.", print_result)
    stage.add_argument("ct", type=Path, nargs="?", metavar="CT", help="as for segment; optional with a mask")
    stage.add_argument("--mask", type=Path, metavar="M", help=".seg.nrrd, DICOM SEG, label map, or a folder")
    _add_scan_options(stage)

    deltoid = add_command(commands, "deltoid", "Measure the deltoid's volume, fat and shape in a CT.", print_result)
    deltoid.add_argument("ct", type=Path, metavar="CT", help="as for segment")
    deltoid.add_argument("--mask", type=Path, metavar="M", help="as for stage; it must hold a deltoid")
    deltoid.add_argument("--age", metavar="N", help="in years, for the normalised volume")
    deltoid.add_argument("--sex", metavar="f|m", help="for the normalised volume")
    deltoid.add_argument("--reference", type=Path, metavar="CSV", help="your cohort's volumes, as a batch writes them")
    _add_scan_options(deltoid)

    mri = add_command(commands, "mri", "Outline the scapula in a routine MRI, and measure its glenoid.", print_result)
    mri.add_argument("mri", type=Path, metavar="MRI", help="DICOM folder or file, NIfTI, NRRD or MHA")
    mri.add_argument("--mask", type=Path, metavar="M", help="as for stage; it must hold a scapula")
    mri.add_argument("--ct", type=Path, metavar="CT", help="a CT of the same shoulder, to compare with")
    mri.add_argument("--ct-mask", type=Path, metavar="M", help="that CT's bones; the CT is optional with it")
    _add_scan_options(mri)

    summary = "Measure the critical shoulder angle, lateral acromial angle and acromion index on an AP radiograph."
    xray = add_command(commands, "xray", summary, print_result)
    xray.add_argument("image", type=Path, metavar="IMG", help="DICOM, PNG, JPEG or TIFF")
    xray.add_argument("--mask", type=Path, metavar="M", help=".seg.nrrd, label map, or folder of masks")
    xray.add_argument("--landmarks", type=Path, metavar="JSON", help="your own points, by name, as [column, row]")
    xray.add_argument("--pixel-size", type=float, metavar="MM", help="a pixel's width in the patient")
    _add_scan_options(xray)


def _add_result_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--side", type=str.lower, choices=["left", "right"], help="default: every shoulder in view")
    parser.add_argument("--model", type=Path, metavar="DIR", help="a model folder to use instead of the shipped one")
    parser.add_argument("--no-report", dest="report", action="store_false", help="leave out report.html")


def _add_scan_options(parser: argparse.ArgumentParser) -> None:
    add_output(parser)
    parser.add_argument("--series", type=int, metavar="N", help="DICOM series number; default: the best one")
    parser.add_argument("--case", metavar="NAME", help="a name to show in the result and the report")
    _add_result_options(parser)
