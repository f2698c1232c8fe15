"""Example clips of each motif."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from ethosplat.behavior.bouts import Bouts, find_bouts
from ethosplat.project.plan import Recording
from ethosplat.render import drawing
from ethosplat.report.figures.best_views import SIDE, Shot, aim_closely, best_cameras, close_views
from ethosplat.report.figures.crop_views import CropViews
from ethosplat.report.figures.members import Members
from ethosplat.side_by_side import for_each
from ethosplat.store.schema import motif_names

_EXAMPLES = 6  # of a motif
_ACROSS = 4  # views in a row, which are two of each of two examples
_FRAMES = 24  # in a clip
_FPS = 15  # frames a second, enough to read a movement
_GOLDEN = 0.618  # Steps of this share of a range cover it evenly, however many they are.
_QUALITY = 95  # of the JPEG as which views wait for their movie, in a tenth of the memory

_Clip = list[np.ndarray]
"""One camera's views of an example, each as JPEG."""


class _Example(NamedTuple):
    """Some rows of the recording with that number, and their clips once they are filmed."""

    recording: int
    rows: np.ndarray
    clips: tuple[_Clip, _Clip]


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
    motifs = np.unique(np.concatenate([own.behavior for own in bouts])).tolist()
    names = [motif_names(motif + 1)[motif] for motif in motifs]
    chosen = [_choose(recordings, bouts, motif) for motif in motifs]
    in_order = sorted(chain(*chosen), key=lambda example: example.rows[0])
    for number, recording in enumerate(recordings):
        if examples := [example for example in in_order if example.recording == number]:
            footage = CropViews(recording)
            film, cameras = partial(_film, footage), _by_camera(footage, examples)
            # The renderer, which stands in for archived videos, may not be called from two threads.
            list(map(film, cameras)) if recording.archived else for_each(film, cameras)
    for_each(lambda k: _write(folder / names[k], chosen[k]), range(len(motifs)))

    def place(example: _Example) -> list[str | int]:
        recording = recordings[example.recording]
        return [recording.name, recording.start + int(example.rows[0])]

    return [
        {"number": motif, "name": name, "examples": [*map(place, examples)]}
        for motif, name, examples in zip(motifs, names, chosen, strict=True)
    ]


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
                chosen.append(_Example(k, rows[:_FRAMES], ([], [])))
    return chosen


def _spaced(items: list[int], count: int, phase: float) -> list[int]:
    """Take one from each of at most ``count`` equal stretches, that share of the way into it."""
    count = min(count, len(items))
    edges = [k * len(items) // count for k in range(count)] + [len(items)]
    return [items[edges[k] + int(phase * (edges[k + 1] - edges[k]))] for k in range(count)]


def _by_camera(footage: CropViews, examples: list[_Example]) -> list[list[tuple[Shot, _Clip]]]:
    """List each camera's shots with the clips that they are to fill, the busiest camera first."""
    cameras: dict[int, list[tuple[Shot, _Clip]]] = {}
    for _, rows, clips in examples:
        shots = aim_closely(footage, rows, best_cameras(footage, rows))
        for shot, clip in zip(shots, clips, strict=True):
            cameras.setdefault(shot.camera, []).append((shot, clip))
    return sorted(cameras.values(), key=len, reverse=True)


def _film(footage: CropViews, wanted: list[tuple[Shot, _Clip]]) -> None:
    """Fill the clips of one camera, in one pass through its video."""
    recording, members = footage.recording, Members(footage)
    filmed = close_views(footage, [shot for shot, _ in wanted])
    for (shot, clip), views in zip(wanted, filmed, strict=True):
        title, shares = f"{recording.name}, {footage.names[shot.camera]}", shot.intrinsics.copy()
        shares[:, :2] /= SIDE
        for row, view, *crop in zip(shot.rows, views, shot.viewmats, shares, strict=True):
            # In a group, the thickest outline says whose motif it is.
            outlined = members.outline(view, row, shot.camera, (*crop,))
            tile = drawing.caption(outlined, title, footage.step_label(row))
            bgr = cv2.cvtColor(tile, cv2.COLOR_RGB2BGR)
            clip.append(cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, _QUALITY])[1])


def _write(stem: Path, examples: list[_Example]) -> None:
    """Write a motif's movie and its still."""
    clips = [clip for example in examples for clip in example.clips]
    drawing.save_movie(stem.with_suffix(".mp4"), _frames(clips), _FPS)
    drawing.save(stem.with_suffix(".png"), _sheet([_view(clip, len(clip) // 2) for clip in clips]))


def _frames(clips: list[_Clip]) -> Iterator[np.ndarray]:
    tiles: dict[int, np.ndarray] = {}
    for frame in range(_FRAMES):
        # A short bout rests on its last frame, so that no other motif is shown.
        tiles |= {k: _view(clip, frame) for k, clip in enumerate(clips) if frame < len(clip)}
        yield _sheet([*tiles.values()])


def _view(clip: _Clip, frame: int) -> np.ndarray:
    bgr = cv2.imdecode(clip[frame], cv2.IMREAD_COLOR)
    assert bgr is not None
    return cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)


def _sheet(tiles: list[np.ndarray]) -> np.ndarray:
    return drawing.sheet([tiles[k : k + _ACROSS] for k in range(0, len(tiles), _ACROSS)])
