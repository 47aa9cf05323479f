"""ArthroNet+'s opinion, beside the grades from geometry.

It follows Marsilio et al. (arXiv:2410.12641): one encoder and four heads, on a cube midway between the centres of the
head and the glenoid. Ours is turned to the glenoid's face, and mirrored for a left shoulder. The shipped network sees
the two bones' surfaces and no CT, so it takes masks and meshes too, and follows a correction. A model trained on CT
refuses a mask without its scan. A probability is absent wherever the geometry's grade is. Classes weigh equally in
training, so it takes no account of how common a grade is.
"""

from collections.abc import Mapping
from contextlib import suppress

from shoulderkit.anatomy.shoulder import Geometry
from shoulderkit.anatomy.vectors import Unmeasurable
from shoulderkit.errors import RefusedInput
from shoulderkit.networks.architecture import ClassifierConfig
from shoulderkit.pipelines.stage.joint_crop import crop_joint
from shoulderkit.result import LABELS, SIMULATION, Grade, Result
from shoulderkit.runtime.inference import classify
from shoulderkit.runtime.models import Model

NETWORK = "arthronet"


def add_probabilities(result: Result, joints: Mapping[str, Geometry], model: Model, device: str) -> None:
    """Only for grades that the geometry gave: what a scan cannot support, a network cannot read in it either."""
    network = model.networks[NETWORK]
    design: ClassifierConfig = network.architecture
    if design.source == "ct" and result.scan is None:
        raise RefusedInput("This stage model reads the CT, so give the CT as well as the mask.")
    for side, shoulder in ((side, result.shoulders[side]) for side in joints):
        if not shoulder.grades.keys() & {*design.labelled, *design.simulated}:
            continue
        with suppress(Unmeasurable):  # osteophytes are graded even where no glenoid is found
            answers = classify(network, crop_joint(joints[side], result.scan, design), device, result.notes)
            for head in (head for head in answers if head in shoulder.grades):
                shoulder.probabilities[head] = {name: round(share, 2) for name, share in answers[head].items()}
                shoulder.learnt_from[head] = LABELS if head in design.labelled else SIMULATION
            if "implant" in shoulder.probabilities:
                shoulder.grades["implant"] = Grade(
                    max(answers["implant"], key=answers["implant"].__getitem__), "network"
                )
            result.models = result.models | {"stage": model.identity}
