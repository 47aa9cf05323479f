"""The parts of a prosthesis, as dimensions in millimetres and degrees.

A part's x points anteriorly, its y superiorly, and its z out of the bone that holds it.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field

from shoulderkit.pipelines.plan.checked import BadValue, Checked, between, one_of
from shoulderkit.structures import Colour

PEG_NAMES = ("central", "superior", "inferior", "anteroinferior", "posteroinferior")
SCREW_NAMES = ("superior", "inferior", "anterior", "posterior")


@dataclass(frozen=True)
class MeshFile:
    """A site's own shape for a part. The three vectors give the part's frame in the file's coordinates."""

    file: str
    origin: tuple[float, ...] = (0, 0, 0)
    axis: tuple[float, ...] = (0, 0, 1)
    up: tuple[float, ...] = (0, 1, 0)
    sha256: str = ""

    def __post_init__(self) -> None:
        if any(len(vector) != 3 or not math.isfinite(sum(vector)) for vector in (self.origin, self.axis, self.up)):
            raise BadValue("a mesh's origin, axis and up are three numbers each")


@dataclass(frozen=True)
class Part(Checked):
    name: str
    automatic: bool = field(default=True, kw_only=True, metadata={"choices": (True, False)})  # else only by hand

    def __post_init__(self) -> None:
        if not (isinstance(self.name, str) and self.name.strip() and self.name.isprintable()):
            raise BadValue("a part's name must be one line of text")
        try:
            super().__post_init__()
            self.check_shape()
        except BadValue as fault:
            raise BadValue(f'in "{self.name}", {fault}') from None

    def check_shape(self) -> None:
        """That its dimensions fit together."""


@dataclass(frozen=True)
class Body(Part):
    """A part that a mesh can stand for."""

    mesh: MeshFile | None = field(default=None, kw_only=True)


@dataclass(frozen=True)
class Peg(Checked):
    name: str = one_of(PEG_NAMES)
    anterior: float = between(-25, 25)
    superior: float = between(-25, 25)
    diameter: float = between(1, 15)
    length: float = between(2, 60)


@dataclass(frozen=True)
class Hole(Checked):
    name: str = one_of(SCREW_NAMES)
    anterior: float = between(-25, 25)
    superior: float = between(-25, 25)


@dataclass(frozen=True)
class Glenoid(Body):
    height: float = between(15, 50)
    width: float = between(15, 40)
    thickness: float = between(1, 12)
    back_radius: float = between(26, 1000)
    face_radius: float = between(20, 100)
    pegs: tuple[Peg, ...] = ()

    def check_shape(self) -> None:
        if max(self.height, self.width) >= 2 * self.face_radius:
            raise BadValue("the face's radius is too small for the height and width")
        if not 0 < len({peg.name for peg in self.pegs}) == len(self.pegs):
            raise BadValue("there must be one or more pegs, each with a name of its own")


@dataclass(frozen=True)
class Baseplate(Body):
    diameter: float = between(15, 40)
    thickness: float = between(1, 20)  # with any lateral offset
    back_radius: float | None = between(26, 1000, None)  # None: flat
    holes: tuple[Hole, ...] = ()

    def check_shape(self) -> None:
        if len({hole.name for hole in self.holes}) < len(self.holes):
            raise BadValue("two holes have one name")

    @property
    def height(self) -> float:
        return self.diameter

    @property
    def width(self) -> float:
        return self.diameter


@dataclass(frozen=True)
class Augment(Part):
    fits: str = one_of(("glenoid", "baseplate"))
    shape: str = one_of(("full wedge", "half wedge", "step"))
    size: float = between(1, 45)  # degrees for a wedge, millimetres for a step


@dataclass(frozen=True)
class Post(Part):
    diameter: float = between(3, 15)
    length: float = between(5, 60)


@dataclass(frozen=True)
class Screws(Part):
    diameter: float = between(2, 8)
    shortest: float = between(5, 60)
    longest: float = between(5, 60)
    step: float = between(1, 10)
    cone: float = between(0, 30)  # the most that one may lean from the baseplate's axis

    def check_shape(self) -> None:
        if self.shortest > self.longest:
            raise BadValue("shortest is more than longest")


@dataclass(frozen=True)
class Glenosphere(Body):
    diameter: float = between(24, 50)
    offset: float = between(0, 15, 0)  # of its centre, lateral to the baseplate's face
    eccentricity: float = between(0, 8, 0)  # inferior


@dataclass(frozen=True)
class Head(Body):
    diameter: float = between(25, 70)  # of its base
    height: float = between(8, 35)

    @property
    def radius(self) -> float:
        return (self.diameter**2 / 4 + self.height**2) / (2 * self.height)


@dataclass(frozen=True)
class Tray(Part):
    angle: float = between(120, 165)  # between the cup's axis and the shaft
    cut_angle: float = between(120, 165)  # the same for the cut; a wedged liner makes up any difference
    height: float = between(-12, 20)  # of the cup's floor above the cut, without a liner's own offset
    lateral_offset: float = between(-10, 10, 0)  # within the cut, from its middle
    rim: float = between(0.5, 8, 2.5)  # the width of liner and shell around the cup's mouth


@dataclass(frozen=True)
class Cup(Body):
    depth: float = between(3, 12)
    offset: float = between(0, 15, 0)


@dataclass(frozen=True)
class Stem(Body):
    diameter: float = between(4, 45)
    length: float = between(10, 250)
    offset: float = between(0, 25, 0)  # of its taper from its own axis, medially along the cut
    stemless: bool = one_of((True, False), False)


@dataclass(frozen=True)
class Parts:
    """Those of one prosthesis. Without a humeral plan, it has only the glenoid's."""

    glenoid: Glenoid | None = None
    baseplate: Baseplate | None = None
    augment: Augment | None = None
    post: Post | None = None
    screws: Screws | None = None
    glenosphere: Glenosphere | None = None
    head: Head | None = None
    tray: Tray | None = None
    cup: Cup | None = None
    stem: Stem | None = None

    @property
    def plate(self) -> Glenoid | Baseplate:
        plate = self.glenoid or self.baseplate
        assert plate
        return plate


ROLES: dict[str, type[Part]] = {
    kind.__name__.lower(): kind
    for kind in (Glenoid, Baseplate, Augment, Post, Screws, Glenosphere, Head, Tray, Cup, Stem)
}
GLENOID_ROLES = {
    "anatomic": ("glenoid", "augment"),
    "reverse": ("baseplate", "augment", "post", "screws", "glenosphere"),
}
HUMERAL_ROLES = {"anatomic": ("head", "stem"), "reverse": ("tray", "cup", "stem")}
IMPLANTS = tuple(GLENOID_ROLES)
COLOURS: dict[str, Colour] = {
    "glenoid": (70, 205, 160),
    "baseplate": (190, 120, 235),
    "screws": (240, 170, 60),
    "glenosphere": (125, 165, 235),
    "head": (125, 165, 235),
    "cup": (70, 205, 160),
    "stem": (190, 120, 235),
    "humerus": (226, 216, 196),
}
