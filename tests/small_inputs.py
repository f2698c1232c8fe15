"""Tiny videos whose frames show their own numbers, and cameras to go with them."""

import zlib
from fractions import Fraction

import av
import cv2
import numpy as np

from ethosplat.rig.camera import Camera

SIZE = (64, 48)
B_FRAMES = "bframes=3:b-adapt=0:scenecut=0"


def numbered(number, size=SIZE):
    """A drifting texture, under eight blocks that spell `number` in binary."""
    rows, columns = np.mgrid[: size[1], : size[0]]
    image = np.dstack([128 + 90 * np.sin((columns + number) / 5 + c * rows / 7) for c in (1, 2, 3)])
    image[:8, :64] = 255 * (number >> np.arange(8) & 1).repeat(8)[:, None]
    return image.astype(np.uint8)


def marked(image, view):
    """Make one camera's picture unlike another's, by blocks that spell a digest of `view`."""
    image[-8:, :64] = 255 * (zlib.crc32(view.encode()) >> np.arange(16) & 1).repeat(4)[:, None]
    return image


def number_of(frame):
    return int((frame.rgb()[4, 4:64:8, 1] > 127) @ 2 ** np.arange(8))


def film(path, numbers, x264=B_FRAMES, codec="libx264", size=SIZE, rate=30, pts=None, **muxing):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", options=muxing) as container:
        options = {"x264-params": x264, "preset": "veryfast"} if codec == "libx264" else {}
        stream = container.add_stream(codec, rate=rate, options=options)
        stream.width, stream.height = size
        stream.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        stream.codec_context.thread_count = 1
        if codec == "mpeg4":
            stream.codec_context.max_b_frames = 2
        for position, number in enumerate(numbers):
            image = marked(numbered(number, size), f"{path.parent.name}/{path.name}")
            frame = av.VideoFrame.from_ndarray(image, format="rgb24")
            frame.pts, frame.time_base = (
                position if pts is None else pts[position],
                Fraction(1, rate),
            )
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def encode(path, images, codec="libx264", stored="yuv420p", given="gray"):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=30)
        stream.height, stream.width = images[0].shape[:2]
        stream.pix_fmt, stream.codec_context.thread_count = stored, 1
        for image in images:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format=given)))
        container.mux(stream.encode())
    return path


def save_still(path, image):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(path.suffix, image[..., ::-1] if image.ndim == 3 else image)[1])


def ring(names, radius=400.0, size=SIZE):
    """Cameras on a circle above the origin, which they face."""
    cameras = []
    for number, name in enumerate(names):
        angle = 2 * np.pi * number / len(names)
        position = radius * np.array([np.cos(angle), np.sin(angle), 0.5])
        forward = -position / np.linalg.norm(position)
        right = np.array([-np.sin(angle), np.cos(angle), 0])
        rotation = np.array([right, np.cross(forward, right), forward])
        matrix = np.array([[100.0 + number, 0, 31.5], [0, 100, 23.5], [0, 0, 1]])
        distortion = np.array([-0.1, 0.02, 0.001, -0.002, 0.01])
        cameras.append(Camera(name, matrix, distortion, rotation, -rotation @ position, size))
    return cameras
