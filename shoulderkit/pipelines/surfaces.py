"""Segments' surfaces, remembered so that an edit to one bone does not mesh the others again."""

from functools import lru_cache

import numpy as np

from shoulderkit.imaging.meshing import mask_surface
from shoulderkit.imaging.segmentation import Segment, Segmentation
from shoulderkit.imaging.surface import Surface
from shoulderkit.imaging.volume import Volume


def segment_surface(segmentation: Segmentation, name: str) -> Surface:
    mask = segmentation.volume(name)
    kept = _surface(np.packbits(mask.array).tobytes(), mask.array.shape, mask.affine.astype(float).tobytes())
    return Surface(kept.vertices.copy(), kept.faces.copy())


@lru_cache(maxsize=16)  # both shoulders' bones and muscles, and what an edit replaces
def _surface(bits: bytes, shape: tuple[int, ...], affine: bytes) -> Surface:
    mask = Segment.unpacked(np.frombuffer(bits, np.uint8), shape, ()).mask
    return mask_surface(Volume(mask, np.frombuffer(affine).reshape(4, 4)))


def release_memory() -> None:
    _surface.cache_clear()
