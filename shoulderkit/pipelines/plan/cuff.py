"""The rotator cuff's deciding findings, to stand beside a plan."""

from shoulderkit.errors import RefusedInput
from shoulderkit.pipelines.options import Options
from shoulderkit.progress import Progress
from shoulderkit.result import Result
from shoulderkit.structures import CUFF, split_name

NO_MUSCLES = "the mask holds none of its muscles, and the choice of prosthesis turns on them"


def measure_cuff(staged: Result, options: Options, outline: bool, progress: Progress) -> Result | str:
    """Of the muscles that the mask holds, with any that it lacks if they are to be `outline`d; or else why not."""
    scan, mask = staged.scan, staged.segmentation
    if mask is None or not (outline or any(split_name(name)[0] in CUFF for name in mask.segments)):
        return NO_MUSCLES
    if scan is None:
        return "that needs the CT, and there is only a mask"
    from shoulderkit.pipelines.cuff.measure import cuff_scan

    try:
        return cuff_scan(scan, mask, Options(options.side, options.device), progress, complete=outline)
    except RefusedInput as refusal:
        return str(refusal)[0].lower() + str(refusal)[1:].rstrip(".")
