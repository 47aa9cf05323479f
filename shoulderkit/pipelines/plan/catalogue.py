"""The catalogue of generic parts, and what a site adds to it.

A part with one of our names replaces it, and one with `"automatic": false` is only chosen by hand. A glenoid,
baseplate, glenosphere, head, cup or stem may have a mesh, in millimetres, for a right shoulder; it is mirrored for a
left one. In the file's coordinates, `axis` points out of the bone that holds the part, and `up` superiorly. `origin` is
the middle of a plate's back, of the baseplate's face, of a head's base, of a cup's floor, or of a stem's seat on the
cut. A mesh is drawn and exported. A head's or a cup's also limits motion, and a stem's is tested against the cortex.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from shoulderkit.anatomy.vectors import Frame, lengths
from shoulderkit.errors import RefusedInput, prefixing
from shoulderkit.files import checksum
from shoulderkit.imaging.surface import Surface
from shoulderkit.imaging.surface_files import read_surface
from shoulderkit.imaging.volume import MIRROR
from shoulderkit.pipelines.plan.checked import BadValue, refusing_bad_values
from shoulderkit.pipelines.plan.parts import GLENOID_ROLES, ROLES, Body, Cup, Head, MeshFile, Part, Stem
from shoulderkit.records import FORMAT, from_json, require_known_format

_SHIPPED = Path(__file__).with_name("catalogue.json")
_MESH_MM = (10.0, 300.0)  # the longest side of any part


@dataclass(frozen=True, eq=False)
class Catalogue:
    parts: Mapping[str, tuple[Any, ...]]  # by role
    meshes: Mapping[MeshFile, Surface] = field(default_factory=dict)  # each in its part's frame

    def choices(self, role: str, implant: str) -> list[Any]:
        """The parts that can take a role in that kind of prosthesis."""
        plate = GLENOID_ROLES[implant][0]
        return [part for part in self.parts[role] if getattr(part, "fits", plate) == plate]

    def automatic(self, role: str, implant: str) -> list[Any]:
        if not (parts := [part for part in self.choices(role, implant) if part.automatic]) and role != "augment":
            raise RefusedInput(f"The catalogue has no {role} that an automatic plan may use.")
        return parts

    def named(self, role: str, implant: str, name: str) -> Part:
        for part in self.choices(role, implant):
            if part.name == name:
                return part
        raise BadValue(f'the catalogue has no {role} named "{name}"')

    def mesh_of(self, part: Body) -> Surface | None:
        if part.mesh and part.mesh not in self.meshes:
            raise RefusedInput(f'The plan\'s "{part.name}" is a mesh; give the catalogue that it was made with.')
        return self.meshes[part.mesh] if part.mesh else None


def load_catalogue(path: Path | str | None = None) -> Catalogue:
    """Ours, with the parts of the site's file at `path`. One of those replaces ours of the same name."""
    if path is None:
        return _shipped()
    site, parts = _read(Path(path)), {}
    for role, ours in _shipped().parts.items():
        by_name = {(part.name, getattr(part, "fits", "")): part for part in (*ours, *site.parts[role])}
        parts[role] = tuple(by_name.values())
    return Catalogue(parts, site.meshes)


def read_content(path: Path, subject: str) -> dict[str, Any]:
    """A JSON object of a format that this release knows."""
    if not path.is_file():
        raise RefusedInput(f"{subject} does not exist, or is not a file.")
    with refusing_bad_values(subject):
        content = json.loads(path.read_bytes())
        require_known_format(content.get("format", FORMAT), subject)
        return content


@cache
def _shipped() -> Catalogue:
    return _read(_SHIPPED)


def _read(path: Path) -> Catalogue:
    content, meshes = read_content(path, "The catalogue"), {}

    def with_mesh(part: Part) -> Part:
        if not (isinstance(part, Body) and part.mesh):
            return part
        with prefixing(f'The catalogue\'s "{part.name}" cannot be used.'):
            surface = _in_own_frame(read_surface(file := path.parent / part.mesh.file), part.mesh)
        mesh = replace(part.mesh, file=file.name, sha256=checksum(file))  # a plan stores it, and so holds no path
        # On a right humerus, forwards, up and out of the bone make a left-handed frame.
        meshes[mesh] = surface.transformed(MIRROR) if isinstance(part, Head | Cup | Stem) else surface
        return replace(part, mesh=mesh)

    with refusing_bad_values("The catalogue"):
        parts = {
            role: tuple(with_mesh(from_json(kind, entry)) for entry in content.get(role, ()))
            for role, kind in ROLES.items()
        }
        if not any(parts.values()):
            raise BadValue(f"it lists no part under any of {', '.join(ROLES)}")
    return Catalogue(parts, meshes)


def _in_own_frame(surface: Surface, mesh: MeshFile) -> Surface:
    origin, axis, up = np.array([mesh.origin, mesh.axis, mesh.up], float)
    if lengths(np.cross(axis, up)) < 1e-6:
        raise RefusedInput("Its mesh's axis and up must point different ways.")
    vertices = Frame(origin, np.eye(3)).turned(origin, axis, up).local(surface.vertices)
    if not _MESH_MM[0] <= np.ptp(vertices, axis=0).max() <= _MESH_MM[1]:
        raise RefusedInput("Its mesh is not in millimetres.")
    if lengths(vertices).min() > _MESH_MM[0] * 3:
        raise RefusedInput("Its mesh lies far from the origin that is given for it.")
    return Surface(vertices, surface.faces)
