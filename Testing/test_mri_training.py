from dataclasses import replace

import numpy as np
import pytest
import torch
from monai.metrics.regression import compute_ms_ssim
from scipy.spatial.transform import Rotation

import shoulderkit
from shoulderkit.demo_case import DEMO_CT
from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.masks import read_mask
from shoulderkit.imaging.read import read_scan, write_volume
from shoulderkit.imaging.seg_nrrd import write_segmentation
from shoulderkit.imaging.segmentation import Segmentation
from shoulderkit.imaging.volume import Grid, Volume, apply_affine
from shoulderkit.networks.catalogue import build
from shoulderkit.pipelines.mri.grids import interpolated
from shoulderkit.pipelines.mri.training.examples import MriExamples
from shoulderkit.pipelines.mri.training.losses import image_loss, ms_ssim
from shoulderkit.pipelines.mri.training.pairs import register
from shoulderkit.pipelines.mri.training.recipes import RECIPES
from shoulderkit.pipelines.mri.training.sources import Sources
from shoulderkit.runtime.models import load_model
from shoulderkit.simulation.fields import Noise
from shoulderkit.simulation.mri_patient import TISSUES
from shoulderkit.simulation.mri_scanner import MriProtocol, acquire_mri, signal

MRI, TRUTH = DEMO_CT.with_name("mri.nii.gz"), DEMO_CT.with_name("mri_truth.seg.nrrd")
MOVE = np.eye(4)
MOVE[:3, :3] = Rotation.from_rotvec([0.03, -0.02, 0.05]).as_matrix()


@pytest.fixture(scope="module")
def image():
    image = interpolated(read_scan(MRI, "MR"))
    centre = image.grid.corners().mean(axis=0)
    MOVE[:3, 3] = centre - MOVE[:3, :3] @ centre + [3, -4, 2]
    return image


@pytest.fixture(scope="module")
def sources():
    sources, truth = Sources(), read_mask(DEMO_CT.with_name("deltoid_truth.seg.nrrd"))
    masks = {name: truth.padded(name) for name in truth.segments}
    assert sources.add_ct(read_scan(DEMO_CT.with_name("deltoid_ct.nii.gz")).volume, masks, np.random.default_rng(0))
    return sources


def test_ms_ssim_agrees_with_monai_and_the_loss_grows_with_the_error():
    torch.manual_seed(0)
    truth = torch.nn.functional.avg_pool2d(torch.rand(1, 1, 200, 200), 5, 1)[..., :192, :192]
    noisy = [truth + amount * torch.randn_like(truth) for amount in (0, 0.02, 0.1)]
    assert ms_ssim(noisy[2], truth).item() == pytest.approx(compute_ms_ssim(noisy[2], truth, 2).item(), abs=0.02)
    losses = [image_loss(own, truth).item() for own in noisy]
    assert losses[0] == pytest.approx(0, abs=1e-4)
    assert losses == sorted(set(losses))


@pytest.mark.parametrize(("recipe", "reach"), [("paper", 0), ("paper-neighbours", 4)])
def test_the_papers_network_sees_only_its_slices(recipe, reach):
    design = RECIPES[recipe]["resolver"].architecture
    features = torch.randn(1, design.inputs, 13, 16, 16, requires_grad=True)
    build(design).eval()(features)[0][:, :, 6].sum().backward()
    assert features.grad.abs().sum(dim=(0, 1, 3, 4)).nonzero().ravel().tolist() == list(range(6 - reach, 7 + reach))


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_thick_slices_stay_where_the_anatomy_is(axis):
    grid = Grid.upright((48,) * 3, 1.0, (5, -20, 300))
    ball = np.linalg.norm(np.moveaxis(np.indices(grid.shape), 0, -1) - [20, 26, 23], axis=-1) < 9
    scan = acquire_mri(
        Volume(ball.astype(np.float32), grid.affine), MriProtocol(axis=axis, noise=0), np.random.default_rng(3)
    )
    assert scan.grid.spacing[axis] == pytest.approx(3.5)
    weights = scan.array * (scan.array > 0.15)
    centre = np.average(np.argwhere(weights), axis=0, weights=weights[weights > 0])
    assert np.allclose(scan.grid.to_lps(centre), grid.to_lps([20, 26, 23]), atol=0.4)


def test_fat_is_bright_unless_it_is_suppressed():
    grid = Grid.upright((8,) * 3, 1.0, (0, 0, 0))

    def level(tissue, sequence):
        shares = np.broadcast_to(np.float32(np.array(TISSUES) == tissue), (*grid.shape, len(TISSUES)))
        return np.median(
            [signal(shares, grid, MriProtocol(sequence), np.random.default_rng(n)).mean() for n in range(9)]
        )

    assert level("cortex", "t1") < level("muscle", "t1") < level("fat", "t1")
    assert level("fat", "pd_fs") < level("muscle", "pd_fs") < level("fluid", "pd_fs")


@pytest.mark.parametrize(("recipe", "name"), [("compact", "locator"), ("compact", "resolver"), ("paper", "resolver")])
def test_simulated_examples_depend_on_their_number_alone_and_reach_every_weight(sources, recipe, name):
    plan = replace(RECIPES[recipe][name], patch=32)
    examples = MriExamples(plan, sources, 1)
    example, again = examples(5), MriExamples(plan, sources, 1)(5)
    assert all(np.array_equal(example[key], again[key]) for key in example)
    assert not np.array_equal(example["input"], examples(6)["input"])
    network = build(plan.architecture)
    examples.objective(network, {key: torch.tensor(np.array([values])) for key, values in example.items()}).backward()
    assert all(weight.grad is not None and weight.grad.isfinite().all() for weight in network.parameters())


def test_a_moved_series_of_another_contrast_is_registered(image):
    top = np.percentile(image.array, 70)
    other = Volume(np.abs(image.array - top).astype(np.float32) + 1, MOVE @ image.affine)
    corners = image.grid[30:-30, 30:-30, 30:-30].corners()
    assert np.abs(apply_affine(corners, register(other, image) @ MOVE) - corners).max() < 0.6
    unrelated = Volume(np.exp(Noise(np.random.default_rng(0), 8).on(image.grid)), image.affine)
    with pytest.raises(RefusedInput, match="cannot be registered"):
        register(unrelated, image)


def test_a_site_trains_and_evaluates_on_its_own_pairs(image, tmp_path):
    truth = read_mask(TRUTH)
    write_volume(Volume(image.array, MOVE @ image.affine), tmp_path / "thin.nii")
    scapula = {"scapula_right": truth.segments["scapula_right"]}
    write_segmentation(Segmentation(truth.grid.transformed(MOVE), scapula), tmp_path / "thin.seg.nrrd")
    (tmp_path / "cases.csv").write_text(f"case,scan,thin,mask\none,{MRI},thin.nii,thin.seg.nrrd\n", encoding="utf-8")
    model = shoulderkit.train("mri", tmp_path / "cases.csv", tmp_path / "model", network="resolver", steps=2, rate=1e-5)
    shipped = load_model("mri").networks
    assert model.networks["locator"].sha256 == shipped["locator"].sha256
    assert model.networks["resolver"].sha256 != shipped["resolver"].sha256
    assert "1 of them with a 3D series" in model.card.read_text(encoding="utf-8")
    with pytest.raises(RefusedInput, match="1 of 1 cases were set aside"):
        shoulderkit.evaluate("mri", tmp_path / "cases.csv", tmp_path / "scores", model=model.folder)
    learnt = read_scan(MRI, "MR").volume
    write_volume(Volume(learnt.array + 1, learnt.affine), tmp_path / "unseen.nii")
    (tmp_path / "cases.csv").write_text("case,scan,thin,mask\none,unseen.nii,thin.nii,thin.seg.nrrd\n")
    evaluation = shoulderkit.evaluate("mri", tmp_path / "cases.csv", tmp_path / "scores", model=model.folder)
    assert evaluation.error_summary["scapula_mpts"]["mean"] < 0.9
    assert "glenoid_width" in str(evaluation)
