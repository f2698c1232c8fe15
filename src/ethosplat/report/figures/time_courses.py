"""Measures over time bins, as a panel for each. A template draws hundreds of them in a moment."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from ethosplat.report.figures.plots import wrapped

_WIDTH = 170  # pixels, of a panel's axes
_HEIGHT = 110
_TITLE_LETTERS = 30  # in a line


def panels(dots: pd.DataFrame, groups: Sequence[str], bin_s: float) -> dict[str, Any]:
    """Lay out each group's mean and its standard error, for ``time-courses.svg.j2``.

    ``dots`` has a row for each group, animal and bin, and a column for each measure.
    """
    count = int(dots.index.unique("bin").max())
    every = pd.MultiIndex.from_product([groups, range(1, count + 1)])
    by_bin, shape = dots.groupby(["group", "bin"]), (len(groups), count, -1)
    means, errors = (
        own.reindex(every).to_numpy().reshape(shape) for own in (by_bin.mean(), by_bin.sem())
    )
    unit, seconds = ("min", 60) if count * bin_s >= 180 else ("s", 1)
    end = count * bin_s / seconds
    times = [time for time in _ticks(0, end) if time <= end * (1 + 1e-9)]
    x = (np.arange(count) + 0.5) / count * _WIDTH
    return {
        "width": _WIDTH,
        "height": _HEIGHT,
        "unit": unit,
        "times": [(round(time / end * _WIDTH, 1), f"{time:g}") for time in times],
        "panels": [
            _panel(name, x, means[..., k], np.nan_to_num(errors[..., k]))
            for k, name in enumerate(dots.columns)
        ],
    }


def _ticks(low: float, high: float) -> list[float]:
    return list(MaxNLocator(4, steps=[1, 2, 5, 10]).tick_values(low, high))


def _panel(name: str, x: np.ndarray, means: np.ndarray, errors: np.ndarray) -> dict[str, Any]:
    """Return the paths of (groups, bins) values. A line breaks where a bin has none."""
    low, high = np.nanmin(means - errors), np.nanmax(means + errors)
    ticks = _ticks(low, high) if high - low > 1e-6 * abs(high) else _ticks(low - 1, high + 1)
    scale = _HEIGHT / (ticks[-1] - ticks[0])
    curves = []
    for ys, reaches in zip((ticks[-1] - means) * scale, errors * scale, strict=True):
        known = np.isfinite(ys)
        moves = np.where(np.append(False, known[:-1]), "L", "M")
        points = [*zip(moves[known], x[known], ys[known], reaches[known], strict=True)]
        curves.append(
            {
                "line": "".join(f"{move}{a:.1f} {b:.1f}" for move, a, b, _ in points),
                "bars": "".join(f"M{a:.1f} {b - r:.1f}v{2 * r:.1f}" for _, a, b, r in points),
                "dots": "".join(f"M{a:.1f} {b:.1f}h0" for _, a, b, _ in points),
            }
        )
    return {
        "title": wrapped(name, _TITLE_LETTERS).splitlines(),
        "ticks": [
            (round((ticks[-1] - tick) * scale, 1), f"{round(tick, 12) + 0:g}") for tick in ticks
        ],
        "curves": curves,
    }
