"""How each number and landmark follows from the geometry. Any of the calls may raise `Unmeasurable`."""

from collections.abc import Callable, Iterable
from contextlib import suppress

import numpy as np

from shoulderkit.anatomy import joint, thresholds, vault
from shoulderkit.anatomy.blade import NO_BORDER
from shoulderkit.anatomy.glenoid import Glenoid
from shoulderkit.anatomy.hill_sachs import INTERVAL_POINTS
from shoulderkit.anatomy.humerus import Humerus
from shoulderkit.anatomy.shoulder import Geometry
from shoulderkit.anatomy.vectors import Unmeasurable, degrees_between, lengths

Values = dict[str, Callable[[], float | np.ndarray]]
Points = dict[str, np.ndarray]


def joint_values(geometry: Geometry) -> Values:
    of_scapula = _glenoid(geometry) | _before_wear(geometry) | _rim(geometry) | _acromion(geometry)
    return humerus_values(geometry.arm) | of_scapula | _joint(geometry)


def humerus_values(arm: Callable[[], Humerus]) -> Values:
    def offset(axis: int) -> float:
        return arm().frame().local(arm().head().sphere.centre)[axis]

    return {
        "humeral_head_radius": lambda: arm().head().sphere.radius,
        "osteophyte_size": lambda: arm().osteophytes().size,
        "humeral_head_diameter": lambda: arm().neck().diameters[0],
        "humeral_head_width": lambda: arm().neck().diameters[1],
        "humeral_head_height": lambda: arm().neck().height,
        "neck_shaft_angle": lambda: degrees_between(arm().canal().distal, arm().neck().frame.axes[2]),
        "medial_offset": lambda: offset(2),
        "posterior_offset": lambda: -offset(0),
        "humeral_retroversion": lambda: arm().retroversion(),
        "groove_angle": lambda: arm().bicipital_groove().angle,
        "canal_width": lambda: arm().cortex().canal_width,
        "cortical_thickness": lambda: arm().cortex().thickness,
        "head_density": lambda: arm().spongy_head().mean(),
        "metaphysis_density": lambda: arm().spongy_metaphysis().mean(),
        "hill_sachs_depth": lambda: arm().hill_sachs().depth,
        "hill_sachs_volume": lambda: arm().hill_sachs().volume_ml,
        "hill_sachs_interval": lambda: arm().hill_sachs_interval(),
    }


def _version(geometry: Geometry, face: Glenoid) -> float:
    x, _, z = geometry.blade().frame.axes @ face.frame.axes[2]
    return np.degrees(np.arctan2(x, z))


def _inclination(geometry: Geometry, face: Glenoid) -> float:
    if geometry.blade().estimated:  # its error would reach 5°
        raise Unmeasurable(NO_BORDER)
    _, y, z = geometry.blade().frame.axes @ face.frame.axes[2]
    return np.degrees(np.arctan2(y, z))


def _glenoid(g: Geometry) -> Values:
    def span(first: str, second: str) -> np.ndarray:
        return g.glenoid().landmarks[f"glenoid_{first}"] - g.glenoid().landmarks[f"glenoid_{second}"]

    def friedman() -> float:
        rear, front = g.blade().frame.local(vault.friedman_chord(g.glenoid(), g.blade().frame))
        return np.degrees(np.arctan2(rear[2] - front[2], front[0] - rear[0]))

    def radius() -> float:
        g.require_detail()
        if g.concavity().ridge is not None:
            raise Unmeasurable("the glenoid has two concavities")
        return vault.face_sphere(g.glenoid()).radius

    return {
        "glenoid_version": lambda: _version(g, g.glenoid()),
        "friedman_version": friedman,
        "glenoid_inclination": lambda: _inclination(g, g.glenoid()),
        "rsa_angle": lambda: g.fossa_floor().rsa_angle,
        "glenoid_height": lambda: lengths(span("superior", "inferior")),
        "glenoid_width": lambda: abs(span("anterior", "posterior") @ g.glenoid().frame.axes[0]),
        "glenoid_radius": radius,
        "vault_depth": g.vault_depth,
        "vault_density": lambda: g.spongy_vault().mean(),
    }


def _before_wear(g: Geometry) -> Values:
    def medialization() -> float:
        if not g.premorbid().from_other_side:
            raise Unmeasurable("only a healthy other side tells wear of the whole face from a short neck")
        return max(g.rough_frame().local(g.premorbid().face.frame.origin)[2], 0)

    return {
        "erosion_depth": lambda: g.premorbid().deepest,
        "glenoid_medialization": medialization,
        "premorbid_version": lambda: _version(g, g.premorbid().face),
        "premorbid_inclination": lambda: _inclination(g, g.premorbid().face),
    }


def _rim(g: Geometry) -> Values:
    def direction() -> float:
        loss = g.bone_loss()
        if loss.direction is None or loss.width < thresholds.LEAST_DEFECT:
            raise Unmeasurable(f"the rim has no defect of {thresholds.LEAST_DEFECT:g} mm or more")
        return loss.direction

    return {
        "glenoid_bone_loss": lambda: g.bone_loss().area,
        "glenoid_bone_loss_linear": lambda: g.bone_loss().linear,
        "glenoid_bone_loss_contralateral": g.loss_against_other_side,
        "glenoid_circle_diameter": lambda: g.bone_loss().diameter,
        "glenoid_defect_width": lambda: g.bone_loss().width,
        "glenoid_defect_direction": direction,
        "glenoid_track": lambda: g.bone_loss().track,
        "distance_to_dislocation": lambda: g.bone_loss().track - g.arm().hill_sachs_interval(),
    }


def _acromion(g: Geometry) -> Values:
    def ends() -> np.ndarray:
        return g.blade().frame.local(np.array(list(g.acromion_ends().values())))[:, :2]

    return {
        "critical_shoulder_angle": lambda: joint.critical_shoulder_angle(
            g.glenoid(), g.acromial_edge(), g.blade().frame
        ),
        "acromiohumeral_interval": lambda: g.acromiohumeral()[0],
        "posterior_acromial_height": lambda: ends()[0, 1],
        "posterior_acromial_coverage": lambda: -np.degrees(np.arctan2(*ends()[0])),
        "acromial_tilt": lambda: np.degrees(np.arctan2(*(ends()[1] - ends()[0]))),
        "coracohumeral_distance": lambda: g.coracohumeral()[0],
    }


def _joint(g: Geometry) -> Values:
    def behind() -> float:
        return -joint.head_offset(g.seated_head(), g.blade().frame)[0]

    return {
        "osteophyte_size": lambda: g.osteophytes().size,
        "head_density": lambda: g.arm().spongy_head().mean(away_from=g.glenoid().points),
        "joint_space": lambda: g.joint_space().narrow,
        "joint_space_minimum": lambda: g.joint_space().least,
        "joint_space_median": lambda: g.joint_space().median,
        "subluxation_index": lambda: 50 + 50 * behind(),
        "subluxation_volume": lambda: np.polyval([-25, 0, 75, 50], np.clip(behind(), -1, 1)),
        "glenoid_axis_index": lambda: 50 - 50 * joint.head_offset(g.seated_head(), g.glenoid().frame)[0],
        "superior_migration": lambda: 100 * joint.head_offset(g.seated_head(), g.glenoid().frame)[1],
    }


def joint_landmarks(g: Geometry, every: bool) -> Points:
    """Those of the face, the scapular plane and the head's centre; with `every`, also the rest."""

    def of_blade() -> Points:
        blade = g.blade()
        points = {
            "trigonum_spinae": None if blade.estimated else blade.trigonum,
            "inferior_angle": blade.inferior_angle,
        }
        return {name: point for name, point in points.items() if point is not None}

    first = [
        lambda: {"glenoid_center": g.glenoid().frame.origin, **g.glenoid().landmarks},
        of_blade,
        lambda: {"acromion_lateral": g.acromial_edge()},
        lambda: {"humeral_head_center": g.head().sphere.centre},
    ]
    rest = [g.acromion_ends, lambda: g.fossa_floor().landmarks, lambda: humerus_landmarks(g.arm())]
    points = _gathered(first + rest if every else first)
    return {name: point for name, point in points.items() if name not in INTERVAL_POINTS or not g.is_worn()}


def humerus_landmarks(arm: Humerus) -> Points:
    return _gathered(
        [
            lambda: {"humeral_head_center": arm.head().sphere.centre},
            lambda: arm.neck().landmarks,
            lambda: arm.canal().landmarks,
            arm.epicondyles,
            lambda: arm.hill_sachs().landmarks,
        ]
    )


def _gathered(sources: Iterable[Callable[[], Points]]) -> Points:
    points: Points = {}
    for source in sources:
        with suppress(Unmeasurable):
            points |= source()
    return points
