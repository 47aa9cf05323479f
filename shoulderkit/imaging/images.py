"""Images in memory, from and to nibabel and SimpleITK. Neither is imported before it is needed."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

import numpy as np

from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.limits import refusing_damage, require_one_volume, require_plausible
from shoulderkit.imaging.volume import Volume

if TYPE_CHECKING:
    import SimpleITK


@runtime_checkable
class NibabelImage(Protocol):
    @property
    def dataobj(self) -> Any: ...

    @property
    def header(self) -> Any: ...

    def get_filename(self) -> str | None: ...


@runtime_checkable
class SimpleITKImage(Protocol):
    def GetDirection(self) -> tuple[float, ...]: ...

    def GetMetaDataKeys(self) -> tuple[str, ...]: ...


Image = NibabelImage | SimpleITKImage
ScanSource = Path | str | Image


def path_of(source: object) -> Path | None:
    """None for what is in memory, and for an empty name."""
    return Path(source) if isinstance(source, str | os.PathLike) and source else None


def volume_of(image: Image) -> Volume:
    """A copy of its voxels, indexed [k, j, i], and checked as a file's are."""
    with refusing_damage("The image"):
        if isinstance(image, NibabelImage):
            from shoulderkit.imaging.nifti import from_nibabel

            return from_nibabel(image)
        return _from_simpleitk(image)


def voxels_of(image: Image) -> np.ndarray:
    """A copy of its voxels alone, with any number of axes, the last of which runs fastest."""
    if isinstance(image, NibabelImage):
        from shoulderkit.imaging.nifti import nibabel_voxels

        return nibabel_voxels(image)
    return _simpleitk_voxels(image)


def spacing_of(image: Any) -> tuple[float, ...]:
    """The voxel's size along the image's own axes, the fastest first."""
    return tuple(map(float, image.header.get_zooms() if isinstance(image, NibabelImage) else image.GetSpacing()))


def _simpleitk_voxels(image: "SimpleITK.Image") -> np.ndarray:
    import SimpleITK

    if image.GetNumberOfComponentsPerPixel() > 1:
        raise RefusedInput("The image has several channels, such as colours; give one of them, or its file's path.")
    return SimpleITK.GetArrayFromImage(image)


def _from_simpleitk(image: "SimpleITK.Image") -> Volume:
    sizes = image.GetSize()
    require_one_volume(sizes)
    directions = np.reshape(image.GetDirection(), (len(sizes), -1))[:3, :3]
    affine = np.eye(4)
    affine[:3] = np.column_stack([(directions * image.GetSpacing()[:3])[:, ::-1], image.GetOrigin()[:3]])
    require_plausible(sizes[2::-1], affine)
    return Volume(_simpleitk_voxels(image).reshape(sizes[2::-1]), affine)


def to_simpleitk(volume: Volume) -> "SimpleITK.Image":
    import SimpleITK

    spacing = volume.grid.spacing
    image = SimpleITK.GetImageFromArray(volume.array)
    image.SetSpacing(spacing[::-1].tolist())
    image.SetDirection((volume.affine[:3, :3] / spacing)[:, ::-1].ravel().tolist())
    image.SetOrigin(volume.affine[:3, 3].tolist())
    return image
