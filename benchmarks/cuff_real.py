"""The cuff in real scans: python benchmarks/cuff_real.py DATA [--split test] [--masks FOLDER]

A person's two sides should agree, and so should a scan and itself without the medial third of each scapula, as a
dedicated shoulder CT would show it. The cut scan is outlined anew, bones included. Also given: how far the deltoid's
`fat_voxel_share` exceeds that of its core, which is the fat that its outline takes in; and the time after an edit.
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from shoulderkit.anatomy.thresholds import BORDER_MM, FAT_VOXEL_HU
from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.masks import on_grid, read_mask
from shoulderkit.imaging.morphology import erode
from shoulderkit.imaging.read import read_scan
from shoulderkit.imaging.scan import Scan
from shoulderkit.imaging.segmentation import Segment, Segmentation
from shoulderkit.pipelines.bones.checks import sparse_points
from shoulderkit.pipelines.cuff import cuff_scan
from shoulderkit.pipelines.muscles.radiomics import Histogram
from shoulderkit.pipelines.options import Options
from shoulderkit.structures import CUFF

ANEW, KEPT = "outlined anew", "same outlines"


def without_medial_third(scan, mask, side):
    """Cut by a sagittal plane, a third of the way from the scapula's most medial point to its most lateral."""
    volume, across = scan.volume.upright(), sparse_points(mask, f"scapula_{side}")[:, 0]
    level = np.interp(1 / 3 if side == "left" else 2 / 3, (0, 1), (across.min(), across.max()))
    column = round(volume.grid.to_index([level, 0, 0])[2])
    return Scan(volume[:, :, slice(column, None) if side == "left" else slice(column)])


def values(result, side):
    shoulder = result.shoulders.get(side)
    return {name: number.value for name, number in shoulder.measurements.items()} if shoulder else {}


def changes(before, after):
    """For each muscle: in percent of its area and of its lateral volume, and in points of its fat."""

    def change(name, relative):
        old, new = before.get(name, np.nan), after.get(name, np.nan)
        return 100 * (new / old - 1) if relative else new - old

    kinds = {"area": True, "lateral_volume": True, "fatty_infiltration": False, "y_view_fat": False}
    return {kind: [change(f"{muscle}_{kind}", relative) for muscle in CUFF] for kind, relative in kinds.items()}


def cut_changes(scan, result, side, options):
    cut = without_medial_third(scan, result.segmentation, side)
    names = [name for name in result.segmentation.segments if name.endswith(side)]
    kept = Segmentation(cut.volume.grid, {name: on_grid(result.segmentation, name, cut.volume.grid) for name in names})
    for how, mask in ((ANEW, None), (KEPT, kept.stamped(scan=None))):
        try:
            after = values(cuff_scan(cut, mask, replace(options, side=side)), side)
        except RefusedInput as refusal:
            print(f"  {side}, {how}: {refusal}")
            after = {}
        yield from ((f"cut, {how}: {kind}", row) for kind, row in changes(values(result, side), after).items())


def fat_taken_in(scan, mask, name):
    segment = mask.segments[name]
    core = erode(mask.volume(name).padded().array, mask.grid.spacing, BORDER_MM)[1:-1, 1:-1, 1:-1]
    whole, inner = (Histogram.of(scan.volume.array[segment.box][part]) for part in (segment.mask, core))
    return 100 * (whole.share(*FAT_VOXEL_HU) - inner.share(*FAT_VOXEL_HU))


def seconds_after_an_edit(scan, mask, name):
    voxels = mask.segments[name].mask.copy()
    voxels[len(voxels) // 2] = False
    edited = Segmentation(mask.grid, {**mask.segments, name: Segment(voxels, mask.segments[name].box)})
    started = time.process_time()
    cuff_scan(scan, edited)
    return time.process_time() - started


def rows_of(scan, bones, options):
    result = cuff_scan(scan, bones, options)
    mask, right = result.segmentation, values(result, "right")
    yield "edit, CPU seconds", [seconds_after_an_edit(scan, mask, f"infraspinatus_{next(iter(result.shoulders))}")]
    for kind in ("volume", "fat"):
        yield f"sides: {kind}", [right.get(f"{muscle}_{kind}_against_other_side", np.nan) for muscle in CUFF]
    for side in result.shoulders:
        yield "occupation ratio", [values(result, side).get("occupation_ratio", np.nan)]
        if (name := f"deltoid_{side}") in mask.segments:
            yield "deltoid: fat voxels, whole less core", [fat_taken_in(scan, mask, name)]
        yield from cut_changes(scan, result, side, options)


def main(data: Path, split: str, masks: Path | None, model: Path | None, cases: list[str] | None) -> None:
    table = {}
    for folder in sorted((data / "ct" / split).iterdir()):
        if folder.name not in cases if cases else folder.name.startswith(("kbp", "not_", "sts")):
            continue
        scan, stored = read_scan(folder / "ct.nii.gz"), masks and masks / f"{split}_{folder.name}.seg.nrrd"
        print(folder.name, flush=True)
        bones = read_mask(stored, scan.volume.grid) if stored and stored.exists() else None
        for title, row in rows_of(scan, bones, Options(model=model)):
            table.setdefault(title, []).extend(row)
            print(f"  {title}:", *(f"{value:.2f}" for value in row), flush=True)
    print("| | values | absent | median size | largest |\n|---|---|---|---|---|")
    for title, column in table.items():
        sizes = np.abs(column)[np.isfinite(column)]
        print(f"| {title} | {len(sizes)} | {len(column) - len(sizes)} | {np.median(sizes):.2f} | {sizes.max():.2f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", choices=["train", "test"], default="test")
    parser.add_argument("--masks", type=Path, help="a folder of <split>_<case>.seg.nrrd, to save finding the bones")
    parser.add_argument("--model", type=Path, help="a muscle model's folder; default: the shipped one")
    parser.add_argument("--cases", nargs="+", help="default: all that show a whole shoulder on pixels of about 1 mm")
    main(**vars(parser.parse_args()))
