"""Where a segment came from. It is stored in the segment's tags, which Slicer keeps through files, scenes and edits."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, get_args
from urllib.parse import quote, unquote

import numpy as np

from shoulderkit.errors import RefusedInput

Origin = Literal["predicted", "edited", "confirmed", "imported"]
TAG = "Shoulder.Provenance"


@dataclass(frozen=True)
class Provenance:
    """`predicted` is a model's outline as it left the model, and only a person's act makes one `confirmed`."""

    origin: Origin = "imported"
    scan: str | None = None  # the fingerprint of the scan that it was drawn on
    models: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # as in result.json
    findings: Mapping[str, Any] = field(default_factory=dict)  # what the model saw that the mask cannot show, as JSON
    source: str | None = None  # for an imported segment: the label or the known words that it was taken from
    whole_scan: str | None = None  # where `scan` is a crop: the fingerprint of the scan that it was cut from

    def fits(self, fingerprint: str | None) -> bool:
        """Whether nothing says that it was drawn on another scan."""
        return self.scan is None or fingerprint in {self.scan, self.whole_scan} - {None}

    def to_tag(self, name: str, mask: np.ndarray) -> str:
        """The tag's value, which holds for as long as the segment has this name and these voxels."""
        content = {**vars(self), "name": name, "digest": mask_digest(mask)}
        return quote(json.dumps(content, separators=(",", ":"), sort_keys=True), safe='{}[]",:')

    @classmethod
    def from_tag(cls, tag: str | None, name: str, mask: np.ndarray) -> Provenance:
        """A segment without the tag, or renamed since, is imported. One whose voxels have changed is edited."""
        if not tag:
            return cls()
        try:
            content = json.loads(unquote(tag))
            stored = cls(**{key: content[key] for key in vars(cls()) if key in content})
            if stored.origin not in get_args(Origin) or not all(
                isinstance(part, dict) for part in (stored.findings, stored.models, *stored.models.values())
            ):
                raise ValueError(stored.origin)
            if content["name"] != name:
                return cls(scan=stored.scan)
            return stored if content["digest"] == mask_digest(mask) else replace(stored, origin="edited")
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise RefusedInput(f"A segment's {TAG} tag is damaged, so its origin is unknown.") from error


def mask_digest(mask: np.ndarray) -> str:
    """Of the voxel count of each slice along each axis, so that cropping, flips and axis order do not change it."""
    across = np.count_nonzero(mask, axis=0)
    counts = np.count_nonzero(mask, axis=(1, 2)), across.sum(axis=1), across.sum(axis=0)
    profiles = [np.trim_zeros(np.asarray(count)).tolist() for count in counts]
    return hashlib.sha256(repr(sorted(min(row, row[::-1]) for row in profiles)).encode()).hexdigest()[:16]
