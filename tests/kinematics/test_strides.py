import numpy as np
import pytest
from walking import FORE_BASE, HIND_BASE, walk

from ethosplat.kinematics.paws import named_paws
from ethosplat.kinematics.strides import COLUMNS, PAWS, Path, find_strides, stance_by_step
from ethosplat.kinematics.turning import turning_bias


@pytest.mark.parametrize("seed", range(12))
def test_strides_are_as_they_were_walked(seed):
    rng = np.random.default_rng(seed)
    speed, stride, duty = rng.uniform(60, 170), rng.uniform(40, 70), rng.uniform(0.5, 0.7)
    fps = rng.choice([30, 60, 120])
    found = find_strides(*walk(speed, stride, duty, fps, noise=0.2, seed=seed))
    assert len(found) == pytest.approx(4 * (8 * speed / stride - 1), abs=6)
    assert found["length_mm"].to_numpy() == pytest.approx(stride, abs=2)
    assert found["speed_mm_s"].to_numpy() == pytest.approx(speed, rel=0.01)
    assert found["duration_s"].mean() == pytest.approx(stride / speed, rel=0.01)
    assert found["duty_factor"].mean() == pytest.approx(duty, abs=0.03)
    bases = found.groupby("paw")["base_of_support_mm"].mean()[list(PAWS)]
    assert bases.tolist() == pytest.approx([FORE_BASE] * 2 + [HIND_BASE] * 2, abs=0.3)


def test_jitter_splits_no_stride():
    # A detector that reads every other frame in a mirror errs to and fro.
    paws, path = walk(noise=1)
    paws[::2, :, 0] += 4
    found = find_strides(paws, path)
    assert len(found) > 52
    assert found["duration_s"].to_numpy() == pytest.approx(0.5, abs=0.1)


def test_the_inner_paws_of_a_tight_turn_take_shorter_strides():
    lengths = find_strides(*walk(stride=30, radius=25)).groupby("paw")["length_mm"]
    assert lengths.size().min() >= 24
    chords = [2 * (25 + side * HIND_BASE / 2) * np.sin(15 / 25) for side in (-1, 1)]
    assert lengths.mean()[list(PAWS[2:])].tolist() == pytest.approx(chords, rel=0.03)


def test_stance_is_where_a_paw_stands():
    paws, path = walk(fps=60)
    stance = stance_by_step(find_strides(paws, path), path.time_s)[1:-1]
    moved = np.linalg.norm(paws[2:] - paws[:-2], axis=2)
    assert np.isfinite(stance).mean() > 0.85
    assert not (stance[moved < 1e-6] == 0).any()
    assert not (stance[moved > 0.99 * moved.max()] == 1).any()


@pytest.mark.parametrize("fps", [2, 3, 5, 8])
def test_a_low_frame_rate_gives_no_aliased_stride(fps):
    assert find_strides(*walk(110, 40, fps=fps, seconds=60)).empty


def test_a_rate_that_shows_strides_but_no_swing_gives_no_duty_factor():
    found = find_strides(*walk(fps=15))
    assert found["length_mm"].median() == pytest.approx(50, abs=0.5)
    assert found["duty_factor"].isna().all()


@pytest.mark.parametrize("fault", ["hidden", "invalid", "dropped", "paused"])
def test_no_stride_spans_a_gap(fault):
    paws, path = walk()
    gap, kept = slice(100, 116), np.ones(len(paws), bool)
    if fault == "hidden":
        paws[gap] = np.nan
    elif fault == "invalid":
        path.position[gap] = path.heading_deg[gap] = np.nan
    else:
        kept[gap] = False
        path.time_s[gap.stop :] += 60 * (fault == "paused")
    found = find_strides(paws[kept], Path(*(own[kept] for own in path[:3]), path.size_mm))
    assert len(found) > 40
    assert not ((found["start_s"] < 3.6) & (found["stop_s"] > 3.6)).any()
    assert found["length_mm"].to_numpy() == pytest.approx(50, abs=0.5)


def test_single_lost_frames_cost_no_stride():
    paws, path = walk()
    whole = find_strides(paws, path)
    paws[5::11] = np.nan
    found = find_strides(paws, path)
    assert len(found) >= len(whole) - 2
    assert found["length_mm"].median() == pytest.approx(50, abs=0.5)


def test_standing_backing_and_paws_that_only_follow_the_body_are_no_strides():
    paws, path = walk(noise=0.5)
    assert find_strides(*walk(speed=0, noise=3)).empty
    assert find_strides(paws, path._replace(heading_deg=path.heading_deg + 180)).empty
    jitter = np.random.default_rng(0).normal(0, 0.4, paws.shape)
    assert find_strides(path.position[:, None] + jitter, path).empty


@pytest.mark.parametrize("steps", [1, 2, 5])
def test_a_few_steps_give_an_empty_table(steps):
    paws, path = walk(seconds=steps / 30)
    found = find_strides(paws, path)
    assert (tuple(found), len(found)) == (COLUMNS, 0)
    assert np.isnan(stance_by_step(found, path.time_s)).all()
    assert np.isnan(turning_bias(path, [slice(None)])).all()


def test_paws_are_found_by_other_names_and_need_not_be_four():
    paws, path = walk()
    points = np.pad(paws[:, [3, 0, 2]], [(0, 0), (0, 0), (0, 1)])
    found = find_strides(named_paws(points, ["HindpawR", "whisker", "left foot"])[..., :2], path)
    assert set(found["paw"]) == {"hindpaw_left", "hindpaw_right"}
    assert found["base_of_support_mm"].mean() == pytest.approx(HIND_BASE, abs=0.1)


def test_turning_bias_has_its_sign_and_ignores_jitter_and_a_corrected_heading():
    rng, whole = np.random.default_rng(0), [slice(None)]
    rate = np.repeat([90, 0, -90, 0, 90, 0, 90, 0], 300)
    heading = np.cumsum(rate / 30) + rng.normal(0, 2, len(rate))
    heading[400:500] += 180
    heading[1000:1010] = np.nan
    path = Path(np.arange(len(rate)) / 30, np.zeros((len(rate), 2)), heading % 360 - 180, 30)
    spans = [*whole, slice(0, 300), slice(600, 900), slice(330, 570)]
    assert turning_bias(path, spans) == pytest.approx([50, 100, -100, np.nan], abs=1, nan_ok=True)
    mirrored = path._replace(heading_deg=-path.heading_deg)
    assert turning_bias(mirrored, whole) == pytest.approx([-50], abs=1)
