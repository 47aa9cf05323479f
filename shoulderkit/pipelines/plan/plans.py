"""A plan: the parts and where they go, in the bones' own directions. Every number follows from it and the bones.

In plan.json, `plans` has at most one for each side and kind, with these keys:

- `side` is `left` or `right`, and `implant` is `anatomic` or `reverse`.
- `parts` gives, by role, each part's dimensions or its name in the catalogue.
- `glenoid` has `anterior`, `superior` and `lateral`: the middle of the back surface without its augment, from the
  glenoid's centre. It also has `version` (negative is retroversion), `inclination` (negative is inferior), `roll`
  (positive turns the top back) and `augment_direction` (the thick side: 0 posterior, 90 superior).
- `humerus` has `cut_depth` below the neck, `retroversion`, and `anterior` and `superior` within the cut.
- `remove_osteophytes` says whether the humerus's are left out of the motion.
- `basis` is what the plan was made on.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from shoulderkit import __version__
from shoulderkit.anatomy.vectors import Frame
from shoulderkit.pipelines.plan.catalogue import Catalogue, load_catalogue, read_content
from shoulderkit.pipelines.plan.checked import BadValue, Checked, between, one_of, refusing_bad_values
from shoulderkit.pipelines.plan.frames import UNTURNED
from shoulderkit.pipelines.plan.parts import GLENOID_ROLES, HUMERAL_ROLES, IMPLANTS, ROLES, Parts
from shoulderkit.records import FORMAT, Extensible, from_json, to_json
from shoulderkit.structures import SIDES

PLAN_FILE = "plan.json"
MOST_SEAT_OFFSET = 12.0
_BEARINGS = (
    *("posterior", "posterosuperior", "superior", "anterosuperior"),
    *("anterior", "anteroinferior", "inferior", "posteroinferior"),
)


@dataclass(frozen=True)
class GlenoidPose(Checked):
    """The middle of the back surface without its augment, from the glenoid's centre along the scapula's axes."""

    anterior: float = between(-30, 30)
    superior: float = between(-30, 30)
    lateral: float = between(-30, 30)
    version: float = between(-60, 60)
    inclination: float = between(-60, 60)
    roll: float = between(-180, 180)  # about its own axis; positive turns its top backwards
    augment_direction: float = between(-180, 180)  # of the thick side: 0 is posterior, and 90 superior

    @property
    def frame(self) -> Frame:
        axis = np.append(np.tan(np.radians([self.version, self.inclination])), 1)
        upright = UNTURNED.turned(np.array([self.anterior, self.superior, self.lateral]), axis)
        forwards, up, roll = upright.axes[0], upright.axes[1], np.radians(self.roll)
        return upright.turned(upright.origin, axis, np.cos(roll) * up - np.sin(roll) * forwards)

    def moved_to(self, frame: Frame) -> GlenoidPose:
        """To a tenth of a millimetre and of a degree."""
        axis = frame.axes[2]
        x, y, _ = UNTURNED.turned(frame.origin, axis).axes @ frame.axes[0]
        angles = np.degrees(np.arctan2([axis[0], axis[1], y], [axis[2], axis[2], x]))
        values = [round(float(value), 1) + 0.0 for value in (*frame.origin, *angles)]
        return GlenoidPose(*values, self.augment_direction)  # type: ignore[call-arg]


@dataclass(frozen=True)
class HumeralPose(Checked):
    cut_depth: float = between(-8, 15)  # below the anatomic neck
    retroversion: float = between(-30, 80)
    anterior: float = between(-MOST_SEAT_OFFSET, MOST_SEAT_OFFSET)  # within the cut, from its middle
    superior: float = between(-MOST_SEAT_OFFSET, MOST_SEAT_OFFSET)


@dataclass(frozen=True)
class Basis:
    """What a plan was made on."""

    scan: str | None = None  # its fingerprint
    bones: dict[str, str] = field(default_factory=dict)  # a digest of each mask
    glenoid_center: tuple[float, ...] = ()  # LPS
    landmarks: dict[str, tuple[float, ...]] = field(default_factory=dict)  # those that a user placed


@dataclass(frozen=True)
class Plan(Checked, Extensible):
    side: str = field(metadata={"choices": SIDES})
    implant: str = field(metadata={"choices": IMPLANTS})
    parts: Parts
    glenoid: GlenoidPose
    humerus: HumeralPose | None = None
    remove_osteophytes: bool = one_of((True, False), True)
    basis: Basis = field(default_factory=Basis, hash=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        for role in ROLES:
            if (part := getattr(self.parts, role)) is None and role in self.roles and role != "augment":
                raise BadValue(f"the {self.implant} plan has no {role}")
            if part is not None and role not in self.roles:
                raise BadValue(f"the {self.implant} plan has a {role}, and no place for one")
        if self.parts.augment and self.parts.augment.fits != self.roles[0]:
            raise BadValue(f"the {self.implant} plan's augment does not fit a {self.roles[0]}")
        if len(self.basis.glenoid_center) not in (0, 3) or not np.isfinite(self.basis.glenoid_center).all():
            raise BadValue("glenoid_center must be three numbers")

    @property
    def roles(self) -> tuple[str, ...]:
        return GLENOID_ROLES[self.implant] + (HUMERAL_ROLES[self.implant] if self.humerus else ())

    def part_names(self, roles: Iterable[str]) -> list[str]:
        """An augment's says where on the glenoid its thick side lies."""
        bearing = self.glenoid.augment_direction - self.glenoid.roll
        thick_side = {"augment": f", {_BEARINGS[round(bearing / 45) % len(_BEARINGS)]}"}
        return [part.name + thick_side.get(role, "") for role in roles if (part := getattr(self.parts, role))]

    def stepped(self, pose: str, name: str, step: float) -> Plan:
        """With one number of its `glenoid` or `humerus` pose changed by that much."""
        value = getattr(getattr(self, pose), name) + step
        if name in ("roll", "augment_direction"):
            value = (value + 180) % 360 - 180
        with refusing_bad_values("That step"):
            return replace(self, **{pose: replace(getattr(self, pose), **{name: round(value, 1) + 0.0})})

    def with_parts(self, **parts: Any) -> Plan:
        return replace(self, parts=replace(self.parts, **parts))


def plans_to_json(plans: Iterable[Plan]) -> dict[str, Any]:
    """The content of plan.json."""
    return {"format": FORMAT, "software": __version__, "plans": _without_nulls(to_json(list(plans)))}


def read_plans(path: Path, catalogue: Path | None = None) -> list[Plan]:
    return plans_from_json(read_content(path, "The plan file"), load_catalogue(catalogue))


def plans_from_json(content: Mapping[str, Any], catalogue: Catalogue) -> list[Plan]:
    """A part is its dimensions, or else its name in the catalogue."""
    plans = []
    with refusing_bad_values("The plan file"):
        for entry in content["plans"]:
            implant = entry["implant"]
            if implant not in IMPLANTS:
                raise BadValue(f"implant must be one of {', '.join(IMPLANTS)}")
            parts = {
                role: to_json(catalogue.named(role, implant, part)) if isinstance(part, str) and role in ROLES else part
                for role, part in entry["parts"].items()
            }
            plans.append(from_json(Plan, {**entry, "parts": parts}))
        if not 0 < len({(plan.side, plan.implant) for plan in plans}) == len(plans):
            raise BadValue("it must hold a plan, and no more than one of each kind for a shoulder")
    return plans


def _without_nulls(content: Any) -> Any:
    if isinstance(content, dict):
        return {key: _without_nulls(value) for key, value in content.items() if value is not None}
    return list(map(_without_nulls, content)) if isinstance(content, list) else content
