"""The MRI networks: a locator of the bones and their side, and the super-resolution network.

`compact` is 3D. `plain` is the same without the image decoder, and `flat` the same in 2D. `paper` is 2D on single
slices, with Dice alone on the mask and Adam; the paper gives no sizes, and ours keeps the hint and runs for a fixed
number of steps. `paper-neighbours` adds four planes on each side as input. The loss is ½(1 − MS-SSIM) + ½ mean absolute
error on the image, with Dice and a boundary-weighted cross-entropy on the mask.

A `thin` series is registered rigidly by mutual information, and is the image decoder's target. A missing humerus is
predicted. With both MRI and CT rows, or an atlas, half of the examples are simulated: with red and yellow marrow, in
proton-density, T1, T2, STIR, gradient-echo, arthrographic and random contrasts, from strong and weak magnets, on slices
1 to 7 mm apart in three planes, and with arthritis and rim defects. Their bones are reshaped by the shape models. A
fifth are real CTs under a random intensity map.
"""

from dataclasses import replace

from shoulderkit.networks.architecture import Architecture, SuperResolutionConfig
from shoulderkit.structures import BONES, SIDES
from shoulderkit.training.recipes import Recipe

_CLASSES = ("humerus", "scapula")
_SIDED_BONES = tuple(f"{bone}_{side}" for side in SIDES for bone in BONES)
_LOCATING = Architecture(_SIDED_BONES, 2.0, (32, 48, 64, 96), decoder_convolutions=1, fold=2)
_LOCATOR = Recipe(_LOCATING, patch=64, batch=2, steps=3500, rate=3e-3)
_COMPACT = Recipe(SuperResolutionConfig(_CLASSES, 1.0, (32, 48, 64, 96)), patch=64, batch=2, steps=4400, rate=4e-3)
_PAPER = SuperResolutionConfig(
    _CLASSES, 1.0, (16, 32, 64, 128), decoder_convolutions=2, fold=1, flat=True, dropout=0.05
)
_PAPER_RECIPE = Recipe(_PAPER, patch=176, batch=1, steps=100_000, rate=1e-5, decay=0, paper_loss=True, adam=True)
PAPER_SLICES = 16  # in each patch of an unfolded flat network: the paper's batch

RECIPES = {
    name: {"locator": _LOCATOR, "resolver": resolver}
    for name, resolver in {
        "compact": _COMPACT,
        "plain": replace(_COMPACT, architecture=replace(_COMPACT.architecture, restores=False)),
        "flat": replace(_COMPACT, architecture=replace(_COMPACT.architecture, flat=True)),
        "paper": _PAPER_RECIPE,
        "paper-neighbours": replace(_PAPER_RECIPE, architecture=replace(_PAPER, neighbours=4)),
    }.items()
}
