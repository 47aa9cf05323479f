"""Saving a mask and the states of its structures. A version is never changed, and names the one that it follows."""

import getpass
import hashlib
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from shoulderkit.arguments import type_checked
from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.seg_nrrd import copy_with_origins, read_segmentation, write_segmentation
from shoulderkit.imaging.segmentation import Segmentation
from shoulderkit.pipelines.labelling import Labelling
from shoulderkit.records import write_json
from shoulderkit.stats.overlap import overlap
from shoulderkit.structures import split_name
from shoulderkit.studies.annotate import claims
from shoulderkit.studies.annotate.origins import read_proposal, with_origins
from shoulderkit.studies.annotate.project import INCLUDED, VERSION, Entry, Project, origin_of
from shoulderkit.studies.annotate.records import BLANK, IMPORTED, LANDMARKS, STATES, Claim, Landmarks, State, Version
from shoulderkit.studies.annotate.storage import MASK, file_name, now
from shoulderkit.studies.storage import publish, staging

_AUTOSAVES_KEPT = 3  # whoever has just listed the project may still be about to read one


class Conflict(RefusedInput):
    """Someone else saved the case first."""


@dataclass(frozen=True)
class Change:
    author: str
    parent: int  # the version that the author started from; 0 for none
    origin: str  # of a first version
    mask: Segmentation
    states: Mapping[str, str] = field(default_factory=dict)
    reason: str | None = None
    seconds: float = 0.0
    autosaved: bool = False
    landmarks: Landmarks | None = None  # None: as they were


@type_checked
def save(
    project: Path | str,
    case: str,
    mask: Path | str,
    *,
    confirm: bool = False,
    author: str | None = None,
    minutes: float | None = None,
    landmarks: Landmarks | Path | str | None = None,
) -> Version:
    """Store a corrected mask as the case's next version. The time spent is by default that since `take`.

    A radiograph's `landmarks` are [column, row] by name, or a JSON file of those.
    """
    opened = Project(project)
    entry, labelling, author = opened.entry(case), opened.labelling, author_name(author)
    if minutes is not None and not 0 <= minutes < np.inf:
        raise RefusedInput("The minutes must be zero or more.")
    newest, claim = entry.newest(), claims.claim_of(entry, author)
    if claim is None:
        if newest and newest.author != author:
            raise Conflict(f"Case {case} was last saved by {newest.author}; take it first, to start from that version.")
        claims.require_free(entry, author)
    scan = opened.read_scan(entry)
    drawn = labelling.task.loader.read_mask(Path(mask), scan)
    if not all(segment.provenance.fits(scan.fingerprint) for segment in drawn.segments.values()):
        raise RefusedInput(f"The mask was drawn on another scan than that of case {case}; check the case's name.")
    drawn = labelling.checked_mask(drawn, scan, entry.row.side).stamped(scan=scan.fingerprint)
    start = claim or Claim(author, newest.number if newest else 0, IMPORTED, now())
    seconds = claims.seconds_since(start) if minutes is None else 60 * minutes
    points = None if landmarks is None else labelling.checked_landmarks(landmarks, scan)
    change = Change(author, start.parent, start.origin, drawn, seconds=seconds, landmarks=points)
    version = commit(entry, with_state(entry, labelling, change, "confirmed") if confirm else change)
    claims.follow(entry, version)
    return version


@type_checked
def mark(
    project: Path | str,
    case: str,
    state: State,
    structures: Sequence[str] = (),
    *,
    reason: str | None = None,
    author: str | None = None,
) -> Version:
    """Give a state to the structures named (`scapula_left`, `scapula` or `left`), or to the whole case."""
    opened = Project(project)
    entry, labelling, author = opened.entry(case), opened.labelling, author_name(author)
    newest, claim = entry.newest(), claims.claim_of(entry, author)
    if claim is None:
        claims.require_free(entry, author)
    unopened = BLANK if entry.is_held_out else origin_of(opened.model())
    origin = newest.origin if newest else claim.origin if claim else unopened
    if path := entry.version_file(newest.number) if newest else entry.proposed_mask(origin):
        mask = read_segmentation(path)
    else:
        mask, origin = Segmentation(labelling.grid(opened.read_scan(entry)), {}), BLANK
    parent, seconds = (claim.parent, claims.seconds_since(claim)) if claim else (newest.number if newest else 0, 0)
    version = commit(
        entry,
        with_state(entry, labelling, Change(author, parent, origin, mask, {}, reason, seconds), state, structures),
    )
    claims.follow(entry, version)
    return version


@type_checked
def history(project: Path | str, case: str) -> list[Version]:
    """The case's versions that have a mask, oldest first."""
    entry = Project(project).entry(case)
    return [entry.version(number) for number in entry.numbers() if entry.version_file(number).exists()]


def author_name(name: str | None) -> str:
    return " ".join((name or "").split()) or getpass.getuser()


def with_state(
    entry: Entry, labelling: Labelling, change: Change, state: str, structures: Sequence[str] = ()
) -> Change:
    """Confirming a whole case passes over what is excluded or waits for a surgeon: those must be named."""
    if state not in STATES:
        raise RefusedInput(f"The state must be one of {', '.join(STATES)}.")
    states = _states(entry, change)
    if not states and state in ("excluded", "waiting"):
        states = dict.fromkeys(labelling.names(entry.row.side), "draft")
    if not states:
        raise RefusedInput(f"Case {entry.name} has no mask yet; draw one, or exclude the case.")
    chosen = []
    for word in structures:
        if not (meant := [name for name in states if word.lower() in (name, *split_name(name))]):
            raise RefusedInput(f"Case {entry.name} has no {word}, only {', '.join(states)}.")
        chosen += meant
    passed = {"confirmed": ("excluded", "waiting"), "waiting": ("excluded",)}.get(state, ())
    if "draft" not in states.values():  # so the user can only mean what is waiting
        passed = tuple(other for other in passed if other != "waiting")
    chosen = chosen or [name for name in states if states[name] not in passed]
    return replace(change, states=dict.fromkeys(chosen, state))


def commit(entry: Entry, change: Change) -> Version:
    if "excluded" in change.states.values() and not (change.reason or "").strip():
        raise RefusedInput("Give a reason for the exclusion.")
    parent = entry.version(change.parent) if change.parent else None
    origin, mask = parent.origin if parent else change.origin, change.mask
    states = _states(entry, change) | dict(change.states)
    reasons = {name: reason for name, reason in (parent.reasons if parent else {}).items() if name not in change.states}
    version = Version(
        change.parent + 1,
        change.author,
        now(),
        round((parent.seconds if parent else 0) + change.seconds, 1),
        origin,
        states,  # type: ignore[arg-type]
        reasons | (dict.fromkeys(change.states, change.reason) if change.reason else {}),
        _checksums(mask),
        _correction(read_proposal(entry, origin), mask, [name for name in states if states[name] == "confirmed"]),
        change.autosaved,
        parent.landmarks if parent and change.landmarks is None else change.landmarks or {},
    )
    mask = with_origins(entry, mask, version, parent)
    with staging(entry.folder / "versions") as pending:
        if same := _file_with(version.checksums, entry, parent, origin):
            copy_with_origins(same, mask, pending / MASK)
        else:
            write_segmentation(mask, pending / MASK)
        if version.named("excluded"):
            write_segmentation(mask.only([name for name in states if states[name] != "excluded"]), pending / INCLUDED)
        write_json(pending / VERSION, version)
        if not publish(pending, entry.version_folder(version.number)):
            aside = f"conflict-{file_name(change.author)}-{uuid.uuid4().hex[:6]}"
            publish(pending, entry.folder / aside)
            raise Conflict(
                f"{entry.version(version.number).author} saved case {entry.name} after you had opened it; "
                f"their version stands, and your mask is kept in the case's folder {aside}."
            )
    _drop_autosave(entry, version.number - _AUTOSAVES_KEPT)
    return version


def _states(entry: Entry, change: Change) -> dict[str, str]:
    """The states before the change's own are applied. What was confirmed and has been edited is a draft again."""
    parent, segments = entry.version(change.parent) if change.parent else None, change.mask.segments
    proposal = entry.proposal(parent.origin if parent else change.origin)
    names = [*(proposal.segments if proposal else ()), *segments, *([LANDMARKS] if change.landmarks else ())]
    states: dict[str, str] = dict.fromkeys(names, "draft")
    if parent:
        edited = {name for name, _ in _checksums(change.mask).items() ^ parent.checksums.items()}
        edited |= {LANDMARKS} if change.landmarks not in (None, parent.landmarks) else set()
        states |= {**parent.states, **dict.fromkeys(edited.intersection(parent.named("confirmed")), "draft")}
    return states


def _checksums(mask: Segmentation) -> dict[str, str]:
    return {
        name: hashlib.sha256(repr(segment.box).encode() + np.packbits(segment.mask).tobytes()).hexdigest()[:16]
        for name, segment in mask.segments.items()
    }


def _file_with(checksums: dict[str, str], entry: Entry, parent: Version | None, origin: str) -> Path | None:
    """A file that already holds these voxels, as when a case is only confirmed."""
    if parent:
        path = entry.version_file(parent.number)
        return path if parent.checksums == checksums and path.exists() else None
    proposal = read_proposal(entry, origin)
    return entry.proposal_file(origin) if proposal and _checksums(proposal) == checksums else None


def _correction(proposal: Segmentation | None, mask: Segmentation, names: list[str]) -> float | None:
    if proposal is None or not any(name in mask.segments for name in names):
        return None
    before, changed, total = proposal.segments, 0.0, 0
    for name in names:
        old, new = (np.count_nonzero(held[name].mask) if name in held else 0 for held in (before, mask.segments))
        dice = overlap(before.get(name), mask.segments[name])["dice"] if new else 0
        changed, total = changed + (1 - (dice or 0)) * int(old + new), total + int(new)
    return round(100 * changed / total, 2)


def _drop_autosave(entry: Entry, number: int) -> None:
    """Delete its mask if its author went on from it. Its folder stays, so that the number is never free again."""
    if number < 1:
        return
    old, following = entry.version(number), entry.version(number + 1)
    if old.autosaved and following.autosaved and old.author == following.author:
        for name in (MASK, INCLUDED):
            with suppress(OSError):
                (entry.version_folder(number) / name).unlink()
