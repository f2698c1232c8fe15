"""Taking outdated results out of sight, so that old and new ones are never read together."""

from datetime import UTC, datetime
from typing import Any

from ethosplat.store import paths
from ethosplat.store.files import read_json

# Each stage's files that say it is finished, and the stages that it outdates at once.
_STAGES = {
    "masks": (["masks.zarr/zarr.json"], ["track"]),
    "track": (["track.zarr/zarr.json", "track.csv"], ["splats", "detections"]),
    "splats": (["splats.zarr/zarr.json", "metrics.json"], ["embedding", "morphology"]),
    "morphology": (["morphology.zarr/zarr.json"], []),
    "embedding": (["embedding.zarr/zarr.json"], ["behavior"]),
    "behavior": (["behavior.zarr/zarr.json", "behavior.csv", "search.npz"], ["pictures"]),
    "detections": (
        ["detections.zarr/zarr.json", "keypoints.zarr/zarr.json"],
        ["pictures", "skeleton"],
    ),
    "skeleton": (["skeleton.zarr/zarr.json", "joint_angles.csv"], ["animation"]),
    "animation": (["skin.glb", "animation/animation.json"], []),
    "pictures": (["report/pictures.json"], []),
}


def retire(recording: str, stage: str) -> None:
    """Mark a stage and all that follow from it as unfinished.

    Chunks and their receipts stay, so undoing the change that led here costs no heavy work.
    """
    files, following = _STAGES[stage]
    paths.REPORT.unlink(missing_ok=True)
    if stage == "morphology" and made_with(recording, "behavior", "features") == "pose_code":
        following = ["behavior"]
    for later in following:
        retire(recording, later)
    for name in files:
        paths.recording_file(recording, name).unlink(missing_ok=True)


def made_with(recording: str, store: str, key: str) -> Any:
    """Return an attribute of a finished store, or None if there is no such store or attribute."""
    root = paths.store(recording, store) / "zarr.json"
    return read_json(root)["attributes"].get(key) if root.exists() else None


def set_aside(recording: str, *patterns: str) -> None:
    """Move results that cannot be made again, as their recording is excluded, out of the way."""
    folder = paths.OUTDATED / f"{recording}-{datetime.now(UTC):%Y%m%d-%H%M%S-%f}"
    for pattern in patterns:
        for file in list(paths.recording_file(recording, "").glob(pattern)):
            folder.mkdir(parents=True, exist_ok=True)
            file.rename(folder / file.name)
