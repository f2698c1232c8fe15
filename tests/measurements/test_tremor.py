import numpy as np
import pytest
from walking import SIZE, shake

from ethosplat.kinematics.tremor import find_spectra
from ethosplat.measurements import tremor
from ethosplat.measurements.tremor import AMPLITUDE, POWERS


def measure(*recordings, spans=(slice(None),)):
    """Each is times and positions, and perhaps behaviors. Return all spans' values in one list."""
    summaries = []
    for time_s, position, *doing in recordings:
        behavior = doing[0] if doing else np.zeros(len(time_s), int)
        summaries.append(tremor.summarize(find_spectra(time_s, position, SIZE), behavior, 2, spans))
    return [span for own in tremor.measures(summaries) for span in own]


@pytest.mark.parametrize("fps", [25, 29.97, 30, 60, 100])
@pytest.mark.parametrize("amplitude", [0.3, 1, 4])
def test_a_sine_is_read_off_at_any_rate_that_shows_it(fps, amplitude):
    (found,) = measure(shake(amplitude, fps=fps))
    assert found[AMPLITUDE] == pytest.approx(amplitude, rel=0.07)
    assert found[POWERS[1]] == pytest.approx(amplitude**2 / 2, rel=0.14)
    assert abs(found[POWERS[0]]) < 0.02 * amplitude**2 + 0.005


@pytest.mark.parametrize(("fps", "bands"), [(15, 0), (20, 0), (25, 2), (29.97, 3), (50, 4)])
def test_bands_above_the_nyquist_frequency_have_no_value(fps, bands):
    (found,) = measure(shake(fps=fps))
    assert list(found) == [AMPLITUDE] * (bands > 0) + POWERS[:bands]


def test_amplitudes_of_different_rates_cover_the_same_bands():
    slow, fast, blind = measure(shake(0), shake(1, 20, fps=60), shake(fps=15))
    assert fast[POWERS[3]] == pytest.approx(0.5, rel=0.1)
    assert max(abs(slow[AMPLITUDE]), abs(fast[AMPLITUDE])) < 0.15
    assert blind == {}


def test_more_noise_is_no_tremor():
    found = measure(*(shake(0, seconds=60, noise=0.5, seed=seed) for seed in range(20)))
    powers, in_band = np.array([own[POWERS[1]] for own in found]), 3 * 0.5**2 * 4 / 15
    assert abs(powers.mean()) < 0.03 * in_band


def test_more_grooming_is_no_tremor_but_a_tremor_in_both_behaviors_is():
    def animal(share, amplitude, seed):
        time_s, position = shake(amplitude, seconds=120, seed=seed)
        grooming = time_s < 120 * share
        position[:, 2] += grooming * (np.sin(10 * np.pi * time_s) + np.sin(20 * np.pi * time_s) / 2)
        return time_s, position, grooming.astype(int)

    little, much, shaking = measure(animal(0.1, 0, 0), animal(0.8, 0, 1), animal(0.5, 1, 2))
    for key in POWERS[:2]:
        assert much[key] == pytest.approx(little[key], abs=0.01)
    assert shaking[POWERS[1]] - little[POWERS[1]] == pytest.approx(0.5, abs=0.02)


def test_footfalls_and_masks_that_jump_are_no_tremor():
    time_s, position = shake(0, seconds=60)
    walking = time_s % 10 < 5
    position[:, 0] += np.cumsum(walking * 100 / 30)
    position[:, 2] += walking * np.sin(18 * np.pi * time_s)
    position[220::300, 1] += 10
    (found,) = measure((time_s, position))
    assert abs(found[AMPLITUDE]) < 0.15


def test_gaps_and_dropped_frames_leave_a_tremor_in_its_band():
    time_s, position = shake(seconds=60)
    position[500:520] = np.nan
    kept = np.random.default_rng(0).random(len(time_s)) > 0.03
    (found,) = measure((time_s[kept].round(3), position[kept]))
    assert found[AMPLITUDE] == pytest.approx(1, rel=0.04)
    assert abs(found[POWERS[2]]) < 0.005


def test_a_tremor_that_sets_in_shows_in_its_bin_and_in_the_whole():
    spans = slice(None), slice(0, 1300), slice(1400, 1800)
    whole, early, late = measure(shake(np.repeat([0, 1], [1350, 450]), seconds=60), spans=spans)
    assert [own[POWERS[1]] for own in (whole, early, late)] == pytest.approx(
        [0.125, 0, 0.5], abs=0.02
    )


@pytest.mark.parametrize("steps", [1, 2, 29])
def test_under_a_second_gives_nothing(steps):
    assert measure(shake(seconds=steps / 30)) == [{}]


def test_the_noise_of_a_short_recording_does_not_raise_the_amplitude():
    found = measure(*(shake(0, seconds=4, seed=seed) for seed in range(200)))
    amplitudes = np.array([own[AMPLITUDE] for own in found])
    assert abs(amplitudes.mean()) < 0.25 * amplitudes.std()
