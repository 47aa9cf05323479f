"""Pictures of the constructions behind the numbers."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

from shoulderkit.report.camera import Camera
from shoulderkit.report.figure import Figure, Mark
from shoulderkit.report.shading import BACKGROUND, Body, draw_surfaces
from shoulderkit.report.slices import draw_slice
from shoulderkit.result import Construction, Patch, Result
from shoulderkit.structures import colour_of

BONE = (226, 216, 196)  # neutral, so that colour means something
_DETAIL_MM, _PIXELS = 0.9, 420


def construction_figures(result: Result, constructions: Iterable[Construction]) -> list[Figure]:
    wanted, bones = list(constructions), dict[str, Body]()

    def is_section(shown: Construction) -> bool:
        return shown.section and result.scan is not None and result.segmentation is not None

    def figure(shown: Construction) -> Figure:
        camera = Camera.looking(shown.along, shown.up, shown.centre, shown.width, _PIXELS)
        if is_section(shown):
            assert result.scan and result.segmentation
            masks = [(result.segmentation.volume(name), colour_of(name)) for name in shown.bones]
            image = draw_slice(camera, result.scan.volume, masks)
        else:
            opaque = [_body(patch) for patch in shown.patches if patch.opacity == 1]
            image = draw_surfaces(camera, [*(bones[name] for name in shown.bones), *opaque])
            for patch in (patch for patch in shown.patches if patch.opacity < 1):
                veil = draw_surfaces(camera, [_body(patch)])
                covered = (veil != BACKGROUND).any(axis=2)
                image[covered] = patch.opacity * veil[covered] + (1 - patch.opacity) * image[covered]
        marks = [Mark(line.points, line.colour, line.label, line.dashed) for line in shown.lines]
        return Figure(image, camera, shown.title, marks, oriented=result.scan is not None)

    with ThreadPoolExecutor(2) as pool:
        names = list({name for shown in wanted if not is_section(shown) for name in shown.bones})
        bodies = pool.map(lambda name: Body.painted(result.surfaces[name], BONE, _DETAIL_MM), names)
        bones.update(zip(names, bodies, strict=True))
        return list(pool.map(figure, wanted))


def _body(patch: Patch) -> Body:
    if patch.scale is None or patch.values is None:
        return Body.painted(patch.surface, patch.colour)
    return Body.painted(patch.surface, patch.scale.paint(patch.values))
