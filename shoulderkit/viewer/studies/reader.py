"""The reader's window. It needs nothing that Slicer lacks, and shuts out Slicer's own tools while it is open."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import qt
import slicer
from slicer.i18n import tr as _

from shoulderkit.studies.study.reading import PAUSE_SECONDS, Reading
from shoulderkit.viewer.studies import exchange
from shoulderkit.viewer.studies.bone_view import BoneView
from shoulderkit.viewer.widgets import parts
from shoulderkit.viewer.widgets.notice import Notice


class ReaderWindow:
    def __init__(self, pack: Path) -> None:
        self.reading = Reading(pack, exchange.store())
        self.widget = qt.QDialog(slicer.util.mainWindow(), qt.Qt.Window)
        self.widget.windowTitle, self.widget.modal = _("Shoulder reader study"), True
        self.view, self.message, self.title = BoneView(), Notice(), parts.label()
        self._bones: object = None
        self._shown_at = 0.0
        self.back = self._button(_("Back"), "Left", lambda: self.reading.go(self.reading.place - 1))
        self.next = self._button(_("Next"), "Right", lambda: self.reading.go(self.reading.place + 1))
        self.shown = {
            name: self._button(text, name[0].upper(), partial(self._toggle, name))
            for name, text in {"humerus": _("Humerus"), "scapula": _("Scapula")}.items()
        }
        self.turn = self._button(_("Next view"), "V", lambda: self.view.turn_to(self.view.number + 1))
        self.glenoid = self._button(_("Glenoid alone"), "G", self._show_glenoid)
        self.save = self._button(_("Save answers…"), "", self._save)
        self.resume = self._button(_("Go to the first open case"), "", self.reading.resume)
        self.choices: list[list[parts.Widget]] = []
        self._questions = [parts.label(question.text) for question in self.reading.questions]
        self._form = parts.column(*map(self._row, range(len(self._questions))))
        for number in range(9):
            self._on_key(str(number + 1), partial(self._answer, number))
        for key, step in (("Up", -1), ("Down", 1)):
            self._on_key(key, partial(self.reading.mark_question, step))
        for button in self.shown.values():
            button.checkable = True
        views = *self.shown.values(), self.glenoid, self.turn
        top = parts.row(self.title, self.resume, self.back, self.next, *views, self.save)
        top.layout().setStretch(0, 1)
        hint = _("Drag to rotate, Shift-drag to move, scroll to zoom. Each answer is kept: close this at any time.")
        layout = qt.QVBoxLayout(self.widget)
        for widget in (top, self.message.widget, self.view.widget, self._form, parts.label(hint)):
            layout.addWidget(widget, widget is self.view.widget)
        self._act(self.reading.resume)

    def show(self) -> None:
        self.widget.resize(slicer.util.mainWindow().size)
        self.widget.show()

    def _button(self, text: str, key: str, action: Callable[[], object]) -> parts.Widget:
        arrows = {"Left": "←", "Right": "→"}
        button = parts.button(f"{text} ({arrows.get(key, key)})" if key else text, "", partial(self._act, action))
        button.focusPolicy, button.autoDefault = qt.Qt.NoFocus, False
        if key:
            self._on_key(key, action)
        return button

    def _on_key(self, key: str, action: Callable[[], object]) -> None:
        shortcut = qt.QShortcut(qt.QKeySequence(key), self.widget)
        shortcut.autoRepeat = False  # a key held down must not answer case after case
        shortcut.connect("activated()", lambda: self._act(action))

    def _row(self, question: int) -> parts.Widget:
        buttons = [
            self._button(f"{choice.replace('&', '&&')} ({number + 1})", "", partial(self._answer, number, question))
            for number, choice in enumerate(self.reading.questions[question].choices)
        ]
        for button in buttons:
            button.checkable, button.minimumHeight = True, 2 * button.fontMetrics().height()
        self.choices.append(buttons)
        self._questions[question].setFixedWidth(20 * self.title.fontMetrics().height())
        return parts.row(self._questions[question], *buttons)

    def _answer(self, choice: int, question: int | None = None) -> None:
        if self.reading.bones and time.monotonic() > self._shown_at + PAUSE_SECONDS:
            self.reading.answer(choice, question)

    def _toggle(self, name: str) -> None:
        if self.reading.bones:
            self.view.set_shown(name, not self.view.actors[name].GetVisibility())

    def _show_glenoid(self) -> None:
        if self.reading.bones:
            self.view.show_glenoid()

    def _save(self) -> None:
        exchange.save_answers(self.reading.answers, self.message, self.widget)

    def _act(self, action: Callable[[], object]) -> None:
        exchange.attempt(action, self.message)
        reading = self.reading
        if reading.bones is not self._bones:
            self._bones, self._shown_at = reading.bones, time.monotonic()
            self.view.show(reading.bones)
        total, waiting = len(reading.codes), len(reading.unanswered())
        if reading.bones:
            case = _("Case {n} of {total}").format(n=reading.place + 1, total=total)
            side = _("Left shoulder") if self.view.lateral > 0 else _("Right shoulder")
            title = f"{case} · {side} · {reading.codes[reading.place]}"
        elif waiting:
            title = _("{n} of {total} cases are still open.").format(n=waiting, total=total)
        else:
            title = _("All cases are answered. Save your answers, and send that file to the coordinator.")
        self.title.text = title
        self._form.visible, self.resume.visible = bool(reading.bones), bool(waiting and not reading.bones)
        self.back.enabled, self.next.enabled = reading.place > 0, reading.place < total
        for name, button in self.shown.items():
            button.checked = self.view.actors[name].GetVisibility()
        answers = reading.given(reading.place) if reading.bones else {}
        for number, question in enumerate(reading.questions):
            self._questions[number].text = ("▶ " if number == reading.question else "") + question.text
            for choice, button in zip(question.choices, self.choices[number], strict=True):
                button.checked = answers.get(question.name) == choice
