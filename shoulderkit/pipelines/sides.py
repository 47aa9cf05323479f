"""Which shoulder a mask shows, told from the shape of its scapula or, without one, of its humerus."""

from collections.abc import Mapping
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from shoulderkit.anatomy.bone import Bone
from shoulderkit.anatomy.field_of_view import cut_test
from shoulderkit.anatomy.humerus import side_by_groove
from shoulderkit.anatomy.template import Fit, fit_scapula
from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.segmentation import Segment, Segmentation
from shoulderkit.imaging.surface import Surface
from shoulderkit.imaging.volume import Grid
from shoulderkit.pipelines.surfaces import segment_surface
from shoulderkit.structures import SIDES, Side, split_name

_CELL_MM = 5.0
_BRIDGE_CELLS = 2  # pieces of one scapula lie within twice as many cells of each other
_LEAST_SHARE = 0.05  # of the label; less is a stray island, not the other scapula
_NEAR_MM = 130.0  # from a glenoid to the nearest part of anything in its shoulder
_NO_TELLING_BONE = "has neither a scapula nor a clear bicipital groove"
_fitted: WeakKeyDictionary[Segment, dict[Grid, dict[Side, Fit]]] = WeakKeyDictionary()  # several checks need the fit


def name_sides(segmentation: Segmentation, side: Side | None = None, check: bool = True) -> Segmentation:
    """Give each segment its side. A segment that holds both shoulders is split.

    `side` decides where the shape cannot. A `side` that the shape contradicts is refused, as is, with `check`, a name.
    """
    segments = segmentation.segments
    named = {name: segment for name, segment in segments.items() if split_name(name)[1]}
    if not check and len(named) == len(segments):
        return segmentation
    fits = {
        name: _fits(segmentation.grid, segments[f"scapula_{name}"]) for name in SIDES if f"scapula_{name}" in segments
    }
    glenoids = {name: require_side(fit, name).frame.origin for name, fit in fits.items()}
    if "scapula" in segments:
        parts = groups_of(segmentation, "scapula")
        part_fits = [_fits(segmentation.grid, part) for part in parts]
        sides = _sides_of(part_fits, side or _only_side(named))
        glenoids |= {name: fit[name].frame.origin for name, fit in zip(sides, part_fits, strict=True)}
        _add(named, "scapula", dict(zip(sides, parts, strict=True)))
    elif "humerus" in segments and not glenoids and not (side or _only_side(named)):
        for part in groups_of(segmentation, "humerus"):
            shape = side_by_groove(_bone(segmentation.grid, part))
            _add(named, "humerus", {_given(shape, _NO_TELLING_BONE): part})
        segments = {name: segment for name, segment in segments.items() if name != "humerus"}
    for name in [name for name in segments if not split_name(name)[1] and name != "scapula"]:
        if glenoids:
            _add(named, name, _shared_out(segmentation, name, glenoids))
        else:
            _add(named, name, {_given(side or _only_side(named), "has no scapula"): segments[name]})
    return Segmentation(segmentation.grid, named)


def name_mesh_sides(meshes: Mapping[str, Surface], side: Side | None = None) -> dict[str, Surface]:
    """As `name_sides` without `check`, for meshes: those without a side are of one shoulder."""
    named = {name: mesh for name, mesh in meshes.items() if split_name(name)[1]}
    if len(named) < len(meshes):
        mesh_side = _only_side(named) or side
        if "scapula" in meshes:
            (mesh_side,) = _sides_of([fit_scapula(Bone.of(meshes["scapula"]))], side or mesh_side)
        elif "humerus" in meshes and mesh_side is None:
            mesh_side = _given(side_by_groove(Bone.of(meshes["humerus"])), _NO_TELLING_BONE)
        for name in [name for name in meshes if not split_name(name)[1]]:
            _add(named, name, {_given(mesh_side, "has no scapula of one side"): meshes[name]})
    return named


def require_side(fits: Mapping[Side, Fit], side: Side) -> Fit:
    """The fit as that side, unless the bone is clearly of the other."""
    best = next(iter(fits.values()))
    if best.side != side and best.tells_side:
        raise RefusedInput(
            f"The scapula given as the {side} one is shaped like a {best.side} one: "
            "the side is wrong, or the mask is mirrored."
        )
    return fits[side]


def require_humerus_side(humerus: Bone, side: Side) -> None:
    if (shape := side_by_groove(humerus)) not in (None, side):
        raise RefusedInput(
            f"The humerus given as the {side} one is shaped like a {shape} one: the side is wrong, or it is mirrored."
        )


def best_fit(grid: Grid, segment: Segment) -> Fit:
    """Of the mean scapula, as either side."""
    return next(iter(_fits(grid, segment).values()))


def _fits(grid: Grid, segment: Segment) -> dict[Side, Fit]:
    known = _fitted.setdefault(segment, {})
    if grid not in known:
        known[grid] = fit_scapula(_bone(grid, segment))
    return known[grid]


def _bone(grid: Grid, segment: Segment) -> Bone:
    return Bone.of(segment_surface(Segmentation(grid, {"": segment}), ""), cut_test(grid, segment), dense=True)


def _only_side(named: Mapping[str, object]) -> Side | None:
    sides = [side for side in SIDES if any(split_name(name)[1] == side for name in named)]
    return sides[0] if len(sides) == 1 else None


def _given(side: Side | None, lack: str) -> Side:
    if side is None:
        raise RefusedInput(f"The mask names no side, and {lack} to tell it from; give the side.")
    return side


def _sides_of(fits: list[dict[Side, Fit]], side: Side | None) -> list[Side]:
    best = [next(iter(pair.values())) for pair in fits]
    clear = [fit for fit in best if fit.tells_side]
    if len(fits) == 1:
        side = side or (clear[0].side if clear else None)
        return [require_side(fits[0], _given(side, "its scapula is too incomplete or too unlike one")).side]
    if len(fits) > 2 or not clear or (len(clear) == 2 and clear[0].side == clear[1].side):
        raise RefusedInput("The mask's scapula label is not shaped like one scapula, nor like a left and a right one.")
    other = SIDES[1 - SIDES.index(clear[0].side)]
    return [clear[0].side if fit is clear[0] else other for fit in best]


def _add(named: dict, structure: str, parts: Mapping[Side, object]) -> None:
    for side, part in parts.items():
        if named.setdefault(f"{structure}_{side}", part) is not part:
            raise RefusedInput(f"The mask holds the {side} {structure} twice, with and without its side.")


def groups_of(segmentation: Segmentation, name: str) -> list[Segment]:
    """The label's groups of pieces: a scan's edge or thick slices break one structure into several."""
    segment, mask = segmentation.segments[name], segmentation.volume(name)
    voxels = np.nonzero(mask.array)
    places = np.transpose(voxels) * mask.grid.spacing
    cells = tuple((places / _CELL_MM).astype(int).T)
    filled = np.zeros(np.max(cells, axis=1) + 1, bool)
    filled[cells] = True
    groups = ndimage.label(ndimage.maximum_filter(filled, 2 * _BRIDGE_CELLS + 1))[0][cells]
    large = np.flatnonzero(np.bincount(groups) > _LEAST_SHARE * len(groups))
    if len(large) < 2:
        return [segment]
    stray = ~np.isin(groups, large)
    groups[stray] = groups[~stray][::20][KDTree(places[~stray][::20]).query(places[stray])[1]]
    return [_chosen(segment, voxels, groups == group) for group in large]


def _shared_out(segmentation: Segmentation, name: str, glenoids: Mapping[Side, np.ndarray]) -> dict[Side, Segment]:
    """Each piece goes whole to the nearer glenoid, unless it reaches both, as clavicles that touch do."""
    segment, mask = segmentation.segments[name], segmentation.volume(name)
    voxels = np.nonzero(mask.array)
    pieces = ndimage.label(mask.array, np.ones((3, 3, 3)))[0][voxels]
    points = mask.grid.to_lps(np.transpose(voxels))
    reach = np.array([np.linalg.norm(points - glenoid, axis=1) for glenoid in glenoids.values()])
    least = np.full((len(glenoids), pieces.max() + 1), np.inf)
    for row, distances in zip(least, reach, strict=True):
        np.minimum.at(row, pieces, distances)
    owners = np.where(least.max(axis=0)[pieces] < _NEAR_MM / 2, reach.argmin(axis=0), least.argmin(axis=0)[pieces])
    sides = list(glenoids)
    if len(sides) == 1 and least[0].min() < _NEAR_MM:  # what lies far away is of the shoulder without a scapula
        sides.append(SIDES[1 - SIDES.index(sides[0])])
        owners = (least[0, pieces] > 1.5 * _NEAR_MM).astype(int)
    return {sides[n]: _chosen(segment, voxels, np.equal(owners, n)) for n in np.unique(owners)}


def _chosen(segment: Segment, voxels: tuple[np.ndarray, ...], chosen: np.ndarray) -> Segment:
    mask = np.zeros_like(segment.mask)
    mask[voxels] = chosen
    return replace(Segment.cropped(mask, segment.box), provenance=segment.provenance)
