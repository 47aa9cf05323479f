"""Masks to smooth surfaces.

Marching cubes puts a vertex midway between each voxel inside and its neighbour outside, and the true surface passes
within half a voxel of it. Smoothing the mesh within that bound, rather than blurring the mask, keeps a blade one voxel
thick. Every step looks a fixed distance along the surface, so an edit elsewhere moves nothing here.

A surface is interpolated between thick slices, and capped flat where the scan ends. Features two or three slices tall
come out smaller than their voxels. Muscles on voxels under 0.8 mm are meshed at 1 mm.
"""

import numpy as np
from numpy.polynomial import chebyshev
from scipy import sparse
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonDataModel import vtkImageData
from vtkmodules.vtkFiltersCore import vtkFlyingEdges3D

from shoulderkit.imaging.polydata import from_polydata
from shoulderkit.imaging.surface import Surface
from shoulderkit.imaging.volume import Volume, bounding_box

_LEEWAY = 0.45  # of a voxel; a full half would let the two sides of a rod or a rim meet
_THICK = 1.6  # slices this many pixels apart leave terraces too wide for the filter
_TERRACE_MM = 12.0  # outlines further apart than this in neighbouring slices are not one slope
_PASSES = ((0.17, 18), (0.6, 6))  # cut-off (an eigenvalue of the mesh's Laplacian) and degree of each low-pass filter


def mask_surface(mask: Volume) -> Surface:
    """The closed, smooth boundary of a mask; empty if the mask is.

    The CT is not used to refine it: blur shifts the edge of a thin cortex by more than the mask's own rounding does.
    """
    mask = mask[bounding_box(mask.array)].upright()  # the same triangles however the file was stored
    if not mask.array.size:
        return Surface(np.empty((0, 3)), np.empty((0, 3), np.int64))
    steps = marching_cubes(mask.array)
    midpoints = steps.vertices.astype(np.float32)
    vertices = _without_terraces(midpoints, mask)
    average = _neighbour_average(steps)
    for cutoff, degree in _PASSES:
        vertices = midpoints + np.clip(_low_pass(vertices, average, cutoff, degree) - midpoints, -_LEEWAY, _LEEWAY)
    return Surface(vertices, steps.faces).transformed(mask.affine)


def marching_cubes(mask: np.ndarray) -> Surface:
    """In array indices."""
    padded = np.zeros(np.add(mask.shape, 2), bool)
    padded[1:-1, 1:-1, 1:-1] = mask
    image = vtkImageData()
    image.SetDimensions(padded.shape[::-1])
    image.SetOrigin(-1, -1, -1)
    image.GetPointData().SetScalars(numpy_to_vtk(padded.view(np.uint8).ravel()))
    cubes = vtkFlyingEdges3D()
    cubes.SetInputData(image)
    cubes.SetValue(0, 0.5)
    cubes.ComputeNormalsOff()
    cubes.ComputeScalarsOff()
    cubes.Update()
    surface = from_polydata(cubes.GetOutput())
    return Surface(np.ascontiguousarray(surface.vertices[:, ::-1]), np.ascontiguousarray(surface.faces[:, ::-1]))


def _without_terraces(midpoints: np.ndarray, mask: Volume) -> np.ndarray:
    """Slide each vertex between two thick slices towards the slice whose outline is nearer."""
    spacing = mask.grid.spacing
    axis = int(spacing.argmax())
    if spacing[axis] < _THICK * np.median(spacing):
        return midpoints
    from scipy.spatial import cKDTree

    scale = np.where(np.arange(3) == axis, 2 * _TERRACE_MM, spacing)  # so that a search stays in its slice
    between = midpoints[:, axis] % 1 != 0
    outlines = cKDTree(midpoints[~between] * scale, balanced_tree=False)
    below, above = (
        outlines.query((midpoints[between] + half * np.eye(3)[axis]) * scale, distance_upper_bound=_TERRACE_MM)[0]
        for half in (-0.5, 0.5)
    )
    # With no outline in one of the slices, as at the top of a dome, the surface rises to half a slice.
    dome = np.isinf(below) | np.isinf(above)
    rim = np.minimum(np.minimum(below, above), spacing[axis])
    below, above = (np.where(dome, np.where(np.isinf(d), spacing[axis], rim), d) for d in (below, above))
    vertices = midpoints.copy()
    vertices[between, axis] += below / (below + above) - 0.5
    return vertices


def _neighbour_average(surface: Surface) -> sparse.csr_array:
    """In a closed mesh, each edge occurs once in each direction."""
    count, faces = len(surface.vertices), surface.faces.astype(np.int32)
    starts, ends = faces.ravel(), faces[:, [1, 2, 0]].ravel()
    weights = (1 / np.bincount(starts, minlength=count)).astype(np.float32)
    edges = sparse.coo_array((weights[starts], (starts, ends)), shape=(count, count))
    edges.has_canonical_format = True  # no edge is repeated, and sorting would double the time
    return edges.tocsr()


def _low_pass(vertices: np.ndarray, average: sparse.csr_array, cutoff: float, degree: int) -> np.ndarray:
    """A polynomial filter that is flat at low frequencies, so that smooth shapes do not shrink."""
    # Filtering the Laplacian, which is small, keeps float32 exact wherever the origin lies.
    nodes = chebyshev.chebpts1(degree)
    weights = chebyshev.chebfit(nodes, -np.expm1(-(((1 - nodes) / cutoff) ** 3)) / (1 - nodes), degree - 1)
    weights[0] -= chebyshev.chebval(1, weights)
    previous = average @ vertices - vertices
    current = average @ previous
    shift = np.float32(weights[0]) * previous + np.float32(weights[1]) * current
    for weight in weights[2:].astype(np.float32):
        following = average @ current
        following *= 2
        following -= previous
        shift += weight * following
        previous, current = current, following
    return vertices + shift
