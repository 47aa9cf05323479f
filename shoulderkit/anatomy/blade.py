"""The scapular frame, from the glenoid's centre, the trigonum spinae and the inferior angle.

The trigonum is where the ridge of the spine, followed over its medial 40 mm, meets the medial border. The inferior
angle is the middle of the blade's last 3 mm. The axis runs from the trigonum to the glenoid's centre, and the plane
also holds the inferior angle.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from shoulderkit.anatomy.bone import Bone
from shoulderkit.anatomy.template import Fit, mean_scapula
from shoulderkit.anatomy.vectors import Frame, Unmeasurable, lengths, ramp, unit

NO_BORDER = "the medial border is outside the scan"
_CUT_MM = 3.0
_BIAS_MM = 1.5  # how far behind the real trigonum the mean scapula's lies, on cropped bones
_BORDER_MM = 13.0
_STRAY_MM = 25.0  # further than this from where the mean scapula has it, a landmark is something else
_SHORTEST_MM = 72.0  # from glenoid to trigonum, in a small adult with a worn glenoid
_LEAST_BLADE_MM, _LEAST_SPINE_MM = 30.0, 60.0


@dataclass(frozen=True, eq=False)
class Blade:
    frame: Frame
    trigonum: np.ndarray
    inferior_angle: np.ndarray | None  # None: out of view, and the plane is that of the fitted mean scapula
    estimated: bool  # the trigonum is out of view, and is that of the fitted mean scapula


class _NoRidge(Exception):
    """The spine cannot be followed to a border."""


def find_blade(scapula: Bone, fit: Fit, centre: np.ndarray, manual: Mapping[str, np.ndarray]) -> Blade:
    mean = mean_scapula()
    expected, expected_angle = fit.onto_bone(np.array([mean.trigonum, mean.inferior_angle]))
    medial, lower = scapula.near(expected + 15 * fit.frame.axes[2], 52), scapula.near(expected_angle, 45)

    def through(trigonum: np.ndarray, estimated: bool = False) -> Blade:
        angle = manual.get("inferior_angle", _inferior_angle(lower, (centre + trigonum) / 2, expected_angle))
        frame = fit.frame.turned(centre, centre - trigonum, centre - (expected_angle if angle is None else angle))
        if angle is None and scapula.areas[frame.local(scapula.points)[:, 1] < -_LEAST_BLADE_MM].sum() < 200:
            raise Unmeasurable("too little of the blade is in view")
        return Blade(frame, trigonum, angle, estimated)

    if "trigonum_spinae" in manual:
        return through(manual["trigonum_spinae"])
    estimate = expected
    with suppress(_NoRidge):
        for steps in (2, 8):
            frame = through(estimate).frame
            for _ in range(steps):
                estimate = _trigonum(medial, frame.turned(centre, centre - estimate), estimate)
        in_place = lengths(estimate - expected) < _STRAY_MM and lengths(estimate - centre) > _SHORTEST_MM
        if in_place and scapula.distance_to_cut(estimate) > 2 * _CUT_MM and _spine_ends(medial, frame, estimate):
            return through(estimate)
    if scapula.distance_to_cut(expected) > 70:
        raise Unmeasurable("no medial border was found in the mask; correct it, or place the trigonum")
    x, y, z = fit.frame.turned(centre, centre - expected).local(scapula.points).T
    if scapula.areas[(np.abs(x) < 8) & (np.abs(y) < 25) & (z < -_LEAST_SPINE_MM)].sum() < 50:
        raise Unmeasurable(NO_BORDER)
    return through(expected + _BIAS_MM * fit.frame.axes[0], estimated=True)


def _spine_ends(medial: Bone, frame: Frame, point: np.ndarray) -> bool:
    """At the border the spine has sunk into the blade. Where a mask merely stops, it still stands tall."""
    x, y, z = (frame.local(medial.points) - frame.local(point)).T
    depths = x[(np.abs(y) < 5) & (np.abs(z) < 2.5)]
    return bool(len(depths)) and np.ptp(depths) < _BORDER_MM


def _inferior_angle(lower: Bone, base: np.ndarray, expected: np.ndarray) -> np.ndarray | None:
    """The middle of the last 3 mm of the blade."""
    if lower.areas.sum() < 100:
        return None
    reach = lengths(lower.points - base)
    weights = lower.areas * ramp(reach, reach.max() - 4, reach.max() - 2)
    tip = weights @ lower.points / weights.sum()
    cut = lower.distance_to_cut(lower.points[reach > reach.max() - 1]) < _CUT_MM
    return None if cut or lengths(tip - expected) > _STRAY_MM else tip


def _trigonum(medial: Bone, frame: Frame, guess: np.ndarray) -> np.ndarray:
    """Follow the ridge of the spine to the medial border."""
    x, y, z = frame.local(medial.points).T
    border = frame.local(guess)[2]
    levels, ridge = border + np.arange(12, 41, 4), []
    corridor = medial.areas * ramp(y, -22, -16) * ramp(y, 36, 30) * (np.abs(x) < 40)
    for level in levels:
        at = np.flatnonzero(np.abs(z - level) < 2)
        # Heights count from the blade nearby, which can itself curve back further than the ridge.
        rows = np.clip(y[at] + 40, 0, 89).astype(int)
        sums = [np.bincount(rows, medial.areas[at] * values, 90) for values in (x[at], 1)]
        depth, area = ndimage.gaussian_filter1d(sums, 7, axis=1)
        heights = np.interp(y[at] + 39.5, np.arange(90), depth / (area + 1e-9)) - x[at]
        weights = corridor[at] * (2 - np.abs(z[at] - level)) * np.exp(np.clip(heights / 0.7, -40, 40))
        ridge.append(weights @ y[at] / weights.sum() if weights.sum() else np.nan)
    seen = np.isfinite(ridge)
    if seen.sum() < 5:
        raise _NoRidge
    slope, height = np.polyfit(levels[seen] - border, np.array(ridge)[seen], 1)
    way = unit(np.array([slope, 1.0]))
    along, aside = np.column_stack([y - height, z - border]) @ way, (y - height) * way[1] - (z - border) * way[0]
    at = np.flatnonzero((np.abs(aside) < 4) & (np.abs(x) < 25))
    if not len(at):
        raise _NoRidge
    weights = medial.areas[at] * (4 - np.abs(aside[at])) * ramp(along[at], along[at].min() + 4, along[at].min())
    depth, end = weights @ np.column_stack([x[at], along[at]]) / weights.sum()
    return frame.world(np.array([depth, height + end * way[0], border + end * way[1]]))
