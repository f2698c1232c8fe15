from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from relative import HERE

import ethosplat
from ethosplat.errors import InputError
from ethosplat.store import layout, scratch
from ethosplat.store.arrays import Store
from ethosplat.store.chunks import ChunkWriter, seal

STEPS = range(5, 65)
MASKS = np.random.default_rng(0).integers(3, size=(60, 2, 8, 8), dtype=np.uint8)
MASKS[20:45] = 0


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(layout, "_SHARD_BYTES", 12 * MASKS[0].nbytes)
    monkeypatch.setattr(layout, "_CHUNK_BYTES", 4 * MASKS[0].nbytes)


STORE = HERE.store("a", "masks")


def write(length, index):
    writer, rows = ChunkWriter(STORE, 60, length, index), range(60)[index * length :][:length]
    for row in rows[::7]:
        block = slice(row, min(row + 7, rows.stop))
        writer.append(mask=MASKS[block], view_used=MASKS[block, :, 0, 0] > 0)
    return writer.finish()


@settings(derandomize=True, max_examples=8, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.sampled_from([11, 17, 24, 30, 59, 60, 100]))
def test_writers_side_by_side_own_their_shards_whatever_was_there(length):
    with ThreadPoolExecutor(4) as pool:
        chunks = pool.map(partial(write, length), reversed(range(-(-60 // length))))
        files = [file for chunk in chunks for file in chunk]
    seal(STORE, STEPS, files, {})
    assert sorted(f for f in files if f.name != "zarr.json") == sorted(STORE.glob("[mv]*/c.*"))
    stored = ethosplat.open("results/a")
    assert np.array_equal(stored["mask"], MASKS) and stored.step.values.tolist() == list(STEPS)


def test_a_store_stays_whole_until_a_writer_writes_and_then_does_not_open():
    seal(STORE, STEPS, files := write(30, 0) + write(30, 1), {})
    writer = ChunkWriter(STORE, 60, 30, 1)
    assert np.array_equal(Store(STORE).read("mask"), MASKS)
    writer.append(mask=MASKS[:15], body_size=np.ones((15, 2)))
    with pytest.raises(InputError, match="unfinished"):
        Store(STORE)
    write(30, 1), seal(STORE, STEPS, files, {})
    assert (
        np.array_equal(Store(STORE).read("mask"), MASKS) and "body_size" not in Store(STORE).names
    )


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
    for folder in (HERE.work / "scratch").iterdir():
        scratch.discard(folder)
    assert spill(0) and scratch.open_scratch(HERE.scratch("a", 0), "other") is None
