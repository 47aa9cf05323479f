"""Small pieces that the sections are built from."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import ctk
import qt
import slicer

Widget = Any
_LAST_FOLDER = "Shoulder/ExportFolder"


class _SteadyComboBox(qt.QComboBox):
    def wheelEvent(self, event: Any) -> None:
        event.ignore()


class Choice:
    """A drop-down list of any values, which neither the wheel nor an arrow key meant for a slice view changes."""

    def __init__(self, chosen: Callable[[Any], object], tip: str = "") -> None:
        self.labels: dict[Any, str] = {}
        self.widget = box = _SteadyComboBox()
        box.toolTip, box.focusPolicy = tip, qt.Qt.TabFocus
        box.sizeAdjustPolicy = qt.QComboBox.AdjustToMinimumContentsLengthWithIcon
        box.setSizePolicy(qt.QSizePolicy.Expanding, qt.QSizePolicy.Fixed)
        box.connect("activated(int)", lambda index: chosen(list(self.labels)[index]))

    def offer(self, labels: dict[Any, str], current: Any, colours: Mapping[Any, str] | None = None) -> None:
        if list(labels.items()) != list(self.labels.items()):
            self.labels = labels
            self.widget.clear()
            self.widget.addItems(list(labels.values()))
            for index, value in enumerate(labels):
                if colours and value in colours:
                    self.widget.setItemData(index, qt.QColor(colours[value]), qt.Qt.DecorationRole)
        self.widget.currentIndex = list(labels).index(current) if current in labels else -1


def scroll_to(widget: Widget) -> None:
    """Within the module panel."""
    area = widget.parent()
    while area is not None and not area.inherits("QScrollArea"):
        area = area.parent()
    if area is not None and widget.isVisible():
        area.ensureWidgetVisible(widget, 0, 10)


def label(text: str = "", rich: bool = False) -> Widget:
    """Plain unless asked, since names from a CD or a scene must stay text."""
    widget = qt.QLabel(text)
    widget.textFormat = qt.Qt.RichText if rich else qt.Qt.PlainText
    widget.wordWrap = True
    return widget


def button(text: str, tip: str, clicked: Callable[[], object] | None = None) -> Widget:
    widget = qt.QPushButton(text)
    widget.toolTip = tip
    refuse_click_focus(widget)
    if clicked:
        widget.connect("clicked()", lambda: clicked())
    return widget


def refuse_click_focus(*buttons: Widget) -> None:
    """A button that is greyed or hidden passes its focus on, and the panel would scroll to wherever that goes."""
    for widget in buttons:
        if widget.focusPolicy != qt.Qt.NoFocus:
            widget.focusPolicy = qt.Qt.TabFocus


def embolden(widget: Widget) -> None:
    font = widget.font
    font.setBold(True)
    widget.font = font


def text_field(hint: str) -> Widget:
    field = qt.QLineEdit()
    field.placeholderText = hint
    return field


def path_field(hint: str, folders: bool = False) -> Widget:
    field = ctk.ctkPathLineEdit()
    field.filters, field.showHistoryButton = field.Dirs if folders else field.Files, False
    field.sizeAdjustPolicy = ctk.ctkPathLineEdit.AdjustToMinimumContentsLength
    field.findChild(qt.QLineEdit).placeholderText = hint
    return field


def number_field(value: int = 0, least: int = 0, when_least: str = "") -> Widget:
    field = qt.QSpinBox()
    field.setRange(least, 999_999)
    field.value, field.specialValueText = value, when_least
    return field


def section(title: str, *widgets: Widget, inner: bool = False, collapsed: bool = True) -> Widget:
    widget = ctk.ctkCollapsibleGroupBox() if inner else ctk.ctkCollapsibleButton()
    widget.setProperty("title" if inner else "text", title)
    layout = qt.QVBoxLayout(widget)
    for child in widgets:
        layout.addWidget(child)
    widget.collapsed = collapsed
    return widget


def segment_editor(settings: Any, effects: list[str], *hidden: str) -> Widget:
    """Slicer's, with those effects alone and no choice of nodes. `hidden` names further parts."""
    editor = slicer.qMRMLSegmentEditorWidget()
    editor.setEffectNameOrder(effects)
    editor.maximumNumberOfUndoStates, editor.effectColumnCount, editor.autoShowSourceVolumeNode = 20, 2, False
    editor.setMRMLSegmentEditorNode(settings)  # hiding the masking section without one logs an error
    editor.setMRMLScene(slicer.mrmlScene)
    choices = "unorderedEffects", "segmentationNodeSelector", "sourceVolumeNodeSelector", "maskingSection"
    for part in (*choices, "specifyGeometryButton", "show3DButton", "switchToSegmentationsButton", *hidden):
        setattr(editor, f"{part}Visible", False)
    editor.setSizePolicy(qt.QSizePolicy.Preferred, qt.QSizePolicy.Maximum)
    return editor


def icon(name: str) -> Any:
    return qt.QApplication.style().standardIcon(getattr(qt.QStyle, name))


def row(*widgets: Widget) -> Widget:
    return _box(qt.QHBoxLayout, widgets)


def column(*widgets: Widget) -> Widget:
    return _box(qt.QVBoxLayout, widgets)


def _box(kind: Any, widgets: tuple[Widget, ...]) -> Widget:
    widget = qt.QWidget()
    layout = kind(widget)
    layout.setContentsMargins(0, 0, 0, 0)
    for child in widgets:
        layout.addWidget(child)
    return widget


@contextmanager
def silenced(widget: Widget) -> Iterator[None]:
    """While it is filled from the scene, and not by the user."""
    before = widget.blockSignals(True)
    try:
        yield
    finally:
        widget.blockSignals(before)


def fill(placeholder: Widget, widget: Widget) -> None:
    layout = qt.QVBoxLayout(placeholder)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.addWidget(widget)


def form(*fields: tuple[str, Widget]) -> Widget:
    widget = qt.QWidget()
    layout = qt.QFormLayout(widget)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setFieldGrowthPolicy(qt.QFormLayout.AllNonFixedFieldsGrow)
    for name, field in fields:
        layout.addRow(name, field)
    return widget


def choose_folder(title: str) -> str:
    return qt.QFileDialog.getExistingDirectory(slicer.util.mainWindow(), title)


def with_folder(title: str, action: Callable[[Path], object]) -> None:
    if folder := choose_folder(title):
        action(Path(folder))


def choose_file(title: str) -> str:
    return qt.QFileDialog.getOpenFileName(slicer.util.mainWindow(), title)


def choose_new_file(title: str, name: str) -> str:
    """The dialog opens where the last file went. A bare name would open it in Slicer's own program folder."""
    settings, documents = qt.QSettings(), qt.QStandardPaths.writableLocation(qt.QStandardPaths.DocumentsLocation)
    start = Path(settings.value(_LAST_FOLDER) or documents) / name
    file = qt.QFileDialog.getSaveFileName(slicer.util.mainWindow(), title, str(start), f"*{start.suffix}")
    if file:
        settings.setValue(_LAST_FOLDER, str(Path(file).parent))
    return file


def open_file(path: Path) -> None:
    qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(str(path)))


def openers(paths: Mapping[str, Path]) -> dict[str, Callable[[], object]]:
    """A notice's buttons, each of which opens its file or folder."""
    return {name: partial(open_file, path) for name, path in paths.items()}
