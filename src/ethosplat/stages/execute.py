"""Doing one job of the table, unless its result turns out to be current."""

from importlib import import_module

from ethosplat.errors import InputError, RecordingError
from ethosplat.side_by_side import side_by_side
from ethosplat.stages.job import Job
from ethosplat.stages.reconcile import judge
from ethosplat.stages.records import Records
from ethosplat.stages.runs import lock
from ethosplat.store.arrays import OUTDATED
from ethosplat.store.chunks import ChunkWriter
from ethosplat.store.scratch import release
from ethosplat.threads import limit_threads


def execute(job: Job, forced: bool = False) -> bool:
    """Bring a job's result up to date, and tell whether that took work."""
    # A job that a killed run left on a cluster may still be at it.
    with lock(job.project.root, job.name):
        records = Records()
        if task := judge(job, records, {}, forced):
            _require_inputs(job, records, task.reason)
            key = None if job.stage.frozen else records.key(job)
            files, attributes = do(job)
            if key:
                records.put(job, key, files, attributes)
                records.save()
        for store in job.stores:
            (store / OUTDATED).unlink(missing_ok=True)
        if job.stage.uses_up:
            release(job.stage.uses_up(job), job.recording.name, job.recording.filmed)
    return bool(task)


def do(job: Job) -> tuple[list, dict]:
    """Run a job's body. Return its files, and a chunk's attributes."""
    main = import_module(f"ethosplat.stages.bodies.{job.stage.name}").main
    # A library's sums depend on its threads, and a model must not. Such a job gets a pool instead.
    limit_threads(job.threads if job.stage.store else 1)
    if not job.stage.store:
        with side_by_side(job.threads):
            main(job)
        return job.writes, {}
    recording, store = job.recording, job.project.store(job.scope[0], job.stage.store)
    writer = ChunkWriter(store, len(recording.steps), recording.chunk_steps, job.chunk)
    attributes = main(job, writer)
    return writer.finish(), attributes


def _require_inputs(job: Job, records: Records, reason: str) -> None:
    if stale := next((chunk for chunk in job.chunks if judge(chunk, records, {})), None):
        raise InputError(f"The result of `{stale.name}` is not current. Run again to make it.")
    if job.lacks_video and not job.stage.makes_do:
        raise RecordingError(
            job.recordings,
            f"Its videos are archived, and `{job.stage.name}` needs them, as {reason}. Its results "
            "are kept. Restore the videos, or undo that change.",
        )
