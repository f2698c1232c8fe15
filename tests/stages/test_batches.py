import numpy as np
import pytest
from relative import HERE
from small_project import write_plan

from ethosplat.project.plan import Plan
from ethosplat.stages.batches import write_batches
from ethosplat.stages.bodies.seal import main
from ethosplat.stages.job import Job
from ethosplat.stages.records import Records
from ethosplat.store.arrays import Store
from ethosplat.store.chunks import ChunkWriter


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_plan({"a": {"start": 0, "stop": 50}}, chunk_steps=25)


def write_chunk(chunk, threads=1, **attributes):
    """Store each step and its place in the chunk, from blocks that batches do not divide."""
    job, records = Job(Plan.load(HERE), f"splat/a/{chunk}", threads), Records()
    writer = ChunkWriter(HERE.store("a", "splats"), 50, 25, chunk)

    def numbered(rows, own):
        return {"hull": np.column_stack([rows["step"], np.arange(25)[own]])}

    blocks = ({"step": steps} for steps in np.split(np.array(job.steps), [11]))
    write_batches(job, writer, "Counting", numbered, blocks)
    records.put(job, records.key(job), writer.finish(), attributes)
    records.save()


def sealed():
    main(Job(Plan.load(HERE), "seal/a/splats"))
    return Store(HERE.store("a", "splats"))


def test_batches_know_their_place_and_are_written_in_order():
    write_chunk(0)
    write_chunk(1, threads=3)
    assert sealed().read("hull").tolist() == [[step, step % 25] for step in range(50)]


@pytest.mark.parametrize(
    ("second", "wanted"),
    [
        ({"precision": ["int16"]}, ["int16"]),
        ({"precision": ["bfloat16"]}, ["bfloat16", "int16"]),
        ({}, ["int16", "unrecorded"]),
    ],
)
def test_a_store_names_the_precision_of_all_its_chunks(second, wanted):
    write_chunk(0, precision=["int16"])
    write_chunk(1, **second)
    assert sealed().attributes["precision"] == wanted


def test_precision_outdates_nothing():
    keys = []
    for name in ("int16", "float32"):
        write_chunk(0, precision=[name])
        write_chunk(1, precision=[name])
        assert sealed().attributes["precision"] == [name]
        keys.append(
            [Records().key(Job(Plan.load(HERE), job)) for job in ("embed/a/0", "measure/a")]
        )
    assert keys[0] == keys[1]
    assert all(key["the result of `splat`"] for key in keys[0])
