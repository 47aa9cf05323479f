"""The pictures behind a deltoid's numbers."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from shoulderkit.anatomy import thresholds as limit
from shoulderkit.anatomy.vectors import unit
from shoulderkit.imaging.surface import Surface
from shoulderkit.pipelines.bones.checks import sparse_points
from shoulderkit.pipelines.deltoid.definitions import PART_NUMBERS
from shoulderkit.pipelines.deltoid.parts import Partition
from shoulderkit.pipelines.muscles.fat import fat_percent
from shoulderkit.pipelines.muscles.figures import fat_patch, framing, plain_patch
from shoulderkit.pipelines.muscles.measure import MuscledShoulder
from shoulderkit.pipelines.muscles.radiomics import Axes, Histogram
from shoulderkit.result import Construction, Curve, Line, Patch
from shoulderkit.structures import colour_of

_RED = colour_of("deltoid")
_PARTS = {"clavicular": (236, 160, 96), "acromial": _RED, "spinal": (150, 96, 170)}
_AXES = {"long": (31, 106, 165), "middle": (36, 150, 90), "short": (130, 80, 190)}
_UP = np.array([0.0, 0.0, 1.0])
_SHAFT_MM = 80.0  # a shorter humerus does not show the way that the arm points


def curves(shoulder: MuscledShoulder) -> list[Curve]:
    deltoid = shoulder.muscles["deltoid"]
    charts = [_density_curve(deltoid.histogram)]
    if deltoid.densities:
        direction, label = _down_the_arm(shoulder)
        places, means = deltoid.densities.along(direction)
        if len(places) > 1:
            fat = fat_percent(means, shoulder.lean(deltoid))
            charts.append(Curve("Fatty infiltration along the muscle.", label, "% fat", places, fat, _RED))
    return charts


def _density_curve(histogram: Histogram) -> Curve:
    edges = np.arange(-252.5, 260, 5)
    counts, _ = np.histogram(histogram.values, edges, weights=histogram.counts)
    # Smoothed, since a scan stored in steps of a few HU would leave a comb.
    shares = ndimage.gaussian_filter1d(100 * counts / histogram.counts.sum(), 1)
    caption = "Density of all voxels. The band is counted as the fat voxel share."
    return Curve(caption, "HU", "% of voxels per 5 HU", edges[:-1] + 2.5, shares, _RED, limit.FAT_VOXEL_HU)


def _down_the_arm(shoulder: MuscledShoulder) -> tuple[np.ndarray, str]:
    """Or from head to feet, if the scan does not show where the arm points; with the label of that axis."""
    joint, segmentation = shoulder.joint.centre, shoulder.result.segmentation
    if joint is not None and segmentation:
        humerus = sparse_points(segmentation, f"humerus_{shoulder.side}")
        shaft = np.linalg.eigh(np.cov(humerus.T))[1][:, -1]
        if np.ptp(humerus @ shaft) > _SHAFT_MM:
            return shaft * np.sign((humerus.mean(axis=0) - joint) @ shaft), "mm from the origin, down the arm"
    return -_UP, "mm from the muscle's top, towards the feet"


def constructions(shoulder: MuscledShoulder, axes: Axes | None, partition: Partition | None) -> dict[str, Construction]:
    deltoid = shoulder.muscles["deltoid"]
    middle, width = framing([deltoid])
    medial = 1.0 if shoulder.side == "right" else -1.0
    front, back = unit(np.array([[medial, 0.5, -0.25], [medial, -1.2, -0.25]]))

    def view(title: str, explains: tuple[str, ...], along: np.ndarray, *patches: Patch) -> Construction:
        return Construction(title, explains, shoulder.bones, middle, along, _UP, width, (), patches)

    volumes = "deltoid_volume", "lean_volume", "deltoid_scapula_ratio", "normalized_volume", "volume_percentile"
    plain = plain_patch(deltoid)
    shown = {"muscle": view("The muscle on the bones", (*volumes, "volume_against_other_side"), front, plain)}
    if fatty := fat_patch(shoulder):
        fat = "fatty_infiltration", "fat_voxel_share", "fat_against_other_side"
        shown["fat"] = view("Fat under the surface, from behind", fat, back, fatty)
    if partition:
        along = unit(np.array([0.25, -0.3, -1.0])) @ partition.frame.axes
        patches = _part_patches(deltoid.surface, partition)
        shown["parts"] = view("Clavicular (orange), acromial and spinal (purple) parts", PART_NUMBERS, along, *patches)
    if axes:
        # Nearly along the short axis, so that all three show.
        facing = axes.directions[2] * np.copysign(1, axes.directions[2] @ (front + back))
        shape = view("Principal axes", ("sphericity", "elongation", "flatness"), unit(facing + 0.5 * front), plain)
        shown["shape"] = replace(shape, bones=(), lines=_axis_lines(axes))
    return shown


def _part_patches(surface: Surface, partition: Partition) -> list[Patch]:
    shares = partition.shares(surface.vertices)
    owners = np.argmax(list(shares.values()), axis=0)[surface.faces[:, 0]]
    return [
        Patch(part.capitalize(), Surface(surface.vertices, surface.faces[owners == number]), _PARTS[part])
        for number, part in enumerate(shares)
        if number in owners
    ]


def _axis_lines(axes: Axes) -> tuple[Line, ...]:
    return tuple(
        Line(label, axes.centre + np.outer([-0.5, 0.5], way * length * np.sign(way.sum())), colour)
        for (label, colour), way, length in zip(_AXES.items(), axes.directions, axes.lengths, strict=True)
    )
