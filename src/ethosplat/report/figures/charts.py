"""The cohort's figures. They are SVG with live text, to be taken into a paper."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure

from ethosplat.compare.comparison import LEVEL, Comparison
from ethosplat.report.figures.colors import behavior_colors
from ethosplat.report.figures.plots import INK, STYLE, line_count, wrapped

_COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555", "#8c6d31")
_PANELS = 18  # in a figure, at most
_PER_ROW = 6  # of the narrowest panels
_BINS = 1000  # times in an ethogram's row, about one to a pixel
_LINE_IN = 0.15  # inches that a line of text takes
_LETTER_IN = 0.085  # inches that a letter takes
_STYLE: Any = STYLE | {"svg.fonttype": "none", "svg.hashsalt": "ethosplat"}


@mpl.rc_context(_STYLE)
def plot_comparison(comparison: Comparison, family: str, path: Path) -> int:
    """Draw a panel for each measure and a dot for each animal. Return how many were left out.

    If there are too many, the findings stay, and then the measures that are largest.
    """
    values, tests = comparison.values[family], comparison.tests
    tests = tests[tests["family"] == family].sort_values("p_corrected", kind="stable")
    best = tests.drop_duplicates("measure").set_index("measure").loc[values.columns]
    rank = np.lexsort([-values.mean().fillna(0), ~(best["p_corrected"] <= LEVEL)])
    shown = values.columns[np.sort(rank[:_PANELS])]
    names = list(values.index.unique("group"))
    letters = min(max(map(len, names)), 14)
    width = max(1.9, 0.5 + max(0.45, _LETTER_IN * letters) * len(names))
    room = int(width / _LETTER_IN)
    ticks, titles = [wrapped(name, letters) for name in names], [wrapped(m, room) for m in shown]
    results = [_result(best.loc[measure], len(names) > 2, room) for measure in shown]
    height = 1.9 + _LINE_IN * sum(map(line_count, (ticks, titles, results)))
    across = max(min(len(shown), int(_PER_ROW * 1.9 / width + 0.01)), 1)
    down = -(-len(shown) // across)
    figure = Figure(figsize=(0.4 + width * across, 0.2 + height * down))
    for number, measure in enumerate(shown):
        axes = figure.add_subplot(down, across, number + 1)
        _dots(axes, values[measure], names)
        axes.set_xticks(range(len(names)), ticks)
        found = best.loc[measure, "p_all_columns"] <= LEVEL
        axes.set_xlabel(results[number], color="#b83220" if found else "#5b6674", size=8)
        axes.set_title(titles[number], size=9, weight="bold" if found else "normal")
    figure.supylabel(family, size=9)
    figure.savefig(path, metadata={"Date": None})
    return len(values.columns) - len(shown)


def _result(test: pd.Series, with_groups: bool, room: int) -> str:
    """Word a measure's strongest test."""
    lines = [wrapped(f"{test['second']} against {test['first']}", room)] * with_groups
    if np.isfinite(test["g"]):
        lines.append(f"g = {test['g']:.1f} [{test['g_low']:.1f}, {test['g_high']:.1f}]")
    p = test["p_all_columns"]
    return "\n".join([*lines, f"corrected p = {p:.2g}" if np.isfinite(p) else "too few animals"])


def _dots(axes: Axes, values: pd.Series, names: list[str]) -> None:
    table = values.unstack("group")[names]
    jitter = (np.arange(len(table)) * 0.618 % 1 - 0.5) * 0.4
    places = np.arange(len(names)) + jitter[:, None]
    paired = table.notna().sum(axis=1).to_numpy() > 1
    axes.plot(places[paired].T, table[paired].T.to_numpy(), color="#c3cad3", linewidth=0.7)
    for k, name in enumerate(names):
        color = _COLORS[k % len(_COLORS)]
        axes.plot(places[:, k], table[name], "o", color=color, ms=4, alpha=0.8, clip_on=False)
        axes.plot([k - 0.3, k + 0.3], [table[name].mean()] * 2, color="black", linewidth=1.2)
    axes.set_xlim(-0.6, len(names) - 0.4)
    axes.locator_params("y", nbins=4)


@mpl.rc_context(_STYLE)
def plot_validation(result: Mapping[str, Any], path: Path) -> None:
    """Draw the confusion matrix, and how often each level of confidence is right."""
    confusion, names = np.array(result["confusion"]), list(map(wrapped, result["behaviors"]))
    shares, side = confusion / confusion.sum(axis=1, keepdims=True).clip(min=1), len(names)
    size = max(3.8, 1.6 + max(0.42, 1.6 * _LINE_IN * line_count(names)) * side)
    figure = Figure(figsize=(size + 4.4, size))
    left, right = figure.subplots(1, 2, width_ratios=[size, 3.8])
    left.pcolormesh(range(side), range(side), shares, cmap="Blues", vmin=0, vmax=1)
    for (row, column), share in np.ndenumerate(shares):
        if confusion[row, column]:
            color = "white" if share > 0.55 else "black"
            left.text(column, row, f"{100 * share:.0f}", ha="center", va="center", color=color)
    left.set_xticks(range(side), names, rotation=40, ha="right")
    left.set_yticks(range(side), names)
    left.set(xlabel="predicted (% of the row)", ylabel="scored", ylim=(side - 0.5, -0.5), aspect=1)
    steps, confidence, correct = np.array([row for row in result["reliability"] if row[0]]).T
    right.plot([0, 1], [0, 1], color="#c3cad3", zorder=0)
    sizes = 8 + 200 * np.sqrt(steps / steps.sum())
    right.scatter(confidence / steps, correct / steps, sizes, INK, clip_on=False)
    right.set(xlabel="confidence", ylabel="share right", xlim=(0, 1), ylim=(0, 1), aspect=1)
    figure.savefig(path, metadata={"Date": None})


@mpl.rc_context(_STYLE)
def plot_cohort(
    timelines: Mapping[str, tuple[np.ndarray, np.ndarray]], behaviors: Sequence[str], path: Path
) -> None:
    """Draw each recording's times and behaviors as a row, sampled at even times."""
    longest = max(time_s[-1] - time_s[0] for time_s, _ in timelines.values()) or 1
    rows = []
    for time_s, found in timelines.values():
        times = time_s[0] + np.linspace(0, longest, _BINS)
        sampled = found[np.searchsorted(time_s, times, side="right") - 1]
        rows.append(np.where(times <= time_s[-1] + 1e-6, sampled, -2))
    colors = [*behavior_colors(behaviors), "white", "black"]
    names = [wrapped(name, 50) for name in timelines]
    figure = Figure(figsize=(12, 0.6 + min(0.2 * line_count(names) * len(rows), 100)))
    axes, unit = figure.subplots(), 60 if longest > 300 else 1
    image = np.array([to_rgb(color) for color in colors])[rows]
    extent = (0, longest / unit, len(rows) - 0.5, -0.5)
    axes.imshow(image, aspect="auto", extent=extent, interpolation="none")
    axes.hlines(np.arange(len(rows)) + 0.5, *extent[:2], color="white", linewidth=2)
    axes.set_yticks(range(len(rows)), names)
    axes.set_xlabel("time (min)" if unit > 1 else "time (s)")
    axes.tick_params("y", length=0)
    axes.spines["left"].set_visible(False)
    figure.savefig(path, metadata={"Date": None})
