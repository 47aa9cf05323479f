"""The kinds of patient who get a shoulder CT, and how one of each is drawn.

- Arthritis: Walch types A to D, osteophytes up to 13 mm on the head and 12 mm on the glenoid, cuff arthropathy and
  osteonecrosis.
- Injury: two- to four-part fractures of the proximal humerus, fractures of glenoid and clavicle, bony Bankart and
  Hill-Sachs lesions, and dislocation.
- Surgery: anchors, screws, humeral and clavicular plates, and anatomic and reverse prostheses.
- What mimics bone: arthrograms, filled veins, calcific deposits, ribs against the blade, and the forearm at the elbow.

These go into an atlas's bones, into a real shoulder's shapes, or into a real scan's own bones.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from shoulderkit.anatomy.vectors import lengths, unit
from shoulderkit.imaging.volume import Grid, Volume
from shoulderkit.simulation import implants, lesions, mimics, trauma
from shoulderkit.simulation.anatomy import Anatomy
from shoulderkit.simulation.disease import Disease
from shoulderkit.simulation.patient import Patient
from shoulderkit.simulation.phantom import Phantom
from shoulderkit.simulation.projection import streaks

Lesion = Callable[[Phantom, np.random.Generator], None]
_DENSE_HU = 2000


def _healthy(anatomy: Anatomy, rng: np.random.Generator) -> Disease:
    return Disease(rng.uniform(1.4, 3.8), osteoporosis=rng.random(), retroversion=rng.normal(0, 4))


def _arthritic(anatomy: Anatomy, rng: np.random.Generator, **ranges: tuple[float, float]) -> Disease:
    disease = replace(Disease.random(rng, arthritic=True), prosthesis=False, superior_shift=rng.uniform(-1, 3))
    changes: dict[str, Any] = {"head_spur": rng.uniform(1, 13), "glenoid_spur": 12 * rng.random() ** 1.7}
    changes.update({name: rng.uniform(*limits) for name, limits in ranges.items()})
    return replace(disease, **changes)


def _any_joint(anatomy: Anatomy, rng: np.random.Generator) -> Disease:
    return _arthritic(anatomy, rng) if rng.random() < 0.2 else _healthy(anatomy, rng)


def _without_cuff(anatomy: Anatomy, rng: np.random.Generator) -> Disease:
    """The head rises until it meets the acromion, and wears a little way into it."""
    joint = anatomy.joint
    offsets = anatomy.bones["scapula"].points[::8] - joint.head.centre
    roof = offsets[unit(offsets) @ joint.superior > 0.8]
    clearance = np.clip(lengths(roof).min() - joint.head.radius, 3, 13) if len(roof) else 8
    rise = (clearance - 1, clearance + 2)
    return _arthritic(anatomy, rng, superior_shift=rise, head_spur=(0, 5), posterior_shift=(-3, 3), erosion=(0, 3))


def _dislocated(anatomy: Anatomy, rng: np.random.Generator) -> Disease:
    return replace(_healthy(anatomy, rng), dislocation=rng.uniform(0.8, 1.3) * rng.choice([1, 1, 1, -1]))


def _reversed(anatomy: Anatomy, rng: np.random.Generator) -> Disease:
    return replace(_healthy(anatomy, rng), joint_space=0.5, head_shift=tuple(implants.reverse_shift(anatomy.joint)))


def _walch(erosion: tuple[float, float], shift: tuple[float, float], version: tuple[float, float]) -> "Presentation":
    return Presentation(partial(_arthritic, erosion=erosion, posterior_shift=shift, retroversion=version))


@dataclass(frozen=True)
class Presentation:
    disease: Callable[[Anatomy, np.random.Generator], Disease] = _healthy
    lesions: tuple[Lesion, ...] = ()
    site: str = "joint"  # where it shows: joint, glenoid, head, arm, elbow, clavicle, blade or anywhere
    in_real_bone: bool = True  # whether it can be put into a real scan, whose bones stay where they are


PRESENTATIONS = {
    "healthy": Presentation(site="anywhere"),
    "walch_a": _walch((0, 5), (-1, 2), (-3, 5)),
    "walch_b1_b2": _walch((0, 5), (5, 11), (0, 8)),
    "walch_b3_c": _walch((1, 6), (0, 5), (12, 28)),
    "walch_d": _walch((0, 3), (-8, -2), (-16, -5)),
    "cuff_arthropathy": Presentation(_without_cuff, (lesions.round_tuberosity,), "head", in_real_bone=False),
    "osteonecrosis": Presentation(_any_joint, (lesions.osteonecrosis,)),
    "dislocation": Presentation(_dislocated, (trauma.hill_sachs,), in_real_bone=False),
    "humeral_fracture": Presentation(_healthy, (trauma.humeral_fracture,), "head"),
    "glenoid_fracture": Presentation(_healthy, (trauma.glenoid_fracture,), "glenoid"),
    "clavicle_fracture": Presentation(_healthy, (trauma.clavicle_fracture,), "clavicle"),
    "bony_bankart": Presentation(_healthy, (trauma.bony_bankart, trauma.hill_sachs), "glenoid"),
    "glenoid_bone_loss": Presentation(_healthy, (partial(trauma.bony_bankart, resorbed=True), trauma.hill_sachs)),
    "anchors": Presentation(_any_joint, (implants.anchors,), "head"),
    "humeral_plate": Presentation(_healthy, (implants.humeral_plate,), "arm"),
    "clavicle_plate": Presentation(_healthy, (implants.clavicle_plate,), "clavicle"),
    "anatomic_prosthesis": Presentation(_any_joint, (implants.anatomic_prosthesis,), "arm"),
    "reverse_prosthesis": Presentation(_reversed, (implants.reverse_prosthesis,), "arm", in_real_bone=False),
    "arthrogram": Presentation(_any_joint, (mimics.arthrogram,)),
    "calcific_deposits": Presentation(_any_joint, (mimics.calcific_deposits,), "head"),
    "filled_veins": Presentation(_any_joint, (mimics.filled_veins,), "anywhere"),
    "ribs_on_blade": Presentation(_healthy, (mimics.ribs_on_blade,), "blade"),
    "whole_humerus": Presentation(_healthy, (mimics.elbow,), "elbow", in_real_bone=False),
}


def render_phantom(patient: Patient, lesions: tuple[Lesion, ...], grid: Grid, rng: np.random.Generator) -> Phantom:
    """The patient with these lesions, and with the streaks that its metal, its iodine and its girdle cause."""
    phantom = patient.phantom(grid)
    for lesion, own in zip(lesions, rng.spawn(len(lesions)), strict=True):
        lesion(phantom, own)
    noise, hardening = np.exp(rng.uniform(np.log(5), np.log(45))), rng.uniform(0.2, 1.2)
    dense = phantom.shares.keys() & {"metal", "contrast"} and phantom.hounsfield.max() > _DENSE_HU
    if rng.random() < 0.25 or dense:
        added = streaks(Volume(phantom.hounsfield, grid.affine), rng, noise, hardening)
        phantom.hounsfield += added
    return phantom
