"""The Place page: each rig's floor, and where each animal and each group went on it."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import xarray as xr

from ethosplat.compare.study import groups_of
from ethosplat.measurements.place import summarize_place
from ethosplat.place.occupancy import mean_share, occupancy_map
from ethosplat.place.top_view import TopView, load_top_view, rig_view
from ethosplat.place.whereabouts import Area, Whereabouts
from ethosplat.progress import log
from ethosplat.project import groups
from ethosplat.project.plan import Plan
from ethosplat.report.figures.floor_maps import (
    Bounds,
    bounds_of,
    plot_floor,
    plot_groups,
    plot_recording,
)
from ethosplat.store.tables import write_csv

_MOST_GROUPS = 8  # A column with more, such as a cage's, gets no maps.


class _Mapped(NamedTuple):
    """What the maps of groups need of a recording."""

    seconds: xr.DataArray
    areas: dict[str, Area]
    bounds: Bounds | None


def describe_place(plan: Plan, left_out: Collection[str], folder: Path) -> dict[str, Any]:
    """Write the figures and tables under ``place/``, and return what the page says.

    The recordings that are ``left_out`` of comparisons are also left out of the groups' maps.
    """
    (folder / "place/recordings").mkdir(parents=True)
    names = defaultdict[str, list[str]](list)
    for name, recording in plan.recordings.items():
        names[recording.rig].append(name)
    rigs = [_describe_rig(plan, own, left_out, folder) for own in names.values()]
    recordings = [own for rig in rigs for own in rig["recordings"]]
    for file in ("distances", "areas"):
        rows = [{"recording": own["name"]} | row for own in recordings for row in own[file]]
        if rows:
            write_csv(folder / f"place/{file}.csv", pd.DataFrame(rows).round(4))
    problems = list(dict.fromkeys(own["problem"] for own in recordings if own["problem"]))
    for problem in problems:
        log.warning(problem)
    reaches = defaultdict[str, set[float]](set)
    for row in (row for own in recordings for row in own["areas"]):
        reaches[row["kind"]].add(row["reach_mm"])
    return {"rigs": rigs, "problems": problems, "reaches": dict(reaches), "drawn": bool(plan.zones)}


def _describe_rig(
    plan: Plan, names: Sequence[str], left_out: Collection[str], folder: Path
) -> dict[str, Any]:
    first = Whereabouts(plan.recordings[names[0]], [z for z in plan.zones if not z.recordings])
    rig, floor = first.recording.rig, first.floor
    if view := rig_view([plan.project.floor_picture(name) for name in names], floor):
        plot_floor(view, first.areas, folder / f"place/floor-{rig}.jpg")
    recordings, mapped = [], {}
    for name in names:
        animal = Whereabouts(plan.recordings[name], plan.zones)
        seconds = occupancy_map(animal.trail, first.cell_mm)
        own = load_top_view(plan.project.floor_picture(name), floor)
        plot_recording(animal, own or view, seconds, folder / f"place/recordings/{name}.jpg")
        if animal.visits:
            write_csv(folder / f"place/recordings/{name}-visits.csv", animal.visit_table())
        if name not in left_out and seconds.size:
            mapped[name] = _Mapped(seconds, animal.areas, bounds_of(animal))
        distance, areas = summarize_place(animal)
        recordings.append(
            {"name": name, "distances": [distance], "areas": areas, "visits": bool(animal.visits)}
            | {"problem": animal.displaced and animal.displacement()}
            | {"borrowed": bool(view and not own)}
        )
    maps = []
    for number, (column, members) in enumerate(_groupings(plan, mapped)):
        stem = f"place/occupancy-{rig}-{number}"
        _write_maps(members, first.cell_mm, view, folder / f"{stem}.png")
        maps.append({"column": column, "stem": stem})
    about = {"name": rig, "floor": floor, "pictured": bool(view), "maps": maps}
    return about | {"recordings": recordings, "cell_mm": first.cell_mm, "leg_mm": first.jitter_mm}


def _groupings(
    plan: Plan, mapped: Mapping[str, _Mapped]
) -> Iterator[tuple[str, dict[str, list[list[_Mapped]]]]]:
    """Yield all animals as one group, and then each column's groups, as lists of animals."""
    animals = groups.values_of(plan, "animal")
    columns = {column: groups_of(plan, column)[0] for column in groups.columns(plan)}
    for column, cells in [("", dict.fromkeys(mapped, "all")), *columns.items()]:
        members = defaultdict[str, dict[str, list[_Mapped]]](dict)
        for name in (name for name in mapped if name in cells):
            members[cells[name]].setdefault(animals[name], []).append(mapped[name])
        if 1 < len(members) <= _MOST_GROUPS or (not column and len(mapped) > 1):
            yield column, {group: list(own.values()) for group, own in members.items()}


def _write_maps(
    members: Mapping[str, list[list[_Mapped]]], cell_mm: float, view: TopView | None, file: Path
) -> None:
    maps, areas, bounds, tables = {}, {}, [], []
    for group, animals in members.items():
        title, everyone = f"{group} (n = {len(animals)})", [r for own in animals for r in own]
        maps[title] = mean_share([[r.seconds for r in own] for own in animals], cell_mm)
        # An object that stands elsewhere for some of them is not drawn.
        shared = everyone[0].areas.items()
        areas[title] = {n: a for n, a in shared if all(r.areas.get(n) == a for r in everyone)}
        bounds += [r.bounds for r in everyone if r.bounds]
        cells = maps[title].to_series().rename("time_percent").rename_axis(["y_mm", "x_mm"])
        tables.append(cells.reset_index().assign(group=group))
    plot_groups(maps, cell_mm, view, areas, bounds, file)
    table = pd.concat(tables)[["group", "x_mm", "y_mm", "time_percent"]]
    write_csv(file.with_suffix(".csv"), table)
