"""A comparison's measures as panels of dots. They are SVG with live text, to be taken into a paper.

A report has hundreds of panels, so they are placed by arithmetic and not by Matplotlib's layout,
which draws each of them twice.
"""

from collections.abc import Sequence
from pathlib import Path

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from ethosplat.compare.dots import known_mean
from ethosplat.compare.means import LEVEL
from ethosplat.compare.results import Comparison
from ethosplat.measurements.source import Key
from ethosplat.report.figures.charts import LINE_IN, SVG_STYLE
from ethosplat.report.figures.colors import GROUP_COLORS
from ethosplat.report.figures.plots import line_count, wrapped

PANELS = 18  # in a figure, at most
_ROW_IN = 11.5  # inches that a row of panels may take
_LEAST_WIDTH_IN = 1.9  # of a panel
_AXES_IN = 1.4  # the height of a panel's axes
_MARGIN_IN = 0.55  # left of the axes, for their numbers
_LETTER_IN = 0.085  # inches that a letter takes
_LINK = "#aab2bd"
_SOFT = "#5b6674"
_STYLE = SVG_STYLE | {"figure.constrained_layout.use": False, "axes.titley": 1.0}


class _Layout:
    """Where the dots stand, which is the same in every panel.

    Along x are the groups, or an interaction's levels with the groups side by side in each. Cage
    mates stand above each other.
    """

    def __init__(self, comparison: Comparison) -> None:
        index = comparison.values.index
        group, self.groups = pd.factorize(index.get_level_values(0))
        unit = pd.factorize(index.get_level_values(1))[0]
        self.colors = [GROUP_COLORS[k % len(GROUP_COLORS)] for k in range(len(self.groups))]
        self.group, self.across = group, bool(comparison.across)
        tick, self.ticks, self.half = group, list(self.groups), 0.3
        self.centers = group.astype(float)
        if self.across:
            self.ticks = list(comparison.levels)
            tick = index.get_level_values(2).map(self.ticks.index).to_numpy(int)
            self.half = 0.3 / len(self.groups)
            self.centers = tick + (group - (len(self.groups) - 1) / 2) * 0.8 / len(self.groups)
        self.cells = [np.flatnonzero(self.centers == x) for x in np.unique(self.centers)]
        lines = unit * len(self.groups) + group if self.across else unit
        repeated = len(set(lines)) < len(lines)
        self.x = self.centers + (unit * 0.618 % 1 - 0.5) * self.half * 1.3
        if comparison.clusters:
            cages = next(iter(comparison.clusters.values()))
            cage = pd.factorize(np.array([cages[key[:2]] for key in index]))[0]
            for rows in self.cells:
                places = np.unique(cage[rows], return_inverse=True)[1]
                spread = (places + 0.5) / (places.max() + 1) - 0.5
                self.x[rows] = self.centers[rows] + 2 * self.half * spread
            lines = lines if repeated else pd.factorize(self.x)[0]
        order = np.argsort(self.centers, kind="stable")
        self.links = [rows for k in set(lines) if len(rows := order[lines[order] == k]) > 1]

    def draw(self, axes: Axes, values: np.ndarray) -> None:
        """Draw one measure's (dots,) values, with a bar at each mean."""
        points, known = np.column_stack([self.x, values]), np.isfinite(values)
        links = [points[rows[known[rows]]] for rows in self.links]
        axes.add_collection(LineCollection(links, colors=_LINK, linewidths=0.7, zorder=1), False)
        means = np.array([(self.centers[rows[0]], known_mean(values[rows])) for rows in self.cells])
        owners = self.group[[rows[0] for rows in self.cells]]
        for k, color in enumerate(self.colors):
            own, size = points[self.group == k].T, 3 if self.across else 4
            axes.plot(*own, "o", color=color, ms=size, alpha=0.8, clip_on=False)
            if self.across:
                axes.plot(*means[owners == k].T, color=color, linewidth=1.4)
        bars = means[:, None] + [[-self.half, 0], [self.half, 0]]
        axes.add_collection(LineCollection(list(bars), colors="black", linewidths=1.2), False)
        axes.set_xlim(-0.6, len(self.ticks) - 0.4)
        axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]))
        axes.yaxis.set_major_formatter("{x:.5g}")


def most_telling(comparison: Comparison, family: str) -> list[Key]:
    """Return a family's measures for a figure. Of too many, the significant and largest stay."""
    values, tests = comparison.values[[family]], comparison.tests
    least = tests.groupby(["family", "measure"])["p_corrected"].min()[values.columns]
    rank = np.lexsort([-values.mean().abs().fillna(0), ~(least <= LEVEL)])
    return list(values.columns[np.sort(rank[:PANELS])])


@mpl.rc_context(_STYLE)
def plot_comparison(comparison: Comparison, measures: Sequence[Key], path: Path) -> None:
    """Draw a panel for each measure, with a dot for each animal and its strongest test below."""
    layout, families = _Layout(comparison), {family for family, _ in measures}
    best = comparison.tests.sort_values("p_corrected", kind="stable")
    several = len(best) > len(comparison.values.columns)
    best = best.drop_duplicates(["family", "measure"]).set_index(["family", "measure"])
    letters = min(max(map(len, layout.ticks)), 14)
    least = 0.25 * len(layout.groups) if layout.across else 0.45
    width = max(_LEAST_WIDTH_IN, _MARGIN_IN + max(least, _LETTER_IN * letters) * len(layout.ticks))
    room = int(width / _LETTER_IN)
    ticks = [wrapped(name, letters) for name in layout.ticks]
    titles = [
        wrapped(f"{family}: {name}" if len(families) > 1 else name, room - 2)
        for family, name in measures
    ]
    results = [_result(best.loc[key], comparison, several, room) for key in measures]
    above, below = (LINE_IN * line_count(texts) + 0.15 for texts in (titles, ticks))
    height = above + _AXES_IN + below + LINE_IN * line_count(results) + 0.1
    across = max(min(len(measures), int(_ROW_IN / width)), 1)
    legend = [wrapped(name, room) for name in layout.groups] * layout.across
    top = LINE_IN * line_count(legend) * -(-len(legend) // across) + 0.25 if legend else 0
    size = np.array([0.45 + width * across, top + height * -(-len(measures) // across)])
    figure = Figure(figsize=tuple(size))
    for number, key in enumerate(measures):
        row, column = divmod(number, across)
        corner = 0.3 + column * width + _MARGIN_IN, size[1] - top - row * height - above - _AXES_IN
        box = np.divide([corner, (width - _MARGIN_IN, _AXES_IN)], size)
        axes = figure.add_axes(tuple(box.ravel()))
        layout.draw(axes, comparison.values[key].to_numpy(float))
        axes.set_xticks(range(len(ticks)), ticks)
        found = best.loc[key, "finding"]
        axes.set_title(titles[number], size=9, weight="bold" if found else "normal")
        axes.set_xlabel(results[number], color="#b83220" if found else _SOFT, size=8)
        # Placed labels spare Matplotlib from measuring the ticks.
        axes.xaxis.set_label_coords(0.5, -below / _AXES_IN)
        axes.yaxis.set_label_coords(0, 0)
    if len(families) == 1:
        middle = 1 - (top + above + (size[1] - top - height + _AXES_IN) / 2) / size[1]
        figure.supylabel(wrapped(min(families), 26), size=9, x=0.05 / size[0], y=middle)
    if legend:
        marks = [Line2D([], [], marker="o", color=color) for color in layout.colors]
        figure.legend(marks, legend, loc="upper left", ncols=across, frameon=False)
    figure.savefig(path, metadata={"Date": None})


def _result(test: pd.Series, comparison: Comparison, several: bool, room: int) -> str:
    """Word a measure's strongest test."""
    lines = [f"{test['second']} against {test['first']}"] * several
    if comparison.across:
        levels = [f"{test['second_level']} against {test['first_level']}"] * several
        lines = [comparison.across, *levels, *lines]
    lines = [wrapped(line, room) for line in lines]
    if np.isfinite(test["g"]):
        lines.append(f"g = {test['g']:.1f} [{test['g_low']:.1f}, {test['g_high']:.1f}]")
    p = test["p_all_columns"]
    return "\n".join([*lines, f"corrected p = {p:.2g}" if np.isfinite(p) else "too few animals"])
