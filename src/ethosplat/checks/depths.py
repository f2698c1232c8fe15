"""One white level for each camera of a rig, where videos hold more than 8 bits a pixel.

A dim recording uses fewer bits than a bright one, so the rig's brightest decides. Once a segmenter
has learned from the rig, the levels that it learned with stand.
"""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from safetensors import SafetensorError

from ethosplat.errors import InputError
from ethosplat.project.footage import Footage
from ethosplat.project.frames import cache_of
from ethosplat.project.paths import Project
from ethosplat.project.plan import Recording
from ethosplat.store.weights import load_info
from ethosplat.video.depth import FULL_BITS

_NEARLY_BLACK = 4  # bits short of white, which leaves 16 gray levels of 256

Checked = tuple[Recording | None, list[str]]


def settle_depths(project: Project, model: str, results: list[Checked]) -> list[Checked]:
    """Give each recording its rig's depths in place of its own, or a problem if it cannot."""
    rigs: dict[str, list[Recording]] = {}
    for recording, _ in results:
        if recording:
            rigs.setdefault(recording.rig, []).append(recording)
    taught = {rig: _taught(project.segmenter(model, rig), own) for rig, own in rigs.items()}
    depths = {rig: _deepest(own) | taught[rig] for rig, own in rigs.items()}
    settled: list[Checked] = []
    for recording, problems in results:
        if recording and not recording.archived:
            own = depths[recording.rig]
            problems = problems + _problems(project, recording, own, taught[recording.rig])
            videos = {name: _at(video, own.get(name)) for name, video in recording.videos.items()}
            masks = {name: _at(mask, mask.bits) for name, mask in recording.masks.items()}
            recording = recording.model_copy(update={"videos": videos, "masks": masks})
        settled.append((None if problems else recording, problems))
    return settled


def depths_of(recordings: Iterable[Recording]) -> dict[str, int]:
    """Return the depth at which each deep camera of some checked recordings is read."""
    return {
        name: video.bits or FULL_BITS
        for r in recordings
        for name, video in r.videos.items()
        if not r.archived
        and cache_of(r.project, "videos").index(r.project / video.files[0], video.pieces[0][1]).bits
    }


def _deepest(recordings: Iterable[Recording]) -> dict[str, int]:
    depths: dict[str, int] = {}
    for name, video in (item for recording in recordings for item in recording.videos.items()):
        if video.bits:
            depths[name] = max(depths.get(name, 0), video.bits)
    return depths


def _taught(segmenter: Path, recordings: list[Recording]) -> dict[str, int]:
    """Return the depths that a segmenter learned with. One that names none saw all 16 bits."""
    with suppress(InputError, SafetensorError, OSError, KeyError, TypeError, ValueError):
        info = load_info(segmenter)  # A damaged one is reported with the model's other parts.
        trained_on = [r for r in recordings if r.name in info["trained_on"]]
        # An archived recording no longer shows whether its pixels were deep.
        seen = _deepest(recordings if any(r.archived for r in trained_on) else trained_on)
        return dict(info.get("bits", dict.fromkeys(seen, FULL_BITS)))
    return {}


def _at(video: Footage, bits: int | None) -> Footage:
    return video.model_copy(update={"bits": bits if video.bits and bits != FULL_BITS else None})


def _problems(
    project: Project, recording: Recording, depths: Mapping[str, int], taught: Mapping[str, int]
) -> list[str]:
    problems = []
    for name, video in recording.videos.items():
        if not video.bits or -_NEARLY_BLACK < video.bits - depths[name] <= 0:
            continue
        source = "the model learned from" if name in taught else "the rig's other recordings have"
        problems.append(
            f"{name}: {project / video.files[0]} uses {video.bits} bits a pixel, but {source} "
            f"{depths[name]}, so it would look {'white' if video.bits > depths[name] else 'black'}."
            " If it was lit or saved in another way than the rest, give it a rig of its own with "
            "the same calibration." + " Otherwise set a new `model.name`." * (name in taught)
        )
    return problems
