"""Shape and first-order features as the Image Biomarker Standardisation Initiative defines them, under its tags.

There are 18 of shape and 20 of intensity, such as `morph_pca_flatness` and `stat_p10`. Shape is from the mask on 1 mm
voxels, meshed without smoothing; a ball then has a sphericity of about 0.92. Intensities are the scan's own voxels in
whole HU, in bins of 10 HU for entropy and uniformity.
"""

import itertools
import math
from dataclasses import dataclass

import numpy as np
from scipy.spatial import ConvexHull
from scipy.spatial.distance import pdist

from shoulderkit.imaging.meshing import marching_cubes
from shoulderkit.imaging.volume import Volume


@dataclass(frozen=True, eq=False)
class Histogram:
    """Whole intensities in rising order, and how many voxels have each."""

    values: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, intensities: np.ndarray) -> "Histogram":
        whole = (intensities.round() if intensities.dtype.kind == "f" else intensities).astype(np.intp)
        least = whole.min()
        whole -= least
        counts = np.bincount(whole)
        return cls(np.flatnonzero(counts) + float(least), counts[counts > 0])

    def mean(self, of: np.ndarray | None = None) -> float:
        return float(np.average(self.values if of is None else of, weights=self.counts))

    def share(self, low: float, high: float) -> float:
        return self.mean((self.values >= low) & (self.values <= high))

    def percentile(self, percent: float) -> float:
        ends = self.counts.cumsum()
        rank = percent / 100 * (ends[-1] - 1)
        below, above = self.values[np.searchsorted(ends, [math.floor(rank), math.ceil(rank)], side="right")]
        return float(below + (above - below) * (rank % 1))


def intensity_features(histogram: Histogram, bin_width: float) -> dict[str, float]:
    """A ratio whose divisor is 0 is left out."""
    values, mean = histogram.values, histogram.mean()
    least, p10, p25, median, p75, p90, most = map(histogram.percentile, (0, 10, 25, 50, 75, 90, 100))
    variance, third, fourth = (histogram.mean((values - mean) ** power) for power in (2, 3, 4))
    central = (values >= p10) & (values <= p90)
    robust = Histogram(values[central], histogram.counts[central]) if central.any() else histogram
    bins = np.bincount((values // bin_width - least // bin_width).astype(int), histogram.counts)
    shares = bins[bins > 0] / bins.sum()
    features = {
        "stat_mean": mean,
        "stat_var": variance,
        "stat_skew": third / variance**1.5 if variance else 0.0,
        "stat_kurt": fourth / variance**2 - 3 if variance else 0.0,
        "stat_median": median,
        "stat_min": least,
        "stat_p10": p10,
        "stat_p90": p90,
        "stat_max": most,
        "stat_iqr": p75 - p25,
        "stat_range": most - least,
        "stat_mad": histogram.mean(np.abs(values - mean)),
        "stat_rmad": robust.mean(np.abs(robust.values - robust.mean())),
        "stat_medad": histogram.mean(np.abs(values - median)),
        "stat_cov": variance**0.5 / mean if mean else math.nan,
        "stat_qcod": (p75 - p25) / (p75 + p25) if p75 + p25 else math.nan,
        "stat_energy": float(values**2 @ histogram.counts),
        "stat_rms": histogram.mean(values**2) ** 0.5,
        "ih_entropy": float(shares @ np.log2(1 / shares)),
        "ih_uniformity": float(shares @ shares),
    }
    return {tag: value for tag, value in features.items() if not math.isnan(value)}


@dataclass(frozen=True, eq=False)
class Axes:
    """The principal axes of a mask's voxel centres, longest first."""

    centre: np.ndarray
    directions: np.ndarray
    lengths: np.ndarray

    @classmethod
    def of(cls, mask: Volume) -> "Axes":
        """From the mask's three shadows, which hold every second moment."""
        shadows = {pair: mask.array.sum(3 - sum(pair), np.int32) for pair in itertools.combinations(range(3), 2)}
        profiles = [shadows[0, 1].sum(1), shadows[0, 1].sum(0), shadows[0, 2].sum(0)]
        count = int(profiles[0].sum())
        middle = [profile @ np.arange(len(profile)) / count for profile in profiles]
        offsets = [np.arange(size) - mean for size, mean in zip(mask.array.shape, middle, strict=True)]
        moments = np.diag([profile @ offset**2 for profile, offset in zip(profiles, offsets, strict=True)])
        for (first, second), shadow in shadows.items():
            moments[first, second] = moments[second, first] = offsets[first] @ shadow @ offsets[second]
        variances, directions = np.linalg.eigh(mask.affine[:3, :3] @ moments @ mask.affine[:3, :3].T / (count - 1))
        return cls(mask.grid.to_lps(middle), directions.T[::-1], 4 * np.sqrt(variances[::-1].clip(0)))


def shape_features(mask: Volume, axes: Axes) -> dict[str, float]:
    """Of a mask that is more than one voxel thick. Those that depend on the scanner's axes are left out."""
    mesh = marching_cubes(mask.array).transformed(mask.affine)
    points = mesh.vertices - axes.centre
    a, b, c = (np.ascontiguousarray(points.T).take(corner, axis=1) for corner in mesh.faces.T)
    normals = np.cross(b - a, c - a, axis=0)
    volume, area = abs((a * normals).sum()) / 6, np.linalg.norm(normals, axis=0).sum() / 2
    sphericity = (36 * np.pi * volume**2) ** (1 / 3) / area
    hull, radii = ConvexHull(points), axes.lengths / 2
    features = {
        "morph_volume": volume,
        "morph_vol_approx": np.count_nonzero(mask.array) * mask.grid.voxel_ml * 1000,
        "morph_area_mesh": area,
        "morph_av": area / volume,
        "morph_comp_1": volume / (np.pi**0.5 * area**1.5),
        "morph_comp_2": sphericity**3,
        "morph_sph_dispr": 1 / sphericity,
        "morph_sphericity": sphericity,
        "morph_asphericity": 1 / sphericity - 1,
        "morph_diam": pdist(points[hull.vertices]).max(),
        "morph_pca_maj_axis": axes.lengths[0],
        "morph_pca_min_axis": axes.lengths[1],
        "morph_pca_least_axis": axes.lengths[2],
        "morph_pca_elongation": radii[1] / radii[0],
        "morph_pca_flatness": radii[2] / radii[0],
        "morph_vol_dens_aee": volume / (4 / 3 * np.pi * radii.prod()),
        "morph_vol_dens_conv_hull": volume / hull.volume,
        "morph_area_dens_conv_hull": area / hull.area,
    }
    return {tag: float(value) for tag, value in features.items()}
