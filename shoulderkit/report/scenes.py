"""What a report's 3D view can show of one shoulder: its surfaces, and each construction. page.js reads it."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from shoulderkit.imaging.surface import Surface
from shoulderkit.report.camera import POSTERIOR, SUPERIOR, Camera
from shoulderkit.report.constructions import BONE
from shoulderkit.report.findings import Findings
from shoulderkit.report.meshes import encode_triples
from shoulderkit.report.rows import upper_first
from shoulderkit.report.shading import Body
from shoulderkit.report.views import names_of
from shoulderkit.result import Construction, Patch, Result, Scale
from shoulderkit.structures import Colour, colour_of, split_name

_STEPS_PER_MM = 40
_MOST_FACES = 24_000  # of one mesh, roughly: it keeps the file small, and the view quick to open


@dataclass
class Scenes:
    """A mesh that several scenes show is stored once."""

    views: list[dict[str, Any]] = field(default_factory=list)
    scales: list[list[Scale]] = field(default_factory=list)  # of each view's maps
    blob: bytes = b""  # the meshes, once all are added
    _arrays: list[np.ndarray] = field(default_factory=list)
    _meshes: dict[tuple[int, int], dict[str, Any]] = field(default_factory=dict)

    @property
    def manifest(self) -> dict[str, Any]:
        meshes = list(self._meshes.values())
        return {"arrays": len(self._arrays), "stepsPerMm": _STEPS_PER_MM, "meshes": meshes, "views": self.views}

    def pack(self) -> None:
        if self._arrays:
            self.blob = encode_triples(self._arrays)

    def add_surfaces(self, group: str, result: Result, side: str) -> None:
        """From the front, in their own colours. Nothing, if an earlier view shows them all."""
        names = [name for name in names_of(result, side, result.surfaces) if len(result.surfaces[name].faces)]
        known = len(self._meshes)
        parts = [self._part(_label(name), result.surfaces[name], colour_of(name)) for name in names]
        if len(self._meshes) > known:
            points = np.concatenate([result.surfaces[name].vertices[::5] for name in names])
            camera = Camera.looking(POSTERIOR, SUPERIOR).framing(points, margin=0.04)
            self._add(group, ", ".join(map(_label, names)).capitalize(), camera, parts, result)

    def add_construction(self, group: str, result: Result, shown: Construction) -> None:
        bones = [self._part(_label(name), result.surfaces[name], BONE) for name in shown.bones]
        if parts := bones + [self._patch(patch) for patch in shown.patches if len(patch.surface.faces)]:
            camera = Camera.looking(shown.along, shown.up, shown.centre, shown.width)
            self._add(group, shown.title, camera, parts, result)
            self.views[-1]["lines"] = [vars(line) | {"points": line.points.round(2).tolist()} for line in shown.lines]
            self.scales[-1] = shown.scales

    def _add(self, group: str, title: str, camera: Camera, parts: list[dict[str, Any]], result: Result) -> None:
        _, up, to_eye = (-camera.axes).round(5).tolist()
        look = {"toEye": to_eye, "up": up, "centre": camera.centre.round(2).tolist(), "half": float(camera.width) / 2}
        oriented = result.scan is not None  # a mesh without a scan can be in any frame
        view = {"group": group, "title": title, "look": look, "parts": parts, "lines": [], "oriented": oriented}
        self.views.append(view)
        self.scales.append([])

    def _patch(self, patch: Patch) -> dict[str, Any]:
        surface, colours = patch.surface, None
        if patch.scale is not None and patch.values is not None:
            colours = np.nan_to_num(patch.scale.paint(patch.values))
        if patch.opacity < 1:  # a plane's two sides would cancel each other's normals
            surface = Surface(surface.vertices, surface.faces[np.unique(np.sort(surface.faces), True, axis=0)[1]])
        return self._part(patch.label, surface, patch.colour, colours) | {"opacity": float(patch.opacity)}

    def _part(self, label: str, surface: Surface, colour: Colour, colours: np.ndarray | None = None) -> dict[str, Any]:
        key = _checksum(surface.vertices), 0 if colours is None else _checksum(colours)
        if key not in self._meshes:
            body = Body.painted(surface, colour if colours is None else colours, _detail(surface), keep_blades=True)
            self._meshes[key] = {"first": len(self._arrays), "painted": colours is not None}
            self._arrays += [body.surface.vertices * _STEPS_PER_MM, body.surface.faces]
            if colours is not None:
                self._arrays.append(body.colours)
        return {"mesh": list(self._meshes).index(key), "label": label, "colour": list(map(int, colour))}


def scenes_of(listed: Sequence[Findings], side: str) -> Scenes:
    scenes = Scenes()
    for findings in listed:
        if findings.figures:
            group, result = f"{findings.title} ({findings.scan})", findings.figures.result
            scenes.add_surfaces(group, result, side)
            for construction in result.constructions.get(side, {}).values():
                scenes.add_construction(group, result, construction)
    scenes.pack()
    return scenes


def _label(name: str) -> str:
    return upper_first(split_name(name)[0].replace("_", " "))


def _checksum(array: np.ndarray) -> int:
    return zlib.crc32(np.ascontiguousarray(array).data)


def _detail(surface: Surface) -> float:
    """The size of the cells, in millimetres, that leaves about `_MOST_FACES`: each cell keeps some three."""
    if len(surface.faces) <= _MOST_FACES:
        return 0.0
    first, second, third = surface.vertices[surface.faces[::16].T]
    area = 16 * np.linalg.norm(np.cross(second - first, third - first), axis=1).sum() / 2
    return float(np.sqrt(3 * area / _MOST_FACES))
