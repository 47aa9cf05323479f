"""The jobs behind "Open CD or folder", which also takes a zip archive."""

import pickle
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.dicom import Series, choose_series, list_series
from shoulderkit.imaging.dicom.archive import ZippedFile
from shoulderkit.imaging.dicom.choice import require_one_patient, unusable
from shoulderkit.imaging.dicom.series import disc_of, series_in
from shoulderkit.imaging.radiograph import RADIOGRAPH
from shoulderkit.imaging.radiograph.dicom import MODALITIES, read_dicom_radiograph
from shoulderkit.imaging.radiograph.files import checked_radiograph, read_radiograph
from shoulderkit.pipelines.discovery import READERS, DicomScan, scans_on_disc
from shoulderkit.progress import Progress
from shoulderkit.worker.inputs import scan_file
from shoulderkit.worker.messages import ScanFile, SeriesEntry

_NO_DICOM = "The folder holds no DICOM image. To open NIfTI, NRRD or MHA, drop the file on Slicer."


def contents(folder: Path, modality: str, progress: Progress) -> list[SeriesEntry]:
    """Every series of a folder or zip. None is `best` among several patients or studies."""
    if modality == RADIOGRAPH:
        return _radiographs(folder, progress)
    listed = list_series(folder, progress)
    if not listed:
        raise RefusedInput(_NO_DICOM)
    usable = [series for series in listed if series.modality == modality and series.stack]
    if not usable:
        raise RefusedInput(unusable(listed, modality))
    best, loader = list[Series](), READERS[modality].loader
    with suppress(RefusedInput):
        best = loader.read_with(choose_series(listed, modality)[0], listed)
    entries = [_entry(series, series in usable, [series] == best) for series in listed]
    return [_exam_entry(best), *entries] if len(best) > 1 else entries


def usable_scans(
    folder: Path, opened: SeriesEntry | None, progress: Progress
) -> tuple[list[tuple[str, SeriesEntry]], dict[str, str]]:
    """What `shoulderkit analyze` would read, with their modalities; and why a modality is unusable.

    `opened` is a series that came from this folder, and says whose scans are meant.
    """
    listed = list_series(folder, progress)
    if opened:
        listed = [series for series in listed if series.patient_label == opened.patient]
        # The next patient's CD has the same drive letter and, if both are anonymised, the same name.
        if all(series.study_uid != opened.study_uid for series in listed):
            return [], {}
    if not listed:
        raise RefusedInput(_NO_DICOM)
    require_one_patient(listed)
    held, entries = scans_on_disc(folder, listed), []
    for modality, scan, _ in held.scans:
        assert isinstance(scan, DicomScan)
        entry = _exam_entry(scan.chosen) if len(scan.chosen) > 1 else _entry(scan.listed, True, True)
        entries.append((modality, replace(entry, handle=pickle.dumps(scan.frame.path)) if scan.frame else entry))
    return entries, held.unusable


def _radiographs(path: Path, progress: Progress) -> list[SeriesEntry]:
    """One for each image, since a series of radiographs may hold several views."""
    disc = disc_of(path)
    listed = list_series(disc, progress) if disc else series_in([path])
    if not listed and not disc:
        return [SeriesEntry(path.name, "", "", None, "", True, pickle.dumps(path))]
    images = [
        (series, frame) for series in listed for frame in series.frames if series.modality in MODALITIES or not disc
    ]
    if not images:
        raise RefusedInput("The folder holds no DICOM radiograph. For a PNG, JPEG or TIFF, use Open image.")
    return [
        replace(
            _entry(series, False, not disc or len(images) == 1),
            detail="{}, {} × {} pixels, {}".format(series.modality, *frame.encoding.shape[::-1], frame.path.name),
            handle=pickle.dumps(frame.path),
        )
        for series, frame in images[: None if disc else 1]
    ]


def _entry(series: Series, usable: bool, best: bool) -> SeriesEntry:
    return SeriesEntry(
        patient=series.patient_label,
        study=f"{series.date_label or 'Undated study'} {series.study_description}".strip(),
        description=series.description,
        number=series.number,
        detail=series.summary.partition("(")[2].removesuffix(")"),
        best=best,
        handle=pickle.dumps(series) if usable else b"",
        date=series.date_label,
        study_uid=series.study_uid,
    )


def _exam_entry(chosen: list[Series]) -> SeriesEntry:
    detail = f"{len(chosen)} series, fused into one scapula"
    return replace(
        _entry(chosen[0], True, True), description="all", number=None, detail=detail, handle=pickle.dumps(chosen)
    )


def open_series(handle: bytes, path: Path, progress: Progress) -> ScanFile:
    source = pickle.loads(handle)
    if isinstance(source, Path):
        return open_picture(source, path, progress)
    if isinstance(source, ZippedFile):
        return scan_file(checked_radiograph(read_dicom_radiograph(source)), path)
    chosen = source if isinstance(source, list) else [source]
    return scan_file(READERS[chosen[0].modality].loader.read_series(chosen, None, progress), path)


def open_picture(file: Path, path: Path, progress: Progress) -> ScanFile:
    return scan_file(read_radiograph(file), path)
