"""The page that plays a recording's skinned mesh from its glTF file."""

import base64
import shlex
from pathlib import Path

import numpy as np

from ethosplat.report.pages.templating import TEMPLATES
from ethosplat.report.viewer.page import copy_static


def write_player(glb: bytes, ends: np.ndarray, steps: range, name: str, folder: Path) -> str:
    """Write a page that needs no network, and return its path relative to ``folder``.

    Parameters
    ----------
    glb
        A file from `ethosplat.export.gltf.write_glb`. It goes into the page itself, since
        ``file://`` pages cannot fetch.
    ends
        (J, 3) where each bone ends at rest, in millimeters, which glTF cannot hold.
    steps
        Those of the file's animation.
    name
        The recording.
    folder
        The report's top folder. The scripts go into its ``viewer/``, which all such pages share
        with the splats' viewer.
    """
    text = TEMPLATES.get_template("skin-player.html.j2").render(
        name=name,
        argument=shlex.quote(name),
        steps=steps,
        about={"firstStep": steps.start, "ends": ends.tolist()},
        glb=base64.b64encode(glb).decode(),
    )
    copy_static(folder, "viewer/*.*")
    page = f"skins/{name}.html"
    (folder / page).parent.mkdir(exist_ok=True)
    (folder / page).write_text(text, encoding="utf-8")
    return page
