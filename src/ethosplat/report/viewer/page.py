"""The viewer's static files, and the catalog that tells them what there is to show."""

import json
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

STATIC = Path(__file__).parent / "static"
CATALOG = "viewer/catalog.js"


def write_page(report_folder: Path, recording_names: Sequence[str]) -> None:
    """Put ``viewer.html`` and its assets into a report that has these recordings' excerpts."""
    for pattern in ("viewer.html", "viewer/*.*"):
        copy_static(report_folder, pattern)
    script = catalog(recording_names, recording_names, live=False)
    (report_folder / CATALOG).write_text(script, encoding="utf-8")


def copy_static(report_folder: Path, pattern: str) -> None:
    """Copy the files under `STATIC` that match a glob to the same places in a report."""
    # Contents alone are copied, since an installed package may be read-only.
    for file in STATIC.glob(pattern):
        copy = report_folder / file.relative_to(STATIC)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)


def live_page(scripts: str) -> str:
    """Return ``viewer.html`` with its scoring parts, for assets that lie under ``scripts``."""
    page, added = (
        (STATIC / name).read_text("utf-8") for name in ("viewer.html", "scoring/parts.html")
    )
    page = page.replace("</body>", f"{added}</body>")
    return re.sub(r'(src|href)="(?=viewer/|scoring/)', rf'\1="{scripts}', page)


def catalog(recordings: Sequence[str], reported: Sequence[str], live: bool, **more: str) -> str:
    """Return the script that tells the page what it can show, and which have a report page."""
    contents = {"recordings": list(recordings), "reported": list(reported), "live": live}
    return f"const catalog = {json.dumps(contents | more)};\n"
