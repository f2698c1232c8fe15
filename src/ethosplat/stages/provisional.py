"""Parts of a model that are trained while a recording is unfinished. They are never frozen.

They give that run its report, and are then moved out of the model. The next check retires what
was made with them.
"""

from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path

from ethosplat.project.plan import Plan
from ethosplat.project.watching import stamps
from ethosplat.store import outdated, paths
from ethosplat.store.files import read_json, write_json

_LEDGER = paths.WORK / "provisional.json"
_DIGEST = "?" * 12


def watch_training(plan: Plan) -> None:
    """Take whatever is trained from now on for provisional, if it lacks an unfinished recording."""
    if not plan.unfinished:
        return
    ledger = read_json(_LEDGER) if _LEDGER.exists() else {"parts": {}, "before": {}, "made": []}
    parts = _lacking(plan)
    new = {str(file): users for file, users in parts.items() if str(file) not in ledger["parts"]}
    ledger["parts"] |= new
    ledger["before"] |= stamps(new)
    write_json(_LEDGER, ledger | {"unfinished": sorted(plan.unfinished)})


def _lacking(plan: Plan) -> dict[Path, tuple[str, list[str]]]:
    """Return the parts that would learn from an unfinished recording, or from what such parts make.

    Each comes with the first stage that uses it, and the recordings that do.
    """
    model, chosen = plan.config.model.name, plan.config.model.recordings
    rigs = {name: plan.annotations[name].rig for name in [*plan.recordings, *plan.unfinished]}

    def teachers(rig: str | None = None) -> set[str]:
        pool = {name for name in rigs if rig in (None, rigs[name])}
        return pool.intersection(chosen) or pool

    parts, unsettled = {}, set(plan.unfinished)
    for rig in {rigs[name] for name in plan.unfinished if name in teachers(rigs[name])}:
        own = [name for name in plan.recordings if rigs[name] == rig]
        unsettled.update(own)
        parts[paths.segmenter(model, rig)] = "masks", own
        parts[paths.rig_file(rig, "floor.json")] = "masks", own
        parts[paths.rig_file(rig, "sample.zarr") / "zarr.json"] = "masks", own
        parts[paths.detector(model, rig, _DIGEST)] = "detections", own
    everyone = [*plan.recordings]
    if unsettled & teachers():
        parts[paths.model_file(model, "splat.safetensors")] = "splats", everyone
        parts[paths.model_file(model, "basis.safetensors")] = "embedding", everyone
        parts[paths.morphology(model, _DIGEST)] = "morphology", everyone
    if unsettled & teachers() or any(plan.annotations[name].labels for name in unsettled):
        parts[paths.classifier(model, _DIGEST)] = "behavior", everyone
    return parts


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
