"""An atlas whose patients have muscles of known extent, from wasted to strong."""

from dataclasses import replace

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from shoulderkit.anatomy.vectors import ramp, unit
from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.meshing import mask_surface
from shoulderkit.imaging.surface import Surface
from shoulderkit.imaging.volume import Grid, Volume, apply_affine
from shoulderkit.simulation.anatomy import Anatomy, Bone, Joint, find_joint
from shoulderkit.simulation.atlas import Atlas, Motions, skinned
from shoulderkit.simulation.fields import FAR, Noise, sample
from shoulderkit.simulation.muscle import DELTOID, paint_muscles
from shoulderkit.structures import BONES

_FIELD_MM = 8.0


class MuscleAtlas(Atlas):
    """Its anatomies have `muscles`, and their surroundings reach only 4 cm beyond the deltoid and the scapula."""

    clearance_mm = (10, 27)  # room for the subscapularis

    def _dressed(self, bones: dict[str, Bone], motions: Motions, rng: np.random.Generator) -> Anatomy:
        if DELTOID not in self._muscles:
            raise RefusedInput(f"The atlas has no {DELTOID}.ply.")
        points = np.vstack([bone.points[::15] for bone in bones.values()])
        posed = {name: self._turned(name, motions) for name in self._muscles}
        joint = find_joint(bones["humerus"], bones["scapula"])
        if joint.is_raised:
            posed[DELTOID] = _bundled(self._origins(motions), joint, rng)
        else:
            posed[DELTOID] = _as_in_scans(posed[DELTOID], joint, rng)
        muscles = _rebuilt(posed, points, joint.head.centre, rng)
        anatomy = self._in_body(bones, [*muscles.values(), _armpit(joint)], motions, rng)
        surroundings, shares = paint_muscles(anatomy, muscles, rng)
        return replace(anatomy, surroundings=surroundings, muscles=shares)

    def _turned(self, name: str, motions: Motions) -> Surface:
        """Each vertex turns about the head by its share of the arm's turn. Blending positions would flatten it."""
        mesh, pull = self._muscles[name]
        share, centre = pull[:, 0], self._joint.head.centre
        if name == DELTOID:  # it slides over the head, and is held only at its two ends
            share = share * ramp((mesh.vertices - centre) @ self._joint.shaft, -45, 85)
        carried = skinned(mesh, pull, (motions[1], *motions[1:])).vertices
        turn = Rotation.from_matrix(motions[0][:3, :3] @ motions[1][:3, :3].T).as_rotvec()
        pivot = apply_affine(centre, motions[1])
        turned = pivot + Rotation.from_rotvec(share[:, None] * turn).apply(carried - pivot)
        # Far from the arm, a long swing would lift a muscle off the chest.
        straight = 0.7 * ramp(np.degrees(np.linalg.norm(turn)), 50, 100)
        return replace(mesh, vertices=turned + straight * (skinned(mesh, pull, motions).vertices - turned))

    def _origins(self, motions: Motions) -> np.ndarray:
        """Evenly along the deltoid's origin on the clavicle, the acromion and the spine."""
        vertices, origins = self._muscles[DELTOID][0].vertices, []
        for bone, motion in zip(BONES[1:], motions[1:], strict=False):
            held = vertices[sample(self._bones[bone].distance, vertices, FAR) < 2]
            origins.append(apply_affine(held[np.unique(held // 7, axis=0, return_index=True)[1]], motion))
        return np.vstack(origins)


def _as_in_scans(deltoid: Surface, joint: Joint, rng: np.random.Generator) -> Surface:
    """Real deltoids insert further forwards than the atlases', and uncover the long head of the triceps higher up."""
    offsets = deltoid.vertices - joint.head.centre
    along = offsets @ joint.shaft
    behind = ramp(np.linalg.norm(offsets - np.outer(along, joint.shaft), axis=1), 25, 60) * ramp(offsets[:, 1], 5, 35)
    offsets -= np.outer(rng.uniform(0.2, 0.55) * behind * np.maximum(along, 0), joint.shaft)
    twist = Rotation.from_rotvec(np.outer(ramp(offsets @ joint.shaft, 35, 110), -joint.shaft) * rng.uniform(0.2, 0.9))
    return replace(deltoid, vertices=joint.head.centre + twist.apply(offsets))


def _armpit(joint: Joint) -> Surface:
    """A ball that keeps the skin from dipping between the muscles."""
    centre = joint.glenoid + 32 * joint.anterior - 16 * joint.lateral - 24 * joint.superior + 18 * joint.shaft
    grid = Grid.upright((21,) * 3, 3.8, centre)
    return mask_surface(Volume(np.linalg.norm(np.indices(grid.shape) - 10, axis=0) < 9, grid.affine))


def _bundled(origins: np.ndarray, joint: Joint, rng: np.random.Generator) -> Surface:
    """A deltoid of spindles that run over the head to the shaft, and swell as they shorten.

    No skinning takes the atlas's own muscle to where it lies when the arm is raised.
    """
    insertion = joint.head.centre + joint.shaft * rng.uniform(110, 145)
    along = np.linspace(0, 1, 24)[:, None, None]
    fibres = origins + along * (insertion - origins)
    offsets = origins - joint.head.centre
    # Those from the spine pass outside the head, below the acromion's corner.
    behind = ramp(offsets @ joint.anterior, -15, -40) * ramp(offsets @ joint.lateral, 0, -45)
    fibres += np.sin(np.pi * along**0.6) * behind[:, None] * rng.uniform(35, 65) * joint.lateral
    lengths = np.linalg.norm(insertion - origins, axis=1)
    belly = np.sin(np.pi * (0.04 + 0.93 * along[..., 0]) ** rng.uniform(0.7, 1)) ** 0.8
    radii = belly * rng.uniform(8, 12) * np.minimum(170 / lengths, 2.2) ** 0.7
    depth = np.clip((fibres - joint.head.centre) @ joint.shaft, 0, None)
    outwards = fibres - joint.head.centre - depth[..., None] * joint.shaft
    clear = np.interp(depth, [0, 20, 50], [joint.head.radius + 4, joint.head.radius, 12]) + 0.9 * radii
    push = np.maximum(clear - np.linalg.norm(outwards, axis=-1), 0) * ramp(along[..., 0], 0, 0.15)
    side = unit(offsets - np.outer(offsets @ joint.shaft, joint.shaft))
    fibres = fibres + push[..., None] * unit(outwards + 3 * side)
    grid = Grid.covering(fibres.reshape(-1, 3), 3.0, margin=radii.max() + 6)
    places = grid.to_lps(np.indices(grid.shape).reshape(3, -1).T)
    gaps, nearest = KDTree(fibres.reshape(-1, 3)).query(places, 6, distance_upper_bound=radii.max())
    inside = (gaps < np.append(radii, 0)[nearest]).any(axis=1).reshape(grid.shape)
    return mask_surface(Volume(ndimage.binary_closing(inside), grid.affine))


def _rebuilt(
    muscles: dict[str, Surface], bone_points: np.ndarray, head: np.ndarray, rng: np.random.Generator
) -> dict[str, Surface]:
    """Every muscle drawn nearer to the bones or further out, and sagging backwards as in a supine patient."""
    grid = Grid.covering(np.vstack([mesh.vertices[::20] for mesh in muscles.values()]), _FIELD_MM, 2 * _FIELD_MM)
    places = grid.to_lps(np.indices(grid.shape).reshape(3, -1).T)
    gaps, nearest = KDTree(bone_points[::4]).query(places, 12)
    outwards = places - bone_points[::4][nearest].mean(axis=1)
    # The first millimetres hold the cuff and capsule, which neither grow nor sag.
    reach = np.clip(gaps[:, :1] - 4, 0, 45)
    # Beside real scans, the atlases' deltoids are thin in front and large behind.
    behind = places[:, 1:2] - head[1]
    build = rng.uniform(-0.4, 0.3) - rng.uniform(0, 0.4) * ramp(behind, 15, 70)
    bulk = np.exp(build + 0.15 * Noise(rng, 45).on(grid).reshape(-1, 1)) - 1
    growth = reach * bulk + rng.uniform(0, 10) * ramp(behind, 15, -15) * ramp(gaps[:, :1], 4, 13)
    drift = np.column_stack([0.13 * Noise(rng, 40).on(grid).ravel() for _ in range(3)]) + [0, rng.uniform(0, 0.25), 0]
    shift = growth * outwards / np.maximum(np.linalg.norm(outwards, axis=1, keepdims=True), gaps[:, :1]) + reach * drift
    # The atlases leave no room for the cuff.
    shift += 4 * unit(places - head) * ramp(np.linalg.norm(places - head, axis=1, keepdims=True), 60, 38)
    fields = [Volume(part.reshape(grid.shape), grid.affine) for part in shift.T]
    return {
        name: replace(mesh, vertices=mesh.vertices + np.column_stack([sample(f, mesh.vertices, 0) for f in fields]))
        for name, mesh in muscles.items()
    }
