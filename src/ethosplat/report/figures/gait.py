"""A recording's footfalls, its strides against speed, and the spectrum of its tremor."""

from pathlib import Path

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ethosplat.kinematics.strides import PAWS
from ethosplat.kinematics.tremor import BANDS_HZ, Spectra
from ethosplat.report.figures.plots import INK, STYLE
from ethosplat.store.files import replacing

_SHOWN_STRIDES = 8  # of usual length, that the footfall diagram spans
_MOST_DOTS = 2000  # so that a long recording draws as fast as a short one
_LOWEST_HZ = 2  # under which the spectrum shows only slow changes of posture
_SWING = "#d5dbe1"


@mpl.rc_context(STYLE)
def plot_gait(strides: pd.DataFrame, spectra: Spectra, path: Path) -> None:
    """Draw a table of `find_strides` and some spectra. A panel says so if it has nothing."""
    figure = Figure(figsize=(12, 3))
    footfalls, lengths, spectrum = figure.subplots(1, 3, width_ratios=[2, 1, 1.2])
    if len(strides):
        plot_footfalls(footfalls, strides)
        hind = strides[strides["paw"].isin(PAWS[2:])]
        some = hind.iloc[:: len(hind) // _MOST_DOTS + 1]
        lengths.plot(some["speed_mm_s"], some["length_mm"], ".", color=INK, ms=3, alpha=0.5)
        lengths.set(xlabel="speed (mm/s)", ylabel="stride length (mm)", xlim=0, ylim=0)
        lengths.set_title(f"Strides of the hind paws: {len(hind):,}")
    else:
        _say(footfalls, "No stride was found.")
        lengths.set_axis_off()
    if len(spectra.rows):
        _plot_spectrum(spectrum, spectra)
    elif spectra.bands:
        _say(spectrum, "The animal was never seen\nin one place for a second.")
    else:
        _say(spectrum, "The frame rate is too low\nto show a tremor.")
    with replacing(path) as draft:
        figure.savefig(draft, format="png")


def plot_footfalls(axes: Axes, strides: pd.DataFrame) -> None:
    """Draw each paw's stances and swings, over the stretch of time that has the most strides."""
    starts, span = strides["start_s"].to_numpy(), _SHOWN_STRIDES * strides["duration_s"].median()
    first = starts[(np.searchsorted(starts, starts + span) - np.arange(len(starts))).argmax()]
    shown = strides[(strides["stop_s"] > first) & (starts < first + span)]
    lanes = shown["paw"].map(PAWS.index)
    for end, color in (("stop_s", _SWING), ("lift_off_s", INK)):
        axes.barh(lanes, shown[end] - shown["start_s"], 0.7, shown["start_s"], color=color)
    axes.set_yticks(range(len(PAWS)), [" ".join(paw.split("_")[::-1]) for paw in PAWS])
    axes.set(xlim=(first, first + span), ylim=(len(PAWS) - 0.5, -0.5), xlabel="time (s)")
    axes.ticklabel_format(axis="x", useOffset=False)
    axes.set_title("Footfalls: stance is dark, and swing is light")


def _plot_spectrum(axes: Axes, spectra: Spectra) -> None:
    density, shown = spectra.density.mean(axis=0), spectra.hz >= _LOWEST_HZ
    axes.plot(spectra.hz[shown], density[shown], ".-", color=INK)
    axes.axhline(float(spectra.noise(density)), color="gray", linestyle="--", label="noise")
    if density[shown].all():
        axes.set_yscale("log")
        axes.yaxis.set(major_formatter="{x:g}", minor_formatter="")
    axes.set_xticks(np.unique(spectra.bands))
    axes.set(xlabel="frequency (Hz)", ylabel="power (mm²/Hz)", title="Motion while in one place")
    axes.set_xlim(_LOWEST_HZ, min(spectra.nyquist_hz, BANDS_HZ[-1][1]))
    axes.legend(frameon=False)


def _say(axes: Axes, text: str) -> None:
    axes.text(0.5, 0.5, text, ha="center", va="center", color="gray")
    axes.set_axis_off()
