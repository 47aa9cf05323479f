"""Masks made by anyone: a .seg.nrrd, DICOM SEG or RTSTRUCT, a label map, or files named by structure.

In a mixed folder, named volumes come first, then a .seg.nrrd, meshes and DICOM. A label counts to within 0.05 of its
value. A mask is refused if it is empty, lies outside the scan, has only the identity matrix, holds a structure twice,
has a name and a terminology of different sides, or is a label map with other values. So is a DICOM mask with another
patient ID or birth date, or one that refers to neither the scan's frame of reference nor its series.
"""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.identity import Identity
from shoulderkit.imaging.images import Image, NibabelImage, ScanSource, path_of
from shoulderkit.imaging.limits import existing, refusing_damage, require_placed, require_plausible
from shoulderkit.imaging.read import VOLUME_SUFFIXES, read_volume
from shoulderkit.imaging.resample import resample_mask
from shoulderkit.imaging.scan import Scan
from shoulderkit.imaging.seg_nrrd import has_segments, read_segmentation
from shoulderkit.imaging.segmentation import Segment, Segmentation
from shoulderkit.imaging.surface import Surface
from shoulderkit.imaging.surface_files import SURFACE_SUFFIXES, read_surface
from shoulderkit.imaging.terminology import is_standard, parse_name, segment_names, standard_names, with_source
from shoulderkit.imaging.volume import Box, Grid, bounding_box
from shoulderkit.imaging.voxelise import voxelise
from shoulderkit.imaging.voxels import whole_labels
from shoulderkit.structures import STRUCTURES

MaskSource = ScanSource | Segmentation

_MESH_SPACING_MM = 0.5
_MARGIN_MM = 5.0  # so that nothing seems cut off by a grid that we chose
_MESH_SIZE_MM = (10, 1000)
_OF_A_TASK = re.compile(r"segmentation\.\w+\.seg\.nrrd")
_LABEL_TABLE = "The table of labels in the mask's header"
_NOTHING_NAMED = (
    f"The mask holds nothing named as a whole structure ({', '.join(STRUCTURES)}); "
    "a name with other words, such as humerus_stem, does not count."
)


def read_mask(path: MaskSource, grid: Grid | None = None, scan: Scan | None = None) -> Segmentation:
    """Our structures, on `grid` if one is given. Other segments, and empty ones, are left out.

    With its `scan`, a DICOM mask of another patient or scan is refused.
    """
    if not isinstance(path, Image | Segmentation) and (meshes := read_meshes(path)):
        grid = grid or _covering([mesh.vertices for mesh in meshes.values()], _MESH_SPACING_MM)
        files = _named(mask_files(path), SURFACE_SUFFIXES)
        segments = {name: with_source(_filled(mesh, grid), _source(files[name])) for name, mesh in meshes.items()}
    else:
        parts = [part for part in _read_parts(path, grid, scan) if part.segments]
        if not parts:
            raise RefusedInput("The mask is empty.")
        for part in parts:
            require_placed(part.grid, "The mask")
        grid = grid or _common_grid(parts)
        segments = {name: on_grid(part, name, grid) for part in parts for name in part.segments}
    segments = {name: segment for name, segment in segments.items() if segment.mask.size}
    if not segments:
        raise RefusedInput("The mask lies outside the scan, so it belongs to another scan or another frame.")
    return Segmentation(grid, segments)


def read_meshes(path: Path | str) -> dict[str, Surface]:
    """The meshes of a folder, or one mesh, by structure; empty if the mask is made of voxels."""
    meshes = {name: read_surface(file) for name, file in _named(mask_files(path), SURFACE_SUFFIXES).items()}
    for name, mesh in meshes.items():
        size = np.ptp(mesh.vertices, axis=0).max()
        if not _MESH_SIZE_MM[0] <= size <= _MESH_SIZE_MM[1]:
            raise RefusedInput(f"The mesh of {name} is {size:.3g} units long, so it is not in millimetres.")
    return meshes


def mask_files(path: Path | str) -> list[Path]:
    """The files that make up a mask. In a folder: volumes named by structure, a .seg.nrrd, meshes, or DICOM."""
    path = existing(path, "The mask")
    if not path.is_dir():
        return [path]
    with refusing_damage("The mask"):
        files = sorted(file for file in path.iterdir() if file.is_file() and not file.name.startswith("."))
    # segmentation.deltoid.seg.nrrd is named after a task, and must not stand in for the corrected mask beside it.
    if volumes := _named((file for file in files if not _OF_A_TASK.fullmatch(file.name)), VOLUME_SUFFIXES):
        return list(volumes.values())
    whole = [file for file in files if file.name.lower().endswith(".seg.nrrd")]
    if len(whole) > 1:
        raise RefusedInput("The mask's folder holds several .seg.nrrd files; give one of them.")
    if chosen := whole or list(_named(files, SURFACE_SUFFIXES).values()):
        return chosen
    from shoulderkit.imaging.dicom.masks import is_dicom_mask

    if len(dicom := list(filter(is_dicom_mask, files))) > 1:
        raise RefusedInput("The mask's folder holds several DICOM SEG or RTSTRUCT files; give one of them.")
    if dicom:
        return dicom
    raise RefusedInput(_NOTHING_NAMED)


def mask_identity(path: Path | str) -> Identity | None:
    """None unless the mask is DICOM."""
    file = mask_files(path)[0]
    if file.name.lower().endswith((*VOLUME_SUFFIXES, *SURFACE_SUFFIXES)):
        return None
    from shoulderkit.imaging.dicom.headers import identity_in, quietly, read_whole

    with refusing_damage("The mask"), quietly():
        return identity_in(read_whole(file))


def _named(files: Iterable[Path], suffixes: tuple[str, ...]) -> dict[str, Path]:
    files = [file for file in files if file.name.lower().endswith(suffixes)]
    named: dict[str, Path] = {}
    for file, name in zip(files, standard_names([file.name for file in files], of_files=True), strict=True):
        if name in named:
            raise RefusedInput(f"The mask's folder has two files for {name}; remove one.")
        if name:
            named[name] = file
    return named


def _source(path: Path) -> str:
    """Without the words of its name that might be a patient's."""
    suffix = next((end for end in (*VOLUME_SUFFIXES, *SURFACE_SUFFIXES) if path.name.lower().endswith(end)), "")
    return f"file {parse_name(path.name[: len(path.name) - len(suffix)]).known_text}{suffix}"


def _read_parts(source: MaskSource, grid: Grid | None, scan: Scan | None) -> list[Segmentation]:
    if isinstance(source, Segmentation):
        return [_known_segments(source, Path())]
    if isinstance(source, Image):
        return [_read_image(source)]
    files = _named(mask_files(source), VOLUME_SUFFIXES) if Path(source).is_dir() else {}
    parts = [_read_structure(file, name) for name, file in files.items()]
    return parts or [_read_file(mask_files(source)[0], grid, scan)]


def _read_image(image: Image) -> Segmentation:
    """A label map. One that nibabel loaded also has its file's name, and perhaps a table of its labels."""
    if isinstance(image, NibabelImage):
        from shoulderkit.imaging.nifti import nibabel_label_table

        with refusing_damage(_LABEL_TABLE):
            table = nibabel_label_table(image)
        return _read_label_map(image, path_of(image.get_filename()) or Path(), table)
    if "Segment0_ID" in image.GetMetaDataKeys():
        raise RefusedInput("The mask was read from a .seg.nrrd, whose labels are not a label map's; give its path.")
    return _read_label_map(image, Path(), None)


def _read_file(path: Path, grid: Grid | None, scan: Scan | None) -> Segmentation:
    if path.suffix.lower() in SURFACE_SUFFIXES:
        raise RefusedInput(_NOTHING_NAMED)
    if path.name.lower().endswith(VOLUME_SUFFIXES):
        if has_segments(path):
            return _known_segments(read_segmentation(path), path)
        return _read_label_map(path, path, _label_table(path))
    from shoulderkit.imaging.dicom.masks import is_dicom_mask, read_dicom_mask

    if not is_dicom_mask(path):
        raise RefusedInput(
            "A mask is a .seg.nrrd, DICOM SEG or RTSTRUCT, a label map in NIfTI, NRRD or MHA, "
            "or a folder of named files."
        )
    return _known_segments(read_dicom_mask(path, grid, scan), path)


def _read_label_map(source: ScanSource, path: Path, table: dict[int, str] | None) -> Segmentation:
    """The name of its `path` may say which structure it holds."""
    grid, box, labels = _read_labels(source)
    values = np.unique(labels[labels != 0])
    parsed = parse_name(path.name)
    if parsed.is_qualified and (parsed.name or values.tolist() == [1]):
        raise RefusedInput(_NOTHING_NAMED)
    # A file of one structure may have inherited the table of the label map that it was cut from.
    is_binary = len(values) == 1 and (not table or values[0] == 1)
    if is_binary and (name := standard_names([path.name], of_files=True)[0]):
        return Segmentation(grid, {name: with_source(Segment.cropped(labels != 0, box), _source(path))})
    if table:
        listed = [value for value in values.tolist() if value in table]
        named = zip(listed, segment_names([table[value] for value in listed], [None] * len(listed)), strict=True)
        names = {value: name for value, name in named if is_standard(name)}
        if values.size and not names:
            raise RefusedInput("The file's header names its labels. " + _NOTHING_NAMED)
    else:
        names = {row.label: row.name for row in STRUCTURES.values()}
        if not np.isin(values, list(names)).all():
            raise RefusedInput(
                f"A label map may hold only {', '.join(f'{label} {name}' for label, name in names.items())}, "
                f"and this one runs from {values.min():g} to {values.max():g}."
            )
    present = [int(value) for value in values.tolist() if value in names]
    return Segmentation(grid, {names[n]: with_source(Segment.cropped(labels == n, box), f"label {n}") for n in present})


def _label_table(path: Path) -> dict[int, str] | None:
    if not path.name.lower().endswith((".nii", ".nii.gz")):
        return None
    from shoulderkit.imaging.nifti import read_label_table

    with refusing_damage(_LABEL_TABLE):
        return read_label_table(path)


def _read_labels(source: ScanSource) -> tuple[Grid, Box, np.ndarray]:
    """The grid, the part of it that holds labels, and those."""
    volume = read_volume(source)
    labels = whole_labels(volume.array)
    box = bounding_box(labels)
    return volume.grid, box, labels[box]


def _known_segments(read: Segmentation, path: Path, name: str | None = None) -> Segmentation:
    """A lone segment whose label says nothing takes its file's name, or the `name` that its folder gives that."""
    known = {key: segment for key, segment in read.segments.items() if is_standard(key)}
    if not known and len(read.segments) == 1:
        ((label, segment),) = read.segments.items()
        if not parse_name(label).is_qualified and (name := name or standard_names([path.name], of_files=True)[0]):
            known = {name: with_source(segment, _source(path))}
    if read.segments and not known:
        raise RefusedInput(_NOTHING_NAMED)
    return Segmentation(read.grid, known)


def _read_structure(path: Path, name: str) -> Segmentation:
    """One file of a folder."""
    if has_segments(path):
        return _known_segments(read_segmentation(path), path, name)
    grid, box, labels = _read_labels(path)
    if not labels.size:
        return Segmentation(grid, {})
    top = labels.max()
    if labels.min() < 0 or (top > 1 and not ((labels == 0) | (labels == top)).all()):
        raise RefusedInput(f"The file for {name} holds several labels or intensities, not one mask.")
    return Segmentation(grid, {name: with_source(Segment.cropped(labels > top / 2, box), _source(path))})


def _common_grid(parts: list[Segmentation]) -> Grid:
    if all(part.grid.matches(parts[0].grid) for part in parts):
        return parts[0].grid
    corners = [part.volume(name).grid.corners() for part in parts for name in part.segments]
    return _covering(corners, max(min(part.grid.spacing.min() for part in parts), _MESH_SPACING_MM))


def _covering(points: list[np.ndarray], spacing: float) -> Grid:
    grid = Grid.covering(np.concatenate(points), spacing, _MARGIN_MM)
    require_plausible(grid.shape, grid.affine)
    return grid


def on_grid(source: Segmentation, name: str, grid: Grid) -> Segment:
    if source.grid.matches(grid):
        return source.segments[name]
    padded = source.volume(name).padded()
    box = grid.box_around(padded.grid.corners())
    part = grid[box]
    mask = np.zeros(part.shape, bool) if 0 in part.shape else resample_mask(padded, part)
    return replace(Segment.cropped(mask, box), provenance=source.segments[name].provenance)


def _filled(mesh: Surface, grid: Grid) -> Segment:
    box = grid.box_around(mesh.vertices)
    return Segment.cropped(voxelise(mesh, grid[box]), box)
