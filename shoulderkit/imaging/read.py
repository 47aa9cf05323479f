"""Scans from disk, whatever their format, or from an image in memory."""

import importlib
from dataclasses import replace
from pathlib import Path
from types import ModuleType

import numpy as np

from shoulderkit.errors import RefusedInput
from shoulderkit.files import replacing
from shoulderkit.imaging.images import Image, ScanSource, volume_of
from shoulderkit.imaging.limits import existing, refusing_damage, require_placed
from shoulderkit.imaging.scan import Scan
from shoulderkit.imaging.volume import Volume
from shoulderkit.imaging.voxels import checked_volume
from shoulderkit.progress import Progress, silent

_FORMATS = {
    ".nii.gz": "nifti",
    ".nii": "nifti",
    ".nrrd": "nrrd_files",
    ".nhdr": "nrrd_files",
    ".mha": "metaimage",
    ".mhd": "metaimage",
}
VOLUME_SUFFIXES = tuple(_FORMATS)
PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp")


def read_scan(path: ScanSource, modality: str = "CT", series: int | None = None, progress: Progress = silent) -> Scan:
    """Read DICOM (a folder, a zip or one file), NIfTI, NRRD or MHA, or a nibabel or SimpleITK image.

    `modality` is DICOM's code: CT or MR.
    Voxels are int16 where that loses nothing, else float32. In a CT, padding has become air.
    """
    if isinstance(path, Image):
        return _checked_scan(Scan(read_volume(path)), modality)
    path = existing(path, "The scan", may_be_zip=True)
    name = path.name.lower()
    if path.is_file() and name.endswith(PICTURE_SUFFIXES):
        raise RefusedInput("The file is a 2D picture, such as a radiograph, not a 3D scan.")
    if path.is_file() and name.endswith(VOLUME_SUFFIXES):
        progress(0, "Reading the scan")
        scan = _checked_scan(_read_file(path), modality)
        progress(1, "Reading the scan")
        return scan
    from shoulderkit.imaging.dicom import read_dicom

    return read_dicom(path, modality, series, progress)


def read_volume(path: ScanSource) -> Volume:
    """NIfTI, NRRD, MHA or an image in memory as stored, indexed [k, j, i] as in Slicer."""
    return _native(volume_of(path)) if isinstance(path, Image) else _read_file(Path(path)).volume


def _checked_scan(scan: Scan, modality: str) -> Scan:
    scan = replace(scan, volume=checked_volume(scan.volume, modality))
    require_placed(scan.volume.grid, "The scan")
    return scan


def _read_file(path: Path) -> Scan:
    with refusing_damage():
        scan: Scan = _format(path).read(path)
    return replace(scan, volume=_native(scan.volume))


def _native(volume: Volume) -> Volume:
    if volume.array.dtype.kind not in "iuf":
        raise RefusedInput("The file holds colour or complex voxels, not one intensity each.")
    return Volume(volume.array.astype(volume.array.dtype.newbyteorder("="), copy=False), volume.affine)


def write_volume(volume: Volume, path: Path | str) -> None:
    """The suffix chooses the format: .nii, .nii.gz, .nrrd or .mha."""
    path = Path(path)
    if path.suffix.lower() in (".nhdr", ".mhd"):
        raise RefusedInput("A volume is written as one file: .nii, .nii.gz, .nrrd or .mha.")
    array = volume.array.view(np.uint8) if volume.array.dtype == bool else volume.array
    with replacing(path) as partial:
        _format(path).write(Volume(array, volume.affine), partial)


def _format(path: Path) -> ModuleType:
    for suffix, module in _FORMATS.items():
        if path.name.lower().endswith(suffix):
            return importlib.import_module(f"shoulderkit.imaging.{module}")
    raise RefusedInput("The file is not NIfTI, NRRD or MHA.")
