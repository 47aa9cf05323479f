"""A result in the panel: the deciding numbers, what to check, and the other numbers in groups that unfold."""

from collections.abc import Callable, Mapping
from html import escape
from typing import Any

import qt
from slicer.i18n import tr as _

from shoulderkit.pipelines import TASKS
from shoulderkit.report.remarks import CHECK, remarks
from shoulderkit.report.rows import Row, grouped, letters, opening_rows, rows
from shoulderkit.viewer.widgets import parts
from shoulderkit.vocabulary import Vocabulary

_TEXT_WIDTH = 48  # letters; without it, a wrapped label asks for the height of a narrow column
Chosen = Callable[[str | None, Row], None]


class Numbers:
    """`chosen` gets the side and the row that the user clicks."""

    def __init__(self, chosen: Chosen) -> None:
        self._content: dict[str, Any] | None = None
        self.rows: list[Row] = []
        self.sides: list[str] = []
        self.deciding, self.others = Table(chosen), Table(chosen)
        self.flags, self.remarks = parts.label(rich=True), parts.label(rich=True)
        self.widget = parts.column(self.deciding.widget, self.flags, self.others.widget)

    def show(self, content: dict[str, Any] | None, is_current: bool) -> None:
        """Numbers that are not current are grey."""
        self.deciding.widget.enabled = self.others.widget.enabled = is_current
        if content == self._content:
            return
        words = TASKS[content["task"]].vocabulary if content else Vocabulary({})
        self._content = content
        self.rows, self.sides = (rows(content, words), list(content["shoulders"])) if content else ([], [])
        opening, marks = opening_rows(self.rows), letters(self.rows)
        said = remarks(content, words, self.rows, marks) if content else {}
        self.deciding.show({"": opening}, self.sides, marks)
        self.others.show(grouped((row for row in self.rows if row not in opening), words), self.sides, marks)
        _write(self.flags, {CHECK: said.pop(CHECK, [])}, " ")
        _write(self.remarks, said, "<br>")


class Table:
    """Rows in groups. A group with a heading is folded until the user clicks that."""

    def __init__(self, chosen: Chosen) -> None:
        self._chosen = chosen
        self._sides: list[str] = []
        self._unfolded: set[str] = set()
        self.lines: list[Row | str] = []  # a row or a heading for each line of the widget
        self.widget = table = qt.QTableWidget()
        table.focusPolicy = qt.Qt.NoFocus  # or greying it would pass the focus on, and the panel would scroll to that
        table.editTriggers = qt.QAbstractItemView.NoEditTriggers
        table.selectionMode = qt.QAbstractItemView.SingleSelection
        table.verticalScrollBarPolicy = table.horizontalScrollBarPolicy = qt.Qt.ScrollBarAlwaysOff
        table.showGrid, table.alternatingRowColors, table.wordWrap = False, True, False
        table.verticalHeader().hide()
        table.verticalHeader().minimumSectionSize = table.horizontalHeader().minimumSectionSize = 1
        table.verticalHeader().defaultSectionSize = table.fontMetrics().height() + 3
        table.horizontalHeader().highlightSections = False
        table.connect("cellClicked(int,int)", self._clicked)

    def show(self, groups: Mapping[str, list[Row]], sides: list[str], marks: Mapping[str, str]) -> None:
        table, header = self.widget, self.widget.horizontalHeader()
        self._sides, self.lines = sides, []
        for heading, members in groups.items():
            self.lines += [heading, *members] if heading else members
        titles = ["", *(text for side in sides for text in (_title(side), ""))]  # a side's values, then their marks
        if len(sides) > 1:
            titles.append(_("Difference"))
        table.rowCount, table.columnCount = 0, len(titles)
        table.rowCount = len(self.lines)
        table.setHorizontalHeaderLabels(titles)
        for number, line in enumerate(self.lines):
            if isinstance(line, Row):
                self._fill(number, line, marks)
        header.setSectionResizeMode(qt.QHeaderView.Fixed)
        table.resizeColumnsToContents()
        table.minimumWidth = sum(table.columnWidth(column) for column in range(1, table.columnCount)) + min(
            table.columnWidth(0), 18 * table.fontMetrics().averageCharWidth()
        )
        header.setSectionResizeMode(0, qt.QHeaderView.Stretch)
        table.visible = bool(self.lines)
        self._fold()

    def _fill(self, number: int, row: Row, marks: Mapping[str, str]) -> None:
        cells = [(row.label, f"{row.label}. {row.help}")]
        for cell in row.cells.values():
            flags = ". ".join(cell.flags)
            cells += [(cell.text, cell.reason or flags or row.help), (cell.marks(marks), flags)]
        if len(self._sides) > 1:
            cells.append((row.difference, ""))
        for column, (text, tip) in enumerate(cells):
            item = _item(text, bold=row.is_deciding and column in (1, 3)[: len(self._sides)], is_value=column % 2 == 1)
            item.setToolTip(f"<p>{escape(tip)}</p>" if tip else "")
            self.widget.setItem(number, column, item)

    def _fold(self) -> None:
        table, heading = self.widget, ""
        for number, line in enumerate(self.lines):
            if isinstance(line, Row):
                table.setRowHidden(number, bool(heading) and heading not in self._unfolded)
                continue
            heading, is_open = line, line in self._unfolded
            table.setItem(number, 0, _item(f"{'▾' if is_open else '▸'} {heading}", bold=True))
            if table.columnSpan(number, 0) != (span := 1 if is_open else table.columnCount):
                table.setSpan(number, 0, 1, span)
            for column in range(1, table.columnCount, 2):
                title = table.horizontalHeaderItem(column).text() if is_open else ""
                table.setItem(number, column, _item(title, bold=False, is_value=True))
        header = table.horizontalHeader()
        header.setVisible(not heading)  # each heading names the columns
        header_height = 0 if heading else header.sizeHint.height()
        table.setFixedHeight(header_height + table.verticalHeader().length() + 2 * table.frameWidth)

    def _clicked(self, number: int, column: int) -> None:
        if isinstance(line := self.lines[number], Row):
            self._chosen(self._sides[(column - 1) // 2] if 0 < column <= 2 * len(self._sides) else None, line)
        else:
            self._unfolded ^= {line}
            self._fold()


def _title(side: str) -> str:
    return _("Side unknown") if side == "unknown" else side.capitalize()


def _item(text: str, bold: bool, is_value: bool = False) -> Any:
    item = qt.QTableWidgetItem(text)
    font = item.font()
    font.setBold(bold)
    item.setFont(font)
    if is_value:
        item.setTextAlignment(qt.Qt.AlignRight | qt.Qt.AlignVCenter)
    return item


def _write(label: parts.Widget, sections: Mapping[str, list[str]], between: str) -> None:
    label.minimumWidth = _TEXT_WIDTH * label.fontMetrics().averageCharWidth()
    label.text = "".join(
        f"<p style='margin:2px 0 0 0'><b>{escape(heading)}:</b>{between}{between.join(map(escape, lines))}</p>"
        for heading, lines in sections.items()
        if lines
    )
    # Or a full panel takes the room for its wrapped lines from the table.
    label.minimumHeight = 0
    label.minimumHeight = max(label.heightForWidth(label.minimumWidth), 0)
    label.visible = bool(label.text)
