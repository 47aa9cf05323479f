"""Bone taken from real bones, and humeri bent, by known amounts: for the tests and benchmarks/stage_changes.py."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from shoulderkit.anatomy.bone import Bone
from shoulderkit.anatomy.rays import polar_directions
from shoulderkit.anatomy.shoulder import Geometry
from shoulderkit.anatomy.template import fit_scapula
from shoulderkit.anatomy.vectors import Frame, lengths, ramp, unit
from shoulderkit.imaging.meshing import mask_surface
from shoulderkit.imaging.surface import Surface
from shoulderkit.imaging.volume import Grid, Volume
from shoulderkit.imaging.voxelise import voxelise

HEAD_MM = 26.0


def without(mask, centre, reach, is_lost):
    """The mask without the voxels near `centre` whose LPS points `is_lost`."""
    array, box = mask.array.copy(), mask.grid.box_around(centre[None], reach)
    voxels = np.argwhere(array[box])
    array[box][tuple(voxels[is_lost(mask.grid[box].to_lps(voxels))].T)] = False
    return Volume(array, mask.affine)


def solid(bone, spacing=0.7):
    grid = Grid.covering(bone.solid.vertices, spacing, margin=3)
    return Volume(voxelise(bone.solid, grid), grid.affine)


def remade(bone, mask):
    """A bone from the changed mask, which the scan cuts where it cut `bone`."""
    cuts = KDTree(bone.cut if len(bone.cut) else np.full((1, 3), 1e6))
    return Bone.of(mask_surface(mask), lambda points: cuts.query(points, distance_upper_bound=1.5)[0] < 1.5, dense=True)


@dataclass(frozen=True)
class Scapula:
    mask: Volume
    healthy: Geometry

    @classmethod
    def of(cls, bone, side):
        mask = solid(bone)
        bone = remade(bone, mask)
        return cls(mask, Geometry(bone, fit_scapula(bone)[side]))

    def _without(self, is_lost):
        face = self.healthy.glenoid().frame
        mask = without(self.mask, face.origin, 32, lambda points: is_lost(*face.local(points).T))
        bone = remade(self.healthy.scapula, mask)
        return Geometry(bone, fit_scapula(bone)[self.healthy.fit.side])

    def eroded(self, depth, backwards=0.0):
        """A head sinks in, `backwards` from the centre, until the deepest wear 2 mm inside the rim is `depth`."""
        face = self.healthy.glenoid()
        x, y, z = face.frame.local(face.points[face.inset > 2]).T
        height = (z + np.sqrt((HEAD_MM**2 - (x + backwards) ** 2 - y**2).clip(0))).max() - depth
        return self._without(
            lambda x, y, z: (np.sqrt((x + backwards) ** 2 + y**2 + (z - height) ** 2) < HEAD_MM) & (z < 10)
        )

    def rim_cut(self, percent, turn=0.0):
        """A straight cut, `turn` degrees below the front, takes that share of the lower rim's circle from the face."""
        face = self.healthy.glenoid()
        way = np.array([np.cos(np.radians(turn)), -np.sin(np.radians(turn))])
        circle = face.frame.local(self.healthy.bone_loss().circle)[:, :2]
        radius, middle = lengths(circle[0] - circle[:-1].mean(axis=0)), circle[:-1].mean(axis=0)
        angle = brentq(lambda angle: (angle - np.sin(angle)) / (2 * np.pi) - percent / 100, 0, np.pi)
        edge = middle @ way + radius * np.cos(angle / 2)
        return self._without(lambda x, y, z: (x * way[0] + y * way[1] > edge) & (z > -12) & (z < 9) & (y < 15))


def groove(humerus, depth, bearing=145.0, from_pole=62.0, radius=9.0):
    """A Hill-Sachs lesion along the anatomic neck: the signed distance to what it takes, and its middle."""
    frame = Frame(humerus.head().sphere.centre, humerus.neck().frame.axes)
    way = polar_directions(frame, *np.radians([from_pole, bearing]))
    middle, along = humerus.around_head().points(way), unit(np.cross(way, frame.axes[2]))
    axis = middle + (radius - depth) * way

    def distance(points):
        return lengths(points - axis - ((points - axis) @ along).clip(-5, 5)[..., None] * along) - radius

    return distance, middle


def bent(humerus, varus=0.0, torsion=0.0, shift=(0.0, 0.0), taller=0.0):
    """The changed surface, and the true change of each number. `shift` moves the shaft backwards and laterally."""
    frame, neck, surface = humerus.frame(), humerus.neck(), humerus.bone.solid
    height = neck.frame.local(surface.vertices)[:, 2]
    raised = taller * ramp(height, 0.25 * neck.height, neck.height)[:, None] * neck.frame.axes[2]
    local = frame.local(surface.vertices + raised)
    lower, elbow = ramp(local[:, 1], -26, -38)[:, None], ramp(local[:, 1], -120, -180)[:, None]
    local = Rotation.from_rotvec(elbow * [0, torsion, 0], degrees=True).apply(local)
    local = Rotation.from_rotvec(lower * [-varus, 0, 0], degrees=True).apply(local) - lower * [shift[0], 0, shift[1]]
    changes = {
        "neck_shaft_angle": -varus,
        "humeral_retroversion": torsion,
        "humeral_head_height": taller,
        **({} if taller else {"posterior_offset": -shift[0], "medial_offset": shift[1]}),
    }
    return Surface(frame.world(local), surface.faces), changes
