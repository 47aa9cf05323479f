"""A plan put together on its shoulder: every part in place, with the joint reduced and the arm in neutral."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shoulderkit.anatomy.vectors import Frame, Unmeasurable
from shoulderkit.imaging.surface import Surface
from shoulderkit.pipelines.plan import fixation, shapes
from shoulderkit.pipelines.plan.catalogue import Catalogue
from shoulderkit.pipelines.plan.component import Component
from shoulderkit.pipelines.plan.fields import FAR_MM, Field
from shoulderkit.pipelines.plan.fixation import Purchase, Rod
from shoulderkit.pipelines.plan.frames import matrix_of
from shoulderkit.pipelines.plan.humeral import HumeralComponent, place_humeral
from shoulderkit.pipelines.plan.motion import Sweep, is_free, sweep_all
from shoulderkit.pipelines.plan.offsets import deltoid_insertion, wrapped_path
from shoulderkit.pipelines.plan.plans import Plan
from shoulderkit.pipelines.plan.reasons import required
from shoulderkit.pipelines.plan.seating import Seating, measure_seating
from shoulderkit.pipelines.plan.site import Site

_PLAY_MM = 2.0  # a head slides on its glenoid, so bone that comes this far into the component is not yet stopped


@dataclass(frozen=True, eq=False)
class Assembly:
    """Each part is worked out when it is first needed, in the scapula's frame. The arm's may be `Unmeasurable`."""

    site: Site
    plan: Plan
    catalogue: Catalogue

    @cached_property
    def frame(self) -> Frame:
        return self.plan.glenoid.frame

    @cached_property
    def face_frame(self) -> Frame:
        return Frame(self.frame.world(np.array([0, 0, self.plan.parts.plate.thickness])), self.frame.axes)

    @cached_property
    def component(self) -> Component:
        parts, pose = self.plan.parts, self.plan.glenoid
        return Component(parts.plate, parts.augment, pose.augment_direction)

    @cached_property
    def seating(self) -> Seating:
        return measure_seating(self.site.bone, self.component, self.frame, self.site.top(self.frame))

    @cached_property
    def pegs(self) -> list[Purchase]:
        return [self._purchase(peg.placed(self.frame)) for peg in fixation.pegs_of(self.component, self.plan.parts)]

    @cached_property
    def screws(self) -> list[Purchase]:
        site = self.site
        aimed = fixation.aim_screws(site.bone, site.density, site.notches, self.component, self.frame, self.plan.parts)
        return list(map(self._purchase, aimed))

    def _purchase(self, rod: Rod) -> Purchase:
        return fixation.measure_purchase(self.site.bone, self.site.density, rod)

    @cached_property
    def guide_wire(self) -> Rod | None:
        return fixation.guide_wire(self.site.bone, self.frame, self.site.top(self.frame))

    @cached_property
    def humeral(self) -> HumeralComponent:
        """In the arm's frame."""
        arm = required(self.site.arm)
        if (plan := self.plan).humerus is None:
            raise Unmeasurable("the plan has no humeral component")
        return place_humeral(arm, plan.parts, plan.humerus, plan.remove_osteophytes, self.catalogue)

    @cached_property
    def centre(self) -> np.ndarray:
        """Of rotation."""
        if sphere := self.plan.parts.glenosphere:
            return self.face_frame.world(np.array([0, -sphere.eccentricity, sphere.offset]))
        return self.face_frame.world(np.array([0, 0, self.humeral.radius]))

    @cached_property
    def arm_origin(self) -> np.ndarray:
        """Where the native head's centre comes to lie."""
        return self.centre - self.humeral.centre

    @cached_property
    def arm_points(self) -> np.ndarray:
        return np.vstack([self.humeral.cut.points, self.humeral.bearing.vertices]) + self.arm_origin

    @cached_property
    def sweeps(self) -> dict[str, Sweep]:
        required(self.site.arm).require_whole()
        return sweep_all(self._obstacle(), self.arm_points, self.centre)

    @property
    def hangs_free(self) -> bool:
        return is_free(self._obstacle(), self.arm_points, self.centre)

    def sweep(self, name: str) -> Sweep:
        sweeps = self.sweeps
        if name != "adduction":  # any other may end on the acromion
            required(self.site.acromial_edge)
        if name not in ("abduction", "adduction") and sweeps[name].angle <= 0:
            raise Unmeasurable("the arm already meets the scapula where this motion starts")
        return sweeps[name]

    @cached_property
    def deltoid_paths(self) -> tuple[np.ndarray, np.ndarray]:
        """Before surgery and after it."""
        after, arm = self.arm_points, required(self.site.arm)
        arm.require_whole()
        origin, before = required(self.site.acromial_edge), required(self.site.head_centre)
        insertion = deltoid_insertion(arm)
        return (
            wrapped_path(origin, insertion + before, arm.native.points + before),
            wrapped_path(origin, insertion + self.arm_origin, after),
        )

    def _obstacle(self) -> Field:
        """The reamed scapula, with the body of an anatomic component."""
        component, top = self.component, self.site.top(self.frame)

        def operated(points: np.ndarray, distances: np.ndarray) -> np.ndarray:
            local = self.frame.local(points)
            beyond = component.beyond_reamer(local, np.inf)
            distances = np.clip(np.minimum(-beyond, top - local[..., 2]), distances, FAR_MM)
            if not self.plan.parts.glenoid:
                return distances
            return np.minimum(distances, np.maximum(beyond, local[..., 2] + _PLAY_MM - component.face(local[..., :2])))

        return self.site.bone.changed(self.frame.origin, component.half_axes.max() + 6, operated)

    @cached_property
    def glenoid_surfaces(self) -> dict[str, Surface]:
        parts, matrix = self.plan.parts, matrix_of(self.frame)
        mesh = self.catalogue.mesh_of(parts.plate)
        shells = [mesh.transformed(matrix)] if mesh else []
        if not mesh or parts.augment:
            shells.append(shapes.plate_shape(self.component).transformed(matrix))
        if not (mesh and parts.glenoid):
            shells += [shapes.rod_shape(peg.rod) for peg in self.pegs]
        surfaces = {self.plan.roles[0]: shapes.joined(shells)}
        if self.screws:
            surfaces["screws"] = shapes.joined(shapes.rod_shape(screw.rod) for screw in self.screws)
        if sphere := parts.glenosphere:
            shape = self.catalogue.mesh_of(sphere) or shapes.glenosphere_shape(sphere)
            surfaces["glenosphere"] = shape.transformed(matrix_of(self.face_frame))
        return surfaces

    @cached_property
    def arm_surfaces(self) -> dict[str, Surface]:
        """In the arm's frame."""
        bearing = "head" if self.plan.parts.head else "cup"
        return {"humerus": self.humeral.cut.remainder, bearing: self.humeral.bearing, "stem": self.humeral.stem}
