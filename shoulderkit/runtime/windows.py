"""Running SwinUNETR, which takes cubes of one size."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from shoulderkit.imaging.hounsfield import AIR
from shoulderkit.networks.architecture import SwinConfig
from shoulderkit.networks.encoding import scale_soft_tissue
from shoulderkit.progress import Progress
from shoulderkit.runtime.devices import Device
from shoulderkit.runtime.inference import CERTAIN, Engine, Predictor
from shoulderkit.runtime.models import Network

_STEP = 0.75  # of a window, at the most


def predictor_for(network: Network, device: Device) -> Predictor:
    return (WindowPredictor if isinstance(network.architecture, SwinConfig) else Predictor)(device)


class WindowPredictor(Predictor):
    """Blends overlapping windows over the whole volume."""

    def _limits(self, design: Any, device: Device) -> Iterator[int]:
        yield design.size**3

    def _run(
        self,
        engine: Engine,
        design: Any,
        values: np.ndarray,
        wanted: np.ndarray,
        hints: np.ndarray | None,
        limit: int,
        progress: Progress,
    ) -> np.ndarray:
        size = design.size
        padded = np.pad(values, [(0, max(size - n, 0)) for n in values.shape], constant_values=AIR)
        taper = np.hanning(size + 2)[1:-1].astype(np.float32)
        weight = taper[:, None, None] * taper[:, None] * taper
        starts = [np.linspace(0, n - size, math.ceil((n - size) / (_STEP * size)) + 1, dtype=int) for n in padded.shape]
        windows = [tuple(slice(a, a + size) for a in corner) for corner in itertools.product(*starts)]
        total, weights = np.zeros((len(design.classes), *padded.shape), np.float32), np.zeros(padded.shape, np.float32)
        for number, window in enumerate(windows):
            progress(number / len(windows), "Running the network")
            total[:, *window] += weight * engine(scale_soft_tissue(padded[window])[None]).reshape(-1, size, size, size)
            weights[window] += weight
        return (total / weights * CERTAIN + 0.5).astype(np.uint8)[:, *map(slice, values.shape)]
