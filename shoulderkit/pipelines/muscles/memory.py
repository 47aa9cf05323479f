"""What was last worked out from each mask of one scan, so that an edit to one muscle leaves the others be."""

import zlib
from collections.abc import Callable, Hashable, Iterable
from typing import Any, TypeVar

import numpy as np

from shoulderkit.imaging.scan import Scan
from shoulderkit.imaging.segmentation import Segmentation

T = TypeVar("T")
_remembered: dict[Hashable, dict[Hashable, tuple[object, Any]]] = {}  # by scan, then by topic


class Memory:
    """Making one for another scan forgets the last one's."""

    def __init__(self, scan: Scan) -> None:
        voxels = scan.volume.array
        key = _checksum(voxels), voxels.shape, scan.volume.affine.tobytes(), scan.gaps, scan.slabs
        if key not in _remembered:
            _remembered.clear()
        self._topics = _remembered.setdefault(key, {})

    def recall(self, topic: Hashable, segmentation: Segmentation, names: Iterable[str], make: Callable[[], T]) -> T:
        """`make()`, which depends on the scan and on those segments alone."""
        segments = {name: segmentation.segments[name] for name in names if name in segmentation.segments}
        state = [(name, part.box, _checksum(np.packbits(part.mask))) for name, part in segments.items()]
        last = self._topics.get(topic)
        if last is None or last[0] != state:
            last = self._topics[topic] = state, make()
        return last[1]


def _checksum(values: np.ndarray) -> int:
    return zlib.crc32(values.ravel(order="K").data)


def release_memory() -> None:
    _remembered.clear()
