"""Whole radiographs with their labels, as training holds them."""

from dataclasses import dataclass, field

import numpy as np

from shoulderkit.networks.radiograph_design import POINTS
from shoulderkit.pipelines.xray.training.exposure import detector_response, develop, scribbles
from shoulderkit.pipelines.xray.training.projection import AnatomyLibrary, VirtualPatient, project_scan


@dataclass(frozen=True, eq=False)
class Film:
    """A real or projected radiograph with its labels. What is unknown is NaN or None."""

    grey: np.ndarray
    view: str
    points: np.ndarray = field(default_factory=lambda: np.full((len(POINTS), 2), np.nan))
    mirrored: bool = False  # the arm is on the picture's left
    masks: np.ndarray | None = None  # from `pack_masks`
    conditions: tuple[str, ...] = ()
    rotation: float = np.nan
    true_ap_change: float = np.nan
    alone: bool = True  # the other shoulder is out of view


def pack_masks(quarters: np.ndarray) -> np.ndarray:
    """Each pixel's share of the three masks, from 0 to 4, in one byte."""
    return np.tensordot([1, 5, 25], quarters, 1).astype(np.uint8)


def projected_films(library: AnatomyLibrary, seed: int, number: int) -> list[Film]:
    """Four views of one simulated patient."""
    rng = np.random.default_rng([seed, 5, number])
    view = "y" if number % 10 == 3 else "axillary" if number % 10 == 7 else "ap"
    dislocated = number % 25 == 4 or (view != "ap" and rng.random() < 0.1)
    raised = view == "axillary" or rng.random() < 0.08
    patient, films = VirtualPatient(library, rng, rng.uniform(35, 100) if raised else rng.normal(5, 9), dislocated), []
    for _ in range(4):
        if view == "ap":
            angles = rng.normal(2, 9) if rng.random() < 0.45 else rng.uniform(10, 58), rng.normal(9, 11)
        elif view == "y":
            angles = rng.choice([-1, 1]) * rng.uniform(74, 108), rng.normal(3, 12)
        else:
            angles = rng.uniform(-25, 35), rng.choice([-1, 1]) * rng.uniform(62, 108)
        shot = patient.project(*angles, frontal=view == "ap")
        points = np.array([shot.points.get(name, [np.nan] * 2) for name in POINTS])
        grey, masks = develop(shot, rng).astype(np.float16), pack_masks(shot.masks) if view == "ap" else None
        conditions = ("dislocated",) if dislocated else ()
        films.append(Film(grey, view, points, False, masks, conditions, shot.rotation, shot.true_ap_change))
    return films


def other_parts(library: AnatomyLibrary, seed: int) -> list[Film]:
    """Projections of other parts of the body, and pictures that are no radiographs."""
    rng = np.random.default_rng([seed, 6])
    parts = [detector_response(project_scan(scan, rng), rng) for scan in library.others for _ in range(5)]
    return [Film(grey, "none") for grey in (*parts, *(scribbles(rng) for _ in range(6)))]
