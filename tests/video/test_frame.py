import av
import cv2
import numpy as np
import pytest
from small_inputs import number_of, numbered

from ethosplat.video.frame import Frame
from ethosplat.video.probe import probe
from ethosplat.video.reader import read_frames
from ethosplat.video.writer import MovieWriter

FORMATS = ["yuv420p", "yuvj420p", "yuv422p", "yuv444p", "gray", "nv12", "yuv420p10le", "bgr24"]


def converted(image, **options):
    return av.VideoFrame.from_ndarray(image, format="rgb24").reformat(**options)


def difference(a, b):
    return np.abs(a.astype(float) - b)


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("size", [(70, 48), (67, 45)])
def test_a_region_is_that_part_of_the_whole(name, size):
    frame = Frame(converted(numbered(7, size), format=name))
    whole = frame.rgb()
    assert whole.shape == (size[1], size[0], 3) and whole.dtype == np.uint8
    rng = np.random.default_rng(0)
    for _ in range(40):
        (x0, x1), (y0, y1) = (sorted(rng.choice(side + 1, 2, replace=False)) for side in size)
        assert difference(frame.region(x0, y0, x1, y1), whole[y0:y1, x0:x1]).max() <= 1
    with pytest.raises(ValueError, match="no window"):
        frame.region(-1, 0, 5, 5)


@pytest.mark.parametrize("name", ["yuv420p", "yuv444p", "yuv420p10le"])
@pytest.mark.parametrize("colorspace", ["ITU601", "ITU709"])
@pytest.mark.parametrize("color_range", ["MPEG", "JPEG"])
def test_colors_follow_the_range_and_the_matrix(name, colorspace, color_range):
    for color in [(220, 30, 40), (20, 200, 60), (10, 40, 240), (0, 0, 0), (255, 255, 255)]:
        image = np.full((16, 16, 3), color, np.uint8)
        options = {"dst_colorspace": colorspace, "dst_color_range": color_range}
        frame = Frame(converted(image, format=name, **options))
        assert difference(frame.rgb(), color).max() <= 3
        assert difference(frame.shrunk(4, 4), color).max() <= 3


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("size", [(80, 60), (125, 94), (53, 40), (640, 480)])
def test_a_thumbnail_averages_areas(name, size):
    rng = np.random.default_rng(0)
    smooth = cv2.resize(rng.uniform(70, 180, (6, 8, 3)), (640, 480))
    image = (smooth + rng.uniform(-40, 40, (480, 640, 1))).astype(np.uint8)
    frame = Frame(converted(image, format=name))
    expected = cv2.resize(frame.rgb(), size, interpolation=cv2.INTER_AREA)
    assert difference(frame.shrunk(*size), expected).mean() < 2.5


@pytest.mark.parametrize("name", ["yuv420p", "yuv422p", "yuv444p", "gray", "rgb24"])
def test_planes_are_reduced_where_the_whole_image_has_them(name):
    y, x = np.indices((64, 80))
    ramps = np.dstack([20 + 2.5 * x, 220 - 3 * y, 60 + x + y]).astype(np.uint8)
    frame = Frame(av.VideoFrame.from_ndarray(ramps, format="rgb24").reformat(format=name))
    whole = frame.rgb()
    for factor in (1, 2, 4):
        small = cv2.resize(whole, (80 // factor, 64 // factor), interpolation=cv2.INTER_AREA)
        assert difference(frame.reduced(factor, 3, 1, 14, 12), small[1:12, 3:14]).mean() < 0.8


def test_a_movie_appears_whole_and_plays_in_browsers(tmp_path):
    path = tmp_path / "new" / "a.mp4"
    with MovieWriter(path, 29.97) as movie:
        for number in range(12):
            image = numbered(number, (65, 47))
            image[24:] = (200, 40, 60)
            movie.write(image)
        assert not path.exists()
    assert list(path.parent.iterdir()) == [path]
    assert probe(path)[:3] == (12, (66, 48), pytest.approx(29.97))
    frames = list(read_frames([path], [12], range(12)))
    assert list(map(number_of, frames)) == list(range(12))
    assert difference(frames[5].rgb()[36:], (200, 40, 60)).max() <= 4
    with av.open(str(path)) as container:
        codec = container.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt) == ("h264", "yuv420p")
    assert path.read_bytes().index(b"moov") < path.read_bytes().index(b"mdat")


def test_a_failed_movie_leaves_nothing(tmp_path):
    with pytest.raises(ValueError, match="80x48"), MovieWriter(tmp_path / "a.mp4", 30) as movie:
        movie.write(numbered(0))
        movie.write(numbered(1, (80, 48)))
    with pytest.raises(ValueError, match="no frame"), MovieWriter(tmp_path / "a.mp4", 30):
        pass
    assert not list(tmp_path.iterdir())
