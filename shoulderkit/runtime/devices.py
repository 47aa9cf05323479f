"""Which devices can run the networks, and which one will."""

import os
import re
import shutil
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec

import psutil

from shoulderkit.errors import RefusedInput


@dataclass(frozen=True)
class Device:
    name: str  # as --device takes it
    description: str
    free_bytes: int
    total_bytes: int
    note: str | None = None  # why a GPU that is present was passed over


def cpu(note: str | None = None) -> Device:
    memory = psutil.virtual_memory()
    return Device("cpu", f"CPU, {psutil.cpu_count()} threads", memory.available, memory.total, note)


def gpu_obstacle() -> str | None:
    """Why no GPU can be used, if none can."""
    return None if gpus() else str(_candidates("auto")[0])


@cache
def _lacking() -> str | None:
    """Torch takes seconds to import, so that comes last."""
    if not has_gpu_driver():
        return "no NVIDIA driver was found"
    if not all(find_spec(package) for package in ("torch", "monai", "onnx")):
        return "the GPU packages (the `gpu` extra) are not installed"
    import torch

    return None if torch.cuda.is_available() else "this build of torch cannot use the GPU"


def has_gpu_driver() -> bool:
    return shutil.which("nvidia-smi") is not None


def fp32_only() -> bool:
    return os.environ.get("SHOULDERKIT_PRECISION") == "fp32"


def gpus() -> list[Device]:
    return [gpu for gpu in _candidates("auto") if isinstance(gpu, Device)]


def _candidates(request: str) -> list[Device | str]:
    """Each GPU that `request` may mean, or why it cannot be used. A look at one takes some of its memory."""
    if obstacle := _lacking():
        return [obstacle]
    import torch

    numbers = [n for n in range(torch.cuda.device_count()) if request in ("auto", "cuda", f"cuda:{n}")]
    return [_tried(number) for number in numbers] or ["there is no GPU of that number"]


def _tried(number: int) -> Device | str:
    """A card that is full, or one that this build has no kernels for, only fails once it computes."""
    import torch

    name = f"cuda:{number}"
    try:
        ones = torch.ones(1, 1, 3, 3, 3, device=name)
        torch.nn.functional.conv3d(ones, ones).item()
        free, total = torch.cuda.mem_get_info(number)
    except RuntimeError as error:
        return f"a test on the GPU failed ({str(error).splitlines()[0]})"
    cached = torch.cuda.memory_reserved(number) - torch.cuda.memory_allocated(number)  # ours to use again
    return Device(name, torch.cuda.get_device_name(number), free + cached, total)


def choose_device(request: str = "auto") -> Device:
    """`auto` and `cuda` take the GPU with the most free memory; `auto` falls back to the CPU."""
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", request):
        raise RefusedInput(f"The device must be auto, cpu, cuda or cuda:N, not {request!r}.")
    if request == "cpu":
        return cpu()
    found = _candidates(request)
    if usable := [gpu for gpu in found if isinstance(gpu, Device)]:
        return max(usable, key=lambda gpu: gpu.free_bytes)
    if request == "auto":
        return cpu(f"The CPU was used because {found[0]}." if has_gpu_driver() else None)
    raise RefusedInput(f"The device {request} cannot be used: {found[0]}.")
