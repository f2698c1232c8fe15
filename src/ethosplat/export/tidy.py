"""Tidy tables over a cohort, written a block of one recording at a time."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack

import numpy as np
import pandas as pd

from ethosplat.export.clock import read_clock
from ethosplat.export.destination import Destination
from ethosplat.export.ethogram import all_bouts, step_behaviors
from ethosplat.export.social import BY_PARTNER
from ethosplat.export.source import Source
from ethosplat.project.acquisition import Clock
from ethosplat.store.tables import as_text, guarded
from ethosplat.wording import distinct

_WHEN = ["step", "time_s", "clock_s"]
_WORLD = ["x_mm", "y_mm", "z_mm"]
_FLOOR = [f"floor_{name}" for name in _WORLD]
_MOTION = ["heading_deg", "speed_mm_s"]
_BODY = ["height_mm", "volume_mm3"]
_MEASURES = _MOTION + _BODY
_STEPS = [*_WHEN, "valid", "reason", *_WORLD, *_FLOOR, *_MEASURES]
_STEPS += ["behavior", "confidence", "motif"]
_BOUTS = ["kind", "behavior", "start_s", "stop_s", "duration_s", "start_clock_s", "stop_clock_s"]
_BOUTS += ["confidence"]
_KEYPOINTS = [*_WHEN, "keypoint", *_WORLD, "confidence"]
_SOCIAL = [*_WHEN, "partner", *BY_PARTNER]
_BLOCK = 5000  # steps


def export_tables(sources: Sequence[Source], destination: Destination) -> None:
    """Write ``steps``, ``bouts`` and, if any recording has them, ``keypoints`` and ``social``."""
    width = max(s.open("embedding").read("embedding", slice(0, 1)).shape[1] for s in sources)
    columns = {"steps": _STEPS + _components(width), "bouts": _BOUTS, "keypoints": _KEYPOINTS}
    coded = next((source for source in sources if source.has("morphology")), None)
    columns["steps"] += list(_codes(coded, slice(0, 1))) if coded else []
    keys = list(dict.fromkeys(key for source in sources for key in source.annotations.metadata))
    if grouped := any(source.recording.members for source in sources):
        columns["steps"] += ["identity_confidence"]
        columns |= {"bouts": [*_BOUTS, "partner"], "social": _SOCIAL}
    ours = [*_facts(sources[0], {}, grouped), *(name for own in columns.values() for name in own)]
    renamed = dict(zip(keys, distinct(keys, ours, "sheet_"), strict=True))
    if not any(source.has("keypoints") for source in sources):
        del columns["keypoints"]
    files = destination.claim(list(columns))
    with ExitStack() as stack:
        drafts = {name: stack.enter_context(destination.writing(files[name])) for name in files}
        for source in sources:
            facts, clock = _facts(source, renamed, grouped), read_clock(source)
            for name, draft in drafts.items():
                for block in _TABLES[name](source, clock):
                    block = guarded(block.reset_index(drop=True).reindex(columns=columns[name]))
                    pd.concat([pd.DataFrame(facts, block.index), block], axis=1).to_csv(
                        draft, mode="a", header=not draft.exists(), index=False, lineterminator="\n"
                    )
    for name in _TABLES.keys() - files.keys():
        destination.remove_stale(name)
    for file in files.values():
        print(f"Wrote {file}.")


def _facts(source: Source, renamed: Mapping[str, str], grouped: bool) -> dict[str, str]:
    """Return the cells that all of a recording's rows begin with. A dose of -5 stays a number."""
    notes = source.annotations
    facts = {"recording": source.name, "animal": notes.animal, "rig": source.recording.rig_label}
    if grouped:
        facts |= {"together": source.recording.together, "named": str(source.named)}
    facts |= {new: notes.metadata.get(key, "") for key, new in renamed.items()}
    return {
        as_text(name): cell if re.fullmatch(r"[+-][0-9]*\.?[0-9]+", cell) else as_text(cell)
        for name, cell in facts.items()
    }


def _steps(source: Source, clock: Clock) -> Iterator[pd.DataFrame]:
    track, body, embedding = map(source.open, ("track", "body", "embedding"))
    behaviors = step_behaviors(source)[0]
    for rows in _blocks(source):
        table = _when(source, clock, rows)
        table["valid"] = track.read("valid", rows)
        reasons = track.attributes["reasons"]
        table["reason"] = pd.Categorical.from_codes(track.read("reason", rows), reasons)
        measures = [track.read(name, rows) for name in ("center", "floor_position", *_MOTION)]
        measures += [body.read(name, rows) for name in _BODY]
        table[_WORLD + _FLOOR + _MEASURES] = np.column_stack(measures).astype(float).round(3)
        if source.recording.members:
            table["identity_confidence"] = track.read("identity_confidence", rows)
        poses = embedding.read("embedding", rows)
        parts = [
            behaviors[rows].reset_index(drop=True).round({"confidence": 3}),
            pd.DataFrame(poses, columns=_components(poses.shape[1])),
        ]
        parts += [_codes(source, rows)] if source.has("morphology") else []
        yield pd.concat([table, *parts], axis=1)


def _codes(source: Source, rows: slice) -> pd.DataFrame:
    store, columns = source.open("morphology"), {}
    for name in store.names:
        values = store.read(name, rows)
        if values.ndim == 1:
            columns[name] = values
        else:
            columns |= {f"{name}_{k}": column for k, column in enumerate(values.T)}
    return pd.DataFrame(columns)


def _bouts(source: Source, clock: Clock) -> Iterator[pd.DataFrame]:
    bouts = all_bouts(source, clock)
    bouts["duration_s"] = bouts["stop_s"] - bouts["start_s"]
    yield bouts.round({name: 6 if name.endswith("_s") else 3 for name in bouts})


def _keypoints(source: Source, clock: Clock) -> Iterator[pd.DataFrame]:
    if not source.has("keypoints"):
        return
    store = source.open("keypoints")
    names = store.attributes["keypoint_names"]
    for rows in _blocks(source):
        when = _when(source, clock, rows)
        table = when.loc[when.index.repeat(len(names))]
        codes = np.tile(np.arange(len(names)), len(when))
        table = table.assign(keypoint=pd.Categorical.from_codes(codes, names))
        values = np.dstack(
            [store.read(name, rows) for name in ("keypoints", "keypoint_confidence")]
        )
        table[[*_WORLD, "confidence"]] = values.reshape(-1, 4).astype(float).round(3)
        yield table


def _social(source: Source, clock: Clock) -> Iterator[pd.DataFrame]:
    if not source.has("social"):
        return
    store = source.open("social")
    partners = store.attributes["partners"]
    for rows in _blocks(source):
        when = _when(source, clock, rows)
        values = {
            name: store.read(name, rows).ravel().astype(float).round(3) for name in BY_PARTNER
        }
        table = when.loc[when.index.repeat(len(partners))]
        yield table.assign(partner=partners * len(when), **values)


_TABLES = {"steps": _steps, "bouts": _bouts, "keypoints": _keypoints, "social": _social}


def _blocks(source: Source) -> list[slice]:
    return [slice(row, row + _BLOCK) for row in range(0, len(source.recording.steps), _BLOCK)]


def _when(source: Source, clock: Clock, rows: slice) -> pd.DataFrame:
    values = source.recording.steps[rows], clock.time_s[rows], clock.clock_s[rows]
    return pd.DataFrame(dict(zip(_WHEN, values, strict=True))).round(6)


def _components(count: int) -> list[str]:
    return [f"embedding_{k}" for k in range(count)]
