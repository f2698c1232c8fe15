"""``to-score.csv``: the clips to score next, as a label file that waits to be filled in."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from ethosplat.behavior.suggestions import Clip
from ethosplat.project.plan import Plan
from ethosplat.project.scored import StepClock
from ethosplat.store.tables import write_csv

_NAME = "to-score.csv"


def write_clips(plan: Plan, clips: Sequence[Clip], folder: Path) -> None:
    """Write a row for each clip, with an empty `behavior`."""
    clocks = {name: StepClock(plan.recordings[name]) for name in {c.recording for c in clips}}
    rows = []
    for clip in clips:
        anchor = (clock := clocks[clip.recording]).anchor(*clip_steps(clip, clock))
        start_s, stop_s = (round(seconds, 4) for seconds in anchor.seconds)
        rows.append([*clip._replace(start_s=start_s, stop_s=stop_s), "", str(anchor)])
    write_csv(folder / _NAME, pd.DataFrame(rows, columns=[*Clip._fields, "behavior", "saved_as"]))


def clip_steps(clip: Clip, clock: StepClock) -> tuple[int, int]:
    """Return a clip's first step, and the one after its last. Its own times are rounded."""
    return clip.start_step, int(abs(clock.times[:-1] - clip.stop_s).argmin()) + 1
