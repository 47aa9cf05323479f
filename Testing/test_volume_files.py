import gzip

import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK as sitk
from phantom_ct import GRID, assert_same, phantom, restored, tilted
from scipy.spatial.transform import Rotation

from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.frames import RAS_TO_LPS
from shoulderkit.imaging.hounsfield import require_hounsfield
from shoulderkit.imaging.read import read_scan, read_volume, write_volume
from shoulderkit.imaging.volume import Volume

CT = phantom()
SUFFIXES = [".nii", ".nii.gz", ".nrrd", ".mha"]
RAS = RAS_TO_LPS @ CT.affine[:, [2, 1, 0, 3]]


def oblique():
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_euler("xyz", [20, -35, 50], degrees=True).as_matrix()
    volume = restored(CT, (2, 0, 1), (1, -1, 1))
    return Volume(volume.array, matrix @ volume.affine)


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("volume", [CT, oblique(), phantom(tilted())], ids=["upright", "oblique", "skewed"])
def test_round_trip(tmp_path, suffix, volume):
    write_volume(volume, tmp_path / f"Zoë 肩{suffix}")
    assert_same(read_scan(tmp_path / f"Zoë 肩{suffix}").volume, volume)


@pytest.mark.parametrize("suffix", [*SUFFIXES, ".mhd", ".nhdr"])
def test_itk_and_we_read_each_other(tmp_path, suffix):
    volume = oblique()
    write_volume(volume, tmp_path / f"ours{suffix if suffix in SUFFIXES else '.mha'}")
    image = sitk.ReadImage(next(tmp_path.iterdir()))
    np.testing.assert_array_equal(sitk.GetArrayFromImage(image), volume.array)
    np.testing.assert_allclose(
        image.TransformIndexToPhysicalPoint((3, 7, 11)), volume.grid.to_lps([11, 7, 3]), atol=1e-3
    )
    sitk.WriteImage(sitk.Cast(image, sitk.sitkFloat64), tmp_path / f"theirs{suffix}")
    read = read_scan(tmp_path / f"theirs{suffix}").volume
    assert_same(read, volume)
    assert read.array.dtype == np.int16


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.98])
def test_truncated_files_are_refused(tmp_path, suffix, share):
    path = tmp_path / f"ct{suffix}"
    write_volume(CT, path)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(RefusedInput, match="truncated"):
        read_scan(path)


@pytest.mark.parametrize("suffix", [".mhd", ".nhdr"])
def test_a_header_without_its_voxels_says_so(tmp_path, suffix):
    sitk.WriteImage(sitk.GetImageFromArray(CT.array), tmp_path / f"ct{suffix}")
    (tmp_path / "ct.raw").unlink()
    with pytest.raises(RefusedInput, match="only a header"):
        read_scan(tmp_path / f"ct{suffix}")


def test_damage_that_leaves_enough_voxels_is_refused(tmp_path):
    packed = gzip.compress(nibabel.Nifti1Image(CT.array.T, RAS).to_bytes() + bytes(9000))
    (tmp_path / "ct.nii.gz").write_bytes(packed[:-8] + bytes(4) + packed[-4:])
    write_volume(CT, tmp_path / "ct.mha")
    (tmp_path / "ct.mha").write_bytes((tmp_path / "ct.mha").read_bytes().replace(b"52 44 24", b"52 44 23"))
    for path in tmp_path.iterdir():
        with pytest.raises(RefusedInput, match="damaged"):
            read_scan(path)


def test_a_truncated_raw_mha_is_refused(tmp_path):
    write_volume(CT, tmp_path / "ct.nrrd")
    sitk.WriteImage(sitk.ReadImage(tmp_path / "ct.nrrd"), tmp_path / "ct.mha", useCompression=False)
    (tmp_path / "ct.mha").write_bytes((tmp_path / "ct.mha").read_bytes()[:-100])
    with pytest.raises(RefusedInput, match="truncated"):
        read_scan(tmp_path / "ct.mha")


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize(("shape", "cause"), [((3, 8, 8, 8), "3 time points"), ((8, 8), "2D"), ((1, 8, 8), "2D")])
def test_only_one_volume_is_a_scan(tmp_path, suffix, shape, cause):
    sitk.WriteImage(sitk.GetImageFromArray(np.zeros(shape, np.int16), isVector=False), tmp_path / f"ct{suffix}")
    with pytest.raises(RefusedInput, match=cause):
        read_scan(tmp_path / f"ct{suffix}")


def test_nifti_as_other_tools_save_it(tmp_path):
    scaled = nibabel.Nifti1Image((CT.array.T[..., None] + 1024).astype(np.uint16), RAS)
    scaled.header.set_slope_inter(1, -1024)
    qform_only = nibabel.Nifti1Image(CT.array.T, None)
    qform_only.set_qform(RAS, 1)
    metres = nibabel.Nifti1Image(CT.array.T, np.diag([1e-3, 1e-3, 1e-3, 1]) @ RAS)
    metres.header.set_xyzt_units("meter")
    big_endian = nibabel.Nifti1Image(CT.array.T, RAS, nibabel.Nifti1Header(endianness=">"), dtype=">i2")
    blanks = nibabel.Nifti2Image(np.where(CT.array.T == -1000, np.nan, CT.array.T), RAS)
    for image in (scaled, qform_only, metres, big_endian, blanks):
        (tmp_path / "unpacked.NII.GZ").write_bytes(image.to_bytes())
        (tmp_path / "packed.nii").write_bytes(gzip.compress(image.to_bytes()))
        for path in tmp_path.iterdir():
            assert_same(read_scan(path).volume, CT)


def test_nrrd_in_ras(tmp_path):
    header = {"space": "right-anterior-superior", "space directions": RAS[:3, :3].T, "space origin": RAS[:3, 3]}
    nrrd.write(str(tmp_path / "ct.nrrd"), CT.array.T, header)
    assert_same(read_volume(tmp_path / "ct.nrrd"), CT)


def test_an_unknown_side_is_refused(tmp_path):
    nibabel.Nifti1Image(CT.array.T, None).to_filename(tmp_path / "none.nii")
    mirrored = nibabel.Nifti1Image(CT.array.T, RAS)
    mirrored.set_qform(np.diag([-1, 1, 1, 1]) @ RAS, 1)
    mirrored.to_filename(tmp_path / "both.nii")
    nrrd.write(str(tmp_path / "none.nrrd"), CT.array, {"spacings": GRID.spacing})
    for path in tmp_path.iterdir():
        with pytest.raises(RefusedInput, match="orientation"):
            read_scan(path)


def test_absurd_headers_are_refused_unread(tmp_path):
    header = nibabel.Nifti1Image(CT.array.T, RAS).header
    header.set_data_shape((30000, 30000, 30000))
    (tmp_path / "huge.nii").write_bytes(header.binaryblock + bytes(500))
    write_volume(Volume(CT.array, np.diag([1e-3, 1e-3, 1e-3, 1]) @ CT.affine), tmp_path / "tiny.nrrd")
    write_volume(CT, tmp_path / "huge.mha")
    (tmp_path / "huge.mha").write_bytes((tmp_path / "huge.mha").read_bytes().replace(b"52 44 24", b"9999 9999 9999"))
    for path in tmp_path.iterdir():
        with pytest.raises(RefusedInput, match="absurd size"):
            read_scan(path)


WRONG = {
    "intercept": lambda hu: hu + 1024,
    "intercept had": lambda hu: np.where(hu <= -1000, -2000, hu + 1024),
    "near 0": lambda hu: hu - 1024,
    "slope|near 0": lambda hu: hu * 10,
    "normalised": lambda hu: (hu - hu.mean()) / hu.std(),
    "8-bit": lambda hu: np.clip((hu + 400) / 5, 0, 255),
    "clipped": lambda hu: hu.clip(-160, 240),
    "same value": np.zeros_like,
}


@pytest.mark.parametrize("cause", WRONG)
def test_other_intensities_are_refused(cause):
    with pytest.raises(RefusedInput, match=cause):
        require_hounsfield(Volume(WRONG[cause](CT.array.astype(np.float32)), CT.affine))


def test_real_mri_is_refused_as_ct_and_read_as_mri(data):
    paths = sorted((data / "mri").rglob("*.nii.gz"))
    assert len(paths) == 4
    for path in paths:
        with pytest.raises(RefusedInput, match="Hounsfield"):
            read_scan(path)
        assert read_scan(path, "MR").volume.array.ndim == 3


@pytest.mark.parametrize("case", ["kbp_01", "sts_a", "lungdx_b", "not_shoulder_wrist_a", "hnpetct_a"])
def test_real_ct_passes_whole_and_in_tight_fields(data, case):
    volume = read_scan(data / "ct" / "train" / case / "ct.nii.gz").volume
    bone = np.argwhere((volume.array > 300) & (volume.array < 900))
    for point in volume.grid.to_lps(np.random.default_rng(0).choice(bone, 10)):
        require_hounsfield(volume[volume.grid.box_around(point[None], margin=30)])
    for change in WRONG.values():
        with pytest.raises(RefusedInput):
            require_hounsfield(Volume(change(volume.array[::2, ::2, ::2].astype(np.float32)), volume.affine))
