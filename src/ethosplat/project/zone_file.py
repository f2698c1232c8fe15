"""``config/zones.csv``: a row for each circle and rectangle, and for each corner of a polygon."""

import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import get_args

from pydantic import ValidationError

from ethosplat.errors import InputError
from ethosplat.io.labels.bouts import behavior_name
from ethosplat.io.table import Row, read_table, write_rows
from ethosplat.project.paths import Project
from ethosplat.project.zones import FLOOR_NAME, WALL, Zone, conflicts, scope_problems
from ethosplat.store.tables import as_text
from ethosplat.wording import suggest

_NUMERIC = ("x", "y", "x2", "y2", "radius", "reach")
COLUMNS = ("name", "kind", "shape", *_NUMERIC, "rig", "recordings", "floor")
_REQUIRED = ("name", "kind", "shape", "x", "y")
_SHARED = ("kind", "reach", "rig", "recordings", "floor")  # by all corners of a polygon
_UNUSED = {"circle": ("x2", "y2"), "rectangle": ("radius",), "polygon": ("x2", "y2", "radius")}
_MISSPELLED = {"recording": "recordings", "rigs": "rig"}
_MOST_ROWS = 20_000  # which is ten polygons of twenty corners for each of a hundred recordings


def read_zones(path: Path) -> list[Zone]:
    """Read the file, which need not exist. Names that differ in case alone become one."""
    zones = [zone for zone, _ in _entries(path)]
    if problems := conflicts(zones):
        raise InputError(f"{path}: {problems[0]}")
    return zones


def check_zones(
    project: Project, rigs: Collection[str], recordings: Mapping[str, str]
) -> tuple[list[Zone], list[str]]:
    """Return a project's zones and their problems. ``recordings`` gives each sheet row's rig."""
    try:
        zones = read_zones(project.zones)
    except InputError as error:
        return [], [str(error)]
    problems = misdirected(project, zones, rigs, recordings) if rigs and recordings else []
    return zones, [f"{project.zones}: {problem}" for problem in problems]


def misdirected(
    project: Project, zones: Sequence[Zone], rigs: Collection[str], recordings: Mapping[str, str]
) -> list[str]:
    """Find zones for rigs or recordings that the project does not have, and never had."""
    # A recording that has left the sheet may come back, and is no slip of the pen.
    former = {
        name: zone.rig or next(iter(recordings.values()), "")
        for zone in zones
        for name in zone.recordings
        if name not in recordings and project.manifest(name).exists()
    }
    return scope_problems(zones, rigs, {**recordings, **former})


def replace_zones(path: Path, remove: Sequence[Zone], add: Sequence[Zone]) -> None:
    """Put some zones in the place of others. All other rows, and the user's own columns, stay."""
    entries = _entries(path)
    gone = [k for k, (zone, _) in enumerate(entries) if is_among(zone, remove)]
    kept = [entry for k, entry in enumerate(entries) if k not in gone]
    blocks = [[row.cells for row in rows] for _, rows in kept]
    comma = bool(entries) and entries[0][1][0].decimal_marks == {","}
    old = entries[gone[0]][1][0].cells if gone else {}
    place = gone[0] if gone else len(blocks)
    new = [_cells(zone, comma) for zone in add if not is_among(zone, [z for z, _ in kept])]
    for rows in new:
        rows[0] |= {column: cell for column, cell in old.items() if column not in COLUMNS}
    blocks[place:place] = new
    write_rows(path, _REQUIRED if path.exists() else COLUMNS, [r for rows in blocks for r in rows])


def is_among(zone: Zone, others: Sequence[Zone]) -> bool:
    """Tell whether a zone is one of some others, whatever the letter case of its name."""
    name = zone.name.casefold()
    return any(
        other.name.casefold() == name and other.model_copy(update={"name": zone.name}) == zone
        for other in others
    )


def _entries(path: Path) -> list[tuple[Zone, list[Row]]]:
    rows = read_table(path, _REQUIRED, _NUMERIC) if path.exists() else []
    if len(rows) > _MOST_ROWS:
        raise InputError(f"{path} has over {_MOST_ROWS:,} rows, the limit. Use fewer corners.")
    for column in rows[0].cells if rows else ():
        # Left unread, such a column would put an object into every recording.
        if meant := _MISSPELLED.get(column):
            raise InputError(f"{path} has a column `{column}`. Call it `{meant}`.")
    blocks: list[list[Row]] = []
    for row, below in zip_longest(rows, rows[1:]):
        if blocks and _continues(blocks[-1], row, below):
            blocks[-1].append(row)
        else:
            blocks.append([row])
    spellings: dict[str, str] = {}
    return [(_zone(block, spellings), block) for block in blocks]


def _continues(block: list[Row], row: Row, below: Row | None) -> bool:
    """Tell whether a row is a further corner: it has no `shape`, or all of the corners have."""
    first = block[0]
    if first["shape"].lower() != "polygon":
        return False
    if not row["shape"]:
        return all(row[c].casefold() in ("", first[c].casefold()) for c in ("name", *_SHARED))
    if below and not below["shape"]:  # It begins a polygon of the other form, as the viewer writes.
        return False
    alike = (row[c].casefold() == first[c].casefold() for c in ("name", "shape", *_SHARED))
    return bool(block[-1]["shape"]) and all(alike)


def _zone(rows: list[Row], spellings: dict[str, str]) -> Zone:
    row = rows[0]
    kind, shape = _choice(row, "kind"), _choice(row, "shape")
    if kind != WALL and not row["name"]:
        raise InputError(f"{row.where}: `name` is empty. Name the {kind}.")
    name = WALL if kind == WALL else behavior_name(row.where, row["name"])
    for own in rows:
        for column in _UNUSED[shape]:
            if own[column]:
                raise InputError(f"{own.where}: a {shape} has no `{column}`. Empty it.")
    if not re.fullmatch(FLOOR_NAME, row["floor"].lower()):
        raise InputError(
            f"{row.where}: `floor` is {row['floor']!r}, and must say which floor frame the "
            "coordinates are in. Copy it from under the picture on the report's Place page, or "
            "draw the zone in `ethosplat view`."
        )
    points = [(own.number("x"), own.number("y")) for own in rows]
    points += [(row.number("x2"), row.number("y2"))] if shape == "rectangle" else []
    names = re.findall(r"[^\s,;|]+", unicodedata.normalize("NFC", row["recordings"]))
    try:
        zone = Zone.model_validate(
            {"name": spellings.setdefault(name.casefold(), name), "kind": kind, "shape": shape}
            | {column: row.number(column) for column in ("radius", "reach") if row[column]}
            | {"points": points, "rig": row["rig"], "recordings": names}
            | {"floor": row["floor"].lower()}
        )
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{row.where}: check its {first['loc'][0]}. {first['msg']}.") from None
    if flaw := zone.flaw():
        raise InputError(f"{row.where}: {flaw}")
    return zone


def _choice(row: Row, column: str) -> str:
    choices = get_args(Zone.model_fields[column].annotation)
    if row[column].lower() not in choices:
        advice = suggest(row[column], choices)
        raise InputError(f"{row.where}: `{column}` is {row[column]!r}. {advice}")
    return row[column].lower()


def _cells(zone: Zone, comma: bool) -> list[dict[str, str]]:
    def written(**numbers: float | None) -> dict[str, str]:
        # Exactly three decimals would look like a group of thousands.
        texts = {
            column: re.sub(r"\.\d{3}$", r"\g<0>0", repr(number).removesuffix(".0"))
            for column, number in numbers.items()
            if number is not None
        }
        return {column: text.replace(".", ",") if comma else text for column, text in texts.items()}

    rows = [{"name": as_text(zone.name)} | written(x=x, y=y) for x, y in zone.points]
    rows[0] |= {"kind": zone.kind, "shape": zone.shape, "rig": zone.rig, "floor": zone.floor}
    rows[0] |= {"recordings": " ".join(zone.recordings)}
    rows[0] |= written(radius=zone.radius, reach=zone.reach)
    if zone.shape == "rectangle":
        return [rows[0] | {"x2": rows[1]["x"], "y2": rows[1]["y"]}]
    return rows
