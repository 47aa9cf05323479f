"""What a plan comes to, in the scan's coordinates: all that a report, the files and the viewer need of it."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from shoulderkit.anatomy.vectors import Frame, Unmeasurable
from shoulderkit.imaging.surface import Surface
from shoulderkit.pipelines.plan import shapes
from shoulderkit.pipelines.plan.assembly import Assembly
from shoulderkit.pipelines.plan.component import Component
from shoulderkit.pipelines.plan.findings import describe
from shoulderkit.pipelines.plan.fixation import Rod
from shoulderkit.pipelines.plan.frames import matrix_of, to_world
from shoulderkit.pipelines.plan.motion import MOTIONS, Sweep
from shoulderkit.pipelines.plan.plans import Basis, Plan
from shoulderkit.pipelines.plan.reasons import required
from shoulderkit.pipelines.plan.seating import CONTACT_MM, DEEPEST_GAP_MM, relief
from shoulderkit.result import Patch, Scale, Shoulder

_GAP, _SEATED = (50, 110, 200), (60, 180, 110)
SEATING_SCALE = Scale(
    -3, 3, "mm", (_GAP, _GAP, (150, 190, 235), _SEATED, (245, 215, 70), (240, 140, 50), (200, 30, 40))
)


@dataclass(frozen=True, eq=False)
class ArmOutcome:
    """With the joint reduced and the arm in neutral."""

    surfaces: dict[str, Surface]
    seat: Frame  # of the head or cup
    centre: np.ndarray  # of rotation
    to_scan: np.ndarray  # the matrix that takes all this onto the humerus as it was scanned
    deltoid: tuple[np.ndarray, ...]  # its path before surgery and after it, where known
    sweeps: dict[str, Sweep]


@dataclass(frozen=True, eq=False)
class Outcome:
    plan: Plan
    basis: Basis  # of the bones as they are now
    shoulder: Shoulder
    scapular_frame: Frame
    frame: Frame  # of the glenoid component
    component: Component
    reamer_top: float
    surfaces: dict[str, Surface]
    seating_map: Patch
    rods: list[Rod]  # pegs and screws
    guide_wire: Rod | None
    arm: ArmOutcome | None

    @classmethod
    def of(cls, assembly: Assembly, with_motion: bool = True) -> Outcome:
        scapular, wire = assembly.site.frame, assembly.guide_wire
        to_scan, arm = matrix_of(scapular), None
        with suppress(Unmeasurable):
            arm = _arm(assembly, with_motion)
        return cls(
            assembly.plan,
            assembly.site.basis,
            describe(assembly, with_motion),
            scapular,
            to_world(assembly.frame, scapular),
            assembly.component,
            assembly.site.top(assembly.frame),
            {name: surface.transformed(to_scan) for name, surface in assembly.glenoid_surfaces.items()},
            _seating_map(assembly),
            [purchase.rod.placed(scapular) for purchase in (*assembly.pegs, *assembly.screws)],
            wire and wire.placed(scapular),
            arm,
        )

    def arm_pose(self, motion: str, share: float) -> np.ndarray:
        """The matrix that takes the neutral arm that share of the way to a motion's contact."""
        assert self.arm
        to_scan = matrix_of(self.scapular_frame)
        pose = self.arm.sweeps[motion].pose(self.scapular_frame.local(self.arm.centre), share)
        return to_scan @ matrix_of(pose) @ np.linalg.inv(to_scan)


def _arm(assembly: Assembly, with_motion: bool) -> ArmOutcome:
    scapular = assembly.site.frame
    neutral = Frame(scapular.world(assembly.arm_origin), scapular.axes)
    deltoid: tuple[np.ndarray, ...] = ()
    sweeps = {}
    with suppress(Unmeasurable):
        deltoid = tuple(map(scapular.world, assembly.deltoid_paths))
    for name in MOTIONS if with_motion else ():
        with suppress(Unmeasurable):
            sweep = assembly.sweep(name)
            sweeps[name] = replace(sweep, contact=None if sweep.contact is None else scapular.world(sweep.contact))
    return ArmOutcome(
        {name: surface.transformed(matrix_of(neutral)) for name, surface in assembly.arm_surfaces.items()},
        to_world(assembly.humeral.seat, neutral),
        scapular.world(assembly.centre),
        matrix_of(required(assembly.site.arm).frame) @ np.linalg.inv(matrix_of(neutral)),
        deltoid,
        sweeps,
    )


def _seating_map(assembly: Assembly) -> Patch:
    """How far the bone stands above the back surface, laid over whichever is higher so that neither hides it."""
    site, frame, component = assembly.site, assembly.frame, assembly.component
    rings = shapes.footprint(component, 24)
    sheet = shapes.loft(np.dstack([rings, np.zeros(rings.shape[:2])])[::-1])
    faces = sheet.faces[(sheet.faces != len(sheet.vertices) - 2).all(axis=1)]  # without the lid over its outline
    places = sheet.vertices[:, :2]
    back = component.back(places)
    heights = relief(site.bone, frame, places, back.min() - DEEPEST_GAP_MM, site.top(frame))
    proud = heights - back
    values = np.where(proud < -CONTACT_MM, np.minimum(proud, -1), np.maximum(proud, 0))  # all that is seated is warm
    points = np.column_stack([places, np.maximum(heights, back) + 0.4])
    surface = Surface(points, faces).transformed(matrix_of(to_world(frame, site.frame)))
    return Patch("Gap, or depth of reaming", surface, _SEATED, values=values, scale=SEATING_SCALE)
