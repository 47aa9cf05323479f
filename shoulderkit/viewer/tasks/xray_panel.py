"""RadiographAngles' panel: one large view, landmarks that the numbers follow, and placing them one by one."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from slicer.i18n import tr as _

from shoulderkit.errors import RefusedInput
from shoulderkit.pipelines.xray.definitions import LANDMARKS, VOCABULARY
from shoulderkit.result import Construction, Line, Shoulder
from shoulderkit.viewer import layouts, views
from shoulderkit.viewer.panel import ShoulderPanel
from shoulderkit.viewer.scene import landmarks, masks, nodes, patients, shapes
from shoulderkit.viewer.scene.nodes import Node
from shoulderkit.viewer.tasks.xray import Radiographs
from shoulderkit.viewer.tasks.xray_marker import Marker
from shoulderkit.viewer.widgets import parts
from shoulderkit.viewer.widgets.notice import Notice
from shoulderkit.viewer.widgets.pointer import Pointer
from shoulderkit.worker.steps import Steps, finish

_SHORT = {
    "critical_shoulder_angle": "CSA",
    "lateral_acromial_angle": "LAA",
    "acromion_index": "AI",
    "acromiohumeral_distance": "AHD",
    "acromiohumeral_ratio": "AHD/head",
    "beta_angle": "β",
}
_WHERE = {
    "glenoid_superior": "the superior margin of the glenoid",
    "glenoid_inferior": "the inferior margin of the glenoid",
    "acromion_lateral": "the most lateral point of the acromion, which gives the critical shoulder angle",
    "humerus_lateral": "the most lateral point of the humerus, which gives the acromion index",
    "undersurface_medial": "a medial point on the acromion's undersurface",
    "undersurface_lateral": "a lateral point on that undersurface, which gives the lateral acromial angle",
    "humeral_head_top": "the head's point nearest to the acromion, which gives the acromiohumeral distance",
    "humeral_head_center": "the centre of the head",
    "humeral_shaft": "any point on the axis of the shaft",
    "fossa_medial": "a medial point on the dense line of the supraspinatus fossa's floor",
    "fossa_lateral": "a lateral point on that line, which gives the beta angle",
}


class RadiographPanel(ShoulderPanel):
    workflow: Radiographs
    arrangement = layouts.ONE_SLICE

    def build_module(self) -> None:
        self.pictures.overview = _("All measurements")
        self.open_file = parts.button(_("Open image…"), _("DICOM, PNG, JPEG or TIFF."), self._choose_file)
        self.open_file.icon = parts.icon("SP_FileIcon")
        self.inputs.openers.layout().insertWidget(0, self.open_file)
        self.inputs.widget.layout().addWidget(self.inputs.scan.widget)
        self.settings.masks.toolTip = _("Measure a segmentation of your own: humerus, glenoid and acromion.")
        self.settings.gpu.visible = self.export.seg.visible = False
        self.prompt, self._pointer = Notice(), Pointer(self._clicked)
        self._wanted: list[str] = []  # the landmarks that are yet to be asked for
        parts.fill(self.ui.prompt, self.prompt.widget)
        self.side = parts.Choice(self._side_chosen, _("Which shoulder this picture shows, if its header does not say."))
        parts.fill(self.ui.side, self.side.widget)
        self.ui.pixelSize.connect("valueChanged(double)", self._size_chosen)
        self._marker = Marker(self.ui, self.prompt, self._marker_measured)
        self.ui.calibrate.connect("clicked()", lambda: self.controller.start(self._begin_calibrating()))
        self.ui.place.connect("clicked()", lambda: self.controller.start(self._begin_placing()))
        self.ui.resetLandmarks.connect("clicked()", self._reset_landmarks)
        self.ui.outlines.connect("toggled(bool)", lambda: self.draw(look=False))

    def exit(self) -> None:
        self._stop_placing()
        super().exit()

    def show_content(self, content: dict[str, Any] | None) -> None:
        volume = self.volume
        facts, size = nodes.get_data(volume, "Facts", {}), self.ui.pixelSize
        stated = _("As the header says: {side}").format(side=facts["side"]) if facts.get("side") else _("Not known")
        sides = {None: stated, "right": _("Right shoulder"), "left": _("Left shoulder")}
        self.side.offer(sides, nodes.get_data(volume, "Side"))
        if not size.hasFocus():
            with parts.silenced(size):
                size.value = nodes.get_data(volume, "PixelSize") or 0
        size.specialValueText = _("Not known")
        if volume and facts.get("calibration"):
            size.specialValueText = f"{volume.GetSpacing()[0]:.3f} mm at the {facts['calibration']}"
        free = volume is not None and not self.controller.work.running
        size.enabled = self.ui.calibrate.enabled = self.side.widget.enabled = free
        points = landmarks.lists(volume, self.workflow.task).get("") if volume else None
        self.ui.place.enabled = free and not self._wanted and bool(self._unplaced())
        self.ui.place.text = _("Place the other landmarks") if self._placed() else _("Place landmarks by hand")
        self.ui.resetLandmarks.enabled = bool(free and points and self._is_usable() and landmarks.manual(points))

    def look_at_case(self, volume: Node, point: np.ndarray, side: str) -> None:
        views.face_picture(volume)

    def labelling_tools(self) -> list[parts.Widget]:
        return [self.ui.landmarksRow, self.ui.prompt, *super().labelling_tools()]

    def changed(self, caller: Any = None, *_: object) -> None:
        super().changed()
        dragged = caller and caller.IsA("vtkMRMLMarkupsNode") and self._is_usable()
        if (
            dragged
            and self.controller.result
            and (moved := self.workflow.follow_drag(self.volume, self.controller.result))
        ):
            self.controller.result = moved
            self.update_widgets()
            finish(self.drawing_steps(look=False))

    def forget_scan(self) -> None:
        self._stop_placing()
        with parts.silenced(self.ui.pixelSize):  # a size that is half typed is not the next picture's
            self.ui.pixelSize.clearFocus()
        super().forget_scan()

    def drawing_steps(self, look: bool) -> Steps[None]:
        if not (self.controller.result and (volume := self.volume)):
            return
        (shoulder,), chosen = self.controller.result.shoulders.values(), self.pictures.construction
        drawn = self.workflow.lines(volume, shoulder)
        drawn = {name: figure for name, figure in drawn.items() if not chosen or name in chosen.explains}
        strokes = {name: [line for line in figure.lines if len(line.points) > 1] for name, figure in drawn.items()}
        first = next(iter(drawn.values()), None)
        if look:
            views.face_picture(volume, first)
        together = first and replace(first, lines=tuple(line for lines in strokes.values() for line in lines))
        yield from shapes.show_construction(
            volume, together, {views.picture_view().GetID(): together} if together else {}
        )
        self._label(volume, shoulder, strokes, first if chosen else None)
        editing = not self.ui.correctionSection.collapsed
        if node := masks.segmentation_of(volume):
            node.GetDisplayNode().SetVisibility2D(editing or self.ui.outlines.checked)

    def _label(
        self, volume: Node, shoulder: Shoulder, strokes: dict[str, list[Line]], chosen: Construction | None
    ) -> None:
        """Each line's value, and the names of the chosen construction's landmarks."""
        solid = {name: [line for line in lines if not line.dashed][-1] for name, lines in strokes.items()}
        texts = {name: VOCABULARY.spoken(name, **vars(shoulder.measurements[name])) for name in solid}
        values = {f"{_SHORT[name]} {texts[name]}": line.points.mean(axis=0) for name, line in solid.items()}
        dots = [line for line in chosen.lines if len(line.points) == 1] if chosen else []
        points = self.workflow.point_list(volume)
        landmarks.show_only(points, chosen, labelled=False)
        words = {dot.label: dot.points[0] for dot in dots} | values
        shapes.show_words(volume, views.clear_places(views.picture_view(), words, landmarks.visible(points)))
        points.SetDisplayVisibility(True)

    def correction_toggled(self, collapsed: bool) -> None:
        super().correction_toggled(collapsed)
        self.draw(look=False)

    def _choose_file(self) -> None:
        if file := parts.choose_file(_("Open a radiograph")):
            self.controller.open_folder(Path(file))

    def _side_chosen(self, side: str | None) -> None:
        self.workflow.set_side(self.volume, side)
        if patients.side_of(self.volume):
            patients.set_side(patients.patient_of(self.volume), side)
        if (
            self.controller.result and self.controller.result.segmentation
        ):  # with both shoulders in view, the masks are of the other one
            self.controller.apply()
        self.changed()

    def _size_chosen(self, millimetres: float) -> None:
        if self.volume:
            self.workflow.set_pixel_size(self.volume, millimetres or None)
            self.changed()

    def _begin_calibrating(self) -> Steps[None]:
        yield from self._clear_the_way()
        self._marker.start()

    def _marker_measured(self, ends: np.ndarray, millimetres: float) -> None:
        try:
            self.workflow.calibrate(self.volume, ends, millimetres)
        except RefusedInput as refusal:
            self.prompt.show(str(refusal))
        self.changed()

    def _reset_landmarks(self) -> None:
        self._stop_placing()
        self.controller.reset_landmarks()

    def _is_usable(self) -> bool:
        return bool(self.volume and self.workflow.is_ready(self.volume))

    def _placed(self) -> list[str]:
        lists = landmarks.lists(self.volume, self.workflow.task) if self.volume else {}
        return [name for node in lists.values() for name in landmarks.indices(node)]

    def _unplaced(self) -> list[str]:
        return [name for name in LANDMARKS if name not in self._placed()]

    def _clear_the_way(self) -> Steps[None]:
        """For clicks on the picture."""
        self._stop_placing()
        yield from self.controller.get_ready()
        self.workflow.allow_drawing(self.volume)
        # Slicer gives the next click to the newest point list, so none may be made while we ask.
        self.workflow.point_list(self.volume)
        if nodes.find(self.volume, shapes.WORDS) is None:
            shapes.show_words(self.volume, {})
        if self.correction:
            self.correction.editor.setActiveEffect(None)

    def _begin_placing(self) -> Steps[None]:
        yield from self._clear_the_way()
        self._wanted = self._unplaced()
        self._ask()

    def _ask(self) -> None:
        if not self._wanted:
            self._stop_placing()
            return
        actions = {_("Skip this one"): lambda: self._clicked(np.empty(0)), _("Done"): self._stop_placing}
        self.prompt.show(_("Click {where}.").format(where=_(_WHERE[self._wanted[0]])), "question", actions)
        self._pointer.start()

    def _clicked(self, point: np.ndarray | None) -> None:
        """An empty point skips the landmark."""
        if point is None:
            self._stop_placing()
            return
        name = self._wanted.pop(0)
        if point.size:
            landmarks.place(self.workflow.point_list(self.volume), name, LANDMARKS[name], point)
        self.changed()
        self._ask()

    def _stop_placing(self) -> None:
        self._wanted = []
        self._pointer.stop()
        self._marker.stop()
        self.changed()
