import json
import platform

import numpy as np
import pytest
import torch

from shoulderkit.errors import RefusedInput
from shoulderkit.networks.architecture import Architecture
from shoulderkit.networks.cel_unet import CelUNet
from shoulderkit.networks.weights import export_weights
from shoulderkit.runtime.eight_bit import measure_ranges
from shoulderkit.runtime.models import load_model, read_model, write_model
from shoulderkit.runtime.openvino_engine import OpenVinoEngine

DESIGN = Architecture(("a", "b"), 1.0, (16, 16), edge_widths=(8,), fold=2, hinted=True)
on_x86 = pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="eight bits are for x86")


@pytest.fixture(scope="module")
def calibrated(tmp_path_factory):
    torch.manual_seed(0)
    examples, network = torch.randn(3, DESIGN.inputs, 20, 22, 24), CelUNet(DESIGN)
    for _ in range(20):  # settles batch norm, without which the answer hardly depends on the input
        network(examples)
    weights, folder = export_weights(network, DESIGN), tmp_path_factory.mktemp("model")
    ranges = {"fine": measure_ranges(weights, examples.numpy())}
    return write_model(folder, "bones", "1", {"fine": (DESIGN, weights)}, "", ranges=ranges), examples.numpy()


def test_a_range_is_the_least_and_greatest_input(calibrated):
    model, examples = calibrated
    first, second = (model.networks["fine"].ranges[f"network.encoder.0.{n}.conv.weight"] for n in (0, 1))
    assert first == pytest.approx((examples.min(), examples.max()), abs=0.01)
    assert second[0] == 0 < second[1]


@on_x86
def test_eight_bits_are_near_fp32_and_are_not_used_when_that_is_asked_for(calibrated):
    model, examples = calibrated
    weights, ranges = model.networks["fine"].weights, model.networks["fine"].ranges
    exact = OpenVinoEngine(weights, {}, exact=True)(examples[0])
    assert np.array_equal(OpenVinoEngine(weights, ranges, exact=True)(examples[0]), exact)
    assert 0 < np.abs(OpenVinoEngine(weights, ranges)(examples[0]) - exact).mean() < 0.1 * exact.std()


@on_x86
@pytest.mark.parametrize(
    ("task", "name"),
    [("bones", "coarse"), ("bones", "fine"), ("deltoid", "muscle"), ("mri", "locator"), ("mri", "resolver")],
)
def test_the_shipped_networks_run_in_integer_kernels(task, name):
    network = load_model(task).networks[name]
    steps = [
        op.get_rt_info()
        for op in OpenVinoEngine(network.weights, network.ranges)._parts[0].get_runtime_model().get_ops()
    ]
    kinds = [step["runtimePrecision"].astype(str) for step in steps if step["layerType"].astype(str) == "Convolution"]
    assert kinds.count("u8") + kinds.count("i8") == len(network.ranges) > 0


def test_other_ranges_make_another_model_and_damaged_ones_are_refused(calibrated, tmp_path):
    model, _ = calibrated
    (tmp_path / "fine.onnx").write_bytes(model.networks["fine"].weights.read_bytes())
    manifest = json.loads((model.folder / "model.json").read_bytes())

    def with_ranges(ranges):
        manifest["networks"]["fine"]["ranges"] = ranges
        (tmp_path / "model.json").write_text(json.dumps(manifest))
        return read_model(tmp_path)

    assert with_ranges(model.networks["fine"].ranges).identity == model.identity != with_ranges({}).identity
    for damaged in ({"kernel": [2, 1]}, {"kernel": [0, float("nan")]}, {"kernel": 3}, [1]):
        with pytest.raises(RefusedInput, match="damaged"):
            with_ranges(damaged)
