import numpy as np
import pytest

from ethosplat.track import tail
from ethosplat.track.tail import find_tail

STEPS, LINK_MM = 90, 4
TIMES = np.arange(STEPS) / 30
LOW = np.full(STEPS, 0.14)
CENTER = np.outer(TIMES, [100, 0, 0])


def traces(links=18, evidence=1.5):
    """A straight tail behind a body that walks along x, traced on every other step."""
    found = np.full((STEPS, 25, 7), np.nan)
    along = np.arange(links + 1)
    found[::2, along, :3] = CENTER[::2, None] - np.outer(30 + LINK_MM * along, [1, 0, 0])
    found[::2, along, 3:6], found[::2, along, 6] = 0.4, evidence * along
    return found


@pytest.mark.parametrize("block", [1000, 7])
def test_wrong_short_and_missing_traces_are_mended_from_those_around_them(block, monkeypatch):
    monkeypatch.setattr(tail, "_BLOCK", block)
    given, center = traces(), CENTER.copy()
    given[10, :, 1] += 5 * np.arange(25)
    given[20, 12:], given[30:36], given[50:82] = np.nan, np.nan, np.nan
    center[5] = np.nan
    found = find_tail(given.__getitem__, center, TIMES, LOW)
    unknown = np.flatnonzero(np.isnan(found[:, 0, 0])).tolist()
    assert unknown[0] == 5 and {*range(62, 69)} <= {*unknown[1:]} <= {*range(60, 71)}
    true = CENTER[:, None] - np.outer(np.linspace(30, 102, tail.POINTS), [1, 0, 0])
    assert np.nanmax(np.abs(found[..., :3] - true)) < 1
    assert np.nanmax(np.abs(found[..., 3:] - 0.4)) < 1e-5


@pytest.mark.parametrize("given", [traces(links=5), traces(evidence=0.1), np.nan * traces()])
def test_an_animal_whose_traces_are_short_or_faint_has_no_tail(given):
    assert np.isnan(find_tail(given.__getitem__, CENTER, TIMES, LOW)).all()


def test_what_hangs_from_a_tall_body_is_no_tail():
    assert np.isnan(find_tail(traces().__getitem__, CENTER, TIMES, 3 * LOW)).all()
