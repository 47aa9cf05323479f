"""An MRI's pictures in a report."""

from dataclasses import replace

from shoulderkit.imaging.volume import Volume
from shoulderkit.pipelines.mri.exam import series_showing
from shoulderkit.report import views
from shoulderkit.report.figure import Figure
from shoulderkit.report.slices import window_of
from shoulderkit.structures import Window

_WIDTH_MM = 120.0


class Figures(views.Figures):
    def window(self, scan: Volume) -> Window:
        return window_of(scan.array[::2, ::4, ::4])

    def slices(self, side: str) -> list[Figure]:
        """The planes as they were scanned and, beneath, as the network made them."""
        assert self.result.scan and self.result.segmentation
        series = series_showing(self.result.scan, self.result.segmentation, side)[0]
        volumes = {"Original": series.volume, "Synthetic": self.result.resolved}
        return [
            replace(
                figure, caption=f"{kind}: {figure.caption.lower()}", stamp="" if kind == "Original" else "SYNTHETIC"
            )
            for kind, volume in volumes.items()
            for figure in (self.planes(side, volume, _WIDTH_MM) if volume else ())
        ]

    def surfaces(self, side: str) -> list[Figure]:
        return views.surface_figures(self.result, side)
