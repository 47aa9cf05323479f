"""The bone networks, and the settings to train them with.

`compact` is a CEL-UNet, `plain` a U-Net without its edge decoder, for comparison, and `paper` has the paper's CEL-UNet
and class weights. Besides the bones, the compact fine network has classes for a glenoid fragment, a broken surface,
metal, contrast, other bone and calcium. It learns those from simulation alone; in a real scan, dense matter outside the
masks may be any of the last three. Shoulders with slices of 3 mm or less are also given simulated disease, and scans
with voxels over 3.5 mm teach only the coarse network.
"""

from dataclasses import replace

from shoulderkit.networks.architecture import Architecture
from shoulderkit.structures import BONES, SIDES
from shoulderkit.training.recipes import Recipe

_FINDINGS = ("fragment", "fracture", "metal", "contrast")
_COARSE = Recipe(
    Architecture(
        tuple(f"{bone}_{side}" for side in SIDES for bone in BONES),
        spacing=2.0,
        widths=(32, 48, 64, 96),
        decoder_convolutions=1,
        fold=2,
        auxiliary=("contrast", "other_bone"),
    ),
    patch=80,
    batch=2,
    steps=6000,
    rate=4e-3,
)
_FINE = Recipe(
    Architecture(
        (*BONES, *_FINDINGS),
        spacing=0.75,
        widths=(32, 48, 160),
        edge_widths=(16, 16),
        decoder_convolutions=1,
        fold=2,
        hinted=True,
        unhinted=len(_FINDINGS),
        auxiliary=("other_bone", "calcium"),
    ),
    patch=64,
    batch=3,
    steps=8000,
    rate=4e-3,
)
_PLAIN = replace(_FINE.architecture, edge_widths=(), decoder_convolutions=2, widths=(32, 48, 168))
_PAPER = Architecture(BONES, 0.5, (8, 16, 32, 64), edge_widths=(8, 16, 32), hinted=True)

RECIPES = {
    "compact": {"coarse": _COARSE, "fine": _FINE},
    "plain": {"coarse": _COARSE, "fine": replace(_FINE, architecture=_PLAIN)},
    "paper": {"coarse": _COARSE, "fine": Recipe(_PAPER, patch=128, batch=2, steps=50_000, rate=1e-3, paper_loss=True)},
}
