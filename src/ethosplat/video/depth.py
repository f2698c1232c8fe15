"""Pixels of more than 8 bits, which a camera may not fill: 12-bit values in 16 look black."""

from collections.abc import Iterable

import av
import numpy as np

FULL_BITS = 16
SAMPLE_FRAMES = 16  # per file, that its depth is judged on
_DEPTHS = (8, 10, 12, 14, FULL_BITS)
_LIT_BITS = 12  # of 16, up to which a picture looks black
_BRIGHTEST = 0.9999  # The quantile that stands for white, so that hot pixels do not.
_METADATA_ROWS = 4  # at the top and bottom, over which a camera may write a counter and a time


def is_deep(frame: av.VideoFrame) -> bool:
    """Tell whether a frame's samples have more than 8 bits."""
    return _stored_bits(frame) > 8


def samples(frame: av.VideoFrame) -> np.ndarray:
    """Return a deep frame as uint16 gray (height, width) or RGB (height, width, 3)."""
    return frame.to_ndarray(format="gray16le" if len(frame.format.components) < 3 else "rgb48le")


def used_bits(frames: Iterable[av.VideoFrame]) -> int:
    """Return how many of the 16 bits of `samples` some deep frames use."""
    bits = 0
    for frame in frames:
        edge = min(_METADATA_ROWS, frame.height // 4)
        peak = np.quantile(samples(frame)[edge : frame.height - edge], _BRIGHTEST, method="lower")
        own = next(depth for depth in _DEPTHS if peak < 2**depth)
        # A format of 10 or 12 bits says what white is, unless it leaves the picture black.
        bits = max(bits, FULL_BITS if own > _LIT_BITS and _stored_bits(frame) < FULL_BITS else own)
    return bits


def _stored_bits(frame: av.VideoFrame) -> int:
    own = [component.bits for component in frame.format.components]
    return sum(own) if frame.format.is_bayer else max(own)
