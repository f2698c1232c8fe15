"""``config/behaviors.csv``: the behaviors that the viewer offers, and the key that marks each."""

from pathlib import Path

from ethosplat.errors import InputError
from ethosplat.io.labels.bouts import behavior_name
from ethosplat.io.table import Row, read_table, write_rows
from ethosplat.store.tables import as_text

_REQUIRED = ("behavior",)


def read_keys(path: Path) -> dict[str, str]:
    """Return each behavior's key in lowercase, which may be empty. The file need not exist."""
    keys: dict[str, str] = {}
    for row in _rows(path):
        name, key = behavior_name(row.where, row["behavior"]), row["key"].lower()
        if name.casefold() in map(str.casefold, keys):
            raise InputError(f"{row.where}: an earlier row is for {name!r} too. Keep one.")
        if problem := key_problem(keys, name, key):
            raise InputError(f"{row.where}: {problem}")
        keys[name] = key
    return keys


def key_problem(keys: dict[str, str], name: str, key: str) -> str:
    """Say why a behavior cannot have a key, if it cannot."""
    if key and not (len(key) == 1 and key.isalnum()):
        return f"{key!r} is no key for a behavior. Give one letter or digit."
    for other, taken in keys.items():
        if key and key == taken and other.casefold() != name.casefold():
            return f"{other!r} already has the key {key!r}. Choose another for {name!r}."
    return ""


def define(path: Path, name: str, key: str) -> None:
    """Add a behavior, or change its key."""
    rows = _rows(path)
    cells = [row.cells | ({"key": key} if _is_for(row, name) else {}) for row in rows]
    known = any(_is_for(row, name) for row in rows)
    write_rows(path, _REQUIRED, cells + [{"behavior": as_text(name), "key": key}] * (not known))


def rename(path: Path, old: str, new: str | None) -> None:
    """Rename a behavior. Its row goes if it gets no name, or that of another row."""
    rows = _rows(path)
    if not any(_is_for(row, old) for row in rows):
        return
    if new is None or any(_is_for(row, new) and not _is_for(row, old) for row in rows):
        cells = [row.cells for row in rows if not _is_for(row, old)]
    else:
        cells = [r.cells | ({"behavior": as_text(new)} if _is_for(r, old) else {}) for r in rows]
    write_rows(path, _REQUIRED, cells)


def _rows(path: Path) -> list[Row]:
    return read_table(path, _REQUIRED, ()) if path.exists() else []


def _is_for(row: Row, name: str) -> bool:
    return behavior_name(row.where, row["behavior"]).casefold() == name.casefold()
