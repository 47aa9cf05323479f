"""The cuff's numbers, grades and flags."""

import math
from dataclasses import replace

from shoulderkit.anatomy import thresholds as limit
from shoulderkit.flags import FlagType
from shoulderkit.pipelines.bones.definitions import LATERALITY_CONFLICT, METAL
from shoulderkit.pipelines.muscles.definitions import CONTRAST, CONTRAST_UNKNOWN, FAT_METHOD, MuscleFlags, muscle_flags
from shoulderkit.structures import CUFF
from shoulderkit.vocabulary import Definition, Vocabulary

GOUTALLIER = ("0-2", "3-4")
_Y_VIEW, _BALANCE, _SIDES, _COHORT = "Y view", "Balance", "Against the other side", "Against your cohort"
_WHOLE_OR_LATERAL = "of the whole muscle or, if that is cut off, of its lateral volume"

# Each muscle has all of these. `{}` stands for its name.
_OF_MUSCLE = {
    "volume": Definition("{} volume", "ml", "all voxels of the outline, fat included", group="{}"),
    "lean_volume": Definition("{} lean volume", "ml", "the volume without its fatty infiltration", group="{}"),
    "lateral_volume": Definition(
        "{} lateral volume",
        "ml",
        f"all of it that lies lateral to {limit.LATERAL_SHARE:.0%} of the way from the glenoid to the trigonum spinae; "
        "that is judged from the lateral scapula, so it compares between scans that cut the blade",
        group="{}",
    ),
    "fatty_infiltration": Definition("{} fat", "%", FAT_METHOD, group="{}"),
    "mean_density": Definition("{} density", "HU", "the mean over the whole outline, not denoised", group="{}"),
    "scapula_ratio": Definition(
        "{} ÷ scapula",
        "",
        "of their volumes; it allows for body size",
        group="{}",
        detail="It needs both whole, on voxels of 3 mm or less.",
    ),
    "lean_scapula_ratio": Definition("{} lean ÷ scapula", "", "the lean volume over the scapula's", group="{}"),
    "area": Definition(
        "{} area", "cm²", "on the Y view, the most lateral section in which spine and body join", group=_Y_VIEW
    ),
    "y_view_fat": Definition(
        "{} fat on the Y view",
        "%",
        f"fatty infiltration within {limit.Y_VIEW_SLAB_MM / 2:g} mm of the Y view",
        band_limits=(limit.GOUTALLIER_FAT,),
        group=_Y_VIEW,
    ),
    "volume_against_other_side": Definition(
        "{} volume",
        "%",
        f"the difference {_WHOLE_OR_LATERAL}",
        group=_SIDES,
        directions=("smaller", "larger"),
        compares_sides=True,
    ),
    "fat_against_other_side": Definition(
        "{} fat",
        "points",
        "this side's fatty infiltration less the other's",
        group=_SIDES,
        directions=("leaner", "fattier"),
        compares_sides=True,
    ),
    "normalized_volume": Definition(
        "{} normalised volume", "", f"over the mean in your own table, {_WHOLE_OR_LATERAL}", group=_COHORT
    ),
    "volume_percentile": Definition("{} percentile", "%", "among this sex and age in your own table", group=_COHORT),
}
_GOUTALLIER = Definition(
    "{} Goutallier",
    "",
    f"An estimate: 3-4 from {limit.GOUTALLIER_FAT:g}% fat on the Y view. Readers' grades follow measured fat only "
    "loosely, so look at the picture, and set your own.",
    group=_Y_VIEW,
    detail="It was never compared with readers' grades.",
)
_OF_CUFF = {
    "occupation_ratio": Definition(
        "Occupation ratio",
        "",
        "the supraspinatus's area over that of its fossa, closed by the tangent; retraction lowers it as wasting does",
        "0.70, and 0.44 with tears (Thomazeau 1996), in a fossa that may be larger than ours",
        group=_Y_VIEW,
        normal_range=(0.6, math.inf),
        detail="A muscle that bulges above the tangent can exceed 1.",
    ),
    "fossa_area": Definition("Fossa area", "cm²", "between the bone and the tangent", group=_Y_VIEW),
    "tangent_height": Definition(
        "Supraspinatus to tangent",
        "mm",
        "from the tangent to the muscle's top",
        band_limits=(0,),
        group=_Y_VIEW,
        directions=("below", "above"),
    ),
    "cuff_balance": Definition(
        "Balance, back ÷ front",
        "",
        "the volume of infraspinatus and teres minor over the subscapularis's",
        group=_BALANCE,
    ),
    "cuff_lateral_balance": Definition(
        "Lateral balance", "", "the infraspinatus's lateral volume over the subscapularis's", group=_BALANCE
    ),
}
_TANGENT_SIGN = Definition(
    "Tangent sign",
    "",
    "Positive if the supraspinatus stays below the line that joins the tops of coracoid and spine (Zanetti 1998).",
    group=_Y_VIEW,
)


def _for(muscle: str, definition: Definition) -> Definition:
    label = definition.label.format(muscle.capitalize())
    if definition.compares_sides:
        label += " against the other side"
    group = "Infraspinatus with teres minor" if muscle == "infraspinatus" else muscle.capitalize()
    return replace(definition, label=label, group=definition.group.format(group))


def _flags(muscle: str) -> MuscleFlags:
    def named(*kinds: str) -> tuple[str, ...]:
        return tuple(f"{muscle}_{kind}" for kind in kinds)

    shared = ("occupation_ratio", "tangent_*") if muscle == "supraspinatus" else ("cuff_*balance",)
    return muscle_flags(
        muscle,
        volumes=named("volume", "lean_volume"),
        densities=named("fatty_infiltration", "mean_density"),
        streaked=named("fat*", "lean_*", "mean_density", "y_view_fat", "goutallier"),
        numbers=(*named("*"), *shared),
    )


_EACH = {f"{muscle}_{kind}": _for(muscle, entry) for kind, entry in _OF_MUSCLE.items() for muscle in CUFF}
_GROUPS = list(dict.fromkeys([_Y_VIEW, _BALANCE, *(definition.group for definition in _EACH.values())]))
NUMBERS = dict(sorted((_OF_CUFF | _EACH).items(), key=lambda entry: _GROUPS.index(entry[1].group)))
GRADES = {"tangent_sign": _TANGENT_SIGN} | {f"{muscle}_goutallier": _for(muscle, _GOUTALLIER) for muscle in CUFF}

MUSCLE_FLAGS = {muscle: _flags(muscle) for muscle in CUFF}
TANGENT_BORDERLINE = FlagType(
    "tangent_borderline",
    "the supraspinatus ends too near the tangent for the outline to decide the sign; look at the Y view",
    ("tangent_sign",),
    trigger=f"Within {limit.TANGENT_MARGIN_MM:g} mm, or half a slice.",
)
FLAGS = (
    LATERALITY_CONFLICT,
    *(flag for flags in MUSCLE_FLAGS.values() for flag in flags),
    TANGENT_BORDERLINE,
    METAL,
    CONTRAST,
    CONTRAST_UNKNOWN,
)
_DECIDING = (
    "tangent_sign",
    "occupation_ratio",
    *(f"{muscle}_{kind}" for muscle in CUFF for kind in ("goutallier", "fatty_infiltration")),
)
VOCABULARY = Vocabulary(NUMBERS, GRADES, flags=FLAGS, deciding=_DECIDING)
