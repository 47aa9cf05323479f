"""The deltoids to measure."""

from shoulderkit.imaging.scan import Scan
from shoulderkit.imaging.segmentation import Segmentation
from shoulderkit.pipelines.muscles.predict import with_muscles
from shoulderkit.pipelines.options import Options
from shoulderkit.pipelines.prediction import Prediction
from shoulderkit.progress import Progress, silent


def with_deltoids(
    scan: Scan, bones: Segmentation | Prediction | None, options: Options, progress: Progress = silent
) -> Prediction:
    """The segments given, and a predicted deltoid for each shoulder among them that has none."""
    return with_muscles(scan, bones, ("deltoid",), options, progress)
