"""From a result's outlines, in any modality, to the geometry of each joint."""

from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shoulderkit.anatomy.bone import Bone
from shoulderkit.anatomy.field_of_view import FieldOfView, cut_test
from shoulderkit.anatomy.fragments import split_off_fragments
from shoulderkit.anatomy.head import could_be_humerus
from shoulderkit.anatomy.humerus import Humerus
from shoulderkit.anatomy.shoulder import Geometry
from shoulderkit.anatomy.template import fit_scapula
from shoulderkit.anatomy.vectors import Unmeasurable
from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.scan import Scan
from shoulderkit.imaging.surface import Surface
from shoulderkit.pipelines.bones.checks import acquired_voxel
from shoulderkit.pipelines.bones.definitions import FRACTURE, IN_PIECES, METAL, SLICES_MISSING
from shoulderkit.pipelines.sides import require_humerus_side, require_side
from shoulderkit.pipelines.stage.landmarks import Landmarks, snap_to_humerus, snap_to_scapula
from shoulderkit.result import Result
from shoulderkit.structures import SIDES, Side

_SLIVER_MM2 = 3000.0  # as little as a scan may show of a humerus at its edge
_LOOSE = 0.25  # of the humerus's area; a smaller separate piece is no part of it
_BONE_MM = (30, 450)
_DAMAGED = (METAL, *(flags["scapula"] for flags in (FRACTURE, IN_PIECES, SLICES_MISSING)))


@dataclass(frozen=True, eq=False)
class Outlines:
    result: Result  # with its surfaces
    field: FieldOfView | None
    manual: Landmarks
    from_meshes: bool = False
    drawn_on: Scan | None = None  # the CT whose slices the masks lie on, if they do

    def measure_each(
        self,
        measure: Callable[[Side, Geometry], None],
        names: Sequence[str],
        skipped: Collection[str] = (),
        beside: Callable[[Geometry], object] = lambda _: None,
    ) -> dict[str, Geometry]:
        """Call `measure` for each side that has a geometry, and return those. In any other, `names` are absent.

        `beside` runs meanwhile, to find parts that `measure` needs later.
        """
        sides = [side for side in SIDES if side in self.result.shoulders and side not in skipped]
        joints: dict[Side, Geometry] = {}
        unbroken: dict[Side, Geometry] = {}

        def attempt(side: Side) -> Unmeasurable | None:
            try:
                geometry = joints[side] = replace(self.geometry(side), unbroken=unbroken)
            except Unmeasurable as reason:
                self.result.shoulders[side].missing |= dict.fromkeys(names, str(reason))
                return reason
            with ThreadPoolExecutor(2) as bones:  # each bone's own parts side by side; a failure is remembered too
                for part in (geometry.blade, geometry.osteophytes):
                    bones.submit(part)
            if not (geometry.fragment_ml or self.result.shoulders[side].has_flag(*_DAMAGED)):
                unbroken[side] = geometry
            return None

        with ThreadPoolExecutor() as pool:
            reasons = list(pool.map(attempt, sides))
            pool.map(beside, joints.values())
            list(pool.map(measure, joints, joints.values()))
        if all(reasons) and not skipped:
            raise RefusedInput(f"Nothing can be measured: {' and '.join(map(str, reasons))}.")
        return {side: joints[side] for side in sides if side in joints}

    def geometry(self, side: Side) -> Geometry:
        result = self.result
        mask = None if self.from_meshes else result.segmentation
        # A scan's edge can part an acromion from its scapula, but what lies loose beside a humerus is no osteophyte.
        with ThreadPoolExecutor(2) as pool:
            scapula, humerus = pool.map(self._bone, (f"scapula_{side}", f"humerus_{side}"), (0.0, _LOOSE))
        if scapula is None:
            raise Unmeasurable(f"there is no {side} scapula")
        self._require_millimetres("scapula", side)
        fit = require_side(fit_scapula(scapula), side)
        if not fit.is_scapula:
            cause = "is too cut off to be recognised" if len(scapula.cut) else "is not shaped and sized like one"
            raise Unmeasurable(f"the {side} scapula {cause}")
        self._require_head(humerus, side)
        name = f"scapula_{side}"
        is_cut = cut_test(mask.grid, mask.segments[name], self.field) if mask else None
        intact, fragment_ml = split_off_fragments(result.surfaces[name], fit.frame, is_cut)
        if fragment_ml:
            scapula = self._bone(name, 0.0, intact) or scapula
        placed = self.manual.get(side, {})
        manual = snap_to_scapula(placed, scapula, fit) | snap_to_humerus(placed, humerus, side)
        return Geometry(scapula, fit, humerus, fragment_ml, manual=manual, **self._scanning(side, fit.frame.origin))

    def humerus_alone(self, side: Side) -> Humerus:
        if (bone := self._bone(f"humerus_{side}", _LOOSE)) is None:
            raise RefusedInput(f"Nothing can be measured: there is no {side} scapula or humerus.")
        self._require_millimetres("humerus", side)
        self._require_head(bone, side)
        require_humerus_side(bone, side)
        manual = snap_to_humerus(self.manual.get(side, {}), bone, side)
        return Humerus(bone, side, manual=manual, **self._scanning(side, bone.points.mean(axis=0)))

    def _scanning(self, side: Side, point: np.ndarray) -> dict[str, Any]:
        """The fields of `Parts` that say what the scan resolves at that point."""
        mask = None if self.from_meshes else self.result.segmentation
        voxel = np.zeros((3, 3)) if mask is None else mask.grid.affine[:3, :3].T
        return {
            "voxel": acquired_voxel(self.drawn_on, point) if self.drawn_on else voxel,
            "metal": self.result.shoulders[side].has_flag(METAL),
            "ct": self.drawn_on.volume if self.drawn_on else None,
        }

    def _require_millimetres(self, bone: str, side: Side) -> None:
        size = np.ptp(self.result.surfaces[f"{bone}_{side}"].vertices, axis=0).max()
        if self.from_meshes and not _BONE_MM[0] < size < _BONE_MM[1]:
            raise RefusedInput(f"The mesh of the {side} {bone} is {size:.3g} units long, so it is not in millimetres.")

    def _require_head(self, humerus: Bone | None, side: Side) -> None:
        if humerus is not None and self._is_doubted(f"humerus_{side}", humerus) and not could_be_humerus(humerus):
            raise RefusedInput(f"The mask's {side} humerus is not shaped and sized like one: it has no head.")

    def _is_doubted(self, name: str, bone: Bone) -> bool:
        """An imported outline may be of another bone altogether, and a sliver is too small to tell."""
        if self.from_meshes or self.result.segmentation is None:
            return True
        return not self.result.segmentation.segments[name].provenance.models and bone.areas.sum() > _SLIVER_MM2

    def _bone(self, name: str, loose: float, part: Surface | None = None) -> Bone | None:
        surface, mask = part or self.result.surfaces.get(name), self.result.segmentation
        if surface is None:
            return None
        if self.from_meshes or mask is None:
            return Bone.of(surface, loose=loose)
        is_cut = cut_test(mask.grid, mask.segments[name], self.field)
        bone = Bone.of(surface, is_cut, dense=mask.grid.spacing.max() <= 1.5, loose=loose)
        return bone if len(bone.points) else None
