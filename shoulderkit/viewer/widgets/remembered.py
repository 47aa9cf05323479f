"""Widgets whose values are saved with the scene."""

from collections.abc import Callable
from typing import Any

from shoulderkit.viewer.scene import nodes
from shoulderkit.viewer.scene.nodes import Node
from shoulderkit.viewer.widgets import parts


class Remembered:
    """`store` gives the node that holds them, which is another in each scene."""

    def __init__(self, store: Callable[[], Node]) -> None:
        self._store, self._loading = store, False
        self._fields: dict[str, tuple[parts.Widget, str, Any]] = {}

    def add(self, key: str, widget: parts.Widget, attribute: str, signal: str) -> None:
        def keep() -> None:
            if not self._loading:
                nodes.set_data(self._store(), key, getattr(widget, attribute))

        self._fields[key] = widget, attribute, getattr(widget, attribute)
        widget.connect(signal, keep)

    def load(self) -> None:
        self._loading = True
        try:
            for key, (widget, attribute, default) in self._fields.items():
                setattr(widget, attribute, nodes.get_data(self._store(), key, default))
        finally:
            self._loading = False
