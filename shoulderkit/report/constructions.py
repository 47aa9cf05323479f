"""Pictures of the constructions behind the numbers."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache

from shoulderkit.report.camera import Camera
from shoulderkit.report.figure import Figure, Mark
from shoulderkit.report.shading import BACKGROUND, Body, draw_surfaces
from shoulderkit.report.slices import draw_slice
from shoulderkit.result import Construction, Patch, Result
from shoulderkit.structures import colour_of

BONE = (226, 216, 196)  # neutral, so that colour means something
_DETAIL_MM, _PIXELS = 0.9, 420


def construction_figures(result: Result, constructions: Iterable[Construction]) -> list[Figure]:
    bone = cache(lambda name: Body.painted(result.surfaces[name], BONE, _DETAIL_MM))

    def figure(shown: Construction) -> Figure:
        camera = Camera.looking(shown.along, shown.up, shown.centre, shown.width, _PIXELS)
        if shown.section and result.scan is not None and result.segmentation is not None:
            masks = [(result.segmentation.volume(name), colour_of(name)) for name in shown.bones]
            image = draw_slice(camera, result.scan.volume, masks)
        else:
            opaque = [_body(patch) for patch in shown.patches if patch.opacity == 1]
            image = draw_surfaces(camera, [*map(bone, shown.bones), *opaque])
            for patch in (patch for patch in shown.patches if patch.opacity < 1):
                veil = draw_surfaces(camera, [_body(patch)])
                covered = (veil != BACKGROUND).any(axis=2)
                image[covered] = patch.opacity * veil[covered] + (1 - patch.opacity) * image[covered]
        marks = [Mark(line.points, line.colour, line.label, line.dashed) for line in shown.lines]
        return Figure(image, camera, shown.title, marks, oriented=result.scan is not None)

    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(figure, constructions))


def _body(patch: Patch) -> Body:
    if patch.scale is None or patch.values is None:
        return Body.painted(patch.surface, patch.colour)
    return Body.painted(patch.surface, patch.scale.paint(patch.values))
