"""Make a store readable, once its recording's chunk jobs have filled it."""

from ethosplat.project.manifests import save_manifest
from ethosplat.stages.job import Job
from ethosplat.stages.records import Records, record_file
from ethosplat.store.chunks import seal


def main(job: Job) -> None:
    records, chunks = Records(), job.chunks
    kept = [file for chunk in chunks for file in (*records.files(chunk), record_file(chunk))]
    told = [record.attributes for chunk in chunks if (record := records.get(chunk))]
    attributes = told[0] | job.attributes
    if any("precision" in own for own in told):  # Chunks may come from unlike machines.
        names = {name for own in told for name in own.get("precision", ["unrecorded"])}
        attributes["precision"] = sorted(names)
    if job.scope[1] == "masks":
        save_manifest(job.recording)
    seal(job.stores[0], job.recording.steps, kept, attributes)
