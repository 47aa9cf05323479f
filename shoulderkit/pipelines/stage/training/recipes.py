"""The sizes of ArthroNet+, and the settings to train them with.

`compact` and `paper-masks` see masks, and the others the CT. The compact ones add a channel that shows how far bone
stands out of its surroundings. Each head's cross-entropy weights a class by the inverse of its count. Every crop is
held in memory: 0.2 MB each for `compact`, and 14 MB for `paper`.

A case with metal, slices over 3 mm, or no head or glenoid is left out, named on the screen, and counted in the card.
Simulation takes up to 16 unlabelled shoulders that have a mask, a CT of 3 mm or finer and no osteophyte, and makes half
of the examples.
"""

from dataclasses import replace

from shoulderkit.networks.architecture import ClassifierConfig
from shoulderkit.pipelines.stage.predict import NETWORK
from shoulderkit.training.recipes import Recipe


def _arthronet(design: ClassifierConfig, batch: int, steps: int, rate: float) -> dict[str, Recipe]:
    return {NETWORK: Recipe(design, design.size, batch, steps, rate)}


_SMALL = ClassifierConfig(
    "masks", 48, 1.75, (16, 32, 48, 64), (2, 2, 2, 1), 96, (48, 32), (0.1, 0.05), fold=2, relief=12.0
)
_FULL = ClassifierConfig("ct", 192, 0.5, (48, 48, 96, 96, 192, 192, 384), (2,) * 7)

RECIPES = {
    "compact": _arthronet(_SMALL, batch=12, steps=1400, rate=4e-3),
    "compact-ct": _arthronet(replace(_SMALL, source="ct", size=64, spacing=1.25), batch=12, steps=1400, rate=4e-3),
    "paper": _arthronet(_FULL, batch=2, steps=45_000, rate=3e-4),
    "paper-masks": _arthronet(replace(_FULL, source="masks"), batch=2, steps=45_000, rate=3e-4),
}
