"""The scans that a CD, a folder or a file holds.

The best CT series and the MRI exam are read, and every radiograph. Where the headers mark some series as left and
others as right, each side's best is read. A volume that is not DICOM counts as a CT if it holds Hounsfield units, and
else as an MRI.
"""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.dicom import Series, choose_series, list_series
from shoulderkit.imaging.dicom.archive import File
from shoulderkit.imaging.dicom.choice import listing, require_one_patient, require_one_person
from shoulderkit.imaging.dicom.headers import Frame
from shoulderkit.imaging.dicom.read import checked_stack
from shoulderkit.imaging.dicom.series import disc_of, series_in
from shoulderkit.imaging.images import Image, ScanSource, path_of
from shoulderkit.imaging.limits import existing
from shoulderkit.imaging.radiograph import RADIOGRAPH
from shoulderkit.imaging.radiograph.dicom import MODALITIES, read_dicom_radiograph
from shoulderkit.imaging.radiograph.files import checked_radiograph
from shoulderkit.imaging.read import PICTURE_SUFFIXES
from shoulderkit.imaging.scan import Scan
from shoulderkit.pipelines import TASKS
from shoulderkit.pipelines.loading import CaseFiles
from shoulderkit.pipelines.task import Task
from shoulderkit.progress import Progress, silent
from shoulderkit.structures import SIDES, Side, other_side

# A task for each modality, in the order of `TASKS`, whose loader reads such scans.
READERS = {task.modality: next(t for t in TASKS.values() if t.modality == task.modality) for task in TASKS.values()}


class DicomScan(CaseFiles):
    """A volume's series, or one `frame` of a series of radiographs, that has been listed already."""

    def __init__(
        self,
        disc: Path,
        series: Series,
        frame: Frame | None = None,
        choice: str | None = None,
        others: Sequence[Series] = (),
    ) -> None:
        super().__init__(disc)
        self.listed, self.frame, self._choice = series, frame, choice
        self.chosen = [series, *others]  # an MRI exam has several

    @property
    def files(self) -> list[File]:
        frames = [self.frame] if self.frame else checked_stack(self.listed).frames
        return [frame.path for frame in frames]

    @property
    def shape(self) -> tuple[int, ...]:
        return (
            (1, *self.frame.encoding.shape) if self.frame else self.listed.stack.grid.shape if self.listed.stack else ()
        )

    def scan(self, task: Task, progress: Progress = silent) -> Scan:
        if frame := self.frame:
            return self._once(RADIOGRAPH, lambda: checked_radiograph(read_dicom_radiograph(frame.path)))
        return self._once(self.listed.modality, lambda: task.loader.read_series(self.chosen, self._choice, progress))


class HeldScan(NamedTuple):
    modality: str
    files: CaseFiles
    header: Series | None  # where it is DICOM


@dataclass
class Contents:
    scans: list[HeldScan] = field(default_factory=list)
    unusable: dict[str, str] = field(default_factory=dict)  # why, by modality
    why_no_ct: str = ""  # of a volume that does not say what it is, and was taken for an MRI

    @property
    def main(self) -> HeldScan | None:
        """The CT or, where there is none, the first scan. None if that one is unusable."""
        first = next(
            modality for modality in READERS if modality in (*self.unusable, *(s.modality for s in self.scans))
        )
        return next((scan for scan in self.scans if scan.modality == first), None)


def find_scans(
    source: ScanSource, numbers: Collection[int] = (), side: Side | None = None, progress: Progress = silent
) -> Contents:
    """Of DICOM, the best CT, the best MRI and every radiograph. Anything else is one scan."""
    path = None if isinstance(source, Image) else existing(source, "The input", may_be_zip=True)
    if path and (disc := disc_of(path)):
        if listed := list_series(disc, progress):
            require_one_patient(listed)
            return scans_on_disc(disc, listed, numbers, side)
        if (file := _only_image(path)) != path:
            return find_scans(file, numbers, side, progress)
    if len(numbers) > 1:
        raise RefusedInput("Several series can be chosen only from a folder or a zip archive of DICOM files.")
    return _single_scan(path or source, next(iter(numbers), None))


def scans_on_disc(
    disc: Path, listed: Sequence[Series], numbers: Collection[int] = (), side: Side | None = None
) -> Contents:
    """`listed` are one patient's series. Of a modality that has a series of one of the `numbers`, only those count."""
    if unknown := set(numbers) - {series.number for series in listed}:
        raise RefusedInput(f"There is no series {min(unknown)}, only {listing(listed)}.")
    contents = Contents()
    for modality, task in READERS.items():
        candidates = [s for s in listed if s.modality in (task.loader.dicom_modalities or (modality,))]
        if modality == RADIOGRAPH:
            if not (candidates or contents.scans or contents.unusable):
                candidates = [series for series in listed if series.modality in MODALITIES]  # such as a scanned film
            candidates = [series for series in candidates if series.number in numbers] or candidates
            contents.scans += [HeldScan(modality, scan, scan.listed) for scan in radiographs_in(disc, candidates)]
            continue
        for rivals in _rivals(candidates, numbers, side):
            try:
                chosen, choice = choose_series(rivals, modality)
                others = task.loader.read_with(chosen, rivals)[1:]
            except RefusedInput as refusal:
                contents.unusable.setdefault(modality, str(refusal))
                continue
            if all(chosen is not scan.header for scan in contents.scans):
                contents.scans.append(HeldScan(modality, DicomScan(disc, chosen, None, choice, others), chosen))
    if not (contents.scans or contents.unusable):
        raise RefusedInput(f"There is no CT, MRI or radiograph, only {listing(listed)}.")
    require_one_person(list(dict.fromkeys(scan.header for scan in contents.scans if scan.header)))
    return contents


def _rivals(listed: Sequence[Series], numbers: Collection[int], side: Side | None) -> list[list[Series]]:
    """Of each group, one series is read: there is one for each number asked for, or for each shoulder scanned apart."""
    if asked := [group for number in numbers if (group := [series for series in listed if series.number == number])]:
        return asked
    stated = {series.side for series in listed if series.stack}
    sides = [side] if side else list(SIDES) if stated >= set(SIDES) else []
    groups = [[series for series in listed if series.stack and series.side != other_side(name)] for name in sides]
    return list(filter(None, groups)) or ([list(listed)] if listed else [])


def radiographs_in(disc: Path, listed: Sequence[Series]) -> list[DicomScan]:
    """One for each file, since a series may hold several views."""
    frames = {frame.path: (series, frame) for series in listed for frame in series.frames}
    return [DicomScan(disc, series, frame) for series, frame in frames.values()]


def _only_image(folder: Path) -> Path:
    """Without DICOM's headers, nothing shows that two images are one patient's."""
    with suppress(RefusedInput):
        if len(files := {task.loader.scan_in(folder) for task in READERS.values()} - {folder}) < 2:
            return next(iter(files), folder)
    raise RefusedInput("The folder holds several images and no DICOM; give one, or run `batch` on the folder.")


def _single_scan(source: ScanSource, number: int | None) -> Contents:
    """NIfTI and the like do not say what they are, so each modality's reader is asked in turn."""
    path = path_of(source)
    header = next(iter(series_in([path])), None) if path and path.is_file() else None
    tried = {modality: CaseFiles(source, number) for modality in READERS}
    if held := next((modality for modality, files in tried.items() if files.holds(READERS[modality])), None):
        why_no_ct = _refusal(tried["CT"], READERS["CT"]) if held == "MR" and not header else ""
        return Contents([HeldScan(held, tried[held], header)], why_no_ct=why_no_ct)
    # Reading it as what it most likely is gives the true cause.
    is_picture = header.modality in MODALITIES if header else path and path.name.lower().endswith(PICTURE_SUFFIXES)
    likely = RADIOGRAPH if is_picture else header.modality if header and header.modality in tried else next(iter(tried))
    return Contents([HeldScan(likely, tried[likely], header)])


def _refusal(files: CaseFiles, task: Task) -> str:
    try:
        files.scan(task)
    except RefusedInput as refusal:
        return str(refusal)
    return ""
