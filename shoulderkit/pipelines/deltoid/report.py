"""A deltoid's pictures in a report."""

from shoulderkit.pipelines.muscles.report import MuscleFigures
from shoulderkit.report.camera import PLANES
from shoulderkit.report.figure import Figure


class Figures(MuscleFigures):
    def slices(self, side: str) -> list[Figure]:
        return [self.through(name, plane) for name in self.muscles(side) for plane in PLANES]
