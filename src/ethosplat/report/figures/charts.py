"""The cohort's figures. They are SVG with live text, to be taken into a paper."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure

from ethosplat.report.figures.colors import behavior_colors
from ethosplat.report.figures.plots import INK, STYLE, line_count, wrapped

_BINS = 1000  # times in an ethogram's row, about one to a pixel
LINE_IN = 0.15  # inches that a line of text takes
SVG_STYLE: Any = STYLE | {"svg.fonttype": "none", "svg.hashsalt": "ethosplat"}


@mpl.rc_context(SVG_STYLE)
def plot_validation(result: Mapping[str, Any], path: Path) -> None:
    """Draw the confusion matrix, and how often each level of confidence is right."""
    confusion, names = np.array(result["confusion"]), list(map(wrapped, result["behaviors"]))
    shares, side = confusion / confusion.sum(axis=1, keepdims=True).clip(min=1), len(names)
    size = max(3.8, 1.6 + max(0.42, 1.6 * LINE_IN * line_count(names)) * side)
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


@mpl.rc_context(SVG_STYLE)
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
