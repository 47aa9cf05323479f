"""The flags and the wording that every muscle's task uses."""

from typing import NamedTuple

from shoulderkit.flags import EVERY_NUMBER, FlagType

Names = tuple[str, ...]
_OF_DENSITY = ("fat*", "*_fat*", "*lean_*", "*mean_density", "*_goutallier")
FAT_METHOD = "fat's share of the volume, from the mean density between that of lean and of fat"

CONTRAST = FlagType(
    "intravenous_contrast",
    "intravenous contrast: it raises the mean density, and the fatty infiltration is corrected only roughly",
    _OF_DENSITY,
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
        ),
        FlagType(
            f"{muscle}_sliver",
            f"little of the {muscle} is in view, and its fat and density are those of that part alone",
            densities,
            partial=True,
        ),
        FlagType(f"metal_in_{muscle}", f"metal, or contrast as dense as metal, in or beside the {muscle}", numbers),
        FlagType(
            f"streaks_in_{muscle}",
            f"streaks, bone or gas inside the {muscle}: those slices are left out of its fatty infiltration",
            streaked,
        ),
        FlagType(f"{muscle}_slices_missing", f"slices missing through the {muscle}", numbers),
    )
