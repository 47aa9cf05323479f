"""A site's own muscle volumes by sex and age: the table that a batch writes, and a patient is compared with.

A batch takes the volumes that are not partial, each person once, and needs five people of a sex. Its bands are under
60, 60 to 69, 70 to 79, and 80 and over; one with fewer than five people joins a neighbour. One table may hold the rows
of all muscles, and a row without a `measurement` is of `deltoid_volume`.
"""

import itertools
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, stdev

from shoulderkit.anatomy.vectors import Unmeasurable
from shoulderkit.cases import parse_age, parse_sex
from shoulderkit.errors import RefusedInput
from shoulderkit.structures import CUFF
from shoulderkit.tables import parse_number, read_table, write_table

LEAST_CASES = 5
_COLUMNS = ("sex", "band", "mean", "SD", "n", "source", "measurement")
_DELTOID = "deltoid_volume"  # what a row is of, unless it says
CUFF_VOLUMES = tuple(f"{muscle}_{kind}" for muscle in CUFF for kind in ("volume", "lateral_volume"))
_VOLUMES = (_DELTOID, *CUFF_VOLUMES)
_LIMITS = (0, 60, 70, 80, math.inf)  # of the age bands
_MEAN_ML = (2, 2000)
_BANDS: dict[str, Callable[..., tuple[float, float]]] = {  # the first age in the band, and the first above it
    r"(?:under|<) ?(\d+)": lambda high: (0, high),
    r"(\d+) ?(?:to|-|–) ?(\d+)": lambda low, last: (low, last + 1),
    r"(\d+) ?(?:and over|\+)": lambda low: (low, math.inf),
    r"(?:≥|>=) ?(\d+)": lambda low: (low, math.inf),
    r"all(?: ages)?": lambda: (0, math.inf),
}


@dataclass(frozen=True)
class Person:
    sex: str
    age: float
    millilitres: float
    measurement: str = _DELTOID


@dataclass(frozen=True)
class Norm:
    """A muscle's volume in people of one sex with `low <= age < high`."""

    sex: str
    low: float
    high: float
    mean: float
    sd: float
    n: int
    source: str
    measurement: str

    @property
    def band(self) -> str:
        if self.high == math.inf:
            return f"{self.low:g} and over" if self.low else "all ages"
        return f"{self.low:g} to {self.high - 1:g}" if self.low else f"under {self.high:g}"

    @property
    def description(self) -> str:
        group = f"{self.n} {'women' if self.sex == 'f' else 'men'}, {self.band}"
        source = f" ({self.source})" if self.source else ""
        return (
            f"The reference {self.measurement.replace('_', ' ')} is {self.mean:g} ± {self.sd:g} ml in {group}{source}."
        )

    def percentile(self, millilitres: float) -> float:
        """By Student's t, since the mean and the SD of a few cases are themselves uncertain."""
        from scipy.special import stdtr

        return 100 * float(stdtr(self.n - 1, (millilitres - self.mean) / self.sd / math.sqrt(1 + 1 / self.n)))


@dataclass(frozen=True)
class Reference:
    """A table's rows for one patient, and why there may be none."""

    norms: Sequence[Norm]
    why_none: str

    @classmethod
    def for_patient(cls, table: Path | str | None, age: float | str | None, sex: str | None) -> "Reference":
        """Whatever is given is checked."""
        years, sex = parse_age("" if age is None else str(age)), parse_sex(sex or "")
        if not table:
            return cls([], "give the age, the sex and a reference table, which a batch over your own cohort writes")
        norms = read_reference(table)
        if years is None or sex is None:
            return cls([], "give the age and the sex")
        rows = [norm for norm in norms if norm.sex == sex and norm.low <= years < norm.high]
        return cls(rows, "the reference table has no row for this volume, sex and age")

    def norm(self, measurement: str) -> Norm:
        for norm in self.norms:
            if norm.measurement == measurement:
                return norm
        raise Unmeasurable(self.why_none)


def write_reference(path: Path, people: Sequence[Person], source: str) -> list[Norm]:
    """Each person counts once for a volume. A sex with too few gets no row; with no row at all, nothing is written."""
    norms = [
        norm
        for name in dict.fromkeys(person.measurement for person in people)
        for sex in "fm"
        for norm in _pooled([person for person in people if (person.measurement, person.sex) == (name, sex)], source)
    ]
    if norms:
        rows = [(norm.sex, norm.band, norm.mean, norm.sd, norm.n, norm.source, norm.measurement) for norm in norms]
        write_table(path, _COLUMNS, rows)
    return norms


def _pooled(people: Sequence[Person], source: str) -> list[Norm]:
    """The smallest band joins its smaller neighbour, until none is too small."""
    if len(people) < LEAST_CASES:
        return []
    limits = list(_LIMITS)
    while True:
        bands = list(itertools.pairwise(limits))
        volumes = [[person.millilitres for person in people if low <= person.age < high] for low, high in bands]
        counts = list(map(len, volumes))
        if min(counts) >= LEAST_CASES:
            break
        smallest = counts.index(min(counts))
        neighbour = min((n for n in (smallest - 1, smallest + 1) if 0 <= n < len(counts)), key=counts.__getitem__)
        del limits[max(smallest, neighbour)]
    sex, measurement = people[0].sex, people[0].measurement
    norms = [
        Norm(sex, *band, round(mean(group), 1), round(stdev(group), 1), len(group), source, measurement)
        for band, group in zip(bands, volumes, strict=True)
    ]
    return [norm for norm in norms if norm.sd > 0]


def read_reference(path: Path | str) -> list[Norm]:
    norms: list[Norm] = []
    try:
        for line, row in read_table(path, ("sex", "band", "mean", "sd", "n")):
            norm = _norm(row, f"Line {line} of the table")
            alike = [other for other in norms if (other.measurement, other.sex) == (norm.measurement, norm.sex)]
            if any(other.low < norm.high and norm.low < other.high for other in alike):
                raise RefusedInput(f"Line {line} of the table overlaps an earlier band of that sex.")
            norms.append(norm)
    except RefusedInput as refusal:  # a batch has two tables
        raise RefusedInput(str(refusal).replace("he table", "he reference table", 1)) from refusal
    if not norms:
        raise RefusedInput("The reference table has no rows.")
    return norms


def _norm(row: Mapping[str, str], where: str) -> Norm:
    if (sex := parse_sex(row.get("sex", ""), f"{where}: its sex")) is None:
        raise RefusedInput(f"{where} needs a sex of f or m.")
    band = " ".join(row.get("band", "").lower().split())
    matches = ((re.fullmatch(pattern, band), ages) for pattern, ages in _BANDS.items())
    low, high = next((ages(*map(int, match.groups())) for match, ages in matches if match), (0, 0))
    if low >= high:
        raise RefusedInput(f"{where} needs a band of ages such as under 60, 60 to 69, or 80 and over.")
    average, sd, n = (parse_number(row.get(column, ""), f"{where}: its {column}") for column in ("mean", "sd", "n"))
    if not (_MEAN_ML[0] <= average <= _MEAN_ML[1] and sd > 0):
        raise RefusedInput(f"{where} needs the mean and the SD of the muscle's volume, in ml.")
    if not (n >= LEAST_CASES and n.is_integer()):
        raise RefusedInput(f"{where} needs an n of at least {LEAST_CASES}; pool it with a neighbouring band.")
    measurement = "_".join(row.get("measurement", "").lower().split()) or _DELTOID
    if measurement not in _VOLUMES:
        raise RefusedInput(f"{where} needs a measurement that is one of {', '.join(_VOLUMES)}.")
    return Norm(sex, low, high, average, sd, int(n), row.get("source", ""), measurement)
