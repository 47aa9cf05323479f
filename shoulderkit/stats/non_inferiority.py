"""Tests that a mask is no further from a reviewer than the other reviewers are, give or take a margin.

Each value is one patient's. Rounding stops floating-point noise from breaking ties.

For each origin, structure, reviewer and metric, the mask's distance from the reviewer is paired with the mean of the
other reviewers' distances from them. The test is a one-sided signed-rank test on the differences plus the margin
(Ostmeier et al., Sci Rep 2023;13:16153). The unpaired variant of Rajabzadeh-Oghaz et al. (Algorithms 2025;18:432) takes
the worst disagreement between reviewers as its margin, so one bad case makes passing easier.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from shoulderkit.stats.intervals import Figures

ALPHA = 0.05
NON_INFERIOR, NOT_SHOWN, TOO_FEW = "non-inferior", "not shown", "too few cases"
_FEWEST_PAIRS = 5  # with fewer, a signed-rank test cannot reach ALPHA


def paired_test(ours: ArrayLike, theirs: ArrayLike, margin: float, higher_is_better: bool) -> Figures:
    """Wilcoxon's one-sided signed-rank test."""
    sign = 1 if higher_is_better else -1
    differences = np.round(sign * np.subtract(ours, theirs) + margin, 9)
    figures: Figures = {"margin": margin, "n": len(differences), "statistic": None, "p": None}
    if len(differences) < _FEWEST_PAIRS:
        return figures | {"verdict": TOO_FEW}
    if not differences.any():
        return figures | {"verdict": NOT_SHOWN, "reason": "every difference is exactly at the margin"}
    return figures | _verdict(stats.wilcoxon(differences, alternative="greater"))


def unpaired_test(ours: ArrayLike, theirs: ArrayLike, margin: float, higher_is_better: bool) -> Figures:
    """The deltoid paper's variant, a one-sided rank-sum test."""
    sign = 1 if higher_is_better else -1
    shifted, others = np.round(np.multiply(sign, ours) + margin, 9), np.round(np.multiply(sign, theirs), 9)
    figures: Figures = {"margin": margin, "n": len(shifted), "statistic": None, "p": None}
    if len(shifted) < _FEWEST_PAIRS:
        return figures | {"verdict": TOO_FEW}
    if np.ptp([*shifted, *others]) == 0:
        return figures | {"verdict": NOT_SHOWN, "reason": "every value is the same"}
    return figures | _verdict(stats.mannwhitneyu(shifted, others, alternative="greater"))


def _verdict(test: Any) -> Figures:
    verdict = NON_INFERIOR if test.pvalue < ALPHA else NOT_SHOWN
    return {"statistic": float(test.statistic), "p": float(test.pvalue), "verdict": verdict}
