"""Refusing files: what a header may claim, checked before any voxel is read, and what a parser rejects."""

import errno
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.volume import Grid

MAX_VOXELS = 1 << 30  # 512 × 512 × 4096
MAX_FILES = 100_000  # under a DICOM folder, or in a zip archive
MAX_UNPACKED_GB = 10
MAX_MESH_MB = 250
MAX_RTSTRUCT_MB = 100
MAX_OUTLINE_PIXELS = 5e6  # the length of one structure's outlines
MAX_EXTENT_MM = 3000
_FARTHEST_MM = 1e5  # from the origin; further out, an STL file's coordinates lose their precision
SPACING_MM = (0.02, 25)
MRI_SERIES, MRI_LITRES = 8, 45.0  # of one exam: the series that are read, and the box around them all
MRI_STEP_MM, MRI_PIXEL_MM, MRI_SLAB_MM = 7.2, 1.6, 40.0  # the coarsest and the thinnest MRI that is outlined
SINGLE_IMAGE = "The file holds a single 2D image, such as a radiograph, not a 3D scan."
NO_ORIENTATION = "The file does not record the patient's orientation, so left cannot be told from right."
DAMAGED = "is truncated or damaged"
_ARCHIVES = (".zip", ".7z", ".rar", ".tar", ".tar.gz", ".tgz", ".iso", ".dcm.gz")


def existing(path: Path | str, subject: str, may_be_zip: bool = False) -> Path:
    """`subject` starts the refusal, as in "The scan"."""
    path = Path(path)
    with refusing_damage(subject):
        if may_be_zip and is_zip(path):
            return path
        # Windows shows a zip archive as a folder, so a path may lead into one.
        if may_be_zip and any(map(is_zip, path.parents)):
            raise RefusedInput(f"{subject} lies inside a zip archive; give the archive itself, or unpack it.")
        if any(part.name.lower().endswith(_ARCHIVES) and part.is_file() for part in (path, *path.parents)):
            raise RefusedInput(f"{subject} is in an archive, which must be unpacked first.")
        if not path.exists():
            raise RefusedInput(f"{subject} does not exist: there is no such file or folder.")
    return path


def is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and path.is_file()


def require_placed(grid: Grid, subject: str) -> None:
    """A program that saves a bare array writes the identity matrix, whichever way the array's axes run."""
    if np.array_equal(np.abs(grid.affine[:, [2, 1, 0, 3]]), np.eye(4)):
        raise RefusedInput(
            f"{subject} records no orientation or voxel size, only the identity matrix, so its side and size are "
            "unknown; save it again with the geometry of its DICOM series."
        )


def require_voxels(sizes: Sequence[int]) -> None:
    if min(sizes) < 1 or math.prod(int(n) for n in sizes) > MAX_VOXELS:
        raise RefusedInput(f"The header claims an absurd size of {_by(sizes)} voxels (the limit is {MAX_VOXELS:,}).")


def require_plausible(shape: Sequence[int], affine: np.ndarray, layers: int = 1) -> None:
    require_voxels([*shape[::-1], *[layers] * (layers != 1)])
    spacing = np.linalg.norm(affine[:3, :3], axis=0) if (np.abs(affine) < _FARTHEST_MM).all() else None
    if spacing is None or abs(np.linalg.det(affine[:3, :3])) <= 0.3 * spacing.prod():
        raise RefusedInput("The header's orientation or voxel size is invalid.")
    if spacing.min() < SPACING_MM[0] or spacing.max() > SPACING_MM[1] or (spacing * shape).max() > MAX_EXTENT_MM:
        size, voxel = _by(shape[::-1]), _by(f"{step:.3g}" for step in spacing[::-1])
        raise RefusedInput(f"The header claims an absurd size for a patient: {size} voxels of {voxel} mm.")


def _by(sizes: Iterable[object]) -> str:
    return " × ".join(map(str, sizes))


def detached(header: Path, name: str) -> Path:
    """The file of voxels that a .mhd or .nhdr names."""
    if not (header.parent / name).is_file():
        raise RefusedInput("The file is only a header, and the file of voxels that it names is not beside it.")
    return header.parent / name


def require_one_volume(sizes: Sequence[int]) -> None:
    """`sizes` in the file's order, space first."""
    if len(sizes) < 3:
        raise RefusedInput(SINGLE_IMAGE)
    if (count := math.prod(int(n) for n in sizes[3:])) != 1:
        raise RefusedInput(f"The file holds {count} time points or channels, and only a single volume can be used.")


@contextmanager
def refusing_damage(subject: str = "The file") -> Iterator[None]:
    """Turn a parser's complaint, which may quote the path, into a refusal."""
    try:
        with np.errstate(all="ignore"):
            yield
    except (RefusedInput, MemoryError, ImportError):
        raise
    except Exception as error:
        raise RefusedInput(f"{subject} {fault_of(error)}.") from error


def fault_of(error: Exception) -> str:
    """What an error in reading says of the file."""
    unreadable = isinstance(error, OSError) and error.strerror and error.errno != errno.EINVAL  # that is a bad offset
    return f"cannot be read ({getattr(error, 'strerror', '')})" if unreadable else DAMAGED
