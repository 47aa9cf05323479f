"""ArthroPlan's views: slices along the implant's axis, and a 3D view for each of two plans."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import slicer
from slicer.i18n import tr as _

from shoulderkit.anatomy.vectors import Frame
from shoulderkit.imaging.frames import RAS_TO_LPS
from shoulderkit.imaging.volume import apply_affine
from shoulderkit.pipelines.plan.figures import humeral_planes, section_planes
from shoulderkit.pipelines.plan.outcome import Outcome
from shoulderkit.pipelines.plan.parts import GLENOID_ROLES, HUMERAL_ROLES
from shoulderkit.result import Construction
from shoulderkit.viewer import layouts, views
from shoulderkit.viewer.scene import nodes, shapes
from shoulderkit.viewer.scene.nodes import Node
from shoulderkit.viewer.tasks.plan_models import Aspect, PlanModels

_SLICE_MM = {Aspect.HUMERUS: 110.0}
_USUAL_SLICE_MM = 75.0
_SCAPULA_OPACITY = {Aspect.FIXATION: 0.4}
_LOWER_LEFT, _UPPER_LEFT = 0, 2
_FONT_SIZE = 12


class PlanViews:
    """The first plan is the one that is edited: it alone has handles, and is drawn on the slices."""

    def __init__(self, dragged: Callable[[Frame], None]) -> None:
        self.models = PlanModels(slicer.mrmlScene, dragged), PlanModels(slicer.mrmlScene)
        self._give_back: Callable[[], None] | None = None
        self._aligned: Outcome | None = None

    def arrange(self, side_by_side: bool) -> bool:
        """Returns whether that changed the layout."""
        if side_by_side == bool(self._give_back):
            return False
        if self._give_back:
            self._give_back()
        self._give_back = layouts.take(layouts.TWO_PLANS) if side_by_side else None
        for view in _solid_views():
            view.mrmlViewNode().SetLinkedControl(side_by_side)
        return True

    def show(self, plans: Sequence[tuple[str, Outcome]], aspect: Aspect, is_held: bool, has_handles: bool) -> None:
        """Each plan comes with its title."""
        solids = _solid_views()
        slices = [view.GetID() for view in slicer.util.getNodesByClass("vtkMRMLSliceNode")]
        for number, models in enumerate(self.models):
            solid = solids[number] if number < len(solids) else None
            if number >= len(plans) or (number and not solid):
                models.clear()
                _caption(solid, "", "")
                continue
            title, outcome = plans[number]
            own = [solid.mrmlViewNode().GetID()] if solid else []
            models.show(outcome, aspect, own + ([] if number else slices), is_held)
            _caption(solid, _heading(title, outcome, aspect), _footing(aspect))
        self.models[0].offer_handles(has_handles and aspect in (Aspect.SEATING, Aspect.FIXATION))

    def hide(self) -> None:
        for models in self.models:
            models.clear()
        for solid in _solid_views():
            _caption(solid, "", "")
        self._aligned = None

    def look(self, volume: Node, outcome: Outcome, aspect: Aspect, motion: str = "") -> None:
        views.look_at(volume, _camera(outcome, aspect, motion), None)
        self._aligned = None
        self.align_slices(outcome, aspect, _SLICE_MM.get(aspect, _USUAL_SLICE_MM))

    def align_slices(self, outcome: Outcome, aspect: Aspect, width: float | None = None) -> None:
        """Once for each place of the implant, so that the user may scroll. Without a `width`, they keep their zoom."""
        if self._aligned and self._aligned.plan == outcome.plan:
            return
        self._aligned, arm = outcome, outcome.arm if aspect is Aspect.HUMERUS else None
        planes = humeral_planes(outcome, arm) if arm else section_planes(outcome)
        if width:
            views.centre_slices(planes["coronal"].origin, width)
        for view in slicer.util.getNodesByClass("vtkMRMLSliceNode"):
            if plane := planes.get((view.GetDefaultOrientation() or "").lower()):
                _lay_on(view, plane)

    def style_bones(self, volume: Node, outcome: Outcome, aspect: Aspect) -> None:
        shapes.style_surfaces(volume, _camera(outcome, aspect), _SCAPULA_OPACITY.get(aspect, 1))


def _solid_views() -> list[Any]:
    """Those in the layout first, and by name. Slicer's own numbers for them follow no order."""
    layout = slicer.app.layoutManager()
    solids = [layout.threeDWidget(number).threeDView() for number in range(layout.threeDViewCount if layout else 0)]
    return sorted(
        solids, key=lambda view: (not view.mrmlViewNode().IsMappedInLayout(), view.mrmlViewNode().GetLayoutName())
    )


def _camera(outcome: Outcome, aspect: Aspect, motion: str = "") -> Construction:
    frame, (forwards, up, lateral) = outcome.frame, outcome.scapular_frame.axes
    onto_face = Construction("", (), (f"scapula_{outcome.plan.side}",), frame.origin, -frame.axes[2], up, 85.0)
    if aspect is Aspect.SEATING:
        return onto_face
    if aspect is Aspect.FIXATION or outcome.arm is None:
        return replace(onto_face, centre=frame.origin - 10 * lateral, along=-forwards - 0.3 * lateral, width=100.0)
    if aspect is Aspect.HUMERUS:
        plane = humeral_planes(outcome, outcome.arm)["coronal"]
        return replace(onto_face, bones=(), centre=plane.origin, along=plane.axes[2], up=plane.axes[1], width=135.0)
    along = -lateral if motion in ("flexion", "extension") else -forwards
    return replace(onto_face, centre=frame.origin + 20 * lateral - 8 * up, along=along, width=165.0)


def _lay_on(view: Node, plane: Frame) -> None:
    _, up, away = plane.axes @ RAS_TO_LPS[:3, :3]
    matrix = nodes.from_vtk(view.GetSliceToRAS())
    matrix[:3, :3] = np.column_stack([np.cross(away, up), up, -away])
    with slicer.util.NodeModify(view):
        view.GetSliceToRAS().DeepCopy(nodes.to_vtk(matrix))
        view.UpdateMatrices()
        view.JumpSliceByOffsetting(*apply_affine(plane.origin, RAS_TO_LPS))


def _heading(title: str, outcome: Outcome, aspect: Aspect) -> str:
    plan, shoulder = outcome.plan, outcome.shoulder
    if aspect is Aspect.MOTION:
        return title
    if aspect is Aspect.HUMERUS:
        return "\n".join([title, *plan.part_names(HUMERAL_ROLES[plan.implant])])
    perforation = _("PERFORATES") if shoulder.grades["perforation"].value == "present" else _("no perforation")
    seating = _("Seating {share:.0f}%").format(share=shoulder.measurements["seating"].value)
    roles = [role for role in GLENOID_ROLES[plan.implant] if role != "screws"]
    parts = plan.part_names(roles if aspect is Aspect.FIXATION else roles[:2])
    return "\n".join([title, f"{seating}, {perforation}", *parts])


def _footing(aspect: Aspect) -> str:
    legends = {
        Aspect.SEATING: _("Blue: gap. Green: seated.\nYellow to red: reamed 1 to 3 mm."),
        Aspect.MOTION: _("Bones and implants alone: not the patient's motion."),
    }
    return "\n".join(filter(None, [legends.get(aspect), _("Generic implants. Research use only.")]))


def _caption(view: Any, heading: str, footing: str) -> None:
    if view is None:
        return
    annotation = view.cornerAnnotation()
    if (annotation.GetText(_UPPER_LEFT) or "", annotation.GetText(_LOWER_LEFT) or "") == (heading, footing):
        return
    annotation.SetText(_UPPER_LEFT, heading)
    annotation.SetText(_LOWER_LEFT, footing)
    annotation.SetMinimumFontSize(1)  # a caption that would have to shrink below this is not drawn at all
    annotation.SetMaximumFontSize(round(_FONT_SIZE * view.devicePixelRatio()))
    text = annotation.GetTextProperty()
    text.SetColor(1, 1, 1)
    text.SetBackgroundColor(0, 0, 0)
    text.SetBackgroundOpacity(0.55)
    view.scheduleRender()
