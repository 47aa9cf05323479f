"""Running a network on the CPU, without torch."""

import sys
from pathlib import Path
from threading import Lock

import numpy as np

from shoulderkit.runtime.without_avx import has_slow_convolutions, transpose_convolutions

# OpenVINO's model converter reports its own import to Intel. We do not need it, and OpenVINO loads without it.
sys.modules.setdefault("openvino.tools.ovc", None)  # type: ignore[arg-type]

import openvino  # noqa: E402


class OpenVinoEngine:
    """In bf16 where the processor has it, and in fp32 elsewhere or when asked to be `exact`."""

    def __init__(self, weights: Path, exact: bool = False) -> None:
        core, self._busy = openvino.Core(), Lock()
        # Pinned threads stall whenever anything else, such as Slicer, runs on their cores.
        settings = {"PERFORMANCE_HINT": "LATENCY", "ENABLE_CPU_PINNING": False}
        # Left to itself, OpenVINO takes fp16 on ARM, in which no model was checked.
        if exact or "BF16" not in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES"):
            settings["INFERENCE_PRECISION_HINT"] = "f32"
        model = core.read_model(weights.read_bytes())
        self._model = core.compile_model(model, "CPU", settings)
        if has_slow_convolutions(self._model):
            transpose_convolutions(model)
            self._model = core.compile_model(model, "CPU", settings)

    def __call__(self, features: np.ndarray) -> np.ndarray:
        try:
            with self._busy:
                request = self._model.create_infer_request()
                return request.infer(features[None], share_inputs=True, share_outputs=True)[0][0]
        except RuntimeError as error:
            if "alloc" in str(error):
                raise MemoryError("the computer is out of memory") from error
            raise

    def rest(self) -> None:
        """Hand back the layers' buffers, which are hundreds of megabytes. The network stays compiled."""
        with self._busy:
            self._model.release_memory()
