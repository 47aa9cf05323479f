import json
from dataclasses import replace

import numpy as np
import pytest
import torch

import shoulderkit
from shoulderkit.cases import read_cases
from shoulderkit.demo_case import DEMO_CT
from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.fingerprint import fingerprint
from shoulderkit.imaging.masks import on_grid, read_mask
from shoulderkit.imaging.read import read_scan, write_volume
from shoulderkit.imaging.resample import resample
from shoulderkit.imaging.scan import Scan
from shoulderkit.imaging.seg_nrrd import write_segmentation
from shoulderkit.imaging.segmentation import Segmentation
from shoulderkit.imaging.volume import MIRROR, Grid, Volume
from shoulderkit.networks.architecture import SwinConfig
from shoulderkit.networks.catalogue import build
from shoulderkit.networks.swin import SwinNetwork
from shoulderkit.networks.weights import export_weights, load_network
from shoulderkit.pipelines.cuff import cuff_scan
from shoulderkit.pipelines.deltoid import deltoid_scan
from shoulderkit.pipelines.deltoid.training.examples import MuscleExamples
from shoulderkit.pipelines.deltoid.training.prepare import scanned_shoulders
from shoulderkit.pipelines.deltoid.training.recipes import RECIPES
from shoulderkit.pipelines.muscles.outline import muscles_of
from shoulderkit.pipelines.muscles.predict import find_muscles
from shoulderkit.pipelines.options import Options
from shoulderkit.runtime.models import load_model, write_model
from shoulderkit.simulation.muscle import streaks
from shoulderkit.simulation.muscle_disease import Tissue, distances_from, waste
from shoulderkit.stats.overlap import overlap
from shoulderkit.structures import BONES, CUFF, MUSCLES

CT, TRUTH = DEMO_CT.with_name("deltoid_ct.nii.gz"), DEMO_CT.with_name("deltoid_truth.seg.nrrd")
SMALL_SWIN = SwinConfig(("deltoid",), 6.0, feature_size=12, size=64)


@pytest.fixture(scope="module")
def case():
    scan, truth = read_scan(CT), read_mask(TRUTH)
    bones = truth.only([f"{bone}_right" for bone in BONES])
    return scan, bones, truth, find_muscles(scan, bones, load_model("deltoid"), "cpu").segmentation


@pytest.fixture(scope="module")
def deltoid_model(tmp_path_factory):
    """A model folder as version 0.4.0 wrote one: the shipped network, with the deltoid as its only class."""
    shipped, folder = load_model("deltoid").networks["muscle"], tmp_path_factory.mktemp("model")
    design = replace(shipped.architecture, classes=("deltoid",), auxiliary=())
    weights, network = load_network(shipped.weights, shipped.architecture).state_dict(), build(design)
    network.load_state_dict({k: v[: 2 * design.fold**3] if "head" in k else v for k, v in weights.items()})
    write_model(folder, "deltoid", "1", {"muscle": (design, export_weights(network, design))}, "")
    manifest = json.loads((folder / "model.json").read_bytes())
    for key in ("unhinted", "auxiliary", "unlearnt"):
        del manifest["networks"]["muscle"]["architecture"][key]
    (folder / "model.json").write_text(json.dumps(manifest))
    return folder


@pytest.fixture
def table(tmp_path):
    (tmp_path / "cases.csv").write_text(f"case,scan,mask,bones\none,{CT},{TRUTH},{TRUTH}\n", encoding="utf-8")
    return tmp_path / "cases.csv"


def dices(predicted, truth, side="right"):
    return {m: overlap(predicted.segments.get(f"{m}_{side}"), truth.segments[f"{m}_right"])["dice"] for m in MUSCLES}


def with_mask(table, mask):
    write_segmentation(mask, table.with_name("mask.seg.nrrd"))
    table.write_text(f"case,scan,mask,bones\none,{CT},mask.seg.nrrd,{TRUTH}\n", encoding="utf-8")
    return table


def test_each_muscle_is_found_and_takes_nothing_from_another_segment(case):
    _, bones, truth, found = case
    assert min(dices(found, truth).values()) > 0.88
    assert all(found.segments[name] is bone for name, bone in bones.segments.items())
    others = sum(found.full(name).astype(np.uint8) for name in found.segments)
    assert all(others[found.full(f"{muscle}_right")].max() == 1 for muscle in MUSCLES)


def test_a_mirrored_patient_has_the_same_muscles_on_the_left(case):
    scan, bones, _, found = case
    mirrored = Scan(Volume(scan.volume.array, MIRROR @ scan.volume.affine))
    named = {name.replace("right", "left"): own for name, own in bones.segments.items()}
    other = find_muscles(mirrored, Segmentation(mirrored.volume.grid, named), load_model("deltoid"), "cpu")
    assert not any(name.endswith("right") for name in other.segmentation.segments)
    assert min(dices(other.segmentation, found, "left").values()) > 0.999


def test_other_axes_and_thicker_slices_give_the_same_volumes(case):
    scan, bones, _, found = case
    upright = Grid.covering(scan.volume.grid.corners(), (3.0, 1.4, 1.4))
    grid = Grid(upright.shape[::-1], upright.affine[:, [2, 1, 0, 3]])[::-1, :, ::-1]
    thick = Scan(Volume(resample(scan.volume, grid, outside=-1000), grid.affine))
    there = Segmentation(grid, {name: on_grid(bones, name, grid) for name in bones.segments})
    other = find_muscles(thick, there, load_model("deltoid"), "cpu").segmentation
    for name in (f"{muscle}_right" for muscle in MUSCLES):
        assert other.millilitres(name) == pytest.approx(found.millilitres(name), rel=0.03), name


def test_the_cuff_is_measured_from_a_scan_and_its_bones(case):
    scan, bones, truth, _ = case
    predicted, true = (cuff_scan(scan, mask).shoulders["right"] for mask in (bones, truth))
    for muscle in CUFF:
        for kind, leeway in (("volume", {"rel": 0.1}), ("area", {"rel": 0.15}), ("fatty_infiltration", {"abs": 3})):
            name = f"{muscle}_{kind}"
            assert predicted.measurements[name].value == pytest.approx(true.measurements[name].value, **leeway), name
    assert [predicted.grades[f"{muscle}_goutallier"].value for muscle in CUFF] == ["3-4", "0-2", "0-2"]


def test_a_model_of_the_deltoid_alone_measures_it_and_refuses_the_cuff(case, deltoid_model):
    scan, bones, *_ = case
    result = deltoid_scan(scan, bones, Options(model=deltoid_model), complete=True)
    assert set(result.segmentation.segments) == {*bones.segments, "deltoid_right"}
    assert overlap(result.segmentation.segments["deltoid_right"], case[2].segments["deltoid_right"])["recall"] > 0.85
    with pytest.raises(RefusedInput, match="cannot outline the supraspinatus"):
        cuff_scan(scan, bones, Options(model=deltoid_model))


def test_a_model_grown_without_cuff_masks_outlines_no_cuff(case, deltoid_model, table, tmp_path):
    table = with_mask(table, case[2].only(["deltoid_right"]))
    model = shoulderkit.train("deltoid", table, tmp_path / "out", model=deltoid_model, steps=1, rate=1e-5, device="cpu")
    assert muscles_of(load_model("deltoid", model.folder).networks["muscle"]) == ["deltoid"]
    assert set(find_muscles(*case[:2], model, "cpu").segmentation.segments) == {*case[1].segments, "deltoid_right"}


def test_muscles_that_a_training_mask_leaves_out_are_filled_in(case, table):
    (row,) = read_cases(with_mask(table, case[2].only(["supraspinatus_right"])), ("scan",))
    (shoulder,) = scanned_shoulders(row, load_model("deltoid").networks["muscle"], "cpu")
    assert shoulder.millilitres == pytest.approx(sum(case[2].millilitres(f"{m}_right") for m in MUSCLES), rel=0.1)


def test_a_class_whose_place_is_unknown_costs_nothing_in_the_background():
    def loss(winner, known):
        logits = torch.zeros(1, 3, 2, 2, 2)
        logits[:, winner] = 20
        region = torch.tensor([[[1.0] * 4, [0.0] * 4, [0.0] * 4]])
        batch = {"input": logits, "region": region, "blocks": torch.arange(4)[None], "known": torch.tensor([known])}
        return MuscleExamples.objective(lambda features: (features, None), batch)

    assert loss(2, [False, True, False]) < 1e-3 and loss(2, [False, True, True]) > 1 < loss(1, [False, True, False])


def test_a_torn_muscle_leaves_fat_or_fluid_by_the_head_and_stays_on_its_bone():
    grid = Grid.upright((24, 24, 90), 1.5, (60, 0, 0))
    muscle, bone = np.zeros((2, *grid.shape), np.float32)
    muscle[4:18, 4:20], bone[:4] = 1, 1
    for seed in range(4):
        tissue = Tissue(grid, 150 * muscle + 900 * bone - 100, -100)
        lost = waste(tissue, muscle, bone, distances_from(np.zeros(3), grid), np.random.default_rng(seed))
        assert lost[6:18, 4:20, :12].min() == 1 and tissue.hounsfield[6:18, 4:20, :12].max() <= 10.1
        assert lost[5, 12, 70] == 0 and tissue.hounsfield[5, 12, 70] == 50


def test_without_a_humerus_there_is_no_deltoid(case):
    scan, bones, *_ = case
    alone = Segmentation(bones.grid, {"scapula_right": bones.segments["scapula_right"]})
    assert list(find_muscles(scan, alone, load_model("deltoid"), "cpu").segmentation.segments) == ["scapula_right"]


@pytest.mark.parametrize("share, width", [(0.05, 0.5), (0.2, 1.5), (0.4, 4.0)])
def test_streaks_hold_the_fat_that_was_asked_for(share, width):
    grid = Grid.upright((60, 120, 120), (11.0, 0.8, 0.8), (0, 0, 0))
    assert streaks(grid, share, width, np.random.default_rng(0)).mean() == pytest.approx(share, abs=0.02)


def test_a_fingerprint_ignores_storage_and_tells_scans_apart(case):
    volume = case[0].volume
    stored = Volume(volume.array.T[::-1].astype(np.float32), volume.affine)
    assert fingerprint(stored) == fingerprint(volume) != fingerprint(read_scan(DEMO_CT).volume)


def test_fine_tuning_keeps_the_skill_and_records_the_scan(case, table, tmp_path):
    model = shoulderkit.train("cuff", table, tmp_path / "model", steps=2, rate=1e-4, device="cpu")
    assert model.trained_on == load_model("deltoid").trained_on | {fingerprint(case[0].volume)}
    with pytest.raises(RefusedInput, match="1 of 1 cases were set aside"):
        shoulderkit.evaluate("cuff", table, tmp_path / "scores", model=model.folder, device="cpu")
    write_volume(Volume(case[0].volume.array + 1, case[0].volume.affine), tmp_path / "unseen.nii")
    table.write_text(table.read_text(encoding="utf-8").replace(str(CT), "unseen.nii"), encoding="utf-8")
    shoulderkit.evaluate("deltoid", table, tmp_path / "scores", model=model.folder, device="cpu")
    scores = json.loads((tmp_path / "scores" / "evaluation.json").read_text())
    assert all(scores["summary"]["shoulderkit"][muscle]["dice"]["median"] > 0.86 for muscle in MUSCLES)


def test_a_swin_trains_from_a_checkpoint_and_runs_as_a_model_folder(case, table, tmp_path, monkeypatch):
    monkeypatch.setitem(
        RECIPES, "paper", {"muscle": replace(RECIPES["paper"]["muscle"], architecture=SMALL_SWIN, batch=1)}
    )
    torch.manual_seed(1)
    given = SwinNetwork(SMALL_SWIN)
    given.out.conv.conv.bias.data = torch.tensor([-20.0, 20.0])  # everything is deltoid, which only these weights say
    torch.save(given.state_dict(), tmp_path / "given.pt")
    model = shoulderkit.train(
        "deltoid", table, tmp_path / "model", recipe="paper", pretrained=tmp_path / "given.pt", steps=1, device="cpu"
    )
    assert model.networks["muscle"].architecture == SMALL_SWIN
    assert find_muscles(*case[:2], model, "cpu").segmentation.millilitres("deltoid_right") > 5000


def test_the_self_supervised_encoder_loads_and_other_files_are_refused(tmp_path):
    source, target = SwinNetwork(SMALL_SWIN), SwinNetwork(SMALL_SWIN)
    encoder = {f"module.{k.replace('mlp.linear', 'mlp.fc')}": v for k, v in source.swinViT.state_dict().items()}
    torch.save({"state_dict": encoder}, tmp_path / "encoder.pt")
    target.start_from(tmp_path / "encoder.pt")
    assert all(torch.equal(v, source.swinViT.state_dict()[k]) for k, v in target.swinViT.state_dict().items())
    with pytest.raises(RefusedInput, match="feature size"):
        SwinNetwork(replace(SMALL_SWIN, feature_size=24)).start_from(tmp_path / "encoder.pt")
    with pytest.raises(RefusedInput, match="cannot be read"):
        target.start_from(CT)
