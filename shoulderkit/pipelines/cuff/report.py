"""A cuff's pictures in a report."""

from collections.abc import Sequence
from dataclasses import replace

from shoulderkit.pipelines.cuff.figures import Y_VIEW
from shoulderkit.pipelines.muscles.report import MuscleFigures
from shoulderkit.report.camera import Camera
from shoulderkit.report.figure import Figure
from shoulderkit.report.views import SURFACE_PIXELS
from shoulderkit.result import Construction


class Figures(MuscleFigures):
    def constructions(self, constructions: Sequence[Construction]) -> list[Figure]:
        """The Y view shows the muscles, and no fat, so that it can be graded by eye."""
        figures = super().constructions(constructions)
        for side, of_side in self.result.constructions.items():
            if (view := of_side.get(Y_VIEW)) and view in constructions:
                place, camera = constructions.index(view), _camera(view)
                figures[place] = replace(figures[place], camera=camera, image=self.outlined(side, camera, False))
        return figures

    def slices(self, side: str) -> list[Figure]:
        figures = [self.through(name, "Axial") for name in self.muscles(side)]
        if view := self.result.constructions[side].get(Y_VIEW):
            figures.insert(
                0, Figure(self.outlined(side, _camera(view), True), _camera(view), "Y view, with fat in yellow")
            )
        return figures


def _camera(view: Construction) -> Camera:
    return Camera.looking(view.along, view.up, view.centre, view.width, SURFACE_PIXELS)
