"""DeltoidQuant: the deltoid's volume, fat and shape, with their checks and pictures."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from shoulderkit.anatomy import thresholds as limit
from shoulderkit.anatomy.vectors import Unmeasurable
from shoulderkit.imaging.scan import Scan
from shoulderkit.imaging.segmentation import Segmentation
from shoulderkit.pipelines.deltoid import figures
from shoulderkit.pipelines.deltoid.definitions import MUSCLE_FLAGS, PART_NUMBERS
from shoulderkit.pipelines.deltoid.parts import Partition, find_partition
from shoulderkit.pipelines.muscles.fat import fat_percent, noise
from shoulderkit.pipelines.muscles.figures import fat_overlay
from shoulderkit.pipelines.muscles.measure import MuscledShoulder, outline_shoulders
from shoulderkit.pipelines.muscles.measured import MeasuredMuscle
from shoulderkit.pipelines.muscles.radiomics import Axes, intensity_features, shape_features
from shoulderkit.pipelines.muscles.reference import Reference
from shoulderkit.pipelines.options import Options
from shoulderkit.pipelines.prediction import Prediction
from shoulderkit.pipelines.runner import pipeline
from shoulderkit.progress import Progress, portion, silent
from shoulderkit.result import Result

_BIN_HU = 10
_SHAPES = {"sphericity": "morph_sphericity", "elongation": "morph_pca_elongation", "flatness": "morph_pca_flatness"}


@pipeline
def deltoid_scan(
    scan: Scan,
    mask: Segmentation | Prediction | None = None,
    options: Options | None = None,
    progress: Progress = silent,
    age: float | str | None = None,
    sex: str | None = None,
    reference: Path | str | None = None,
    complete: bool = False,
) -> Result:
    """Measure the deltoids of `mask`, which lies on the scan's grid, or else predicted ones.

    With `complete`, or with a `Prediction` for `mask`, the deltoids that it lacks are predicted from its bones.
    `options.model` is a model of bones or of the deltoid, and the other is the shipped one.
    """
    cohort = Reference.for_patient(reference, age, sex)
    result, shoulders = outline_shoulders(
        "deltoid", scan, mask, options or Options(), portion(progress, 0, 0.85), complete
    )
    with ThreadPoolExecutor() as pool:
        list(pool.map(_measure, shoulders))
    for shoulder, other in itertools.permutations(shoulders, 2):
        _compare_sides(shoulder, other)
    for shoulder in shoulders:
        with shoulder.measuring("normalized_volume", "volume_percentile"):
            shoulder.muscles["deltoid"].require_whole()
            shoulder.normalise("deltoid_volume", cohort, "normalized_volume", "volume_percentile")
        shoulder.finish()
    progress(1, "Measuring the deltoid")
    return result


def _measure(shoulder: MuscledShoulder) -> None:
    deltoid, findings, result = shoulder.muscles["deltoid"], shoulder.findings, shoulder.result
    is_sliver = deltoid.is_cut_off and deltoid.millilitres < limit.LEAST_PART_ML
    findings.flags += [*deltoid.flags(MUSCLE_FLAGS, is_sliver), *shoulder.flags()]
    shoulder.put_volume_and_fat(deltoid, is_sliver, "deltoid_volume", "fatty_infiltration", "lean_volume")
    _densities(shoulder, deltoid)
    with shoulder.measuring("deltoid_scapula_ratio"):
        deltoid.require_whole()
        shoulder.put("deltoid_scapula_ratio", deltoid.millilitres / shoulder.scapula.whole_millilitres())
    axes = partition = None
    with shoulder.measuring(*_SHAPES):
        axes = _shape(shoulder, deltoid)
    with shoulder.measuring(*PART_NUMBERS):
        shoulder.value("deltoid_volume")
        partition = find_partition(shoulder.scapula)
        _parts(shoulder, deltoid, partition)
    findings.features |= intensity_features(deltoid.histogram, _BIN_HU)
    findings.features = {tag: float(f"{value:.6g}") for tag, value in findings.features.items()}
    result.overlays[shoulder.side] = [fat_overlay(deltoid, shoulder.lean(deltoid))]
    result.constructions[shoulder.side] = figures.constructions(shoulder, axes, partition)
    result.curves[shoulder.side] = figures.curves(shoulder)


def _densities(shoulder: MuscledShoulder, deltoid: MeasuredMuscle) -> None:
    scan, segmentation = shoulder.result.scan, shoulder.result.segmentation
    assert scan and segmentation
    shoulder.put("fat_voxel_share", 100 * deltoid.histogram.share(*limit.FAT_VOXEL_HU))
    shoulder.put("mean_density", deltoid.histogram.mean())
    if deltoid.densities:
        shoulder.put("lean_density", shoulder.lean(deltoid))
    if (spread := noise(scan.volume[segmentation.segments[deltoid.name].box])) is None:
        shoulder.findings.missing["noise"] = "the outline is too small"
    else:
        shoulder.put("noise", spread)


def _shape(shoulder: MuscledShoulder, deltoid: MeasuredMuscle) -> Axes:
    deltoid.require_whole()
    mask = deltoid.voxels.isotropic()
    if np.count_nonzero(mask.array) < 100 or (axes := Axes.of(mask)).lengths[-1] < 1:
        raise Unmeasurable("the outline is a single thin slice")
    shoulder.findings.features |= shape_features(mask, axes)
    for name, tag in _SHAPES.items():
        shoulder.put(name, shoulder.findings.features[tag])
    return axes


def _parts(shoulder: MuscledShoulder, deltoid: MeasuredMuscle, partition: Partition) -> None:
    places = deltoid.voxels.cell_centres()
    for part, shares in partition.shares(places).items():
        shoulder.put(f"deltoid_{part}_volume", deltoid.millilitres * deltoid.voxels.share_of(shares))
        with shoulder.measuring(name := f"deltoid_{part}_fatty_infiltration"):
            shoulder.put(name, float(fat_percent(deltoid.require_densities().mean_of(shares), shoulder.lean(deltoid))))


def _compare_sides(shoulder: MuscledShoulder, other: MuscledShoulder) -> None:
    with shoulder.measuring("volume_against_other_side", "fat_against_other_side"):
        if shoulder.muscles["deltoid"].is_cut_off or other.muscles["deltoid"].is_cut_off:
            raise Unmeasurable("a deltoid is cut off")
        ratio = shoulder.value("deltoid_volume") / other.value("deltoid_volume")
        shoulder.put("volume_against_other_side", 100 * (ratio - 1))
        shoulder.put("fat_against_other_side", shoulder.value("fatty_infiltration") - other.value("fatty_infiltration"))
