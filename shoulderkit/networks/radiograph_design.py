"""The radiograph network's input and output. Importable without torch."""

import numpy as np
from scipy import ndimage

POINTS = (
    "glenoid_superior",
    "glenoid_inferior",
    "acromion_lateral",
    "undersurface_medial",
    "undersurface_lateral",
    "humerus_lateral",
    "humeral_head_top",
    "humeral_head_center",
    "humeral_shaft",
    "fossa_medial",
    "fossa_lateral",
)
JOINT_POINTS = POINTS[:-2]  # an `extended` network learns the others too, but too inexactly to be used
OBSTACLES = ("edge", "mark")  # of the exposed field; metal or burnt-in
MASKS = ("humerus", "glenoid", "acromion")
VIEWS = ("ap", "y", "axillary", "none")  # `ap` is upright, with bright bone and the arm on the picture's right
CONDITIONS = ("implant", "dislocated")
CELL = 4  # pixels along a cell of a heatmap
ROTATION_UNIT = 30.0  # degrees
ANGLE_UNIT = 5.0  # degrees of the critical shoulder angle
STRETCH_UNIT = 0.2  # of the logarithm of how many times too tall a picture is


def encode_crop(crop: np.ndarray) -> np.ndarray:
    """The grey values and their local contrast, whatever the window. NaN is beyond the film, and becomes dark."""
    inside = crop[np.isfinite(crop)]
    if not inside.size or inside.min() == inside.max():
        return np.zeros((2, *crop.shape), np.float32)
    grey = (np.where(np.isfinite(crop), crop, inside.min()) - inside.mean()) / inside.std()
    grey = np.clip(grey, -4, 4).astype(np.float32)
    detail = grey - ndimage.uniform_filter(ndimage.uniform_filter(grey, 9), 9)
    strength = ndimage.uniform_filter(ndimage.uniform_filter(np.abs(detail), 15), 15)
    return np.stack([grey, np.clip(detail / (1.3 * strength + 0.02), -4, 4)])
