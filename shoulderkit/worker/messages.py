"""What passes between the viewer and the worker, besides a `Result`. Coordinates are the scene's world, in LPS."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from shoulderkit.imaging.radiograph import Radiograph, calibrated
from shoulderkit.imaging.scan import Scan
from shoulderkit.imaging.segmentation import Segmentation
from shoulderkit.imaging.volume import Grid, Volume, bounding_box
from shoulderkit.structures import split_name
from shoulderkit.studies.annotate.records import Taken, Version


@dataclass(frozen=True, eq=False)
class ScanFile:
    """A scan whose voxels lie raw in the scratch folder, so that they cross once for many jobs."""

    path: Path
    dtype: np.dtype
    grid: Grid
    facts: dict[str, Any]  # the fields of `Scan` other than its volume
    pixel_mm: float | None = None  # of a radiograph, where the user has given it
    other_series: tuple["ScanFile", ...] = ()  # of an MRI exam; their voxels follow in the same file
    offset: int = 0  # in bytes

    @property
    def end(self) -> int:
        return self.offset + int(np.prod(self.grid.shape)) * self.dtype.itemsize

    def followed_by(self, dtype: np.dtype, grid: Grid, facts: dict[str, Any]) -> "ScanFile":
        other = ScanFile(self.path, dtype, grid, facts, offset=(self, *self.other_series)[-1].end)
        return replace(self, other_series=(*self.other_series, other))

    def scan(self, array: np.ndarray) -> Scan:
        volume, facts = Volume(array, self.grid.affine), self.facts
        if "calibration" not in facts:
            return Scan(volume, **facts)
        return calibrated(Radiograph(volume, **facts), self.pixel_mm)


@dataclass(frozen=True, eq=False)
class Drawn:
    """A segment as Slicer stores it: the voxels of `layer` that hold `value`. Segments may share a layer."""

    name: str
    layer: Volume
    value: int
    provenance: str = ""  # the value of its tag

    def cropped(self) -> Volume:
        """Its own voxels, as booleans."""
        mask = self.layer.array == self.value
        return Volume(mask, self.layer.affine)[bounding_box(mask)]


def is_among(name: str, structures: Collection[str], side: str | None) -> bool:
    """A segment without a side may be of either."""
    structure, segment_side = split_name(name)
    return structure in structures and (side is None or segment_side in (side, None))


ManualInputs = dict[str, dict[str, Any]]
"""By task and side, as "stage.right": the user's `points`, by name, and `walch` type; or else their `choices`."""


@dataclass(frozen=True, eq=False)
class OtherScan:
    """A CT to compare with."""

    scan: ScanFile
    drawn: list[Drawn]


@dataclass(frozen=True)
class SeriesEntry:
    """A line of the chooser. Patient, study and description are for the screen, and date for a named report."""

    patient: str = field(repr=False)
    study: str = field(repr=False)
    description: str = field(repr=False)
    number: int | None
    detail: str
    best: bool
    handle: bytes = field(repr=False)  # what `open_series` takes; empty for a series that cannot be used
    date: str = field(default="", repr=False)
    study_uid: str = field(default="", repr=False)


@dataclass(frozen=True, eq=False)
class Measured:
    """One task on one scan: the file of its result, or why it has none."""

    task: str
    result: Path | None = None
    scan: ScanFile | None = None
    refusal: str = ""
    date: str = field(default="", repr=False)


@dataclass(frozen=True, eq=False)
class ReportContent:
    parts: list[Measured]
    case: str | None = None
    patient: str = field(default="", repr=False)  # only where the user asked for it; the dates go with it


@dataclass(frozen=True, eq=False)
class OpenCase:
    """A case of a labelling project."""

    taken: Taken
    version: Version | None
    scan: ScanFile
    mask: Segmentation | None
    original: Segmentation | None  # the model's proposal
    names: list[str]  # of the segments that it may have
    resolved: Volume | None = None  # what an MRI's masks lie on


@dataclass(frozen=True)
class Autosave:
    folder: Path
    time: float
