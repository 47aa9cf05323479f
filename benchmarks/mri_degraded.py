"""Shoulder MRI, degraded as clinics do, as Markdown: python benchmarks/mri_degraded.py DATA CASES.csv [--every 3]

The simulated cases, from make_mri_cases.py, span planes and contrasts and are scored against their true masks. The real
scan is scored against what it gave before. Only a flag about the rim or about metal counts as a warning.
"""

import argparse
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from mri_artefacts import with_ghosts, with_metal, with_noise, with_shading
from outcomes import outcome, tabulate
from scipy.spatial.transform import Rotation

from shoulderkit.cases import read_cases
from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.masks import read_mask
from shoulderkit.imaging.read import read_scan
from shoulderkit.imaging.resample import resample
from shoulderkit.imaging.scan import Scan
from shoulderkit.imaging.volume import Grid, Volume
from shoulderkit.pipelines.mri.definitions import DEFECT, INDISTINCT, METAL, NOISY, VOID
from shoulderkit.pipelines.mri.grids import resolved_grid, slice_axis
from shoulderkit.pipelines.mri.measure import mri_scan
from shoulderkit.pipelines.stage.definitions import BICONCAVE, PLANE_AGAINST_SPHERE, UNEVEN_GLENOID, UNUSUAL_GLENOID
from shoulderkit.result import Shoulder
from shoulderkit.simulation.mri_scanner import MriProtocol, acquire_mri

TOLERANCES = {
    "width within 2.5 mm, and height within 4 mm": {"glenoid_width": 2.5, "glenoid_height": 4},
    "rim loss within 5 points": {"glenoid_bone_loss": 5},
}
WARNINGS = (METAL, VOID, INDISTINCT, NOISY, DEFECT, UNUSUAL_GLENOID, UNEVEN_GLENOID, BICONCAVE, PLANE_AGAINST_SPHERE)


@dataclass
class Series:
    scan: Volume
    finest: Volume  # to cut other slices from
    truth: Shoulder
    rng: np.random.Generator

    def at(self, name: str) -> np.ndarray:
        return np.array(self.truth.landmarks[name])

    def sliced(self, pitch: float, gap: float, degrees: float = 0) -> Volume:
        grid, turn = resolved_grid(Scan(self.scan)), np.eye(4)
        turn[:3, :3] = Rotation.from_rotvec(np.array([0.6, 0.8, 0]) * degrees, degrees=True).as_matrix()
        turn[:3, 3] = self.at("glenoid_center") - turn[:3, :3] @ self.at("glenoid_center")
        grid = grid.transformed(turn)
        protocol = MriProtocol(axis=slice_axis(self.scan.upright().grid), pitch=pitch, gap=gap, noise=0)
        return acquire_mri(Volume(resample(self.finest, grid), grid.affine), protocol, self.rng)

    def cropped(self, reach: float) -> Volume:
        return self.scan[self.scan.grid.box_around(self.at("glenoid_center")[None], reach)]

    def without_lower_rim(self) -> Volume:
        scan = self.scan.upright()
        return scan[round(scan.grid.to_index(self.at("glenoid_inferior") + np.array([0, 0, 7]))[0]) :, :, :]

    def metal(self, radius: float, inset: float) -> Volume:
        """At two places of the front rim, `inset` of the way to the back."""
        front, low, back = (self.at(f"glenoid_{name}") for name in ("anterior", "inferior", "posterior"))
        places = np.array([front, 0.5 * (front + low)]) + inset * (back - front)
        deeper = self.at("glenoid_center") - self.at("humeral_head_center")
        return with_metal(self.scan, places + 3 * deeper / np.linalg.norm(deeper), radius, self.rng)

    def metal_in_head(self, radius: float, outwards: float) -> Volume:
        centre = self.at("humeral_head_center")
        return with_metal(self.scan, [centre + outwards * (centre - self.at("glenoid_center"))], radius, self.rng)

    def windowed(self) -> Volume:
        low, high = np.percentile(self.scan.array[self.scan.array > self.scan.array.mean() / 3], [8, 85])
        return Volume(np.interp(self.scan.array, [low, high], [0, 255]).astype(np.uint8), self.scan.affine)


CHANGES: dict[str, Callable[[Series], Volume]] = {
    "as it is": lambda series: series.scan,
    "slices of 5.3 mm": lambda series: series.sliced(5.3, 0.1),
    "slices of 3 mm, with gaps of 2 mm": lambda series: series.sliced(5, 0.4),
    "slices tilted by 30°": lambda series: series.sliced(3.5, 0.1, 30),
    "noise of 30%": lambda series: with_noise(series.scan, 0.3, series.rng),
    "shading of 6 times in 10 cm": lambda s: with_shading(s.scan, s.at("glenoid_center"), 6, s.rng),
    "ghosts from 1.5 mm of motion": lambda series: with_ghosts(series.scan, 1.5, series.rng),
    "8 bits, in a narrow window": Series.windowed,
    "a field of 10 cm": lambda series: series.cropped(50),
    "lower rim out of the field": Series.without_lower_rim,
    "anchors in the rim": lambda series: series.metal(4, 0.1),
    "screws in the glenoid": lambda series: series.metal(9, 0.25),
    "an anchor in the tuberosity": lambda series: series.metal_in_head(7, 0.7),
    "a prosthesis": lambda series: series.metal_in_head(28, 0),
}


def read(volume: Volume) -> tuple[str, Shoulder] | tuple[None, None]:
    try:
        return next(iter(mri_scan(Scan(volume)).shoulders.items()))
    except RefusedInput:
        return None, None


def score(title: str, cases: list[tuple[str, Series]]) -> None:
    counts = {name: defaultdict(Counter) for name in TOLERANCES}
    for side, series in cases:
        for change, degrade in CHANGES.items():
            found_side, found = read(degrade(series))
            warnings = [flag for flag in (found.flags if found else ()) if flag.type in WARNINGS]
            for name, tolerances in TOLERANCES.items():
                flagged = any(flag != DEFECT() or "glenoid_bone_loss" in tolerances for flag in warnings)
                kind = outcome(found, series.truth, tolerances, flagged)
                if next(iter(tolerances)) in series.truth.measurements:
                    counts[name][change][kind if found_side in (None, side) else "confidently wrong"] += 1
    for name, own in counts.items():
        tabulate(f"{title}: {name}", own)


def simulated(table: Path, every: int) -> list[tuple[str, Series]]:
    cases = []
    for number, case in enumerate(read_cases(table)[::every]):
        scan, finest = (read_scan(case.required_path(column), "MR") for column in ("scan", "upper_bound"))
        mask = read_mask(case.required_path("mask"), resolved_grid(scan))
        ((side, truth),) = mri_scan(scan, mask, resolve=False).shoulders.items()
        cases.append((side, Series(scan.volume, finest.volume, truth, np.random.default_rng(number))))
    return cases


def real(data: Path) -> None:
    scan = read_scan(data / "mri/test/shoulder_right_pdfs.nii.gz", "MR").volume
    side, before = read(scan)
    score("real", [(side, Series(scan, scan, before, np.random.default_rng(0)))])


def disguised_cts(data: Path, split: str, names: tuple[str, ...]) -> None:
    """A shoulder's part of each, without the Hounsfield units that give a CT away."""
    counts = defaultdict(Counter)
    for name in names:
        ct = read_scan(data / "ct" / split / name / "ct.nii.gz").volume
        bone = ct.grid.to_lps(np.argwhere(ct.array[:, ::4, ::4] > 200) * [1, 4, 4])
        outer = bone[bone[:, 0] < np.percentile(bone[:, 0], 8)]
        centre = outer[outer[:, 2] > np.percentile(outer[:, 2], 40)].mean(axis=0) + np.array([25, 0, 0])
        grid = Grid.upright((36, 200, 200), (3, 0.9, 0.9), centre)
        values = resample(ct, grid, outside=-1000)
        forms = {"as it is": values, "plus 1024": values + 1024, "8 bits": np.interp(values, [-160, 240], [0, 255])}
        for form, own in forms.items():
            counts[form]["confidently wrong" if read(Volume(own.astype(np.int16), grid.affine))[0] else "refused"] += 1
    tabulate("a CT", counts)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("cases", type=Path)
    parser.add_argument("--every", type=int, default=3)
    given = parser.parse_args()
    score("simulated", simulated(given.cases, given.every))
    real(given.data)
    disguised_cts(given.data, "test", ("nsclc_c", "ricord_a"))
