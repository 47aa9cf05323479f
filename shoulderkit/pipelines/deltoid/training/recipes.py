"""The muscle network's recipes."""

from shoulderkit.networks.architecture import Architecture, SwinConfig
from shoulderkit.pipelines.muscles.prior import PRIORS
from shoulderkit.simulation.muscle import NEIGHBOURS
from shoulderkit.structures import CUFF
from shoulderkit.training.recipes import Recipe

_COMPACT = Architecture(
    ("deltoid", *CUFF), 1.5, (32, 48, 72, 112), decoder_convolutions=1, fold=2, priors=PRIORS, auxiliary=(*NEIGHBOURS,)
)
_PAPER = SwinConfig(("deltoid",), 1.5, feature_size=48, size=64)

RECIPES = {
    "compact": {"muscle": Recipe(_COMPACT, patch=80, batch=2, steps=6000, rate=4e-3)},
    "paper": {"muscle": Recipe(_PAPER, patch=64, batch=4, steps=40_000, rate=1e-4, decay=5e-5, adam=True)},
}
