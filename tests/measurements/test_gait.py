import numpy as np
import pytest
from walking import FORE_BASE, HIND_BASE, walk

from ethosplat.kinematics.strides import find_strides
from ethosplat.measurements import gait

WAVE = 1 + 0.35 * np.sin(np.arange(1200) / 70)


def walker(speed, factor=1.0, length=90.0, **more):
    """Its strides are 50 mm at 100 mm/s, and grow with the root of its speed."""
    speeds = speed * WAVE
    paws, path = walk(speeds, factor * 5 * speeds**0.5, seconds=40, noise=0.2, **more)
    return gait.Walker(find_strides(paws, path), path, length)


def measure(spans=(slice(None),), **walkers):
    return gait.stride_measures(walkers, dict.fromkeys(walkers, spans))


def test_a_slower_animal_has_the_same_gait_and_a_short_stride_is_measured():
    slow, usual = walker(70), walker(110)
    assert slow.strides["length_mm"].mean() < 0.82 * usual.strides["length_mm"].mean()
    found = measure(slow=slow, usual=usual, short=walker(130, 0.85))
    slow, usual, short = (own[0] for own in found.values())
    for key in (gait.LENGTH, gait.RELATIVE_LENGTH, gait.CADENCE):
        assert slow[key] == pytest.approx(usual[key], rel=0.02)
    assert short[gait.LENGTH] / usual[gait.LENGTH] == pytest.approx(0.85, abs=0.02)
    assert short[gait.CADENCE] / usual[gait.CADENCE] == pytest.approx(1 / 0.85, abs=0.03)
    others = [usual[key] for key in (gait.DUTY, gait.FORE_BASE, gait.HIND_BASE)]
    assert others == pytest.approx([0.6, FORE_BASE, HIND_BASE], rel=0.04)


def test_a_larger_animal_of_the_same_gait_has_the_same_relative_stride():
    # At the same Froude number, it is 1.3**0.5 times as fast and its stride is 1.3 times as long.
    found = measure(usual=walker(100), large=walker(100, 1.3**0.75, 90 * 1.3))
    (usual,), (large,) = found.values()
    assert large[gait.LENGTH] > 1.2 * usual[gait.LENGTH]
    assert large[gait.RELATIVE_LENGTH] == pytest.approx(usual[gait.RELATIVE_LENGTH], rel=0.01)


def test_an_animal_that_turns_more_has_the_same_stride():
    def turning(most):
        own, rng = walker(100), np.random.default_rng(0)
        curve = rng.uniform(0, most, len(own.strides))
        own.strides["turning_deg_s"] = np.degrees(curve * own.strides["speed_mm_s"] / 30)
        own.strides["length_mm"] *= 1 - 0.25 * curve**2
        return own

    (straight,), (winding,) = measure(straight=turning(0.2), winding=turning(1)).values()
    assert winding[gait.LENGTH] == pytest.approx(straight[gait.LENGTH], rel=0.015)


def test_missed_touchdowns_hardly_count():
    flawed = walker(100)
    flawed.strides.loc[::11, "length_mm"] *= 2
    (clean,), (found,) = measure(clean=walker(100), flawed=flawed).values()
    assert found[gait.LENGTH] == pytest.approx(clean[gait.LENGTH], rel=0.01)


def test_few_strides_give_nothing_and_each_bin_has_its_own():
    own = walker(100, np.repeat([1, 0.8], 600))
    spans = slice(None), slice(0, 600), slice(600, 1200), slice(300, 315)
    found = measure(spans, own=own, idle=own._replace(strides=own.strides[:5]))
    assert found["idle"] == [{}] * 4
    _, early, late, brief = found["own"]
    assert late[gait.LENGTH] / early[gait.LENGTH] == pytest.approx(0.8, abs=0.03)
    assert brief == {}


def test_an_unknown_body_length_costs_only_the_relative_stride():
    ((found,),) = measure(own=walker(100, length=np.nan)).values()
    assert gait.LENGTH in found
    assert gait.RELATIVE_LENGTH not in found


def test_an_animal_that_only_circles_keeps_its_gait():
    ((found,),) = measure(own=walker(100, radius=120)).values()
    ((straight,),) = measure(own=walker(100)).values()
    assert found == pytest.approx(straight, rel=0.03)
