"""Choosing the series to read.

Scouts, reports and other modalities are passed over. Of the CT series in one study, these stay:

1. those that cover at least 75% of the largest volume, where a reformat counts half. If their slices are over 1.5 mm,
   thinner series that are described as a shoulder's take their place, unless there is one for each shoulder;
2. of those, the thinnest slices, to within 15%;
3. of those, a smooth kernel before a sharp one.

Of MRI series, these decide in turn: not a localiser, a diffusion image, a map or a projection, and within the limits;
not described as ABER; not a reformat; axial, or with slices of 1.3 mm or less; the thinnest slices; the smallest
pixels. The other series that pass the first three tests, and are not Dixon's fat images, make an exam with the best.
"""

import re
from collections.abc import Callable, Hashable, Sequence

import numpy as np

from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.dicom.series import MIN_SLICES, Series
from shoulderkit.imaging.dicom.stack import count_askew, largest_stack
from shoulderkit.imaging.limits import MRI_PIXEL_MM, MRI_SERIES, MRI_SLAB_MM, MRI_STEP_MM

_NAMES = {"CT": "a CT", "MR": "an MRI", "PT": "a PET scan", "US": "an ultrasound scan"}
_NAMES |= dict.fromkeys(["CR", "DX", "RF", "XA", "RG"], "a radiograph")
_SIMILAR_COVERAGE = 0.75
_SIMILAR_THICKNESS = 1.15
# GE and Philips name their sharp kernels, Siemens numbers them from 50, and Canon FC30 to 39, 50 to 59 and 80 to 89.
_SHARP_KERNEL = re.compile(r"BONE|LUNG|EDGE|SHARP|^Y|^[DL]$|^FC[358]\d|^(?!FC)[A-Z]{1,2}[5-9]\d", re.IGNORECASE)
_NOT_ANATOMY = re.compile(
    r"\b(loc|locali[sz]er|scout|survey|cal(ibration)?|dwi|adc|diffusion|trace|mip|map|sub"
    r"|(?<!in[ -])(?<!of[ -])(?<!opp[ -])phase"
    r"|(fat|water) ?frac\w*|(pd)?ff|wf|r2 ?s(tar)?|t[12] ?(s|star)? ?map)\b|\bR2\*|\\([PRI]|R2|T2 STAR)(\\|$)",
    re.IGNORECASE,
)
# Dixon's images, by a value of the image type or by how Siemens and GE end or start the description.
_FAT_ONLY = re.compile(r"\\(F|FAT)(\\|$)|\bdixon\b.* F\b|^FAT:", re.IGNORECASE)
_OPPOSED = re.compile(r"\\OP\b|\b(OPP|(OPP|OUT|OUT OF)[ -]?PHASE)\b", re.IGNORECASE)
_WATER = re.compile(r"\b(W|WATER)\b", re.IGNORECASE)
_SHOULDER = re.compile(
    r"shoulder|shldr|scapul|schulter|[eé]paule|hombro|ombro|spalla|schouder|skulder|肩", re.IGNORECASE
)
_ELSEWHERE = re.compile(r"chest|thora|t[oó]ra|lung|spine|neck|cervi|trauma|body", re.IGNORECASE)
_THIN_MM, _JOINT_MM, _JOINT_LITRES, _APART_MM = 1.55, 80.0, 1.0, 100.0
_ARM_RAISED = re.compile(r"\baber\b", re.IGNORECASE)
_REFORMATTED = re.compile(r"REFORMAT|\bMPR\b")
_ISOTROPIC_MM = 1.3
_LISTED = 6
NOT_PARALLEL = "The slices of the series are not parallel; export a reconstruction in one plane."


def choose_series(
    listed: Sequence[Series], modality: str = "CT", number: int | None = None
) -> tuple[Series, str | None]:
    """The series to read and, if there were several, why. Never guesses between patients or studies."""
    if not listed:
        raise RefusedInput(
            "No readable DICOM image was found; give a zip archive, or a NIfTI, NRRD or MHA file, itself."
        )
    require_one_patient(listed)
    asked = [series for series in listed if number in (None, series.number)]
    if not asked:
        raise RefusedInput(f"There is no series {number}, only {listing(listed)}.")
    usable = [series for series in asked if series.modality == modality and series.stack]
    if not usable:
        raise RefusedInput(unusable(asked, modality))
    _require_one(usable, "study", lambda series: series.study_uid, "give the folder of one, or a series number")
    if len(usable) == 1:
        return usable[0], None
    if number is not None and not all(series.part and series.uid == usable[0].uid for series in usable):
        raise RefusedInput(f"{len(usable)} series have the number {number}; give one file of the series you mean.")
    if modality == "MR":
        return _best_mri(usable)
    widest = max(map(_coverage, usable))
    wide = [series for series in usable if _coverage(series) >= _SIMILAR_COVERAGE * widest]
    targeted = _of_one_shoulder(usable, min(map(_thickness, wide)))
    wide = targeted or wide
    thinnest = min(map(_thickness, wide))
    thin = [series for series in wide if _thickness(series) <= _SIMILAR_THICKNESS * thinnest]
    smooth = [series for series in thin if not _SHARP_KERNEL.search(series.kernel)] or thin
    best = max(smooth, key=_preference)  # of equals, the first
    if targeted and len(wide) == 1:
        reason = "it shows the shoulder in thin slices"
    elif targeted:
        reason = "it is the best of those that show the shoulder in thin slices"
    elif len(wide) == 1:
        reason = "it covers the most"
    elif len(thin) == 1:
        reason = "it has the thinnest slices of those that cover the most"
    elif len(smooth) < len(thin):
        reason = "it has a smooth kernel, and none covers much more or has thinner slices"
    else:
        reason = "none covers much more or has thinner slices"
    return best, _chose(best, usable, reason)


def _of_one_shoulder(usable: Sequence[Series], rival_thickness: float) -> list[Series]:
    """Thin series of a shoulder alone, where those that cover more are too thick for its joint.

    None if they lie apart, since either would lose the other shoulder.
    """

    def is_targeted(series: Series) -> bool:
        assert series.stack
        words = f"{series.study_description} {series.description}"
        named = _SHOULDER.search(series.description) or (_SHOULDER.search(words) and not _ELSEWHERE.search(words))
        whole = np.ptp(series.stack.levels) >= _JOINT_MM and _coverage(series) >= _JOINT_LITRES
        return bool(named and whole and series.stack.thickness <= _THIN_MM < rival_thickness)

    targeted = list(filter(is_targeted, usable))
    centres = [series.stack.grid.corners().mean(axis=0) for series in targeted if series.stack]
    if not targeted or np.ptp(centres, axis=0)[0] > _APART_MM:
        return []
    return [series for series in targeted if _coverage(series) >= _SIMILAR_COVERAGE * max(map(_coverage, targeted))]


def exam_with(best: Series, listed: Sequence[Series]) -> list[Series]:
    """`best` and the other MRI series of its study that are worth fusing with it, the best first."""
    same = (best.modality, best.patient, best.study_uid)
    rest = [s for s in listed if s is not best and s.stack and (s.modality, s.patient, s.study_uid) == same]
    rest, exam = [series for series in rest if all(test(series) for test in _ORIGINAL_ANATOMY.values())], [best]
    while rest and len(exam) < MRI_SERIES:
        exam.append(_best_mri(rest)[0])
        rest.remove(exam[-1])
    return exam


def _is_anatomical(series: Series) -> bool:
    assert series.stack
    first, stack = series.stack.frames[0], series.stack
    fine = stack.thickness <= MRI_STEP_MM and max(first.spacing) <= MRI_PIXEL_MM
    return fine and np.ptp(stack.levels) + stack.step >= MRI_SLAB_MM and not _says(series, _NOT_ANATOMY)


_ORIGINAL_ANATOMY: dict[str, Callable[[Series], bool]] = {
    "the others are localisers, maps or too coarse": _is_anatomical,
    "the others are Dixon's fat or opposed-phase images": lambda series: (
        not _says(series, _FAT_ONLY) and not _says(series, _OPPOSED)
    ),
    "it is the one with the arm down": lambda series: not _says(series, _ARM_RAISED),
    "it is the one that was not reformatted": lambda series: not _says(series, _REFORMATTED),
}


def _best_mri(usable: Sequence[Series]) -> tuple[Series, str]:
    """Axial slices cross the glenoid's front and back rims, which its width and rim loss depend on."""

    def axial(series: Series) -> bool:
        assert series.stack
        return bool(abs(series.stack.normal[2]) > 0.8 or series.stack.thickness <= _ISOTROPIC_MM)

    def sharpness(series: Series) -> float:
        assert series.stack
        return -max(series.stack.frames[0].spacing)

    chosen, reason = list(usable), "none has thinner slices or smaller pixels"
    tests: dict[str, Callable[[Series], bool]] = {
        **_ORIGINAL_ANATOMY,
        "it has axial slices or cubic voxels": axial,
        "it has the thinnest slices of the best plane": lambda series: (
            _thickness(series) <= _SIMILAR_THICKNESS * min(map(_thickness, chosen))
        ),
    }
    for why, test in tests.items():
        if 0 < len(passed := list(filter(test, chosen))) < len(chosen):
            chosen, reason = passed, why if len(passed) == 1 else reason
    best = max(chosen, key=lambda series: (sharpness(series), _says(series, _WATER)))
    return best, _chose(best, usable, reason)


def _chose(best: Series, usable: Sequence[Series], reason: str) -> str:
    return f"Chose {best.summary} over {listing([series for series in usable if series is not best])}: {reason}."


def _says(series: Series, words: re.Pattern[str]) -> bool:
    return bool(words.search(f"{series.description} {series.frames[0].image_type}".replace("_", " ")))


def unusable(listed: Sequence[Series], modality: str) -> str:
    """Why none of these gives a volume of that modality."""
    wanted = _NAMES.get(modality, modality)
    same = [series for series in listed if series.modality == modality]
    if not same:
        kinds = " and ".join(
            sorted({_NAMES.get(series.modality, f"of modality {series.modality}") for series in listed})
        )
        return f"The input is {kinds}, not {wanted}."
    if not any(frame.position and frame.orientation for series in same for frame in series.frames):
        return "The images do not record their position and orientation; export the original series."
    if any(series.frames[0].encoding.count >= MIN_SLICES > len(series.frames) for series in same):
        return "The multi-frame file records the position of its first slice only; export one file for each slice."
    for series in same:
        if (stack := largest_stack(series.frames)) and count_askew(series.frames, stack) >= MIN_SLICES:
            return NOT_PARALLEL
    return f"The input is not a 3D scan: there are fewer than {MIN_SLICES} parallel slices in {listing(same)}."


def _coverage(series: Series) -> float:
    assert series.stack
    kind = series.stack.frames[0].image_type
    if re.search(r"\bMIP\b|MINIP|MAXIMUM", kind):
        return series.stack.litres / 100
    # A reformat's field is partly blank, and it holds nothing that its source does not.
    # Not every scanner says so in the image type, but no gantry tilts beyond 30°.
    axial = abs(series.stack.normal[2])
    return series.stack.litres / (2 if axial < (0.99 if re.search("REFORMAT|MPR", kind) else 0.85) else 1)


def _preference(series: Series) -> tuple[float, float]:
    """Of equally thick slices, those that overlap are sampled more finely."""
    assert series.stack
    return round(series.stack.thickness / series.stack.step, 1), round(_coverage(series), 6)


def _thickness(series: Series) -> float:
    assert series.stack
    return series.stack.thickness


def require_one_patient(listed: Sequence[Series]) -> None:
    _require_one(listed, "patient", lambda series: series.patient, "give the folder of one of them")


def require_one_person(chosen: Sequence[Series]) -> None:
    """Of series that are to share a report. An anonymiser may give everyone the same name and ID."""
    births = {re.sub(r"\D", "", series.birth_date).lstrip("0") for series in chosen} - {""}
    if len(births) > 1 or {"F", "M"} <= {series.sex for series in chosen}:
        raise RefusedInput(
            f"The birth date or the sex differs among {listing(chosen)}, so they may be several patients'; "
            "give the folder or one file of each."
        )


def _require_one(listed: Sequence[Series], kind: str, key: Callable[[Series], Hashable], remedy: str) -> None:
    groups = [[series for series in listed if key(series) == value] for value in dict.fromkeys(map(key, listed))]
    if len(groups) > 1:
        # Numbered, not named: messages end up in logs and tables.
        groups_listed = "; ".join(f"{kind} {n} with {listing(group)}" for n, group in enumerate(groups[:_LISTED], 1))
        plural = "studies" if kind == "study" else f"{kind}s"
        raise RefusedInput(f"The folder holds {len(groups)} {plural}, so {remedy}: {groups_listed}.")


def listing(listed: Sequence[Series]) -> str:
    more = f" and {len(listed) - _LISTED} more" if len(listed) > _LISTED else ""
    return ", ".join(series.summary for series in listed[:_LISTED]) + more
