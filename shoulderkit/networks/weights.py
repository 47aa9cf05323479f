"""One ONNX file serves the CPU engine and torch: batch norm stays unfolded, under the `state_dict`'s names."""

import logging
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import nn

from shoulderkit.networks.architecture import Architecture, Design, RadiographNetConfig, SuperResolutionConfig
from shoulderkit.networks.catalogue import build, for_inference

_PREFIX = "network."


def export_weights(network: nn.Module, architecture: Design) -> bytes:
    from onnxscript.optimizer import remove_unused_nodes

    copy = build(architecture)
    copy.load_state_dict(network.state_dict())
    module = for_inference(copy, architecture)
    fixed_size = not isinstance(architecture, Architecture | SuperResolutionConfig)
    if isinstance(architecture, Architecture | SuperResolutionConfig):
        side = 4 * architecture.stride
    else:
        side = architecture.size // architecture.fold
    example = torch.zeros(1, architecture.inputs, *[side] * (2 if isinstance(architecture, RadiographNetConfig) else 3))
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(module, (example,), optimize=False, verbose=False)
    assert program is not None
    model = program.model_proto
    for node in model.graph.node:
        # The exporter gives a 3D convolution without bias zeros of the wrong shape.
        if node.op_type == "Conv" and not node.input[-1].startswith(_PREFIX):
            node.input.pop()
    remove_unused_nodes(model)
    graph = model.graph
    # No node of a U-Net depends on the size, and tracing with symbolic sizes takes many times longer.
    if not fixed_size:
        given, answer = (end[0].type.tensor_type.shape.dim for end in (graph.input, graph.output))
        for dimension, name in zip((*given[2:], answer[1]), ("depth", "height", "width", "values"), strict=True):
            dimension.dim_param = name
    state = module.state_dict()
    others = [tensor for tensor in graph.initializer if tensor.name not in state]
    del graph.initializer[:], graph.value_info[:], graph.metadata_props[:]
    graph.initializer.extend(others)
    for node in graph.node:
        del node.metadata_props[:]  # stack traces, with this machine's paths
    for name, tensor in state.items():
        values = tensor.numpy()
        if values.ndim > 1 and tensor.is_floating_point():
            values = values.astype(np.float16)
            users = [node for node in graph.node if name in node.input]
            for node in users:
                node.input[:] = [f"{name}.float" if used == name else used for used in node.input]
            if users:
                graph.node.insert(0, helper.make_node("Cast", [name], [f"{name}.float"], to=onnx.TensorProto.FLOAT))
        graph.initializer.append(numpy_helper.from_array(values, name))
    return model.SerializeToString()


def load_network(path: Path, architecture: Design) -> nn.Module:
    stored = onnx.load_from_string(path.read_bytes()).graph.initializer
    network = build(architecture)
    names = {_PREFIX + name for name in network.state_dict()}
    network.load_state_dict(
        {
            tensor.name.removeprefix(_PREFIX): torch.from_numpy(numpy_helper.to_array(tensor).copy())
            for tensor in stored
            if tensor.name in names
        }
    )
    return network
