import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from ethosplat.place.occupancy import mean_share, occupancy_map
from ethosplat.place.trail import Trail, legs_of
from ethosplat.place.visits import along_wall, investigation, near_wall, zone_visits

EAST = shapely.box(0, -500, 500, 500)
CUP = shapely.Point(0, 0).buffer(15)


def trail_of(x, y=0.0, fps=30):
    position = np.column_stack(np.broadcast_arrays(np.array(x, float), y))
    return Trail.of(position, np.arange(len(position)) / fps, fps)


def distance(trail):
    return legs_of(trail, 5).length_mm.sum()


@pytest.mark.parametrize("fps", [2, 10, 30, 120])
def test_distance_is_the_same_at_any_rate_and_rest_adds_nothing(fps):
    """It rests for a minute, walks a lap of 100 mm radius in 12 s, and rests again."""
    angle = 2 * np.pi * np.clip((np.arange(132 * fps) / fps - 60) / 12, 0, 1)
    noise = np.random.default_rng(0).normal(0, 0.5, (2, len(angle)))
    trail = trail_of(*100 * np.array([np.cos(angle), np.sin(angle)]) + noise, fps)
    assert distance(trail) == pytest.approx(200 * np.pi, rel=0.02)


def test_brief_gaps_are_bridged_and_long_ones_and_pauses_are_not():
    x = 10.0 * np.arange(101)
    x[10:25], x[50:66] = np.nan, np.nan
    trail = trail_of(x)
    assert trail.followed.sum() == 101 - 16 and distance(trail) == pytest.approx(1000 - 170)
    time_s = np.arange(101) / 30 + 60 * (np.arange(101) >= 80)
    assert distance(Trail.of(trail.position, time_s, 30)) == pytest.approx(1000 - 170 - 10)


def test_jitter_at_an_edge_is_no_entry():
    waver = [-2, 2] * 20
    visits = zone_visits(EAST, trail_of([-30, *waver, -30]), 5)
    assert len(visits.first) == 0 and visits.inside.sum() == 20
    visits = zone_visits(EAST, trail_of([-30, -1, 1, 30, *waver, 30, 1, -1, -30, 30]), 5)
    assert (visits.first.tolist(), visits.stop.tolist()) == ([2, 48], [46, 49])
    assert visits.entered.all()


def test_only_a_seen_crossing_is_an_entry():
    gap, brief = [np.nan] * 30, [np.nan] * 3
    x = [30, *gap, 30, *brief, 30, -30, *gap, 30, -30, *brief, 30]
    visits = zone_visits(EAST, trail_of(x), 5)
    assert visits.entered.tolist() == [False, False, True]
    assert np.array_equal(np.isnan(visits.inside), np.isnan(x))


def test_a_zone_narrower_than_the_margin_can_be_entered():
    both = shapely.union(shapely.box(0, -50, 4, 50), shapely.box(30, -50, 90, 50))
    assert len(zone_visits(both, trail_of(np.arange(-20, 60)), 5).first) == 2


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from([-30, -2, 2, 30, np.nan]), min_size=1, max_size=40))
def test_visits_are_those_of_a_plain_trigger(x):
    trail, count, state = trail_of(x, fps=1), 0, False
    for value in x:
        count += value > 5 and not state
        state = value > 5 if abs(value) > 5 else state
    visits = zone_visits(EAST, trail, 5)
    assert len(visits.first) == count and (visits.first[1:] > visits.stop[:-1]).all()


@pytest.mark.parametrize(
    ("center", "nose", "counts"),
    [
        ((-70, 0), (-30, 0), True),
        ((-80, 0), (-40, 0), False),  # too far
        ((-25, -40), (-25, 0), False),  # passing by
        ((-20, 0), (-33, 0), False),  # facing away
        ((-45, 0), (-5, 0), True),  # with its nose over it
        ((-10, 0), (10, 0), False),  # sitting on it
    ],
)
def test_investigation_takes_a_nose_that_is_near_and_faces_the_object(center, nose, counts):
    body, head = (trail_of([x] * 30, y) for x, y in (center, nose))
    assert investigation(CUP, body, head, 20).inside.sum() == 30 * counts


def test_a_brief_break_ends_no_bout_and_a_glance_is_none():
    near = np.repeat([0, 1, 0, 1, 0, 1, 0, 1], [5, 10, 10, 10, 30, 3, 30, 6])
    bouts = investigation(CUP, trail_of(-100 + 30 * near), trail_of(-60 + 30 * near), 20)
    assert (bouts.first.tolist(), bouts.stop.tolist()) == ([5, 98], [35, 104])
    assert bouts.inside.sum() == 26


def test_walking_up_to_the_wall_is_not_following_it():
    arena, steps = shapely.box(-200, -200, 200, 200), np.arange(0, 181, 10)
    trail = trail_of([*steps, *[180] * 10], [*0 * steps, *steps[1:11]])
    legs = legs_of(trail, 5)
    assert legs.length_mm[along_wall(arena, trail, legs, 45)].sum() == 100
    assert near_wall(arena, trail, 45).sum() == 13


def test_occupancy_adds_up_and_animals_weigh_alike():
    brief = occupancy_map(trail_of([-1, -1, np.nan, 25], [3, 3, 3, 14], fps=2), 10)
    assert brief.sel(x=-5, y=5) == 1 and brief.sel(x=25, y=15) == 0.5 and brief.sum() == 1.5
    long = occupancy_map(trail_of([71] * 500, -20), 10)
    shares = mean_share([[brief], [long, long]], 10)
    assert shares.sel(x=75, y=-15) == 50 and float(shares.sum()) == pytest.approx(100)
    assert np.array_equal(shares.x, np.arange(-5, 76, 10))
    assert occupancy_map(trail_of([np.nan]), 10).size == 0
