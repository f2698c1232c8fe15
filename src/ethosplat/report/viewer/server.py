"""Serves a project's viewer and report, to its user alone.

Every path starts with ``/SECRET/``. Under it, ``live/NAME/overview``, ``live/NAME/step/ROW`` and
``live/NAME/views/ROW`` answer with JSON, which holds the ``version`` of the recording's results.
"""

import errno
import hmac
import json
import mimetypes
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Lock
from typing import Any
from urllib.parse import unquote

from ethosplat.errors import InputError
from ethosplat.project.paths import Project
from ethosplat.report.viewer.access import Access
from ethosplat.report.viewer.live import LiveRecording, results_version
from ethosplat.report.viewer.page import CATALOG, STATIC, catalog

HOST = "127.0.0.1"
# A site that points its own name at this machine still sends that name. A tunnel changes the port.
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?", re.IGNORECASE)
_LIVE = re.compile(r"live/([^/]+)/(?:overview|(step|views)/([0-9]{1,12}))")
_RANGE = re.compile(r"bytes=([0-9]{1,12})-([0-9]{0,12})")
_NO_SECRET = (
    "This address lacks the right secret. Paste the whole address that `ethosplat view` printed. "
    "A kept link works only for the user, the project and the port that it was made with"
)
# The installed scripts are served apart, since the report's pages need those of their own release.
_SCRIPTS = "installed/"


class Server(ThreadingHTTPServer):
    """Listens on the first free one of some ports. Holds the two recordings last asked for."""

    def __init__(
        self, project: Project, recordings: list[str], ports: Sequence[int], access: Access
    ) -> None:
        for port in ports:
            try:
                super().__init__((HOST, port), _Handler)
                break
            except OSError as error:
                if error.errno != errno.EADDRINUSE or port == ports[-1]:
                    raise InputError(
                        f"Port {port} cannot be used ({error.strerror}). "
                        "Choose another, or omit --port."
                    ) from None
        self.project, self.recordings = project, recordings
        self.secret = access.secret(self.server_port)
        self._opening, self._open = Lock(), lru_cache(maxsize=2)(LiveRecording)

    def live(self, name: str) -> LiveRecording:
        """Return a recording, which is opened on first use, and again once a run has changed it."""
        with self._opening:
            return self._open(self.project, name, results_version(self.project, name))


class _Handler(BaseHTTPRequestHandler):
    server: Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with suppress(ConnectionError):  # The browser has moved on.
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        """Stay quiet, since playing makes sixty requests a second."""

    def end_headers(self) -> None:
        self.send_header("Referrer-Policy", "no-referrer")
        super().end_headers()

    def do_GET(self) -> None:
        secret, _, path = self.path.partition("?")[0].removeprefix("/").partition("/")
        if not _OWN_HOST.fullmatch(self.headers.get("Host", "")):
            self.send_error(HTTPStatus.FORBIDDEN, f"Open this page as {HOST} or localhost")
        elif self.path == "/favicon.ico":  # Browsers ask unbidden, and log a refusal as an error.
            self._send(b"", "image/x-icon")
        elif not hmac.compare_digest(secret.encode(), self.server.secret.encode()):
            self.send_error(HTTPStatus.FORBIDDEN, explain=_NO_SECRET)
        else:
            self._answer(unquote(path))

    def _answer(self, path: str) -> None:
        if path in ("", "viewer.html"):
            page = (STATIC / "viewer.html").read_bytes()
            self._send(page.replace(b'"viewer/', f'"{_SCRIPTS}viewer/'.encode()), "text/html")
        elif path == _SCRIPTS + CATALOG:
            names = self.server.recordings
            reported = [name for name in names if self._find(f"recordings/{name}.html")]
            self._send(catalog(names, reported, live=True).encode(), "text/javascript")
        elif (asked := _LIVE.fullmatch(path)) and asked[1] in self.server.recordings:
            self._send_live(asked[1], asked[2], int(asked[3] or 0))
        elif file := self._find(path):
            self._send_file(file)
        else:
            self.send_error(HTTPStatus.NOT_FOUND)

    def _send_live(self, name: str, part: str | None, row: int) -> None:
        try:
            live = self.server.live(name)
            if row not in live.rows:
                self.send_error(HTTPStatus.NOT_FOUND)
                return
            if part == "views":
                answer = live.views(row)
            else:
                answer = live.contents.step(row, fine=True) if part else live.contents.overview()
            answer["version"] = live.version
        except (InputError, OSError) as error:
            answer = {"problem": str(error)}
        self._send(json.dumps(answer, allow_nan=False).encode(), "application/json")

    def _send_file(self, file: Path) -> None:
        """Send a file, or the part that was asked for, without which movies cannot seek."""
        body, kind = file.read_bytes(), mimetypes.guess_type(file)[0] or "application/octet-stream"
        asked = _RANGE.fullmatch(self.headers.get("Range", ""))
        if asked and (part := range(len(body))[int(asked[1]) : int(asked[2] or len(body)) + 1]):
            self._send(body[part.start : part.stop], kind, f"{part[0]}-{part[-1]}/{len(body)}")
        else:
            self._send(body, kind)

    def _send(self, body: bytes, kind: str, part: str = "") -> None:
        self.send_response(HTTPStatus.PARTIAL_CONTENT if part else HTTPStatus.OK)
        if part:
            self.send_header("Content-Range", f"bytes {part}")
        self.send_header("Content-Type", kind + "; charset=utf-8" * kind.startswith("text/"))
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", "no-store")
        # Excerpts are scripts, which any site could otherwise load.
        self.send_header("Cross-Origin-Resource-Policy", "same-origin")
        self.end_headers()
        self.wfile.write(body)

    def _find(self, path: str) -> Path | None:
        """Look for a file among the installed scripts, or else inside the report."""
        root = (STATIC if path.startswith(_SCRIPTS) else self.server.project.pages).resolve()
        with suppress(OSError, ValueError):  # No file can have such a name.
            file = (root / path.removeprefix(_SCRIPTS)).resolve()
            if file.is_relative_to(root) and file.is_file():
                return file
        return None
