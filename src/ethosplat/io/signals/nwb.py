"""The units, time series and tables of times in an NWB file."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ethosplat.errors import InputError
from ethosplat.io.signals.activity import Activity, Spikes, Traces, require_size
from ethosplat.wording import listed

_LABEL_COLUMNS = ("quality", "KSLabel", "label")
_TIME_COLUMNS = ("timestamp", "start_time")
_NEURAL_TYPES = ("RoiResponseSeries", "Photometry", "MicroscopyResponseSeries")
_EVEN = 0.1  # of the usual interval, within which most of a sampled line's lie
_BETWEEN = 0.1  # of its samples, at most, lie in the middle half of its range
_LISTED = 20  # choices, in a message


def read_nwb_activity(path: Path, part: str) -> Activity:
    """Read the named table of units or time series, or else the file's obvious one."""
    with _contents(path) as contents:
        tables = {n: own for n, own in contents.items() if "spike_times" in _columns(own)}
        series = {n: own for n, own in contents.items() if _is_series(own)}
        neural = {n: s for n, s in series.items() if any(t in s.data_type for t in _NEURAL_TYPES)}
        name = _choose(path, part, tables | series, tables or neural or series)
        return _units(path, tables[name]) if name in tables else _traces(path, series[name])


def read_nwb_times(path: Path, part: str) -> dict[str, np.ndarray]:
    """Read the seconds of the named table's rows or series' pulses, or else of all tables."""
    with _contents(path) as contents:
        tables = {n: own for n, own in contents.items() if {*_TIME_COLUMNS} & {*_columns(own)}}
        series = {n: own for n, own in contents.items() if _is_series(own)}
        names = [name for name in tables if not (part or name.endswith("invalid_times"))]
        found = {}
        for name in names or [_choose(path, part, tables | series, {})]:
            own = contents[name]
            column = next((column for column in _TIME_COLUMNS if column in _columns(own)), None)
            times = np.asarray(own[column].data[:], float) if column else _onsets(path, own)
            found[name if own.name in found else own.name] = np.sort(times[np.isfinite(times)])
        return found


@contextmanager
def _contents(path: Path) -> Iterator[dict[str, Any]]:
    """Yield all that a file holds, by its path within that."""
    from hdmf.build import ConstructError
    from pynwb import NWBHDF5IO

    try:
        with warnings.catch_warnings(action="ignore"), NWBHDF5IO(path, "r") as file:
            objects, builder = file.read().objects.values(), file.manager.get_builder
            found = {builder(own).path.removeprefix("root/"): own for own in objects}
            yield dict(sorted(found.items()))
    except (OSError, ValueError, TypeError, KeyError, ConstructError) as error:
        raise InputError(
            f"{path} cannot be read as NWB ({str(error)[:200]}). Copy or save it again."
        ) from None


def _columns(container: Any) -> tuple[str, ...]:
    return tuple(getattr(container, "colnames", None) or ())


def _is_series(container: Any) -> bool:
    from pynwb import TimeSeries

    data = container.data if isinstance(container, TimeSeries) else None
    return data is not None and len(data.shape) <= 2 and data.dtype.kind in "biuf"


def _choose(path: Path, part: str, every: Mapping[str, Any], obvious: Mapping[str, Any]) -> str:
    named = [name for name in every if f"/{part}/".lower() in f"/{name}/".lower()]
    found = ([part] if part in every else named) if part else list(obvious)
    if len(found) == 1:
        return found[0]
    if not every:
        raise InputError(
            f"{path} holds no units, time series or events. Check that it is the file."
        )
    choices = found or list(every)
    finding = f"holds nothing named `{part}`" if part and not found else "leaves a choice"
    raise InputError(
        f"{path} {finding}. Name one of {listed(choices[:_LISTED])} in the sheet, as in "
        f"`{path.name}#{choices[0]}`."
    )


def _units(path: Path, table: Any) -> Spikes:
    index, columns = table["spike_times"], _columns(table)
    require_size(path, len(table), len(index.target.data))
    label = next((column for column in _LABEL_COLUMNS if column in columns), None)
    labels = [str(v).lower() for v in table[label].data[:]] if label else [""] * len(table)
    names = list(map(str, (table["unit_name"] if "unit_name" in columns else table.id).data[:]))
    spikes = Spikes.of(path, names, labels, _ragged(index))
    if "obs_intervals" not in columns:
        return spikes
    stated = zip(_ragged(table["obs_intervals"]), spikes.observed, strict=True)
    return replace(spikes, observed=[_union(own) if len(own) else usual for own, usual in stated])


def _ragged(index: Any) -> list[np.ndarray]:
    return np.split(np.asarray(index.target.data[:], float), np.array(index.data[:-1], np.int64))


def _union(stretches: np.ndarray) -> np.ndarray:
    starts, stops = stretches[np.argsort(stretches[:, 0])].T
    stops = np.maximum.accumulate(stops)
    apart = starts[1:] > stops[:-1]
    return np.column_stack([starts[np.append(True, apart)], stops[np.append(apart, True)]])


def _traces(path: Path, series: Any) -> Traces:
    length, count = (*series.data.shape, 1)[:2]
    require_size(path, count, length * count)
    names = [series.name] if count == 1 else list(map(str, range(count)))
    if (rois := getattr(series, "rois", None)) is not None and len(rois.data) == count:
        names = list(map(str, np.asarray(rois.table.id.data[:])[rois.data[:]]))
    values = np.reshape(series.get_data_in_units(), (length, count))
    return Traces.of(path, names, np.asarray(series.get_timestamps()[:], float), values)


def _onsets(path: Path, series: Any) -> np.ndarray:
    """Return when a sampled line rises, or else the times of a series' entries."""
    require_size(path, 1, series.data.size)
    times, levels = np.asarray(series.get_timestamps()[:], float), np.ravel(series.data[:])
    if len(levels) != len(times):
        raise InputError(f"{path}: `{series.name}` is no single line of pulses. Name another.")
    known = np.isfinite(levels)
    if not known.any() or levels[known].min() == levels[known].max():
        return times[known]
    times, levels = times[known], levels[known]
    low, high, gaps = float(levels.min()), float(levels.max()), np.diff(times)
    switched = low <= 0 and np.isin(levels, (low, high)).all()
    # A line that is stored with timestamps has even ones, and stays near either of two levels.
    between = np.abs(levels - (low + high) / 2) < (high - low) / 4
    even = np.subtract(*np.quantile(gaps, [0.9, 0.1])) < _EVEN * np.median(gaps)
    sampled = bool(series.rate or (even and between.mean() < _BETWEEN and not switched))
    if not (switched or sampled):
        return times
    on = levels > (low + high) / 2
    return times[on & ~np.append(sampled, on[:-1])]
