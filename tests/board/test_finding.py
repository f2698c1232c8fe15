import cv2
import numpy as np
import pytest
from small_inputs import film

from ethosplat.board.description import Board
from ethosplat.board.detection import Detector
from ethosplat.board.observations import search
from ethosplat.board.recognition import check_description
from ethosplat.board.sources import open_sources
from ethosplat.errors import InputError


@pytest.mark.parametrize("inverted", [False, True])
@pytest.mark.parametrize("legacy", [False, True])
def test_every_print_of_a_charuco_board_is_found(shoot, inverted, legacy):
    shoot = shoot.but(count=4)
    detector = Detector(shoot.board)
    assert np.isnan(detector(np.full((360, 480), 90, np.uint8))).all()
    pictures = [~p if inverted else p for p in shoot.pictures(shoot.cameras[0], legacy)]
    errors = np.linalg.norm(list(map(detector, pictures)) - shoot.corners()[0], axis=-1)
    assert np.isfinite(errors).mean() > 0.9
    assert np.nanmean(errors) < 0.2
    check_description(shoot.board, [("cam1", picture) for picture in pictures])


@pytest.mark.parametrize("board", [Board(7, 5, 30), Board(6, 7, 28), Board(6, 6, 30)])
def test_a_checkerboard_is_found_up_to_a_turn(shoot, board):
    shoot = shoot.but(board=board, count=4)
    for picture, true in zip(shoot.pictures(shoot.cameras[1]), shoot.corners()[1], strict=True):
        errors = np.linalg.norm(Detector(board)(picture)[board.turns] - true, axis=-1)
        assert errors.mean(-1).min() < 0.2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("printed", "described", "message"),
    [
        (None, Board(6, 7, 30, 22, "DICT_4X4_50"), "7 squares across, not 6"),
        (None, Board(8, 6, 30, 22, "DICT_4X4_50"), "7 squares across, not 8"),
        (None, Board(7, 6, 30, 22, "DICT_5X5_50"), "markers of DICT_4X4_1000, not of DICT_5X5_50"),
        (None, Board(7, 6, 30, 15, "DICT_4X4_50"), r"about (69|7\d)% as wide .* 15 mm is 50%"),
        (None, Board(9, 8, 30), "ChArUco board.*--dictionary DICT_4X4_1000"),
        (Board(8, 6, 25), Board(7, 5, 25), "6x8 squares, not 7x5.*inner corners"),
        (Board(8, 6, 25), Board(9, 7, 25), "6x8 squares, not 9x7"),
    ],
)
def test_a_wrong_description_is_corrected(shoot, tmp_path, printed, described, message):
    shoot.but(board=printed or shoot.board, cameras=shoot.cameras[:2], count=3).save_stills(
        tmp_path
    )
    with pytest.raises(InputError, match=f"^cam.*{message}"):
        search(open_sources(f"{tmp_path}/{{camera}}/*.png"), described, 150)


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        (("8 by 11", 24, None, None), "as in 8x11"),
        (("3x11", 24, None, None), "from 4 to 99"),
        (("8x11", float("nan"), None, None), "--square-mm is nan"),
        (("8x11", 24, 18, None), "both --marker-mm and --dictionary"),
        (("8x11", 18, 24, "4x4_50"), "does not fit"),
        (("8x11", 24, 18, "4x4"), "one of DICT_4X4_100"),
        (("11x11", 24, 18, "4x4_50"), "holds 50 markers.* has 60"),
    ],
)
def test_an_impossible_description_is_refused(typed, message):
    with pytest.raises(InputError, match=message):
        Board.parse(*typed)


class Reel:
    """A long video that shows the board only in some frames, and notes which are read."""

    size = (480, 360)

    def __init__(self, pictures, shows):
        self.pictures, self.shows, self.searched = list(pictures), shows, set()

    def __len__(self):
        return 54_000

    def read(self, frames):
        for frame in frames:
            self.searched.add(frame)
            picture = self.pictures[frame * len(self.pictures) // len(self)]
            yield frame, picture if frame in self.shows else np.zeros((8, 8), np.uint8)


@pytest.mark.parametrize(("shows", "searched"), [(range(54_000), 36), (range(3000), 288)])
def test_a_long_video_is_sampled_more_densely_only_if_views_are_scarce(shoot, shows, searched):
    shoot = shoot.but(count=36)
    reel = Reel(shoot.pictures(shoot.cameras[0]), shows)
    observations = search({"a": reel, "b": reel}, shoot.board, 36)
    assert len(reel.searched) == searched
    assert np.ptp(np.diff(observations.frames)) <= 1 and observations.frames[-1] > 52_000
    found = np.isfinite(observations.corners[0, ..., 0]).any(-1)
    assert found.tolist() == [frame in shows for frame in observations.frames]


def stills(folder, *names, size=(6, 8)):
    """Write each file filled with its place among ``names``."""
    for shade, name in enumerate(names):
        (folder / name).parent.mkdir(exist_ok=True)
        cv2.imwrite(str(folder / name), np.full(size, shade, np.uint8))


def test_stills_are_paired_by_their_numbers_and_not_their_places(tmp_path):
    first = [f"cam1/2024_cam1_{n}.png" for n in (1, 2, 10)]
    stills(tmp_path, *first, "top/shot002.PNG", "top/shot009.tif", "top/shot010.png")
    sources = open_sources(f"{tmp_path}/{{camera}}/*")
    shades = {name: {n: im[0, 0] for n, im in s.read(range(len(s)))} for name, s in sources.items()}
    assert shades == {"cam1": {0: 0, 1: 1, 3: 2}, "top": {1: 3, 2: 4, 3: 5}}


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (("b/3.png", "b/4.png"), "No still of a"),
        (("b/1.png", "b/1.jpg"), "No number tells .*1.jpg"),
        (("b/1.png", "b/1 (2).png"), "not numbered alike"),
        (("b/1.png",), "only still of b"),
        ((), "only the camera a"),
    ],
)
def test_stills_that_cannot_be_paired_are_refused(tmp_path, names, message):
    stills(tmp_path, "a/1.png", "a/2.png", *names)
    with pytest.raises(InputError, match=message):
        open_sources(f"{tmp_path}/{{camera}}/*")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda folder: stills(folder, "b/2.png", size=(3, 4)), "2.png is 4x3, but .* is 8x6"),
        (lambda folder: (folder / "b/2.png").write_text("text"), "2.png cannot be read"),
        (lambda folder: (folder / "b/2.png").write_text(""), "2.png cannot be read"),
        (lambda folder: (folder / "b/Thumbs.db").touch(), "both stills .*Thumbs.db"),
    ],
)
def test_a_bad_still_is_named(tmp_path, spoil, message):
    stills(tmp_path, "a/1.png", "a/2.png", "b/1.png", "b/2.png")
    spoil(tmp_path)
    with pytest.raises(InputError, match=message):
        list(open_sources(f"{tmp_path}/{{camera}}/*")["b"].read(range(2)))


def test_videos_in_pieces_must_add_up_to_one_count(tmp_path):
    for name, count in {"a/0": 3, "a/1": 3, "b/0": 6}.items():
        film(tmp_path / f"{name}.mp4", range(count))
    pattern = f"{tmp_path}/{{camera}}/*.mp4"
    assert [len(source) for source in open_sources(pattern).values()] == [6, 6]
    film(tmp_path / "c/0.mp4", range(5))
    with pytest.raises(InputError, match="unequal frame counts: a has 6, b has 6, c has 5"):
        open_sources(pattern)
