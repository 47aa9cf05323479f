"""NRRD files."""

import json
import math
from pathlib import Path
from typing import Any

import nrrd
import numpy as np

from shoulderkit.errors import RefusedInput
from shoulderkit.files import replacing
from shoulderkit.imaging.limits import NO_ORIENTATION, detached, require_one_volume, require_plausible
from shoulderkit.imaging.scan import Scan
from shoulderkit.imaging.slices import Slab
from shoulderkit.imaging.volume import Volume
from shoulderkit.structures import SIDES

_TO_LPS = {
    **dict.fromkeys(["left-posterior-superior", "lps"], (1, 1, 1)),
    **dict.fromkeys(["right-anterior-superior", "ras"], (-1, -1, 1)),
    **dict.fromkeys(["left-anterior-superior", "las"], (1, -1, 1)),
}
_KEPT = "Shoulder_Scan"
_MILLIMETRES = {"m": 1000.0, "cm": 10.0, "um": 0.001}


def read(path: Path) -> Scan:
    """With what `write_scan` kept of its DICOM headers."""
    (volume,), header = read_layers(path, single=True)
    kept = json.loads(header.get(_KEPT, "{}"))
    slabs = [Slab((float(x), float(y), float(z)), *map(float, rest)) for (x, y, z), *rest in kept.get("slabs", ())]
    side = kept["side"] if kept.get("side") in SIDES else None
    return Scan(volume, slabs=tuple(slabs), side=side, kilovolts=float(kept.get("kilovolts") or 0) or None)


def write_scan(scan: Scan, path: Path) -> None:
    """A copy that still knows its true slice thickness, its stated side and its tube voltage."""
    with replacing(path) as partial:
        write(
            scan.volume,
            partial,
            **{_KEPT: json.dumps({"slabs": scan.slabs, "side": scan.side, "kilovolts": scan.kilovolts})},
        )


def read_layers(path: Path, single: bool = False) -> tuple[list[Volume], dict[str, Any]]:
    """The volumes along the axis that is not spatial, if there is one, and the header."""
    with path.open("rb") as file:
        # pynrrd drops what is not ASCII from the bytes that it decodes itself, such as accents in segment names.
        if not b"NRRD".startswith(file.peek(4)[:4]):
            raise RefusedInput("The file is not NRRD, despite its name; convert it again.")
        lines = []
        while (line := file.readline(1 << 16)).strip():
            lines.append(line.decode(errors="replace"))
        header = nrrd.read_header(lines)
        if header["encoding"].lower() in ("hex", "zrl"):
            raise RefusedInput("The NRRD file has an encoding that cannot be read; save it raw or with gzip.")
        sizes = header["sizes"]
        require_one_volume(sizes[:3])
        signs = _TO_LPS.get(header.get("space", "").lower().removesuffix("-time"))
        if signs is None or "space directions" not in header:
            require_one_volume(sizes)
            raise RefusedInput(NO_ORIENTATION)
        directions = np.asarray(header["space directions"])[:, :3]
        spatial = np.nan_to_num(directions).any(axis=1)
        require_one_volume([*sizes[spatial], *(sizes[~spatial] if single else ())])
        affine = np.eye(4)
        affine[:3] = np.column_stack([*directions[spatial][::-1], header.get("space origin", np.zeros(3))[:3]])
        affine[:3] *= np.array(signs)[:, None] * _MILLIMETRES.get(header.get("space units", ["mm"])[0], 1.0)
        shape = sizes[spatial][::-1].tolist()
        require_plausible(shape, affine, math.prod(sizes[~spatial].tolist()))
        if source := header.get("data file", header.get("datafile")):
            detached(path, source)
        array = nrrd.read_data(header, file, str(path), index_order="C")
    layers = array.transpose(np.argsort(spatial[::-1], kind="stable")).reshape(-1, *shape)
    return [Volume(layer, affine) for layer in layers], header


def write(volume: Volume, path: Path, **fields: str) -> None:
    header = {
        **fields,
        "space": "left-posterior-superior",
        "space directions": volume.affine[:3, 2::-1].T,
        "kinds": ["domain"] * 3,
        "encoding": "gzip",
        "space origin": volume.affine[:3, 3],
    }
    nrrd.write(str(path), volume.array, header, compression_level=1, index_order="C")
