"""The names that cameras and recorders give to the pieces of a video."""

from pathlib import Path

import numpy as np
import pytest

from ethosplat.errors import InputError
from ethosplat.video.pieces import are_alike, in_order, refuse_gap

# Each piece has 18,000 frames, and lasts ten minutes.
WHOLE = {
    "GoPro": "GH010456 GH020456 GH030456 GH040456",
    "old GoPro": "GOPR0456 GP010456 GP020456 GP030456",
    "GoPro folders": "100GOPRO/GX080009 100GOPRO/GX090009 100GOPRO/GX100009 101GOPRO/GX110009",
    "GoPro loop": "GHAA0007 GHAA0008 GHAA0009 GHAA0010",
    "campy": "cam1/0 cam1/18000 cam1/36000 cam1/54000",
    "last frames": "18000 36000 54000 72000",
    "frame ranges": "0-17999 18000-35999 36000-53999 54000-71999",
    "Miniscope": "cam1/8 cam1/9 cam1/10 cam1/11",
    "Motif": "000000 000001 000002 000003",
    "SpinView": " ".join(f"m-01312024235000-000{k}" for k in range(4)),
    "FlyCapture": " ".join(f"fc2_save_2024-01-31-235000-000{k}" for k in range(4)),
    "date and count": " ".join(f"2024-01-31_000{k}" for k in range(4)),
    "count over days": "31-01-2024/p7 31-01-2024/p8 01-02-2024/p9 01-02-2024/p10",
    "old DJI": "DJI_0003_001 DJI_0003_002 DJI_0003_003 DJI_0003_004",
    "DJI": "DJI_20240131234000_0001_D DJI_20240131235001_0002_D DJI_20240201000001_0003_D "
    "DJI_20240201001000_0004_D",
    "pylon": "a2A__40_20231231_234000120 a2A__40_20231231_235000125 a2A__40_20240101_000000131 "
    "a2A__40_20240101_001000140",
    "Bonsai": "v2024-02-29T23_40_00 v2024-02-29T23_50_00 v2024-03-01T00_00_00 v2024-03-01T00_10_00",
    "day first": "c1_31-01-2024_23-40-00 c1_31-01-2024_23-50-00 c1_01-02-2024_00-00-00 "
    "c1_01-02-2024_00-10-00",
    "either first": "01.02.2024_23.40 01.02.2024_23.50 02.02.2024_00.00 02.02.2024_00.10",
    "month first": "12312023234000 12312023235000 01012024000000 01012024001000",
    "short year": "31-12-23_23-40-00 31-12-23_23-50-00 01-01-24_00-00-00 01-01-24_00-10-00",
    "time first": "23h40m00s_31-01-2024 23h50m00s_31-01-2024 00h00m00s_01-02-2024 "
    "00h10m00s_01-02-2024",
    "month names": "31Jan2024_234000 31Jan2024_235000 01Feb2024_000000 01Feb2024_001000",
    "AM and PM": "1-31-2024_11-40-00_AM 1-31-2024_11-50-00_AM 1-31-2024_12-00-00_PM "
    "1-31-2024_12-10-00_PM",
    "time alone": "cam1_23-40-00 cam1_23-50-00 cam1_00-00-00 cam1_00-10-00",
    "dated folder": " ".join(
        f"2024-01-31/top/{t}" for t in ("234000", "235000", "000000", "001000")
    ),
    "unpadded": "1_31_2024/H23_M40_S0 1_31_2024/H23_M50_S0 2_1_2024/H0_M0_S0 2_1_2024/H0_M10_S0",
    "bare time": "234000 235000 000000 001000",
    "Unix time": "1706744400 1706745000 1706745601 1706746200",
    "Unix milliseconds": "1706744400010 1706745000020 1706745600015 1706746200031",
    **{
        form: " ".join(form.format(k) for k in range(1, 5))
        for form in (
            *("2024-01-31_{}of4", "2024-01-31_{}_30fps", "2024-01-31_{}_3", "20240131_0{}_m7"),
            *("2024_01_31_0{}_m12", "mouse1987_day3_{}", "cage2001_3_{}", "2024_m7_{}"),
        )
    },
    "a count after a day": "2024-01-31_08 2024-01-31_09 2024-01-31_10 2024-01-31_11",
    "count and time": "1_100000 2_101000 3_102000 4_103000",
    "count and Unix time": "1_1706695200 2_1706695800 3_1706696400 4_1706697000",
    "count over folders": "100MEDIA/DJI_0998 100MEDIA/DJI_0999 101MEDIA/DJI_1000 101MEDIA/DJI_1001",
    "tens": "part10 part20 part30 part40",
}


def paths(names):
    return [Path(f"{name}.mp4") for name in names.split()]


def check(files, seconds=600.0):
    refuse_gap(files, [18_000] * len(files), np.full(len(files), seconds))


@pytest.mark.parametrize("kind", WHOLE)
def test_pieces_are_put_in_order_and_a_lost_one_is_found(kind):
    files = paths(WHOLE[kind])
    assert are_alike(files)
    assert in_order(files[::-1]) == in_order(sorted(files)) == files
    check(files)
    for kept in ([0, 1, 3], [0, 2, 3], [0, 2], [1, 3]):
        some = [files[k] for k in kept]
        assert in_order(some[::-1]) == some
        gap = int(np.diff(kept).argmax())
        with pytest.raises(InputError, match=f"missing between {some[gap]} .*{some[gap + 1]}"):
            check(some)


@pytest.mark.parametrize(
    ("names", "seconds", "message"),
    [
        ("GH010456 GH020456 GH010457", 600, "separate GoPro clips"),
        ("2024-01-30_10-00-00 2024-01-31_10-00-00", 600, "86400 s apart"),
        ("2024-01-30 2024-01-31", 600, "separate takes"),
        ("10_00_00/0 10_00_00/1 11_00_00/0", 600, "3600 s apart"),
        ("m-01312024100000-0000 m-01312024100000-0001 m-01312024110000-0000", 600, "separate"),
        ("240130_100000 240131_143000", 60, "separate"),
        ("01-30-24_10-00 01-31-24_14-30", 60, "separate"),
        ("240131_10_00 240131_11_20", 60, "separate"),
        ("240131_10_30 240131_11_00", 60, "separate"),
        ("0130_1000 0131_1430", 60, "separate"),
        ("trial1_100000 trial2_143000", 60, "separate"),
        ("1_1706695200 2_1706795200", 60, "separate"),
        ("2024-01-15_trial1 2024-01-31_trial2", 60, "separate"),
        ("m7_1-30-2024 m7_1-31-2024", 60, "separate takes"),
        ("1-31-2024_9-30 1-31-2024_10-30", 60, "3600 s apart"),
        ("cam1/0 cam1/2", 67, "missing"),
        ("2024-01-31/cam1/0 2024-01-31/cam1/2", 120, "missing"),
        ("000000 000002", 2, "missing"),
        ("2024-01-31_0000 2024-01-31_0002", 67, "missing"),
        ("2024-01-31_10-00-00 2024-01-31_10-00-02", 1, "missing"),
    ],
)
def test_what_only_looks_like_one_video_is_refused(names, seconds, message):
    with pytest.raises(InputError, match=message):
        check(in_order(paths(names)), seconds)


def test_first_frames_that_look_like_times_of_day():
    files = paths(" ".join(f"2024-01-31/top/{first:04}" for first in (0, 1000, 2000)))
    assert in_order(files[::-1]) == files
    refuse_gap(files, [1000] * 3, np.full(3, 33.3))


def test_micro_manager_leaves_the_first_stack_unnumbered():
    files = [Path(f"m_MMStack_Pos0{number}.ome.tif") for number in ("", "_1", "_2")]
    assert are_alike(files) and in_order(files[::-1]) == files
    assert not are_alike(paths("cam1 cam1_1"))
