"""The check of neural signals. A fault in them costs a recording only its neural results."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from ethosplat import __version__
from ethosplat.errors import InputError
from ethosplat.io.signals.reading import Source
from ethosplat.project.frames import cache_of
from ethosplat.project.neural import NEURAL_FOLDER, SIGNAL_COLUMNS, SignalFiles
from ethosplat.project.plan import Plan, Recording
from ethosplat.project.sheet import NOTHING
from ethosplat.project.signals import align, asked_for, held_by, sources_of
from ethosplat.store.files import digest, read_json, write_json
from ethosplat.video.content import file_state
from ethosplat.wording import listed

_NOTE = "Neural signals: "
_CHECKED = "sources.json"  # The check writes it, since a file that only moves runs no job.


def check_signals(plan: Plan, writable: bool) -> None:
    """Take the sheet's columns of signals out of a plan's metadata, and note what they hold.

    They stay metadata unless `neural.enabled` is set, since a sheet may have long used the names.
    """
    for name, notes in plan.annotations.items():
        recording, cell = plan.recordings.get(name), notes.metadata.get("signals", "")
        said = []
        if plan.config.neural.enabled:
            given = {column: notes.metadata.pop(column, "") for column in SIGNAL_COLUMNS}
            cells = SignalFiles(**{k: v for k, v in given.items() if v.lower() not in NOTHING})
            try:
                if recording and cells != SignalFiles():
                    cells.contents, note = _examine(recording, cells, notes.scored_camera, writable)
                    plan.signals[name], said = cells, [note]
            except InputError as error:
                plan.unusable_signals[name] = str(error).splitlines()
            except Exception as error:  # Whatever a library makes of a file, all else is to run.
                plan.unusable_signals[name] = [
                    f"Its signals cannot be read ({type(error).__name__}: {str(error)[:200]}). "
                    "Check that the files are whole, and of the kinds that docs/neural.md lists."
                ]
        elif cell and Source.of(plan.project.root, cell).files:
            said = [f"{cell} is not read until the config has `neural: {{enabled: true}}`."]
        if recording:  # An archived one has the notes of its last check.
            kept = [note for note in recording.notes if not note.startswith(_NOTE)]
            recording.notes = kept + [_NOTE + note for note in said]


def _examine(
    recording: Recording, cells: SignalFiles, scored_camera: str | None, writable: bool
) -> tuple[str, str]:
    """Return the digest of what the cells come to, and a sentence on it."""
    sources, asked = sources_of(recording, cells), asked_for(recording, cells, scored_camera)
    present = {column: source for column, source in sources.items() if source.files}
    folder = recording.project.folder(recording.name) / NEURAL_FOLDER
    finished = _finished(folder, asked) if len(present) < len(sources) else {}

    def read() -> dict[str, np.ndarray]:
        aligned = None if finished else align(recording, cells, scored_camera)
        found = {column: held_by(column, source, aligned) for column, source in present.items()}
        found |= {"contents": aligned.contents, "note": aligned.description} if aligned else {}
        return {key: np.array(text) for key, text in found.items()}

    state = file_state([file for source in present.values() for file in source.files])
    key = f"signals-{digest(asked, state, [*present], bool(finished), __version__)}"
    cache = cache_of(recording.project, "signals", writable)
    found = {k: str(own) for k, own in (cache.recall(key, read) if state else read()).items()}
    held = {column: found[column] for column in present}
    if not finished:
        if writable:
            write_json(folder / _CHECKED, held | {"asked": asked, "contents": found["contents"]})
        return found["contents"], found["note"]
    if changed := [str(present[c]) for c in present if held[c] != finished.get(c)]:
        gone = listed(str(sources[column].path) for column in sources if column not in present)
        raise InputError(f"{changed[0]} has changed. To align the signals again, restore {gone}.")
    return finished["contents"], "a file of them is gone, and the copy that was aligned stands."


def _finished(folder: Path, asked: str) -> dict[str, str]:
    """Return what the files held when all were last there, if just that has been aligned."""
    with suppress(OSError, ValueError, KeyError):
        checked, aligned = read_json(folder / _CHECKED), read_json(folder / "alignment.json")
        same = checked["asked"] == asked and checked["contents"] == aligned["contents"]
        if same and (folder / "signals.npz").exists():
            return checked
    return {}
