"""What every task on muscles does first: outline them, match them to shoulders, and look for contrast."""

from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from shoulderkit.anatomy import thresholds as limit
from shoulderkit.anatomy.vectors import Unmeasurable
from shoulderkit.errors import RefusedInput
from shoulderkit.flags import Flag
from shoulderkit.imaging.scan import Scan
from shoulderkit.imaging.segmentation import Segmentation
from shoulderkit.imaging.volume import Volume
from shoulderkit.pipelines import TASKS
from shoulderkit.pipelines.bones import checks as quality
from shoulderkit.pipelines.bones.definitions import METAL
from shoulderkit.pipelines.muscles.contrast import Surroundings, surroundings
from shoulderkit.pipelines.muscles.definitions import CONTRAST, CONTRAST_UNKNOWN
from shoulderkit.pipelines.muscles.fat import fat_percent
from shoulderkit.pipelines.muscles.given import given_muscles
from shoulderkit.pipelines.muscles.measured import MeasuredMuscle
from shoulderkit.pipelines.muscles.memory import Memory
from shoulderkit.pipelines.muscles.predict import with_muscles
from shoulderkit.pipelines.muscles.reference import Reference
from shoulderkit.pipelines.muscles.scapula import Scapula
from shoulderkit.pipelines.options import Options
from shoulderkit.pipelines.prediction import Prediction
from shoulderkit.pipelines.surfaces import segment_surface
from shoulderkit.progress import Progress
from shoulderkit.result import Measurement, Result, Shoulder
from shoulderkit.structures import BONES, SIDES, Side, is_kind


@dataclass(frozen=True, eq=False)
class Joint:
    """What the bones tell of one shoulder."""

    centre: np.ndarray | None
    has_metal: bool
    around: Surroundings | None

    @classmethod
    def of(cls, scan: Scan, segmentation: Segmentation, side: str) -> "Joint":
        centre = quality.joint_centre(segmentation, side)
        has_metal = any(flag.type is METAL for flag in quality.metal(scan, segmentation, side, centre))
        if centre is None or has_metal:  # its streaks look like vessels
            return cls(centre, has_metal, None)
        bones = [segmentation.volume(name) for name in segmentation.segments if is_kind(name, "bone")]
        return cls(centre, has_metal, surroundings(scan.volume, bones, centre, side))


@dataclass(frozen=True, eq=False)
class MuscledShoulder:
    """One side of a result in the making."""

    result: Result
    side: Side
    muscles: Mapping[str, MeasuredMuscle]  # by structure
    joint: Joint
    scapula: Scapula
    is_enhanced: bool

    @property
    def findings(self) -> Shoulder:
        return self.result.shoulders[self.side]

    @property
    def bones(self) -> tuple[str, ...]:
        """Their names among the result's surfaces."""
        return tuple(name for bone in BONES if (name := f"{bone}_{self.side}") in self.result.surfaces)

    def mask(self, name: str) -> Volume:
        assert self.result.segmentation
        return self.result.segmentation.padded(name)

    def lean(self, muscle: MeasuredMuscle) -> float:
        """The density of that muscle without fat. No mixture with fat is denser, so each peak is a lower bound."""
        around = self.joint.around
        others = min(around.muscle_hu, limit.ENHANCED_MUSCLE_HU) if around and self.is_enhanced else 0
        return max(limit.LEAN_HU, muscle.voxels.peak, others)

    def flags(self) -> list[Flag]:
        """Those that are not of one muscle."""
        conditions = {
            METAL: self.joint.has_metal,
            CONTRAST: self.is_enhanced,
            CONTRAST_UNKNOWN: self.joint.around is None and not self.is_enhanced,
        }
        return [flag() for flag, holds in conditions.items() if holds]

    def put(self, name: str, value: float) -> None:
        unit = TASKS[self.result.task].vocabulary.numbers[name].unit
        self.findings.measurements[name] = Measurement(round(float(value), 2 if unit else 4), unit)

    def value(self, name: str) -> float:
        """Of a number that was put. One that is absent raises `Unmeasurable`, with its reason."""
        if name not in self.findings.measurements:
            raise Unmeasurable(self.findings.missing[name])
        return self.findings.measurements[name].value

    @contextmanager
    def measuring(self, *names: str) -> Iterator[None]:
        """If the block raises `Unmeasurable`, those numbers and grades that it did not give are absent."""
        try:
            yield
        except Unmeasurable as reason:
            absent = [name for name in names if name not in {*self.findings.measurements, *self.findings.grades}]
            self.findings.missing |= dict.fromkeys(absent, str(reason))

    def put_volume_and_fat(self, muscle: MeasuredMuscle, is_sliver: bool, volume: str, fat: str, lean: str) -> None:
        """Under those three names."""
        if is_sliver:
            self.findings.missing[volume] = f"too little of the {muscle.structure} is in view"
        else:
            self.put(volume, muscle.millilitres)
        with self.measuring(fat, lean):
            self.put(fat, float(fat_percent(muscle.require_densities().mean, self.lean(muscle))))
            self.put(lean, self.value(volume) * (1 - self.value(fat) / 100))

    def normalise(self, volume: str, cohort: Reference, ratio: str, percentile: str) -> None:
        """Compare the number named `volume` with the cohort's, under the other two names."""
        millilitres, norm = self.value(volume), cohort.norm(volume)
        self.put(ratio, millilitres / norm.mean)
        self.put(percentile, norm.percentile(millilitres))
        if norm.description not in self.result.notes:
            self.result.notes.append(norm.description)

    def finish(self) -> None:
        """Add the landmarks, and put the numbers in the order of the task's table."""
        findings, words = self.findings, TASKS[self.result.task].vocabulary
        measured, graded = findings.measurements, findings.grades
        findings.measurements = {name: measured[name] for name in words.numbers if name in measured}
        findings.grades = {name: graded[name] for name in words.grades if name in graded}
        for structure, muscle in self.muscles.items():
            findings.landmarks[f"{structure}_center"] = muscle.centre.round(2).tolist()
        if self.joint.centre is not None:
            findings.landmarks["joint_center"] = self.joint.centre.round(2).tolist()


def outline_shoulders(
    task: str, scan: Scan, mask: Segmentation | Prediction | None, options: Options, progress: Progress, complete: bool
) -> tuple[Result, list[MuscledShoulder]]:
    """A result without numbers, and each of its shoulders.

    With `complete`, or with a `Prediction` for `mask`, the task's muscles that it lacks are predicted from its bones.
    """
    memory, structures = Memory(scan), TASKS[task].structures
    if isinstance(mask, Segmentation) and not complete:
        outlines = given_muscles(scan, mask, structures, options, progress)
    else:
        outlines = with_muscles(scan, mask, structures, options, progress)
    segmentation = outlines.segmentation
    sides, notes = _sides(task, segmentation, options.side)
    progress(1, f"Measuring the {task}")
    notes = [*filter(None, [scan.choice]), *outlines.notes, *notes]
    result = Result(task, {side: Shoulder() for side in sides}, {}, options.case, notes, scan, segmentation)
    result.uncertain = outlines.uncertain
    return result, _shoulders(result, sides, memory)


def _sides(task: str, segmentation: Segmentation, asked: Side | None) -> tuple[list[Side], list[str]]:
    """Those to measure, and a note on any other whose scapula is in view."""
    structures = TASKS[task].structures
    present = [side for side in SIDES if _held(segmentation, structures, side)]
    if not present:
        raise RefusedInput(f"No {task} was found beside the bones; the scan may not reach it.")
    if asked and asked not in present:
        raise RefusedInput(f"There is no {asked} {task}: the one in the mask lies on the {present[0]} side.")
    bare = [side for side in SIDES if not asked and side not in present and f"scapula_{side}" in segmentation.segments]
    return [asked] if asked else present, [f"No {side} {task} was outlined." for side in bare]


def _held(segmentation: Segmentation, structures: tuple[str, ...], side: str) -> list[str]:
    return [name for structure in structures if (name := f"{structure}_{side}") in segmentation.segments]


def _shoulders(result: Result, sides: list[Side], memory: Memory) -> list[MuscledShoulder]:
    scan, segmentation = result.scan, result.segmentation
    assert scan and segmentation
    bones = [name for side in sides for name in _held(segmentation, BONES, side)]
    names = [name for side in sides for name in _held(segmentation, TASKS[result.task].structures, side)]
    solids = [name for name in segmentation.segments if not is_kind(name, "muscle")]

    def joint_of(side: Side) -> Joint:
        return memory.recall(side, segmentation, solids, lambda: Joint.of(scan, segmentation, side))

    def muscle_of(name: str) -> MeasuredMuscle:
        return memory.recall(name, segmentation, [name], lambda: MeasuredMuscle.of(scan, segmentation, name))

    with ThreadPoolExecutor() as pool:
        meshes = pool.map(lambda name: segment_surface(segmentation, name), bones)
        joints, muscles = pool.map(joint_of, sides), list(pool.map(muscle_of, names))
    result.surfaces = dict(zip(bones, meshes, strict=True)) | {muscle.name: muscle.surface for muscle in muscles}
    parts = {
        side: ({muscle.structure: muscle for muscle in muscles if muscle.name.endswith(side)}, joint)
        for side, joint in zip(sides, joints, strict=True)
    }
    is_enhanced = any(_shows_contrast(*of_side) for of_side in parts.values())  # it reaches both arms
    return [
        MuscledShoulder(result, side, *of_side, Scapula(result, side, memory), is_enhanced)
        for side, of_side in parts.items()
    ]


def _shows_contrast(muscles: Mapping[str, MeasuredMuscle], joint: Joint) -> bool:
    """One muscle alone can read dense, where it lies between bones."""
    peak = np.median([muscle.voxels.peak for muscle in muscles.values()])
    return bool(peak > limit.ENHANCED_MUSCLE_HU) or (joint.around is not None and joint.around.enhanced)
