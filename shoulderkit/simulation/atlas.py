"""An atlas of meshes, with spare bones, posed at random to give many anatomies.

Its folder has `humerus_right.ply`, `scapula_right.ply`, `clavicle_right.ply`, `ribs_right.ply`, `spine.ply` and
`sternum.ply`, in LPS. For the muscle network it also needs `deltoid_right.ply` and the muscles round it. A folder of
spare bones that has those is a second atlas, and each gives 16 patients.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial import ConvexHull, KDTree
from scipy.spatial.transform import Rotation

from shoulderkit.anatomy.vectors import unit
from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.surface import Surface
from shoulderkit.imaging.surface_files import read_surface
from shoulderkit.imaging.volume import MIRROR, Grid, Volume, apply_affine
from shoulderkit.imaging.voxelise import voxelise
from shoulderkit.simulation.anatomy import Anatomy, Bone, Joint, find_joint, head_of
from shoulderkit.simulation.fields import FAR, about, sample, signed_distance, surface_distance
from shoulderkit.simulation.soft_tissue import paint_surroundings
from shoulderkit.structures import BONES

_BONE_SPACING = 0.5
_THORAX = ("ribs_right", "spine", "sternum")
_FOREARM = ("radius_right", "ulna_right")
_NOT_MUSCLE = ("bursa", *BONES, *_THORAX, *_FOREARM)  # how their names begin

Motions = tuple[np.ndarray, ...]  # of the humerus, scapula, clavicle and thorax


def _read_bone(path: Path) -> Bone:
    surface = read_surface(path)
    return Bone.of(surface_distance(surface.transformed(MIRROR) if "left" in path.stem else surface, _BONE_SPACING))


def _frame(origin: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    second = unit(second - (second @ first) * first)
    return np.vstack([np.column_stack([first, second, np.cross(first, second), origin]), [0, 0, 0, 1]])


def _turn(axis: np.ndarray | list[float], degrees: float) -> np.ndarray:
    return Rotation.from_rotvec(unit(np.asarray(axis, float)) * degrees, degrees=True).as_matrix()


def _blade_frame(scapula: Bone, joint: Joint) -> np.ndarray:
    return _frame(joint.glenoid, unit(scapula.points.mean(axis=0) - joint.glenoid), joint.superior)


def skinned(mesh: Surface, pull: np.ndarray, motions: Motions) -> Surface:
    """Each vertex follows each bone by its share of `pull`."""
    return replace(mesh, vertices=np.einsum("vm,mvx->vx", pull, [apply_affine(mesh.vertices, m) for m in motions]))


class Atlas:
    """A folder of `<structure>_right.ply` meshes in LPS, with `ribs_right`, `spine`, `sternum` and any muscles.

    Each folder of `spares` holds a humerus in any pose, or a humerus with its scapula. They take turns with the
    atlas's own bones, or replace them when `own_bones` is false. So do `scapulae`: whole right ones in any pose.
    """

    clearance_mm = (5, 16)  # from the chest to the scapula: where it is nearest, and over much of the blade

    def __init__(
        self,
        folder: Path,
        spares: Iterable[Path] = (),
        own_bones: bool = True,
        scapulae: Iterable[tuple[Bone, Joint]] = (),
    ) -> None:
        meshes = {path.stem: read_surface(path) for path in sorted(folder.glob("*.ply"))}
        for name in (*_THORAX, *(f"{bone}_right" for bone in BONES)):
            if name not in meshes:
                raise RefusedInput(f"The atlas has no {name}.ply.")
        self._meshes = meshes
        self._bones = {name: _read_bone(folder / f"{name}_right.ply") for name in BONES}
        self._joint = find_joint(self._bones["humerus"], self._bones["scapula"])
        self._humeri: list[Bone] = []
        self._scapulae: list[Bone] = []
        for spare in spares:
            self._add_spares(spare)
        for scapula, joint in scapulae:
            self.add_scapula(scapula, joint)
        for name, choices in (("humerus", self._humeri), ("scapula", self._scapulae)):
            if own_bones or not choices:
                choices.append(self._bones[name])

        thorax = np.vstack([meshes[name].vertices for name in _THORAX])
        grid = Grid.covering(thorax, 1.0, margin=1)
        solid = np.logical_or.reduce([voxelise(meshes[name], grid) for name in _THORAX])
        self._thorax = Bone.of(signed_distance(Volume(solid, grid.affine)))
        ribs = meshes["ribs_right"].vertices[::10]
        self._chest = ConvexHull(np.vstack([ribs, apply_affine(ribs, MIRROR)]))
        anchors = [KDTree(bone.points[::20]) for bone in (*self._bones.values(), self._thorax)]
        self._muscles = {}
        for name, mesh in meshes.items():
            if not (name.startswith(_NOT_MUSCLE) or name.endswith("_left") or "_part_" in name):
                pull = np.column_stack([(tree.query(mesh.vertices)[0] + 4) ** -3.0 for tree in anchors])
                self._muscles[name] = mesh, pull / pull.sum(axis=1, keepdims=True)

    def _add_spares(self, folder: Path) -> None:
        found = {
            name: _read_bone(path)
            for name in BONES[:2]
            for side in ("left", "right")
            if (path := folder / f"{name}_{side}.ply").exists()
        }
        if "humerus" not in found:
            raise RefusedInput("A folder of spare bones has no humerus_right.ply or humerus_left.ply.")
        head, pole, shaft = head_of(found["humerus"])
        target = _frame(self._joint.head.centre, self._joint.shaft, self._joint.pole)
        self._humeri.append(found["humerus"].transformed(target @ np.linalg.inv(_frame(head.centre, shaft, pole))))
        if "scapula" in found:
            self.add_scapula(found["scapula"], find_joint(found["humerus"], found["scapula"]))

    def add_scapula(self, scapula: Bone, joint: Joint) -> None:
        """A whole right scapula in any pose, to take turns with the others."""
        target = _blade_frame(self._bones["scapula"], self._joint)
        self._scapulae.append(scapula.transformed(target @ np.linalg.inv(_blade_frame(scapula, joint))))

    def pose(self, rng: np.random.Generator, elevation: float) -> Anatomy:
        """An anatomy with the arm raised by `elevation` degrees."""
        humerus = self._humeri[rng.integers(len(self._humeri))]
        scapula = self._scapulae[rng.integers(len(self._scapulae))]
        girdles = [self._girdle(rng, elevation) for _ in range(25)]
        to_clavicle, to_scapula = min(
            girdles, key=lambda pair: self._chest_misfit(apply_affine(scapula.points[::40], pair[1]))
        )
        scapula = scapula.transformed(to_scapula)
        arms = [self._arm(rng, elevation, to_scapula) for _ in range(12)]
        to_humerus = min(
            arms, key=lambda arm: np.sum(sample(scapula.distance, apply_affine(humerus.points[::10], arm), FAR) < 1)
        )
        bones = {
            "humerus": humerus.transformed(to_humerus),
            "scapula": scapula,
            "clavicle": self._bones["clavicle"].transformed(to_clavicle),
            "other": self._thorax,
        }
        return self._dressed(bones, (to_humerus, to_scapula, to_clavicle, np.eye(4)), rng)

    def _dressed(self, bones: dict[str, Bone], motions: Motions, rng: np.random.Generator) -> Anatomy:
        return self._in_body(bones, [skinned(*muscle, motions) for muscle in self._muscles.values()], motions, rng)

    def _in_body(
        self, bones: dict[str, Bone], muscles: list[Surface], motions: Motions, rng: np.random.Generator
    ) -> Anatomy:
        forearm = [self._meshes[name].transformed(motions[0]) for name in _FOREARM if name in self._meshes]
        chest = Surface(self._chest.points, self._chest.simplices)
        surroundings = paint_surroundings(bones, muscles, forearm, chest, rng)
        return Anatomy(bones, find_joint(bones["humerus"], bones["scapula"]), surroundings)

    def _girdle(self, rng: np.random.Generator, elevation: float) -> tuple[np.ndarray, np.ndarray]:
        """The clavicle swings on the sternum and carries the scapula, which turns a third as far as the arm."""
        points = self._bones["clavicle"].points
        sternal, acromial = points[points[:, 0].argmax()], points[points[:, 0].argmin()]
        raised = elevation / 160
        swing = _turn([0, 1, 0], rng.uniform(-6, 14) + 16 * raised) @ _turn(
            [0, 0, -1], rng.uniform(-12, 6) + 12 * raised
        )
        to_clavicle = about(sternal, swing)
        turn = Rotation.from_rotvec(rng.normal(0, 7, 3), degrees=True).as_matrix()
        to_scapula = about(acromial, turn @ _turn(-self._joint.anterior, rng.uniform(25, 45) * raised))
        to_scapula[:3, 3] += apply_affine(acromial, to_clavicle) - acromial
        return to_clavicle, to_scapula

    def _chest_misfit(self, points: np.ndarray) -> float:
        clearance = (points @ self._chest.equations[:, :3].T + self._chest.equations[:, 3]).max(axis=1)
        nearest, usual = np.abs(np.percentile(clearance, [1, 40]) - self.clearance_mm)
        return float(nearest + 0.3 * usual)

    def _arm(self, rng: np.random.Generator, elevation: float, to_scapula: np.ndarray) -> np.ndarray:
        forwards = np.radians(rng.uniform(10, 70) if elevation > 40 else rng.uniform(-50, 70))
        lift = _turn([-np.sin(forwards), np.cos(forwards), 0], elevation)
        centre = self._joint.head.centre
        matrix = about(centre, lift @ _turn(self._joint.shaft, rng.uniform(-50, 50)))
        matrix[:3, 3] += apply_affine(centre, to_scapula) - centre
        return matrix
