"""The base of every module's widget: it builds the panel, and shows what its controller holds.

A module's .ui file orders the panel and adds its own widgets. Its empty widgets named `inputs`, `activity`, `numbers`,
`pictures`, `remarks`, `origins`, `correction`, `settings`, `readiness` and perhaps `undo` are filled here. Its
`resultsSection` and `correctionSection` are shown once there is something for them. Its `study` and `review`, if it has
them, go with the worklist into one folded section.
"""

from contextlib import ExitStack
from typing import Any

import numpy as np
import qt
import slicer
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleWidget
from slicer.util import VTKObservationMixin

from shoulderkit.report.rows import Row
from shoulderkit.structures import STRUCTURES
from shoulderkit.viewer import application, drawing, layouts, views
from shoulderkit.viewer.controller import Controller
from shoulderkit.viewer.logic import ShoulderLogic
from shoulderkit.viewer.scene import masks, nodes, patients, shapes, volumes
from shoulderkit.viewer.scene.nodes import Node
from shoulderkit.viewer.widgets import controls, parts
from shoulderkit.viewer.widgets.banner import shared_banner
from shoulderkit.viewer.widgets.correction import Correction
from shoulderkit.viewer.widgets.export import Export
from shoulderkit.viewer.widgets.numbers import Numbers
from shoulderkit.viewer.widgets.origins import Origins
from shoulderkit.viewer.widgets.pictures import Pictures
from shoulderkit.viewer.widgets.room import make_room
from shoulderkit.viewer.widgets.undo import Undo
from shoulderkit.viewer.widgets.worklist import Worklist
from shoulderkit.worker.steps import WAITING, Steps

_RESEARCH = "Shoulder/ResearchTools"


class ShoulderPanel(ScriptedLoadableModuleWidget, VTKObservationMixin):
    logic_class: type[ShoulderLogic]
    focus = views.Focus("joint_center", 140.0)
    planes: tuple[str, ...] = ()  # the sections that its slices open on, the axial one first
    arrangement: int | None = None  # of the views, while the module is open

    def __init__(self, parent: Any = None) -> None:
        VTKObservationMixin.__init__(self)
        ScriptedLoadableModuleWidget.__init__(self, parent)

    # What a module may override

    def build_module(self) -> None:
        """For a module's own widgets, before any is first filled."""

    def show_content(self, content: dict[str, Any] | None) -> None:
        """For a module's own widgets: the content of result.json, or the side in view, has changed."""

    def show_numbers(self, content: dict[str, Any] | None, is_current: bool) -> None:
        self.numbers.show(content, is_current)

    def explained_by(self, row: Row) -> str:
        """The measurement whose construction is shown when a row is clicked."""
        return row.name

    def wants_overlays(self) -> bool:
        return True

    def look_at_case(self, volume: Node, point: np.ndarray, side: str) -> None:
        """When the worklist opens one."""
        views.centre_on_joint(volume, point, side, self.focus.width)
        self.controller.look_when_measured = False

    def drawing_steps(self, look: bool) -> Steps[None]:
        side, content, result = self.pictures.side, self.controller.content, self.controller.result
        if side is None or content is None:
            return
        is_correcting = self.correction and not self.ui.correctionSection.collapsed  # a brush needs the scan's planes
        planes = [] if is_correcting else self.pictures.named(self.planes)
        if look:
            joint = content["shoulders"][side]["landmarks"].get(self.focus.landmark)
            drawing.point_views(self.volume, side, self.pictures.construction, joint, self.focus.width, planes)
        yield None
        overlays = result.overlays.get(side, []) if result and self.wants_overlays() else []
        yield from drawing.draw(self.volume, self.workflow.task, side, self.pictures.construction, overlays, planes)

    @property
    def volume(self) -> Node | None:
        return self.controller.volume

    @property
    def idle(self) -> bool:
        return self.controller.idle and self.worklist.idle and not self.drawing.running

    # Building, entering and leaving

    def setup(self) -> None:
        super().setup()
        self.logic = self.logic_class()
        self.session, self.workflow = self.logic.session, self.logic.workflow
        self.controller = Controller(self.workflow, self)
        self.activity, self.settings, self.banner = self.controller.activity, self.controller.settings, shared_banner()
        self.drawing = application.Runner(self.controller.report)
        self._may_edit = True
        self._on_exit = ExitStack()
        self._build()
        scene = slicer.mrmlScene
        self.addObserver(scene, scene.StartCloseEvent, self._scene_closing)
        for event in (scene.EndCloseEvent, scene.EndImportEvent):
            self.addObserver(scene, event, self._scene_replaced)
        for event in (scene.NodeAddedEvent, scene.NodeRemovedEvent):
            self.addObserver(scene, event, self.changed)

    def _build(self) -> None:
        form, controller = slicer.util.loadUI(self.resourcePath(f"UI/{self.moduleName}.ui")), self.controller
        self.layout.addWidget(form)
        self.ui = slicer.util.childWidgetVariables(form)
        form.setMRMLScene(slicer.mrmlScene)
        for section in (form, self.ui.resultsSection):
            section.layout().setSpacing(3)
            section.layout().setContentsMargins(3, 3, 3, 3)
        self.inputs = controls.Inputs(self.workflow.modality, controller.open_folder, controller.turn_to)
        self.export, self.readiness, self.origins = (
            Export(controller),
            controller.readiness,
            Origins(controller.confirm),
        )
        self.numbers = Numbers(lambda side, row: self.pictures.explain(side, self.explained_by(row)))
        self.pictures = Pictures(self._picture_chosen)
        self.undo = Undo(controller.undo, controller.redo)
        self.correction: Correction | None = None  # the editor takes a while to build, so it waits until it is opened
        for name in ("inputs", "activity", "pictures", "numbers", "origins", "settings", "readiness", "undo"):
            if placeholder := getattr(self.ui, name, None):
                parts.fill(placeholder, getattr(self, name).widget)
        parts.fill(self.ui.remarks, self.numbers.remarks)
        self.worklist = Worklist(controller, self._show_case, self.arrange)
        self._gather_research_tools(form.layout())
        self._connect()
        self.build_module()
        parts.refuse_click_focus(*form.findChildren(qt.QAbstractButton))
        self.update_widgets()

    def _gather_research_tools(self, column: Any) -> None:
        """Out of the surgeon's way. Whoever unfolds them finds them unfolded the next time."""
        tools = [self.worklist.ui.section, self.worklist.ui.project]
        tools += filter(None, (getattr(self.ui, name, None) for name in ("study", "review")))
        unfolded = slicer.util.settingsValue(_RESEARCH, False, converter=slicer.util.toBool)
        self.research = parts.section(_("Studies and labelling"), *tools, collapsed=not unfolded)
        self.research.connect("contentsCollapsed(bool)", lambda folded: qt.QSettings().setValue(_RESEARCH, not folded))
        column.insertWidget(column.indexOf(self.ui.settingsSection), self.research)
        column.setStretch(column.count() - 1, 1)  # the spacer takes all slack, or the tools would move with the numbers
        self._column, self._tools = column, tools
        self._sections = [widget for n in range(column.count()) if (widget := column.itemAt(n).widget())]

    def _connect(self) -> None:
        controller = self.controller
        self.activity.apply.connect("clicked()", controller.apply)
        self.activity.cancel.connect("clicked()", controller.work.cancel)
        self.settings.masks.connect("nodeActivated(vtkMRMLNode*)", self._masks_chosen)
        self.settings.gpu.connect("clicked(bool)", controller.switch_gpu)
        self.settings.model.connect("currentPathChanged(QString)", self._model_chosen)
        self.ui.correctionSection.connect("contentsCollapsed(bool)", self.correction_toggled)

    def enter(self) -> None:
        self.controller.is_open = True
        self._on_exit.callback(layouts.take(self.arrangement))
        self._on_exit.callback(make_room())
        self.banner.attach(self.controller.show_patient)
        self._load()

    def exit(self) -> None:
        self.controller.leave()
        self.banner.detach()
        self.drawing.cancel()
        self.update_widgets()
        views.hide_drawings()
        self._on_exit.close()
        if self.volume:
            shapes.style_surfaces(self.volume)

    def cleanup(self) -> None:
        self.controller.leave()
        self.worklist.cleanup()
        self.removeObservers()
        self.controller.checking.cancel()
        self.controller.release()

    def _scene_closing(self, *_event: object) -> None:
        self.worklist.flush()
        self.controller.release()
        application.autosaver().runner.finish()

    def _scene_replaced(self, *_event: object) -> None:
        qt.QTimer.singleShot(0, self._load)

    def _load(self) -> None:
        if not self.controller.is_open:
            return
        layouts.take(self.arrangement)  # a new scene brings its own
        with parts.silenced(self.settings.model):
            self.settings.model.currentPath = nodes.get_data(self.logic.getParameterNode(), "model", "")
        for layers in slicer.util.getNodesByClass("vtkMRMLSliceCompositeNode"):
            if not self.hasObserver(layers, "ModifiedEvent", self.changed):
                self.addObserver(layers, "ModifiedEvent", self.changed)
        self.controller.show_patient()

    def arrange(self, *first: parts.Widget) -> None:
        """Put those sections at the top, where nothing that appears later can move them, and the rest as at first.

        The tools for correcting go after the first of them.
        """
        first = (first[0], *self.labelling_tools(), *first[1:]) if first else ()
        self.research.collapsed = False  # or what leaves it would stay hidden
        for tool in (tool for tool in self._tools if tool not in first):
            self.research.layout().addWidget(tool)
        for place, section in enumerate([*first, *(other for other in self._sections if other not in first)]):
            self._column.removeWidget(section)
            self._column.insertWidget(place, section)

    def labelling_tools(self) -> list[parts.Widget]:
        return [self.ui.correctionSection]

    # The user's choices

    def _model_chosen(self, path: str) -> None:
        nodes.set_data(self.logic.getParameterNode(), "model", path)

    def _masks_chosen(self, node: Node | None) -> None:
        if self.volume and node:
            masks.adopt(self.volume, node)
        self.update_widgets()
        self.changed()

    def _picture_chosen(self) -> None:
        nodes.set_data(patients.patient_of(self.volume), patients.SIDE_IN_VIEW, self.pictures.side)
        self.draw(look=True)

    def correction_toggled(self, collapsed: bool) -> None:
        if self.volume and not collapsed:
            views.along_voxels(self.volume)
        if self.volume and self.planes:
            self.draw(look=collapsed)
        self.update_widgets()
        if self.correction:
            self.correction.select_side(self.pictures.side)

    def _show_case(self, volume: Node, point: np.ndarray, side: str) -> Steps[None]:
        """Show that place of a scan, and then the editor, which takes as long again to turn to it."""
        self._may_edit = False
        try:
            self.controller.turn_to(volume)
            self.ui.correctionSection.collapsed = False
            self.look_at_case(volume, point, side)
            yield WAITING
        finally:
            self._may_edit = True
        self.update_widgets()

    # What the controller asks for

    def changed(self, *_event: Any) -> None:
        self.controller.changed()

    def forget_scan(self) -> None:
        self.drawing.cancel()
        self.pictures.offer([], {})
        views.hide_drawings()

    def show_scan(self) -> None:
        views.show_scan(self.volume)
        if self.volume:
            views.along_voxels(self.volume)
        self.draw(look=True)

    def draw(self, look: bool) -> None:
        if self.controller.is_open:
            self.update_widgets()
            if look and self.volume and self.workflow.modality == volumes.likely_modality(self.volume) == "CT":
                volumes.show_in(self.volume, STRUCTURES[self.workflow.structures[0]].window)
            if look and self.correction:
                self.correction.select_side(self.pictures.side)
            self.drawing.start(self.drawing_steps(look))

    def restyle(self) -> None:
        if not self.drawing.running:
            shapes.style_surfaces(self.volume, self.pictures.construction)

    def save_undo_state(self) -> None:
        if self.correction and self.correction.editor.segmentationNode():
            self.correction.editor.saveStateForUndo()

    def update_widgets(self) -> None:
        controller, volume, content = self.controller, self.volume, self.controller.content
        busy, segmentation = controller.work.running, masks.segmentation_of(volume) if volume else None
        patient = patients.current(slicer.mrmlScene)
        if controller.is_open:
            self.banner.update(volume, busy)
        self.inputs.offer(patient, [scan for scan in patients.scans_of(patient) if self.workflow.takes(scan)], volume)
        with parts.silenced(self.settings.masks):
            self.settings.masks.setCurrentNode(segmentation)
        self.activity.set_busy(busy)
        self.activity.apply.enabled = self.settings.masks.enabled = volume is not None
        for section in (self.inputs, self.settings, self.origins):
            section.widget.enabled = not busy
        self.export.update(may_analyze=self.worklist.labelling is None)
        self.ui.resultsSection.visible = content is not None
        self.ui.correctionSection.visible = segmentation is not None
        self.show_numbers(content, is_current=not (busy or controller.refreshing.running))
        constructions = controller.result.constructions if controller.result and content else {}
        sides = list(content["shoulders"]) if content else []
        self.pictures.offer(sides, constructions, nodes.get_data(patient, patients.SIDE_IN_VIEW))
        self._update_origins(volume, content)
        self.show_content(content)
        self.worklist.update()
        self._update_correction(volume if segmentation else None, busy)
        self.undo.update(controller.history, controller.is_open and not busy, not self.ui.correctionSection.collapsed)

    def _update_origins(self, volume: Node | None, content: dict[str, Any] | None) -> None:
        names = []
        if volume and volume.GetID() not in self.session.labelled:  # the worklist has its own way to confirm
            if content:
                names = masks.names(volume, self.workflow.structures, self.pictures.side)
            elif self.activity.message.text:  # perhaps for a mask that was drawn on another scan
                names = masks.names(volume, [*STRUCTURES, *self.workflow.structures])
        self.origins.show(names, content)

    def _update_correction(self, volume: Node | None, busy: bool) -> None:
        editing = self.controller.is_open and volume is not None and not self.ui.correctionSection.collapsed
        if editing and self.correction is None:
            self.correction = Correction(
                self.moduleName, self.controller.move_piece, self.workflow.structures[0], self.workflow.modality
            )
            parts.fill(self.ui.correction, self.correction.widget)
        if self.correction:
            self.correction.attach(volume if editing and self._may_edit else None)
            self.correction.widget.enabled = not busy
