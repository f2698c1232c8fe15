"""A project without labels, whose runs are real from the check to the behaviors.

Only the reconstruction is stood in for, by two acted animals.
"""

import subprocess
import sys
from contextlib import contextmanager
from unittest.mock import patch

import numpy as np
import rehearsal
from checking import NAMES
from small_inputs import film, ring
from small_project import FPS, acted, schedule

from ethosplat.rig import pinhole
from ethosplat.rig.anipose import write_anipose
from ethosplat.store.arrays import StoreWriter
from ethosplat.store.chunks import ChunkWriter
from ethosplat.store.schema import REASONS

STEPS, START, EXTENT_MM, MASK = 360, 10, 120, 16
CENTER = np.array([35.0, -20, 15])
TRUTH = {"a": schedule(STEPS, 1), "b": schedule(STEPS, 2)}
_STAND_IN = rehearsal.stand_in


class ActedLab(rehearsal.Lab):
    """`a` is trimmed, and the sheet's rate is not the one that the videos state."""

    def __init__(self, root):
        super().__init__(root)
        self.rows = {"a": {"fps": FPS, "start": START}, "b": {"fps": FPS}}
        self.settings = {"behavior": {"motifs": 4}}

    def film(self):
        write_anipose(self.root / "c.toml", ring(NAMES))
        for number, folder in enumerate(self.rows):
            for name in NAMES:
                film(self.root / folder / f"{name}.mp4", range(number, number + STEPS))

    def run(self, **arguments):
        with patch.object(rehearsal, "stand_in", _act):
            return super().run(**arguments)

    @contextmanager
    def served(self):
        """Run `ethosplat view`, and yield its process, which has the `address`."""
        command = [sys.executable, "-m", "ethosplat", "view", "a", "-d", self.root]
        with subprocess.Popen(command, text=True, stdout=subprocess.PIPE) as process:
            try:
                process.address = process.stdout.readline().strip()
                yield process
            finally:
                process.kill()


def _act(job):
    name = job.stage.name
    if name in ("fit_behavior", "behavior"):
        return rehearsal.real_do(job)
    if name not in ("masks", "track", "splat", "measure", "embed"):
        return _STAND_IN(job)
    recording = job.recording
    steps, count = recording.steps, len(recording.steps)
    track, embedding = acted(TRUTH[recording.name][steps], ord(recording.name), identity=0.2)

    def always(**rows):
        return {key: np.repeat(np.array(row)[None], count, axis=0) for key, row in rows.items()}

    if name in ("track", "measure"):
        pose = np.eye(4)
        pose[:3, 3] = CENTER
        track |= always(body_to_world=pose, reason=0) | {"time_s": np.array(steps) / recording.fps}
        writer = StoreWriter(job.writes[0], steps)
        writer.append(**track if name == "track" else {"height_mm": track["hull_height_mm"]})
        writer.finish(reasons=REASONS, world_to_floor=np.eye(4).tolist())
        job.file("track.csv").touch()
        return job.writes, {}
    viewmat, intrinsics = pinhole.aim(recording.cameras(), CENTER, EXTENT_MM, MASK)
    mask = np.tile(np.pad(np.ones((MASK // 2,) * 2), MASK // 4), (len(NAMES), 1, 1))
    used = [True] * len(NAMES)
    ball = {"means": [[0, 0, 0]], "quats": [[1, 0, 0, 0]], "scales": [[20, 9, 9]]}
    arrays = {
        "masks": always(mask=mask, viewmat=viewmat, intrinsics=intrinsics, view_used=used)
        | always(crop_center=CENTER),
        "splat": always(**ball, opacities=[1], colors=[[0.1, 0.1, 0.1]]),
        "embed": {"embedding": embedding},
    }
    store = job.project.store(recording.name, job.stage.store)
    writer = ChunkWriter(store, count, recording.chunk_steps, 0)
    writer.append(**arrays[name])
    return writer.finish(), {"extent_mm": EXTENT_MM, "basis_digest": "basis"}
