"""Pseudonyms, by which a project recognises a patient without holding their ID.

A patient is known by the table's `patient`, or else by the DICOM header's ID, unless that is a placeholder such as
`Anonymous` or `000`. The pseudonym is a slow hash (scrypt) with the project's own salt.
"""

import hashlib
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from shoulderkit.records import read_record, write_json
from shoulderkit.studies.annotate.records import Details
from shoulderkit.studies.names import folded
from shoulderkit.tables import read_table, write_rows

_PSEUDONYM = re.compile(r"patient-([0-9a-f]{8})-[0-9a-f]{16}")  # the project's salt, then the hash


def is_pseudonym(patient: str) -> bool:
    return bool(_PSEUDONYM.fullmatch(patient))


@cache
def pseudonym(patient: str, salt: str) -> str:
    """A slow hash, since IDs are short enough to be guessed."""
    if is_pseudonym(patient):
        return patient
    hashed = hashlib.scrypt(folded(patient).encode(), salt=salt.encode(), n=2**14, r=8, p=1, dklen=8)
    return f"patient-{salt}-{hashed.hex()}"


def salts_of(cases: Iterable[Details]) -> list[str]:
    """There is more than one only if two people added the first cases at the same moment."""
    return sorted({match[1] for case in cases if (match := _PSEUDONYM.fullmatch(case.patient))})


def new_salt(fingerprint: str) -> str:
    """From a scan of the project, so that two people who upgrade it at once give the same pseudonyms."""
    return fingerprint[:8]


def header_id(path: Path, series: int | None) -> str | None:
    """The patient ID of a DICOM scan. One without a digit above 0 is an anonymiser's, and the same for everyone."""
    from shoulderkit.imaging.dicom.read import find_series
    from shoulderkit.progress import silent

    patient_id = find_series(path, series, silent)[0].patient_id
    return patient_id if re.search("[1-9]", patient_id) else None


def replace_ids(case_files: list[Path], round_tables: Iterable[Path]) -> None:
    """Upgrade a project that holds raw IDs. Its cases come last, so that an interrupted upgrade is begun again."""
    cases = [read_record(path, Details) for path in case_files]
    salt = min(salts_of(cases), default=new_salt(min(case.fingerprint for case in cases)))
    for path in round_tables:
        rows = [row | {"patient": pseudonym(row["patient"], salt)} for _, row in read_table(path, ["patient"])]
        write_rows(path, rows)
    for path, case in zip(case_files, cases, strict=True):
        if not is_pseudonym(case.patient):
            write_json(path, read_record(path) | {"patient": pseudonym(case.patient, salt)})
