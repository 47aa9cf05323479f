"""A radiograph in memory: a scan of one slice, as Slicer holds it."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.scan import Scan
from shoulderkit.imaging.volume import Volume
from shoulderkit.structures import RADIOGRAPH_REGIONS

STRUCTURES = tuple(RADIOGRAPH_REGIONS)
RADIOGRAPH = "XR"  # as a task's modality; DICOM has several codes for it
Calibration = Literal["patient", "detector"]
PIXEL_MM = (0.01, 5.0)
MAX_PIXELS = 80_000_000
_LEAST_SIDE = 64
_LEAST_MARKER_PIXELS = 20  # so that a click a pixel off is an error of 5% at most


@dataclass(frozen=True, eq=False)
class Radiograph(Scan):
    """The array is indexed [0, row, column]. Without a `calibration`, its spacing gives the pixels' shape alone."""

    calibration: Calibration | None = None  # where the spacing holds; the detector's magnifies the patient


def flat_volume(pixels: np.ndarray, spacing: tuple[float, float] = (1.0, 1.0)) -> Volume:
    """`spacing` is a pixel's width and height."""
    affine = np.array([[0, 0, spacing[0], 0], [0, spacing[1], 0, 0], [1, 0, 0, 0], [0, 0, 0, 1]], float)
    return Volume(pixels[None], affine)


def require_flat(shape: tuple[int, ...]) -> None:
    if shape[0] != 1:
        raise RefusedInput(f"The scan has {shape[0]} slices or frames, and a radiograph is a single picture.")
    if min(shape[1:]) < _LEAST_SIDE or math.prod(shape) > MAX_PIXELS:
        raise RefusedInput(
            f"The picture has {shape[2]} × {shape[1]} pixels; "
            f"it needs at least {_LEAST_SIDE} a side, and at most {MAX_PIXELS // 10**6} million."
        )


def pixel_size(scan: Scan) -> np.ndarray:
    """A pixel's width and height."""
    return scan.volume.grid.spacing[:0:-1]


def calibrated(radiograph: Radiograph, pixel_mm: float | None) -> Radiograph:
    """`pixel_mm` is a pixel's width in the patient, and overrules the header."""
    if pixel_mm is None:
        return radiograph
    if not PIXEL_MM[0] <= pixel_mm <= PIXEL_MM[1]:
        raise RefusedInput(f"The pixel size must be between {PIXEL_MM[0]:g} and {PIXEL_MM[1]:g} mm.")
    width, height = pixel_size(radiograph)
    volume = flat_volume(radiograph.volume.array[0], (pixel_mm, pixel_mm * height / width))
    return replace(radiograph, volume=volume, calibration="patient")


def size_by_marker(picture: Scan, ends: np.ndarray, millimetres: float) -> float:
    """A pixel's width, from two LPS points that lie `millimetres` apart in the patient."""
    pixels = float(np.linalg.norm(ends[0] - ends[1]) / pixel_size(picture)[0])
    if pixels < _LEAST_MARKER_PIXELS:
        raise RefusedInput("The two points are too close together to calibrate by; click the marker's opposite edges.")
    return millimetres / pixels


def to_lps(scan: Scan, points: np.ndarray) -> np.ndarray:
    """From [column, row]."""
    return scan.volume.grid.to_lps(np.insert(np.asarray(points, float)[..., ::-1], 0, 0, axis=-1))


def to_pixels(scan: Scan, points: np.ndarray) -> np.ndarray:
    """From LPS to [column, row]."""
    return scan.volume.grid.to_index(points)[..., :0:-1]
