"""Whole MRI series of a simulated shoulder, planned as a radiographer would, with their exact truth."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from shoulderkit.imaging.resample import resample
from shoulderkit.imaging.segmentation import Segment, Segmentation
from shoulderkit.imaging.volume import Grid, Volume, to_right
from shoulderkit.simulation.anatomy import Anatomy
from shoulderkit.simulation.disease import Disease
from shoulderkit.simulation.mri_patient import MriPatient, soft_tissues
from shoulderkit.simulation.mri_scanner import MriProtocol, acquire_mri, signal
from shoulderkit.structures import BONES, Side

_SLABS_MM = ((85, 110), (70, 90), (75, 100))  # of axial, coronal and sagittal series
_CENTRES = ((2, 8, 4), (2, 4, -2), (4, 4, -2))  # from the glenoid


@dataclass(frozen=True, eq=False)
class Examination:
    clinical: Volume
    thin: Volume  # the same contrast and noise in 1 mm slices
    truth: Segmentation


def examine(
    anatomy: Anatomy,
    protocol: MriProtocol,
    rng: np.random.Generator,
    disease: Disease | None = None,
    defect: float = 0.0,
    side: Side = "right",
    voxel: float = 0.8,
    variation: float = 1.0,
) -> Examination:
    """The field of view is 14 to 18 cm. Coronal and sagittal series are turned with the scapula."""
    axis = protocol.axis
    to_scanner = _planned(anatomy, rng, along_scapula=bool(axis))
    extent = np.full(3, rng.uniform(140, 180))
    extent[axis] = rng.uniform(*_SLABS_MM[axis])
    grid = Grid.upright((extent / voxel).astype(int).tolist(), voxel, _CENTRES[axis] + rng.normal(0, 3, 3))
    patient = MriPatient(anatomy, disease or Disease(), rng, to_scanner, variation, defect)
    tissues, bones = patient.tissues(grid)
    to_patient = to_right(side) @ np.linalg.inv(to_scanner)
    image = Volume(signal(tissues, grid, protocol, rng), to_patient @ grid.affine)
    clinical, thin = (acquire_mri(image, own, rng) for own in (protocol, replace(protocol, pitch=1.0, gap=0.0)))
    return Examination(_stored(clinical), _stored(thin), _truth(image.grid, bones, side))


def examine_in_planes(
    anatomy: Anatomy,
    protocols: Sequence[MriProtocol],
    rng: np.random.Generator,
    disease: Disease | None = None,
    defect: float = 0.0,
    side: Side = "right",
    voxel: float = 0.8,
) -> list[tuple[Volume, Segmentation]]:
    """One patient's series, each with its truth. Before all but the first, the patient moves by about 3 mm and 2°."""
    to_scanner = _planned(anatomy, rng, along_scapula=True)
    grid = Grid.upright([int(rng.uniform(140, 170) / voxel)] * 3, voxel, _CENTRES[1] + rng.normal(0, 3, 3))
    tissues, bones = MriPatient(anatomy, disease or Disease(), rng, to_scanner, 1.0, defect).tissues(grid)
    series, moved = [], np.eye(4)
    for protocol in protocols:
        spare = max(grid.shape[0] - int(rng.uniform(*_SLABS_MM[protocol.axis]) / voxel), 2) // 2
        slab = tuple(slice(spare, -spare) if axis == protocol.axis else slice(None) for axis in range(3))
        placed = grid.transformed(to_right(side) @ np.linalg.inv(to_scanner) @ moved)
        image = Volume(signal(tissues[slab], grid[slab], protocol, rng), placed[slab].affine)
        series.append((_stored(acquire_mri(image, protocol, rng)), _truth(placed, bones, side)))
        moved[:3] = np.column_stack([Rotation.from_rotvec(rng.normal(0, 0.02, 3)).as_matrix(), rng.normal(0, 2, 3)])
    return series


def _planned(anatomy: Anatomy, rng: np.random.Generator, along_scapula: bool) -> np.ndarray:
    """From the patient to the scanner, whose centre is on the glenoid."""
    joint = anatomy.joint
    yaw = np.arctan2(-joint.lateral[1], -joint.lateral[0]) * along_scapula
    to_scanner = np.eye(4)
    to_scanner[:3, :3] = Rotation.from_rotvec(rng.normal(0, 0.06, 3) - [0, 0, yaw]).as_matrix()
    to_scanner[:3, 3] = -to_scanner[:3, :3] @ joint.glenoid
    return to_scanner


def _truth(grid: Grid, shares: Iterable[np.ndarray], side: Side) -> Segmentation:
    bones = zip(BONES[:2], shares, strict=False)
    return Segmentation(grid, {f"{bone}_{side}": Segment.cropped(share > 0.5) for bone, share in bones})


def examine_elsewhere(ct: Volume, protocol: MriProtocol, rng: np.random.Generator) -> Volume:
    """A series around some bone of any CT: what a pipeline for shoulders must refuse."""
    shape = [170] * 3
    shape[protocol.axis] = 100
    bone = ct.grid.to_lps(np.argwhere(ct.array[:, ::4, ::4] > 200) * [1, 4, 4])
    grid = Grid.upright(shape, 1.0, (rng.choice(bone) + np.median(bone, axis=0)) / 2)
    tissues = soft_tissues(resample(ct, grid, outside=-1000), grid, rng).shares.reshape(*shape, -1)
    return _stored(acquire_mri(Volume(signal(tissues, grid, protocol, rng), grid.affine), protocol, rng))


def _stored(volume: Volume) -> Volume:
    return Volume(np.ascontiguousarray(np.minimum(200 * volume.array + 0.5, 30_000), np.int16), volume.affine)
