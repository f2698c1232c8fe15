"""Stacks, and pixels of more than 8 bits."""

import cv2
import numpy as np
import pytest
import tifffile
from small_inputs import encode, number_of, numbered

from ethosplat.errors import InputError
from ethosplat.video.probe import Cache
from ethosplat.video.reader import read_frames

COLOR = np.stack([numbered(number) for number in range(20)])
GRAY = COLOR[..., 1]
STACKS = {
    "gray": (GRAY, {}),
    "color": (COLOR, {"photometric": "rgb"}),
    "planes": (COLOR.transpose(0, 3, 1, 2), {"photometric": "rgb", "planarconfig": "separate"}),
    "big": (GRAY, {"bigtiff": True}),
    "deflated": (COLOR, {"photometric": "rgb", "compression": "zlib"}),
    "deflated, 12 bits": (GRAY.astype(np.uint16) * 16, {"compression": "zlib", "byteorder": ">"}),
    "deflated, 36 bits": (
        COLOR.astype(np.uint16) * 16,
        {"photometric": "rgb", "compression": "zlib"},
    ),
    "inverted": (255 - GRAY, {"photometric": "miniswhite"}),
    "12 bits": (GRAY.astype(np.uint16) * 16, {"byteorder": ">"}),
    "ImageJ past 4 GB": (
        GRAY.astype(np.uint16) * 16,
        {"imagej": True, "truncate": True, "byteorder": ">", "metadata": {"axes": "TYX"}},
    ),
}


def assert_shows(path, wanted, levels=1):
    steps = [0, 1, 9, 10, 19]
    for step, frame in zip(steps, read_frames([path], [20], steps), strict=True):
        assert number_of(frame) == step
        assert np.abs(frame.rgb() - np.atleast_3d(wanted[step]).astype(int)).max() <= levels


@pytest.mark.parametrize("kind", [*STACKS, "LZW"])
def test_each_page_of_a_stack_is_a_frame(tmp_path, kind):
    path = tmp_path / "a.tif"
    if kind == "LZW":
        cv2.imwritemulti(str(path), list(GRAY), [cv2.IMWRITE_TIFF_COMPRESSION, 5])
    else:
        tifffile.imwrite(path, STACKS[kind][0], **STACKS[kind][1])
    assert not Cache().index(path).has_rate
    assert_shows(path, COLOR if kind in STACKS and STACKS[kind][0].ndim == 4 else GRAY)


@pytest.mark.parametrize("kind", ["gray", "deflated", "ImageJ past 4 GB"])
def test_a_stack_that_is_cut_short_is_refused(tmp_path, kind):
    tifffile.imwrite(path := tmp_path / "a.tif", STACKS[kind][0], **STACKS[kind][1])
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=r"a\.tif is damaged or cut short"):
        Cache().index(path)


def test_pages_that_are_no_frames_are_refused(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", COLOR.transpose(0, 3, 1, 2), imagej=True)
    with pytest.raises(InputError, match="hyperstack"):
        Cache().index(tmp_path / "a.tif")
    tifffile.imwrite(tmp_path / "b.tif", GRAY / np.float32(255))
    with pytest.raises(InputError, match="float32"):
        Cache().index(tmp_path / "b.tif")


@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
@pytest.mark.parametrize(("stored", "images"), [("gray16le", GRAY), ("gbrp16le", COLOR)])
def test_deep_pixels_keep_their_contrast(tmp_path, bits, stored, images):
    deep = (images * ((2**bits - 1) / 255)).round().astype(np.uint16)
    given = "gray16le" if images is GRAY else "rgb48le"
    assert_shows(encode(tmp_path / "a.mkv", deep, "ffv1", stored, given), images, levels=2)


def test_white_is_judged_on_the_whole_video_and_not_on_hot_pixels(tmp_path):
    images = np.full((60, 120, 160), 200, np.uint16)
    images[40:] = 3000
    images[:, 0, :4] = images[:, -2:, :64] = images[:, 50, 50] = 65535
    path = encode(tmp_path / "a.mkv", images, "ffv1", "gray16le", "gray16le")
    assert [f.rgb()[9, 9, 0] for f in read_frames([path], [60], [0, 59])] == [12, 187]


def test_twelve_bits_in_sixteen_that_were_compressed_to_ten(tmp_path):
    images = np.uint16(GRAY) * 15
    path = encode(tmp_path / "a.mp4", images, "libx264", "yuv420p10le", "gray16le")
    assert Cache().index(path).bits == 12
    assert [number_of(frame) for frame in read_frames([path], [20], [3, 19])] == [3, 19]


def test_a_dim_video_whose_format_has_ten_bits_stays_dim(tmp_path):
    path = encode(tmp_path / "a.mkv", GRAY.astype(np.uint16) // 2, "ffv1", "gray10le", "gray10le")
    assert next(read_frames([path], [20], [1])).rgb().max() == 32


def test_a_stream_of_pictures_has_no_rate(tmp_path):
    found = Cache().index(encode(tmp_path / "a.mjpeg", GRAY, "mjpeg", "yuvj420p"))
    assert (found.info.frames, found.has_rate) == (20, False)
