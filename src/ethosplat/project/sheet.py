"""``config/recordings.csv``: one row for each recording."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from pathlib import Path

from ethosplat.errors import InputError
from ethosplat.io.table import Row, read_table
from ethosplat.project.paths import RESERVED_NAMES
from ethosplat.rig.patterns import CAMERA, composed, located
from ethosplat.wording import NAME_RULE, is_name

EMPTY_SHEET = "recording,animal,rig,videos,labels,fps\n"

_REQUIRED = ("recording", "rig", "videos")
_OPTIONAL: tuple[str, ...] = ("animal", "labels", "masks", "fps", "start", "stop")
_OPTIONAL += ("timestamps", "offsets", "scored_camera", "label_filter", "keypoints", "ignore")
_OPTIONAL += ("together",)
_AS_TYPED = ("videos", "masks", "timestamps", "labels", "keypoints", "label_filter")
MAX_ROWS = 2000
MAX_FPS = 10_000
_OFFSET = r"([^=:,;]+)[=:]\s*([+-]?[0-9]{1,7})(?:[\s,;]+|$)"
_NEAR_MISSES = {
    "offset": "offsets",
    "keypoint": "keypoints",
    "keypoints": "keypoints",
    "labelsfilter": "label_filter",
    "framerate": "fps",
    "startframe": "start",
    "stopframe": "stop",
    "endframe": "stop",
}
_LIKENESS = 0.8  # of a column's name to `together`, from which it is taken for a misspelling
# How R, pandas and spreadsheets write an empty cell.
NOTHING = ("na", "n/a", "#n/a", "nan", "none", "null", "-")


@dataclass
class Entry:
    """A row of the sheet. ``problems`` holds what is wrong with this row alone."""

    name: str
    rig: str
    videos: str
    animal: str
    together: str = ""
    """Its group, as that group's earliest row spells it."""
    masks: str = ""
    timestamps: str = ""
    offsets: dict[str, int] = field(default_factory=dict)
    ignore: str = ""
    labels: Path | None = None
    label_filter: str = ""
    keypoints: str = ""
    scored_camera: str = ""
    fps: float | None = None
    start: int = 0
    stop: int | None = None
    metadata: dict[str, str] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)

    @property
    def anonymous(self) -> bool:
        """Whether the row does not say which animal it is."""
        return self.animal.lower() in ("", "?", "unknown")

    @property
    def filming(self) -> tuple[object, ...]:
        """The cells that say which frames it shows. Rows of one group mostly have the same."""
        return self.rig, self.videos, self.masks, self.start, self.stop

    def ignored(self, cameras: Collection[str]) -> list[str]:
        """Split `ignore` into names, which hold a space only if one of ``cameras`` does."""
        cell = self.ignore if self.ignore in cameras else self.ignore.strip("[]")
        parts = [cell] if cell in cameras else re.split("[,;|]", cell)
        names = (part.strip(" \"'") for part in parts)
        return sorted({n for name in names for n in ([name] if name in cameras else name.split())})


def read_sheet(path: Path) -> tuple[list[Entry], list[str]]:
    """Return the entries, and the problems of rows that have no usable name.

    A file that is no table with the required columns raises `InputError`.
    """
    entries: dict[str, Entry] = {}
    problems = []
    rows = read_table(path, _REQUIRED, numeric=("fps",))
    if len(rows) > MAX_ROWS:
        raise InputError(
            f"{path} has {len(rows):,} rows, and the limit is {MAX_ROWS:,}. Split the project, and "
            "copy the model into each part."
        )
    # As metadata, a column that was meant to trim or shift the videos would do nothing.
    for column in {column for row in rows for column in row.cells} - {*_REQUIRED, *_OPTIONAL}:
        if meant := _NEAR_MISSES.get(re.sub(r"[ _-]", "", column)):
            problems.append(f"{path} has a column `{column}`. Name it `{meant}`, or unlike that.")
    for row in rows:
        name = composed(row["recording"])
        if not is_name(name):
            problems.append(f"{row.where}: {name!r} cannot name a recording. {NAME_RULE}")
        elif name.lower() in RESERVED_NAMES:
            problems.append(f"{row.where}: results/{name} has another use. Rename the recording.")
        elif name.casefold() in entries:
            problems.append(
                f"{row.where}: an earlier row is named `{entries[name.casefold()].name}` too. "
                "Give each recording its own name, apart from letter case."
            )
        else:
            entries[name.casefold()] = _entry(row, path.parent.parent)
    spellings: dict[str, str] = {}
    for entry in entries.values():
        entry.together = spellings.setdefault(plain(entry.together), entry.together)
    problems += [
        f"{path} has a column `{column}`, which joins rows that have the same videos. Name it "
        "`together` if those animals were filmed together, and otherwise unlike that."
        for column in _meant_as_together(entries.values())
    ]
    return list(entries.values()), problems


def plain(cell: str) -> str:
    """Return a name without what does not tell two apart: letter case and spacing."""
    return " ".join(cell.split()).casefold()


def _meant_as_together(entries: Collection[Entry]) -> list[str]:
    """Find the columns that are named nearly so, and used just so. Any other is metadata."""
    filmings = Counter(
        (column, plain(cell), entry.filming)
        for entry in entries
        for column, cell in entry.metadata.items()
        if not entry.together and cell.lower() not in NOTHING
    )
    return [
        column
        for column in dict.fromkeys(filming[0] for filming, rows in filmings.items() if rows > 1)
        if "together" in column or SequenceMatcher(None, column, "together").ratio() >= _LIKENESS
    ]


def _entry(row: Row, project: Path) -> Entry:
    kept = {k: v for k, v in row.cells.items() if k not in _OPTIONAL or v.lower() not in NOTHING}
    cells = {composed(k): v if k in _AS_TYPED else composed(v) for k, v in kept.items()}
    row = replace(row, cells=cells)
    entry = Entry(
        name=row["recording"],
        rig=row["rig"],
        videos=row["videos"],
        animal=row["animal"],
        together=" ".join(row["together"].split()),
        masks=row["masks"],
        timestamps=row["timestamps"],
        ignore=row["ignore"],
        scored_camera=row["scored_camera"],
        label_filter=row["label_filter"],
        keypoints=row["keypoints"],
        labels=located(row["labels"], project) if row["labels"] else None,
        metadata={k: v for k, v in row.cells.items() if v and k not in _REQUIRED + _OPTIONAL},
    )
    for column, read in (("fps", row.number), ("start", row.count), ("stop", row.count)):
        try:
            if row[column]:
                setattr(entry, column, read(column))
        except InputError as error:
            entry.problems.append(str(error))
    findings = []
    if not entry.rig:
        findings.append("`rig` is empty. Name one of the config's rigs.")
    pairs = re.findall(_OFFSET, row["offsets"])
    entry.offsets = {camera.strip(): int(frames) for camera, frames in pairs}
    if re.sub(_OFFSET, "", row["offsets"]) or len(entry.offsets) < len(pairs):
        findings.append(
            f"`offsets` is {row['offsets']!r}. Write how many frames late each such camera began, "
            "once each, as in `cam2=3 cam5=-1`."
        )
    for column in ("videos", "masks"):
        if CAMERA not in row[column] and (row[column] or column == "videos"):
            findings.append(
                f"`{column}` is {row[column]!r}. Write a path with {CAMERA} where each camera's "
                f"name stands, such as data/day1/{CAMERA}/*.mp4. A video that shows several "
                "cameras side by side must first be cut into one for each."
            )
    if entry.fps is not None and not 0 < entry.fps <= MAX_FPS:
        findings.append(
            f"`fps` is {row['fps']}. Give frames per second, from above 0 to {MAX_FPS}."
        )
    if entry.stop is not None and entry.stop <= entry.start:
        findings.append(f"`stop` is {entry.stop}. Make it greater than `start` ({entry.start}).")
    entry.problems += [f"{row.where}: {finding}" for finding in findings]
    return entry
