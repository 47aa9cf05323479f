"""Pointing Slicer's slice and 3D views. Points and directions come in LPS."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import slicer

from shoulderkit.anatomy.vectors import across, unit
from shoulderkit.imaging.frames import RAS_TO_LPS
from shoulderkit.imaging.volume import apply_affine
from shoulderkit.result import Construction
from shoulderkit.viewer import layouts
from shoulderkit.viewer.scene import masks, nodes, overlays, patients, shapes, volumes
from shoulderkit.viewer.scene.labels import label_corners
from shoulderkit.viewer.scene.landmarks import LANDMARKS
from shoulderkit.viewer.scene.nodes import Node

_FLIP = np.diag(RAS_TO_LPS)[:3]
_JOINT_MM, _SHOULDER_MM, _CAMERA_MM = 140.0, 230.0, 600.0
_BACKGROUND = (0.11, 0.13, 0.17)


class Focus(NamedTuple):
    """The landmark that a module's slices centre on, and how many millimetres they show."""

    landmark: str
    width: float


def show_scan(volume: Node | None) -> None:
    """That scan with its own masks, or nothing; and nothing of another patient."""
    scene = slicer.mrmlScene
    hide_other_scans(volume)
    for role, node in nodes.by_role(volume).items() if volume else ():
        if role in (masks.CURRENT, masks.ORIGINAL) or role.startswith(shapes.SURFACE):
            node.SetDisplayVisibility(role != masks.ORIGINAL)
    others = [scan for scan in patients.scans_in(scene) if patients.patient_of(scan) is not patients.current(scene)]
    for node in scene.GetNodesByClass("vtkMRMLSegmentationNode"):
        if node.GetNodeReference(node.GetReferenceImageGeometryReferenceRole()) in others:
            node.SetDisplayVisibility(False)
    for display in scene.GetNodesByClass("vtkMRMLVolumeRenderingDisplayNode"):
        if display.GetDisplayableNode() in others:
            display.SetVisibility(False)
    for layers in scene.GetNodesByClass("vtkMRMLSliceCompositeNode"):
        if scene.GetNodeByID(layers.GetForegroundVolumeID() or "") in others:
            layers.SetForegroundVolumeID(None)
        if scene.GetNodeByID(layers.GetBackgroundVolumeID() or "") in others:  # also in views that have no widget yet
            layers.SetBackgroundVolumeID(None)
            layers.SetLabelVolumeID(None)
    slicer.app.applicationLogic().GetSelectionNode().SetActiveVolumeID(volume.GetID() if volume else None)
    show_voxels(volume)


def hide_other_scans(volume: Node | None) -> None:
    """Their masks, surfaces and landmarks, which a script or another module may have just made."""
    for node, owner, _ in nodes.all_owned(slicer.mrmlScene):
        if (
            (volume is None or owner is not volume)
            and node.IsA("vtkMRMLDisplayableNode")
            and not node.IsA("vtkMRMLVolumeNode")
        ):
            node.SetDisplayVisibility(False)


def show_voxels(volume: Node | None) -> None:
    """The views that are marked synthetic, and no others, get an MRI's synthetic volume."""
    synthetic = nodes.find(volume, volumes.RESOLVED) if volume else None
    for logic in _slice_logics():
        shown = synthetic if _is_synthetic(logic) else volume
        if logic.GetSliceCompositeNode().GetBackgroundVolumeID() != (wanted := shown.GetID() if shown else None):
            logic.GetSliceCompositeNode().SetBackgroundVolumeID(wanted)
            logic.GetSliceNode().SetOrientationToDefault()
            logic.FitSliceToBackground()
            if volumes.is_flat(volume) and logic.GetSliceNode() is picture_view():
                face_picture(volume)


def _is_synthetic(logic: Any) -> bool:
    return logic.GetSliceNode().GetLayoutName().startswith(layouts.SYNTHETIC)


def picture_view() -> Node:
    return slicer.mrmlScene.GetSingletonNode("Red", "vtkMRMLSliceNode")


def face_picture(volume: Node, construction: Construction | None = None) -> None:
    """A radiograph as its file has it, neither turned nor mirrored: all of it, or the joint."""
    if nodes.is_warped(volume) or (view := picture_view()) is None:
        return
    axes = RAS_TO_LPS @ nodes.to_lps(volume) @ volumes.ijk_to_ras(volume)
    size, steps = np.array(volume.GetImageData().GetDimensions()), np.linalg.norm(axes[:3, :3], axis=0)
    middle, (right, down) = _FLIP * apply_affine((size - 1) / 2, axes), (axes[:3, :3] / steps).T[:2]
    axes[:3, :3] = np.column_stack([right, -down, np.cross(right, down)])
    view.GetSliceToRAS().DeepCopy(nodes.to_vtk(axes))
    view.UpdateMatrices()
    if construction:
        _centre(view, construction.centre, construction.width)
    else:
        pixels = np.maximum(view.GetDimensions()[:2], 1)
        _centre(view, middle, float(((size * steps)[:2] / pixels).max() * pixels.min()))


def clear_places(view: Node, words: Mapping[str, np.ndarray], points: np.ndarray) -> dict[str, np.ndarray]:
    """Where each of the words, which belongs to a place in a slice view, hides none of the points."""
    to_lps = RAS_TO_LPS @ nodes.from_vtk(view.GetXYToRAS())
    to_pixels = np.linalg.inv(to_lps)
    anchors = {text: apply_affine(place, to_pixels)[:2] for text, place in words.items()}
    corners = label_corners(anchors, apply_affine(points, to_pixels)[:, :2])
    return {text: place + to_lps[:3, :2] @ (corners[text] - anchors[text]) for text, place in words.items()}


def shown_scan() -> Node | None:
    return next(iter(backgrounds()), None)


def backgrounds() -> list[Node | None]:
    return [logic.GetBackgroundLayer().GetVolumeNode() for logic in _slice_logics() if not _is_synthetic(logic)]


def hide_drawings(but_landmarks: bool = False) -> None:
    """Constructions and landmarks show only in the module that made them."""
    show_overlay(None)
    roles = shapes.CONSTRUCTION if but_landmarks else (shapes.CONSTRUCTION, LANDMARKS)
    for node, _, role in nodes.all_owned(slicer.mrmlScene):
        if role.startswith(roles) and node.IsA("vtkMRMLDisplayableNode"):
            node.SetDisplayVisibility(False)


def show_overlay(node: Node | None) -> None:
    """None takes ours away, and leaves a label map of the user's."""
    for logic in _slice_logics():
        layers, shown = logic.GetSliceCompositeNode(), logic.GetLabelLayer().GetVolumeNode()
        if node or (shown and nodes.role_of(shown) == overlays.OVERLAY):
            layers.SetLabelVolumeID(node.GetID() if node else None)


def along_voxels(volume: Node, upright: bool = True) -> None:
    """A brush on a slice that cuts the voxels obliquely leaves stripes. Without `upright`, views turn the least."""
    if volumes.is_flat(volume):  # it is faced already
        return
    for logic in _slice_logics():
        view = logic.GetSliceNode()
        with slicer.util.NodeModify(view):
            if upright:
                view.SetOrientationToDefault()
            view.RotateToVolumePlane(volume)


def centre_slices(point: Any, width: float = _JOINT_MM) -> None:
    for logic in _slice_logics():
        _centre(logic.GetSliceNode(), point, width)
        logic.SnapSliceOffsetToIJK()


def centre_on_joint(volume: Node, joint: Any, side: str, width: float = _JOINT_MM) -> None:
    along_voxels(volume)
    centre_slices(joint, width)
    medial = 1 if side == "right" else -1
    _look(np.add(joint, [25 * medial, 0, -25]), np.array([0.25 * medial, 1, -0.1]), np.array([0, 0, 1]), _SHOULDER_MM)


def look_at(volume: Node, construction: Construction, joint: Any, width: float = _JOINT_MM) -> None:
    _look(construction.centre, construction.along, construction.up, construction.width)
    along_voxels(volume)
    centre_slices(construction.centre if joint is None else joint, width)


def turn_slices(axial: Construction) -> None:
    """Each view to one of the three planes of a section that is seen from below."""
    normals = {"Axial": axial.along, "Coronal": axial.up, "Sagittal": np.cross(axial.along, axial.up)}
    for view in (logic.GetSliceNode() for logic in _slice_logics()):
        if (normal := normals.get(view.GetDefaultOrientation())) is not None:
            _tilt(view, normal)


def show_section(construction: Construction) -> None:
    if view := section_view(construction):
        _tilt(view, construction.along)
        _centre(view, construction.centre, construction.width)


def section_view(construction: Construction | None) -> Node | None:
    """The slice view that lies nearest to a construction's plane, if it is best seen on a slice."""
    if construction is None or not construction.section:
        return None
    views = [logic.GetSliceNode() for logic in _slice_logics() if logic.GetSliceNode().IsMappedInLayout()]
    normal = _FLIP * construction.along
    return max(views, key=lambda view: abs(nodes.from_vtk(view.GetSliceToRAS())[:3, 2] @ normal), default=None)


def _tilt(view: Node, along: np.ndarray) -> None:
    """As little as possible, so that it keeps the radiological left and right."""
    axes, normal = nodes.from_vtk(view.GetSliceToRAS()), _FLIP * unit(along)
    normal *= np.sign(normal @ axes[:3, 2])
    rightward = unit(across(axes[:3, 0], normal))
    upward = np.cross(normal, rightward)
    axes[:3, :3] = np.column_stack([rightward, upward * np.sign(upward @ axes[:3, 1]), normal])
    view.GetSliceToRAS().DeepCopy(nodes.to_vtk(axes))
    view.UpdateMatrices()


def _centre(view: Node, point: Any, width: float) -> None:
    columns, rows, _ = view.GetDimensions()
    scale = width / max(min(columns, rows), 1)
    with slicer.util.NodeModify(view):
        view.SetXYZOrigin(0, 0, 0)
        view.SetFieldOfView(columns * scale, rows * scale, view.GetFieldOfView()[2])
        view.JumpSliceByCentering(*(_FLIP * point))


def _look(centre: np.ndarray, along: np.ndarray, up: np.ndarray, width: float) -> None:
    layout = slicer.app.layoutManager()
    for number in range(layout.threeDViewCount if layout else 0):
        _point_camera(layout.threeDWidget(number).threeDView(), centre, along, up, width)


def _point_camera(widget: Any, centre: np.ndarray, along: np.ndarray, up: np.ndarray, width: float) -> None:
    view = widget.mrmlViewNode()
    with slicer.util.NodeModify(view):
        view.SetBoxVisible(False)
        view.SetAxisLabelsVisible(False)
        view.SetRenderMode(view.Orthographic)  # perspective would distort the angles
        view.SetBackgroundColor(_BACKGROUND)
        view.SetBackgroundColor2(_BACKGROUND)
    node = slicer.modules.cameras.logic().GetViewActiveCameraNode(view)
    half = width / 2 * max(widget.height / max(widget.width, 1), 1)
    with slicer.util.NodeModify(node):
        node.SetFocalPoint(_FLIP * centre)
        node.SetPosition(_FLIP * (centre - _CAMERA_MM * along / np.linalg.norm(along)))
        node.SetViewUp(_FLIP * up)
        node.SetParallelScale(half)
    node.ResetClippingRange()


def _slice_logics() -> list[Any]:
    layout = slicer.app.layoutManager()
    return [layout.sliceWidget(name).sliceLogic() for name in layout.sliceViewNames()] if layout else []
