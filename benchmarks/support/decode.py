"""Decode every frame of some videos side by side, and do nothing with them."""

import sys
from concurrent.futures import ThreadPoolExecutor

import av


def count_frames(video: str) -> int:
    """Decode a video to its planes."""
    with av.open(video) as container:
        container.streams.video[0].thread_count = 1
        return sum(1 for _ in container.decode(video=0))


if __name__ == "__main__":
    with ThreadPoolExecutor() as pool:
        print(min(pool.map(count_frames, sys.argv[1:])))
