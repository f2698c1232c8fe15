"""Spoiling a synthetic recording as a lab's cameras do, and running its stages in this process."""

from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
from relative import HERE
from small_project import pass_gates, run_early

from ethosplat.project.plan import Plan
from ethosplat.stages.execute import execute
from ethosplat.stages.job import Job
from ethosplat.store.files import read_json
from ethosplat.synthetic.scene import Scene
from ethosplat.synthetic.studio import Studio

CAMERAS = [f"cam{number}" for number in range(1, 7)]


def frames_of(folder, steps=None):
    """Decode each camera's video into a list of images."""
    videos = {}
    for name in CAMERAS:
        with av.open(folder / f"{name}.mp4") as video:
            videos[name] = [f.to_ndarray(format="rgb24") for f in video.decode(video=0)][:steps]
    return videos


def save(folder, videos, fps=15):
    """Write each camera's images. None is a dropped frame, which leaves a gap in the timestamps."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    for name, images in videos.items():
        with av.open(f"{folder}/{name}.mp4", "w") as video:
            options = {"preset": "ultrafast", "crf": "18", "g": "20", "threads": "1"}
            stream = video.add_stream("libx264", rate=fps, options=options)
            stream.height, stream.width = images[0].shape[:2]
            for step, image in enumerate(images):
                if image is not None:
                    frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), format="rgb24")
                    frame.pts, frame.time_base = step, Fraction(1, fps)
                    video.mux(stream.encode(frame))
            video.mux(stream.encode())


def empty_arena():
    return dict(
        zip(
            CAMERAS,
            (v.empty for v in Scene(Studio(), np.random.default_rng(0))._views),
            strict=True,
        )
    )


def with_ball(image, camera, center, radius_mm, color):
    """Draw a ball that stands in for a hand."""
    x, y = camera.project(center).round().astype(int).tolist()
    radius = round(radius_mm * camera.matrix[0, 0] / np.linalg.norm(center - camera.position))
    return cv2.circle(image.copy(), (x, y), radius, color, -1)


def screened(name):
    """Check the project in the current folder, and return what the screen finds in a recording."""
    pass_gates("check")
    run_early("calibrate/arena", "teach/arena", f"screen/{name}")
    return read_json(HERE.screening(name))["problems"]


def tracked(name, screen=True):
    """Take a recording as far as its track. The screen must pass it."""
    if screen:
        assert screened(name) == []
    else:
        pass_gates("check")
    pass_gates("admit")
    plan = Plan.load(HERE)
    masks = [f"masks/{name}/{chunk}" for chunk in range(plan.recordings[name].chunk_count)]
    execute(Job(plan, "survey/arena"))
    for job in (*masks, f"seal/{name}/masks", f"track/{name}"):
        execute(Job(plan, job), forced=True)
