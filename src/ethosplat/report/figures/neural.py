"""A recording's neural results. Each picture is as large for hundreds of units as for ten."""

from pathlib import Path

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

from ethosplat.render import drawing
from ethosplat.report.figures.colors import palette_color
from ethosplat.report.figures.plots import INK, STYLE, wrapped
from ethosplat.report.figures.splats import side_and_top
from ethosplat.store.arrays import Store

_SHOWN_UNITS = 8  # whose poses are drawn
_TRIGGERS = 12  # whose averages are drawn: events, and then the most frequent behaviors
_PER_ROW = 6
_AS_LINES = 6  # units. More are the rows of a heat map.
_COLOR_RANGE = 3  # standard deviations
_INCHES = 11  # a figure's width
_DPI = 110
_GRAY = "#aab2bc"
_RIVALS = {"position": "Position and speed", "keypoints": "Keypoints"}


@mpl.rc_context(STYLE)
def plot_residuals(pulses: pd.DataFrame, fps: float, path: Path) -> None:
    """Draw how far each paired pulse lies from a steady drift, if there are pulses."""
    if pulses.empty:
        return
    figure = Figure(figsize=(_INCHES, 1.9))
    axes, quarter = figure.subplots(), 250 / fps
    axes.axhspan(-quarter, quarter, color=_GRAY, alpha=0.3, linewidth=0)
    size = 4 if len(pulses) < 1000 else 1
    axes.plot(pulses["signal_clock_s"], pulses["residual_ms"], ".", color=INK, markersize=size)
    axes.set(xlabel="Time on the signals' clock (s)", ylabel="Residual (ms)")
    figure.savefig(path, dpi=_DPI)


@mpl.rc_context(STYLE)
def plot_scores(units: pd.DataFrame, path: Path) -> None:
    """Set each unit's held-out score from the embedding against its other scores."""
    if units["embedding_r2"].isna().all():
        return
    figure = Figure(figsize=(_INCHES, 3.5))
    panels = figure.subplots(1, 3)
    for axes, (model, title) in zip(panels[::2], _RIVALS.items(), strict=True):
        axes.set_visible(bool(units[f"{model}_r2"].notna().any()))
        _scatter(axes, units[f"{model}_r2"], units["embedding_r2"], units["tuned"], "tuned")
        ends = [extreme(*axes.get_xlim(), *axes.get_ylim()) for extreme in (min, max)]
        axes.axline((0, 0), slope=1, color=_GRAY, linewidth=0.8, zorder=0)
        axes.set(xlabel=f"{title} (R²)", ylabel="Embedding (R²)", xlim=ends, ylim=ends)
    added = units["position_r2"], units["added_r2"], units["beyond_position"]
    _scatter(panels[1], *added, "beyond position")
    panels[1].axhline(0, color=_GRAY, linewidth=0.8, zorder=0)
    panels[1].set(xlabel="Position and speed (R²)", ylabel="Added by the embedding (R²)")
    figure.savefig(path, dpi=_DPI)


def _scatter(axes: Axes, x: pd.Series, y: pd.Series, called: pd.Series, name: str) -> None:
    marked, size = called.fillna(False).to_numpy(bool), 30 if len(x) < 30 else 9
    axes.scatter(x[~marked], y[~marked], size, _GRAY, linewidths=0, label="other")
    axes.scatter(x[marked], y[marked], size, INK, linewidths=0, label=name)
    axes.legend(frameon=False, loc="best", handletextpad=0.1)


@mpl.rc_context(STYLE)
def plot_averages(averages: pd.DataFrame, kind: str, path: Path) -> None:
    """Draw a panel for each trigger: lines for a few units, or else a heat map of all."""
    if not averages["count"].any():
        return
    names, lags = averages["unit"].unique(), averages["lag_s"].unique()
    mean, sem, count = (
        averages[column].to_numpy(float).reshape(len(names), -1, len(lags))
        for column in ("mean", "sem", "count")
    )
    keys = averages[["kind", "trigger"]].to_numpy()[: mean[0].size : len(lags)]
    counts = count.max((0, 2)).astype(int)
    shown = np.lexsort((-counts, keys[:, 0] != "event"))[:_TRIGGERS]
    across, down = min(len(shown), _PER_ROW), -(-len(shown) // _PER_ROW)
    figure = Figure(figsize=(min(_INCHES, 2 + 2.5 * across), 0.4 + 2.8 * down))
    panels = figure.subplots(down, across, squeeze=False, sharey=True).ravel()
    scores, half = _standardized(mean[:, shown], lags), (lags[1] - lags[0]) / 2
    for place, (axes, trigger) in enumerate(zip(panels, shown, strict=False)):
        if len(names) > _AS_LINES:
            extent = lags[0] - half, lags[-1] + half, len(names), 0
            scale = {"cmap": "RdBu_r", "vmin": -_COLOR_RANGE, "vmax": _COLOR_RANGE}
            image = axes.imshow(scores[:, place], aspect="auto", extent=extent, **scale)
        for unit in range(len(names) * (len(names) <= _AS_LINES)):
            own, error, color = mean[unit, trigger], sem[unit, trigger], palette_color(unit)
            axes.fill_between(lags, own - error, own + error, color=color, alpha=0.25, linewidth=0)
            axes.plot(lags, own, color=color, linewidth=1.2)
        axes.axvline(0, color="black", linewidth=0.6)
        title = f"{wrapped(keys[trigger, 1][:60])}\n{counts[trigger]:,} {keys[trigger, 0]}"
        axes.set_title(title + "s" * int(counts[trigger] != 1), size=9)
        axes.set_xlabel("Time from onset (s)")
    for axes in panels[len(shown) :]:
        axes.set_visible(False)
    if len(names) > _AS_LINES:
        panels[0].set_ylabel("Units")
        figure.colorbar(image, ax=panels, label="Standard deviations", aspect=30, pad=0.01)
    else:
        panels[0].set_ylabel("Rate (Hz)" if kind == "spikes" else "Signal")
        labels = [wrapped(name[:60]) for name in names]
        figure.legend(panels[0].lines[:-1], labels, loc="outside right upper", frameon=False)
    figure.savefig(path, dpi=_DPI)


def _standardized(mean: np.ndarray, lags: np.ndarray) -> np.ndarray:
    """Scale (U, K, B) averages by unit, and sort units by the trigger that raises them most."""
    flat = pd.DataFrame(mean.reshape(len(mean), -1))
    scores = flat.sub(flat.mean(axis=1), axis=0).div(flat.std(axis=1), axis=0)
    scaled = scores.to_numpy().reshape(mean.shape)
    rise = (np.nan_to_num(scaled) * np.sign(lags)).sum(2)
    return scaled[np.lexsort((-rise.max(1), rise.argmax(1)))]


def draw_poses(units: pd.DataFrame, poses: pd.DataFrame, splats: Store, folder: Path) -> list[int]:
    """Draw the poses of the best predicted tuned units, and return those units' rows."""
    tuned = units[units["tuned"].fillna(False)].nlargest(_SHOWN_UNITS, "embedding_r2")
    for number, name in tuned["unit"].items():
        columns = []
        for end, row in poses.loc[poses["unit"] == name, ["end", "row"]].to_numpy():
            side, above = side_and_top(splats, row)
            step = f"step {splats.steps[row]}"
            columns.append(
                (drawing.caption(side, f"drives it {end}"), drawing.caption(above, step))
            )
        sheet = drawing.sheet(list(zip(*columns, strict=True)))
        Image.fromarray(sheet).save(folder / f"unit_{number}.jpg", quality=85)
    return tuned.index.tolist()
