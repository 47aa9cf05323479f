"""Running a network over a crop, or over a volume of any size within the device's memory."""

import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any, Protocol

import numpy as np

from shoulderkit.imaging.volume import bounding_box
from shoulderkit.networks.architecture import HEADS, ClassifierConfig
from shoulderkit.networks.encoding import depth_to_space, encode, encode_joint
from shoulderkit.progress import Progress, silent
from shoulderkit.runtime.devices import Device, choose_device, cpu, fp32_only, gpu_failures
from shoulderkit.runtime.models import Network
from shoulderkit.runtime.nvidia import GpuUnusable
from shoulderkit.runtime.tiles import plan_tiles, upscale_box

CERTAIN = 255  # probabilities are kept as bytes
_BYTES_PER_FEATURE = 40  # at the peak, for each voxel and channel of the first level
_BUDGET_BYTES = 600e6  # the same on every device with room, so that all give the same tiles
_SMALLEST_TILE = 40**3
_WORTH_A_GPU = 64  # voxels along a crop; on a smaller one, the CPU is done long before torch has loaded


class Engine(Protocol):
    def __call__(self, features: np.ndarray) -> np.ndarray: ...

    def rest(self) -> None:
        """After a whole volume: hand back what memory it can."""


@lru_cache(maxsize=8)
def engine_for(network: Network, device: str) -> Engine:
    # A classifier's probability is shown as it is, so the rounding of bf16 would show too.
    exact = fp32_only() or isinstance(network.architecture, ClassifierConfig)
    if device == "cpu":
        from shoulderkit.runtime.openvino_engine import OpenVinoEngine

        return OpenVinoEngine(network.weights, network.ranges, exact)
    with gpu_failures("the network could not be loaded into torch"):
        from shoulderkit.runtime.torch_engine import TorchEngine

        return TorchEngine(network.weights, network.architecture, device, exact)


def release_memory() -> None:
    """Drop the loaded networks, and hand back what they held on a GPU."""
    engine_for.cache_clear()
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        with suppress(RuntimeError):  # after some errors, every CUDA call of the process fails
            torch.cuda.empty_cache()


def classify(
    network: Network, crop: np.ndarray, device: str = "auto", notes: list[str] | None = None
) -> dict[str, dict[str, float]]:
    """The probability of each class, for each trained head of an ArthroNet+. A fall to the CPU is added to `notes`."""
    design: ClassifierConfig = network.architecture
    features = encode_joint(crop, design)
    chosen = choose_device(device if design.size > _WORTH_A_GPU else "cpu")
    row, used = _with_cpu_fallback(chosen, lambda target: engine_for(network, target.name)(features))
    if notes is not None and used.note and used.note not in notes:
        notes.append(used.note)
    shares = iter(row.tolist())
    heads = {head: {name: next(shares) for name in classes} for head, classes in HEADS.items()}
    return {head: classes for head, classes in heads.items() if head in design.labelled + design.simulated}


def _with_cpu_fallback(device: Device, run: Callable[[Device], np.ndarray]) -> tuple[np.ndarray, Device]:
    """The output, and the device that gave it."""
    if device.name != "cpu":
        try:
            return run(device), device
        except MemoryError:
            device = cpu("the GPU ran out of memory")
        except GpuUnusable as reason:
            device = cpu(reason)
    return run(device), device


class Predictor:
    """Runs a U-Net over a CT. Short of memory it takes smaller tiles, and the CPU if the GPU fails; see `device` after.

    A subclass for another kind of image replaces `_encode`, `_blank` and `_store`; one for another kind of network
    replaces `_limits` and `_run`.
    """

    context = 8  # blocks around each tile

    def __init__(self, device: Device) -> None:
        self.device = device

    def __call__(
        self,
        network: Network,
        values: np.ndarray,
        wanted: np.ndarray,
        hints: np.ndarray | None = None,
        progress: Progress = silent,
    ) -> np.ndarray:
        """Each class's probability, 0 to CERTAIN, in and around the `wanted` blocks of `fold`³ voxels; 0 elsewhere."""
        design = network.architecture

        def run(device: Device) -> np.ndarray:
            for limit in self._limits(design, device):
                with suppress(MemoryError):
                    engine = engine_for(network, device.name)
                    output = self._run(engine, design, values, wanted, hints, limit, progress)
                    engine.rest()
                    return output
            raise MemoryError("the computer is out of memory")

        probabilities, self.device = _with_cpu_fallback(self.device, run)
        return probabilities

    def _limits(self, design: Any, device: Device) -> Iterator[int]:
        """The most voxels in a tile, for each attempt."""
        limit = int(min(_BUDGET_BYTES, device.free_bytes / 2) / _BYTES_PER_FEATURE / design.widths[0])
        while limit > _SMALLEST_TILE:
            yield limit
            limit //= 3
        yield _SMALLEST_TILE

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
        output, factor = self._blank(design, values), design.fold
        # The largest first, so that the engine allocates once.
        tiles = sorted(plan_tiles(wanted, self.context, design.stride, limit), key=lambda tile: -tile.voxels)
        done, total = 0, sum(tile.voxels for tile in tiles)
        for tile in tiles:
            progress(done / total, "Running the network")
            nearby = None if hints is None else hints[:, *tile.window]
            blocks = engine(self._encode(values[upscale_box(tile.window, factor)], factor, nearby))
            blocks = blocks.reshape(-1, *(part.stop - part.start for part in tile.window))
            self._store(blocks[:, *tile.core_in_window], design, output[:, *upscale_box(tile.core, factor)])
            done += tile.voxels
        return output

    def _encode(self, values: np.ndarray, factor: int, hints: np.ndarray | None) -> np.ndarray:
        return encode(values, factor, hints)

    def _blank(self, design: Any, values: np.ndarray) -> np.ndarray:
        return np.zeros((len(design.classes), *values.shape), np.uint8)

    def _store(self, blocks: np.ndarray, design: Any, target: np.ndarray) -> None:
        """Only where a class is present, which in most of a tile it is not."""
        for channels, shares in zip(np.split(blocks, len(target)), target, strict=True):
            box = bounding_box(channels.max(axis=0) > 0.49 / CERTAIN)
            if channels[:, *box].size:
                rounded = (channels[:, *box] * np.float32(CERTAIN) + np.float32(0.5)).astype(np.uint8)
                shares[upscale_box(box, design.fold)] = depth_to_space(rounded, design.fold)[0]
