"""Write the cases that bones_damaged.py scores: python benchmarks/bones_patients.py DATA OUT [--split validation]

Every kind of patient is simulated at 0.5 mm from bones that no model trained on, and damage is put into real scans.
"""

import argparse
import json
import shutil
import tempfile
from collections.abc import Container, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from scipy import ndimage

from shoulderkit.anatomy import bone as measured
from shoulderkit.anatomy.spheres import Sphere
from shoulderkit.anatomy.template import fit_scapula
from shoulderkit.imaging.meshing import mask_surface
from shoulderkit.imaging.read import read_scan, read_volume
from shoulderkit.imaging.resample import resample
from shoulderkit.imaging.seg_nrrd import write_segmentation
from shoulderkit.imaging.segmentation import Segment, Segmentation
from shoulderkit.imaging.surface_files import read_surface
from shoulderkit.imaging.volume import Grid, Volume, bounding_box, to_right
from shoulderkit.imaging.voxelise import voxelise
from shoulderkit.pipelines.bones.predict import find_bones
from shoulderkit.pipelines.options import Options
from shoulderkit.simulation import implants, trauma
from shoulderkit.simulation.anatomy import Anatomy, Bone, Joint
from shoulderkit.simulation.atlas import Atlas
from shoulderkit.simulation.disease import Disease
from shoulderkit.simulation.fields import signed_distance
from shoulderkit.simulation.patient import Patient, ScannedPatient
from shoulderkit.simulation.phantom import Phantom
from shoulderkit.simulation.presentations import PRESENTATIONS, Lesion, render_phantom
from shoulderkit.simulation.scanner import Protocol, acquire
from shoulderkit.simulation.shape_variation import random_warp
from shoulderkit.structures import BONES
from shoulderkit.training.subjects import as_anatomy, shoulders

VOXEL, REAL_VOXEL = 0.5, 0.7
REPEATS = {"healthy": 2, "walch_a": 3, "walch_b1_b2": 3, "humeral_fracture": 2, "bony_bankart": 2, "arthrogram": 4}
# The folders of scapulae, the folders of humeri, and the real scans. No real scan with thin slices could be spared
# from training, so those of the validation were trained on, with other damage.
SPLITS = {
    "validation": ("train", ("artisynth", "totalseg_b"), ("artisynth",), ("lidc_b", "radiogen_a")),
    "test": (
        "test",
        ("vhm_right", "uct_mean"),
        ("lhdl", "western_humerus_a", "western_humerus_b"),
        ("ricord_a", "nsclc_c"),
    ),
}
SEED = 2029

Case = tuple[str, Volume, Segmentation]


def scapula_masks(folder: Path) -> Iterator[Volume]:
    """As right ones, at 0.5 mm."""
    for path in folder.glob("scapula_*.ply"):
        surface = read_surface(path).transformed(to_right(path.stem.split("_")[1]))
        grid = Grid.covering(surface.vertices, VOXEL, margin=2)
        yield Volume(voxelise(surface, grid), grid.affine)
    for file in folder.glob("labels.json"):
        labels = read_volume(folder / "labels.nii.gz")
        for side in ("right", "left"):
            mask = labels.array == json.loads(file.read_bytes())[f"scapula_{side}"]
            smooth = ndimage.gaussian_filter(ndimage.binary_closing(mask).astype(np.float32), 0.6)
            part = Volume(smooth, to_right(side) @ labels.affine)[bounding_box(mask, margin=3)]
            grid = Grid.covering(part.grid.corners(), VOXEL)
            yield Volume(resample(part, grid) > 0.45, grid.affine)


def with_joint(mask: Volume) -> tuple[Bone, Joint]:
    frame = fit_scapula(measured.Bone.of(mask_surface(mask), dense=True))["right"].frame
    _, superior, lateral = frame.axes
    head = Sphere(frame.origin + 24 * lateral, 23)
    return Bone.of(signed_distance(mask)), Joint(head, -lateral, -superior, frame.origin, lateral, superior)


def unseen_atlas(data: Path, split: str, kind: type[Atlas] = Atlas) -> Atlas:
    part, scapulae, humeri, _ = SPLITS[split]
    meshes = data / "anatomy" / part
    bones = [with_joint(mask) for name in scapulae for mask in scapula_masks(meshes / name)]
    with tempfile.TemporaryDirectory() as scratch:  # each humerus alone, as it may not be posed on its scapula
        for name in humeri:
            shutil.copytree(meshes / name, Path(scratch, name), ignore=shutil.ignore_patterns("scapula*"))
        return kind(data / "anatomy" / "train" / "open3dmodel", sorted(Path(scratch).iterdir()), False, bones)


def field_of(anatomy: Anatomy, voxel: float, arm: float, margin: float) -> Grid:
    joint, humerus = anatomy.joint, anatomy.bones["humerus"].points[::20]
    humerus = humerus[(humerus - joint.head.centre) @ joint.shaft < arm]
    return Grid.covering(np.vstack([anatomy.bones["scapula"].points[::20], humerus]), voxel, margin)


def truth_of(phantom: Phantom, grid: Grid) -> Segmentation:
    """A glenoid's fragment is in the scapula, and has a segment of its own too."""
    shares = {name: phantom.total(name) for name in (*BONES, "fragment", "metal")}
    shares["scapula"] += shares["fragment"]
    masks = {
        name: resample(Volume(share, phantom.grid.affine), grid, average=False) > 0.5 for name, share in shares.items()
    }
    return Segmentation(grid, {f"{name}_right": Segment.cropped(mask) for name, mask in masks.items() if mask.any()})


def simulated(data: Path, split: str, done: Container[str]) -> Iterator[Case]:
    atlas = unseen_atlas(data, split)
    for number, (kind, presentation) in enumerate(PRESENTATIONS.items()):
        for repeat in range(REPEATS.get(kind, 1)):
            if (name := f"simulated-{kind}-{repeat}") in done:
                continue
            rng = np.random.default_rng([SEED, number, repeat])
            anatomy = atlas.pose(rng, elevation=rng.uniform(0, 15))
            warp = random_warp(anatomy, rng, anatomy.joint.glenoid, amount=0.4)
            patient = Patient(anatomy, presentation.disease(anatomy, rng), rng, warp=warp)
            field = field_of(anatomy, VOXEL, arm=400 if kind == "whole_humerus" else 65, margin=8)
            phantom = render_phantom(patient, presentation.lesions, field, rng)
            protocol = replace(Protocol.dedicated(rng), slice=VOXEL, pixel=VOXEL, metal_streaks=False)
            scan = acquire(Volume(phantom.hounsfield, field.affine), protocol, rng)
            yield name, scan, truth_of(phantom, scan.grid)
            del phantom  # gigabytes, which would be held while the next is made


def damages(rng: np.random.Generator) -> dict[str, Lesion | None]:
    """Every fracture is displaced by 3 mm or more. The two lesions of the rim leave the same defect."""
    return {
        "healthy": None,
        "humeral_fracture": partial(trauma.humeral_fracture, displacement=rng.uniform(3, 12)),
        "clavicle_fracture": partial(trauma.clavicle_fracture, displacement=rng.uniform(3, 12)),
        "bony_bankart": partial(trauma.bony_bankart, displacement=rng.uniform(3, 8)),
        "glenoid_bone_loss": partial(trauma.bony_bankart, displacement=1, resorbed=True),
        "anatomic_prosthesis": implants.anatomic_prosthesis,
    }


def real(data: Path, split: str) -> Iterator[Case]:
    """The undamaged bones are the shipped model's."""
    part, *_, names = SPLITS[split]
    for number, name in enumerate(names):
        scan = read_scan(data / "ct" / part / name / "ct.nii.gz")
        found, rng = find_bones(scan, Options()).segmentation, np.random.default_rng([SEED, number])
        thickness, pixel, _ = scan.volume.upright().grid.spacing
        protocol = Protocol(thickness, pixel, blur=0, sharpening=0, noise=0, metal_streaks=False)
        for side, shoulder in enumerate(shoulders(scan.volume, {own: found.padded(own) for own in found.segments})):
            if (anatomy := as_anatomy(shoulder, rng)) is None:
                continue
            field = field_of(anatomy, REAL_VOXEL, arm=90, margin=12)
            field = field[field.box_around(shoulder.hounsfield.grid.corners(), margin=-1)]
            for kind, lesion in damages(rng).items():
                own = np.random.default_rng([SEED, number, side])
                phantom = render_phantom(
                    ScannedPatient(anatomy, Disease(), own), (lesion,) if lesion else (), field, own
                )
                damaged = acquire(Volume(phantom.hounsfield, field.affine), protocol, own)
                yield f"real-{kind}-{name}_{side}", damaged, truth_of(phantom, damaged.grid)


def main(data: Path, out: Path, split: str) -> None:
    out.mkdir(parents=True, exist_ok=True)
    for cases in (real(data, split), simulated(data, split, done={path.stem for path in out.glob("*.npz")})):
        for name, scan, truth in cases:
            write_segmentation(truth, out / f"{name}.seg.nrrd")
            np.savez(out / f"{name}.npz", array=scan.array.round().astype(np.int16), affine=scan.affine)
            print(name, flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--split", choices=SPLITS, default="validation")
    main(**vars(parser.parse_args()))
