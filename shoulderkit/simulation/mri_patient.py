"""A simulated patient as MRI tells tissues apart: cortex, marrow, cartilage, labrum, fluid, tendons and vessels."""

from dataclasses import dataclass, replace

import numpy as np

from shoulderkit.anatomy.vectors import lengths, ramp
from shoulderkit.imaging.volume import Grid
from shoulderkit.simulation.anatomy import Anatomy
from shoulderkit.simulation.disease import Disease, distance_to_balls
from shoulderkit.simulation.fields import FAR, Noise, filled, sample
from shoulderkit.simulation.patient import Patient
from shoulderkit.structures import BONES

TISSUES = ("muscle", "fat", "yellow", "red", "cortex", "cartilage", "fluid", "fibre", "vessel", "skin")
_JOINT_MM = 62.0  # from the head's centre
_FAN = 128  # cells across the map of directions from the head


def random_disease(rng: np.random.Generator) -> tuple[Disease, float]:
    """Those who have an MRI are seldom arthritic, and often unstable. With it comes the depth of a rim defect."""
    if rng.random() < 0.22:
        return Disease.random(rng, arthritic=True), 0.0
    shifts = {"posterior_shift": rng.normal(0.5, 1.5), "superior_shift": rng.normal(0.5, 1.5)}
    disease = replace(Disease.random(rng, arthritic=False), joint_space=rng.uniform(2, 4), **shifts)  # type: ignore[arg-type]
    return disease, rng.uniform(1.5, 8) * (rng.random() < 0.35)


class Canvas:
    """The share of each voxel that each of TISSUES fills; the rest is air. Later coats cover earlier ones."""

    def __init__(self, shares: np.ndarray) -> None:
        self.shares = shares

    def coat(self, tissue: str, cover: np.ndarray) -> None:
        at = np.flatnonzero(cover > 0.01)
        self.shares[at] *= 1 - cover[at, None]
        self.shares[at, TISSUES.index(tissue)] += cover[at]


def soft_tissues(hounsfield: np.ndarray, grid: Grid, rng: np.random.Generator) -> Canvas:
    """What a CT's densities stand for, with the septa, vessels and fibres that CT does not show."""
    voxel, values = float(grid.spacing.mean()), hounsfield.ravel()

    def noise(scale: float, stretch: float = 1.0) -> np.ndarray:
        return Noise(rng, scale).on(grid.transformed(np.diag([1, 1, 1 / stretch, 1]))).ravel()

    def sheets(scale: float, width: float) -> np.ndarray:
        return np.clip((width + voxel) / 2 - np.abs(noise(scale, 2.5)) * scale, 0, min(width, voxel)) / voxel

    body, patches = ramp(values, -750, -250), noise(16)
    middle, span = rng.uniform(-55, -15), rng.uniform(25, 70)
    fat = ramp(values + rng.uniform(0, 14) * noise(2.5, 3), middle + span, middle - span)
    marbling = ramp(noise(rng.uniform(1, 2.5), 7) + 0.4 * patches, rng.uniform(0.6, 2), 3.5)
    septa = sheets(rng.uniform(9, 22), rng.uniform(0.3, 1.1))
    fat = np.maximum(fat, np.maximum(marbling, septa * ramp(patches, 0, 1)))
    shares = np.zeros((len(values), len(TISSUES)), np.float32)
    shares[:, 0], shares[:, 1] = body * (1 - fat), body * fat
    canvas = Canvas(shares)
    canvas.coat("fibre", body * sheets(rng.uniform(10, 25), rng.uniform(0.4, 1.6)) * ramp(patches, -0.3, -1.3))
    tubes = np.hypot(noise(14, 2), noise(14, 2)) * 14 - rng.uniform(0.5, 2) * (1 + 0.5 * patches)
    canvas.coat("vessel", body * filled(tubes, voxel) * (0.25 + 0.75 * fat))
    canvas.coat("skin", rng.uniform(1, 3.9) * body * (1 - body))
    canvas.coat("yellow" if rng.random() < 0.6 else "red", ramp(values, 100, 170))
    canvas.coat("cortex", np.maximum(ramp(values, 250, 550), 0.6 * ramp(np.abs(values - 135), 40, 10)))
    return canvas


@dataclass(frozen=True)
class _Places:
    """Some voxels: where they lie, how far from each bone, and some noise for each."""

    voxel: float
    offset: np.ndarray  # from the head's centre
    fields: dict[str, np.ndarray]

    def __getitem__(self, name: str) -> np.ndarray:
        return self.fields[name]

    def among(self, at: np.ndarray) -> "_Places":
        return _Places(self.voxel, self.offset[at], {name: values[at] for name, values in self.fields.items()})

    def along(self, axis: np.ndarray) -> np.ndarray:
        return self.offset @ axis.astype(np.float32)

    def within(self, distance: np.ndarray) -> np.ndarray:
        return filled(distance, self.voxel)


class MriPatient(Patient):
    """`defect` is how many millimetres of the glenoid's front rim are broken off."""

    def __init__(
        self,
        anatomy: Anatomy,
        disease: Disease,
        rng: np.random.Generator,
        placement: np.ndarray | None = None,
        variation: float = 0.0,
        defect: float = 0.0,
    ) -> None:
        super().__init__(anatomy, disease, rng, placement, variation)
        self._defect, self._seed = defect, int(rng.integers(2**31))

    def tissues(self, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
        """On an upright grid: the shares of TISSUES, last, and of BONES, first."""
        rng, points = np.random.default_rng(self._seed), self._points(grid)
        fields = {name: field.on(grid).ravel() for name, field in self._noise.items()}
        fields |= {"other_patch": Noise(rng, 11).on(grid).ravel()}
        distances = self.shoulder.distances(points, fields["rough"])
        offset = points - self.shoulder.centre.astype(np.float32)
        places = _Places(float(grid.spacing.mean()), offset, fields | distances | {"radius": lengths(offset)})
        if self._variation and not self.shoulder.disease.glenoid_spur:
            self._vary_glenoid(places, points, rng)
        if self._defect:
            self._break_rim(places, rng)
        places.fields["facing"] = _facing(places["humerus"], places["scapula"], grid.shape)
        canvas = soft_tissues(sample(self.shoulder.anatomy.surroundings, points, -1000), grid, rng)
        self._paint_fossae(canvas, places, rng)
        near = np.flatnonzero(places["radius"] < _JOINT_MM)
        part = Canvas(canvas.shares[near])
        self._paint_cuff_and_joint(part, places.among(near), rng)
        canvas.shares[near] = part.shares
        for name, distance in distances.items():
            at = np.flatnonzero(distance < places.voxel / 2)
            bone = self._bone_shares(name, places.among(at), points[at], rng)
            canvas.shares[at] = canvas.shares[at] * (1 - bone.sum(axis=1, keepdims=True)) + bone
        bones = np.stack([places.within(distances[name]) for name in BONES])
        return canvas.shares.reshape(*grid.shape, -1), bones.reshape(-1, *grid.shape)

    def _vary_glenoid(self, places: _Places, points: np.ndarray, rng: np.random.Generator) -> None:
        """Wider or narrower, taller, flatter, tilted and lipped: a few scapulae would teach one glenoid."""
        anatomy = self.shoulder.anatomy
        joint = anatomy.joint
        at = np.flatnonzero((places["scapula"] < 8) & (places["radius"] < 65))
        axes = np.array([joint.anterior, joint.superior, joint.lateral])
        x, y, z = axes @ (points[at] - joint.glenoid).T
        wide, tall, pear, version, inclination, flat = rng.normal(0, [0.1, 0.06, 0.004, 0.07, 0.05, 0.003])
        shift = np.column_stack([(wide + pear * y) * x, tall * y, version * x + inclination * y + flat * x * x])
        shift *= self._variation / 2.5
        if self._variation > 1:  # each rim runs out in a thin lip of its own, as a CT's outline of it is blunt
            front, back = rng.normal(0.07, 0.08, 2).clip(-0.08, 0.25)
            shift[:, 0] -= np.where(x > 0, front, back) * x * ramp(z, -rng.uniform(4, 14), 0)
        shift *= ramp(np.sqrt(x * x + y * y + 2 * z * z), 44, 22)[:, None]
        varied = sample(anatomy.bones["scapula"].distance, points[at] + shift @ axes, FAR)
        places["scapula"][at] = np.maximum(varied, 0.8 * self.shoulder.disease.joint_space - places["humerus"][at])

    def _break_rim(self, places: _Places, rng: np.random.Generator) -> None:
        anatomy = self.shoulder.anatomy
        joint, bone = anatomy.joint, anatomy.bones["scapula"].points
        axes = np.array([joint.anterior, joint.superior, joint.lateral])
        local = (bone - joint.glenoid) @ axes.T
        edge = local[(lengths(local) < 21) & (local[:, 2] > -2) & (local[:, 1] < 2), 0].max()
        x, y, z = (places.along(axis) + float((self.shoulder.centre - joint.glenoid) @ axis) for axis in axes)
        behind = float(edge - self._defect) + rng.uniform(-0.05, 0.2) * y - x
        lost = np.maximum.reduce([behind, -behind - 14, -16 - z, z - 9, y - 12, -28 - y])
        np.maximum(places["scapula"], -lost, out=places["scapula"])

    def _paint_fossae(self, canvas: Canvas, places: _Places, rng: np.random.Generator) -> None:
        """Muscle lies on the blade, and fat on the neck. The cuff's fibres and tendons fan out from the head."""
        joint, scapula, radius = self.shoulder.anatomy.joint, places["scapula"], places["radius"]
        medial = ramp(places.along(joint.lateral) / (radius + 1), -0.45, -0.75)
        lying = ramp(scapula, rng.uniform(4, 9), 2) * ramp(radius, 42, 55) * medial
        canvas.coat("muscle", lying * ramp(places["wide"], rng.uniform(-2.5, 0), 0.5))
        if rng.random() < 0.4:  # an athlete's cuff leaves little room for fat
            canvas.coat("muscle", ramp(scapula, 12, 9) * ramp(np.abs(places["patch"]), 0.05, 0.2) * medial)
        pad = rng.uniform(-3, 2) + 2.2 * places["other_patch"] + 3 * ramp(radius, 62, 48)
        canvas.coat("fat", places.within(scapula - pad) * rng.uniform(0.6, 1))
        cells = [
            ((places.along(axis) / (radius + 1) + 1) * (_FAN / 2 - 1)).astype(np.intp)
            for axis in (joint.superior, joint.anterior)
        ]
        cells = cells[0] * _FAN + cells[1]
        inside = medial * ramp(canvas.shares[:, 0], 0.3, 0.8) * ramp(scapula, 2, 6)

        def fan(scale: float) -> np.ndarray:
            return (
                Noise(rng, scale).on(Grid.upright((1, _FAN, _FAN), (1, rng.uniform(0.4, 1), 1), (0, 0, 0))).take(cells)
            )

        canvas.coat("fat", inside * ramp(fan(1.6) + 0.5 * places["patch"], rng.uniform(0.5, 1.8), 3.5))
        canvas.coat("fibre", inside * ramp(fan(4) - (radius - rng.uniform(5, 30)) / 28, 0, 0.8))

    def _paint_cuff_and_joint(self, canvas: Canvas, places: _Places, rng: np.random.Generator) -> None:
        joint, disease = self.shoulder.anatomy.joint, self.shoulder.disease
        humerus, scapula, radius = places["humerus"], places["scapula"], places["radius"]
        patch, other, within = places["patch"], places["other_patch"], places.within
        down, lateral = places.along(joint.shaft), places.along(joint.lateral)
        from_glenoid = lengths(places.offset - (joint.glenoid - self.shoulder.centre).astype(np.float32))
        on_head = ramp(down, 32, 18)
        articular = ramp(places.along(joint.pole) / (radius + 1), -0.05, 0.3) * ramp(radius - joint.head.radius, 8, 5)

        # Ligaments and tendons leave the processes, and hide where the bone ends.
        bands = np.minimum(scapula, places["clavicle"]) - rng.uniform(0, 4) * (places["wide"] + 0.6 * patch - 0.4)
        canvas.coat("fibre", rng.uniform(0.5, 1) * within(bands) * ramp(lateral, -38, -25))

        worn = min(disease.joint_space, 2.6) / 2.6
        lining = rng.uniform(1, 1.9) * worn * articular
        effusion = rng.uniform(2, 6) if rng.random() < 0.22 else rng.uniform(-0.5, 1.5)
        recess = ramp(lateral, 5, -12) * articular
        fluid = (effusion * (0.1 + 0.9 * recess) * (1 + 0.6 * patch) + 0.4 * other) * on_head
        fluid -= rng.uniform(0.3, 1.5) * (1 - articular)  # tendons lie right on the tuberosities
        reach = rng.uniform(2.5, 5.5) * (1 + 0.15 * other)
        rim = np.maximum.reduce([scapula - reach, humerus - reach - rng.uniform(0, 2), from_glenoid - 27])
        cavity = np.minimum(humerus - lining - fluid, rim + 0.5 - np.maximum(fluid, 0) * ramp(other, -1, 0.5))
        cuff = rng.uniform(1, 2.5) + rng.uniform(1.5, 5.5) * ramp(lateral, -24, 0) * ramp(down, 22, 5)
        cuff = cuff * on_head * (1 + 0.2 * places["wide"]) * ramp(radius - humerus - joint.head.radius, 12, 4)
        outside = np.minimum(cavity, humerus) - cuff
        bursa = rng.uniform(0, 1.6) + 0.6 * other
        canvas.coat("fluid" if rng.random() < 0.3 else "fat", within(outside - bursa) * on_head * ramp(bursa, 0, 0.5))
        canvas.coat("muscle", within(outside) * on_head)
        canvas.coat("fibre", within(outside) * on_head * np.clip(rng.uniform(0.6, 1.1) + 0.2 * patch, 0, 1))
        canvas.coat("fluid", within(cavity) * on_head)
        canvas.coat("cartilage", within(np.maximum(rim + 0.5, humerus + scapula - 7)) * rng.uniform(0.3, 1))

        # Over the face the two bones' normals oppose each other; beyond the rim, where the labrum is, they part.
        beyond = ramp(places["facing"] + 0.05 * patch - rng.uniform(-0.85, -0.6), -0.1, 0.1)
        whole = ramp(other, -3.5, -2.5) if rng.random() < 0.7 else ramp(other, -1, 0)
        canvas.coat("fibre", rng.uniform(0.7, 1) * within(np.maximum(rim, lining + 0.3 - humerus)) * beyond * whole)
        canvas.coat("cartilage", within(humerus - lining) * articular)

        way = np.cross(joint.shaft, joint.pole) * rng.uniform(0.6, 1.2) - 0.7 * joint.pole
        way -= (way @ joint.shaft) * joint.shaft
        aside = np.abs(places.along(np.cross(joint.shaft, way) / np.linalg.norm(way)))
        biceps = np.hypot(aside / 1.3, humerus - 2.5) - rng.uniform(1.5, 2.8)
        sheath = (places.along(way) > 0) * ramp(down, -18, -10)
        canvas.coat("fluid", within(biceps - rng.uniform(-0.5, 2)) * sheath)
        canvas.coat("fibre", within(biceps) * sheath)

    def _bone_shares(self, name: str, places: _Places, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A cortex of varying thickness around marrow that is patchily red, and here and there waterlogged."""
        shoulder, distance, radius = self.shoulder, places[name], places["radius"]
        red = rng.uniform(-0.2, 0.9) + rng.uniform(0.05, 0.3) * (places["patch"] + 0.6 * places["rough"])
        thickness = np.full_like(distance, rng.uniform(0.5, 1.5) * (1.4 if name == "clavicle" else 1))
        trabeculae = np.clip(rng.uniform(0, 0.2) * (1 + 0.8 * places["fine"] + 0.5 * places["rough"]), 0, 1)
        if name == "humerus":
            height = places.along(shoulder.anatomy.joint.pole) - 1.5 * places["patch"] - self._growth_line[1]
            thickness = 0.6 * thickness + self._wall * ramp(radius, 30, 75)
            red = red * (1 - rng.uniform(0.3, 1) * ramp(height, -6, 2))
            trabeculae = np.maximum(trabeculae, rng.uniform(0, 0.6) * ramp(np.abs(height), 1.5, 0) * (radius < 30))
        elif name == "scapula":
            thickness += (0.3 + 0.4 * shoulder.disease.sclerosis) * ramp(places["humerus"] + distance, 6, 3)
        thickness = thickness * np.exp(0.3 * places["wide"] + 0.14 * places["rough"])
        wet = ramp(places["other_patch"], 1, 2.5) * rng.uniform(0, 0.6) * (rng.random() < 0.3)
        if shoulder.cysts:
            wet = np.maximum(wet, places.within(distance_to_balls(points, shoulder.cysts)))
        whole, core, red = places.within(distance), places.within(distance + thickness), np.clip(red, 0, 1)
        marrow, cortex = core * (1 - wet) * (1 - trabeculae), whole - core + core * (1 - wet) * trabeculae
        # A blade can be too thin to show, and still has no holes.
        faded = (name == "scapula") * rng.uniform(0, 0.75) * ramp(radius, 45, 65) * ramp(places["wide"], -0.8, 0.6)
        shares = np.zeros((len(distance), len(TISSUES)), np.float32)
        parts = {"yellow": marrow * (1 - red), "red": marrow * red, "cortex": cortex * (1 - faded), "fluid": core * wet}
        for tissue, share in parts.items():
            shares[:, TISSUES.index(tissue)] = share
        return shares


def _facing(first: np.ndarray, second: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The cosine between the normals of two distance fields."""
    a, b = (np.array(np.gradient(field.reshape(shape))).reshape(3, -1) for field in (first, second))
    return (a * b).sum(axis=0) / np.sqrt((a * a).sum(axis=0) * (b * b).sum(axis=0) + 1e-6)
