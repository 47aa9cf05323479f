"""Shaded pictures of surfaces, drawn with numpy alone."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from shoulderkit.imaging.raster import covered_points
from shoulderkit.imaging.surface import Surface
from shoulderkit.report.camera import Camera

BACKGROUND = (243, 245, 248)
_LIGHT = np.array([-0.75, -0.55, -0.37])  # towards it, as (depth, row, column)
_NUDGE = np.array([[0.0], [2.3e-6], [3.7e-6]])  # so that no pixel lies exactly on an edge
_EDGE_MM = 3.0  # a step in depth that is drawn as a contour


@dataclass(frozen=True, eq=False)
class Body:
    surface: Surface
    colours: np.ndarray  # RGB from 0 to 255, for each vertex

    @classmethod
    def painted(cls, surface: Surface, colour: ArrayLike, detail: float = 0.0, keep_blades: bool = False) -> Body:
        """One colour, or one for each vertex. Merging vertices within `detail` millimetres makes drawing quicker.

        With `keep_blades`, the two sides of a thin blade are not merged, so that each keeps its normals.
        """
        colours = np.broadcast_to(np.asarray(colour, np.float32), surface.vertices.shape)
        if not detail or not len(surface.faces):
            return cls(surface, colours)
        cells = np.floor(surface.vertices.T / detail).astype(np.int64)
        keys = (cells[0] << 42) + (cells[1] << 21) + cells[2]
        cluster = np.unique(keys, return_inverse=True)[1]
        if keep_blades:
            normals = _normals(np.ascontiguousarray(surface.vertices.T), np.ascontiguousarray(surface.faces.T))
            member = np.empty(cluster.max() + 1, int)
            member[cluster] = np.arange(len(cluster))
            is_opposite = (normals * normals.take(member[cluster], axis=1)).sum(axis=0) < 0
            cluster = np.unique(2 * cluster + is_opposite, return_inverse=True)[1]
        a, b, c = corners = cluster.take(surface.faces.T)
        faces = corners[:, (a != b) & (b != c) & (c != a)].T
        sizes = np.bincount(cluster)
        means = [np.bincount(cluster, column) / sizes for column in (*surface.vertices.T, *colours.T)]
        return cls(Surface(np.column_stack(means[:3]), faces), np.column_stack(means[3:]))


def draw_surfaces(camera: Camera, bodies: Iterable[Body]) -> np.ndarray:
    """An RGB image, lit from the viewer's upper left. Faces that look away are not drawn."""
    shape = (camera.pixels, camera.pixels)
    depths = np.full(camera.pixels**2, np.inf)
    image = np.empty((3, camera.pixels**2), np.float32)
    image.T[:] = BACKGROUND
    for body in bodies:
        vertices = np.ascontiguousarray(camera.grid.to_index(body.surface.vertices).T) + _NUDGE
        faces, normals = _facing(vertices, np.ascontiguousarray(body.surface.faces.T))
        colours = _lit(body.colours.T, normals)
        for face, pixel, areas in covered_points(vertices[1].take(faces), vertices[2].take(faces), shape):
            corners, weights = faces.take(face, axis=1), areas / areas.sum(axis=0)
            depth = (vertices[0].take(corners) * weights).sum(axis=0)
            np.minimum.at(depths, pixel, depth)
            seen = np.flatnonzero(depths[pixel] == depth)
            corners, weights, pixel = corners.take(seen, axis=1), weights.take(seen, axis=1), pixel[seen]
            for channel, colour in zip(image, colours, strict=True):
                channel[pixel] = (colour.take(corners) * weights).sum(axis=0)
    image *= _contours(depths.reshape(shape) * camera.pixel_mm).ravel()
    return np.stack(list(image.clip(0, 255).astype(np.uint8)), axis=-1).reshape(*shape, 3)


def _facing(vertices: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The faces that look at the viewer, and normals from those alone: a blade's two sides may share vertices."""
    y, x = vertices[1].take(faces), vertices[2].take(faces)
    faces = faces.compress((y[1] - y[0]) * (x[2] - x[0]) > (y[2] - y[0]) * (x[1] - x[0]), axis=1)
    return faces, _normals(vertices, faces)


def _normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    first, second, third = (vertices.take(corner, axis=1) for corner in faces)
    outwards = np.cross(third - first, second - first, axis=0)  # (depth, row, column) is left-handed
    normals = np.array([np.bincount(faces.ravel(), np.tile(part, 3), vertices.shape[1]) for part in outwards])
    return normals / (np.linalg.norm(normals, axis=0) + 1e-12)


def _lit(colours: np.ndarray, normals: np.ndarray) -> np.ndarray:
    key = np.maximum(_LIGHT @ normals, 0)
    return colours * (0.34 + 0.46 * key - 0.28 * normals[0]) + 36 * key**16


def _contours(depths: np.ndarray) -> np.ndarray:
    """Darkens the near side of each step in depth, which sets a process off from the bone behind it."""
    depths = np.minimum(depths, 1e6).astype(np.float32)
    around = np.pad(depths, 1, mode="edge")
    furthest = np.maximum(
        np.maximum(around[:-2, 1:-1], around[2:, 1:-1]), np.maximum(around[1:-1, :-2], around[1:-1, 2:])
    )
    return 1 - 0.35 * np.clip((furthest - depths) / _EDGE_MM - 0.5, 0, 1)
