"""One humerus's parts, each found when it is first needed. A part that is not there raises `Unmeasurable`."""

from contextlib import suppress
from dataclasses import dataclass
from typing import cast

import numpy as np

from shoulderkit.anatomy import density, thresholds
from shoulderkit.anatomy.bone import Bone, outermost
from shoulderkit.anatomy.groove import Groove, find_grooves
from shoulderkit.anatomy.head import Head, find_head
from shoulderkit.anatomy.hill_sachs import HillSachs, find_hill_sachs
from shoulderkit.anatomy.neck import Neck, find_neck
from shoulderkit.anatomy.osteophytes import Osteophytes, find_osteophytes
from shoulderkit.anatomy.parts import Parts, once
from shoulderkit.anatomy.rays import RadialSurface
from shoulderkit.anatomy.shaft import Canal, find_canal, find_epicondyles
from shoulderkit.anatomy.vectors import Frame, Unmeasurable, across, lengths, unit
from shoulderkit.structures import Side

_BEYOND_HEAD_MM = 20.0
_TUBEROSITY_MM = 15.0  # below the head's centre
_CLEAR_GROOVE_MM, _CLEAR_RATIO, _CLEAR_ANGLE = 2.5, 2.0, 12.0


@dataclass(frozen=True, eq=False)
class Humerus(Parts):
    bone: Bone
    side: Side

    @once
    def head(self) -> Head:
        self.require_slices(thresholds.THICKEST_SLICE)
        return find_head(self.bone, self.manual.get("humeral_head_center"))

    @once
    def osteophytes(self) -> Osteophytes:
        self.require_detail()
        return find_osteophytes(self.bone, self.head(), 2 * np.sort(lengths(self.voxel))[1:].prod())

    @once
    def canal(self) -> Canal:
        return find_canal(self.bone, self.head().sphere.centre, self.head().shaft, self.manual)

    def distal(self) -> np.ndarray:
        """Down the canal or, where too little of it is in view, towards the shaft: good to about 15°."""
        with suppress(Unmeasurable):
            return self.canal().distal
        if (shaft := self.head().shaft) is None:
            raise Unmeasurable("the neck of the humerus is not in view")
        return shaft

    @once
    def around_head(self) -> RadialSurface:
        sphere = self.head().sphere
        return RadialSurface.of(self.bone, sphere.centre, sphere.radius + _BEYOND_HEAD_MM)

    @once
    def neck(self) -> Neck:
        self.require_detail()
        self.require_pixels(thresholds.COARSEST_PIXEL, "anatomic neck")
        head = self.head()
        neck = find_neck(self.around_head(), head.sphere, self._frame(head.pole, -self.distal()), self.manual)
        if self.bone.distance_to_cut(neck.ring) < 2:
            raise Unmeasurable("the anatomic neck is cut off by the edge of the scan")
        return neck

    def upright(self) -> Frame:
        """At the head's centre: x forwards, y up the shaft, z the way that the head faces."""
        return self._frame(across(self.neck().frame.axes[2], self.distal()), -self.distal())

    def frame(self) -> Frame:
        """The same, on the canal."""
        return Frame(self.canal().origin, self.upright().axes)

    def _frame(self, z: np.ndarray, up: np.ndarray) -> Frame:
        """Its z points medially, so a right one is left-handed."""
        y = unit(across(up, unit(z)))
        forwards = np.cross(unit(z), y) * (1 if self.side == "right" else -1)
        return Frame(self.head().sphere.centre, np.array([forwards, y, unit(z)]))

    @once
    def greater_tuberosity(self) -> np.ndarray:
        """Its most lateral point."""
        frame, sphere = self.upright(), self.head().sphere
        upper = self.bone.near(sphere.centre, sphere.radius + _BEYOND_HEAD_MM)
        upper = upper.part(frame.local(upper.points)[:, 1] > -_TUBEROSITY_MM)
        point = outermost(upper, -frame.axes[2])
        if self.bone.distance_to_cut(point) < 5:
            raise Unmeasurable("the greater tuberosity is cut off by the edge of the scan")
        return point

    @once
    def epicondyles(self) -> dict[str, np.ndarray]:
        return find_epicondyles(self.bone, self.canal(), self.frame().axes[2], self.head().sphere.radius, self.manual)

    def retroversion(self) -> float:
        """How far the head faces behind the epicondylar axis, in degrees."""
        medial, lateral = self.epicondyles().values()
        x, _, z = self.frame().axes @ (medial - lateral)
        return float(np.degrees(np.arctan2(x, z)))

    @once
    def grooves(self) -> tuple[Groove, Groove]:
        """The deepest in front of the greater tuberosity's middle, and the deepest behind it."""
        self.greater_tuberosity()
        return find_grooves(self.around_head(), self.upright())

    def bicipital_groove(self) -> Groove:
        if self.grooves()[0].depth < thresholds.LEAST_GROOVE:
            raise Unmeasurable("the mask shows no bicipital groove")
        return self.grooves()[0]

    @once
    def hill_sachs(self) -> HillSachs:
        lesion = find_hill_sachs(self.around_head(), self.head().sphere, self.neck(), self.manual)
        if self.bone.distance_to_cut(lesion.searched.vertices[::20]) < 2:
            raise Unmeasurable("the back of the humeral head is cut off by the edge of the scan")
        return lesion

    def hill_sachs_interval(self) -> float:
        if (interval := self.hill_sachs().interval) is None:
            raise Unmeasurable("there is no Hill-Sachs lesion")
        return interval

    @once
    def spongy_head(self) -> density.Spongy:
        return self._spongy((-self.neck().height, 0))

    @once
    def spongy_metaphysis(self) -> density.Spongy:
        return self._spongy(density.METAPHYSIS_MM)

    def _spongy(self, depths: tuple[float, float]) -> density.Spongy:
        ct, neck = self.hounsfield(), self.neck()
        return density.Spongy.at(ct, density.spongy_points(self.bone, neck.frame, neck.diameters[0] / 2 + 2, depths))

    @once
    def cortex(self) -> density.Cortex:
        ct = self.hounsfield()
        if (blur := lengths(across(self.voxel, self.canal().distal)).max()) > thresholds.COARSEST_FOR_CORTEX:
            raise Unmeasurable(f"voxels {blur:.1f} mm across the shaft cannot resolve its cortex")
        return density.find_cortex(ct, self.canal())


def side_by_groove(bone: Bone) -> Side | None:
    """The bicipital groove lies in front. None where the bone does not show that clearly."""
    with suppress(Unmeasurable):
        grooves = Humerus(bone, "right").grooves()
        for side, groove, rival in zip(("right", "left"), grooves, grooves[::-1], strict=True):
            if groove.depth > max(_CLEAR_GROOVE_MM, _CLEAR_RATIO * rival.depth) and abs(groove.angle) > _CLEAR_ANGLE:
                return cast(Side, side)
    return None
