"""Running a network through torch, which is how GPUs are used."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch

from shoulderkit.networks.architecture import Design
from shoulderkit.networks.catalogue import for_inference
from shoulderkit.networks.weights import load_network
from shoulderkit.runtime.devices import gpu_failures

# Only torch's own allocator raises OutOfMemoryError. The driver, cuBLAS and cuDNN each say it in a RuntimeError.
_SHORTAGES = ("out of memory", "ALLOC_FAILED", "ALLOCATION_FAILED", "unable to find an engine")
_FIRST_WITH_BF16 = (8, 0)


def is_out_of_memory(error: RuntimeError) -> bool:
    return isinstance(error, torch.OutOfMemoryError) or any(words in str(error) for words in _SHORTAGES)


def has_bf16(device: torch.device) -> bool:
    """In hardware: emulated, it is far slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= _FIRST_WITH_BF16
    return torch.cpu._is_avx512_bf16_supported()


def mixed_precision(device: torch.device, exact: bool = False) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=has_bf16(device) and not exact)


@contextmanager
def _without_tf32() -> Iterator[None]:
    """By default cuDNN rounds fp32 convolutions to TF32's 10 bits. The setting is global, so it is restored."""
    backends: Any = torch.backends
    conv, matmul = backends.cudnn.conv, backends.cuda.matmul
    before = conv.fp32_precision, matmul.fp32_precision
    conv.fp32_precision = matmul.fp32_precision = "ieee"
    try:
        yield
    finally:
        conv.fp32_precision, matmul.fp32_precision = before


class TorchEngine:
    """Raises MemoryError when the device is short of memory, and `GpuUnusable` for any other failure."""

    def __init__(self, weights: Path, architecture: Design, device: str, exact: bool = False) -> None:
        self._device, self._exact = torch.device(device), exact
        self._module = for_inference(load_network(weights, architecture), architecture)

    @gpu_failures("the network failed on the GPU")
    def __call__(self, features: np.ndarray) -> np.ndarray:
        try:
            return self._run(torch.from_numpy(np.ascontiguousarray(features[None], np.float32)))
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
        # Outside the handler, since its traceback holds the tensors of the attempt.
        torch.cuda.empty_cache()
        raise MemoryError(f"{self._device} is out of memory")

    def rest(self) -> None:
        """Torch's cache stays, since the next network would only take it again."""

    def _run(self, batch: torch.Tensor) -> np.ndarray:
        if self._device.type == "cuda":
            torch.cuda.set_device(self._device)  # or what names no device would open a context on the first
        self._module.to(self._device)  # here, as even the weights may not fit
        with torch.inference_mode(), _without_tf32(), mixed_precision(self._device, self._exact):
            return self._module(batch.to(self._device))[0].float().cpu().numpy()
