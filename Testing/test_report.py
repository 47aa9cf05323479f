import re
from xml.etree import ElementTree

import numpy as np
import pytest
from phantom_ct import BALLS, CENTRE, phantom, phantom_masks, restored
from reports import details, macro, render_report

from shoulderkit.flags import FlagType
from shoulderkit.imaging.meshing import mask_surface
from shoulderkit.imaging.scan import Scan
from shoulderkit.report.camera import PLANES, POSTERIOR, SUPERIOR, Camera
from shoulderkit.report.curves import Plot
from shoulderkit.report.figure import Figure, Mark
from shoulderkit.report.shading import BACKGROUND, Body, draw_surfaces
from shoulderkit.report.slices import draw_slice
from shoulderkit.result import Curve, Grade, Measurement, Result, Shoulder

MASKS = phantom_masks()
SURFACES = {name: mask_surface(MASKS.volume(name)) for name in BALLS}
HEAD, RADIUS = BALLS["humerus_right"]


def middle(selected):
    """As (right, down) from the picture's centre, in pixels."""
    return (np.argwhere(selected).mean(axis=0) - (len(selected) - 1) / 2)[::-1]


@pytest.mark.parametrize(
    ("plane", "letters", "place"),
    [("Axial", "LPRA", (-9, -4)), ("Coronal", "LIRS", (-9, -3)), ("Sagittal", "PIAS", (-4, -3))],
)
def test_slices_follow_the_radiological_convention(plane, letters, place):
    camera = Camera.looking(*PLANES[plane], CENTRE + np.array([-3, 0, 0]) * (plane == "Sagittal"), width=60, pixels=120)
    assert "".join(camera.letters()) == letters
    mask = MASKS.volume("humerus_right")
    image = draw_slice(camera, phantom(), [(mask, (255, 0, 0))]).astype(int)
    tinted = image[..., 0] > image[..., 2] + 10
    np.testing.assert_allclose(middle(tinted) * camera.pixel_mm, place, atol=0.4)
    assert image[tinted][:, 2].mean() > 110  # bone lies under the mask
    turned = [restored(volume, (2, 0, 1), (-1, -1, 1)) for volume in (phantom(), mask)]
    np.testing.assert_allclose(draw_slice(camera, turned[0], [(turned[1], (255, 0, 0))]), image, atol=2)


@pytest.mark.parametrize("detail", [0, 2.0])
def test_the_nearer_surface_hides_the_further(detail):
    ball = SURFACES["humerus_right"]
    behind = np.eye(4)
    behind[:3, 3] = (8, 30, 0)
    bodies = [Body.painted(ball, (255, 0, 0), detail), Body.painted(ball.transformed(behind), (0, 0, 255), detail)]
    camera = Camera.looking(POSTERIOR, SUPERIOR, CENTRE, width=60, pixels=120)
    image = draw_surfaces(camera, bodies).astype(int)
    np.testing.assert_array_equal(image, draw_surfaces(camera, bodies[::-1]))
    red = image[..., 0] > image[..., 2] + 10
    assert red.sum() * camera.pixel_mm**2 == pytest.approx(np.pi * RADIUS**2, rel=0.06)
    np.testing.assert_allclose(middle(red) * camera.pixel_mm, (-9, -3), atol=0.3)
    assert tuple(image[0, 0]) == BACKGROUND
    assert image[48, 36, 0] > image[62, 50, 0] + 30  # lit from the upper left


def test_vertex_colours_and_marks_share_the_camera():
    ball = SURFACES["humerus_right"]
    colours = np.where(ball.vertices[:, [2]] > HEAD[2], (0, 255, 0), (0, 0, 255))
    camera = Camera.looking(POSTERIOR, SUPERIOR, HEAD, width=30, pixels=60)
    image = draw_surfaces(camera, [Body.painted(ball, colours)])
    assert (image[20, 30].argmax(), image[40, 30].argmax()) == (1, 2)
    marks = [Mark(HEAD + np.array([5, 0, 10]), label="<top>"), Mark(np.array([HEAD, HEAD - SUPERIOR]))]
    html = macro("figure", Figure(image, camera, "View", marks))
    assert 'cx="200.0" cy="50.0"' in html and 'points="150.0,150.0 150.0,160.0"' in html and "&lt;top&gt;" in html


def test_the_page_says_everything_and_users_text_stays_text():
    shoulder = Shoulder(
        {"humerus_volume": Measurement(4.189, "ml"), "glenoid_version": Measurement(-6.14, "deg")},
        {"joint_space": Grade("narrowed", "geometry")},
        {"joint_center": CENTRE.tolist()},
        {"glenoid_inclination": "the medial border is outside the scan"},
        [FlagType("metal", "metal <b>near</b> the joint")()],
    )
    scan = Scan(phantom(), "CT", 7, "Chose series 7.", simulated=True)
    models = {"bones": {"version": "1", "sha256": "ab" * 32}}
    result = Result("segment", {"right": shoulder}, models, "<script>Zoë</script>", ["A & B"], scan, MASKS, SURFACES)
    html = render_report(result)
    text = re.sub("<[^>]*>", " ", html)
    for expected in [
        *("Right shoulder", "4.2", "-6.1°", "narrowed", "medial border", "Metal &lt;b&gt;near", "&lt;script&gt;Zoë"),
        *("52 × 44 × 24", "Chose series 7", "A &amp; B", "abababab", "simulated scan", "Axial, through the joint"),
    ]:
        assert expected in text
    assert "research software" in text and "<script>Zoë" not in html and "<b>near" not in html
    assert set(re.findall(r'(?:href|src)="([^,"]*)', html)) == {"data:image/jpeg;base64"}


def test_pictures_show_only_what_is_known():
    def figures(**parts):
        return render_report(Result("stage", {"right": Shoulder(), "left": Shoulder()}, **parts))

    assert "<figure" not in figures()
    assert figures(surfaces=SURFACES).count("<figure") == 3 and 'class="letter"' not in figures(surfaces=SURFACES)
    html = figures(scan=Scan(phantom()), segmentation=MASKS)
    assert details(html).count("<figure") == 3 and "through the joint" not in html and "simulated" not in html


def test_a_curve_lies_where_its_axes_say():
    curve = Curve("<b>", "HU", "%", np.array([-250.0, 100, 250]), np.array([0.0, 15, 5]), (0, 0, 0), band=(-200, 0))
    page = ElementTree.fromstring(macro("curve", Plot(curve)))
    ticks = {text.text: (float(text.get("x")), float(text.get("y"))) for text in page.iterfind(".//text[@x]")}
    peak = page.find(".//polyline").get("points").split()[1]
    assert peak == f"{ticks['100'][0]},{ticks['15'][1]}"
    assert page.find(".//path[@fill='gold']").get("d").startswith(f"M{ticks['-200'][0]} ")
    assert page.find("figcaption").text == "<b>"


def test_a_flag_stands_beside_the_numbers_that_it_bears_on():
    numbers = {"glenoid_version": Measurement(-6.1, "deg"), "humerus_volume": Measurement(90, "ml")}
    flags = [
        FlagType("uneven_face", "the face is uneven", ("glenoid_*", "walch_type"))(),
        FlagType("cut", "the shaft is cut", ("humerus_volume",), routine=True)(),
    ]
    shoulder = Shoulder(numbers, {"walch_type": Grade("A1", "geometry")}, flags=flags)
    grade, version, volume = re.findall(
        "<dd>(.*?)</dd>", details(render_report(Result("stage", {"left": shoulder}))), re.S
    )
    assert "A1" in grade and "6.1°" in version and "90.0" in volume
    assert ["The face is uneven" in text for text in (grade, version, volume)] == [True, True, False]
    assert ["The shaft is cut" in text for text in (grade, version, volume)] == [False, False, True]
