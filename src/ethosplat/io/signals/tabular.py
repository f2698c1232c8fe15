"""Signals and events in CSV files, which may have millions of rows."""

import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from ethosplat.errors import InputError
from ethosplat.io.signals.activity import Activity, Spikes, Traces, by_unit, require_size
from ethosplat.io.table import HEADER_LINES, Header, Row, opening, possible_headers, rows_below
from ethosplat.rig.patterns import composed
from ethosplat.wording import suggest

_LIMIT_MB = 1000
_TIME = re.compile(
    r"(?:(?:spike |event |pulse |start |onset )?time ?(?:stamp)?s?|t|onset|start|seconds)"
    r"(?: (?P<unit>s|sec|seconds|ms|msec|milliseconds|[u\u00b5\u03bc]s|microseconds|ns))?"
)
_SECONDS = {"ms": 1e-3, "mil": 1e-3, "mic": 1e-6, "ns": 1e-9}
_SECONDS |= dict.fromkeys(("us", "\u00b5s", "\u03bcs"), 1e-6)
# Forms of titles, the surest first.
_UNIT = (
    r"(spike )?(unit|clu|cluster|neuron|cell|roi|template)s?( ?(id|name|number|index))?",
    r"id|channel( ?(id|name))?",
)
_VALUE = (r"value|signal|trace|activity|dff|df f|f|fluorescence",)
_EVENT = (
    r"events?( ?(name|type|label|code|kind))?",
    r"name|label|kind|code|(trial )?type|stim(ulus)?|condition|behaviou?r",
)
# Within each of these, a sorter may number its units afresh.
_SITE = re.compile(r"(probe|shank|tetrode|electrode|channel|session)( ?(id|name|number))?")
_TOTALS = ("total", "sum")  # as a spreadsheet names a last row
_COUNTER = re.compile(r"(frame|sample)s?( ?(number|counter|index))?|index")
_NUMBER = re.compile(r"[+-]?[0-9.,]+(e[+-]?[0-9]+)?", re.I)
_MISSING = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NAN", "None", "null", "NULL")
_REGULAR = 0.01  # of the usual interval, within which no neuron keeps all of its own
_UNEVEN = 0.3  # of the upper quartile of intervals. The lower is 0.2 of it among random spikes.
_FEW_SPIKES = 20  # that may be regular by chance


def words(title: str) -> str:
    """Spell ``Time_(ms)`` as ``time ms``."""
    return " ".join(re.findall(r"[^\W_]+", title.lower()))


def seconds_in(title: str) -> float | None:
    """Return the seconds in one unit of a column, if its title is that of a time."""
    if not (match := _TIME.fullmatch(words(title))):
        return None
    return next((s for k, s in _SECONDS.items() if (match["unit"] or "").startswith(k)), 1.0)


class _Table:
    """A file's named columns. Its header is found as that of any table is, and pandas reads it."""

    def __init__(self, path: Path, texts: Sequence[str]) -> None:
        with opening(path, _LIMIT_MB):
            with path.open(encoding="utf-8-sig") as file:
                top = list(islice(file, HEADER_LINES))
            self.path, header = path, _find_header(path, top)
            self.titles = {n: t for n, t in zip(header.names, header.titles, strict=True) if n}
            self.time = next((name for name in self.titles if seconds_in(name)), None)
            self.text = self.find(texts)
            numeric = [name for name in self.titles if name != self.text]
            rows = rows_below(str(path), top, header, numeric)
            self._marks = rows[0].decimal_marks if rows else frozenset()
            self.frame = self._read(header)

    def _read(self, header: Header) -> pd.DataFrame:
        names = [name or place for place, name in enumerate(header.names)]
        known = len(self._marks) == 1
        try:
            frame = pd.read_csv(
                self.path,
                encoding="utf-8-sig",
                sep=header.separator,
                skiprows=header.line,
                names=names,
                index_col=False,
                dtype={self.text: str} if known else str,
                decimal=min(self._marks) if known else ".",
                na_values={name: [""] if name == self.text else _MISSING for name in names},
                keep_default_na=False,
                skipinitialspace=True,
                skip_blank_lines=False,
            )
        except pd.errors.ParserError as error:
            raise InputError(f"{self.path} is no table ({str(error).strip()}). Check it.") from None
        frame.index += header.line + 1
        frame = frame[list(self.titles)].dropna(how="all")
        name = self.time or next(iter(self.titles))
        if not pd.api.types.is_numeric_dtype(frame[name]):  # The header may be repeated.
            frame = frame[frame[name].astype(str).str.strip() != self.titles[name]]
        if self.text and len(frame) and str(frame[self.text].iloc[-1]).lower() in _TOTALS:
            return frame[:-1]
        return frame

    def find(self, forms: Sequence[str]) -> str | None:
        """Name the column whose title has the earliest of some forms."""
        return next(
            (n for form in forms for n in self.titles if re.fullmatch(form, words(n))), None
        )

    def has_numbers(self, name: str) -> bool:
        """Tell a column of numbers, which may be flawed or empty, from one of remarks."""
        column = self.frame[name]
        if pd.api.types.is_numeric_dtype(column):
            return True
        return any(_NUMBER.fullmatch(str(cell).strip()) for cell in column.dropna())

    def numbers(self, name: str) -> np.ndarray:
        """Return a column, with NaN for its empty cells."""
        if pd.api.types.is_numeric_dtype(column := self.frame[name]):
            return column.to_numpy(float)
        return np.array([self._number(name, line, cell) for line, cell in column.items()], float)

    def _number(self, name: str, line: object, cell: object) -> float:
        if not isinstance(cell, str):
            return float(str(cell))
        row = Row(f"{self.path}, line {line}", {name: cell.strip()}, self._marks)
        return np.nan if row[name] in _MISSING else row.seconds(name)

    def times(self) -> np.ndarray:
        """Return each row's seconds."""
        if self.time is None:
            raise _no_time(self.path)
        times = self.numbers(self.time) * (seconds_in(self.time) or 1)
        self._require(np.isfinite(times), self.time)
        return times

    def groups(self) -> tuple[list[str], np.ndarray]:
        """Return the texts that differ in more than letter case, and each row's number."""
        assert self.text is not None
        codes, texts = pd.factorize(self.frame[self.text])
        self._require(codes >= 0, self.text)
        spellings = [composed(text.strip()) for text in texts]
        again = pd.factorize(np.array([text.casefold() for text in spellings], object))[0]
        return [spellings[k] for k in np.unique(again, return_index=True)[1]], again[codes]

    def _require(self, filled: np.ndarray, name: str) -> None:
        if not filled.all():
            line = self.frame.index[filled.argmin()]
            raise InputError(f"{self.path}, line {line}: `{name}` has no value. Fill it in.")


def read_csv_activity(path: Path, wanted: Sequence[str]) -> Activity:
    """Read spikes or traces, long or wide. Of wide traces, only the ``wanted`` columns, if any."""
    table = _Table(path, _UNIT)
    require_size(path, 1, len(table.frame))
    others = [n for n in table.titles if not (seconds_in(n) or _COUNTER.fullmatch(words(n)))]
    if table.text and table.time:
        return _from_long(table)
    if table.text:
        raise _no_time(path)
    for name in wanted:
        if name.lower() not in others:
            raise InputError(f"{path} has no column `{name}`. {suggest(name, others)}")
    others = [name.lower() for name in wanted] or list(filter(table.has_numbers, others))
    names = [composed(table.titles[name]) for name in others]
    if table.time and others:
        values = np.column_stack([table.numbers(name).astype(np.float32) for name in others])
        gaps = np.diff(times := table.times())
        if len(gaps) > _FEW_SPIKES and np.quantile(gaps, 0.25) < _UNEVEN * np.quantile(gaps, 0.75):
            raise InputError(
                f"{path} reads as traces, but its times are as uneven as spikes. If they are "
                "spikes, name the column of their units `unit`."
            )
        return Traces.of(path, names, times, values)
    if table.time:
        return _spikes(path, ["1"], [table.times()])
    columns = [own[~np.isnan(own)] for own in map(table.numbers, others)]
    if any((np.diff(own) < 0).any() for own in columns):
        raise _no_time(path)
    return _spikes(path, names, columns)


def read_csv_events(path: Path) -> dict[str, np.ndarray]:
    """Return the ascending seconds of each kind of event."""
    table = _Table(path, _EVENT)
    times = table.times()
    names, numbers = table.groups() if table.text else (["event"], np.zeros(len(times), int))
    return {name: np.sort(times[numbers == number]) for number, name in enumerate(names)}


def _from_long(table: _Table) -> Activity:
    (names, units), times, path = table.groups(), table.times(), table.path
    for site in (n for n in table.titles if n != table.text and _SITE.fullmatch(words(n))):
        if (sites := table.frame[site].groupby(units).nunique()).max() > 1:
            raise InputError(
                f"{path}: unit `{names[sites.argmax()]}` has more than one `{site}`. If those are "
                "different units, give each its own name. Otherwise remove that column."
            )
    if not (value := table.find(_VALUE)):
        return _spikes(path, names, by_unit(units, times)[1])
    instants, rows = np.unique(times, return_inverse=True)
    require_size(path, len(names), len(names) * len(instants))
    if (again := pd.Series(rows * len(names) + units).duplicated().to_numpy()).any():
        raise InputError(
            f"{path}, line {table.frame.index[again.argmax()]}: that unit already has a sample at "
            "that time. Export the times unrounded, and one recording to a file."
        )
    values = np.full((len(instants), len(names)), np.nan, np.float32)
    values[rows, units] = table.numbers(value)
    return Traces.of(path, names, instants, values)


def _spikes(path: Path, names: list[str], times: list[np.ndarray]) -> Spikes:
    spikes = Spikes.of(path, names, [""] * len(names), times)
    most = max(spikes.times, key=len)
    gaps = np.diff(most)
    shared = len(names) > 1 and all(np.array_equal(own, most) for own in spikes.times)
    if len(most) > _FEW_SPIKES and (shared or gaps.std() < _REGULAR * gaps.mean()):
        raise InputError(
            f"{path} reads as spikes, but its times are those of a sampled trace. Give it the "
            "columns `unit,time,value`, or `time` and one for each unit."
        )
    return spikes


def _find_header(path: Path, top: list[str]) -> Header:
    """Take the first line that names a time, or else the first of names above numbers."""
    headers = [h for h in possible_headers(top) if any(h.names)]
    timed = [h for h in headers if any(map(seconds_in, h.names))]
    untimed = [
        h
        for h in headers
        if not any(map(_NUMBER.fullmatch, h.names))
        and len(h.below) == len(h.names)
        and all(_NUMBER.fullmatch(cell) for cell in h.below if cell)
        and any(h.below)
    ]
    if not (found := timed or untimed):
        raise _no_time(path)
    # Below a lone name, a comma is a decimal one.
    first = (h for h in found if h.line == found[0].line)
    return max(first, key=lambda h: (len(h.names), len(h.below) == len(h.names)))


def _no_time(path: Path) -> InputError:
    return InputError(f"{path} has no column named `time`. Give it one, in seconds, and a header.")
