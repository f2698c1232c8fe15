"""What the job graph knows of the project.

The graph needs only Snakemake and the standard library: everything else that it knows comes
from the files that the check and the admission write.
"""

import contextlib
import functools
import glob
import hashlib
import json
import re

import yaml

# Jobs import our package through a folder that holds nothing else, so that a conda
# environment can never pick up a library from the host.
LINKS = Path(".snakemake/ethosplat", hashlib.sha256(bytes(PACKAGE)).hexdigest()[:12]).absolute()
LINKS.mkdir(parents=True, exist_ok=True)
with contextlib.suppress(FileExistsError):
    (LINKS / "ethosplat").symlink_to(PACKAGE)
sys.path.insert(0, str(LINKS))

from ethosplat.project import nesting
from ethosplat.store import paths


@functools.cache
def peek(key):
    """Read a top-level setting before the check has run. The check reports a faulty file."""
    with contextlib.suppress(Exception):
        if key not in config and paths.CONFIG.stat().st_size <= nesting.MAX_MB * 1e6:
            text = paths.CONFIG.read_text("utf-8-sig").replace("\xa0", " ")
            nesting.limit_nesting(text)
            return yaml.safe_load(text)[key]
    return config.get(key)


def unfinished(pattern):
    """A wildcard constraint that passes over finished parts of a model.

    No rule can make those any more, so they are source files, and nothing retrains them. A job
    on a cluster has been told what to make, and may be the retry of one that had just made it.
    """
    pattern = str(pattern)
    start = pattern.index("{")
    files = glob.glob(re.sub(r"{\w+}", "*", pattern)) if workflow.is_main_process else []
    return "".join(f"(?!{re.escape(file[start:])})" for file in files) + "[^/]+"


def read_summary(file):
    return json.loads(file.read_text(encoding="utf-8"))


@functools.cache
def summary(gate, file):
    """Read what a checkpoint wrote, or raise until it has passed. It passes once in a run."""
    if workflow.is_main_process:
        getattr(checkpoints, gate).get()
    return read_summary(file)


def checked():
    """What the check found. Nothing that asks can start before the check has passed."""
    return summary("check", paths.CHECKED)


def admitted():
    """The recordings whose keyframes passed too. Every heavy job waits for this."""
    checked()
    return summary("admit", paths.ADMITTED)


def about(name, known=admitted):
    """What is known of a recording that a target names."""
    if name not in known()["recordings"]:
        status = paths.status(name)
        why = json.loads(status.read_bytes())["problems"] if status.exists() else []
        raise WorkflowError(f"Recording {name} cannot run. {' '.join(why) or 'The sheet lacks it.'}")
    return known()["recordings"][name]


def once(known, pattern):
    """An input that waits for `checked` or `admitted`, without being outdated by their reruns."""

    def get_file(wildcards):
        known()
        return str(pattern).format(**wildcards)

    return get_file


def get_rig_files(wildcards):
    """The cameras and segmenter of the job's rig, or of its recording's."""
    rig = wildcards.get("rig") or about(wildcards.recording, checked)
    return [paths.rig_file(rig, "cameras.json"), paths.segmenter(checked()["model"], rig)]


def get_floor(wildcards):
    return paths.rig_file(about(wildcards.recording)["rig"], "floor.json")


def store(name, recording="{recording}"):
    """The file that a store's writer writes last."""
    return paths.store(recording, name) / "zarr.json"


def chunk_of(name):
    return paths.marker("{recording}", name, "{chunk}")


wildcard_constraints:
    recording="[^/]+",
    rig="[^/]+",
    chunk=r"\d+",
