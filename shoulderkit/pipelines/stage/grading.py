"""A shoulder's measurements, grades, landmarks and flags, and the reason for each one that is absent."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager

import numpy as np

from shoulderkit.anatomy import grades, thresholds
from shoulderkit.anatomy.humerus import Humerus
from shoulderkit.anatomy.shoulder import Geometry
from shoulderkit.anatomy.vectors import Unmeasurable
from shoulderkit.pipelines.stage import checks, values
from shoulderkit.pipelines.stage.definitions import B3_OR_C, GRADES, NO_INTERVAL
from shoulderkit.pipelines.stage.measurements import INSTABILITY, MEASUREMENTS
from shoulderkit.result import Grade, Measurement, Shoulder

_OF_INSTABILITY = [name for name, definition in MEASUREMENTS.items() if definition.group == INSTABILITY]
_ARTHRITIC = "the joint is arthritic, and wear cannot be told from the lesions of instability"


def stage_shoulder(geometry: Geometry, shoulder: Shoulder, walch: str | None = None) -> None:
    """Fill in `shoulder`. `walch` is the surgeon's own type."""
    withheld = _OF_INSTABILITY if geometry.is_worn() else []
    _record(shoulder, values.joint_values(geometry), [name for name in MEASUREMENTS if name not in withheld])
    shoulder.missing |= dict.fromkeys(withheld, _ARTHRITIC)
    _place(shoulder, values.joint_landmarks(geometry, every=True), geometry.manual)
    _grade(shoulder, geometry)
    if walch:
        shoulder.grades["walch_type"] = Grade(walch, "manual")
        shoulder.missing.pop("walch_type", None)
    shoulder.flags += [*checks.joint_flags(geometry), *checks.premorbid_flags(geometry), *checks.value_flags(shoulder)]


def stage_humerus(arm: Humerus, shoulder: Shoulder) -> None:
    """Fill in a shoulder that has no scapula."""
    measures = values.humerus_values(lambda: arm)
    _record(shoulder, measures, [name for name in MEASUREMENTS if name in measures])
    _place(shoulder, values.humerus_landmarks(arm), arm.manual)
    with _or_missing(shoulder, "osteophytes"):
        shoulder.grades["osteophytes"] = Grade(_osteophytes(shoulder), "geometry")
    absent = [name for name in (*MEASUREMENTS, *GRADES) if name not in (*measures, "osteophytes")]
    shoulder.missing |= dict.fromkeys(absent, "there is no scapula in the mask")
    shoulder.flags += [*checks.humerus_flags(arm), *checks.voxel_flags(arm), *checks.value_flags(shoulder)]


def measure_joint(geometry: Geometry, shoulder: Shoulder, names: Iterable[str]) -> None:
    """Give `shoulder` only these measurements, or the reason for each that is absent, and the main landmarks."""
    _record(shoulder, values.joint_values(geometry), names)
    _place(shoulder, values.joint_landmarks(geometry, every=False), geometry.manual)


def _record(shoulder: Shoulder, measures: values.Values, names: Iterable[str]) -> None:
    for name in names:
        with _or_missing(shoulder, name):
            value = round(float(measures[name]()), 2) + 0.0
            shoulder.measurements[name] = Measurement(value, MEASUREMENTS[name].unit)


def _place(shoulder: Shoulder, points: values.Points, manual: Mapping[str, np.ndarray]) -> None:
    shoulder.landmarks |= {name: np.round(point, 2).tolist() for name, point in {**points, **manual}.items()}
    shoulder.manual = list(manual)


@contextmanager
def _or_missing(shoulder: Shoulder, name: str) -> Iterator[None]:
    try:
        yield
    except Unmeasurable as reason:
        shoulder.missing[name] = str(reason)


def _grade(shoulder: Shoulder, geometry: Geometry) -> None:
    if geometry.metal:
        shoulder.missing |= dict.fromkeys([*grades.CLASSES, *GRADES], "there is metal near the joint")
        return
    rules: dict[str, Callable[[], str]] = {
        "osteophytes": lambda: _osteophytes(shoulder),
        "joint_space": lambda: grades.joint_space_grade(_number(shoulder, "joint_space")),
        "alignment": lambda: _alignment(shoulder, geometry),
        "implant": lambda: grades.morphology_rule(
            *(_class(shoulder, name) for name in ("osteophytes", "joint_space", "alignment"))
        ),
        "walch_type": lambda: _walch(shoulder, geometry),
        "track": lambda: grades.track_grade(_number(shoulder, "distance_to_dislocation")),
    }
    for name, rule in rules.items():
        with _or_missing(shoulder, name):
            shoulder.grades[name] = Grade(rule(), "rule" if name == "implant" else "geometry")


def _number(shoulder: Shoulder, name: str) -> float:
    if name not in shoulder.measurements:
        raise Unmeasurable(shoulder.missing[name])
    return shoulder.measurements[name].value


def _class(shoulder: Shoulder, name: str) -> str:
    if name not in shoulder.grades:
        raise Unmeasurable(shoulder.missing[name])
    return shoulder.grades[name].value


def _osteophytes(shoulder: Shoulder) -> str:
    return grades.osteophyte_grade(_number(shoulder, "osteophyte_size"))


def _alignment(shoulder: Shoulder, geometry: Geometry) -> str:
    geometry.require_detail()
    geometry.hanging_head()
    _number(shoulder, "subluxation_index")
    if grades.is_eccentric({name: measurement.value for name, measurement in shoulder.measurements.items()}):
        return "eccentric"
    if "acromiohumeral_interval" in shoulder.missing:
        shoulder.flags.append(NO_INTERVAL())
    return "concentric"


def _walch(shoulder: Shoulder, geometry: Geometry) -> str:
    if not geometry.is_worn():
        for name in ("joint_space", "osteophytes"):
            _class(shoulder, name)
        raise Unmeasurable("it describes osteoarthritis, and neither joint space nor osteophytes show any")
    names = ("glenoid_version", "subluxation_index", "glenoid_axis_index", "joint_space")
    numbers = {name: _number(shoulder, name) for name in names}
    _class(shoulder, "alignment")
    glenoid, head, shape = geometry.glenoid(), geometry.head(), geometry.concavity()
    contact = head.sphere.distance(glenoid.points) + 100 * (glenoid.inset < 2)
    on_rear_facet = shape.ridge is not None and contact[shape.rear].min() < contact[~shape.rear].min()
    line = np.linspace(glenoid.landmarks["glenoid_anterior"], glenoid.landmarks["glenoid_posterior"], 30)
    walch = grades.walch_type(
        numbers, on_rear_facet, head.sphere.distance(line).min() < 0, geometry.premorbid().deepest_behind
    )
    if walch in ("B3", "C") and numbers["glenoid_version"] < thresholds.DYSPLASTIC_VERSION:
        shoulder.flags.append(B3_OR_C())
    return walch
