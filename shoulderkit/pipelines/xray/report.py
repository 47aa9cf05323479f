"""Pictures of a radiograph. Every pixel of it that is written to a report or a thumbnail passes through `redact`."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

from shoulderkit.imaging.resample import resample
from shoulderkit.imaging.volume import Volume
from shoulderkit.pipelines.xray import redaction
from shoulderkit.pipelines.xray.definitions import LANDMARKS
from shoulderkit.pipelines.xray.figures import GLENOID_LINE, UNDERSURFACE
from shoulderkit.report import views
from shoulderkit.report.camera import Camera
from shoulderkit.report.figure import Figure, Mark
from shoulderkit.report.slices import draw_slice, window_of
from shoulderkit.result import Construction, Line, Result
from shoulderkit.structures import Colour, colour_of

_MARGIN = 0.17
_MIN_SAMPLES = 1.5  # of the radiograph's pixels across each pixel of a figure
_INSIDE = LANDMARKS["humeral_head_center"]  # it has no edge to show, and a name may lie there
_REDACTED = "Only the bones' edges are shown, so that no burnt-in text is."


class Figures(views.Figures):
    def constructions(self, constructions: Sequence[Construction]) -> list[Figure]:
        if not constructions:
            return []
        view = JointView(self.result, joint := at_the_joint(constructions))
        first, *others = (
            (view if own in joint else JointView(self.result, [own])).with_lines(own) for own in constructions
        )
        return [replace(first, caption=f"{first.caption}. {_REDACTED}"), *others, *filter(None, [view.with_masks()])]

    def slices(self, side: str) -> list[Figure]:
        return []

    def thumbnails(self, side: str) -> list[np.ndarray]:
        """One with the lines, and one with the masks."""
        if not (constructions := list(self.result.constructions[side].values())):
            return []
        view = JointView(self.result, at_the_joint(constructions), views.THUMBNAIL_PIXELS)
        lined = Image.fromarray(view.with_lines(constructions[0]).image)
        for line in view.lines:
            _draw_line(lined, view.camera, line, line.colour, 2)
        masks = view.with_masks()
        return [np.asarray(lined), *([masks.image] if masks else [])]


def at_the_joint(constructions: Sequence[Construction]) -> Sequence[Construction]:
    """The fossa has a view of its own: in a wider one, what redaction keeps would hold more letters."""
    return [own for own in constructions if "beta_angle" not in own.explains] or constructions


class JointView:
    """The redacted part of the radiograph around some constructions, unturned."""

    def __init__(self, result: Result, constructions: Sequence[Construction], pixels: int = 420) -> None:
        assert result.scan
        self.lines = [line for construction in constructions for line in construction.lines]
        points = np.concatenate([line.points for line in self.lines])
        self.camera = Camera.looking(constructions[0].along, constructions[0].up, pixels=pixels).framing(
            points, _MARGIN
        )
        camera, masks = replace(self.camera, pixels=redaction.SIZE), result.segmentation
        self._masks: list[tuple[Volume, Colour]] = []
        if masks:
            self._masks = [(_subsample(masks.padded(name), camera), colour_of(name)) for name in masks.segments]
        grey = resample(_subsample(result.scan.volume, camera), camera.grid, outside=np.nan)[0]
        on_film = np.isfinite(grey)
        on_edges = [line for line in self.lines if len(line.points) == 1 and not line.label.startswith(_INSIDE)]
        landmarks = np.concatenate([line.points for line in on_edges])
        grey = redaction.redact(
            np.where(on_film, grey, np.nanmin(grey)), self._outlines(camera), camera.grid.to_index(landmarks)[:, 1:]
        )
        self._window = window_of(grey[on_film])
        self._grey = Volume(np.where(on_film, grey, self._window[0])[None], camera.grid.affine)
        # A distance is measured only where the pixel size is known and credible.
        scaled = any("acromiohumeral_distance" in shoulder.measurements for shoulder in result.shoulders.values())
        self._plain = Figure(self._draw([]), self.camera, "", oriented=False, scaled=scaled)

    def with_lines(self, construction: Construction) -> Figure:
        marks = [Mark(line.points, line.colour, dashed=line.dashed) for line in construction.lines]
        return replace(self._plain, caption=construction.title, marks=marks)

    def with_masks(self) -> Figure | None:
        return replace(self._plain, image=self._draw(self._masks), caption="Masks") if self._masks else None

    def _outlines(self, camera: Camera) -> np.ndarray:
        """The masks' outlines or, without masks, the two lines that are drawn along a bone."""
        masks = [resample(mask, camera.grid)[0] > 0.5 for mask, _ in self._masks]
        if np.any(masks):
            return np.any([mask & ~ndimage.binary_erosion(mask, border_value=1) for mask in masks], axis=0)
        canvas = Image.new("1", (camera.pixels, camera.pixels))
        for line in self.lines:
            if line.label in (GLENOID_LINE, UNDERSURFACE):
                _draw_line(canvas, camera, line, 1, 1)
        return np.asarray(canvas)

    def _draw(self, masks: list[tuple[Volume, Colour]]) -> np.ndarray:
        return draw_slice(self.camera, self._grey, masks, self._window)


def _draw_line(canvas: Image.Image, camera: Camera, line: Line, colour: Colour | int, width: int) -> None:
    ImageDraw.Draw(canvas).line(camera.grid.to_index(line.points)[:, :0:-1].ravel().tolist(), colour, width)


def _subsample(volume: Volume, camera: Camera) -> Volume:
    """Averaging all of a detector's pixels would take longer than the measurement."""
    _, rows, columns = np.maximum(camera.pixel_mm / volume.grid.spacing // _MIN_SAMPLES, 1).astype(int)
    return volume[:, ::rows, ::columns]
