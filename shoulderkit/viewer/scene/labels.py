"""Places for labels in a flat view, where they hide no landmark and no other label."""

from collections.abc import Mapping

import numpy as np

_LETTER, _PADDING, _HEIGHT, _CLEARANCE = 7.2, 22.0, 22.0, 7.0  # pixels, as Slicer draws the labels of a point list
_STEPS = np.stack(np.meshgrid(np.arange(-330, 160, 10), np.arange(-160, 160, 8)), axis=-1).reshape(-1, 2)


def label_corners(anchors: Mapping[str, np.ndarray], obstacles: np.ndarray) -> dict[str, np.ndarray]:
    """For each text, the lower left corner that brings it nearest to its anchor. All are in pixels, right and up."""
    corners: dict[str, np.ndarray] = {}
    lows, highs = list(obstacles - _CLEARANCE), list(obstacles + _CLEARANCE)
    for text, anchor in anchors.items():
        size, places = np.array([_LETTER * len(text) + _PADDING, _HEIGHT]), anchor + _STEPS
        overlaps = ((places[:, None] < highs) & (places[:, None] + size > lows)).all(axis=2).sum(axis=1)
        distances = np.linalg.norm(np.clip(anchor, places, places + size) - anchor, axis=1)
        off_centre = np.linalg.norm(places + size / 2 - anchor, axis=1)
        corners[text] = places[np.lexsort((distances + 0.1 * off_centre, overlaps))[0]]
        lows.append(corners[text])
        highs.append(corners[text] + size)
    return corners
