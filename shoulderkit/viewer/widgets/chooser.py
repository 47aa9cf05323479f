"""Choosing the patient, study and series on a CD."""

from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from shoulderkit.errors import Cancelled
from shoulderkit.imaging.radiograph import RADIOGRAPH
from shoulderkit.viewer.widgets import parts
from shoulderkit.worker.messages import SeriesEntry
from shoulderkit.worker.steps import WAITING, Steps

_HINTS = {
    "CT": "Choose thin slices that cover the whole scapula. Greyed series cannot be used here.",
    "MR": "Choose all series, or one through the whole glenoid. Greyed series cannot be used here.",
    RADIOGRAPH: "Choose the true AP (Grashey) view, or else an AP view.",
}


def choose(entries: list[SeriesEntry], modality: str = "CT") -> Steps[SeriesEntry]:
    """Asks only if there is a choice. Among several patients or studies, nothing is preselected."""
    usable = [entry for entry in entries if entry.handle]
    if len(usable) == 1 and usable[0].best:
        return usable[0]
    dialog = qt.QDialog(slicer.util.mainWindow())
    dialog.windowTitle, dialog.objectName = _("Choose the scan"), "ShoulderSeriesChooser"
    tree = _tree(entries)
    buttons = qt.QDialogButtonBox()
    accept = buttons.addButton(qt.QDialogButtonBox.Open)
    buttons.addButton(qt.QDialogButtonBox.Cancel)
    layout = qt.QVBoxLayout(dialog)
    hint = parts.label(_(_HINTS[modality]))
    for widget in (hint, tree, buttons):
        layout.addWidget(widget)

    def allow() -> None:
        accept.enabled = bool(tree.selectedItems())

    allow()
    tree.connect("itemSelectionChanged()", allow)
    tree.connect("itemDoubleClicked(QTreeWidgetItem*,int)", accept.click)
    buttons.connect("accepted()", dialog.accept)
    buttons.connect("rejected()", dialog.reject)
    dialog.resize(720, 420)
    dialog.open()
    try:
        while dialog.visible:
            yield WAITING
        if dialog.result() != qt.QDialog.Accepted:
            raise Cancelled
        return entries[tree.selectedItems()[0].data(0, qt.Qt.UserRole)]
    finally:
        dialog.close()
        dialog.deleteLater()


def _tree(entries: list[SeriesEntry]) -> Any:
    tree = qt.QTreeWidget()
    tree.setHeaderLabels([_("Patient, study and series"), _("Content")])
    groups: dict[tuple[str, ...], Any] = {(): tree.invisibleRootItem()}
    for number, entry in enumerate(entries):
        for key in ((entry.patient,), (entry.patient, entry.study)):
            if key not in groups:
                groups[key] = qt.QTreeWidgetItem([key[-1]])
                groups[key].setFlags(qt.Qt.ItemIsEnabled)
                groups[key[:-1]].addChild(groups[key])
        name = _("Series") if entry.number is None else _("Series {number}").format(number=entry.number)
        detail = _("{detail} (suggested)").format(detail=entry.detail) if entry.best else entry.detail
        item = qt.QTreeWidgetItem([": ".join(filter(None, [name, entry.description])), detail])
        item.setData(0, qt.Qt.UserRole, number)
        item.setDisabled(not entry.handle)
        groups[entry.patient, entry.study].addChild(item)
        if entry.best:
            tree.setCurrentItem(item)
    tree.expandAll()
    tree.resizeColumnToContents(0)
    return tree
