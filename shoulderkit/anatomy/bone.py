"""A bone's surface as small, oriented elements, so that nothing depends on how it was meshed.

Fits are weighted by area, and leave out surfaces where the scan cuts the bone. None depends on the scanner's axes.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from shoulderkit.anatomy.vectors import lengths, ramp, unit
from shoulderkit.imaging.surface import Surface

CutTest = Callable[[np.ndarray], np.ndarray]
"""Which of these points lie where the scan ends."""

_LONGEST_EDGE_MM = 2.5
_CRUMB_MM2, _FRAGMENT_MM3 = 150.0, 2000.0


@dataclass(frozen=True, eq=False)
class Bone:
    """One row for each face of `surface`. Faces where the bone was cut off are not anatomy, and are left out."""

    surface: Surface
    points: np.ndarray
    normals: np.ndarray
    areas: np.ndarray
    cut: np.ndarray  # points on the cuts
    solid: Surface  # the whole bone with its cut faces, without cavities or loose pieces
    is_cut: CutTest | None = None  # where the scan ends, if that is known

    @classmethod
    def of(cls, surface: Surface, is_cut: CutTest | None = None, dense: bool = False, loose: float = 0.0) -> Bone:
        """Without `is_cut`, cuts are told from shape. A `dense` mesh is known to have no long edge.

        Separate pieces with less than the share `loose` of the largest one's area are not part of the bone.
        """
        surface = solid = _solid_parts(surface, loose)
        open_edges = _open_edges(surface) if is_cut is None else np.empty((0, 3))
        flat = _flat_ends(surface) if is_cut is None else np.zeros(len(surface.faces), bool)
        if not dense:
            surface, flat = _subdivided(surface, flat)
        points, normals, areas = face_elements(surface)
        cut = flat if is_cut is None else is_cut(points)
        whole = cls(surface, points, normals, areas, np.vstack([points[cut], open_edges]), solid, is_cut)
        return whole.part(~cut) if cut.any() else whole

    def part(self, chosen: np.ndarray) -> Bone:
        rows = np.flatnonzero(chosen) if chosen.dtype == bool else chosen
        faces, points, normals = (a.take(rows, axis=0) for a in (self.surface.faces, self.points, self.normals))
        return replace(
            self, surface=Surface(self.surface.vertices, faces), points=points, normals=normals, areas=self.areas[rows]
        )

    def near(self, centre: np.ndarray, reach: float) -> Bone:
        return self.part(lengths(self.points - centre) < reach)

    def inverted(self) -> Bone:
        """Seen from within."""
        return replace(self, normals=-self.normals)

    def largest_piece(self) -> Bone:
        piece = pieces_of(self.surface)[1]
        return self.part(piece == np.bincount(piece, self.areas).argmax())

    def sample(self, count: int) -> Bone:
        """That many elements, drawn evenly by area."""
        total = np.cumsum(self.areas)
        shares = (np.arange(count) + np.random.default_rng(0).random(count)) / count
        return self.part(np.searchsorted(total, shares * total[-1]))

    def merged(self, size: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Points, normals and areas, averaged within cubes. The two sides of a thin plate stay apart."""
        cells = np.floor(self.points / size).astype(np.int64)
        axis = np.abs(self.normals).argmax(axis=1)
        facing = self.normals[np.arange(len(axis)), axis] > 0
        groups = np.unique(cells @ [1 << 42, 1 << 22, 1 << 2] + facing, return_inverse=True)[1]
        areas = np.bincount(groups, self.areas) + 1e-12
        sums = np.column_stack([np.bincount(groups, self.areas * c) for c in (*self.points.T, *self.normals.T)])
        return sums[:, :3] / areas[:, None], unit(sums[:, 3:]), areas

    def distance_to_cut(self, points: np.ndarray) -> float:
        if not len(self.cut):
            return np.inf
        return float(np.min(KDTree(self.cut).query(points)[0]))


def outermost(bone: Bone, direction: np.ndarray) -> np.ndarray:
    """The middle of the last millimetre of bone that way, which does not jump as the single furthest point does."""
    heights = bone.points @ direction
    weights = bone.areas * ramp(heights, heights.max() - 1.5, heights.max())
    return weights @ bone.points / weights.sum()


def face_elements(surface: Surface) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each face's centre, unit normal and area."""
    first, second, third = (surface.vertices.take(corner, axis=0) for corner in surface.faces.T)
    points = (first + second + third) / 3
    second -= first
    third -= first
    normals = np.cross(second, third)
    doubled = lengths(normals)
    normals /= np.maximum(doubled, 1e-12)[:, None]
    return points, normals, doubled / 2


def pieces_of(surface: Surface) -> tuple[int, np.ndarray]:
    """How many there are, and the number of each face's."""
    faces, count = surface.faces, len(surface.vertices)
    starts, ends = faces[:, :2].ravel(), faces[:, 1:].ravel()
    edges = sparse.coo_array((np.ones(len(starts), bool), (starts, ends)), shape=(count, count))
    edges.has_canonical_format = True  # repeats do no harm, and sorting is slow
    pieces, labels = connected_components(edges.tocsr(), directed=False)
    return pieces, labels[faces[:, 0]]


def is_in_pieces(surface: Surface, is_cut: CutTest) -> bool:
    """Whether it has more large pieces than the scan's edge can account for."""
    pieces, piece = pieces_of(surface)
    if pieces == 1:
        return False
    large = np.flatnonzero(piece_sizes(surface, pieces, piece)[1] > _FRAGMENT_MM3)
    at_edge = sum(is_cut(surface.vertices[surface.faces[piece == number, 0]]).any() for number in large)
    return len(large) > max(int(at_edge), 1)


def piece_sizes(surface: Surface, pieces: int, piece: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each piece's area and volume. The wall of a cavity encloses a negative one."""
    points, normals, areas = face_elements(surface)
    area = np.bincount(piece, areas, pieces)
    middles = np.column_stack([np.bincount(piece, areas * c, pieces) for c in points.T]) / (area[:, None] + 1e-12)
    volume = np.bincount(piece, areas * np.einsum("ij,ij->i", points - middles[piece], normals), pieces)
    return area, volume / 3


def _solid_parts(surface: Surface, loose: float) -> Surface:
    """Without crumbs, and without the walls of cavities."""
    pieces, piece = pieces_of(surface)
    if pieces == 1:
        return surface
    area, volume = piece_sizes(surface, pieces, piece)
    kept = (area > max(_CRUMB_MM2, loose * area.max())) & (volume > 0)
    kept[area.argmax()] = True
    return Surface(surface.vertices, surface.faces[kept[piece]])


def _subdivided(surface: Surface, marks: np.ndarray) -> tuple[Surface, np.ndarray]:
    """Halve each triangle's longest edge until none is long. Each half inherits its triangle's mark."""
    vertices, faces = surface.vertices, surface.faces
    done = []
    while len(faces):
        edges = lengths(vertices[faces] - vertices[faces[:, [1, 2, 0]]])
        long = edges.max(axis=1) > _LONGEST_EDGE_MM
        done.append((faces[~long], marks[~long]))
        a, b, c = np.take_along_axis(faces[long], (edges[long].argmax(axis=1)[:, None] + [0, 1, 2]) % 3, axis=1).T
        middle = len(vertices) + np.arange(len(a))
        vertices = np.vstack([vertices, (vertices[a] + vertices[b]) / 2])
        faces = np.vstack([np.column_stack([a, middle, c]), np.column_stack([middle, b, c])])
        marks = np.tile(marks[long], 2)
    return Surface(vertices, np.vstack([faces for faces, _ in done])), np.concatenate([marks for _, marks in done])


def _open_edges(surface: Surface) -> np.ndarray:
    """Around a vertex of a closed mesh, each neighbour follows it once and precedes it once."""
    faces = surface.faces
    balance = np.bincount(faces.ravel(), (faces[:, [1, 2, 0]] - faces[:, [2, 0, 1]]).ravel(), len(surface.vertices))
    return surface.vertices[balance != 0]


def _flat_ends(surface: Surface) -> np.ndarray:
    """The faces of each exactly flat end, beyond which there is no bone. No bone grows one."""
    points, normals, areas = face_elements(surface)
    cut = np.zeros(len(areas), bool)
    planes = np.round(np.column_stack([normals * 100, np.einsum("ij,ij->i", points - points.mean(axis=0), normals)]))
    groups = np.unique(planes.astype(np.int64) @ [1 << 36, 1 << 26, 1 << 16, 1], return_inverse=True)[1]
    flat_area = np.bincount(groups, areas) * (np.bincount(groups) >= 6)
    for group in np.argsort(-flat_area)[:12]:
        if flat_area[group] < 15:
            break
        members = groups == group
        normal = unit(areas[members] @ normals[members])
        heights = points @ normal - np.median(points[members] @ normal)
        end = heights > -0.5
        if heights.max() < 0.5 and lengths(np.ptp(points[end], axis=0)) > 25:
            cut |= end & (normals @ normal > 0.5)
    return cut
