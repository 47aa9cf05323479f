"""The radiograph network: masks, a heatmap for each landmark, the view, its rotation, and what spoils it."""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.limits import refusing_damage
from shoulderkit.networks.architecture import RadiographNetConfig
from shoulderkit.networks.radiograph_design import CELL, CONDITIONS, JOINT_POINTS, MASKS, OBSTACLES, POINTS, VIEWS

_KERNEL_SCALE = 0.07


def _convolution(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    layers = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False), nn.BatchNorm2d(outputs)
    return nn.Sequential(*layers, nn.ReLU(inplace=True))


class _Residual(nn.Module):
    """Its parts have the names that published ResNet weights use."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = 1 if inputs == outputs else 2
        self.conv1, self.bn1, _ = _convolution(inputs, outputs, stride=stride)
        self.conv2, self.bn2, _ = _convolution(outputs, outputs)
        self.downsample = nn.Identity() if stride == 1 else _convolution(inputs, outputs, 1, stride)[:2]

    def forward(self, features: Tensor) -> Tensor:
        return (self.bn2(self.conv2(self.bn1(self.conv1(features)).relu_())) + self.downsample(features)).relu_()


class _Extension(nn.Module):
    """Reads the features at each landmark: whether something hides it, and how a true AP view would differ."""

    def __init__(self, design: RadiographNetConfig) -> None:
        super().__init__()
        inputs = len(POINTS) * (design.decoder[0] + 2) + 2 * design.context
        self.surroundings = _convolution(design.decoder[0] + design.widths[0], design.decoder[0])
        self.obstacle_head = nn.Linear(design.decoder[0], len(OBSTACLES))
        self.true_ap_head = nn.Sequential(nn.Linear(inputs, 96), nn.ReLU(), last := nn.Linear(96, 2))
        nn.init.constant_(last.bias[1:], 1.5)  # its standard error starts wide

    def forward(self, heat: Tensor, decoded: Tensor, first: Tensor, pooled: Tensor) -> Tensor:
        # Detached, so that no landmark is moved to where these questions are easier.
        places = heat.detach().flatten(2).softmax(dim=2)
        hidden = places @ self.surroundings(torch.cat([decoded, first], dim=1)).flatten(2).mT
        across = torch.linspace(-8, 8, heat.shape[-1], device=heat.device)
        with torch.autocast(heat.device.type, enabled=False):
            points = torch.stack([places.view_as(heat).sum(dim=axis) @ across for axis in (2, 3)], dim=2)
        shape = torch.cat([places @ decoded.flatten(2).mT, points - points[:, 1:2]], dim=2)
        true_ap = self.true_ap_head(torch.cat([shape.flatten(1), pooled], dim=1))
        return torch.cat([true_ap, self.obstacle_head(hidden).flatten(1)], dim=1).float()


class RadiographNet(nn.Module):
    def __init__(self, design: RadiographNetConfig) -> None:
        super().__init__()
        widths, decoder = design.widths, design.decoder
        self.conv1, self.bn1, _ = _convolution(design.inputs, widths[0], 7, 2)
        self.layer1, self.layer2, self.layer3 = (
            nn.Sequential(_Residual(before, width), _Residual(width, width))
            for before, width in zip((widths[0], *widths), widths, strict=False)
        )
        self.context = nn.Sequential(
            _convolution(widths[2], design.context, stride=2), _convolution(design.context, design.context)
        )
        above = (*decoder[1:], design.context)
        self.narrow = nn.ModuleList(_convolution(high, width, 1) for high, width in zip(above, decoder, strict=True))
        self.skips = nn.ModuleList(_convolution(skip, width, 1) for skip, width in zip(widths, decoder, strict=True))
        self.merge = nn.ModuleList(_convolution(width, width) for width in decoder)
        self.last = _convolution(decoder[0], decoder[0])
        self.point_head = nn.Conv2d(decoder[0], len(POINTS if design.extended else JOINT_POINTS), 1)
        self.mask_head = nn.Conv2d(decoder[0], len(MASKS) * CELL**2, 1)
        self.view_head = nn.Linear(2 * design.context, len(VIEWS) + len(CONDITIONS) + 1 + design.stretch)
        self.extension = _Extension(design) if design.extended else None

    def forward(self, crops: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Logits of the heatmaps, of the masks, and of the views and conditions followed by rotation and stretch.

        If it is extended, there follow the change of the critical shoulder angle in a true AP view, the logarithm of
        that change's standard error, and the logits of each landmark's OBSTACLES.
        """
        features = self.conv1(crops.contiguous(memory_format=torch.channels_last))
        features, levels = functional.max_pool2d(self.bn1(features), 3, 2, 1).relu(), []
        for layer in (self.layer1, self.layer2, self.layer3):
            levels.append(features := layer(features))
        features = self.context(features)
        pooled = torch.cat([features.mean(dim=(2, 3)), features.amax(dim=(2, 3))], dim=1)
        for level in (2, 1, 0):
            larger = functional.interpolate(self.narrow[level](features), scale_factor=2.0)
            features = self.merge[level](larger + self.skips[level](levels[level]))
        features = self.last(features)
        masks = functional.pixel_shuffle(self.mask_head(features), CELL)
        heat, rest = self.point_head(features).float(), self.view_head(pooled).float()
        if self.extension is not None:
            rest = torch.cat([rest, self.extension(heat, features, levels[0], pooled)], dim=1)
        return heat, masks.float(), rest

    def grow_from(self, smaller: "RadiographNet") -> None:
        """Take over the weights of a network with fewer outputs. A head's further ones start at zero."""
        for name, theirs in smaller.state_dict().items():
            self.state_dict()[name].zero_()[tuple(map(slice, theirs.shape))] = theirs

    def start_from(self, weights: Path) -> None:
        """Take the encoder from a ResNet-18 in a safetensors file."""
        from safetensors.torch import load

        state = self.state_dict()
        with refusing_damage("The pretrained file, which must be safetensors,"):
            published = {name: values for name, values in load(weights.read_bytes()).items() if name in state}
        encoder = [name for name in state if name.startswith("layer") and name.endswith("weight")]
        if not all(name in published and published[name].shape == state[name].shape for name in encoder):
            raise RefusedInput("The pretrained file does not hold a ResNet-18.")
        published["conv1.weight"] = published["conv1.weight"].sum(dim=1, keepdim=True).repeat(1, 2, 1, 1) / 2
        # Batch norm undoes a kernel's scale, but the optimiser's steps are sized for kernels as small as new ones.
        for name in [name for name, values in published.items() if values.ndim == 4]:
            factor = _KERNEL_SCALE / published[name].std()
            norm = name.replace("conv", "bn").replace("downsample.0", "downsample.1").removesuffix("weight")
            for key, power in ((name, 1), (f"{norm}running_mean", 1), (f"{norm}running_var", 2)):
                published[key] = published[key] * factor**power
        self.load_state_dict(state | published)


class Flattened(nn.Module):
    """The three outputs in one row, as engines return one."""

    def __init__(self, network: RadiographNet) -> None:
        super().__init__()
        self.network = network

    def forward(self, crops: Tensor) -> Tensor:
        return torch.cat([part.flatten(1) for part in self.network(crops)], dim=1)
