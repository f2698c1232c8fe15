"""Telling one large animal from two that touch, on true silhouettes."""

import numpy as np
import pytest
from silhouettes import Silhouettes, follow, misses, shifted

from ethosplat.masks.group import following
from ethosplat.synthetic.build import Build
from ethosplat.synthetic.group import Group, surface_gaps

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def mice():
    large, small = Group.numbered(2, 1, builds=[Build(size=1.14), Build(size=0.9)]).poses(0)
    return shifted(large, 0, 10), shifted(small, 90, -80)


def test_a_large_animal_leaves_a_chain_for_its_partner(mice, monkeypatch):
    segmenter = Silhouettes(2, lambda step: mice)
    assert misses(follow(segmenter, [0])[0].chains, mice).min(0).max() < 8

    monkeypatch.setattr(following, "find_doubled", lambda *_: None)
    assert misses(follow(segmenter, [0])[0].chains, mice).argmin(1).tolist() == [0, 0]


def test_a_partner_that_comes_into_sight_gets_its_chain(mice):
    found = follow(Silhouettes(2, lambda step: mice[: 1 if step < 3 else 2]), range(5))
    assert misses(found[-1].chains, mice).min(0).max() < 8


def test_a_chain_that_slides_onto_a_known_animal_is_given_up(mice):
    large, beside = mice[0], shifted(mice[1], -16, 40)
    shown = [mice] * 8 + [[large, beside]] * 3 + [[large]] * 3
    found = follow(Silhouettes(2, shown.__getitem__), range(len(shown)))
    assert misses(found[10].chains, shown[10]).min(0).max() < 8
    assert np.isnan(found[-1].chains[:, 0, 0]).sum() == 1
    assert np.nanmin(misses(found[-1].chains, [large])) < 8


def test_a_body_farther_out_takes_no_chain_from_two_that_press_together(mice):
    pressed = [shifted(mice[1], 0, 0), shifted(mice[1], -9, 18)]
    assert surface_gaps(pressed).min() < -3
    (found,) = follow(Silhouettes(2, lambda step: [*pressed, shifted(mice[1], 0, 175)]), [0])
    assert found.fits[:, 1].min() > 0
    assert misses(found.chains, pressed).min(0).max() < 15


def test_a_copy_farther_out_takes_no_chain_from_two_that_fit_only_roughly(mice, monkeypatch):
    pair = [shifted(mice[0], 0, -15), shifted(mice[0], -20, 25)]
    segmenter = Silhouettes(2, lambda step: [*pair, *(shifted(mice[0], x, 170) for x in (0, 40))])
    (found,) = follow(segmenter, [0])
    assert found.fits[:, 0].max() > 0.2
    assert misses(found.chains, pair).min(0).max() < 15

    monkeypatch.setattr(following, "_is_spoiled", lambda *_: False)
    assert misses(follow(segmenter, [0])[0].chains, pair).min(1).max() > 100
