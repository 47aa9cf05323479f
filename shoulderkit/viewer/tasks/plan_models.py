"""One plan as model nodes, with a transform for the glenoid component's handles and one for the arm.

They are drawn anew from the plan, so no scene saves them.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from enum import Enum
from typing import Any

import numpy as np
import slicer
from vtkmodules.util.numpy_support import numpy_to_vtk

from shoulderkit.anatomy.vectors import Frame
from shoulderkit.imaging.frames import RAS_TO_LPS
from shoulderkit.imaging.surface import Surface
from shoulderkit.pipelines.plan import shapes
from shoulderkit.pipelines.plan.figures import WIRE_MM
from shoulderkit.pipelines.plan.frames import frame_of, matrix_of, to_local
from shoulderkit.pipelines.plan.outcome import Outcome
from shoulderkit.pipelines.plan.parts import COLOURS, HUMERAL_ROLES
from shoulderkit.viewer.scene import nodes
from shoulderkit.viewer.scene.nodes import Node
from shoulderkit.viewer.scene.shapes import shaded

Aspect = Enum("Aspect", "SEATING FIXATION HUMERUS MOTION")
MAP, WIRE, CONTACT = "seating map", "guide wire", "contact"
_RED, _PAINT = (226, 61, 61), "paint"
_WIRE_DIAMETER_MM, _CONTACT_MM, _HANDLE_MM = 1.2, 3.0, 3.2
_OF_GLENOID, _OF_ARM = ("glenoid", "baseplate", "screws", "glenosphere"), ("head", "cup", "stem")
_OPACITIES: dict[Aspect, dict[str, float]] = {  # in 3D
    Aspect.SEATING: {"glenoid": 0.15, "baseplate": 0.15, MAP: 1, WIRE: 1},
    Aspect.FIXATION: {"glenoid": 1, "baseplate": 1, "screws": 1, "glenosphere": 0.25, WIRE: 1},
    Aspect.HUMERUS: {**dict.fromkeys(_OF_ARM, 1), "humerus": 0.5},
    Aspect.MOTION: dict.fromkeys((*_OF_GLENOID, *_OF_ARM, "humerus"), 1),
}


class PlanModels:
    """`dragged` gets the glenoid component's place in the scapula's frame, as the user moves its handles."""

    def __init__(self, scene: Any, dragged: Callable[[Frame], None] = lambda frame: None) -> None:
        self._scene, self._dragged = scene, dragged
        self._nodes: dict[str, Node] = {}
        self.outcome: Outcome | None = None
        self._arm_key: Hashable = None
        self._is_placing = False
        self._views: Sequence[str] = ()

    @property
    def handles(self) -> Node | None:
        return self._nodes.get("handles")

    def model(self, name: str) -> Node | None:
        return self._nodes.get(name)

    def show(self, outcome: Outcome, aspect: Aspect, views: Sequence[str], is_held: bool = False) -> None:
        """In the views with those IDs. Handles that the user holds stay where they are."""
        if outcome is not self.outcome:
            self.outcome = outcome
            self._build_glenoid(outcome)
        if not is_held:
            self._place(self._transform("handles"), RAS_TO_LPS @ self._handle_matrix(outcome.frame))
        present = [*outcome.surfaces, MAP, *([WIRE] if outcome.guide_wire else [])]
        if outcome.arm and aspect in (Aspect.HUMERUS, Aspect.MOTION):
            self._build_arm(outcome)
            self._pose_arm(np.eye(4) if aspect is Aspect.HUMERUS else np.linalg.inv(outcome.arm.to_scan))
            present += outcome.arm.surfaces
        self._views, on_slices = views, _OF_ARM if aspect is Aspect.HUMERUS else (*_OF_GLENOID, WIRE)
        for name, node in self._nodes.items():
            if node.IsA("vtkMRMLModelNode"):
                opacity = _OPACITIES[aspect].get(name, 0) if name in present else 0
                self._dress(node, opacity, name in present and name in on_slices)

    def offer_handles(self, wanted: bool) -> None:
        if self.handles:
            with slicer.util.NodeModify(display := self.handles.GetDisplayNode()):
                display.SetEditorVisibility(wanted)
                _limit_to(display, self._views)

    def move_arm(self, motion: str, share: float) -> None:
        """That share of the way to the motion's contact, which is marked once it is reached."""
        outcome = self.outcome
        if not (outcome and outcome.arm and (sweep := outcome.arm.sweeps.get(motion)) and self.model("humerus")):
            return
        self._pose_arm(outcome.arm_pose(motion, share) @ np.linalg.inv(outcome.arm.to_scan))
        is_met = share >= 1 and sweep.contact is not None
        if is_met:
            angles = np.linspace(-1.5, 1.5, 10)
            ball = shapes.revolve(_CONTACT_MM * np.cos(angles), _CONTACT_MM * np.sin(angles))
            self._put(CONTACT, Surface(ball.vertices + sweep.contact, ball.faces).transformed(RAS_TO_LPS))
        if contact := self.model(CONTACT):
            self._dress(contact, is_met, False)
        self._dress(self._nodes["humerus"], 0.6 if is_met else 1, False)

    def clear(self) -> None:
        for node in self._nodes.values():
            if node.GetScene() and not self._scene.IsClosing():
                self._scene.RemoveNode(node)
        self._nodes, self.outcome, self._arm_key = {}, None, None

    def _build_glenoid(self, outcome: Outcome) -> None:
        to_handles = np.linalg.inv(self._handle_matrix(outcome.frame))
        for name, surface in outcome.surfaces.items():
            self._put(name, surface.transformed(to_handles), self._transform("handles"))
        if wire := outcome.guide_wire:
            shown = replace(wire, start=wire.at(-WIRE_MM), length=wire.length + WIRE_MM, diameter=_WIRE_DIAMETER_MM)
            self._put(WIRE, shapes.rod_shape(shown).transformed(RAS_TO_LPS))
        patch = outcome.seating_map
        assert patch.scale and patch.values is not None
        paint = numpy_to_vtk(patch.scale.paint(patch.values).astype(np.uint8), deep=True)
        paint.SetName(_PAINT)
        node = self._put(MAP, patch.surface.transformed(RAS_TO_LPS), paint=paint)
        with slicer.util.NodeModify(display := node.GetDisplayNode()):
            display.SetActiveScalar(_PAINT, 0)
            display.SetScalarRangeFlag(display.UseDirectMapping)
            display.SetScalarVisibility(True)
            display.SetAmbient(0.5)
            display.SetDiffuse(0.5)

    def _build_arm(self, outcome: Outcome) -> None:
        """On the humerus as it was scanned, where no move of the glenoid component changes it."""
        plan, arm = outcome.plan, outcome.arm
        assert arm
        parts = [getattr(plan.parts, role) for role in (*HUMERAL_ROLES[plan.implant], "glenosphere")]
        key = plan.humerus, *parts, plan.remove_osteophytes, repr(outcome.basis), outcome.scapular_frame.axes.tobytes()
        if key != self._arm_key:
            self._arm_key = key
            for name, surface in arm.surfaces.items():
                self._put(name, surface.transformed(RAS_TO_LPS @ arm.to_scan), self._transform("arm"))

    def _pose_arm(self, matrix: np.ndarray) -> None:
        self._place(self._transform("arm"), RAS_TO_LPS @ matrix @ RAS_TO_LPS)

    @staticmethod
    def _mirror(frame: Frame) -> np.ndarray:
        """One side's frames are left-handed, and handles need a rotation."""
        return np.diag([np.sign(np.linalg.det(frame.axes)), 1, 1, 1])

    def _handle_matrix(self, frame: Frame) -> np.ndarray:
        return matrix_of(frame) @ self._mirror(frame)

    def _handles_moved(self, node: Node, _event: object) -> None:
        if self.outcome and not self._is_placing:
            matrix = RAS_TO_LPS @ slicer.util.arrayFromTransformMatrix(node) @ self._mirror(self.outcome.frame)
            self._dragged(to_local(frame_of(matrix), self.outcome.scapular_frame))

    def _place(self, transform: Node, matrix: np.ndarray) -> None:
        if np.allclose(slicer.util.arrayFromTransformMatrix(transform), matrix):
            return
        self._is_placing = True
        try:
            transform.SetMatrixTransformToParent(nodes.to_vtk(matrix))
        finally:
            self._is_placing = False

    def _transform(self, name: str) -> Node:
        if name not in self._nodes:
            node = self._add(name, "vtkMRMLLinearTransformNode", "vtkMRMLTransformDisplayNode")
            if name == "handles":
                _style_handles(node.GetDisplayNode())
                node.AddObserver(node.TransformModifiedEvent, self._handles_moved)
        return self._nodes[name]

    def _put(self, name: str, surface: Surface, parent: Node | None = None, paint: Any = None) -> Node:
        if (node := self._nodes.get(name)) is None:
            node = self._add(name, "vtkMRMLModelNode", "vtkMRMLModelDisplayNode")
            node.SetAndObserveTransformNodeID(parent.GetID() if parent else None)
            with slicer.util.NodeModify(display := node.GetDisplayNode()):
                display.SetColor(*np.divide(COLOURS.get(name, _RED), 255))
                display.SetSliceIntersectionThickness(2)
                display.SetBackfaceCulling(name != MAP)
                display.SetBackfaceColorHSVOffset(0, 0, 0)
        mesh = shaded(surface)
        if paint:
            mesh.GetPointData().SetScalars(paint)
        node.SetAndObservePolyData(mesh)
        return node

    def _add(self, name: str, kind: str, display_kind: str) -> Node:
        node, display = (getattr(slicer, of)() for of in (kind, display_kind))
        node.SetName(f"Plan {name}")
        display.SetVisibility(False)
        for new in (display, node):
            new.SetSaveWithScene(False)
            new.SetHideFromEditors(True)
            self._scene.AddNode(new)
        node.SetAndObserveDisplayNodeID(display.GetID())
        self._nodes |= {name: node, f"{name} display": display}
        return node

    def _dress(self, node: Node, opacity: float, on_slices: bool) -> None:
        with slicer.util.NodeModify(display := node.GetDisplayNode()):
            display.SetVisibility(bool(opacity) or on_slices)
            display.SetVisibility3D(bool(opacity))
            display.SetVisibility2D(on_slices)
            display.SetOpacity(opacity or 1)
            _limit_to(display, self._views)


def _limit_to(display: Node, views: Sequence[str]) -> None:
    if list(display.GetViewNodeIDs()) != list(views):
        display.SetViewNodeIDs(list(views))


def _style_handles(display: Node) -> None:
    with slicer.util.NodeModify(display):
        display.SetEditorScalingEnabled(False)
        display.SetEditorScalingSliceEnabled(False)
        display.SetEditorSliceIntersectionVisibility(True)
        display.SetEditorTranslationSliceEnabled(True)
        display.SetEditorRotationSliceEnabled(True)
        display.SetInteractionSizeAbsolute(True)
        display.SetInteractionSizeMm(_HANDLE_MM)
