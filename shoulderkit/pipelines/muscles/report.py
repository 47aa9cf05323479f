"""Muscles' pictures in a report."""

from dataclasses import replace

import numpy as np

from shoulderkit.imaging.resample import resample
from shoulderkit.imaging.volume import Volume
from shoulderkit.report.camera import PLANES, Camera
from shoulderkit.report.figure import Figure
from shoulderkit.report.slices import draw_slice
from shoulderkit.report.views import SURFACE_PIXELS, Figures
from shoulderkit.structures import TISSUE_WINDOW, Window, colour_of, split_name


class MuscleFigures(Figures):
    def window(self, scan: Volume) -> Window:
        return TISSUE_WINDOW

    def legend(self, side: str) -> list[str]:
        """The bones are drawn in one neutral colour."""
        return [split_name(name)[0] for name in self.muscles(side)]

    def muscles(self, side: str) -> list[str]:
        return [overlay.segment for overlay in self.result.overlays.get(side, ())]

    def through(self, name: str, plane: str) -> Figure:
        """One of `PLANES` through a muscle's centre, with the fat."""
        (muscle, side), (along, up) = split_name(name), PLANES[plane]
        assert side
        centre = self.result.shoulders[side].landmarks[f"{muscle}_center"]
        camera = Camera.looking(along, up, pixels=SURFACE_PIXELS).framing(self.result.surfaces[name].vertices, 0.06)
        camera = replace(camera, centre=camera.centre + (np.subtract(centre, camera.centre) @ along) * along)
        caption = f"{plane}, through the {muscle}, with fat in yellow"
        return Figure(self.outlined(side, camera, with_fat=True), camera, caption)

    def outlined(self, side: str, camera: Camera, with_fat: bool) -> np.ndarray:
        """The camera's plane, with that side's muscles."""
        result, overlays = self.result, self.result.overlays.get(side, [])
        assert result.scan and result.segmentation
        masks = [(result.segmentation.padded(name), colour_of(name)) for name in self.muscles(side)]
        fat = None
        if with_fat:
            shares = np.max([resample(overlay.shares, camera.grid) for overlay in overlays], axis=0)
            fat = replace(overlays[0], shares=Volume(shares, camera.grid.affine))
        return draw_slice(camera, result.scan.volume, masks, TISSUE_WINDOW, fat)
