"""Whether wear has given the glenoid a second concavity."""

from dataclasses import dataclass

import numpy as np

from shoulderkit.anatomy import thresholds
from shoulderkit.anatomy.glenoid import Glenoid
from shoulderkit.anatomy.vectors import ramp


@dataclass(frozen=True, eq=False)
class Concavity:
    tilt: float  # degrees between the plane's normal and the line to the sphere's centre
    ridge: np.ndarray | None  # the ends of the ridge between two facets
    rear: np.ndarray  # which of the face's points lie behind it


def concavity(glenoid: Glenoid) -> Concavity:
    """One sphere against two, each as a paraboloid, which stays stable on a flat face."""
    x, y, z = glenoid.frame.local(glenoid.points).T
    weights = glenoid.areas * ramp(glenoid.inset, 2.0, 3.5)
    weights /= weights.sum()
    design = np.column_stack([np.ones(len(x)), x, y, x**2 + y**2])
    whole, error = _paraboloids(design, z, weights[None])
    tilt = float(np.degrees(np.arctan(np.hypot(*whole[0, 1:3]))))

    turns, shifts = (grid.ravel() for grid in np.meshgrid(np.radians(np.arange(-45, 46, 9)), np.arange(-9, 9.1, 0.75)))
    ways = np.column_stack([np.cos(turns), np.sin(turns)])
    rear = ways @ np.array([x, y]) < shifts[:, None]
    shares = rear @ glenoid.areas / glenoid.areas.sum()
    (behind, rear_error), (ahead, front_error) = (_paraboloids(design, z, weights * side) for side in (rear, ~rear))
    # Across a ridge the slope drops; across a gutter it rises.
    step = ahead - behind
    ridged = np.einsum("ij,ij->i", step[:, 1:3], ways) + 2 * step[:, 3] * shifts < -0.15
    ridged &= (behind[:, 3] > 0) & (ahead[:, 3] > -0.005)
    errors = np.where(ridged & (np.abs(shares - 0.5) < 0.5 - thresholds.LEAST_FACET), rear_error + front_error, np.inf)
    best = errors.argmin()
    if error[0] < thresholds.BICONCAVE_RESIDUAL**2 or errors[best] > error[0] / 4:
        return Concavity(tilt, None, rear[best])
    on_ridge = np.flatnonzero(np.abs(ways[best] @ [x, y] - shifts[best]) < 0.7)
    return Concavity(tilt, glenoid.points[on_ridge[[y[on_ridge].argmin(), y[on_ridge].argmax()]]], rear[best])


def _paraboloids(design: np.ndarray, heights: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row of `weights`, the coefficients and the weighted sum of squared residuals."""
    products = (weights @ (design[:, :, None] * design[:, None]).reshape(len(design), -1)).reshape(-1, 4, 4)
    targets = weights @ (design * heights[:, None])
    coefficients = np.linalg.solve(products + 1e-9 * np.eye(4), targets[..., None])[..., 0]
    return coefficients, weights @ heights**2 - np.einsum("ij,ij->i", coefficients, targets)
