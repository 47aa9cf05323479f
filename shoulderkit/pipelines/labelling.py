"""What the labelling loop needs of a task. Each task that outlines has a subclass in its own `labelling.py`."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import ClassVar

import numpy as np

from shoulderkit.cases import Case
from shoulderkit.demo_case import DEMO
from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.scan import Scan
from shoulderkit.imaging.segmentation import Segmentation
from shoulderkit.imaging.volume import Grid, Volume
from shoulderkit.pipelines.bones.given import checked_bones, checked_shapes, require_on_bone
from shoulderkit.pipelines.loading import CaseFiles
from shoulderkit.pipelines.options import Options
from shoulderkit.pipelines.prediction import Landmarks, Prediction
from shoulderkit.pipelines.sides import name_sides
from shoulderkit.pipelines.task import Task
from shoulderkit.stats.overlap import overlap
from shoulderkit.structures import SIDES, Side

_TILT = 0.2  # radians


class Labelling(ABC):
    shipped_case: ClassVar[tuple[Path | str, Path | str]]  # a scan and its truth, among the demo cases
    steps: ClassVar[int] = 300  # of a round, for each network
    rate: ClassVar[float] = 5e-4
    sides: ClassVar[tuple[Side, ...]] = SIDES  # none, if segments' names have no side
    columns: ClassVar[tuple[str, ...]] = ()  # of a table of cases, those that its training reads
    no_label_map: ClassVar[str | None] = None  # why its masks are no label map on the scan's grid, as nnU-Net's are

    def __init__(self, task: Task) -> None:
        self.task, self.structures = task, task.structures

    @abstractmethod
    def predict(self, scan: Scan, options: Options) -> Prediction: ...

    def with_findings(self, scan: Scan, mask: Segmentation, options: Options) -> Segmentation:
        """Give a proposal that was stored without the model's findings those that `predict` gives."""
        return mask

    def read_scan(self, files: CaseFiles) -> Scan:
        if (scan := files.scan(self.task).exam[0]).gaps:
            raise RefusedInput("Slices are missing from the scan, and what is interpolated there cannot be labelled.")
        self.grid(scan)  # refuses a scan of another modality
        return replace(scan, modality=scan.modality or self.task.modality)

    def grid(self, scan: Scan) -> Grid:
        return self.task.loader.mask_grid(scan)

    def header_cells(self, scan: Scan) -> dict[str, str]:
        """What a copy of the scan without its header would lose, as cells of a table."""
        return {}

    def canvas(self, scan: Scan, proposal: Segmentation | None, options: Options) -> Volume | None:
        """The image to draw on, if that is not the scan."""
        return None

    def names(self, side: Side | None = None) -> list[str]:
        """The segments that a case of that side may have."""
        sided = [f"{name}_{named}" for named in self.sides if side in (None, named) for name in self.structures]
        return sided or list(self.structures)

    def checked_mask(self, mask: Segmentation, scan: Scan, side: Side | None) -> Segmentation:
        """The task's structures in a user's mask, under the project's names."""
        mask = mask.only([name for name, segment in mask.segments.items() if segment.mask.size])
        if not (mask := self.with_sides(mask, scan, side).only(self.names())).segments:
            raise RefusedInput(f"The mask holds no {' or '.join(self.structures)} within the scan.")
        return mask

    def with_sides(self, mask: Segmentation, scan: Scan, side: Side | None) -> Segmentation:
        return checked_shapes(mask, side) if self.sides else mask

    def checked_landmarks(self, landmarks: Landmarks | Path | str, scan: Scan) -> Landmarks:
        raise RefusedInput("Only a project of radiographs has landmarks.")

    def landmarks_in(self, case: Case, scan: Scan) -> Landmarks:
        return {}

    def disturbed(self, scan: Scan) -> Scan:
        """The scan with a change that should move no voxel of the answer: as if the patient had lain a little askew."""
        from scipy.spatial.transform import Rotation

        rotation = np.eye(4)
        rotation[:3, :3] = Rotation.from_rotvec(np.full(3, _TILT / 3**0.5)).as_matrix()
        return replace(scan, volume=Volume(scan.volume.array, rotation @ scan.volume.affine))

    def shipped_score(self, predict: Callable[[Scan], Prediction]) -> float:
        """A model's score on the shipped case, up to 1: here its mean Dice."""
        scan = self.read_scan(CaseFiles(DEMO / self.shipped_case[0]))
        truth = self.task.loader.read_mask(DEMO / self.shipped_case[1], scan).only(self.names())
        return fmean(dice_of(predict(scan).segmentation, truth).values())


class CtLabelling(Labelling):
    def with_sides(self, mask: Segmentation, scan: Scan, side: Side | None) -> Segmentation:
        """Sides are told from the scapulae: the mask's, which must fit their names and the scan, or the model's."""
        from shoulderkit.pipelines.bones.predict import find_bones

        if any(name.startswith("scapula") for name in mask.segments):
            return checked_bones(scan, mask, side)
        require_on_bone(scan, mask)
        scapulae = {}
        if not all(name.endswith(SIDES) for name in mask.segments):
            with suppress(RefusedInput):
                bones = find_bones(scan, Options()).segmentation
                scapulae = dict(bones.only([f"scapula_{named}" for named in SIDES]).segments)
        sided = name_sides(Segmentation(mask.grid, {**mask.segments, **scapulae}), side)
        return sided.only(sided.segments.keys() - scapulae.keys())


def dice_of(predicted: Segmentation, reference: Segmentation) -> dict[str, float]:
    """For each segment of the reference."""
    return {
        name: round(overlap(predicted.segments.get(name), segment)["dice"] or 0, 4)
        for name, segment in reference.segments.items()
    }
