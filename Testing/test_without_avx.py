import numpy as np
import pytest

from shoulderkit.runtime.quiet_openvino import openvino
from shoulderkit.runtime.without_avx import transpose_convolutions


@pytest.mark.parametrize(("stride", "dilation"), [(1, 1), (2, 1), (1, 2)])
def test_a_transposed_convolution_gives_the_same_values(stride, dilation):
    ops, rng = openvino.opset13, np.random.default_rng(0)
    features, kernel = rng.random((1, 2, 7, 8, 9), np.float32), rng.random((3, 2, 3, 1, 3), np.float32)
    given = ops.parameter([1, 2, -1, -1, -1], np.float32)
    model = openvino.Model(
        [ops.convolution(given, kernel, [stride] * 3, [1, 0, 1], [0, 0, 1], [dilation] * 3)], [given]
    )

    def run():
        return openvino.compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})(features)[0]

    expected = run()
    transpose_convolutions(model)
    assert "Convolution" not in [step.get_type_name() for step in model.get_ops()]
    assert np.allclose(run(), expected, atol=1e-5)
