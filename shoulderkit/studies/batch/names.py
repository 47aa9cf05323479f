"""What a case is called in the output: its name or its code, its folder, and its patient's pseudonym."""

import hashlib
import re
import secrets
import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path

from pathvalidate import is_valid_filename

from shoulderkit.errors import RefusedInput
from shoulderkit.records import write_json
from shoulderkit.studies.batch.records import STATE, read_json
from shoulderkit.studies.names import by_first_case
from shoulderkit.studies.storage import holding, is_empty
from shoulderkit.tables import read_table, write_rows

_LONGEST = 80  # bytes; a whole path may have 260 characters on Windows
# Hidden names and our tables' and pages' are ours, and LONGNA~1 is another folder's alias on Windows.
_NOT_FREE = re.compile(r"^\.|\.(csv|html)$|^methods\.txt$|~\d", re.IGNORECASE)
_LETTERS = "23456789bcdfghjkmnpqrstvwxz"  # no vowels, so a code spells no name


def name_cases(names: Sequence[str], out: Path, key: Path | None) -> list[tuple[str, str]]:
    """Each case's shown name and folder. Both are remembered, so that adding cases moves no other.

    With a `key`, the shown names are random codes, and only that table ties them to the cases.
    """
    register = out / STATE / "folders.json"
    known = read_json(register) or {"codes": bool(key), "folders": {}}
    folders: dict[str, str] = known["folders"]
    if known["codes"] != bool(key):
        kind = "with" if known["codes"] else "without"
        raise RefusedInput(f"The output folder was written {kind} --codes; do the same again, or choose another.")
    if key and not folders and not is_empty(out):
        raise RefusedInput("With --codes the output folder must start empty, so that it holds no name.")
    shown = _codes(names, key, set(folders)) if key else names
    taken = set(map(_folded, folders.values()))
    for name in shown:
        if name not in folders:
            folders[name] = _free_folder(name, taken)
            taken.add(_folded(folders[name]))
    if known != read_json(register):
        write_json(register, known)
    return [(name, folders[name]) for name in shown]


def patient_keys(patients: Mapping[str, str], out: Path) -> dict[str, str]:
    """From each case's patient, by its shown name, to that patient's random pseudonym.

    The keys are remembered by case, so that they stay when cases are added, and no ID is stored.
    """
    register = out / STATE / "patients.json"
    known = read_json(register).get("keys", {})
    first_cases = by_first_case(patients)
    chosen: dict[str, str] = {}  # by the patient's first case
    taken = set()
    for case, first in first_cases.items():
        if case in known and first not in chosen and known[case] not in taken:
            chosen[first] = known[case]
            taken.add(known[case])
    keys = {case: chosen.setdefault(first, _random_code("patient")) for case, first in first_cases.items()}
    if known | keys != known:
        write_json(register, {"keys": known | keys})
    return keys


def _random_code(prefix: str) -> str:
    return f"{prefix}-" + "".join(secrets.choice(_LETTERS) for _ in range(10))


def _free_folder(name: str, taken: set[str]) -> str:
    folder, digest = name, name
    while _folded(folder) in taken or _NOT_FREE.search(folder) or not _is_valid(folder):
        digest = hashlib.sha256(digest.encode(errors="replace")).hexdigest()
        folder = "-".join([*re.findall(r"\w+", name[:16]), digest[:8]])
    return folder


def _is_valid(folder: str) -> bool:
    return folder.isprintable() and is_valid_filename(folder, "universal", max_len=_LONGEST, fs_encoding="utf-8")


def _folded(folder: str) -> str:
    """Equal for names that Windows or macOS take for one."""
    return unicodedata.normalize("NFKC", folder).upper().casefold()


def _codes(names: Sequence[str], key: Path, in_use: set[str]) -> list[str]:
    codes = _read_key(key)
    if not in_use <= set(codes.values()):
        raise RefusedInput("The key of this output folder's codes is missing or incomplete; give it with --key.")
    if not codes.keys() >= set(names):
        try:
            with holding(key.with_name(f".{key.name}.lock"), "", 10):  # batches may share a key
                _extend_key(key, names)
        except (RefusedInput, PermissionError) as error:
            raise RefusedInput("The key cannot be written; close it, or give another place with --key.") from error
        codes = _read_key(key)
    return [codes[name] for name in names]


def _extend_key(key: Path, names: Sequence[str]) -> None:
    """Its other columns stay, since a coordinator may keep notes there."""
    rows = [row for _, row in read_table(key, ("case", "code"))] if key.exists() else []
    known = {row["case"] for row in rows}
    for name in (name for name in names if name not in known):
        rows.append({"case": name, "code": _random_code("case")})
    write_rows(key, rows)


def _read_key(key: Path) -> dict[str, str]:
    codes: dict[str, str] = {}
    try:
        for line, row in read_table(key, ("case", "code")) if key.exists() else ():
            if not {"case", "code"} <= row.keys() or row["case"] in codes or row["code"] in codes.values():
                raise RefusedInput(f"Line {line} of the table needs a case and a code of its own.")
            codes[row["case"]] = row["code"]
    except RefusedInput as refusal:
        raise RefusedInput(str(refusal).replace("he table", "he key", 1)) from refusal
    return codes
