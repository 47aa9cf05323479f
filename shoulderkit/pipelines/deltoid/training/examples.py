"""Numbered training patches for the muscle network, and their objective."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn

from shoulderkit.anatomy.vectors import ramp
from shoulderkit.imaging.resample import resample
from shoulderkit.imaging.volume import Grid, Volume
from shoulderkit.networks.architecture import SwinConfig
from shoulderkit.networks.encoding import encode, scale_soft_tissue, space_to_depth
from shoulderkit.networks.losses import region_loss
from shoulderkit.pipelines.deltoid.training.shoulders import LabelledShoulder
from shoulderkit.pipelines.muscles.prior import channels
from shoulderkit.simulation.fields import Noise
from shoulderkit.simulation.muscle_disease import MOST_FAT, Tissue, distances_from, marble, waste
from shoulderkit.simulation.scanner import Protocol, acquire, blurred
from shoulderkit.structures import BONES, CUFF, MUSCLES
from shoulderkit.training import augment
from shoulderkit.training.recipes import Recipe
from shoulderkit.training.subjects import look_up
from shoulderkit.training.trainer import Example

_REAL_SHARE = 0.65
_REAL_SHARE_WITHOUT_CUFF = 0.35  # simulation is then all that shows the cuff
_SCORED_SHARE = 0.15  # of a patch's blocks: the loss over all of them would take as long as the network
_EDGE_WEIGHT = 3  # how much likelier a block at a boundary is to be scored
_LEAST_VOXELS = 4000  # a sliver of a muscle weighs in the loss as this many


@dataclass(frozen=True, eq=False)
class _Patch:
    hounsfield: np.ndarray
    owner: np.ndarray  # as a class's number
    fill: np.ndarray
    nearness: list[np.ndarray]  # to each bone, for each block
    head: np.ndarray


class MuscleExamples:
    """Callable with an example's number."""

    def __init__(
        self, recipe: Recipe, real: Sequence[LabelledShoulder], simulated: Sequence[LabelledShoulder], seed: int
    ) -> None:
        self.design, self.real, self.simulated, self.seed = recipe.architecture, real, simulated, seed
        self.classes = ("background", *self.design.classes, *getattr(self.design, "auxiliary", ()))
        self.grid = Grid.upright((recipe.patch,) * 3, self.design.spacing, (0, 0, 0))
        fold = self.design.fold
        self.blocks = Grid.upright((recipe.patch // fold,) * 3, self.design.spacing * fold, (0, 0, 0))
        # A scan that shows the planes of fat, and much of the muscles, has more to teach.
        worth = np.array([shoulder.hounsfield.grid.voxel_ml**-0.5 * shoulder.millilitres**0.5 for shoulder in real])
        self._chances = worth / worth.sum()
        lacks_cuff = CUFF[0] in self.classes and not any(set(CUFF) & set(shoulder.names) for shoulder in real)
        self._real_share = _REAL_SHARE_WITHOUT_CUFF if lacks_cuff else _REAL_SHARE

    def __call__(self, number: int) -> Example:
        rng = np.random.default_rng([self.seed, 0, number])
        is_real = bool(self.real) and (not self.simulated or rng.random() < self._real_share)
        shoulder = (
            self.real[rng.choice(len(self.real), p=self._chances)]
            if is_real
            else self.simulated[int(rng.integers(len(self.simulated)))]
        )
        patch = self._cut(shoulder, rng)
        if rng.random() < (0.45 if is_real else 0.7):
            self._add_disease(patch, rng)
        if rng.random() < 0.1:
            augment.add_clutter(patch.hounsfield, patch.fill * (patch.owner > 0), self.grid, rng)
        hounsfield = self._scanned(patch, is_real, shoulder.hounsfield.grid.spacing[2] < 2, rng)
        if isinstance(self.design, SwinConfig):
            features = scale_soft_tissue(hounsfield)[None]
        else:
            features = encode(hounsfield, self.design.fold, channels(patch.nearness, self.blocks, patch.head))
        known = np.array([name in shoulder.names for name in self.classes])
        return {"input": features, "known": known, **self._targets(patch, rng)}

    def _cut(self, shoulder: LabelledShoulder, rng: np.random.Generator) -> _Patch:
        """Turned, stretched and bent."""
        sizes = np.array([np.ptp(points, axis=0).sum() + 1 for points in shoulder.points])
        muscle = shoulder.points[rng.choice(len(sizes), p=sizes / sizes.sum())]
        centre = rng.choice(muscle) + rng.normal(0, 35 if rng.random() < 0.2 else 14, 3)
        linear = augment.random_pose(rng) * np.exp(rng.normal(0, 0.04, 3))
        points = augment.bent_points(self.grid, rng, 40, rng.uniform(0, 6))
        points = points @ torch.from_numpy(linear.T).float() + torch.from_numpy(centre).float()
        hounsfield = _look_up(shoulder.hounsfield, points, -1000)
        numbers = np.array(
            [0, *(self.classes.index(name) if name in self.classes else 0 for name in shoulder.names)], np.uint8
        )
        owner = numbers[_look_up(shoulder.owner, points, 0, "nearest").astype(np.uint8)]
        fill = _look_up(shoulder.fill, points, 0) * np.float32(1 / 255) * (hounsfield > -700)
        # The bones' masks are a little out of place, as predicted ones are.
        fold = self.design.fold
        offset = rng.normal(0, 1, 3) + linear.sum(axis=1) * self.design.spacing * (fold - 1) / 2
        sparse = points[::fold, ::fold, ::fold] + torch.from_numpy(offset).float()
        nearness = [look_up(field, sparse) for field in shoulder.prior.nearness]
        nearness[BONES.index("clavicle")] *= rng.random() > 0.1
        head = np.linalg.solve(linear, shoulder.prior.head - centre) + rng.normal(0, 3, 3)
        return _Patch(hounsfield, owner, fill, nearness, head)

    def _add_disease(self, patch: _Patch, rng: np.random.Generator) -> None:
        """Some fat in every muscle, and often a part of the cuff wasted, torn or very fatty."""
        tissue = Tissue(self.grid, patch.hounsfield, rng.uniform(-115, -85))
        general = 0.35 * rng.random() ** 2
        shares = np.full(len(self.classes), general, np.float32)
        chances = [0.45 if name in CUFF else 0.2 * (name in MUSCLES) for name in self.classes]
        is_diseased = rng.random(len(self.classes)) < chances
        in_cuff = is_diseased & [name in CUFF for name in self.classes]
        if rng.random() < 0.5 and (cuff := patch.fill * in_cuff[patch.owner]).any():
            scapula = Volume(ramp(patch.nearness[BONES.index("scapula")], 0.9, 1), self.blocks.affine)
            from_head = distances_from(patch.head, self.grid) if rng.random() < 0.6 else None
            patch.fill[...] *= 1 - waste(tissue, cuff, resample(scapula, self.grid), from_head, rng)
        shares[is_diseased] = rng.uniform(general, MOST_FAT, is_diseased.sum())
        fatty = patch.fill * is_diseased[patch.owner] if is_diseased.any() else None
        marble(tissue, general + (shares[patch.owner] - general) * patch.fill, fatty, rng)

    def _scanned(self, patch: _Patch, is_real: bool, is_sharp: bool, rng: np.random.Generator) -> np.ndarray:
        """As another scanner would show it. What that one misses is taken out of the patch's muscles."""
        protocol = Protocol.random(rng)
        protocol = replace(protocol, noise=protocol.noise * (0.45 if is_real else 0.7))
        if is_sharp and rng.random() < 0.1:
            protocol = replace(protocol, pixel=rng.uniform(3, 5.5), decimated=True)
        hounsfield = patch.hounsfield + rng.normal(0, 10) + rng.uniform(0, 10) * Noise(rng, 30).on(self.grid)
        hounsfield *= np.where(hounsfield > 0, np.exp(rng.normal(0, 0.18), dtype=np.float32), 1)
        hounsfield = resample(acquire(Volume(hounsfield, self.grid.affine), protocol, rng), self.grid, outside=-1000)
        missed = augment.outside_field(self.grid, rng, chance=0.15)
        if missed.any() and rng.random() < 0.4:  # a body wider than the scanner's field has a bright rim there
            hounsfield += rng.uniform(100, 1000) * blurred(missed.astype(np.float32), rng.uniform(1, 6))
        hounsfield[missed], patch.fill[missed] = -1000, 0
        return hounsfield

    def _targets(self, patch: _Patch, rng: np.random.Generator) -> Example:
        """Some of the blocks, and each class's share of each voxel in them."""
        fold = self.design.fold
        owner, fill = (space_to_depth(part[None], fold).reshape(fold**3, -1) for part in (patch.owner, patch.fill))
        labels = owner * (fill > 0.5)
        at_edge = (labels != labels[0]).any(axis=0) | (np.abs(fill[0] - 0.5) < 0.45)
        keys = rng.exponential(size=len(at_edge)) / np.where(at_edge, _EDGE_WEIGHT, 1)
        count = int(_SCORED_SHARE * len(keys))
        blocks = np.sort(np.argpartition(keys, count)[:count])
        region = (owner[:, blocks] == np.arange(len(self.classes))[:, None, None]) * fill[:, blocks]
        region[0] = np.maximum(1 - region[1:].sum(axis=0), 0)
        return {"blocks": blocks, "region": region.reshape(len(region), -1)}

    @staticmethod
    def objective(network: nn.Module, batch: dict[str, Tensor]) -> Tensor:
        """A class whose place is not known counts as background, wherever the network puts it."""
        logits, _ = network(batch["input"].contiguous(memory_format=torch.channels_last_3d))
        with torch.autocast(logits.device.type, enabled=False):
            truth, known = batch["region"], batch["known"][..., None]
            rows = logits.movedim(1, -1).flatten(1, 3)
            blocks = batch["blocks"] + rows.shape[1] * torch.arange(len(rows), device=rows.device)[:, None]
            scored = rows.flatten(0, 1).index_select(0, blocks.flatten()).unflatten(0, blocks.shape)
            logits = scored.transpose(1, 2).reshape(truth.shape).float()
            unknown = logits.masked_fill(known, -torch.inf).logsumexp(dim=1, keepdim=True)
            logits = torch.cat([unknown, logits.masked_fill(~known, -60)[:, 1:]], dim=1)
            return region_loss(logits, truth, torch.ones_like(truth[:, :1]), False, least_voxels=_LEAST_VOXELS)


def _look_up(volume: Volume, points: Tensor, outside: float, mode: str = "bilinear") -> np.ndarray:
    """Only the part that is needed is made floating point."""
    part = volume[volume.grid.box_around(points[::4, ::4, ::4].reshape(-1, 3).numpy(), margin=14)]
    if not part.array.size:
        return np.full(points.shape[:3], outside, np.float32)
    return look_up(Volume(part.array.astype(np.float32), part.affine), points, outside, mode)
