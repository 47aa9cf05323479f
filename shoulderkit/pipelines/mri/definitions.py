"""The numbers that an MRI can support, and its flags."""

from dataclasses import replace

from shoulderkit.flags import FlagType
from shoulderkit.pipelines.bones import definitions as bones
from shoulderkit.pipelines.stage import definitions as stage
from shoulderkit.pipelines.stage.movable import HEAD, PLANE
from shoulderkit.vocabulary import Definition, Vocabulary

BONE_LOSS = ("glenoid_bone_loss", "glenoid_bone_loss_linear")
OF_JOINT = (
    "glenoid_width",
    "glenoid_height",
    *BONE_LOSS,
    "glenoid_version",
    "glenoid_inclination",
    "humeral_head_radius",
)
LANDMARKS = {name: stage.LANDMARKS[name] for name in (*PLANE, "acromion_lateral", *HEAD)}
# Experimental numbers are not set beside healthy values.
MEASUREMENTS = {
    "scapula_volume": bones.MEASUREMENTS["scapula_volume"],
    **{name: replace(stage.MEASUREMENTS[name], normal="", normal_range=None) for name in OF_JOINT},
}
_AGAINST_CT = {
    "ct_distance": Definition("Mean distance to the CT", "mm", "point to surface, both ways, after rigid alignment"),
    "distance_to_ct": Definition("From MRI to CT", "mm", "mean over the MRI's surface"),
    "distance_from_ct": Definition("From CT to MRI", "mm", "mean over the CT's surface, where the MRI shows it"),
    "ct_distance_95": Definition("95th percentile", "mm", "of those distances, in the worse direction"),
    "glenoid_width_against_ct": Definition("Width against the CT", "mm", "MRI minus CT"),
    "glenoid_height_against_ct": Definition("Height against the CT", "mm", "MRI minus CT"),
    "glenoid_bone_loss_against_ct": Definition("Bone loss against the CT", "points", "MRI minus CT"),
    "glenoid_version_against_ct": Definition("Version against the CT", "deg", "MRI minus CT"),
}
AGAINST_CT = {name: replace(definition, group="Against the CT") for name, definition in _AGAINST_CT.items()}

_BETWEEN_SERIES = {
    "series_distance": Definition("Series to fused surface", "mm", "mean distance of the series that differs most"),
    "glenoid_width_range": Definition("Range of the width", "mm", "between the outlines of the single series"),
    "glenoid_bone_loss_range": Definition("Range of the bone loss", "points", "between those outlines"),
}
BETWEEN_SERIES = {name: replace(definition, group="Between the series") for name, definition in _BETWEEN_SERIES.items()}

_OF_RIM = ("glenoid_*",)

EXPERIMENTAL = FlagType(
    "mri_experimental", "experimental: the accuracy of these numbers has been measured on simulated MRI only"
)
SHIPPED_ERRORS = FlagType(
    "mri_model_errors",
    "check the rim: no patient has validated this, and in simulation width was up to 6 mm off, bone loss 6 points off",
    _OF_RIM,
)
METAL = FlagType(
    "metal_at_glenoid",
    "metal blanks out part of the glenoid",
    _OF_RIM,
    trigger="A void over 8 mm across, with signal piled up beside it. The glenoid then has no numbers.",
)
VOID = FlagType(
    "signal_void",
    "metal or gas may lie at the glenoid, where there is a spot without signal: check the rim",
    _OF_RIM,
    trigger="A void over 4 mm across with piled-up signal, or a large one without. Bone loss is withheld.",
)
INDISTINCT = FlagType(
    "rim_indistinct",
    "the glenoid's rim is indistinct, and its width may be 6 mm off: check it",
    _OF_RIM,
    trigger="The widths at the network's 25% and 75% contours differ by over 3.5 mm. Bone loss is withheld.",
)
NOISY = FlagType(
    "rim_noisy",
    "the glenoid's rim lies in heavy noise, and its width may be 5 mm off: check it",
    _OF_RIM,
    trigger="Over 18% of the tissue's signal, in a square millimetre. Bone loss is withheld.",
)
DEFECT = FlagType(
    "bone_loss_uncertain",
    "the glenoid's bone loss is often over 5 points off where there is any: check the rim, or measure it on a CT",
    BONE_LOSS,
    trigger="Any bone loss over 2%.",
)
UNLIKE_CT = FlagType(
    "unlike_ct",
    "the scapula differs widely from the CT's: check the mask, and that both are of one person",
    trigger="A mean distance over 2 mm.",
)

FLAGS = (
    bones.LATERALITY_CONFLICT,
    EXPERIMENTAL,
    SHIPPED_ERRORS,
    METAL,
    VOID,
    INDISTINCT,
    NOISY,
    DEFECT,
    UNLIKE_CT,
    bones.NO_JOINT,
    bones.CUT_OFF["scapula"],
    *(table[bone] for table in (bones.IN_PIECES, bones.SLICES_MISSING) for bone in ("humerus", "scapula")),
    stage.UNUSUAL_GLENOID,
    stage.UNEVEN_GLENOID,
    stage.BICONCAVE,
    stage.PLANE_AGAINST_SPHERE,
    stage.PLANE_ESTIMATED,
    stage.NO_ROUND_HEAD,
    stage.HEAD_NOT_ROUND,
    stage.DISLOCATED,
)
_DECIDING = ("glenoid_version", "glenoid_inclination", "glenoid_bone_loss", "glenoid_width", "ct_distance")
VOCABULARY = Vocabulary(
    MEASUREMENTS | BETWEEN_SERIES | AGAINST_CT, landmarks=LANDMARKS, flags=FLAGS, deciding=_DECIDING
)
