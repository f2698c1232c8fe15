import shutil

import av
import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

import ethosplat
from ethosplat import InputError
from ethosplat.cli import app
from ethosplat.render.drawing import BACKDROP
from ethosplat.report.figures import movies
from ethosplat.splat.metrics import iou


def command(folder, output, *words, name="render"):
    words = [name, "day1", "-d", folder, "-o", output, *words]
    result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    if output.suffix == ".png":
        return np.array(Image.open(output))
    with av.open(output) as movie:
        frames = [frame.to_ndarray(format="rgb24") for frame in movie.decode(video=0)]
        return np.array(frames, int), movie.streams.video[0].average_rate


def has_warning(tile):
    return (np.abs(tile[-16:] - (190, 55, 45)).max(-1) < 35).sum() > 300


def drawn(tile):
    """Where a tile is far from the backdrop, between its captions."""
    return np.abs(tile[20:-36] - BACKDROP).max(-1) > 60


def test_a_stored_step_renders_and_embeds_as_the_project_does(project, instant, tmp_path):
    splat = ethosplat.load_splat(project.folder("day1"), step=1200)
    saved = command(project.root, tmp_path / "a.png", "--step", 1200, "--camera", "back")
    assert isinstance(splat, ethosplat.Splat) and np.array_equal(splat.render("back"), saved)
    assert iou(saved[..., 3] > 127, instant.masks["back"] > 0) > 0.8
    stored = ethosplat.open(project.folder("day1"))["embedding"].sel(step=1200)
    assert np.allclose(ethosplat.embed(splat), stored, atol=1e-4)
    for step, message in ((1201, r"invalid \(animal not found\)"), (5, "1199 to 1202, not 5")):
        with pytest.raises(InputError, match=message):
            ethosplat.load_splat(project.folder("day1"), step)


def test_a_recording_that_was_copied_out_of_its_project_loads(project, instant, tmp_path):
    splat = ethosplat.load_splat(shutil.copytree(project.folder("day1"), tmp_path / "day1"), 1200)
    assert iou(splat.render(instant.cameras["back"])[..., 3] > 127, instant.masks["back"] > 0) > 0.8
    with pytest.raises(InputError, match=r"basis\.safetensors does not exist"):
        ethosplat.embed(splat)


def test_a_movie_sets_splats_beside_the_video_and_marks_invalid_steps(project, tmp_path):
    words = "--camera", "back", "--start", 1200, "--size", 192
    frames, fps = command(project.root, tmp_path / "a.mp4", *words)
    real, renders = frames[:, :, :192], frames[:, :, 196:]
    assert frames.shape == (3, 192, 388, 3) and fps == 15
    assert [has_warning(tile) for tile in renders] == [False, True, False]
    assert not drawn(renders[1]).any() and (animal := drawn(renders[0])).sum() > 1000
    assert np.abs(real[0, 20:-36][animal] - renders[0, 20:-36][animal]).mean() < 20
    frames, fps = command(
        project.root, tmp_path / "a.mp4", "--stop", 1201, "--size", 128, "--fps", 5
    )
    assert frames.shape == (2, 2 * 132 - 4, 5 * 132 - 4, 3) and fps == 5


def test_what_needs_no_frame_works_without_videos_and_writes_nothing(project, tmp_path):
    def state():
        return {file: file.stat().st_ctime_ns for file in copy.rglob("*")}

    copy = shutil.copytree(project.root, tmp_path / "lab")
    (copy / "top.mp4").unlink()
    before = state()
    assert command(copy, tmp_path / "a.png", "--step", 1200, "--camera", "top")[..., 3].any()
    left = command(copy, tmp_path / "a.png", "--step", 1200, "--camera", "left", name="frame")
    assert left.shape == (360, 480, 3)
    frames, _ = command(copy, tmp_path / "a.mp4", "--turntable", "--size", 192)
    assert [has_warning(frame) for frame in frames] == [False, False, True, False]
    assert [drawn(frame).sum() > 500 for frame in frames] == [True, True, False, True]
    with pytest.raises(InputError, match=r"top\.mp4 is missing.*--turntable"):
        command(copy, tmp_path / "b.mp4")
    assert state() == before and not list(tmp_path.glob("*b.mp4*"))


def test_one_step_turns_once(project, tmp_path):
    words = "--turntable", "--step", 1200, "--fps", 1, "--size", 192
    frames, _ = command(project.root, tmp_path / "a.mp4", *words)
    assert len(frames) == movies.TURN_S
    ends = [np.ptp(np.flatnonzero(drawn(frame).any(0))) for frame in frames]
    assert max(ends) > 1.5 * min(ends) and abs(ends[0] - ends[4]) < 0.25 * ends[0]


@pytest.mark.parametrize(
    ("output", "words", "message"),
    [
        ("a.gif", "--step 1200 --camera top", r"End it with \.png or \.mp4"),
        ("a.png", "--step 1200", "one --camera"),
        ("a.png", "--step 1200 --camera top --turntable", r"need an \.mp4"),
        ("a.png", "--step 1200 --camera Top", "Did you mean `top`"),
        ("a.mp4", "--step 1200", "give --start and --stop"),
        ("a.mp4", "--start 0", "has steps 1199 to 1202"),
        ("a.mp4", "--start 1201 --stop 1201", "a later --stop"),
        ("a.mp4", "--turntable --camera top", "its own camera"),
        ("a.mp4", "--turntable --step 1201", "is invalid"),
    ],
)
def test_options_that_do_not_fit_are_refused(project, tmp_path, output, words, message):
    with pytest.raises(InputError, match=message):
        command(project.root, tmp_path / output, *words.split())
    assert not list(tmp_path.iterdir())
