"""What each number and point of a radiograph is called, and every limit that decides a band, a flag or an absence."""

from shoulderkit.flags import FlagType
from shoulderkit.pipelines.papers import PAPERS
from shoulderkit.vocabulary import Definition, Vocabulary

CRITICAL_ANGLE = (30.0, 35.0)  # degrees (Selçuk 2024)
LOW_ACROMIAL_ANGLE = 70.0  # degrees, and below (Banas 1995)
ACROMION_INDEX = (0.60, 0.70)
LOW_DISTANCE = 7.0  # mm

TRUE_AP = 10.0  # degrees between the beam and the glenoid's face; the bands were made for such views
ANGLE_PER_DEGREE = 0.18  # of the critical shoulder angle for each degree of the view, as RMS over projections
OPEN_GLENOID = 0.5  # its mask's width over its height
COVERED_GLENOID = 0.15  # the share of its mask under the head's
ABDUCTED = 45.0  # degrees from the glenoid's line to the shaft
OFF_GLENOID = 0.5  # the head's centre above or below the glenoid's, in glenoid heights
MIN_HEAD_OFFSET = 0.15  # of the head's centre from the glenoid's line, in glenoid heights
GLENOID_MM = (24.0, 60.0)  # heights that a true pixel size can give
PLAUSIBLE = {"critical_shoulder_angle": (15, 55), "lateral_acromial_angle": (50, 115), "acromion_index": (0.3, 1.1)}

_GLENOID = ("glenoid_superior", "glenoid_inferior")
UNDERSURFACE = ("undersurface_medial", "undersurface_lateral")
FLOOR = ("fossa_medial", "fossa_lateral")
MEASUREMENTS = {
    "critical_shoulder_angle": Definition(
        "Critical shoulder angle",
        "deg",
        "at the glenoid's lower margin, from its upper margin to the acromion's edge",
        band_limits=CRITICAL_ANGLE,
        rests_on=(*_GLENOID, "acromion_lateral"),
        detail="That edge is the most lateral point, and the lower one in a tie.",
    ),
    "lateral_acromial_angle": Definition(
        "Lateral acromial angle",
        "deg",
        "from the glenoid's line to the acromion's undersurface (Banas 1995); the network's is typically 4° off",
        band_limits=(LOW_ACROMIAL_ANGLE,),
        rests_on=(*_GLENOID, *UNDERSURFACE),
        detail="A downward slope lowers it. The undersurface is the lower edge of the dense line where the beam "
        "runs along the acromion; the back of the acromion often hangs below it, and is left out of the "
        "mask.",
    ),
    "acromion_index": Definition(
        "Acromion index",
        "",
        "the acromion's distance from the glenoid's line over the humerus's (Nyffeler 2006)",
        band_limits=ACROMION_INDEX,
        rests_on=(*_GLENOID, "acromion_lateral", "humerus_lateral"),
        detail="The humerus counts at its outermost proximal point.",
    ),
    "acromiohumeral_distance": Definition(
        "Acromiohumeral distance",
        "mm",
        "least, from undersurface to head",
        "8.8 ± 1.3 mm standing (Yoshida 2020)",
        (LOW_DISTANCE,),
        normal_range=(6.2, 11.4),
        rests_on=(*_GLENOID, *UNDERSURFACE, "humeral_head_top"),
        detail="It needs the pixel size.",
    ),
    "acromiohumeral_ratio": Definition(
        "Acromiohumeral ratio",
        "",
        "that distance over the head's diameter, which needs no pixel size",
        rests_on=(*_GLENOID, *UNDERSURFACE, "humeral_head_top", "humeral_head_center"),
        detail="The diameter is twice the way from the head's centre to its top.",
    ),
    "beta_angle": Definition(
        "Beta angle",
        "deg",
        "from the floor of the supraspinatus fossa to the glenoid's line (Maurer 2012); 90° less it is the inclination",
        rests_on=(*_GLENOID, *FLOOR),
        detail="A glenoid that faces upwards lowers it. It is given only once you have placed two points on the floor.",
    ),
    "selcuk_lateral_angle": Definition(
        "Selçuk's lateral angle",
        "deg",
        "at the glenoid's middle, from the acromion's edge to the head's centre; it is not Banas' angle",
        rests_on=(*_GLENOID, "acromion_lateral", "humeral_head_center"),
        detail="It is our reading of that paper's lateral acromion angle, and was not checked against its pictures.",
    ),
}
REQUIRED_LANDMARKS = {name: definition.rests_on for name, definition in MEASUREMENTS.items()}

BANDS = {
    "critical_shoulder_angle": "Low: under {:g}°. High: {:g}° or more (Selçuk 2024).".format(*CRITICAL_ANGLE),
    "lateral_acromial_angle": f"Low: {LOW_ACROMIAL_ANGLE:g}° or less (Banas 1995). Given only once you have placed "
    "both points of the undersurface, or drawn the acromion.",
    "acromion_index": "Low: under {:.2f}. High: over {:.2f}. Our limits, from published means.".format(*ACROMION_INDEX),
    "acromiohumeral_distance": f"Low: under {LOW_DISTANCE:g} mm.",
}

LANDMARKS = {  # those that a user may place, in the order to place them
    "glenoid_superior": "Superior glenoid margin",
    "glenoid_inferior": "Inferior glenoid margin",
    "acromion_lateral": "Acromial edge",
    "humerus_lateral": "Outermost humerus",
    "undersurface_medial": "Medial undersurface",
    "undersurface_lateral": "Lateral undersurface",
    "humeral_head_top": "Top of the head",
    "humeral_head_center": "Head centre",
    "humeral_shaft": "Shaft",
    "fossa_medial": "Medial fossa floor",
    "fossa_lateral": "Lateral fossa floor",
}


def _needing(*landmarks: str) -> tuple[str, ...]:
    return tuple(name for name, needs in REQUIRED_LANDMARKS.items() if set(needs) & set(landmarks))


_OF_HUMERUS = _needing("humerus_lateral", "humeral_head_top", "humeral_head_center")

VIEW_CHECK_FAILED = FlagType("view_check_failed", "the view check failed, as {cause}")
# Not routine, though most archives hold plain AP views: it undoes every number, and another view is the remedy.
ROTATED = FlagType(
    "not_true_ap",
    "the view is not a true AP, so no number has a band: {evidence}",
    tuple(MEASUREMENTS),
    trigger=f"Turned by over {TRUE_AP:g}°, as a plain AP view is.",
)
VIEW_UNKNOWN = FlagType(
    "view_unknown",
    "the view may not be a true AP, so no number has a band",
    tuple(MEASUREMENTS),
    trigger="With an implant or a dislocation, where the network finds no joint, or where your glenoid is not "
    "the one that it found.",
)
IMPLANT = FlagType("implant", "there is an implant at the joint")
DISLOCATED = FlagType("looks_dislocated", "the shoulder looks dislocated")
HEAD_OFF_GLENOID = FlagType("head_off_glenoid", "the head is off the glenoid, as in a dislocation", _OF_HUMERUS)
ARM_ABDUCTED = FlagType(
    "arm_abducted",
    "the arm is abducted",
    _OF_HUMERUS,
    trigger=f"By over {ABDUCTED:g}° from the glenoid's line. The index and the distance are then absent.",
)
BOTH_SHOULDERS = FlagType(
    "both_shoulders",
    "two shoulders are in view, and this is the one at the picture's {half}",
)
SIDE_CONFLICT = FlagType(
    "side_doubted", "it is named {side}, but lies as a {other} shoulder is usually shown: check the side"
)
COARSE = FlagType("coarse_picture", "the picture is coarse: its glenoid is {height:.0f} pixels high")
UNCERTAIN_LANDMARKS = FlagType(
    "landmarks_uncertain",
    "the landmarks are uncertain: check them",
    trigger="A heatmap is blurred, or the readings of several crops disagree.",
)
UNCERTAIN_UNDERSURFACE = FlagType(
    "undersurface_uncertain",
    "the acromion's undersurface is uncertain: check its two points",
    _needing(*UNDERSURFACE),
)
STRETCHED = FlagType("stretched", "the head is not round: if the picture was stretched, its angles are wrong")
MARKS = {  # by the landmark that the mark lies at
    name: FlagType(
        f"mark_on_{code}",
        f"metal or a burnt-in mark may lie on the {part}: check it",
        _needing(*names),
        trigger="Where it is unmistakable, the numbers are absent.",
    )
    for code, part, names in (
        ("glenoid", "glenoid's margin", _GLENOID),
        ("acromial_edge", "acromial edge", ("acromion_lateral",)),
        ("undersurface", "acromion's undersurface", UNDERSURFACE),
    )
    for name in names
}
MAGNIFIED = FlagType(
    "magnified",
    "the pixel size is the detector's, so the acromiohumeral distance is magnified, often by a tenth",
    ("acromiohumeral_distance",),
)
UNUSUAL = {
    name: FlagType(
        f"{name}_unusual", f"the {MEASUREMENTS[name].label.lower()} is beyond what is usual: check its points", (name,)
    )
    for name in PLAUSIBLE
}

FLAGS = (
    VIEW_CHECK_FAILED,
    ROTATED,
    VIEW_UNKNOWN,
    IMPLANT,
    DISLOCATED,
    HEAD_OFF_GLENOID,
    ARM_ABDUCTED,
    BOTH_SHOULDERS,
    SIDE_CONFLICT,
    COARSE,
    UNCERTAIN_LANDMARKS,
    UNCERTAIN_UNDERSURFACE,
    STRETCHED,
    *dict.fromkeys(MARKS.values()),
    MAGNIFIED,
    *UNUSUAL.values(),
)
_ROTATION = Definition(
    "View rotation",
    "deg",
    "from a true AP view, as the network estimates it",
    detail="The angle between the beam and the glenoid's face.",
)
VOCABULARY = Vocabulary(
    MEASUREMENTS | {"view_rotation": _ROTATION},
    landmarks=LANDMARKS,
    bands=BANDS,
    flags=FLAGS,
    deciding=tuple(BANDS),
    sources=PAPERS["xray"],
)
