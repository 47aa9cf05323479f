"""Small pieces of vector arithmetic, and the one exception that the geometry raises."""

from dataclasses import dataclass

import numpy as np


class Unmeasurable(Exception):
    """The bones do not support a measurement. The message says why, as a clause."""


@dataclass(frozen=True, eq=False)
class Frame:
    """The rows of `axes` point anteriorly (x), superiorly (y) and laterally (z), so a left frame is left-handed."""

    origin: np.ndarray
    axes: np.ndarray

    def local(self, points: np.ndarray) -> np.ndarray:
        return points @ self.axes.T - self.axes @ self.origin

    def world(self, points: np.ndarray) -> np.ndarray:
        return points @ self.axes + self.origin

    def turned(self, origin: np.ndarray, lateral: np.ndarray, up: np.ndarray | None = None) -> "Frame":
        """A frame of the same side along `lateral`, whose y is nearest to `up` (by default, to this frame's y)."""
        z = unit(lateral)
        y = unit(across(self.axes[1] if up is None else up, z))
        return Frame(origin, np.array([np.sign(np.linalg.det(self.axes)) * np.cross(y, z), y, z]))


def lengths(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("...i,...i->...", vectors, vectors))


def dots(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("...i,...i->...", first, second)


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(lengths(vectors), 1e-12)[..., None]


def across(vectors: np.ndarray, axis: np.ndarray) -> np.ndarray:
    """The part that is perpendicular to a unit `axis`."""
    return vectors - (vectors @ axis)[..., None] * axis


def any_across(axis: np.ndarray) -> np.ndarray:
    """Two unit vectors that complete a right-handed set with `axis`."""
    first = unit(across(np.eye(3)[np.abs(axis).argmin()], axis))
    return np.array([first, np.cross(axis, first)])


def degrees_between(first: np.ndarray, second: np.ndarray) -> float:
    return float(np.degrees(np.arccos(np.clip(unit(first) @ unit(second), -1, 1))))


def plane_normal(points: np.ndarray, weights: np.ndarray, towards: np.ndarray) -> np.ndarray:
    """By total least squares."""
    normal = np.linalg.eigh(np.cov(points.T, aweights=weights))[1][:, 0]
    return normal if normal @ towards > 0 else -normal


def ramp(values: np.ndarray, start: float, end: float) -> np.ndarray:
    """0 at `start`, rising to 1 at `end`. Regions with soft edges keep fits from jumping as points cross them."""
    return np.clip((values - start) / (end - start), 0, 1)


def percentile(values: np.ndarray, weights: np.ndarray, share: float) -> float:
    return float(np.percentile(values, share, weights=weights, method="inverted_cdf"))
