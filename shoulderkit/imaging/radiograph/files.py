"""Radiographs from disk: DICOM, PNG, JPEG and TIFF, or one slice as Slicer saves it."""

import math
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from shoulderkit.errors import RefusedInput
from shoulderkit.imaging import images
from shoulderkit.imaging.limits import existing, refusing_damage
from shoulderkit.imaging.radiograph import MAX_PIXELS, Radiograph, calibrated, flat_volume, pixel_size, require_flat
from shoulderkit.imaging.read import PICTURE_SUFFIXES, VOLUME_SUFFIXES, read_volume
from shoulderkit.imaging.volume import Volume

_MOST_OBLONG = 4
_FORMATS = ("PNG", "JPEG", "TIFF", "BMP")
_SIGNATURES = (b"\x89P", b"\xff\xd8", b"II", b"MM", b"BM")
_ORIENTATION = 0x0112


def read_radiograph(path: images.ScanSource, series: int | None = None, pixel_mm: float | None = None) -> Radiograph:
    """As a viewer shows it. `pixel_mm` is a pixel's width in the patient, and overrules the header."""
    if isinstance(path, images.Image):
        return calibrated(checked_radiograph(_from_image(path)), pixel_mm)
    path = existing(path, "The radiograph", may_be_zip=True)
    if path.is_file() and path.name.lower().endswith(VOLUME_SUFFIXES):
        try:
            volume = read_volume(path)
        except RefusedInput as refusal:
            raise RefusedInput(f"The file is not one slice as Slicer saves a radiograph. {refusal}") from refusal
        require_flat(volume.array.shape)
        radiograph = Radiograph(volume, calibration=None if 1 in volume.grid.spacing[1:] else "detector")
    elif path.is_file() and (picture := read_picture(path)):
        radiograph = Radiograph(flat_volume(picture[0], (1.0, picture[1])))
    else:
        from shoulderkit.imaging.radiograph.dicom import read_dicom_radiograph

        radiograph = read_dicom_radiograph(path, series)
    return calibrated(checked_radiograph(radiograph), pixel_mm)


def _from_image(image: images.Image) -> Radiograph:
    """One slice, as from DICOM, has the detector's pixel size. That of a 2D picture may be a printer's."""
    pixels, spacing = images.voxels_of(image), images.spacing_of(image)
    if pixels.ndim < 2 or pixels.dtype.kind not in "iuf":
        raise RefusedInput("The image is not a picture with one intensity for each pixel.")
    require_flat((math.prod(pixels.shape[:-2]), *pixels.shape[-2:]))
    is_calibrated = pixels.ndim > 2 and 1 not in spacing[:2]
    width = spacing[0] if is_calibrated else 1.0
    volume = flat_volume(pixels.reshape(pixels.shape[-2:]), (width, width * spacing[1] / spacing[0]))
    return Radiograph(volume, calibration="detector" if is_calibrated else None)


def checked_radiograph(radiograph: Radiograph) -> Radiograph:
    """With finite pixels of a plausible shape, or a refusal."""
    width, height = pixel_size(radiograph)
    if not 1 / _MOST_OBLONG <= height / width <= _MOST_OBLONG:
        raise RefusedInput(f"The header claims pixels that are {height / width:.3g} times as high as they are wide.")
    if (pixels := radiograph.volume.array).dtype.kind == "f":
        radiograph = replace(
            radiograph, volume=Volume(np.nan_to_num(pixels, posinf=0, neginf=0), radiograph.volume.affine)
        )
    return radiograph


def read_picture(path: Path, labels: bool = False) -> tuple[np.ndarray, float] | None:
    """Grey values, or with `labels` a palette's numbers, and a pixel's height over its width. None for other files."""
    with refusing_damage("The picture"), warnings.catch_warnings(action="ignore"), path.open("rb") as file:
        if (start := file.peek(132))[128:132] == b"DICM":  # its preamble may be a TIFF header
            return None
        try:
            picture: Image.Image = Image.open(file, formats=_FORMATS)
        except Image.DecompressionBombError:
            raise RefusedInput(f"The picture has more than {MAX_PIXELS // 10**6} million pixels.") from None
        except UnidentifiedImageError:
            if not path.name.lower().endswith(PICTURE_SUFFIXES):
                return None
            if not start or start.startswith(_SIGNATURES):
                raise
            raise RefusedInput("The file is not PNG, JPEG, TIFF or BMP, despite its name; save it as PNG.") from None
        require_flat((_pages(picture), picture.height, picture.width))
        across, down = (float(n) for n in picture.info.get("dpi") or picture.info.get("aspect") or (1, 1))
        aspect = across / down if across > 0 and down > 0 else 1.0
        if picture.getexif().get(_ORIENTATION, 1) in (5, 6, 7, 8):
            aspect = 1 / aspect
        ImageOps.exif_transpose(picture, in_place=True)
        if not picture.mode.startswith(("I", "F")) and picture.mode not in ("L", "P" * labels):
            picture = picture.convert("L")
        pixels = np.asarray(picture)
    return pixels.astype(pixels.dtype.newbyteorder("="), copy=False), aspect


def _pages(picture: Image.Image) -> int:
    """A smaller second page is a thumbnail, and a camera's JPEG may carry a preview."""
    pages, size = getattr(picture, "n_frames", 1), picture.size
    if picture.format != "TIFF" or pages == 1:
        return 1
    picture.seek(1)
    alike = picture.size == size
    picture.seek(0)
    return pages if alike else 1
