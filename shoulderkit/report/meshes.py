"""Meshes as a blob that view.js reads: nothing but numbers, so that nothing else can come along.

The blob is little-endian int32: each array's count of rows, then the rows of three numbers. Each number is stored as
its difference from the one three before, and byte by byte, which deflates to a third.
"""

import zlib
from collections.abc import Sequence

import numpy as np


def encode_triples(arrays: Sequence[np.ndarray]) -> bytes:
    """Vertices, faces or colours, which are rounded to whole numbers."""
    steps = np.diff(np.rint(np.vstack(arrays)), axis=0, prepend=0)
    numbers = np.concatenate([[len(array) for array in arrays], steps.ravel()]).astype("<i4")
    return zlib.compress(numbers.view(np.uint8).reshape(-1, 4).T.tobytes())


def decode_triples(unpacked: bytes, count: int) -> list[np.ndarray]:
    """The `count` arrays of a blob that has been inflated."""
    numbers = np.frombuffer(unpacked, np.uint8).reshape(4, -1).T.copy().view("<i4").ravel()
    return np.split(numbers[count:].reshape(-1, 3).cumsum(axis=0), numbers[: count - 1].cumsum())
