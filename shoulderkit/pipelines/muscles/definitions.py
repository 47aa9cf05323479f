"""The flags and the wording that every muscle's task uses."""

from typing import NamedTuple

from shoulderkit.anatomy import thresholds as limit
from shoulderkit.flags import EVERY_NUMBER, FlagType

Names = tuple[str, ...]
_OF_DENSITY = ("fat*", "*_fat*", "*lean_*", "*mean_density", "*_goutallier")
FAT_METHOD = "fat's share of the volume, from the mean density between that of lean and of fat"

CONTRAST = FlagType(
    "intravenous_contrast",
    "intravenous contrast: it raises the mean density, and the fatty infiltration is corrected only roughly",
    _OF_DENSITY,
    trigger=f"A vessel above {limit.VESSEL_HU:g} HU and {limit.LEAST_VESSEL_MM:g} mm long in either armpit, or "
    f"muscles that peak above {limit.ENHANCED_MUSCLE_HU:g} HU. Faint or late enhancement passes.",
)
CONTRAST_UNKNOWN = FlagType(
    "contrast_unknown",
    "contrast could not be looked for: that needs the bones of the joint, without metal",
    _OF_DENSITY,
)


class MuscleFlags(NamedTuple):
    cut_off: FlagType
    sliver: FlagType
    metal: FlagType
    streaks: FlagType
    slices_missing: FlagType


def muscle_flags(
    muscle: str, volumes: Names, densities: Names, streaked: Names, numbers: Names = EVERY_NUMBER
) -> MuscleFlags:
    """A cut bears on `volumes`, a sliver on `densities`, streaks on `streaked`, and all else on `numbers`."""
    return MuscleFlags(
        FlagType(
            f"{muscle}_cut_off",
            f"the {muscle} is cut off by the edge of the scan, so its volume is partial",
            volumes,
            partial=True,
            trigger="Over 1 cm² of its surface lies on a side of the image, or on an edge against air that runs "
            "straight for 5 cm. It then has no shape, ratio or comparison by whole volume.",
        ),
        FlagType(
            f"{muscle}_sliver",
            f"little of the {muscle} is in view, and its fat and density are those of that part alone",
            densities,
            partial=True,
            trigger=f"It is cut off, with under {limit.LEAST_PART_ML:g} ml of a deltoid left, or under half of where a "
            "cuff muscle usually lies. It then has no volume.",
        ),
        FlagType(
            f"metal_in_{muscle}",
            f"metal, or contrast as dense as metal, in or beside the {muscle}",
            numbers,
            trigger="Over 0.03 ml above 2900 HU lies within 15 mm of it.",
        ),
        FlagType(
            f"streaks_in_{muscle}",
            f"streaks, bone or gas inside the {muscle}: those slices are left out of its fatty infiltration",
            streaked,
            trigger=f"Over {limit.STREAKED:.0%} of it lies in slices of which {limit.STREAKED_SLICE:.0%} is outside "
            f"−190 to 170 HU after smoothing. Above {limit.MOST_STREAKED:.0%}, fat is absent. Weaker streaks pass.",
        ),
        FlagType(f"{muscle}_slices_missing", f"slices missing through the {muscle}", numbers),
    )
