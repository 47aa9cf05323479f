"""A radiograph's masks, made by anyone. They lie on its pixels, whatever frame their file claims."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.images import Image, voxels_of
from shoulderkit.imaging.limits import existing, refusing_damage
from shoulderkit.imaging.masks import MaskSource
from shoulderkit.imaging.provenance import Provenance
from shoulderkit.imaging.radiograph import STRUCTURES
from shoulderkit.imaging.radiograph.files import read_picture
from shoulderkit.imaging.read import PICTURE_SUFFIXES, VOLUME_SUFFIXES, read_volume
from shoulderkit.imaging.seg_nrrd import has_segments, read_segmentation
from shoulderkit.imaging.segmentation import Segment, Segmentation
from shoulderkit.imaging.terminology import parse_name
from shoulderkit.imaging.volume import Grid
from shoulderkit.imaging.voxels import whole_labels

_Mask = tuple[str, np.ndarray, Provenance]
_WORDS = {"humerus": "humer", "glenoid": "gleno", "acromion": "a[ck]romi"}
_WHOLE = re.compile(
    r"(?i:humer|gleno|a[ck]romi)[a-z]*|(?i:head|caput|kopf|fossa|prox(imal)?)"
)  # as far as a film shows


def structure_in(label: str) -> str | None:
    """Our name for what someone called `Humeral head`, `acromion_left` or `Glenoid.png`, but not `humeral stem`."""
    named = [name for name, word in _WORDS.items() if re.search(word, label.lower())]
    return named[0] if len(named) == 1 and not parse_name(_WHOLE.sub(" ", label)).is_qualified else None


def radiograph_mask_files(path: Path | str) -> list[Path]:
    """In a folder: files named by structure, or else a .seg.nrrd."""
    path = existing(path, "The mask")
    if not path.is_dir():
        return [path]
    files = sorted(
        file for file in path.glob("[!.]*") if file.name.lower().endswith(PICTURE_SUFFIXES + VOLUME_SUFFIXES)
    )
    named = [file for file in files if structure_in(file.name)]
    whole = [file for file in files if file.name.lower().endswith(".seg.nrrd")]
    if not named and len(whole) != 1:
        raise RefusedInput("The mask's folder needs files named humerus, glenoid and acromion, or one .seg.nrrd.")
    return named or whole


def read_radiograph_mask(source: MaskSource, grid: Grid) -> Segmentation:
    """A .seg.nrrd, a label map with 1 humerus, 2 glenoid and 3 acromion, or a folder of files named by structure."""
    segments: dict[str, Segment] = {}
    for name, mask, provenance in _all_masks(source):
        if mask.shape != grid.shape[1:]:
            sizes = (f"{shape[-1]} × {shape[-2]}" for shape in (mask.shape, grid.shape))
            raise RefusedInput("The mask has {} pixels and the radiograph {}.".format(*sizes))
        if name in segments:
            raise RefusedInput(f"The mask has two parts for the {name}; delete or merge one.")
        if mask.any():
            segments[name] = replace(Segment.cropped(mask[None]), provenance=provenance)
    if not segments:
        raise RefusedInput("The mask holds no humerus, glenoid or acromion.")
    return Segmentation(grid, {name: segments[name] for name in STRUCTURES if name in segments})


def _all_masks(source: MaskSource) -> Iterator[_Mask]:
    if isinstance(source, Segmentation):
        yield from _named_masks(source, None)
    elif isinstance(source, Image):
        yield from _labelled_masks(voxels_of(source), None)
    else:
        for file in radiograph_mask_files(source):
            structure = structure_in(file.name) if Path(source).is_dir() else None
            if has_segments(file):
                yield from _named_masks(read_segmentation(file), structure)
            else:
                yield from _labelled_masks(_labels(file), structure)


def _named_masks(read: Segmentation, structure: str | None) -> list[_Mask]:
    names = {label: structure_in(label) or structure for label in read.segments}
    return [(name, _flat(read.full(label)), read.segments[label].provenance) for label, name in names.items() if name]


def _labelled_masks(array: np.ndarray, structure: str | None) -> list[_Mask]:
    labels = whole_labels(_flat(array))
    if structure:
        return [(structure, labels > labels.max() / 2, Provenance(source=f"file named {structure}"))]
    if not np.isin(labels, range(len(STRUCTURES) + 1)).all():
        raise RefusedInput(
            "A radiograph's label map may hold only 1 humerus, 2 glenoid and 3 acromion, "
            f"and this one runs from {labels.min():g} to {labels.max():g}."
        )
    return [
        (name, labels == number, Provenance(source=f"label {number}"))
        for number, name in enumerate(STRUCTURES, start=1)
    ]


def _labels(file: Path) -> np.ndarray:
    """The readers of scans refuse files with two axes or no orientation, and a picture's labels need neither."""
    name = file.name.lower()
    with refusing_damage("The mask"):
        if name.endswith((".nrrd", ".nhdr")):
            import nrrd

            return nrrd.read(str(file), index_order="C")[0]
        if name.endswith((".nii", ".nii.gz")):
            from shoulderkit.imaging.nifti import read_unplaced

            return read_unplaced(file)
    if name.endswith(VOLUME_SUFFIXES):
        return read_volume(file).array
    if picture := read_picture(file, labels=True):
        return picture[0]
    raise RefusedInput("A radiograph's mask is a .seg.nrrd, a label map in PNG, TIFF, NRRD or NIfTI, or a folder.")


def _flat(array: np.ndarray) -> np.ndarray:
    if array.dtype.kind not in "biuf":
        raise RefusedInput("The mask holds colour or complex values, not one label for each pixel.")
    if (flat := array.squeeze()).ndim != 2:
        raise RefusedInput("The mask is a 3D volume, not the mask of a radiograph.")
    return flat
