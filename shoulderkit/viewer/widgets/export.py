"""The buttons that analyse a patient's scans and that export the findings."""

import re
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import qt
from slicer.i18n import tr as _

from shoulderkit.progress import portion
from shoulderkit.viewer import analysis, application
from shoulderkit.viewer.analysis import Reporter, Run
from shoulderkit.viewer.controller import Controller
from shoulderkit.viewer.scene import nodes, patients
from shoulderkit.viewer.scene.nodes import Node
from shoulderkit.viewer.widgets import parts
from shoulderkit.viewer.widgets.notice import Notice
from shoulderkit.worker.messages import ReportContent
from shoulderkit.worker.steps import Steps

_MEASURED = 0.6  # of an export's time


class Export:
    """It covers the module's own task or, once the patient has been analysed, every task."""

    def __init__(self, controller: Controller) -> None:
        self._controller, self._session, self._activity = controller, controller.session, controller.activity
        self._reporter = Reporter(self._session)
        self._last_patient: Node | None = None
        self.case, self.done = controller.settings.case, Notice()
        tip = _("Run every task on this patient's CT, MRI and radiographs, with your corrections, for one report.")
        self.analyze = parts.button(_("Analyze all"), tip, self._choose_analysis)
        self.menu = qt.QMenu()
        self.pdf = self._action(_("PDF for the chart…"), self._choose_pdf)
        self.copy = self._action(_("Copy the findings as text"), lambda: self._start(self._copy()))
        self.report = self._action(_("Open the report, with its 3D view"), self.open_report)
        self.folder = self._action(
            _("Report, masks and meshes to a folder…"), lambda: parts.with_folder(_("Export to"), self.to_folder)
        )
        self.menu.addSeparator()
        self.seg = self._action(_("DICOM SEG of the masks…"), partial(self._choose_dicom, "seg"))
        self.sr = self._action(_("DICOM SR of the numbers…"), partial(self._choose_dicom, "sr"))
        self.dicom_pdf = self._action(_("DICOM PDF of the summary…"), partial(self._choose_dicom, "pdf"))
        self.button = button = qt.QToolButton()
        button.text, button.toolTip = (
            _("Export PDF…"),
            _("One page for each shoulder. The arrow has the other exports."),
        )
        button.popupMode = qt.QToolButton.MenuButtonPopup
        button.setMenu(self.menu)
        button.connect("clicked()", self._choose_pdf)
        self._activity.add(self.analyze, self.button, notice=self.done)

    def update(self, may_analyze: bool) -> None:
        if self._patient is not self._last_patient:  # one patient's case name must not go into the next one's report
            self._last_patient = self._patient
            self.case.clear()
            self.done.clear()
        has_result = self._controller.content is not None
        self.analyze.enabled, self.seg.enabled = may_analyze, has_result
        self.button.enabled = has_result or analysis.is_analysed(self._patient)

    def analyze_folder(self, folder: Path | None = None) -> None:
        """The current patient, with the other scans of their CD; or without a patient, the CD in `folder`."""
        self._controller.start(self._analyze(folder))

    def open_report(self) -> None:
        self._start(self._open_report())

    def to_pdf(self, file: Path) -> None:
        self._start(self._pdf(file))

    def to_folder(self, parent: Path) -> None:
        """Into a new folder, so that no export ever replaces another."""
        task = "analysis" if analysis.is_analysed(self._patient) else self._controller.workflow.task
        self._start(self._files(parent / f"{self._file_stem}-{task}-{time.strftime('%Y%m%d-%H%M%S')}"))

    @property
    def _patient(self) -> Node:
        return patients.current(self._session.scene)

    @property
    def _case(self) -> str | None:
        return self.case.text.strip() or None

    @property
    def _file_stem(self) -> str:
        return re.sub(r"[^\w-]+", "_", self._case or "shoulder")[:60]

    @property
    def _runs(self) -> list[Run]:
        controller = self._controller
        return self._reporter.runs(self._patient, controller.volume and Run(controller.workflow, controller.volume))

    def _action(self, text: str, triggered: Callable[[], object]) -> parts.Widget:
        action = self.menu.addAction(text)
        action.connect("triggered()", lambda: triggered())
        return action

    def _start(self, steps: Steps[None]) -> None:
        def when_ready() -> Steps[None]:
            self.done.clear()
            yield from self._controller.readiness.require()
            yield from steps

        self._controller.start(analysis.while_current(self._patient, when_ready()))

    # Choosing files

    def _choose_analysis(self) -> None:
        if self._patient:
            self.analyze_folder()
        else:
            parts.with_folder(_("Open CD or folder"), self.analyze_folder)

    def _choose_pdf(self) -> None:
        name = f"{self._file_stem}-{patients.badge(self._patient)['code']}.pdf"
        if file := parts.choose_new_file(_("Save the summary as PDF"), name):
            self.to_pdf(Path(file))

    def _choose_dicom(self, kind: str) -> None:
        scans: list[Node] = [self._controller.volume] if kind == "seg" else [run.volume for run in self._runs]
        known = (self._session.sources.get(node.GetID()) for scan in scans for node in (scan, nodes.root_of(scan)))
        source, series = next(filter(None, known), None) or (parts.choose_folder(_("The scan's DICOM folder")), None)
        title = _("Save as DICOM {kind}").format(kind=kind.upper())
        if source and (
            file := parts.choose_new_file(title, "shoulder.dcm" if kind == "seg" else f"shoulder-{kind}.dcm")
        ):
            self._start(self._dicom(kind, source=Path(source), series=series, out=Path(file)))

    # The work

    def _analyze(self, folder: Path | None) -> Steps[None]:
        self.done.clear()
        yield from self._controller.readiness.require()
        patient, unusable, progress = self._patient, {}, self._activity.progress
        if folder := folder or self._session.disc_of(patient):
            opening = analysis.open_disc(self._session, folder, patient, portion(progress, 0, 0.1))
            patient, unusable = yield from (analysis.while_current(patient, opening) if patient else opening)
            patients.make_current(self._session.scene, patient)
            self._controller.show_patient()
        yield from analysis.while_current(patient, self._analyze_patient(patient, unusable))

    def _analyze_patient(self, patient: Node, unusable: dict[str, str]) -> Steps[None]:
        progress = self._activity.progress
        yield from analysis.analyze(self._session, patient, unusable, application.device(), portion(progress, 0.1, 0.8))
        measured = yield from self._reporter.measure(patient, self._runs, portion(progress, 0.8, 1))
        refusals = yield from self._call("refusals", ReportContent(measured))
        self._controller.look_when_measured = True
        text = _("Done; {count} not analysed.").format(count=len(refusals)) if refusals else _("All analysed.")
        self.done.show(text, "news", {_("Open the report"): self.open_report}, tip="\n".join(refusals))

    def _content(self, may_name: bool = False) -> Steps[ReportContent]:
        name = self._session.patient_name(self._patient) if may_name else ""
        if name:
            named, unnamed = _("Name the patient"), _("Leave them out")
            question = _("Should the export give the patient's name and ID, and the scan's date?")
            name = name if (yield from self._activity.ask(question, named, unnamed)) == named else ""
        step = portion(self._activity.progress, 0, _MEASURED)
        return ReportContent((yield from self._reporter.measure(self._patient, self._runs, step)), self._case, name)

    def _call(self, job: str, content: ReportContent, **arguments: Any) -> Steps[Any]:
        step = portion(self._activity.progress, _MEASURED, 1)
        return self._session.worker.call(f"shoulderkit.worker.reports:{job}", step, content=content, **arguments)

    def _pdf(self, file: Path) -> Steps[None]:
        yield from self._call("pdf", (yield from self._content(may_name=True)), path=file)
        self.done.show(_("Saved {file}").format(file=file.name), "news", parts.openers({_("Open it"): file}))

    def _copy(self) -> Steps[None]:
        qt.QApplication.clipboard().setText((yield from self._call("text", (yield from self._content(may_name=True)))))
        self.done.show(_("The findings are copied."), "news")

    def _open_report(self) -> Steps[None]:
        """From the private folder, which goes when Slicer ends."""
        file = self._session.worker.folder / f"report-{patients.badge(self._patient)['code']}.html"
        yield from self._call("page", (yield from self._content()), path=file)
        parts.open_file(file)

    def _files(self, folder: Path) -> Steps[None]:
        controller = self._controller
        if analysis.is_analysed(self._patient):
            yield from self._call("folder", (yield from self._content()), path=folder)
        else:
            yield from controller.workflow.export(controller.volume, folder, self._case, self._activity.progress)
        actions = parts.openers({_("Open the report"): folder / "report.html", _("Show the folder"): folder})
        self.done.show(_("Exported to {folder}").format(folder=folder.name), "news", actions)

    def _dicom(self, kind: str, out: Path, **options: Any) -> Steps[None]:
        controller = self._controller
        export: Callable[..., Steps[list[str] | None]]
        if kind == "seg":
            export = partial(controller.workflow.export_seg, controller.volume, self._activity.progress)
        else:
            export = partial(self._call, "document", (yield from self._content(may_name=kind == "pdf")), format=kind)
        if (cautions := (yield from export(out=out, **options))) is None:
            stop, go_on = _("Cancel"), _("It is the same scan")
            question = _(
                "No series in that folder has this scan's voxels. Is it the same patient's, and the same scan?"
            )
            if (yield from self._activity.ask(question, stop, go_on)) == stop:
                return
            cautions = yield from export(out=out, resample=True, **options)
        text = _("Exported {file}, which names the patient.").format(file=out.name)
        actions = parts.openers({_("Show the folder"): out.parent})
        self.done.show(" ".join([text, *(cautions or ())]), "error" if cautions else "news", actions)
