"""Tables for spreadsheets, in which users' text stays text."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from ethosplat.store.files import replacing

if TYPE_CHECKING:
    import pandas as pd


def as_text(value: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    runs = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if runs else value


def guarded(table: pd.DataFrame) -> pd.DataFrame:
    """Apply `as_text` to every cell and column name."""
    words = table.select_dtypes(exclude=["number", "bool"])
    table = table.assign(**{name: words[name].map(as_text) for name in words})
    return table.rename(columns=as_text)


def write_csv(path: Path, table: pd.DataFrame) -> None:
    """Write a `guarded` table. Unknown values are empty."""
    with replacing(path) as draft:
        guarded(table).to_csv(draft, index=False, lineterminator="\n", chunksize=2000)
