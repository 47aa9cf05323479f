"""The answer store: a file that only grows, with one line of JSON for each change. page.js keeps the same entries.

A line holds the whole state of one item of one pack, and when each of its questions was last answered. The latest
answer to each question counts. So files from several computers can be merged in any order and any number of times, and
a kill can tear only a line that was never confirmed.
"""

import json
import os
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from shoulderkit.errors import RefusedInput
from shoulderkit.files import write_file
from shoulderkit.records import FORMAT, require_known_format

# A study's answers lie under `answers`, and a review's at the top. `at` and `times` are milliseconds since 1970.
Entry = dict[str, Any]
_REQUIRED = {"format": int, "pack": str, "code": str, "at": int}
_BOOKKEEPING = (*_REQUIRED, "times", "seconds")


class Answers:
    """One pack's answers, in a folder that may hold those of others."""

    def __init__(self, folder: Path, pack: str) -> None:
        self.pack, self.path = pack, folder / f"answers-{pack}.jsonl"
        self.latest: dict[str, Entry] = {}  # by code
        self._take(self._stored())

    def record(self, code: str, answered: Iterable[str] | None = None, /, **fields: Any) -> None:
        """On the disk when this returns. `answered` names the questions that it answers anew; by default, all."""
        at = max(time.time_ns() // 1_000_000, self.latest.get(code, {}).get("at", 0) + 1)  # clocks can go back
        earlier = self.latest.get(code, {})
        entry = earlier | {"format": FORMAT, "pack": self.pack, "code": code, "at": at, **fields}
        times = _times(earlier) | dict.fromkeys(_by_question(fields) if answered is None else answered, at)
        self._append([entry | {"times": times}])

    def merge(self, entries: Iterable[Entry]) -> None:
        known = set(map(json.dumps, self._stored()))
        self._append([entry for entry in entries if json.dumps(entry) not in known])

    def export(self, path: Path) -> None:
        """The file to send back."""
        self._take(self._stored())  # another window may have added to it
        if not self.latest:
            raise RefusedInput("There is nothing to save yet: no case has an answer.")
        write_file(path, "".join(f"{json.dumps(entry)}\n" for entry in self.latest.values()))

    def _stored(self) -> list[Entry]:
        return read_entries(self.path)[0] if self.path.exists() else []

    def _append(self, entries: list[Entry]) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("ab") as file:
            file.write("".join(f"\n{json.dumps(entry)}" for entry in entries).encode())  # never joins a torn line
            file.flush()
            os.fsync(file.fileno())
        self._take(entries)

    def _take(self, entries: list[Entry]) -> None:
        for entry in entries:
            self.latest[entry["code"]] = _merged(self.latest.get(entry["code"], entry), entry)


def _by_question(entry: Entry) -> dict[str, Any]:
    answers = entry["answers"] if isinstance(entry.get("answers"), dict) else entry
    return {name: answer for name, answer in answers.items() if answer is not None and name not in _BOOKKEEPING}


def _times(entry: Entry) -> dict[str, int]:
    """Up to release 0.3.0, an entry had one time for all its questions."""
    if not isinstance(times := entry.get("times"), dict):
        return {name: entry["at"] for name in _by_question(entry)}
    return {name: min(at, entry["at"]) if type(at := times.get(name)) is int else 0 for name in _by_question(entry)}


def _merged(first: Entry, second: Entry) -> Entry:
    older, newer = sorted((first, second), key=lambda entry: entry["at"])
    answers, times = _by_question(newer), _times(newer)
    for name, at in _times(older).items():
        if at > times.get(name, -1):
            answers[name], times[name] = _by_question(older)[name], at
    merged: Entry = older | newer | ({"answers": answers} if isinstance(newer.get("answers"), dict) else answers)
    if "seconds" in older:
        merged["seconds"] = max(older["seconds"], merged["seconds"])
    return merged | {"times": times}


def read_entries(path: Path) -> tuple[list[Entry], int]:
    """The whole lines of a file of answers, and how many others it has."""
    entries, damaged = [], 0
    for line in filter(bytes.strip, path.read_bytes().splitlines()):
        try:
            entry = json.loads(line)
        except (ValueError, RecursionError):
            entry = None
        if isinstance(entry, dict) and all(type(entry.get(key)) is kind for key, kind in _REQUIRED.items()):
            require_known_format(entry["format"], path.name)
            entries.append(entry)
        else:
            damaged += 1
    return entries, damaged
