"""A picture with lines, points and letters over it. The macro `figure` draws it."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from PIL import Image

from shoulderkit.report.camera import Camera

Colour = tuple[int, int, int]


@dataclass(frozen=True, eq=False)
class Mark:
    """One LPS point is a dot, and several are a line through them. Marks lie on top; the label is at the last point."""

    points: np.ndarray
    colour: Colour = (226, 61, 61)
    label: str = ""
    dashed: bool = False


@dataclass(frozen=True, eq=False)
class Figure:
    image: np.ndarray  # from `draw_slice` or `draw_surfaces`
    camera: Camera
    caption: str
    marks: Sequence[Mark] = ()
    oriented: bool = True  # False where the coordinates may not be a patient's
    scaled: bool = True  # and where they may not be millimetres
    stamp: str = ""  # a warning that must stay with the picture

    @cached_property
    def jpeg(self) -> bytes:
        Image.fromarray(self.image).save(file := io.BytesIO(), "JPEG", quality=88, subsampling=0)
        return file.getvalue()

    @property
    def is_light(self) -> bool:
        return bool(self.image[0].mean() > 200)

    @property
    def scale_bar_mm(self) -> int:
        return max((mm for mm in (10, 20, 50, 100) if mm < self.camera.width / 4), default=5)

    def positions(self, mark: Mark) -> np.ndarray:
        """The mark's points, to the right and down, as shares of the picture's width."""
        return (self.camera.grid.to_index(np.reshape(mark.points, (-1, 3)))[:, :0:-1] + 0.5) / self.camera.pixels
