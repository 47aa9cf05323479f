"""A humerus and a scapula as a blob, with vertices in hundredths of a millimetre. page.js reads it too."""

from collections.abc import Mapping
from typing import Any

from shoulderkit.imaging.surface import Surface
from shoulderkit.report.meshes import decode_triples, encode_triples

NAMES = ("humerus", "scapula")
# The same for every case, in a browser and in Slicer. A view is the direction to the eye, then up; x is lateral.
LOOK: dict[str, Any] = {
    "colours": {"humerus": [0.96, 0.89, 0.75], "scapula": [0.8, 0.85, 0.92]},
    "views": [[[0, -1, 0], [0, 0, 1]], [[1, 0, 0], [0, 0, 1]], [[0, 1, 0], [0, 0, 1]], [[0, 0, 1], [0, -1, 0]]],
    "centre": [-10, 0, -28],
    "half": 105,
    "glenoid": {"view": [[1, 0, 0], [0, 0, 1]], "half": 36},  # centred on the origin, where the glenoid lies
}
_STEP_MM = 0.01


def encode_bones(bones: Mapping[str, Surface]) -> bytes:
    return encode_triples([array for name in NAMES for array in (bones[name].vertices / _STEP_MM, bones[name].faces)])


def decode_bones(unpacked: bytes) -> dict[str, Surface]:
    arrays = decode_triples(unpacked, 2 * len(NAMES))
    return {name: Surface(arrays[2 * n] * _STEP_MM, arrays[2 * n + 1]) for n, name in enumerate(NAMES)}
