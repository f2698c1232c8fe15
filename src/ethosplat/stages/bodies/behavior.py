"""Name the behavior and the motif at every step of a recording."""

import logging

from ethosplat.behavior.coverage import POOR_FIT
from ethosplat.behavior.features import open_features, posture_digest, posture_kind, with_partner
from ethosplat.behavior.merging import merge
from ethosplat.behavior.model import Models
from ethosplat.behavior.similar import Timeline, write_index
from ethosplat.behavior.table import write_table
from ethosplat.errors import InputError
from ethosplat.project.motif_names import applied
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
    names = applied(job.plan.motif_names.get(motifs.motif_set, {}), len(motifs.transitions))
    motif, confidence = motifs.predict(features, offset, names)
    if classifier:
        inputs = with_partner(features, job.recording) if info.get("social") else features
        behaviors, (behavior, confidence) = info["behaviors"], classifier.predict(inputs)
    else:
        behaviors, places = merge(names)
        behavior = places[motif]
    if ((unfamiliar := motifs.unfamiliar(features, offset)) or 0) > POOR_FIT:
        logging.getLogger("ethosplat.progress").warning(
            f"{name} fits the motifs badly: {unfamiliar:.0%} of its steps are like none of them. "
            "See the report's Motifs page."
        )
    table = job.file("behavior.csv")
    write_table(table, features.steps, features.time_s, behavior, confidence, behaviors)
    poses = features.posture(slice(None))
    poses -= motifs.posture_shift(offset)
    write_index(
        job.project.search_index(name),
        poses,
        Timeline(features.time_s, behavior),
        features.steps[0],
        behaviors,
    )
    store = StoreWriter(job.project.store(name, "behavior"), features.steps)
    store.append(behavior=behavior, confidence=confidence, motif=motif)
    store.finish(
        behaviors=behaviors,
        supervised=info["supervised"],
        motifs=len(motifs.transitions),
        motif_names=names,
        motif_set=motifs.motif_set,
        unfamiliar_share=unfamiliar,
        model=job.model,
        classifier=digest,
        features=kind,
    )
