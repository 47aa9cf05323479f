"""The bones' numbers and flags."""

from shoulderkit.flags import FlagType
from shoulderkit.structures import BONES
from shoulderkit.vocabulary import Definition, Vocabulary

MEASUREMENTS = {
    f"{bone}_volume": Definition(
        f"{bone.capitalize()} volume", "ml", "of the outline, as far as the scan shows it", group="Volumes"
    )
    for bone in BONES
}

# The numbers and grades of any task that depend on the outline of each bone.
OF_JOINT = (
    "joint_space*",
    "subluxation_*",
    "glenoid_axis_index",
    "superior_migration",
    "acromiohumeral_interval",
    "coracohumeral_distance",
    "distance_to_dislocation",
    "track",
    "alignment",
    "walch_type",
)
OF_HUMERUS = (
    *("humerus_volume", "humeral_*", "osteophyte*", "neck_shaft_angle", "medial_offset", "posterior_offset"),
    *("groove_angle", "canal_width", "cortical_thickness", "hill_sachs_*", "head_density", "metaphysis_density"),
    *OF_JOINT,
)
OF_SCAPULA = (
    *("scapula_volume", "glenoid_*", "friedman_version", "rsa_angle", "vault_*", "erosion_depth", "premorbid_*"),
    *("critical_shoulder_angle", "posterior_acromial_*", "acromial_tilt"),
    *OF_JOINT,
)
_OF_BONE = {"humerus": OF_HUMERUS, "scapula": OF_SCAPULA}

NO_JOINT = FlagType("joint_not_in_view", "the joint is not in view", OF_JOINT)
CUT_OFF = {
    bone: FlagType(
        f"{bone}_cut_off",
        f"{bone} cut off by the edge of the scan",
        (f"{bone}_volume",),
        routine=bone != "scapula",
        partial=True,
    )
    for bone in BONES
}
IN_PIECES = {
    bone: FlagType(
        f"{bone}_in_pieces",
        f"the {bone} is in pieces: a fracture, or a fault in the mask",
        _OF_BONE.get(bone, (f"{bone}_volume",)),
        trigger="More pieces over 2 ml than the scan's edge explains. Fragments that touch are one piece.",
    )
    for bone in BONES
}
FRACTURE = {
    bone: FlagType(
        f"{bone}_fracture",
        f"the {bone} appears to be fractured; this finding is validated on simulated fractures only",
        IN_PIECES[bone].bears_on,
        trigger="The model finds a broken surface, on voxels of 3.1 mm or less. A fine crack may be missed.",
    )
    for bone in BONES
}
SLICES_MISSING = {
    bone: FlagType(f"{bone}_slices_missing", f"slices missing through the {bone}", IN_PIECES[bone].bears_on)
    for bone in BONES
}
METAL = FlagType(
    "metal_near_joint",
    "metal near the joint",
    trigger="An implant is a segment of its own, and its streaks spoil boundaries. A line or undiluted "
    "contrast against a bone can be as dense.",
)
METAL_ON_CLAVICLE = FlagType("metal_on_clavicle", "metal in or on the clavicle", ("clavicle_volume",))
DENSE_MATTER = FlagType(
    "dense_matter_at_joint",
    "contrast, calcium or loose bone lies at the joint: check the outlines there",
    (*OF_HUMERUS, *OF_SCAPULA),
    trigger="Over 0.3 ml above 250 HU lies within 9 mm of the head, and in no mask. It may be bone that the "
    "mask missed.",
)
FILLED_JOINT = FlagType(
    "joint_filled",
    "contrast, as in an arthrogram, or streaks fill the joint",
    DENSE_MATTER.bears_on,
    trigger="The same, over 4 ml. Some is taken for bone.",
)
COARSE_VOXELS = FlagType(
    "coarse_voxels",
    "voxels of {size:.1f} mm are too coarse for the thin blade",
    OF_SCAPULA,
    trigger="Over 3 mm, by the slices' true thickness. The blade may have holes.",
)

LATERALITY_CONFLICT = FlagType(
    "laterality_conflict", "the header says that the scan is of the {stated} shoulder: it is mislabelled, or mirrored"
)
FLAGS = (
    LATERALITY_CONFLICT,
    NO_JOINT,
    *CUT_OFF.values(),
    *IN_PIECES.values(),
    *FRACTURE.values(),
    *SLICES_MISSING.values(),
    METAL,
    METAL_ON_CLAVICLE,
    DENSE_MATTER,
    FILLED_JOINT,
    COARSE_VOXELS,
)
VOCABULARY = Vocabulary(MEASUREMENTS, flags=FLAGS)
