import numpy as np
import pytest

from ethosplat.track.floor_texture import agreed_up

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
