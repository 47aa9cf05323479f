"""OpenVINO, imported without its model converter, which reports its own import to Intel and is not needed."""

import sys

sys.modules.setdefault("openvino.tools.ovc", None)  # type: ignore[arg-type]

import openvino  # noqa: E402

__all__ = ["openvino"]
