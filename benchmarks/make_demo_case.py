"""Write the simulated cases that ship with the library: python benchmarks/make_demo_case.py DATA"""

import sys
from pathlib import Path

import numpy as np

from shoulderkit.demo_case import DEMO_CT, DEMO_TRUTH
from shoulderkit.imaging.read import write_volume
from shoulderkit.imaging.seg_nrrd import write_segmentation
from shoulderkit.imaging.volume import Grid, Volume, apply_affine
from shoulderkit.simulation.atlas import Atlas
from shoulderkit.simulation.disease import Disease
from shoulderkit.simulation.fields import about
from shoulderkit.simulation.muscle_atlas import MuscleAtlas
from shoulderkit.simulation.muscle_scan import scan_muscle
from shoulderkit.simulation.patient import Patient
from shoulderkit.simulation.scanner import Protocol, scan_patient


def write_joint(meshes: Path) -> None:
    rng = np.random.default_rng(11)
    anatomy = Atlas(meshes / "open3dmodel", [meshes / "utah_humerus_a"], own_bones=False).pose(rng, elevation=6)
    placement = about(anatomy.joint.glenoid, np.eye(3))
    placement[:3, 3] = np.array([-150, 0, 0]) - anatomy.joint.glenoid
    disease = Disease(joint_space=1.1, superior_shift=-3, head_spur=6, sclerosis=1.0, cysts=2, osteoporosis=0.5)
    patient = Patient(anatomy, disease, rng, placement)
    head = anatomy.joint.head.centre
    in_view = np.vstack([anatomy.bones["scapula"].points, head - 40, head + 35])
    field = Grid.covering(apply_affine(in_view, placement), 0.9, margin=8)
    scan, truth = scan_patient(patient, field, Protocol(slice=0.9, pixel=0.9, noise=9), rng)
    write_small(scan, 20, DEMO_CT)
    write_segmentation(truth, DEMO_TRUTH)


def write_deltoid(meshes: Path) -> None:
    rng = np.random.default_rng(2)
    atlas = MuscleAtlas(meshes / "open3dmodel", [meshes / "utah_humerus_a"], own_bones=False)
    atlas.clearance_mm = Atlas.clearance_mm  # which gives this patient a more usual pose
    anatomy = atlas.pose(rng, elevation=6)
    fat = {"deltoid": 0.12, "supraspinatus": 0.24, "infraspinatus": 0.1, "subscapularis": 0.06}
    scan, truth, _ = scan_muscle(anatomy, Protocol(slice=1.5, pixel=1.2, noise=6), rng, fat, streak=2.0, voxel=1.2)
    write_small(scan, 10, DEMO_CT.with_name("deltoid_ct.nii.gz"))
    write_segmentation(truth, DEMO_TRUTH.with_name("deltoid_truth.seg.nrrd"))


def write_small(scan: Volume, step: int, path: Path) -> None:
    """Coarse grey levels and flat air keep the file small."""
    values = np.where(scan.array < -780, -1000, np.round(scan.array / step) * step).astype(np.int16)
    write_volume(Volume(values, scan.affine), path)


if __name__ == "__main__":
    for write in (write_joint, write_deltoid):
        write(Path(sys.argv[1]) / "anatomy" / "train")
