"""Numbered training patches for the two MRI networks, and their objectives."""

from collections.abc import Sequence
from functools import lru_cache
from typing import cast

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor, distributed, nn
from torch.nn import functional

from shoulderkit.anatomy.vectors import ramp
from shoulderkit.imaging.resample import resample
from shoulderkit.imaging.volume import Grid, Volume
from shoulderkit.networks.architecture import SuperResolutionConfig
from shoulderkit.networks.encoding import space_to_depth
from shoulderkit.networks.losses import region_loss
from shoulderkit.pipelines.mri.encoding import local_level, scale_mri
from shoulderkit.pipelines.mri.grids import as_right
from shoulderkit.pipelines.mri.training.losses import image_loss
from shoulderkit.pipelines.mri.training.patches import Patch, Source, bent_points, simulated_patch
from shoulderkit.pipelines.mri.training.recipes import PAPER_SLICES
from shoulderkit.pipelines.mri.training.sources import Pair, Sources
from shoulderkit.simulation.fields import Noise
from shoulderkit.simulation.mri_scanner import MriProtocol, acquire_mri, signal
from shoulderkit.simulation.scanner import blurred
from shoulderkit.structures import BONES
from shoulderkit.training import augment
from shoulderkit.training.boundaries import contours, nearness
from shoulderkit.training.recipes import Recipe
from shoulderkit.training.subjects import COARSE_SHARE, look_up
from shoulderkit.training.trainer import Example

_REUSE, _WINDOW = 6, 300  # scans made of each simulated patch, and how many patches back they are drawn from
_PLANES = (0.42, 0.29, 0.29)  # axial, coronal, sagittal
# Batch norm adapts to the contrast of a small batch, as it cannot in use. So it is frozen after this share of the
# steps, unless its statistics would come from fewer than this many examples.
_SETTLED, _SETTLING = 0.62, 100
_SETTLED_BATCHES = 3000  # or once it has seen this many, in any run
_FAR_WEIGHT, _JOINT_WEIGHT = 0.05, 3.0
_BLADE_WEIGHT = 2.5  # a thin sheet whose place is in doubt is likely nowhere, and would be left out
_IMAGE_RANGE = 4.0  # of scaled intensities, which start at −1.5
_CT_SHARE, _NEGATIVE_SHARE = 0.1, 0.03  # of the locator's examples, in which it is to find nothing
_NO_MRI_WEIGHT = 12.0  # of their bones; unstressed, it learns to find bone in those too


class MriExamples:
    """Callable with an example's number. A `Resolver` gets right shoulders, and the locator both sides."""

    planes = _PLANES

    def __init__(self, recipe: Recipe, sources: Sources, seed: int) -> None:
        self.recipe, self.design, self.sources, self.seed = recipe, recipe.architecture, sources, seed
        self.fine = isinstance(self.design, SuperResolutionConfig)
        self.flat = self.fine and self.design.flat
        groups = sources.posed, sources.sharp, sources.textured, sources.rough, sources.elsewhere
        chances = np.array([0.55, 0.25, 0.2, 0, 0] if self.fine else [0.45, 0.17, 0.15, 0.15, 0.08])
        chances *= [bool(group) for group in groups]
        self._groups: tuple[Sequence[Source], ...] = groups
        self._chances = chances / max(chances.sum(), 1e-9)
        self._real_share = 0.5 * bool(sources.pairs) if chances[:4].any() else 1.0

    def _grid(self, axis: int) -> Grid:
        shape = [self.recipe.patch] * 3
        if self.flat and self.design.fold == 1:
            shape[axis] = PAPER_SLICES
        return Grid.upright(shape, self.design.spacing, (0, 0, 0))

    def __call__(self, number: int) -> Example:
        processes = distributed.get_world_size() if distributed.is_initialized() else 1
        settled = number >= _SETTLED * self.recipe.steps * self.recipe.batch * processes > _SETTLING
        return self._example(number) | {"settled": np.array(settled)}

    def _example(self, number: int) -> Example:
        rng, is_mri = np.random.default_rng([self.seed, 0, number]), True
        if rng.random() < self._real_share:
            scan, image, bones, missed, axis = self._real(
                self.sources.pairs[rng.integers(len(self.sources.pairs))], rng
            )
        else:
            newest = int(number * (1 - self._real_share)) // _REUSE
            patch = _simulated(self, int(rng.integers(max(newest - _WINDOW, 0), newest + 20)))
            scan, image = self._scanned(patch.tissues, axis := patch.axis, rng)
            bones, missed = patch.bones * np.float32(1 / 255), self._missed(axis, rng)
            if not self.fine:
                scan, bones, missed = _turned_upright(scan, bones, missed, patch.yaw)
                if (draw := rng.random()) < _NEGATIVE_SHARE:
                    scan, is_mri = scan.max() - scan, False
                elif draw < _NEGATIVE_SHARE + _CT_SHARE and self.sources.textured:
                    (scan, bones), missed, is_mri = self._in_a_ct(rng), missed & (rng.random() < 0.5), False
        scan[missed] = 0
        level = local_level(scan, self.design.spacing) * np.float32(np.exp(rng.normal(0, 0.18 if self.fine else 0.12)))
        scaled = scale_mri(scan, level)
        if not self.fine:
            return self._locating(scaled, bones, missed, is_mri, rng)
        target = scaled if image is None else np.where(missed, scaled, scale_mri(image, level))
        return self._resolving(scaled, target, bones, missed, axis, rng) | {"paired": np.array(image is not None)}

    def protocol(self, rng: np.random.Generator, axis: int) -> MriProtocol:
        return MriProtocol.random(rng, axis)

    def _scanned(self, tissues: np.ndarray, axis: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        grid, protocol = self._grid(axis), self.protocol(rng, axis)
        image = signal(tissues * np.float32(1 / 255), grid, protocol, rng)
        slices = acquire_mri(Volume(image, grid.affine), protocol, rng)
        slices = Volume(np.pad(slices.array, 1, "edge"), slices.affine @ _ONE_BACK)
        scan = resample(slices, grid)
        if rng.random() < 0.4:  # exported through a display's window
            sample = scan[::4, ::4, ::4]
            black, white = np.percentile(sample, [rng.uniform(0, 3), rng.uniform(96, 100)]).astype(np.float32)
            gamma = float(np.exp(rng.normal(0, 0.2)))
            scan, image = (np.clip(array - black, 0, white - black) ** gamma for array in (scan, image))
        return scan, image

    def _missed(self, axis: int, rng: np.random.Generator) -> np.ndarray:
        """What lies beyond the field of view, or beyond the first and last slices."""
        grid = self._grid(axis)
        missed = augment.outside_field(grid, rng, 0.07)
        if not self.fine and rng.random() < 0.75:
            normal = Rotation.from_rotvec(rng.normal(0, 5, 3), degrees=True).as_matrix()
            indices = np.indices(grid.shape, np.float32, sparse=True)
            depth = sum(
                (index - self.recipe.patch / 2) * float(n)
                for index, n in zip(indices, normal[::-1, 2 - axis], strict=True)
            )
            missed |= np.abs(depth * self.design.spacing - rng.normal(0, 10)) > rng.uniform(28, 62)
        return missed

    def render(self, index: int) -> Patch:
        rng = np.random.default_rng([self.seed, 1, index])
        group = self._groups[rng.choice(len(self._groups), p=self._chances)]
        source, axis = group[int(rng.integers(len(group)))], int(rng.choice(3, p=self.planes))
        return simulated_patch(source, self._grid(axis), axis, self.fine, group is not self.sources.rough, rng)

    def _in_a_ct(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """A shoulder in a CT whose units an export has hidden, and its bones."""
        subject = self.sources.textured[rng.integers(len(self.sources.textured))]
        points = bent_points(self._grid(0), augment.random_pose(rng), rng.choice(subject.points), rng)
        black, white = (-1024, 3000) if rng.random() < 0.5 else (rng.uniform(-900, -150), rng.uniform(250, 1500))
        scan = np.clip(look_up(subject.hounsfield, points, -1000) - np.float32(black), 0, np.float32(white - black))
        return scan, np.stack([look_up(mask, points) for mask in subject.truth])

    def _real(
        self, pair: Pair, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray | None, np.ndarray, np.ndarray, int]:
        axis, axes = pair.axis, as_right(pair.clinical, "right").affine[:3, 2::-1] if self.fine else np.eye(3)
        pose = axes @ Rotation.from_rotvec(rng.normal(0, 4, 3), degrees=True).as_matrix() * np.exp(rng.normal(0, 0.07))
        centre = rng.choice(pair.points) + rng.normal(0, 6 if self.fine else 15, 3)
        points = bent_points(self._grid(axis), pose, centre, rng)
        scan = look_up(pair.clinical, points, -1)
        missed, image = scan < 0, None
        if self.fine and pair.fine is not None:
            image = look_up(pair.fine, points, -1)
            image = np.where(image < 0, scan, image)
        return scan, image, np.stack([look_up(mask, points) for mask in pair.truth]), missed, axis

    def _locating(
        self, scaled: np.ndarray, bones: np.ndarray, missed: np.ndarray, is_mri: bool, rng: np.random.Generator
    ) -> Example:
        named = (bones > COARSE_SHARE * 1.4) & (bones == bones.max(axis=0))
        named = np.concatenate([named, np.zeros_like(named)])
        if rng.random() < 0.5:
            scaled, missed, named = scaled[..., ::-1], missed[..., ::-1], np.roll(named[..., ::-1], len(BONES), axis=0)
        labels = np.where(missed, -1, np.tensordot(np.arange(1, len(named) + 1, dtype=np.int8), named, 1))
        return {
            "input": space_to_depth(scaled[None], self.design.fold),
            "labels": space_to_depth(labels[None], self.design.fold).ravel(),
            "is_mri": np.array(is_mri),
        }

    def _resolving(
        self,
        scaled: np.ndarray,
        target: np.ndarray,
        bones: np.ndarray,
        missed: np.ndarray,
        axis: int,
        rng: np.random.Generator,
    ) -> Example:
        factor, bones = self.design.fold, bones[:2]
        if self.flat:
            scaled, target, bones, missed = (
                np.moveaxis(array, axis - 3, -3) for array in (scaled, target, bones, missed)
            )
        halved = (
            space_to_depth(np.concatenate([bones, -scaled[None]]), 2)
            .reshape(3, 8, *(n // 2 for n in scaled.shape))
            .mean(1)
        )
        # On a grid that claims smaller voxels, the hints are as much rougher as a locator's are on MRI than on CT.
        small = Grid.upright(halved.shape[1:], 1.25, (0, 0, 0))
        hints = _rough_hints(halved, small, rng)
        if factor == 1:
            hints = hints.repeat(2, 1).repeat(2, 2).repeat(2, 3)
        hints *= ~missed[::factor, ::factor, ::factor]
        region = np.concatenate([np.maximum(1 - bones.sum(axis=0, keepdims=True), 0), bones])
        weights = nearness(contours(bones > 0.5).max(axis=0, keepdims=True)) + _FAR_WEIGHT
        joint = np.clip(30 * np.minimum(*(blurred(share, 3.0) for share in halved[:2])), 0, 1)
        thin = ramp(blurred(halved[1], 1.2), 0.45, 0.25) * (1 - joint)
        joint, thin = (share.repeat(2, 0).repeat(2, 1).repeat(2, 2) for share in (joint, thin))
        weights *= 1 + _JOINT_WEIGHT * joint + _BLADE_WEIGHT * thin * bones[1]
        return {
            "input": np.concatenate([space_to_depth(scaled[None], factor), 2 * hints]),
            "region": space_to_depth(region, factor).reshape(3, -1),
            "seen": space_to_depth(~missed[None], factor).reshape(1, -1),
            "nearness": space_to_depth(weights, factor).reshape(1, -1),
            "image": np.ascontiguousarray(target, np.float32),
        }

    def objective(self, network: nn.Module, batch: dict[str, Tensor]) -> Tensor:
        for module in network.modules():
            if isinstance(module, nn.BatchNorm3d):
                module.train(not (batch["settled"][0] or cast(Tensor, module.num_batches_tracked) >= _SETTLED_BATCHES))
        logits, image = network(batch["input"].contiguous(memory_format=torch.channels_last_3d))
        with torch.autocast(logits.device.type, enabled=False):
            if not self.fine:
                labels = batch["labels"][:, None]
                decoy = (labels > 0) & ~batch["is_mri"][:, None, None]
                labels = labels.masked_fill(decoy, 0)
                truth = (labels == torch.arange(2 * len(BONES) + 1, device=labels.device)[:, None]).float()
                return _region_loss(logits, truth, labels >= 0, 1 + _NO_MRI_WEIGHT * decoy)
            loss = _region_loss(logits, batch["region"], batch["seen"], batch["nearness"], self.recipe.paper_loss)
            if self.design.restores:
                pair = (
                    (values + 1.5) / _IMAGE_RANGE
                    for values in (_unfolded(image.float(), self.design.fold), batch["image"])
                )
                loss = loss + (image_loss(*pair) * batch["paired"]).mean()
        return loss


_ONE_BACK = np.array([[1, 0, 0, -1], [0, 1, 0, -1], [0, 0, 1, -1], [0, 0, 0, 1]])


def _turned_upright(
    scan: np.ndarray, bones: np.ndarray, missed: np.ndarray, yaw: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The locator sees oblique slices on an upright grid."""
    if not yaw:
        return scan, bones, missed
    cosine, sine = np.cos(yaw), np.sin(yaw)
    planes = torch.from_numpy(np.stack([scan, ~missed, *bones], axis=1, dtype=np.float32)).flatten(0, 1)[None]
    turn = torch.tensor([[[cosine, sine, 0], [-sine, cosine, 0]]], dtype=torch.float32)
    turned = functional.grid_sample(
        planes, functional.affine_grid(turn, list(planes.shape), False), align_corners=False
    )
    scan, seen, *shares = turned[0].unflatten(0, (len(scan), -1)).movedim(1, 0).contiguous().numpy()
    return scan, np.stack(shares), seen < 0.5


def _rough_hints(halved: np.ndarray, grid: Grid, rng: np.random.Generator) -> np.ndarray:
    """`halved` holds the bones' shares and the image's darkness, which a locator may take for bone."""
    side = max(grid.shape)
    padded = np.pad(halved, [(0, 0), *((0, side - n) for n in grid.shape)], "edge")
    cube = Grid.upright((side,) * 3, grid.spacing, (0, 0, 0))
    hints = augment.rough_hints(padded[:2], 400 * padded[2], cube, rng)
    if rng.random() < 0.45:  # a part is missed
        hints[1] *= np.clip(rng.uniform(0, 2.5) - 2 * Noise(rng, rng.uniform(8, 16)).on(cube), 0, 1)
    if rng.random() < 0.45:  # or what lies beside the bone is taken in
        beside = np.clip(rng.uniform(6, 25) * blurred(padded[1], 3.0), 0, rng.uniform(0.4, 0.9))
        beside *= np.clip(2 * Noise(rng, rng.uniform(5, 10)).on(cube) - 0.6, 0, 1) * (1 - hints[0])
        hints[1] = np.maximum(hints[1], beside)
    return hints[:, *(slice(n) for n in grid.shape)]


def _region_loss(logits: Tensor, truth: Tensor, seen: Tensor, weights: Tensor, dice_only: bool = False) -> Tensor:
    """Nothing is learnt beyond the scan's edge, so that a bone runs right up to it."""
    background = torch.eye(truth.shape[1], 1, device=truth.device)
    logits = torch.where(seen, logits.contiguous().view_as(truth).float(), 30 * background)
    return region_loss(logits, torch.where(seen, truth, background), weights, False, 1.0 if dice_only else 0.35)


def _unfolded(image: Tensor, factor: int) -> Tensor:
    blocks = image.reshape(len(image), factor, factor, factor, *image.shape[2:]).permute(0, 4, 1, 5, 2, 6, 3)
    return blocks.reshape(len(image), *(n * factor for n in image.shape[2:]))


@lru_cache(maxsize=_WINDOW + 30)
def _simulated(examples: MriExamples, index: int) -> Patch:
    return examples.render(index)
