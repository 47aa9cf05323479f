"""Score the exams of make_mri_exams.py, fused and plane by plane: mri_exams.py EXAMS OUT.json [--model DIR]

A number's error is against the same measurement of the true mask, which is taken once, in the fused exam's field.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from make_mri_cases import PLANES
from stage_geometry import table

from shoulderkit.anatomy.bone import Bone
from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.masks import read_mask
from shoulderkit.imaging.meshing import mask_surface
from shoulderkit.imaging.read import read_scan
from shoulderkit.imaging.scan import Scan
from shoulderkit.pipelines import TASKS
from shoulderkit.pipelines.loading import CaseFiles
from shoulderkit.pipelines.mri.exam import plane_of, series_showing
from shoulderkit.pipelines.mri.measure import mri_scan
from shoulderkit.pipelines.mri.registration import gaps_to
from shoulderkit.pipelines.options import Options

NUMBERS = ("glenoid_width", "glenoid_bone_loss", "glenoid_height", "glenoid_version")


def truth_file(exam: Path, plane: str) -> Path:
    return exam.with_name(f"{exam.name}-{plane}.seg.nrrd")


def true_numbers(exam: Path, scan: Scan) -> dict[str, float]:
    if not (kept := exam.with_name(f"{exam.name}.json")).exists():
        (shoulder,) = mri_scan(scan, read_mask(truth_file(exam, PLANES[0])), resolve=False).shoulders.values()
        kept.write_text(json.dumps({name: found.value for name, found in shoulder.measurements.items()}))
    return json.loads(kept.read_bytes())


def score(exam: Path, scan: Scan, true: dict[str, float], model: Path | None) -> dict:
    try:
        result = mri_scan(scan, None, Options(model=model))
    except RefusedInput as refusal:
        return {"refused": str(refusal)}
    ((side, shoulder),) = result.shoulders.items()
    used, name = series_showing(scan, result.segmentation, side), f"scapula_{side}"
    truth = read_mask(truth_file(exam, plane_of(used[0])))
    if name not in truth.segments:
        return {"refused": "WRONG SIDE"}

    def is_cut(points: np.ndarray) -> np.ndarray:
        return np.max([series.volume.grid.depth_of(points) for series in used], axis=0) < 1.5

    ours, theirs = (Bone.of(s, is_cut, dense=True) for s in (result.surfaces[name], mask_surface(truth.volume(name))))
    gaps = [np.nanmean(gaps_to(a, b.sample(3000).points)) for a, b in ((ours, theirs), (theirs, ours))]
    values = {key: found.value for key, found in shoulder.measurements.items()}
    errors = {key: round(values[key] - true[key], 2) for key in NUMBERS if key in values and key in true}
    findings = result.segmentation.segments[name].provenance.findings
    flags = [flag.code for flag in shoulder.flags]
    return {"series": len(used), "surface": float(np.mean(gaps)), **errors, "flags": flags, "findings": findings}


def cell(rows: list[dict], name: str) -> str:
    errors = np.array([row[name] for row in rows if name in row])
    if not len(errors):
        return "-"
    return f"{np.abs(errors).mean():.2f} (n {len(errors)}, worst {np.abs(errors).max():.1f}, bias {errors.mean():+.1f})"


def main(exams: Path, out: Path, model: Path | None) -> None:
    scores = json.loads(out.read_bytes()) if out.exists() else {}
    for exam in sorted(folder for folder in exams.iterdir() if folder.is_dir()):
        if f"{exam.name}-fused" not in scores:
            whole = CaseFiles(exam).scan(TASKS["mri"])
            scans = {plane: read_scan(exam / f"{plane}.nrrd", "MR") for plane in PLANES} | {"fused": whole}
            true = true_numbers(exam, whole)
            scores |= {f"{exam.name}-{kind}": score(exam, scan, true, model) for kind, scan in scans.items()}
            out.write_text(json.dumps(scores, indent=1))
    rows = []
    for magnet in ("routine", "weak"):
        for label, kinds in {"one plane": PLANES, **{plane: (plane,) for plane in PLANES}, "fused": ("fused",)}.items():
            own = [row for name, row in scores.items() if magnet in name and name.endswith(kinds)]
            refused = sum("refused" in row for row in own)
            rows.append([f"{magnet}, {label}", len(own), refused, *(cell(own, name) for name in ("surface", *NUMBERS))])
    table(["mean size of the error", "scans", "refused", "surface", *NUMBERS], rows)
    print(sum(row.get("refused") == "WRONG SIDE" for row in scores.values()), "had the wrong side")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("exams", type=Path)
    parser.add_argument("out", type=Path, help="a JSON file of each scan's scores, from which a run resumes")
    parser.add_argument("--model", type=Path)
    main(**vars(parser.parse_args()))
