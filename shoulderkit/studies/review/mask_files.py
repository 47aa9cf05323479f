"""Masks as ordinary files: edits that were made in another program, and the masks that a review has produced."""

from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from shoulderkit.arguments import type_checked
from shoulderkit.errors import RefusedInput
from shoulderkit.files import making_output
from shoulderkit.imaging.provenance import Provenance
from shoulderkit.imaging.scan import Scan
from shoulderkit.imaging.segmentation import Segment, Segmentation
from shoulderkit.imaging.volume import Grid, Volume
from shoulderkit.progress import Progress, silent
from shoulderkit.records import from_json
from shoulderkit.structures import Side
from shoulderkit.studies.coordination import Status, file_name
from shoulderkit.studies.names import by_first_case
from shoulderkit.studies.review.blobs import changed, changes_between
from shoulderkit.studies.review.folder import SIGNED, UNCHANGED, UNRATED, Assignment, Review
from shoulderkit.studies.review.opinion import FILE
from shoulderkit.studies.review.rounds import find_assignment, status
from shoulderkit.studies.storage import is_empty
from shoulderkit.tables import write_table


class _Crop:
    """The part of a scan that a reviewer sees, back in its place on the scan's grid."""

    def __init__(self, review: Review, assignment: Assignment) -> None:
        prepared, voxels = review.prepared(assignment.number), review.scan(assignment.number, assignment.side).array
        assert prepared
        shoulder = prepared["sides"][assignment.side]
        self.grid = Grid(tuple(prepared["grid"]["shape"]), np.array(prepared["grid"]["affine"]))
        self.box = tuple(slice(start, start + n) for start, n in zip(shoulder["corner"], voxels.shape, strict=True))
        self.scan = Scan(Volume(voxels, self.grid[self.box].affine))
        self.masks = review.masks(assignment.number, assignment.side)
        # Up to release 0.3.0 a review kept no fingerprint, and of the origins only whether it had predicted the masks.
        self.whole_scan: str | None = prepared.get("scan")
        earlier = {"origin": "predicted", "models": prepared["models"]} if prepared["models"] else {}
        stored = shoulder.get("provenance", dict.fromkeys(self.masks, earlier))
        self.provenance = {name: from_json(Provenance, stored.get(name, {})) for name in self.masks}


@type_checked
def edit(
    review: Path | str,
    case: str,
    *,
    reviewer: str,
    mask: Path | str,
    annotator: str,
    side: Side | None = None,
    progress: Progress = silent,
) -> Status:
    """Hand in the correction that a reviewer asked for. It stays pending until they sign it off."""
    from shoulderkit.imaging.masks import read_mask
    from shoulderkit.pipelines.bones.given import checked_bones
    from shoulderkit.pipelines.sides import name_sides
    from shoulderkit.studies.review.cropping import within

    folder = Review(review)
    assignment = find_assignment(folder, case, reviewer, side)
    if assignment.is_done or assignment.state == UNRATED:
        raise RefusedInput(
            f"No correction of case {case} is pending for {assignment.reviewer}: it is {assignment.state}."
        )
    crop, opinion = _Crop(folder, assignment), assignment.opinion
    side = "left" if assignment.side == "left" else "right"
    handed_in = name_sides(read_mask(mask, crop.grid), side, check=False).segments
    names = [name for name in crop.masks if name in handed_in]
    edited = within(handed_in, names, crop.box)
    for name in names:
        if crop.whole_scan and not any(map(handed_in[name].provenance.fits, (crop.whole_scan, crop.scan.fingerprint))):
            raise RefusedInput(f"The mask's {name} was drawn on another scan than that of case {case}.")
        if edited[name].sum() < handed_in[name].mask.sum():
            raise RefusedInput(f"The mask's {name} reaches beyond the part of the scan that the reviewer sees.")
    if not (changes := changes_between(crop.masks, changed(crop.masks, opinion.changes) | edited)) or not names:
        raise RefusedInput(f"The mask changes no voxel of {' or '.join(crop.masks)}.")
    segments = {name: Segment.cropped(mask) for name, mask in edited.items()}
    checked_bones(crop.scan, Segmentation(crop.scan.volume.grid, segments), side)
    with folder.locked():
        pack = folder.issue(annotator.strip(), FILE, [assignment.item])
    folder.answers(pack).record(*pack.items, **asdict(replace(opinion, changes=changes, signed=True, seconds=0)))
    return status(review)


@type_checked
def export(review: Path | str, out: Path | str, *, progress: Progress = silent) -> Status:
    """Write each rated mask as it stands, on its scan's grid, with the part of the scan shown and a table of them."""
    from shoulderkit.imaging.read import write_volume
    from shoulderkit.imaging.seg_nrrd import write_segmentation

    folder, out, rows = Review(review), Path(out), []
    rated = [assignment for assignment in folder.assignments() if assignment.state != UNRATED]
    if not rated:
        raise RefusedInput("No reviewer has rated a case yet.")
    with making_output(out):
        if not is_empty(out):
            raise RefusedInput("The folder is not empty, and a mask in it is never replaced; choose a new one.")
    cases = [folder.case(assignment.number) for assignment in rated]
    patients = by_first_case({case.name: case.patient for case in cases})
    for done, (assignment, case) in enumerate(zip(rated, cases, strict=True)):
        progress(done / len(rated), "Writing the masks")
        crop, side, opinion = _Crop(folder, assignment), assignment.side, assignment.opinion
        label = f"{case.name} {side} {assignment.reviewer}"
        mask_name = f"{file_name(f'{done + 1} {label}')}.seg.nrrd"
        write_segmentation(_as_it_stands(crop, assignment), out / mask_name)
        # A copy, since the scan's own path may hold a name.
        scan_name = f"scan-{file_name(f'{assignment.number} {side} {case.name}')}.nrrd"
        if not (out / scan_name).exists():
            write_volume(crop.scan.volume, out / scan_name)
        corner = crop.scan.volume.affine[:3, 3]
        pins = "; ".join(f"{pin['text']} at LPS {np.round(pin['point'] + corner, 1).tolist()}" for pin in opinion.pins)
        outcome = assignment.reviewer, assignment.state, opinion.correction, pins
        rows.append([label, scan_name, mask_name, side, patients[case.name], case.name, *outcome])
    columns = "case scan mask side patient reviewed_case reviewer state correction comments"
    write_table(out / "cases.csv", columns.split(), rows)
    pending = sum(not assignment.is_done for assignment in rated)
    return replace(status(review), notes=[f"{len(rows)} masks, of which {pending} are pending."])


def _as_it_stands(crop: _Crop, assignment: Assignment) -> Segmentation:
    """A reviewer confirms a mask by accepting it as it is, or by signing its correction off."""
    opinion = assignment.opinion
    segments = {
        name: replace(Segment.cropped(mask, crop.box), provenance=crop.provenance[name])
        for name, mask in changed(crop.masks, opinion.changes).items()
        if mask.any()
    }
    masks = Segmentation(crop.grid, segments).stamped(segments.keys() & opinion.changes, origin="edited")
    if assignment.state == SIGNED or (assignment.state == UNCHANGED and opinion.acceptable):
        masks = masks.stamped(origin="confirmed")
    return masks.stamped(scan=crop.scan.fingerprint, whole_scan=crop.whole_scan) if crop.whole_scan else masks
