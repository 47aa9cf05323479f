"""Every figure of a review, from the shoulders that `measuring` describes.

A pending correction has no corrected mask, so it enters no comparison of masks. Its ratings do count: leaving them out
would drop the worst masks from the acceptance.

A shoulder is accepted only if all its reviewers accept it, and takes its worst grade. Tables give the median and the
5th and 95th percentiles over shoulders, each the mean of its reviewers. Agreement between reviewers is given for their
masks, and for both ratings as Cohen's κ, linear for the grade.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np

from shoulderkit.stats.classification import cohen_kappa
from shoulderkit.stats.intervals import Figures, proportion, spread
from shoulderkit.stats.non_inferiority import NON_INFERIOR, NOT_SHOWN, TOO_FEW, paired_test, unpaired_test
from shoulderkit.structures import is_kind
from shoulderkit.studies.review.opinion import CORRECTIONS

WITHHELD, NO_OUTLINES = "withheld until every review is finished", "no independent outlines"
_Values = Mapping[str, float | None]
_Shoulders = Sequence[Figures]


def score(shoulders: _Shoulders, structures: Sequence[str], margins: Mapping[str, float]) -> Figures:
    reviews = [review for shoulder in shoulders for review in shoulder["reviews"].values()]
    names = sorted({name for shoulder in shoulders for name in shoulder["reviews"]})
    members: dict[str, dict[str, list[Figures]]] = defaultdict(lambda: defaultdict(list))
    for shoulder in shoulders:
        for detail, value in ({"grade": _worst(shoulder)} | shoulder["groups"]).items():
            if value:
                members[detail][value].append(shoulder)
    order = {name: str(rank) for rank, name in enumerate([*CORRECTIONS, "under 60"])}
    return {
        "n_shoulders": len(shoulders),
        "n_reviews": len(reviews),
        "unrated": sum(review["correction"] is None for review in reviews),
        "pending": sum(review["correction"] is not None and review["structures"] is None for review in reviews),
        "margins": dict(margins),
        "overall": _summary(shoulders, structures),
        "reviewers": {name: _summary(_as_seen_by(name, shoulders), structures) for name in names},
        "subgroups": {
            detail: {
                value: _summary(groups[value], structures) for value in sorted(groups, key=lambda v: order.get(v, v))
            }
            for detail, groups in members.items()
        },
        "agreement": {
            "pairs": [
                _agreement(pair, rated) for pair in combinations(names, 2) if (rated := _rated_by(pair, shoulders))
            ],
            "masks": {structure: _spreads(shoulders, structure, "others") for structure in structures},
        },
        "non_inferiority": {
            origin: {structure: _tests(group, names, structure, margins) for structure in structures}
            for origin, group in members["origin"].items()
        },
        "shoulders": list(shoulders),
    }


def mean_of(rows: Sequence[_Values]) -> dict[str, float | None]:
    """Of each metric; undefined if it is in any row."""
    columns = {metric: [row.get(metric) for row in rows] for metric in (rows[0] if rows else ())}
    return {metric: None if None in values else float(np.mean(np.array(values))) for metric, values in columns.items()}


def _as_seen_by(name: str, shoulders: _Shoulders) -> _Shoulders:
    return [
        shoulder | {"reviews": {name: shoulder["reviews"][name]}}
        for shoulder in shoulders
        if name in shoulder["reviews"]
    ]


def _worst(shoulder: Figures) -> str | None:
    """Once all its reviewers have rated it."""
    grades = [review["correction"] for review in shoulder["reviews"].values()]
    return None if None in grades else max(grades, key=CORRECTIONS.index)


def _comparisons(shoulder: Figures, structure: str) -> list[Figures]:
    """One for each reviewer, once all have finished."""
    compared = [(review["structures"] or {}).get(structure, {}) for review in shoulder["reviews"].values()]
    return compared if all(compared) else []


def _values(shoulder: Figures, structure: str, against: str) -> _Values:
    return mean_of([comparison[against] for comparison in _comparisons(shoulder, structure)])


def _spreads(shoulders: _Shoulders, structure: str, against: str) -> Figures:
    rows = [row for shoulder in shoulders if (row := _values(shoulder, structure, against))]
    return {
        metric: spread([value for row in rows if (value := row[metric]) is not None])
        for metric in (rows[0] if rows else ())
    }


def _summary(shoulders: _Shoulders, structures: Sequence[str]) -> Figures:
    rated = [shoulder for shoulder in shoulders if _worst(shoulder)]
    accepted = [all(review["acceptable"] for review in shoulder["reviews"].values()) for shoulder in rated]
    return {
        "accepted": proportion(accepted, [shoulder["patient"] for shoulder in rated]),
        "corrections": {grade: sum(_worst(shoulder) == grade for shoulder in rated) for grade in CORRECTIONS},
        "masks": {structure: _spreads(shoulders, structure, "mask") for structure in structures},
    }


def _rated_by(names: Sequence[str], shoulders: _Shoulders) -> _Shoulders:
    return [
        shoulder for shoulder in shoulders if all(shoulder["reviews"].get(name, {}).get("correction") for name in names)
    ]


def _agreement(names: Sequence[str], shoulders: _Shoulders) -> Figures:
    figures: Figures = {"reviewers": list(names), "n": len(shoulders)}
    for rating, classes in (("acceptable", (False, True)), ("correction", CORRECTIONS)):
        first, second = ([shoulder["reviews"][name][rating] for shoulder in shoulders] for name in names)
        kappa = cohen_kappa(first, second, classes, "linear")
        figures[rating] = {"same": float(np.mean(np.equal(first, second))), "linear_kappa": kappa}
        if kappa is None:
            figures[rating]["reason"] = "every rating is the same"
    return figures


def _is_redrawn(shoulder: Figures, structure: str) -> bool:
    """Whether every reviewer changed it. An outline left as it was is the mask's own copy, which cannot judge it."""
    comparisons = _comparisons(shoulder, structure)
    return bool(comparisons) and all(comparison["mask"]["dice"] not in (1, None) for comparison in comparisons)


def _tests(shoulders: _Shoulders, names: Sequence[str], structure: str, margins: Mapping[str, float]) -> Figures:
    """An overall claim needs every metric and reviewer to pass, so it takes no correction for multiplicity."""
    redrawn = [shoulder for shoulder in shoulders if _is_redrawn(shoulder, structure)]
    paired: Figures = defaultdict(dict)
    unpaired: Figures = defaultdict(dict)
    for metric in (metric for metric in margins if metric != "fat" or is_kind(structure, "muscle")):
        pairs = {name: _pairs(_as_seen_by(name, redrawn), structure, metric) for name in names}
        between = np.concatenate([theirs for _, theirs in pairs.values()])
        worst = float(np.max(1 - between if metric == "dice" else between, initial=0))
        for name, (ours, theirs) in pairs.items():
            paired[name][metric] = paired_test(ours, theirs, margins[metric], metric == "dice")
            unpaired[name][metric] = unpaired_test(ours, theirs, worst, metric == "dice")
    verdicts = {test["verdict"] for tests in paired.values() for test in tests.values()}
    verdict = min(verdicts, key=(TOO_FEW, NOT_SHOWN, NON_INFERIOR).index) if redrawn else NO_OUTLINES
    if any(review["structures"] is None for shoulder in shoulders for review in shoulder["reviews"].values()):
        verdict = WITHHELD
    counts = {"n_shoulders": len(shoulders), "n_redrawn": len(redrawn)}
    return {"verdict": verdict, **counts, "paired": dict(paired), "paper_variant": dict(unpaired)}


def _pairs(shoulders: _Shoulders, structure: str, metric: str) -> np.ndarray:
    """Two rows, the mask's value and the other reviewers', with a column for each patient."""
    patients = defaultdict(list)
    for shoulder in shoulders:
        pair = [_values(shoulder, structure, against).get(metric) for against in ("mask", "others")]
        if None not in pair:
            patients[shoulder["patient"]].append(np.array(pair))
    return np.reshape([np.mean(pairs, axis=0) for pairs in patients.values()], (-1, 2)).T
