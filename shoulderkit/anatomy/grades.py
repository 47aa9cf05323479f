"""From numbers to classes."""

from collections.abc import Mapping

from shoulderkit.anatomy import thresholds as limit

CLASSES = {
    "osteophytes": ("small", "medium", "large"),
    "joint_space": ("physiological", "narrowed", "non-detectable"),
    "alignment": ("concentric", "eccentric"),
    "implant": ("anatomic", "reverse"),
    "walch_type": ("A1", "A2", "B1", "B2", "B3", "C", "D"),
}
Numbers = Mapping[str, float]


def osteophyte_grade(size: float) -> str:
    return "small" if size < limit.MEDIUM_OSTEOPHYTE else "medium" if size <= limit.LARGE_OSTEOPHYTE else "large"


def joint_space_grade(gap: float) -> str:
    return "non-detectable" if gap < limit.VANISHED_GAP else "narrowed" if gap < limit.NARROWED_GAP else "physiological"


def is_eccentric(numbers: Numbers) -> bool:
    """Whether any test that has its number says so."""
    front, back = limit.CENTRED_ON_GLENOID
    tests = {
        "glenoid_axis_index": lambda index: not front <= index <= back,
        "subluxation_index": lambda index: index >= limit.POSTERIOR_SUBLUXATION,
        "superior_migration": lambda share: share > 100 * limit.HIGH_RIDING,
        "acromiohumeral_interval": lambda gap: gap < limit.LEAST_ACROMIOHUMERAL,
    }
    return any(test(numbers[name]) for name, test in tests.items() if name in numbers)


def morphology_rule(osteophytes: str, joint_space: str, alignment: str) -> str:
    """A baseline for benchmarks. It knows nothing of the rotator cuff or the patient, and is never shown as advice."""
    worn_out = joint_space == "non-detectable" and osteophytes == "large"
    return "reverse" if alignment == "eccentric" or worn_out else "anatomic"


def walch_type(numbers: Numbers, on_rear_facet: bool, sunk: bool, rear_erosion: float) -> str:
    """`sunk`: the line between the front and back rims cuts the head."""
    version, subluxation = numbers["glenoid_version"], numbers["subluxation_index"]
    if version >= limit.ANTEVERTED or subluxation < limit.ANTERIOR_SUBLUXATION:
        return "D"
    if on_rear_facet:
        return "B2"
    # Bone wears only where its cartilage has gone.
    is_eroded = rear_erosion >= limit.LEAST_EROSION and numbers["joint_space"] < limit.NARROWED_GAP
    if version < limit.DYSPLASTIC_VERSION:
        return "B3" if is_eroded and numbers["joint_space"] < limit.VANISHED_GAP else "C"
    if is_eroded and (version <= limit.WORN_VERSION or subluxation >= limit.POSTERIOR_SUBLUXATION):
        return "B3"
    if numbers["glenoid_axis_index"] > limit.CENTRED_ON_GLENOID[1] or subluxation >= limit.POSTERIOR_SUBLUXATION:
        return "B1"
    return "A2" if sunk else "A1"


def track_grade(distance_to_dislocation: float) -> str:
    return "off" if distance_to_dislocation <= 0 else "near" if distance_to_dislocation < limit.NEAR_TRACK else "on"
