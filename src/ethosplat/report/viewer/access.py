"""A project's port and secret, which follow from a key that only the user can read.

The secret leads the address's path. A cookie would also go to every other port of the host.
"""

import hmac
import os
import secrets
import stat
from pathlib import Path

from ethosplat.errors import InputError
from ethosplat.store.files import replacing

_KEY_BYTES = 32  # As long as SHA-256's digest.
_SECRET_BYTES = 16  # Far beyond guessing.
_PORTS = range(20_000, 32_768)  # Above those that browsers refuse, below those that Linux lends.
_OWNER_ONLY = stat.S_IRUSR | stat.S_IWUSR
_OTHERS = stat.S_IRWXG | stat.S_IRWXO
_STDOUT = 1


class Access:
    """One user's way into one project. Nothing is kept in the project, which others may share."""

    def __init__(self, project: Path) -> None:
        self._key = hmac.digest(_user_key(), os.fsencode(project.resolve()), "sha256")

    def ports(self) -> list[int]:
        """Return the ports to try, in order. They start with the project's own."""
        first = int.from_bytes(self._derive("port")) % len(_PORTS)
        return [*_PORTS[first:], *_PORTS[:first]]

    def secret(self, port: int) -> str:
        """Return the secret on a port. One that reached a stranger's server opens no other port."""
        return self._derive(f"secret {port}")[:_SECRET_BYTES].hex()

    def scoring_key(self, port: int) -> str:
        """Return what lets a page write. It is in no request's path, and leaves the address bar."""
        return self._derive(f"scoring {port}")[:_SECRET_BYTES].hex()

    @property
    def storage_name(self) -> str:
        """What tells this project's entries from others' in a browser. It opens nothing."""
        return self._derive("storage")[:_SECRET_BYTES].hex()

    def _derive(self, purpose: str) -> bytes:
        return hmac.digest(self._key, purpose.encode(), "sha256")


def print_privately(address: str) -> None:
    """Print an address. If the output is a file, such as a job's log, first close it to others."""
    mode = os.fstat(_STDOUT).st_mode
    exposed = stat.S_ISREG(mode) and mode & _OTHERS
    if exposed:
        os.fchmod(_STDOUT, _OWNER_ONLY)
    print(address)
    if exposed:
        print("Only you can read this file now, since that address holds a secret.")


def _user_key() -> bytes:
    """Read the user's key, which is made on first use."""
    state = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state"
    path = Path(state, "ethosplat", "viewer.key")
    elsewhere = "set XDG_STATE_HOME to a folder of your own"
    try:
        if not path.exists():
            with replacing(path) as draft:
                draft.touch(_OWNER_ONLY, exist_ok=False)
                draft.write_bytes(secrets.token_bytes(_KEY_BYTES))
        with path.open("rb") as file:
            status, key = os.fstat(file.fileno()), file.read()
    except OSError as error:
        raise InputError(
            f"The viewer's key cannot be kept in {path} ({error.strerror}). "
            f"Mend that, or {elsewhere}."
        ) from None
    if status.st_uid != os.geteuid() or status.st_mode & _OTHERS:
        raise InputError(
            f"{path} is open to other users, so it is no secret. Delete it to get a new key and "
            f"new addresses. If its disk keeps no permissions, {elsewhere} on another."
        )
    if len(key) != _KEY_BYTES:
        raise InputError(f"{path} is damaged. Delete it to get a new key and new addresses.")
    return key
