"""ArthroStage's section for reader studies: the reader's way in, and the coordinator's panel."""

from collections.abc import Hashable
from pathlib import Path
from typing import Any

import qt
from slicer.i18n import tr as _

from shoulderkit.errors import RefusedInput
from shoulderkit.studies import study
from shoulderkit.studies.coordination import Status
from shoulderkit.studies.study.folder import DRAWN, PREPARED, REPORT, Study
from shoulderkit.studies.study.questions import STANDARD
from shoulderkit.viewer import application, views
from shoulderkit.viewer.scene import masks, nodes, patients, volumes
from shoulderkit.viewer.scene.nodes import Node
from shoulderkit.viewer.session import ScratchFile
from shoulderkit.viewer.studies import exchange
from shoulderkit.viewer.studies.coordinator import Coordinator
from shoulderkit.viewer.studies.reader import ReaderWindow
from shoulderkit.viewer.widgets import parts
from shoulderkit.viewer.widgets.notice import Notice
from shoulderkit.worker.steps import Steps


class StudySection:
    def __init__(self) -> None:
        self.reader: ReaderWindow | None = None
        self.message, self.coordinator = Notice(), StudyCoordinator()
        self.read = parts.button(_("Read a pack…"), _("Choose a file that the coordinator sent you."), self._read)
        self.coordinating = parts.section(_("Coordinate a study"), self.coordinator.widget, inner=True)
        self.widget = parts.section(_("Reader study"), self.read, self.message.widget, self.coordinating)

    def _read(self) -> None:
        if path := exchange.choose_pack():
            exchange.attempt(lambda: self._open(Path(path)), self.message)

    def _open(self, pack: Path) -> None:
        earlier, self.reader = self.reader, ReaderWindow(pack)
        if earlier:
            earlier.widget.deleteLater()
        self.reader.show()


class StudyCoordinator(Coordinator):
    kind = "study"

    def __init__(self) -> None:
        self._loaded: dict[tuple[Path | None, str], tuple[Node, Hashable]] = {}  # each scan, and its mask's revision
        self.table = parts.path_field(_("case, scan, implant"))
        self.count, self.seed, self.repeats = (
            parts.number_field(when_least=_("All")),
            parts.number_field(),
            parts.number_field(),
        )
        self.balance, self.confidence = qt.QCheckBox(_("As many of each class")), qt.QCheckBox(_("Confidence"))
        self.stratify = parts.text_field(_("Columns, such as sex, site"))
        self.questions = {name: qt.QCheckBox(name.replace("_", " ").capitalize()) for name in STANDARD}
        self.questions["implant"].checked = True
        self.model = parts.path_field(_("The shipped model"), folders=True)
        form = parts.form(
            (_("Table:"), self.table),
            (_("Cases:"), parts.row(self.count, self.balance)),
            (_("Stratify by:"), self.stratify),
            (_("Seed:"), self.seed),
            (_("Ask:"), parts.column(*self.questions.values(), self.confidence)),
            (_("Shown twice:"), self.repeats),
            (_("Model:"), self.model),
        )
        self.show = parts.button(_("Show"), _("Load the case, to check and correct its mask."), self._show)
        self.approve = parts.button(_("Approve"), _("With your corrections; then show the next case."), self._approve)
        self.reason = parts.text_field(_("Why it is rejected"))
        self.reject = parts.button(_("Reject"), _("Set the case aside, and draw another."), self._reject)
        self.prepare = parts.button(_("Go on preparing"), "", lambda: self.run("prepare", device=application.device()))
        self.freeze = parts.button(_("Freeze"), _("Fix the cases, the key and the model's answers."), self._freeze)
        self._approval = parts.column(
            parts.row(self.show, self.approve, self.prepare, self.freeze), parts.row(self.reason, self.reject)
        )
        self.details = [parts.text_field(hint) for hint in (_("Reader"), _("Hospital"), _("Seniority"))]
        self.add = parts.button(_("Add"), _("Add this reader, or change their details."), self._add)
        self.purpose = parts.text_field(_("The study's purpose, for the readers"))
        self.return_to = parts.text_field(_("Where they send their answers"))
        readers = parts.column(parts.row(*self.details, self.add), parts.row(self.purpose, self.return_to))
        super().__init__(form, self._approval, readers)
        self.cases.connect("cellDoubleClicked(int,int)", lambda *_: self._show())

    def settings(self) -> dict[str, Any]:
        return {
            "cases": self.table.currentPath,
            "count": self.count.value or None,
            "seed": self.seed.value,
            "balance": self.balance.checked,
            "stratify": self.stratify.text.replace(",", " ").split(),
            "questions": [name for name, box in self.questions.items() if box.checked],
            "confidence": self.confidence.checked,
            "repeats": self.repeats.value,
            "model": self.model.currentPath.strip() or None,
        }

    def packing(self) -> dict[str, Any]:
        return {"purpose": self.purpose.text or None, "return_to": self.return_to.text or None}

    def status(self) -> Status:
        assert self.folder
        return study.status(self.folder)

    def refresh(self) -> None:
        super().refresh()
        assert self.folder
        frozen = Study(self.folder).is_frozen
        self._approval.visible, self.prepare.visible = not frozen, bool(self._rows(DRAWN))
        self.pack.enabled = self.collect.enabled = self.analyze.enabled = frozen
        if self.cases.currentRow() < 0:
            self.cases.selectRow(next(iter(self._rows(PREPARED)), 0))

    def _rows(self, state: str) -> list[int]:
        return [row for row in range(self.cases.rowCount) if self.cases.item(row, 2).text() == state]

    def _selected(self) -> str:
        if self.cases.currentRow() < 0:
            raise RefusedInput(_("Select a case first."))
        return self.cases.item(self.cases.currentRow(), 0).text()

    def _show(self) -> None:
        self.start(self._showing())

    def _showing(self) -> Steps[None]:
        assert self.folder
        opened, name = Study(self.folder), self._selected()
        number = opened.number_of(name)
        if "scan" not in opened.case(number).cells:
            parts.open_file(opened.case_folder(number) / REPORT)
            return
        for key, (volume, revision) in list(self._loaded.items()):  # corrections stay until they are approved
            if volume.GetScene() is None or masks.revision(volume) == revision:
                self._unload(key)
        if (self.folder, name) not in self._loaded:
            voxels = ScratchFile(self.session.worker.folder)
            job = "shoulderkit.worker.study_jobs:open_case"
            scan, mask = yield from self.call(job, study=self.folder, case=name, path=voxels.path)
            volume = yield from volumes.add_volume(self.session.scene, scan, name)
            if mask:
                masks.write(volume, mask)
            self._loaded[self.folder, name] = volume, masks.revision(volume)
        volume, prepared = self._loaded[self.folder, name][0], opened.prepared(number)
        patients.turn_to(volume)
        views.show_scan(volume)
        if prepared.side:
            views.centre_on_joint(volume, prepared.glenoid, prepared.side)

    def _unload(self, key: tuple[Path | None, str]) -> None:
        volume, _revision = self._loaded.pop(key)
        if volume.GetScene():
            nodes.remove_scan(volume)

    def _approve(self) -> None:
        self.start(self._approving())

    def _approving(self) -> Steps[None]:
        name = self._selected()
        arguments = {"study": self.folder, "cases": [name], "device": application.device()}
        volume, _revision = self._loaded.get((self.folder, name), (None, None))
        if volume and volume.GetScene() and (drawn := masks.read(volume)):
            revision, job = masks.revision(volume), "shoulderkit.worker.study_jobs:approve_as_shown"
            yield from self.call(job, grid=volumes.grid_of(volume), drawn=drawn, **arguments)
            self._loaded[self.folder, name] = volume, revision
        else:
            yield from self.call("approve", **arguments)
        self.refresh()
        if waiting := self._rows(PREPARED):
            self.cases.selectRow(waiting[0])
            yield from self._showing()

    def _reject(self) -> None:
        def steps() -> Steps[None]:
            case, reason = self._selected(), self.reason.text
            yield from self.call("reject", study=self.folder, case=case, reason=reason, device=application.device())
            self.reason.clear()

        self.start(steps())

    def _freeze(self) -> None:
        def steps() -> Steps[None]:
            question, agreed = _("After this no case, mask or answer of the model can change."), _("Freeze")
            if (yield from self.activity.ask(question, agreed, _("Not yet"))) == agreed:
                yield from self.call("freeze", study=self.folder, device=application.device())

        self.start(steps())

    def _add(self) -> None:
        def steps() -> Steps[None]:
            name, hospital, seniority = (field.text for field in self.details)
            yield from self.call("add_reader", study=self.folder, name=name, hospital=hospital, seniority=seniority)
            self.details[0].clear()

        self.start(steps())
