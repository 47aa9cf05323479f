"""CEL-UNet (Marsilio et al., arXiv:2410.12641): a U-Net whose region decoder is guided by an edge decoder."""

import torch
from monai.networks.blocks import Convolution
from torch import Tensor, nn
from torch.nn import functional

from shoulderkit.networks.architecture import Architecture

_UNLIKELY = 6.0  # as a logit


def block(inputs: int, width: int, convolutions: int = 2) -> nn.Sequential:
    """3³ convolution, batch norm and ReLU, repeated."""
    layers = [
        Convolution(3, width if n else inputs, width, act=("relu", {"inplace": True}), norm="batch", bias=False)
        for n in range(convolutions)
    ]
    return nn.Sequential(*layers)


def _local_mean(features: Tensor, size: int) -> Tensor:
    """A stride-1 average pool, one axis at a time."""
    if torch.compiler.is_exporting():
        for kernel in ((size, 1, 1), (1, size, 1), (1, 1, size)):
            features = functional.avg_pool3d(features, kernel, 1, tuple(n // 2 for n in kernel))
        return features
    # Torch's 3D pooling is not vectorised on CPUs, where a banded matrix is ten times quicker.
    values = features.permute(0, 2, 3, 4, 1)
    for axis in (1, 2, 3):
        index = torch.arange(values.shape[axis], device=values.device)
        band = ((index[:, None] - index).abs() <= size // 2).to(values.dtype) / size
        lines = values.flatten(axis + 1).flatten(0, axis - 1)
        values = torch.bmm(band.expand(len(lines), -1, -1), lines).view(values.shape)
    return values.permute(0, 4, 1, 2, 3)


class PyramidalEdges(nn.Module):
    """Features beside their differences from two local means."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.sizes = (3, 5) if width >= 32 else (5, 7)
        self.narrow = nn.Conv3d(width, width // 2, 1)
        self.widen = nn.Conv3d(3 * (width // 2), width, 1)

    def forward(self, features: Tensor) -> Tensor:
        narrow = self.narrow(features)
        return self.widen(torch.cat([narrow, *(narrow - _local_mean(narrow, size) for size in self.sizes)], dim=1))


class Up(nn.Module):
    def __init__(self, below: int, skip: int, width: int, convolutions: int) -> None:
        super().__init__()
        self.enlarge = nn.ConvTranspose3d(below, width, 2, stride=2)
        self.block = block(width + skip, width, convolutions)

    def forward(self, features: Tensor, skip: Tensor) -> Tensor:
        return self.block(torch.cat([functional.relu(self.enlarge(features)), skip], dim=1))


class CelUNet(nn.Module):
    """Gives region logits (N, classes·fold³, D, H, W) and edge logits (N, classes, D, H, W), background first."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        widths, edges, depth = architecture.widths, architecture.edge_widths, architecture.decoder_convolutions
        self.auxiliary = len(architecture.auxiliary)
        self.classes = len(architecture.classes) + self.auxiliary + 1
        self.encoder = nn.ModuleList(map(block, (architecture.inputs, *widths), widths))
        self.region = nn.ModuleList(Up(widths[n + 1], width, width, depth) for n, width in enumerate(widths[:-1]))
        below = (*edges[1:], widths[-1])
        self.edge = nn.ModuleList(Up(below[n], widths[n], width, depth) for n, width in enumerate(edges))
        self.pyramid = nn.ModuleList(map(PyramidalEdges, edges))
        self.merge = nn.ModuleList(
            nn.Conv3d(widths[n] + width, widths[n], 3, padding=1) for n, width in enumerate(edges)
        )
        self.region_head = nn.Conv3d(widths[0], self.classes * architecture.fold**3, 1)
        outlined = len(architecture.classes) - architecture.unhinted + 1
        self.edge_head = nn.Conv3d(edges[0], outlined, 1) if edges else None

    @torch.no_grad()
    def grow_from(self, smaller: "CelUNet") -> None:
        """Take over the weights of a network that this one extends, and give the same answers as it does."""
        for mine, theirs in zip(self.state_dict().items(), smaller.state_dict().values(), strict=True):
            name, values = mine
            kept = tuple(map(slice, theirs.shape))
            # A new channel keeps its random weights, and the old channels take nothing from it yet.
            if "enlarge" in name:
                values.zero_()
            elif values.ndim > 1:
                values[kept[0]] = 0
            values[kept] = theirs
        known, voxels = smaller.region_head.out_channels, self.region_head.out_channels // self.classes
        for values in self.region_head.parameters():  # a new class starts as a small share of the background
            values[known:] = values[:voxels].repeat(
                self.classes - smaller.classes, *[1] * (values.ndim - 1)
            ) - _UNLIKELY * (values.ndim == 1)

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor | None]:
        skips = []
        for level, encoder in enumerate(self.encoder):
            features = encoder(functional.max_pool3d(features, 2) if level else features)
            skips.append(features)
        region = edge = features
        for level in reversed(range(len(self.region))):
            region = self.region[level](region, skips[level])
            if self.edge:
                edge = self.pyramid[level](self.edge[level](edge, skips[level]))
                region = self.merge[level](torch.cat([region, edge], dim=1))
        edge_logits = self.edge_head(edge) if self.edge_head is not None else None
        return self.region_head(region), edge_logits


class Probabilities(nn.Module):
    """What both engines run: each class's probabilities in space-to-depth form, without the background."""

    def __init__(self, network: CelUNet) -> None:
        super().__init__()
        self.network = network

    def forward(self, features: Tensor) -> Tensor:
        return class_probabilities(
            self.network(features)[0], self.network.classes, getattr(self.network, "auxiliary", 0)
        )


def class_probabilities(blocks: Tensor, classes: int, dropped: int = 0) -> Tensor:
    """Of one volume, without the background and the last `dropped` classes.

    They are flat, as (1, values), which keeps the exported graph free of sizes.
    """
    shares = blocks.float().reshape(1, classes, -1).softmax(dim=1)
    return shares.split([1, classes - dropped - 1, dropped], dim=1)[1].reshape(1, -1)
