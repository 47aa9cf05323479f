"""A model's masks for the cases that nobody has begun, and how unsure it is of each.

Uncertainty is 1 − Dice between the model's answers for the scan and for a disturbed copy, on the worst structure. A CT
or MRI is tilted by 11°, and a radiograph gets noise and another contrast. A scan that the model refuses has 1.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np

from shoulderkit.arguments import type_checked
from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.scan import Scan
from shoulderkit.imaging.seg_nrrd import write_segmentation
from shoulderkit.imaging.segmentation import Segmentation
from shoulderkit.pipelines.labelling import Labelling, dice_of
from shoulderkit.pipelines.options import Options
from shoulderkit.pipelines.prediction import Prediction
from shoulderkit.progress import Progress, silent
from shoulderkit.records import write_json
from shoulderkit.runtime.devices import choose_device
from shoulderkit.runtime.models import Model
from shoulderkit.structures import Side
from shoulderkit.studies.annotate.project import PROPOSAL, Entry, Project, origin_of
from shoulderkit.studies.annotate.records import Proposal
from shoulderkit.studies.annotate.storage import MASK
from shoulderkit.studies.storage import publish, staging


@type_checked
def predict(project: Path | str, *, device: str = "auto", progress: Progress = silent) -> list[str]:
    """Run the current model on each case that has neither a version nor its proposal; return their names."""
    opened = Project(project)
    model = opened.model()
    wanted = [entry for entry in opened.entries() if not entry.numbers() and not entry.proposal(origin_of(model))]
    for number, entry in enumerate(wanted):
        progress(number / len(wanted), f"Predicting case {number + 1} of {len(wanted)}")
        propose(opened, entry, model, device)
    return [entry.name for entry in wanted]


def propose(project: Project, entry: Entry, model: Model, device: str) -> Proposal:
    """The uncertainty is 1 − Dice between the answers for the scan and for a disturbed copy, at its worst."""
    origin, labelling = origin_of(model), project.labelling
    if known := entry.proposal(origin):
        return known
    scan, side = project.read_scan(entry), entry.row.side
    prediction = predict_scan(labelling, scan, side, model, device)
    mask, uncertainty = prediction.segmentation, 1.0
    if mask.segments:
        again = predict_scan(labelling, labelling.disturbed(scan), side, model, device).segmentation
        uncertainty = 1.0 if again.segments.keys() - mask.segments.keys() else 1 - min(dice_of(again, mask).values())
    places, refusal = np.round(prediction.uncertain, 2).tolist(), None if mask.segments else " ".join(prediction.notes)
    proposal = Proposal(origin, list(mask.segments), round(uncertainty, 4), places, prediction.landmarks, refusal)
    with staging(entry.folder / "proposals") as pending:
        if mask.segments:
            write_segmentation(mask, pending / MASK)
        write_json(pending / PROPOSAL, proposal)
        publish(pending, entry.proposal_folder(origin))
    return entry.proposal(origin) or proposal


def predict_scan(labelling: Labelling, scan: Scan, side: Side | None, model: Model, device: str) -> Prediction:
    """A scan that the model refuses gets an empty mask, and the reason as its note."""
    choose_device(device)  # a refusal of the device is not one of the scan
    try:
        prediction = labelling.predict(scan, Options(side, device, model.folder))
    except RefusedInput as refusal:
        return Prediction(Segmentation(labelling.grid(scan), {}), notes=[str(refusal)])
    return replace(prediction, segmentation=prediction.segmentation.only(labelling.names(side)))
