"""One training loop for every task: seeded, resumable, mixed precision, and shared out by torchrun.

The optimiser is Muon, with AdamW for heads and norms, and bf16 is used where the hardware has it. The rate rises for 50
steps, and falls over the last 60%. Under torchrun, each process takes one GPU and a batch of its own, and holds its own
copy of the data; the first writes the model.
"""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, distributed, nn
from torch.utils.data import DataLoader, Dataset

from shoulderkit.errors import RefusedInput
from shoulderkit.files import replacing
from shoulderkit.progress import Progress, silent
from shoulderkit.runtime.devices import Device, choose_device, gpu_obstacle
from shoulderkit.runtime.torch_engine import is_out_of_memory, mixed_precision
from shoulderkit.training.optimiser import Optimiser

Example = dict[str, np.ndarray]
Objective = Callable[[nn.Module, dict[str, Tensor]], Tensor]
_CHECKPOINT_STEPS = 100


@dataclass(frozen=True)
class Schedule:
    steps: int
    batch: int
    rate: float
    decay: float
    adam: bool = False  # for every parameter, where a paper says so
    seed: int = 0  # of dropout

    def rate_at(self, step: int) -> float:
        """A short rise, a plateau, and a straight fall over the last 60%."""
        return self.rate * min((step + 1) / min(50, self.steps), 1, (self.steps - step) / (0.6 * self.steps))


def rank() -> int:
    return int(os.environ.get("RANK", "0"))


def device_for_rank(request: str) -> Device:
    """Under torchrun, each process takes the card of its local rank, and never looks at another."""
    if "LOCAL_RANK" in os.environ and (request.startswith("cuda") or (request == "auto" and not gpu_obstacle())):
        request = f"cuda:{os.environ['LOCAL_RANK']}"
    return choose_device(request)


@contextmanager
def process_group(device: str) -> Iterator[torch.device]:
    """Join the other processes of a torchrun launch, if any, and yield this one's device."""
    if "WORLD_SIZE" not in os.environ:
        yield torch.device(device)
        return
    distributed.init_process_group("nccl" if device.startswith("cuda") and distributed.is_nccl_available() else "gloo")
    try:
        yield torch.device(device)
    finally:
        distributed.destroy_process_group()


class _Numbered(Dataset):
    def __init__(self, example: Callable[[int], Example]) -> None:
        self.example = example

    def __getitem__(self, number: int) -> Example:
        return self.example(number)


@contextmanager
def _refusing_shortage() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if is_out_of_memory(error):
            raise RefusedInput("The device has too little memory for this recipe; choose another.") from None
        raise


def fit(
    network: nn.Module,
    example: Callable[[int], Example],
    objective: Objective,
    schedule: Schedule,
    checkpoint: Path,
    settings: str,
    device: torch.device,
    progress: Progress = silent,
) -> None:
    """Train `network` in place, going on from `checkpoint` if a run with the same `settings` left it.

    `example` must depend on its number alone, which is what makes a resumed run equal an unbroken one.
    """
    flat = all(kernel.ndim < 5 for kernel in network.parameters())
    layout = torch.channels_last if flat else torch.channels_last_3d
    with _refusing_shortage():
        network.to(device, memory_format=layout).train()  # type: ignore[call-overload]
    optimiser = Optimiser(network, schedule.decay, schedule.adam)
    stateful: list[Any] = [network, *optimiser.parts]
    losses: list[float] = []
    if checkpoint.exists():
        saved = torch.load(checkpoint, map_location="cpu", weights_only=True)
        if saved["settings"] != settings:
            raise RefusedInput("The output folder holds a training run with other settings; choose another folder.")
        losses = saved["losses"]
        for part, state in zip(stateful, saved["states"], strict=True):
            part.load_state_dict(state)

    processes = distributed.get_world_size() if distributed.is_initialized() else 1
    model = nn.parallel.DistributedDataParallel(network) if processes > 1 else network
    numbers = range(
        len(losses) * schedule.batch * processes + rank(), schedule.steps * schedule.batch * processes, processes
    )
    # Only forked loaders share the examples' memory; any other would be sent a copy of all of it.
    workers = min((os.cpu_count() or 1) // processes, 8) if device.type == "cuda" and sys.platform == "linux" else 0
    loading: dict[str, Any] = {"num_workers": workers, "multiprocessing_context": "fork" if workers else None}
    for batch in DataLoader(_Numbered(example), schedule.batch, sampler=numbers, **loading):
        network.zero_grad()
        # Anew at each step, so that a resumed run's dropout is that of an unbroken one.
        torch.manual_seed(np.random.default_rng([schedule.seed, len(losses), rank()]).integers(1 << 62))
        with _refusing_shortage(), mixed_precision(device):
            loss = objective(model, {name: values.to(device) for name, values in batch.items()})
        with _refusing_shortage():
            loss.backward()
        if not nn.utils.clip_grad_norm_(network.parameters(), 1.0).isfinite():
            raise RefusedInput(f"Training diverged at step {len(losses) + 1}; try a lower rate, in another folder.")
        with _refusing_shortage():
            optimiser.step(schedule.rate_at(len(losses)))
        losses.append(loss.item())
        if rank() == 0 and (len(losses) % _CHECKPOINT_STEPS == 0 or len(losses) == schedule.steps):
            with replacing(checkpoint) as partial, partial.open("wb") as file:
                torch.save({"settings": settings, "losses": losses, "states": [p.state_dict() for p in stateful]}, file)
        progress(len(losses) / schedule.steps, f"step {len(losses)}, loss {np.mean(losses[-100:]):.4f}")
