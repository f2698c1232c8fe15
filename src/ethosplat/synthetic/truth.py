"""The truth about a recording, in the calibration's frame."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from fractions import Fraction
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import numpy as np

from ethosplat.rig.camera import Camera
from ethosplat.store.files import replacing
from ethosplat.synthetic.anatomy import JOINTS, skin
from ethosplat.synthetic.animal import Mouse, Pose
from ethosplat.synthetic.bouts import BEHAVIORS
from ethosplat.synthetic.studio import Studio


class Truth:
    """Gathers each step's truth in files under ``scratch``, so that memory does not grow.

    ``world`` is the camera, placed in the arena, whose own frame is the calibration's.
    """

    def __init__(self, scratch: Path, steps: int, world: Camera) -> None:
        self._scratch, self._steps, self._world = scratch, steps, world
        self.arrays: dict[str, np.ndarray] = {}

    def add(self, step: int, pose: Pose, **more: np.ndarray) -> None:
        """Record one step, with any ``more`` arrays under their names."""
        rotation, origin, chosen = self._world.rotation, self._world.translation, skin().landmarks
        values = {
            "joints": (pose.joints @ rotation.T + origin).astype(np.float32),
            "points": (pose.vertices[chosen] @ rotation.T + origin).astype(np.float32),
            "normals": (pose.normals[chosen] @ rotation.T).astype(np.float16),
            "center": rotation @ pose.center + origin,
            "head_direction": rotation @ pose.head_direction,
            "forward": rotation @ pose.body_axes[:, 0],
            "heading": np.array(pose.heading),
            "behavior": np.array(pose.behavior, np.array(BEHAVIORS).dtype),
        }
        for name, value in (values | more).items():
            if name not in self.arrays:
                shape = (self._steps, *value.shape)
                self.arrays[name] = np.memmap(self._scratch / name, value.dtype, "w+", shape=shape)
            self.arrays[name][step] = value


@contextmanager
def writing_truth(
    path: Path, mouse: Mouse, steps: int, fps: float, world: Camera
) -> Iterator[Truth]:
    """Yield a `Truth`, which is saved as NPZ with the animal's constants if the block succeeds."""
    with replacing(path) as draft, TemporaryDirectory(dir=path.parent) as scratch:
        truth = Truth(Path(scratch), steps, world)
        yield truth
        world_to_arena = np.eye(4)
        world_to_arena[:3] = np.column_stack([world.rotation.T, world.position])
        build = asdict(mouse.build)
        np.savez(
            draft,
            allow_pickle=False,
            **truth.arrays,
            joint_names=JOINTS,
            colors=mouse.colors[skin().landmarks],
            build=list(build.values()),
            build_names=list(build),
            up=world.rotation[:, 2],
            floor_point=world.translation,
            world_to_arena=world_to_arena,
            fps=fps,
        )


@contextmanager
def writing_silhouettes(path: Path, studio: Studio) -> Iterator[Callable[[np.ndarray], None]]:
    """Yield a function that adds an (H, W) uint8 image to a lossless gray H.264 file."""
    options = {"qp": "0", "preset": "ultrafast", "g": "60", "threads": "1"}
    with replacing(path) as draft, av.open(str(draft.absolute()), "w") as container:
        rate = Fraction(studio.fps).limit_denominator(1001)
        stream = container.add_stream("libx264", rate=rate, options=options)
        assert isinstance(stream, av.VideoStream)
        (stream.width, stream.height), stream.pix_fmt = studio.size, "gray"
        yield lambda image: container.mux(
            stream.encode(av.VideoFrame.from_numpy_buffer(image, format="gray"))
        )
        container.mux(stream.encode())
