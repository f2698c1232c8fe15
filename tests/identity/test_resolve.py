import numpy as np
import pytest
from roaming import FPS, identify, lose, roam, shuffled

from ethosplat.identity.appearance import split
from ethosplat.identity.resolve import SURE

LOSS = 700, 850  # ten seconds, after which an animal could be anywhere


def sure(found, rows):
    seen = np.take_along_axis(np.isfinite(rows["chain"][..., 0, 0]), found.slots, 1)
    return (found.confidence >= SURE) & seen


def never_swapped(found, animals, rows):
    return all(
        len(set(own[ok])) == 1 for own, ok in zip(animals.T, sure(found, rows).T, strict=True)
    )


def tangle(rows, row):
    """Lay the first two chains on one body for a moment."""
    rows["chain"][row : row + 3, 1] = rows["chain"][row : row + 3, 0] + np.float32([1, 0, 0, 0])
    return rows


@pytest.mark.parametrize("coats", [(0, 0), (0, 0.3, 0), (0, 0.3, 0.6, 0.9)])
def test_the_slots_numbers_change_nothing(coats):
    rows = lose(lose(roam(0, coats), *LOSS), 200, 230, 1)
    found, animals = identify(rows)
    again, same = identify(other := shuffled(rows, 1))
    np.testing.assert_allclose(again.confidence, found.confidence, atol=1e-4)
    assert (animals == same)[sure(again, other)].all()
    assert never_swapped(found, animals, rows)


@pytest.mark.parametrize("seed", range(4))
def test_twins_are_in_doubt_after_a_long_loss_whatever_the_light_of_their_places(seed):
    rows = shuffled(lose(roam(seed, (0, 0), shade=0.5, homes=150 * (seed % 2)), *LOSS), seed)
    found, _ = identify(rows)
    assert found.told_apart == []
    assert found.named == [False, False]
    assert found.confidence[: LOSS[0]].min() > 0.99
    (doubt,) = found.doubts
    assert doubt[:4] == (LOSS[1], 1200, [0, 1], "lost")
    found, animals = identify(rows, [(found.click_row, 0, 1), (doubt.click_row, 1, 0)])
    assert found.doubts == []
    assert (animals == [1, 0])[sure(found, rows)].all()


@pytest.mark.parametrize("differing", [{"coats": (0, 0.2)}, {"coats": (0, 0), "sizes": (1, 1.1)}])
@pytest.mark.parametrize("seed", range(2))
def test_a_mark_or_a_size_carries_identities_across_a_loss(seed, differing):
    rows = shuffled(lose(roam(seed, shade=0.5, **differing), *LOSS), seed)
    found, animals = identify(rows)
    assert found.told_apart == [(0, 1)]
    assert found.doubts == []
    assert never_swapped(found, animals, rows)


@pytest.mark.parametrize(("darker", "told"), [((0, 1), 1), ((0, 0.2), 0), ((1, 0, 1), 2)])
def test_a_dark_and_a_light_coat_need_no_learning(darker, told):
    rows = lose(roam(0, [0] * len(darker), 6, homes=500, darker=darker), 40, 60)
    times = np.arange(90) / FPS + 600 * (np.arange(90) >= 50)
    found, animals = identify(rows := shuffled(rows, 0), times=times)
    assert len(found.told_apart) == told
    assert len(found.doubts) == (told != 1)
    assert never_swapped(found, animals, rows)


@pytest.mark.parametrize(("coat", "floor"), [(1, 1), (0, 1), (1, 2)])
def test_a_dark_place_is_no_dark_coat(coat, floor):
    rows = roam(0, (0, 0), 6, homes=500, darker=(0, coat))
    split(rows["appearance"])[2][:, 1] -= floor
    assert identify(rows)[0].told_apart == []


def test_only_the_twins_of_a_trio_are_in_doubt():
    found, animals = identify(lose(roam(0, (0, 0.5, 0), 120), *LOSS))
    (doubt,) = found.doubts
    assert doubt[:2] == (0, LOSS[0])  # the shorter side
    assert sorted(animals[0, doubt.members]) == [0, 2]
    assert len(found.told_apart) == 2


@pytest.mark.parametrize("twin", [0, 2])
def test_a_click_on_a_twin_before_a_loss_leaves_the_distinct_ones_sure(twin):
    rows = lose(roam(0, [0] * 4, 30, homes=500, darker=(1, 0, 1, 2)), 100, 110)
    times = np.arange(450) / FPS + 600 * (np.arange(450) >= 105)
    found, animals = identify(rows, [(50, 1, twin)], times)
    (doubt,) = found.doubts
    assert doubt[:2] == (110, 450)
    assert sorted(animals[0, doubt.members]) == [0, 2]


def test_motion_links_twins_across_dropped_frames_and_the_loss_of_one():
    rows = roam(0, (0, 0), 30, homes=500)
    rows = shuffled(lose(lose(lose(rows, 0, 20), 100, 102), 200, 350, 0), 0)
    found, animals = identify(rows)
    assert found.doubts == []
    assert never_swapped(found, animals, rows)


def test_a_pause_leaves_twins_in_doubt_even_where_they_were():
    times = np.arange(450) / FPS + 600 * (np.arange(450) >= 300)
    found, _ = identify(roam(0, (0, 0), 30), times=times)
    assert [doubt[:4] for doubt in found.doubts] == [(300, 450, [0, 1], "pause")]


def test_a_tangle_of_two_costs_the_others_nothing():
    found, animals = identify(tangle(roam(0, (0, 0, 0, 0), 30), 300))
    (doubt,) = found.doubts
    assert (doubt.start, doubt.stop, doubt.cause) == (pytest.approx(301, abs=2), 450, "contact")
    assert sorted(animals[0, doubt.members]) == [0, 1]
    assert doubt.click_row > 303


@pytest.mark.parametrize("coats", [(0, 0), (0, 0.5), (0, 0.5, 1)])
def test_a_contradicting_click_holds_from_its_own_step_on(coats):
    rows = shuffled(roam(1, coats), 0)
    found, animals = identify(rows, [(100, 0, 0), (100, 1, 1), (607, 0, 1)])
    assert (animals[:607, :2] == [0, 1]).all()
    assert (animals[607:, :2] == [1, 0]).all()
    assert all(found.named)
    # The two never met between the clicks, so one of those is wrong.
    assert found.doubts == [(101, 607, [0, 1], "click", 0, None)]
    assert np.argwhere(found.confidence < SURE).tolist() == [
        [row, member] for row in range(101, 607) for member in (0, 1)
    ]


def test_the_steps_between_a_missed_swap_and_a_late_click_are_in_doubt():
    rows = roam(1, (0, 0), 40, darker=(0, 1))
    rows["chain"][300:303, 1, :, 2] = rows["chain"][300:303, 0, :, 2] + 25  # It dips as they pass.
    rows["chain"][:, 1, :, :2] = rows["chain"][:, 0, :, :2]
    found, _ = identify(rows, clicks := [(100, 0, 0), (400, 0, 1)])
    assert found.doubts == [(303, 400, [0, 1], "click", 0, 303)]
    assert np.flatnonzero(found.confidence[:, 0] < SURE).tolist() == [*range(303, 400)]
    found, animals = identify(rows, [*clicks, (303, 0, 1)])
    assert found.doubts == []
    assert animals[:, 0].tolist() == [0] * 303 + [1] * 297


def test_a_click_beats_the_looks_across_later_losses_too():
    rows = lose(roam(1, (0, 0.5)), *LOSS)
    found, animals = identify(rows, [(100, 0, 0), (400, 0, 1)])
    assert (animals[LOSS[1] :] == [1, 0]).all()
    assert [doubt.stop for doubt in found.doubts] == [400]


def test_a_swap_between_two_clicks_goes_to_the_encounter():
    rows = tangle(roam(1, (0, 0), 30), 200)
    for later in (0, 1):
        found, animals = identify(rows, [(50, 0, 0), (400, 0, later)])
        assert (animals[:199, 0] == 0).all()
        assert (animals[204:, 0] == later).all()
        assert sure(found, rows).mean() > 0.98


@pytest.mark.parametrize("seed", range(3))
def test_a_click_that_agrees_moves_nobody(seed):
    rows = shuffled(roam(seed, (0, 0, 0.5, 0), 30), seed)
    before, animals = identify(rows)
    after, _ = identify(rows, [(100 * seed, seed, animals[100 * seed, seed])])
    np.testing.assert_array_equal(after.slots, before.slots)
    assert after.named == [member == seed for member in range(4)]


@pytest.mark.parametrize("seed", range(8))
def test_any_clicks_are_obeyed(seed):
    rng = np.random.default_rng(seed)
    count = 2 + seed % 3
    rows = shuffled(lose(roam(seed, [0] * count, 12), 80, 120), seed)
    steps = rng.choice([*range(80), *range(120, 180)], 6, replace=False)
    members = rng.integers(count if seed < 4 else count - 1 - (count > 2), size=6)
    clicks = list(zip(steps.tolist(), members.tolist(), rng.integers(count, size=6), strict=True))
    found, animals = identify(rows, clicks)
    assert (np.sort(found.slots) == np.arange(count)).all()
    for row, member, animal in clicks:
        assert animals[row, member] == animal
        assert found.confidence[row, member] > 0.999


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("length", "lost"), [(1, 0), (2, 1), (30, 30)])
def test_the_shortest_and_emptiest_recordings_resolve(length, lost):
    rows = lose({name: own[:length] for name, own in roam(0, (0, 0, 0), 2).items()}, 0, lost)
    found, _ = identify(rows)
    assert np.isfinite(found.confidence).all()
    assert found.doubts == []
    assert (found.click_row is None) == (length == lost)
