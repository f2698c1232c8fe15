"""The errors that are shown to users without a traceback."""


class InputError(Exception):
    """Something the user can fix. The message names the file, the finding and the remedy."""


class RecordingError(InputError):
    """A fault of one recording, which the others can do without."""

    def __init__(self, recording: str, message: str) -> None:
        super().__init__(message)
        self.recording = recording
