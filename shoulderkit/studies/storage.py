"""Writing to a drive that others share and that may lose power. Files and folders appear whole or not at all."""

import itertools
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from shoulderkit.errors import RefusedInput
from shoulderkit.files import making_output, move, replacing


def write_file(path: Path, content: bytes | str) -> None:
    """On the disk when this returns."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as partial:
        # What a file's name or a terminal gave us may be no Unicode; its escape is valid in JSON too.
        partial.write_bytes(content.encode(errors="backslashreplace") if isinstance(content, str) else content)
        _flush(partial)


def write_json(path: Path, content: object) -> None:
    write_file(path, json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False) + "\n")


@contextmanager
def staging(parent: Path) -> Iterator[Path]:
    """A hidden folder to fill and `publish`. Readers pass over one that a killed writer left."""
    folder = parent / f".partial-{uuid.uuid4().hex[:8]}"
    folder.mkdir(parents=True)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def publish(staged: Path, target: Path) -> bool:
    """False if someone else was first: no system renames a folder onto one that holds files."""
    for path in filter(Path.is_file, staged.rglob("*")):
        _flush(path)
    try:
        move(staged, target)
    except OSError:
        if not target.exists():
            raise
        return False
    return True


def _flush(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def is_empty(folder: Path) -> bool:
    """Hidden files, such as the Finder leaves, do not count."""
    return all(path.name.startswith(".") for path in folder.iterdir())


def move_aside(path: Path) -> None:
    """For a file of ours that somebody edited."""
    places = (path.with_stem(f"{path.stem}.edited-{number}") for number in itertools.count(1))
    move(path, next(place for place in places if not place.exists()))


@contextmanager
def holding(path: Path, refusal: str, seconds: float = 0) -> Iterator[None]:
    """A lock, which the system frees however its process ends."""
    from filelock import FileLock, Timeout  # a reader's Slicer has nothing installed

    lock = FileLock(path, timeout=seconds)
    with making_output(path.parent):
        try:
            lock.acquire()
        except Timeout:
            raise RefusedInput(refusal) from None
    try:
        yield
    finally:
        lock.release()
