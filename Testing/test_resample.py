import itertools

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from shoulderkit.imaging.resample import apply_along, axis_weights, resample
from shoulderkit.imaging.volume import Grid, Volume

SLOPE = np.array([2.0, -3.0, 0.5])


def ramp(grid):
    return grid.to_lps(np.indices(grid.shape).reshape(3, -1).T).reshape(*grid.shape, 3) @ SLOPE


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
@pytest.mark.parametrize("degrees", [0, 25])
@pytest.mark.parametrize("spacing", [0.7, 2.6])
def test_values_stay_where_they_are_in_the_patient(order, degrees, spacing):
    turn = np.eye(4)
    turn[:3, :3] = Rotation.from_euler("xz", [degrees, degrees / 2], degrees=True).as_matrix()
    grid = Grid.upright((40, 70, 60), (2, 1, 1.2), (0, 0, 0)).transformed(turn)
    stored = Volume(ramp(grid).transpose(order), grid.affine[:, [*order, 3]])[::-1, :, ::-1]
    target = Grid.upright((9, 10, 11), spacing, (3, -2, 1))
    assert np.abs(resample(stored, target) - ramp(target)).max() < 0.3


@pytest.mark.parametrize("spacing", [0.7, 1.0, 2.7, 40.0])
def test_bands_join_without_a_seam(spacing, monkeypatch):
    monkeypatch.setattr("shoulderkit.imaging.resample._WORTH_THREADS", 0)
    grid = Grid.upright((30, 90, 150), 1, (0, 0, 0))
    values = np.random.default_rng(0).random(grid.shape, "f")
    target = Grid.covering(grid.corners() * 0.9, spacing)
    expected = values
    for axis, (first, count) in enumerate(zip(grid.to_index(target.affine[:3, 3]), target.shape, strict=True)):
        positions = first + spacing * np.arange(count)
        expected = apply_along(axis_weights(positions, grid.shape[axis], spacing), expected, axis)
        np.moveaxis(expected, axis, 0)[(positions < -0.501) | (positions > grid.shape[axis] - 0.499)] = 0
    assert np.allclose(resample(Volume(values, grid.affine), target), expected, atol=1e-5)


def test_a_coarser_grid_averages_unless_told_not_to():
    grid = Grid.upright((30, 30, 30), 1, (0, 0, 0))
    stripes = Volume(np.indices(grid.shape)[0] % 3 == 1, grid.affine)
    coarse = Grid.upright((10, 10, 10), 3, (0, 0, 0))
    assert resample(stripes, coarse) == pytest.approx(1 / 3)
    assert resample(stripes, coarse, average=False) == pytest.approx(1)


def test_beyond_the_volume_lies_the_outside_value():
    grid = Grid.upright((4, 4, 4), 1, (0, 0, 0))
    ones = Volume(np.ones(grid.shape), grid.affine)
    assert (resample(ones, Grid.upright((8, 8, 8), 1, (0, 0, 0)), outside=-5) == 1).sum() == 4**3
    assert (resample(ones, Grid.upright((3, 3, 3), 1, (50, 0, 0)), outside=-5) == -5).all()


@pytest.mark.parametrize("kind", ["?", "u1", "i2", ">i2", "u2", "i8", "f2", "f8"])
@pytest.mark.parametrize("step", [1, -1])
def test_an_oblique_slice_does_not_depend_on_how_voxels_are_stored(kind, step):
    voxels = np.random.default_rng(0).integers(0, 3, (20, 22, 24)).astype(kind)
    turn = np.eye(4)
    turn[:3, :3] = Rotation.from_euler("xz", [25, 10], degrees=True).as_matrix()
    plane = Grid.upright((1, 60, 60), 0.7, (0, 0, 0)).transformed(turn)
    affine = Grid.upright(voxels.shape, 1.0, (0, 0, 0)).affine
    expected = resample(Volume(voxels.astype(np.float32), affine), plane, outside=-1000)
    assert expected.min() == -1000 and (expected % 1).any()
    assert resample(Volume(voxels, affine)[::step, :, :], plane, outside=-1000) == pytest.approx(expected, abs=1e-4)
