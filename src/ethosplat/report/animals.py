"""The report's page of skins."""

import shutil
from pathlib import Path
from typing import Any

from ethosplat.project.plan import Plan
from ethosplat.project.skins import choose_skins
from ethosplat.report.skin import write_player
from ethosplat.store import paths
from ethosplat.store.files import read_json


def describe_skins(plan: Plan, folder: Path) -> list[dict[str, Any]]:
    """Put each posed recording's player and movie into the report, and return its scores."""
    described = []
    for name in choose_skins(Path(), plan):
        source = paths.animation(name)
        shutil.copytree(source.parent, folder / "skins" / name, ignore=lambda *_: ["excerpt.glb"])
        player = write_player(source.with_name("excerpt.glb").read_bytes(), name, folder)
        described.append(read_json(source) | {"name": name, "player": player})
    return described
