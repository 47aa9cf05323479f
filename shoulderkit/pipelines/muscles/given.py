"""The muscles of a user's mask, matched to their shoulders.

One label may hold both sides. A muscle belongs to the shoulder whose scapula lies within 5 cm of it. With none there,
its side comes from its name, from the other shoulder, or from `--side`. A mask is refused if it is off soft tissue,
holds a muscle under 1 ml, or names a side that the bones contradict.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.scan import Scan
from shoulderkit.imaging.segmentation import Segment, Segmentation
from shoulderkit.imaging.volume import common_part
from shoulderkit.pipelines.bones.checks import sparse_points
from shoulderkit.pipelines.bones.given import checked_bones, require_on_bone
from shoulderkit.pipelines.bones.locate import gap_between
from shoulderkit.pipelines.bones.plausibility import NoShoulder
from shoulderkit.pipelines.bones.predict import find_bones
from shoulderkit.pipelines.muscles.predict import MODEL, has_scapula, joined
from shoulderkit.pipelines.options import Options, model_for
from shoulderkit.pipelines.prediction import Prediction
from shoulderkit.pipelines.sides import groups_of, name_sides
from shoulderkit.progress import Progress, silent
from shoulderkit.structures import SIDES, STRUCTURES, Side, is_kind, split_name

_BESIDE_MM = 50.0  # from a muscle to its own scapula, even if only its far end was drawn
_APART_MM = 150.0  # between the middles of a left and a right muscle
_found: dict[tuple, Prediction] = {}  # of the last scan, so that an edit does not search it again
_Part = tuple[Side | None, Segment, np.ndarray]  # the side that the mask names, the voxels, and some of their places


def given_muscles(
    scan: Scan, mask: Segmentation, muscles: Sequence[str], options: Options, progress: Progress = silent
) -> Prediction:
    """Those of `muscles` that a mask holds, each named after the scapula beside it. It must hold at least one.

    Bones that the mask lacks are looked for. Its other muscles and its metal stay, if they name their side.
    """
    parts = {muscle: _parts_of(mask, muscle) for muscle in muscles}
    if not (clouds := [cloud for of_muscle in parts.values() for *_, cloud in of_muscle]):
        labels = " or ".join(str(STRUCTURES[muscle].label) for muscle in muscles)
        raise RefusedInput(
            f"The mask holds no {' or '.join(muscles)}: no voxel of a segment of that name, or of label {labels}."
        )
    bones = mask.only([name for name in mask.segments if is_kind(name, "bone")])
    known = Prediction(checked_bones(scan, bones, options.side) if has_scapula(bones) else bones)
    require_on_bone(scan, mask)
    if not all(_beside(known.segmentation, cloud) for cloud in clouds):
        options = model_for(MODEL, options)[1] if options.model else options
        known = joined(known, _search(scan, replace(options, side=None, case=None), progress))
    segments = dict(known.segmentation.segments)
    for muscle, of_muscle in parts.items():
        segments |= _by_side(muscle, of_muscle, known.segmentation, options.side)
    for name, segment in mask.segments.items():
        if (is_kind(name, "muscle") or is_kind(name, "implant")) and split_name(name)[1]:
            segments.setdefault(name, segment)
    return replace(known, segmentation=name_sides(Segmentation(mask.grid, segments), options.side, check=False))


def _parts_of(mask: Segmentation, muscle: str) -> list[_Part]:
    parts: list[tuple[Side | None, Segment]] = [
        (side, mask.segments[name]) for side in SIDES if (name := f"{muscle}_{side}") in mask.segments
    ]
    if muscle in mask.segments:
        parts += [(None, part) for part in groups_of(mask, muscle)]
    return [(side, part, sparse_points(Segmentation(mask.grid, {"": part}), "")) for side, part in parts]


def _by_side(muscle: str, parts: list[_Part], bones: Segmentation, asked: Side | None) -> dict[str, Segment]:
    segments: dict[str, Segment] = {}
    clouds = [cloud for *_, cloud in parts]
    for number, (named, part, cloud) in enumerate(parts):
        sides = _beside(bones, cloud)
        if len(sides) > 1:
            raise RefusedInput(f"One {muscle} of the mask reaches both shoulders; erase the part that is not its own.")
        if named and sides not in ([], [named]):
            raise RefusedInput(
                f"The {muscle} given as the {named} one lies on the {sides[0]} shoulder: "
                "the side is wrong, or the mask is mirrored."
            )
        side = named or (sides[0] if sides else _side_without_bones(number, clouds, bones, asked))
        if (earlier := segments.setdefault(f"{muscle}_{side}", part)) is not part:
            if any(other[0] for other in parts):
                raise RefusedInput(f"The mask holds the {side} {muscle} twice, with and without its side.")
            segments[f"{muscle}_{side}"] = _united(earlier, part)
        if sides and _is_medial(cloud, bones, side):
            name_sides(bones)  # refuses a scapula that is shaped like the other side's
    return segments


def _search(scan: Scan, options: Options, progress: Progress) -> Prediction:
    volume = scan.volume
    key = hashlib.sha256(volume.array[::4, ::4, ::4].tobytes()).digest(), volume.affine.tobytes(), options
    if (bones := _found.get(key)) is None:
        try:
            bones = find_bones(scan, options, progress)
        except NoShoulder:
            bones = Prediction(Segmentation(volume.grid, {}))
        _found.clear()
        _found[key] = bones
    return bones


def _beside(bones: Segmentation, points: np.ndarray) -> list[Side]:
    scapulae = {side: sparse_points(bones, f"scapula_{side}") for side in SIDES if f"scapula_{side}" in bones.segments}
    return [side for side, scapula in scapulae.items() if gap_between(points, scapula) < _BESIDE_MM]


def _is_medial(points: np.ndarray, bones: Segmentation, side: Side) -> bool:
    leftwards = points[:, 0].mean() - sparse_points(bones, f"scapula_{side}")[:, 0].mean()
    return bool(leftwards > 0) == (side == "right")


def _side_without_bones(number: int, clouds: list[np.ndarray], bones: Segmentation, side: Side | None) -> Side:
    """From the other shoulder, if the scan shows it; else from the user."""
    others = clouds + [sparse_points(bones, name) for name in bones.segments if name.startswith("scapula")]
    leftwards = max((clouds[number][:, 0].mean() - other[:, 0].mean() for other in others), key=abs)
    if abs(leftwards) > _APART_MM:
        return "left" if leftwards > 0 else "right"
    if side is None:
        raise RefusedInput("The mask names no side, and no scapula lies beside its muscle to tell it; give the side.")
    return side


def _united(first: Segment, second: Segment) -> Segment:
    box = tuple(slice(min(a.start, b.start), max(a.stop, b.stop)) for a, b in zip(first.box, second.box, strict=True))
    mask = np.zeros([part.stop - part.start for part in box], bool)
    for segment in (first, second):
        mask[common_part(box, segment.box)[0]] |= segment.mask
    return Segment(mask, box)


def release_memory() -> None:
    _found.clear()
