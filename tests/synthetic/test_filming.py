import subprocess
import sys
import tomllib
from pathlib import Path

import av
import cv2
import numpy as np
import pandas as pd
import pytest

from ethosplat.errors import InputError
from ethosplat.rig.camera import Camera
from ethosplat.synthetic.animal import Mouse
from ethosplat.synthetic.cohort import film_recording, write_rig
from ethosplat.synthetic.raster import draw_mesh
from ethosplat.synthetic.scene import Scene
from ethosplat.synthetic.studio import Studio
from ethosplat.synthetic.yuv import to_planes

STUDIO = Studio(size=(480, 360), fps=5, camera_count=4, seed=3)
STEPS = 20
PINHOLE = Camera("c", np.diag([100.0, 100, 1]), np.zeros(5), np.eye(3), np.zeros(3), (40, 30))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cohort")
    write_rig(folder, STUDIO)
    film_recording(folder, 1, STEPS, studio=STUDIO)
    return folder


def decode(path):
    with av.open(str(path)) as container:
        assert container.streams.video[0].codec_context.name == "h264"
        assert container.streams.video[0].average_rate == STUDIO.fps
        return np.array([frame.to_ndarray(format="gray") for frame in container.decode(video=0)])


def draw(corners, faces, colors):
    vertices = np.array([(x * z / 100, y * z / 100, z) for x, y, z in corners])
    box, rgba = draw_mesh(PINHOLE, vertices, np.array(faces, np.int32), np.float32(colors))
    image = np.zeros((30, 40, 4))
    image[box] = rgba
    return image


def test_a_triangle_covers_its_own_area_and_place():
    corners = [(3.2, 2.7, 90), (8.4, 26.1, 100), (35.3, 9.6, 120)]
    cover = draw(corners, [(0, 1, 2)], np.zeros((3, 3)))[..., 3] / 255
    flat = np.float32(corners)[:, :2].copy()
    assert cover.sum() == pytest.approx(cv2.contourArea(flat), rel=0.01)
    centroid = (np.indices(cover.shape) * cover).sum((1, 2)) / cover.sum()
    assert centroid[::-1] == pytest.approx(flat.mean(0), abs=0.03)
    assert ((cover > 0) & (cover < 1)).sum() > 50


@pytest.mark.parametrize("faces", [[(0, 1, 2), (3, 4, 5)], [(3, 4, 5), (0, 1, 2)]])
def test_the_nearer_triangle_wins_and_both_are_cut_at_the_border(faces):
    corners = [(x, y, z) for z in (50, 60) for x, y in [(-9, -9), (-9, 200), (200, -9)]]
    image = draw(corners, faces, [(200, 0, 0)] * 3 + [(0, 200, 0)] * 3)
    assert np.abs(image - (200, 0, 0, 255)).max() <= 1


def test_a_mesh_outside_the_image_draws_nothing():
    corners = [(-30, 50, 90), (-30, 70, 90), (-10, 50, 90)]
    assert not draw(corners, [(0, 1, 2)], np.ones((3, 3))).any()


def test_samples_match_a_plain_test_of_each_against_each_triangle():
    rng = np.random.default_rng(0)
    corners = np.column_stack([rng.uniform(-5, 45, (60, 2)), rng.uniform(80, 120, 60)])
    faces, colors = np.arange(60).reshape(-1, 3), rng.uniform(0, 254, (60, 3))
    y, x = (np.indices((90, 120)) - 1) / 3
    nearness, samples = np.zeros(x.shape), np.zeros((*x.shape, 4))
    for face in faces:
        edges = np.vstack([corners[face, :2].T, np.ones(3)])
        weights = np.dstack([x, y, np.ones_like(x)]) @ np.linalg.inv(edges).T
        near = weights @ (1 / corners[face, 2])
        won = (np.linalg.det(edges) < 0) & (weights.min(2) >= -1e-4) & (near > nearness)
        nearness[won] = near[won]
        samples[won, :3], samples[won, 3] = np.floor(weights[won] @ colors[face]), 255
    expected = samples.reshape(30, 3, 40, 3, 4).mean((1, 3))
    assert 0.3 < (expected[..., 3] > 0).mean() < 1
    assert np.abs(draw(corners, faces, colors) - expected).max() < 1


@pytest.mark.parametrize("size", [(48, 64), (18, 26)])
def test_planes_match_ffmpegs(size):
    rgb = np.random.default_rng(0).integers(0, 256, (*size, 3), np.uint8)
    frame = av.VideoFrame.from_ndarray(rgb, format="rgb24")
    frame = frame.reformat(format="yuv420p", dst_colorspace="ITU601", dst_color_range=1)
    assert np.abs(to_planes(rgb).astype(int) - frame.to_ndarray()).max() <= 1


def test_truth_projects_onto_the_videos_through_the_written_calibration(folder):
    truth = np.load(folder / "truth/mouse1/truth.npz")
    tables = tomllib.loads((folder / "calibration.toml").read_text())
    assert tables["cam_0"]["rotation"] + tables["cam_0"]["translation"] == pytest.approx([0] * 6)
    for k in range(STUDIO.camera_count):
        table = tables[f"cam_{k}"]
        lens = [np.array(table[n]) for n in ("rotation", "translation", "matrix", "distortions")]
        frames = decode(folder / f"mouse1/cam{k + 1}.mp4")
        masks = decode(folder / f"truth/mouse1/cam{k + 1}.mp4")
        assert frames.shape == masks.shape == (STEPS, 360, 480)
        assert np.unique(masks).tolist() == [0, 255]
        for frame, mask, points in zip(frames, masks, truth["points"], strict=True):
            pixels = cv2.projectPoints(points.astype(float), *lens)[0][:, 0]
            columns, rows = pixels.round().astype(int).T
            outside = cv2.distanceTransform(255 - mask, cv2.DIST_L2, 3)
            assert np.quantile(outside[rows, columns], 0.995) < 1.5
            dots = np.ones_like(mask)
            dots[rows, columns] = 0
            assert cv2.distanceTransform(dots, cv2.DIST_L2, 3)[mask > 0].max() < 4
            # The first animal is black.
            assert np.median(frame[mask > 0]) < 60 < np.median(frame[(outside > 2) & (outside < 5)])


def test_truth_and_labels_describe_the_animal(folder):
    truth = np.load(folder / "truth/mouse1/truth.npz")
    pose = Mouse.numbered(1, STEPS / STUDIO.fps).pose(7 / STUDIO.fps)
    turn, shift = truth["world_to_arena"][:3, :3], truth["world_to_arena"][:3, 3]
    assert truth["joints"][7] @ turn.T + shift == pytest.approx(pose.joints, abs=1e-3)
    assert turn @ truth["forward"][7] == pytest.approx(pose.body_axes[:, 0])
    assert np.abs(truth["up"]).max() < 0.99
    heights = (truth["points"] - truth["floor_point"]) @ truth["up"]
    assert heights.min(1) == pytest.approx(0.5, abs=0.51)
    labels = pd.read_csv(folder / "mouse1/labels.csv")
    assert [*labels.start, STEPS / STUDIO.fps] == [0, *labels.stop]
    bout = np.searchsorted(labels.stop, np.arange(STEPS) / STUDIO.fps, side="right")
    assert labels.behavior[bout].tolist() == truth["behavior"].tolist()


def test_frames_have_noise_and_a_shadow_that_follows_the_animal():
    mouse, scene = Mouse.numbered(1, 2), Scene(STUDIO, np.random.default_rng(0))
    (before, was), (after, now) = (next(scene.shoot(mouse.pose(t))) for t in (0, 1))
    change = (after - before.astype(float)).mean(2)
    floor = cv2.dilate(was | now, np.ones((3, 3))) == 0
    assert (change[floor] < -15).sum() > 100 and (change[floor] > 15).sum() > 100
    assert 0.8 < change[:20].std() < 2


def test_impossible_requests_are_refused(tmp_path):
    with pytest.raises(InputError, match="even"):
        Studio(size=(641, 480))
    with pytest.raises(InputError, match="at least one"):
        film_recording(tmp_path, 1, 0)


@pytest.mark.slow
def test_the_script_needs_no_project(tmp_path):
    script = Path(__file__).parents[2] / "workflow/scripts/synthesize.py"
    for words in (["rig=1"], ["index=2", "steps=2", "seed=0"]):
        subprocess.run([sys.executable, script, "folder=out", *words], cwd=tmp_path, check=True)
    names = {p.relative_to(tmp_path / "out").as_posix() for p in tmp_path.rglob("*.*")}
    videos = {f"{at}mouse2/cam{k}.mp4" for at in ("", "truth/") for k in range(1, 7)}
    assert names == videos | {"calibration.toml", "mouse2/labels.csv", "truth/mouse2/truth.npz"}
