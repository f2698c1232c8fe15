"""What every source of measures is given, and what it returns."""

from collections.abc import Callable, Mapping, Sequence

from ethosplat.project.plan import Plan

Key = tuple[str, str]
"""A measure's family, and its name within that."""

Spans = Mapping[str, Sequence[slice]]
"""By recording, rows of its stores: first all of them, and then those of each time bin."""

Values = dict[str, list[dict[Key, float]]]
"""By recording and span, each measure's value. It is NaN, or absent, where there is no case."""

Source = Callable[[Plan, Spans], Values]
