"""nibabel and SimpleITK images as scans and masks."""

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

import shoulderkit
from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.images import to_simpleitk
from shoulderkit.imaging.masks import read_mask
from shoulderkit.imaging.nifti import to_nibabel
from shoulderkit.imaging.radiograph.files import read_radiograph
from shoulderkit.imaging.radiograph.masks import read_radiograph_mask
from shoulderkit.imaging.read import read_scan, write_volume
from shoulderkit.imaging.seg_nrrd import write_segmentation
from shoulderkit.imaging.volume import Volume

LOADERS = {"nibabel": nibabel.load, "SimpleITK": lambda path: sitk.ReadImage(str(path))}
CONVERTERS = {"nibabel": to_nibabel, "SimpleITK": to_simpleitk}


def oblique_ct(seed=0):
    random, affine = np.random.default_rng(seed), np.eye(4)
    affine[:3, :3] = Rotation.random(rng=random).as_matrix() * [(-1) ** seed * 2.0, 0.7, 0.9]
    affine[:3, 3] = random.uniform(-200, 200, 3)
    return Volume(random.choice(np.array([-2000, -100, 40, 50, 900], np.int16), (6, 7, 8)), affine)


def two_labels():
    labels = np.zeros((6, 7, 8), np.uint8)
    labels[1, 1:3], labels[4, 2:6] = 1, 2
    return Volume(labels, oblique_ct().affine)


@pytest.mark.parametrize("library", LOADERS)
@pytest.mark.parametrize("seed", range(4))
def test_an_image_is_read_as_its_file(tmp_path, library, seed):
    volume = oblique_ct(seed)
    write_volume(volume, path := tmp_path / "ct.nii.gz")
    expected = read_scan(path).volume
    for image in (LOADERS[library](path), CONVERTERS[library](volume)):
        scan = read_scan(image)
        assert np.array_equal(scan.volume.array, expected.array)
        assert scan.volume.grid.matches(expected.grid)
    assert volume.array.min() == -2000  # the padding of the caller's own array has not become air


def test_a_scaled_image_has_the_fingerprint_of_its_file(tmp_path):
    image = to_nibabel(oblique_ct())
    image.header.set_slope_inter(0.37, 800.1)
    image.to_filename(path := tmp_path / "mri.nii")
    assert read_scan(nibabel.load(path), "MR").fingerprint == read_scan(path, "MR").fingerprint


def test_an_affine_that_was_changed_in_place_counts():
    image = to_nibabel(volume := oblique_ct())
    image.affine[2, 3] += 30
    assert np.allclose(read_scan(image).volume.affine[:3, 3], volume.affine[:3, 3] + [0, 0, 30], atol=1e-3)


def test_an_image_without_geometry_is_refused():
    array = oblique_ct().array
    for image in (
        nibabel.Nifti1Image(array, None),
        nibabel.Nifti1Image(array, np.eye(4)),
        sitk.GetImageFromArray(array),
    ):
        with pytest.raises(RefusedInput, match="orientation"):
            read_scan(image)
    with pytest.raises(RefusedInput, match="2D image"):
        read_scan(sitk.GetImageFromArray(array[0]))


@pytest.mark.parametrize("library", CONVERTERS)
def test_a_label_map_in_memory_is_a_mask(library):
    labels = two_labels()
    mask = read_mask(CONVERTERS[library](labels), labels.grid)
    assert np.array_equal(mask.full("humerus") + 2 * mask.full("scapula"), labels.array)


def test_labels_keep_the_names_that_their_file_gave_them(tmp_path):
    labels = two_labels()
    write_volume(Volume(labels.array == 2, labels.affine), path := tmp_path / "scapula_left.nii.gz")
    assert list(read_mask(nibabel.load(path)).segments) == ["scapula_left"]

    image = to_nibabel(labels)
    table = b'<LabelTable><Label Key="1">clavicula_left</Label><Label Key="2">liver</Label></LabelTable>'
    image.header.extensions.append(nibabel.nifti1.Nifti1Extension(0, table))
    assert list(read_mask(image).segments) == ["clavicle_left"]

    write_segmentation(read_mask(path), path := tmp_path / "mask.seg.nrrd")
    with pytest.raises(RefusedInput, match="give its path"):
        read_mask(sitk.ReadImage(str(path)))


def test_a_radiograph_in_memory_has_a_pixel_size_only_as_a_slice():
    pixels = np.random.default_rng(0).integers(0, 3, (70, 90), np.uint8)
    picture, single_slice = sitk.GetImageFromArray(pixels), sitk.GetImageFromArray(pixels[None])
    picture.SetSpacing((0.35, 0.35))
    single_slice.SetSpacing((0.2, 0.3, 1))
    for image in (picture, single_slice, nibabel.Nifti1Image(pixels.T, np.eye(4))):
        radiograph = read_radiograph(image)
        assert np.array_equal(radiograph.volume.array[0], pixels)
        assert radiograph.calibration == ("detector" if image is single_slice else None)
        assert np.array_equal(read_radiograph_mask(image, radiograph.volume.grid).full("glenoid")[0], pixels == 2)
    assert np.allclose(read_radiograph(single_slice).volume.grid.spacing[1:], (0.3, 0.2))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"ct": np.zeros((4, 4, 4))}, "ct must be a path, a nibabel image or a SimpleITK image, not ndarray"),
        ({"mask": ["a.nii"]}, "mask must be a path, .* not list"),
        ({"out": 3}, "out must be a path, not int"),
        ({"series": "2"}, "series must be a whole number, not str"),
        ({"walch": "B2"}, "walch must be a dict, not str"),
    ],
)
def test_a_wrong_type_gets_a_plain_error(arguments, message):
    with pytest.raises(TypeError, match=message):
        shoulderkit.stage(**{"ct": "ct.nii.gz"} | arguments)
