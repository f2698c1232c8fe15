"""Taking outdated results out of sight, so that old and new ones are never read together."""

from datetime import UTC, datetime
from typing import Any

from ethosplat.store import paths
from ethosplat.store.files import read_json

# Each stage's files that say it is finished, in order. A stage outdates all later ones.
_FINISHED = {
    "masks": ["masks.zarr/zarr.json"],
    "track": ["track.zarr/zarr.json", "track.csv"],
    "splats": ["splats.zarr/zarr.json", "metrics.json"],
    "embedding": ["embedding.zarr/zarr.json"],
    "behavior": ["behavior.zarr/zarr.json", "behavior.csv", "report/pictures.json"],
}
# Keypoints follow from the track, and no stage of these follows from them.
_KEYPOINTS = "keypoints.zarr/zarr.json"


def retire(recording: str, stage: str) -> None:
    """Mark a stage and all later ones as unfinished.

    Chunks and their receipts stay, so undoing the change that led here costs no heavy work.
    """
    stages = list(_FINISHED)
    paths.REPORT.unlink(missing_ok=True)
    if stage in ("masks", "track"):
        paths.recording_file(recording, _KEYPOINTS).unlink(missing_ok=True)
    for later in reversed(stages[stages.index(stage) :]):
        for name in _FINISHED[later]:
            paths.recording_file(recording, name).unlink(missing_ok=True)


def made_with(recording: str, store: str, key: str) -> Any:
    """Return an attribute of a finished store, or None if there is no such store."""
    root = paths.store(recording, store) / "zarr.json"
    return read_json(root)["attributes"][key] if root.exists() else None


def set_aside(recording: str, *patterns: str) -> None:
    """Move results that cannot be made again, as their recording is excluded, out of the way."""
    folder = paths.OUTDATED / f"{recording}-{datetime.now(UTC):%Y%m%d-%H%M%S-%f}"
    for pattern in patterns:
        for file in list(paths.recording_file(recording, "").glob(pattern)):
            folder.mkdir(parents=True, exist_ok=True)
            file.rename(folder / file.name)
