"""The joint's numbers, grades, landmarks and flags, with what a reader needs to know beside each."""

from shoulderkit.anatomy import thresholds as limit
from shoulderkit.flags import FlagType
from shoulderkit.pipelines.bones import definitions as bones
from shoulderkit.pipelines.bones.definitions import OF_HUMERUS, OF_JOINT, OF_SCAPULA
from shoulderkit.vocabulary import Definition, Vocabulary

MEASUREMENTS = {
    "glenoid_version": Definition(
        "Glenoid version", "deg", "3D, face plane to scapular plane; retroversion is negative", "−6 ± 4° (Gauci 2020)"
    ),
    "glenoid_inclination": Definition(
        "Glenoid inclination", "deg", "3D, face plane to the scapular axis; superior is positive", "7 ± 5° (Gauci 2020)"
    ),
    "critical_shoulder_angle": Definition(
        "Critical shoulder angle", "deg", "in the scapular plane; on CT it reads about 3° below radiographs (Mah 2021)"
    ),
    "glenoid_height": Definition("Glenoid height", "mm", "superior to inferior pole", "39 ± 3.5 mm (Iannotti 1992)"),
    "glenoid_width": Definition(
        "Glenoid width", "mm", "across the long axis, with any rim osteophytes", "29 ± 3.2 mm (Iannotti 1992)"
    ),
    "glenoid_bone_loss": Definition(
        "Glenoid bone loss", "%", "in instability: missing area of the inferior rim's circle; not wear"
    ),
    "glenoid_bone_loss_linear": Definition("Linear bone loss", "%", "depth of the defect over the circle's diameter"),
    "humeral_head_radius": Definition(
        "Humeral head radius", "mm", "sphere on the articular bone", "24 ± 2.1 mm (Iannotti 1992)"
    ),
    "osteophyte_size": Definition(
        "Osteophyte size", "mm", "largest on the head's margin; those of the glenoid are left out"
    ),
    "joint_space": Definition("Joint space", "mm", "5th percentile over the face; limits for radiographs do not apply"),
    "joint_space_minimum": Definition("Minimum joint space", "mm", "2 mm inside the rim", "2.0 ± 0.3 mm (Chen 2022)"),
    "joint_space_median": Definition("Median joint space", "mm", "2 mm inside the rim"),
    "subluxation_index": Definition(
        "Subluxation index", "%", "share of the head's diameter behind the scapular plane; planners give its volume"
    ),
    "glenoid_axis_index": Definition("Glenoid-axis index", "%", "share of the head's diameter behind the face's axis"),
    "superior_migration": Definition("Superior migration", "%", "head's centre above the face's axis, over its radius"),
    "acromiohumeral_interval": Definition(
        "Acromiohumeral interval", "mm", "least distance in 3D", "6.6 ± 1.2 mm supine (Yoshida 2020)"
    ),
}

GRADES = {
    "osteophytes": Definition(
        "Osteophytes",
        "",
        f"Small: under {limit.MEDIUM_OSTEOPHYTE:g} mm, or none. "
        f"Medium: {limit.MEDIUM_OSTEOPHYTE:g} to {limit.LARGE_OSTEOPHYTE:g} mm. "
        "Large: over that (Samilson and Prieto).",
    ),
    "joint_space": Definition(
        "Joint space",
        "",
        f"Non-detectable: under {limit.VANISHED_GAP:g} mm. Narrowed: under {limit.NARROWED_GAP:g} mm. "
        "Our limits, not clinically validated.",
    ),
    "alignment": Definition(
        "Alignment",
        "",
        "Eccentric: glenoid-axis index outside {:g} to {:g}%, ".format(*limit.CENTRED_ON_GLENOID)
        + f"subluxation of {limit.POSTERIOR_SUBLUXATION:g}% or more, superior migration over {limit.HIGH_RIDING:.0%}, "
        f"or acromiohumeral interval under {limit.LEAST_ACROMIOHUMERAL:g} mm. Our limits, not clinically validated.",
    ),
    "walch_type": Definition(
        "Walch type",
        "",
        f"The first that fits. D: version of +{limit.ANTEVERTED:g}° or more, or subluxation under "
        f"{limit.ANTERIOR_SUBLUXATION:g}%. B2: two concavities. C: over {-limit.DYSPLASTIC_VERSION:g}° of retroversion "
        f"without contact. B3: {-limit.WORN_VERSION:g}° or more, and worn. B1: head posterior. A2: head sunk between "
        "the rims. Else A1.",
    ),
}

BASELINES = {
    "implant": Definition(
        "Implant by the morphology rule",
        "",
        "Reverse if eccentric, or with large osteophytes and no joint space. A baseline for benchmarks, not advice.",
    )
}

LANDMARKS = {  # those that a user may place
    "glenoid_center": "Glenoid centre",
    "trigonum_spinae": "Trigonum spinae",
    "inferior_angle": "Inferior angle",
    "glenoid_superior": "Superior pole",
    "glenoid_inferior": "Inferior pole",
    "glenoid_anterior": "Anterior rim",
    "glenoid_posterior": "Posterior rim",
    "acromion_lateral": "Acromial edge",
    "humeral_head_center": "Head centre",
}

_OF_FACE = ("glenoid_*", "critical_shoulder_angle", "joint_space*", "superior_migration", "alignment", "walch_type")
_OF_PLANE = ("glenoid_version", "glenoid_inclination", "critical_shoulder_angle", "subluxation_index", "walch_type")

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
)
VOCABULARY = Vocabulary(MEASUREMENTS, GRADES, LANDMARKS, flags=(*bones.FLAGS, *FLAGS), baselines=BASELINES)
