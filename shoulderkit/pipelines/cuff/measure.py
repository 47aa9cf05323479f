"""The cuff's volumes, fat and Y-view signs, with their checks and pictures."""

import itertools
from collections.abc import Mapping
from pathlib import Path

from shoulderkit.anatomy import thresholds as limit
from shoulderkit.anatomy.vectors import Frame, Unmeasurable
from shoulderkit.imaging.scan import Scan
from shoulderkit.imaging.segmentation import Segmentation
from shoulderkit.pipelines.cuff import figures
from shoulderkit.pipelines.cuff.definitions import GOUTALLIER, GRADES, MUSCLE_FLAGS, NUMBERS, TANGENT_BORDERLINE
from shoulderkit.pipelines.cuff.goutallier import AUTOMATIC, Grades, parse_grades
from shoulderkit.pipelines.cuff.volumes import is_mostly_out_of_view, lateral_millilitres, lateral_plane
from shoulderkit.pipelines.cuff.y_view import Fossa, YView, area_of, find_y_view, points_of
from shoulderkit.pipelines.muscles.fat import fat_percent
from shoulderkit.pipelines.muscles.figures import fat_overlay
from shoulderkit.pipelines.muscles.measure import MuscledShoulder, outline_shoulders
from shoulderkit.pipelines.muscles.measured import MeasuredMuscle
from shoulderkit.pipelines.muscles.reference import Reference
from shoulderkit.pipelines.options import Options
from shoulderkit.pipelines.prediction import Prediction
from shoulderkit.pipelines.runner import pipeline
from shoulderkit.progress import Progress, portion, silent
from shoulderkit.result import Grade, Result
from shoulderkit.structures import CUFF, split_name

_OF_FOSSA = ("occupation_ratio", "fossa_area", "tangent_height", "tangent_sign")
_OF_SECTION = ("area", "y_view_fat", "goutallier")


@pipeline
def cuff_scan(
    scan: Scan,
    mask: Segmentation | Prediction | None = None,
    options: Options | None = None,
    progress: Progress = silent,
    age: float | str | None = None,
    sex: str | None = None,
    reference: Path | str | None = None,
    goutallier: Grades | None = None,
    complete: bool | None = None,
) -> Result:
    """Measure the cuff muscles of `mask`, which lies on the scan's grid, or else predicted ones.

    With `complete`, the muscles that the mask lacks are predicted from its bones; by default, if it holds none of them.
    `goutallier` holds the user's own grades by segment, such as `{"supraspinatus_right": "3-4"}`.
    `options.model` is a model of bones or of muscles, and the other is the shipped one.
    """
    cohort, manual = Reference.for_patient(reference, age, sex), parse_grades(goutallier)
    if complete is None:
        complete = isinstance(mask, Segmentation) and all(split_name(name)[0] not in CUFF for name in mask.segments)
    result, shoulders = outline_shoulders("cuff", scan, mask, options or Options(), portion(progress, 0, 0.9), complete)
    for shoulder in shoulders:
        _measure(shoulder, cohort)
    for shoulder, other in itertools.permutations(shoulders, 2):
        _compare_sides(shoulder, other)
    _set_grades(result, manual)
    for shoulder in shoulders:
        shoulder.finish()
    progress(1, "Measuring the cuff")
    return result


def _measure(shoulder: MuscledShoulder, cohort: Reference) -> None:
    result, muscles = shoulder.result, shoulder.muscles.values()
    for muscle in muscles:
        _whole_muscle(shoulder, muscle)
    shoulder.findings.flags += shoulder.flags()
    for absent in [name for name in CUFF if name not in shoulder.muscles]:
        names = [name for name in (*NUMBERS, *GRADES) if name.startswith(absent) and "other_side" not in name]
        shoulder.findings.missing |= dict.fromkeys(names, f"no {absent} was outlined")
    plane = view = fossa = None
    with shoulder.measuring(*(f"{name}_lateral_volume" for name in shoulder.muscles)):
        plane = _lateral_volumes(shoulder)
    with shoulder.measuring(*_OF_FOSSA, *(f"{name}_{kind}" for name in shoulder.muscles for kind in _OF_SECTION)):
        view = _y_view(shoulder)
        fossa = view.fossa(shoulder.mask(shoulder.scapula.name), shoulder.scapula.geometry().scapula)
        _occupation(shoulder, view, fossa)
    for balance, volume in (("cuff_balance", "volume"), ("cuff_lateral_balance", "lateral_volume")):
        with shoulder.measuring(balance):
            back, front = (_whole(shoulder, name, volume) for name in ("infraspinatus", "subscapularis"))
            shoulder.put(balance, back / front)
    for name, muscle in shoulder.muscles.items():
        with shoulder.measuring(*(normed := (f"{name}_normalized_volume", f"{name}_volume_percentile"))):
            shoulder.normalise(f"{name}_lateral_volume" if muscle.is_cut_off else f"{name}_volume", cohort, *normed)
    result.overlays[shoulder.side] = [fat_overlay(muscle, shoulder.lean(muscle)) for muscle in muscles]
    result.constructions[shoulder.side] = figures.constructions(shoulder, view, fossa, plane)


def _whole_muscle(shoulder: MuscledShoulder, muscle: MeasuredMuscle) -> None:
    name, is_sliver = muscle.structure, is_mostly_out_of_view(muscle, shoulder.scapula)
    shoulder.findings.flags += muscle.flags(MUSCLE_FLAGS[name], is_sliver)
    shoulder.put_volume_and_fat(
        muscle, is_sliver, f"{name}_volume", f"{name}_fatty_infiltration", f"{name}_lean_volume"
    )
    shoulder.put(f"{name}_mean_density", muscle.histogram.mean())
    with shoulder.measuring(f"{name}_scapula_ratio", f"{name}_lean_scapula_ratio"):
        muscle.require_whole()
        scapula = shoulder.scapula.whole_millilitres()
        shoulder.put(f"{name}_scapula_ratio", muscle.millilitres / scapula)
        shoulder.put(f"{name}_lean_scapula_ratio", shoulder.value(f"{name}_lean_volume") / scapula)


def _whole(shoulder: MuscledShoulder, name: str, volume: str) -> float:
    """A muscle's `volume` or `lateral_volume`, to set against another."""
    millilitres = shoulder.value(f"{name}_{volume}")
    if volume == "volume":
        shoulder.muscles[name].require_whole()
    if not millilitres:
        raise Unmeasurable(f"the {name} does not reach the lateral scapula")
    return millilitres


def _lateral_volumes(shoulder: MuscledShoulder) -> Frame:
    plane = lateral_plane(shoulder.scapula.fit())
    for muscle in shoulder.muscles.values():
        with shoulder.measuring(name := f"{muscle.structure}_lateral_volume"):
            shoulder.put(name, lateral_millilitres(muscle, plane))
    return plane


def _y_view(shoulder: MuscledShoulder) -> YView:
    """With each muscle's area, fat and grade on it."""
    scapula = shoulder.scapula
    try:
        geometry = scapula.geometry()
    except Unmeasurable as reason:
        raise Unmeasurable(f"the level of the Y view cannot be found, since {reason}") from reason
    view = scapula.recall("Y view", lambda: find_y_view(shoulder.mask(scapula.name), geometry, scapula.fit().frame))
    for muscle in shoulder.muscles.values():
        _section(shoulder, view, muscle)
    return view


def _section(shoulder: MuscledShoulder, view: YView, muscle: MeasuredMuscle) -> None:
    """A section that is cut off has no area, but its fat stands unless most of the muscle is out of view."""
    name = muscle.structure
    area, fat, grade = (f"{name}_{kind}" for kind in _OF_SECTION)
    with shoulder.measuring(area):
        if muscle.is_cut_off and view.is_near(muscle.cut.points):
            raise Unmeasurable(f"the {name} is cut off at the level of the Y view")
        shoulder.put(area, area_of(view.section(shoulder.mask(muscle.name))))
    with shoulder.measuring(fat, grade):
        if area in shoulder.findings.missing and shoulder.findings.has_flag(MUSCLE_FLAGS[name].sliver):
            raise Unmeasurable(shoulder.findings.missing[area])
        density = muscle.require_densities().mean_of(view.slab_shares(muscle.voxels.cell_centres()))
        shoulder.put(fat, float(fat_percent(density, shoulder.lean(muscle))))
        shoulder.findings.grades[grade] = Grade(GOUTALLIER[shoulder.value(fat) >= limit.GOUTALLIER_FAT], "density")


def _occupation(shoulder: MuscledShoulder, view: YView, fossa: Fossa) -> None:
    shoulder.put("fossa_area", fossa.area)
    shoulder.put("occupation_ratio", shoulder.value("supraspinatus_area") / fossa.area)
    heights = fossa.heights(points_of(view.section(shoulder.mask(f"supraspinatus_{shoulder.side}")) >= 0.5))
    shoulder.findings.grades["tangent_sign"] = Grade("negative" if (heights > 0).any() else "positive", "geometry")
    if not len(heights):
        raise Unmeasurable("the supraspinatus does not reach the Y view")
    shoulder.put("tangent_height", heights.max())
    if abs(heights.max()) < max(limit.TANGENT_MARGIN_MM, shoulder.scapula.geometry().slice_mm / 2):
        shoulder.findings.flags.append(TANGENT_BORDERLINE())


def _compare_sides(shoulder: MuscledShoulder, other: MuscledShoulder) -> None:
    for name in CUFF:
        volume, fat = f"{name}_volume_against_other_side", f"{name}_fat_against_other_side"
        with shoulder.measuring(volume):
            is_cut_off = any(side.findings.has_flag(MUSCLE_FLAGS[name].cut_off) for side in (shoulder, other))
            here, there = (
                _whole(side, name, "lateral_volume" if is_cut_off else "volume") for side in (shoulder, other)
            )
            shoulder.put(volume, 100 * (here / there - 1))
        with shoulder.measuring(fat):
            if any(side.findings.has_flag(MUSCLE_FLAGS[name].sliver) for side in (shoulder, other)):
                raise Unmeasurable(f"too little of one {name} is in view")
            here, there = (side.value(f"{name}_fatty_infiltration") for side in (shoulder, other))
            shoulder.put(fat, here - there)


def _set_grades(result: Result, manual: Mapping[str, str]) -> None:
    """The user's stand even where there is no estimate."""
    for segment, grade in manual.items():
        muscle, side = split_name(segment)
        if grade == AUTOMATIC:
            continue
        if side not in result.shoulders:
            result.notes.append(
                f"The Goutallier grade given for the {side} {muscle} was not used: that side was not measured."
            )
            continue
        result.shoulders[side].grades[f"{muscle}_goutallier"] = Grade(grade, "manual")
        result.shoulders[side].missing.pop(f"{muscle}_goutallier", None)
