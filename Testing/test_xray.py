import json
import subprocess
import sys

import nibabel
import nrrd
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from PIL import Image, ImageDraw
from radiographs import (
    ANGLES,
    DEMO,
    DEMO_MM,
    DEMO_POINTS,
    WORKED,
    demo_pixels,
    drawn_masks,
    placing,
    radiograph,
    shoulder_of,
    values,
    write_dicom,
)

import shoulderkit
from shoulderkit.cli.main import main
from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.radiograph.files import read_radiograph
from shoulderkit.imaging.radiograph.masks import read_radiograph_mask
from shoulderkit.imaging.read import write_volume
from shoulderkit.imaging.segmentation import Segment, Segmentation
from shoulderkit.pipelines.options import Options
from shoulderkit.pipelines.xray.angles import measure
from shoulderkit.pipelines.xray.definitions import (
    FLOOR,
    MAGNIFIED,
    ROTATED,
    STRETCHED,
    VIEW_UNKNOWN,
    VOCABULARY,
)
from shoulderkit.pipelines.xray.measure import xray_scan
from shoulderkit.pipelines.xray.training.exposure import develop, with_implant
from shoulderkit.pipelines.xray.training.projection import AnatomyLibrary, VirtualPatient
from shoulderkit.pipelines.xray.training.sources import add_demo
from shoulderkit.report.rows import rows

ALIKE = [1.0, 2.0, 0.02]


@pytest.fixture(scope="module")
def plain():
    return xray_scan(read_radiograph(DEMO))


@pytest.fixture(scope="module")
def library():
    add_demo(library := AnatomyLibrary())
    return library


def assert_alike(result, expected, within=ALIKE):
    assert (np.abs(np.subtract(values(shoulder_of(result)), expected)) <= within).all(), values(shoulder_of(result))


def test_the_demo_is_read_as_it_was_made(plain):
    truth = measure({name: np.array(point) for name, point in DEMO_POINTS.items()}, np.ones(2))
    assert_alike(plain, values(truth), [2.5, 6, 0.04])
    assert list(plain.shoulders) == ["unknown"]
    assert list(plain.segmentation.segments) == ["humerus", "glenoid", "acromion"]
    assert not shoulder_of(plain).flags
    assert tuple(shoulder_of(plain).grades) == ("critical_shoulder_angle", "acromion_index")


def _turned_by_exif(path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.open(DEMO).rotate(90).save(path, "JPEG", quality=95, exif=exif)


def _framed(path):
    page = Image.new("RGB", (1500, 900), "white")
    page.paste(Image.open(DEMO), (700, 100))
    ImageDraw.Draw(page).text((1180, 150), "L", "yellow", font_size=70)
    page.save(path, "PNG")


def _marked_beyond_twelve_bits(path):
    pixels = demo_pixels().astype(np.uint16) * 16
    pixels[170:200, 450:470] = 65535
    Image.fromarray(pixels).save(path, "TIFF")


def _squeezed():
    return np.asarray(Image.open(DEMO).resize((640, 400), Image.Resampling.LANCZOS))


FILES = {
    "mirrored.png": lambda path: Image.fromarray(demo_pixels()[:, ::-1]).save(path),
    "negative.png": lambda path: Image.fromarray(255 - demo_pixels()).save(path),
    "épaule 16 bit.png": lambda path: Image.fromarray(demo_pixels().astype(np.uint16) * 257).save(path),
    "palette.png": lambda path: Image.open(DEMO).convert("RGB").quantize(256, Image.Quantize.MEDIANCUT).save(path),
    "small.jpg": lambda path: Image.open(DEMO).resize((350, 350)).save(path, quality=90),
    "large.tif": lambda path: Image.open(DEMO).resize((2000, 2000)).save(path),
    "tilted.png": lambda path: Image.open(DEMO).rotate(10, Image.Resampling.BICUBIC).save(path),
    "on its side.png": lambda path: Image.open(DEMO).rotate(90).save(path),
    "oblong.tif": lambda path: Image.fromarray(_squeezed()).save(path, dpi=(160, 100)),
    "exif": _turned_by_exif,
    "framed.png": _framed,
    "marked.tiff": _marked_beyond_twelve_bits,
    "monochrome1": lambda path: write_dicom(path, 65535 - demo_pixels().astype(np.uint16) * 200, "MONOCHROME1"),
    "oblong.dcm": lambda path: write_dicom(path, _squeezed(), ImagerPixelSpacing=[0.56, 0.35]),
    "colour.dcm": lambda path: write_dicom(path, np.dstack([demo_pixels()] * 3), "RGB", Modality="OT"),
    "slicer.nrrd": lambda path: write_volume(read_radiograph(DEMO).volume, path),
}


@pytest.mark.parametrize("name", FILES)
def test_every_file_gives_the_same_angles(name, plain, tmp_path):
    FILES[name](tmp_path / name)
    result = xray_scan(read_radiograph(tmp_path / name))
    exact = name in ("mirrored.png", "negative.png", "slicer.nrrd")
    assert_alike(result, values(shoulder_of(plain)), [0.2, 0.4, 0.004] if exact else ALIKE)
    assert bool(result.notes) == (name == "negative.png")


def test_the_header_gives_the_side_and_the_distance_and_nothing_of_the_patient(tmp_path, capsys):
    (disc := tmp_path / "disc").mkdir()
    write_dicom(disc / "IM1", demo_pixels(), ImageLaterality="L", ImagerPixelSpacing=[DEMO_MM] * 2, SeriesNumber=4)
    assert main(["xray", str(disc), "-o", str(tmp_path / "out")]) == 0
    content = json.loads((tmp_path / "out" / "result.json").read_text())
    truth = measure({name: np.array(point) for name, point in DEMO_POINTS.items()}, np.full(2, DEMO_MM), "patient")
    found = content["shoulders"]["left"]["measurements"]["acromiohumeral_distance"]["value"]
    assert found == pytest.approx(truth.measurements["acromiohumeral_distance"].value, abs=1.5)
    assert content["shoulders"]["left"]["flags"] == [MAGNIFIED()]
    for file in (tmp_path / "out").iterdir():
        assert b"planted" not in file.read_bytes().lower()
    assert main(["xray", str(disc), "-o", str(tmp_path / "out"), "--side", "right"]) == 2
    assert "header says" in capsys.readouterr().err
    write_dicom(disc / "IM2", demo_pixels()[:, ::-1].copy(), Laterality="L", SeriesNumber=5)
    with pytest.raises(RefusedInput, match=r"series 4.*series 5"):
        read_radiograph(disc)
    assert "check the side" in xray_scan(read_radiograph(disc, series=5)).shoulders["left"].flags[-1]


def _cut_short(path):
    path.write_bytes(DEMO.read_bytes()[:20_000])


REFUSED = {
    "blank.png": (lambda path: Image.new("L", (500, 500), 90).save(path), "No shoulder joint"),
    "noise.png": (lambda path: Image.effect_noise((400, 300), 60).save(path), "No shoulder joint"),
    "ribs.png": (lambda path: Image.open(DEMO).crop((0, 380, 280, 640)).save(path), "joint|view"),
    "tiny.png": (lambda path: Image.new("L", (20, 20)).save(path), "at least 64"),
    "huge.png": (lambda path: Image.new("1", (10_000, 10_000)).save(path), "million"),
    "cut.png": (_cut_short, "damaged"),
    "notes.txt": (lambda path: path.write_text("left shoulder"), "not a radiograph"),
    "ct.dcm": (lambda path: write_dicom(path, demo_pixels(), Modality="CT"), "modality CT"),
    "cine.dcm": (lambda path: write_dicom(path, np.array([demo_pixels()] * 2)), "2 slices or frames"),
    "stack.tif": (
        lambda path: Image.open(DEMO).save(path, save_all=True, append_images=[Image.open(DEMO)]),
        "2 slices",
    ),
    "absent.png": (lambda path: None, "does not exist"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_refusals_name_their_cause(name, tmp_path):
    write, cause = REFUSED[name]
    write(tmp_path / name)
    with pytest.raises(RefusedInput, match=cause):
        shoulderkit.xray(tmp_path / name, tmp_path / "out")
    assert not (tmp_path / "out" / "result.json").exists()


def projected(library, rotation, tilt=15, **posture):
    rng = np.random.default_rng(4)
    projection = VirtualPatient(library, rng, **posture).project(
        rotation, tilt, frontal=max(abs(rotation), abs(tilt)) < 60
    )
    return develop(projection, rng), projection


def test_the_view_check(library):
    grey, truth = projected(library, 45)
    turned = shoulder_of(result := xray_scan(radiograph(grey)))
    assert turned.flags[0].type is ROTATED
    assert turned.measurements["view_rotation"].value == pytest.approx(truth.rotation, abs=10)
    assert "critical_shoulder_angle" in turned.measurements
    assert not turned.grades
    assert rows(result.to_json(), VOCABULARY)[0].cells["unknown"].text == f"{values(turned)[0]:.1f}°"
    with pytest.raises(RefusedInput, match="Y view"):
        xray_scan(radiograph(projected(library, 90)[0]))
    with pytest.raises(RefusedInput, match="axillary"):
        xray_scan(radiograph(projected(library, 0, 85, abduction=75)[0]))


def test_the_beta_angle_needs_the_users_own_points_on_the_fossas_floor(library):
    grey, truth = projected(library, 0)
    found, true = shoulder_of(xray_scan(scan := radiograph(grey))), measure(truth.points, np.ones(2))
    assert "your own two points" in found.missing["beta_angle"] and not found.landmarks.keys() & set(FLOOR)
    placed = xray_scan(scan, landmarks={name: truth.points[name] for name in FLOOR})
    assert values(shoulder_of(placed), ["beta_angle"]) == pytest.approx(values(true, ["beta_angle"]), abs=3)
    assert "beta_angle" in placed.constructions["unknown"]


def test_a_projection_knows_how_its_angle_would_change_in_a_true_ap_view(library):
    true_ap, turned = (projected(library, rotation)[1] for rotation in (0, 45))
    before, after = (values(measure(own.points, np.ones(2)))[0] for own in (turned, true_ap))
    assert abs(turned.true_ap_change) > 2 and before + turned.true_ap_change == pytest.approx(after, abs=1)


def test_what_spoils_a_measure_removes_it(library):
    raised = shoulder_of(xray_scan(radiograph(projected(library, 0, abduction=85)[0])))
    assert "abducted" in raised.missing["acromion_index"]
    assert "critical_shoulder_angle" in raised.measurements
    dislocated = shoulder_of(xray_scan(radiograph(projected(library, 25, dislocated=True)[0])))
    assert "dislocat" in dislocated.missing["acromion_index"]
    grey, truth = projected(library, 0)
    replaced = shoulder_of(xray_scan(radiograph(with_implant(grey, truth.points, 33, np.random.default_rng(1)))))
    assert "implant" in replaced.missing["critical_shoulder_angle"]
    cut = shoulder_of(xray_scan(radiograph(demo_pixels()[:, : int(DEMO_POINTS["humerus_lateral"][0]) - 20])))
    assert "cut off" in cut.missing["acromion_index"]


@pytest.mark.parametrize(("degrees", "grey"), [(0, 0), (20, 255), (-12, 40)])
def test_a_shutter_is_not_taken_for_the_acromial_edge(degrees, grey):
    rows, columns = np.indices(demo_pixels().shape) - np.reshape(DEMO_POINTS["acromion_lateral"][::-1], (2, 1, 1))
    behind = columns * np.cos(np.radians(degrees)) - rows * np.sin(np.radians(degrees)) > -15
    shoulder = shoulder_of(xray_scan(radiograph(np.where(behind, np.uint8(grey), demo_pixels()))))
    assert "cut off" in shoulder.missing["critical_shoulder_angle"]


def test_a_hook_plate_is_not_taken_for_the_undersurface():
    picture = Image.fromarray(demo_pixels() // 2)
    ends = np.add([DEMO_POINTS[f"undersurface_{end}"] for end in ("medial", "lateral")], [[-40, 4], [-25, 14]])
    ImageDraw.Draw(picture).line(ends.ravel().tolist(), 255, 12)
    shoulder = shoulder_of(xray_scan(radiograph(np.asarray(picture))))
    assert "metal" in shoulder.missing.get("lateral_acromial_angle", "".join(shoulder.flags))
    assert "critical_shoulder_angle" in shoulder.measurements


@pytest.mark.parametrize("size", [(640, 900), (640, 800), (800, 640)])
def test_a_stretched_picture_is_doubted_until_the_user_has_placed_its_points(size):
    scan = radiograph(np.asarray(Image.open(DEMO).resize(size)))
    found = shoulder_of(xray_scan(scan))
    assert STRETCHED() in found.flags
    assert STRETCHED() not in shoulder_of(xray_scan(scan, landmarks=found.landmarks)).flags


def test_a_placed_landmark_replaces_the_found_one(plain):
    before = shoulder_of(plain)
    edge = np.add(before.landmarks["acromion_lateral"], [15, 0])
    after = shoulder_of(xray_scan(plain.scan, landmarks={"acromion_lateral": edge}))
    assert after.manual == ["acromion_lateral"]
    assert values(after)[0] > values(before)[0] + 3
    assert values(after)[1] == values(before)[1]
    for bad in ({"elbow": [1, 2]}, {"acromion_lateral": [1, 2, 3]}, {"acromion_lateral": [900, np.nan]}):
        with pytest.raises(RefusedInput, match="landmark"):
            xray_scan(plain.scan, landmarks=bad)


def test_landmarks_alone_measure_a_refused_picture(tmp_path):
    Image.new("L", (640, 640)).save(tmp_path / "dark.png")
    (tmp_path / "points.json").write_text(json.dumps({name: placing()(own).tolist() for name, own in WORKED.items()}))
    result = shoulderkit.xray(tmp_path / "dark.png", tmp_path / "out", landmarks=tmp_path / "points.json")
    assert values(shoulder_of(result)) == [33.42, 81.47, 0.66]
    assert "view check failed" in shoulder_of(result).flags[0]
    assert shoulder_of(result).has_flag(VIEW_UNKNOWN) and not shoulder_of(result).grades


def test_the_view_of_one_glenoid_gives_no_bands_to_another(plain):
    nudged, elsewhere = ({name: np.add(point, shift) for name, point in DEMO_POINTS.items()} for shift in (5, -100))
    assert shoulder_of(xray_scan(plain.scan, landmarks=nudged)).grades
    shoulder = shoulder_of(xray_scan(plain.scan, landmarks=elsewhere))
    assert shoulder.has_flag(VIEW_UNKNOWN) and not shoulder.grades


def test_our_own_mask_gives_the_same_result_and_an_edit_moves_only_its_own_points(plain, tmp_path):
    shoulderkit.xray(DEMO, tmp_path, report=False)
    again = shoulderkit.xray(DEMO, tmp_path, mask=tmp_path / "segmentation.seg.nrrd", report=False)
    assert again.shoulders == plain.shoulders
    masks = plain.segmentation
    longer = masks.full("acromion") | np.roll(masks.full("acromion"), 15, axis=2)
    edited = xray_scan(plain.scan, Segmentation(masks.grid, {**masks.segments, "acromion": Segment.cropped(longer)}))
    before, after = shoulder_of(plain).landmarks, shoulder_of(edited).landmarks
    assert after["acromion_lateral"][0] - before["acromion_lateral"][0] == pytest.approx(15, abs=3)
    assert after["glenoid_inferior"] == before["glenoid_inferior"]


def test_masks_in_every_form(tmp_path):
    masks = drawn_masks(degrees=15, spacing=(0.3, 0.3))
    masks = {name: mask[:-20] for name, mask in masks.items()}
    labels = sum(number * mask for number, mask in enumerate(masks.values(), start=1)).astype(np.uint8)
    Image.new("L", labels.shape[::-1]).save(tmp_path / "dark.png")
    Image.fromarray(labels).save(tmp_path / "labels.png")
    nrrd.write(str(tmp_path / "labels.nrrd"), labels, index_order="C")
    nibabel.Nifti1Image(labels.T[..., None], np.eye(4)).to_filename(tmp_path / "labels.nii.gz")
    (tmp_path / "parts").mkdir()
    for name, mask in masks.items():
        Image.fromarray(mask).save(tmp_path / "parts" / f"{name.capitalize()}_mask.png")
    for name in ("labels.png", "labels.nrrd", "labels.nii.gz", "parts"):
        result = shoulderkit.xray(tmp_path / "dark.png", tmp_path / "out", mask=tmp_path / name, report=False)
        assert_alike(result, [33.42, 81.47, 0.66], [0.7, 0.8, 0.012])
    with pytest.raises(RefusedInput, match="pixels and the radiograph"):
        read_radiograph_mask(tmp_path / "labels.png", read_radiograph(DEMO).volume.grid)
    with pytest.raises(RefusedInput, match="may hold only"):
        read_radiograph_mask(DEMO, read_radiograph(DEMO).volume.grid)


def write_yolo(path, masks, names):
    """An export's outputs for a picture twice as large as its input, and padded above and below."""
    prototypes, boxes = np.zeros((1, 32, 160, 160), np.float32), np.zeros((1, 39, 50), np.float32)
    for number, mask in enumerate(masks):
        prototypes[0, number, 10:150] = np.asarray(Image.fromarray(mask * np.float32(2) - 1).reduce(4))
        prototypes[0, number, 12:16, 2:60] = 1  # outside the box
        low, high = (end(np.argwhere(mask), axis=0)[::-1] / 2 + [0, 20] for end in (np.min, np.max))
        boxes[0, :4, number] = *(low + high) / 2, *(high - low + 2)
        boxes[0, [4 + number, 7 + number], number] = 0.9
    outputs = {"output0": boxes, "output1": prototypes}
    graph = helper.make_graph(
        [helper.make_node("Constant", [], [name], value=numpy_helper.from_array(own)) for name, own in outputs.items()],
        "yolo",
        [helper.make_tensor_value_info("images", onnx.TensorProto.FLOAT, [1, 3, 320, 320])],
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, own.shape) for name, own in outputs.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    helper.set_model_props(model, {"task": "segment", "imgsz": "[320, 320]", "names": str(dict(enumerate(names)))})
    onnx.save(model, path)


def test_a_yolo_export_is_a_model_folder(tmp_path):
    masks = [drawn_masks()[name][:560] for name in ("acromion", "glenoid", "humerus")]
    write_yolo(tmp_path / "best.onnx", masks, ["Acromion", "glenoid", "humeral head"])
    scan = radiograph(np.zeros((560, 640), np.uint8))
    result = xray_scan(scan, options=Options(model=tmp_path))
    assert_alike(result, [33.42, 81.47, 0.66], [1.5, 2, 0.03])
    assert result.models["yolo"]["version"] == "YOLOv8-seg"
    write_yolo(tmp_path / "coco.onnx", masks, ["person", "bicycle", "car"])
    with pytest.raises(RefusedInput, match="classes must be named"):
        xray_scan(scan, options=Options(model=tmp_path / "coco.onnx"))


def test_a_radiograph_needs_neither_torch_nor_vtk(tmp_path):
    run = f"import sys, shoulderkit; shoulderkit.xray({str(DEMO)!r}, {str(tmp_path)!r}); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", run], capture_output=True, text=True, check=True).stdout.split()
    assert "openvino" in loaded
    assert not {"torch", "vtkmodules", "matplotlib"} & set(loaded)


def test_real_radiographs(data):
    references = json.loads((data / "xray/test/landmarks.json").read_text())
    errors = []
    for name, reference in references.items():
        shoulder = shoulder_of(xray_scan(read_radiograph(data / f"xray/test/ap/{name}.jpg")))
        errors.append(values(shoulder, ["critical_shoulder_angle"])[0] - reference["critical_shoulder_angle"])
    assert np.abs(errors).mean() < 3
    for file in [*data.glob("xray/*/not_shoulder/*"), data / "xray/test/other_views/commons_axillary.jpg"]:
        with pytest.raises(RefusedInput):
            xray_scan(read_radiograph(file))


def test_the_lateral_acromial_angle_has_a_band_only_from_a_persons_undersurface(plain):
    placed = {name: shoulder_of(plain).landmarks[name] for name in ("undersurface_medial", "undersurface_lateral")}
    assert tuple(shoulder_of(xray_scan(plain.scan, landmarks=placed)).grades) == ANGLES
    assert tuple(shoulder_of(xray_scan(plain.scan, plain.segmentation.confirmed(plain.scan))).grades) == ANGLES
    assert "lateral_acromial_angle" not in shoulder_of(xray_scan(plain.scan, plain.segmentation)).grades
