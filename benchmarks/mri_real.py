"""A real exam, a real series changed in ways that should not matter, and scans to refuse: mri_real.py DATA"""

import sys
from pathlib import Path

import numpy as np
from stage_geometry import table

from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.read import read_scan
from shoulderkit.imaging.scan import Scan
from shoulderkit.imaging.volume import MIRROR, Volume
from shoulderkit.pipelines import TASKS
from shoulderkit.pipelines.loading import CaseFiles
from shoulderkit.pipelines.mri.exam import plane_of
from shoulderkit.pipelines.mri.measure import mri_scan
from shoulderkit.simulation.mri_scan import examine_elsewhere
from shoulderkit.simulation.mri_scanner import MriProtocol

SHOWN = (
    "glenoid_width",
    "glenoid_height",
    "glenoid_bone_loss",
    "humeral_head_radius",
    "series_distance",
    "glenoid_width_range",
)


def outcome(scan: Scan | Volume) -> list[str]:
    try:
        shoulders = mri_scan(Scan(scan) if isinstance(scan, Volume) else scan).shoulders
    except RefusedInput as refusal:
        return [f"refused: {refusal}", *[""] * len(SHOWN)]
    side, shoulder = " and ".join(shoulders), next(iter(shoulders.values()))
    return [side, *(f"{shoulder.measurements[n].value:.1f}" if n in shoulder.measurements else "-" for n in SHOWN)]


data = Path(sys.argv[1])
real = read_scan(data / "mri/test/shoulder_right_pdfs.nii.gz", "MR").volume.upright()
exam = CaseFiles(data / "mri_exam").scan(TASKS["mri"])
scans = {
    "the exam, fused": exam,
    **{f"its {plane_of(series)} series": series for series in exam.exam},
    "as it is": real,
    "mirrored": Volume(real.array, MIRROR @ real.affine),
    "every other slice": real[::2, :, :],
    "every other pixel": real[:, ::2, ::2],
    "without its lowest slice": real[1:, :, :],
    "front and back exchanged": Volume(real.array, np.diag([1, -1, 1, 1]) @ real.affine),
    "upside down": Volume(real.array, np.diag([1, 1, -1, 1]) @ real.affine),
}
for name in ("mri/test/thigh_t1", "mri/train/sts_a_t1", "mri/train/scapular_body_only_t1", "ct/test/ricord_a/ct"):
    scans[name] = read_scan(data / f"{name}.nii.gz", "MR").volume
ct = scans["ct/test/ricord_a/ct"]
for name, window in (
    ("offset by 1,024", (-1024, 3071)),
    ("in a soft window", (-160, 240)),
    ("in a bone window", (-450, 1050)),
):
    scans[f"that CT, {name}"] = Volume(np.clip(ct.array, *window) - window[0], ct.affine)
scans["the negative of the real series"] = Volume(real.array.max() - real.array, real.affine)
for folder in sorted(data.glob("ct/test/not_shoulder_*")):
    for sequence, axis in (("pd_fs", 0), ("t1", 1)):
        ct, rng = read_scan(folder / "ct.nii.gz").volume, np.random.default_rng(axis)
        scans[f"{folder.name}, simulated {sequence}"] = examine_elsewhere(ct, MriProtocol(sequence, axis), rng)
table(["scan", "side", *SHOWN], [[name, *outcome(volume)] for name, volume in scans.items()])
