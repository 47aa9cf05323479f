import json
import shutil
import subprocess
import sys
import weakref

import numpy as np
import pytest
import torch
from threadpoolctl import threadpool_info, threadpool_limits

from shoulderkit.commands.demo import demo_scan
from shoulderkit.demo_case import DEMO_TRUTH
from shoulderkit.errors import Cancelled, RefusedInput
from shoulderkit.imaging.masks import read_mask
from shoulderkit.imaging.resample import resample
from shoulderkit.imaging.volume import Grid, Volume
from shoulderkit.networks.architecture import Architecture
from shoulderkit.networks.cel_unet import CelUNet, Probabilities
from shoulderkit.networks.weights import export_weights, load_network
from shoulderkit.pipelines.bones.locate import locate
from shoulderkit.pipelines.bones.measure import segment_scan
from shoulderkit.progress import silent
from shoulderkit.runtime import inference
from shoulderkit.runtime.devices import Device, cpu
from shoulderkit.runtime.inference import Predictor, engine_for
from shoulderkit.runtime.models import SHIPPED, load_model, read_model, write_model
from shoulderkit.runtime.nvidia import GpuUnusable
from shoulderkit.runtime.tiles import plan_tiles
from shoulderkit.runtime.torch_engine import TorchEngine


def test_round_trip_from_torch_through_a_folder_and_a_training_step_to_the_cpu_engine(tmp_path):
    torch.manual_seed(0)
    architecture = Architecture(("a", "b"), 1.0, (8, 8, 8), edge_widths=(4, 4), fold=2, hinted=True)
    features = torch.randn(1, architecture.inputs, 16, 20, 24)

    def stored(network, name):
        weights = export_weights(network, architecture)
        assert b"site-packages" not in weights and b"shoulderkit" not in weights
        return write_model(tmp_path / name, "bones", "1", {"fine": (architecture, weights)}, "").networks["fine"]

    original = CelUNet(architecture)
    first = stored(original, "first")
    network = load_network(first.weights, first.architecture)
    for name, values in original.state_dict().items():
        assert torch.allclose(network.state_dict()[name], values, atol=1e-3)
    network.train()(features)[0][:, :8].mean().backward()
    torch.optim.SGD(network.parameters(), lr=20).step()
    expected = Probabilities(network).eval()(features)[0].detach().numpy()
    assert np.abs(engine_for(stored(network, "second"), "cpu")(features[0].numpy()) - expected).max() < 0.02
    assert np.abs(engine_for(first, "cpu")(features[0].numpy()) - expected).max() > 0.1


@pytest.mark.parametrize("seed", range(5))
def test_tiles_cover_what_is_wanted_once_and_keep_to_the_limit(seed):
    rng = np.random.default_rng(seed)
    wanted = rng.random(4 * rng.integers(10, 25, 3)) > 0.9995
    covered = np.zeros(wanted.shape, int)
    for tile in plan_tiles(wanted, context=8, stride=4, limit=40**3):
        covered[tile.core] += 1
        assert tile.voxels <= 40**3
        assert all(part.start % 4 == part.stop % 4 == 0 for part in tile.window)
    assert covered.max() == covered[wanted].min() == 1


@pytest.fixture(scope="module")
def job():
    """The coarse network, its input, and its answer with all the memory that it wants."""
    network, scan = load_model("bones").networks["coarse"], demo_scan().volume
    hounsfield = resample(scan, Grid.covering(scan.grid.corners(), 2.0, multiple=16), outside=-1000)
    arguments = network, hounsfield, np.ones([n // 2 for n in hounsfield.shape], bool)
    return arguments, Predictor(cpu())(*arguments) > 127


@pytest.mark.parametrize("below", [0, 304])
def test_a_shoulder_is_found_at_any_height_of_a_long_scan(job, below):
    (network, hounsfield, _), _ = job
    grid = Grid.covering(demo_scan().volume.grid.corners(), 2.0, multiple=16)
    truth = resample(read_mask(DEMO_TRUTH).padded("scapula_right"), grid) > 0.3
    tall = np.pad(hounsfield, [(below, 608 - below), (0, 0), (0, 0)], constant_values=-1000)
    scan = Volume(tall, Grid.upright(tall.shape, 2.0, (0, 0, 0)).affine)
    (shoulder,) = locate(scan, network, Predictor(cpu()), silent)
    own = scan.grid.to_lps(np.argwhere(truth) + [below, 0, 0])
    assert np.abs(shoulder.of("scapula")[0].points.mean(axis=0) - own.mean(axis=0)).max() < 3


def dice(first, second):
    return 2 * (first & second).sum() / (first.sum() + second.sum())


GPU = Device("cuda:0", "a card", 8_000_000_000, 8_000_000_000)


@pytest.mark.parametrize(("room", "ends_on"), [(45**3, "cuda:0"), (0, "cpu")])
def test_short_of_gpu_memory_tiles_shrink_and_then_the_cpu_takes_over(job, monkeypatch, room, ends_on):
    arguments, expected = job
    refusals = []

    def engines(network, device):
        def cramped(features):
            if features[0].size > room:
                refusals.append(features.shape)
                raise MemoryError
            return engine_for(network, "cpu")(features)

        cramped.rest = lambda: None
        return engine_for(network, "cpu") if device == "cpu" else cramped

    monkeypatch.setattr(inference, "engine_for", engines)
    predict = Predictor(GPU)
    assert dice(predict(*arguments) > 127, expected) > 0.98
    assert refusals
    assert predict.device.name == ends_on
    assert bool(predict.device.note) == (ends_on == "cpu")


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_the_torch_engine_agrees_with_the_cpu_engine(job, monkeypatch, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    arguments, expected = job
    monkeypatch.setattr(inference, "engine_for", lambda net, _: TorchEngine(net.weights, net.architecture, device))
    assert dice(Predictor(GPU)(*arguments) > 127, expected) > 0.99


@pytest.mark.parametrize(
    ("error", "raised"),
    [
        (torch.OutOfMemoryError("CUDA out of memory"), MemoryError),
        (RuntimeError("CUDA error: out of memory"), MemoryError),
        (RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"), MemoryError),
        (RuntimeError("GET was unable to find an engine to execute this computation"), MemoryError),
        (RuntimeError("CUDA error: an illegal memory access was encountered"), GpuUnusable),
    ],
)
def test_each_way_that_a_gpu_runs_out_of_memory_is_known_and_frees_the_attempt(monkeypatch, error, raised):
    network, held = load_model("bones").networks["coarse"], []
    engine = TorchEngine(network.weights, network.architecture, "cpu")

    def fail(batch):
        held.append(weakref.ref(batch))
        raise type(error)(*error.args)

    monkeypatch.setattr(engine, "_run", fail)
    with pytest.raises(raised) as caught:
        engine(np.zeros((8, 8, 8, 8))[..., ::-1])
    assert (held[0]() is None) == (caught.type is MemoryError)


def test_the_cpu_path_loads_neither_torch_nor_telemetry(tmp_path):
    script = (
        "import sys, shoulderkit; shoulderkit.demo(sys.argv[1], device='cpu');"
        "print([name for name in sys.modules if name.split('.')[0] == 'torch' or 'telemetry' in name])"
    )
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True).strip() == "[]"


def test_a_pipeline_has_one_blas_thread_and_gives_the_others_back():
    def threads():
        return [own["num_threads"] for own in threadpool_info() if own["user_api"] == "blas"]

    def refuse(share, step):
        assert 1 in threads()
        raise Cancelled

    with threadpool_limits(2, "blas"):
        with pytest.raises(Cancelled):
            segment_scan(demo_scan(), progress=refuse)
        assert set(threads()) == {2}


def edit_manifest(**changes):
    def edit(folder):
        (folder / "model.json").write_text(json.dumps(json.loads((folder / "model.json").read_bytes()) | changes))

    return edit


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda folder: (folder / "fine.onnx").write_bytes(b"x"), "checksum"),
        (lambda folder: (folder / "fine.onnx").unlink(), "no fine.onnx"),
        (lambda folder: (folder / "model.json").unlink(), "no model.json"),
        (lambda folder: (folder / "model.json").write_text("{"), "damaged"),
        (edit_manifest(format=2), "newer release"),
        (edit_manifest(task="deltoid"), "is for deltoid"),
    ],
)
def test_a_bad_model_folder_is_refused(tmp_path, damage, cause):
    folder = shutil.copytree(SHIPPED / "bones", tmp_path / "módel")
    assert read_model(folder).identity == load_model("bones").identity
    damage(folder)
    with pytest.raises(RefusedInput, match=cause):
        load_model("bones", folder)
