"""The server's side of scoring: what the files under ``config/`` say now, and changing that."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import count
from typing import Any

from pydantic import ValidationError

from ethosplat.behavior.sample import OTHER
from ethosplat.errors import InputError
from ethosplat.io.labels import Bout
from ethosplat.project.behavior_keys import read_keys
from ethosplat.project.labeling import file_bouts, is_label_file, placed, saved_bouts
from ethosplat.project.motif_names import applied, read_motif_names
from ethosplat.project.naming import is_named
from ethosplat.project.paths import Project
from ethosplat.project.plan import Annotations, Plan, Recording
from ethosplat.project.scored import StepClock
from ethosplat.project.scored_file import ScoredFile
from ethosplat.project.sheet import read_sheet
from ethosplat.report.figures.colors import behavior_colors, palette_color
from ethosplat.report.viewer.changes import CHANGE
from ethosplat.report.viewer.fixing import fix_state
from ethosplat.report.viewer.floor import zone_state
from ethosplat.report.viewer.kept import Kept, stamp_of
from ethosplat.report.viewer.live import predictions_version
from ethosplat.report.viewer.predictions import clips_to_score, describe_predictions
from ethosplat.report.viewer.writing import RefusedError, read_only, writing
from ethosplat.store.arrays import is_finished
from ethosplat.wording import is_name

_OTHER_KEY = "0"
_COLORS = 18  # that the palette has, after which they repeat


class Scoring:
    """A project's scoring. Threads may share it. A file is read again only once it has changed."""

    def __init__(self, project: Project, recordings: Sequence[str]) -> None:
        self._project, self._recordings = project, recordings
        self._kept = Kept()

    def change(self, changes: Sequence[Any]) -> dict[str, Any]:
        """Make changes in order, up to one that must wait.

        Returns
        -------
        answer
            How many are ``done`` with, why some of those were ``refused``, and the ``obstacle``.
        """
        refused = []
        with writing(self._project):
            for done, change in enumerate(changes):
                try:
                    CHANGE.validate_python(change).make(self._project, self._clock)
                except ValidationError as error:
                    refused.append(error.errors()[0]["msg"].removeprefix("Value error, "))
                except RefusedError as error:
                    refused.append(str(error))
                except (InputError, OSError) as error:
                    return {"done": done, "refused": refused, "obstacle": str(error)}
        return {"done": len(changes), "refused": refused, "obstacle": None}

    def state(self, name: str) -> dict[str, Any]:
        """Describe all that the page shows. A file that cannot be read adds to the ``problems``."""
        project, problems = self._project, list[str]()
        state: dict[str, Any] = {"filed": [], "labelFile": None, "prompts": [], "clicks": []}
        state |= {"readOnly": None, "predictions": None, "motifNames": {}, "unapplied": []}
        with _noting(problems):
            reasons = (
                read_only(project, file) for file in (project.behaviors, project.scored(name))
            )
            state["readOnly"] = next(filter(None, reasons), None)
        keys, seconds, unlearned = dict[str, str](), Counter[str](), False
        with _noting(problems):
            keys = {} if is_label_file(project, project.behaviors) else read_keys(project.behaviors)
        for other in self._recordings:
            with _noting(problems):
                unlearned |= self._count(other, seconds)
        # While its file cannot be read, the last bouts stay, and an undo can restore them.
        state["bouts"] = [bout[:4] for bout in self._kept.last("scored", name, [])]
        with _noting(problems):
            state["bouts"] = [bout[:4] for bout in self._scored(name)]
        with _noting(problems):
            if (notes := self._sheet().get(name)) and notes.labels:
                clock, state["labelFile"] = self._clock(name), notes.labels.name
                state["filed"] = [(*clock.steps(*b[:2]), b.behavior) for b in self._filed(name)]
        with _noting(problems):
            state |= self._fixes(name)
        state |= self._kept.last("zones", name, {"zones": [], "zoneNames": []})
        with _noting(problems):
            stamp = stamp_of(
                project.zones, project.plan, project.store(name, "track") / "zarr.json"
            )
            state |= self._kept.read("zones", name, stamp, partial(zone_state, project, name))
            state["unapplied"] += ["zones"] * state["zonesChanged"]
        if version := predictions_version(project, name):
            with suppress(InputError, OSError):  # A run is remaking them.
                read = partial(describe_predictions, self._clock(name))
                state["predictions"] = self._kept.read("predictions", name, version, read)
        if found := state["predictions"]:
            with _noting(problems):
                state["motifNames"] = read_motif_names(project.motif_names).get(
                    found["motifSet"], {}
                )
                state["unapplied"] += ["motif names"] * _renamed(found, state["motifNames"])
            unlearned |= bool(seconds) and found["classifier"] != self._last_run()[0]
        state["unapplied"] += ["scored bouts"] * unlearned
        others = [bout[2] for bout in state["filed"]]
        # The colors stay while a run remakes the predictions.
        latest = self._kept.last("predictions", name, {"budget": []})
        return state | {
            "behaviors": _behaviors(keys, seconds, others, latest["budget"]),
            "predicted": version,
            "command": f"ethosplat run -d {shlex.quote(str(project.root.resolve()))}",
            "problems": list(dict.fromkeys(problems)),
        }

    def clips(self, count: int) -> list[dict]:
        """Return the clips most worth scoring, in all named recordings that have predictions."""
        scored = []
        for name in self._recordings:
            predicted = is_finished(self._project.store(name, "behavior"))
            if predicted and is_named((clock := self._clock(name)).recording):
                saved = placed(clock.recording, saved_bouts(self._project, name))
                scored.append((clock, [*self._filed(name), *saved]))
        return clips_to_score(scored, count)

    def _count(self, name: str, seconds: Counter[str]) -> bool:
        """Add up a recording's scored time. Tell whether the last run found other bouts."""
        bouts, learned = self._scored(name), self._last_run()[1].get(name)
        if not (bouts or learned):
            return False
        clock = self._clock(name)
        for first, stop, behavior, *_ in bouts:
            seconds[behavior] += clock.times[stop] - clock.times[first]

        def read() -> list[tuple]:
            return sorted((*clock.steps(*row[:2]), *row[2:]) for row in learned or ())

        stamp = stamp_of(self._project.plan, self._project.manifest(name))
        return sorted(bout[:4] for bout in bouts) != self._kept.read("learned", name, stamp, read)

    def _clock(self, name: str) -> StepClock:
        # A change may have waited in the browser until a run was remaking its recording.
        if not (is_name(name) and self._project.manifest(name).exists()):
            raise RefusedError(f"This project has no recording `{name}`.")
        project, stamp = self._project, stamp_of(self._project.manifest(name))
        return self._kept.read(
            "clock", name, stamp, lambda: StepClock(Recording.load(project, name))
        )

    def _scored(self, name: str) -> list:
        project, file = self._project, self._project.scored(name)

        def read() -> list:
            is_own = file.exists() and not is_label_file(project, file)
            return ScoredFile(self._clock(name)).bouts if is_own else []

        return self._kept.read(
            "scored", name, stamp_of(file, project.manifest(name), project.sheet), read
        )

    def _sheet(self) -> dict[str, Annotations]:
        """Return what the sheet says of labels now, which no run may have seen yet."""

        def read() -> dict[str, Annotations]:
            return {
                e.name: Annotations(
                    animal=e.animal,
                    labels=e.labels,
                    label_filter=e.label_filter,
                    scored_camera=e.scored_camera or None,
                )
                for e in read_sheet(sheet)[0]
            }

        sheet = self._project.sheet
        return self._kept.read("sheet", "", stamp_of(sheet), read) if sheet.exists() else {}

    def _filed(self, name: str) -> list[Bout]:
        if not ((notes := self._sheet().get(name)) and notes.labels):
            return []
        project, recording = self._project, self._clock(name).recording
        if notes.scored_camera and notes.scored_camera not in recording.videos:
            raise InputError(
                f"{name} has no `scored_camera` {notes.scored_camera}. Correct the sheet."
            )
        stamp = stamp_of(project / notes.labels, project.sheet, project.manifest(name))
        return self._kept.read("filed", name, stamp, lambda: file_bouts(recording, notes))

    def _fixes(self, name: str) -> dict[str, Any]:
        project = self._project
        if not project.fixes.exists():
            return {}
        recording = self._clock(name).recording
        identities = recording.store("identities") / "zarr.json"
        stamp = stamp_of(
            project.fixes, project.sheet, identities, *map(project.manifest, recording.filmed)
        )
        found = self._kept.read("fixes", name, stamp, partial(fix_state, recording))
        return found | {"unapplied": [*found["unapplied"]]}  # The caller adds to that list.

    def _last_run(self) -> tuple[str, dict[str, list]]:
        """Return the classifier that the last run was to use, and the bouts that it found."""

        def read() -> tuple[str, dict[str, list]]:
            with suppress(OSError, ValueError):
                plan = Plan.load(self._project)
                return plan.classifier, {n: own.scored for n, own in plan.annotations.items()}
            return "", {}

        return self._kept.read("plan", "", stamp_of(self._project.plan), read)


@contextmanager
def _noting(problems: list[str]) -> Iterator[None]:
    try:
        yield
    except (InputError, OSError) as error:
        problems += str(error).splitlines()


def _renamed(predictions: dict[str, Any], names: dict[int, str]) -> bool:
    motifs = predictions["motifs"]
    pairs = zip(applied(names, len(motifs)), motifs, strict=True)
    return any(name.casefold() != motif["ranAs"].casefold() for name, motif in pairs)


def _behaviors(
    keys: dict[str, str], seconds: Counter[str], filed: list[str], learned: list[dict[str, Any]]
) -> list[dict[str, Any]]:
    """List all behaviors that have a key, a bout or a prediction, in the colors of the plots."""
    names: dict[str, str] = {}
    for name in [*keys, *seconds, *filed, *(own["name"] for own in learned)]:
        names.setdefault(name.casefold(), name)
    names[OTHER] = names.pop(OTHER, OTHER)
    keys = ({} if _OTHER_KEY in keys.values() else {names[OTHER]: _OTHER_KEY}) | keys
    colors = {own["name"].casefold(): own["color"] for own in learned}
    colors[OTHER] = behavior_colors([OTHER])[0]
    spare = (
        palette_color(k) for k in count() if k >= _COLORS or palette_color(k) not in colors.values()
    )
    return [
        {
            "name": name,
            "key": keys.get(name, ""),
            "defined": name in keys,
            "color": colors.get(folded) or next(spare),
            "seconds": float(sum(s for own, s in seconds.items() if own.casefold() == folded)),
        }
        for folded, name in names.items()
    ]
