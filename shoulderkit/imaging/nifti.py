"""NIfTI files, and nibabel's images."""

import gzip
import io
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import nibabel
import numpy as np
from nibabel.arrayproxy import ArrayProxy

from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.frames import RAS_TO_LPS
from shoulderkit.imaging.limits import NO_ORIENTATION, require_one_volume, require_plausible, require_voxels
from shoulderkit.imaging.scan import Scan
from shoulderkit.imaging.volume import Volume

_MILLIMETRES = {1: 1000.0, 3: 0.001}  # by the code for metres and for microns
_BEST_PACKING = 1032  # of gzip
_PIECE = 1 << 20
_MAX_EXTENSIONS = 1 << 22  # bytes


def read(path: Path) -> Scan:
    with _opened(path) as (header, file):
        sizes = header.get_data_shape()
        require_one_volume(sizes)
        affine = _affine(header)
        require_plausible(sizes[2::-1], affine)
        return Scan(Volume(_voxels(header, file).reshape(sizes[2::-1]), affine))


def read_unplaced(path: Path) -> np.ndarray:
    """The voxels alone, with any number of axes."""
    with _opened(path) as (header, file):
        return _voxels(header, file)


def read_label_table(path: Path) -> dict[int, str] | None:
    """The names of the labels, where an extension of the header lists them, as TotalSegmentator's does."""
    with _opened(path) as (header, file):
        size = file.tell() - header.single_vox_offset
        file.seek(header.single_vox_offset)
        return _label_table(file.read(min(size, _MAX_EXTENSIONS)))


def nibabel_label_table(image: Any) -> dict[int, str] | None:
    """As `read_label_table`, for an image in memory."""
    content = io.BytesIO()
    for extension in getattr(image.header, "extensions", ()):
        extension.write_to(content, byteswap=False)
    return _label_table(content.getvalue())


def _label_table(extensions: bytes) -> dict[int, str] | None:
    if b"LabelTable>" not in extensions:
        return None
    # The table alone is parsed, so that no entity can be declared.
    start, end = extensions.index(b"<LabelTable"), extensions.index(b"</LabelTable>")
    rows = list(ElementTree.fromstring(extensions[start:end].decode(errors="replace") + "</LabelTable>"))
    names = {int(row.attrib["Key"]): row.text or "" for row in rows}
    if len(names) < len(rows):
        raise RefusedInput("The table of labels in the file's header lists one value twice; save the mask again.")
    return names or None


@contextmanager
def _opened(path: Path) -> Iterator[tuple[nibabel.Nifti1Header, io.BufferedIOBase]]:
    with path.open("rb") as stored:
        # By content: browsers unpack a .nii.gz and keep its name.
        packed = stored.peek(2).startswith(b"\x1f\x8b")
        file = gzip.GzipFile(fileobj=stored) if packed else stored
        start = file.read(540)
        kind = nibabel.Nifti2Header if nibabel.Nifti2Header.may_contain_header(start) else nibabel.Nifti1Header
        header = kind(start[: kind.sizeof_hdr], check=False)
        if header["magic"] != kind.single_magic:
            if len(start) < kind.sizeof_hdr and start[:1] in b"\x5c\x1c\0":  # as a header's length starts
                raise EOFError
            raise RefusedInput("The file is not NIfTI with its voxels in it, despite its name; convert the scan again.")
        require_voxels(sizes := header.get_data_shape())
        length = math.prod(sizes) * header.get_data_dtype().itemsize
        if length > path.stat().st_size * (_BEST_PACKING if packed else 1):
            raise EOFError
        file.seek(max(header.get_data_offset(), kind.single_vox_offset))
        yield header, file


def _voxels(header: nibabel.Nifti1Header, file: io.BufferedIOBase) -> np.ndarray:
    """Piece by piece: nibabel would take all the memory that the header claims, and twice that for gzip."""
    array = np.empty(header.get_data_shape()[::-1], header.get_data_dtype())
    content = array.reshape(-1).view(np.uint8).data
    for start in range(0, len(content), _PIECE):
        if file.readinto(piece := content[start : start + _PIECE]) != len(piece):
            raise EOFError
    file.seek(0, os.SEEK_END)  # gzip verifies its checksum only there
    return _scaled(array, *header.get_slope_inter())


def _scaled(array: np.ndarray, slope: float | None, intercept: float) -> np.ndarray:
    if slope is not None and (slope, intercept) != (1, 0) and array.dtype.kind in "iuf":
        array = array.astype(np.float32, copy=False)
        array *= np.float32(slope)
        array += np.float32(intercept)
    return array


def _affine(header: nibabel.Nifti1Header) -> np.ndarray:
    if header["pixdim"][0] != -1:
        header["pixdim"][0] = 1  # as the standard says
    forms = [form for form, code in (header.get_sform(coded=True), header.get_qform(coded=True)) if code > 0]
    if not forms:
        raise RefusedInput(NO_ORIENTATION)
    if np.linalg.det(forms[0]) * np.linalg.det(forms[-1]) < 0:
        raise RefusedInput("The file's two orientations (qform and sform) mirror each other, so its side is unknown.")
    affine = (RAS_TO_LPS @ forms[0])[:, [2, 1, 0, 3]]
    affine[:3] *= _MILLIMETRES.get(int(header["xyzt_units"]) % 8, 1.0)
    return affine


def from_nibabel(image: Any) -> Volume:
    require_one_volume(image.shape)
    # A new image's header agrees with its affine, even if that was changed in place.
    kind = type(image) if isinstance(image, nibabel.Nifti1Pair) else nibabel.Nifti1Image
    affine = _affine(kind.from_image(image).header)
    require_plausible(image.shape[2::-1], affine)
    return Volume(nibabel_voxels(image).reshape(image.shape[2::-1]), affine)


def nibabel_voxels(image: Any) -> np.ndarray:
    """Scaled as `read` scales them, so that an image has the fingerprint of its file."""
    stored = image.dataobj
    if isinstance(stored, ArrayProxy):
        return _scaled(np.array(stored.get_unscaled().T, order="C"), stored.slope, stored.inter)
    array = np.array(np.asarray(stored).T, order="C")
    return array.view(np.uint8) if array.dtype == bool else array


def to_nibabel(volume: Volume) -> nibabel.Nifti1Image:
    affine = RAS_TO_LPS @ volume.affine[:, [2, 1, 0, 3]]
    image = nibabel.Nifti1Image(volume.array.T, affine, dtype=volume.array.dtype)
    image.set_qform(affine, "scanner")
    image.set_sform(affine, "scanner")
    image.header.set_xyzt_units("mm")
    return image


def write(volume: Volume, path: Path) -> None:
    to_nibabel(volume).to_filename(path)
