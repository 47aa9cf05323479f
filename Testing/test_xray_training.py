import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from radiographs import DEMO, DEMO_POINTS, demo_pixels, radiograph, shoulder_of, values

import shoulderkit
from shoulderkit.cases import Case
from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.radiograph.files import read_radiograph
from shoulderkit.networks.catalogue import build
from shoulderkit.networks.radiograph_design import POINTS
from shoulderkit.networks.weights import export_weights, load_network
from shoulderkit.pipelines.options import Options
from shoulderkit.pipelines.xray.measure import xray_scan
from shoulderkit.pipelines.xray.training.examples import Examples
from shoulderkit.pipelines.xray.training.prepare import film_of
from shoulderkit.runtime.models import load_model, write_model
from shoulderkit.tables import write_table

CELLS = {name: "{} {}".format(*point) for name, point in DEMO_POINTS.items()}


@pytest.mark.parametrize("mirrored", [False, True])
def test_an_example_carries_its_landmarks_with_its_pixels(mirrored, tmp_path):
    rows, columns = np.indices((1920, 1920))
    points = {name: 3 * np.array(point) for name, point in DEMO_POINTS.items()}
    if mirrored:
        points = {name: np.array([1919 - x, y]) for name, (x, y) in points.items()}
    x, y = points["humeral_head_center"]
    Image.fromarray((255 * np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / 2000)).astype(np.uint8)).save(
        tmp_path / "a.png"
    )
    film = film_of(
        Case("a", {"scan": "a.png"} | {name: "{} {}".format(*own) for name, own in points.items()}, tmp_path)
    )
    assert film.mirrored == mirrored
    examples, errors = Examples([film], [], 160, seed=0), []
    for example in map(examples, range(40)):
        if example["close"]:
            brightest = np.median(np.argwhere(example["crop"][0] >= example["crop"][0].max() - 0.05), axis=0)[::-1]
            errors.append(np.abs(brightest - example["points"][POINTS.index("humeral_head_center")]).max())
            assert example["points"][POINTS.index("acromion_lateral"), 0] > example["points"][0, 0]
    assert len(errors) > 15
    assert np.median(errors) < 1


def test_an_example_says_which_landmarks_lie_beyond_its_film(tmp_path):
    Image.fromarray(demo_pixels()[:, : round(DEMO_POINTS["humerus_lateral"][0]) - 25]).save(tmp_path / "a.png")
    examples = Examples([film_of(Case("a", {"scan": "a.png"} | CELLS, tmp_path))], [], 160, seed=0)
    edges = np.median([own["obstacles"][:, 0] for own in map(examples, range(30)) if own["close"]], axis=0)
    assert edges[POINTS.index("humerus_lateral")] == 1 and edges[POINTS.index("glenoid_superior")] < 0.01


def test_a_stored_model_without_the_later_outputs_is_checked_by_the_shipped_one(tmp_path):
    shipped = load_model("xray").networks["reader"]
    weights = load_network(shipped.weights, shipped.architecture).state_dict()
    network = build(design := replace(shipped.architecture, stretch=False, extended=False))
    network.load_state_dict(
        {name: weights[name][tuple(map(slice, own.shape))] for name, own in network.state_dict().items()}
    )
    write_model(tmp_path, "xray", "1", {"reader": (design, export_weights(network, design))}, "")
    options, shuttered = Options(model=tmp_path), demo_pixels().copy()
    whole = xray_scan(radiograph(demo_pixels()), options=options)
    assert values(shoulder_of(whole)) == pytest.approx(values(shoulder_of(xray_scan(whole.scan))), abs=0.3)
    assert "xray_checks" in whole.models
    shuttered[:, round(DEMO_POINTS["acromion_lateral"][0]) - 15 :] = 0
    assert (
        "cut off" in shoulder_of(xray_scan(radiograph(shuttered), options=options)).missing["critical_shoulder_angle"]
    )


def test_a_site_trains_on_its_own_landmarks(tmp_path):
    rows = [["labelled", DEMO, *CELLS.values()], ["unlabelled", DEMO]]
    write_table(tmp_path / "cases.csv", ["case", "scan", *CELLS], rows)
    model = shoulderkit.train("xray", tmp_path / "cases.csv", tmp_path / "model", steps=2, rate=1e-4)
    assert "Case unlabelled was left out" in model.left_out[0]
    assert "unlabelled" not in model.card.read_text(encoding="utf-8")
    scan = read_radiograph(DEMO)
    before, after = xray_scan(scan), xray_scan(scan, options=Options(model=model.folder))
    assert before.models != after.models
    assert values(shoulder_of(after)) == pytest.approx(values(shoulder_of(before)), abs=3)


def test_evaluation_against_repeated_readings(tmp_path):
    lines, angles = ["Case;Scan;CSA 1;CSA 2;Acromion index;Other CSA"], []
    for number, width in enumerate((560, 640, 720, 800)):
        Image.fromarray(demo_pixels()).resize((width, 640)).save(tmp_path / f"{number}.png")
        angles.append(values(shoulder_of(xray_scan(read_radiograph(tmp_path / f"{number}.png"))))[0])
        lines.append(
            f"{number};{number}.png;{angles[-1] + 1:.2f}°;{angles[-1] + 3:.2f};0,7;{angles[-1] + 7:.2f}".replace(
                ".", ","
            ).replace(",png", ".png")
        )
    Image.new("L", (300, 300)).save(tmp_path / "blank.png")
    lines += [f"0;0.png;{angles[0] + 2:.2f}", "<b>;blank.png;30"]
    (tmp_path / "readings.csv").write_text("\n".join(lines), encoding="utf-8")
    printed = str(shoulderkit.evaluate("xray", tmp_path / "readings.csv", tmp_path / "out", compare="Other"))
    found = json.loads((tmp_path / "out" / "evaluation.json").read_text())
    ours, theirs = (found["agreement"][tool]["critical_shoulder_angle"] for tool in ("shoulderkit", "other"))
    assert (ours["n"], ours["bias"], ours["rmse"], theirs["bias"]) == pytest.approx((4, -2, 2, 5))
    assert ours["icc"]["ICC(2,1)"]["value"] < ours["icc"]["ICC(3,1)"]["value"]
    assert found["reader"]["critical_shoulder_angle"]["sd"] == pytest.approx(np.sqrt(8 / 5))
    assert len(found["rows"][0]["readings"]) == 3
    assert list(found["refused"]) == ["<b>"]
    assert "ICC(2,1)" in printed
    page = (tmp_path / "out" / "evaluation.html").read_text(encoding="utf-8")
    assert page.count("image/svg+xml") == 2
    assert "<b>" not in page
    write_table(tmp_path / "none.csv", ["case", "scan"], [["a", DEMO]])
    with pytest.raises(RefusedInput, match="no readings"):
        shoulderkit.evaluate("xray", tmp_path / "none.csv", tmp_path / "out")
    assert not list((tmp_path / "out").iterdir())
