"""What an MRI scanner does to a patient: contrast, coil shading, chemical shift, thick slices, motion and noise."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from shoulderkit.imaging.limits import MRI_STEP_MM
from shoulderkit.imaging.resample import apply_along, axis_weights
from shoulderkit.imaging.volume import Grid, Volume
from shoulderkit.simulation.fields import Noise
from shoulderkit.simulation.mri_patient import TISSUES
from shoulderkit.simulation.scanner import gaussian_weights

# How often each is drawn, and typical signals in the order of TISSUES, with muscle as 1. They are our estimates.
SEQUENCES = {
    "pd_fs": (0.19, (1, 0.55, 0.38, 0.75, 0.10, 1.6, 2.5, 0.25, 2.0, 1.3)),
    "t2_fs": (0.08, (1, 0.70, 0.50, 0.90, 0.15, 1.5, 4.2, 0.30, 3.0, 1.4)),
    "stir": (0.07, (1, 0.40, 0.30, 0.85, 0.15, 1.6, 4.5, 0.35, 3.0, 1.5)),
    "pd": (0.10, (1, 2.30, 2.10, 1.40, 0.12, 1.4, 1.9, 0.25, 0.8, 1.3)),
    "t1": (0.17, (1, 3.00, 2.70, 1.50, 0.15, 1.1, 0.8, 0.35, 0.5, 1.3)),
    "t2": (0.11, (1, 4.40, 3.60, 2.00, 0.20, 1.3, 4.5, 0.45, 1.2, 1.5)),
    "arthrogram": (0.04, (1, 0.65, 0.45, 0.75, 0.12, 1.2, 3.8, 0.35, 1.1, 1.1)),
    "gradient_echo": (0.04, (1, 0.85, 0.30, 0.35, 0.08, 1.5, 1.9, 0.35, 1.6, 1.0)),
    "random": (0.20, (1, 1.10, 0.90, 1.00, 0.13, 1.3, 1.8, 0.30, 1.2, 1.2)),
}
_SPREAD, _RANDOM_SPREAD = 0.22, 0.75  # of the logarithm of each tissue's signal
_FATTY = np.array([{"fat": 1, "yellow": 1, "red": 0.4}.get(tissue, 0) for tissue in TISSUES], np.float32)


@dataclass(frozen=True)
class MriProtocol:
    sequence: str = "pd_fs"
    axis: int = 0  # of the grid, that the slices are stacked along
    pitch: float = 3.5  # mm from one slice to the next
    gap: float = 0.1  # the share of the pitch that is not excited
    noise: float = 0.05  # beside muscle's signal, in a square millimetre of a slice
    motion: float = 0.1  # mm between slices
    blur: float = 0.0  # mm within a slice: a weak magnet has large pixels, and a filter against its noise

    @classmethod
    def random(cls, rng: np.random.Generator, axis: int = 0) -> MriProtocol:
        kind, is_weak = rng.random(), rng.random() < 0.25
        pitches = (1, 2.8) if kind < 0.08 else (2.8, 4.6) if kind < 0.8 - 0.45 * is_weak else (4.6, MRI_STEP_MM)
        return cls(
            str(rng.choice(list(SEQUENCES), p=[chance for chance, _ in SEQUENCES.values()])),
            axis,
            rng.uniform(*pitches),
            rng.uniform(0, 0.25),
            float(np.exp(rng.uniform(*np.log((0.06, 0.4) if is_weak else (0.015, 0.14))))),
            abs(rng.normal(0, 0.2)),
            rng.uniform(0.3, 1.0) * is_weak,
        )


def signal(tissues: np.ndarray, grid: Grid, protocol: MriProtocol, rng: np.random.Generator) -> np.ndarray:
    """The image that a noiseless scan with the voxels of the upright `grid` would give."""
    is_random, typical = protocol.sequence == "random", np.array(SEQUENCES[protocol.sequence][1], np.float32)
    levels = typical * np.exp(rng.normal(0, _RANDOM_SPREAD if is_random else _SPREAD, len(TISSUES)), dtype=np.float32)
    levels[TISSUES.index("yellow")] *= (levels[1] / typical[1]) ** 0.5
    levels /= min(levels[:2].max(), 1) if is_random else 1  # or noise would drown it
    water, fat = tissues @ (levels * (1 - _FATTY)), tissues @ (levels * _FATTY)
    if levels[1] < levels[0]:  # suppression fails where the field is uneven
        fat *= np.exp(rng.uniform(0, 0.5) * Noise(rng, 45).on(grid))
    readout = (protocol.axis + int(rng.integers(1, 3))) % 3
    fat = _shifted(fat, rng.normal(0, 0.55) / grid.spacing[readout], readout)
    is_opposed = protocol.sequence in ("gradient_echo", "random") and rng.random() < 0.2
    image = np.abs(water - fat) if is_opposed else water + fat
    shading = rng.uniform(0.05, 0.4) * Noise(rng, 70).on(grid) + rng.uniform(0, 0.09) * Noise(rng, 13).on(grid)
    if rng.random() < 0.3:  # a surface coil's signal fades with depth
        slopes = rng.normal(0, 0.009, 3) * grid.spacing
        for index, size, slope in zip(np.indices(grid.shape, np.float32, True), grid.shape, slopes, strict=True):
            shading += (index - size / 2) * np.float32(slope)
    return image * np.exp(shading + rng.uniform(0, 0.08) * Noise(rng, rng.uniform(1.2, 4)).on(grid))


def _shifted(values: np.ndarray, voxels: float, axis: int) -> np.ndarray:
    return apply_along(axis_weights(np.arange(values.shape[axis]) + voxels, values.shape[axis], 1), values, axis)


def acquire_mri(image: Volume, protocol: MriProtocol, rng: np.random.Generator) -> Volume:
    """Slices of `image`, with its own pixels."""
    axis, spacing = protocol.axis, image.grid.spacing
    size, step = image.array.shape[axis], max(protocol.pitch / spacing[axis], 1)
    count = round(size / step)
    centres = (size - 1) / 2 + step * (np.arange(count) - (count - 1) / 2 + rng.uniform(-0.5, 0.5) * (step > 1))
    # The profile lies between a bell and a box.
    offsets = np.abs(np.clip(centres, 0, size - 1)[:, None] - np.arange(size)) / max(step * (1 - protocol.gap) / 2, 0.6)
    profile = 0.5 ** np.minimum(offsets ** rng.uniform(2, 6), 40)
    profile *= np.exp(rng.normal(0, 0.02, (count, 1))) / profile.sum(axis=1, keepdims=True)
    slices = np.ascontiguousarray(np.moveaxis(apply_along(profile.astype(np.float32), image.array, axis), axis, 0))
    pixel, phase = float(np.delete(spacing, axis).mean()), int(rng.integers(1, 3))
    for number in range(count):
        slices[number] = _shifted(slices[number, None], rng.normal(0, protocol.motion) / pixel, phase)[0]
    if rng.random() < 0.2:  # a ghost, from breathing or a pulse
        slices += rng.uniform(0.02, 0.1) * (np.roll(slices, int(rng.integers(4, 40)), phase) - slices.mean())
    softness = rng.uniform(-0.35, 0.6) / max(pixel, 1) ** 2  # negative where the scanner sharpens
    for along in (1, 2):
        slices += softness * ((_shifted(slices, 1, along) + _shifted(slices, -1, along)) / 2 - slices) / 2
    real, imaginary = np.float32(protocol.noise / pixel) * rng.standard_normal((2, *slices.shape), np.float32)
    real += slices
    for along in (1, 2) if protocol.blur else ():
        bell = gaussian_weights(slices.shape[along], protocol.blur / pixel)
        real, imaginary = apply_along(bell, real, along), apply_along(bell, imaginary, along)
    to_slices = np.eye(4)
    to_slices[axis, [axis, 3]] = step, centres[0]
    return Volume(np.moveaxis(np.hypot(real, imaginary), 0, axis), image.affine @ to_slices)
