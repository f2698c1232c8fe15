import numpy as np
import pytest
from meeting import CENTER, SIZE_MM, gaussians, poses_of
from scipy.spatial import KDTree

from ethosplat.social.skin import nearness, on_top, skin_of
from ethosplat.social.touch import SECTORS, STATIONS, places_of
from ethosplat.synthetic.anatomy import REST, TAIL


def skin(tailed=True, **where):
    return skin_of(gaussians(), np.ones(len(gaussians())), poses_of(**where)[0], SIZE_MM, tailed)


def test_the_tail_is_left_out_but_no_paw_ear_or_snout():
    whole, base = skin(tailed=False), REST[TAIL[0], 0] - CENTER[0]
    assert whole[0].min() < base - 70 and skin()[0].min() > base - 8
    assert KDTree(skin().T).query(whole.T[whole[0] > base + 8])[0].max() < 1e-3


def test_gaussians_that_enclose_nothing_are_no_skin():
    means, pose = gaussians(), np.eye(4)
    assert skin_of(means, np.full(len(means), 0.3), pose, SIZE_MM, True) is None
    assert skin_of(np.nan * means, np.full(len(means), np.nan), pose, SIZE_MM, True) is None


@pytest.mark.parametrize("seed", range(20))
def test_nearness_is_that_of_all_points_and_the_same_either_way(seed):
    rng = np.random.default_rng(seed)
    x, y = rng.normal(0, 45, 2)
    first, second = skin(), skin(x=x, y=y, heading=rng.uniform(0, 360), lift=rng.uniform(0, 9))
    away = KDTree(second.T).query(first.T)[0]
    distance, near = nearness(first, second, 4, SIZE_MM)
    assert distance == pytest.approx(away.min(), abs=1e-3)
    assert near.shape[1] == pytest.approx((away <= 4).sum(), rel=0.02)
    assert nearness(second, first, 4, SIZE_MM)[0] == pytest.approx(distance, abs=1e-4)


def test_on_top_takes_lying_over_the_other_and_not_just_being_higher():
    under, across, beside = skin(), skin(heading=90, lift=22), skin(y=27, lift=22)
    assert (on_top(across, under, SIZE_MM), on_top(under, across, SIZE_MM)) == (1, -1)
    assert on_top(beside, under, SIZE_MM) == 0


def test_a_place_follows_a_bent_spine():
    spine = np.array([[-40.0, 0, 0], [0, 0, 0], [0, 40, 0]])
    places = {(-38, 0, 9): (0, 0), (-18, 9, 0): (4, 4), (9, 22, 0): (12, 12), (0, 50, -2): (15, 8)}
    for point, place in places.items():
        marked = places_of(np.array([point], float), spine)
        assert marked.shape == (STATIONS, SECTORS) and np.argwhere(marked).tolist() == [[*place]]
