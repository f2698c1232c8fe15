"""What a recording keeps from its last manifest, so that finished results stay current."""

from ethosplat.project.clocks import SAME_RATE
from ethosplat.project.footage import Footage
from ethosplat.project.frames import cache_of
from ethosplat.project.plan import Recording
from ethosplat.video.probe import Cache

_DATE_SLACK_NS = 2 * 10**9  # by which archives and some file systems round a file's date


def carry_over(recording: Recording, earlier: Recording) -> None:
    """Give a newly checked recording the identities, dates and rate that still hold."""
    recording.known_as = dict(earlier.known_as)
    for kind in ("videos", "masks"):
        cache = cache_of(recording.project, kind)
        now, before = getattr(recording, kind), getattr(earlier, kind)
        for camera in now.keys() & before.keys():
            new, old = now[camera], before[camera]
            for logs in (False, True)[: 1 + bool(new.logs and old.logs)]:
                if not old.contents and _looks_same(recording, new, old, logs, cache):
                    name = new.identity(kind, camera, logs)
                    recording.known_as[name] = old.identity(kind, camera, logs)
                stamps = old.stamps[old.part(logs)]
                same = recording.identity(kind, camera, logs) == earlier.identity(
                    kind, camera, logs
                )
                if same and len(stamps) == len(new.stamps[new.part(logs)]):
                    new.stamps[new.part(logs)] = stamps
    _keep_rate(recording, earlier)


def chunk_length(earlier: Recording | None, wanted: int) -> int:
    """Leave a finished recording its chunks, so that a new `chunk_steps` reruns nothing."""
    stores = [earlier.project.store(earlier.name, n) for n in ("splats", "embedding") if earlier]
    if earlier and any((store / "zarr.json").exists() for store in stores):
        return earlier.chunk_steps
    return wanted


def _looks_same(recording: Recording, new: Footage, old: Footage, logs: bool, cache: Cache) -> bool:
    """Compare files with a manifest that has no digests, but only their sizes and dates.

    The size of compressed video depends on every frame. Where it does not, the date must agree.
    """
    (sizes, dates), (old_sizes, old_dates) = (
        zip(*video.stamps[video.part(logs)], strict=True) for video in (new, old)
    )
    if logs:  # What they say is compared too, through the steps and the rate that they give.
        return sizes == old_sizes
    if (sum(new.frames), new.size) != (sum(old.frames), old.size):
        return False
    indexes = (cache.index(recording.project / file, content) for file, content in new.pieces)
    if all(index.sized_by_content for index in indexes):
        return (sizes, new.frames) == (old_sizes, old.frames)
    return sum(sizes) == sum(old_sizes) and abs(max(dates) - max(old_dates)) <= _DATE_SLACK_NS


def _keep_rate(recording: Recording, earlier: Recording) -> None:
    """Keep the rate that masks were made at, if it is measured as nearly the same.

    It moves a little when timestamps are added, or when a camera is left out.
    """
    if recording.fps_from_sheet or abs(earlier.working_fps / recording.fps - 1) >= SAME_RATE:
        return
    shared = recording.videos.keys() & earlier.videos.keys()
    same = any(recording.identity("videos", n) == earlier.identity("videos", n) for n in shared)
    if recording.timed_by_logs:
        as_it_was = earlier.timed_by_logs and earlier.fps == recording.fps
        recording.nominal_fps = earlier.nominal_fps if as_it_was else earlier.working_fps
    elif same and not earlier.fps_from_sheet and earlier.working_fps != recording.fps:
        recording.nominal_fps = earlier.working_fps
