"""The tabs that change a plan: its parts from lists, its place by steps, and a button for each motion."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import qt
from slicer.i18n import tr as _

from shoulderkit.pipelines.plan.catalogue import Catalogue
from shoulderkit.pipelines.plan.definitions import MOTION_NUMBERS
from shoulderkit.pipelines.plan.outcome import Outcome
from shoulderkit.pipelines.plan.parts import GLENOID_ROLES, HUMERAL_ROLES, Part
from shoulderkit.pipelines.plan.plans import Plan
from shoulderkit.viewer.tasks.plan_editor import Editor
from shoulderkit.viewer.tasks.plan_models import Aspect
from shoulderkit.viewer.widgets import parts

_WEDGE_STEP = 15
_REPEAT_MS = 150
_TABS = (Aspect.SEATING, Aspect.HUMERUS, Aspect.MOTION)


def _steps() -> dict[str, dict[str, tuple[str, str, str]]]:
    """By pose and number: the words for less and for more, and what a step is."""
    along, within = _("1 mm along the scapula's own axis."), _("1 mm within the cut.")
    return {
        "glenoid": {
            "anterior": (_("Posterior"), _("Anterior"), along),
            "version": (_("Retrovert"), _("Antevert"), _("1° against the scapular plane.")),
            "superior": (_("Inferior"), _("Superior"), along),
            "inclination": (_("Tilt down"), _("Tilt up"), _("1° against the scapular axis.")),
            "lateral": (_("Medial"), _("Lateral"), along),
            "roll": (_("Top forward"), _("Top back"), _("1° about the implant's axis.")),
            "augment_direction": (
                _("Wedge −"),
                _("Wedge +"),
                _("Turn the augment by 15°. Plus takes its thick side from posterior to superior."),
            ),
        },
        "humerus": {
            "anterior": (_("Posterior"), _("Anterior"), within),
            "cut_depth": (_("Cut higher"), _("Cut lower"), _("1 mm square to the cut.")),
            "superior": (_("Inferior"), _("Superior"), within),
            "retroversion": (_("Antevert"), _("Retrovert"), _("Turn the cut by 1° about the shaft.")),
        },
    }


class PlanControls:
    def __init__(self, editor: Editor, aspect_chosen: Callable[[], None], play: Callable[[str], None]) -> None:
        self._editor = editor
        self.steps: dict[tuple[str, str, int], parts.Widget] = {}
        self.choices: dict[str, parts.Choice] = {}
        self.seat = _button(_("Seat"), _("Move it along its axis until 80% of it is seated."), editor.seat)
        self.see_through = qt.QCheckBox(_("Fixation"))
        self.see_through.toolTip = _("Show the pegs and screws through the bone, in place of the seating map.")
        self.see_through.connect("clicked()", aspect_chosen)
        self.osteophytes = qt.QCheckBox(_("Remove the humeral osteophytes"))
        self.osteophytes.connect("clicked(bool)", self._osteophytes_chosen)
        self.no_humerus = parts.label()
        self.motions = {name: _button("", row.method, partial(play, name)) for name, row in MOTION_NUMBERS.items()}
        self._lists = {pose: _grid([], 2) for pose in _steps()}
        self._roles: tuple[str, ...] = ()
        buttons = {pose: self._step_buttons(pose, steps) for pose, steps in _steps().items()}
        not_the_patients = _("Play each to its first contact. Bones and implants alone: not the patient's motion.")
        pages = {
            _("Glenoid"): [self._lists["glenoid"], _grid([*buttons["glenoid"], self.seat, self.see_through], 4)],
            _("Humerus"): [self._lists["humerus"], _grid(buttons["humerus"], 4), self.osteophytes, self.no_humerus],
            _("Motion"): [_grid(list(self.motions.values()), 2), parts.label(not_the_patients)],
        }
        self.widget = qt.QTabWidget()
        for title, widgets in pages.items():
            page = parts.column(*widgets)
            page.layout().setContentsMargins(2, 2, 2, 2)
            page.layout().setSpacing(2)
            page.layout().addStretch()
            self.widget.addTab(page, title)
        self.widget.setSizePolicy(qt.QSizePolicy.Preferred, qt.QSizePolicy.Maximum)
        self.widget.connect("currentChanged(int)", lambda _index: aspect_chosen())

    @property
    def aspect(self) -> Aspect:
        aspect = _TABS[self.widget.currentIndex]
        return Aspect.FIXATION if aspect is Aspect.SEATING and self.see_through.checked else aspect

    def turn_to(self, aspect: Aspect) -> None:
        with parts.silenced(self.widget):
            self.widget.currentIndex = _TABS.index(aspect) if aspect in _TABS else 0
        if self.widget.currentIndex == 0:
            self.see_through.checked = aspect is Aspect.FIXATION

    def show(self, plan: Plan, outcome: Outcome, catalogue: Catalogue) -> None:
        if plan.roles != self._roles:
            self._list_roles(plan)
        for role in plan.roles:
            part, listed = getattr(plan.parts, role), catalogue.choices(role, plan.implant)
            labels: dict[Part | None, str] = {None: _("No augment")} if role == "augment" else {}
            self.choices[role].offer(labels | {other: other.name for other in (*listed, part) if other}, part)
        for (pose, name, _way), button in self.steps.items():
            button.enabled = bool(plan.parts.augment if name == "augment_direction" else getattr(plan, pose))
        self.osteophytes.checked, self.osteophytes.enabled = plan.remove_osteophytes, plan.humerus is not None
        reason = outcome.shoulder.missing.get("humeral_parts")
        self.no_humerus.text = _("No humeral component: {reason}.").format(reason=reason) if reason else ""
        self.no_humerus.visible = bool(reason)
        for name, button in self.motions.items():
            angle, label = outcome.shoulder.measurements.get(name), MOTION_NUMBERS[name].label
            button.text, button.enabled = f"{label} {angle.value:.0f}°" if angle else label, angle is not None

    def _list_roles(self, plan: Plan) -> None:
        self._roles = plan.roles
        for choice in self.choices.values():
            choice.widget.hide()
        for pose, roles in (("glenoid", GLENOID_ROLES), ("humerus", HUMERAL_ROLES)):
            layout = self._lists[pose].layout()
            for number, role in enumerate(role for role in roles[plan.implant] if role in plan.roles):
                if role not in self.choices:
                    self.choices[role] = parts.Choice(partial(self._part_chosen, role), role.capitalize())
                    self.choices[role].widget.maxVisibleItems = 30
                layout.removeWidget(widget := self.choices[role].widget)
                layout.addWidget(widget, *divmod(number, 2))
                widget.show()

    def _step_buttons(self, pose: str, steps: Mapping[str, tuple[str, str, str]]) -> list[parts.Widget]:
        for name, (less, more, tip) in steps.items():
            for way, text in ((-1, less), (1, more)):
                size = way * (_WEDGE_STEP if name == "augment_direction" else 1)
                button = self.steps[pose, name, way] = _button(text, tip, partial(self._step, pose, name, size))
                button.autoRepeat, button.autoRepeatInterval = True, _REPEAT_MS
        return [button for key, button in self.steps.items() if key[0] == pose]

    def _step(self, pose: str, name: str, size: float) -> None:
        self._editor.edit(lambda plan: plan.stepped(pose, name, size))

    def _part_chosen(self, role: str, part: Part | None) -> None:
        self._editor.edit(lambda plan: plan.with_parts(**{role: part}))

    def _osteophytes_chosen(self, wanted: bool) -> None:
        self._editor.edit(lambda plan: replace(plan, remove_osteophytes=wanted))


def _button(text: str, tip: str, clicked: Callable[[], object]) -> parts.Widget:
    """Low, so that the numbers stay in view on a laptop."""
    button = parts.button(text, tip, clicked)
    button.setFixedHeight(round(1.4 * button.fontMetrics().height()))
    return button


def _grid(widgets: Sequence[Any], columns: int) -> parts.Widget:
    grid = qt.QWidget()
    layout = qt.QGridLayout(grid)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(2)
    for column in range(columns):
        layout.setColumnStretch(column, 1)
    for number, widget in enumerate(widgets):
        layout.addWidget(widget, *divmod(number, columns))
    return grid
