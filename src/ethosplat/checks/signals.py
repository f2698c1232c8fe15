"""The check of neural signals. A fault in them costs a recording only its neural results."""

from contextlib import suppress

import numpy as np

from ethosplat import __version__
from ethosplat.errors import InputError
from ethosplat.io.signals.reading import Source
from ethosplat.project.frames import cache_of
from ethosplat.project.neural import NEURAL_FOLDER, SIGNAL_COLUMNS, SignalFiles
from ethosplat.project.plan import Plan, Recording
from ethosplat.project.sheet import NOTHING
from ethosplat.project.signals import align, asked_for, sources_of
from ethosplat.store.files import digest, read_json
from ethosplat.video.content import file_state

_NOTE = "Neural signals: "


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
        elif cell and Source.of(plan.project.root, cell).files:
            said = [f"{cell} is not read until the config has `neural: {{enabled: true}}`."]
        if recording:  # An archived one has the notes of its last check.
            kept = [note for note in recording.notes if not note.startswith(_NOTE)]
            recording.notes = kept + [_NOTE + note for note in said]


def _examine(
    recording: Recording, cells: SignalFiles, scored_camera: str | None, writable: bool
) -> tuple[str, str]:
    """Return the digest of what the cells come to, and a sentence on it."""
    files = [source.files for source in sources_of(recording, cells).values()]
    asked = asked_for(recording, cells, scored_camera)
    if not all(files) and (finished := _finished(recording, asked)):
        return finished, "a file of them is gone, and the copy that was aligned stands."

    def read() -> dict[str, np.ndarray]:
        aligned = align(recording, cells, scored_camera)
        return {"contents": np.array(aligned.contents), "note": np.array(aligned.description)}

    state = all(files) and file_state([file for own in files for file in own])
    cache = cache_of(recording.project, "signals", writable)
    found = cache.recall(f"signals-{digest(asked, state, __version__)}", read) if state else read()
    return str(found["contents"]), str(found["note"])


def _finished(recording: Recording, asked: str) -> str | None:
    folder = recording.project.folder(recording.name) / NEURAL_FOLDER
    with suppress(OSError, ValueError, KeyError):
        stored = read_json(folder / "alignment.json")
        if stored["asked"] == asked and (folder / "signals.npz").exists():
            return stored["contents"]
    return None
