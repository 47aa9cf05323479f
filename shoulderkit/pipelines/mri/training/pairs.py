"""A site's own MRI for training: a clinical series with its mask, and perhaps a 3D series that we register to it."""

import numpy as np
import SimpleITK as sitk

from shoulderkit.cases import Case
from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.read import read_scan
from shoulderkit.imaging.resample import resample
from shoulderkit.imaging.scan import Scan
from shoulderkit.imaging.volume import Grid, Volume, to_right
from shoulderkit.pipelines.mri.checks import require_mri
from shoulderkit.pipelines.mri.encoding import local_level
from shoulderkit.pipelines.mri.grids import SPACING, as_right, interpolated, slice_axis
from shoulderkit.pipelines.mri.training.sources import Pair
from shoulderkit.structures import SIDES
from shoulderkit.training.subjects import shoulders

_STEP_MM = 1.5
_LEAST_LIKENESS = 0.3


def read_thin(case: Case, clinical: Scan) -> tuple[Volume, np.ndarray] | None:
    """The row's 3D series, and the matrix that takes its space to the clinical series'."""
    if "thin" not in case.cells:
        return None
    series = (
        Case(case.name, {"series": case.cells["thin_series"]}, case.folder).series
        if "thin_series" in case.cells
        else None
    )
    scan = read_scan(case.required_path("thin"), "MR", series)
    require_mri(scan)
    thin = interpolated(scan)
    return thin, register(thin, interpolated(clinical))


def register(moving: Volume, fixed: Volume) -> np.ndarray:
    """The rigid matrix that takes `moving` onto `fixed`, by mutual information, as their contrasts may differ."""
    images = [_image(fixed), _image(moving)]
    centre = fixed.grid.corners().mean(axis=0)
    apart = moving.grid.corners().mean(axis=0) - centre
    # Series of one examination share their coordinates; others may be anywhere.
    transform = sitk.Euler3DTransform(centre.tolist(), 0, 0, 0, (apart * (np.linalg.norm(apart) > 60)).tolist())
    method = sitk.ImageRegistrationMethod()
    method.SetMetricAsMattesMutualInformation(32)
    method.SetMetricSamplingStrategy(method.RANDOM)
    method.SetMetricSamplingPercentagePerLevel([0.5, 0.1, 0.04], seed=1)
    method.SetInterpolator(sitk.sitkLinear)
    method.SetOptimizerAsRegularStepGradientDescent(2.0, 0.02, 120, gradientMagnitudeTolerance=1e-8)
    method.SetOptimizerScalesFromPhysicalShift()
    method.SetShrinkFactorsPerLevel([4, 2, 1])
    method.SetSmoothingSigmasPerLevel([3, 1.5, 0])
    method.SetInitialTransform(transform, inPlace=True)
    try:
        method.Execute(*images)
    except RuntimeError as error:
        raise RefusedInput("The 3D series cannot be registered to the clinical one: they hardly overlap.") from error
    to_moving = np.eye(4)
    to_moving[:3, :3] = np.reshape(transform.GetMatrix(), (3, 3))
    to_moving[:3, 3] = transform.TransformPoint((0, 0, 0))
    matrix = np.linalg.inv(to_moving)
    if _edge_likeness(Volume(moving.array, matrix @ moving.affine), fixed) < _LEAST_LIKENESS:
        raise RefusedInput("The 3D series cannot be registered to the clinical one: their edges do not meet.")
    return matrix


def _image(volume: Volume) -> sitk.Image:
    grid = Grid.covering(volume.grid.corners(), _STEP_MM)
    values = resample(volume, grid)
    image = sitk.GetImageFromArray(np.arcsinh(values / local_level(values, _STEP_MM)))
    image.SetSpacing([_STEP_MM] * 3)
    image.SetOrigin(grid.affine[:3, 3].tolist())
    return image


def _edge_likeness(first: Volume, second: Volume) -> float:
    """The mean squared cosine between the two's strong gradients, above the third that chance gives, out of 1."""
    grid = second.grid[(slice(None, None, 3),) * 3]
    a, b = (np.array(np.gradient(resample(volume, grid, outside=np.nan))).reshape(3, -1) for volume in (first, second))
    products, sizes = np.nansum((a * b).sum(axis=0) ** 2), np.nansum((a * a).sum(axis=0) * (b * b).sum(axis=0))
    return 1.5 * float(products / sizes) - 0.5 if sizes > 0 else 0.0


def pairs_of(clinical: Scan, masks: dict[str, Volume], thin: tuple[Volume, np.ndarray] | None) -> list[Pair]:
    """Each labelled shoulder as a right one. With a 3D series, the masks were drawn on that."""
    image, fine = interpolated(clinical), None
    if thin:
        masks = {name: Volume(mask.array, thin[1] @ mask.affine) for name, mask in masks.items()}
        fine = _matched(Volume(thin[0].array, thin[1] @ thin[0].affine), image)
    pairs = []
    for side in SIDES:
        flip = to_right(side)
        axis = slice_axis(as_right(clinical.volume, side).grid)
        for shoulder in shoulders(image, {name: mask for name, mask in masks.items() if name.endswith(side)}):
            flipped = [Volume(volume.array, flip @ volume.affine) for volume in (image, fine) if volume]
            pairs.append(Pair(flipped[0], axis, shoulder.truth, shoulder.points, flipped[1] if fine else None))
    return pairs


def _matched(thin: Volume, clinical: Volume) -> Volume:
    """On the clinical grid, with its shading; negative where the 3D series does not reach."""
    values = resample(thin, clinical.grid, outside=-1)
    shown = values >= 0
    levels = [local_level(np.where(shown, array, np.float32(0)), SPACING) for array in (values, clinical.array)]
    return Volume(np.where(shown, values * levels[1] / levels[0], np.float32(-1)), clinical.affine)
