"""The part of an MRI around the glenoid."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from shoulderkit.imaging.resample import resample
from shoulderkit.imaging.segmentation import Segmentation
from shoulderkit.imaging.volume import Volume

AROUND_MM = 38.0


@dataclass(frozen=True, eq=False)
class Surroundings:
    """The image about a point, and which of its voxels are which."""

    image: Volume
    humerus: np.ndarray
    scapula: np.ndarray
    soft: np.ndarray

    @classmethod
    def of(cls, image: Volume, bones: Segmentation, side: str, centre: np.ndarray) -> "Surroundings":
        part = image[image.grid.box_around(centre[None], AROUND_MM)]
        humerus, scapula = (
            resample(bones.padded(name), part.grid) > 0.5 if name in bones.segments else np.zeros(part.grid.shape, bool)
            for name in (f"humerus_{side}", f"scapula_{side}")
        )
        return cls(part, humerus, scapula, ~ndimage.maximum_filter(humerus | scapula, 3))
