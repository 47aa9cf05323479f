"""What the modules of one running Slicer share."""

import os
import uuid
import weakref
from collections import defaultdict
from collections.abc import Hashable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from shoulderkit.imaging.limits import is_zip
from shoulderkit.imaging.volume import Grid
from shoulderkit.progress import Progress, silent
from shoulderkit.result import Result
from shoulderkit.viewer.scene import dicom_source, masks, nodes, patients, volumes
from shoulderkit.viewer.scene.nodes import Node
from shoulderkit.worker import packages
from shoulderkit.worker.client import Worker
from shoulderkit.worker.messages import ScanFile, SeriesEntry
from shoulderkit.worker.steps import Steps


class ScratchFile:
    """A file in the scratch folder, which goes once neither the session nor a job needs it."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / f"{uuid.uuid4().hex[:8]}.raw"
        self.key: Hashable = None
        weakref.finalize(self, _remove, self.path)


def _remove(path: Path) -> None:
    with suppress(OSError):  # on Windows, while a cancelled job still reads it; the folder goes later
        path.unlink()


class Session:
    """`home` is the user's own folder, for the worker's packages and for autosaves."""

    def __init__(self, scene: Any, python: str, home: Path, release: str = "") -> None:
        self.scene, self.packages, self.autosaves = scene, home / f"packages{release}", home / "autosave"
        self._python = python
        self.workers: weakref.WeakSet[Worker] = weakref.WeakSet()  # all that need polling
        self.worker = self.new_worker()
        self.autosave_worker = self.new_worker()  # so that autosaves and measurements never wait for each other
        self.sources: dict[str, tuple[Path, int | None]] = {}  # by volume ID: its DICOM folder and series number
        self.labelled: dict[str, tuple[str, ...]] = {}  # by volume ID: the structures that a labelling project keeps
        self.entries: dict[str, SeriesEntry] = {}  # by volume ID. They name the patient, so no scene gets them.
        self._seen: dict[str, bool] = {}  # by volume ID: the scans that `follow_scene` knows
        self.measured: Any = None  # what the surfaces and numbers in the scene were last made from
        self.result: Result | None = None  # and what came of it
        # By segmentation ID. Not in the scene: a reopened one must not overwrite the autosave of its later edits.
        self.autosaved: dict[str, Hashable] = {}
        self.tokens: dict[str, str] = defaultdict(lambda: uuid.uuid4().hex[:8])
        self._voxels: dict[str, ScratchFile] = {}
        self._by_node_id = self.entries, self._seen, self.sources, self.labelled, self.autosaved, self.tokens

    def new_worker(self, python: str | None = None, environment: Mapping[str, str] = os.environ) -> Worker:
        """In Slicer's Python, or in another that has packages of its own."""
        if python:
            worker = Worker(python, environment=environment)
        else:
            worker = Worker(self._python, lambda: packages.folders(self.packages))
        self.workers.add(worker)
        return worker

    def poll(self) -> None:
        for worker in list(self.workers):
            worker.poll()

    def close(self) -> None:
        self.autosave_worker.close()
        self.worker.close()

    def forget_removed(self) -> None:
        """A scene that is added later may bring another patient under the ID of a node that was removed."""
        for known in self._by_node_id:
            for key in [key for key in known if self.scene.GetNodeByID(key) is None]:
                del known[key]

    def forget(self) -> None:
        """When the scene closes."""
        for known in (*self._by_node_id, self._voxels):
            known.clear()
        self.measured = self.result = None

    def follow_scene(self, shown: Node | None) -> None:
        """Take note of the scans that have come and gone. `shown` is the volume in the slice views."""
        new = [scan for scan in patients.scans_in(self.scene) if scan.GetID() not in self._seen]
        self._seen |= dict.fromkeys((scan.GetID() for scan in new), True)
        patients.follow_scene(self.scene, new, shown)

    def patient_name(self, patient: Node) -> str:
        """For the screen; empty where it is not known."""
        scans = patients.scans_of(patient)
        entries = (entry.patient for scan in scans if (entry := self.entries.get(scan.GetID())))
        return next(filter(None, [*entries, *map(dicom_source.patient_name, scans)]), "")

    def scan_date(self, volume: Node) -> str:
        entry = self.entries.get(nodes.root_of(volume).GetID())
        return entry.date if entry else dicom_source.study_date(volume)

    def disc_of(self, patient: Node | None) -> Path | None:
        """The folder or zip that the patient's latest scan was opened from, if it is still there."""
        opened = [self.sources.get(scan.GetID()) for scan in patients.scans_of(patient) if scan.GetID() in self.entries]
        paths = [source[0] for source in reversed(opened) if source]
        return next((path for path in paths if path.is_dir() or (path.is_file() and is_zip(path))), None)

    def job(
        self, name: str, volume: Node, progress: Progress = silent, /, worker: Worker | None = None, **arguments: Any
    ) -> Steps[Any]:
        """Run a job of `shoulderkit.worker` that takes this volume as its `scan`."""
        voxels = yield from self._written(volume, "")
        scan = volumes.describe(volume, voxels.path)
        return (yield from (worker or self.worker).call(f"shoulderkit.worker.{name}", progress, scan=scan, **arguments))

    def file_of(self, volume: Node, use: str) -> Steps[ScanFile]:
        """Of a job's second scan. It lasts until another takes that `use`."""
        return volumes.describe(volume, (yield from self._written(volume, use)).path)

    def _written(self, volume: Node, use: str) -> Steps[ScratchFile]:
        volumes.grid_of(volume)
        voxels = next((file for file in self._voxels.values() if file.key == _key(volume) and file.path.exists()), None)
        if voxels is None:
            self.worker.folder.mkdir(mode=0o700, exist_ok=True)
            voxels = ScratchFile(self.worker.folder)
            voxels.key = _key(volume)
            yield from volumes.write_voxels(volume, voxels.path)
        self._voxels[use] = voxels
        return voxels

    def read_picture(self, file: Path) -> Steps[Any]:
        """As a `Radiograph`."""
        voxels = ScratchFile(self.worker.folder)
        scan: ScanFile = yield from self.worker.call(
            "shoulderkit.worker.discs:open_picture", file=file, path=voxels.path
        )
        return scan.scan(volumes.voxels((yield from volumes.read_image(scan))).copy())

    def contents(self, folder: Path, modality: str, progress: Progress = silent) -> Steps[list[SeriesEntry]]:
        return self.worker.call("shoulderkit.worker.discs:contents", progress, folder=folder, modality=modality)

    def open_series(self, entry: SeriesEntry, progress: Progress = silent, patient: Node | None = None) -> Steps[Node]:
        """`patient` is the one whom the CD says that it belongs to, if they are in the scene."""
        voxels = ScratchFile(self.worker.folder)
        call = "shoulderkit.worker.discs:open_series"
        scan: ScanFile = yield from self.worker.call(call, progress, handle=entry.handle, path=voxels.path)
        name = (scan.facts["modality"] or "Radiograph") + ("" if entry.number is None else f" series {entry.number}")
        name += " exam" * bool(scan.other_series)
        volume = yield from volumes.add_volume(self.scene, scan, name)
        voxels.key, self._voxels[""] = _key(volume), voxels
        self.entries[volume.GetID()] = entry
        if patient:
            patients.merge(patients.patient_of(volume), into=patient)
        volume.SetName(self.scene.GenerateUniqueName(f"{name} [{patients.badge(patients.patient_of(volume))['code']}]"))
        return volume

    def reread_series(self, volume: Node, progress: Progress = silent) -> Steps[Node]:
        """Give a series that Slicer loaded what its headers say. Returns it, or our own reading of an uneven one."""
        if copy := nodes.find(volume, volumes.REREAD):
            return copy
        files, voxels = dicom_source.files_of(volume), ScratchFile(self.worker.folder)
        facts, scan = yield from self.worker.call(
            "shoulderkit.worker.loaded_series:reread",
            progress,
            files=files,
            uids=dicom_source.instance_uids(volume),
            grid=Grid(volumes.array_of(volume).shape, volumes.loaded_affine(volume)),
            path=None if masks.segmentation_of(volume) else voxels.path,  # masks stay with their voxels
        )
        if scan:
            original, image = volume, (yield from volumes.read_image(scan))
            volume = volumes.add_image(self.scene, scan, image, f"{original.GetName()} as read")
            nodes.assign(volume, original, volumes.REREAD)
            parent = original.GetParentTransformNode()
            is_acquisition = parent and parent.IsA("vtkMRMLGridTransformNode")  # what the copy makes needless
            nodes.follow(volume, parent if is_acquisition else original)
            nodes.set_data(volume, "Comparison", nodes.get_data(original, "Comparison", {}))
        volumes.add_facts(volume, {"slabs": (), **facts})
        if facts:
            self.sources[volume.GetID()] = files[0], None
        return volume

    def install(
        self, gpu: bool = False, wheels: Path | None = None, progress: Progress = silent, train: bool = False
    ) -> Steps[None]:
        call, place = "shoulderkit.worker.packages:install", {"home": self.packages, "wheels": wheels}
        for group, alone in packages.rounds(packages.missing(self.packages, gpu, train)):
            try:
                yield from self.worker.call(call, progress, requirements=group, alone=alone, **place)
            finally:
                self.worker.stop()


def _key(volume: Node) -> Hashable:
    return tuple((own.GetID(), own.GetImageData().GetMTime()) for own in (volume, *volumes.other_series(volume)))
