"""A network's confidence limits: how sure, sharp or steady its output must be to be trusted.

They suit one set of weights: `train` copies the starting model's, and after long training you may need to set them
again on your validation cases. A limit that model.json leaves out has its default, and an unknown one, or one out of
range, is refused. Only a limit that differs from its default enters the model's checksum, and so makes another model to
batches, studies and projects.
"""

import json
import math
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from shoulderkit.errors import RefusedInput

Limits = Mapping[str, float]
_DEFAULTS = Path(__file__).resolve().parents[1] / "models" / "default_limits.json"

MEANINGS = {
    ("scapula_probability", "humerus_probability"): "the mean that a bone needs for a shoulder to be found",
    ("sure_scapula_probability", "sure_humerus_probability"): "the mean from which a joint's shape is not checked",
    ("piece_probability",): "the mean that a structure's further piece needs",
    ("island_probability", "island_hint_probability"): "the mean that an island needs from this network and the last",
    ("faint_blade_probability", "blade_peak_probability"): "a ridge from half the first to the second is thin bone",
    ("marrow_hint_probability",): "where the coarse network is this sure, a gap is marrow",
    ("broken_surface_ml",): "from this volume of that class, if the network has it, a bone is flagged as fractured",
    ("width_sensitivity_mm", "bone_loss_sensitivity_percent"): "how far the outlines at 0.25 and 0.75 may differ",
    ("candidate_probability",): "the AP probability for a closer look",
    ("joint_probability", "turned_joint_probability"): "the same for a joint, and for one in a turned picture",
    ("other_view_probability", "sure_other_view_probability"): "when another view is named, and ends the search",
    ("condition_probability",): "when an implant or a dislocation is reported",
    ("stretch_percent",): "from how much too tall or too wide a picture is flagged",
    ("glenoid_spread_px", "lost_spread_px"): "the heatmap's spread beyond which there is no glenoid, or no landmark",
    ("sure_view_probability", "doubtful_spread_px", "angle_sd_deg", "roof_sd_deg"): "when an angle is flagged",
    ("edge_probability", "covered_probability"): "when the field's edge, or metal or a mark, hides a landmark",
    ("marked_probability",): "when metal or a mark is flagged",
}


@cache
def default_limits(network: str) -> Limits:
    """Every limit that a network of this name has, at the value for a model folder that does not state it.

    Folders written by 0.3.0 and earlier state none. These values must not change, or their results would.
    """
    return json.loads(_DEFAULTS.read_bytes()).get(network, {})


def read_limits(network: str, stated: Mapping[str, Any]) -> Limits:
    """Check the limits in a network's entry of model.json, and complete them with the defaults."""
    defaults = default_limits(network)
    for name, value in stated.items():
        subject = f"The limit {name!r} of the model's {network} network"
        if name not in defaults:
            raise RefusedInput(f"{subject} is unknown: correct its spelling in model.json, or update shoulderkit.")
        largest, wanted = (1, "from 0 to 1") if name.endswith("_probability") else (math.inf, "of 0 or more")
        if type(value) not in (int, float) or not 0 <= value <= largest or value == math.inf:
            raise RefusedInput(f"{subject} is damaged: in model.json it must be a number {wanted}.")
    return {name: float(stated.get(name, default)) for name, default in defaults.items()}
