"""Parallel slices, ordered by their own positions.

- A tilted gantry gives a sheared grid, and nothing is interpolated.
- Uneven or missing slices are interpolated linearly at the thinner spacing. A step over 3 mm and 1.6 times its
  neighbours is a gap.
- Copied files, or a few repeated positions, give one slice for each position. Slices that each have their own series
  UID are joined by series number.
- Each phase, echo or attempt is a scan, told apart by acquisition number, echo time or image type. Of equals the first
  is read; give one file of another to read that.
- Slices that lean apart by up to 0.4° take the median orientation. Five or more that lean by up to 3° are refused.
- Many frames with one position follow `GridFrameOffsetVector` or, if axial, `SpacingBetweenSlices`. Otherwise they are
  refused, since a wrong direction would mirror them.
- Frames of another orientation or size are left out, with a note if there are five or more.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shoulderkit.imaging.dicom.headers import Frame
from shoulderkit.imaging.slices import ROUNDING_MM, SAME_POSITION_MM, Gap, Slab, gaps_and_slabs
from shoulderkit.imaging.volume import Grid

_STRAY_STEPS = 10
_JITTER = 0.007  # of a direction cosine, which is 0.4°
_ASKEW = 0.05


@dataclass(frozen=True, eq=False)
class Stack:
    frames: list[Frame]  # one for each position, ascending along `normal`
    repeats: list[tuple[Frame, Frame]]  # a frame that was kept, and another at its position
    orientation: np.ndarray  # the median of the frames'

    @cached_property
    def normal(self) -> np.ndarray:
        return _normal(self.orientation)

    @cached_property
    def positions(self) -> np.ndarray:
        return np.array([frame.position for frame in self.frames])

    @cached_property
    def levels(self) -> np.ndarray:
        return self.positions @ self.normal

    @property
    def step(self) -> float:
        return float(np.median(np.diff(self.levels)))

    @cached_property
    def thickness(self) -> float:
        """Of most slices, and never less than their distance."""
        return max(self.step, float(np.median([frame.thickness for frame in self.frames])))

    @cached_property
    def gaps_and_slabs(self) -> tuple[tuple[Gap, ...], tuple[Slab, ...]]:
        return gaps_and_slabs(self.positions, self.normal, [frame.thickness for frame in self.frames])

    @property
    def litres(self) -> float:
        length = np.ptp(self.levels) + self.step - sum(gap.high - gap.low for gap in self.gaps_and_slabs[0])
        return float(length * np.prod(self.frames[0].spacing) * np.prod(self.frames[0].encoding.shape)) / 1e6

    @cached_property
    def is_regular(self) -> bool:
        even = np.linspace(self.positions[0], self.positions[-1], len(self.frames))
        return bool(np.abs(self.positions - even).max() < min(ROUNDING_MM, self.step / 4))

    @cached_property
    def grid(self) -> Grid:
        """Along the table's travel, so sheared if the gantry was tilted; as fine as the thin slices."""
        first, steps = self.frames[0], np.diff(self.levels)
        count = len(self.frames)
        travel = self.positions[-1] - self.positions[0]
        if not self.is_regular:
            fine = np.quantile(steps, 0.2, method="lower")
            count = round(steps.sum() / steps[(steps > 0.8 * fine) & (steps < 1.2 * fine)].mean()) + 1
            line = self.positions[0] + np.outer(self.levels - self.levels[0], travel / steps.sum())
            if np.abs(line - self.positions).max() > ROUNDING_MM:  # the field of view moved, which is not tilt
                travel = np.median(np.diff(self.positions, axis=0) / steps[:, None], axis=0)
                travel *= steps.sum() / (travel @ self.normal)
        along_row, along_column = self.orientation.reshape(2, 3)
        affine = np.eye(4)
        affine[:3, 0] = travel / (count - 1)
        affine[:3, 1] = along_column * first.spacing[0]
        affine[:3, 2] = along_row * first.spacing[1]
        affine[:3, 3] = self.positions[0]
        return Grid((count, *first.encoding.shape), affine)


def largest_stack(frames: list[Frame]) -> Stack | None:
    """Leaves out scouts, and stray frames of another orientation or size."""
    groups: list[tuple[tuple[float, ...], list[Frame]]] = []
    for frame in frames:
        key = (*frame.orientation, *frame.spacing, *frame.encoding.shape)
        placed = (len(frame.position), len(frame.orientation), len(frame.spacing)) == (3, 6, 2)
        if not placed or not frame.encoding.grey or "LOCALIZER" in frame.image_type:
            continue
        for other, members in groups:
            if key == other or (np.abs(np.subtract(key, other)) <= [*[_JITTER] * 6, *[1e-3] * 4]).all():
                members.append(frame)
                break
        else:
            groups.append((key, [frame]))
    return max((_ordered(members) for _, members in groups), key=lambda stack: len(stack.frames), default=None)


def count_askew(frames: list[Frame], stack: Stack) -> int:
    """How many frames were left out of the stack for leaning by a few degrees at most."""
    stacked = {*stack.frames, *(repeat for _, repeat in stack.repeats)}
    others = [frame.orientation for frame in frames if frame not in stacked and len(frame.orientation) == 6]
    leans = np.abs(np.reshape(others, (-1, 6)) - stack.orientation).max(axis=1)
    return int(np.count_nonzero((leans > _JITTER / 2) & (leans < _ASKEW)))


def passes(frames: list[Frame], interleaved: bool) -> list[list[Frame]]:
    """A series' frames, split where it holds the same anatomy again: another phase, echo or attempt.

    Acquisitions that continue each other stay together. With `interleaved`, as in MRI, so do those that alternate.
    """
    if len({frame.acquisition for frame in frames}) < 2 or not (stack := largest_stack(frames)):
        return [frames]
    stacked = {*stack.frames, *(repeat for _, repeat in stack.repeats)}
    acquisitions = defaultdict(list)
    for frame in filter(stacked.__contains__, frames):
        acquisitions[frame.acquisition].append(frame)
    parts: list[tuple[list[Frame], np.ndarray]] = []
    for acquired in acquisitions.values():
        levels = np.unique(np.array([frame.position for frame in acquired]) @ stack.normal)
        for n, (members, covered) in enumerate(parts):
            if not _coincide(levels, covered, interleaved):
                parts[n] = members + acquired, np.union1d(covered, levels)
                break
        else:
            parts.append((acquired, levels))
    parts[0][0].extend(frame for frame in frames if frame not in stacked)
    return [members for members, _ in parts]


def _coincide(first: np.ndarray, second: np.ndarray, interleaved: bool) -> bool:
    """Whether most of one set of ascending levels lies within the other."""
    reach = SAME_POSITION_MM
    if not interleaved and min(len(first), len(second)) > 1:
        reach += max(float(np.median(np.diff(levels))) for levels in (first, second)) / 2
    return any(
        (np.searchsorted(other, levels - reach) < np.searchsorted(other, levels + reach)).mean() > 0.5
        for levels, other in ((first, second), (second, first))
    )


def _normal(orientation: np.ndarray) -> np.ndarray:
    normal = np.cross(orientation[:3], orientation[3:])
    return normal / (np.linalg.norm(normal) or 1)


def _ordered(frames: list[Frame]) -> Stack:
    orientation = np.median([frame.orientation for frame in frames], axis=0)
    normal = _normal(orientation)
    levels = np.array([frame.position for frame in frames]) @ normal
    kept: list[Frame] = []
    repeats, last = [], -np.inf
    for n in np.argsort(levels, kind="stable"):
        if levels[n] - last < SAME_POSITION_MM:
            repeats.append((kept[-1], frames[n]))
        else:
            kept.append(frames[n])
            last = levels[n]
    if len(kept) > 3:  # a lone frame far beyond either end is a stray, not a slice after a gap
        steps = np.diff([np.dot(frame.position, normal) for frame in kept])
        strays = steps[[0, -1]] > _STRAY_STEPS * steps[1:-1].max()
        kept = kept[int(strays[0]) : len(kept) - int(strays[1])]
    return Stack(kept, repeats, orientation)
