"""Small projects for the stages that only read stores."""

import numpy as np
from relative import HERE

from ethosplat.project.plan import Plan
from ethosplat.stages.execute import do, execute
from ethosplat.stages.job import Job
from ethosplat.stages.runner import dispatch
from ethosplat.stages.runs import Run
from ethosplat.store.arrays import StoreWriter
from ethosplat.store.chunks import ChunkWriter, seal
from ethosplat.store.files import read_json, write_json

BEHAVIORS = ["groom", "rear", "still", "walk"]
FPS = 15


def run_job(name, **changes):
    """Do a job of the written plan, even if it is current or frozen."""
    job = Job(Plan.load(HERE).model_copy(update=changes), name)
    do(job) if job.stage.frozen else execute(job, forced=True)


def pass_gates(*gates, **arguments):
    """Run the check, with its arguments, or the admission, in this process."""
    for gate in gates:
        dispatch(
            Run(HERE, "test"), gate, 1, {"overrides": {}} | arguments if gate == "check" else {}
        )
    return read_json(Run(HERE, "test").schedule(gate))


def run_early(*names):
    """Do some jobs that come before the admission, unless they are current."""
    for name in names:
        execute(Job(Plan.load(HERE, HERE.candidates), name))


def write_store(recording, name, steps, arrays, **attributes):
    writer = StoreWriter(HERE.store(recording, name), steps)
    writer.append(**arrays)
    writer.finish(**attributes)


def write_chunks(recording, name, arrays, **attributes):
    """Write a chunked store of a recording of the plan, as its jobs would."""
    own, path, files = Plan.load(HERE).recordings[recording], HERE.store(recording, name), []
    for index in range(own.chunk_count):
        writer, rows = ChunkWriter(path, len(own.steps), own.chunk_steps, index), own.chunk(index)
        writer.append(**{key: values[np.array(rows) - own.start] for key, values in arrays.items()})
        files += writer.finish()
    seal(path, own.steps, files, attributes)


def write_plan(recordings, annotations=None, excluded=None, **config):
    """Write a plan. ``recordings`` maps a name to the fields that differ from the usual."""
    usual = {"rig": "box", "videos": {}, "start": 0, "fps": FPS, "fps_from_sheet": False}
    usual |= {"project": HERE, "calibration": "c", "chunk_steps": config.get("chunk_steps", 3400)}
    plan = Plan(
        config={"rigs": {"box": {"calibration": "box.toml", "units": "mm"}}, **config},
        recordings={name: {"name": name} | usual | own for name, own in recordings.items()},
        annotations={n: {"animal": n} | (annotations or {}).get(n, {}) for n in recordings},
        excluded=excluded or {},
        project=HERE,
    )
    write_json(HERE.plan, plan.model_dump(mode="json"))


def schedule(steps, seed):
    """Number each step's behavior, in bouts of two seconds."""
    rng = np.random.default_rng(seed)
    rounds = [rng.permutation(len(BEHAVIORS)) for _ in range(steps // 120 + 1)]
    return np.concatenate(rounds).repeat(30)[:steps]


def write_acted(name, truth, seed, valid=None, identity=1.0):
    """Write the stores that behavior is read from. The hull shows height, and keypoints all."""
    track, embedding = acted(truth, seed, valid, identity)
    steps, rng = range(len(truth)), np.random.default_rng(seed)
    track["body_to_world"] = np.tile(np.eye(4), (len(truth), 1, 1))
    write_store(name, "track", steps, track)
    write_store(name, "embedding", steps, {"embedding": embedding}, basis_digest="basis")
    write_store(
        name, "splats", steps, {"hull": rng.poisson(50 + 50 * (truth == 1), (3, len(truth))).T}
    )
    points = rng.normal(20 * np.eye(6)[truth]).reshape(-1, 2, 3)
    points[::7, 0] = np.nan
    write_store(name, "keypoints", steps, {"keypoints": points}, keypoint_names=["nose", "tail"])


def acted(truth, seed, valid=None, identity=1.0):
    """Return the track and embedding of an animal with its own size and embedding offset.

    Only the embedding's mean tells grooming from stillness, and a typical offset is larger than
    the distance between the two.
    """
    rng, steps = np.random.default_rng(seed), len(truth)
    postures = np.random.default_rng(0).normal(size=(len(BEHAVIORS), 12))
    size = 27 * rng.uniform(0.8, 1.25)
    height = size * (np.array([1.1, 2.4, 1.1, 1.0])[truth] + rng.normal(0, 0.05, steps))
    speed = size * np.abs(np.array([0, 0.2, 0, 4])[truth] + rng.normal(0, 0.15, steps))
    heading = np.cumsum(rng.normal(0, 3, steps))
    path = np.cumsum(speed / FPS * np.exp(1j * np.radians(heading)))
    track = {
        "speed_mm_s": speed,
        "hull_height_mm": height,
        "heading_deg": heading % 360,
        "floor_position": np.column_stack([path.real, path.imag, height / 2]),
        "hull_volume_mm3": size**3 * rng.normal(1, 0.03, steps),
    }
    embedding = postures[truth] + identity * rng.normal(0, 1.5, 12) + rng.normal(0, 1, (steps, 12))
    valid = np.ones(steps, bool) if valid is None else valid
    for values in (*track.values(), embedding):
        values[~valid] = np.nan
    return track | {"time_s": np.arange(steps) / FPS, "valid": valid}, embedding
