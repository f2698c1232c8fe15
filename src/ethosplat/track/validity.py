"""Refusing to learn from recordings that have no valid step."""

from collections.abc import Sequence

from ethosplat.errors import InputError
from ethosplat.project.paths import Project
from ethosplat.store.arrays import Store


def any_valid(project: Project, recordings: Sequence[str]) -> bool:
    """Tell whether some step of some tracked recordings is valid."""
    return any(Store(project.store(name, "track")).read("valid").any() for name in recordings)


def nothing_to_learn(project: Project, recordings: Sequence[str]) -> InputError:
    """Return the error for training recordings without a valid step."""
    return InputError(
        f"No step of {', '.join(recordings)} is valid, so there is nothing to learn from. "
        f"See the column `reason` in {project.folder(recordings[0]) / 'track.csv'}, "
        "or name other recordings under `model.recordings` in config/config.yaml."
    )
