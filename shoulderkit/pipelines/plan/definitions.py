"""A plan's numbers, grades and flags. Where a result holds both kinds, each name starts with its kind."""

from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cache

from shoulderkit.flags import FlagType
from shoulderkit.pipelines.cuff.definitions import VOCABULARY as CUFF
from shoulderkit.pipelines.plan.parts import IMPLANTS, PEG_NAMES, SCREW_NAMES
from shoulderkit.pipelines.plan.rules import RULES
from shoulderkit.pipelines.stage.definitions import VOCABULARY as STAGE
from shoulderkit.vocabulary import Definition, Vocabulary

_VERSION, _INCLINATION = ("retroversion", "anteversion"), ("inferior", "superior")
_SIDEWAYS = ("medial", "lateral")


def _grouped(group: str, **definitions: Definition) -> dict[str, Definition]:
    return {name: replace(definition, group=group) for name, definition in definitions.items()}


def _motion(label: str, method: str) -> Definition:
    return Definition(label, "deg", f"{method}, to the first contact")


GLENOID_NUMBERS = _grouped(
    "Glenoid component",
    implant_version=Definition("Implant version", "deg", "its axis to the scapular plane", directions=_VERSION),
    implant_inclination=Definition(
        "Implant inclination", "deg", "its axis to the scapular axis", directions=_INCLINATION
    ),
    implant_rsa_angle=Definition(
        "Baseplate RSA angle", "deg", "its axis to the supraspinatus fossa's floor", directions=_INCLINATION
    ),
    seating=Definition("Seating", "%", "of the back surface, within 0.5 mm of reamed bone"),
    reamed_volume=Definition("Reamed bone", "ml", "lateral to the back surface, within its outline"),
    reaming_depth=Definition("Reaming depth", "mm", "the greatest"),
    inferior_rim_offset=Definition(
        "Baseplate to inferior rim", "mm", "its lower edge from the rim's lowest point", directions=("low", "high")
    ),
    inferior_overhang=Definition("Inferior overhang", "mm", "of the glenosphere below the rim"),
) | _grouped(
    "Guide wire",
    guide_wire_anterior=Definition(
        "Entry, front to back", "mm", "from the glenoid's centre", directions=("posterior", "anterior")
    ),
    guide_wire_superior=Definition("Entry, height", "mm", "from the glenoid's centre", directions=_INCLINATION),
    guide_wire_length=Definition("Guide wire in bone", "mm", "from the unreamed face to the far cortex"),
)
FIXATION_NUMBERS = _grouped(
    "Pegs and screws",
    notch_distance=Definition(
        "Screw exit to notch", "mm", "least, to where a mean scapula has the suprascapular and spinoglenoid notches"
    ),
    **{
        f"{peg}_{name}": Definition(f"{peg.capitalize()} fixation, {label}", unit, method)
        for peg in (*PEG_NAMES, *SCREW_NAMES)
        for name, label, unit, method in (
            ("length", "in bone", "mm", "along the axis of the peg, post or screw"),
            ("perforation", "outside bone", "%", "of its surface"),
            ("density", "density", "HU", "mean along that axis, uncalibrated"),
        )
    },
)
HUMERAL_NUMBERS = _grouped(
    "Humeral component",
    cut_inclination=Definition("Neck-shaft angle of the cut", "deg", "its normal to the shaft"),
    cut_retroversion=Definition("Version of the cut", "deg", "to the epicondylar axis", directions=_VERSION[::-1]),
    resected_height=Definition("Resected head", "mm", "its thickness, square to the cut"),
    head_overhang=Definition("Head overhang", "mm", "greatest, beyond the cut"),
    head_center_shift=Definition("Head centre shift", "mm", "from the centre of the native head's sphere"),
    head_eccentricity=Definition("Head eccentricity", "mm", "from the stem's taper, within the cut"),
    radial_mismatch=Definition("Radial mismatch", "mm", "glenoid's radius less the head's"),
    stem_filling_outer=Definition("Stem over shaft", "%", "its diameter over the outer cortex's"),
    stem_filling_inner=Definition("Stem over canal", "%", "its diameter over the inner cortex's"),
)
OFFSET_NUMBERS = _grouped(
    "Against the joint before surgery",
    lateralization=Definition(
        "Lateralisation", "mm", "of the greater tuberosity, with the arm neutral", directions=_SIDEWAYS
    ),
    glenoid_lateralization=Definition(
        "Glenoid lateralisation",
        "mm",
        "from the glenoid's centre to the glenosphere's, or to the new face",
        directions=_SIDEWAYS,
    ),
    humeral_lateralization=Definition(
        "Humeral lateralisation", "mm", "the rest of the tuberosity's", directions=_SIDEWAYS
    ),
    distalization=Definition(
        "Distalisation", "mm", "of the greater tuberosity, with the arm neutral", directions=("proximal", "distal")
    ),
    center_of_rotation_shift=Definition("Centre of rotation", "mm", "along the scapular axis", directions=_SIDEWAYS),
    deltoid_lengthening=Definition(
        "Deltoid length",
        "mm",
        "change in the shortest path around bone and implant, from the acromion to an estimated insertion",
        directions=("shorter", "longer"),
    ),
    deltoid_elongation=Definition(
        "Deltoid elongation",
        "%",
        "that change, over the length before surgery",
        detail="Given only if the insertion is in view.",
    ),
    lateralization_shoulder_angle=Definition("Lateralisation shoulder angle", "deg", "in the scapular plane"),
    distalization_shoulder_angle=Definition("Distalisation shoulder angle", "deg", "in the scapular plane"),
)
MOTION_NUMBERS = _grouped(
    "Impingement-free motion",
    abduction=_motion("Abduction", "in the scapular plane"),
    adduction=_motion("Adduction", "in the scapular plane; negative if the arm cannot hang"),
    flexion=_motion("Flexion", "about the scapular axis"),
    extension=_motion("Extension", "about the scapular axis"),
    internal_rotation=_motion("Internal rotation", "at 10° of abduction"),
    external_rotation=_motion("External rotation", "at 10° of abduction"),
)
NUMBERS = GLENOID_NUMBERS | FIXATION_NUMBERS | HUMERAL_NUMBERS | OFFSET_NUMBERS | MOTION_NUMBERS
GRADES = {
    "glenoid_parts": Definition("Glenoid parts", "", "Generic shapes.", group="Glenoid component"),
    "humeral_parts": Definition("Humeral parts", "", "Generic shapes.", group="Humeral component"),
    "screw_lengths": Definition(
        "Screws",
        "",
        "The longest that stay within the far cortex.",
        group="Pegs and screws",
        detail="Each is aimed, within its cone, for the most HU before its first exit.",
    ),
    "perforation": Definition(
        "Perforation", "", "Whether a peg or the post breaks out of the scapula.", group="Pegs and screws"
    ),
}
_DECIDING = (
    "glenoid_parts",
    "humeral_parts",
    "implant_version",
    "implant_inclination",
    "seating",
    "reaming_depth",
    "perforation",
    "inferior_overhang",
    "lateralization",
    "distalization",
)
_DECIDING_ALONE = (  # for which one plan leaves room
    "guide_wire_anterior",
    "guide_wire_superior",
    "screw_lengths",
    "abduction",
    "adduction",
    "external_rotation",
)
JOINT_NAMES = ("walch_type", "glenoid_version", "glenoid_inclination", "subluxation_index")
CUFF_NAMES = CUFF.deciding
_BEFORE = "Before surgery"
_OF_SHOULDER = {
    "prosthesis": Definition("Prosthesis", "", "The kind that was asked for.", group="Glenoid component"),
    "rotator_cuff": Definition("Rotator cuff", "", "Only ever absent: why its findings are not given.", group=_BEFORE),
}
_ONLY_OF = {
    "anatomic": ("head_*", "radial_mismatch", "anteroinferior_*", "posteroinferior_*"),
    "reverse": (
        "implant_rsa_angle",
        "inferior_rim_offset",
        "inferior_overhang",
        "notch_distance",
        "screw_lengths",
        "anterior_*",
        "posterior_*",
        "*_shoulder_angle",
    ),
}


@cache
def names_of(implant: str) -> list[str]:
    """The numbers and grades that a plan of that kind can have."""
    of_others = [pattern for kind, patterns in _ONLY_OF.items() if kind != implant for pattern in patterns]
    return [name for name in NUMBERS | GRADES if not any(fnmatchcase(name, pattern) for pattern in of_others)]


def _of_both(*names: str) -> tuple[str, ...]:
    return (*names, *(f"{implant}_{name}" for name in names for implant in IMPLANTS if name in names_of(implant)))


def _flags_of(implant: str) -> dict[str, FlagType]:
    """By the number whose rule is broken, or by what is found."""
    rows = {
        name: (f"{rule.subject} {{value}}, and the rule is {rule.wanted}", name)
        for name, rule in RULES[implant].items()
    }
    rows["perforation"] = "the scapula is perforated by the {pegs}", "perforation"
    rows["stem_perforation"] = "the humeral component breaks out of the bone by {depth:.1f} mm", "humeral_parts"
    rows["contact_at_rest"] = "the arm meets the scapula when it hangs in neutral", "adduction"
    if implant == "reverse":
        rows["bone_in_glenosphere"] = "bone around the baseplate must be cleared to seat the glenosphere", "seating"
    return {
        key: FlagType(f"{implant}_{key}", f"{implant} plan: {sentence}", (name, f"{implant}_{name}"))
        for key, (sentence, name) in rows.items()
    }


PLAN_FLAGS = {implant: _flags_of(implant) for implant in IMPLANTS}
_OF_ARM = _of_both(*MOTION_NUMBERS, "lateralization", "distalization")
GENERIC = FlagType(
    "generic_implants",
    "the implants are generic shapes, not any maker's, and a plan is for research, not for treating a patient",
    _of_both("glenoid_parts", "humeral_parts", "seating"),
    routine=True,
)
STALE = FlagType("plan_stale", "the bones have been edited since this plan was made: check it, or plan again")
FRAME_ESTIMATED = FlagType(
    "plan_axis_estimated",
    "the implant's version and inclination rest on an estimated scapular axis, and may be 5° off",
    _of_both("implant_version", "implant_inclination"),
)
NOT_THE_PATIENTS = FlagType(
    "motion_of_bones_only",
    "bones and implants alone, on a fixed scapula: this is not the patient's motion",
    _of_both(*MOTION_NUMBERS),
    routine=True,
)
NO_CONTACT = FlagType(
    "motion_without_contact", "where a motion reads 180°, nothing was met", _of_both(*MOTION_NUMBERS), routine=True
)
RETROVERSION_ASSUMED = FlagType(
    "retroversion_assumed",
    "the elbow is not in view, so the head is taken to have 25° of retroversion",
    _of_both("cut_retroversion", "internal_rotation", "external_rotation"),
    routine=True,
)
SHAFT_ESTIMATED = FlagType(
    "shaft_estimated",
    "too little of the shaft is in view for a stem; its direction is estimated, and may be 10° off",
    (*_OF_ARM, *_of_both("cut_inclination", "humeral_parts")),
)
ARM_RAISED = FlagType(
    "arm_posed_from_raised",
    "the arm was not scanned hanging, so the head may lie differently before surgery",
    _of_both("lateralization", "distalization", "deltoid_lengthening"),
    routine=True,
)


def _with_kinds(definitions: dict[str, Definition]) -> dict[str, Definition]:
    return definitions | {
        f"{implant}_{name}": replace(
            row, label=f"{row.label} ({implant})", group=f"{implant.capitalize()} plan: {row.group.lower()}"
        )
        for implant in IMPLANTS
        for name, row in definitions.items()
        if name in names_of(implant)
    }


def _native(definitions: dict[str, Definition]) -> dict[str, Definition]:
    names = [name for name in (*JOINT_NAMES, *CUFF_NAMES) if name in definitions]
    return _grouped(_BEFORE, **{name: definitions[name] for name in names})


VOCABULARY = Vocabulary(
    _native({**STAGE.numbers, **CUFF.numbers}) | _with_kinds(NUMBERS),
    _native({**STAGE.grades, **CUFF.grades}) | _OF_SHOULDER | _with_kinds(GRADES),
    STAGE.landmarks,
    flags=(
        *STAGE.flags,
        *(flag for flag in CUFF.flags if flag not in STAGE.flags and any(map(flag.affects, CUFF_NAMES))),
        GENERIC,
        STALE,
        FRAME_ESTIMATED,
        NOT_THE_PATIENTS,
        NO_CONTACT,
        RETROVERSION_ASSUMED,
        SHAFT_ESTIMATED,
        ARM_RAISED,
        *(flag for flags in PLAN_FLAGS.values() for flag in flags.values()),
    ),
    deciding=("prosthesis", "walch_type", "rotator_cuff", *CUFF_NAMES, *_of_both(*_DECIDING), *_DECIDING_ALONE),
)
