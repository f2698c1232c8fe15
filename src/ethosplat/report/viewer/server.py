"""Serves a project's viewer and report, to its user alone.

Every path starts with ``/SECRET/``. Under it, ``live/NAME/overview``, ``live/NAME/step/ROW`` and
``live/NAME/views/ROW`` answer with JSON, which holds the ``version`` of the recording's results.
So do ``live/NAME/floor``, ``live/NAME/close/ROW``, ``live/NAME/masked/ROW[/whole][/tried]`` and
``live/NAME/members/ROW[/whole]``.

``scoring/NAME`` gives what has been scored, and ``scoring/NAME/clips/COUNT`` what is worth scoring.
Only a POST to the former writes, and only with the scoring key, from the viewer's own origin.
"""

import errno
import hmac
import json
import mimetypes
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Lock
from typing import Any
from urllib.parse import unquote

from ethosplat.errors import InputError
from ethosplat.project.paths import Project
from ethosplat.project.plan import Recording
from ethosplat.report.viewer.access import Access
from ethosplat.report.viewer.kept import Kept, stamp_of
from ethosplat.report.viewer.live import LiveRecording, predictions_version, results_version
from ethosplat.report.viewer.page import CATALOG, STATIC, catalog, live_page
from ethosplat.report.viewer.scoring import Scoring

HOST = "127.0.0.1"
# A site that points its own name at this machine still sends that name. A tunnel changes the port.
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?", re.IGNORECASE)
_LIVE = re.compile(
    r"live/([^/]+)/"
    r"(?:overview|floor|(step|views|close|masked|members)/([0-9]{1,12})(/whole)?(/tried)?)"
)
_SCORING = re.compile(r"scoring/([^/]+)(?:/clips/([0-9]{1,3}))?")
_RANGE = re.compile(r"bytes=([0-9]{1,12})-([0-9]{0,12})")
_NO_SECRET = (
    "This address lacks the right secret. Paste the whole address that `ethosplat view` printed. "
    "A kept link works only for the user, the project and the port that it was made with"
)
# The installed scripts are served apart, since the report's pages need those of their own release.
_SCRIPTS = "installed/"
_LARGEST_BODY = 1_000_000  # bytes, which is thousands of changes
# The browser keeps the scoring key for this origin, so no script of the report's may run in it.
_VIEWER_POLICY = "frame-ancestors 'none'"
_REPORT_POLICY = "script-src 'none'; form-action 'none'"
_PLAYER_POLICY = "sandbox allow-scripts"
_PLAYER = re.compile(r"skins/[^/]+\.html")
_PLAYER_ASSET = re.compile(r"viewer/[^/]+\.(js|css)")
_POLICY = "Content-Security-Policy"
_READERS = "Cross-Origin-Resource-Policy"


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
        self.secret, self.key = (
            access.secret(self.server_port),
            access.scoring_key(self.server_port),
        )
        self.storage_name, self.scoring = access.storage_name, Scoring(project, recordings)
        self._opening, self._open = Lock(), lru_cache(maxsize=2)(LiveRecording)
        self._kept = Kept()

    def live(self, name: str) -> LiveRecording:
        """Return a recording, which is opened on first use, and again once a run has changed it."""
        project, stamp = self.project, stamp_of(self.project.manifest(name))
        with self._opening:
            recording = self._kept.read("", name, stamp, partial(Recording.load, project, name))
            version = results_version(project, recording.members or [name])
            return self._open(project, name, version, predictions_version(project, name))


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
        if self.path == "/favicon.ico":  # Browsers ask unbidden, and log a refusal as an error.
            self._send(b"", "image/x-icon")
        elif (path := self._admitted()) is not None:
            self._answer(path)

    def do_POST(self) -> None:
        if (path := self._admitted()) is None:
            return
        asked, length = _SCORING.fullmatch(path), self.headers.get("Content-Length", "")
        key = self.headers.get("Authorization", "").removeprefix("Bearer ")
        if self.headers.get("Origin", "").lower() != f"http://{self.headers['Host']}".lower():
            self.send_error(HTTPStatus.FORBIDDEN, "Only the viewer's own page may write")
        elif not hmac.compare_digest(key.encode(), self.server.key.encode()):
            self.send_error(HTTPStatus.FORBIDDEN, "This address is only for looking")
        elif not asked or asked[2] or asked[1] not in self.server.recordings:
            self.send_error(HTTPStatus.NOT_FOUND)
        elif not re.fullmatch("[0-9]{1,12}", length) or int(length) > _LARGEST_BODY:
            self.send_error(HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
        else:
            self._change(asked[1], self.rfile.read(int(length)))

    def _admitted(self) -> str | None:
        """Return the path under the secret, or refuse the request."""
        secret, _, path = self.path.partition("?")[0].removeprefix("/").partition("/")
        if not _OWN_HOST.fullmatch(self.headers.get("Host", "")):
            self.send_error(HTTPStatus.FORBIDDEN, f"Open this page as {HOST} or localhost")
        elif not hmac.compare_digest(secret.encode(), self.server.secret.encode()):
            self.send_error(HTTPStatus.FORBIDDEN, explain=_NO_SECRET)
        else:
            return unquote(path)
        return None

    def _answer(self, path: str) -> None:
        server, names = self.server, self.server.recordings
        if path in ("", "viewer.html"):
            self._send(live_page(_SCRIPTS).encode(), "text/html", {_POLICY: _VIEWER_POLICY})
        elif path == _SCRIPTS + CATALOG:
            reported = [name for name in names if self._find(f"recordings/{name}.html")]
            script = catalog(names, reported, live=True, storage=server.storage_name)
            self._send(script.encode(), "text/javascript")
        elif (asked := _LIVE.fullmatch(path)) and asked[1] in names:
            self._send_json(partial(self._live, asked))
        elif (asked := _SCORING.fullmatch(path)) and asked[1] in names:
            name, count = asked.groups()
            scoring = server.scoring
            self._send_json(
                lambda: (
                    {"clips": scoring.clips(int(count))}
                    if count
                    else {"state": scoring.state(name)}
                )
            )
        elif file := self._find(path):
            self._send_file(file, path)
        else:
            self.send_error(HTTPStatus.NOT_FOUND)

    def _change(self, name: str, body: bytes) -> None:
        changes, scoring = None, self.server.scoring
        with suppress(ValueError, RecursionError):
            changes = json.loads(body)
        if isinstance(changes, list):
            self._send_json(lambda: scoring.change(changes) | {"state": scoring.state(name)})
        else:
            self.send_error(HTTPStatus.BAD_REQUEST, "Send a JSON list of changes")

    def _live(self, asked: re.Match[str]) -> dict[str, Any] | None:
        name, part, row, whole, tried = asked.groups()
        live, row = self.server.live(name), int(row or 0)
        if row not in live.rows:
            return None
        if part in ("views", "close"):
            answer = live.views(row, part == "close")
        elif part == "masked":
            answer = live.masked.views(row, bool(whole), bool(tried))
        elif part == "members":
            answer = live.masked.views(row, bool(whole), naming=True)
        elif not part and asked[0].endswith("/floor"):
            answer = live.floor()
        else:
            answer = live.contents.step(row, fine=True) if part else live.contents.overview()
        return answer | {"version": live.version, "predicted": live.predicted}

    def _send_json(self, find: Callable[[], dict[str, Any] | None]) -> None:
        try:
            answer = find()
        except (InputError, OSError) as error:
            answer = {"problem": str(error)}
        if answer is None:
            self.send_error(HTTPStatus.NOT_FOUND)
        else:
            self._send(json.dumps(answer, allow_nan=False).encode(), "application/json")

    def _send_file(self, file: Path, path: str) -> None:
        """Send a file, or the part that was asked for, without which movies cannot seek."""
        body, kind = file.read_bytes(), mimetypes.guess_type(file)[0] or "application/octet-stream"
        headers = {_POLICY: _PLAYER_POLICY} if _PLAYER.fullmatch(path) else {}
        if _PLAYER_ASSET.fullmatch(path) and path != CATALOG:  # A sandboxed page is of no origin.
            headers[_READERS] = "cross-origin"
        asked = _RANGE.fullmatch(self.headers.get("Range", ""))
        if asked and (part := range(len(body))[int(asked[1]) : int(asked[2] or len(body)) + 1]):
            headers["Content-Range"] = f"bytes {part[0]}-{part[-1]}/{len(body)}"
            body = body[part.start : part.stop]
        self._send(body, kind, headers)

    def _send(self, body: bytes, kind: str, headers: Mapping[str, str] = {}) -> None:
        self.send_response(
            HTTPStatus.PARTIAL_CONTENT if "Content-Range" in headers else HTTPStatus.OK
        )
        self.send_header("Content-Type", kind + "; charset=utf-8" * kind.startswith("text/"))
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", "no-store")
        # Excerpts are scripts, which any site could otherwise load.
        for name, value in {_READERS: "same-origin", _POLICY: _REPORT_POLICY, **headers}.items():
            self.send_header(name, value)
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
