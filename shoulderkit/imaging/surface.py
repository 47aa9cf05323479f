"""Triangle meshes."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from shoulderkit.imaging.volume import apply_affine


@dataclass(frozen=True, eq=False)
class Surface:
    """Vertices in LPS millimetres; faces wind anticlockwise seen from outside."""

    vertices: np.ndarray
    faces: np.ndarray

    def transformed(self, matrix: np.ndarray) -> Surface:
        mirrored = np.linalg.det(matrix[:3, :3]) < 0
        return Surface(apply_affine(self.vertices, matrix), self.faces[:, ::-1] if mirrored else self.faces)


def sheet(points: np.ndarray) -> Surface:
    """Through rows and columns of points. It faces the side from which the columns lie anticlockwise of the rows."""
    numbers = np.arange(points.size // 3).reshape(points.shape[:2])
    a, b, c, d = (corner.ravel() for corner in (numbers[:-1, :-1], numbers[1:, :-1], numbers[1:, 1:], numbers[:-1, 1:]))
    return Surface(points.reshape(-1, 3), np.vstack([np.column_stack([a, b, c]), np.column_stack([a, c, d])]))
