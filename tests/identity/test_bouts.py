import numpy as np
import pytest

from ethosplat.identity.bouts import worth


def test_faint_scores_of_the_wrong_sign_do_not_outvote_clear_ones():
    clear = np.column_stack([np.linspace(2, 3, 15), np.linspace(3, 2, 15)])
    faint = np.array([[0.1, -0.2], [-0.1, 0.3], [0.2, -0.2], [0.5, -0.1]])
    found = worth(np.vstack([clear, faint]))
    assert found.weight > 0
    assert found.mean == pytest.approx(2.05, abs=0.1)


@pytest.mark.parametrize(("count", "earns"), [(0, False), (8, False), (9, True)])
def test_nine_agreements_are_the_fewest_that_earn_a_weight(count, earns):
    scores = np.linspace(2, 3, 2 * count).reshape(-1, 2)
    assert (worth(scores).weight > 0) == earns
    assert worth(0 * scores).weight == 0


def test_like_animals_seldom_earn_a_weight():
    scores = np.random.default_rng(0).standard_t(3, (1000, 20, 2))
    assert sum(worth(own).weight > 0 for own in scores) <= 5
