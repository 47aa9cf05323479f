"""The limits that an automatic plan aims for. They are this software's defaults, and none is clinically validated."""

from dataclasses import dataclass
from math import inf


@dataclass(frozen=True)
class Rule:
    subject: str
    low: float
    high: float
    wanted: str

    def allows(self, value: float) -> bool:
        return self.low <= round(value, 1) <= self.high

    def nearest(self, value: float) -> float:
        return min(max(value, self.low), self.high)


LEAST_REVERSE_SEATING = 50.0
MOST_FILLING = 70.0  # %

_SHARED = {
    "reaming_depth": Rule("reaming is", 0, 3, "3 mm or less"),
    "stem_filling_outer": Rule("the stem's share of the shaft's width is", 0, MOST_FILLING, "70% or less"),
    "stem_filling_inner": Rule("the stem's share of the canal's width is", 0, MOST_FILLING, "70% or less"),
}
RULES = {  # by the kind of prosthesis, then by the number that each limits
    "anatomic": {
        "implant_version": Rule("version is", -10, 5, "from 10° of retroversion to 5° of anteversion"),
        "implant_inclination": Rule("inclination is", -10, 10, "within 10°"),
        "seating": Rule("seating is", 80, 100, "80% or more"),
        "head_overhang": Rule("the head overhangs the cut by", 0, 1, "1 mm or less"),
        "head_center_shift": Rule("the head's centre moves by", 0, 3, "3 mm or less"),
        "radial_mismatch": Rule("the radial mismatch is", 4, 10, "4 to 10 mm"),
        "head_eccentricity": Rule("the head's eccentricity is", 0, 4, "4 mm or less"),
        **_SHARED,
    },
    "reverse": {
        "implant_version": Rule("version is", -10, 0, "0 to 10° of retroversion"),
        "implant_inclination": Rule("inclination is", -15, 0, "0 to 15° inferior"),
        "seating": Rule("seating is", 80, 100, f"80%, and at the least {LEAST_REVERSE_SEATING:g}%"),
        "inferior_rim_offset": Rule("the baseplate's lower edge is", -2, 2, "within 2 mm of the inferior rim"),
        "inferior_overhang": Rule("the inferior overhang is", 2, 5, "2 to 5 mm"),
        "central_length": Rule("the post's length in bone is", 10, inf, "10 mm or more"),
        "notch_distance": Rule("the distance from a screw's exit to a notch is", 5, inf, "5 mm or more"),
        "cut_retroversion": Rule("the humeral cut's version is", 0, 30, "0 to 30° of retroversion"),
        **_SHARED,
    },
}
