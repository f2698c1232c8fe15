"""Example clips of each motif."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ethosplat.behavior.bouts import find_bouts
from ethosplat.project.plan import Recording
from ethosplat.render import drawing
from ethosplat.report.figures.crop_views import CropViews
from ethosplat.store.schema import motif_names
from ethosplat.video.writer import MovieWriter

_EXAMPLES = 6  # side by side
_FRAMES = 24  # in a clip
_FPS = 15  # frames a second, enough to read a movement


class _Example(NamedTuple):
    recording: Recording
    rows: np.ndarray


def write_motif_clips(recordings: Sequence[Recording], folder: Path) -> list[dict[str, Any]]:
    """Write a movie and a still of each motif that occurs, and return where they came from.

    The examples are the middles of evenly spaced bouts among the motif's longer half. They are
    not picked for clarity, so a muddled motif looks muddled. Recordings whose videos are
    archived only make up the number.
    """
    found = defaultdict[int, list[tuple[float, _Example]]](list)
    for recording in recordings:
        track, behavior = map(recording.open, ("track", "behavior"))
        bouts = find_bouts(behavior.read("motif"), track.read("time_s"), recording.fps)
        stride = max(round(recording.fps / _FPS), 1)
        for first, stop, start_s, stop_s, motif, _ in zip(*bouts, strict=True):
            rows = range(max(first, (first + stop - _FRAMES * stride) // 2), stop, stride)
            found[int(motif)].append(
                (stop_s - start_s, _Example(recording, np.array(rows[:_FRAMES])))
            )
    motifs = []
    for motif, own in sorted(found.items()):
        lengths = sorted(lasting for lasting, _ in own)
        least = lengths[max(min(len(own) // 2, len(own) - _EXAMPLES), 0)]
        longer = [example for lasting, example in own if lasting >= least]
        name, chosen = motif_names(motif + 1)[motif], list[_Example]()
        for archived in (False, True):
            pool = [example for example in longer if example.recording.archived == archived]
            count = min(_EXAMPLES - len(chosen), len(pool))
            chosen += [pool[(2 * k + 1) * len(pool) // (2 * count)] for k in range(count)]
        clips = [_clip(example) for example in chosen]
        with MovieWriter(folder / f"{name}.mp4", _FPS) as movie:
            for frame in range(_FRAMES):
                # A short bout rests on its last frame, so that no other motif is shown.
                movie.write(drawing.sheet([[clip[min(frame, len(clip) - 1)] for clip in clips]]))
        drawing.save(folder / f"{name}.png", drawing.sheet([[c[len(c) // 2] for c in clips]]))
        places = [[e.recording.name, e.recording.start + int(e.rows[0])] for e in chosen]
        motifs.append({"number": motif, "name": name, "examples": places})
    return motifs


def _clip(example: _Example) -> list[np.ndarray]:
    recording, rows = example
    footage = CropViews(recording)
    crops = footage.side_view(rows)
    return [
        drawing.caption(crop, recording.name, footage.step_label(row))
        for row, crop in zip(rows, crops, strict=True)
    ]
