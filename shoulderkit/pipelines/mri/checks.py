"""Refusing scans that are no shoulder MRI, and outlines that are no scapula.

- A CT is told by its header, by Hounsfield units, by the locator, or by a scapula brighter than all around it.
- A scan is refused with slices over 7.2 mm apart, pixels over 1.6 mm, under 40 mm along an axis, or over 45 litres.
- The locator must be sure of a scapula and a head that meet, and the outline must fit a mean scapula that neither faces
  backwards nor hangs upside down.
- The side must follow from the locator's vote on the scan and its mirror image, from the outline's handedness, and from
  the way that the glenoid faces.
"""

import numpy as np

from shoulderkit.anatomy.shoulder import Geometry
from shoulderkit.anatomy.vectors import Unmeasurable
from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.hounsfield import require_hounsfield
from shoulderkit.imaging.limits import MRI_LITRES, MRI_PIXEL_MM, MRI_SLAB_MM, MRI_STEP_MM
from shoulderkit.imaging.scan import Scan
from shoulderkit.imaging.volume import Grid, Volume
from shoulderkit.pipelines.bones.plausibility import NoShoulder
from shoulderkit.pipelines.mri.surroundings import Surroundings

NO_SHOULDER = (
    "No shoulder joint was recognised: none is in view, the scan is no MRI, or its header gives its orientation or "
    "voxel size wrongly."
)
_HEAD_MM = (15.0, 33.0)


def _is_ct(volume: Volume) -> bool:
    try:
        require_hounsfield(volume)
    except RefusedInput:
        return False
    return True


def require_mri(scan: Scan) -> None:
    """What can be told without a network."""
    if scan.modality == "CT" or (scan.modality is None and _is_ct(scan.volume)):
        raise RefusedInput("The scan is a CT, not an MRI: its intensities are Hounsfield units.")
    if scan.modality not in (None, "MR"):
        raise RefusedInput(f"The scan is of modality {scan.modality}, not an MRI.")
    grid = scan.volume.grid
    _, pixel, step = np.sort(grid.spacing)
    if step > MRI_STEP_MM or pixel > MRI_PIXEL_MM:
        raise RefusedInput(
            f"The MRI has {pixel:.2g} mm pixels in slices {step:.2g} mm apart, as coarse as a localiser; "
            f"the limits are {MRI_PIXEL_MM:g} and {MRI_STEP_MM:g} mm."
        )
    extent = grid.spacing * grid.shape
    if extent.min() < MRI_SLAB_MM:
        raise RefusedInput(f"The MRI covers only {extent.min():.0f} mm, and a glenoid needs {MRI_SLAB_MM:g} mm.")
    require_room(grid)
    if len(np.unique(scan.volume.array[::2, ::3, ::3])) < 16:
        raise RefusedInput("The scan holds only a few different values, as a mask does, so it is not an MRI.")


def require_room(grid: Grid) -> None:
    if np.prod(grid.spacing * grid.shape) / 1e6 > MRI_LITRES:
        raise RefusedInput(f"The MRI covers more than {MRI_LITRES:g} litres; crop it to the shoulders.")


def require_dark_bone(around: Surroundings) -> None:
    """The locator misses some CTs whose units are hidden. Marrow can be bright in an MRI, but most so in the head."""
    values = around.image.array
    if around.scapula.any() and around.humerus.any():
        rivals = np.percentile(values[around.soft], 90), np.median(values[around.humerus])
        if (scapula := np.median(values[around.scapula])) > rivals[0] and scapula >= rivals[1]:
            raise RefusedInput("The scan is no MRI: its scapula is brighter than all around it, as in a CT.")


def require_shoulder(geometry: Geometry) -> None:
    """Of predicted bones. The side must follow from three things: the locator, the shape, and where the head lies."""
    fit = geometry.fit
    anterior, superior, lateral = fit.frame.axes
    is_askew = anterior[1] > 0 or superior[2] < 0 or (lateral[0] < 0) != (fit.side == "right")
    if is_askew or fit.misfit > fit.mirror_misfit:
        raise NoShoulder(NO_SHOULDER)
    try:
        radius = geometry.seated_head().sphere.radius
    except Unmeasurable as reason:
        # A clear scapula can be corrected, and so can a dislocated joint be measured.
        if not fit.tells_side:
            raise NoShoulder(f"No shoulder joint was recognised in this MRI: {reason}.") from None
    else:
        if not _HEAD_MM[0] < radius < _HEAD_MM[1]:
            raise NoShoulder(NO_SHOULDER)
