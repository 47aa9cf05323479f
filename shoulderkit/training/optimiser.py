"""The optimiser of every network."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from shoulderkit.runtime.torch_engine import has_bf16


class _WithoutBf16(TorchFunctionMode):
    """torch's Muon always multiplies in bf16, which takes 25 times as long as fp32 on a processor that lacks it."""

    def __torch_function__(
        self, function: Callable, types: Any, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        return (Tensor.clone if function is Tensor.bfloat16 else function)(*args, **(kwargs or {}))


class Optimiser:
    """Muon for the hidden kernels, as a CPU can afford few steps, and AdamW for heads, biases and norms."""

    def __init__(self, network: nn.Module, decay: float, adam: bool = False) -> None:
        named = dict(network.named_parameters())
        self._precision = nullcontext if has_bf16(next(network.parameters()).device) else _WithoutBf16
        self._kernels: list[nn.Parameter] = []
        self._matrices: list[nn.Parameter] = []
        if adam:
            self.parts: tuple[torch.optim.Optimizer, ...] = (torch.optim.Adam(named.values(), weight_decay=decay),)
            return
        self._kernels = [value for name, value in named.items() if value.ndim > 1 and "head" not in name]
        # Muon takes matrices, so it updates flat views of the kernels' own storage.
        self._matrices = [nn.Parameter(kernel.data.movedim(1, -1).view(len(kernel), -1)) for kernel in self._kernels]
        rest = [value for name, value in named.items() if value.ndim <= 1 or "head" in name]
        self.parts = (
            torch.optim.Muon(self._matrices, weight_decay=decay, momentum=0.9, adjust_lr_fn="match_rms_adamw"),
            torch.optim.AdamW(rest, weight_decay=0),
        )

    def step(self, rate: float) -> None:
        for kernel, matrix in zip(self._kernels, self._matrices, strict=True):
            matrix.grad = None if kernel.grad is None else kernel.grad.movedim(1, -1).reshape(matrix.shape)
        for part in self.parts:
            for group in part.param_groups:
                group["lr"] = rate
            with self._precision():
                part.step()
