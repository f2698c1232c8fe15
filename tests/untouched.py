"""Checking that a command only reads a folder. Permissions would not stop root from writing."""

from contextlib import contextmanager


@contextmanager
def unchanged(folder):
    """Fail if the block writes, adds or removes any file or folder, even for a moment."""

    def stamps():
        return {path: path.lstat().st_ctime_ns for path in [folder, *folder.rglob("*")]}

    before = stamps()
    yield
    assert stamps() == before
