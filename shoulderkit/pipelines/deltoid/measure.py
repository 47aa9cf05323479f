"""DeltoidQuant: the deltoid's volume, fat and shape, with their checks and pictures."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from shoulderkit.anatomy import thresholds as limit
from shoulderkit.anatomy.field_of_view import FieldOfView
from shoulderkit.anatomy.vectors import Unmeasurable
from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.scan import Scan
from shoulderkit.imaging.segmentation import Segment, Segmentation
from shoulderkit.pipelines.bones import checks as quality
from shoulderkit.pipelines.bones.definitions import METAL
from shoulderkit.pipelines.bones.measure import is_cut_off
from shoulderkit.pipelines.deltoid import checks
from shoulderkit.pipelines.deltoid import figures as pictures
from shoulderkit.pipelines.deltoid.definitions import CONTRAST, CONTRAST_UNKNOWN, CUT_OFF, MUSCLE, SLIVER
from shoulderkit.pipelines.deltoid.predict import with_deltoids
from shoulderkit.pipelines.deltoid.reference import Norm, choose_norm
from shoulderkit.pipelines.muscles.contrast import Surroundings, surroundings
from shoulderkit.pipelines.muscles.fat import Densities, Muscle, fat_percent, mode, noise
from shoulderkit.pipelines.muscles.given import given_muscles
from shoulderkit.pipelines.muscles.radiomics import Axes, Histogram, intensity_features, shape_features
from shoulderkit.pipelines.options import Options
from shoulderkit.pipelines.prediction import Prediction
from shoulderkit.pipelines.runner import pipeline
from shoulderkit.pipelines.surfaces import segment_surface
from shoulderkit.progress import Progress, portion, silent
from shoulderkit.result import Measurement, Result, Shoulder
from shoulderkit.structures import BONES, SIDES, is_kind

_BIN_HU = 10
_SHAPES = {"sphericity": "morph_sphericity", "elongation": "morph_pca_elongation", "flatness": "morph_pca_flatness"}
_NORMED = ("normalized_volume", "volume_percentile")
_CUT = "the deltoid is cut off"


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
    options = options or Options()
    norm = choose_norm(reference, age, sex)
    if isinstance(mask, Segmentation) and not complete:
        outlines = given_muscles(scan, mask, ("deltoid",), options, portion(progress, 0, 0.85))
    else:
        outlines = with_deltoids(scan, mask, options, portion(progress, 0, 0.85))
    segmentation = outlines.segmentation
    present = [side for side in SIDES if f"deltoid_{side}" in segmentation.segments]
    if not (sides := [side for side in present if options.side in (None, side)]):
        if present:
            raise RefusedInput(
                f"There is no {options.side} deltoid: the one in the mask lies on the {present[0]} side."
            )
        raise RefusedInput("No deltoid was found beside the bones; the scan may not reach it.")
    progress(0.85, "Measuring the deltoid")
    notes = [*filter(None, [scan.choice]), *outlines.notes]
    notes += [
        f"No {side} deltoid was outlined."
        for side in SIDES
        if options.side is None and side not in sides and f"scapula_{side}" in segmentation.segments
    ]
    shoulders: dict[str, Shoulder] = {side: Shoulder() for side in sides}
    result = Result("deltoid", shoulders, {}, options.case, notes, scan, segmentation)
    result.uncertain = outlines.uncertain
    bones = [name for side in sides for bone in BONES if (name := f"{bone}_{side}") in segmentation.segments]
    with ThreadPoolExecutor() as pool:
        meshes = pool.map(lambda name: segment_surface(segmentation, name), bones)
        joints = pool.map(lambda side: _Joint(scan, segmentation, side), sides)
        deltoids = list(pool.map(lambda side: _Deltoid(scan, segmentation, side), sides))
        result.surfaces = dict(zip(bones, meshes, strict=True)) | {
            deltoid.name: deltoid.surface for deltoid in deltoids
        }
        pairs = list(zip(deltoids, joints, strict=True))
        enhanced = any(deltoid.enhanced or joint.enhanced for deltoid, joint in pairs)  # contrast reaches both arms
        list(pool.map(lambda pair: pair[0].measure(result, pair[1], enhanced), pairs))
    _normalise(result, norm)
    _compare_sides(list(shoulders.values()))
    for shoulder in shoulders.values():
        shoulder.measurements = {name: shoulder.measurements[name] for name in MUSCLE if name in shoulder.measurements}
    progress(1, "Measuring the deltoid")
    return result


def _put(shoulder: Shoulder, **values: float) -> None:
    for name, value in values.items():
        shoulder.measurements[name] = Measurement(round(float(value), 2 if MUSCLE[name].unit else 4), MUSCLE[name].unit)


class _Joint:
    """What the bones tell of one shoulder."""

    def __init__(self, scan: Scan, segmentation: Segmentation, side: str) -> None:
        self.centre = quality.joint_centre(segmentation, side)
        self.has_metal = any(flag.type is METAL for flag in quality.metal(scan, segmentation, side, self.centre))
        self.around: Surroundings | None = None
        if self.centre is not None and not self.has_metal:  # its streaks look like vessels
            bones = [segmentation.volume(name) for name in segmentation.segments if is_kind(name, "bone")]
            self.around = surroundings(scan.volume, bones, self.centre, side)
        self.enhanced = self.around is not None and self.around.enhanced


class _Deltoid:
    def __init__(self, scan: Scan, segmentation: Segmentation, side: str) -> None:
        self.scan, self.segmentation, self.side, self.name = scan, segmentation, side, f"deltoid_{side}"
        segment = segmentation.segments[self.name]
        self.histogram = Histogram.of(scan.volume.array[segment.box][segment.mask])
        self.millilitres = float(self.histogram.counts.sum() * segmentation.grid.voxel_ml)
        checks.require_muscle(side, self.millilitres, self.histogram)
        self.muscle = Muscle.of(scan.volume, segmentation.volume(self.name))
        coarser = Segmentation(self.muscle.grid, {self.name: Segment.cropped(self.muscle.mask)})
        self.surface = segment_surface(coarser, self.name)
        self.peak = mode(self.muscle.smooth[self.muscle.core])
        self.enhanced = self.peak > limit.ENHANCED_MUSCLE_HU

    def measure(self, result: Result, joint: _Joint, enhanced: bool) -> None:
        side, shoulder = self.side, result.shoulders[self.side]
        partial = checks.is_partial(self.scan, self.segmentation, self.name, self.surface)
        if partial:
            shoulder.flags.append(CUT_OFF())
        shoulder.flags += checks.artefacts(self.scan, self.segmentation, self.name, self.muscle)
        holds = {
            SLIVER: partial and self.millilitres < limit.LEAST_PART_ML,
            METAL: joint.has_metal,
            CONTRAST: enhanced,
            CONTRAST_UNKNOWN: joint.around is None and not enhanced,
        }
        shoulder.flags += [flag() for flag in holds if holds[flag]]
        # No mixture with fat is denser than lean muscle, so each peak is a lower bound.
        others = min(joint.around.muscle_hu, limit.ENHANCED_MUSCLE_HU) if joint.around and enhanced else 0
        lean = max(limit.LEAN_HU, self.peak, others)
        fat_voxels = 100 * self.histogram.share(*limit.FAT_VOXEL_HU)
        _put(shoulder, deltoid_volume=self.millilitres, fat_voxel_share=fat_voxels, mean_density=self.histogram.mean())
        densities = self._fat(shoulder, lean)
        axes = self._shape(shoulder, partial)
        shoulder.features |= intensity_features(self.histogram, _BIN_HU)
        shoulder.features = {tag: float(f"{value:.6g}") for tag, value in shoulder.features.items()}
        self._noise(shoulder)
        self._ratio(shoulder, result, partial)
        self._landmarks(shoulder, joint.centre)
        result.overlays[side] = [pictures.fat_overlay(self.name, self.muscle, lean)]
        result.constructions[side] = pictures.constructions(side, result.surfaces, densities, lean, axes)
        result.curves[side] = [pictures.density_curve(self.histogram)]
        if densities:
            humerus = None if joint.centre is None else quality.sparse_points(self.segmentation, f"humerus_{side}")
            result.curves[side] += pictures.fat_curves(densities, lean, humerus, joint.centre)

    def _fat(self, shoulder: Shoulder, lean: float) -> Densities | None:
        try:
            densities = self.muscle.densities()
        except Unmeasurable as reason:
            shoulder.missing |= dict.fromkeys(["fatty_infiltration", "lean_volume"], str(reason))
            return None
        fat = float(fat_percent(densities.mean, lean))
        _put(shoulder, fatty_infiltration=fat, lean_volume=self.millilitres * (1 - fat / 100), lean_density=lean)
        return densities

    def _shape(self, shoulder: Shoulder, partial: bool) -> Axes | None:
        if partial:
            shoulder.missing |= dict.fromkeys(_SHAPES, _CUT)
            return None
        mask = self.muscle.isotropic()
        if np.count_nonzero(mask.array) < 100 or (axes := Axes.of(mask)).lengths[-1] < 1:
            shoulder.missing |= dict.fromkeys(_SHAPES, "the outline is a single thin slice")
            return None
        shoulder.features |= shape_features(mask, axes)
        _put(shoulder, **{name: shoulder.features[tag] for name, tag in _SHAPES.items()})
        return axes

    def _noise(self, shoulder: Shoulder) -> None:
        if (spread := noise(self.scan.volume[self.segmentation.segments[self.name].box])) is None:
            shoulder.missing["noise"] = "the outline is too small"
        else:
            _put(shoulder, noise=spread)

    def _ratio(self, shoulder: Shoulder, result: Result, partial: bool) -> None:
        scapula, ratio = f"scapula_{self.side}", "deltoid_scapula_ratio"
        if partial:
            shoulder.missing[ratio] = _CUT
        elif scapula not in result.surfaces:
            shoulder.missing[ratio] = "there is no scapula in the mask, and none was found in the scan"
        elif is_cut_off(FieldOfView.of_ct(self.scan), self.segmentation, scapula, result.surfaces[scapula]):
            shoulder.missing[ratio] = "the scapula is cut off"
        elif coarse := quality.coarseness(self.scan, self.segmentation, self.side):
            shoulder.missing[ratio] = f"{coarse} of the scapula"
        else:
            _put(shoulder, **{ratio: self.millilitres / self.segmentation.millilitres(scapula)})

    def _landmarks(self, shoulder: Shoulder, joint: np.ndarray | None) -> None:
        """The muscle curves round its own centroid, so its centre is the nearest point well inside it."""
        inside = self.muscle.inner if self.muscle.inner.any() else self.muscle.mask
        points = quality.sparse_points(Segmentation(self.muscle.grid, {"": Segment.cropped(inside)}), "")
        centre = points[np.linalg.norm(points - points.mean(axis=0), axis=1).argmin()]
        shoulder.landmarks["deltoid_center"] = centre.round(2).tolist()
        if joint is not None:
            shoulder.landmarks["joint_center"] = joint.round(2).tolist()


def _normalise(result: Result, norm: Norm | str) -> None:
    for shoulder in result.shoulders.values():
        volume = shoulder.measurements["deltoid_volume"].value
        if shoulder.has_flag(CUT_OFF) or isinstance(norm, str):
            shoulder.missing |= dict.fromkeys(_NORMED, _CUT if shoulder.has_flag(CUT_OFF) else str(norm))
        else:
            _put(shoulder, normalized_volume=volume / norm.mean, volume_percentile=norm.percentile(volume))
    if isinstance(norm, Norm):
        result.notes.append(norm.description)


def _compare_sides(shoulders: list[Shoulder]) -> None:
    for shoulder, other in itertools.permutations(shoulders, 2):
        if shoulder.has_flag(CUT_OFF) or other.has_flag(CUT_OFF):
            shoulder.missing |= dict.fromkeys(
                ["volume_against_other_side", "fat_against_other_side"], "a deltoid is cut off"
            )
            continue
        volume, other_volume = (side.measurements["deltoid_volume"].value for side in (shoulder, other))
        _put(shoulder, volume_against_other_side=100 * (volume / other_volume - 1))
        fat, other_fat = (side.measurements.get("fatty_infiltration") for side in (shoulder, other))
        if fat and other_fat:
            _put(shoulder, fat_against_other_side=fat.value - other_fat.value)
