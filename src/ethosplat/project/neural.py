"""The config's section on neural signals, and what the plan keeps of a recording's."""

from pydantic import BaseModel, Field

from ethosplat.project.section import Section

SIGNAL_COLUMNS = ("signals", "events", "sync", "video_sync")
NEURAL_FOLDER = "neural"  # in a recording's results
MAX_WINDOW_S = 60


class NeuralConfig(Section):
    """[Neural signals](neural.md), related to pose and behavior."""

    enabled: bool = False
    """Whether the sheet's `signals`, `events`, `sync` and `video_sync` are read. Otherwise those
    columns are metadata."""
    bin_s: float = Field(default=0.1, ge=0.001, le=2)
    """The bins in which activity is averaged and predicted, in seconds. The encoding models round
    it to whole steps."""
    window_s: float = Field(default=2, gt=0, le=MAX_WINDOW_S)
    """How far the averages reach before and after a bout's onset or an event, in seconds."""
    drift_s: float = Field(default=60, ge=2, le=600)
    """The encoding models ignore what changes more slowly than over this many seconds, or over a
    tenth of the recording if that is less."""


class SignalFiles(BaseModel):
    """The cells of a row that has neural signals."""

    signals: str = ""
    events: str = ""
    sync: str = ""
    video_sync: str = ""
    contents: str = ""
    """The digest of what they come to, wherever the files lie."""
