"""Lags in all or part of a recording, on the outlines of a ball that moves as a mouse does."""

from functools import partial

import numpy as np
import pytest

from ethosplat.checks.bursts import choose_bursts, search
from ethosplat.rig.diagnosis import find_lags
from ethosplat.rig.epipolar import tangents
from ethosplat.synthetic.animal import Mouse
from ethosplat.synthetic.studio import Studio

CAMERAS, STEPS, TOLERANCE_MM = Studio(camera_count=4).cameras, np.arange(1200), 4.0
MOTION = Mouse.numbered(1, 85).motion
CENTERS = np.array([[*MOTION.at(step / 15)["position"], 16] for step in range(1250)])
RING = 18 * np.exp(2j * np.pi * np.arange(12) / 12)[:, None].view(float)


def found(lag, watched=None):
    """Screen a recording in which the second camera is ``lag`` steps ahead at each step."""
    rng, outlines = np.random.default_rng(0), []
    for view, camera in enumerate(CAMERAS):
        centers = CENTERS[STEPS + lag * (view == 1)] + rng.normal(0, 0.4, (len(STEPS), 3))
        outlines.append(camera.project(centers[:, None] + RING @ camera.rotation[:2]))
    places = np.linspace(16, 1183, 36).astype(int)
    moves = np.linalg.norm(CENTERS[places + 2] - CENTERS[places], axis=1) / TOLERANCE_MM
    bursts = choose_bursts(range(1200), places, moves)
    measure = partial(tangents, CAMERAS, center=np.zeros(3))

    def watch(steps):
        ([] if watched is None else watched).extend(steps)
        return np.stack(outlines, 1)[steps]

    return search(range(1200), bursts, watch, measure, 4, False)


def test_cameras_in_step_pass_on_a_part_of_the_bursts_steps():
    assert found(0, watched := []) is None
    assert len(watched) < 12 * 36 / 2


def test_a_view_that_is_seldom_outlined_proves_no_lag():
    outlines = np.stack(
        [c.project(CENTERS[:180, None] + RING @ c.rotation[:2]) for c in CAMERAS], 1
    )
    few, outlines[:, 1] = outlines[:10, 1].copy(), np.nan
    outlines[30:40, 1] = few
    assert find_lags([tangents(CAMERAS, outlines, np.zeros(3))], TOLERANCE_MM) == {}


@pytest.mark.parametrize("lag", [1, 3])
def test_a_late_start_is_steady(lag):
    assert found(lag) == ({1: lag}, None, None, True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("frames", "start", "stop"),
    [(3, 900, 1200), (-2, 1000, 1200), (20, 800, 1200), (4, 0, 250), (3, 500, 750)],
)
def test_a_lag_in_one_part_is_found_and_bounded(frames, start, stop):
    desync = found(frames * ((start <= STEPS) & (stop > STEPS)))
    assert desync.lags == {1: frames} and not desync.steady
    assert (
        start - 250 <= (desync.start or 0) <= start and stop <= (desync.stop or 1200) <= stop + 250
    )


@pytest.mark.parametrize("lag", [3 + 4 * (STEPS > 700), STEPS // 150], ids=["two drops", "drift"])
def test_a_lag_that_changes_is_never_called_a_late_start(lag):
    desync = found(lag)
    assert [*desync.lags] == [1] and not desync.steady and desync.stop is None
