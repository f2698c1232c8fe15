"""A recording's aligned signals and neural results, as pynapple's objects and as tables."""

from __future__ import annotations

from functools import cached_property
from importlib import import_module
from os import PathLike
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from ethosplat.behavior.bouts import durations, find_bouts
from ethosplat.errors import InputError
from ethosplat.io.signals.activity import Activity, Spikes, from_arrays
from ethosplat.project.neural import NEURAL_FOLDER
from ethosplat.store.arrays import Store, is_unwanted
from ethosplat.store.files import read_json
from ethosplat.store.shards import damaged
from ethosplat.video.probe import read_arrays

_TEXTS = ("unit", "label", "kind", "trigger", "end", "skipped")
_FLAGS = ("tuned", "beyond_position")


def read_signals(file: Path) -> tuple[Activity, dict[str, np.ndarray]]:
    """Read the activity and the events that the stage `align` has put on the recording's time."""
    if not (arrays := read_arrays(file)):
        raise damaged(file)
    events = {str(n): arrays[f"event_{k}"] for k, n in enumerate(arrays["event_names"])}
    return from_arrays(arrays), events


def read_result(file: Path) -> pd.DataFrame:
    """Read one of the tables, without the apostrophes that guard its text in a spreadsheet."""
    if not file.exists():
        raise InputError(f"{file} is missing. Run `ethosplat run` to make it.")
    types = dict.fromkeys(_TEXTS, "str") | dict.fromkeys(_FLAGS, "boolean")
    table = pd.read_csv(file, dtype=types, keep_default_na=False, na_values=[""])
    for name in table.columns.intersection(_TEXTS):
        table[name] = table[name].fillna("").str.replace(r"^'(?=\s*[=+\-@])", "", regex=True)
    return table


class Signals:
    """The neural signals of the folder ``results/RECORDING``.

    All times are the recording's ``time_s``, as in ``track.csv``.
    """

    def __init__(self, recording: str | PathLike[str]) -> None:
        self._recording, self._folder = Path(recording), Path(recording) / NEURAL_FOLDER
        store = self._recording / "signals.zarr"
        if not store.exists() or is_unwanted(store):
            raise InputError(
                f"{recording} has no neural results. They need `neural.enabled` in the config, and "
                "`signals` in the sheet. Then see `ethosplat check`, and run the project."
            )
        Store(store)  # One that is outdated is an error.
        self._track = Store(self._recording / "track.zarr")
        self._time_s, self._fps = self._track.read("time_s"), self._track.attributes["fps"]

    @cached_property
    def activity(self) -> Any:
        """A ``TsGroup`` of spikes, keyed by the rows of `units`, or a ``TsdFrame`` of traces."""
        nap, (own, _) = _pynapple(), self._signals
        if not isinstance(own, Spikes):
            return nap.TsdFrame(own.times, own.values, columns=own.names).restrict(self._support)
        trains = {k: nap.Ts(times, time_support=self._support) for k, times in enumerate(own.times)}
        return nap.TsGroup(trains, self._support, metadata={"unit": own.names, "label": own.labels})

    @cached_property
    def events(self) -> dict[str, Any]:
        """A ``Ts`` for each kind of event."""
        events = self._signals[1].items()
        return {name: _pynapple().Ts(times, time_support=self._support) for name, times in events}

    @cached_property
    def bouts(self) -> dict[str, Any]:
        """An ``IntervalSet`` for each behavior."""
        store = Store(self._recording / "behavior.zarr")
        bouts = find_bouts(store.read("behavior"), self._time_s, self._fps)
        return {
            name: _pynapple().IntervalSet(*(ends[bouts.behavior == number] for ends in bouts[2:4]))
            for number, name in enumerate(store.attributes["behaviors"])
        }

    def series(self, name: str) -> Any:
        """Return a variable of `ethosplat.open`, such as ``embedding``, at the valid steps."""
        from ethosplat.store.dataset import open_recording
        from ethosplat.wording import suggest

        nap, data = _pynapple(), open_recording(self._recording)
        if name not in data:
            raise InputError(f"{self._recording} has no `{name}`. {suggest(name, map(str, data))}")
        valid = self._track.read("valid")
        runs = find_bouts(valid.astype(int) - 1, self._time_s, self._fps)
        values, support = data[name].to_numpy()[valid], nap.IntervalSet(runs.start_s, runs.stop_s)
        kind = (nap.Tsd, nap.TsdFrame, nap.TsdTensor)[min(values.ndim, 3) - 1]
        return kind(self._time_s[valid], values, time_support=support)

    @cached_property
    def units(self) -> pd.DataFrame:
        """A row for each unit, with its encoding models' scores."""
        return read_result(self._folder / "units.csv")

    @cached_property
    def averages(self) -> pd.DataFrame:
        """A row for each unit, trigger and lag."""
        return read_result(self._folder / "averages.csv")

    @cached_property
    def poses(self) -> pd.DataFrame:
        """The steps whose poses drive each unit most and least."""
        return read_result(self._folder / "poses.csv")

    @cached_property
    def pulses(self) -> pd.DataFrame:
        """A row for each sync pulse that was paired, with its residual."""
        return read_result(self._folder / "pulses.csv")

    @cached_property
    def alignment(self) -> dict[str, Any]:
        """How the clocks were tied."""
        return read_json(self._folder / "alignment.json")["alignment"]

    @cached_property
    def _signals(self) -> tuple[Activity, dict[str, np.ndarray]]:
        return read_signals(self._folder / "signals.npz")

    @cached_property
    def _support(self) -> Any:
        """The part of the recording that has signals."""
        first, last = self._signals[0].span
        end = self._time_s[-1] + durations(self._time_s, self._fps)[-1]
        return _pynapple().IntervalSet(max(first, self._time_s[0]), min(last, end))


def _pynapple() -> ModuleType:
    try:
        return import_module("pynapple")
    except ImportError:
        raise InputError(
            "This needs pynapple. In ethosplat's folder, run: pip install '.[neural]'"
        ) from None
