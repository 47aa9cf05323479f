"""The result of planning, and the files that it adds to the output folder.

placement.json has, in LPS millimetres, the `entry`, `direction` and `length` of the `guide_wire` and of each peg and
screw, the motions' `contacts`, and two matrices: `glenoid_to_scan`, and `neutral_arm_to_scan`, which puts the humeral
parts on the bone as scanned.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from shoulderkit.imaging.meshing import mask_surface
from shoulderkit.imaging.surface import Surface
from shoulderkit.imaging.surface_files import write_stl
from shoulderkit.imaging.volume import Grid, Volume
from shoulderkit.imaging.voxelise import voxelise
from shoulderkit.pipelines.plan.definitions import names_of
from shoulderkit.pipelines.plan.figures import construct
from shoulderkit.pipelines.plan.findings import combine
from shoulderkit.pipelines.plan.fixation import Rod
from shoulderkit.pipelines.plan.frames import matrix_of
from shoulderkit.pipelines.plan.outcome import Outcome
from shoulderkit.pipelines.plan.parts import IMPLANTS
from shoulderkit.pipelines.plan.plans import PLAN_FILE, plans_to_json
from shoulderkit.records import write_json, write_record
from shoulderkit.result import Grade, Result, Shoulder

PLACEMENT_FILE = "placement.json"
_VOXEL_MM = 0.7


@dataclass
class PlanResult(Result):
    implants: tuple[str, ...] = IMPLANTS
    outcomes: dict[str, dict[str, Outcome]] = field(default_factory=dict)  # by side, then by kind
    native: dict[str, Shoulder] = field(default_factory=dict)  # by side: the findings without any plan's
    site_keys: dict[str, str] = field(default_factory=dict)  # by side, for `editing`

    def put(self, outcome: Outcome) -> None:
        """In place of any earlier plan of its side and kind."""
        side = outcome.plan.side
        self.outcomes[side][outcome.plan.implant] = outcome
        self._combine(side, {implant: other.shoulder for implant, other in self.outcomes[side].items()})
        pictures = construct(outcome, len(self.implants) > 1, {} if self.scan else self.surfaces)
        self.constructions[side] = self.constructions.get(side, {}) | pictures

    def revised(self, outcome: Outcome) -> "PlanResult":
        """A copy with that plan in it."""
        copy = replace(
            self,
            shoulders=dict(self.shoulders),
            constructions=dict(self.constructions),
            outcomes={side: dict(by_kind) for side, by_kind in self.outcomes.items()},
            native={side: self.before_surgery(side) for side in self.native},
        )
        copy.put(outcome)
        return copy

    def before_surgery(self, side: str) -> Shoulder:
        """With every flag that is no plan's own, such as that of a header which names the other side."""
        of_plans = [flag for outcome in self.outcomes[side].values() for flag in outcome.shoulder.flags]
        return replace(self.native[side], flags=[flag for flag in self.shoulders[side].flags if flag not in of_plans])

    def put_absence(self, side: str, reason: str) -> None:
        self._combine(side, {kind: Shoulder(missing=dict.fromkeys(names_of(kind), reason)) for kind in self.implants})

    def _combine(self, side: str, plans: dict[str, Shoulder]) -> None:
        self.shoulders[side] = combine(self.native[side], plans, prefixed=len(self.implants) > 1)
        if len(self.implants) == 1:
            self.shoulders[side].grades["prosthesis"] = Grade(self.implants[0], "chosen")

    def further_files(self) -> dict[str, Callable[[Path], object]]:
        outcomes = [outcome for by_kind in self.outcomes.values() for outcome in by_kind.values()]
        if not outcomes:
            return {}
        writers: dict[str, Callable[[Path], object]] = {}
        for outcome in outcomes:
            stem, scapula = f"{outcome.plan.implant}_{outcome.plan.side}", self.surfaces[f"scapula_{outcome.plan.side}"]
            writers[f"{stem}_scapula.stl"] = partial(_write_reamed, scapula, outcome)
            surfaces = outcome.surfaces | (outcome.arm.surfaces if outcome.arm else {})
            writers |= {f"{stem}_{name}.stl": partial(write_stl, surface) for name, surface in surfaces.items()}
        writers[PLACEMENT_FILE] = partial(write_record, record={"plans": list(map(_placement, outcomes))})
        writers[PLAN_FILE] = partial(write_json, content=plans_to_json(outcome.plan for outcome in outcomes))
        return writers


def reamed_scapula(scapula: Surface, outcome: Outcome) -> Surface:
    """Meshed again, on voxels along the implant's axis."""
    to_scan = matrix_of(outcome.frame)
    local = scapula.transformed(np.linalg.inv(to_scan))
    grid, reach = Grid.covering(local.vertices, _VOXEL_MM, _VOXEL_MM), outcome.component.half_axes.max()
    bone, box = voxelise(local, grid), grid.box_around(np.array([[-reach, -reach, -25], [reach, reach, 40]]))
    points = grid.to_lps(np.moveaxis(np.mgrid[box], 0, -1))
    bone[box] &= outcome.component.beyond_reamer(points, outcome.reamer_top) > 0
    return mask_surface(Volume(bone, grid.affine)).transformed(to_scan)


def _write_reamed(scapula: Surface, outcome: Outcome, path: Path) -> None:
    write_stl(reamed_scapula(scapula, outcome), path)


def _placement(outcome: Outcome) -> dict[str, Any]:
    content = {
        "side": outcome.plan.side,
        "implant": outcome.plan.implant,
        "guide_wire": outcome.guide_wire and _rod(outcome.guide_wire),
        "fixation": {rod.name: _rod(rod) | {"diameter": rod.diameter} for rod in outcome.rods},
        "glenoid_to_scan": _listed(matrix_of(outcome.frame)),
    }
    if arm := outcome.arm:
        contacts = {name: _listed(sweep.contact) for name, sweep in arm.sweeps.items() if sweep.contact is not None}
        content |= {
            "center_of_rotation": _listed(arm.centre),
            "neutral_arm_to_scan": _listed(arm.to_scan),
            "contacts": contacts,
        }
    return content


def _rod(rod: Rod) -> dict[str, Any]:
    return {"entry": _listed(rod.start), "direction": _listed(rod.direction), "length": round(rod.length, 1)}


def _listed(values: np.ndarray) -> list[Any]:
    return (values.astype(float).round(5) + 0.0).tolist()
