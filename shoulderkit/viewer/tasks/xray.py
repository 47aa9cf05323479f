"""RadiographAngles' workflow: one picture, whose landmarks are the model's, the user's, or some of each."""

import zlib
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.radiograph import STRUCTURES, Radiograph, pixel_size, size_by_marker, to_lps, to_pixels
from shoulderkit.imaging.scan import Scan
from shoulderkit.imaging.segmentation import Segment, Segmentation
from shoulderkit.imaging.volume import Volume
from shoulderkit.pipelines.options import Options
from shoulderkit.pipelines.xray.angles import measure
from shoulderkit.pipelines.xray.definitions import LANDMARKS, MEASUREMENTS
from shoulderkit.pipelines.xray.figures import construct
from shoulderkit.result import Construction, Result, Shoulder
from shoulderkit.studies.annotate.records import Landmarks, untouched
from shoulderkit.viewer import autosaves
from shoulderkit.viewer.scene import dicom_source, landmarks, masks, nodes, pictures, results, volumes
from shoulderkit.viewer.scene.nodes import Node
from shoulderkit.viewer.workflow import Workflow
from shoulderkit.worker.messages import Drawn
from shoulderkit.worker.steps import Steps

_EMPTY = dict.fromkeys(STRUCTURES, Segment.cropped(np.zeros((1, 1, 1), bool)))
_FILL = 0.2  # of the usual opacity, so that the bone's edge shows through


class Radiographs(Workflow):
    task = "xray"

    def takes(self, volume: Node) -> bool:
        return volume.GetClassName() in volumes.PICTURE_CLASSES and volumes.is_flat(volume)

    def has_unread_files(self, volume: Node) -> bool:
        return "calibration" not in nodes.get_data(volume, "Facts", {})

    def _reread(self, volume: Node) -> Steps[Node]:
        """Slicer's loaders drop EXIF, side and calibration, so we read the file too, if it still holds this picture.

        Where that gives other pixels, we work on a copy.
        """
        grey, frame = pictures.grey_of(volume), volumes.loaded_affine(volume)
        key = [zlib.crc32(grey.tobytes()), frame.tolist()]
        if earlier := nodes.find(volume, volumes.REREAD):
            if nodes.get_data(earlier, "Source") == key:
                return earlier
            nodes.assign(earlier, None, None)
        shown = read = Radiograph(Volume(grey[None], frame))
        for file in dicom_source.files_of(volume)[:1]:
            with suppress(RefusedInput):
                stored = yield from self.session.read_picture(file)
                read = stored if pictures.is_same_picture(stored.volume.array[0], grey) else read
        scale = pixel_size(read) / pixel_size(shown)
        fits = np.allclose(scale, 1 if read.calibration else scale[0], rtol=1e-3)
        copy = volume
        if not (fits and volume.GetImageData().GetNumberOfScalarComponents() == 1 and _equal(read, shown)):
            copy = volumes.put(volume, volumes.REREAD, f"{volume.GetName()} as read", read.volume)
            nodes.set_data(copy, "Source", key)
            for kept in ("Side", "PixelSize"):
                nodes.set_data(copy, kept, nodes.get_data(volume, kept))
        nodes.set_data(copy, "Facts", {name: value for name, value in vars(read).items() if name != "volume"})
        return copy

    def arguments(self, volume: Node) -> dict[str, Any]:
        """In a labelling project all landmarks are given, and `proposed` names those that the user has not moved."""
        placed = self.manual(volume)
        proposed = untouched(placed, nodes.get_data(volume, "Proposed", {}))
        return {"landmarks": placed, "proposed": proposed, "side": nodes.get_data(volume, "Side")}

    def set_side(self, volume: Node, side: str | None) -> None:
        """Kept with the picture, so that one patient's side is never taken for the next one's."""
        nodes.set_data(volume, "Side", side)

    def set_pixel_size(self, volume: Node, millimetres: float | None) -> None:
        """A pixel's width in the patient; None leaves it to the header."""
        nodes.set_data(volume, "PixelSize", millimetres)

    def calibrate(self, volume: Node, ends: np.ndarray, millimetres: float) -> None:
        """By two LPS points on the picture that lie `millimetres` apart in the patient."""
        self.set_pixel_size(volume, size_by_marker(_as_shown(volume), ends, millimetres))

    def point_list(self, volume: Node) -> Node:
        return landmarks.point_list(volume, self.task, "")

    def manual(self, volume: Node) -> Landmarks:
        """The user's landmarks, as [column, row]."""
        node = landmarks.lists(volume, self.task).get("")
        points = landmarks.manual(node) if node else {}
        return {name: to_pixels(_as_shown(volume), np.array(lps)).round(2).tolist() for name, lps in points.items()}

    def place_landmarks(self, volume: Node, points: Landmarks) -> None:
        """As the user's own."""
        if any(name not in LANDMARKS or np.shape(point) != (2,) for name, point in points.items()):
            raise RefusedInput(f"A landmark is [column, row] under one of these names: {', '.join(LANDMARKS)}.")
        self.allow_drawing(volume)
        for name, point in points.items():
            landmarks.place(self.point_list(volume), name, LANDMARKS[name], to_lps(_as_shown(volume), np.array(point)))

    def labelled_landmarks(self, volume: Node) -> Landmarks:
        return self.manual(volume)

    def allow_drawing(self, volume: Node) -> None:
        """Every structure has a segment, though it be empty."""
        node = masks.segmentation_of(volume) or masks.write(volume, Segmentation(volumes.grid_of(volume), {}))
        known = masks.segment_ids(node)
        masks.update(node, Segmentation(volumes.grid_of(volume), {n: s for n, s in _EMPTY.items() if n not in known}))
        for segment_id in masks.segment_ids(node).values():
            node.GetDisplayNode().SetSegmentOpacity2DFill(segment_id, _FILL)
        autosaves.start_from(self.session, volume)

    def present(self, volume: Node, result: Result) -> Steps[None]:
        self.allow_drawing(volume)
        (shoulder,) = result.shoulders.values()
        points = {name: to_lps(_as_shown(volume), np.array(xy)).tolist() for name, xy in shoulder.landmarks.items()}
        landmarks.show(self.point_list(volume), points, LANDMARKS)
        yield None

    def lines(self, volume: Node, shoulder: Shoulder) -> dict[str, Construction]:
        """In the scene's frame. A result's own are in the patient's millimetres, once the user has given a size."""
        return construct(_as_shown(volume), shoulder)

    def follow_drag(self, volume: Node, last: Result) -> Result | None:
        """`last` with the landmarks where they are now, or None if none has moved. Its flags wait for the worker."""
        ((side, before),), placed = last.shoulders.items(), self.manual(volume)
        if placed.items() <= before.landmarks.items():
            return None
        assert isinstance(last.scan, Radiograph)
        points = {name: np.array(point) for name, point in (before.landmarks | placed).items()}
        now = measure(points, pixel_size(last.scan), last.scan.calibration, true_ap=bool(before.grades))
        now.measurements |= {name: value for name, value in before.measurements.items() if name not in MEASUREMENTS}
        now.missing = {name: before.missing.get(name, why) for name, why in now.missing.items()}
        proposed = self.arguments(volume)["proposed"]
        now.flags, now.manual = before.flags, [name for name in placed if name not in proposed]
        result = replace(last, shoulders={side: now}, constructions={side: construct(last.scan, now)})
        results.store(volume, result, self._options(volume))
        return result

    def _apply(self, volume: Node, options: Options, *others: Any) -> Steps[Result]:
        stated = nodes.get_data(volume, "Side") or nodes.get_data(volume, "Facts", {}).get("side")
        if options.side and not stated:  # from then on the picture's own, whichever side the banner turns to
            self.set_side(volume, options.side)
        return super()._apply(volume, options, *others)

    def _store_masks(self, volume: Node, result: Result, side: str | None, kept: set[str]) -> Steps[None]:
        predicted = Segmentation(volumes.grid_of(volume), result.segmentation.segments if result.segmentation else {})
        yield from super()._store_masks(volume, replace(result, segmentation=predicted), side, kept)

    def _masks(self, volume: Node) -> list[Drawn]:
        masks.follow_scan(volume)
        return masks.read(volume)

    def _measuring(self, volume: Node, options: Options, drawn: list[Drawn] | None) -> dict[str, Any]:
        """Without masks, or in a labelling project, the model adds no landmark of its own."""
        arguments, blank = self.arguments(volume), drawn == []
        side = arguments.pop("side")
        if side and options.side not in (None, side):
            raise RefusedInput(f"This picture is named the {side} shoulder, and the {options.side} one is chosen.")
        job = super()._measuring(volume, replace(options, side=side or options.side), drawn or None)
        by_hand = blank or volume.GetID() in self.session.labelled
        return job | {"arguments": arguments | {"by_hand": by_hand, "both": False}}  # a picture has one list of points


def _equal(first: Scan, second: Scan) -> bool:
    return np.array_equal(first.volume.array, second.volume.array)


def _as_shown(volume: Node) -> Scan:
    return Scan(Volume(volumes.array_of(volume), volumes.grid_of(volume).affine))
