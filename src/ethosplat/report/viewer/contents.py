"""What the page is told of a recording, read from its stores as JSON values."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from ethosplat.behavior.merging import named_motifs, stored_names
from ethosplat.report.figures.colors import behavior_colors, motif_color
from ethosplat.report.figures.crop_views import CropViews
from ethosplat.report.viewer.packing import pack_splats, pack_table
from ethosplat.sampling import every_nth
from ethosplat.store.arrays import Store, is_finished

ARCHIVED = "These views show the splats, as the videos are archived."
_MAP_POINTS = 6000  # steps, enough to show a cloud's shape
_MAP_COMPONENTS = 6  # the leading ones, as on the Embedding page
_BLOCK = 24  # Rows that are read at once. One row costs a whole chunk, which holds about as many.
_OPTIONAL = ("body", "embedding", "keypoints", "behavior")
_PER_STEP = {
    "masks": ("view_used", "crop_center"),
    "track": ("body_to_world", "speed_mm_s", "reason"),
    "body": ("height_mm",),
    "splats": ("means", "quats", "scales", "opacities", "colors"),
    "embedding": ("embedding",),
    "keypoints": ("keypoints",),
}


class ViewerData:
    """A recording's stores. Only its masks, track and splats are required.

    All places are given in the floor frame.
    """

    def __init__(self, footage: CropViews, optional: Sequence[str] = _OPTIONAL) -> None:
        self._recording, self._extent_mm = footage.recording, footage.extent_mm
        self._stores = {"masks": footage.masks, "track": footage.track, "splats": footage.splats}
        for name in optional:
            if is_finished(path := self._recording.store(name)):
                self._stores[name] = Store(path)
        self._track = footage.track
        self.valid = self._track.read("valid")
        self.slots = footage.splats.arrays["opacities"].shape[1]
        self._to_floor = np.array(self._track.attributes["world_to_floor"])
        self._block = lru_cache(maxsize=2)(self._read_block)

    def overview(self, marked: Sequence[int] = ()) -> dict[str, Any]:
        """Describe the whole recording. The map holds the ``marked`` rows among its sample."""
        recording, track = self._recording, self._track
        names, held_out = recording.all_cameras, recording.holdout
        behaviors, motifs, labels = self._labels()
        keypoints = self._stores.get("keypoints")
        timeline = np.column_stack([track.read("time_s"), track.read("reason"), *labels])
        return {
            "firstStep": int(track.steps[0]),
            "fps": recording.fps,
            "extent": self._extent_mm,
            "slots": self.slots,
            "cameras": [
                {"name": name, "heldOut": name in held_out, "place": self._placed(camera.position)}
                for name, camera in zip(names, recording.cameras(names), strict=True)
            ],
            "reasons": track.attributes["reasons"],
            "behaviors": _colored(behaviors),
            "motifs": motifs,
            "keypoints": keypoints.attributes["keypoint_names"] if keypoints else [],
            "timeline": pack_table(timeline, [1e-4, 1, 1, 1]),
            "map": self._map(marked),
        }

    def step(self, row: int, fine: bool) -> dict[str, Any]:
        """Describe one row. What it lacks, such as an invalid step's splats, is left out."""
        values = self._values(row)
        notes = np.where(values["filmed"], "", "dropped or excluded").tolist()
        for camera in np.flatnonzero(~values["view_used"]):
            notes[camera] = notes[camera] or "abstains"
        step = self.body(row, fine) | {"cameraNotes": notes}
        if "keypoints" in values:
            step["keypoints"] = [self._placed(point) for point in values["keypoints"]]
        if self.valid[row]:
            step["speed"] = _listed(values["speed_mm_s"])
            if "height_mm" in values:
                step["height"] = _listed(values["height_mm"])
            if "embedding" in values:
                step["embedding"] = _listed(values["embedding"][:_MAP_COMPONENTS])
        return step

    def body(self, row: int, fine: bool) -> dict[str, Any]:
        """Give a valid row's ``pose`` and ``splats``, or else a ``reason`` and rough ``place``."""
        values = self._values(row)
        if not self.valid[row]:
            reason = self._track.attributes["reasons"][values["reason"]]
            return {"reason": reason, "place": self._placed(values["crop_center"])}
        pose = _listed((self._to_floor @ values["body_to_world"]).ravel())
        return {"pose": pose, "splats": pack_splats(values, self._extent_mm, fine)}

    def _values(self, row: int) -> dict[str, Any]:
        return {name: block[row % _BLOCK] for name, block in self._block(row // _BLOCK).items()}

    def _read_block(self, number: int) -> dict[str, np.ndarray]:
        rows = slice(number * _BLOCK, (number + 1) * _BLOCK)
        frames = self._recording.frames_at(self._track.steps[rows], self._recording.all_cameras)
        return {"filmed": frames >= 0} | {
            name: store.read(name, rows)
            for key, store in self._stores.items()
            for name in _PER_STEP.get(key, ())
        }

    def _labels(self) -> tuple[list[str], list[dict[str, str]], list[np.ndarray]]:
        """Return the behaviors' names, the motifs if they differ, and each row's two numbers."""
        none = np.full(len(self.valid), -1)
        if (store := self._stores.get("behavior")) is None:
            return [], [], [none, none]
        names, found = store.attributes["behaviors"], store.read("behavior")
        if not (store.attributes["supervised"] and "motif" in store.names):
            return names, [], [found, none]
        (distinct, motif), every = named_motifs(store), stored_names(store)
        motifs = [{"name": name, "color": motif_color(every.index(name))} for name in distinct]
        return names, motifs, [found, motif]

    def _map(self, marked: Sequence[int]) -> dict[str, Any] | None:
        """Pack a sample of rows, each with its leading components."""
        valid = np.flatnonzero(self.valid)
        if "embedding" not in self._stores or not len(valid):
            return None
        rows = np.union1d(every_nth(valid, _MAP_POINTS), np.array(marked, int))
        points = self._stores["embedding"].read("embedding", rows)[:, :_MAP_COMPONENTS]
        known = self.valid[rows] & np.isfinite(points).all(axis=1)
        if not known.any():
            return None
        units = [float(span) / 1000 or 1 for span in np.ptp(points[known], axis=0)]
        return pack_table(np.column_stack([rows, points])[known], [1, *units])

    def _placed(self, point: np.ndarray) -> Any:
        return _listed(self._to_floor[:3] @ np.append(point, 1))


def _listed(values: np.ndarray) -> Any:
    """Return numbers as JSON values, or None if any is unknown."""
    return values.astype(float).round(6).tolist() if np.isfinite(values).all() else None


def _colored(names: list[str]) -> list[dict[str, str]]:
    colors = behavior_colors(names)
    return [{"name": name, "color": color} for name, color in zip(names, colors, strict=True)]
