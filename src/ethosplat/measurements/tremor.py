"""Measures of tremor: the power of the body's shaking in each band, within behaviors."""

from collections.abc import Iterable, Sequence

import numpy as np

from ethosplat.kinematics.gait_store import open_spectra
from ethosplat.kinematics.tremor import BANDS_HZ, Spectra
from ethosplat.measurements.rates import at_usual_rate, frame_rates
from ethosplat.measurements.source import Key, Spans, Values
from ethosplat.measurements.within import adjusted
from ethosplat.project.plan import Plan

TREMOR = "tremor"
AMPLITUDE = TREMOR, "amplitude (mm)"
POWERS = [(TREMOR, f"power at {low} to {high} Hz (mm²)") for low, high in BANDS_HZ]
KEYS: list[Key] = [AMPLITUDE, *POWERS]
SIZE_FREE = set(KEYS)

_FEWEST = 3  # windows, under which a behavior says nothing of a recording


def tremor_measures(plan: Plan, spans: Spans) -> Values:
    """Return the power in each band and the amplitude, for recordings at the usual frame rate."""

    def summaries(name: str) -> list[np.ndarray]:
        recording = plan.recordings[name]
        store = recording.open("behavior")
        behaviors = store.read("behavior"), len(store.attributes["behaviors"])
        return summarize(open_spectra(recording), *behaviors, spans[name])

    usual = at_usual_rate(frame_rates(plan))
    names = [name for name in spans if name in usual]
    found = dict(zip(names, measures(map(summaries, names)), strict=True))
    return {name: found.get(name, [{} for _ in own]) for name, own in spans.items()}


def summarize(
    spectra: Spectra, behavior: np.ndarray, count: int, spans: Sequence[slice]
) -> list[np.ndarray]:
    """Return (3, count, bands) for each span: each behavior's mean power, variance and share.

    A mean, unlike a median, keeps a tremor that comes and goes. ``behavior`` is (steps,).
    """
    summaries = []
    for span in spans:
        first, stop, _ = span.indices(len(behavior))
        inside = (spectra.rows >= first) & (spectra.rows < stop)
        cells = np.zeros((3, count, len(BANDS_HZ)))
        for number in range(count):
            chosen = inside & (behavior[spectra.rows] == number)
            if chosen.sum() >= _FEWEST:
                power = spectra.power(chosen)
                share = np.isfinite(power).sum(axis=0) / inside.sum()
                cells[:, number] = np.nan_to_num([power.mean(axis=0), power.var(axis=0), share])
        summaries.append(cells)
    return summaries


def measures(summaries: Iterable[Sequence[np.ndarray]]) -> list[list[dict[Key, float]]]:
    """Return each recording's measures in each span, from what `summarize` gives for it.

    The amplitude is the peak of a sine that has the power of all bands but the first, in which
    grooming lies. It takes only the bands that all those recordings show.
    """
    powers = adjusted(summaries)
    shown = np.isfinite([own[0] for own in powers]).reshape(-1, len(BANDS_HZ))
    fast = shown[shown[:, 1]].all(axis=0) & (np.arange(len(BANDS_HZ)) > 0)
    found = []
    for own in powers:
        # Cut off at zero, it would grow with the noise, and so in an animal that is seldom still.
        power = own[:, fast].sum(axis=1)
        amplitudes = np.sign(power) * np.sqrt(2 * np.abs(power))
        rows = np.column_stack([amplitudes, own]).tolist()
        keyed = (zip(KEYS, row, strict=True) for row in rows)
        found.append([{key: value for key, value in row if np.isfinite(value)} for row in keyed])
    return found
