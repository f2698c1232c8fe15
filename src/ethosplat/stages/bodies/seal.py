"""Make a store readable, once its recording's chunk jobs have filled it."""

from ethosplat.project.manifests import save_manifest
from ethosplat.stages.job import Job
from ethosplat.stages.records import Records, record_file
from ethosplat.store.chunks import seal


def main(job: Job) -> None:
    records, chunks = Records(), job.chunks
    kept = [file for chunk in chunks for file in (*records.files(chunk), record_file(chunk))]
    first = records.get(chunks[0])
    assert first is not None
    if job.scope[1] == "masks":
        save_manifest(job.recording)
    seal(job.stores[0], job.recording.steps, kept, first.attributes | job.attributes)
