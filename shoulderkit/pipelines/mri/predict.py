"""The scapula and the humerus in an MRI exam: each series is located and resolved, and each shoulder's are fused."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.scan import Scan
from shoulderkit.imaging.segmentation import Segment, Segmentation
from shoulderkit.imaging.volume import Grid, Volume
from shoulderkit.pipelines.bones.cleaning import HALF
from shoulderkit.pipelines.bones.locate import Candidate
from shoulderkit.pipelines.bones.plausibility import NoShoulder
from shoulderkit.pipelines.bones.refine import Outline, least_certain
from shoulderkit.pipelines.mri.checks import NO_SHOULDER
from shoulderkit.pipelines.mri.exam import SERIES, described, series_showing
from shoulderkit.pipelines.mri.fusion import Fused, Sighting, fuse
from shoulderkit.pipelines.mri.grids import brightest, interpolated, resolved_grid
from shoulderkit.pipelines.mri.inference import MriPredictor
from shoulderkit.pipelines.mri.locate import are_one_joint, locate_in_mri
from shoulderkit.pipelines.mri.resolve import Drawn, resolve
from shoulderkit.pipelines.options import Options
from shoulderkit.pipelines.prediction import Prediction
from shoulderkit.progress import Progress, portion, silent
from shoulderkit.runtime.devices import choose_device
from shoulderkit.runtime.limits import Limits
from shoulderkit.runtime.models import Model, Network, load_model
from shoulderkit.runtime.threads import one_blas_thread
from shoulderkit.structures import SIDES, Side


@dataclass(frozen=True, eq=False)
class Resolved(Prediction):
    image: Volume = field(kw_only=True)  # synthetic, on `resolved_grid`
    shoulders: dict[str, Fused] = field(kw_only=True)  # by side
    limits: Limits = field(kw_only=True)  # of the network that outlined them

    def of_side(self, side: Side) -> "Resolved":
        mask, fused = self.segmentation, self.shoulders[side]
        own = mask.only([name for name in mask.segments if name.endswith(side)])
        return replace(self, segmentation=own, uncertain=least_certain([fused.outline]), shoulders={side: fused})


@dataclass(frozen=True, eq=False)
class _Located:
    series: Scan
    image: Volume
    sharpened: Volume
    candidate: Candidate


@one_blas_thread()
def find_in_mri(scan: Scan, options: Options, progress: Progress = silent) -> Resolved:
    """Predict the bones of each shoulder in view. Their shape is yet to be checked."""
    model, predict = load_model("mri", options.model), MriPredictor(choose_device(options.device))
    exam, grid, resolver = scan.exam, resolved_grid(scan), model.networks["resolver"]
    located, left_out = _locate(exam, options.side, model.networks["locator"], predict, portion(progress, 0, 0.3))
    sightings = []
    for number, own in enumerate(located):
        start, end = (0.3 + 0.6 * done / len(located) for done in (number, number + 1))
        step = portion(progress, start, end, "Resolving the scapula")
        bones = resolve(own.series, own.image, own.sharpened, own.candidate, resolver, predict, step)
        if all((bone.array > HALF).any() for bone in bones.values()):
            sightings.append(Sighting(own.series, own.sharpened, own.candidate, bones))
    if not sightings:
        raise NoShoulder(NO_SHOULDER)
    by_side = {side: [sighting for sighting in sightings if sighting.candidate.side == side] for side in SIDES}
    shoulders: dict[str, Fused] = {side: fuse(own, grid, resolver.limits) for side, own in by_side.items() if own}
    outlines = [fused.outline for fused in shoulders.values()]
    mask = segmentation_of(outlines, grid).stamped(
        origin="predicted", scan=scan.fingerprint, models={model.task: model.identity}
    )
    for side, fused in shoulders.items():
        used = [sighting.series.fingerprint for sighting in fused.sightings]
        mask = mask.stamped([name for name in mask.segments if name.endswith(side)], findings={SERIES: used})
    kept = {sighting.series for fused in shoulders.values() for sighting in fused.sightings}
    reasons = {series: left_out.get(series, "its scapula is unlike the others'") for series in exam}
    notes = [f"Left out {described(series)}: {why}." for series, why in reasons.items() if series not in kept]
    notes += filter(None, [predict.device.note])
    image = brightest({id(own.sightings[0].image): own.sightings[0].image for own in shoulders.values()}.values(), grid)
    return Resolved(mask, least_certain(outlines), notes, image=image, shoulders=shoulders, limits=resolver.limits)


def _locate(
    exam: Sequence[Scan], side: Side | None, network: Network, predict: MriPredictor, progress: Progress
) -> tuple[list[_Located], dict[Scan, str]]:
    """Each shoulder of each series, and why a series has none."""
    located, left_out = list[_Located](), dict[Scan, str]()
    is_bilateral = {series.side for series in exam} >= set(SIDES)
    for number, series in enumerate(exam):
        step = portion(progress, number / len(exam), (number + 1) / len(exam), "Finding the shoulder")
        image = interpolated(series)
        try:
            found = locate_in_mri(image, network, predict, step)
        except NoShoulder:
            left_out[series] = "no shoulder joint was recognised in it"
            continue
        # Where the headers state one side alone, the runner compares that with the result.
        if is_bilateral and series.side not in (None, *(candidate.side for candidate in found)):
            left_out[series] = f"its header says {series.side}, and it shows a {found[0].side} shoulder"
            continue
        sharpened = Volume(image.array.copy(), image.affine)
        located += [_Located(series, image, sharpened, candidate) for candidate in found]
    if not located:
        raise NoShoulder(NO_SHOULDER)
    rights, lefts = ([own for own in located if own.candidate.side == name] for name in SIDES)
    if side is None and rights and lefts and are_one_joint(rights[0].candidate, lefts[0].candidate):
        if len(rights) == len(lefts):
            raise RefusedInput("The series show a left and a right shoulder in one place; give the side or a series.")
        side = max(rights, lefts, key=len)[0].candidate.side
    if not (wanted := [own for own in located if side in (None, own.candidate.side)]):
        raise RefusedInput(f"The {side} shoulder is not in view; the scan shows the {located[0].candidate.side} one.")
    return wanted, left_out | {
        own.series: f"it shows a {own.candidate.side} shoulder" for own in located if own not in wanted
    }


def resolve_beside(
    scan: Scan, mask: Segmentation, model: Model, options: Options, progress: Progress = silent
) -> Volume:
    """The synthetic volume alone, guided by a mask."""
    predict, images = MriPredictor(choose_device(options.device)), dict[str, tuple[Volume, Volume]]()
    for side in SIDES:
        if options.side in (None, side) and f"scapula_{side}" in mask.segments:
            series = series_showing(scan, mask, side)[0]
            if series.fingerprint not in images:
                image = interpolated(series)
                images[series.fingerprint] = image, Volume(image.array.copy(), image.affine)
            resolve(
                series, *images[series.fingerprint], Drawn(mask, side), model.networks["resolver"], predict, progress
            )
    return brightest([sharpened for _, sharpened in images.values()] or [interpolated(scan)], resolved_grid(scan))


def segmentation_of(outlines: list[Outline], grid: Grid) -> Segmentation:
    """The outlines' voxels are those of `grid`."""
    segments = {}
    for name, probability in (item for outline in outlines for item in outline.bones.items()):
        segments[name] = Segment.cropped(probability.array > HALF, grid.box_around(probability.grid.corners()))
    return Segmentation(grid, {name: segment for name, segment in segments.items() if segment.mask.size})
