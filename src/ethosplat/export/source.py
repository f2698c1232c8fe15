"""The finished recordings that exports read."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from ethosplat.errors import InputError
from ethosplat.project.naming import as_known, how_to_name, is_named, needing_clicks
from ethosplat.project.paths import Project
from ethosplat.project.plan import Annotations, Plan, Recording, problem_lines
from ethosplat.store.arrays import Store, is_finished
from ethosplat.wording import is_name, listed, suggest

FRAMES = {
    "world": "The calibration's origin and axes.",
    "floor": "The origin lies on the floor, and z is up. x is the calibration's x laid flat, or "
    "its y if x is nearly vertical.",
    "body": "The origin is the body's center, x is its heading along the floor, and z is up.",
}
UNNAMED = "No click says which animal of its group this is, so its name is arbitrary."
_STORES = ("track", "splats", "body", "embedding", "behavior")


@dataclass(frozen=True)
class Source:
    """A recording in a project. It holds no data, so a whole cohort of them is small."""

    recording: Recording
    annotations: Annotations
    """What the sheet says, as far as that is known to be of this animal."""
    session: str
    """What names its filming, and a file: its group's `together`, or else its own name."""
    finished: Mapping[str, Source] = field(compare=False, repr=False)
    """All of its project's recordings that can be exported."""

    @property
    def name(self) -> str:
        """Its name in the sheet."""
        return self.recording.name

    @property
    def named(self) -> bool:
        """Whether it was alone, or clicks say which animal of its group it is."""
        return is_named(self.recording)

    @property
    def group(self) -> dict[str, Source]:
        """The finished recordings of all the animals in its videos, itself among them."""
        own = {name: self.finished[name] for name in self.recording.filmed if name in self.finished}
        return own | {self.name: self}

    def has(self, store: str) -> bool:
        """Tell whether one of its stores is finished."""
        return is_finished(self.recording.store(store))

    def open(self, name: str) -> Store:
        """Open one of its stores, whose rows are the recording's steps."""
        store = self.recording.open(name)
        if not np.array_equal(store.steps, self.recording.steps):
            raise InputError(f"{store.path} has other steps than the sheet. Run `ethosplat run`.")
        return store

    def warn(self, note: str) -> None:
        """Show the user something that they should know of this recording's export."""
        print(f"{self.name}: {note}", file=sys.stderr)


def choose(project: Project, names: Sequence[str]) -> tuple[list[Source], list[str]]:
    """Return the named recordings, or else all finished ones, and notes on what is left out."""
    results, plan = project.results, Plan.of_last_run(project.root)
    known = [*plan.recordings, *plan.excluded]
    sources, left_out = [], dict[str, list[str]]()
    finished = _finished(plan)
    for name in dict.fromkeys(names or known):
        if name not in known:
            raise InputError(f"{results} holds no recording `{name}`. {suggest(name, known)}")
        if name in plan.excluded:
            left_out[name] = plan.excluded[name]
        elif name in finished:
            sources.append(finished[name])
        else:
            left_out[name] = [f"{results / name} is unfinished. Run `ethosplat run`."]
    if left_out and (names or not sources):
        raise InputError("\n".join(problem_lines(left_out)))
    notes = [f"Left out as unfinished or excluded: {listed(left_out)}."] * bool(left_out)
    if waiting := [
        s.name for s in sources if plan.has_keypoints(s.name) and not s.has("keypoints")
    ]:
        notes.append(f"Left out as unfinished: the keypoints of {listed(waiting)}.")
    return sources, notes + _naming_notes(plan, sources)


def _finished(plan: Plan) -> dict[str, Source]:
    project, annotations = plan.project, as_known(plan).annotations
    # An earlier release's heights and volumes are the hull's, and never go out beside the splats'.
    measured = any(project.store(name, "body").exists() for name in plan.recordings)
    finished = dict[str, Source]()
    for name, recording in plan.recordings.items():
        source = Source(recording, annotations[name], _session(plan, recording), finished)
        if all(map(source.has, _STORES)) and project.store(name, "body").exists() == measured:
            finished[name] = source
    return finished


def _session(plan: Plan, recording: Recording) -> str:
    """Return its `together` if that can name a file, and no other recording's. Else a member's."""
    if is_name(recording.together):
        others = {*plan.recordings, *plan.excluded} - {*recording.members}
        if recording.together.casefold() not in map(str.casefold, others):
            return recording.together
    return recording.first_member


def _naming_notes(plan: Plan, sources: Sequence[Source]) -> list[str]:
    """Say once for each group which members no click has named, and what they lack for it."""
    notes, needing = [], needing_clicks(plan)
    for group in {source.session: source.group for source in sources}.values():
        if unnamed := [name for name, source in group.items() if not source.named]:
            lacking = "any scored bouts"
            if why := needing.get(unnamed[0]):
                lacking = f"their animals' names, the cells that differ and {lacking}, since {why}"
            notes.append(
                f"Marked as not named: {listed(unnamed)}. Left out for them: {lacking}. "
                f"{how_to_name(group[unnamed[0]].recording)}"
            )
    return notes


def for_each(sources: Iterable[Source], work: Callable[[Source], None]) -> None:
    """Work on every recording, and only then raise the problems of those that failed."""
    problems = {}
    for source in sources:
        try:
            work(source)
        except InputError as error:
            problems[source.name] = [str(error)]
    if problems:
        raise InputError("\n".join(problem_lines(problems)))


def world_to(frame: str, track: Store) -> np.ndarray:
    """Return each step's (T, 4, 4) map from the world to one of `FRAMES`."""
    matrices = np.tile(np.eye(4), (len(track.steps), 1, 1))
    if frame == "floor":
        matrices[:] = track.attributes["world_to_floor"]
    elif frame == "body":
        valid = track.read("valid")
        matrices[valid] = np.linalg.inv(track.read("body_to_world")[valid].astype(float))
        matrices[~valid] = np.nan
    return matrices
