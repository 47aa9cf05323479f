"""Choosing the shoulder, and the construction, that the views show."""

from collections.abc import Callable, Sequence

import qt
from slicer.i18n import tr as _

from shoulderkit.result import Construction
from shoulderkit.viewer.widgets import parts


class Pictures:
    def __init__(self, chosen: Callable[[], None]) -> None:
        self._chosen = chosen
        self.overview = _("Bones and landmarks")  # the name of the choice that shows no construction
        self._constructions: dict[str, dict[str, Construction]] = {}
        self._sides: list[str] = []
        self._names: list[str | None] = [None]
        self.sides, self.choice = qt.QComboBox(), qt.QComboBox()
        self.choice.sizeAdjustPolicy = qt.QComboBox.AdjustToMinimumContentsLengthWithIcon
        self.choice.setSizePolicy(qt.QSizePolicy.Expanding, qt.QSizePolicy.Fixed)
        self.choice.toolTip = _("The picture behind the numbers. Clicking a number shows its own.")
        self.choice.maxVisibleItems = 20
        for box in (self.sides, self.choice):
            box.connect("activated(int)", self._activated)
        self.widget = parts.form((_("Show:"), parts.row(self.sides, self.choice)))

    @property
    def side(self) -> str | None:
        return self._sides[self.sides.currentIndex] if self._sides else None

    @property
    def construction(self) -> Construction | None:
        return self._constructions.get(self.side or "", {}).get(self._name or "")

    def named(self, names: Sequence[str]) -> list[Construction]:
        """Those constructions of the side in view, if it has them all."""
        offered = self._constructions.get(self.side or "", {})
        return [offered[name] for name in names] if offered.keys() >= set(names) else []

    @property
    def _name(self) -> str | None:
        return self._names[max(self.choice.currentIndex, 0)]

    def offer(
        self, sides: list[str], constructions: dict[str, dict[str, Construction]], side: str | None = None
    ) -> None:
        """Keeps the user's choice of construction where it still exists. `side` is the one to show, if it is there."""
        self.widget.parentWidget().visible = bool(constructions)
        if (sides, constructions) == (self._sides, self._constructions) and (side == self.side or side not in sides):
            return
        name = self._name
        self._sides, self._constructions = sides, constructions
        self.sides.clear()
        self.sides.addItems([listed.capitalize() for listed in sides])
        self.sides.visible = len(sides) > 1
        self._select(side, name)

    def explain(self, side: str | None, number: str) -> None:
        """Show the construction behind a number, or the bones if it has none."""
        offered = self._constructions.get(side or self.side or "", {})
        self._select(side or self.side, next((name for name in offered if number in offered[name].explains), None))
        self._chosen()

    def _select(self, side: str | None, name: str | None) -> None:
        self.sides.currentIndex = self._sides.index(side) if side in self._sides else 0
        offered = self._constructions.get(self.side or "", {})
        self._names = [None, *offered]
        self.choice.clear()
        self.choice.addItems([self.overview, *(construction.title for construction in offered.values())])
        self.choice.currentIndex = self._names.index(name) if name in self._names else 0

    def _activated(self) -> None:
        self._select(self.side, self._name)
        self._chosen()
