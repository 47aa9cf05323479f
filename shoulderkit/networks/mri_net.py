"""Task-based super-resolution: one encoder, a decoder for the image, and a decoder for the mask that follows it."""

from itertools import pairwise

from torch import Tensor, cat, nn
from torch.nn import functional

from shoulderkit.networks.architecture import SuperResolutionConfig
from shoulderkit.networks.cel_unet import class_probabilities


def _block(inputs: int, width: int, count: int, design: SuperResolutionConfig, reach: int = 0) -> nn.Sequential:
    layers: list[nn.Module] = []
    for number in range(count):
        across = (0 if number else reach) if design.flat else 1
        layers += [
            nn.Conv3d(width if number else inputs, width, (2 * across + 1, 3, 3), padding=(across, 1, 1), bias=False),
            nn.BatchNorm3d(width),
            nn.ReLU(inplace=True),
        ]
    return nn.Sequential(*layers, *[nn.Dropout(design.dropout)] * bool(design.dropout))


def _halving(design: SuperResolutionConfig) -> tuple[int, int, int]:
    return (1 if design.flat else 2, 2, 2)


class _Decoder(nn.Module):
    """Skips are added, which costs half of what concatenating them does."""

    def __init__(self, design: SuperResolutionConfig) -> None:
        super().__init__()
        widths, step = design.widths, _halving(design)
        self.enlarge = nn.ModuleList(nn.ConvTranspose3d(b, a, step, step) for a, b in pairwise(widths))
        self.blocks = nn.ModuleList(_block(width, width, design.decoder_convolutions, design) for width in widths[:-1])

    def forward(self, skips: list[Tensor]) -> list[Tensor]:
        """The features of each level, finest first, as `skips` are."""
        levels = skips[-1:]
        for level in reversed(range(len(self.blocks))):
            levels.insert(0, self.blocks[level](self.enlarge[level](levels[0]) + skips[level]))
        return levels


class MriNet(nn.Module):
    """Gives the logits, background first, and the image, both in space-to-depth form."""

    def __init__(self, design: SuperResolutionConfig) -> None:
        super().__init__()
        self.design, widths, voxels = design, design.widths, design.fold**3
        self.classes = len(design.classes) + 1
        self.encoder = nn.ModuleList(
            _block(inputs, width, 2, design, 0 if level else design.neighbours)
            for level, (inputs, width) in enumerate(zip((design.inputs, *widths), widths, strict=False))
        )
        self.image = _Decoder(design) if design.restores else None
        self.image_head = nn.Conv3d(widths[0], voxels, 1) if design.restores else None
        self.mask = _Decoder(design)
        self.mask_head = nn.Conv3d(widths[0], self.classes * voxels, 1)
        if self.image_head is not None:  # it learns what interpolation misses, and starts from nothing
            for values in self.image_head.parameters():
                nn.init.zeros_(values)

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        image, levels = features[:, : self.design.fold**3], []
        for level, encoder in enumerate(self.encoder):
            features = encoder(functional.max_pool3d(features, _halving(self.design)) if level else features)
            levels.append(features)
        if self.image is not None and self.image_head is not None:
            levels = self.image(levels)
            image = image + self.image_head(levels[0])
        return self.mask_head(self.mask(levels)[0]), image


class ProbabilitiesAndImage(nn.Module):
    """What both engines run: each class's probability, without the background, and then the image."""

    def __init__(self, network: MriNet) -> None:
        super().__init__()
        self.network = network

    def forward(self, features: Tensor) -> Tensor:
        logits, image = self.network(features)
        return cat([class_probabilities(logits, self.network.classes), image.float().reshape(1, -1)], dim=1)
