"""From a label file of any kind to one animal's bouts."""

from collections.abc import Collection
from pathlib import Path

from ethosplat.errors import InputError
from ethosplat.io.labels.bento import bento_parts, is_bento
from ethosplat.io.labels.bouts import Bout, Labels, Part
from ethosplat.io.labels.choosing import choose, describe, example
from ethosplat.io.labels.elan import elan_parts
from ethosplat.io.labels.tables import NoTableError, table_parts
from ethosplat.io.labels.workbook import read_sheets
from ethosplat.io.table import read_text

_EXPORT = {
    ".boris": "a BORIS project. Export its events, tabular or aggregated",
    ".xls": "an old kind of workbook. Save it as .xlsx or CSV",
    ".ods": "an OpenDocument workbook. Save it as .xlsx or CSV",
}
_JWATCHER = ("FirstLineOfData=", "FirstLineOfResults=")


def read_labels(path: Path, label_filter: str = "") -> list[Bout]:
    """Return the bouts of `load_labels`, in the file's own seconds or frames."""
    return load_labels(path, label_filter).bouts


def load_labels(path: Path, label_filter: str = "", recording: str = "") -> Labels:
    """Read one animal's bouts in one video. An `InputError` has one line for each bad row."""
    return labels_and_notes(path, label_filter, recording)[0]


def labels_and_notes(
    path: Path, label_filter: str, recording: str = "", sheet: Collection[str] = ()
) -> tuple[Labels, list[str]]:
    """Return what `load_labels` does, and a line on the columns that it passed over.

    Of a list of clips, only the ``recording``'s count, and it may have none. ``sheet`` names all
    recordings, among which the list's must be.
    """
    parts, choices, notes = choose(path, read_parts(path), label_filter)
    if (
        recording
        and any(part.of_clips for part in parts)
        and "recording" not in label_filter.lower()
    ):
        parts = _own_clips(path, parts, recording, sheet)
        if not any(part.read().bouts for part in parts):
            return Labels([]), [f"{path.name} has no filled-in clip of it."]
        choices.pop("recording", None)
    if choices:
        raise InputError(
            f"{path} holds labels of more than one {describe(choices)}. Choose in the sheet's "
            f"`label_filter`, as in `{f'{label_filter} {example(choices)}'.strip()}`. Repeat a "
            "key to take several."
        )
    return join(path, parts), notes


def read_parts(path: Path) -> list[Part]:
    """Find what a file holds for each of its videos, subjects and scorers."""
    suffix = path.suffix.lower()
    if suffix in _EXPORT:
        raise InputError(f"{path} is {_EXPORT[suffix]}.")
    if suffix == ".xlsx":
        return _workbook_parts(path)
    if suffix == ".eaf":
        return elan_parts(path)
    text = read_text(path)
    if text.startswith(_JWATCHER):
        raise InputError(
            f"{path} is from JWatcher, which times keys in milliseconds of its own stopwatch and "
            "not of the video. Write its bouts as `start,stop,behavior`, in seconds since the "
            "video's first frame."
        )
    return (bento_parts if is_bento(text) else table_parts)(str(path), text)


def join(path: Path, parts: list[Part]) -> Labels:
    """Read some parts of a file, and put their bouts in order of time."""
    read = [part.read() for part in parts]
    bouts = sorted(bout for labels in read for bout in labels.bouts)
    if not bouts:
        raise InputError(f"{path} holds no bout. Add some, or empty the sheet's `labels` cell.")
    if len({labels.in_frames for labels in read}) > 1:
        raise InputError(f"{path} has sheets in frames and in seconds. Choose with `sheet=`.")
    spellings: dict[str, str] = {}
    for name in dict.fromkeys(bout.behavior for bout in bouts):
        if (first := spellings.setdefault(name.casefold(), name)) != name:
            raise InputError(f"{path} has both {first!r} and {name!r}. Use one spelling.")
    return read[0]._replace(bouts=bouts)


def _own_clips(path: Path, parts: list[Part], recording: str, sheet: Collection[str]) -> list[Part]:
    known, own = {name.casefold() for name in sheet}, []
    for part in parts:
        name = part.origin.get("recording", recording)
        if name.casefold() == recording.casefold():
            own.append(part)
        # A spreadsheet turns the name 007 into 7.
        elif known and name.casefold() not in known and part.read().bouts:
            raise InputError(
                f"{path} has clips of `{name}`, which the sheet lacks. Correct its column "
                "`recording`, or remove those rows."
            )
    return own


def _workbook_parts(path: Path) -> list[Part]:
    parts, refusals = [], []
    for name, text in read_sheets(path).items():
        try:
            found = table_parts(f"{path}, sheet {name}", text)
            parts += [part._replace(origin=part.origin | {"sheet": name}) for part in found]
        except NoTableError as error:
            refusals.append(error)
    if refusals and not parts:
        raise refusals[0]
    return parts
