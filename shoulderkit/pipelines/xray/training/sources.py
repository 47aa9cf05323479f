"""The bones and bodies that radiographs are projected from: a table's CTs, those given a disease, and meshes."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from shoulderkit.anatomy.bone import Bone
from shoulderkit.anatomy.shoulder import Geometry
from shoulderkit.anatomy.vectors import Unmeasurable, lengths
from shoulderkit.demo_case import DEMO_CT, DEMO_TRUTH
from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.masks import read_mask
from shoulderkit.imaging.read import read_scan
from shoulderkit.imaging.segmentation import Segment, Segmentation
from shoulderkit.imaging.surface import Surface
from shoulderkit.imaging.surface_files import read_surface
from shoulderkit.imaging.volume import Grid, Volume
from shoulderkit.pipelines.options import Options
from shoulderkit.pipelines.stage.measure import measure_joints
from shoulderkit.pipelines.xray.training.parts import girdle_of, humerus_of, trunk_of
from shoulderkit.pipelines.xray.training.projection import AnatomyLibrary
from shoulderkit.simulation.anatomy import Anatomy
from shoulderkit.simulation.patient import Patient
from shoulderkit.simulation.presentations import PRESENTATIONS
from shoulderkit.structures import BONES, SIDES

DISEASES = ("walch_a", "cuff_arthropathy", "walch_b1_b2", "osteonecrosis", "glenoid_bone_loss", "walch_b3_c")
_SHARP_PIXEL, _THICKEST, _THIN = 1.5, 5.1, 1.6  # mm
_PHANTOM_MM, _PROXIMAL_MM = 0.9, 110.0
_WHOLE_CLAVICLE = 90.0  # mm across
_HANGING = -0.75  # the upward part of the arm's direction


def add_scan(library: AnatomyLibrary, scan: Volume, masks: Segmentation, any_body: bool = False) -> None:
    """Sharp scans give bones and ribs, scans with the arms down give flesh, and scans without masks other parts."""
    if not masks.segments:
        library.others.append(scan)
        return
    spacing = np.sort(scan.grid.spacing)
    sharp = spacing[1] < _SHARP_PIXEL and spacing[2] < _THICKEST
    for geometry, clavicle in _joints(masks):
        bones = {bone: masks.padded(f"{bone}_{geometry.fit.side}") for bone in BONES}
        flesh = trunk_of(scan, geometry.fit.frame, bones, ribs=False)
        if any_body or (flesh.arm[1] < _HANGING and flesh.scapula.origin[2] > _WHOLE_CLAVICLE):
            library.bodies.append(flesh)
        if spacing[2] < _THIN:
            library.ribs.append(trunk_of(scan, geometry.fit.frame, bones, ribs=True))
        if sharp:
            _add_bones(library, geometry, clavicle, scan)
            continue
        with suppress(Unmeasurable):
            library.rough_girdles.append(replace(girdle_of(geometry, clavicle, None), floor=np.full((2, 3), np.nan)))


def add_patient(library: AnatomyLibrary, anatomy: Anatomy, kind: str, rng: np.random.Generator) -> None:
    """The bones of one of the CT simulator's PRESENTATIONS."""
    presentation, humerus = PRESENTATIONS[kind], anatomy.bones["humerus"].points
    proximal = humerus[lengths(humerus - anatomy.joint.head.centre) < _PROXIMAL_MM]
    extent = np.vstack([proximal, anatomy.bones["scapula"].points, anatomy.bones["clavicle"].points])
    phantom = Patient(anatomy, presentation.disease(anatomy, rng), rng, variation=2).phantom(
        grid := Grid.covering(extent, _PHANTOM_MM, margin=8)
    )
    for lesion in presentation.lesions:
        lesion(phantom, rng)
    masks = Segmentation(grid, {f"{bone}_right": Segment.cropped(phantom.total(bone) > 0.5) for bone in BONES})
    for geometry, clavicle in _joints(masks):
        _add_bones(library, geometry, clavicle, Volume(phantom.hounsfield, grid.affine))


def _joints(masks: Segmentation) -> list[tuple[Geometry, Surface]]:
    """Those that have all three bones, each with its clavicle."""
    try:
        result, joints = measure_joints(None, masks, Options())
    except RefusedInput:
        return []
    whole = [own for own in joints.values() if all(f"{bone}_{own.fit.side}" in masks.segments for bone in BONES)]
    return [(geometry, result.surfaces[f"clavicle_{geometry.fit.side}"]) for geometry in whole]


def _add_bones(library: AnatomyLibrary, geometry: Geometry, clavicle: Surface, scan: Volume) -> None:
    with suppress(Unmeasurable):
        library.girdles.append(girdle_of(geometry, clavicle, scan))
    with suppress(Unmeasurable):
        if geometry.humerus is not None:
            library.humeri.append(humerus_of(geometry.humerus, geometry.fit.side, scan))


def add_demo(library: AnatomyLibrary) -> None:
    """The simulated CT that ships with the library, which is enough by itself."""
    add_scan(library, read_scan(DEMO_CT).volume, read_mask(DEMO_TRUTH), any_body=True)


def add_meshes(library: AnatomyLibrary, folder: Path) -> None:
    """One side of a folder of `<bone>_<side>.ply`: a humerus, or that with its scapula and clavicle."""
    side = next((side for side in SIDES if (folder / f"humerus_{side}.ply").exists()), None)
    if side is None:
        raise RefusedInput("A folder of meshes has no humerus_right.ply or humerus_left.ply.")
    paths = {f"{bone}_{side}": folder / f"{bone}_{side}.ply" for bone in BONES}
    meshes = {name: read_surface(path) for name, path in paths.items() if path.exists()}
    with suppress(Unmeasurable):
        library.humeri.append(humerus_of(Bone.of(meshes[f"humerus_{side}"]), side, None))
    if len(meshes) == len(BONES):
        with suppress(Unmeasurable):
            geometry = measure_joints(None, None, Options(), meshes=meshes)[1][side]
            library.girdles.append(girdle_of(geometry, meshes[f"clavicle_{side}"], None))
