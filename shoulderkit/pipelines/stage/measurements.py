"""Every number of `stage`, by group, with what a reader needs to know beside it."""

from dataclasses import replace
from typing import Any

from shoulderkit.anatomy import thresholds as limit
from shoulderkit.pipelines.stage import movable
from shoulderkit.pipelines.stage.movable import FACE, HEAD, LESION, NECK, NECK_AND_CANAL, PLANE
from shoulderkit.vocabulary import Definition

GLENOID, JOINT, HUMERUS = "Glenoid", "Joint", "Humerus"
BONE_QUALITY, INSTABILITY, ACROMION = "Bone quality", "Instability", "Acromion and coracoid"

_VERSION, _INCLINATION = ("retroversion", "anteversion"), ("inferior", "superior")
_CHINESE_HUMERI = "80 Chinese humeri, 2023"
_PUBLISHED = {  # mean and SD in healthy shoulders
    "glenoid_version": (-6, 4, "Gauci 2020"),
    "glenoid_inclination": (7, 5, "Gauci 2020"),
    "glenoid_height": (39, 3.5, "Iannotti 1992"),
    "glenoid_width": (29, 3.2, "Iannotti 1992"),
    "joint_space_minimum": (2.0, 0.3, "Chen 2022"),
    "acromiohumeral_interval": (6.6, 1.2, "supine, Yoshida 2020"),
    "humeral_head_radius": (24, 2.1, "Iannotti 1992"),
    "neck_shaft_angle": (137.7, 4.9, _CHINESE_HUMERI),
    "humeral_head_height": (17.6, 1.8, _CHINESE_HUMERI),
    "humeral_head_diameter": (44.8, 3.9, _CHINESE_HUMERI),
    "humeral_head_width": (41.8, 3.4, _CHINESE_HUMERI),
    "medial_offset": (7.3, 2.5, _CHINESE_HUMERI),
    "posterior_offset": (0.1, 1.7, _CHINESE_HUMERI),
    "humeral_retroversion": (28, 13, "PMID 9593093"),
    "groove_angle": (27, 14, "PMID 9593093"),
}


def _row(label: str, unit: str, method: str, rests_on: tuple[str, ...] = (), **more: Any) -> Definition:
    return Definition(label, unit, method, rests_on=rests_on, **more)


_GLENOID = {
    "glenoid_version": _row(
        "Glenoid version",
        "deg",
        "3D, face plane to scapular plane",
        PLANE,
        directions=_VERSION,
        detail="Seen from below.",
    ),
    "friedman_version": _row(
        "Friedman's version",
        "deg",
        "rim to rim, on the axial slice across the scapular plane",
        PLANE,
        directions=_VERSION,
        detail="The slice passes through the glenoid's centre.",
    ),
    "glenoid_inclination": _row(
        "Glenoid inclination",
        "deg",
        "3D, face plane to the scapular axis",
        PLANE,
        directions=_INCLINATION,
        detail="Seen from the front.",
    ),
    "rsa_angle": _row(
        "RSA angle",
        "deg",
        "lower face to the supraspinatus fossa's floor; 21 ± 5° before arthroplasty (Boileau 2019)",
        (*PLANE, *movable.FLOOR),
        directions=_INCLINATION,
        detail="Seen from the front: the line from the lower rim to where the floor meets the face, against the "
        "floor's perpendicular.",
    ),
    "glenoid_height": _row("Glenoid height", "mm", "superior to inferior pole", FACE),
    "glenoid_width": _row("Glenoid width", "mm", "across the long axis, with any rim osteophytes", FACE),
    "glenoid_radius": _row(
        "Radius of curvature",
        "mm",
        "sphere on the bone of the face",
        FACE,
        detail="Absent for two concavities, and over 80 mm.",
    ),
    "vault_depth": _row(
        "Vault depth",
        "mm",
        "from the face's centre, square to it, to the far cortex",
        FACE,
        detail="It ends where half of a peg 4 mm wide has left the bone.",
    ),
    "erosion_depth": _row(
        "Erosion depth",
        "mm",
        "deepest, behind the predicted face before wear",
        FACE,
        smallest=limit.LEAST_EROSION,
        detail="Taken 3 mm inside the rim.",
    ),
    "glenoid_medialization": _row(
        "Medialisation",
        "mm",
        "of the face's centre, from the other side's",
        PLANE,
        smallest=limit.LEAST_EROSION,
        detail="Along the scapular axis.",
    ),
    "premorbid_version": _row("Version before wear", "deg", "of the predicted face", PLANE, directions=_VERSION),
    "premorbid_inclination": _row(
        "Inclination before wear", "deg", "of the predicted face", PLANE, directions=_INCLINATION
    ),
}
_JOINT = {
    "subluxation_index": _row(
        "Subluxation index", "%", "share of the head's diameter behind the scapular plane", (*PLANE, *HEAD)
    ),
    "subluxation_volume": _row(
        "Subluxation by volume",
        "%",
        "share of the head's sphere behind that plane, as planners give it",
        (*PLANE, *HEAD),
    ),
    "glenoid_axis_index": _row(
        "Glenoid-axis index", "%", "share of the head's diameter behind the face's axis", (*FACE, *HEAD)
    ),
    "superior_migration": _row(
        "Superior migration", "%", "head's centre above the face's axis, over its radius", (*FACE, *HEAD)
    ),
    "joint_space": _row(
        "Joint space",
        "mm",
        "5th percentile over the face; limits for radiographs do not apply",
        FACE,
        detail="Of the distance to the humerus, 2 mm inside the rim.",
    ),
    "joint_space_minimum": _row("Minimum joint space", "mm", "2 mm inside the rim", FACE),
    "joint_space_median": _row("Median joint space", "mm", "2 mm inside the rim", FACE),
    "osteophyte_size": _row(
        "Osteophyte size",
        "mm",
        "largest on the head's margin; those of the glenoid are left out",
        HEAD,
        smallest=limit.MEDIUM_OSTEOPHYTE,
        detail="How far the lower, front and back margin stands out from the bone that an 8 mm ball reaches from "
        "inside. Loose bodies are left out.",
    ),
}
_HUMERUS = {
    "humeral_head_radius": _row("Humeral head radius", "mm", "sphere on the articular bone", HEAD),
    "humeral_head_diameter": _row("Head diameter", "mm", "long axis of the anatomic neck, without osteophytes", NECK),
    "humeral_head_width": _row("Head width", "mm", "short axis of the anatomic neck", NECK),
    "humeral_head_height": _row("Head height", "mm", "from the anatomic neck's plane to the apex", NECK),
    "neck_shaft_angle": _row("Neck-shaft angle", "deg", "the anatomic neck's normal to the canal", NECK_AND_CANAL),
    "medial_offset": _row(
        "Medial offset",
        "mm",
        "head's centre from the canal, the way it faces",
        NECK_AND_CANAL,
        detail="Offsets published against the epicondyles differ.",
    ),
    "posterior_offset": _row(
        "Posterior offset", "mm", "the same, square to that way", NECK_AND_CANAL, directions=("anterior", "posterior")
    ),
    "humeral_retroversion": _row(
        "Humeral version",
        "deg",
        "the anatomic neck's normal to the epicondyles, seen along the canal",
        (*NECK_AND_CANAL, *movable.ELBOW),
        directions=_VERSION[::-1],
        detail="It is never guessed without the elbow.",
    ),
    "groove_angle": _row(
        "Bicipital groove angle",
        "deg",
        "from straight away from the head; it does not predict version",
        NECK_AND_CANAL,
        detail="Of the groove's floor, forwards.",
    ),
    "canal_width": _row(
        "Canal width",
        "mm",
        "inside the cortex, 65 to 105 mm below the head's centre",
        movable.CANAL,
        detail="The mean of the narrowest diameters.",
    ),
}
_BONE_QUALITY = {
    "head_density": _row(
        "Head density",
        "HU",
        "mean above the anatomic neck, 3 mm under the surface",
        NECK,
        detail="Bone within 8 mm of the glenoid is left out, since sclerosis and cysts lie there; deeper cysts are "
        "not.",
    ),
    "metaphysis_density": _row(
        "Metaphysis density",
        "HU",
        f"mean to 10 mm below the anatomic neck; one study set {limit.SOFT_BONE['metaphysis']:g} HU as low",
        NECK,
    ),
    "vault_density": _row(
        "Vault density",
        "HU",
        f"mean 5 to 15 mm behind the face; one study set {limit.SOFT_BONE['vault']:g} HU as low",
        FACE,
    ),
    "cortical_thickness": _row(
        "Cortical thickness",
        "mm",
        "of the shaft, where its canal is measured",
        movable.CANAL,
        detail="The area under each radial profile over the cortex's density, which blur does not change.",
    ),
}
_INSTABILITY = {
    "glenoid_bone_loss": _row(
        "Glenoid bone loss",
        "%",
        "in instability: missing area of the inferior rim's circle; not wear",
        FACE,
        detail="Gaps under 1 mm and the top quarter are left out.",
    ),
    "glenoid_bone_loss_linear": _row("Linear bone loss", "%", "depth of the defect over the circle's diameter", FACE),
    "glenoid_bone_loss_contralateral": _row(
        "Bone loss against the other side",
        "%",
        "of that side's circle, mirrored onto this face",
        FACE,
        compares_sides=True,
    ),
    "glenoid_circle_diameter": _row("Circle diameter", "mm", "of the inferior rim's circle", FACE),
    "glenoid_defect_width": _row("Defect width", "mm", "from the rim to that circle, where widest", FACE),
    "glenoid_defect_direction": _row(
        "Defect direction",
        "deg",
        "from the top; 90° is straight forwards",
        FACE,
        detail="Of the widest part; 90° is three o'clock on a right shoulder.",
    ),
    "glenoid_track": _row("Glenoid track", "mm", "83% of the circle's diameter, less a front defect's width", FACE),
    "hill_sachs_depth": _row(
        "Hill-Sachs depth", "mm", "under the head's surface, continued over it", NECK, smallest=limit.LEAST_HILL_SACHS
    ),
    "hill_sachs_volume": _row("Hill-Sachs volume", "ml", "of the part that is over 1 mm deep", NECK),
    "hill_sachs_interval": _row(
        "Hill-Sachs interval",
        "mm",
        "from the cuff's footprint, which CT does not show, to the medial edge",
        LESION,
        detail=f"The footprint is put {limit.BARE_BONE:g} mm beyond the anatomic neck; move it if you know better.",
    ),
    "distance_to_dislocation": _row(
        "Distance to dislocation",
        "mm",
        "the track less the interval",
        (*FACE, *LESION),
        band_limits=(0, limit.NEAR_TRACK),
    ),
}
_ACROMION = {
    "critical_shoulder_angle": _row(
        "Critical shoulder angle",
        "deg",
        "in the scapular plane; on CT it reads about 3° below radiographs (Mah 2021)",
        (*PLANE, "acromion_lateral"),
        detail="At the inferior pole, between the superior pole and the tangent to the acromion.",
    ),
    "acromiohumeral_interval": _row(
        "Acromiohumeral interval",
        "mm",
        "least distance in 3D",
        detail="From the acromion's undersurface to the humerus. The radiographic limit of 7 mm does not apply.",
    ),
    "posterior_acromial_height": _row(
        "Posterior acromial height",
        "mm",
        "its rear end above the glenoid's centre",
        (*PLANE, *movable.ACROMION),
        detail="Of the undersurface, seen from the side. Limits for radiographs do not apply to it or to the coverage.",
    ),
    "posterior_acromial_coverage": _row(
        "Posterior acromial coverage",
        "deg",
        "its rear end from upright, seen from that centre",
        (*PLANE, *movable.ACROMION),
    ),
    "acromial_tilt": _row("Acromial tilt", "deg", "its undersurface from upright", (*PLANE, *movable.ACROMION)),
    "coracohumeral_distance": _row(
        "Coracohumeral distance",
        "mm",
        "least in 3D; it changes as the arm turns",
        detail="From the coracoid's last 16 mm.",
    ),
}


def _completed(name: str, definition: Definition, group: str) -> Definition:
    if name not in _PUBLISHED:
        return replace(definition, group=group)
    mean, sd, source = _PUBLISHED[name]
    figure = f"{mean} ± {sd}".replace("-", "−") + ("°" if definition.unit == "deg" else f" {definition.unit}")
    return replace(definition, group=group, normal=f"{figure} ({source})", normal_range=(mean - 2 * sd, mean + 2 * sd))


_GROUPS = {
    GLENOID: _GLENOID,
    JOINT: _JOINT,
    HUMERUS: _HUMERUS,
    BONE_QUALITY: _BONE_QUALITY,
    INSTABILITY: _INSTABILITY,
    ACROMION: _ACROMION,
}
MEASUREMENTS = {name: _completed(name, row, group) for group, rows in _GROUPS.items() for name, row in rows.items()}
RIM_LOSS = tuple(name for name in _INSTABILITY if name.startswith("glenoid"))
