"""What a model folder says about a network. Importable without torch."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

from shoulderkit.anatomy.grades import CLASSES


@dataclass(frozen=True)
class Architecture:
    """A CEL-UNet, or a plain U-Net when `edge_widths` is empty.

    `fold` is the space-to-depth factor. With 2, each 2×2×2 block of voxels enters and leaves as eight channels, so
    that the convolutions run on an eighth of the voxels while boundaries keep their full resolution.
    """

    classes: tuple[str, ...]  # after the background
    spacing: float  # mm, of a voxel
    widths: tuple[int, ...]  # of each level, then of the bottleneck
    edge_widths: tuple[int, ...] = ()
    decoder_convolutions: int = 2
    fold: int = 1
    hinted: bool = False  # whether a rough probability of each class comes with the image
    priors: int = 0  # further channels with one value for each block, which the task defines
    unhinted: int = 0  # the last of `classes`, which have neither a hint nor a contour
    auxiliary: tuple[str, ...] = ()  # further classes, which it learns to tell apart and does not output
    unlearnt: tuple[str, ...] = field(default=(), compare=False)  # those of `classes` that it has seen no example of

    @property
    def inputs(self) -> int:
        return self.fold**3 + self.hinted * (len(self.classes) - self.unhinted) + self.priors

    def extends(self, other: object) -> bool:
        """Whether it is `other` with at most more classes and a wider bottleneck, and so can start from its weights."""
        if not isinstance(other, Architecture):
            return False
        mine, theirs = ((*design.classes, *design.auxiliary) for design in (self, other))
        same = replace(self, classes=other.classes, unhinted=other.unhinted, auxiliary=other.auxiliary)
        return (
            replace(same, widths=(*self.widths[:-1], other.widths[-1])) == other
            and self.widths[-1] >= other.widths[-1]
            and self.inputs == other.inputs
            and mine[: len(theirs)] == theirs
        )

    @property
    def stride(self) -> int:
        """Sizes in blocks must be multiples of this."""
        return 2 ** (len(self.widths) - 1)


@dataclass(frozen=True)
class ClassifierConfig:
    """An ArthroNet+ on a cube of `size` voxels around the joint, with `fold` as in `Architecture`."""

    source: str  # "ct", or "masks" for the share of each voxel that the humerus and the scapula fill
    size: int
    spacing: float
    widths: tuple[int, ...]
    convolutions: tuple[int, ...]  # in each block
    projection: int = 256
    dense: tuple[int, ...] = (256, 32)  # in each head
    dropout: tuple[float, ...] = (0.3, 0.6)  # before the projection, and before each head
    fold: int = 1
    relief: float = 0.0  # mm; adds a channel that shows how far bone stands out of surroundings this wide
    # The heads that learnt from each kind of example. A head in neither says nothing.
    labelled: tuple[str, ...] = field(default=(), compare=False)
    simulated: tuple[str, ...] = field(default=(), compare=False)

    @property
    def inputs(self) -> int:
        return self.fold**3 * ((1 if self.source == "ct" else 2) + bool(self.relief))

    @property
    def stride(self) -> int:
        return 2 ** (len(self.widths) - 1)


@dataclass(frozen=True)
class SwinConfig:
    """MONAI's SwinUNETR, which sees the image alone, in cubes of `size` voxels."""

    classes: tuple[str, ...]
    spacing: float
    feature_size: int
    size: int
    fold: ClassVar[int] = 1
    inputs: ClassVar[int] = 1
    priors: ClassVar[int] = 0
    stride: ClassVar[int] = 1


@dataclass(frozen=True)
class RadiographNetConfig:
    """A 2D U-Net on the first stages of a ResNet-18, for a square of `size` pixels of a radiograph."""

    size: int = 160
    widths: tuple[int, ...] = (64, 128, 256)
    context: int = 128
    decoder: tuple[int, ...] = (48, 64, 96)
    stretch: bool = False  # whether it also says how far the picture was stretched
    extended: bool = False  # and where the fossa's floor is, what hides each landmark, and the angle of a true AP view
    fold: ClassVar[int] = 1
    inputs: ClassVar[int] = 2

    def extends(self, other: object) -> bool:
        return other in (self, replace(self, extended=False), replace(self, stretch=False, extended=False))


@dataclass(frozen=True)
class SuperResolutionConfig:
    """A super-resolution network, given a rough probability of each class. For `fold`, see `Architecture`."""

    classes: tuple[str, ...]
    spacing: float
    widths: tuple[int, ...]
    decoder_convolutions: int = 1
    fold: int = 2
    flat: bool = False  # 2D: the convolutions stay within the planes of the scan's slices
    neighbours: int = 0  # planes on each side that a flat network's first convolution sees too
    restores: bool = True  # without the image's decoder, it is a U-Net on the interpolated scan
    dropout: float = 0.0

    @property
    def inputs(self) -> int:
        return self.fold**3 + len(self.classes)

    @property
    def stride(self) -> int:
        return 2 ** (len(self.widths) - 1)


Design = Architecture | ClassifierConfig | SwinConfig | RadiographNetConfig | SuperResolutionConfig


def can_continue(design: Design, earlier: Design) -> bool:
    """Whether a network can start from the weights of the earlier one."""
    return design.extends(earlier) if isinstance(design, Architecture | RadiographNetConfig) else design == earlier


HEADS = {name: CLASSES[name] for name in ("osteophytes", "joint_space", "alignment", "implant")}
# model.json does not name a network's kind, so each kind but the U-Net is told by a key that only it has.
_KIND_BY_KEY: dict[str, type[Design]] = {
    "source": ClassifierConfig,
    "feature_size": SwinConfig,
    "context": RadiographNetConfig,
    "restores": SuperResolutionConfig,
}


def parse_architecture(settings: Mapping[str, Any]) -> Design:
    """From a network's `architecture` in model.json."""
    kind = next((kind for key, kind in _KIND_BY_KEY.items() if key in settings), Architecture)
    fields: dict[str, Any] = {
        key: tuple(value) if isinstance(value, list) else value for key, value in settings.items()
    }
    return kind(**fields)
