"""The errors that are shown to users without a traceback."""


class InputError(Exception):
    """Something the user can fix. The message names the file, the finding and the remedy."""


class RecordingError(InputError):
    """A fault of some recordings, which the others can do without."""

    def __init__(self, recordings: list[str], message: str) -> None:
        super().__init__(message)
        self.recordings = recordings
