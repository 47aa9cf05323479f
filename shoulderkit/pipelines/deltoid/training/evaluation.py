"""`shoulderkit evaluate deltoid`."""

from collections.abc import Sequence

from shoulderkit.cases import Case
from shoulderkit.imaging.scan import Scan
from shoulderkit.imaging.segmentation import Segmentation
from shoulderkit.pipelines.deltoid.training.references import bones_of, read_muscles
from shoulderkit.pipelines.mask_evaluation import Evaluation, score_masks
from shoulderkit.pipelines.muscles.predict import find_muscles
from shoulderkit.progress import Progress
from shoulderkit.runtime.models import Model


def score(chosen: Sequence[Case], model: Model, other: str | None, device: str, progress: Progress) -> Evaluation:
    predicted: dict[str, Segmentation] = {}

    def bones(case: Case, scan: Scan) -> Segmentation:
        if case.name not in predicted:
            predicted.clear()
            predicted[case.name] = bones_of(case, scan, device)
        return predicted[case.name]

    return score_masks(
        chosen,
        model,
        other,
        progress,
        lambda case, column, scan: read_muscles(case, column, scan, bones(case, scan)),
        lambda case, scan: find_muscles(scan, bones(case, scan), model, device, case.side).segmentation,
    )
