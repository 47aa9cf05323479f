"""What a CT scanner does to a patient: blur, slices, noise and streaks."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from shoulderkit.imaging.resample import apply_along, resample
from shoulderkit.imaging.segmentation import Segment, Segmentation
from shoulderkit.imaging.volume import Grid, Volume
from shoulderkit.simulation.patient import Patient
from shoulderkit.structures import BONES

_METAL_HU = 4000
_CEILING_HU = 3071


@dataclass(frozen=True)
class Protocol:
    slice: float = 0.6  # mm
    pixel: float = 0.5  # mm
    blur: float = 0.35  # standard deviation of the kernel in the slice, mm
    sharpening: float = 0.3  # overshoot at edges, as from a bone kernel
    noise: float = 25.0  # HU
    streaks: float = 0.3  # share of the noise that runs from shoulder to shoulder
    decimated: bool = False  # shrunk by dropping pixels, which breaks a thin blade into beads
    metal_streaks: bool = True  # off for a volume that has its streaks already

    @classmethod
    def dedicated(cls, rng: np.random.Generator) -> Protocol:
        """Of a shoulder CT: thin slices and small pixels, with a bone kernel or a smooth one."""
        sharp = rng.random() < 0.6
        return cls(
            slice=rng.uniform(0.5, 1.25),
            pixel=rng.uniform(0.3, 0.6),
            blur=rng.uniform(0.15, 0.35) if sharp else rng.uniform(0.35, 0.7),
            sharpening=rng.uniform(0.2, 0.9) if sharp else 0.0,
            noise=rng.uniform(25, 90) if sharp else rng.uniform(10, 30),
            streaks=rng.uniform(0.2, 0.8),
        )

    @classmethod
    def random(cls, rng: np.random.Generator) -> Protocol:
        thickness = float(rng.choice([0.6, 1.0, 1.25, 2.0, 2.5, 3.0, 5.0], p=[0.3, 0.14, 0.14, 0.1, 0.12, 0.14, 0.06]))
        sharp = rng.random() < 0.5
        return cls(
            slice=thickness * rng.uniform(0.9, 1.1),
            pixel=rng.uniform(0.4, 0.8 if thickness < 1 else 1.25),
            blur=rng.uniform(0.15, 0.45) if sharp else rng.uniform(0.35, 0.85),
            sharpening=rng.uniform(0, 0.9) if sharp else 0.0,
            noise=float(np.exp(rng.uniform(np.log(8), np.log(110 if sharp else 40))) / max(thickness, 1) ** 0.5),
            streaks=rng.uniform(0, 0.8),
        )


def gaussian_weights(size: int, sigma: float) -> np.ndarray:
    weights = np.exp(-np.minimum((np.arange(size)[:, None] - np.arange(size)) ** 2 / (2 * max(sigma, 0.05) ** 2), 30))
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


def blurred(values: np.ndarray, sigma: float) -> np.ndarray:
    """A Gaussian filter for patches; `sigma` is in voxels."""
    for axis, size in enumerate(values.shape):
        values = apply_along(gaussian_weights(size, sigma), values, axis)
    return values


def acquire(densities: Volume, protocol: Protocol, rng: np.random.Generator) -> Volume:
    """Scan an upright volume. The result is never finer than the volume itself."""
    grid, values = densities.grid, densities.array
    values = apply_along(gaussian_weights(grid.shape[0], 0.3 * protocol.slice / grid.spacing[0]), values, 0)
    for axis in (1, 2):
        sigma, size = protocol.blur / grid.spacing[axis], grid.shape[axis]
        kernel = (1 + protocol.sharpening) * gaussian_weights(size, sigma)
        values = apply_along(
            kernel - protocol.sharpening * gaussian_weights(size, sigma + 0.5 / grid.spacing[axis]), values, axis
        )
    spacing = np.maximum([protocol.slice, protocol.pixel, protocol.pixel], grid.spacing)
    shape = np.maximum(np.round(grid.shape * grid.spacing / spacing), 1).astype(int)
    scanned = Grid.upright(shape.tolist(), spacing, grid.corners().mean(axis=0))
    values = resample(Volume(values, grid.affine), scanned, outside=-1000, average=not protocol.decimated)

    noise = np.zeros_like(values)
    for share, length in ((1 - protocol.streaks, protocol.blur), (protocol.streaks, 5.0)):
        grain = rng.standard_normal(scanned.shape, np.float32)
        grain = apply_along(gaussian_weights(shape[1], protocol.blur / spacing[1]), grain, 1)
        grain = apply_along(gaussian_weights(shape[2], length / spacing[2]), grain, 2)
        noise += grain * np.float32(share**0.5 / grain.std())
    values += protocol.noise * noise
    if protocol.metal_streaks:
        add_metal_streaks(values, rng)
    return Volume(np.clip(values, -1024, _CEILING_HU), scanned.affine)


def add_metal_streaks(values: np.ndarray, rng: np.random.Generator) -> None:
    """Bright and dark rays from the metal in each slice: their look, not their physics."""
    rays = rng.standard_normal(72)
    for plane in values:
        if plane.max() > _METAL_HU:
            metal = np.argwhere(plane > _METAL_HU)
            y, x = (
                axis - centre
                for axis, centre in zip(np.indices(plane.shape, sparse=True), metal.mean(axis=0), strict=True)
            )
            ray = np.interp(np.arctan2(y, x), np.linspace(0, np.pi, len(rays)), rays, period=np.pi)
            radius = len(metal) ** 0.5 / 2
            plane += min(60 * radius, 400) * ray * radius / (radius + np.hypot(y, x) / 2)


def scan_patient(
    patient: Patient, field: Grid, protocol: Protocol, rng: np.random.Generator
) -> tuple[Volume, Segmentation]:
    """A CT of the upright grid `field`, and its true masks on `field`."""
    densities, shares = patient.render(field)
    scan = acquire(Volume(densities, field.affine), protocol, rng)
    named = {f"{bone}_right": share for bone, share in zip(BONES, shares, strict=True) if share.max() > 0.5}
    truth = Segmentation(field, {name: Segment.cropped(share > 0.5) for name, share in named.items()})
    return Volume(scan.array.round().astype(np.int16), scan.affine), truth
