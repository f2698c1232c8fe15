"""The finished recordings that exports read."""

import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ethosplat.errors import InputError
from ethosplat.project.paths import Project
from ethosplat.project.plan import Annotations, Plan, Recording, problem_lines
from ethosplat.store.arrays import Store, is_finished
from ethosplat.wording import listed, suggest

FRAMES = {
    "world": "The calibration's origin and axes.",
    "floor": "The origin lies on the floor, and z is up. x is the calibration's x laid flat, or "
    "its y if x is nearly vertical.",
    "body": "The origin is the body's center, x is its heading along the floor, and z is up.",
}
_STORES = ("track", "splats", "body", "embedding", "behavior")


@dataclass(frozen=True)
class Source:
    """A recording in a project. It holds no data, so a whole cohort of them is small."""

    recording: Recording
    annotations: Annotations

    @property
    def name(self) -> str:
        """Its name in the sheet."""
        return self.recording.name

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
    # An earlier release's heights and volumes are the hull's, and never go out beside the splats'.
    measured = any(project.store(name, "body").exists() for name in plan.recordings)
    for name in dict.fromkeys(names or known):
        if name not in known:
            raise InputError(f"{results} holds no recording `{name}`. {suggest(name, known)}")
        if name in plan.excluded:
            left_out[name] = plan.excluded[name]
            continue
        source = Source(plan.recordings[name], plan.annotations[name])
        if all(map(source.has, _STORES)) and project.store(name, "body").exists() == measured:
            sources.append(source)
        else:
            left_out[name] = [f"{results / name} is unfinished. Run `ethosplat run`."]
    if left_out and (names or not sources):
        raise InputError("\n".join(problem_lines(left_out)))
    notes = [f"Left out as unfinished or excluded: {listed(left_out)}."] * bool(left_out)
    if waiting := [
        s.name for s in sources if plan.has_keypoints(s.name) and not s.has("keypoints")
    ]:
        notes.append(f"Left out as unfinished: the keypoints of {listed(waiting)}.")
    return sources, notes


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
