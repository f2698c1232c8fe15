import subprocess
import sys

import cv2
import h5py
import numpy as np
import pytest
import typer

from ethosplat.board.description import Board
from ethosplat.cli.calibrate import calibrate
from ethosplat.errors import InputError
from ethosplat.rig.calibration import read_calibration
from ethosplat.rig.triangulate import triangulate
from ethosplat.video.writer import MovieWriter


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    app = typer.Typer(pretty_exceptions_enable=False)
    app.command()(calibrate)

    def run(pattern, board, *more):
        app([str(pattern), *str(board).split(), *more], standalone_mode=False)
        return list(read_calibration("calibration.toml", "mm").values())

    return run


@pytest.mark.slow
def test_videos_of_an_inverted_legacy_board(shoot, run, tmp_path, capsys):
    for camera in shoot.cameras:
        with MovieWriter(tmp_path / f"{camera.name}.mp4", 30, crf=15) as movie:
            for picture in shoot.pictures(camera, legacy=True):
                movie.write(cv2.merge([~picture] * 3))
    shoot.assert_found(run("{camera}.mp4", shoot.board), mm=2)
    rows = [line.split() for line in capsys.readouterr().out.splitlines()[1:4]]
    assert [row[:2] for row in rows] == [[camera.name, "12"] for camera in shoot.cameras]
    assert all(0.02 < float(row[3]) < 0.3 for row in rows)
    assert cv2.imread("calibration.png").std() > 10
    with pytest.raises(InputError, match="Set `units: mm`"):
        read_calibration("calibration.toml", "cm")


@pytest.mark.slow
def test_twelve_bit_stills_of_a_checkerboard_through_fisheye_lenses(shoot, run, tmp_path):
    shoot = shoot.but(board=Board(7, 5, 30)).with_lens(
        matrix=np.array([[260.0, 0, 242], [0, 260, 178], [0, 0, 1]]),
        distortion=np.array([-0.03, 0.01, 0, 0]),
        translation=np.array([0, 0, 230.0]),
        fisheye=True,
    )
    shoot.save_stills(tmp_path, "{camera}_{frame}.tif", lambda image: image.astype("u2") * 16)
    (tmp_path / "cam2_0.tif").unlink()
    (tmp_path / "calibration.toml").write_text("an earlier one")
    cameras = run("{camera}_*.tif", shoot.board, "--fisheye", "--overwrite")
    assert all(camera.fisheye for camera in cameras)
    shoot.assert_found(cameras, mm=2)


def save_with_a_mirror(shoot, folder):
    """Return the shoot as its true cameras saw it, of which cam2 films through a mirror."""
    shoot.save_stills(folder)
    for path in folder.glob("cam2/*.png"):
        cv2.imwrite(str(path), cv2.imread(str(path))[:, ::-1])
    return shoot.but(cameras=tuple(c.flipped() if c.name == "cam2" else c for c in shoot.cameras))


@pytest.mark.slow
def test_a_charuco_board_shows_which_view_is_mirrored(shoot, run, tmp_path, capsys):
    true = save_with_a_mirror(shoot, tmp_path)
    cameras = run("{camera}/*.png", shoot.board)
    assert [camera.mirrored for camera in cameras] == [False, True, False]
    true.assert_found(cameras, mm=2)
    assert "cam2 are mirror images" in capsys.readouterr().out


@pytest.mark.slow
def test_with_a_checkerboard_the_mirrored_view_must_be_named(shoot, run, tmp_path):
    true = save_with_a_mirror(shoot.but(board=Board(7, 5, 30)), tmp_path)
    with pytest.raises(InputError, match=r"cam1 and cam2 show mirror images.*--mirrored NAME"):
        run("{camera}/*.png", true.board)
    with pytest.raises(InputError, match="one of cam1, cam2, cam10"):
        run("{camera}/*.png", true.board, "--mirrored", "cam3")
    true.assert_found(run("{camera}/*.png", true.board, "--mirrored", "cam2"), mm=2)


@pytest.mark.parametrize("name", ["calibration.toml", "calibration.png"])
def test_no_output_is_overwritten_unasked(shoot, run, tmp_path, name):
    (tmp_path / name).write_text("precious")
    with pytest.raises(InputError, match=f"{name} already exists.*--overwrite"):
        run("{camera}.mp4", shoot.board)
    assert (tmp_path / name).read_text() == "precious"


def test_pictures_without_a_board_leave_no_output(shoot, run, tmp_path):
    shoot.but(count=2).save_stills(tmp_path, develop=np.zeros_like)
    with pytest.raises(
        InputError, match="None of cam1, cam2, cam10 shows a board with --squares 7x6"
    ):
        run("{camera}/*.png", shoot.board)
    assert not list(tmp_path.glob("calibration.*"))


def test_the_command_is_light_to_import():
    code = "import sys, ethosplat.cli.calibrate; print({'cv2', 'numpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_the_real_board_calibrates_the_real_mouse(shared, run):
    """The lab's own calibration is an independent measure of the rig, as its keypoints are."""
    folder = shared / "data/homecage_mouse"
    cameras = run(folder / "board/{camera}.MOV", Board(8, 11, 24, 18.75, "DICT_4X4_1000"))
    theirs = read_calibration("calibration.toml", "mm", folder)
    origins, errors = np.array([camera.position for camera in cameras]), []
    for camera in cameras[1:]:
        span = np.linalg.norm(theirs[camera.name].position - theirs["back"].position)
        assert np.linalg.norm(camera.position - origins[0]) == pytest.approx(span, rel=0.03)
    keypoints = []
    for name in theirs:
        with h5py.File(folder / name / f"minimal_{name}_proofread.analysis.h5") as file:
            keypoints.append(file["tracks"][0, :, :, 0].T)
    for pixels in np.stack(keypoints, 1):
        rays = np.array([c.rays(pixel) for c, pixel in zip(cameras, pixels, strict=True)])
        point = triangulate(origins, rays)
        errors.append(np.linalg.norm([c.project(point) for c in cameras] - pixels, axis=-1))
    assert np.nanmedian(errors) < 9
