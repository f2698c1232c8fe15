import numpy as np
import pytest
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from ethosplat.morphology.spectrum import mesh_spectrum, surface_spectrum
from ethosplat.morphology.surface import find_surface


def sphere(count):
    heights, turns = np.linspace(-1, 1, count), np.arange(count) * np.pi * (3 - np.sqrt(5))
    ring = np.sqrt(1 - heights**2) * np.exp(1j * turns)
    return np.column_stack([ring.real, ring.imag, heights])


EGG, SIZE_MM = sphere(5000) * [38, 14, 14], 31.5


def test_a_sphere_has_its_known_spectrum():
    points, degrees = 5 * sphere(900), np.repeat(np.arange(1, 6), 2 * np.arange(1, 6) + 1)[:30]
    found = mesh_spectrum(points, ConvexHull(points).simplices)
    assert found == pytest.approx(degrees * (degrees + 1) / 5**2, rel=0.05)


@pytest.mark.parametrize(("scale", "pitch"), [(1, 0), (0.03, 35), (8, 80)])
def test_measures_and_spectrum_follow_the_size_and_not_the_pitch(scale, pitch):
    moved = Rotation.from_euler("y", pitch, degrees=True).apply(EGG) + np.array([9, -4, 6])
    surface = find_surface(moved * scale, SIZE_MM * scale)
    wanted = [4 / 3 * np.pi * 38 * 14**2 * scale**3, 76 * scale, 0.9 * 28 * scale]
    assert surface.measures == pytest.approx(wanted, rel=0.06)
    assert np.abs(surface.points.mean(0)).max() < scale
    level = surface_spectrum(find_surface(EGG, SIZE_MM))
    assert surface_spectrum(surface) * scale**2 == pytest.approx(level, rel=0.12)


def test_a_tail_a_hole_and_stray_points_change_little():
    rng = np.random.default_rng(0)
    tail = np.linspace((-36, 0, 0), (-110, 30, 0), 900) + 2 * rng.permutation(sphere(900))
    holed = EGG[np.linalg.norm(EGG - (0, 0, -14), axis=1) > 7]
    strays = [*(sphere(200) * 7 + (0, 50, 0)), (1e4, 0, 0), (np.nan, 0, 0)]
    found, plain = (find_surface(p, SIZE_MM) for p in (np.vstack([holed, tail, strays]), EGG))
    assert found.measures[0] == pytest.approx(plain.measures[0], rel=0.04)
    assert found.points[:, 0].min() > -52 and found.points[:, 1].max() < 16


def test_a_hollow_leaves_the_spectrum_as_it_is():
    surface = find_surface(EGG, SIZE_MM)
    whole = surface_spectrum(surface)
    surface.fullness[tuple(side // 2 for side in surface.fullness.shape)] = 0
    assert surface_spectrum(surface) == pytest.approx(whole, rel=1e-3)


@pytest.mark.parametrize("points", [EGG[:0], EGG[::100], EGG * [1, 1, 0], EGG / 3])
def test_points_that_enclose_nothing_have_no_surface(points):
    assert find_surface(points, SIZE_MM) is None
