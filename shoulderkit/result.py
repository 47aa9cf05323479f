"""What a pipeline returns: the one result that every interface writes or shows."""

from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

import numpy as np

from shoulderkit import __version__
from shoulderkit.flags import Flag, FlagType
from shoulderkit.imaging.images import to_simpleitk
from shoulderkit.imaging.scan import Scan
from shoulderkit.imaging.segmentation import Segmentation
from shoulderkit.imaging.surface import Surface
from shoulderkit.imaging.volume import Volume
from shoulderkit.structures import Colour

if TYPE_CHECKING:
    import nibabel
    import SimpleITK

FORMAT = 1
SIMULATION, LABELS = "simulated disease only", "labelled cases"
_OPTIONAL_KEYS = ("probabilities", "learnt_from", "features")


@dataclass(frozen=True)
class Measurement:
    value: float
    unit: str


@dataclass(frozen=True)
class Grade:
    value: str
    source: str


@dataclass
class Shoulder:
    measurements: dict[str, Measurement] = field(default_factory=dict)
    grades: dict[str, Grade] = field(default_factory=dict)
    landmarks: dict[str, list[float]] = field(default_factory=dict)
    missing: dict[str, str] = field(default_factory=dict)  # what could not be measured, and why
    flags: list[Flag] = field(default_factory=list)
    manual: list[str] = field(default_factory=list)  # the landmarks that a user placed
    probabilities: dict[str, dict[str, float]] = field(default_factory=dict)  # a network's, by grade and class
    learnt_from: dict[str, str] = field(default_factory=dict)  # for each of those grades: SIMULATION or LABELS
    features: dict[str, float] = field(default_factory=dict)  # radiomics, by IBSI's tags

    @property
    def warnings(self) -> list[Flag]:
        """The flags to show above the numbers. A routine one stands only beside those that it bears on."""
        return [flag for flag in self.flags if not flag.type.routine]

    def has_flag(self, *types: FlagType) -> bool:
        return any(flag.type in types for flag in self.flags)

    def flags_on(self, name: str) -> list[Flag]:
        """Those that bear on one measurement or grade."""
        return [flag for flag in self.flags if flag.type.affects(name)]

    def withhold(self, names: Iterable[str], reason: str) -> None:
        """Make those of the measurements absent that were given."""
        for name in list(names):
            if self.measurements.pop(name, None):
                self.missing[name] = reason

    def to_json(self) -> dict[str, Any]:
        content = asdict(replace(self, flags=[]))
        content |= {"flags": list(map(str, self.flags)), "flag_codes": [flag.code for flag in self.flags]}
        for name, value in (*content["measurements"].items(), *content["grades"].items()):
            value["flags"] = list(dict.fromkeys(flag.code for flag in self.flags_on(name)))
        return {key: value for key, value in content.items() if value or key not in _OPTIONAL_KEYS}

    def shown(self) -> "Shoulder":
        """Without the morphology rule's implant, which is a baseline for benchmarks and no advice for a patient."""
        grades = {name: grade for name, grade in self.grades.items() if grade.source != "rule"}
        missing = {name: reason for name, reason in self.missing.items() if name != "implant"}
        return replace(self, grades=grades, missing=missing)


@dataclass(frozen=True)
class Scale:
    """Colours spread evenly from `low` to `high`."""

    low: float
    high: float
    unit: str
    colours: tuple[Colour, ...]

    @property
    def ticks(self) -> list[str]:
        """The value at each colour, with the unit after the last."""
        *others, last = (f"{value:.3g}" if abs(value) < 100 else f"{value:.0f}" for value in self._stops)
        return [*others, f"{last} {self.unit}"]

    @property
    def _stops(self) -> np.ndarray:
        return np.linspace(self.low, self.high, len(self.colours))

    def paint(self, values: np.ndarray) -> np.ndarray:
        return np.column_stack([np.interp(values, self._stops, channel) for channel in np.transpose(self.colours)])


@dataclass(frozen=True, eq=False)
class Line:
    """Through LPS points; one point is a dot."""

    label: str
    points: np.ndarray
    colour: Colour
    dashed: bool = False


@dataclass(frozen=True, eq=False)
class Patch:
    """A plane, a sphere or part of a bone: in one colour, or with a value at each vertex and their scale."""

    label: str
    surface: Surface
    colour: Colour
    opacity: float = 1.0
    values: np.ndarray | None = None
    scale: Scale | None = None


@dataclass(frozen=True, eq=False)
class Construction:
    """The picture behind some numbers, which can be drawn without knowing any anatomy."""

    title: str
    explains: tuple[str, ...]  # names of measurements
    bones: tuple[str, ...]  # the keys of `Result.surfaces` to show with it
    centre: np.ndarray  # the best view looks `along` at `centre`, and is `width` millimetres across
    along: np.ndarray
    up: np.ndarray
    width: float
    lines: tuple[Line, ...] = ()
    patches: tuple[Patch, ...] = ()
    section: bool = False  # best seen on a slice through `centre`, where there is a scan

    @property
    def scales(self) -> list[Scale]:
        return list(dict.fromkeys(patch.scale for patch in self.patches if patch.scale))


@dataclass(frozen=True, eq=False)
class Curve:
    """A chart of one line."""

    caption: str
    x_label: str
    y_label: str
    x: np.ndarray
    y: np.ndarray
    colour: Colour
    band: tuple[float, float] | None = None  # a range of x to shade


@dataclass(frozen=True, eq=False)
class Overlay:
    """A tint over the slices: `shares` runs from 0, which is clear, to 100."""

    label: str
    segment: str  # that it lies in
    shares: Volume
    colour: Colour


@dataclass
class Result:
    """What a task gives.

    `shoulders["right"]` has the `measurements`, `grades`, `landmarks`, `missing` and `flags`.
    `segmentation.full("scapula_right")` is one segment as an array on the scan's grid. `constructions` holds each
    picture as lines and patches in LPS, with a direction to view them from.
    """

    task: str
    shoulders: dict[str, Shoulder]
    models: dict[str, dict[str, str]] = field(default_factory=dict)
    case: str | None = None
    notes: list[str] = field(default_factory=list)  # about the run, not about one shoulder
    scan: Scan | None = None
    segmentation: Segmentation | None = None
    surfaces: dict[str, Surface] = field(default_factory=dict)
    uncertain: list[np.ndarray] = field(default_factory=list)  # LPS points to check, least certain first
    constructions: dict[str, dict[str, Construction]] = field(default_factory=dict)  # by side, then by a fixed name
    curves: dict[str, list[Curve]] = field(default_factory=dict)  # by side
    overlays: dict[str, list[Overlay]] = field(default_factory=dict)  # by side
    resolved: Volume | None = None  # an MRI as a network sharpened it, on the segmentation's grid: synthetic
    manual_files: list[str] = field(default_factory=list)  # those of its further files that hold a person's work

    def __repr__(self) -> str:
        return _notebook().summary_line(self)

    def _repr_html_(self) -> str:
        return _notebook().html(self)

    def rows(self) -> list[dict[str, Any]]:
        """One for each shoulder, as in a batch's results.csv: `pandas.DataFrame(result.rows())`."""
        return _notebook().rows(self)

    def long_rows(self) -> list[dict[str, Any]]:
        """One for each value, with its unit, status and flags, as in a batch's results_long.csv."""
        return _notebook().long_rows(self)

    def to_nibabel(self, segment: str | None = None) -> "nibabel.Nifti1Image":
        """The masks as a label map, or one of them, such as `humerus_right`, as 0 and 1.

        Both sides share a label. From an MRI, the voxels are those of the synthetic volume.
        """
        from shoulderkit.imaging.nifti import to_nibabel

        return to_nibabel(_notebook().mask_volume(self, segment))

    def to_simpleitk(self, segment: str | None = None) -> "SimpleITK.Image":
        """As `to_nibabel`."""
        return to_simpleitk(_notebook().mask_volume(self, segment))

    def methods(self) -> str:
        """A paragraph for a paper, with the versions and what to cite."""
        return _notebook().methods_of(self)

    def further_files(self) -> dict[str, Callable[[Path], object]]:
        """By name, what writes each file that the task adds to the output folder."""
        return {}

    def to_json(self) -> dict[str, Any]:
        """The content of result.json."""
        content: dict[str, Any] = {"format": FORMAT, "task": self.task, "software": __version__, "models": self.models}
        if self.case is not None:
            content["case"] = self.case
        if self.manual_files:
            content["manual_files"] = self.manual_files
        if self.scan is not None:
            grid = self.scan.volume.grid
            content["scan"] = {
                "series": self.scan.series_number,
                "size": list(grid.shape[::-1]),
                "spacing": np.round(grid.spacing[::-1], 3).tolist(),
                "simulated": self.scan.simulated,
                "fingerprint": self.scan.fingerprint,
                "kilovolts": self.scan.kilovolts,
            }
        if self.segmentation is not None:
            content["segments"] = {
                name: {"origin": segment.origin, "source": segment.provenance.source}
                for name, segment in self.segmentation.segments.items()
            }
        shoulders = {side: shoulder.to_json() for side, shoulder in self.shoulders.items()}
        return {**content, "notes": self.notes, "shoulders": shoulders}


def _notebook() -> Any:
    """Found on use, since it needs the tasks and their pictures, which need this module."""
    return resolve_name("shoulderkit.commands.notebook")
