"""Statistics over a stretch of time around each step, which skip missing values."""

import numpy as np

# Keeps a step that lies exactly on a window's edge inside it, whatever the rounding.
SLACK_S = 1e-6


def window_rows(time_s: np.ndarray, window_s: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the first row, and the row after the last, of the window centered on each step."""
    reach = window_s / 2 + SLACK_S
    return np.searchsorted(time_s, time_s - reach), np.searchsorted(time_s, time_s + reach)


def window_mean(values: np.ndarray, time_s: np.ndarray, window_s: float) -> np.ndarray:
    """Average (steps, columns) over each step's window. NaN where the window has no value."""
    first, stop = window_rows(time_s, window_s)

    def total(terms: np.ndarray) -> np.ndarray:
        running = np.pad(np.cumsum(terms, axis=0, dtype=float), ((1, 0), (0, 0)))
        return running[stop] - running[first]

    known = np.isfinite(values)
    count = total(known)
    return total(np.where(known, values, 0)) / np.where(count > 0, count, np.nan)


def window_variance(values: np.ndarray, time_s: np.ndarray, window_s: float) -> np.ndarray:
    """Like `window_mean`, for the variance."""
    squares = window_mean(np.square(values, dtype=float), time_s, window_s)
    return np.maximum(squares - window_mean(values, time_s, window_s) ** 2, 0)
