import re

import keypoint_files as files
import numpy as np
import pytest
from keypoint_files import PARTS
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from ethosplat.errors import InputError
from ethosplat.io.poses.formats import open_source, read_poses

POINTS = np.random.default_rng(0).uniform(1, 900, (4, 3, 3))
POINTS[1, 2] = np.nan
PIXELS = POINTS[..., :2]


def assert_reads(path, points, confidence, frames=(0, 1, 2, 3), names=PARTS):
    source = open_source(path)
    poses = read_poses(source)
    assert (source.names, source.length) == (names, frames[-1] + 1)
    assert (source.dimensions, tuple(poses.frames)) == (points.shape[-1], frames)
    assert_allclose(poses.points, points, atol=1e-3)
    assert_allclose(poses.confidence[:, 0], confidence, atol=1e-6)


@pytest.mark.filterwarnings("ignore:serializing objects with pickle")
@pytest.mark.parametrize("animals", [None, ["mouse", "spare"]])
@pytest.mark.parametrize("name", ["k.csv", "k.h5"])
def test_deeplabcut(tmp_path, name, animals):
    assert_reads(files.deeplabcut(tmp_path / name, PIXELS, animals=animals), PIXELS, 0.9)


@pytest.mark.filterwarnings("ignore:serializing objects with pickle")
@pytest.mark.parametrize("name", ["k.csv", "k.h5"])
@pytest.mark.parametrize("unseen", [-1.0, 0.01])
def test_deeplabcuts_padding_and_faint_guesses_are_no_animal(tmp_path, name, unseen):
    padded, likelihood = np.nan_to_num(PIXELS, nan=-1), np.where(PIXELS[..., 0] > 0, 0.9, -1)
    path = files.deeplabcut(tmp_path / name, padded, likelihood, animals=["a", "b"], unseen=unseen)
    assert_reads(path, PIXELS, 0.9)
    with pytest.raises(InputError, match="2 animals at once"):
        open_source(files.deeplabcut(path, PIXELS, animals=["a", "b"], unseen=0.5))


@pytest.mark.parametrize(
    "save",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: re.sub(r"(\d)\.(\d)", r"\1,\2", text.replace(",", ";")),
        lambda text: 'Day 1, 12" box\n\n' + text.replace("\n", "\n,,,\n\n"),
        lambda text: text.replace(",", ", ").replace("coords, x", "Coords, X"),
    ],
)
def test_tables_read_the_same_however_they_were_saved(tmp_path, save):
    predicted = {frame: [(pixels, 0.9)] for frame, pixels in enumerate(PIXELS)}
    for path, points in (
        (files.deeplabcut(tmp_path / "k.csv", PIXELS), PIXELS),
        (files.anipose(tmp_path / "a.csv", POINTS), POINTS),
        (files.sleap(tmp_path / "s.csv", predicted, format="instances"), PIXELS),
        (files.sleap(tmp_path / "p.csv", predicted, format="points"), PIXELS),
    ):
        path.write_bytes(save(path.read_text()).encode())
        assert_reads(path, points, 0.9)


@pytest.mark.parametrize("name", ["k.slp", "k.analysis.h5"])
def test_sleap_tracks_are_joined_and_corrections_trusted(tmp_path, name):
    animals = {2: [(PIXELS[0], 0.5)], 3: [(PIXELS[1], 0.75)], 6: [(PIXELS[2], None)]}
    animals[4] = [(PIXELS[3], 0.5), (PIXELS[0], 0.5)]
    path = files.sleap(tmp_path / name, dict(sorted(animals.items())))
    poses = read_poses(source := open_source(path))
    assert (source.names, source.length, poses.frames.tolist()) == (PARTS, 7, [2, 3, 6])
    assert_allclose(poses.points, PIXELS[:3], atol=1e-3)
    assert poses.confidence[:2, 0].tolist() == [0.5, 0.75] and not (poses.confidence[2] < 1).any()
    with pytest.raises(InputError, match="2 animals at once"):
        open_source(files.sleap(tmp_path / f"two-{name}", {0: animals[4]}))


@pytest.mark.parametrize("layout", ["sleap", "instances", "frames", "points"])
@pytest.mark.parametrize("empty", [False, True])
def test_sleaps_tables(tmp_path, layout, empty):
    two = [(PIXELS[3], 0.5), (PIXELS[0], 0.5)]
    animals = {
        2: [(PIXELS[0], 0.5)],
        3: [(PIXELS[1], 0.75)],
        4: two,
        6: [two[0], (PIXELS[2], None)],
    }
    path = files.sleap(tmp_path / "k.csv", animals, format=layout, include_empty=empty)
    poses = read_poses(source := open_source(path))
    assert (sorted(source.names), source.length) == (sorted(PARTS), 7)
    assert poses.frames.tolist() == [2, 3, 6]
    assert_allclose(poses.points, PIXELS[:3, list(map(PARTS.index, source.names))], atol=1e-3)
    assert_allclose(poses.confidence[:, source.names.index("nose")], [0.5, 0.75, np.nan])
    with pytest.raises(InputError, match="2 animals at once"):
        open_source(files.sleap(path, {0: two}, format=layout))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("frame_idx,video_path,a.x,a.y\n0,1.mp4,5,5\n1,2.mp4,5,5", "several videos"),
        ("frame_idx,a.x,a.score\n0,5,1", "no column `a.y`"),
        ("frame_idx,a.x,a.y\n0,5,5\n1,5", "ends in the middle of a row"),
        ("frame_idx,a.x,a.y\n7,5,left", "'left' in frame 7"),
    ],
)
def test_a_spoiled_table_of_sleap_is_refused(tmp_path, text, message):
    (tmp_path / "k.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        open_source(tmp_path / "k.csv")


def test_aniposes_change_of_axes_is_undone(tmp_path):
    axes = Rotation.from_rotvec([0.3, -1, 2]).as_matrix()
    assert_reads(files.anipose(tmp_path / "k.csv", POINTS, axes, (90, -40, 500)), POINTS, 0.9)


@pytest.mark.parametrize(
    ("ids", "frames", "v73"),
    [([1, 34, 67, 134], (0, 1, 2, 4), False), ([51, 61, 71, 81], (5, 6, 7, 8), True)],
)
def test_dannce_counts_milliseconds(tmp_path, ids, frames, v73):
    assert_reads(files.dannce(tmp_path / "k.mat", POINTS, ids, v73), POINTS, 0.05, frames)


def test_unnamed_points_take_the_names_beside_them(tmp_path):
    path = files.points3d(tmp_path / "points3d.h5", POINTS)
    assert_reads(path, POINTS, np.nan, names=["keypoint1", "keypoint2", "keypoint3"])
    files.sleap(tmp_path / "top.analysis.h5", {0: [(PIXELS[0], 1)]})
    assert_reads(path, POINTS, np.nan)
    with pytest.raises(InputError, match=r"has 2 keypoints, and .*top\.analysis\.h5"):
        open_source(files.points3d(path, POINTS[:, :2]))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: text[:-60], "ends in the middle of a row"),
        (lambda text: text.replace("\n2,", "\nimg2.png,"), "'img2.png', which is no frame"),
        (lambda text: text.replace("\n2,", "\n1,"), "two rows for one frame"),
        (lambda text: text.replace("0.9\n", "high\n", 1), "'high' in frame 0"),
        (lambda text: text.replace("left_ear", "nose"), "one `x` column for each"),
        (lambda text: text.replace("coords,x,y", "coords,x,u"), "no `y` for nose"),
        (lambda text: text[: text.index("\n0,")], "no row below"),
        (lambda text: "", "neither DeepLabCut's"),
    ],
)
def test_a_spoiled_table_is_refused(tmp_path, spoil, message):
    path = files.deeplabcut(tmp_path / "k.csv", PIXELS)
    path.write_text(spoil(path.read_text()))
    with pytest.raises(InputError, match=message):
        read_poses(open_source(path))


@pytest.mark.parametrize("suffix", [".h5", ".slp", ".mat", ".npy"])
def test_what_is_no_keypoint_file_is_refused(tmp_path, suffix):
    (path := tmp_path / f"k{suffix}").write_bytes(bytes(range(256)))
    with pytest.raises(InputError, match=re.escape(str(path))):
        open_source(path)


@pytest.mark.parametrize(
    ("pattern", "shape", "name", "first"),
    [
        ("lightning*.csv", (2000, 8, 2), "paw1LH_top", [78.547, 123.508]),
        ("vid1*.h5", (12, 4, 2), "bodypart1", [635.372, 6.215]),
        ("*AVG.mat", (1000, 22, 3), "EarL", [104.160, 37.636, 76.437]),
    ],
)
def test_real_files(shared, pattern, shape, name, first):
    poses = read_poses(source := open_source(next((shared / "data/keypoints").glob(pattern))))
    assert (poses.points.shape, source.names[0], source.length) == (shape, name, shape[0])
    assert_allclose(poses.points[0, 0], first, atol=1e-3)
