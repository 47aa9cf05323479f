"""The origin of each segment in a project. The project's own state decides it, whatever tags an editor has kept.

A segment is `predicted`, with the model's findings, while its voxels are the proposal's, `edited` once they differ, and
`confirmed` only in that state. One that came from a table keeps the origin that it came with. The project's files,
`take` and `batch` carry this on.
"""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from shoulderkit.imaging.provenance import Origin
from shoulderkit.imaging.seg_nrrd import read_segmentation
from shoulderkit.imaging.segmentation import Segmentation
from shoulderkit.pipelines.loading import Inputs
from shoulderkit.pipelines.options import Options
from shoulderkit.studies.annotate.project import Entry, Project, is_project
from shoulderkit.studies.annotate.records import BLANK, Version


def read_proposal(entry: Entry, origin: str) -> Segmentation | None:
    """The mask that the model `origin` proposed. It is cached, since every save of a case is compared with it."""
    path = entry.proposed_mask(origin)
    return _read_proposal(entry, origin, path.stat().st_mtime_ns) if path else None


@lru_cache(maxsize=3)
def _read_proposal(entry: Entry, origin: str, written: int) -> Segmentation:
    mask = read_segmentation(entry.proposal_file(origin))
    if all(segment.origin == "predicted" for segment in mask.segments.values()):
        return mask
    # Up to 0.3.0, masks were stored without their origin.
    project = Project(entry.folder.parents[1])
    model, scan = project.model_of(origin), project.read_scan(entry)
    mask = mask.stamped(origin="predicted", scan=scan.fingerprint, models={model.task: model.identity}, source=None)
    return project.labelling.with_findings(scan, mask, Options(entry.row.side, "cpu", model.folder))


def read_current(entry: Entry, number: int, origin: str) -> Segmentation | None:
    """The mask of that version, or for number 0 the proposal."""
    if not number:
        return read_proposal(entry, origin)
    return with_origins(entry, read_segmentation(entry.version_file(number)), entry.version(number))


def with_stored_origins(inputs: Inputs, path: Path | None) -> Inputs:
    """For inputs whose mask was read from `path`. If that is a project's file, it may lack its origins."""
    if path is None or (mask := inputs.mask) is None or len(path.parents) < 5 or not is_project(path.parents[4]):
        return inputs
    untagged = [name for name, segment in mask.segments.items() if segment.origin == "imported"]
    entry, folder = Entry(path.parents[2]), path.parent
    is_version = folder.name.isdigit() and folder == entry.version_folder(int(folder.name))
    number = int(folder.name) if is_version else 0
    if untagged and (stored := read_current(entry, number, folder.name)):
        for name in stored.segments.keys() & untagged:
            mask = mask.stamped([name], **vars(stored.segments[name].provenance))
    return replace(inputs, mask=mask)


def with_origins(entry: Entry, mask: Segmentation, version: Version, parent: Version | None = None) -> Segmentation:
    """The mask of `version`. A segment that nobody changed keeps its origin, and only its state confirms one."""
    start = read_proposal(entry, version.origin)
    drawn_here = start is not None or version.origin == BLANK
    if parent and not drawn_here and entry.version_file(parent.number).exists():
        start = read_segmentation(entry.version_file(parent.number))
    segments = {}
    for name, segment in mask.segments.items():
        provenance, before = segment.provenance, start.segments.get(name) if start else None
        if before and before.box == segment.box and np.array_equal(before.mask, segment.mask):
            provenance = before.provenance
        elif provenance.origin == "imported" and (before or drawn_here):
            provenance = replace((before or segment).provenance, origin="edited", source=None)
        origin: Origin = provenance.origin
        if version.states.get(name) == "confirmed":
            origin = "confirmed"
        elif origin == "confirmed" and drawn_here:
            origin = "edited"
        elif origin == "confirmed" and parent and parent.states.get(name) == "confirmed":
            # The tag no longer says whether a model's outline was edited, so it is trusted least.
            origin = "predicted" if provenance.models else "imported"
        segments[name] = replace(segment, provenance=replace(provenance, origin=origin))
    return Segmentation(mask.grid, segments)
