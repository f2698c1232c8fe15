"""Small files, written so that a reader never finds half of one."""

import hashlib
import json
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft path with the same suffix, which becomes ``path`` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex[:12]}.{path.name}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def move_aside(paths: Iterable[Path], source: Path, target: Path) -> None:
    """Move what exists of some paths out of ``source``, to a new folder named like ``target``."""
    folder = target.with_name(f"{target.name}-{datetime.now(UTC):%Y%m%d-%H%M%S-%f}")
    for path in (path for path in paths if path.exists()):
        (moved := folder / path.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
        path.rename(moved)


def digest(*parts: Any) -> str:
    """Return a short name for some JSON values and bytes, which changes when they do."""
    whole = hashlib.sha256()
    for part in parts:
        data = part if isinstance(part, bytes) else json.dumps(part, sort_keys=True).encode()
        whole.update(hashlib.sha256(data).digest())
    return whole.hexdigest()[:12]


def named_like(pattern: Path) -> list[Path]:
    """Return the files that match a pattern. Only its name holds wildcards, never its folder."""
    return sorted(pattern.parent.glob(pattern.name))


def read_json(path: Path) -> Any:
    """Read a JSON file."""
    return json.loads(path.read_text(encoding="utf-8"))


def write_json(path: Path, value: Any) -> None:
    """Write a JSON file. One that already says the same is left as it is."""
    data = (json.dumps(value, indent=1, allow_nan=False) + "\n").encode()
    if not (path.exists() and path.read_bytes() == data):
        with replacing(path) as draft:
            draft.write_bytes(data)
