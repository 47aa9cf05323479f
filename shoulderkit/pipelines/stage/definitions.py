"""The joint's grades and flags, with what a reader needs to know beside each."""

from shoulderkit.anatomy import thresholds as limit
from shoulderkit.flags import FlagType
from shoulderkit.pipelines.bones import definitions as bones
from shoulderkit.pipelines.bones.definitions import OF_HUMERUS, OF_JOINT, OF_SCAPULA
from shoulderkit.pipelines.stage.measurements import GLENOID, INSTABILITY, JOINT, MEASUREMENTS
from shoulderkit.pipelines.stage.movable import FACE, HEAD, LANDMARKS, LESION, PLANE
from shoulderkit.vocabulary import Definition, Vocabulary

GRADES = {
    "osteophytes": Definition(
        "Osteophytes",
        "",
        f"Small: under {limit.MEDIUM_OSTEOPHYTE:g} mm, or none. "
        f"Medium: {limit.MEDIUM_OSTEOPHYTE:g} to {limit.LARGE_OSTEOPHYTE:g} mm. "
        "Large: over that (Samilson and Prieto).",
        group=JOINT,
        rests_on=HEAD,
    ),
    "joint_space": Definition(
        "Joint space",
        "",
        f"Non-detectable: under {limit.VANISHED_GAP:g} mm. Narrowed: under {limit.NARROWED_GAP:g} mm. "
        "Our limits, not clinically validated.",
        group=JOINT,
        rests_on=FACE,
    ),
    "alignment": Definition(
        "Alignment",
        "",
        "Eccentric: glenoid-axis index outside {:g} to {:g}%, ".format(*limit.CENTRED_ON_GLENOID)
        + f"subluxation of {limit.POSTERIOR_SUBLUXATION:g}% or more, superior migration over {limit.HIGH_RIDING:.0%}, "
        f"or acromiohumeral interval under {limit.LEAST_ACROMIOHUMERAL:g} mm. Our limits, not clinically validated.",
        group=JOINT,
        rests_on=(*PLANE, *HEAD),
    ),
    "walch_type": Definition(
        "Walch type",
        "",
        f"The first that fits. D: version of +{limit.ANTEVERTED:g}° or more, or subluxation under "
        f"{limit.ANTERIOR_SUBLUXATION:g}%. B2: two concavities. C: over {-limit.DYSPLASTIC_VERSION:g}° of retroversion "
        f"without contact. B3: {-limit.WORN_VERSION:g}° or more, or subluxation of {limit.POSTERIOR_SUBLUXATION:g}%, "
        "and eroded behind. B1: head posterior. A2: head sunk between the rims. Else A1.",
        group=GLENOID,
        rests_on=(*PLANE, *HEAD),
        detail=f"Given where osteophytes or joint space show arthritis. Eroded is {limit.LEAST_EROSION:g} mm or "
        "more in the face's rear half, with a narrowed joint space; in C's range it makes B3 only if the "
        "joint space is non-detectable. B2's concavities are each a fifth of the face or more, halve a "
        f"misfit of over {limit.BICONCAVE_RESIDUAL:g} mm from one, and the head is on the rear one. B1 is a "
        f"glenoid-axis index over {limit.CENTRED_ON_GLENOID[1]:g}%, or B3's subluxation.",
    ),
    "track": Definition(
        "Hill-Sachs lesion on track",
        "",
        f"Off: it reaches past the glenoid track. Near: to within {limit.NEAR_TRACK:g} mm of its edge. Else on. "
        "Readers of a CT agree on it poorly (ICC about 0.55).",
        group=INSTABILITY,
        rests_on=(*FACE, *LESION),
    ),
}

BASELINES = {
    "implant": Definition(
        "Implant by the morphology rule",
        "",
        "Reverse if eccentric, or with large osteophytes and no joint space. A baseline for benchmarks, not advice.",
        detail="It knows nothing of the cuff or the patient, is in no report, and gives way to a trained head.",
    )
}

_OF_FACE = (*(name for name, number in MEASUREMENTS.items() if FACE[0] in number.rests_on), "alignment", "walch_type")
_OF_PLANE = (*(name for name, number in MEASUREMENTS.items() if PLANE[-1] in number.rests_on), "walch_type")
_BEFORE_WEAR = ("erosion_depth", "glenoid_medialization", "premorbid_*")
_DENSITIES = ("head_density", "metaphysis_density", "vault_density")

UNUSUAL_GLENOID = FlagType(
    "glenoid_area_unusual", "the glenoid's face has an unusual area, {area:.0f} mm²: check its rim", _OF_FACE
)
UNEVEN_GLENOID = FlagType("glenoid_uneven", "the glenoid's face is uneven: check the mask there", _OF_FACE)
BICONCAVE = FlagType(
    "glenoid_biconcave", "the glenoid has two concavities; version is that of the whole face", ("glenoid_version",)
)
PLANE_AGAINST_SPHERE = FlagType(
    "glenoid_fits_disagree",
    "the glenoid's plane and sphere disagree by {angle:.0f}°",
    ("glenoid_version", "glenoid_inclination"),
)
AXIS_ESTIMATED = FlagType(
    "scapular_axis_estimated",
    "the medial border is outside the scan, so the scapular axis is estimated and version may be 4° off",
    _OF_PLANE,
)
PLANE_ESTIMATED = FlagType(
    "scapular_plane_estimated",
    "the inferior angle is out of view, so the scapular plane is estimated from the rest of the blade",
    _OF_PLANE,
    routine=True,
)
NO_ROUND_HEAD = FlagType(
    "no_round_head",
    "the humerus has no round head: a fracture, a collapse or a fault in the masks of the joint",
    (*OF_HUMERUS, *OF_SCAPULA),  # whatever spoilt the head's outline may have spoilt the glenoid's
)
HEAD_NOT_ROUND = FlagType(
    "head_not_round", "the humeral head is not round: {residual:.1f} mm RMS from its sphere", OF_HUMERUS[1:]
)
DISLOCATED = FlagType(
    "dislocated", "the head is not on the glenoid: it is dislocated, or the bones are in different frames", OF_JOINT
)
THICK_SLICES = FlagType("thick_slices", "slices of {size:.1f} mm blur the joint: its sizes and angles are approximate")
COARSE_FOR_DETAIL = FlagType(
    "coarse_for_detail",
    "voxels of {size:.1f} mm resolve the joint space and small osteophytes poorly",
    ("joint_space*", "osteophyte*", "walch_type"),
)
LONE_OSTEOPHYTE = FlagType(
    "lone_osteophyte",
    "on slices of {size:.1f} mm, a lone osteophyte may be a fault in the mask: check it",
    ("osteophyte*", "walch_type"),
    trigger=f"It spans under {limit.LONE_OSTEOPHYTE_ARC:g}° of the margin, on slices over "
    f"{limit.THICKEST_FOR_LONE_OSTEOPHYTE:g} mm.",
)
NO_INTERVAL = FlagType(
    "alignment_without_interval", "alignment was graded without the acromiohumeral interval", ("alignment",)
)
B3_OR_C = FlagType("walch_b3_or_c", "Walch B3 or C: shape alone seldom tells wear from dysplasia", ("walch_type",))

GLENOID_FRAGMENT = FlagType(
    "glenoid_fragment",
    "a separate piece of {volume:.1f} ml lies at the glenoid's rim, as after a fracture; it is left out of the face",
    ("glenoid_*",),
)
FROM_SHAPE_MODEL = FlagType(
    "premorbid_from_model",
    "the face before wear is predicted from the rest of the scapula; wear of the whole face may be up to 5 mm deeper",
    _BEFORE_WEAR,
    routine=True,
)
FROM_OTHER_SIDE = FlagType(
    "premorbid_from_other_side", "the face before wear is the other shoulder's, mirrored", _BEFORE_WEAR, routine=True
)
HIDDEN_NECK = FlagType(
    "neck_under_osteophytes",
    "osteophytes hide the anatomic neck: check its three points",
    tuple(name for name, number in MEASUREMENTS.items() if "neck_inferior" in number.rests_on),
)
BORDERLINE_TRACK = FlagType(
    "track_borderline", f"the Hill-Sachs lesion is within {limit.BORDERLINE_TRACK:g} mm of another class", ("track",)
)
SOFT_BONE = {
    part: FlagType(
        f"low_{part}_density",
        f"the {part} is under {least:g} HU, which one study found low; this is no diagnosis",
        (f"{part}_density",),
        trigger="That study's region differs from ours.",
    )
    for part, least in limit.SOFT_BONE.items()
}
ENHANCED = FlagType("density_with_contrast", "intravenous contrast raises the density of marrow", _DENSITIES)
FLAGS = (
    GLENOID_FRAGMENT,
    UNUSUAL_GLENOID,
    UNEVEN_GLENOID,
    BICONCAVE,
    PLANE_AGAINST_SPHERE,
    AXIS_ESTIMATED,
    PLANE_ESTIMATED,
    NO_ROUND_HEAD,
    HEAD_NOT_ROUND,
    DISLOCATED,
    THICK_SLICES,
    COARSE_FOR_DETAIL,
    LONE_OSTEOPHYTE,
    NO_INTERVAL,
    B3_OR_C,
    FROM_SHAPE_MODEL,
    FROM_OTHER_SIDE,
    HIDDEN_NECK,
    BORDERLINE_TRACK,
    *SOFT_BONE.values(),
    ENHANCED,
)
_DECIDING = (
    "glenoid_version",
    "glenoid_inclination",
    "subluxation_index",
    "walch_type",
    "glenoid_bone_loss",
    *_DENSITIES[1:],
)
_SOURCES = (
    "Chen, J Pers Med 2022;12:1804. Gauci, J Shoulder Elbow Surg 2020;29:e468. Iannotti, The normal glenohumeral "
    "relationships, 1992. Mah, World J Orthop 2021;12:301. Yoshida, doi:10.1186/s13018-020-01935-9. Walch types: "
    "Walch 1999, PMID 10512449, and Bercik 2016, PMID 27282738. The 80 humeri: doi:10.1186/s13018-023-03504-2. "
    "Humeral version and the groove: PMID 9593093. RSA angle: Boileau 2019, PMID 30935825. The track's readers: "
    "doi:10.1177/03635465241232089. Vault density: doi:10.1053/j.sart.2023.07.006. Metaphysis: a study of the thumb "
    "test in 149 patients, JSES Int 2023."
)
VOCABULARY = Vocabulary(
    MEASUREMENTS,
    GRADES,
    LANDMARKS,
    flags=(*bones.FLAGS, *FLAGS),
    deciding=_DECIDING,
    baselines=BASELINES,
    sources=_SOURCES,
)
