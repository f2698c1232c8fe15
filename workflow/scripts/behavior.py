"""Name the behavior at every step of a recording."""

from ethosplat.behavior.features import open_features
from ethosplat.behavior.model import Model
from ethosplat.behavior.table import write_table
from ethosplat.job import Job, run
from ethosplat.store import paths
from ethosplat.store.arrays import StoreWriter


def main(job: Job) -> None:
    """Write ``behavior.csv`` and ``behavior.zarr``."""
    name, digest = job.recording.name, job.args["digest"]
    model, info = Model.load(paths.classifier(job.model, digest))
    features = open_features(name, info["settings"]["behavior.window_s"])
    behavior, confidence = model.predict(features)
    table = paths.recording_file(name, "behavior.csv")
    write_table(table, features.steps, features.time_s, behavior, confidence, info["behaviors"])
    store = StoreWriter(paths.store(name, "behavior"), features.steps)
    store.append(behavior=behavior, confidence=confidence)
    store.finish(
        behaviors=info["behaviors"],
        supervised=info["supervised"],
        model=job.model,
        classifier=digest,
    )


if __name__ == "__main__":
    run(main)
