"""The track and the ethogram. Time is binned, so a plot costs the same at any length."""

import textwrap
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure

from ethosplat.io.labels import Bout
from ethosplat.report.figures.colors import behavior_colors
from ethosplat.store.arrays import Store

_BINS = 1000  # of time, about one to a pixel
PATH_POINTS = 6000  # at most, so that a long path draws as fast as a short one
INK = "#1f5f8b"
_INVALID = "#e0533d"
STYLE: Any = {
    "axes.edgecolor": "#9aa3ad",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "figure.constrained_layout.use": True,
    "font.size": 9,
    "savefig.dpi": 150,
    "text.parse_math": False,  # A behavior's name may hold a dollar sign.
}


class Timeline:
    """Consecutive steps in at most `_BINS` bins."""

    def __init__(self, time_s: np.ndarray) -> None:
        bounds = np.linspace(0, len(time_s), min(_BINS, len(time_s)) + 1).round().astype(int)
        self._starts, self._counts = bounds[:-1], np.diff(bounds)
        last_s = time_s[-1] - time_s[-2] if len(time_s) > 1 else 1
        self.edges = np.append(time_s, time_s[-1] + last_s)[bounds]
        self.middles = (self.edges[:-1] + self.edges[1:]) / 2

    def mean(self, values: np.ndarray) -> np.ndarray:
        """Return each bin's mean of the known values."""
        known = np.isfinite(values)
        counts = np.add.reduceat(known, self._starts, dtype=int)
        sums = np.add.reduceat(np.where(known, values, 0), self._starts, dtype=float)
        return sums / np.where(counts > 0, counts, np.nan)

    def mark(self, axes: Axes, invalid: np.ndarray) -> None:
        """Shade some steps in red. Even one in a bin stays visible."""
        share = self.mean(invalid)
        self.shade(axes, 0.12 * (share > 0) + 0.25 * share, _INVALID, 0, 1)

    def curve(self, axes: Axes, values: np.ndarray) -> None:
        """Draw each bin's mean, over a band from its least to its greatest value."""
        low, high = (extreme.reduceat(values, self._starts) for extreme in (np.fmin, np.fmax))
        axes.fill_between(self.middles, low, high, color=INK, alpha=0.25, linewidth=0)
        axes.plot(self.middles, self.mean(values), color=INK, linewidth=0.9)

    def shade(self, axes: Axes, opacity: np.ndarray, color: str, low: float, high: float) -> None:
        """Fill each bin between two shares of the axes' height."""
        rgba = np.column_stack([np.tile(to_rgb(color), (len(opacity), 1)), opacity])
        transform = axes.get_xaxis_transform()
        axes.pcolormesh(self.edges, [low, high], rgba[None], transform=transform, zorder=0)
        axes.set_xlim(self.edges[0], self.edges[-1])


def wrapped(text: str, width: int = 24) -> str:
    """Break a name into lines. Any part of it may be what tells it from another."""
    return "\n".join(textwrap.wrap(text, width))


def line_count(texts: Iterable[str]) -> int:
    """Return the number of lines in the tallest text."""
    return max(text.count("\n") for text in texts) + 1


@mpl.rc_context(STYLE)
def plot_track(track: Store, body: Store, path: Path) -> None:
    """Draw the path on the floor, and speed, height and heading over time."""
    time_s, valid = track.read("time_s"), track.read("valid")
    timeline = Timeline(time_s)

    def read(name: str) -> np.ndarray:
        values = (body if name == "height_mm" else track).read(name)
        values[~valid] = np.nan
        return values

    figure = Figure(figsize=(12, 4.8))
    grid = figure.add_gridspec(1, 2, width_ratios=[1, 2])
    left, right = figure.add_subfigure(grid[0]), figure.add_subfigure(grid[1])
    _plot_path(left.subplots(), read("floor_position")[:, :2], time_s)
    panels = speed, height, heading, confidence = right.subplots(4, sharex=True)
    for axes in panels:
        timeline.mark(axes, ~valid)
    for axes, name, label in (
        (speed, "speed_mm_s", "speed\n(mm/s)"),
        (height, "height_mm", "height\n(mm)"),
        (confidence, "heading_confidence", "heading\nconfidence"),
    ):
        values = read(name)
        timeline.curve(axes, values)
        axes.set(ylabel=label, ylim=(0, 1.08 * np.fmax.reduce(values, initial=1)))
    stride = -(-len(time_s) // PATH_POINTS)
    heading.plot(time_s[::stride], read("heading_deg")[::stride] % 360, ".", color=INK, ms=1.5)
    heading.set(ylabel="heading\n(degrees)", ylim=(0, 360), yticks=[0, 180, 360])
    confidence.set_xlabel("time (s)")
    right.align_ylabels()
    figure.savefig(path)


def _plot_path(axes: Axes, position: np.ndarray, time_s: np.ndarray) -> None:
    stride = -(-len(time_s) // PATH_POINTS)
    points = position[::stride]
    segments = np.stack([points[:-1], points[1:]], axis=1)
    lines = LineCollection(
        list(segments), array=time_s[::stride][:-1], linewidths=1, capstyle="round"
    )
    lines.set_clim(time_s[0], time_s[-1])
    axes.add_collection(lines, autolim=False)
    axes.update_datalim(points)
    axes.set(xlabel="floor x (mm)", ylabel="floor y (mm)")
    axes.set_aspect("equal", adjustable="datalim")
    axes.autoscale_view()
    axes.figure.colorbar(lines, label="time (s)", location="top", shrink=0.8, aspect=35)


@mpl.rc_context(STYLE)
def plot_ethogram(
    time_s: np.ndarray, found: np.ndarray, names: Sequence[str], scored: Sequence[Bout], path: Path
) -> None:
    """Draw a lane per behavior, as dark as the share of each bin's steps that show it.

    The ``scored`` bouts underline their lanes, and point events are dots.
    """
    timeline = Timeline(time_s)
    colors = behavior_colors(names)
    lanes = [(name, found == number, colors[number]) for number, name in enumerate(names)]
    keys = [name.casefold() for name in names]
    for bout in scored:
        if bout.behavior.casefold() not in keys:
            keys.append(bout.behavior.casefold())
            lanes.append((bout.behavior, np.zeros(len(found)), "black"))
    if (found < 0).any():
        lanes.append(("(invalid)", found < 0, "black"))
    names = [wrapped(name, 40) for name, _, _ in lanes]
    figure = Figure(figsize=(12, 0.7 + (0.11 + 0.15 * line_count(names)) * len(lanes)))
    axes = figure.subplots()
    if scored:
        starts, stops = np.transpose([bout[:2] for bout in scored])
        heights = np.array([keys.index(bout.behavior.casefold()) + 0.85 for bout in scored])
        axes.hlines(heights, starts, stops, color="black", linewidth=1.5)
        axes.plot(starts[starts == stops], heights[starts == stops], "k.")
    for lane, (_, shown, color) in enumerate(lanes):
        low, high = 1 - (lane + np.array([0.75 if scored else 0.9, 0.1])) / len(lanes)
        timeline.shade(axes, timeline.mean(shown), color, low, high)
    axes.set_yticks(np.arange(len(lanes)) + 0.5, names)
    axes.set(xlabel="time (s)", ylim=(len(lanes), 0))
    axes.tick_params("y", length=0)
    axes.spines["left"].set_visible(False)
    figure.savefig(path)
