"""Telling patients apart without keeping anything that identifies one.

Only digests of the ID, birth date and UIDs are kept, under a key that is never stored.
"""

import hmac
import re
import secrets
from collections.abc import Iterable, Mapping, Sequence

from shoulderkit.errors import RefusedInput

Identity = Mapping[str, Sequence[str]]
"""Digests of a file's IDs and UIDs, by kind. Their key dies with the process, so a saved copy tells nothing."""

KEY = secrets.token_bytes(32)  # the viewer gives its own to its workers


def identity_of(
    patient_id: str, birth_date: str, study: str, frames_of_reference: Iterable[str], series: Iterable[str]
) -> Identity:
    """For a mask, `series` are those that it was drawn on. Empty values count as unknown."""
    values = {
        "key": ["key"],
        "patient": [patient_id.strip().upper().lstrip("0")],
        "birth": ["".join(filter(str.isdigit, birth_date)).lstrip("0")],
        "study": [study],
        "frame": frames_of_reference,
        "series": series,
    }
    # Anonymisers give everyone the same ID, and 1 January for a birthday.
    is_telling = values["patient"] != [""] and values["birth"] != [""] and not birth_date.strip().endswith("0101")
    values["person"] = [repr((values["patient"], values["birth"]))] if is_telling else []
    return {
        kind: sorted({hmac.digest(KEY, text.encode(), "sha256")[:8].hex() for text in texts if text})
        for kind, texts in values.items()
    }


def are_different_patients(first: Identity | None, second: Identity | None) -> bool:
    """False where either has no ID or birth date, or was read by another process."""
    return any(_shares(first, second, kind) is False for kind in ("patient", "birth"))


def are_same_patient(first: Identity | None, second: Identity | None) -> bool:
    """True only where it is known: from one study, or from the same ID and birth date."""
    return not are_different_patients(first, second) and any(_shares(first, second, key) for key in ("study", "person"))


def require_drawn_on(mask: Identity | None, scan: Identity | None) -> None:
    """Refuse a DICOM mask whose header ties it to another patient, or to another position on the table."""
    if are_different_patients(mask, scan):
        raise RefusedInput("The mask is another patient's: its patient ID or birth date differs from the scan's.")
    frame, study, series = (_shares(mask, scan, kind) for kind in ("frame", "study", "series"))
    # Some tools invent a frame of reference, but refer to the right series.
    if not series and (study if frame is None else frame) is False:
        raise RefusedInput(
            "The mask was drawn on another scan, perhaps another patient's: the UIDs that it refers to are not "
            "this scan's. Give the scan that it was drawn on."
        )


def date_label(dicom_date: str) -> str:
    return re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", dicom_date)


def _shares(first: Identity | None, second: Identity | None, kind: str) -> bool | None:
    """None if it cannot be told."""
    if not (first and second and first["key"] == second["key"] and first[kind] and second[kind]):
        return None
    return not set(first[kind]).isdisjoint(second[kind])
