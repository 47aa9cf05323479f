"""The cases of a table, a labelling project or a folder.

In a folder, each file or subfolder is a case of that name. A subfolder holds DICOM, one zip, one picture, one volume,
or a `ct.nii.gz` beside other volumes. Hidden files, segmentations, tables, JSON and earlier outputs are passed over.
Each case gets the tasks that it has an image for, and a row for each kind of image. A name that Windows forbids gets a
safe form with a hash for its folder.
"""

from collections import Counter
from pathlib import Path

from shoulderkit.cases import Case, read_cases
from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.limits import is_zip
from shoulderkit.imaging.read import PICTURE_SUFFIXES, VOLUME_SUFFIXES
from shoulderkit.studies.annotate.project import is_project, project_cases
from shoulderkit.studies.batch.records import STATE
from shoulderkit.tables import TABLE_SUFFIXES

_SUFFIXES = (*VOLUME_SUFFIXES, *PICTURE_SUFFIXES, ".dcm", ".zip")
_CLUTTER = ("thumbs.db", "desktop.ini", "__macosx", "$recycle.bin", "system volume information", "lost+found")
_SIDECARS = (".json", ".raw", ".zraw", ".raw.gz")  # that converters write beside a volume
_NO_SCANS = (".seg.nrrd", *TABLE_SUFFIXES, *_SIDECARS)


def read_cohort(path: Path, out: Path) -> list[Case]:
    """In a folder, segmentations, tables and the output of batches are no cases."""
    if not path.exists():
        raise RefusedInput("The cases do not exist: there is no such folder or table.")
    if not path.is_dir():
        return read_cases(path, ("scan", "mask"))
    if is_project(path):
        return project_cases(path)
    if out.is_relative_to(path) and out.parent != path:
        raise RefusedInput("The output would lie among the scans; choose a folder of its own.")
    entries = [entry for entry in sorted(path.iterdir()) if entry != out and _is_case(entry)]
    if loose := [entry for entry in entries if entry.is_file() and not (is_volume(entry) or is_zip(entry))]:
        _refuse_loose_slices(loose)
        masks = set(filter(_is_dicom_mask, loose))
        entries = [entry for entry in entries if entry not in masks]
    if not entries:
        raise RefusedInput("The folder of cases holds no scan.")
    stems = Counter(map(_stem, entries))
    names = [_stem(entry) if stems[_stem(entry)] == 1 else _name(entry) for entry in entries]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise RefusedInput(f"The folder has two cases called {repeated[0]}; rename one.")
    return [_FolderCase(name, {"scan": entry.name}, path) for name, entry in zip(names, entries, strict=True)]


class _FolderCase(Case):
    def path(self, column: str) -> Path | None:
        """A backslash in a file's name is no separator."""
        return self.folder / self.cells[column] if column in self.cells else None


def is_volume(path: Path) -> bool:
    return path.name.lower().endswith(VOLUME_SUFFIXES)


def _is_case(entry: Path) -> bool:
    name = entry.name.lower()
    return not (name.startswith((".", "~$")) or name.endswith(_NO_SCANS) or name in _CLUTTER or _is_output(entry))


def _is_dicom_mask(file: Path) -> bool:
    from shoulderkit.imaging.dicom.masks import is_dicom_mask

    try:
        return is_dicom_mask(file)
    except RefusedInput:  # its row will say so
        return False


def _is_output(entry: Path) -> bool:
    try:
        return (entry / STATE).is_dir()
    except PermissionError:  # its row will say so
        return False


def _name(entry: Path) -> str:
    """The name as a table would give it back: valid Unicode, without outer spaces."""
    return entry.name.encode(errors="backslashreplace").decode().strip() or "_"


def _stem(entry: Path) -> str:
    name = _name(entry)
    suffix = next((suffix for suffix in _SUFFIXES if name.lower().endswith(suffix)), "")
    return name[: -len(suffix)].strip() or name if suffix and entry.is_file() else name


def _refuse_loose_slices(files: list[Path]) -> None:
    """Each slice stands for its whole series, so one scan would be counted hundreds of times."""
    from shoulderkit.imaging.dicom.series import series_in

    if any(len({frame.path for frame in series.frames}) > 1 and series.stack for series in series_in(files)):
        raise RefusedInput("The folder of cases holds a scan's own slices; give each scan a folder inside it.")
