"""Giving records to the results of format 1, which has none, so that they are not made again.

There, each chunk has a receipt, and whatever had become outdated was unsealed or deleted. A
recording whose masks were made with known settings and today's segmenter therefore stands as a
whole, as far as its other model files are still the same.
"""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ethosplat.errors import InputError
from ethosplat.project.config import Config
from ethosplat.project.labeling import timed_bouts
from ethosplat.project.plan import Annotations, Plan, Recording
from ethosplat.project.timing import step_times
from ethosplat.stages.job import Job, all_jobs
from ethosplat.stages.records import METHOD, Records, record_file
from ethosplat.stages.stage import COHORT
from ethosplat.store.arrays import Store
from ethosplat.store.files import digest, read_json

_VERSION = 1
_BLOCK_STEPS = 400  # that are decoded at once
# Each stage's attribute that names the model file which it used, and the stage that trains that.
_MADE_WITH = {
    "splat": ("origin", "train"),
    "detect": ("origin", "train_detector"),
    "embed": ("basis_digest", "fit_basis"),
    "morphology": ("code_digest", "fit_morphology"),
    "skeleton": ("skin_contents", "learn_skin"),
}


def adopt_released(plan: Plan, records: Records, manifests: Iterable[Recording]) -> None:
    """Make the records of some recordings, as their manifests still describe them."""
    # The settings may have changed since, so those of the last check are tried first.
    configs = [plan.config]
    with suppress(KeyError, ValidationError):
        configs.insert(0, Config.model_validate(_read(plan.project.candidates)["config"]))
    for recording in manifests:
        name = recording.name
        if not any(map(_receipt, plan.project.store(name, "masks").glob("step/chunk-*.json"))):
            continue
        skin = _attributes(plan, name, "skeleton").get("skin")
        then = {
            "recordings": {name: recording},
            "annotations": {name: plan.annotations.get(name, Annotations(animal=name))},
            "keypoint_digests": {},
            "classifier": _attributes(plan, name, "behavior").get("classifier", ""),
            "skins": {name: tuple(skin)} if skin else {},
        }
        for config in configs:
            jobs = all_jobs(plan.model_copy(update=then | {"config": config}))
            if all(records.get(j) or _same_masking(j) for j in jobs if j.stage.name == "masks"):
                for job in jobs:
                    if job.stage.per != COHORT and not (job.stage.frozen or records.get(job)):
                        _adopt(job, records)
                break


def _adopt(job: Job, records: Records) -> None:
    key = records.key(job) | {METHOD: _VERSION}
    if None in key.values() or not all(path.exists() for path in job.writes):
        return
    files, attributes = job.writes, {}
    if job.stage.store:
        store = job.project.store(job.scope[0], job.stage.store)
        if not (receipt := _receipt(record_file(job))) or not (store / "zarr.json").exists():
            return
        files, attributes = [store / name for name in receipt["files"]], receipt["attributes"]
        if [f.exists() and f.stat().st_size for f in files] != list(receipt["files"].values()):
            return
        files += {file.with_name("zarr.json") for file in files}
    if job.stage.name in _MADE_WITH:
        attribute, trainer = _MADE_WITH[job.stage.name]
        made = _attributes(job.plan, job.scope[0], job.stage.store or job.stage.name)
        masks = [_attributes(job.plan, job.scope[0], "masks").get("origin")]
        weights = job.file_of(trainer).read_bytes()
        if made.get(attribute) != digest(*masks * (attribute == "origin"), weights):
            return
    sound = partial(_is_sound, decode=not records.forecast)
    if all(map(sound, job.stores)) and (not job.stage.store or sound(store, job.steps)):
        records.put(job, key, files, attributes)


def _is_sound(store: Path, steps: range | None = None, decode: bool = True) -> bool:
    """Decode what has no checksums, so that no damage is recorded as intact."""
    try:
        opened = Store(store)
        if decode and (steps or not any(store.glob("step/chunk-*"))):
            for _ in opened.blocks(opened.names, _BLOCK_STEPS, steps):
                pass
    except InputError:
        return False
    return True


def _same_masking(job: Job) -> bool:
    """Tell whether a chunk's receipt is of its manifest, its settings and today's segmenter."""
    manifest, floor = job.project.manifest(job.scope[0]), _read(job.file_of("survey"))
    if not (floor and job.file_of("teach").exists()):
        return False
    fields = {k: v for k, v in read_json(manifest).items() if k not in ("fixes", "notes")}
    length = fields.pop("chunk_steps")
    origin = digest(fields, {"model": job.model, **job.config.masks.model_dump()})
    spec = digest(origin, length, job.stage.settings(job)["a fix"])
    source = digest(spec, floor.get("up"), job.file_of("teach").read_bytes())
    same_rig = floor.get("calibration") == job.calibration
    return same_rig and _receipt(record_file(job)).get("source") == source


def _receipt(file: Path) -> dict[str, Any]:
    found = _read(file)
    return found if "source" in found else {}


def _attributes(plan: Plan, name: str, store: str) -> dict[str, Any]:
    return _read(plan.project.store(name, store) / "zarr.json").get("attributes", {})


def _read(file: Path) -> dict[str, Any]:
    try:
        return read_json(file)
    except (FileNotFoundError, ValueError):
        return {}


def classifier_stands(plan: Plan, records: Records, labeled: list[str]) -> bool:
    """Tell whether a classifier of format 1, which names no footage and knows no `other`, will do.

    It does if its recordings still show what they did, and were scored without gaps.
    """
    from ethosplat.behavior.sample import UNSCORED
    from ethosplat.behavior.watched import training_targets

    for name in labeled:
        recording, masks = plan.recordings[name], Job(plan, f"masks/{name}/0")
        record, video = records.get(masks), records.key(masks)["the video"]
        if not record or (record.key[METHOD], record.key["the video"]) != (_VERSION, video):
            return False
        bouts = timed_bouts(recording, plan.annotations[name])
        scored = sorted({bout.behavior for bout in bouts})
        if (
            training_targets(bouts, step_times(recording)[recording.start :], scored) == UNSCORED
        ).any():
            return False
    return True
