"""The one error that is shown to users without a traceback."""


class InputError(Exception):
    """Something the user can fix. The message names the file, the finding and the remedy."""
