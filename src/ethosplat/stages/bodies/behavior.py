"""Name the behavior and the motif at every step of a recording."""

from ethosplat.behavior.features import open_features, posture_digest, posture_kind
from ethosplat.behavior.model import Models
from ethosplat.behavior.similar import Timeline, write_index
from ethosplat.behavior.table import write_table
from ethosplat.errors import InputError
from ethosplat.stages.job import Job
from ethosplat.store.arrays import StoreWriter

_OTHER = {
    "embedding": "the embedding of another basis.safetensors",
    "pose_code": "the pose code of another morphology-*.safetensors",
}


def main(job: Job) -> None:
    name, digest = job.recording.name, job.plan.classifier
    (motifs, classifier), info = Models.load(file := job.project.classifier(job.model, digest))
    kind = posture_kind(info["settings"])
    if info["basis_digest"] != posture_digest(job.project, name, kind):
        raise InputError(
            f"{file} was fitted to {_OTHER[kind]}. Delete it to fit it again, or restore that file."
        )
    features = open_features(job.project, name, info["settings"]["behavior.window_s"], kind)
    offset = motifs.recording_offset(features)
    motif, confidence = motifs.predict(features, offset)
    behavior, confidence = classifier.predict(features) if classifier else (motif, confidence)
    table = job.file("behavior.csv")
    write_table(table, features.steps, features.time_s, behavior, confidence, info["behaviors"])
    poses = features.posture(slice(None))
    poses -= motifs.posture_shift(offset)
    write_index(
        job.project.search_index(name),
        poses,
        Timeline(features.time_s, behavior),
        features.steps[0],
        info["behaviors"],
    )
    store = StoreWriter(job.project.store(name, "behavior"), features.steps)
    store.append(behavior=behavior, confidence=confidence, motif=motif)
    store.finish(
        behaviors=info["behaviors"],
        supervised=info["supervised"],
        motifs=len(motifs.transitions),
        model=job.model,
        classifier=digest,
        features=kind,
    )
