"""95% intervals. A patient's shoulders are never taken as independent, and no interval is a single point.

An accuracy has Wilson's interval, on Kish's effective size, rounded outwards. F1, Fleiss' κ and differences have
percentiles of 9,999 seeded resamples of patients, or an `interval_reason` where those do not vary. The readers' mean
accuracy has the same, or Wilson's where they do not vary or the readers are right and wrong together.
"""

import math
import warnings
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

Figures = dict[str, Any]
Patients = Sequence[Hashable]  # of each case
RESAMPLES = 9999


def effective_size(patients: Patients) -> int:
    """Kish's number of independent cases, if a patient's cases all agree. That errs towards wider intervals."""
    sizes = Counter(patients).values()
    return sum(sizes) ** 2 // sum(size**2 for size in sizes)


def wilson_interval(share: float, patients: Patients) -> list[float]:
    """Of a share of these cases. A count that is not whole, as ties leave it, is rounded outwards."""
    size = effective_size(patients)
    count = round(share * size, 9)
    low, high = (stats.binomtest(k, size).proportion_ci(method="wilson") for k in (math.floor(count), math.ceil(count)))
    return [float(low.low), float(high.high)]


def proportion(outcomes: Sequence[bool], patients: Patients) -> Figures:
    """The share of the cases whose outcome is true."""
    count, total = sum(outcomes), len(outcomes)
    if not total:
        return {"count": 0, "n": 0, "share": None, "interval": None}
    return {"count": count, "n": total, "share": count / total, "interval": wilson_interval(count / total, patients)}


def bootstrap_interval(
    statistic: Callable[[np.ndarray], np.ndarray], terms: ArrayLike, patients: Patients, prefix: str = ""
) -> Figures:
    """The percentile interval over resampled patients. Resamples in which `statistic` is NaN are dropped and counted.

    `terms` has a row for each case. `statistic` gets the sums of its columns, in a row for each resample.
    """
    names, owners = np.unique(np.asarray(patients), return_inverse=True)
    if len(names) < 2:
        return {f"{prefix}interval": None, f"{prefix}interval_reason": "it needs two patients"}
    by_patient = np.zeros((len(names), np.shape(terms)[1]))
    np.add.at(by_patient, owners, terms)

    def of_resamples(drawn: np.ndarray, axis: int) -> np.ndarray:
        # Counting each patient's draws makes all the sums one product of matrices.
        rows = np.atleast_2d(drawn).astype(np.intp)
        counts = np.bincount((rows + len(names) * np.arange(len(rows))[:, None]).ravel(), minlength=rows.size)
        return statistic(counts.reshape(rows.shape) @ by_patient)

    with warnings.catch_warnings(action="ignore"):  # SciPy warns of undefined resamples, and of equal ones
        values = stats.bootstrap(
            [np.arange(len(names))], of_resamples, n_resamples=RESAMPLES, batch=500, method="percentile", rng=0
        ).bootstrap_distribution
        ends = np.nanpercentile(values, [2.5, 97.5]).tolist()
    figures = {f"{prefix}interval": ends, f"{prefix}undefined_resamples": int(np.isnan(values).sum())}
    if ends[1] - ends[0] > 1e-9:
        return figures
    return figures | {f"{prefix}interval": None, f"{prefix}interval_reason": "the resamples do not vary"}


def ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """NaN where the whole is zero."""
    return np.divide(part, whole, out=np.full(np.broadcast(part, whole).shape, np.nan), where=np.abs(whole) > 1e-12)


def mean_ratio(sums: np.ndarray) -> np.ndarray:
    """For each row, the mean of the defined ratios. The first half of the columns are parts, and the rest wholes."""
    ratios = ratio(*np.hsplit(sums, 2))
    return ratio(np.nansum(ratios, axis=1), np.isfinite(ratios).sum(axis=1))


def spread(values: Sequence[float]) -> Figures:
    low, median, high = np.percentile(values, [5, 50, 95]).tolist() if len(values) else [None] * 3
    return {"n": len(values), "median": median, "percentile_5": low, "percentile_95": high}
