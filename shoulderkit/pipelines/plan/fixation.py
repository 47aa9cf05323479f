"""Pegs, posts and screws: where screws go, and how each lies in the bone."""

from dataclasses import dataclass, replace

import numpy as np

from shoulderkit.anatomy.vectors import Frame, any_across, lengths, unit
from shoulderkit.pipelines.plan.component import Component
from shoulderkit.pipelines.plan.fields import FAR_MM, Field
from shoulderkit.pipelines.plan.parts import Hole, Parts, Peg, Screws
from shoulderkit.pipelines.plan.rules import RULES
from shoulderkit.pipelines.plan.seating import STEP_MM, bone_shares

_NOTCH_MM = RULES["reverse"]["notch_distance"].low
_AROUND = np.column_stack([f(np.linspace(0, 2 * np.pi, 24, endpoint=False)) for f in (np.cos, np.sin)])
_END = np.vstack([[0, 0], 0.5 * _AROUND[::3]])
_ALWAYS_SCREWED = ("superior", "inferior")
_WIRE_MM = 80.0


@dataclass(frozen=True, eq=False)
class Rod:
    """A peg, a post, a screw or the guide wire, from where it leaves the back surface."""

    name: str
    start: np.ndarray
    direction: np.ndarray
    diameter: float
    length: float

    def at(self, depths: np.ndarray | float) -> np.ndarray:
        return self.start + np.multiply.outer(depths, self.direction)

    @property
    def depths(self) -> np.ndarray:
        return np.linspace(0, self.length, max(round(self.length / STEP_MM), 1) + 1)

    def placed(self, frame: Frame) -> "Rod":
        return replace(self, start=frame.world(self.start), direction=self.direction @ frame.axes)


@dataclass(frozen=True, eq=False)
class Purchase:
    rod: Rod
    length: float  # of its axis that lies in bone
    outside: float  # % of its surface that has broken out of the bone
    density: float | None  # mean HU along that length
    exit: np.ndarray  # where a drill along it comes out of the bone, or its tip if that is further


def pegs_of(component: Component, parts: Parts) -> list[Rod]:
    """In the component's frame."""
    pegs = parts.glenoid.pegs if parts.glenoid else ()
    if parts.post:
        pegs = (Peg("central", 0, 0, parts.post.diameter, parts.post.length),)
    return [Rod(peg.name, _on_back(component, peg), np.array([0, 0, -1.0]), peg.diameter, peg.length) for peg in pegs]


def _on_back(component: Component, place: Peg | Hole) -> np.ndarray:
    flat = np.array([place.anterior, place.superior], float)
    return np.append(flat, component.back(flat))


def outside_share(bone: Field, rod: Rod, margin: float = 0.0) -> float:
    """In %. What lies in the gap under an unseated back surface, and goes on into bone, has not broken out."""
    offsets = np.vstack([_AROUND, _END]) @ any_across(rod.direction) * rod.diameter / 2
    outside = bone.at(rod.at(rod.depths) + offsets[:, None]) > -margin
    entered = np.logical_or.accumulate(~outside, axis=1)
    broken_out = outside & (entered | ~entered[:, -1:])
    side, end = broken_out[: len(_AROUND)].mean(), broken_out[len(_AROUND) :, -1].mean()
    return 100 * float(np.average([side, end], weights=[rod.length, rod.diameter / 4]))


def length_in_bone(bone: Field, rod: Rod) -> float:
    return rod.length * float(bone_shares(bone.at(rod.at(rod.depths))).mean())


def measure_purchase(bone: Field, density: Field | None, rod: Rod) -> Purchase:
    points = rod.at(rod.depths)
    within = points[bone.at(points) < 0]
    mean = float(density.at(within).mean()) if density and len(within) else None
    depths = replace(rod, length=_WIRE_MM).depths
    far_end = rod.at(max(float(_reach(_core_shares(bone, rod.at(depths), rod.diameter))), rod.length))
    return Purchase(rod, length_in_bone(bone, rod), outside_share(bone, rod), mean, far_end)


def guide_wire(bone: Field, frame: Frame, top: float) -> Rod | None:
    """Along the frame's axis, from the bone as it is before reaming to the far cortex. None if it misses the bone."""
    ray = Rod("guide wire", frame.world(np.array([0, 0, top])), -frame.axes[2], 2.5, _WIRE_MM)
    shares = bone_shares(bone.at(ray.at(ray.depths)))
    if not shares.any():
        return None
    first = int((shares > 0).argmax())
    length = STEP_MM * float(shares[_first_run(shares)].sum())
    return replace(ray, start=ray.at(STEP_MM * (first + 1 - shares[first])), length=length)


def aim_screws(
    bone: Field, density: Field | None, notches: np.ndarray, component: Component, frame: Frame, parts: Parts
) -> list[Rod]:
    """Each where it passes the most bone before it first leaves it, clear of the post, the others and the nerve."""
    if not (parts.baseplate and parts.screws):
        return []
    placed = [peg.placed(frame) for peg in pegs_of(component, parts)]
    for hole in parts.baseplate.holes:
        start = frame.world(_on_back(component, hole))
        directions = _cone(parts.screws.cone) @ frame.axes
        screw, reach = _best_screw(
            bone, density, notches, Rod(hole.name, start, directions, 0, 0), parts.screws, placed
        )
        if hole.name in _ALWAYS_SCREWED or reach >= parts.screws.shortest - parts.screws.step:
            placed.append(screw)
    return placed[1:]


def _best_screw(
    bone: Field, density: Field | None, notches: np.ndarray, fan: Rod, screws: Screws, others: list[Rod]
) -> tuple[Rod, float]:
    """Among the directions of `fan`. Also how far from the plate it leaves the bone."""
    depths = np.arange(0, screws.longest + STEP_MM / 2, STEP_MM)
    points = fan.at(depths).swapaxes(0, 1)
    shares = _core_shares(bone, points, screws.diameter)
    shares *= _first_run(shares)
    reaches = _reach(shares)
    sizes = np.arange(screws.shortest, screws.longest + 0.01, screws.step)
    chosen = sizes[np.maximum(np.searchsorted(sizes, reaches, "right") - 1, 0)]
    scores = (shares * (np.maximum(density.at(points[:, 1:]), 1) if density else 1)).sum(axis=1)
    exits = fan.start + np.maximum(reaches, chosen)[:, None] * fan.direction
    clear_of_nerve = lengths(exits[:, None] - notches).min(axis=1, initial=np.inf) >= _NOTCH_MM
    collides = np.zeros(len(points), bool)
    for other in others:
        feet = other.at(np.clip((points - other.start) @ other.direction, 0, other.length))
        touches = lengths(points - feet) < (other.diameter + screws.diameter) / 2
        collides |= (touches & (depths <= chosen[:, None])).any(axis=1)
    best = np.lexsort((scores, clear_of_nerve, ~collides))[-1]
    return Rod(fan.name, fan.start, fan.direction[best], screws.diameter, float(chosen[best])), float(reaches[best])


def _core_shares(bone: Field, points: np.ndarray, diameter: float) -> np.ndarray:
    """Of each step along an axis, the share with bone around it. An axis alone could run on within the thin blade."""
    return bone_shares(bone.at(points) + min(diameter / 3, 0.8 * FAR_MM))


def _first_run(shares: np.ndarray) -> np.ndarray:
    """The steps from where a ray enters bone to where it first leaves it."""
    entered = np.logical_or.accumulate(shares > 0, axis=-1)
    return entered & ~np.logical_or.accumulate(entered & (shares == 0), axis=-1)


def _reach(shares: np.ndarray) -> np.ndarray:
    """How far along a ray it first leaves the bone."""
    return STEP_MM * (_first_run(shares) * (np.arange(shares.shape[-1]) + shares)).max(axis=-1)


def _cone(angle: float) -> np.ndarray:
    """Directions into the bone, up to that many degrees from the axis."""
    rings = [np.tan(np.radians(angle * n / 3)) * _AROUND[:: (4, 2, 1)[n - 1]] for n in (1, 2, 3)]
    leans = np.vstack([[0, 0], *rings])
    return unit(np.column_stack([leans, -np.ones(len(leans))]))
