"""The pictures that every shoulder gets."""

from collections.abc import Iterable, Sequence

import numpy as np

from shoulderkit.imaging.volume import Volume
from shoulderkit.report.camera import LEFT, PLANES, POSTERIOR, SUPERIOR, Camera
from shoulderkit.report.constructions import construction_figures
from shoulderkit.report.figure import Figure
from shoulderkit.report.shading import Body, draw_surfaces
from shoulderkit.report.slices import draw_slice
from shoulderkit.result import Construction, Result
from shoulderkit.structures import BONE_WINDOW, UNKNOWN_SIDES, Window, colour_of, split_name

_DETAIL_MM = 0.9
SURFACE_PIXELS, THUMBNAIL_PIXELS = 680, 168
_THUMBNAIL_DETAIL_MM, _THUMBNAIL_MM = 1.8, 150.0


class Figures:
    """A result's pictures. A task whose pictures differ has a subclass of this name in its own `report.py`."""

    def __init__(self, result: Result) -> None:
        self.result = result

    def window(self, scan: Volume) -> Window:
        return BONE_WINDOW

    def legend(self, side: str) -> list[str]:
        """The structures that are drawn in their own colours."""
        result = self.result
        names = [*result.surfaces, *(result.segmentation.segments if result.segmentation else ())]
        return list(dict.fromkeys(split_name(name)[0] for name in names_of(result, side, names)))

    def constructions(self, constructions: Sequence[Construction]) -> list[Figure]:
        """One for each. Any further ones stand beside them, without numbers."""
        return construction_figures(self.result, constructions)

    def slices(self, side: str) -> list[Figure]:
        return self.planes(side, self.result.scan.volume) if self.result.scan else []

    def surfaces(self, side: str) -> list[Figure]:
        return [] if self.result.constructions.get(side) else surface_figures(self.result, side)

    def planes(self, side: str, scan: Volume, width: float = 140.0) -> list[Figure]:
        """Three planes through the joint."""
        segmentation = self.result.segmentation
        names = [name for name, segment in segmentation.segments.items() if segment.mask.size] if segmentation else []
        if segmentation is None or not (of_side := names_of(self.result, side, names)):
            return []
        centre, where = self.result.shoulders[side].landmarks.get("joint_center"), "the joint"
        if centre is None:
            centre, where = _middle(self.result, of_side), "the middle of the mask"
        masks, window = [(segmentation.volume(name), colour_of(name)) for name in names], self.window(scan)
        cameras = {plane: Camera.looking(along, up, centre, width) for plane, (along, up) in PLANES.items()}
        return [
            Figure(draw_slice(camera, scan, masks, window), camera, f"{plane}, through {where}")
            for plane, camera in cameras.items()
        ]

    def thumbnails(self, side: str) -> list[np.ndarray]:
        """The surfaces from the front, and an axial and a coronal slice through the joint."""
        result = self.result
        names = [name for name in names_of(result, side, result.surfaces) if len(result.surfaces[name].faces)]
        if not names:
            return []
        bodies = [Body.painted(result.surfaces[name], colour_of(name), _THUMBNAIL_DETAIL_MM) for name in names]
        points = np.concatenate([body.surface.vertices for body in bodies])
        front = Camera.looking(POSTERIOR, SUPERIOR, pixels=THUMBNAIL_PIXELS).framing(points, margin=0.04)
        pictures = [draw_surfaces(front, bodies)]
        if result.scan and (segmentation := result.segmentation):
            centre = result.shoulders[side].landmarks.get("joint_center", front.centre)
            masks = [(segmentation.volume(name), colour_of(name)) for name in names if name in segmentation.segments]
            for plane in ("Axial", "Coronal"):
                camera = Camera.looking(*PLANES[plane], centre, _THUMBNAIL_MM, THUMBNAIL_PIXELS)
                pictures.append(draw_slice(camera, result.scan.volume, masks, self.window(result.scan.volume)))
        return pictures


def names_of(result: Result, side: str, names: Iterable[str]) -> list[str]:
    """Those that belong to one shoulder. A name without a side does, unless another shoulder has a side."""
    unsided = len(result.shoulders) == 1 or side in UNKNOWN_SIDES
    return [name for name in names if split_name(name)[1] in (side, None if unsided else side)]


def surface_figures(result: Result, side: str) -> list[Figure]:
    """From the front, from behind, and into the glenoid."""
    bodies = {
        name: Body.painted(result.surfaces[name], colour_of(name), _DETAIL_MM)
        for name in names_of(result, side, result.surfaces)
        if len(result.surfaces[name].faces)
    }
    if not bodies:
        return []
    medial = -LEFT if side == "left" else LEFT
    socket = [body for name, body in bodies.items() if split_name(name)[0] in ("scapula", "clavicle")]
    everything = list(bodies.values())
    # The blade lies about 35° to the coronal plane.
    views = [
        ("From the front", POSTERIOR - 0.3 * medial, everything),
        ("From behind", 0.3 * medial - POSTERIOR, everything),
        (
            "From the side, without the arm" if socket else "From the side",
            medial + 0.6 * POSTERIOR,
            socket or everything,
        ),
    ]
    # A mesh without a scan can be in any frame.
    oriented = result.scan is not None
    figures = []
    for number, (caption, along, shown) in enumerate(views, 1):
        points = np.concatenate([body.surface.vertices for body in shown])
        camera = Camera.looking(along, SUPERIOR, pixels=SURFACE_PIXELS).framing(points)
        figures.append(
            Figure(draw_surfaces(camera, shown), camera, caption if oriented else f"View {number}", (), oriented)
        )
    return figures


def _middle(result: Result, names: list[str]) -> list[float]:
    """The voxel of the first mask that is nearest to its centroid: a curved bone does not hold its own."""
    assert result.segmentation
    mask = result.segmentation.volume(names[0])
    points = mask.grid.to_lps(np.argwhere(mask.array))
    return points[np.linalg.norm(points - points.mean(axis=0), axis=1).argmin()].tolist()
