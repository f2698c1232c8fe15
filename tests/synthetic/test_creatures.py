import numpy as np
import pytest

from ethosplat.synthetic import creatures


@pytest.mark.parametrize("plan", creatures.PLANS)
def test_each_body_plan_gives_closed_bodies_that_stand_on_the_floor_inside_their_crops(
    plan, monkeypatch
):
    monkeypatch.setattr(creatures, "PLANS", {plan: 1})
    rng, volumes = np.random.default_rng(0), set()
    for own in creatures.creatures(6, seed=0):
        a, b, c = own.vertices[own.faces].astype(float).swapaxes(0, 1)
        assert np.abs(np.cross(b - a, c - a).sum(0)).max() < 0.1
        assert own.vertices[:, 2].min() == pytest.approx(-own.floor_height, abs=1e-3)
        assert (np.abs(own.vertices).max(1) < own.extent_mm / 2).mean() > 0.85
        assert 0.02 < (own.draw(own.camera(rng))[..., 3] > 127).mean() < 0.2
        volumes.add(round((a * np.cross(b, c)).sum()))
    assert len(volumes) == 6 and min(volumes) > 0
