"""The automatic plan of either kind."""

from dataclasses import replace
from itertools import product

import numpy as np

from shoulderkit.anatomy.vectors import Unmeasurable, lengths
from shoulderkit.pipelines.plan.arm import Arm
from shoulderkit.pipelines.plan.assembly import Assembly
from shoulderkit.pipelines.plan.catalogue import Catalogue
from shoulderkit.pipelines.plan.glenoid_search import place_baseplate, place_glenoid
from shoulderkit.pipelines.plan.humeral import Cut, cut_humerus, holds_stem
from shoulderkit.pipelines.plan.parts import Head, Stem, Tray
from shoulderkit.pipelines.plan.plans import MOST_SEAT_OFFSET, HumeralPose, Plan
from shoulderkit.pipelines.plan.reasons import required
from shoulderkit.pipelines.plan.rules import MOST_FILLING, RULES
from shoulderkit.pipelines.plan.site import Site

_REVERSE_RETROVERSION = 20.0
_TO_CALCAR_MM, _HEADS_TRIED = 2.0, 12
_CANAL_TO_SHAFT = 0.6  # the usual share, where there is no CT to show the canal


def automatic_plan(site: Site, implant: str, catalogue: Catalogue) -> Assembly:
    """Without a usable humerus, it is of the glenoid alone."""
    return _anatomic(site, catalogue) if implant == "anatomic" else _reverse(site, catalogue)


def _anatomic(site: Site, catalogue: Catalogue) -> Assembly:
    """Of the heads that fit best, the first with which the arm hangs free: a bare calcar may meet the glenoid."""
    try:
        first, *others = _heads(required(site.arm), catalogue)
    except Unmeasurable:
        return Assembly(site, Plan(site.side, "anatomic", *place_glenoid(site, catalogue, None)), catalogue)
    parts, glenoid_pose = place_glenoid(site, catalogue, first[0])
    assert parts.glenoid
    rule, face_radius = RULES["anatomic"]["radial_mismatch"], parts.glenoid.face_radius
    plans = [
        Plan(site.side, "anatomic", replace(parts, head=head, stem=stem), glenoid_pose, pose)
        for head, stem, pose in (first, *(other for other in others if rule.allows(face_radius - other[0].radius)))
    ]
    assemblies = [Assembly(site, plan, catalogue) for plan in plans]
    return next((assembly for assembly in assemblies if assembly.hangs_free), assemblies[0])


def _heads(arm: Arm, catalogue: Catalogue) -> list[tuple[Head, Stem, HumeralPose]]:
    """Those that break the fewest rules, the best fit first. Each is on a stem if that can bring it to its place."""
    rules, middle = RULES["anatomic"], HumeralPose(0.0, round(arm.head_retroversion, 1), 0.0, 0.0)
    cut = cut_humerus(arm, None, middle.retroversion, middle.cut_depth, True)
    native = cut.frame.local(np.zeros(3))
    places = [share * native[:2] for share in (0, 0.5, 1)] + [np.array([0, -_TO_CALCAR_MM])]

    def rank(head: Head, pose: HumeralPose) -> tuple[int, float]:
        shift = float(lengths(native - [pose.anterior, pose.superior, head.height - head.radius]))
        numbers = {"head_overhang": max(head.diameter - cut.room(pose), 0) / 2, "head_center_shift": shift}
        faults = sum(not rules[name].allows(value) for name, value in numbers.items())
        return faults, abs(head.diameter - cut.room(middle)) + abs(head.height - arm.head_radius - native[2]) + shift

    choices = product(catalogue.automatic("head", "anatomic"), [_moved(middle, place) for place in places])
    ranks = {choice: rank(*choice) for choice in choices}
    best = [choice for choice in sorted(ranks, key=ranks.__getitem__) if ranks[choice][0] == min(ranks.values())[0]]
    return [(head, _stem(arm, cut, pose, catalogue, "anatomic"), pose) for head, pose in best[:_HEADS_TRIED]]


def _reverse(site: Site, catalogue: Catalogue) -> Assembly:
    """The trays take the same bone from the glenoid, so motion decides. An offset frees an arm that cannot hang."""
    plan = Plan(site.side, "reverse", *place_baseplate(site, catalogue))
    try:
        arm, trays = required(site.arm), catalogue.automatic("tray", "reverse")
        assemblies = [Assembly(site, _with_tray(plan, arm, tray, catalogue), catalogue) for tray in trays]
    except Unmeasurable:
        return Assembly(site, plan, catalogue)
    try:
        best = max(assemblies, key=lambda assembly: sum(round(sweep.angle) for sweep in assembly.sweeps.values()))
    except Unmeasurable:
        return assemblies[0]
    return next((assembly for assembly in (best, *_lateralised(best)) if assembly.hangs_free), best)


def _lateralised(assembly: Assembly) -> list[Assembly]:
    """With the same glenosphere further out, the least first."""
    plan, catalogue, own = assembly.plan, assembly.catalogue, assembly.plan.parts.glenosphere
    assert own
    spheres = [
        sphere
        for sphere in sorted(catalogue.automatic("glenosphere", "reverse"), key=lambda sphere: sphere.offset)
        if (sphere.diameter, sphere.eccentricity) == (own.diameter, own.eccentricity) and sphere.offset > own.offset
    ]
    return [Assembly(assembly.site, plan.with_parts(glenosphere=sphere), catalogue) for sphere in spheres]


def _with_tray(plan: Plan, arm: Arm, tray: Tray, catalogue: Catalogue) -> Plan:
    pose = HumeralPose(0.0, _REVERSE_RETROVERSION, 0.0, 0.0)
    cut = cut_humerus(arm, tray.cut_angle, pose.retroversion, pose.cut_depth, True)
    stem, cup = _stem(arm, cut, pose, catalogue, "reverse"), catalogue.automatic("cup", "reverse")[0]
    parts = replace(plan.parts, tray=tray, cup=cup, stem=stem)
    return replace(plan, parts=parts, humerus=pose)


def _moved(pose: HumeralPose, place: np.ndarray) -> HumeralPose:
    anterior, superior = (place.clip(-MOST_SEAT_OFFSET, MOST_SEAT_OFFSET).round(1) + 0.0).tolist()
    return replace(pose, anterior=anterior, superior=superior)


def _stem(arm: Arm, cut: Cut, pose: HumeralPose, catalogue: Catalogue, implant: str) -> Stem:
    """The widest that the rule of filling allows, or else the narrowest."""
    stems = catalogue.automatic("stem", implant)
    stemless = [stem for stem in stems if stem.stemless]
    stemmed = [stem for stem in stems if not stem.stemless and holds_stem(arm, cut, stem.length)]
    if stemless and (rule := RULES[implant].get("head_eccentricity")):
        stemmed = [stem for stem in stemmed if rule.allows(cut.eccentricity(pose, stem))]
    if stemmed and arm.canal:
        choices = stemmed
        width = _CANAL_TO_SHAFT * arm.canal.outer_width if isinstance(arm.canal_width, str) else arm.canal_width
    elif stemless:
        choices, width = stemless, cut.room(pose)
    else:
        raise Unmeasurable("too little of the shaft is in view for any stem of the catalogue")
    fitting = [stem for stem in choices if 100 * stem.diameter <= MOST_FILLING * width]
    return max(fitting, key=lambda stem: stem.diameter) if fitting else min(choices, key=lambda stem: stem.diameter)
