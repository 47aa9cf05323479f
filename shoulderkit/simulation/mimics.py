"""What is as dense as bone and is none of the shoulder's: iodine, calcium, ribs and the forearm."""

import numpy as np

from shoulderkit.anatomy.vectors import across, lengths, ramp, unit
from shoulderkit.simulation import solids
from shoulderkit.simulation.arthrogram import Arthrogram
from shoulderkit.simulation.fields import filled
from shoulderkit.simulation.landmarks import WHOLE_HUMERUS_MM, Humerus, clavicle_at
from shoulderkit.simulation.phantom import Phantom
from shoulderkit.structures import BONES

_UNDILUTED_HU = (3000, 8000)


def _iodine(rng: np.random.Generator, low: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(3200))))


def _clear_of_bones(phantom: Phantom, distance: np.ndarray, gap: float) -> np.ndarray:
    return np.maximum(distance, gap - np.minimum.reduce([phantom.distances[bone] for bone in BONES]))


def arthrogram(phantom: Phantom, rng: np.random.Generator) -> None:
    injected, strength = Arthrogram(phantom.shoulder, rng), _iodine(rng, 350)
    noise = {"patch": phantom.noise(rng, rng.uniform(7, 16)).ravel(), "wide": phantom.noise(rng, 20).ravel()}
    distances = {name: values.ravel() for name, values in phantom.distances.items()}
    points = phantom.points.reshape(3, -1).T
    at, fluid, density = injected.fluid(phantom.hounsfield.ravel(), points, distances, noise, phantom.voxel, strength)
    distance, densities = np.full(phantom.grid.shape, 9, np.float32), np.zeros(phantom.grid.shape, np.float32)
    distance.ravel()[at], densities.ravel()[at] = fluid, density
    phantom.fill("contrast", distance, densities)


def filled_veins(phantom: Phantom, rng: np.random.Generator) -> None:
    """The axillary and cephalic veins on the side of an injection, and collaterals that run along the bones."""
    shoulder, humerus = phantom.shoulder, Humerus.of(phantom.shoulder)
    joint = shoulder.anatomy.joint
    under_clavicle = clavicle_at(shoulder, 0.6)[0] - [0, 0, 13]
    coracoid = joint.glenoid + 28 * joint.anterior - 6 * joint.lateral
    arm = [humerus.canal(level) - 17 * joint.lateral + 6 * joint.anterior for level in (150, 90, 45)]
    axillary = [*arm, coracoid - 12 * joint.superior, under_clavicle, clavicle_at(shoulder, 1)[0] + [0, 18, -15]]
    cephalic = [
        humerus.canal(110) + 24 * joint.anterior,
        humerus.centre + 34 * joint.anterior,
        coracoid,
        under_clavicle,
    ]
    veins = [
        solids.tube(axillary + rng.normal(0, 3.5, (6, 3)), rng.uniform(2.5, 5), rng.uniform(4, 7.5)),
        solids.tube(cephalic + rng.normal(0, 4, (4, 3)), rng.uniform(1.5, 3.2)),
    ]
    for bone in rng.choice(BONES, rng.integers(2, 7), p=[0.4, 0.45, 0.15]):
        points = shoulder.anatomy.bones[bone].points[::40]
        points = points[np.argsort(lengths(points - joint.glenoid))[: len(points) // 2]]
        line = rng.choice(points) + np.outer(np.linspace(-1, 1, 4), rng.uniform(15, 40) * unit(rng.normal(size=3)))
        course = np.array([points[lengths(points - point).argmin()] for point in line])
        veins.append(solids.tube(course + rng.normal(0, 3, 3) + rng.normal(0, 2, (4, 3)), rng.uniform(1.2, 3.5)))
    distance = phantom.distance(solids.union(*veins)) + 0.5 * phantom.noise(rng, 7)
    in_joint = phantom.distances["humerus"] + phantom.distances["scapula"] < 8
    distance = np.where(
        (phantom.hounsfield < -400) | in_joint, 9, _clear_of_bones(phantom, distance, rng.uniform(0.3, 1.5))
    )
    # While it is injected, a vein is as dense as an implant, and throws the same streaks.
    strength = rng.uniform(*_UNDILUTED_HU) if rng.random() < 0.4 else _iodine(rng, 250)
    # Blood that carries no iodine streams through the rest.
    density = strength * np.exp(rng.uniform(0.1, 0.6) * phantom.noise(rng, rng.uniform(4, 12)))
    phantom.fill("contrast", distance, np.minimum(density, _UNDILUTED_HU[1]))


def calcific_deposits(phantom: Phantom, rng: np.random.Generator) -> None:
    """In the cuff's tendons: dense and sharp, or cloudy."""
    humerus, lumps = Humerus.of(phantom.shoulder), []
    for _ in range(rng.integers(1, 4)):
        way, radius = unit(0.8 * humerus.lateral - humerus.distal + rng.normal(0, 0.45, 3)), rng.uniform(1.5, 5)
        middle = humerus.surface(way) + (radius + rng.uniform(0, 3)) * way
        along = rng.uniform(0, 7) * unit(across(rng.normal(size=3), way))
        lumps.append(solids.rod(middle - along, middle + along, radius, radius * rng.uniform(0.4, 1)))
    distance = phantom.distance(solids.union(*lumps)) + 0.7 * phantom.noise(rng, 3.5)
    density = rng.uniform(250, 1200) * np.exp(0.25 * phantom.noise(rng, 3)) * ramp(distance, 1, -rng.uniform(0, 2))
    phantom.fill("calcium", _clear_of_bones(phantom, distance, rng.uniform(0.5, 1.5)), density + 40)


def _other_bone(phantom: Phantom, distance: np.ndarray, rng: np.random.Generator) -> None:
    core = filled(distance + rng.uniform(0.6, 1.8) * np.exp(0.3 * phantom.noise(rng, 15)), phantom.voxel)
    marrow, cortex = rng.uniform(30, 300) + 50 * phantom.noise(rng, 2), rng.uniform(600, 1400)
    phantom.fill("other_bone", distance, cortex + (marrow - cortex) * core)


def ribs_on_blade(phantom: Phantom, rng: np.random.Generator) -> None:
    """Ribs that touch the front of the blade, as in a wasted patient who lies on it."""
    joint = phantom.shoulder.anatomy.joint
    points = phantom.shoulder.anatomy.bones["scapula"].points[::20]
    blade = points[lengths(points - joint.glenoid) > 70]
    if len(blade) < 100:
        return
    normal = np.linalg.eigh(np.cov(blade.T))[1][:, 0]
    normal *= np.sign(normal @ joint.anterior)
    ribs = []
    for _ in range(4):
        near = blade[lengths(blade - rng.choice(blade)) < 12]
        radius = rng.uniform(3.5, 6)
        touch = near[(near @ normal).argmax()] + (radius + rng.uniform(-0.5, 1.5)) * normal
        along = 45 * unit(across(joint.lateral - 0.5 * joint.superior + rng.normal(0, 0.2, 3), normal))
        ribs.append(solids.tube(np.array([touch - along + 12 * normal, touch, touch + along + 12 * normal]), radius))
    _other_bone(phantom, _clear_of_bones(phantom, phantom.distance(solids.union(*ribs)), rng.uniform(0.2, 1.2)), rng)


def elbow(phantom: Phantom, rng: np.random.Generator) -> None:
    """A forearm at any flexion on the end of a whole humerus, whose condyles get their dense spongy bone."""
    humerus = Humerus.of(phantom.shoulder)
    if humerus.length < WHOLE_HUMERUS_MM:
        return
    condyles = humerus.points[(humerus.points - humerus.centre) @ humerus.distal > humerus.length - 24]
    hinge, axis = condyles.mean(axis=0), np.linalg.eigh(np.cov(condyles.T))[1][:, -1]
    axis *= np.sign(axis @ humerus.lateral)
    front, flexion = unit(np.cross(axis, humerus.distal)), np.radians(rng.uniform(0, 110))
    along = np.cos(flexion) * humerus.distal + np.sin(flexion) * front
    back = np.sin(flexion) * humerus.distal - np.cos(flexion) * front
    around = phantom.distance(solids.ball(hinge, 45), reach=15)
    if around.min() > 110:
        return
    limb = phantom.distance(solids.tube(np.array([hinge - 70 * humerus.distal, hinge, hinge + 130 * along]), 34), 12)
    flesh = np.where(limb < -rng.uniform(2, 8), rng.uniform(35, 65), -100) + 8 * phantom.noise(rng, 4)
    phantom.fill(None, np.maximum(limb - 4, 1 - phantom.distances["humerus"]), flesh)
    phantom.hounsfield += phantom.shares["humerus"] * ramp(around, 10, -15) * rng.uniform(80, 400)
    ulna = hinge - 7 * axis + 13 * back
    radius = hinge + 14 * axis + 20 * along
    forearm = solids.union(
        solids.rod(ulna - 9 * along, ulna + 18 * along - 4 * back, 11, 13),
        solids.rod(ulna + 18 * along, ulna + 130 * along, 10, 6),
        solids.rod(radius - 4 * along, radius, 11),
        solids.rod(radius, radius + 110 * along, 6.5),
    )
    _other_bone(phantom, _clear_of_bones(phantom, phantom.distance(forearm), rng.uniform(1, 2.5)), rng)
