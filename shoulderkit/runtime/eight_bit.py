"""Running a U-Net's convolutions in eight-bit integers, which on a CPU takes half the time.

The weights are stored once, as floats, and are rounded when a network is loaded. All that is stored besides is the
range of each convolution's input, which `train` measures on its last examples.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from shoulderkit.runtime.models import Ranges
from shoulderkit.runtime.quiet_openvino import openvino

ops = openvino.opset13
# Without VNNI, pairs of products are summed in 16 bits, which larger weights would overflow.
_LARGEST_WEIGHT = 63


def _convolutions(model: Any) -> Iterator[tuple[Any, Any]]:
    """Each with its stored kernel. Those of one voxel gain no time, and the head is one of them."""
    for step in model.get_ordered_ops():
        if step.get_type_name() == "Convolution" and max(list(step.input_value(1).shape)[2:]) > 1:
            yield step, step.input_value(1).get_node().input_value(0).get_node()


def measure_ranges(weights: bytes, examples: Iterable[np.ndarray]) -> Ranges:
    """By its kernel's name, the least and the greatest value that enters each convolution."""
    core = openvino.Core()
    model, names, ends = core.read_model(weights), [], []
    for step, kernel in _convolutions(model):
        names.append(kernel.get_friendly_name())
        ends += [extreme(step.input_value(0), np.arange(5)) for extreme in (ops.reduce_min, ops.reduce_max)]
    probe = core.compile_model(openvino.Model(ends, model.get_parameters()), "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    seen = np.array([probe(example[None]).to_tuple() for example in examples], float).reshape(-1, len(names), 2)
    lows, highs = seen[..., 0].min(axis=0).round(2).tolist(), seen[..., 1].max(axis=0).round(2).tolist()
    return dict(zip(names, zip(lows, highs, strict=True), strict=True))


def widened(ranges: Ranges, earlier: Ranges) -> Ranges:
    """A site's few examples may hold no metal, which the network that it started from still has to tell."""
    both = {name: (*ends, *earlier.get(name, ())) for name, ends in ranges.items()}
    return {name: (min(ends), max(ends)) for name, ends in both.items()}


def quantised(model: Any, ranges: Ranges) -> Any:
    """A copy in which each convolution with a range takes rounded inputs and weights."""
    model = model.clone()
    for step, kernel in _convolutions(model):
        if (name := kernel.get_friendly_name()) not in ranges:
            continue
        low, high = ranges[name]
        high = max(high, -low, 0.01)
        # Zero must be one of the levels, since padding is zero.
        ends = [ops.constant(np.float32(end)) for end in (-high * 128 / 127 if low < 0 else 0, high)]
        step.input(0).replace_source_output(ops.fake_quantize(step.input_value(0), *ends, *ends, 256).output(0))
        weights = kernel.get_data().astype(np.float32)
        steps = np.abs(weights).max(axis=(1, 2, 3, 4), keepdims=True).clip(1e-6) / np.float32(_LARGEST_WEIGHT)
        levels = ops.constant(np.rint(weights / steps).astype(np.int8))
        step.input(1).replace_source_output(ops.multiply(ops.convert(levels, "f32"), ops.constant(steps)).output(0))
    return model
