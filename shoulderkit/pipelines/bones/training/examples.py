"""Numbered training examples for the two bone networks, and their objective."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor, nn

from shoulderkit.anatomy.vectors import ramp
from shoulderkit.imaging.resample import resample
from shoulderkit.imaging.volume import Grid, Volume
from shoulderkit.networks.encoding import encode, space_to_depth
from shoulderkit.networks.losses import edge_loss, region_loss
from shoulderkit.pipelines.bones.training.patches import Patch, real_patch, simulated_patch
from shoulderkit.simulation.anatomy import Anatomy
from shoulderkit.simulation.scanner import Protocol, acquire, blurred
from shoulderkit.structures import BONES, other_side, split_name
from shoulderkit.training import augment
from shoulderkit.training.boundaries import contours, nearness
from shoulderkit.training.recipes import Recipe
from shoulderkit.training.subjects import COARSE_SHARE, Subject
from shoulderkit.training.trainer import Example

_REUSE, _WINDOW = 6, 500  # each simulated patch is scanned about that often, while it is among that many newest
_SLACK = 6  # voxels by which those scans may be shifted
_SCORED_SHARE = 0.2  # of the folded voxels; over all of them, the loss would cost as much as the network
_FAR_WEIGHT = 0.05  # keeps mistakes far from any boundary from being free
_DENSE_HU, _UNNAMED_HU, _COARSE_STRESS = 250, 110, 25
_LEAST_CLASS_VOXELS = 4000  # a smaller class's Dice is weighted as if it had this many
_THICKEST_FOR_CRACKS_MM = 1.6
_MIMICS = ("contrast", "other_bone", "calcium")


class BoneExamples:
    """Callable with an example's number. A hinted architecture gets single right shoulders, the other whole scans.

    `anatomies` come in groups, such as real and atlas, which get equal shares of the simulated examples.
    """

    def __init__(
        self, recipe: Recipe, subjects: Sequence[Subject], anatomies: Sequence[Sequence[Anatomy]], seed: int
    ) -> None:
        self.recipe, self.subjects, self.anatomies, self.seed = recipe, subjects, anatomies, seed
        self.fine = recipe.architecture.hinted
        self.classes = (*recipe.architecture.classes, *recipe.architecture.auxiliary)
        self.grid = Grid.upright((recipe.patch,) * 3, recipe.architecture.spacing, (0, 0, 0))
        self._real_share = 1.0 if not anatomies else (0.25 if self.fine else 0.42) * bool(subjects)
        # A scan with small voxels has more to teach.
        detail = np.array([subject.hounsfield.grid.voxel_ml ** (-0.8 if self.fine else -0.65) for subject in subjects])
        detail *= [1 if subject.truth[0].array.any() or self.fine else 0.8 for subject in subjects]
        self._chances = detail / detail.sum()

    def __call__(self, number: int) -> Example:
        return self._example(self.scanned_patch(number), np.random.default_rng([self.seed, 4, number]))

    def scanned_patch(self, number: int) -> Patch:
        """What the network is shown, and its truth by the network's classes."""
        rng = np.random.default_rng([self.seed, 0, number])
        patch = self._real(rng) if rng.random() < self._real_share else self._simulated(number, rng)
        if patch.scanned:
            if rng.random() < 0.25 and not patch.implants:
                patch.hounsfield = augment.thin_bone(patch.hounsfield, self._bones(patch).sum(axis=0), self.grid, rng)
            patch.hounsfield = augment.change_density(patch.hounsfield, rng)
        if not self.fine and rng.random() < 0.5:
            shares = {_mirrored(name): share[..., ::-1] for name, share in patch.shares.items()}
            marks = {name: mark[..., ::-1] for name, mark in patch.marks.items()}
            patch = Patch(patch.hounsfield[..., ::-1], shares, marks=marks, scanned=patch.scanned)
        scan = acquire(Volume(patch.hounsfield, self.grid.affine), self._protocol(patch, rng), rng)
        patch.hounsfield = resample(scan, self.grid, outside=-1000)
        if (missed := augment.outside_field(self.grid, rng, chance=0.08 if self.fine else 0.25)).any():
            patch.hounsfield[missed] = -1000
            for share in (*patch.shares.values(), *patch.implants.values()):
                share[missed] = 0
        return patch

    def _protocol(self, patch: Patch, rng: np.random.Generator) -> Protocol:
        protocol = Protocol.dedicated(rng) if rng.random() < 0.35 else Protocol.random(rng)
        # Thick slices hide a crack, and the network would learn to guess one in any dark marrow.
        if self.fine and "fracture" in patch.shares and protocol.slice > _THICKEST_FOR_CRACKS_MM:
            protocol = Protocol.dedicated(rng)
        if patch.scanned:
            protocol = replace(
                protocol, blur=protocol.blur / 2, sharpening=protocol.sharpening / 2, noise=protocol.noise * 0.6
            )
        if rng.random() < 0.1:  # a low dose, or a large patient
            protocol = replace(protocol, noise=rng.uniform(60, 160))
        if not self.fine:
            protocol = replace(protocol, noise=protocol.noise / 2)
            if rng.random() < 0.15:
                protocol = replace(protocol, pixel=rng.uniform(3, 5.5), decimated=True)
        return replace(protocol, metal_streaks=False)  # a phantom has its own

    def _real(self, rng: np.random.Generator) -> Patch:
        subject = self.subjects[rng.choice(len(self.subjects), p=self._chances)]
        patch = real_patch(subject, self.recipe.architecture.classes, self.grid, self.fine, rng)
        if rng.random() < 0.25:
            augment.add_clutter(patch.hounsfield, self._bones(patch).sum(axis=0), self.grid, rng)
        return patch

    def _simulated(self, number: int, rng: np.random.Generator) -> Patch:
        newest = int(number * (1 - self._real_share)) // _REUSE + _WINDOW // 10
        stored = _stored(self, int(rng.integers(max(newest - _WINDOW, newest // 3), newest)))
        return stored.unpacked(tuple(slice(n, n + self.recipe.patch) for n in rng.integers(_SLACK + 1, size=3)))

    def render(self, index: int) -> Patch:
        grid = Grid.upright((self.recipe.patch + _SLACK,) * 3, self.grid.spacing, (0, 0, 0))
        patch = simulated_patch(self.anatomies, grid, self.fine, np.random.default_rng([self.seed, 1, index]))
        if not self.fine:
            bones = _from_afar(patch, fragment=1.0)
            named = (bones > COARSE_SHARE) & (bones == bones.max(axis=0))
            shares = {name: patch.shares[name] * ~named.any(axis=0) for name in patch.shares.keys() & set(_MIMICS)}
            shares |= {f"{bone}_right": mask.astype(np.float32) for bone, mask in zip(BONES, named, strict=True)}
            if "fracture" in patch.shares:
                broken = 0.5 * ramp(blurred(patch.shares["fracture"], 5 / grid.spacing[0]), 0.005, 0.03)
                patch.marks["hard"] = np.maximum(patch.marks.get("hard", 0), broken)
            patch = replace(patch, shares=shares, implants={})
        elif "fragment" not in self.classes:
            patch.shares["scapula"] += patch.shares.pop("fragment", 0)
        return patch.packed()

    def _bones(self, patch: Patch) -> np.ndarray:
        """Each bone's share, or for the coarse network their sum."""
        if self.fine:
            return _from_afar(replace(patch, implants={}), fragment=1.0)
        named = (share for name, share in patch.shares.items() if name not in _MIMICS)
        return sum(named, np.zeros(self.grid.shape, np.float32))[None]

    def _example(self, patch: Patch, rng: np.random.Generator) -> Example:
        """`cells` are the folded voxels that are scored, and the truth is given at those alone."""
        factor, hounsfield, bones = self.recipe.architecture.fold, patch.hounsfield, self._bones(patch)
        confusing = _confusing(hounsfield, bones.sum(axis=0), self.grid.spacing[0])
        # Stressed alone, contrast would teach it to leave out osteophytes, which lie in the same place.
        stress = np.maximum(confusing, patch.marks.get("hard", 0))
        hints, outlines = None, None
        if self.fine:
            hints, outlines = self._hints(patch, rng), contours(bones > 0.5)
            anywhere = outlines.max(axis=0, keepdims=True)
            if broken := [patch.shares[name] for name in ("fracture", "fragment") if name in patch.shares]:
                stress = np.maximum(stress, np.minimum(3 * blurred(np.maximum.reduce(broken), 1.5), 1))
            weights = (nearness(anywhere)[0] + _FAR_WEIGHT) * (1 + stress) + 0.6 * stress
        else:
            weights = 1 + _COARSE_STRESS * stress + 3 * ramp(blurred(bones[0], 1.5), 0.02, 0.1)
        cells, chances = _sample_cells(_pooled(weights, factor).ravel(), rng)
        if self.recipe.paper_loss:  # which is over every voxel
            cells, chances = np.arange(weights.size // factor**3), np.ones(1, np.float32)
        voxels = space_to_depth(np.arange(weights.size, dtype=np.int32).reshape(1, *weights.shape), factor)
        voxels = voxels.reshape(factor**3, -1)[:, cells]

        def scored(values: np.ndarray | None) -> np.ndarray:
            return np.zeros(voxels.shape, np.float32) if values is None else values.ravel()[voxels]

        example = {
            "input": encode(hounsfield, factor, hints),
            "cells": cells,
            "region": _with_background(np.stack([scored(patch.shares.get(name)) for name in self.classes])),
            "nearness": scored(weights)[None] / chances,
            "doubtful": scored(patch.marks.get("doubtful"))[None] > 0.5,
            "unnamed": scored(hounsfield)[None] > _UNNAMED_HU,
        }
        if outlines is not None:
            example["edge"] = _with_background(np.stack([scored(own).mean(axis=0, dtype="f") for own in outlines]))
            if self.recipe.paper_loss:
                own = nearness(np.concatenate([outlines.max(axis=0, keepdims=True), outlines]))
                example["nearness"] = np.stack([scored(weights) for weights in own]) / chances
        return example

    def _hints(self, patch: Patch, rng: np.random.Generator) -> np.ndarray:
        factor = self.recipe.architecture.fold
        small = Grid.upright([n // factor for n in self.grid.shape], self.grid.spacing * factor, (0, 0, 0))
        pooled = np.stack([_pooled(share, factor) for share in _from_afar(patch, min(rng.uniform(0, 3), 1))])
        if "fracture" in patch.shares and rng.random() < 0.5:  # from afar, a gap looks like marrow
            gap = ramp(blurred(_pooled(patch.shares["fracture"], factor), 4 / small.spacing[0]), 0.05, 0.12)
            pooled[(pooled * gap).sum(axis=(1, 2, 3)).argmax()] += gap * np.maximum(1 - pooled.sum(axis=0), 0)
        return augment.rough_hints(pooled, _pooled(patch.hounsfield, factor) + 40, small, rng)

    def objective(self, network: nn.Module, batch: dict[str, Tensor]) -> Tensor:
        region, edge = network(batch["input"].contiguous(memory_format=torch.channels_last_3d))
        with torch.autocast(region.device.type, enabled=False):
            truth, weights = batch["region"].flatten(2), batch["nearness"].flatten(2)
            logits = _at_cells(region, batch["cells"]).view_as(truth)
            truth = self._named_by_network(truth, logits, batch["unnamed"].flatten(2))
            pair = _without(batch["doubtful"].flatten(2), logits, truth)
            paper = self.recipe.paper_loss
            loss = region_loss(*pair, weights, paper, least_voxels=1 if paper else _LEAST_CLASS_VOXELS)
            if edge is not None:
                pair = _without(batch["doubtful"].any(dim=2), _at_cells(edge, batch["cells"]), batch["edge"])
                loss = loss + edge_loss(*pair, batch["nearness"].mean(dim=2))
        return loss

    def _named_by_network(self, truth: Tensor, logits: Tensor, unnamed: Tensor) -> Tensor:
        """A real scan's ribs and veins have no labels, so any class that is none of the shoulder's is right there."""
        others = [0, *(n for n, name in enumerate(self.classes, start=1) if name in _MIMICS)]
        shared = truth[:, :1] * unnamed
        named = truth.clone()
        named[:, :1] -= shared
        named[:, others] += shared * logits.detach()[:, others].softmax(dim=1)
        return named


def _mirrored(name: str) -> str:
    structure, side = split_name(name)
    return f"{structure}_{other_side(side)}" if side else name


def _from_afar(patch: Patch, fragment: float) -> np.ndarray:
    """Each bone as the coarse network marks it: with its implant, and with that much of the glenoid's fragment."""
    bones = np.zeros((len(BONES), *patch.hounsfield.shape), np.float32)
    for share, bone in zip(bones, BONES, strict=True):
        share += patch.shares.get(bone, 0) + patch.implants.get(bone, 0)
    bones[BONES.index("scapula")] += fragment * patch.shares.get("fragment", 0)
    return np.minimum(bones, 1)


def _pooled(values: np.ndarray, factor: int) -> np.ndarray:
    for axis in range(3):
        values = sum(values[(slice(None),) * axis + (slice(n, None, factor),)] for n in range(factor))  # type: ignore[assignment]
    return values / np.float32(factor**3)


def _sample_cells(weights: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Priority sampling: the cells, and the chance that each had. Weights divided by that give an unbiased loss."""
    priorities, count = weights / (1 - rng.random(len(weights), np.float32)), int(_SCORED_SHARE * len(weights))
    order = np.argpartition(-priorities, count)
    cells = np.sort(order[:count])
    return cells, np.minimum(weights[cells] / priorities[order[count]], 1)


def _at_cells(logits: Tensor, cells: Tensor) -> Tensor:
    rows = logits.movedim(1, -1).flatten(1, -2)
    first = torch.arange(len(rows), device=rows.device)[:, None] * rows.shape[1]
    chosen = rows.flatten(0, 1).index_select(0, (cells + first).ravel()).view(*cells.shape, -1)
    return chosen.transpose(1, 2).float().contiguous()


def _with_background(classes: np.ndarray) -> np.ndarray:
    total = classes.sum(axis=0, keepdims=True)
    return np.concatenate([np.maximum(1 - total, 0), classes / np.maximum(total, 1)])


def _confusing(hounsfield: np.ndarray, bone: np.ndarray, spacing: float) -> np.ndarray:
    """From 0 to 1: around contrast, ribs and other dense matter beside a bone. Too rare to be learnt unstressed."""
    beside = (blurred(bone, 0.8) < 0.12) & (blurred(bone, 6 / spacing) > 0.03)
    return np.minimum(4 * blurred((beside & (hounsfield > _DENSE_HU)).astype(np.float32), 2.5 / spacing), 1)


def _without(doubtful: Tensor, logits: Tensor, truth: Tensor) -> tuple[Tensor, Tensor]:
    """Both say background where the truth is doubtful, so that no loss arises there."""
    if not doubtful.any():
        return logits, truth
    background = torch.eye(truth.shape[1], 1, device=truth.device)
    return torch.where(doubtful, 30 * background, logits), torch.where(doubtful, background, truth)


@lru_cache(maxsize=_WINDOW + 50)
def _stored(examples: BoneExamples, index: int) -> Patch:
    return examples.render(index)
