"""The rotator cuff's deciding findings, to stand beside a plan."""

from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.scan import Scan
from shoulderkit.imaging.segmentation import Segmentation
from shoulderkit.pipelines.options import Options
from shoulderkit.result import Shoulder
from shoulderkit.structures import CUFF, split_name

NO_MUSCLES = "the mask holds none of its muscles, and the choice of prosthesis turns on them"


def measure_cuffs(scan: Scan | None, mask: Segmentation | None, options: Options) -> dict[str, Shoulder] | str:
    """By side, from the muscles that the mask holds; or else why there are none. No network runs."""
    if mask is None or all(split_name(name)[0] not in CUFF for name in mask.segments):
        return NO_MUSCLES
    if scan is None:
        return "that needs the CT, and there is only a mask"
    from shoulderkit.pipelines.cuff.measure import cuff_scan

    try:
        return cuff_scan(scan, mask, Options(options.side, options.device), complete=False).shoulders
    except RefusedInput as refusal:
        return str(refusal)[0].lower() + str(refusal)[1:].rstrip(".")
