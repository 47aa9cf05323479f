"""The deltoid's numbers and flags."""

from shoulderkit.anatomy import thresholds as limit
from shoulderkit.pipelines.bones.definitions import LATERALITY_CONFLICT, METAL
from shoulderkit.pipelines.muscles.definitions import CONTRAST, CONTRAST_UNKNOWN, FAT_METHOD, muscle_flags
from shoulderkit.pipelines.papers import PAPERS
from shoulderkit.vocabulary import Definition, Vocabulary

_SIZE, _FAT, _PARTS, _SIDES, _SHAPE = "Size", "Fat and density", "Parts", "Against the other side", "Shape"
_BORDERS = {
    "clavicular": "in front of a plane from the acromioclavicular joint to the insertion",
    "acromial": "between the clavicular and the spinal part",
    "spinal": "behind a plane from the acromial angle to the insertion",
}
PARTS = tuple(_BORDERS)
_OF_PARTS = {
    f"deltoid_{part}_{kind}": Definition(f"{part.capitalize()} {label}", unit, border, group=_PARTS)
    for kind, label, unit in (("volume", "volume", "ml"), ("fatty_infiltration", "fat", "%"))
    for part, border in _BORDERS.items()
}
PART_NUMBERS = tuple(_OF_PARTS)

MUSCLE = {
    "deltoid_volume": Definition("Deltoid volume", "ml", "all voxels of the outline, fat included", group=_SIZE),
    "lean_volume": Definition("Lean volume", "ml", "the volume without its fatty infiltration", group=_SIZE),
    "deltoid_scapula_ratio": Definition(
        "Deltoid ÷ scapula",
        "",
        "of their volumes; it allows for body size",
        group=_SIZE,
        detail="It needs both whole, on voxels of 3 mm or less.",
    ),
    "normalized_volume": Definition(
        "Normalised volume", "", "over the mean for this sex and age in your own table", group=_SIZE
    ),
    "volume_percentile": Definition(
        "Volume percentile",
        "%",
        "among this sex and age in your own table",
        group=_SIZE,
        detail="It assumes a normal distribution, with Student's t for a small table.",
    ),
    "fatty_infiltration": Definition("Fatty infiltration", "%", FAT_METHOD, group=_FAT),
    "fat_voxel_share": Definition(
        "Fat voxel share",
        "%",
        "voxels from {} to {} HU, as in the paper; noise raises it and fine streaks escape it".format(
            *limit.FAT_VOXEL_HU
        ),
        group=_FAT,
    ),
    "mean_density": Definition("Mean density", "HU", "over the whole outline, not denoised", group=_FAT),
    "lean_density": Definition(
        "Density taken as lean", "HU", f"{limit.LEAN_HU:g} HU, unless the scan shows muscle to be denser", group=_FAT
    ),
    "noise": Definition(
        "Noise",
        "HU",
        "SD of single voxels in even soft tissue in and beside the muscle",
        group=_FAT,
        detail="From slice-to-slice differences; fine marbling throughout raises it.",
    ),
    **_OF_PARTS,
    "volume_against_other_side": Definition(
        "Volume against the other side",
        "%",
        "above 0, this side is larger",
        group=_SIDES,
        directions=("smaller", "larger"),
        compares_sides=True,
        detail="Both must be whole.",
    ),
    "fat_against_other_side": Definition(
        "Fat against the other side",
        "points",
        "above 0, this side is fattier",
        group=_SIDES,
        directions=("leaner", "fattier"),
        compares_sides=True,
    ),
    "sphericity": Definition("Sphericity", "", "IBSI, on 1 mm voxels; smaller is less round", group=_SHAPE),
    "elongation": Definition("Elongation", "", "IBSI: middle axis over longest; smaller is longer", group=_SHAPE),
    "flatness": Definition("Flatness", "", "IBSI: shortest axis over longest; smaller is flatter", group=_SHAPE),
}

_OF_DENSITY = ("fat*", "deltoid_*_fat*", "lean_*", "mean_density")
MUSCLE_FLAGS = muscle_flags(
    "deltoid",
    volumes=("deltoid_*volume", "lean_volume"),
    densities=_OF_DENSITY,
    streaked=(*_OF_DENSITY, "noise"),
)
CUT_OFF, SLIVER, METAL_IN_MUSCLE, STREAKS, SLICES_MISSING = MUSCLE_FLAGS
FLAGS = (LATERALITY_CONFLICT, *MUSCLE_FLAGS, METAL, CONTRAST, CONTRAST_UNKNOWN)
_DECIDING = ("deltoid_volume", "fatty_infiltration", "lean_volume", "deltoid_scapula_ratio")
VOCABULARY = Vocabulary(MUSCLE, flags=FLAGS, deciding=_DECIDING, sources=PAPERS["deltoid"])
