"""Editing one plan beside another: each change goes into the scene at once, and the worker's answers follow it.

Seating and fixation are asked for first. Motion waits until the mouse is released.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from enum import Enum
from pathlib import Path
from typing import Any, cast

import qt

from shoulderkit.anatomy.vectors import Frame
from shoulderkit.errors import RefusedInput
from shoulderkit.pipelines.plan.checked import BadValue
from shoulderkit.pipelines.plan.outcome import Outcome
from shoulderkit.pipelines.plan.parts import IMPLANTS
from shoulderkit.pipelines.plan.plans import Plan
from shoulderkit.pipelines.plan.result import PlanResult
from shoulderkit.viewer.application import Runner
from shoulderkit.viewer.controller import Controller
from shoulderkit.viewer.tasks.plan import Key, Planning
from shoulderkit.worker.steps import WAITING, Steps

Comparison = Enum("Comparison", "NOTHING OTHER_KIND AUTOMATIC COPY")


class Editor:
    """`changed` is called whenever there is something new to show."""

    def __init__(self, controller: Controller, changed: Callable[[], None]) -> None:
        self._controller, self._changed = controller, changed
        self._workflow = cast(Planning, controller.workflow)
        self.side, self.kind, self.comparison = "", IMPLANTS[0], Comparison.OTHER_KIND
        self.result: PlanResult | None = None
        self.is_ready = False  # whether the result is of the bones as they are
        self.is_dragged = self.is_preparing = False
        self.runner = Runner(self._ended)
        self._draft: Outcome | None = None  # without motion
        self._compared: tuple[Any, Outcome] | None = None  # after what it was made from
        self._request: Callable[[], Steps[None]] | None = None

    @property
    def key(self) -> Key:
        return self.side, self.kind

    @property
    def outcome(self) -> Outcome | None:
        if self._draft and (self._draft.plan.side, self._draft.plan.implant) == self.key:
            return self._draft
        return self._in_result(self.kind)

    @property
    def is_draft(self) -> bool:
        return self._draft is not None and self.outcome is self._draft

    @property
    def compared(self) -> Outcome | None:
        if self.comparison is Comparison.OTHER_KIND:
            return self._in_result(self.other_kind)
        return self._compared[1] if self._compared and self._compared[0] == self._to_compare() else None

    @property
    def other_kind(self) -> str:
        return IMPLANTS[1 - IMPLANTS.index(self.kind)]

    @property
    def own_plan(self) -> Plan | None:
        return self._stored(copies=False)

    @property
    def copy(self) -> Plan | None:
        return self._stored(copies=True)

    @property
    def plan(self) -> Plan | None:
        """What the next edit starts from. None while an automatic plan is being made again."""
        if plan := self.own_plan:
            return plan
        outcome = self._in_result(self.kind)
        return outcome.plan if outcome and self.key not in self._workflow.behind(self._volume) else None

    def update(self, side: str | None) -> None:
        """Take in what has changed in the scene."""
        controller, volume = self._controller, self._volume
        is_open = controller.is_open and side is not None
        result = self._workflow.current_result(volume) if is_open else None
        if not is_open:
            self.forget()
        self.side, self.result = side or "", result or self.result
        self.is_ready = result is not None and not (controller.work.running or controller.refreshing.running)
        if self.comparison is Comparison.COPY and side and not self.copy:
            self.comparison = Comparison.OTHER_KIND
        if self.is_ready and not self.runner.running and self._next_steps():
            self.runner.start(self._follow())

    def forget(self) -> None:
        self.result = self._draft = self._compared = self._request = None
        self.is_ready = self.is_dragged = False
        self.runner.cancel()

    # The edits

    def edit(self, change: Callable[[Plan], Plan | None]) -> None:
        """A change to None goes back to the automatic plan."""
        if not (self.is_ready and (plan := self.plan)):
            return
        self._controller.activity.message.clear()
        try:
            self._workflow.set_plan(self._volume, self.key, change(plan))
        except RefusedInput as refusal:
            self._controller.report(str(refusal))
        self._edited()

    def drag(self, frame: Frame) -> None:
        """Beyond the limits of a plan, it stays at the last place within them."""
        self.is_dragged = True
        with suppress(BadValue):
            self.edit(lambda plan: replace(plan, glenoid=plan.glenoid.moved_to(frame)))
        self._edited()

    def seat(self) -> None:
        def steps() -> Steps[None]:
            if plan := self.plan:
                key, seated = self.key, (yield from self._workflow.seated(self._volume, plan, self._preparing))
                if (self.key, self.plan) == (key, plan):
                    self.edit(lambda _: seated)

        self._ask(steps)

    def accept_bones(self) -> None:
        """The user has checked a stale plan on the edited bones."""
        if outcome := self.outcome:
            self.edit(lambda plan: replace(plan, basis=outcome.basis))

    def keep_copy(self) -> None:
        if plan := self.plan:
            self._workflow.set_plan(self._volume, self.key, plan, copy=True)
            self.comparison = Comparison.COPY
            self._edited()

    def open(self, path: Path, opened: Callable[[list[Key]], None]) -> None:
        def steps() -> Steps[None]:
            opened((yield from self._workflow.open_plans(self._volume, path, self._preparing)))

        self._ask(steps)

    def _ask(self, request: Callable[[], Steps[None]]) -> None:
        self._controller.activity.message.clear()
        self._request = request
        self._edited()

    def _edited(self) -> None:
        if self.is_ready and not self.runner.running:
            self.runner.start(self._follow())

    # Following them. A job is never cancelled, as that may cost the worker its prepared shoulders.

    def _follow(self) -> Steps[None]:
        while steps := self._next_steps():
            yield from steps()
            self.is_preparing = False
            self.result = self._workflow.current_result(self._volume) or self.result
            if steps != self._wait:
                self._changed()

    def _next_steps(self) -> Callable[[], Steps[None]] | None:
        if self._workflow.current_result(self._volume) is None:
            return None
        behind, plan = self._workflow.behind(self._volume), self.own_plan
        if self.key in behind and plan and not (self._draft and self._draft.plan == plan):
            return self._make_draft
        if (behind or self.is_dragged) and qt.QApplication.mouseButtons() != qt.Qt.NoButton:
            return self._wait
        if self._request:
            return self._serve_request
        if behind or self.is_dragged or self._draft:
            return self._complete
        return self._compare if self._to_compare() and not self.compared else None

    def _make_draft(self) -> Steps[None]:
        plan = self.own_plan
        assert plan
        self._draft = yield from self._workflow.evaluate(self._volume, self.side, plan, False, self._preparing)

    def _wait(self) -> Steps[None]:
        yield WAITING

    def _serve_request(self) -> Steps[None]:
        request, self._request = self._request, None
        assert request
        try:
            yield from request()
        except RefusedInput as refusal:
            self._controller.report(str(refusal))

    def _complete(self) -> Steps[None]:
        self.is_dragged = False
        self._controller.history.note()
        yield from self._workflow.catch_up(self._volume, self._preparing)
        self._draft = None

    def _compare(self) -> Steps[None]:
        wanted = self._to_compare()
        assert wanted
        outcome = yield from self._workflow.evaluate(self._volume, self.side, wanted[0], True, self._preparing)
        self._compared = wanted, outcome

    def _to_compare(self) -> tuple[Plan | str, str, Path | None] | None:
        """A plan that the result does not hold, with all else that its outcome depends on."""
        plan = {Comparison.AUTOMATIC: self.kind, Comparison.COPY: self.copy}.get(self.comparison)
        site = self.result and self.result.site_keys.get(self.side)
        return (plan, site, self._workflow.catalogue(self._volume)) if plan and site else None

    def _preparing(self, _share: float, _step: str) -> None:
        if not self.is_preparing:
            self.is_preparing = True
            self._changed()

    def _ended(self, message: str | None) -> None:
        """After a failure, the numbers in view may be of an earlier plan, so all is measured again."""
        self.is_preparing = False
        if message:
            self._draft, self.is_dragged = None, False
            self.comparison = Comparison.OTHER_KIND
            self._controller.session.measured = None
            self._controller.report(message)
        self._controller.changed()

    @property
    def _volume(self) -> Any:
        return self._controller.volume

    def _stored(self, copies: bool) -> Plan | None:
        return self._workflow.plans(self._volume, copies).get(self.key) if self._volume else None

    def _in_result(self, kind: str) -> Outcome | None:
        return self.result.outcomes.get(self.side, {}).get(kind) if self.result else None
