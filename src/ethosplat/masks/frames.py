"""A recording's frames, step by step."""

from collections.abc import Iterable, Iterator, Sequence

from ethosplat.project.plan import Recording
from ethosplat.video.reader import Frame, read_views


def read_steps(
    recording: Recording,
    steps: Iterable[int],
    threads: int = 1,
    names: Sequence[str] | None = None,
    with_masks: bool = False,
) -> Iterator[list[Frame]]:
    """Yield the named cameras' frames (by default the input cameras'), then their mask videos'."""
    names = recording.input_cameras if names is None else names
    footage = [recording.videos[name] for name in names]
    footage += [recording.masks[name] for name in names if with_masks]
    return read_views([(video.files, video.frames) for video in footage], list(steps), threads)
