"""The glenoid component, or the baseplate, with its augment: its surfaces as heights over its own plane."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shoulderkit.anatomy.vectors import lengths
from shoulderkit.pipelines.plan.parts import Augment, Baseplate, Glenoid

_SLOPE_MM = 1e-3


@dataclass(frozen=True)
class Component:
    plate: Glenoid | Baseplate
    augment: Augment | None = None
    augment_direction: float = 0.0

    @cached_property
    def half_axes(self) -> np.ndarray:
        return np.array([self.plate.width, self.plate.height]) / 2

    def beyond_outline(self, places: np.ndarray) -> np.ndarray:
        """About how many millimetres; negative within it."""
        return (lengths(places[..., :2] / self.half_axes) - 1) * self.half_axes.min()

    def lattice(self, step: float, margin: float = 0.0) -> np.ndarray:
        """The middles of the squares that it covers, and of those up to `margin` beyond."""
        count = np.ceil((self.half_axes.max() + margin) / step)
        places = np.stack(np.meshgrid(*[(np.arange(-count, count) + 0.5) * step] * 2), axis=-1).reshape(-1, 2)
        return places[self.beyond_outline(places) < margin]

    def back(self, places: np.ndarray) -> np.ndarray:
        return _sag(places, self.plate.back_radius) - self._augment_thickness(places)

    def back_areas(self, places: np.ndarray) -> np.ndarray:
        """Of the back surface, over each square millimetre of the plane. A step's wall does not count."""
        slopes = [(self.back(places + _SLOPE_MM * way) - self.back(places)) / _SLOPE_MM for way in np.eye(2)]
        areas = np.sqrt(1 + slopes[0] ** 2 + slopes[1] ** 2)
        return np.where(areas < 3, areas, 1)

    def face(self, places: np.ndarray) -> np.ndarray:
        radius = self.plate.face_radius if isinstance(self.plate, Glenoid) else None
        return np.maximum(self.plate.thickness + _sag(places, radius), self.back(places) + 0.5)

    def beyond_reamer(self, points: np.ndarray, top: float) -> np.ndarray:
        """Negative where bone is reamed away: within the outline, from the back surface up to the height `top`."""
        places, heights = points[..., :2], points[..., 2]
        return np.maximum.reduce([self.beyond_outline(places), self.back(places) - heights, heights - top])

    def _augment_thickness(self, places: np.ndarray) -> np.ndarray | float:
        if self.augment is None:
            return 0.0
        angle = np.radians(self.augment_direction)
        way = np.array([-np.cos(angle), np.sin(angle)])
        along = places @ way
        if self.augment.shape == "step":
            return self.augment.size * (along > 0)
        start = -lengths(way * self.half_axes) if self.augment.shape == "full wedge" else 0
        return np.maximum(along - start, 0) * np.tan(np.radians(self.augment.size))


def _sag(places: np.ndarray, radius: float | None) -> np.ndarray:
    """How far a sphere rises from the plane that it touches."""
    if radius is None:
        return np.zeros(places.shape[:-1])
    return radius - np.sqrt(np.maximum(radius**2 - lengths(places) ** 2, 0))
