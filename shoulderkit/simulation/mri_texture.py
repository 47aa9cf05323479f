"""MRI's tissues read off a real CT, which so lends its own shapes and texture to any contrast.

Each density is shared between the two tissues whose typical densities it lies between. A scanner that gives each tissue
a random brightness then passes the CT through a random intensity map.
"""

import numpy as np

from shoulderkit.simulation.mri_patient import TISSUES
from shoulderkit.simulation.scanner import blurred

_AIR_HU = -600.0


def tissues_in_ct(hounsfield: np.ndarray, bone: np.ndarray, voxel: float, rng: np.random.Generator) -> np.ndarray:
    """The shares of TISSUES, last. `bone` is the share of each voxel that labelled bone fills."""
    smooth = blurred(hounsfield, rng.uniform(0.4, 1.0) / voxel)
    dense = str(rng.choice(["fibre", "cartilage", "fluid", "muscle"], p=[0.5, 0.2, 0.1, 0.2]))
    soft = [("fat", -95, 12), ("muscle", 15, 15), ("muscle", 65, 8), (dense, 110, 10), ("red", 220, 25)]
    marrow = [("yellow", 20, 40), (str(rng.choice(["yellow", "red"])), 180, 30), ("red", 330, 30)]
    # A thin cortex is lost in the CT's blur, and is black in every MRI.
    shell = np.clip((bone - blurred(bone, rng.uniform(0.6, 1.2) / voxel)) * rng.uniform(1.5, 3.5), 0, 1)
    shares = np.zeros((*hounsfield.shape, len(TISSUES)), np.float32)
    shares[..., TISSUES.index("cortex")] = bone * shell
    body = np.clip(2 - smooth / np.float32(_AIR_HU / 2), 0, 1)
    for tissues, cover in ((soft, (1 - bone) * body), (marrow, bone * (1 - shell))):
        names, means, spreads = zip(*tissues, ("cortex", 650, 80), strict=True)
        places = np.interp(smooth, np.sort(rng.normal(means, spreads)), range(len(names))).astype(np.float32)
        for number, name in enumerate(names):
            shares[..., TISSUES.index(name)] += cover * np.maximum(1 - np.abs(places - number), 0)
    return shares
