"""Patches of tissue as they are before an MRI scanner sees them, with their bones."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.spatial.transform import Rotation

from shoulderkit.imaging.volume import Grid, Volume
from shoulderkit.simulation.anatomy import Anatomy
from shoulderkit.simulation.mri_patient import MriPatient, random_disease, soft_tissues
from shoulderkit.simulation.mri_texture import tissues_in_ct
from shoulderkit.simulation.shape_variation import random_warp
from shoulderkit.structures import BONES
from shoulderkit.training import augment
from shoulderkit.training.subjects import Subject, look_up

Source = Anatomy | Subject | Volume  # to paint a patient on, a real CT's shoulder, or a CT of another part
_BLADE_YAW = np.radians(35)


@dataclass(frozen=True, eq=False)
class Patch:
    tissues: np.ndarray  # in 255ths, as are the bones
    bones: np.ndarray
    axis: int  # that its slices are stacked along
    yaw: float  # radians by which the patient was turned: coronal and sagittal series follow the scapula


def simulated_patch(source: Source, grid: Grid, axis: int, fine: bool, warped: bool, rng: np.random.Generator) -> Patch:
    """`warped`: whether an anatomy is exact enough for the shape model to be laid on it."""
    yaw, voxel = rng.uniform(0.3, 1.1) * bool(axis), float(grid.spacing[0])
    if isinstance(source, Anatomy):
        yaw *= np.arctan2(-source.joint.lateral[1], -source.joint.lateral[0])
        tissues, bones = _patient(source, yaw, fine, warped, rng).tissues(grid)
    elif isinstance(source, Subject):
        yaw *= _BLADE_YAW
        pose = np.linalg.inv(_posed(yaw, rng))
        points = bent_points(grid, pose, _near_joint(source, rng) + rng.normal(0, 7 if fine else 14, 3), rng)
        bones = np.stack([look_up(mask, points) for mask in source.truth])
        tissues = tissues_in_ct(look_up(source.hounsfield, points, -1000), bones.sum(axis=0).clip(0, 1), voxel, rng)
    else:
        centre = source.grid.to_lps(rng.choice(np.argwhere(source.array[::3, ::3, ::3] > 150)) * 3)
        hounsfield = look_up(source, bent_points(grid, augment.random_pose(rng), centre, rng), -1000)
        bones, yaw = np.zeros((len(BONES), *grid.shape), np.float32), yaw * _BLADE_YAW
        if rng.random() < 0.5:
            tissues = tissues_in_ct(hounsfield, bones[0], voxel, rng)
        else:
            tissues = soft_tissues(hounsfield, grid, rng).shares.reshape(*grid.shape, -1)
    tissues, bones = ((np.clip(shares, 0, 1) * 255 + 0.5).astype(np.uint8) for shares in (tissues, bones))
    return Patch(tissues, bones, axis, float(yaw))


def bent_points(grid: Grid, pose: np.ndarray, centre: np.ndarray, rng: np.random.Generator) -> torch.Tensor:
    points = augment.bent_points(grid, rng, 45, rng.uniform(0, 2))
    return points @ torch.from_numpy(pose.T).float() + torch.from_numpy(centre).float()


def _posed(yaw: float, rng: np.random.Generator, size: float = 1.0) -> np.ndarray:
    return augment.random_pose(rng, size) @ Rotation.from_rotvec([0, 0, -yaw]).as_matrix()


def _near_joint(shoulder: Subject, rng: np.random.Generator) -> np.ndarray:
    """The most lateral of a few points of the scapula."""
    scapula = shoulder.truth[1]
    points = scapula.grid.to_lps(2 * rng.choice(np.argwhere(scapula.array[::2, ::2, ::2]), 3))
    return points[points[:, 0].argmin()]


def _patient(anatomy: Anatomy, yaw: float, fine: bool, warped: bool, rng: np.random.Generator) -> MriPatient:
    joint = anatomy.joint
    if not fine:
        centre = joint.glenoid + rng.normal(0, [20, 16, 12]) + [0, 5, 5]
    elif rng.random() < 0.65:
        centre = joint.glenoid + rng.normal(0, 7, 3)
    else:
        points = anatomy.bones["scapula" if rng.random() < 0.8 else "humerus"].points[::7]
        centre = rng.choice(points[np.abs(points[:, 2] - joint.glenoid[2]) < 75]) + rng.normal(0, 7, 3)
    pose = _posed(yaw, rng, np.sqrt(23.5 / joint.head.radius))
    placement = np.eye(4)
    placement[:3, :3], placement[:3, 3] = pose, -pose @ centre
    disease, defect = random_disease(rng)
    patient = MriPatient(anatomy, disease, rng, placement, rng.uniform(1, 3.5), defect)
    if warped:
        patient.warp = random_warp(anatomy, rng, centre, amount=rng.uniform(0.2, 1))
    return patient
