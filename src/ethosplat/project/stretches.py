"""The stretches of a recording that each have one picture of the empty arena."""

import numpy as np

from ethosplat.project.plan import Recording

_STRETCH_S = 600  # that one picture serves
_HARMLESS = 0.15  # of a stretch, which may show anything without spoiling a median


def arena_stretch(recording: Recording, step: int) -> Recording:
    """Return the stretch around a step, with only the exclusions that its picture must heed.

    Brief ones are left out, so that they change no mask far from them.
    """
    steps = recording.steps
    count = max(round(len(steps) / recording.working_fps / _STRETCH_S), 1)
    length = -(-len(steps) // count)
    own = steps[(step - steps.start) // length * length :][:length]
    fixes = [f for f in recording.fixes if not f.prompt and f.start < own.stop and f.stop > own[0]]
    excluded = np.zeros(len(own), bool)
    for fix in fixes:
        excluded[max(fix.start - own.start, 0) : fix.stop - own.start] = True
    heeded = fixes if excluded.mean() > _HARMLESS else []
    return recording.model_copy(update={"start": own.start, "stop": own.stop, "fixes": heeded})
