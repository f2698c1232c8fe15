import errno
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import zarr
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from relative import HERE

import ethosplat
from ethosplat.errors import InputError
from ethosplat.stages import runner as job
from ethosplat.store import layout, scratch
from ethosplat.store.arrays import Store
from ethosplat.store.chunks import Chunk, ChunkWriter, seal
from ethosplat.store.files import write_json

STEPS = range(5, 65)
MASKS = np.random.default_rng(0).integers(3, size=(60, 2, 8, 8), dtype=np.uint8)
MASKS[20:45] = 0


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(layout, "_SHARD_BYTES", 12 * MASKS[0].nbytes)
    monkeypatch.setattr(layout, "_CHUNK_BYTES", 4 * MASKS[0].nbytes)


def chunks_of(length):
    return [Chunk("a", "masks", STEPS, length, index) for index in range(-(-60 // length))]


def write(chunk, origin="x"):
    writer = ChunkWriter(chunk)
    for row in chunk.rows[::7]:
        rows = slice(row, min(row + 7, chunk.rows.stop))
        writer.append(mask=MASKS[rows], view_used=MASKS[rows, :, 0, 0] > 0)
    writer.finish("source", origin=origin)


@settings(derandomize=True, max_examples=8, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.sampled_from([11, 17, 24, 30, 59, 60, 100]))
def test_writers_side_by_side_own_their_shards_whatever_was_there(length):
    chunks = chunks_of(length)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, reversed(chunks)))
    seal(chunks, {})
    owned = [name for chunk in chunks for name in chunk.receipt()["files"]]
    folder = HERE.store("a", "masks")
    assert sorted(owned) == sorted(str(f.relative_to(folder)) for f in folder.glob("[mv]*/c.*"))
    stored = ethosplat.open("results/a")
    assert np.array_equal(stored["mask"], MASKS) and stored.step.values.tolist() == list(STEPS)


def test_a_writer_that_is_killed_after_a_shard_leaves_only_its_own_chunk_to_do():
    first, second = chunks = chunks_of(30)
    write(first), write(second), seal(chunks, {})
    write_json((HERE.folder("a") / "metrics.json"), {})
    ChunkWriter(second).append(mask=MASKS[30:45])
    assert not (HERE.folder("a") / "metrics.json").exists()
    with pytest.raises(InputError, match="unfinished"):
        Store(first.path)
    with pytest.raises(InputError, match=r"missing or outdated chunks \(1\)"):
        seal(chunks, {})
    assert first.is_current("source") and not second.is_current("source")
    assert not first.is_current("other")
    write(second), seal(chunks, {})
    assert np.array_equal(Store(first.path).read("mask"), MASKS)


def test_chunks_of_other_inputs_or_with_a_cut_shard_are_not_sealed():
    first, second = chunks = chunks_of(30)
    write(first), write(second, origin="y")
    with pytest.raises(InputError, match="outdated"):
        seal(chunks, {})
    assert not (first.marker.exists() and second.marker.exists())
    write(second)
    (first.path / "mask/c.0.0.0.0").write_bytes(b"half")
    assert not first.is_current("source") and second.is_current("source")
    write_json(HERE.FORCED, 1)
    assert not second.is_current("source")
    HERE.FORCED.unlink()
    assert second.is_current("source")


def test_temporary_data_keeps_to_its_budget_however_many_jobs_run():
    noise = np.random.default_rng(0).integers(256, size=(40, 1, 256, 256, 3), dtype=np.uint8)
    crops = noise * (np.arange(256) < 30)[:, None, None]

    def spill(number, block=crops):
        writer = scratch.ScratchWriter(HERE.scratch("a", number), range(40), crops[0].nbytes, 0.006)
        writer.append(crop=block)
        writer.finish("source")
        return scratch.open_scratch(HERE.scratch("a", number), "source")

    assert spill(0, noise) is None
    with ThreadPoolExecutor(3) as pool:
        kept = [store for store in pool.map(spill, range(12)) if store]
    assert 0 < len(kept) < 12 and np.array_equal(kept[0].read("crop"), crops)
    assert sum(f.stat().st_size for f in (HERE.work / "scratch").rglob("*") if f.is_file()) < 6e6
    scratch.keep_only([])
    assert spill(0) and scratch.open_scratch(HERE.scratch("a", 0), "other") is None


def test_a_quota_error_names_the_remedy_and_blames_no_recording(monkeypatch):
    def full(*arguments):
        raise OSError(errno.EDQUOT, "Disk quota exceeded")

    (chunk,) = chunks_of(60)
    with monkeypatch.context() as patch:
        patch.setattr(zarr.Array, "__setitem__", full)
        patch.setattr(sys, "argv", ["masks.py", "recording=a"])
        patch.setattr(job, "_set_up", lambda threads: threads)
        with pytest.raises(SystemExit, match=r"quota.*same command again"):
            job.run(lambda _: write(chunk))
    assert not chunk.is_current("source") and not list(HERE.failures.glob("*.json"))
    write(chunk), seal([chunk], {})


def test_a_variable_that_older_chunks_lack_is_nan_there():
    first, second = chunks = chunks_of(30)
    write(first)
    writer = ChunkWriter(second)
    writer.append(mask=MASKS[30:], view_used=MASKS[30:, :, 0, 0] > 0, body_size=np.ones((30, 2)))
    writer.finish("source", origin="x")
    for _ in range(2):
        seal(chunks, {})
        sizes = Store(first.path).read("body_size")
        assert np.isnan(sizes[:30]).all() and (sizes[30:] == 1).all()
    assert first.is_current("source")
