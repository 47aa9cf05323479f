"""What each check of a found shoulder buys: python benchmarks/bones_plausibility.py DATA [--model DIR]

Each is switched off in turn, on the real validation scans: as they are, cut short, and with a header that is wrong.
"""

import argparse
from collections import Counter
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

import numpy as np
from bones_real import VALIDATION
from scipy.spatial import KDTree
from stage_geometry import table

from shoulderkit.imaging.read import read_scan
from shoulderkit.imaging.volume import Volume
from shoulderkit.pipelines.bones import plausibility
from shoulderkit.pipelines.bones.locate import Candidate, locate
from shoulderkit.progress import silent
from shoulderkit.runtime.devices import choose_device
from shoulderkit.runtime.inference import Predictor
from shoulderkit.runtime.models import Network, load_model

CHECKS = (None, "_is_faint", "_contradicts_header", "_hangs_upside_down", "_is_misshapen", "_is_sure_joint")
TURNS = ([-1, -1, 1, 1], [-1, 1, -1, 1], [1, -1, -1, 1])  # prone, feet first, and both
SHOULDERS, CUT, TURNED, OTHER = "shoulders", "cut through the joint", "wrong header", "other parts"


def candidates(data: Path, network: Network) -> Iterator[tuple[str, Volume, list[Candidate]]]:
    def found(kind: str, scan: Volume) -> tuple[str, Volume, list[Candidate]]:
        return kind, scan, locate(scan, network, Predictor(choose_device("cpu")), silent)

    for name in VALIDATION:
        scan, other = read_scan(data / "ct" / "train" / name / "ct.nii.gz").volume.upright(), name.startswith("not_")
        yield (whole := found(OTHER if other else SHOULDERS, scan))
        for turn in TURNS:
            yield found(OTHER if other else TURNED, Volume(scan.array, np.diag(turn) @ scan.affine))
        if not other:
            humerus, scapula = (whole[2][0].of(bone)[0].points for bone in ("humerus", "scapula"))
            joint = scapula[KDTree(humerus).query(scapula)[0].argmin()]
            yield found(CUT, scan[max(int(scan.grid.to_index(joint - [0, 0, 15])[0]), 0) :, :, :])


def main(data: Path, model: Path | None) -> None:
    network, proposed, taken = load_model("bones", model).networks["coarse"], Counter(), Counter()
    for kind, scan, own in candidates(data, network):
        proposed[kind] += len(own)
        fits = {one: plausibility._fit(one, scan.grid) for one in own}
        with patch.object(plausibility, "_fit", lambda one, _, fits=fits: fits[one]):
            for check in CHECKS:
                with patch.object(plausibility, check, lambda *_: False) if check else nullcontext():
                    taken[check, kind] += sum(plausibility._is_shoulder(one, scan.grid, network.limits) for one in own)
    kinds = SHOULDERS, CUT, TURNED, OTHER
    head = ["switched off", *(f"{kind}: taken, of {proposed[kind]}" for kind in kinds)]
    table(head, [[check or "none", *(taken[check, kind] for kind in kinds)] for check in CHECKS])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", type=Path)
    main(**vars(parser.parse_args()))
