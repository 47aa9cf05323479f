"""The muscle network's recipes.

`compact` is a U-Net that sees each shoulder as a right one: its CT, its nearness to each bone, and the offset from the
humeral head. Only sides with a muscle in the mask are learnt from. Patches are turned, bent and scanned again, and many
get up to 70% fat or a wasted or retracted cuff, so a few cases go far. Classes that are no muscle of ours, such as an
atlas's six neighbouring muscles, only teach it what to leave out. A model that has never seen the cuff outlines none.

`paper` is MONAI's SwinUNETR-48 with Adam, on CT from −200 to 300 HU. It outlines the deltoid alone, and mirrors left
shoulders where the paper flips each axis at random.
"""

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
