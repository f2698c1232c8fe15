"""A recording's labels, from its label file and from the viewer, on the clock of its results."""

from collections.abc import Sequence
from pathlib import Path

from ethosplat.io.labels import Bout, ScoredBout, load_labels
from ethosplat.io.labels.scored import read_scored
from ethosplat.project.paths import Project
from ethosplat.project.plan import Annotations, Recording
from ethosplat.project.scored import StepClock
from ethosplat.project.sheet import read_sheet
from ethosplat.project.timing import on_step_times


def timed_bouts(recording: Recording, notes: Annotations) -> list[Bout]:
    """Return the bouts of the label file, and then those that the check found in the viewer's."""
    return [*file_bouts(recording, notes), *(ScoredBout(*row) for row in notes.scored)]


def file_bouts(recording: Recording, notes: Annotations) -> list[Bout]:
    """Read the label file that the sheet names, if it names one."""
    if not notes.labels:
        return []
    labels = load_labels(recording.project / notes.labels, notes.label_filter, recording.name)
    if clips := [bout for bout in labels.bouts if isinstance(bout, ScoredBout)]:
        return list(placed(recording, clips))
    camera = notes.scored_camera or recording.input_cameras[0]
    return on_step_times(recording, camera, labels) if labels.bouts else []


def saved_bouts(project: Project, name: str) -> list[ScoredBout]:
    """Read what has been scored in the viewer by now. The bouts are yet to be `placed`."""
    file = project.scored(name)
    table = None if is_label_file(project, file) else read_scored(file)
    return sorted(bout for _, bout in table.rows) if table else []


def is_label_file(project: Project, file: Path) -> bool:
    """Tell whether the sheet's `labels` name a file. It is then the user's, wherever it lies."""
    if not (file.exists() and project.sheet.exists()):
        return False
    named = {project / entry.labels for entry in read_sheet(project.sheet)[0] if entry.labels}
    return any(own.exists() and own.samefile(file) for own in named)


def placed(recording: Recording, bouts: Sequence[ScoredBout]) -> list[ScoredBout]:
    """Put scored bouts on the recording's present clock."""
    return list(map(StepClock(recording).placed, bouts)) if bouts else []
