"""The scapula and the humerus in an MRI, and the MRI in cubic voxels.

1. The scan is interpolated to 1 mm and divided by its own local mean, which removes the scanner's scale and most of the
   coil's shading.
2. The `locator`, a U-Net at 2 mm, names the humerus, scapula and clavicle of each side. The paper cropped with the
   manual label instead.
3. The `resolver` sees each shoulder as a right one, with the locator's answer as a hint. As in the paper, one encoder
   feeds a decoder for the image, whose features are the skips of a decoder for the mask. It runs twice, the second time
   with its own answer as the hint.
4. What lies over 14 mm from the hint is dropped, as are stray islands. The outline is lightly smoothed, and cavities
   are filled.
"""

from dataclasses import dataclass, field

import numpy as np
from scipy import ndimage

from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.resample import resample
from shoulderkit.imaging.scan import Scan
from shoulderkit.imaging.segmentation import Segment, Segmentation
from shoulderkit.imaging.volume import Grid, Volume, bounding_box
from shoulderkit.networks.encoding import depth_to_space, space_to_depth
from shoulderkit.pipelines.bones.cleaning import HALF, cleaned, without_pinholes
from shoulderkit.pipelines.bones.locate import Candidate, candidates_in, gap_between
from shoulderkit.pipelines.bones.plausibility import NoShoulder
from shoulderkit.pipelines.bones.refine import Outline, least_certain, least_sure_places
from shoulderkit.pipelines.mri.checks import NO_SHOULDER
from shoulderkit.pipelines.mri.encoding import local_level, scale_mri, unscale_mri
from shoulderkit.pipelines.mri.grids import as_right, cubic, slice_axis
from shoulderkit.pipelines.mri.inference import MriPredictor
from shoulderkit.pipelines.options import Options
from shoulderkit.pipelines.prediction import Prediction
from shoulderkit.progress import Progress, portion, silent
from shoulderkit.runtime.devices import choose_device
from shoulderkit.runtime.inference import CERTAIN
from shoulderkit.runtime.limits import Limits
from shoulderkit.runtime.models import Model, Network, load_model
from shoulderkit.runtime.threads import one_blas_thread
from shoulderkit.structures import BONES, SIDES, Side

SPACING = 1.0
_LEAST_SCAPULA_ML, _LEAST_HUMERUS_ML = 10.0, 8.0
_JOINT_MM, _APART_MM = 14.0, 120.0
_PASSES = 2  # each one's answer is the next one's hint
_SMOOTHING_MM, _BESIDE_HEAD_VOXELS = 0.6, 31
_THIN = 0.3  # of a 5 mm cube is filled by a blade
_STRAY_MM = 14
_AROUND_MM = 90.0  # from the bones; beyond, a large scan is only interpolated


@dataclass(frozen=True, eq=False)
class Resolved(Prediction):
    image: Volume = field(kw_only=True)  # synthetic, on `resolved_grid`
    probabilities: dict[str, Volume] = field(default_factory=dict)  # of each predicted bone
    limits: Limits = field(kw_only=True)  # of the network that gave them


def resolved_grid(scan: Scan) -> Grid:
    """Of the super-resolved volume and of every mask. It follows from the scan's own grid alone."""
    return cubic(scan.volume.upright().grid, SPACING)


@one_blas_thread()
def find_in_mri(scan: Scan, options: Options, progress: Progress = silent) -> Resolved:
    """Predict the bones of each shoulder in view. Their shape is yet to be checked."""
    model, predict = load_model("mri", options.model), MriPredictor(choose_device(options.device))
    image = interpolated(scan)
    shoulders = locate_in_mri(
        image, model.networks["locator"], predict, portion(progress, 0, 0.3, "Finding the shoulder")
    )
    if options.side and all(shoulder.side != options.side for shoulder in shoulders):
        raise RefusedInput(f"The {options.side} shoulder is not in view; the scan shows the {shoulders[0].side} one.")
    shoulders = [shoulder for shoulder in shoulders if options.side in (None, shoulder.side)]
    sharpened, outlines = Volume(image.array.copy(), image.affine), []
    for number, shoulder in enumerate(shoulders):
        start, end = (0.3 + 0.7 * done / len(shoulders) for done in (number, number + 1))
        step = portion(progress, start, end, "Resolving the scapula")
        outlines.append(resolve(scan, image, sharpened, shoulder, model.networks["resolver"], predict, step))
    notes = [predict.device.note] if predict.device.note else []
    bones = segmentation_of(outlines, image.grid).stamped(
        origin="predicted", scan=scan.fingerprint, models={model.task: model.identity}
    )
    probabilities = {name: bone for outline in outlines for name, bone in outline.bones.items()}
    return Resolved(
        bones, least_certain(outlines), notes, probabilities, image=sharpened, limits=model.networks["resolver"].limits
    )


def resolve_beside(
    scan: Scan, mask: Segmentation, model: Model, options: Options, progress: Progress = silent
) -> Volume:
    """The synthetic volume alone, guided by a mask."""
    predict = MriPredictor(choose_device(options.device))
    image = interpolated(scan)
    sharpened = Volume(image.array.copy(), image.affine)
    for side in SIDES:
        if options.side in (None, side) and f"scapula_{side}" in mask.segments:
            resolve(scan, image, sharpened, _Drawn(mask, side), model.networks["resolver"], predict, progress)
    return sharpened


def interpolated(scan: Scan) -> Volume:
    """On `resolved_grid`, with black at 0."""
    grid, black = resolved_grid(scan), float(np.percentile(scan.volume.array[:, ::3, ::3], 0.2))
    return Volume(np.maximum(resample(scan.volume, grid, outside=black) - black, 0), grid.affine)


def locate_in_mri(
    image: Volume, network: Network, predict: MriPredictor, progress: Progress = silent
) -> list[Candidate]:
    design = network.architecture
    grid = Grid.covering(image.grid.corners(), design.spacing, 2, design.fold * design.stride)
    values = resample(image, grid)
    scaled = scale_mri(values, local_level(values, design.spacing))
    wanted = space_to_depth(scaled[None] > -1, design.fold).max(axis=0)
    candidates = candidates_in(scaled, wanted, grid, network, predict, progress, seen=values > 0)
    credible = [candidate for candidate in candidates if _is_credible(candidate, network.limits)]
    shoulders = sorted(credible, key=lambda shoulder: -shoulder.of("scapula")[0].millilitres)
    heads = [shoulder.of("humerus")[0].points for shoulder in shoulders]
    if not shoulders or (len(heads) == 2 and gap_between(*heads) < _APART_MM):
        raise NoShoulder(NO_SHOULDER)
    # Within a coil's view a humerus is one piece.
    strays = [piece for shoulder in shoulders for piece in shoulder.of("humerus")[1:]]
    return [
        Candidate(shoulder.side, [piece for piece in shoulder.pieces if piece not in strays]) for shoulder in shoulders
    ]


def _is_credible(candidate: Candidate, limits: Limits) -> bool:
    scapula, humerus = candidate.of("scapula"), candidate.of("humerus")
    return (
        bool(humerus)
        and sum(piece.millilitres for piece in scapula) > _LEAST_SCAPULA_ML
        and humerus[0].millilitres > _LEAST_HUMERUS_ML
        and scapula[0].confidence > limits["scapula_probability"]
        and humerus[0].confidence > limits["humerus_probability"]
        and gap_between(scapula[0].points, humerus[0].points) < _JOINT_MM
    )


@dataclass(frozen=True, eq=False)
class _Drawn:
    """A mask in a candidate's place."""

    mask: Segmentation
    side: Side

    def hints(self, grid: Grid) -> np.ndarray:
        names = [f"{bone}_{self.side}" for bone in BONES]
        blank = np.zeros(grid.shape, np.float32)
        return np.stack([resample(self.mask.padded(n), grid) if n in self.mask.segments else blank for n in names])


def resolve(
    scan: Scan,
    image: Volume,
    sharpened: Volume,
    shoulder: Candidate | _Drawn,
    network: Network,
    predict: MriPredictor,
    progress: Progress = silent,
) -> Outline:
    """One shoulder's bones, from the interpolated `image`. Its surroundings in `sharpened` are replaced."""
    design = network.architecture
    source, target = (as_right(volume, shoulder.side) for volume in (image, sharpened))
    if design.flat:
        across = slice_axis(scan.volume.aligned_with(source.grid).grid)
        order = [across, *(axis for axis in range(3) if axis != across)]
        source, target = (
            Volume(volume.array.transpose(order), volume.affine[:, [*order, 3]]) for volume in (source, target)
        )
    sparse = source.grid[(slice(None, None, 4),) * 3]
    near = sparse.to_lps(np.argwhere(shoulder.hints(sparse)[1] > 0.1))
    box = source.grid.box_around(near if len(near) else sparse.corners(), _AROUND_MM)
    source, target = source[box], target[box]

    shape, block = source.array.shape, design.fold * design.stride
    pads = [((-n % block) // 2, (-n % block + 1) // 2) for n in shape]
    seen = tuple(slice(low, low + n) for (low, _), n in zip(pads, shape, strict=True))
    values = np.pad(source.array, pads)
    to_source = np.diag([*[float(design.fold)] * 3, 1])
    to_source[:3, 3] = [(design.fold - 1) / 2 - low for low, _ in pads]
    small = Grid(tuple(n // design.fold for n in values.shape), source.affine @ to_source)
    hints = guide = shoulder.hints(small)[: len(design.classes)]
    level = local_level(values, SPACING)
    scaled, passes = scale_mri(values, level), _PASSES if isinstance(shoulder, Candidate) else 1
    # It was trained beside bone, and far from its hints can take any even tissue for marrow.
    allowed = ndimage.maximum_filter(hints > 0.2, (1, *[2 * (_STRAY_MM // design.fold) + 1] * 3))
    allowed = depth_to_space(np.repeat(allowed, design.fold**3, axis=0), design.fold)
    for number in range(passes):
        step = portion(progress, number / passes, (number + 1) / passes)
        output = predict(network, scaled, np.ones(small.shape, bool), guide, step)
        output[:-1] *= allowed
        guide = (
            space_to_depth(output[:-1] * (values > 0), design.fold).reshape(len(hints), -1, *small.shape).mean(axis=1)
            / CERTAIN
        )
    output = output[:, *seen]
    target.array[...] = np.where(source.array > 0, unscale_mri(output[-1], level[seen]), 0)

    probabilities, bones, doubts = (output[:-1] + 0.5).astype(np.uint8), {}, []
    for bone, probability, hint in zip(design.classes, probabilities, hints, strict=True):
        part = bounding_box(probability > HALF, margin=3)
        if probability[part].size:
            smoothed = _smoothed(
                Volume(probability, source.affine)[part], probabilities[0][part], bone == "scapula", network.limits
            )
            support = Volume(np.pad(ndimage.maximum_filter(hint, 3), [(0, 1)] * 3, "edge"), small.affine)
            bones[f"{bone}_{shoulder.side}"] = cleaned(smoothed, support, network.limits)
            doubts += least_sure_places(smoothed)
    return Outline(bones, doubts)


def _smoothed(probability: Volume, humerus: np.ndarray, has_blade: bool, limits: Limits) -> Volume:
    """Smoothing steadies the glenoid's rim, and would open holes in what is thin."""
    values = probability.array.astype(np.float32)
    smooth = (ndimage.gaussian_filter(values, _SMOOTHING_MM) + 0.5).astype(np.uint8)
    if has_blade:
        away = ~ndimage.maximum_filter(humerus > HALF, _BESIDE_HEAD_VOXELS)
        thin = away & (ndimage.uniform_filter(values, 5) < _THIN * CERTAIN)
        smooth[thin] = np.maximum(smooth, without_pinholes(probability, humerus, limits).array)[thin]
    return Volume(smooth, probability.affine)


def segmentation_of(outlines: list[Outline], grid: Grid) -> Segmentation:
    """The outlines' voxels are those of `grid`, in another order."""
    segments = {}
    for name, probability in (item for outline in outlines for item in outline.bones.items()):
        aligned = probability.aligned_with(grid)
        segments[name] = Segment.cropped(aligned.array > HALF, grid.box_around(aligned.grid.corners()))
    return Segmentation(grid, {name: segment for name, segment in segments.items() if segment.mask.size})
