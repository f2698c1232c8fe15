"""Sharing out one machine's GPUs among the jobs of a run. A cluster does that itself."""

import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from ethosplat.stages.runs import Run, lock
from ethosplat.store.files import read_json, write_json

_JOB_BYTES = 3e9  # of a card's memory that are allowed for each job, with its CUDA context
_MOST_JOBS = 8  # on one card, where they only take turns
_HUNG_S = 120  # Loading PyTorch from a slow network disk.
# CUDA itself is asked, since `nvidia-smi` numbers the cards differently and hides none.
_LIST = """
import json, torch
cards = map(torch.cuda.get_device_properties, range(torch.cuda.device_count()))
print(json.dumps([[card.name, card.total_memory] for card in cards]))
"""


class Cards(NamedTuple):
    """The cards as ``CUDA_VISIBLE_DEVICES`` names them, and how many jobs they hold in all."""

    names: list[str]
    jobs: int


def find_cards() -> Cards:
    """List the visible cards of the same model as the first, which is the one that was probed."""
    try:
        command = [sys.executable, "-P", "-c", _LIST]
        output = subprocess.run(command, capture_output=True, timeout=_HUNG_S, check=True).stdout
        found = json.loads(output.splitlines()[-1])
    except subprocess.SubprocessError:
        found = []
    found = found or [["", 0]]  # The probe has shown that there is a first one.
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    names = visible.split(",") if visible else range(len(found))
    model, memory = found[0]
    alike = [str(name).strip() for name, own in zip(names, found, strict=False) if own[0] == model]
    return Cards(alike, len(alike) * max(1, min(_MOST_JOBS, int(memory / _JOB_BYTES))))


def take_card(run: Run, names: list[str]) -> str:
    """Leave this process only the card with the fewest jobs. CUDA must not have started yet."""
    folder = run.folder / "cards"
    with lock(run.project.root, "cards"):
        jobs = Counter(read_json(file) for file in folder.glob("[0-9]*") if _is_held(file))
        name = min(names, key=lambda own: jobs[own])
        write_json(folder / str(os.getpid()), name)
    os.environ["CUDA_VISIBLE_DEVICES"] = name
    return name


def _is_held(file: Path) -> bool:
    """A killed job cannot give its card back, so each is held for as long as its process lives."""
    try:
        os.kill(int(file.name), 0)
    except (ProcessLookupError, PermissionError):
        file.unlink()
        return False
    return True
