"""ScapulaMRI's workflow: the masks lie on a synthetic volume beside the scan, and may be compared with a CT's."""

from typing import Any

from shoulderkit.errors import RefusedInput
from shoulderkit.pipelines.options import Options
from shoulderkit.progress import Progress, silent
from shoulderkit.result import Result
from shoulderkit.viewer.scene import masks, patients, volumes
from shoulderkit.viewer.scene.nodes import Node
from shoulderkit.viewer.tasks.bones import Bones
from shoulderkit.viewer.tasks.stage import Staging
from shoulderkit.worker.messages import OtherScan
from shoulderkit.worker.steps import Steps


class Scapulae(Staging):
    task = "mri"

    def takes(self, volume: Node) -> bool:
        return super().takes(volume) and not volumes.is_hounsfield(volume)

    def ct_of(self, volume: Node) -> Node | None:
        ct = volume.GetNodeReference(patients.COMPARED)
        return ct if ct and patients.patient_of(ct) is patients.patient_of(volume) else None

    def compare_with(self, volume: Node, ct: Node | None, device: str, progress: Progress = silent) -> Steps[None]:
        """The CT's bones are ShoulderSegment's, with their corrections, and are made if it has none."""
        if ct is not None:
            if not volumes.is_hounsfield(ct):
                raise RefusedInput("The scan to compare with is not a CT in Hounsfield units.")
            patients.merge(patients.patient_of(ct), into=patients.patient_of(volume))
            bones = Bones(self.session)
            ct = yield from bones.working(ct)
            if not masks.read(ct):
                yield from bones.apply(ct, Options(device=device), progress)
        volume.SetNodeReferenceID(patients.COMPARED, ct.GetID() if ct else None)

    def arguments(self, volume: Node) -> dict[str, Any]:
        ct = self.ct_of(volume)
        return {"landmarks": super().arguments(volume)["landmarks"], "ct": ct and (ct.GetID(), masks.revision(ct))}

    def present(self, volume: Node, result: Result) -> Steps[None]:
        volumes.add_facts(volume, {"modality": self.modality})
        if result.resolved:
            masks.lay_on(volume, result.resolved)
        yield from super().present(volume, result)

    def _job(self, name: str, volume: Node, progress: Progress, **job: Any) -> Steps[Any]:
        """After a stroke, the synthetic volume stays as it is."""
        ct, other = self.ct_of(volume), None
        if ct:
            other = OtherScan((yield from self.session.file_of(ct, patients.COMPARED)), masks.read(ct))
        resolve = name != "jobs:measure" or volumes.canvas(volume) is volume
        job["arguments"] = job["arguments"] | {"ct": other, "resolve": resolve}
        return (yield from super()._job(name, volume, progress, **job))
