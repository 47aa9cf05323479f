"""The search for the glenoid's side of an automatic plan.

At the target angles, each size and augment advances medially until it is seated. The best breaks the fewest rules,
then suits the bone's size, then stays nearest to its place, then takes the least bone.

Motion then decides.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from shoulderkit.anatomy.vectors import Frame, lengths, percentile
from shoulderkit.errors import RefusedInput
from shoulderkit.pipelines.plan import fixation
from shoulderkit.pipelines.plan.catalogue import Catalogue
from shoulderkit.pipelines.plan.component import Component
from shoulderkit.pipelines.plan.parts import Augment, Baseplate, Glenoid, Glenosphere, Head, Parts
from shoulderkit.pipelines.plan.plans import GlenoidPose, Plan
from shoulderkit.pipelines.plan.rules import LEAST_REVERSE_SEATING, RULES, Rule
from shoulderkit.pipelines.plan.seating import CONTACT_MM, STEP_MM, measure_seating, relief
from shoulderkit.pipelines.plan.site import Site, tilts

_REACH_MM, _BOTTOM_MM = 26.0, -16.0
_DEEPEST_MM = 14.0  # of reaming; beyond it, an implant would be seated on the neck
_AUGMENT_ML = 0.15  # the bone that an augment must save to be worth using
_LIFT_ML = 0.05  # and each millimetre that a baseplate lies above the inferior rim
_LEAST_COVER = 0.9  # of the face's height
_MISFIT_MM = 2.0  # sizes that miss the face's by less suit it equally
_CLEARANCE_MM = 0.15  # between a peg and the outside of the cortex, for what rounding moves
_GRAVE, _DEEP, _SLIGHT = 4, 2, 1  # what breaking a rule counts for
_SPHERE_TO_HEAD, _USUAL_SPHERE_MM = 0.75, 36.0
_SHIFTS_MM = (0, -2, 2, -4, 4)
_LIFTS_MM = (0, 1, 1.9)


@dataclass(frozen=True, eq=False)
class _Candidate:
    parts: Parts
    component: Component
    origin: np.ndarray  # in the survey's frame
    seating: float
    faults: int
    preference: tuple[float, ...]


class _Survey:
    """The glenoid's relief, seen along the target axis."""

    def __init__(self, site: Site, frame: Frame) -> None:
        self.site, self.frame, self.rim = site, frame, frame.local(site.rim)
        steps = np.arange(-_REACH_MM, _REACH_MM + STEP_MM, STEP_MM)
        places = np.stack(np.meshgrid(steps, steps, indexing="ij"), axis=-1).reshape(-1, 2)
        self._heights = relief(site.bone, frame, places, _BOTTOM_MM, site.top(frame)).reshape(len(steps), -1)

    def heights(self, places: np.ndarray) -> np.ndarray:
        cells = np.rint((places + _REACH_MM) / STEP_MM).astype(int).clip(0, len(self._heights) - 1)
        return self._heights[cells[:, 0], cells[:, 1]]

    def low_side(self, plate: Glenoid | Baseplate, place: np.ndarray, step: float) -> float:
        """The direction for an augment, to `step` degrees."""
        places = Component(plate).lattice(1.0)
        heights = self.heights(places + place)
        on_face = heights > np.median(heights) - 8
        design = np.column_stack([places, np.ones(len(places))])[on_face]
        x, y, _ = np.linalg.lstsq(design, heights[on_face])[0]
        return float(np.round(np.degrees(np.arctan2(-y, x)) / step) * step) + 0.0

    def beyond_rim(self, plate: Glenoid | Baseplate, place: np.ndarray) -> float:
        """How far its outline passes the rim."""
        return -float(Component(plate).beyond_outline(self.rim[:, :2] - place).min(initial=0))

    def seated(self, component: Component, place: np.ndarray, share: float) -> tuple[np.ndarray, float, float]:
        """Its origin once that share of it is seated, the bone that this costs in ml, and the reaming's depth."""
        places = component.lattice(1.0)
        proud = self.heights(places + place) - component.back(places)
        level = percentile(proud, component.back_areas(places), 99 - share) + CONTACT_MM
        reamed = np.maximum(proud - level, 0)
        cost = float(reamed.sum()) / 1000 + (_AUGMENT_ML if component.augment else 0)
        return np.append(place, level), cost, float(reamed.max())

    def fixation_faults(self, candidate: _Candidate) -> int:
        frame, bone = Frame(self.frame.world(candidate.origin), self.frame.axes), self.site.bone
        pegs = [peg.placed(frame) for peg in fixation.pegs_of(candidate.component, candidate.parts)]
        faults = _GRAVE * sum(fixation.outside_share(bone, peg, _CLEARANCE_MM) > 0 for peg in pegs)
        if candidate.parts.post:
            faults += _GRAVE * _breaks(RULES["reverse"]["central_length"], fixation.length_in_bone(bone, pegs[0]))
        return faults

    def best(self, candidates: Iterator[_Candidate]) -> tuple[Parts, GlenoidPose]:
        """Pegs are checked only for as long as a candidate could still win."""
        ranked = sorted(candidates, key=lambda candidate: (candidate.faults, candidate.preference))
        best, least = ranked[0], (np.inf, ranked[0].preference)
        for candidate in ranked:
            if (candidate.faults, candidate.preference) >= least:
                break
            if (rank := (candidate.faults + self.fixation_faults(candidate), candidate.preference)) < least:
                best, least = candidate, rank
        return best.parts, self.pose(best)

    def pose(self, candidate: _Candidate) -> GlenoidPose:
        """The relief only estimates seating, so the last tenths of a millimetre go by the real measurement."""
        start = GlenoidPose(0, 0, 0, 0, 0, 0, candidate.component.augment_direction)
        for advance in np.arange(0, 0.7, 0.1):
            pose = start.moved_to(Frame(self.frame.world(candidate.origin - [0, 0, advance]), self.frame.axes))
            seating = measure_seating(self.site.bone, candidate.component, pose.frame, self.site.top(pose.frame))
            if seating.share >= candidate.seating:
                break
        return pose


def place_glenoid(site: Site, catalogue: Catalogue, head: Head | None) -> tuple[Parts, GlenoidPose]:
    """Along the face's long axis, at the angles nearest to the face's own that the rules allow."""
    rules, (version, inclination) = RULES["anatomic"], tilts(site.face.axes[2])
    axis = _frame(rules["implant_version"].nearest(version), rules["implant_inclination"].nearest(inclination)).axes[2]
    survey = _Survey(site, site.face.turned(site.face.origin, axis))
    return survey.best(_glenoids(survey, catalogue, head))


def _glenoids(survey: _Survey, catalogue: Catalogue, head: Head | None) -> Iterator[_Candidate]:
    rules, plates = RULES["anatomic"], catalogue.automatic("glenoid", "anatomic")
    direction, height = survey.low_side(plates[0], np.zeros(2), 180), np.ptp(survey.rim[:, 1])
    places = [place for place in map(np.array, product(_SHIFTS_MM, _SHIFTS_MM[:3])) if lengths(place) <= 4]
    for plate, augment in product(plates, _augments(catalogue, "anatomic")):
        component = Component(plate, augment, direction)
        mismatched = head is not None and _breaks(rules["radial_mismatch"], plate.face_radius - head.radius)
        misfit = max(_LEAST_COVER * height - plate.height, survey.beyond_rim(plate, np.zeros(2))) // _MISFIT_MM
        for place in places:
            origin, cost, depth = survey.seated(component, place, rules["seating"].low)
            faults = _SLIGHT * mismatched + _DEEP * _breaks(rules["reaming_depth"], depth + _CLEARANCE_MM)
            shift = float(lengths(place))
            preference = (shift // 3, misfit, shift, cost)
            yield _Candidate(Parts(plate, augment=augment), component, origin, rules["seating"].low, faults, preference)


def place_baseplate(site: Site, catalogue: Catalogue) -> tuple[Parts, GlenoidPose]:
    """Flush with the inferior rim, and square to the fossa's floor or the scapular axis, whichever tilts it lower."""
    rules = RULES["reverse"]
    floor = 0.0 if isinstance(site.fossa_floor, str) else tilts(site.fossa_floor)[1]
    version = rules["implant_version"].nearest(tilts(site.face.axes[2])[0])
    survey = _Survey(site, _frame(version, rules["implant_inclination"].nearest(floor)))
    return survey.best(_baseplates(survey, catalogue))


def _baseplates(survey: _Survey, catalogue: Catalogue) -> Iterator[_Candidate]:
    rules, site, lowest = RULES["reverse"], survey.site, survey.rim[:, 1].min()
    wanted = _USUAL_SPHERE_MM if isinstance(site.arm, str) else _SPHERE_TO_HEAD * 2 * site.arm.head_radius
    spheres, posts, screws = (catalogue.automatic(role, "reverse") for role in ("glenosphere", "post", "screws"))
    wanted = min((sphere.diameter for sphere in spheres), key=lambda diameter: abs(diameter - wanted))
    plates, width = catalogue.automatic("baseplate", "reverse"), np.ptp(survey.rim[:, 0])
    sizes = [plate.diameter for plate in plates]
    suited = max((size for size in sizes if size <= width), default=min(sizes))
    for plate, lift in product(plates, _LIFTS_MM):
        height = lowest + plate.diameter / 2 + lift
        beside = survey.rim[np.abs(survey.rim[:, 1] - height) < plate.diameter / 4, 0]
        middle = np.array([(beside.min(initial=0) + beside.max(initial=0)) / 2, height])
        overhangs, misfit, sphere = _glenosphere(spheres, plate, lift, wanted)
        direction, excess = survey.low_side(plate, middle, 15), abs(plate.diameter - suited) // _MISFIT_MM
        for augment, shift, share in product(
            _augments(catalogue, "reverse"), _SHIFTS_MM[:3], (rules["seating"].low, 65, LEAST_REVERSE_SEATING)
        ):
            component = Component(plate, augment, direction)
            origin, cost, depth = survey.seated(component, middle + [shift, 0], share)
            faults = _SLIGHT * (overhangs + _breaks(rules["seating"], share))
            faults += _DEEP * _breaks(rules["reaming_depth"], depth + _CLEARANCE_MM)
            for post in posts:
                parts = Parts(baseplate=plate, augment=augment, post=post, screws=screws[0], glenosphere=sphere)
                preference = (-share, excess, misfit, abs(shift), cost + _LIFT_ML * lift, -post.diameter, -post.length)
                yield _Candidate(parts, component, origin, share, faults, preference)


def _glenosphere(
    spheres: list[Glenosphere], plate: Baseplate, lift: float, wanted: float
) -> tuple[int, float, Glenosphere]:
    """Whether the best for this plate breaks the rule of overhang, how far its size is off, and the sphere itself."""

    def rank(sphere: Glenosphere) -> tuple[int, float]:
        overhang, rule = (sphere.diameter - plate.diameter) / 2 + sphere.eccentricity - lift, "inferior_overhang"
        breaks = max(_breaks(RULES["reverse"][rule], overhang + way * 0.1) for way in (-1, 1))
        return breaks, abs(sphere.diameter - wanted)

    best = min(spheres, key=lambda sphere: (rank(sphere), sphere.offset))
    return *rank(best), best


def seated_pose(site: Site, plan: Plan) -> GlenoidPose:
    """A plan's own, moved along its axis until the rule of seating is just met."""
    pose, share = plan.glenoid, RULES[plan.implant]["seating"].low
    # The survey looks only so far below its frame, which may have been moved well off the bone.
    level = pose.frame.world(pose.frame.local(site.face.origin) * [0, 0, 1])
    survey = _Survey(site, Frame(level, pose.frame.axes))
    component = Component(plan.parts.plate, plan.parts.augment, pose.augment_direction)
    origin, _, depth = survey.seated(component, np.zeros(2), share)
    if depth > _DEEPEST_MM:
        raise RefusedInput(
            "Too much of the implant lies beside the glenoid for it to be seated; move it over the bone."
        )
    return survey.pose(_Candidate(plan.parts, component, origin, share, 0, ()))


def _augments(catalogue: Catalogue, implant: str) -> list[Augment | None]:
    return [None, *catalogue.automatic("augment", implant)]


def _frame(version: float, inclination: float) -> Frame:
    return GlenoidPose(0, 0, 0, round(version, 1), round(inclination, 1), 0, 0).frame


def _breaks(rule: Rule, value: float) -> int:
    return int(not rule.allows(value))
