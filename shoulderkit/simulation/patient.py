"""A simulated patient: densities and exact bone shapes on any upright grid."""

from collections.abc import Callable, Iterator

import numpy as np

from shoulderkit.anatomy.vectors import ramp
from shoulderkit.imaging.resample import apply_along, axis_weights
from shoulderkit.imaging.volume import Grid, Volume, apply_affine
from shoulderkit.simulation.anatomy import Anatomy
from shoulderkit.simulation.arthrogram import Arthrogram
from shoulderkit.simulation.disease import Disease, DiseasedShoulder, distance_to_balls
from shoulderkit.simulation.fields import Noise, filled, sample, sample_distance
from shoulderkit.simulation.phantom import Phantom
from shoulderkit.structures import BONES

_BLOCK_VOXELS = 1_500_000
_METAL = 6000.0
_WARP_STEP_MM = 6.0


class Patient:
    """`placement` takes the anatomy into the scanner. `variation` bends it by about that many millimetres.

    `warp` reshapes it further: a smooth displacement, as a function of (N, 3) points of the anatomy.
    """

    glow = 0.5  # mm beyond its surface that a bone's density reaches

    def __init__(
        self,
        anatomy: Anatomy,
        disease: Disease,
        rng: np.random.Generator,
        placement: np.ndarray | None = None,
        variation: float = 0.0,
        warp: Callable[[np.ndarray], np.ndarray] | None = None,
    ) -> None:
        self.shoulder = DiseasedShoulder(anatomy, disease, rng)
        self.placement = np.eye(4) if placement is None else placement
        self._variation, self.warp = variation, warp
        self._bends = [(Noise(rng, 55), Noise(rng, 14)) for _ in range(3)]
        scales = {"fine": rng.uniform(0.7, 1.6), "rough": rng.uniform(3, 5), "patch": rng.uniform(7, 16), "wide": 20}
        self._noise = {name: Noise(rng, scale) for name, scale in scales.items()}
        strength = 1 - disease.osteoporosis
        self._cortex = rng.uniform(1000, 1500) + 350 * strength
        self._shell = rng.uniform(0.12, 0.45) + 0.35 * strength
        self._wall = rng.uniform(1.6, 2.8) + 2 * strength
        self._plate = rng.uniform(0.6, 1.3) + 0.5 * strength
        self._spongy = rng.uniform(10, 160) + 220 * strength
        self._marrow = rng.uniform(-100, 40)
        self._trabeculae = rng.uniform(0.1, 0.45)
        self._blade = rng.uniform(0.25, 1.0) ** 2
        self._growth_line = rng.uniform(0, 220), rng.uniform(-4, 4)
        self._joint_fluid = rng.uniform(20, 130)
        self._arthrogram = Arthrogram(self.shoulder, rng) if disease.contrast else None

    @property
    def joint_centre(self) -> np.ndarray:
        return apply_affine(self.shoulder.contact, self.placement)

    def render(self, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
        """Hounsfield units before any scanner's blur or noise, and the share of each voxel that each bone fills."""
        hounsfield = np.empty(grid.shape, np.float32)
        shares = np.empty((len(BONES), *grid.shape), np.float32)
        for slab, block in _slabs(grid):
            densities, distances = self._render_block(block, self._points(block))
            hounsfield[slab] = densities.reshape(block.shape)
            for share, name in zip(shares, BONES, strict=True):
                share[slab] = filled(distances[name], grid.spacing.mean()).reshape(block.shape)
        return hounsfield, shares

    def carried(self, field: Volume, grid: Grid) -> np.ndarray:
        """A field of the anatomy as it lies in this patient, on an upright grid; 0 beyond it."""
        return sample(field, self._points(grid), 0).reshape(grid.shape)

    def phantom(self, grid: Grid) -> Phantom:
        """As `render`, in the form that lesions and implants can be put into."""
        hounsfield, points = np.empty(grid.shape, np.float32), np.empty((3, *grid.shape), np.float32)
        distances = {name: np.empty(grid.shape, np.float32) for name in self.shoulder.anatomy.bones}
        for slab, block in _slabs(grid):
            own = self._points(block)
            densities, found = self._render_block(block, own)
            hounsfield[slab], points[:, slab] = densities.reshape(block.shape), own.T.reshape(3, *block.shape)
            for name, distance in found.items():
                distances[name][slab] = distance.reshape(block.shape)
        voxel = float(grid.spacing[0])
        shares = {name if name in BONES else "other_bone": filled(found, voxel) for name, found in distances.items()}
        return Phantom(grid, self.shoulder, self.placement, points, hounsfield, distances, shares, self.glow)

    def _warped(self, grid: Grid) -> Iterator[np.ndarray]:
        """Each component of the warp on an upright grid, interpolated from a lattice that all grids share."""
        assert self.warp is not None
        low, high = (end / _WARP_STEP_MM for end in np.sort(grid.corners(), axis=0)[[0, -1]])
        first, last = np.floor(low), np.ceil(high)
        lattice = Grid.upright(
            (last - first + 1)[::-1].astype(int).tolist(), _WARP_STEP_MM, (first + last) / 2 * _WARP_STEP_MM
        )
        nodes = apply_affine(lattice.to_lps(np.indices(lattice.shape).reshape(3, -1).T), np.linalg.inv(self.placement))
        for values in self.warp(nodes).T.astype(np.float32).reshape(3, *lattice.shape):
            for axis in (2, 1, 0):
                positions = np.linspace(low[2 - axis], high[2 - axis], grid.shape[axis]) - first[2 - axis]
                values = apply_along(axis_weights(positions, lattice.shape[axis], 1), values, axis)
            yield values

    def _points(self, grid: Grid) -> np.ndarray:
        to_anatomy = (np.linalg.inv(self.placement) @ grid.affine).astype(np.float32)
        k, j, i = (axis.astype(np.float32) for axis in np.indices(grid.shape, sparse=True))
        points = np.stack([row[0] * k + row[1] * j + row[3] + row[2] * i for row in to_anatomy[:3]])
        if self._variation:
            for coordinate, (broad, local) in zip(points, self._bends, strict=True):
                coordinate += self._variation * (broad.on(grid) + 0.14 * local.on(grid))
        if self.warp:
            for coordinate, displacement in zip(points, self._warped(grid), strict=True):
                coordinate += displacement
        return points.reshape(3, -1).T

    def _render_block(self, grid: Grid, points: np.ndarray) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        voxel = float(grid.spacing.mean())
        noise = {name: field.on(grid).ravel() for name, field in self._noise.items()}
        distances = self.shoulder.distances(points, noise["rough"])
        hounsfield = sample(self.shoulder.anatomy.surroundings, self.shoulder.on_chest(points), outside=-1000)
        hounsfield += np.where(np.abs(hounsfield) < 150, 7 * noise["rough"] + 6 * noise["fine"], 0)
        self._paint_joint(hounsfield, points, distances, noise, voxel)
        bone, covered = np.zeros_like(hounsfield), np.zeros_like(hounsfield)
        for name, distance in distances.items():
            at = np.flatnonzero(distance < voxel / 2)
            local = {key: values[at] for key, values in (noise | distances).items()}
            bone[at] += self._bone(name, points[at], local, voxel)
            covered[at] += filled(distance[at], voxel)
        return hounsfield * np.maximum(1 - covered, 0) + bone, distances

    def _paint_joint(
        self,
        hounsfield: np.ndarray,
        points: np.ndarray,
        distances: dict[str, np.ndarray],
        noise: dict[str, np.ndarray],
        voxel: float,
    ) -> None:
        humerus, scapula = distances["humerus"], distances["scapula"]
        at = np.flatnonzero(np.minimum(humerus, scapula) < 11)
        nearest, span = np.minimum(humerus[at], scapula[at]), humerus[at] + scapula[at]
        values = np.where((nearest < 3) & (hounsfield[at] < -150), -60, hounsfield[at])
        if self.shoulder.disease.wasting:  # a rib may touch the blade, but not pass through it
            values -= np.maximum(values - 60, 0) * ramp(nearest, 1.5, 0.5)
        values += (self._joint_fluid - values) * ramp(span, 7, 4)
        if self.shoulder.disease.gas:
            pocket = ramp(span, 5, 3) * ramp(noise["patch"][at], -0.2, 0.4) * ramp(nearest, -0.2, 0.4)
            values += (-900 - values) * pocket
        if self.shoulder.loose_bodies:
            body = distance_to_balls(points[at], self.shoulder.loose_bodies) + 0.6 * noise["rough"][at]
            body = np.maximum(body, 1.2 - nearest)
            values += (0.55 * self._cortex - values) * (filled(body, voxel) - 0.6 * filled(body + 1.2, voxel))
        if self.shoulder.deposits:
            lump = np.maximum(distance_to_balls(points[at], self.shoulder.deposits) + noise["rough"][at], 1.2 - nearest)
            values += (0.5 * self._cortex * np.exp(0.4 * noise["wide"][at]) - values) * filled(lump, voxel)
        hounsfield[at] = values
        if self._arthrogram:
            self._arthrogram.paint(hounsfield, points, distances, noise, voxel)

    def _bone(self, name: str, points: np.ndarray, field: dict[str, np.ndarray], voxel: float) -> np.ndarray:
        """The bone's part of each voxel's density: a cortex of varying thickness around patchy marrow."""
        shoulder, disease, distance = self.shoulder, self.shoulder.disease, field[name]
        joint = shoulder.anatomy.joint
        offset = points - shoulder.centre.astype(np.float32)
        from_head = np.linalg.norm(offset, axis=1)
        spongy = self._spongy * np.exp(0.35 * field["patch"])
        density = self._cortex * np.clip(0.88 + 0.12 * field["patch"], 0.5, 1.1)
        if name == "humerus":
            shaft = ramp(from_head, 30, 75) * ramp(from_head, 290, 240)
            thickness = self._shell + (self._wall - self._shell) * shaft
            height = offset @ joint.pole.astype(np.float32)
            dense = ramp(height + 5 * field["wide"], -20, 10) * (1 - shaft)
            spongy = self._marrow + (spongy - self._marrow) * np.maximum(dense, 0.6 * ramp(distance, -4, 0))
            strength, level = self._growth_line
            spongy += strength * ramp(np.abs(height - level - 1.5 * field["patch"]), 1.5, 0) * (from_head < 30)
        elif name == "scapula":
            thickness = np.full_like(distance, self._plate)
            # Real blades can be too thin to show, and still have no holes.
            faded = (1 - self._blade) * ramp(from_head, 40, 60) * ramp(field["wide"], -0.6, 0.6)
            density *= 1 - faded
            spongy = 1.25 * spongy + (60 - 1.25 * spongy) * faded
        elif name == "clavicle":
            thickness = 0.6 * self._wall * (0.25 + 0.75 * ramp(from_head, 35, 75) * ramp(from_head, 160, 125))
        else:
            thickness = np.full_like(distance, 0.8 * self._plate)
        thickness = thickness * np.exp(0.3 * field["wide"] + 0.14 * field["rough"])
        spongy += self._trabeculae * (np.abs(spongy) + 90) * (field["fine"] + 0.5 * field["rough"])

        if name in BONES[:2]:
            pressed = ramp(field["scapula" if name == "humerus" else "humerus"] + distance, 5 + disease.joint_space, 1)
            thickness += pressed * (0.2 + 0.5 * disease.sclerosis) * np.exp(0.35 * field["patch"])
            spongy += 130 * disease.sclerosis * pressed * ramp(distance, -2.5 * disease.sclerosis - 1, 0)
        inner = distance + thickness
        if shoulder.cysts and name in BONES[:2]:
            cyst = np.maximum(distance_to_balls(points, shoulder.cysts) + 0.5 * field["rough"], distance + 0.6)
            spongy += 450 * filled(cyst - 0.9, voxel)
            spongy += (30 - spongy) * filled(cyst, voxel)
            inner = np.minimum(inner, cyst)
        whole, core = filled(distance, voxel), filled(inner, voxel)
        values = density * (whole - core) + spongy * core
        if name == "humerus" and (shoulder.anchors or disease.prosthesis):
            metal = distance_to_balls(points, shoulder.anchors)
            if disease.prosthesis:
                metal = np.minimum(np.maximum(3 - height, from_head - 32), np.maximum(distance + 6, 24 - from_head))
            values += (_METAL * whole - values) * filled(metal, voxel)
        return values


class ScannedPatient(Patient):
    """The real scan that an anatomy came from, with its own bones. Of a disease it shows the osteophytes alone."""

    def __init__(
        self,
        anatomy: Anatomy,
        disease: Disease,
        rng: np.random.Generator,
        placement: np.ndarray | None = None,
        variation: float = 0.0,
        warp: Callable[[np.ndarray], np.ndarray] | None = None,
    ) -> None:
        assert anatomy.scan is not None
        spurs = Disease(
            disease.joint_space, head_spur=disease.head_spur, glenoid_spur=disease.glenoid_spur, head_shift=(0, 0, 0)
        )
        super().__init__(anatomy, spurs, rng, placement, variation, warp)
        self._scan, self.glow = anatomy.scan, 0.6 + 0.5 * float(anatomy.scan.grid.spacing.max())

    def _render_block(self, grid: Grid, points: np.ndarray) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        hounsfield, voxel = sample(self._scan, points, outside=-1000), float(grid.spacing.mean())
        distances = {name: sample_distance(bone.distance, points) for name, bone in self.shoulder.anatomy.bones.items()}
        if self.shoulder.osteophytes:
            rough, fine = (self._noise[name].on(grid).ravel() for name in ("rough", "fine"))
            for name, grown in self.shoulder.distances(points, rough).items():
                added = np.maximum(filled(grown, voxel) - filled(distances[name], voxel), 0)
                core = filled(grown + self._shell + 0.2, voxel)
                spongy = self._spongy * (1 + self._trabeculae * fine)
                hounsfield += added * np.maximum(0.6 * self._cortex * (1 - core) + spongy * core - hounsfield, 0)
                distances[name] = np.minimum(distances[name], grown)
        return hounsfield, distances


def _slabs(grid: Grid) -> Iterator[tuple[slice, Grid]]:
    step = max(_BLOCK_VOXELS // (grid.shape[1] * grid.shape[2]), 1)
    for first in range(0, grid.shape[0], step):
        yield slice(first, first + step), grid[first : first + step, :, :]
