"""Volume nodes as scans, and back. Voxels are copied a slice at a time."""

import itertools
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from vtkmodules.util.numpy_support import get_vtk_array_type, vtk_to_numpy
from vtkmodules.vtkCommonDataModel import vtkImageData
from vtkmodules.vtkCommonMath import vtkMatrix4x4
from vtkmodules.vtkCommonTransforms import vtkGeneralTransform
from vtkmodules.vtkImagingCore import vtkImageReslice

from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.fingerprint import sampled_fingerprint
from shoulderkit.imaging.frames import RAS_TO_LPS
from shoulderkit.imaging.hounsfield import require_hounsfield
from shoulderkit.imaging.limits import require_plausible
from shoulderkit.imaging.radiograph import RADIOGRAPH
from shoulderkit.imaging.slices import Gap, Slab, gaps_and_slabs
from shoulderkit.imaging.volume import Grid, Volume, apply_affine
from shoulderkit.structures import BONE_WINDOW, STRUCTURES, Window
from shoulderkit.viewer.scene import dicom_source, nodes
from shoulderkit.viewer.scene.nodes import Node
from shoulderkit.worker.messages import ScanFile
from shoulderkit.worker.steps import Steps

KJI = [2, 1, 0, 3]  # our arrays are indexed [k, j, i], and Slicer's matrices take (i, j, k)
PICTURE_CLASSES = ("vtkMRMLScalarVolumeNode", "vtkMRMLVectorVolumeNode")
RESOLVED = "resolved"  # the role of an MRI's synthetic volume
OTHER_SERIES = "series "  # how the roles of an MRI exam's other series begin
STRAIGHTENED, REREAD = "straightened", "reread"  # the roles of a scan's working copies


def voxels(image: vtkImageData) -> np.ndarray:
    """A view of VTK's memory."""
    return vtk_to_numpy(image.GetPointData().GetScalars()).reshape(image.GetDimensions()[::-1])


def array_of(volume: Node) -> np.ndarray:
    image = volume.GetImageData()
    if image is None or not image.GetNumberOfPoints():
        raise RefusedInput("The volume is empty.")
    if image.GetNumberOfScalarComponents() != 1:
        raise RefusedInput("The volume holds colour voxels, not one intensity each.")
    return voxels(image)


def is_flat(volume: Node | None) -> bool:
    return bool(volume and volume.GetImageData() and volume.GetImageData().GetDimensions()[2] == 1)


def is_scan(node: Node | None) -> bool:
    """Not a label map or a synthetic volume, nor a hidden one, such as a case under blinded review."""
    if node is None or node.GetClassName() not in PICTURE_CLASSES or node.GetHideFromEditors():
        return False
    image = node.GetImageData()
    return bool(image and image.GetPointData().GetScalars()) and not is_companion(node)


def is_companion(volume: Node) -> bool:
    """Whether it is measured only as part of another scan."""
    return (nodes.role_of(volume) or "").startswith((RESOLVED, OTHER_SERIES))


def other_series(volume: Node) -> list[Node]:
    return [node for _, node in sorted(nodes.by_role(volume, OTHER_SERIES).items())]


def is_hounsfield(volume: Node) -> bool:
    try:
        require_hounsfield(Volume(array_of(volume), loaded_affine(volume)))
    except RefusedInput:
        return False
    return True


def likely_modality(volume: Node) -> str:
    if is_flat(volume):
        return RADIOGRAPH
    return nodes.get_data(volume, "Facts", {}).get("modality") or ("CT" if is_hounsfield(volume) else "MR")


def fingerprint(volume: Node) -> str:
    image = volume.GetImageData()
    channels = vtk_to_numpy(image.GetPointData().GetScalars()).reshape(*image.GetDimensions()[::-1], -1)
    return sampled_fingerprint(Volume(channels[..., 0], np.eye(4)))


def canvas(volume: Node) -> Node:
    """The volume whose voxels the scan's masks have."""
    return nodes.find(volume, RESOLVED) or volume


def grid_of(volume: Node) -> Grid:
    """In the world, which folds a linear parent transform in."""
    return Grid(array_of(volume).shape, nodes.to_lps(volume) @ ijk_to_ras(volume)[:, KJI])


def loaded_affine(volume: Node) -> np.ndarray:
    """The affine of the scan as it was loaded, whatever transform it has been put under."""
    return RAS_TO_LPS @ ijk_to_ras(volume)[:, KJI]


def describe(volume: Node, path: Path) -> ScanFile:
    """For a file that `write_voxels` wrote."""
    facts = nodes.get_data(volume, "Facts", {})
    to_world = nodes.to_lps(volume) @ RAS_TO_LPS
    facts["gaps"] = tuple(Gap(**gap).transformed(to_world) for gap in facts.get("gaps", ()))
    facts["slabs"] = tuple(Slab(*slab).transformed(to_world) for slab in facts.get("slabs", ()))
    file = ScanFile(path, array_of(volume).dtype, grid_of(volume), facts, nodes.get_data(volume, "PixelSize"))
    for series in other_series(volume):  # placed by the first's voxels, so that they go wherever it is moved
        array, affine = array_of(series), file.grid.affine @ nodes.get_data(series, "InFirst")
        file = file.followed_by(array.dtype, Grid(array.shape, affine), nodes.get_data(series, "Facts", {}))
    return file


def write_voxels(volume: Node, path: Path) -> Steps[None]:
    with path.open("wb") as file:
        for plane in itertools.chain(*map(array_of, [volume, *other_series(volume)])):
            file.write(plane)
            yield None


def add_volume(scene: Any, scan: ScanFile, name: str) -> Steps[Node]:
    images = []
    for series in (scan, *scan.other_series):
        images.append((yield from read_image(series)))
    volume = add_image(scene, scan, images[0], name)
    for number, (series, image) in enumerate(zip(scan.other_series, images[1:], strict=True), start=1):
        title = f"{name}: series {series.facts['series_number'] or number}"
        node = nodes.obtain(volume, f"{OTHER_SERIES}{number}", "vtkMRMLScalarVolumeNode", title)
        add_facts(node, series.facts)
        nodes.set_data(node, "InFirst", (np.linalg.inv(scan.grid.affine) @ series.grid.affine).tolist())
        _fill(node, image, RAS_TO_LPS @ series.grid.affine[:, KJI], is_ct=False)
    return volume


def read_image(scan: ScanFile) -> Steps[vtkImageData]:
    image = _blank(scan.grid.shape, get_vtk_array_type(scan.dtype))
    with scan.path.open("rb") as file:
        file.seek(scan.offset)
        for plane in voxels(image):
            file.readinto(plane)
            yield None
    return image


def add_image(scene: Any, scan: ScanFile, image: vtkImageData, name: str) -> Node:
    volume = scene.AddNewNodeByClass("vtkMRMLScalarVolumeNode", scene.GenerateUniqueName(name))
    add_facts(volume, scan.facts)
    _fill(volume, image, RAS_TO_LPS @ scan.grid.affine[:, KJI], is_ct=scan.facts.get("modality") == "CT")
    return volume


def add_facts(volume: Node, facts: Mapping[str, Any]) -> None:
    """Fields of a `Scan`, in the volume's own frame."""
    gaps = {"gaps": [asdict(gap) for gap in facts["gaps"]]} if "gaps" in facts else {}
    nodes.set_data(volume, "Facts", {**nodes.get_data(volume, "Facts", {}), **facts, **gaps})


def put(owner: Node, role: str, name: str, volume: Volume) -> Node:
    """A volume that belongs to a scan, with its affine in that scan's own frame."""
    image = _blank(volume.array.shape, get_vtk_array_type(volume.array.dtype))
    voxels(image)[:] = volume.array
    node = nodes.obtain(owner, role, "vtkMRMLScalarVolumeNode", name)
    _fill(node, image, RAS_TO_LPS @ volume.affine[:, KJI], is_ct=False)
    return node


def straightened(volume: Node) -> Steps[Node]:
    """The volume itself or, under a non-linear transform, a copy on a regular grid of the world."""
    if not nodes.is_warped(volume):
        return volume
    parent, source, to_ras = volume.GetParentTransformNode(), array_of(volume), ijk_to_ras(volume)
    to_world = vtkGeneralTransform()
    parent.GetTransformToWorld(to_world)
    lattice = itertools.product(*(np.linspace(0, n - 1, 7) for n in source.shape[::-1]))
    world = np.array([to_world.TransformPoint(point) for point in apply_affine(list(lattice), to_ras)])
    key = [world.round(2).tolist(), float(source[::8, ::8, ::8].sum(dtype=float))]
    if earlier := nodes.find(volume, STRAIGHTENED):
        if nodes.get_data(earlier, "Source") == key:
            return earlier
        nodes.assign(earlier, None, None)
    indices = apply_affine(world, np.linalg.inv(to_ras))
    first, last = np.floor(indices.min(axis=0) + 0.01), np.ceil(indices.max(axis=0) - 0.01)
    regular = to_ras.copy()
    regular[:3, 3] = apply_affine(first, to_ras)
    shape = tuple((last - first + 1).astype(int).tolist()[::-1])
    require_plausible(shape, regular[:, KJI])
    image = _blank(shape, volume.GetImageData().GetScalarType())
    yield from _reslice(volume, regular, voxels(image))
    copy = nodes.obtain(volume, STRAIGHTENED, "vtkMRMLScalarVolumeNode", f"{volume.GetName()} straightened")
    copy.SetAndObserveTransformNodeID(None)
    nodes.set_data(copy, "Source", key)
    for kept in ("Facts", "Comparison"):
        nodes.set_data(copy, kept, nodes.get_data(volume, kept, {}))
    if dicom_source.instance_uids(volume) and not nodes.get_data(volume, "Facts", {}).get("slabs"):
        # Without its files, a series' gaps still show in where its acquisition transform puts the slices.
        origins = [to_world.TransformPoint(*apply_affine([0, 0, k], to_ras)) for k in range(len(source))]
        normal = np.cross(*(RAS_TO_LPS @ to_ras)[:3, :2].T)
        add_facts(
            copy, dict(zip(("gaps", "slabs"), gaps_and_slabs(apply_affine(origins, RAS_TO_LPS), normal), strict=True))
        )
    _fill(copy, image, regular, is_ct=False)
    if volume.GetDisplayNode():
        copy.GetDisplayNode().SetAutoWindowLevel(False)
        copy.GetDisplayNode().SetWindowLevel(volume.GetDisplayNode().GetWindow(), volume.GetDisplayNode().GetLevel())
    return copy


def _reslice(volume: Node, to_world: np.ndarray, target: np.ndarray) -> Steps[None]:
    from_world, transform = vtkGeneralTransform(), vtkGeneralTransform()
    volume.GetParentTransformNode().GetTransformFromWorld(from_world)
    transform.PostMultiply()
    transform.Concatenate(nodes.to_vtk(to_world))
    transform.Concatenate(from_world)
    transform.Concatenate(nodes.to_vtk(np.linalg.inv(ijk_to_ras(volume))))
    reslice = vtkImageReslice()
    reslice.SetInputData(volume.GetImageData())
    reslice.SetResliceTransform(transform)
    reslice.SetInterpolationModeToLinear()
    reslice.SetBackgroundLevel(float(array_of(volume)[::8, ::8, ::8].min()))
    reslice.SetOutputOrigin(0, 0, 0)
    reslice.SetOutputSpacing(1, 1, 1)
    slices, rows, columns = target.shape
    for k, row in itertools.product(range(slices), range(0, rows, 64)):
        reslice.SetOutputExtent(0, columns - 1, row, min(row + 64, rows) - 1, k, k)
        reslice.Update()
        target[k, row : row + 64] = voxels(reslice.GetOutput())[0]
        yield None


def show_in(volume: Node, window: Window = BONE_WINDOW) -> None:
    """Unless the user has chosen a window."""
    if (display := volume.GetDisplayNode()) is None:
        return
    ours = [structure.window for structure in STRUCTURES.values()]
    if display.GetAutoWindowLevel() or (display.GetWindowLevelMin(), display.GetWindowLevelMax()) in ours:
        display.SetAutoWindowLevel(False)
        display.SetWindowLevelMinMax(*window)


def _blank(shape: tuple[int, ...], kind: int) -> vtkImageData:
    image = vtkImageData()
    image.SetDimensions(shape[::-1])
    image.AllocateScalars(kind, 1)
    return image


def _fill(volume: Node, image: vtkImageData, to_ras: np.ndarray, is_ct: bool) -> None:
    volume.SetIJKToRASMatrix(nodes.to_vtk(to_ras))
    volume.CreateDefaultDisplayNodes()
    if is_ct:  # before the voxels, which spares a histogram of them all
        show_in(volume)
    volume.SetAndObserveImageData(image)


def ijk_to_ras(volume: Node) -> np.ndarray:
    matrix = vtkMatrix4x4()
    volume.GetIJKToRASMatrix(matrix)
    return nodes.from_vtk(matrix)
