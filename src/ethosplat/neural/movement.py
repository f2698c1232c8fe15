"""What the encoding models read of a recording's stores."""

import numpy as np

from ethosplat.neural.encoding import EMBEDDING, KEYPOINTS, Movement
from ethosplat.project.plan import Recording


def read_movement(recording: Recording, with_keypoints: bool) -> Movement:
    """Read position, speed and the embedding, and the keypoints in the body frame."""
    track = recording.open("track")
    poses = {EMBEDDING: recording.open("embedding").read("embedding")}
    if with_keypoints:
        frames = track.read("body_to_world")
        points = recording.open("keypoints").read("keypoints") - frames[:, None, :3, 3]
        poses[KEYPOINTS] = (points @ frames[:, :3, :3]).reshape(len(points), -1)
    position = np.where(track.read("valid")[:, None], track.read("floor_position")[:, :2], np.nan)
    return Movement(track.read("time_s"), recording.fps, position, track.read("speed_mm_s"), poses)
