"""From a projection to the picture that a hospital stores, and what else is found on such pictures."""

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

from shoulderkit.anatomy.vectors import unit
from shoulderkit.pipelines.xray.crops import pixel_coordinates
from shoulderkit.pipelines.xray.outlines import Points
from shoulderkit.pipelines.xray.training.projection import Projection


def _resize(image: np.ndarray, shape: tuple[int, ...], how: int = Image.Resampling.BICUBIC) -> np.ndarray:
    return np.array(Image.fromarray(image.astype(np.float32)).resize((shape[1], shape[0]), how))


def _smooth_noise(rng: np.random.Generator, shape: tuple[int, ...], grain: float) -> np.ndarray:
    return _resize(rng.standard_normal([max(int(n / grain), 2) for n in shape], np.float32), shape)


def _blur(image: np.ndarray, width: int) -> np.ndarray:
    return ndimage.uniform_filter(ndimage.uniform_filter(image, width), width)


def develop(projection: Projection, rng: np.random.Generator) -> np.ndarray:
    """Grey values of about 0 to 1, with trabeculae, scatter and a digital detector's flattening of thick parts."""
    bone, shape = projection.bone.astype(np.float32), projection.bone.shape
    spongy = sum(rng.uniform(0, 0.13) * _smooth_noise(rng, shape, grain) for grain in (1.3, 2.5, 5, 11))
    bone += spongy * np.sqrt(np.maximum(bone, 0)) * 1.3
    flesh = _resize(projection.flesh, shape) + rng.uniform(0, 2) * _smooth_noise(rng, shape, 14)
    return detector_response(flesh + rng.uniform(1.6, 5) * bone, rng)


def detector_response(water: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Grey values of 0 to 1 from the millimetres of water along each ray."""
    grey = -np.log(np.exp(-0.02 * water) + 10 ** rng.uniform(-3.5, -1.3))
    grey -= rng.uniform(0, 0.75) * _blur(grey, int(rng.integers(12, 50)))
    return ((grey - grey.min()) / np.ptp(grey)).astype(np.float32)


def degrade(crop: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A crop of about 0 to 1 as another machine would have processed, shrunk and windowed it."""
    crop = crop + rng.uniform(0, 0.08) * _smooth_noise(rng, crop.shape, rng.uniform(25, 70))
    if rng.random() < 0.5:
        crop += rng.uniform(-0.3, 1.6) * (crop - _blur(crop, int(rng.choice([3, 3, 5, 9, 17]))))
    grain = 0.025 * rng.random() ** 2
    if rng.random() < 0.45:
        small = _resize(crop, tuple(int(n * rng.uniform(0.4, 0.9)) for n in crop.shape), Image.Resampling.BILINEAR)
        crop = _resize(small + grain * rng.standard_normal(small.shape, np.float32), crop.shape)
    else:
        crop += grain * rng.standard_normal(crop.shape, np.float32)
    shares = rng.uniform(0, 25) * (rng.random() < 0.3), 100 - rng.uniform(0, 14) * (rng.random() < 0.2)
    low, high = np.percentile(crop[::3, ::3], shares)
    crop = np.clip((crop - low) / (high - low + 1e-6), 0, 1) ** np.exp(rng.normal(0, 0.35))
    levels = rng.uniform(30, 200)
    return (np.round(crop * levels) / levels).astype(np.float32)


def marks(size: int, places: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The share of each pixel under letters, an arrow, or a reader's lines that run through some of the `places`."""
    layer, kind = Image.new("L", (2 * size, 2 * size)), rng.random()
    draw, (start, *others) = ImageDraw.Draw(layer), 2 * places
    if kind < 0.45:
        letters = "".join(rng.choice(list("LRAPEXTSUBMNOH0123456789"), rng.integers(1, 9)))
        draw.text(tuple(start), letters, 255, anchor="mm", font_size=int(rng.integers(12, 48)))
    elif kind < 0.65 or not others:
        draw.line([*start, *start + rng.normal(0, 44, 2)], 255, int(rng.integers(2, 9)))
        draw.regular_polygon((*start, rng.uniform(2, 14)), 3, int(rng.integers(120)), 255)
    else:
        for end in others:
            draw.line([*start, *start + rng.uniform(1, 1.6) * (end - start)], 255, int(rng.integers(1, 5)))
    return np.asarray(layer.reduce(2)) / np.float32(255)


def hardware(size: int, place: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The share of each pixel under a few anchors, screws or wires, or a narrow plate, which start about `place`."""
    layer = Image.new("L", (2 * size, 2 * size))
    draw, heading, width = ImageDraw.Draw(layer), rng.uniform(0, 7), int(rng.integers(3, 15))
    length = rng.uniform(10, 110)
    for number in range(rng.integers(1, 4)):
        start, turn = 2 * place + rng.normal(0, 14 * bool(number), 2), heading + rng.normal(0, 0.3)
        way = length * np.array([np.cos(turn), np.sin(turn)])
        draw.line([*start - rng.uniform(0, 0.5) * way, *start + 0.7 * way], 255, width)
        draw.circle(tuple(start + 0.7 * way), rng.uniform(0.4, 0.9) * width, 255)
    return np.asarray(layer.reduce(2)) / np.float32(255)


def burnt_in(crop: np.ndarray, cover: np.ndarray, grey: float) -> np.ndarray:
    return crop + cover * (np.float32(grey) - crop)


def with_deposit(crop: np.ndarray, centre: np.ndarray, radius: float, rng: np.random.Generator) -> np.ndarray:
    """The crop with a cloud of calcium in the cuff, above or lateral of a head that faces the picture's left."""
    angle = np.radians(rng.uniform(-10, 75))
    outwards, around = np.array([np.sin(angle), -np.cos(angle)]), np.array([np.cos(angle), np.sin(angle)])
    thickness = radius * rng.uniform(0.05, 0.16)
    offsets = pixel_coordinates(len(crop)) - centre - (radius * rng.uniform(1, 1.15) + thickness) * outwards
    reach = np.hypot(offsets @ outwards, offsets @ around / rng.uniform(1, 3)) / thickness
    cloud = np.clip(2.5 * (1 - reach + 0.2 * _smooth_noise(rng, crop.shape, 4)), 0, 1)
    return (crop + rng.uniform(0.1, 0.5) * cloud).astype(np.float32)


def scribbles(rng: np.random.Generator) -> np.ndarray:
    """A picture that is no radiograph: blots, grain and letters."""
    shape = (400, 400)
    picture = 0.15 * (
        _smooth_noise(rng, shape, rng.uniform(1, 40)) + 2 * (_smooth_noise(rng, shape, rng.uniform(20, 80)) > 0)
    )
    for _ in range(rng.integers(60)):
        picture = burnt_in(picture, marks(400, rng.uniform(0, 400, (1, 2)), rng), rng.choice([0, 1, 1, 1.6]))
    return picture.astype(np.float32)


def with_implant(crop: np.ndarray, points: Points, radius: float, rng: np.random.Generator) -> np.ndarray:
    """The crop with the shadow of an anatomic or a reverse prosthesis, a plate or a nail."""
    layer = Image.new("L", (2 * crop.shape[1], 2 * crop.shape[0]))
    draw, centre = ImageDraw.Draw(layer), points["humeral_head_center"]
    down = unit(points["humeral_shaft"] - centre)
    socket = (points["glenoid_superior"] + points["glenoid_inferior"]) / 2
    out = unit(centre - socket - (centre - socket) @ down * down)

    def bar(start: np.ndarray, end: np.ndarray, *widths: float) -> None:
        side = unit(end - start)[::-1] * [radius, -radius]
        corners = start + widths[0] * side, end + widths[-1] * side, end - widths[-1] * side, start - widths[0] * side
        draw.polygon([tuple(2 * corner) for corner in corners], 255)

    def dome(middle: np.ndarray, size: float, facing: np.ndarray) -> None:
        angle, half = np.degrees(np.arctan2(facing[1], facing[0])), rng.uniform(75, 125)
        draw.chord([*2 * (middle - size), *2 * (middle + size)], angle - half, angle + half, 255)

    kind, neck = rng.integers(5), centre + radius * (0.15 * out + 0.5 * down)
    if kind < 2:
        dome(centre, radius * rng.uniform(0.92, 1.05), -out - rng.uniform(0.5, 2) * down)
        bar(centre - 0.3 * radius * down, neck, rng.uniform(0.2, 0.6), 0.3)
    elif kind == 2:
        dome(socket, 0.8 * radius, out)
        bar(centre + 0.2 * radius * down, neck + 0.7 * radius * down, 0.8, 0.3)
        for _ in range(3):
            bar(socket + rng.normal(0, 0.3 * radius, 2), socket - radius * out + rng.normal(0, 0.4 * radius, 2), 0.08)
    else:
        top = centre + radius * (0.95 * out - 0.2 * down if kind == 3 else -0.7 * down)
        bar(top, neck + radius * (4 * down + 0.3 * out * (kind == 3)), rng.uniform(0.1, 0.22))
        for along in rng.uniform(0, 1.2, 5):
            bar(centre + radius * (0.9 * out + along * down), centre + rng.normal(-0.3 * out, 0.35) * radius, 0.07)
    if kind < 3:
        bar(neck, neck + radius * rng.uniform(1, 5) * down, rng.uniform(0.25, 0.42), 0.18)
    metal = np.asarray(layer.reduce(2)) / 255
    return (crop + metal * rng.uniform(0.75, 1) * (crop.max() * rng.uniform(0.95, 1.6) - crop)).astype(np.float32)
