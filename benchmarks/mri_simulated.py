"""MRI accuracy on the cases of make_mri_cases.py: python benchmarks/mri_simulated.py CASES.csv [--model DIR]"""

import argparse
from pathlib import Path

import numpy as np
from stage_geometry import table

from shoulderkit.cases import read_cases
from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.masks import read_mask
from shoulderkit.imaging.read import read_scan
from shoulderkit.pipelines.mri.definitions import DEFECT, INDISTINCT
from shoulderkit.pipelines.mri.grids import resolved_grid
from shoulderkit.pipelines.mri.measure import mri_scan
from shoulderkit.pipelines.mri.training.evaluation import MPTS, measurement_errors
from shoulderkit.pipelines.options import Options

SHOWN = (MPTS, "glenoid_width", "glenoid_height", "glenoid_bone_loss", "glenoid_version", "glenoid_inclination")
RIMS = {INDISTINCT(): "rim indistinct", DEFECT(): "flagged for rim loss"}


def cell(errors: list[float], signed: bool) -> str:
    if not errors:
        return "-"
    bias = f", bias {np.mean(errors):+.1f}" * signed
    return f"{np.abs(errors).mean():.2f} (n {len(errors)}, worst {np.abs(errors).max():.1f}{bias})"


def main(cases: Path, model: Path | None) -> None:
    rows = []
    for case in read_cases(cases):
        scan = read_scan(case.required_path("scan"), "MR")
        truth = read_mask(case.required_path("mask"), resolved_grid(scan))
        try:
            result = mri_scan(scan, None, Options(model=model))
        except RefusedInput as refusal:
            print(f"Case {case.name} was refused: {refusal}")
            continue
        found = result.segmentation
        if found.segments.keys() != truth.segments.keys():
            print(f"Case {case.name} gave {', '.join(found.segments)} for {', '.join(truth.segments)}.")
        for side, errors in measurement_errors(scan, found, truth).items():
            shoulder = result.shoulders[side]
            given = {name: error for name, error in errors.items() if name not in shoulder.missing}
            rim = next((name for flag, name in RIMS.items() if flag in shoulder.flags), "rim not flagged")
            rows.append({**case.cells, **given, "rim": rim})
    groups = {"all": rows, "with a rim defect": [row for row in rows if float(row["defect"])]}
    for column in ("rim", "plane", "sequence"):
        groups |= {value: [row for row in rows if row[column] == value] for value in {row[column]: 0 for row in rows}}
    for name, limit in ((MPTS, 0.9), ("glenoid_width", 1), ("glenoid_bone_loss", 3)):
        sizes = np.abs([row[name] for row in rows if name in row])
        print(f"{name}: {np.sum(sizes <= limit)} of {len(sizes)} within {limit}, median {np.median(sizes):.2f}")
    print("Mean size of the error, in mm, points and degrees")
    table(
        ["scans", *SHOWN],
        [[name, *(cell([r[m] for r in own if m in r], m != MPTS) for m in SHOWN)] for name, own in groups.items()],
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path)
    parser.add_argument("--model", type=Path)
    main(**vars(parser.parse_args()))
