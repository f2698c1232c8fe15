"""Parts of a model that are trained while a recording is unfinished. They are never frozen.

They give that run its report, and are then moved out of the model. The next check retires what
was made with them.
"""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from pathlib import Path

from ethosplat.project.watching import stamps
from ethosplat.store import outdated, paths
from ethosplat.store.files import read_json, write_json

_LEDGER = paths.WORK / "provisional.json"
_DIGEST = "?" * 12


def watch_training(model: str, rigs: Mapping[str, str], unfinished: Mapping[str, str]) -> None:
    """Take whatever is trained from now on for provisional, if it lacks an unfinished recording.

    ``rigs`` has the rig of each recording that runs, and ``unfinished`` that of each such one.
    """
    if not unfinished:
        return
    ledger = read_json(_LEDGER) if _LEDGER.exists() else {"parts": {}, "before": {}, "made": []}
    parts: dict[Path, tuple[str, list[str]]] = {
        paths.model_file(model, "splat.safetensors"): ("splats", [*rigs]),
        paths.model_file(model, "basis.safetensors"): ("embedding", [*rigs]),
        paths.classifier(model, _DIGEST): ("behavior", [*rigs]),
        paths.morphology(model, _DIGEST): ("morphology", [*rigs]),
    }
    for rig in set(unfinished.values()):
        own = [name for name in rigs if rigs[name] == rig]
        parts[paths.segmenter(model, rig)] = "masks", own
        parts[paths.rig_file(rig, "floor.json")] = "masks", own
        parts[paths.rig_file(rig, "sample.zarr") / "zarr.json"] = "masks", own
        parts[paths.detector(model, rig, _DIGEST)] = "detections", own
    new = {str(file): users for file, users in parts.items() if str(file) not in ledger["parts"]}
    ledger["parts"] |= new
    ledger["before"] |= stamps(new)
    write_json(_LEDGER, ledger | {"unfinished": sorted(unfinished)})


def withdraw() -> None:
    """Move the provisional parts to ``results/outdated/``. What was made with them still opens."""
    if not _LEDGER.exists():
        return
    ledger = read_json(_LEDGER)
    folder = paths.OUTDATED / f"provisional-{datetime.now(UTC):%Y%m%d-%H%M%S-%f}"
    for pattern, users in ledger["parts"].items():
        for name, stamp in stamps([pattern]).items():
            # Weights are written only once, but a rig is surveyed again after a change.
            before = ledger["before"].get(name)
            if before is None or (before != stamp and not name.endswith(".safetensors")):
                ledger["made"].append(users)
                write_json(_LEDGER, ledger)
                moved = folder / Path(name).relative_to(paths.RESULTS)
                moved.parent.mkdir(parents=True, exist_ok=True)
                Path(name).rename(moved)
    write_json(_LEDGER, ledger | {"parts": {}, "before": {}})


def retire_provisional(unfinished: Iterable[str]) -> None:
    """Outdate provisional parts and their results, unless the run that lacks these goes on."""
    if not _LEDGER.exists():
        return
    ledger = read_json(_LEDGER)
    if ledger["parts"] and set(ledger["unfinished"]) <= set(unfinished):
        return
    withdraw()
    for stage, recordings in read_json(_LEDGER)["made"]:
        for name in recordings:
            outdated.retire(name, stage)
    _LEDGER.unlink()
