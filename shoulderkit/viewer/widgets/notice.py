"""A message or a question inside the panel, where a pop-up would stop all work."""

from collections.abc import Callable, Mapping
from functools import partial
from html import escape

import qt

from shoulderkit.viewer.widgets import parts
from shoulderkit.worker.steps import WAITING, Steps

_ONE_LINE = 48  # letters
_ICONS = {"error": "SP_MessageBoxWarning", "question": "SP_MessageBoxQuestion", "news": "SP_MessageBoxInformation"}


class Notice:
    def __init__(self) -> None:
        self.widget = qt.QFrame()
        self.widget.setFrameShape(qt.QFrame.StyledPanel)
        self._icon, self._label, self._answers = qt.QLabel(), parts.label(), parts.row()
        self._label.textInteractionFlags = qt.Qt.TextSelectableByMouse
        self.buttons: dict[str, parts.Widget] = {}
        self._scroll = qt.QTimer(self.widget)
        self._scroll.setSingleShot(True)
        self._scroll.connect("timeout()", lambda: parts.scroll_to(self.widget))
        layout = qt.QGridLayout(self.widget)
        layout.addWidget(self._icon, 0, 0, qt.Qt.AlignTop)
        layout.addWidget(self._label, 0, 1)
        layout.setContentsMargins(4, 2, 4, 2)
        layout.setColumnStretch(1, 1)
        self.clear()

    @property
    def text(self) -> str:
        return self._label.text

    def show(
        self, text: str, kind: str = "error", actions: Mapping[str, Callable[[], object]] | None = None, tip: str = ""
    ) -> None:
        self.clear()
        self._label.text, self._label.toolTip = text, tip and f"<p>{escape(tip)}</p>"
        self._icon.setPixmap(parts.icon(_ICONS[kind]).pixmap(20, 20))
        for name, action in (actions or {}).items():
            self.buttons[name] = parts.button(name, "", action)
            self._answers.layout().addWidget(self.buttons[name])
        is_brief = len(text) + sum(map(len, self.buttons)) <= _ONE_LINE
        self.widget.layout().addWidget(self._answers, *((0, 2) if is_brief else (1, 1)))
        self._answers.visible = bool(actions)
        self.widget.show()
        if kind != "news":
            self._scroll.start(50)  # once the panel has made room for it

    def ask(self, text: str, *answers: str) -> Steps[str]:
        answered: list[str] = []
        self.show(text, "question", {answer: partial(answered.append, answer) for answer in answers})
        try:
            while not answered:
                yield WAITING
            return answered[0]
        finally:
            self.clear()

    def clear(self) -> None:
        for button in self.buttons.values():
            button.hide()
            button.deleteLater()
        self.buttons, self._label.text = {}, ""
        self.widget.hide()
