"""Running a network on the CPU, without torch."""

import platform
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np

from shoulderkit.runtime.eight_bit import quantised
from shoulderkit.runtime.models import Ranges
from shoulderkit.runtime.quiet_openvino import openvino
from shoulderkit.runtime.without_avx import has_slow_convolutions, transpose_convolutions

_X86 = ("x86_64", "AMD64")  # OpenVINO has integer 3D convolutions for no other processor
_HEAD_VOXELS = 8000


class OpenVinoEngine:
    """In eight bits if it has `ranges`, else in bf16 where the processor has it, and in fp32 if to be `exact`."""

    def __init__(self, weights: Path, ranges: Ranges, exact: bool = False) -> None:
        core, self._busy = openvino.Core(), Lock()
        integers = bool(ranges) and not exact and platform.machine() in _X86
        # Pinned threads stall whenever anything else, such as Slicer, runs on their cores.
        settings = {"PERFORMANCE_HINT": "LATENCY", "ENABLE_CPU_PINNING": False}
        # Left to itself, OpenVINO takes fp16 on ARM, in which no model was checked.
        # With fp32 between the eight-bit layers, processors with and without bf16 give the same answer.
        if exact or integers or "BF16" not in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES"):
            settings["INFERENCE_PRECISION_HINT"] = "f32"
        model = core.read_model(weights.read_bytes())
        parts = _body_and_head(quantised(model, ranges)) if integers else [model]
        self._parts = [core.compile_model(part, "CPU", settings) for part in parts]
        if any(map(has_slow_convolutions, self._parts)):
            transpose_convolutions(model)
            self._parts = [core.compile_model(model, "CPU", settings)]

    def __call__(self, features: np.ndarray) -> np.ndarray:
        try:
            with self._busy:
                body, *head = (part.create_infer_request() for part in self._parts)
                answer = _infer(body, features)
                return _in_portions(head[0], answer) if head else answer
        except RuntimeError as error:
            if "alloc" in str(error):
                raise MemoryError("the computer is out of memory") from error
            raise

    def rest(self) -> None:
        """Hand back the layers' buffers, which are hundreds of megabytes. The network stays compiled."""
        with self._busy:
            for part in self._parts:
                part.release_memory()


def _infer(request: Any, given: np.ndarray) -> np.ndarray:
    return request.infer(given[None], share_inputs=True, share_outputs=True)[0][0]


def _body_and_head(model: Any) -> list[Any]:
    """A U-Net up to its last features, which have their channels last, and the part that classifies each voxel.

    A network that joins an image to its classes stays whole.
    """
    if model.get_results()[0].input_value(0).get_node().get_type_name() == "Concat":
        return [model]
    ops, head = openvino.opset13, [op for op in model.get_ordered_ops() if op.get_type_name() == "Convolution"][-1]
    features = head.input_value(0)
    voxels = ops.parameter([1, 1, 1, -1, features.partial_shape[1].get_length()], np.float32)
    head.input(0).replace_source_output(ops.transpose(voxels, [0, 4, 1, 2, 3]).output(0))
    body = openvino.Model([ops.transpose(features, [0, 2, 3, 4, 1])], model.get_parameters())
    return [body, openvino.Model(model.get_results(), [voxels])]


def _in_portions(head: Any, features: np.ndarray) -> np.ndarray:
    """A whole tile's logits would take more memory than the rest of the network, and much of its time."""
    voxels, answer = features.reshape(-1, features.shape[-1]), np.empty(0)
    for first in range(0, len(voxels), _HEAD_VOXELS):
        portion = voxels[first : first + _HEAD_VOXELS]
        shares = _infer(head, portion[None, None]).reshape(-1, len(portion))
        if not first:
            answer = np.empty((len(shares), len(voxels)), np.float32)
        answer[:, first : first + len(portion)] = shares
    return answer.ravel()
