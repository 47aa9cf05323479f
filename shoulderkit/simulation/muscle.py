"""Muscles told apart by planes of fat, and the fat that marbles them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from scipy import special

from shoulderkit.anatomy.vectors import ramp
from shoulderkit.imaging.resample import resample
from shoulderkit.imaging.surface import Surface
from shoulderkit.imaging.volume import Box, Grid, Volume, bounding_box, common_part
from shoulderkit.imaging.voxelise import voxelise
from shoulderkit.simulation.anatomy import Anatomy
from shoulderkit.simulation.fields import FAR, Noise, filled
from shoulderkit.simulation.scanner import blurred
from shoulderkit.simulation.soft_tissue import paint_vessel
from shoulderkit.structures import BONES, CUFF

DELTOID = "deltoid_right"
# The muscles that border on those, each with how the names of its meshes begin.
NEIGHBOURS = {
    "trapezius": ("trapezius",),
    "teres_major": ("teres_major", "latissimus"),
    "biceps": ("biceps", "coracobrachialis", "brachialis"),
    "triceps": ("triceps",),
    "pectoralis": ("pectoralis",),
    "serratus": ("serratus",),
}
_SPACING, _MARGIN_MM = 1.5, 42.0
_CLAIM_MM = 2.2  # a muscle's claim on a voxel is its mask, blurred by this much
_SLOPE = 0.3  # of the lead of one claim over the next, for each millimetre from where they meet
_STREAK_LENGTH = 7  # in widths
_CELL_MM, _CELLS = 2.5, 100  # of a map of the blade, to each side of the humeral head
_Claims = dict[str, tuple[Box, np.ndarray]]


def streaks(
    grid: Grid, share: float | np.ndarray, width: float, rng: np.random.Generator, along: int = 2
) -> np.ndarray:
    """Fat's part of each voxel of an upright grid: `share` on average, in streaks about `width` mm wide.

    They run along that axis of LPS.
    """
    squeezed = grid.transformed(np.diag(np.where(np.arange(4) == along, 1 / _STREAK_LENGTH, 1)))
    # Streaks narrower than a voxel fill a part of it; the threshold allows for that blur, which keeps the mean.
    blur = np.float32(0.35 * grid.spacing[1:].mean() / width)
    level = special.ndtri(np.clip(share, 1e-6, 1 - 1e-6), dtype=np.float32) * np.sqrt(1 + blur**2)
    return special.ndtr((level - Noise(rng, width).on(squeezed)) / blur)


@dataclass(frozen=True, eq=False)
class _Contest:
    """How the muscles' claims share out a grid."""

    claims: _Claims
    first: np.ndarray  # the strongest claim on each voxel
    second: np.ndarray
    plane: np.ndarray  # the width of the fat between two muscles, in mm
    in_muscle: np.ndarray  # the share of each voxel that loose fat leaves to them

    @classmethod
    def of(cls, claims: _Claims, loose: np.ndarray, plane: np.ndarray) -> "_Contest":
        first, second = np.zeros_like(loose), np.zeros_like(loose)
        for box, claim in claims.values():
            second[box] = np.maximum(second[box], np.minimum(first[box], claim))
            first[box] = np.maximum(first[box], claim)
        in_muscle = filled((loose - first) / (0.5 * _SLOPE * np.minimum(2 * loose + 0.02, 1)), _SPACING)
        return cls(claims, first, second, plane, in_muscle)

    def flesh(self) -> np.ndarray:
        """The share of each voxel that any muscle fills."""
        apart, half = _lead(self.first, self.second), self.plane / 2
        return self.in_muscle * (1 - np.clip(filled(apart - half, _SPACING) - filled(apart + half, _SPACING), 0, 1))

    def share(self, names: Iterable[str]) -> np.ndarray:
        """The share of each voxel that these muscles fill."""
        total = np.zeros_like(self.first)
        for box, claim in (self.claims[name] for name in names):
            rival = np.where(claim >= self.first[box], self.second[box], self.first[box])
            inside = filled(self.plane[box] / 2 - _lead(claim, rival), _SPACING) * (claim >= self.second[box])
            total[box] += self.in_muscle[box] * inside * (claim > 0.02)
        return np.minimum(total, 1)


def _lead(claim: np.ndarray, rival: np.ndarray) -> np.ndarray:
    """About how many millimetres a voxel lies on the claim's side of where the two meet."""
    return (claim - rival) / (_SLOPE * np.maximum(claim + rival, 0.05))


def paint_muscles(
    anatomy: Anatomy, muscles: Mapping[str, Surface], rng: np.random.Generator
) -> tuple[Volume, dict[str, Volume]]:
    """The body around the shoulder, and the share of each voxel of the deltoid, of CUFF and of NEIGHBOURS.

    In a lean, strong patient the muscles press together and no plane shows; in a wasted one, fat lies between all.
    """
    grid = Grid.covering(np.vstack([muscles[DELTOID].vertices, anatomy.bones["scapula"].points]), _SPACING, _MARGIN_MM)
    fullness, fat, lean = rng.random() ** 0.7, rng.uniform(-120, -80), rng.uniform(35, 65)
    contest, enclosure = _contest(anatomy, muscles, grid, fullness, rng)
    meshes = {name: (name,) for name in ("deltoid", *CUFF)} | NEIGHBOURS
    shares = {
        name: contest.share(mesh for mesh in contest.claims if mesh.startswith(starts))
        for name, starts in meshes.items()
    }
    density = np.full(grid.shape, lean, np.float32)
    for name, (box, claim) in contest.claims.items():
        is_fatty = not name.startswith(("deltoid", *CUFF)) and rng.random() < 0.25 * (1 - fullness)
        density[box][claim >= contest.first[box]] = lean + rng.normal(0, 5) - is_fatty * rng.uniform(15, 100)
    before = resample(anatomy.surroundings, grid, outside=-1000)
    strands = np.clip(Noise(rng, rng.uniform(1.5, 3)).on(grid) - rng.uniform(1.3, 2.6), 0, 1)
    drawn = fat + (density - fat) * np.maximum(contest.flesh(), strands)
    # Far from these muscles the body stays as it was, and so do lung, air and veins full of contrast.
    ours = np.clip(enclosure * 25, 0, 1) * np.clip((before + 160) / 40, 0, 1) * (before < 110)
    for name in NEIGHBOURS:
        shares[name] *= ours
    hounsfield = before + (drawn - before) * np.maximum(ours, np.minimum(sum(shares.values()), 1))
    dermis = np.clip(4 * blurred((before < -600).astype(np.float32), 0.8), 0, 1) * np.clip((before + 900) / 700, 0, 1)
    painted = Volume(hounsfield + dermis * ramp(drawn, 0, fat) * np.float32(rng.uniform(40, 170)), grid.affine)
    _paint_cephalic_vein(painted, shares["deltoid"], contest.claims, lean, rng)
    return painted, {name: _cropped(share, grid) for name, share in shares.items() if share.any()}


def _cropped(share: np.ndarray, grid: Grid) -> Volume:
    box = bounding_box(share > 0, margin=1)
    return Volume(share[box].copy(), grid[box].affine)


def _contest(
    anatomy: Anatomy, muscles: Mapping[str, Surface], grid: Grid, fullness: float, rng: np.random.Generator
) -> tuple[_Contest, np.ndarray]:
    """Also how enclosed by muscle and bone each voxel is, from 0 to 1."""
    broad, local = Noise(rng, 30).on(grid), Noise(rng, 9).on(grid)
    distances = {bone: resample(anatomy.bones[bone].distance, grid, FAR, average=False) for bone in BONES}
    solid = (np.minimum.reduce(list(distances.values())) < 1).astype(np.float32)
    claims = {}
    for name, (box, mask) in _masks(anatomy, muscles, grid, rng).items():
        solid[box] = np.maximum(solid[box], mask)
        claim = blurred(mask, _CLAIM_MM / _SPACING) + 0.35 * blurred(mask, 7 / _SPACING)
        if name.startswith("subscapularis"):
            claim *= 1.3 * ~(_before_blade(grid[box], anatomy) < 0)
        elif name.startswith("infraspinatus"):
            claim *= ~(_before_blade(grid[box], anatomy) > 0)
        claims[name] = box, claim * np.exp(0.22 * Noise(rng, 14).on(grid[box]) + 0.15 * rng.standard_normal())
    if rng.random() < 0.85:  # else torn away
        box = grid.box_around(anatomy.joint.head.centre[None], 45)
        down, out = (_along(grid[box], anatomy, way) for way in (anatomy.joint.shaft, anatomy.joint.lateral))
        thickness = (rng.uniform(2, 7) + local[box]) * ramp(down, 28, -5) * ramp(out, -22, 0) - 1
        claims["tendons"] = box, 2.5 * filled(distances["humerus"][box] - thickness, 9) * ramp(thickness, -1, 1)
    enclosure = blurred(solid, 10 / _SPACING)
    # Fat has a claim too, which is weak deep between the muscles of a strong patient.
    deep = ramp(enclosure, 0.34, 0.52) * np.clip(1.45 * fullness + 0.22 * broad, 0, 0.97)
    loose = np.clip(0.66 - 0.34 * fullness + 0.06 * local + 0.06 * broad, 0.2, 0.9) * (1 - deep)
    plane = rng.uniform(1.2, 3.2) - 2.0 * fullness + 0.7 * Noise(rng, 16).on(grid) + 0.35 * local
    return _Contest.of(claims, loose.astype(np.float32), np.maximum(plane, 0, dtype=np.float32)), enclosure


def _along(grid: Grid, anatomy: Anatomy, way: np.ndarray) -> np.ndarray:
    """How many millimetres each voxel lies beyond the humeral head's centre, in a direction."""
    steps = (way @ grid.affine[:3, :3]).astype(np.float32)
    start = np.asarray(way @ (grid.affine[:3, 3] - anatomy.joint.head.centre), np.float32)
    return sum(
        (step * index for step, index in zip(steps, np.indices(grid.shape, np.float32, True), strict=True)), start
    )


def _before_blade(grid: Grid, anatomy: Anatomy) -> np.ndarray:
    """How far each voxel lies in front of the scapula's blade, which no muscle crosses; NaN where it is not across."""
    joint = anatomy.joint
    ways = np.array([-joint.lateral, joint.superior, joint.anterior])
    inwards, upwards, forwards = ways @ (anatomy.bones["scapula"].points - joint.head.centre).T
    front = np.full((2 * _CELLS,) * 2, np.nan, np.float32)
    blade = inwards > joint.head.radius + 22
    np.fmax.at(front, (_cell(inwards[blade]), _cell(upwards[blade])), forwards[blade])
    inwards, upwards, forwards = (_along(grid, anatomy, way) for way in ways)
    before = forwards - front[_cell(inwards), _cell(upwards)] + 1.5
    return np.where(before < 22, before, np.nan)


def _cell(offsets: np.ndarray) -> np.ndarray:
    return np.clip(offsets / _CELL_MM + _CELLS, 0, 2 * _CELLS - 1).astype(int)


def _masks(anatomy: Anatomy, muscles: Mapping[str, Surface], grid: Grid, rng: np.random.Generator) -> _Claims:
    """The teres minor is a part of the infraspinatus, and the cuff's muscles end level with the head's centre."""
    masks = {}
    for name, mesh in muscles.items():
        meshes = [mesh]
        if name == "infraspinatus_right" and "teres_minor_right" in muscles:
            meshes.append(muscles["teres_minor_right"])
        box = grid.box_around(np.vstack([part.vertices for part in meshes]), margin=22)
        if name != "teres_minor_right" and min(grid[box].shape) > 1:
            mask = np.logical_or.reduce([voxelise(part, grid[box]) for part in meshes]).astype(np.float32)
            if name.startswith("subscapularis"):
                mask = _thickened(mask, grid[box], anatomy, rng)
            if name.startswith(CUFF):
                mask *= ramp(_along(grid[box], anatomy, anatomy.joint.lateral), 2, -6)
            masks[name] = box, mask
    _make_way(masks, "serratus", ("subscapularis",), 0.5)
    if anatomy.joint.is_raised:  # the deltoid is then drawn with no regard for the cuff
        _make_way(masks, DELTOID, CUFF, 0.15)
    return masks


def _make_way(masks: _Claims, yielding: str, others: tuple[str, ...], level: float) -> None:
    """Take from a muscle what the others' blurred masks fill beyond `level`. Each is named by how its name begins."""
    for box, mask in (placed for name, placed in masks.items() if name.startswith(yielding)):
        for other_box, other in (placed for name, placed in masks.items() if name.startswith(others)):
            ours, theirs = common_part(box, other_box)
            mask[ours] *= blurred(other, 2)[theirs] < level


def _thickened(subscapularis: np.ndarray, grid: Grid, anatomy: Anatomy, rng: np.random.Generator) -> np.ndarray:
    """Real ones are thicker than the atlases', most of all below the glenoid, where the ribs leave room."""
    outwards = _along(grid, anatomy, anatomy.joint.lateral)
    downwards = _along(grid, anatomy, -anatomy.joint.superior)
    growth = rng.uniform(7, 20) * ramp(outwards, 8, -20) * ramp(outwards, -140, -60) * ramp(downwards, -35, 5)
    by_ribs = resample(anatomy.bones["other"].distance, grid, FAR, average=False) < 8
    is_free = blurred(by_ribs.astype(np.float32), 8 / _SPACING) < rng.uniform(0.25, 0.45)
    step = np.linalg.solve(grid.affine[:3, :3], anatomy.joint.anterior * _SPACING)
    before = _before_blade(grid, anatomy)
    mask = (subscapularis > 0) | ((before > -2) & (before < 7) & (downwards > 0))
    front = mask.copy()
    for number in range(1, int(growth.max() / _SPACING) + 1):
        shift = np.round(number * step) - np.round((number - 1) * step)
        front = np.roll(front, shift.astype(int), (0, 1, 2)) & is_free & (growth >= number * _SPACING)
        mask |= front
    return mask.astype(np.float32)


def _paint_cephalic_vein(
    volume: Volume, deltoid: np.ndarray, claims: Mapping, lean: float, rng: np.random.Generator
) -> None:
    """In the groove between the deltoid and the pectoralis major."""
    if "pectoralis_major_right" not in claims:
        return
    box, claim = claims["pectoralis_major_right"]
    groove = volume.grid[box].to_lps(np.argwhere((claim > 0.15) & (deltoid[box] > 0.1) & (deltoid[box] < 0.9)))
    if len(groove) < 40:
        return
    course = [part[part[:, 1].argmin()] for part in np.array_split(groove[groove[:, 0].argsort()], 4)]
    with_vein = Volume(volume.array.copy(), volume.affine)
    density = rng.uniform(200, 1800) if rng.random() < 0.3 else lean
    paint_vessel(with_vein, np.array(course) + [1, -2, 0] + rng.normal(0, 1, (4, 3)), rng.uniform(1.5, 3), density)
    volume.array[...] += (with_vein.array - volume.array) * (1 - deltoid)
