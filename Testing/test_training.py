import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from dicom_series import write_series
from torch.utils.data import default_collate

import shoulderkit
from shoulderkit.cases import Case
from shoulderkit.cli.main import main
from shoulderkit.commands.demo import demo_scan
from shoulderkit.demo_case import DEMO_CT, DEMO_TRUTH
from shoulderkit.errors import Cancelled, RefusedInput
from shoulderkit.imaging.fingerprint import fingerprint
from shoulderkit.imaging.masks import read_mask
from shoulderkit.imaging.meshing import mask_surface
from shoulderkit.imaging.seg_nrrd import write_segmentation
from shoulderkit.imaging.segmentation import Segment, Segmentation
from shoulderkit.imaging.volume import MIRROR, Grid, Volume
from shoulderkit.networks.cel_unet import CelUNet, Probabilities
from shoulderkit.pipelines.bones.training.examples import BoneExamples
from shoulderkit.pipelines.bones.training.recipes import RECIPES
from shoulderkit.pipelines.mask_evaluation import compare_pairs
from shoulderkit.pipelines.references import noting_scans, scan_of
from shoulderkit.runtime.models import load_model
from shoulderkit.stats.overlap import overlap, surface_distances
from shoulderkit.training import trainer
from shoulderkit.training.subjects import overview, shoulders
from shoulderkit.training.trainer import Schedule, fit


@pytest.fixture(scope="module")
def labelled():
    truth = read_mask(DEMO_TRUTH)
    return demo_scan().volume, {name: truth.padded(name) for name in truth.segments}


def tiny(recipe, subjects):
    architecture = replace(recipe.architecture, widths=(4, 4), edge_widths=recipe.architecture.edge_widths[:1])
    return BoneExamples(replace(recipe, architecture=architecture, patch=24), subjects, [], seed=0)


@pytest.mark.parametrize("recipe", ["compact", "paper"])
def test_a_resumed_run_equals_an_unbroken_one_and_learns(labelled, tmp_path, monkeypatch, recipe):
    monkeypatch.setattr(trainer, "_CHECKPOINT_STEPS", 10)
    examples = tiny(RECIPES[recipe]["fine"], shoulders(*labelled))

    def run(name, stop=2.0, settings="same"):
        def progress(share, step):
            if share > stop:
                raise Cancelled

        torch.manual_seed(0)
        network = CelUNet(examples.recipe.architecture)
        schedule = Schedule(steps=40, batch=3, rate=0.03, decay=0.01)
        fit(network, examples, examples.objective, schedule, tmp_path / name, settings, torch.device("cpu"), progress)
        return network.state_dict()

    unbroken = run("unbroken")
    with pytest.raises(Cancelled):
        run("broken", stop=0.5)
    with pytest.raises(RefusedInput, match="other settings"):
        run("broken", settings="different")
    assert all(torch.equal(values, unbroken[name]) for name, values in run("broken").items())
    network, unseen = CelUNet(examples.recipe.architecture), default_collate([examples(100 + n) for n in range(16)])
    untrained = examples.objective(network, unseen)
    network.load_state_dict(unbroken)
    assert examples.objective(network, unseen) < 0.95 * untrained


def run_with_dropout(checkpoint, stop=2.0, scale=1.0):
    def progress(share, step):
        if share > stop:
            raise Cancelled

    torch.manual_seed(0)
    network = torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.Dropout(), torch.nn.Linear(8, 1))
    example, objective = lambda n: {"x": np.full(4, n, "f")}, lambda net, batch: scale * net(batch["x"]).mean()
    fit(network, example, objective, Schedule(6, 2, 0.1, 0, adam=True), checkpoint, "", torch.device("cpu"), progress)
    return torch.nn.utils.parameters_to_vector(network.parameters())


def test_dropout_resumes_too_and_a_run_that_diverges_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(trainer, "_CHECKPOINT_STEPS", 2)
    with pytest.raises(Cancelled):
        run_with_dropout(tmp_path / "broken", stop=0.4)
    assert torch.equal(run_with_dropout(tmp_path / "broken"), run_with_dropout(tmp_path / "unbroken"))
    with pytest.raises(RefusedInput, match="diverged at step 1"):
        run_with_dropout(tmp_path / "other", scale=np.inf)


def test_training_reads_the_series_that_the_table_names_and_notes_it(tmp_path):
    first, second = (demo_scan().volume[start : start + 8, :, :] for start in (40, 90))
    write_series(first, tmp_path, number=2)
    write_series(second[:6, :, :], tmp_path, number=3)
    with noting_scans() as seen:
        scan = scan_of(Case("one", {"scan": ".", "series": "3"}, tmp_path))
    assert seen == {fingerprint(scan.volume)} and scan.series_number == 3


def test_a_left_shoulder_trains_the_fine_network_as_a_right_one(labelled):
    scan, masks = labelled
    mirrored = {name.replace("right", "left"): Volume(mask.array, MIRROR @ mask.affine) for name, mask in masks.items()}
    recipe = RECIPES["compact"]["fine"]
    right = tiny(recipe, shoulders(scan, masks)).scanned_patch(4)
    left = tiny(recipe, shoulders(Volume(scan.array, MIRROR @ scan.affine), mirrored)).scanned_patch(4)
    assert sum(right.shares.values()).sum() > 100 and np.allclose(left.hounsfield, right.hounsfield, atol=2)
    assert all(np.allclose(left.shares[bone], share, atol=1e-2) for bone, share in right.shares.items())


def test_a_network_grown_by_classes_and_width_gives_the_answers_that_it_gave():
    larger = replace(RECIPES["compact"]["fine"].architecture, widths=(4, 4, 8), edge_widths=(4, 4))
    smaller = replace(larger, classes=larger.classes[:3], unhinted=0, auxiliary=(), widths=(4, 4, 6))
    assert larger.extends(smaller) and not smaller.extends(larger) and not replace(larger, spacing=1).extends(smaller)
    before, after, features = CelUNet(smaller), CelUNet(larger), torch.randn(1, larger.inputs, 8, 8, 8)
    after.grow_from(before)
    old, new = (Probabilities(network).eval()(features).view(1, -1, 8, 8, 8) for network in (before, after))
    assert new.shape[1] == 8 * len(larger.classes) and new[:, 24:].max() < 0.003
    assert torch.allclose(new[:, :24], old, atol=0.005)


def test_an_unlabelled_rib_may_be_any_class_but_one_of_the_shoulders(labelled):
    examples = tiny(RECIPES["compact"]["fine"], shoulders(*labelled))
    batch = default_collate([examples(0)])
    batch["region"][:], batch["unnamed"][:] = 0, True
    batch["region"][:, 0] = 1

    def loss(answer):
        logits = torch.zeros(1, len(examples.classes) + 1, 8, 12, 12, 12)
        logits[:, examples.classes.index(answer) + 1] = 12
        return examples.objective(lambda _: (logits.flatten(1, 2), None), batch).item()

    assert max(loss("other_bone"), loss("contrast")) < 0.05 < 3 < min(loss("scapula"), loss("metal"))


def test_mirrored_coarse_examples_swap_their_sides(labelled):
    recipe = RECIPES["compact"]["coarse"]
    examples = BoneExamples(recipe, [overview(*labelled, recipe.architecture.classes, 2.0)], [], seed=0)
    seen = set()
    for number in range(12):
        region = examples.scanned_patch(number).shares
        for side in ("right", "left"):
            humerus, scapula = region[f"humerus_{side}"], region[f"scapula_{side}"]
            if min(humerus.sum(), scapula.sum()) > 3000:
                assert (np.nonzero(humerus)[2].mean() < np.nonzero(scapula)[2].mean()) == (side == "right")
                seen.add(side)
    assert seen == {"left", "right"}


def test_torchrun_trains_a_sites_own_table_into_a_model_that_segments(tmp_path):
    (tmp_path / "cases.csv").write_text(f"case,scan,mask\ndemo,{DEMO_CT},{DEMO_TRUTH}\n")
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    command = ["train", "bones", tmp_path / "cases.csv", "-o", tmp_path / "model", "--network=fine", "--steps=2"]
    start = shutil.copytree(load_model("bones").folder, tmp_path / "start")
    manifest = json.loads((start / "model.json").read_bytes())
    manifest["networks"]["fine"]["limits"]["island_probability"] = 0.75
    first, second, *_ = ranges = manifest["networks"]["fine"]["ranges"]
    ranges[first], ranges[second] = [-2.5, 3.5], [0, 1]
    (start / "model.json").write_text(json.dumps(manifest))
    command += ["--model", start, "--rate=1e-4", "--device=cpu"]
    subprocess.run([*launcher, "-m", "shoulderkit", *command], check=True)
    ours, shipped = load_model("bones", tmp_path / "model"), load_model("bones")
    assert ours.networks["fine"].sha256 != shipped.networks["fine"].sha256
    assert ours.networks["fine"].limits == shipped.networks["fine"].limits | {"island_probability": 0.75}
    assert ours.networks["coarse"].sha256 == shipped.networks["coarse"].sha256
    assert ours.networks["coarse"].ranges == shipped.networks["coarse"].ranges
    assert ours.networks["fine"].ranges[first] == (-2.5, 3.5) and ours.networks["fine"].ranges[second][1] > 2
    result = shoulderkit.segment(DEMO_CT, tmp_path / "out", model=tmp_path / "model", report=False)
    assert result.models["bones"] == ours.identity
    assert (
        overlap(result.segmentation.segments["scapula_right"], read_mask(DEMO_TRUTH).segments["scapula_right"])["dice"]
        > 0.9
    )


def test_evaluate_scores_the_model_beside_another_tool(tmp_path, capsys):
    truth = read_mask(DEMO_TRUTH)
    shifted = {"scapula_right": Segment.cropped(np.roll(truth.full("scapula_right"), 2, axis=1))}
    write_segmentation(Segmentation(truth.grid, shifted), tmp_path / "other.seg.nrrd")
    rows = ["case,scan,mask,Other Tool,split", f"a,{DEMO_CT},{DEMO_TRUTH},other.seg.nrrd,test", "b,x,y,z,train"]
    (tmp_path / "cases.csv").write_text("\n".join(rows))
    assert main(["evaluate", "bones", str(tmp_path / "cases.csv"), "-o", str(tmp_path), "--compare", "other tool"]) == 0
    found = json.loads((tmp_path / "evaluation.json").read_bytes())
    assert found["summary"]["shoulderkit"]["scapula"]["dice"]["median"] > 0.93
    assert found["summary"]["other_tool"]["humerus"]["dice"]["median"] == 0
    assert found["comparison"]["scapula"]["dice"]["mean_difference"] > 0.1
    assert found["comparison"]["scapula"]["mean_distance"]["mean_difference"] < -0.3
    assert "too few patients" in capsys.readouterr().out


def test_overlap_of_a_shifted_cube():
    cube = np.zeros((14, 14, 30), bool)
    cube[2:12, 2:12, 2:12] = True
    scores = [overlap(Segment.cropped(np.roll(cube, shift, axis=2)), Segment.cropped(cube)) for shift in (1, 15)]
    assert scores[0] == pytest.approx({"dice": 0.9, "jaccard": 9 / 11, "precision": 0.9, "recall": 0.9})
    assert scores[1]["dice"] == 0


def test_surface_distance_of_spheres():
    grid = Grid.upright((110,) * 3, 0.5, (0, 0, 0))
    points = grid.to_lps(np.indices(grid.shape).reshape(3, -1).T).reshape(*grid.shape, 3)

    def sphere(radius, shift=0):
        return mask_surface(Volume(np.linalg.norm(points - [shift, 0, 0], axis=-1) < radius, grid.affine))

    assert surface_distances(sphere(25), sphere(24))["mean_distance"] == pytest.approx(1, abs=0.02)
    assert surface_distances(sphere(24, shift=1), sphere(24))["mean_distance"] == pytest.approx(0.5, abs=0.02)


def test_the_paired_test_on_darwins_maize():
    found = compare_pairs(np.array([6, 8, 14, 16, 23, 24, 28, 29, 41, -48, 49, 56, 60, -67, 75.0]))
    assert found["p"] == pytest.approx(2 * 0.02063, abs=1e-5)
    assert found["interval"][0] < found["mean_difference"] < found["interval"][1]
    assert compare_pairs(np.full(8, 0.1))["interval"] is None
