"""The report's page of skins."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np

from ethosplat.project.plan import Plan
from ethosplat.report.pages.skin_player import write_player
from ethosplat.store.arrays import Store
from ethosplat.store.files import read_json
from ethosplat.store.weights import load_weights


def describe_skins(plan: Plan, folder: Path) -> list[dict[str, Any]]:
    """Put each posed recording's player and movie into the report, and return its scores."""
    described = []
    for name, skin in plan.skins.items():
        source = plan.project.animation(name)
        shutil.copytree(source.parent, folder / "skins" / name, ignore=lambda *_: ["excerpt.glb"])
        glb = source.with_name("excerpt.glb").read_bytes()
        track = Store(plan.project.store(name, "track"))
        ends = load_weights(plan.project.skin(*skin))[0]["rest"][1:]
        steps = _animated_steps(glb, track)
        played = {"player": write_player(glb, ends, steps, name, folder), "played": steps}
        described.append(read_json(source) | played | {"name": name, "steps": len(track.steps)})
    return described


def _animated_steps(glb: bytes, track: Store) -> range:
    """Return the steps that a glTF file holds, which it knows only by their times."""
    from pygltflib import GLTF2  # It comes with the extra `skinning`.

    document = GLTF2.load_from_bytes(glb)
    (animation,) = document.animations
    first = int(track.steps[np.abs(track.read("time_s") - animation.extras["time_s"]).argmin()])
    return range(first, first + document.accessors[animation.samplers[0].input].count)
