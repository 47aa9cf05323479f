"""The controls that every module has. They hold no logic: the panel connects them."""

from collections.abc import Callable
from pathlib import Path

import qt
import slicer
from slicer.i18n import tr as _

from shoulderkit.imaging.radiograph import RADIOGRAPH
from shoulderkit.structures import SIDES
from shoulderkit.viewer import application
from shoulderkit.viewer.scene.nodes import Node
from shoulderkit.viewer.widgets import parts
from shoulderkit.viewer.widgets.notice import Notice
from shoulderkit.worker.steps import Steps

SIDE_CHOICES = (None, *SIDES)
_KINDS = {"CT": "CT", "MR": "MRI", RADIOGRAPH: "radiograph"}


def scan_size(scan: Node) -> str:
    return "×".join(str(n) for n in scan.GetImageData().GetDimensions() if n > 1)


def scan_labels(scans: list[Node]) -> dict[Node | None, str]:
    studies = {key: entry.study for key, entry in application.session().entries.items()}
    described = {scan: [scan.GetName(), studies.get(scan.GetID()), scan_size(scan)] for scan in scans}
    return {scan: " · ".join(filter(None, words)) for scan, words in described.items()}


class Inputs:
    """Opening a scan, or choosing among the current patient's."""

    def __init__(self, modality: str, open_folder: Callable[[Path], None], chosen: Callable[[Node], object]) -> None:
        self._kind = _(_KINDS[modality])
        tip = _("Choose a patient's CD, or any folder of DICOM files.")
        self.open = parts.button(
            _("Open CD or folder…"), tip, lambda: parts.with_folder(_("Open CD or folder"), open_folder)
        )
        self.open.icon = parts.icon("SP_DirOpenIcon")

        def open_zip() -> None:
            if path := parts.choose_file(_("Open zipped CD")):
                open_folder(Path(path))

        self.open_zip = parts.button(_("Zip…"), _("Open a CD that was sent as a zip archive."), open_zip)
        self.open_zip.setSizePolicy(qt.QSizePolicy.Maximum, qt.QSizePolicy.Fixed)
        self.scan = parts.Choice(
            lambda scan: scan and chosen(scan), _("The current patient's scans that this module can measure.")
        )
        self.openers = parts.row(self.open, self.open_zip, self.scan.widget)
        self.widget = parts.column(self.openers)

    def offer(self, patient: Node | None, scans: list[Node], shown: Node | None) -> None:
        lacking = _("This patient has no {kind}") if patient else _("No {kind} is open")
        self.scan.offer(scan_labels(scans) or {None: lacking.format(kind=self._kind)}, shown)


class Running:
    """A progress bar and its Cancel."""

    def __init__(self) -> None:
        self.bar, self.cancel = qt.QProgressBar(), qt.QPushButton(_("Cancel"))
        self.bar.alignment = qt.Qt.AlignCenter
        self.widget = parts.row(self.bar, self.cancel)

    def progress(self, share: float, step: str) -> None:
        self.bar.value, self.bar.format = round(100 * share), step


class Activity(Running):
    """Apply and the buttons beside it, which give their place to the progress bar, and whatever needs saying."""

    def __init__(self) -> None:
        super().__init__()
        self.apply, self._running = qt.QPushButton(_("Apply")), self.widget
        self.buttons = parts.row()
        self.question, self.message, self.offer = Notice(), Notice(), Notice()
        notices = [notice.widget for notice in (self.question, self.message, self.offer)]
        self.widget = parts.column(self.buttons, self._running, *notices)
        for row in (self.buttons, self._running):
            row.setFixedHeight(1.8 * self.apply.fontMetrics().height())
        parts.embolden(self.apply)
        self.add(self.apply)

    def add(self, *buttons: parts.Widget, notice: Notice | None = None) -> None:
        """What they have to say is then seen from wherever they can be pressed."""
        for button in buttons:
            button.setSizePolicy(qt.QSizePolicy.Expanding, qt.QSizePolicy.Expanding)
            self.buttons.layout().addWidget(button, 1)
        if notice:
            self.widget.layout().addWidget(notice.widget)

    def set_busy(self, busy: bool) -> None:
        self.buttons.visible, self._running.visible = not busy, busy

    def ask(self, text: str, *answers: str) -> Steps[str]:
        self.progress(0, _("Waiting for your answer"))
        return self.question.ask(text, *answers)


class Settings:
    def __init__(self) -> None:
        self.model = parts.path_field(_("The shipped model"), folders=True)
        self.model.toolTip = _("A model folder of your own, as `shoulderkit train` writes it.")
        self.masks = box = slicer.qMRMLNodeComboBox()
        box.nodeTypes, box.showChildNodeTypes = ["vtkMRMLSegmentationNode"], False
        box.addEnabled = box.removeEnabled = box.selectNodeUponCreation = False
        box.noneEnabled, box.noneDisplay = True, _("Made by Apply")
        box.setMRMLScene(slicer.mrmlScene)
        self.masks.toolTip = _("Measure a segmentation of your own, with segments named like humerus_right.")
        self.gpu = qt.QCheckBox(_("Use my GPU"))
        self.case = parts.text_field(_("For reports (optional)"))
        self.widget = parts.form(
            (_("Case name:"), self.case), (_("Model:"), self.model), (_("Masks:"), self.masks), ("", self.gpu)
        )
