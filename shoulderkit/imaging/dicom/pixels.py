"""Stored pixels to real values."""

import math
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pydicom
from pydicom import uid
from pydicom.encaps import generate_frames

from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.dicom.headers import Frame, quietly, read_whole
from shoulderkit.imaging.limits import refusing_damage
from shoulderkit.progress import Progress, silent

_CODECS: dict[str, str] = {
    **dict.fromkeys(uid.JPEGTransferSyntaxes, "jpeg_decode"),
    **dict.fromkeys(uid.JPEGLSTransferSyntaxes, "jpegls_decode"),
    **dict.fromkeys(uid.JPEG2000TransferSyntaxes, "jpeg2k_decode"),
    **dict.fromkeys([f"1.2.840.10008.1.2.4.{n}" for n in (110, 111, 112)], "jpegxl_decode"),
    uid.RLELossless: "dicomrle_decode",
}
_TISSUE = (-900, 3000)
_INT16 = np.iinfo(np.int16)


def read_frames(frames: Sequence[Frame], blank: int = 0, progress: Progress = silent) -> np.ndarray:
    """Frames of one size, rescaled, with padding set to `blank`: int16 where that is exact, else float32."""
    whole = all(frame.slope.is_integer() and frame.intercept.is_integer() for frame in frames)
    array = np.empty((len(frames), *frames[0].encoding.shape), np.int16 if whole else np.float32)
    if not _fill(array, frames, blank, progress):
        array = np.empty(array.shape, np.float32)
        _fill(array, frames, blank, progress)
    return array


def read_colour(frame: Frame) -> np.ndarray:
    """Three channels, last."""
    # pydicom knows the colour spaces, but has no permissive decoder for the lossless kinds of JPEG.
    if frame.encoding.syntax in _CODECS.keys() - {uid.JPEGBaseline8Bit, uid.RLELossless}:
        dataset, pixels = read_whole(frame.path), next(_decoded([frame], np.dtype(np.uint8)))
    else:
        pixels = (dataset := read_whole(frame.path)).pixel_array
    return (pydicom.pixels.apply_color_lut(pixels, dataset) if pixels.ndim == 2 else pixels)[..., :3]


def _fill(array: np.ndarray, frames: Sequence[Frame], blank: int, progress: Progress) -> bool:
    """False if a value does not fit."""
    files: dict[Path, list[tuple[Frame, np.ndarray]]] = defaultdict(list)
    for frame, plane in zip(frames, array, strict=True):
        files[frame.path].append((frame, plane))
    with quietly(), ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        try:
            for done, fits in enumerate(pool.map(partial(_fill_from_file, blank=blank), files.values())):
                if not fits:
                    return False
                if done % 16 == 0:
                    progress(done / len(files), "Reading the slices")
        finally:
            pool.shutdown(cancel_futures=True)
    return True


def _fill_from_file(targets: list[tuple[Frame, np.ndarray]], blank: int) -> bool:
    with refusing_damage("A DICOM file of the series"):
        stored = _stored([frame for frame, _ in targets])
        return all(_rescale(pixels, *target, blank) for pixels, target in zip(stored, targets, strict=True))


def _stored(frames: list[Frame]) -> Iterator[np.ndarray]:
    """Frames of one file."""
    path, offset, encoding = frames[0].path, frames[0].offset, frames[0].encoding
    dtype = np.dtype(f"<{'i' if encoding.signed else 'u'}{encoding.bits_allocated // 8}")
    if offset is not None:
        with path.open("rb", buffering=0) as file:
            for frame in frames:
                pixels = np.empty(encoding.shape, dtype)
                file.seek(offset + frame.index * pixels.nbytes)
                if file.readinto(pixels.data) != pixels.nbytes:
                    raise EOFError
                yield pixels
    elif encoding.syntax in _CODECS:
        yield from (pixels.astype(dtype).reshape(encoding.shape) for pixels in _decoded(frames, dtype))
    elif encoding.syntax in uid.UncompressedTransferSyntaxes:
        pixels = read_whole(path).pixel_array.reshape(-1, *encoding.shape)
        yield from (pixels[frame.index].astype(dtype) for frame in frames)
    else:
        raise RefusedInput("The DICOM files are compressed in a way that cannot be read; export them uncompressed.")


def _decoded(frames: list[Frame], dtype: np.dtype) -> Iterator[np.ndarray]:
    """Each is valid until the next. A stream that claims more pixels than its file's header does not fit `room`."""
    import imagecodecs

    dataset, encoding = read_whole(frames[0].path), frames[0].encoding
    streams = list(generate_frames(dataset.PixelData, number_of_frames=int(dataset.get("NumberOfFrames") or 1)))
    decode, room = (
        getattr(imagecodecs, _CODECS[encoding.syntax]),
        np.empty(6 * math.prod(encoding.shape), np.uint8).data,
    )
    for frame in frames:
        if encoding.syntax == uid.RLELossless:
            yield np.frombuffer(decode(streams[frame.index], dtype=dtype), dtype)
        else:
            yield decode(streams[frame.index], out=room)


def _rescale(pixels: np.ndarray, frame: Frame, out: np.ndarray, blank: int) -> bool:
    padding = _padding(pixels, frame)
    if unused := frame.encoding.bits_allocated - frame.encoding.bits_stored:  # old scanners keep overlays there
        pixels <<= unused
        pixels >>= unused
        padding |= _padding(pixels, frame)
    if out.dtype == np.float32:
        out[:] = pixels * np.float32(frame.slope) + np.float32(frame.intercept)
    else:
        slope, intercept = int(frame.slope), int(frame.intercept)
        if np.any(padding):
            np.copyto(pixels, 0, where=padding)
        ends = [int(end) * slope + intercept for end in (pixels.min(), pixels.max())]
        if min(ends) < _INT16.min or max(ends) > _INT16.max:
            return False
        # Sixteen bits may wrap on the way, and still arrive at a result that fits.
        factor, addend = np.array([slope, intercept]).astype(np.int16)
        np.add(pixels if slope == 1 else pixels * factor, addend, out=out, dtype=np.int16, casting="unsafe")
    if np.any(padding):
        np.copyto(out, blank, where=padding)
    return True


def _padding(pixels: np.ndarray, frame: Frame) -> np.ndarray | bool:
    ends = np.array(frame.encoding.padding, int).astype(pixels.dtype)  # exporters confuse signed and unsigned here
    # A tag that outlived a change of rescale would punch holes in tissue.
    if not len(ends) or any(_TISSUE[0] < int(end) * frame.slope + frame.intercept < _TISSUE[1] for end in ends):
        return False
    return pixels == ends[0] if len(ends) == 1 else (pixels >= ends.min()) & (pixels <= ends.max())
