import numpy as np
import pytest

from ethosplat.sampling import evenly, every_nth, in_bursts, most_varied


@pytest.mark.parametrize(
    ("options", "wanted"),
    [
        ({}, [10, 13, 17, 20]),
        ({"rounding": np.floor}, [10, 13, 16, 20]),
        ({"rounding": np.floor, "endpoint": False}, [10, 12, 15, 18]),
    ],
)
def test_an_even_sample(options, wanted):
    assert evenly(range(10, 21), 4, **options).tolist() == wanted
    assert evenly(range(3), 9, **options).tolist() == [0, 1, 2]
    assert evenly(np.arange(0), 9, **options).tolist() == []


def test_every_nth_keeps_a_whole_stride():
    assert every_nth(np.arange(10), 4).tolist() == [0, 3, 6, 9]
    assert every_nth(np.arange(3), 4).tolist() == [0, 1, 2]
    assert every_nth(np.arange(0), 4).tolist() == []


@pytest.mark.parametrize("length", [1, 5, 100, 3000, 54_000])
@pytest.mark.parametrize("count", [1, 7, 48, 300])
def test_steps_to_decode_are_in_order_in_range_and_not_too_many(length, count):
    steps = range(17, 17 + length)
    chosen = in_bursts(steps, count)
    assert chosen == sorted(set(chosen))
    assert set(chosen) <= set(steps)
    assert 0.8 * min(count, length) <= len(chosen) <= count


def test_a_long_recording_is_sampled_in_bursts():
    bursts = np.reshape(in_bursts(range(3160), 32), (4, 8))
    assert bursts[:, 0].tolist() == [0, 1000, 2000, 3000]
    assert (np.diff(bursts) == 20).all()


def test_the_most_varied_rows_begin_with_the_most_usual():
    assert most_varied(np.array([[0.0], [1], [2], [9], [-4]]), 3) == [2, 3, 4]
