"""What the pages say of the animals that were filmed together."""

import csv
import io
import shlex
import shutil
from pathlib import Path
from typing import Any

import numpy as np

from ethosplat.compare.study import groups_of
from ethosplat.identity.resolve import SURE
from ethosplat.measurements.social import SOCIAL, WHOLE_GROUP
from ethosplat.measurements.table import Measurements
from ethosplat.project import groups, naming
from ethosplat.project.fixes import EMPTY_FIXES
from ethosplat.project.plan import Plan, Recording
from ethosplat.report.figures.colors import GROUP_COLORS
from ethosplat.report.figures.members import MEMBER_COLORS
from ethosplat.report.figures.touch import plot_touch
from ethosplat.store.files import read_json

_CAUSES = {
    "contact": "the animals were in contact",
    "lost": "an animal was lost",
    "pause": "the video pauses",
    "click": "the next click contradicts the ones before it",
}


def describe_together(plan: Plan, measured: Measurements, folder: Path) -> dict[str, Any]:
    """Write the cohort's maps of touch, and return what the pages say, if there are groups."""
    firsts = [own for own in plan.recordings.values() if own.members[:1] == [own.name]]
    if not firsts:
        return {}
    (folder / "together").mkdir()
    unnamed, needing = naming.unnamed(plan), naming.needing_clicks(plan)
    described = list[dict[str, Any]]()
    for first in firsts:
        members: list[dict[str, Any]] = [
            _describe_member(plan, measured, plan.recordings[name], folder)
            | {"named": name not in unnamed, "color": color}
            for name, color in zip(first.members, MEMBER_COLORS, strict=False)
        ]
        waiting = [own for own in members if not own["named"]]
        described.append(
            _describe_group(first, folder)
            | {
                "members": members,
                "unnamed": [own["name"] for own in waiting],
                "why": next((needing[name] for name in first.members if name in needing), ""),
                "unused": list(dict.fromkeys(kind for own in waiting for kind in own["files"])),
            }
        )
    return {
        "groups": described,
        "group_of": {own["name"]: group for group in described for own in group["members"]},
        "touch": _touch_maps(plan, measured, folder),
        "header": EMPTY_FIXES.strip(),
        "sure": SURE,
        "unnamed": naming.UNNAMED,
        "contact_mm": [own.open("social").attributes["contact_mm"] for own in firsts],
    }


def _describe_member(
    plan: Plan, measured: Measurements, recording: Recording, folder: Path
) -> dict[str, Any]:
    name, notes = recording.name, plan.annotations[recording.name]
    shutil.copyfile(plan.project.folder(name) / "touch.png", folder / f"together/{name}-touch.png")
    values = measured.whole.reindex([name]).loc[name].dropna()
    files = {"labels": notes.labeled, "keypoint files": notes.keypoints}
    files["neural signals"] = name in plan.signals or name in plan.unusable_signals
    return {
        "name": name,
        "animal": "" if notes.anonymous else notes.animal,
        "metadata": notes.metadata,
        "clicks": len(recording.clicks),
        "files": [kind for kind, given in files.items() if given],
        "own": {key[1]: value for key, value in values.items() if key[0] == SOCIAL},
        "shared": {key[1]: value for key, value in values.items() if key[0] == WHOLE_GROUP},
    }


def _describe_group(first: Recording, folder: Path) -> dict[str, Any]:
    files, identities = f"recordings/{first.name}/together", first.open("identities")
    pictures, time_s = read_json(folder / files / "index.json"), first.open("track").read("time_s")
    time_s = np.append(time_s, time_s[-1] + 1 / first.fps)
    for doubt in pictures["doubts"]:
        doubt["start_s"], doubt["stop_s"] = (
            time_s[doubt[k] - first.start] for k in ("start", "stop")
        )
        doubt["cause"] = _CAUSES.get(doubt["cause"], doubt["cause"])
    for lineup in (pictures["naming"], *(doubt["lineup"] for doubt in pictures["doubts"])):
        for animal in lineup["animals"] if lineup else ():
            animal["fixes"] = [_fix(name, lineup, animal["click"]) for name in first.members]
    return pictures | {
        "name": first.together,
        "first": first.name,
        "page": f"together/{first.name}.html",
        "files": files,
        "archived": first.archived,
        "steps": len(first.steps),
        "doubt_count": len(identities.attributes["doubts"]),
        "doubtful_share": (identities.read("member_confidence") < SURE).any(1).mean(),
        "told_apart": identities.attributes["told_apart"],
    }


def _fix(name: str, lineup: dict[str, Any], pixel: list[int]) -> dict[str, str]:
    """Return the ``row`` of ``fixes.csv`` that gives an animal a name, and its ``command``."""
    camera, step, (x, y), row = lineup["camera"], lineup["step"], pixel, io.StringIO()
    csv.writer(row).writerow([name, camera, step, "", "click", x, y, "", ""])
    words = ["ethosplat", "fix", name, "--step", str(step), "--camera", camera]
    command = shlex.join([*words, "--click", f"{x},{y}", "--add"])
    return {"row": row.getvalue().strip(), "command": command}


def _touch_maps(plan: Plan, measured: Measurements, folder: Path) -> list[dict[str, str]]:
    """Draw where the members are touched, by each column that makes a few groups of them."""
    members = [
        n for n, own in plan.recordings.items() if own.members and n not in measured.left_out
    ]
    maps = []
    for number, column in enumerate(groups.columns(plan), 1):
        cells = groups_of(plan, column)[0]
        levels = groups.members_of({name: cells[name] for name in members if name in cells})
        if 2 <= len(levels) <= len(GROUP_COLORS):
            file = f"together/by-column/{number}.png"
            (folder / file).parent.mkdir(exist_ok=True)
            panels = {
                f"{cells[own[0]]} (n = {len(own)})": [plan.recordings[name] for name in own]
                for own in levels
            }
            plot_touch(panels, folder / file)
            maps.append({"column": column, "file": file})
    return maps
