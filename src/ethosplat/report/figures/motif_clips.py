"""Example clips of each motif."""

from collections.abc import Sequence
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ethosplat.behavior.bouts import Bouts, find_bouts
from ethosplat.project.plan import Recording
from ethosplat.render import drawing
from ethosplat.report.figures.best_views import SIDE, aim_closely, best_cameras, close_views
from ethosplat.report.figures.crop_views import CropViews
from ethosplat.report.figures.members import Members
from ethosplat.store.schema import motif_names
from ethosplat.video.writer import MovieWriter

_EXAMPLES = 6  # of a motif
_ACROSS = 4  # views in a row, which are two of each of two examples
_FRAMES = 24  # in a clip
_FPS = 15  # frames a second, enough to read a movement
_GOLDEN = 0.618  # Steps of this share of a range cover it evenly, however many they are.


class _Example(NamedTuple):
    recording: Recording
    rows: np.ndarray


def write_motif_clips(recordings: Sequence[Recording], folder: Path) -> list[dict[str, Any]]:
    """Write a movie and a still of each motif that occurs, and return where they came from.

    The examples are the middles of bouts among the motif's longer half, from as many recordings
    as can be. They are not picked for clarity, so a muddled motif looks muddled. Recordings whose
    videos are archived only make up the number.
    """
    bouts = [
        find_bouts(own.open("behavior").read("motif"), own.open("track").read("time_s"), own.fps)
        for own in recordings
    ]
    motifs = []
    for motif in np.unique(np.concatenate([own.behavior for own in bouts])).tolist():
        name, chosen = motif_names(motif + 1)[motif], _choose(recordings, bouts, motif)
        clips = [_clip(example) for example in chosen]
        with MovieWriter(folder / f"{name}.mp4", _FPS) as movie:
            for frame in range(_FRAMES):
                # A short bout rests on its last frame, so that no other motif is shown.
                movie.write(_sheet([clip[min(frame, len(clip) - 1)] for clip in clips]))
        drawing.save(folder / f"{name}.png", _sheet([clip[len(clip) // 2] for clip in clips]))
        places = [[e.recording.name, e.recording.start + int(e.rows[0])] for e in chosen]
        motifs.append({"number": motif, "name": name, "examples": places})
    return motifs


def _choose(recordings: Sequence[Recording], bouts: list[Bouts], motif: int) -> list[_Example]:
    lengths = [np.where(own.behavior == motif, own.stop_s - own.start_s, -1) for own in bouts]
    longest = np.sort(np.concatenate([own[own >= 0] for own in lengths]))[::-1]
    least = longest[: max(-(-len(longest) // 2), _EXAMPLES)][-1]
    longer = [np.flatnonzero(own >= least) for own in lengths]
    chosen: list[_Example] = []
    for archived in (False, True):
        pool = [k for k, own in enumerate(recordings) if own.archived == archived]
        # Each motif begins elsewhere in the sheet, so that together they show more recordings.
        pool = _spaced([k for k in pool if len(longer[k])], _EXAMPLES, motif * _GOLDEN % 1)
        turns = chain(*zip_longest(*([k] * min(len(longer[k]), _EXAMPLES) for k in pool)))
        taken = [k for k in turns if k is not None][: _EXAMPLES - len(chosen)]
        for k in pool:
            own, stride = bouts[k], max(round(recordings[k].fps / _FPS), 1)
            for bout in _spaced(longer[k].tolist(), taken.count(k), 0.5):
                first, stop = own.first[bout], own.stop[bout]
                rows = np.arange(max(first, (first + stop - _FRAMES * stride) // 2), stop, stride)
                chosen.append(_Example(recordings[k], rows[:_FRAMES]))
    return chosen


def _spaced(items: list[int], count: int, phase: float) -> list[int]:
    """Take one from each of at most ``count`` equal stretches, that share of the way into it."""
    count = min(count, len(items))
    edges = [k * len(items) // count for k in range(count)] + [len(items)]
    return [items[edges[k] + int(phase * (edges[k + 1] - edges[k]))] for k in range(count)]


def _clip(example: _Example) -> list[list[np.ndarray]]:
    recording, rows = example
    footage = CropViews(recording)
    cameras = best_cameras(footage, rows)
    views = list(close_views(footage, rows, cameras))
    if recording.members:  # The thickest outline says whose motif it is.
        members, (viewmats, intrinsics) = Members(footage), aim_closely(footage, rows, cameras)
        intrinsics[..., :2, :] /= SIDE
        for k, c in np.ndindex(viewmats.shape[:2]):
            crop = viewmats[k, c], intrinsics[k, c]
            views[k][c] = members.outline(views[k][c], rows[k], cameras[c], crop)
    return [
        [
            drawing.caption(tile, f"{recording.name}, {footage.names[k]}", footage.step_label(row))
            for k, tile in zip(cameras, tiles, strict=True)
        ]
        for row, tiles in zip(rows, views, strict=True)
    ]


def _sheet(examples: list[list[np.ndarray]]) -> np.ndarray:
    tiles = [*chain(*examples)]
    return drawing.sheet([tiles[k : k + _ACROSS] for k in range(0, len(tiles), _ACROSS)])
