"""How a component lies on the glenoid: seating, and the bone that the reamer takes."""

from dataclasses import dataclass

import numpy as np

from shoulderkit.anatomy.vectors import Frame
from shoulderkit.pipelines.plan.component import Component
from shoulderkit.pipelines.plan.fields import Field

CONTACT_MM = 0.5
STEP_MM = 0.5
DEEPEST_GAP_MM = 4.0


@dataclass(frozen=True)
class Seating:
    share: float  # % of the back surface
    reamed_ml: float
    reaming_depth: float


def measure_seating(bone: Field, component: Component, frame: Frame, top: float) -> Seating:
    """The reamer takes the bone up to the height `top` of `frame`, above which lie only the processes."""
    places = component.lattice(STEP_MM, STEP_MM / 2)
    back, covered = component.back(places), np.minimum(0.5 - component.beyond_outline(places) / STEP_MM, 1)
    levels = np.arange(-2 * CONTACT_MM, max(top - back.min(), 1) + STEP_MM, STEP_MM)
    distances = _columns(bone, frame, places, back[:, None] + levels)
    below, above = levels <= 0, levels >= 0
    seated = _highest_bone(distances[:, below], levels[below]) >= -CONTACT_MM
    reamed = covered @ bone_shares(distances[:, above]).sum(axis=1) * STEP_MM**3 / 1000
    depth = _highest_bone(distances[:, above], levels[above])[covered > 0.5].max(initial=0)
    share = 100 * np.average(seated, weights=covered * component.back_areas(places))
    return Seating(float(share), float(reamed), float(depth))


def relief(bone: Field, frame: Frame, places: np.ndarray, bottom: float, top: float) -> np.ndarray:
    """The bone's height at places in the frame's plane, as seen from `top`; `bottom` where there is none above that."""
    levels = np.arange(bottom, max(top, bottom + 1) + STEP_MM, STEP_MM)
    heights = _highest_bone(_columns(bone, frame, places, np.tile(levels, (len(places), 1))), levels)
    return np.maximum(heights, bottom)


def bone_shares(distances: np.ndarray) -> np.ndarray:
    """The share that is bone of each step between samples along the last axis."""
    inside, size = np.maximum(-distances, 0), np.abs(distances)
    return (inside[..., 1:] + inside[..., :-1]) / (size[..., 1:] + size[..., :-1] + 1e-9)


def _columns(bone: Field, frame: Frame, places: np.ndarray, heights: np.ndarray) -> np.ndarray:
    feet = (places @ frame.axes[:2] + frame.origin).astype(np.float32)
    return bone.at(feet[:, None] + (heights[..., None] * frame.axes[2]).astype(np.float32))


def _highest_bone(distances: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """In each column; minus infinity in one without bone."""
    inside = distances < 0
    last = len(levels) - 1 - inside[:, ::-1].argmax(axis=1)
    shares = np.pad(bone_shares(distances), ((0, 0), (0, 1)))[np.arange(len(last)), last]
    return np.where(inside.any(axis=1), levels[last] + STEP_MM * shares, -np.inf)
