"""An assembly's numbers and grades, the reason for each that is absent, and the rules that it breaks."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np

from shoulderkit.anatomy.vectors import Unmeasurable, lengths
from shoulderkit.flags import Flag
from shoulderkit.pipelines.plan import definitions as words
from shoulderkit.pipelines.plan import offsets
from shoulderkit.pipelines.plan.assembly import Assembly
from shoulderkit.pipelines.plan.parts import GLENOID_ROLES, HUMERAL_ROLES
from shoulderkit.pipelines.plan.reasons import required
from shoulderkit.pipelines.plan.rules import RULES
from shoulderkit.pipelines.plan.site import tilts
from shoulderkit.result import Grade, Measurement, Shoulder

Measures = dict[str, Callable[[], float | np.ndarray]]
_NEEDS_CT = "it needs the CT, and there is only a mask"
_PROTRUSION_MM = 0.5
_BURIED_MM = 1.0


def describe(assembly: Assembly, with_motion: bool = True) -> Shoulder:
    shoulder, measures = Shoulder(), _glenoid(assembly) | _fixation(assembly) | _humerus(assembly) | _offsets(assembly)
    for name, measure in (measures | (_motion(assembly) if with_motion else {})).items():
        try:
            shoulder.measurements[name] = Measurement(round(float(measure()), 2) + 0.0, words.NUMBERS[name].unit)
        except Unmeasurable as reason:
            shoulder.missing[name] = str(reason)
    _grade(assembly, shoulder)
    shoulder.flags = [*broken_rules(assembly, shoulder), *_caveats(assembly, shoulder)]
    if wire := assembly.guide_wire:
        ends = {"guide_wire_entry": wire.start, "guide_wire_exit": wire.at(wire.length)}
        shoulder.landmarks = {name: assembly.site.frame.world(end).round(2).tolist() for name, end in ends.items()}
    return shoulder


def combine(native: Shoulder, plans: Mapping[str, Shoulder], prefixed: bool) -> Shoulder:
    """A shoulder's own findings with those of its plans, by kind. `prefixed` starts each name with its kind."""
    whole = replace(
        native, flags=list(dict.fromkeys(flag for part in (native, *plans.values()) for flag in part.flags))
    )
    for part in ("measurements", "grades", "missing", "landmarks"):
        named = {
            f"{implant}_{name}" if prefixed else name: value
            for implant, shoulder in plans.items()
            for name, value in getattr(shoulder, part).items()
        }
        setattr(whole, part, getattr(native, part) | named)
    return whole


def _glenoid(a: Assembly) -> Measures:
    pose, parts, site = a.plan.glenoid, a.plan.parts, a.site

    def wire_entry() -> np.ndarray:
        if a.guide_wire is None:
            raise Unmeasurable("the implant's axis misses the scapula")
        return np.append(a.guide_wire.start[:2], a.guide_wire.length)

    measures: Measures = {
        "implant_version": lambda: pose.version,
        "implant_inclination": lambda: pose.inclination,
        "seating": lambda: a.seating.share,
        "reamed_volume": lambda: a.seating.reamed_ml,
        "reaming_depth": lambda: a.seating.reaming_depth,
        "guide_wire_anterior": lambda: wire_entry()[0],
        "guide_wire_superior": lambda: wire_entry()[1],
        "guide_wire_length": lambda: wire_entry()[2],
    }
    if sphere := parts.glenosphere:
        lowest = site.lowest(replace(pose, roll=0).frame)
        measures |= {
            "implant_rsa_angle": lambda: pose.inclination - tilts(required(site.fossa_floor))[1],
            "inferior_rim_offset": lambda: -lowest - parts.plate.height / 2,
            "inferior_overhang": lambda: (
                lowest + sphere.diameter / 2 + sphere.eccentricity * np.cos(np.radians(pose.roll))
            ),
        }
    return measures


def _fixation(a: Assembly) -> Measures:
    def constant(value: float | str) -> Callable[[], float]:
        return lambda: required(value)

    values: dict[str, float | str] = {}
    for purchase in (*a.pegs, *a.screws):
        name, no_density = purchase.rod.name, "it lies outside the bone" if a.site.density else _NEEDS_CT
        values[f"{name}_length"], values[f"{name}_perforation"] = purchase.length, purchase.outside
        values[f"{name}_density"] = no_density if purchase.density is None else purchase.density
    if a.screws:
        values["notch_distance"] = min(lengths(a.site.notches - screw.exit).min() for screw in a.screws)
    return {name: constant(value) for name, value in values.items()}


def _humerus(a: Assembly) -> Measures:
    parts, pose = a.plan.parts, a.plan.humerus
    try:
        humeral, arm = a.humeral, required(a.site.arm)
    except Unmeasurable:
        return {}
    assert pose and parts.stem
    measures: Measures = {
        "cut_inclination": lambda: np.degrees(np.arccos(-humeral.seat.axes[2, 1])),
        "cut_retroversion": lambda: pose.retroversion,
        "resected_height": lambda: humeral.cut.frame.local(arm.trimmed.points)[:, 2].max(),
    }
    if (head := parts.head) and (glenoid := parts.glenoid):
        measures |= {
            "head_overhang": lambda: max(head.diameter - humeral.cut.room(pose), 0) / 2,
            "head_center_shift": lambda: lengths(humeral.centre),
            "radial_mismatch": lambda: glenoid.face_radius - head.radius,
        }
    if (canal := arm.canal) and not (stem := parts.stem).stemless:
        measures |= {
            "stem_filling_outer": lambda: 100 * stem.diameter / canal.outer_width,
            "stem_filling_inner": lambda: 100 * stem.diameter / required(arm.canal_width),
        }
        if parts.head:
            measures["head_eccentricity"] = lambda: humeral.cut.eccentricity(pose, stem)
    return measures


def _offsets(a: Assembly) -> Measures:
    def shift() -> np.ndarray:
        return a.arm_origin - required(a.site.head_centre)

    def glenoid_share() -> float:
        return (a.centre if a.plan.parts.glenosphere else a.face_frame.origin)[2]

    def elongation() -> float:
        before, after = map(offsets.path_length, a.deltoid_paths)
        arm = required(a.site.arm)
        if arm.canal is None or arm.canal.length < -offsets.deltoid_insertion(arm)[1]:
            raise Unmeasurable("the deltoid's insertion is not in view")
        return 100 * (after / before - 1)

    def angles() -> tuple[float, float]:
        side, top = required(a.site.arm).tuberosity(a.humeral.cut.points) + a.arm_origin
        pole = a.site.rim[a.site.rim[:, 1].argmax()]
        return offsets.shoulder_angles(pole, required(a.site.acromial_edge), side, top)

    measures: Measures = {
        "lateralization": lambda: shift()[2],
        "glenoid_lateralization": glenoid_share,
        "humeral_lateralization": lambda: shift()[2] - glenoid_share(),
        "distalization": lambda: -shift()[1],
        "center_of_rotation_shift": lambda: a.centre[2] - required(a.site.head_centre)[2],
        "deltoid_lengthening": lambda: np.diff(list(map(offsets.path_length, a.deltoid_paths)))[0],
        "deltoid_elongation": elongation,
    }
    if a.plan.parts.glenosphere:
        measures["lateralization_shoulder_angle"] = lambda: angles()[0]
        measures["distalization_shoulder_angle"] = lambda: angles()[1]
    return measures


def _motion(a: Assembly) -> Measures:
    def measure(name: str) -> Callable[[], float]:
        return lambda: round(a.sweep(name).angle)

    return {name: measure(name) for name in words.MOTION_NUMBERS}


def _grade(a: Assembly, shoulder: Shoulder) -> None:
    def names(roles: Iterable[str]) -> Grade:
        return Grade("; ".join(a.plan.part_names(role for role in roles if role != "screws")), "geometry")

    shoulder.grades["glenoid_parts"] = names(GLENOID_ROLES[a.plan.implant])
    try:
        _ = a.humeral
        shoulder.grades["humeral_parts"] = names(HUMERAL_ROLES[a.plan.implant])
    except Unmeasurable as reason:
        shoulder.missing["humeral_parts"] = str(reason)
    if a.screws:
        sizes = (f"{screw.rod.name} {screw.rod.length:g} mm" for screw in a.screws)
        shoulder.grades["screw_lengths"] = Grade("; ".join(sizes), "geometry")
    shoulder.grades["perforation"] = Grade("present" if any(peg.outside for peg in a.pegs) else "none", "geometry")


def broken_rules(a: Assembly, shoulder: Shoulder) -> Iterator[Flag]:
    flags = words.PLAN_FLAGS[a.plan.implant]
    for name, rule in RULES[a.plan.implant].items():
        if (number := shoulder.measurements.get(name)) and not rule.allows(number.value):
            yield flags[name](value=words.VOCABULARY.spoken(name, number.value, number.unit))
    if pegs := [peg.rod.name for peg in a.pegs if peg.outside]:
        kind = "post" if a.plan.parts.post else "pegs" if len(pegs) > 1 else "peg"
        yield flags["perforation"](pegs=f"{' and '.join(pegs)} {kind}")
    if "humeral_parts" in shoulder.grades and a.humeral.protrusion > _PROTRUSION_MM:
        yield flags["stem_perforation"](depth=a.humeral.protrusion)
    if (adduction := shoulder.measurements.get("adduction")) and adduction.value <= 0:
        yield flags["contact_at_rest"]()
    if sphere := a.glenoid_surfaces.get("glenosphere"):
        beside_plate = sphere.vertices[a.component.beyond_outline(a.frame.local(sphere.vertices)) > 0]
        if a.site.bone.at(beside_plate).min(initial=0) < -_BURIED_MM:
            yield flags["bone_in_glenosphere"]()


def _caveats(a: Assembly, shoulder: Shoulder) -> list[Flag]:
    flags = [words.GENERIC()]
    if a.site.axis_is_estimated:
        flags.append(words.FRAME_ESTIMATED())
    if moved := [name for name in words.MOTION_NUMBERS if name in shoulder.measurements]:
        flags.append(words.NOT_THE_PATIENTS())
        if any(a.sweeps[name].contact is None for name in moved):
            flags.append(words.NO_CONTACT())
    with suppress(Unmeasurable):
        arm = required(a.site.arm)
        if arm.retroversion is None:
            flags.append(words.RETROVERSION_ASSUMED())
        if arm.canal is None:
            flags.append(words.SHAFT_ESTIMATED())
        if not a.site.arm_hangs:
            flags.append(words.ARM_RAISED())
    return flags
