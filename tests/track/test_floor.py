import numpy as np
import pytest

from ethosplat.carve.agreement import CropCameras
from ethosplat.track.floor import find_floor
from ethosplat.track.floor_texture import agreed_up
from ethosplat.track.two_views import SplitHull

UP, NEAR, WALL = np.array([[0, 0, 1], [0, 0.1, 0.995], [0.68, 0, 0.73]])


@pytest.mark.parametrize(
    ("found", "wanted"),
    [
        ([WALL, UP, None, NEAR], [0, 0.05, 0.999]),
        ([None, UP], UP),
        ([WALL, UP], None),
        ([None, WALL, None, None, None], None),
        ([None, None], None),
    ],
)
def test_one_step_that_sees_a_wall_does_not_decide_up(found, wanted):
    up = agreed_up([lambda guess, own=own: own for own in found], UP)
    assert up is None if wanted is None else up == pytest.approx(wanted, abs=1e-3)


@pytest.mark.parametrize(("thin_z", "floor_z"), [(27, 30), (0, 0)])
def test_the_floor_lies_under_long_thin_legs_but_not_under_specks(thin_z, floor_z):
    body, thin = np.array([[0, 0, 30], [0, 0, 60]]), np.array([[0, 0, thin_z]])
    cameras = CropCameras(np.zeros(3), np.zeros((3, 4, 4)), np.zeros((3, 3, 3)), 170)
    assert find_floor(UP, [SplitHull(body, thin, cameras)] * 3) == floor_z
