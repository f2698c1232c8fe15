"""The acquisition clock of a finished recording."""

from ethosplat.export.source import Source
from ethosplat.project.acquisition import Clock, acquisition_clock


def read_clock(source: Source) -> Clock:
    """Time the track's steps, and show the user any doubt about their clock."""
    return acquisition_clock(source.recording, source.open("track").read("time_s"), source.warn)
