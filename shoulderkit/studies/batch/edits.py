"""Masks that were edited in the output folder: the scan that they were made on, and their origins.

Such a mask is never replaced, and serves the case's other tasks too, unless they have their own edit. Segments that
were not changed stay predictions. If the table gives another mask, or the scan is replaced, the row fails and the edit
stays; to use it on the new scan, give it as `mask`, with `checked`. A folder of 0.3.0 asks that too of an edit that
changed again or replaced a table's mask, as its record cannot tell those from a new scan.
"""

from shoulderkit.commands.outputs import SEGMENTATION
from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.provenance import Provenance
from shoulderkit.imaging.scan import Scan
from shoulderkit.imaging.seg_nrrd import read_segmentation
from shoulderkit.imaging.segmentation import Segmentation
from shoulderkit.studies.batch.inputs import content_of
from shoulderkit.studies.batch.records import Job, digest, stored_record

_REMEDY = (
    "The edit is kept. Move it out of the output folder; if it fits this scan, name it in the table's column mask, "
    "with yes in the column checked."
)


def require_edit_of(scan: Scan, scan_content: str, job: Job, task: str) -> None:
    """Refuse the mask edited in that task's folder unless it is of this scan.

    Editors drop a segment's tags and 0.3.0 wrote none, so the batch's record decides where they say nothing.
    """
    folder, record = job.settings.out / job.folder, stored_record(job, task)
    segments = read_segmentation(folder / task / SEGMENTATION).segments.values()
    known = [segment.provenance for segment in segments if segment.provenance.scan]
    known = known or ([Provenance(scan=record.scan)] if record.scan else [])
    if not all(provenance.fits(scan.fingerprint) for provenance in known):
        raise RefusedInput(f"The mask edited in {task} was made on another scan than the case has now. {_REMEDY}")
    if not known and (content := record.content_before_edit or record.content):
        # 0.3.0 kept one digest of the scan and the mask that it measured: none, or an edit.
        masks = [[], *([mask] for mask in folder.glob(f"*/{SEGMENTATION}"))]
        if all(digest(scan_content, content_of(files, named=True)) != content for files in masks):
            raise RefusedInput(
                f"The mask edited in {task} may be of another scan: the case's files have changed since an earlier "
                f"release measured it. {_REMEDY}"
            )


def with_recorded_origins(mask: Segmentation, job: Job, task: str) -> Segmentation:
    """Give back the tags that an editor dropped, so that a segment that nobody changed is still a prediction."""
    tags = stored_record(job, task).tags
    for name, segment in mask.segments.items():
        if segment.origin == "imported" and name in tags:
            mask = mask.stamped([name], **vars(Provenance.from_tag(tags[name], name, segment.mask)))
    return mask
