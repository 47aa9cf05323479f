"""What a module's panel does: it follows the current patient, runs the user's jobs, and keeps the result current."""

import time
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import qt
import slicer
from slicer.i18n import tr as _

from shoulderkit.errors import Cancelled, RefusedInput
from shoulderkit.pipelines.options import Options
from shoulderkit.result import Result
from shoulderkit.viewer import application, autosaves, views
from shoulderkit.viewer.application import Runner
from shoulderkit.viewer.scene import dicom_source, landmarks, masks, nodes, patients, results, volumes
from shoulderkit.viewer.scene.nodes import Node
from shoulderkit.viewer.scene.watch import Watch
from shoulderkit.viewer.widgets import chooser, controls
from shoulderkit.viewer.widgets.readiness import Readiness
from shoulderkit.viewer.workflow import Workflow
from shoulderkit.worker import packages
from shoulderkit.worker.steps import WAITING, Steps

_SETTLE_MS = 30  # between an edit and measuring it


class Display(Protocol):
    """The panel, as its controller knows it."""

    def changed(self, *event: Any) -> None: ...
    def forget_scan(self) -> None: ...
    def show_scan(self) -> None: ...
    def update_widgets(self) -> None: ...
    def draw(self, look: bool) -> None: ...
    def restyle(self) -> None: ...
    def save_undo_state(self) -> None: ...


class Controller:
    def __init__(self, workflow: Workflow, display: Display) -> None:
        self.workflow, self.session, self._display = workflow, workflow.session, display
        self.activity, self.settings = controls.Activity(), controls.Settings()
        self.readiness = Readiness(self.activity, self.settings.gpu)
        self.work, self.refreshing = Runner(self._work_ended), Runner(self._refresh_ended)
        self.checking = Runner(self.report)
        self.is_open = False
        self.look_when_measured = False  # whether the next result points the views
        self.result: Result | None = None
        self._volume: Node | None = None
        self.history = workflow.history(None)
        self._backgrounds: list[Node] = []  # of the slice views, as last seen
        self._watch = Watch(workflow.task, display.changed)
        self._settle = qt.QTimer()
        self._settle.setSingleShot(True)
        self._settle.connect("timeout()", self._catch_up)

    @property
    def volume(self) -> Node | None:
        return self._volume if self._volume and self._volume.GetScene() else None

    @property
    def content(self) -> dict[str, Any] | None:
        """Of result.json, as the scene holds it."""
        has_masks = self.volume and masks.segmentation_of(self.volume)
        return results.content(self.volume, self.workflow.task) if has_masks else None

    @property
    def model(self) -> Path | None:
        return Path(text) if (text := self.settings.model.currentPath.strip()) else None

    @property
    def idle(self) -> bool:
        runners = self.work, self.refreshing, self.checking, application.autosaver().runner
        return not (self._settle.active or any(runner.running for runner in runners))

    # Following the patient and the scene

    def show_patient(self) -> None:
        """Put the current patient's scan for this module into the panel and the views, or else nothing."""
        if not self.is_open:
            return
        self.session.follow_scene(views.shown_scan())
        self._use(self._patients_scan())
        if self.content is None and self.session.result is None:
            self.session.measured = None  # so that a refusal is said again
        side = self.volume and patients.side_of(self.volume)
        # The planes and the frame that a module opens on come with its result, which no scene keeps.
        self.look_when_measured = not (self.result and self.content) or side not in (None, *self.content["shoulders"])
        self._display.show_scan()
        self._backgrounds = views.backgrounds()
        self.checking.start(self._check())
        self._display.update_widgets()
        self.changed()

    def turn_to(self, volume: Node) -> None:
        self.session.follow_scene(None)
        patients.turn_to(volume, self.workflow.modality)
        self.show_patient()

    def leave(self) -> None:
        self.is_open, self.result = False, None
        self.refreshing.cancel()

    def release(self) -> None:
        """The scene or Slicer is closing."""
        self._use(None)
        self.work.cancel()
        self._settle.stop()

    def changed(self, *_: object) -> None:
        """Something that the numbers depend on may have changed."""
        self._settle.start(_SETTLE_MS)

    def _patients_scan(self) -> Node | None:
        return patients.current_scan(self.session.scene, self.workflow.modality, self.workflow.takes)

    def _use(self, volume: Node | None) -> None:
        if volume is self._volume:
            return
        self._autosave()
        earlier, self._volume, self.result = self._volume, volume, None
        is_copy = earlier and volume and nodes.root_of(earlier) is nodes.root_of(volume)
        interrupts = earlier and self.work.running and not (is_copy or self.work.is_stepping)
        for runner in (self.refreshing, self.checking, *([self.work] if interrupts else [])):
            runner.cancel()
        self.activity.message.clear()
        self.activity.offer.clear()
        if interrupts and not self.session.scene.IsClosing():
            self.activity.offer.show(_("The work on the earlier scan was stopped before its end."), "news")
        self.history = self.workflow.history(volume)
        self._display.forget_scan()
        self._watch.follow(volume)

    def _catch_up(self) -> None:
        if slicer.mrmlScene.IsBatchProcessing() or qt.QApplication.mouseButtons() != qt.Qt.NoButton:
            self.changed()
            return
        if self.is_open:
            self._follow_views()
        self._watch.follow(self.volume)
        self.history.note()
        if self.is_open and self._is_ready() and not (self.work.running or self.refreshing.running):
            self._keep_current()
        self._autosave()
        self._display.update_widgets()

    def _follow_views(self) -> None:
        """The user may load a scan, or choose one in a slice view, and the banner must name whom the views show."""
        shown, patient = views.shown_scan(), patients.current(self.session.scene)
        self.session.follow_scene(shown)
        chosen = [
            volume
            for volume in views.backgrounds()
            if volume not in (*self._backgrounds, self._volume) and volumes.is_scan(volume)
            if volume is shown or patients.patient_of(volume) is not patient
        ]
        self._backgrounds = views.backgrounds()
        if chosen:
            patients.turn_to(chosen[0])
        if shown and shown.GetHideFromEditors() and patient is None:  # a blinded case has the views
            self._use(None)
        elif chosen or self._volume is not self._patients_scan() or patient is not patients.current(self.session.scene):
            self.show_patient()
        views.hide_other_scans(self.volume)

    def _is_ready(self) -> bool:
        """Whether the worker can take the scan as it is."""
        return bool(self.volume and self.readiness.installed and self.workflow.is_ready(self.volume))

    def _autosave(self) -> None:
        if self._is_ready():
            application.autosaver().note(self.volume, self.workflow.modality, self.report)

    def _keep_current(self) -> None:
        if self.workflow.is_stale(self.volume):
            self.refreshing.start(self._refresh())
        elif (result := self.workflow.current_result(self.volume)) is not self.result:  # from the console
            self._show_result(result)
        else:
            self._display.restyle()

    # What the user asks for

    def start(self, steps: Steps[Any]) -> None:
        self.refreshing.cancel()
        self.activity.message.clear()
        self.activity.progress(0, _("Starting"))
        self.work.start(steps)
        self._display.update_widgets()

    def open_folder(self, folder: Path) -> None:
        def steps() -> Steps[None]:
            self.turn_to((yield from self.read_folder(folder, self.workflow.modality)))

        self.start(steps())

    def read_folder(self, folder: Path, modality: str) -> Steps[Node]:
        yield from self.readiness.require()
        entries = yield from self.session.contents(folder, modality, self.activity.progress)
        entry = yield from chooser.choose(entries, modality)
        volume = yield from self.session.open_series(entry, self.activity.progress)
        self.session.sources[volume.GetID()] = folder, entry.number
        return volume

    def get_ready(self) -> Steps[None]:
        yield from self.readiness.require()
        if not self.workflow.is_ready(self.volume):
            self.activity.progress(0, _("Preparing the scan"))
            yield from self._prepare()

    def _prepare(self) -> Steps[None]:
        volume = yield from self.workflow.working(self.volume)
        patients.prefer(volume, self.workflow.modality)
        if not self.is_open:
            self._use(volume)
        self.show_patient()

    def apply(self) -> None:
        def may_replace() -> Steps[bool]:
            keep, replace = _("Keep my corrections"), _("Replace them")
            question = _("You have corrected, checked or loaded these masks. Running the model would replace them.")
            return (yield from self.activity.ask(question, keep, replace)) == replace

        def steps() -> Steps[None]:
            yield from self.get_ready()
            options = Options(patients.side_of(self.volume), application.device(), self.model)
            result = yield from self.workflow.apply(self.volume, options, self.activity.progress, may_replace)
            self._show_result(result, look=True)
            self.checking.start(self._check())

        self.start(steps())

    def measure_again(self) -> Steps[None]:
        self._show_result((yield from self.workflow.refresh(self.volume, self.activity.progress)), look=True)

    def confirm(self, names: Collection[str]) -> None:
        self._start_edit(lambda before: self.workflow.confirm(self.volume, names, before))

    def move_piece(self, point: np.ndarray, segment_id: str) -> None:
        def edit(before: Callable[[], None]) -> Steps[None]:
            names = {key: name for name, key in masks.segment_ids(masks.segmentation_of(self.volume)).items()}
            if segment_id not in names:
                raise RefusedInput(_("Name the selected segment after its bone first, such as clavicle_right."))
            return self.workflow.move_piece(self.volume, point, names[segment_id], before)

        self._start_edit(edit)

    def _start_edit(self, edit: Callable[[Callable[[], None]], Steps[None]]) -> None:
        def steps() -> Steps[None]:
            yield from self.readiness.require()
            yield from edit(self._display.save_undo_state)

        self.start(steps())

    def reset_landmarks(self, side: str | None = None) -> None:
        self.workflow.reset_landmarks(self.volume, side)
        self.changed()

    def undo(self) -> None:
        self.history.undo()
        self.changed()

    def redo(self) -> None:
        self.history.redo()
        self.changed()

    def require_packages(self, train: bool = False) -> Steps[None]:
        """For a section's own job. The question and the progress show where those of Apply do."""
        if packages.missing(self.session.packages, train=train):
            self.start(self.readiness.require(train=train))
            while self.work.running:
                yield WAITING
            if packages.missing(self.session.packages, train=train):
                raise Cancelled

    def switch_gpu(self, wanted: bool) -> None:
        self.start(self.readiness.switch_gpu(wanted, self.workflow.task))

    # What happens by itself

    def _check(self) -> Steps[None]:
        """Fill the status line, read the headers of a scan that Slicer loaded, and look for unsaved corrections."""
        yield from self.readiness.check(self.workflow.task)
        self.changed()
        if self._is_ready():
            yield from self._offer_autosave()
        elif self.volume and self.readiness.installed and dicom_source.is_series(self.volume):
            while self.work.running:
                yield WAITING
            if self.workflow.has_unread_files(self.volume):
                self.start(self.get_ready())

    def _offer_autosave(self) -> Steps[None]:
        scan, offer = (self.session, self.volume, self.workflow.modality), self.activity.offer
        if not (autosave := (yield from autosaves.find(*scan))):
            return

        def restore() -> Steps[None]:
            yield from autosaves.restore(*scan, autosave)
            offer.clear()
            views.hide_drawings()
            yield from self.measure_again()

        def discard() -> None:
            autosaves.discard(autosave)
            offer.clear()

        when = time.strftime("%Y-%m-%d %H:%M", time.localtime(autosave.time))
        text = _("Corrections to this scan were saved automatically on {when}.").format(when=when)
        offer.show(text, "news", {_("Restore them"): lambda: self.start(restore()), _("Delete them"): discard})

    def _refresh(self) -> Steps[None]:
        result = yield from self.workflow.refresh(self.volume)
        self.activity.message.clear()
        self._show_result(result)

    def _show_result(self, result: Result | None, look: bool = False) -> None:
        self.result, look, self.look_when_measured = result, look or self.look_when_measured, False
        self._display.draw(look)

    def _work_ended(self, message: str | None) -> None:
        self.report(message)
        self._display.update_widgets()
        self.changed()

    def _refresh_ended(self, message: str | None) -> None:
        if message:
            self.result = None
            views.hide_drawings(but_landmarks=True)
        self.report(message)
        self._display.update_widgets()

    def report(self, message: str | None) -> None:
        if message:
            self.activity.message.show(message, actions=self._landmark_remedies())

    def _landmark_remedies(self) -> dict[str, Callable[[], object]]:
        """A refusal takes the table and its buttons away, and a landmark of the user's may be the cause."""
        lists = landmarks.lists(self.volume, self.workflow.task) if self._is_ready() and not self.content else {}
        if not any(map(landmarks.manual, lists.values())):
            return {}
        for node in lists.values():
            node.SetDisplayVisibility(self.is_open)
        undo = {_("Undo the move"): self.undo} if self.history.can_undo else {}
        return {**undo, _("Reset landmarks"): lambda: self.reset_landmarks()}
