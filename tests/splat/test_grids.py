import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.distance import cdist

from ethosplat.splat import grids

GRID = np.pad(np.random.default_rng(0).random((14, 9, 5)) < 0.6, 2)


def test_closing_and_erosion_are_scipys():
    closed = grids.closed(GRID)
    assert (closed == ndimage.binary_closing(GRID)).all() and (closed != GRID).any()
    assert (grids.eroded(closed) == ndimage.binary_erosion(closed)).all()


@pytest.mark.parametrize(("spread", "truncate"), [(0.1, 4), (1.3, 4), (1.9, 2.5), (8, 4)])
def test_the_blur_is_scipys(spread, truncate):
    wanted = ndimage.gaussian_filter(GRID * 1.0, spread, mode="constant", truncate=truncate)
    np.testing.assert_allclose(grids.blurred(GRID, spread, truncate), wanted, atol=1e-6)


@pytest.mark.parametrize("count", [0, 1, 37])
def test_the_nearest_target_is_that_of_a_plain_search(count):
    rng = np.random.default_rng(count)
    points, targets = rng.normal(size=(count, 3)), rng.normal(size=(21, 3))
    distances, rows = grids.nearest(points, targets)
    assert rows.tolist() == cdist(points, targets).argmin(1).tolist()
    np.testing.assert_allclose(distances, cdist(points, targets).min(1), atol=1e-6)
