"""A scan in memory, with the few header facts that may be shown."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from shoulderkit.imaging.fingerprint import sampled_fingerprint
from shoulderkit.imaging.identity import Identity
from shoulderkit.imaging.slices import Gap, Slab
from shoulderkit.imaging.volume import Volume
from shoulderkit.structures import Side


@dataclass(frozen=True, eq=False)
class Scan:
    """Holds nothing that identifies a patient: no name, ID, date, UID, free text or path."""

    volume: Volume
    modality: str | None = None  # DICOM's code; None where the format does not say
    series_number: int | None = None
    choice: str | None = None  # why this series, where the study held several
    gaps: tuple[Gap, ...] = ()
    simulated: bool = False
    slabs: tuple[Slab, ...] = ()  # in order; none where the format does not give the slices' thickness
    side: Side | None = None  # the laterality that the header states
    kilovolts: float | None = None  # of a CT's tube
    identity: Identity | None = field(default=None, repr=False)
    other_series: tuple[Scan, ...] = field(default=(), repr=False)  # of an MRI exam, the best first

    @property
    def exam(self) -> list[Scan]:
        """This series and the others, each on its own."""
        return [self._alone, *self.other_series] if self.other_series else [self]

    @cached_property
    def _alone(self) -> Scan:
        return replace(self, other_series=())

    def as_drawn_on(self, fingerprints: Collection[str | None]) -> Scan:
        """Itself, unless a mask with these fingerprints was made from one of the other series alone."""
        return next((series for series in self.other_series if series.fingerprint in fingerprints), self)

    def thickness_at(self, points: ArrayLike) -> float:
        """The largest true thickness, in mm, of the slices at these LPS points. Never less than a voxel's length."""
        thickness = float(self.volume.grid.spacing.max())
        if self.slabs:
            normals, lows, _, thicknesses = zip(*self.slabs, strict=True)
            nearest = np.searchsorted(lows[1:], np.reshape(points, (-1, 3)) @ normals[0])
            thickness = float(np.take(thicknesses, nearest).max(initial=thickness))
        return thickness

    @cached_property
    def fingerprint(self) -> str:
        """What ties a mask to this scan."""
        return sampled_fingerprint(self.volume)
