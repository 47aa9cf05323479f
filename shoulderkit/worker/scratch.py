"""The private folder through which the viewer and the worker pass all that is too large for a message."""

import os
import pickle
import shutil
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from shoulderkit.worker.steps import Steps

_PREFIX = "shoulderkit-worker-"
_PIECE = 1 << 22


def create() -> Path:
    """Readable by this user alone, which is what makes pickles safe in it."""
    return Path(tempfile.mkdtemp(prefix=f"{_PREFIX}{os.getpid()}-"))


def sweep(parent: Path) -> None:
    """Remove the folders of viewers that died together with their worker."""
    import psutil

    for folder in parent.glob(f"{_PREFIX}*"):
        owner = folder.name.removeprefix(_PREFIX).partition("-")[0]
        if owner.isdecimal() and not psutil.pid_exists(int(owner)):
            shutil.rmtree(folder, ignore_errors=True)


def put(path: Path, value: Any) -> Steps[None]:
    """The pickle, then its arrays in pieces. Masks are mostly zeros, so only the words that are not get written."""
    buffers: list[pickle.PickleBuffer] = []
    pickled = pickle.dumps(value, protocol=5, buffer_callback=buffers.append)
    arrays = [np.frombuffer(buffer.raw(), np.uint8) for buffer in buffers]
    with path.open("wb") as file:
        pickle.dump((pickled, [len(array) for array in arrays]), file)
        for piece in _pieces(arrays):
            filled = piece != 0
            pickle.dump((np.packbits(filled), piece[filled]), file, protocol=5)
            yield None


def take(path: Path) -> Steps[Any]:
    with path.open("rb") as file:
        pickled, sizes = pickle.load(file)
        arrays = [np.zeros(size, np.uint8) for size in sizes]
        for piece in _pieces(arrays):
            filled, words = pickle.load(file)
            piece[np.unpackbits(filled, count=len(piece)).view(bool)] = words
            yield None
    path.unlink()
    return pickle.loads(pickled, buffers=arrays)


def _pieces(arrays: list[np.ndarray]) -> list[np.ndarray]:
    """Views of whole words, and of the bytes that are left over."""
    pieces = []
    for array in arrays:
        words, rest = np.split(array, [len(array) // 8 * 8])
        pieces += [words[start : start + _PIECE].view(np.uint64) for start in range(0, len(words), _PIECE)] + [rest]
    return [piece for piece in pieces if len(piece)]
