"""Which case to correct next."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from shoulderkit.arguments import type_checked
from shoulderkit.errors import RefusedInput
from shoulderkit.files import making_output
from shoulderkit.imaging.seg_nrrd import copy_with_origins
from shoulderkit.studies.annotate import claims
from shoulderkit.studies.annotate.origins import read_current
from shoulderkit.studies.annotate.project import Entry, Project, origin_of
from shoulderkit.studies.annotate.proposals import propose
from shoulderkit.studies.annotate.records import BLANK, Claim, Item, Taken
from shoulderkit.studies.annotate.storage import now
from shoulderkit.studies.annotate.versions import author_name


def items(project: Project) -> list[Item]:
    """Every case: the drafts first, from the least certain to those not yet predicted."""
    origin, listed = origin_of(project.model()), []
    for entry in project.entries():
        version = entry.newest()
        proposal = entry.proposal(version.origin if version else origin)
        uncertainty = proposal.uncertainty if proposal else None
        listed.append(Item(entry.name, entry.details.split, uncertainty, version, claims.holders(entry)))
    return sorted(listed, key=lambda item: (item.state != "draft", item.uncertainty is None, -(item.uncertainty or 0)))


@type_checked
def take(
    project: Path | str,
    out: Path | str,
    case: str | None = None,
    *,
    blank: bool = False,
    proposal: bool = False,
    author: str | None = None,
    device: str = "auto",
) -> Taken:
    """Open a case, by default the next of the worklist, and copy its mask to the new file `out` for correcting.

    A new case starts from the model's proposal, or from nothing if it is held out. `blank` and `proposal` choose.
    """
    if blank and proposal:
        raise RefusedInput("A case starts either blank or from the proposal; give one of the two.")
    out = Path(out)
    if out.exists() or not out.name.lower().endswith(".seg.nrrd"):
        raise RefusedInput("The copy to correct must be a new file whose name ends in .seg.nrrd.")
    opened = Project(project)
    taken = open_case(opened, case, author_name(author), device, blank, proposal=proposal)
    if taken is None:
        raise RefusedInput("No draft is left that someone else does not have open.")
    mask = read_current(opened.entry(taken.case), taken.parent, taken.origin)
    if taken.mask is None or mask is None:
        return taken
    with making_output(out.parent):
        copy_with_origins(taken.mask, mask, out)
    return replace(taken, mask=out)


def open_case(
    project: Project,
    name: str | None,
    author: str,
    device: str,
    blank: bool = False,
    but: Collection[str] = (),
    ready: bool = False,
    proposal: bool = False,
) -> Taken | None:
    """Claim that case, or the next that is free. What the author has begun comes before the rest.

    With `ready`, a case that would first have to be predicted is passed over.
    """

    def starts_blank(split: str) -> bool:
        return blank or (split != "train" and not proposal)

    if name is not None:
        entry = project.entry(name)
        claims.require_free(entry, author)
        return _opened(project, entry, author, device, starts_blank(entry.details.split))
    drafts = [item for item in items(project) if item.state == "draft" and item.name not in but]
    if ready:
        drafts = [item for item in drafts if starts_blank(item.split) or item.version or item.uncertainty is not None]
    for item in sorted(drafts, key=lambda item: not (item.version and item.version.author == author)):
        entry = project.entry(item.name)
        if set(claims.holders(entry)) <= {author}:
            taken = _opened(project, entry, author, device, starts_blank(item.split))
            if claims.holders(entry) == [author]:
                return taken
            claims.release(entry, author)  # both chose it at the same moment
    return None


def _opened(project: Project, entry: Entry, author: str, device: str, blank: bool) -> Taken:
    version, proposal, mask, origin = entry.newest(), None, None, BLANK
    if version:
        mask, origin = entry.version_file(version.number), version.origin
        proposal = entry.proposal(origin)
    elif not blank:
        proposal = propose(project, entry, project.model(), device)
        mask = entry.proposed_mask(proposal.origin)
        origin = proposal.origin if mask else BLANK
    parent = version.number if version else 0
    claims.hold(entry, Claim(author, parent, origin, now()))
    places, note = (proposal.places, proposal.refusal) if proposal else ([], None)
    if blank and entry.is_held_out and not version:
        note = "This case judges the models, so it starts blank: a corrected proposal would favour the old one."
    proposed = proposal.landmarks if proposal else {}
    landmarks = version.landmarks if version else proposed
    return Taken(entry.name, entry.scan, mask, parent, origin, places, landmarks, note, proposed)
