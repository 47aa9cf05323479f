"""A picture of the bones' edges that cannot hold burnt-in words.

Text is not searched for. Only narrow strips along the bones' outlines and a small disc at each landmark are kept, and
the rest is interpolated from them. A median filter erases letters small enough for several to fit into a disc. Larger
ones have edges in every direction, and a strip is kept only where its edges run along the outline. Both steps are blind
to the text's contrast, polarity and direction.

The discs reach about 5 mm, and lose strokes thinner than about 1 mm. The strips reach about 3 mm to either side;
without masks, they follow the glenoid's line and the undersurface.
"""

import numpy as np
from PIL import Image
from scipy import ndimage

from shoulderkit.anatomy.vectors import lengths, ramp

SIZE = 280  # pixels along the square picture, each about 0.35 mm; the lengths below are in these
_MEDIAN_FOOTPRINT = np.hypot(*np.mgrid[-3:4, -3:4]) < 3.3
_DISC_RADIUS, _STRIP_RADIUS, _FEATHER = 14, 8, 3
_ALIGNMENT_SIGMA = 11  # longer than a letter's straight strokes
_MIN_ALIGNMENT = 0.6  # 1 where every edge runs along the outline, and 0 where edges run every way
_BACKGROUND_SIGMA, _BACKGROUND_SHARE = 24, 0.6


def redact(grey: np.ndarray, outlines: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    """`grey` and the boolean `outlines` are SIZE pixels square. `landmarks` are [row, column]."""
    for _ in range(2):
        grey = ndimage.median_filter(grey, footprint=_MEDIAN_FOOTPRINT)
    pixels = np.moveaxis(np.indices(grey.shape), 0, -1)
    to_landmark = np.min([lengths(pixels - point) for point in landmarks], axis=0)
    weights = ramp(to_landmark, _DISC_RADIUS, _DISC_RADIUS - _FEATHER)
    if outlines.any():
        strips = ramp(ndimage.distance_transform_edt(~outlines), _STRIP_RADIUS, _STRIP_RADIUS - _FEATHER)
        aligned = ramp(_alignment(grey, outlines, strips), _MIN_ALIGNMENT, _MIN_ALIGNMENT + 0.1)
        weights = np.maximum(weights, strips * aligned)
    filled = _inpaint(grey, weights)
    # The thin acromion and the dense glenoid fit into one window only without the slope between them.
    return filled - _BACKGROUND_SHARE * ndimage.gaussian_filter(filled, _BACKGROUND_SIGMA)


def _alignment(grey: np.ndarray, outlines: np.ndarray, strips: np.ndarray) -> np.ndarray:
    """The local mean cosine of twice the angle between the strips' edges and the outline, weighted by edge energy."""
    expected = ndimage.gaussian_filter(_orientation(ndimage.gaussian_filter(outlines.astype(np.float32), 1.5)), 4)
    edges = _orientation(grey) * strips
    along = (edges * np.exp(-1j * np.angle(expected))).real
    energy = ndimage.gaussian_filter(np.abs(edges), _ALIGNMENT_SIGMA)
    return ndimage.gaussian_filter(along, _ALIGNMENT_SIGMA) / np.maximum(energy, np.finfo(np.float32).tiny)


def _orientation(image: np.ndarray) -> np.ndarray:
    """The gradient as a complex number, squared so that rising and falling edges add up."""
    down, right = np.gradient(image)
    return (right + 1j * down) ** 2


def _inpaint(image: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Fill what has no weight from ever coarser weighted means (push-pull interpolation)."""
    if (half := len(image) // 2) == 0:
        return image
    coarse_weights = _resize(weights, half)
    coarse = _resize(image * weights, half) / np.maximum(coarse_weights, 1e-9)
    return weights * image + (1 - weights) * _resize(_inpaint(coarse, np.minimum(2 * coarse_weights, 1)), len(image))


def _resize(image: np.ndarray, size: int) -> np.ndarray:
    return np.asarray(Image.fromarray(image.astype(np.float32)).resize((size, size), Image.Resampling.BILINEAR))
