"""Eight-bit networks against fp32, on real CTs: python benchmarks/eight_bit.py DATA [--scans test/ricord_a …]"""

import argparse
import os
from contextlib import suppress
from pathlib import Path
from unittest import mock

import numpy as np
from stage_geometry import table

from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.distances import distance_to
from shoulderkit.imaging.read import read_scan
from shoulderkit.imaging.scan import Scan
from shoulderkit.imaging.segmentation import Segmentation
from shoulderkit.pipelines.muscles.predict import with_muscles
from shoulderkit.pipelines.options import Options
from shoulderkit.pipelines.stage.measure import stage_scan
from shoulderkit.result import Result
from shoulderkit.runtime.inference import release_memory
from shoulderkit.stats.overlap import overlap, spread_points
from shoulderkit.structures import MUSCLES


def outcome(scan: Scan, precision: str) -> tuple[Result, Segmentation]:
    release_memory()
    with mock.patch.dict(os.environ, SHOULDERKIT_PRECISION=precision):
        result = stage_scan(scan)
        with suppress(RefusedInput):
            return result, with_muscles(scan, result.segmentation, MUSCLES, Options()).segmentation
        return result, result.segmentation


def row(folder: Path) -> list[str]:
    scan = read_scan(folder / "ct.nii.gz")
    (rounded, rounded_masks), (exact, exact_masks) = (outcome(scan, precision) for precision in ("", "fp32"))
    gaps = [
        distance_to(surface, spread_points(rounded.surfaces[name], 4000)).mean()
        for name, surface in exact.surfaces.items()
    ]
    muscles = [
        overlap(segment, rounded_masks.segments[name])["dice"]
        for name, segment in exact_masks.segments.items()
        if name.startswith(MUSCLES)
    ]
    angles, changed = {}, []
    for side, one in exact.shoulders.items():
        other = rounded.shoulders[side]
        for name in one.measurements.keys() & other.measurements.keys():
            if one.measurements[name].unit == "deg":
                angles[f"{side} {name}"] = abs(one.measurements[name].value - other.measurements[name].value)
        changed += [f"{side} {name} is absent" for name in sorted(one.measurements.keys() ^ other.measurements.keys())]
        grades = [{(name, grade.value) for name, grade in own.grades.items()} for own in (one, other)]
        changed += [f"{side} {name}" for name in sorted({name for name, _ in grades[0] ^ grades[1]})]
    worst = max(angles, key=angles.get, default=None)
    spread = f"{np.median(list(angles.values())):.2f}; {angles[worst]:.1f}, {worst}" if worst else ""
    return [folder.name, f"{np.mean(gaps):.3f}", spread, f"{min(muscles):.3f}" if muscles else "", ", ".join(changed)]


def main(data: Path, scans: list[str]) -> None:
    folders = [data / "ct" / name for name in scans] or sorted((data / "ct" / "test").iterdir())
    head = ["scan", "bones' surfaces apart, mm", "angles, °: median; largest", "muscles: least Dice", "other grades"]
    table(head, [row(folder) for folder in folders if not folder.name.startswith("not_")])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--scans", nargs="+", default=[])
    main(**vars(parser.parse_args()))
