import av
import numpy as np
import pytest
from small_inputs import B_FRAMES, SIZE, film, number_of

from ethosplat.errors import InputError
from ethosplat.video import reader
from ethosplat.video.probe import frame_times, probe
from ethosplat.video.reader import Video, read_frames, read_views

GROUPS = f"{B_FRAMES}:keyint=10"
KINDS = {
    "one keyframe.mp4": {},
    "closed.mp4": {"x264": GROUPS},
    "open.mp4": {"x264": f"{GROUPS}:open-gop=1"},
    "open.mkv": {"x264": f"{GROUPS}:open-gop=1"},
    "late start.mp4": {"x264": GROUPS, "pts": range(300, 350)},
    "late start.mkv": {"x264": GROUPS, "pts": range(300, 350)},
    "fragments.mp4": {"x264": GROUPS, "movflags": "frag_keyframe+empty_moov"},
    "uneven.mp4": {"x264": GROUPS, "pts": [*range(25), *range(25, 75, 2)]},
    "transport.ts": {"x264": GROUPS},
    "b-frames.avi": {"x264": GROUPS},
    "plain.avi": {"x264": "bframes=0:keyint=10"},
    "mpeg4.avi": {"codec": "mpeg4"},
    "mpeg4.mp4": {"codec": "mpeg4"},
    "mjpeg.avi": {"codec": "mjpeg"},
    "bare.h264": {"x264": GROUPS},
}


@pytest.mark.slow
@pytest.mark.parametrize("name", KINDS)
def test_any_way_in_gives_the_pixels_of_a_sequential_read(tmp_path, name):
    path = film(tmp_path / name, range(50), **KINDS[name])
    info = probe(path)
    assert (info.frames, info.size, info.times[0]) == (50, SIZE, 0)
    whole = list(read_frames([path], [50], range(50)))
    assert [number_of(frame) for frame in whole] == list(range(50))
    for steps in [*(range(start, 50)[:3] for start in range(50)), [2, 19, 20, 38, 49]]:
        for step, frame in zip(steps, read_frames([path], [50], steps), strict=True):
            assert np.array_equal(frame.rgb(), whole[step].rgb())


def test_frames_that_an_edit_list_hides_are_not_counted(tmp_path):
    path = film(tmp_path / "cut.mp4", range(50), GROUPS, pts=range(-14, 36))
    assert probe(path).frames == 36
    assert [number_of(f) for f in read_frames([path], [36], [0, 1, 20, 35])] == [14, 15, 34, 49]
    assert number_of(next(read_frames([path], [36], [3]))) == 17


def test_it_seeks_only_to_skip_a_keyframe(tmp_path, monkeypatch):
    path = film(tmp_path / "a.mp4", range(50), GROUPS)
    seeks, seek = [], reader._Piece._seek
    monkeypatch.setattr(reader._Piece, "_seek", lambda *args: seeks.append(seek(*args)))
    list(read_frames([path], [50], [3, 9, 10, 18, 43, 47]))
    assert len(seeks) == 1


def test_pieces_read_and_time_as_one_video(tmp_path):
    spans = [range(5), range(5, 10), range(10, 60)]
    files = [film(tmp_path / f"{span[0]}.mp4", span) for span in spans]
    steps = [0, 4, 10, 11, 59]
    assert [number_of(f) for f in read_frames(files, [5, 5, 50], steps)] == steps
    assert np.allclose(frame_times(map(probe, files)), np.arange(60) / 30)


def test_times_follow_a_change_of_rate(tmp_path):
    ticks = np.array([*range(0, 40, 4), *range(40, 90, 5)])
    info = probe(film(tmp_path / "a.mp4", range(20), rate=120, pts=ticks.tolist()))
    assert np.allclose(info.times, ticks / 120)
    assert info.fps == pytest.approx(19 / (85 / 120))


@pytest.mark.parametrize("threads", [1, 3])
def test_views_stay_in_lockstep(tmp_path, threads):
    videos = [
        Video([film(tmp_path / f"{n}.mp4", range(n, n + 30), GROUPS)], [30]) for n in (0, 50, 99)
    ]
    views = read_views(videos, ([n] * len(videos) for n in (1, 2, 25)), threads)
    assert [list(map(number_of, v)) for v in views] == [[s, s + 50, s + 99] for s in (1, 2, 25)]
    assert list(read_views(videos, [], threads)) == []
    with pytest.raises(InputError, match="no frame 30"):
        list(read_views(videos, [[n] * len(videos) for n in (29, 30)], threads))


@pytest.mark.parametrize(
    ("name", "options"),
    [("a.mp4", {}), ("a.mp4", {"movflags": "faststart"}), ("a.mkv", {}), ("a.avi", {})],
)
def test_a_file_cut_short_is_refused(tmp_path, name, options):
    path = film(tmp_path / name, range(60), GROUPS, **options)
    content = path.read_bytes()
    with av.open(str(path)) as container:
        packet = list(container.demux(video=0))[30]
    for end in (packet.pos, packet.pos + packet.size // 2):
        path.write_bytes(content[:end])
        with pytest.raises(InputError, match=name):
            probe(path)


@pytest.mark.parametrize("content", [None, b"", b"version https://git-lfs.github.com/spec/v1\n"])
def test_a_file_that_is_no_video_is_refused(tmp_path, content):
    if content is not None:
        (tmp_path / "a.mp4").write_bytes(content)
    with pytest.raises(InputError, match=r"a\.mp4"):
        probe(tmp_path / "a.mp4")


@pytest.mark.parametrize("kept_bytes", [0, 12])
def test_a_damaged_frame_is_an_error_and_shifts_nothing(tmp_path, kept_bytes):
    path = film(tmp_path / "a.mp4", range(40), "bframes=0:keyint=10:scenecut=0")
    with av.open(str(path)) as container:
        packet = list(container.demux(video=0))[20]
    content = bytearray(path.read_bytes())
    content[packet.pos + kept_bytes : packet.pos + packet.size] = bytes(packet.size - kept_bytes)
    path.write_bytes(content)
    seen = []
    with pytest.raises(InputError, match=r"a\.mp4"):
        for frame in read_frames([path], [40], range(40)):
            seen.append(number_of(frame))
    assert seen == list(range(20))


def test_a_video_that_changed_since_the_check_is_refused(tmp_path):
    path = film(tmp_path / "a.mp4", range(10))
    assert probe(path).frames == 10
    film(path, range(9))
    with pytest.raises(InputError, match="has 9 frames, but had 10"):
        next(read_frames([path], [10], [0]))


def test_a_video_that_players_would_turn_is_refused(tmp_path):
    upright, turned = film(tmp_path / "a.mp4", range(5)), tmp_path / "b.mp4"
    with av.open(str(upright)) as source, av.open(str(turned), "w") as copy:
        stream = copy.add_stream_from_template(source.streams.video[0])
        stream.set_display_rotation(180)
        for packet in list(source.demux())[:-1]:
            packet.stream = stream
            copy.mux(packet)
    with pytest.raises(InputError, match="180 degrees"):
        probe(turned)


def test_steps_must_increase(tmp_path):
    with pytest.raises(ValueError, match="increase"):
        list(read_frames([film(tmp_path / "a.mp4", range(5))], [5], [2, 2]))


def test_seeking_in_video_from_an_old_x264_that_needs_its_first_frame(shared):
    path = shared / "data/openfield_mouse/videos/m3v1mp4.mp4"
    assert probe(path).frames == 2330
    with av.open(str(path)) as container:
        expected = next(f for n, f in enumerate(container.decode(video=0)) if n == 270)
    frame = next(read_frames([path], [2330], [270]))
    assert np.array_equal(frame.rgb(), reader.Frame(expected).rgb())
