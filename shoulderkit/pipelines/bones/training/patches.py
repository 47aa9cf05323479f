"""Patches of patients as they are before scanning, with their truth: cut from real scans, or simulated."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch

from shoulderkit.anatomy.vectors import lengths
from shoulderkit.imaging.volume import Box, Grid
from shoulderkit.simulation import mimics
from shoulderkit.simulation.anatomy import Anatomy
from shoulderkit.simulation.disease import DiseasedShoulder, distance_to_balls
from shoulderkit.simulation.landmarks import WHOLE_HUMERUS_MM, Humerus, clavicle_at
from shoulderkit.simulation.patient import Patient, ScannedPatient
from shoulderkit.simulation.presentations import PRESENTATIONS, render_phantom
from shoulderkit.simulation.shape_variation import random_warp
from shoulderkit.structures import BONES
from shoulderkit.training import augment
from shoulderkit.training.subjects import Subject, look_up

# How often each kind of patient is drawn, which follows how hard it is to learn and not how common it is.
_FREQUENCIES = dict.fromkeys(PRESENTATIONS, 2) | {
    "healthy": 16,
    "walch_a": 22,
    "walch_b1_b2": 22,
    "walch_b3_c": 10,
    "cuff_arthropathy": 7,
    "humeral_fracture": 14,
    "glenoid_fracture": 3,
    "clavicle_fracture": 4,
    "bony_bankart": 9,
    "humeral_plate": 3,
    "clavicle_plate": 1,
    "anatomic_prosthesis": 4,
    "reverse_prosthesis": 4,
    "arthrogram": 11,
    "filled_veins": 9,
    "ribs_on_blade": 4,
    "whole_humerus": 4,
}
# At 2 mm, one kind of arthritis looks much like another, and what is hard is to name a piece that lies apart.
_COARSE_FREQUENCIES = _FREQUENCIES | {"walch_a": 7, "walch_b1_b2": 7, "walch_b3_c": 4, "humeral_fracture": 24}
_INCIDENTAL = ((mimics.filled_veins, 0.08), (mimics.calcific_deposits, 0.04))
_REAL_BONE_SHARE, _THIN_MM = 0.33, 1.6


@dataclass(eq=False)
class Patch:
    hounsfield: np.ndarray
    shares: dict[str, np.ndarray]  # by class; one that is absent may be left out
    implants: dict[str, np.ndarray] = field(default_factory=dict)  # by the bone that each counts as from afar
    marks: dict[str, np.ndarray] = field(default_factory=dict)  # where it is `doubtful`, and where `hard` to learn
    scanned: bool = True  # whether it has a real scanner's blur and noise already

    def packed(self) -> "Patch":
        """In a quarter of the memory."""
        shares, implants, marks = (
            {name: (values * 255 + 0.5).astype(np.uint8) for name, values in part.items() if values.any()}
            for part in (self.shares, self.implants, self.marks)
        )
        return Patch(self.hounsfield.clip(-3000, 30000).astype(np.int16), shares, implants, marks, self.scanned)

    def unpacked(self, box: Box) -> "Patch":
        shares, implants, marks = (
            {name: values[box] * np.float32(1 / 255) for name, values in part.items()}
            for part in (self.shares, self.implants, self.marks)
        )
        return Patch(self.hounsfield[box].astype(np.float32), shares, implants, marks, self.scanned)


def real_patch(subject: Subject, classes: Sequence[str], grid: Grid, fine: bool, rng: np.random.Generator) -> Patch:
    centre = rng.choice(subject.points) + rng.normal(0, 6 if fine else 22, 3)
    linear = augment.random_pose(rng)
    if not fine and not subject.truth[0].array.any():
        linear = linear * rng.choice([-1, 1], 3) * rng.uniform(0.8, 1.3)  # no shoulder, whichever way up
    points = augment.bent_points(grid, rng, 45, rng.uniform(0, 4))
    points = points @ torch.from_numpy(linear.T).float() + torch.from_numpy(centre).float()
    if fine:
        shares = {bone: look_up(mask, points) for bone, mask in zip(BONES, subject.truth, strict=True)}
    else:
        labels = look_up(subject.truth[0], points, mode="nearest")
        shares = {name: (labels == n).astype(np.float32) for n, name in enumerate(classes, start=1)}
    marks = {"doubtful": look_up(subject.doubtful, points)} if subject.doubtful else {}
    return Patch(look_up(subject.hounsfield, points, outside=-1000), shares, marks=marks)


def simulated_patch(groups: Sequence[Sequence[Anatomy]], grid: Grid, fine: bool, rng: np.random.Generator) -> Patch:
    """Any kind of patient, in simulated bones or in a real scan's own. Each group of anatomies is as likely."""
    frequencies = np.array(list((_FREQUENCIES if fine else _COARSE_FREQUENCIES).values()))
    presentation = PRESENTATIONS[rng.choice(list(_FREQUENCIES), p=frequencies / frequencies.sum())]
    if presentation.site == "elbow":
        groups = [whole for group in groups if (whole := list(filter(_has_elbow, group)))] or groups
    scans = [(anatomy, anatomy.scan) for group in groups for anatomy in group if anatomy.scan is not None]
    if fine and presentation.lesions:  # on thick slices, a lesion would be sharper than the bone around it
        scans = [(anatomy, scan) for anatomy, scan in scans if scan.grid.spacing.max() < _THIN_MM]
    if in_real_bone := bool(scans and presentation.in_real_bone and rng.random() < _REAL_BONE_SHARE):
        detail = np.array([1 / scan.grid.voxel_ml for _, scan in scans])
        anatomy = scans[rng.choice(len(scans), p=detail / detail.sum())][0]
    else:
        group = groups[int(rng.integers(len(groups)))]
        anatomy = group[int(rng.integers(len(group)))]
    kind = ScannedPatient if in_real_bone else Patient
    patient = kind(anatomy, presentation.disease(anatomy, rng), rng, variation=rng.uniform(0.3, 2.2))
    centre = _site(patient.shoulder, presentation.site, rng) + rng.normal(0, 5 if fine else 24, 3)
    linear = augment.random_pose(rng, size=np.sqrt(23.5 / anatomy.joint.head.radius))
    patient.placement[:3] = np.column_stack([linear, -linear @ centre])
    patient.warp = random_warp(anatomy, rng, centre, amount=rng.uniform(0.3, 1))
    incidental = tuple(lesion for lesion, chance in _INCIDENTAL if rng.random() < chance)
    phantom = render_phantom(patient, presentation.lesions + incidental, grid, rng)
    marks = {}
    if osteophytes := patient.shoulder.osteophytes:
        near = phantom.distance(lambda points: distance_to_balls(points, osteophytes), reach=1) < 2
        marks["hard"] = near.astype(np.float32)
    return Patch(phantom.hounsfield, phantom.shares, phantom.implants, marks, scanned=in_real_bone)


def _has_elbow(anatomy: Anatomy) -> bool:
    return lengths(anatomy.bones["humerus"].points[::200] - anatomy.joint.head.centre).max() > WHOLE_HUMERUS_MM


def _site(shoulder: DiseasedShoulder, site: str, rng: np.random.Generator) -> np.ndarray:
    """A point worth centring a patch on."""
    joint, bones, humerus = shoulder.anatomy.joint, shoulder.anatomy.bones, Humerus.of(shoulder)
    if site == "arm":
        site = rng.choice(["joint", "head", "shaft"], p=[0.35, 0.45, 0.2])
    elif site in ("joint", "head") and rng.random() < 0.25:
        site = "head" if site == "joint" else "joint"
    match site:
        case "joint":
            return joint.glenoid + 7 * joint.lateral - 5 * joint.superior + rng.normal(0, 6, 3)
        case "glenoid":
            return joint.glenoid + 5 * (joint.anterior - joint.superior)
        case "head":
            return humerus.at(rng.uniform(-8, 25)) + rng.normal(0, 10, 3)
        case "shaft":
            return humerus.canal(rng.uniform(30, 120))
        case "elbow":
            return humerus.canal(humerus.length - rng.uniform(5, 45)) + rng.normal(0, 8, 3)
        case "clavicle":
            return clavicle_at(shoulder, rng.uniform(0.15, 0.6))[0]
        case "blade":
            points = rng.choice(bones["scapula"].points, 3)
            return points[lengths(points - joint.glenoid).argmax()]
    return rng.choice(bones[rng.choice(BONES, p=[0.27, 0.58, 0.15])].points)
