"""Simulated exams of three planes: python benchmarks/make_mri_exams.py DATA OUT [--split validation]

Each exam is a folder of OUT, with each series' truth beside it. Two in three are routine, with slices 3 to 4.5 mm
apart; the third is from a weak magnet. The test has the people of make_mri_cases.py, and the validation the bones that
validate the bone model.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from bones_patients import unseen_atlas
from make_mri_cases import PLANES, people

from shoulderkit.imaging.read import write_volume
from shoulderkit.imaging.seg_nrrd import write_segmentation
from shoulderkit.simulation.anatomy import Anatomy
from shoulderkit.simulation.mri_patient import random_disease
from shoulderkit.simulation.mri_scan import examine_in_planes
from shoulderkit.simulation.mri_scanner import MriProtocol
from shoulderkit.simulation.muscle_atlas import MuscleAtlas

SEQUENCES = ("pd_fs", "t2_fs", "t1", "pd", "stir", "t2", "pd_fs", "arthrogram")


def validation_people(data: Path, rng: np.random.Generator) -> Iterator[tuple[str, Anatomy]]:
    atlas = unseen_atlas(data, "validation", MuscleAtlas)
    for _ in range(12):
        yield "validation", atlas.pose(rng, rng.uniform(0, 15))


def main(data: Path, out: Path, split: str) -> None:
    rng = np.random.default_rng(2028)
    for number, (name, anatomy) in enumerate((people if split == "test" else validation_people)(data, rng)):
        is_weak = number % 3 == 2
        protocols = [
            MriProtocol(
                SEQUENCES[(3 * number + axis) % len(SEQUENCES)],
                axis,
                rng.uniform(5, 6) if is_weak else rng.uniform(3, 4.5),
                noise=rng.uniform(0.03, 0.09) * (1 + 2 * is_weak),
                blur=0.7 * is_weak,
            )
            for axis in range(len(PLANES))
        ]
        disease, _ = random_disease(rng)
        defect = rng.uniform(2.5, 7) if number % 2 and not disease.sclerosis else 0
        series = examine_in_planes(anatomy, protocols, rng, disease, defect, "left" if number % 4 > 1 else "right")
        (folder := out / f"{number:02}-{'weak' if is_weak else 'routine'}-{name}").mkdir(parents=True, exist_ok=True)
        for plane, (volume, truth) in zip(PLANES, series, strict=True):
            write_volume(volume, folder / f"{plane}.nrrd")
            write_segmentation(truth, out / f"{folder.name}-{plane}.seg.nrrd")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--split", choices=("validation", "test"), default="validation")
    main(**vars(parser.parse_args()))
