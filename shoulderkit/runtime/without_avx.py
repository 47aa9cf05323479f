"""Keeping 3D networks usable on a processor without AVX, which is how Rosetta presents Apple silicon to Slicer.

There OpenVINO 2025.4, the last for Intel macOS, runs a 3D convolution in its reference kernel, which takes many minutes
for one scan. It has a quick one for the transposed convolution.
"""

from typing import Any

import numpy as np

from shoulderkit.runtime.quiet_openvino import openvino


def has_slow_convolutions(compiled: Any) -> bool:
    steps = [step.get_rt_info() for step in compiled.get_runtime_model().get_ops()]
    return any(
        step["layerType"].astype(str) == "Convolution" and step["primitiveType"].astype(str).startswith("ref")
        for step in steps
    )


def transpose_convolutions(model: Any) -> None:
    """Each becomes the transposed convolution with the flipped kernel, which gives the same values."""
    ops, axes, far = openvino.opset13, [2, 3, 4], np.iinfo(np.int32).max
    for step in model.get_ops():
        if step.get_type_name() != "Convolution" or len(shape := list(step.input_value(1).shape)) != 5:
            continue
        attributes = step.get_attributes()
        reach = (np.array(shape[2:]) - 1) * attributes["dilations"]
        pads = [(reach - attributes[end]).tolist() for end in ("pads_begin", "pads_end")]
        kernel = ops.slice(ops.transpose(step.input_value(1), [1, 0, *axes]), [-1] * 3, [-far] * 3, [-1] * 3, axes)
        same = ops.convolution_backprop_data(step.input_value(0), kernel, [1] * 3, None, *pads, attributes["dilations"])
        if max(attributes["strides"]) > 1:
            same = ops.slice(same, [0] * 3, [far] * 3, attributes["strides"], axes)
        openvino.utils.replace_node(step, same)
