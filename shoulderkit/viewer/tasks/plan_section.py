"""The part of ArthroPlan's panel that joins the editor to its controls, its numbers and its views."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import qt
import slicer
from slicer.i18n import tr as _

from shoulderkit.errors import RefusedInput
from shoulderkit.pipelines.options import Options
from shoulderkit.pipelines.plan import definitions as words
from shoulderkit.pipelines.plan.catalogue import Catalogue, load_catalogue
from shoulderkit.pipelines.plan.outcome import Outcome
from shoulderkit.pipelines.plan.parts import IMPLANTS
from shoulderkit.pipelines.plan.plans import PLAN_FILE, plans_to_json
from shoulderkit.records import write_json
from shoulderkit.report.rows import Row
from shoulderkit.viewer import application
from shoulderkit.viewer.scene import choices, nodes, patients, shapes
from shoulderkit.viewer.tasks import plan_findings, workflow_for
from shoulderkit.viewer.tasks.plan import Key, Planning
from shoulderkit.viewer.tasks.plan_controls import PlanControls
from shoulderkit.viewer.tasks.plan_editor import Comparison, Editor
from shoulderkit.viewer.tasks.plan_models import Aspect
from shoulderkit.viewer.tasks.plan_views import PlanViews
from shoulderkit.viewer.widgets import parts
from shoulderkit.viewer.widgets.notice import Notice
from shoulderkit.viewer.widgets.numbers import Numbers
from shoulderkit.worker.steps import WAITING, Steps

if TYPE_CHECKING:
    from shoulderkit.viewer.panel import ShoulderPanel

_CATALOGUE = "Shoulder/Catalogue"
_PLAY_SECONDS = 1.5
_ASPECTS = {
    Aspect.FIXATION: ("perforation", *words.FIXATION_NUMBERS),
    Aspect.HUMERUS: tuple(words.HUMERAL_NUMBERS),
    Aspect.MOTION: (*words.OFFSET_NUMBERS, *words.MOTION_NUMBERS),
}


class PlanSection:
    def __init__(self, panel: "ShoulderPanel") -> None:
        self._panel, self._controller = panel, panel.controller
        self._workflow = cast(Planning, panel.workflow)
        self.editor = Editor(panel.controller, self._show)
        self.views = PlanViews(self.editor.drag)
        self.controls = PlanControls(self.editor, self._look, self.play)
        self.numbers, self.notice = Numbers(self._row_chosen), Notice()
        self.player = application.Runner(panel.controller.report)
        self._catalogue: tuple[Path | None, Catalogue] = None, load_catalogue()
        self._drawn: Any = None
        self._build(panel.ui)

    def _build(self, ui: Any) -> None:
        self.side = parts.Choice(lambda side: self._turn_to((side, self.editor.kind)), _("The shoulder in view."))
        self.kinds = {"anatomic": ui.anatomic, "reverse": ui.reverse}
        for kind, button in self.kinds.items():
            button.connect("clicked()", self._kind_chooser(kind))
        self.comparison = parts.Choice(self._comparison_chosen, _("The plan that stands beside the one you edit."))
        self.exported = parts.Choice(self._exported_chosen, _("The plans that the PDF and the other exports hold."))
        self.catalogue = parts.path_field(_("Only the generic parts"))
        self.catalogue.toolTip = _("A JSON file with your site's own sizes and meshes.")
        self.catalogue.currentPath = slicer.util.settingsValue(_CATALOGUE, "")
        self.catalogue.connect("currentPathChanged(QString)", self._catalogue_chosen)
        self._panel.undo.widget.toolTip = _("Take back the last change of a plan (Ctrl+Z).")
        ui.redo.connect("clicked()", self._controller.redo)
        ui.outlineCuff.connect("clicked()", self._outline_cuff)
        editor, self.menu = self.editor, qt.QMenu(ui.more)
        entries: dict[str, tuple[str, Callable[[], object]]] = {
            "keep": (_("Keep a copy, to compare with"), editor.keep_copy),
            "copy": (_("Go back to the copy"), lambda: editor.edit(lambda _plan: editor.copy)),
            "automatic": (_("Go back to the automatic plan"), lambda: editor.edit(lambda _plan: None)),
            "open": (_("Open a plan file…"), self._open),
            "save": (_("Save the plans to a file…"), self._save),
        }
        self.actions = {name: self.menu.addAction(text) for name, (text, _action) in entries.items()}
        for name, (_text, action) in entries.items():
            self.actions[name].connect("triggered()", _without_arguments(action))
        ui.more.setMenu(self.menu)
        own = ("side", "comparison", "exported", "controls", "notice")
        widgets = {name: getattr(self, name).widget for name in own}
        widgets |= {
            "catalogue": self.catalogue,
            "planNumbers": self.numbers.widget,
            "planRemarks": self.numbers.remarks,
        }
        for name, widget in widgets.items():
            parts.fill(getattr(ui, name), widget)

    @property
    def idle(self) -> bool:
        return not (self.editor.runner.running or self.player.running)

    # What the panel asks for

    def update(self) -> None:
        history: Any = self._controller.history
        if restored := history.restored:  # what an undo has changed must be in view
            history.restored = None
            if restored != self.editor.key and restored[0] in self.side.labels:
                self._turn_to(restored)
        self.editor.update(self._panel.pictures.side)
        self._show()

    def take_scan(self) -> None:
        """The catalogue is the site's, whatever a scene from elsewhere names."""
        if volume := self._panel.volume:
            self._workflow.set_catalogue(volume, self.catalogue.currentPath.strip())

    def forget(self) -> None:
        self.player.cancel()
        self.editor.forget()
        self.views.hide()
        self._drawn = None

    def leave(self) -> None:
        self.forget()
        self.views.arrange(side_by_side=False)

    def drawing_steps(self, look: bool) -> Steps[None]:
        """Once there is a plan in view; before that, the panel shows the bones."""
        editor, volume = self.editor, self._panel.volume
        if self.views.arrange(editor.comparison is not Comparison.NOTHING):
            look = True
            yield WAITING  # for the views to get their sizes
        if outcome := editor.outcome:
            if look and not self._is_correcting:
                self.views.look(volume, outcome, self.controls.aspect)
            self._drawn = None
            self._draw()

    def style_bones(self) -> None:
        if outcome := self.editor.outcome:
            self.views.style_bones(self._panel.volume, outcome, self.controls.aspect)
        else:
            shapes.style_surfaces(self._panel.volume)

    def play(self, motion: str) -> None:
        """Both plans move together, each to its own contact."""

        def steps() -> Steps[None]:
            start, share = time.monotonic(), 0.0
            while share < 1:
                share = min((time.monotonic() - start) / _PLAY_SECONDS, 1)
                for models in self.views.models:
                    models.move_arm(motion, share)
                yield WAITING

        if outcome := self.editor.outcome:
            self.views.look(self._panel.volume, outcome, Aspect.MOTION, motion)
            self.player.start(steps())

    # Showing

    @property
    def _is_correcting(self) -> bool:
        return not self._panel.ui.correctionSection.collapsed

    def _plans(self) -> dict[str, Outcome]:
        """By title: the one that is edited, and any that it is compared with."""
        editor = self.editor
        titles = {Comparison.AUTOMATIC: _("automatic"), Comparison.COPY: _("copy")}
        shown = {editor.kind: editor.outcome, titles.get(editor.comparison, editor.other_kind): editor.compared}
        return {title: outcome for title, outcome in shown.items() if outcome} if editor.outcome else {}

    def _show(self) -> None:
        editor, ui, plans = self.editor, self._panel.ui, self._plans()
        self._draw()
        result, content = editor.result, None
        native = result.before_surgery(editor.side) if result and editor.side in result.native else None
        if result and native:
            content = plan_findings.columns(plans, native, result.notes, editor.is_draft) if plans else None
            ui.beforeSurgery.text = plan_findings.before_surgery(native)
        ui.before.visible = native is not None
        ui.outlineCuff.visible = bool(native and "rotator_cuff" in native.missing)
        ui.outlineCuff.enabled = editor.is_ready
        self.numbers.show(content, editor.is_ready and not editor.is_preparing)
        self._show_choices()
        self._show_notice()

    def _show_choices(self) -> None:
        editor, ui, outcome = self.editor, self._panel.ui, self.editor.outcome
        sides = list(editor.result.shoulders) if editor.result else []
        self.side.offer({side: side.capitalize() for side in sides}, editor.side)
        ui.side.visible = len(sides) > 1
        for widget in (ui.editing, ui.choosing, ui.controls):
            widget.visible, widget.enabled = outcome is not None, editor.is_ready
        if outcome is None:
            return
        own_plan, copy = editor.own_plan, editor.copy
        self.kinds[editor.kind].checked = True
        self.controls.show(own_plan or outcome.plan, outcome, self._parts())
        comparisons = {
            Comparison.OTHER_KIND: _("Beside the {kind} plan").format(kind=editor.other_kind),
            Comparison.AUTOMATIC: _("Beside the automatic plan"),
            **({Comparison.COPY: _("Beside your copy")} if copy else {}),
            Comparison.NOTHING: _("Alone"),
        }
        self.comparison.offer(comparisons, editor.comparison)
        exports = {None: _("Export both kinds")} | {kind: _("Export {kind}").format(kind=kind) for kind in IMPLANTS}
        self.exported.offer(exports, self._workflow.exported_kind(self._panel.volume))
        self.actions["copy"].enabled, self.actions["automatic"].enabled = copy is not None, own_plan is not None
        ui.redo.enabled = self._controller.history.can_redo

    def _show_notice(self) -> None:
        editor, volume, outcome = self.editor, self._panel.volume, self.editor.outcome
        text, actions = "", dict[str, Callable[[], object]]()
        if outcome and outcome.shoulder.has_flag(words.STALE):
            text = _("The bones have been edited since this plan was made.")
            actions = {_("I have checked it"): editor.accept_bones, _("Plan again"): self.actions["automatic"].trigger}
        elif not outcome and editor.result and (shoulder := editor.result.shoulders.get(editor.side)):
            reason = shoulder.missing[f"{editor.kind}_seating"]
            text = _("No plan of the {side} shoulder: {reason}.").format(side=editor.side, reason=reason)
        elif volume and not editor.result and self._panel.activity.message.text and choices.of_task(volume, "plan"):
            text, actions = _("One of your plans may be the cause."), {_("Discard my plans"): self._discard}
        if text != self.notice.text:
            self.notice.show(text, "error", actions) if text else self.notice.clear()

    def _draw(self) -> None:
        editor, plans, aspect = self.editor, self._plans(), self.controls.aspect
        if not (plans and self._controller.is_open):
            self.views.hide()
            self._drawn = None
            return
        has_handles = editor.is_ready and not self._is_correcting
        drawn = plans, aspect, editor.is_dragged, has_handles
        if drawn == self._drawn:
            return
        self._drawn = drawn
        self.player.cancel()
        titled = [(self._title(title, outcome), outcome) for title, outcome in plans.items()]
        self.views.show(titled, aspect, editor.is_dragged, has_handles)
        self.style_bones()
        if not (editor.is_dragged or self._is_correcting):
            self.views.align_slices(titled[0][1], aspect)

    def _title(self, title: str, outcome: Outcome) -> str:
        plan = outcome.plan
        is_own = (plan.side, plan.implant) in self._workflow.plans(self._panel.volume)
        state = title if title != plan.implant else _("your plan") if is_own else _("automatic")
        return f"{plan.side.upper()} shoulder, {plan.implant} ({state})"

    def _parts(self) -> Catalogue:
        path = self._workflow.catalogue(self._panel.volume)
        if path != self._catalogue[0]:
            try:
                self._catalogue = path, load_catalogue(path)
            except RefusedInput:  # the measurement says why
                self._catalogue = path, load_catalogue()
        return self._catalogue[1]

    # The user's choices

    def _look(self) -> None:
        self._panel.draw(look=True)

    def _turn_to(self, key: Key) -> None:
        is_other_side, self.editor.kind = key[0] != self.editor.side, key[1]
        nodes.set_data(patients.patient_of(self._panel.volume), patients.SIDE_IN_VIEW, key[0])
        self._panel.draw(look=is_other_side or self.controls.aspect is Aspect.HUMERUS)

    def _kind_chooser(self, kind: str) -> Callable[[], None]:
        return lambda: self._turn_to((self.editor.side, kind))

    def _comparison_chosen(self, comparison: Comparison) -> None:
        self.editor.comparison = comparison
        self._panel.draw(look=False)

    def _exported_chosen(self, kind: str | None) -> None:
        self._workflow.set_exported_kind(self._panel.volume, kind)

    def _catalogue_chosen(self, path: str) -> None:
        qt.QSettings().setValue(_CATALOGUE, path)
        self.take_scan()

    def _row_chosen(self, _column: str | None, row: Row) -> None:
        aspect = next((aspect for aspect, names in _ASPECTS.items() if row.name in names), Aspect.SEATING)
        self.controls.turn_to(aspect)
        self._look()

    def _outline_cuff(self) -> None:
        volume = self._panel.volume
        options = Options(patients.side_of(volume), application.device())
        cuff = workflow_for("cuff", self._panel.session)
        self._controller.start(cuff.apply(volume, options, self._panel.activity.progress))

    def _discard(self) -> None:
        choices.put(self._panel.volume, "plan", {})
        self._controller.changed()

    def _open(self) -> None:
        if path := parts.choose_file(_("Open a plan file")):
            self.editor.open(Path(path), lambda keys: None if self.editor.key in keys else self._turn_to(keys[0]))

    def _save(self) -> None:
        def steps(path: Path) -> Steps[None]:
            yield from self._workflow.catch_up(self._panel.volume)
            result: Any = self._workflow.current_result(self._panel.volume)
            write_json(path, plans_to_json(o.plan for by_kind in result.outcomes.values() for o in by_kind.values()))
            self._panel.export.done.show(_("Saved {file}").format(file=path.name), "news")

        if path := parts.choose_new_file(_("Save the plans"), PLAN_FILE):
            self._controller.start(steps(Path(path)))


def _without_arguments(action: Callable[[], object]) -> Callable[[], object]:
    """PythonQt fills a slot's optional parameters too."""
    return lambda: action()
