"""One shoulder's parts, each found when it is first needed. A part that is not there raises `Unmeasurable`."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from shoulderkit.anatomy import density, fossa, joint, premorbid, processes, rim_loss, thresholds, vault, wear
from shoulderkit.anatomy.blade import Blade, find_blade
from shoulderkit.anatomy.bone import Bone
from shoulderkit.anatomy.glenoid import CUT_OFF, Glenoid, find_glenoid
from shoulderkit.anatomy.head import Head
from shoulderkit.anatomy.humerus import Humerus
from shoulderkit.anatomy.osteophytes import Osteophytes
from shoulderkit.anatomy.parts import SLACK_MM, Parts, once
from shoulderkit.anatomy.template import Fit
from shoulderkit.anatomy.vectors import Frame, Unmeasurable, degrees_between, lengths, unit
from shoulderkit.structures import Side, other_side

_RIM_MARGIN_MM = 3.0
_VAULT_HALF_WIDTH_MM = 15.0


@dataclass(frozen=True, eq=False)
class Geometry(Parts):
    scapula: Bone
    fit: Fit
    humerus: Bone | None = None
    fragment_ml: float = 0.0  # of loose pieces of the glenoid, which `scapula` leaves out
    unbroken: Mapping[Side, "Geometry"] = field(default_factory=dict)  # those of the same scan, by side

    @once
    def arm(self) -> Humerus:
        if self.humerus is None:
            raise Unmeasurable("there is no humerus in the mask")
        return Humerus(self.humerus, self.fit.side, manual=self.manual, voxel=self.voxel, metal=self.metal, ct=self.ct)

    @once
    def glenoid(self) -> Glenoid:
        self.require_slices(thresholds.THICKEST_SLICE)
        self.require_pixels(thresholds.COARSEST_PIXEL, "glenoid")
        glenoid = find_glenoid(self.scapula, self.fit.frame, self.manual, self.fit.size)
        # An outline often stops a slice short of the scan's edge, and then looks like a whole, small glenoid.
        around = glenoid.rim + max(_RIM_MARGIN_MM, 1.5 * self.slice_mm) * unit(glenoid.rim - glenoid.frame.origin)
        if self.scapula.is_cut and np.count_nonzero(self.scapula.is_cut(around)) > 1:
            raise Unmeasurable(CUT_OFF)
        return glenoid

    @once
    def blade(self) -> Blade:
        return find_blade(self.scapula, self.fit, self.glenoid().frame.origin, self.manual)

    @once
    def rough_frame(self) -> Frame:
        """The scapular frame or, where it is not in view, the mean scapula's: good for directions, not for angles."""
        try:
            return self.blade().frame
        except Unmeasurable:
            return Frame(self.glenoid().frame.origin, self.fit.frame.axes)

    def head(self) -> Head:
        return self.arm().head()

    def is_dislocated(self) -> bool:
        """False where that cannot be told."""
        try:
            return not joint.is_articulated(self.glenoid(), self.head())
        except Unmeasurable:
            return False

    @once
    def seated_head(self) -> Head:
        if not joint.is_articulated(self.glenoid(), self.head()):
            raise Unmeasurable(joint.DISLOCATED)
        return self.head()

    @once
    def hanging_head(self) -> Head:
        """Raising the arm moves the head on the glenoid and closes the gap under the acromion."""
        head = self.seated_head()
        if head.shaft is None:
            raise Unmeasurable("too little of the shaft is in view to tell whether the arm is raised")
        if degrees_between(head.shaft, -self.rough_frame().axes[1]) > thresholds.RAISED_ARM:
            raise Unmeasurable("the arm is raised")
        return head

    @once
    def osteophytes(self) -> Osteophytes:
        self.require_detail()
        if self.is_dislocated() and self.head().sphere.distance(self.glenoid().rim).min() < 0:
            raise Unmeasurable(
                "the head is locked on the glenoid's rim, and the edge of its dent would read as an osteophyte"
            )
        return self.arm().osteophytes()

    @once
    def joint_space(self) -> joint.JointSpace:
        self.require_detail()
        self.seated_head()
        extent = float(lengths(self.voxel @ self.glenoid().frame.axes[2]))
        if extent > thresholds.COARSEST_FOR_NARROWING + SLACK_MM:
            raise Unmeasurable(f"voxels {extent:.1f} mm across the joint cannot tell a narrowed gap from a normal one")
        return joint.joint_space(self.glenoid(), self.arm().bone)

    @once
    def acromion(self) -> Bone:
        return joint.find_acromion(self.scapula, self.glenoid(), self.rough_frame())

    @once
    def acromial_edge(self) -> np.ndarray:
        if "acromion_lateral" in self.manual:
            return self.manual["acromion_lateral"]
        return joint.acromial_edge(self.acromion(), self.glenoid(), self.blade().frame)

    @once
    def acromiohumeral(self) -> tuple[float, np.ndarray]:
        head = self.hanging_head()
        self.require_detail()
        gap, ends = joint.acromiohumeral_line(self.acromion(), self.arm().bone, head)
        extent = float(lengths(self.voxel @ self.rough_frame().axes[1]))
        if extent > thresholds.COARSEST_FOR_INTERVAL + SLACK_MM:
            raise Unmeasurable(f"voxels {extent:.1f} mm across it cannot tell a narrowed interval from a normal one")
        return gap, ends

    @once
    def acromion_ends(self) -> dict[str, np.ndarray]:
        return processes.acromion_ends(self.acromion(), self.blade().frame, self.manual)

    @once
    def coracohumeral(self) -> tuple[float, np.ndarray]:
        self.hanging_head()
        self.require_detail()
        coracoid = processes.find_coracoid(self.scapula, self.glenoid(), self.rough_frame())
        return processes.coracohumeral_line(coracoid, self.arm().bone)

    @once
    def fossa_floor(self) -> fossa.FossaFloor:
        self.require_slices(thresholds.THICKEST_FOR_DETAIL)
        return fossa.find_fossa_floor(self.scapula, self.rough_frame(), self.glenoid(), self.manual)

    @once
    def vault_depth(self) -> float:
        self.require_detail()
        return vault.vault_depth(self.scapula, self.glenoid().frame)

    @once
    def concavity(self) -> wear.Concavity:
        return wear.concavity(self.glenoid())

    @once
    def bone_loss(self) -> rim_loss.BoneLoss:
        self.require_detail()
        self.require_slices(thresholds.THICKEST_FOR_BONE_LOSS)
        return rim_loss.bone_loss(self.glenoid(), self.fit.frame)

    @once
    def spongy_vault(self) -> density.Spongy:
        ct, face = self.hounsfield(), self.glenoid()
        self.require_detail()
        spongy = density.spongy_points(self.scapula, face.frame, _VAULT_HALF_WIDTH_MM, density.VAULT_MM)
        behind_face = lengths(face.frame.local(spongy)[:, :2]) < _VAULT_HALF_WIDTH_MM * self.fit.size
        return density.Spongy.at(ct, spongy[behind_face])

    def is_worn(self) -> bool:
        """Whether the outlines show a narrowed joint space, or more than small osteophytes."""
        return any(self._signs_of_wear())

    def _signs_of_wear(self) -> list[bool]:
        """One for each sign that can be measured. Rounded as the numbers are, so that it agrees with their grades."""
        signs = []
        with suppress(Unmeasurable):
            signs.append(round(self.osteophytes().size, 2) >= thresholds.MEDIUM_OSTEOPHYTE)
        with suppress(Unmeasurable):
            signs.append(round(self.joint_space().narrow, 2) < thresholds.NARROWED_GAP)
        return signs

    @once
    def healthy_other_side(self) -> "Geometry":
        if (other := self.unbroken.get(other_side(self.fit.side))) is None:
            raise Unmeasurable("no whole other shoulder is in view")
        try:
            signs, face = other._signs_of_wear(), other.glenoid()
            is_whole = rim_loss.bone_loss(face, other.fit.frame).area < thresholds.WHOLE_RIM
        except Unmeasurable:
            raise Unmeasurable("the other shoulder's glenoid cannot be measured") from None
        if not signs or any(signs) or not is_whole or face.roughness > thresholds.GLENOID_ROUGHNESS:
            raise Unmeasurable("the other shoulder is not seen to be healthy")
        return other

    @once
    def premorbid(self) -> premorbid.Premorbid:
        self.require_detail()
        self.blade()  # less of the scapula says too little of its face
        try:
            other = self.healthy_other_side()
            template = premorbid.other_side_template(other.scapula, other.fit, other.glenoid())
        except Unmeasurable:
            template = premorbid.mean_template()
        return premorbid.find_premorbid(self.scapula, self.fit, self.glenoid(), template)

    def loss_against_other_side(self) -> float:
        self.bone_loss()
        self.healthy_other_side()
        return rim_loss.loss_against(self.glenoid(), self.premorbid().face)
