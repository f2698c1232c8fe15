import av
import cv2
import numpy as np
import pytest
from bodies import silhouettes

from ethosplat.carve.agreement import check_views
from ethosplat.masks.background import median_image
from ethosplat.masks.rows import masked_blocks
from ethosplat.masks.tail import trace_tail
from ethosplat.synthetic.anatomy import TAIL, skin
from ethosplat.synthetic.animal import Mouse
from ethosplat.synthetic.raster import draw_mesh
from ethosplat.synthetic.studio import Studio
from ethosplat.track.shape import split_body
from ethosplat.video.reader import Frame

CAMERAS, POSE = Studio().cameras[:4], Mouse.numbered(1, 2).pose(1)
IN_TAIL = skin().weights[:, TAIL].sum(1) > 0.5


def traced(tail_grays, ghost=False):
    """Trace a dark mouse's tail, which has some gray in each view and which its masks lack."""
    rng, frames, arenas = np.random.default_rng(0), [], []
    for camera, gray in zip(CAMERAS, tail_grays, strict=False):
        empty = np.full((480, 640, 3), 120, np.uint8)
        cv2.line(empty, (0, 260), (640, 220), (40, 40, 40), 2)  # A line of the arena's own.
        colors = np.where(IN_TAIL[:, None], gray, np.full(3, 20.0))
        box, rgba = draw_mesh(camera, POSE.vertices, POSE.faces, colors)
        image = empty.astype(float)
        image[box] = image[box] * (1 - rgba[..., 3:] / 255) + rgba[..., :3]
        now, was = (empty, image) if ghost else (image, empty)
        noisy = (now + rng.normal(0, 1, (480, 640, 1))).clip(0, 255).astype(np.uint8)
        frames.append(Frame(av.VideoFrame.from_ndarray(noisy, format="rgb24")))
        arenas.append((was.astype(np.uint8), 1))
    cameras = CAMERAS[: len(frames)]
    aimed, masks = silhouettes(POSE, cameras)
    masks = np.stack([cv2.morphologyEx(m, cv2.MORPH_OPEN, np.ones((5, 5))) for m in masks])
    body = split_body(check_views(masks, aimed).occupied, aimed)[0]
    trace = trace_tail(frames, cameras, arenas, masks, aimed, body, np.eye(4))
    return trace[np.isfinite(trace[:, 0])]


@pytest.mark.parametrize("grays", [[100] * 4, [140, 120, 100, 100], [90, 90]])
def test_a_faint_tail_is_traced_beyond_the_crops_though_a_view_misses_it(grays):
    trace, joints = traced(grays), POSE.joints[TAIL[2:]]
    assert np.linalg.norm(joints[-1] - POSE.center) > 85
    misses = np.linalg.norm(trace[:, None, :3] - joints, axis=-1).min(0)
    assert misses.max() < 8 and np.median(misses) < 4
    assert np.median(trace[:, 3:6]) == pytest.approx(np.mean(grays) / 255, abs=0.06)


def test_neither_the_arenas_lines_nor_a_tail_in_its_picture_are_traced():
    assert traced([60] * 4, ghost=True)[-1, 6] < traced([100] * 4)[-1, 6] / 5


def test_only_a_model_that_was_taught_with_tails_traces_them(segmenter):
    own, floor = segmenter("distilled"), {"up": [0, 0, 1], "world_to_floor": np.eye(4)}
    assert "tail_trace" not in next(masked_blocks(own, range(2), floor))
    own.traces_tail = True
    traces = next(masked_blocks(own, range(4), floor))["tail_trace"]
    assert np.isfinite(traces[:, 0, 0]).tolist() == [True, False, True, False]


@pytest.mark.parametrize("count", [1, 4, 11])
def test_the_median_image_is_each_pixels_middle_value(count):
    images = np.random.default_rng(count).integers(256, size=(count, 5, 6, 3), dtype=np.uint8)
    assert (median_image(list(images)) == np.sort(images, 0)[count // 2]).all()
