import base64
import io
import re
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont
from radiographs import DEMO_MM, DEMO_POINTS, demo_pixels, radiograph
from reports import render_report
from scipy import ndimage

from shoulderkit.imaging.resample import resample
from shoulderkit.pipelines.xray import redaction
from shoulderkit.pipelines.xray.measure import xray_scan
from shoulderkit.pipelines.xray.report import JointView
from shoulderkit.studies.batch.thumbnails import thumbnails

BY_HAND = {"landmarks": DEMO_POINTS, "by_hand": True}


def decoded(text):
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(text))))


def pictures(page):
    return [decoded(text) for text in re.findall('base64,([^"]+)', page)]


@pytest.fixture(scope="module")
def result():
    return xray_scan(radiograph(demo_pixels()))


def with_pixels(result, pixels):
    return replace(result, scan=radiograph(np.asarray(pixels, np.float32)))


def test_what_lies_away_from_the_bones_edges_changes_no_pixel_of_any_picture():
    top = np.array(DEMO_POINTS["glenoid_superior"])
    result = xray_scan(
        radiograph(demo_pixels()), landmarks={"fossa_medial": top - [110, 0], "fossa_lateral": top - [50, -10]}
    )
    written, (column, row) = demo_pixels().copy(), np.rint(DEMO_POINTS["humeral_head_center"]).astype(int)
    written[row - 12 : row + 12, column - 12 : column + 25] = 255
    written[:110] = written[:, -90:] = 255
    plain, marked = with_pixels(result, demo_pixels()), with_pixels(result, written)
    assert len(before := pictures(render_report(plain))) == 9
    assert all(map(np.array_equal, before, pictures(render_report(marked))))
    assert thumbnails(plain) == thumbnails(marked)


def recognised_letters(result, size, stroke, grey, opacity, degrees, landmark):
    """For each letter, whether a reader who has the clean report too would find its shape in the difference."""
    word, font, (x, y) = "SURNAME", ImageFont.load_default(size), DEMO_POINTS[landmark]
    letters, cells = [], []
    for number, letter in enumerate(word):
        place = x + font.getlength(word[:number]) - font.getlength(word) / 2 + 2 * stroke * (number - 3), y
        ink, cell = (Image.new("L", demo_pixels().shape[::-1]) for _ in range(2))
        ImageDraw.Draw(ink).text(place, letter, 255, font, "lm", stroke_width=stroke)
        ImageDraw.Draw(cell).rectangle(np.add(ink.getbbox(), [-2, -2, 2, 2]).tolist(), 255)
        letters.append(np.asarray(ink.rotate(degrees, center=(x, y))) / 255)
        cells.append(np.asarray(cell.rotate(degrees, center=(x, y))) / 255)
    planted = demo_pixels() + opacity * np.max(letters, axis=0) * (grey - demo_pixels().astype(float))
    clean, marked = (JointView(with_pixels(result, pixels), drawn(result), 280) for pixels in (demo_pixels(), planted))
    change = marked.with_masks().image.mean(axis=2) - clean.with_masks().image.mean(axis=2)
    seen = []
    for ink, cell in zip(letters, cells, strict=True):
        shape, inside = (resample(radiograph(layer).volume, clean.camera.grid)[0] for layer in (ink, cell))
        pair = shape[inside > 0.5], change[inside > 0.5]
        seen.append(bool(len(pair[0]) and np.ptp(pair[1]) and abs(np.corrcoef(*pair)[0, 1]) > 0.75))
    return "".join("x" if letter else "." for letter in seen)


def drawn(result):
    return list(result.constructions["unknown"].values())


@pytest.mark.parametrize(
    "name",
    [
        (14, 1, 0, 1, 0, "glenoid_inferior"),
        (24, 1, 0, 1, 90, "humerus_lateral"),
        (26, 1, 255, 0.3, 0, "undersurface_lateral"),
        (48, 2, 0, 1, 160, "undersurface_medial"),
    ],
)
def test_no_three_letters_in_a_row_survive_on_a_landmark(result, name, monkeypatch):
    assert "xxx" not in recognised_letters(result, *name)
    monkeypatch.setattr(redaction, "redact", lambda grey, *_: grey)
    assert "xxxx" in recognised_letters(result, *name)


def test_a_dot_lies_on_its_landmark_whatever_the_pixels_shape():
    pixels, (column, row) = demo_pixels() // 2, np.rint(DEMO_POINTS["acromion_lateral"]).astype(int)
    pixels[row - 4 : row + 5, column - 4 : column + 5] = 255
    page = render_report(xray_scan(radiograph(pixels, (1, 1.3)), **BY_HAND))
    x, y = map(float, re.findall(r'cx="([\d.]+)" cy="([\d.]+)"', page)[2])
    picture = pictures(page)[0][..., 0]
    smooth = ndimage.median_filter(picture, 3)  # without the JPEG's ringing
    assert smooth[round(y * len(picture) / 300), round(x * len(picture) / 300)] > 250


def test_the_words_are_a_radiographs_and_only_a_known_size_gets_a_scale(result):
    page = render_report(result)
    assert "High: 35° or more" in page and "(low)" in page and "Masks" in page
    assert not any(word in page for word in ("scapular plane", "voxel", 'class="scale"', 'class="letter"'))
    roof = np.array(DEMO_POINTS["undersurface_medial"])
    scan = radiograph(demo_pixels(), (DEMO_MM, DEMO_MM), calibration="patient")
    assert 'class="scale"' in render_report(
        xray_scan(scan, landmarks=DEMO_POINTS | {"humeral_head_top": roof + [0, 20]})
    )
