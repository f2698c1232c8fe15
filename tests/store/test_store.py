import os

import numpy as np
import pytest

from ethosplat.errors import InputError
from ethosplat.store import arrays, layout, weights
from ethosplat.store.arrays import Store, StoreWriter
from ethosplat.store.dataset import open_recording
from ethosplat.store.files import read_json, replacing, write_json

CENTERS = np.arange(150, dtype=np.float32).reshape(50, 3)


@pytest.fixture(autouse=True)
def small_shards(monkeypatch):
    monkeypatch.setattr(layout, "_CHUNK_BYTES", 48)
    monkeypatch.setattr(layout, "_SHARD_BYTES", 150)


def write(path, steps, attributes=None, **variables):
    writer = StoreWriter(path, steps)
    writer.append(**variables)
    writer.finish(**attributes or {})
    return path


@pytest.mark.parametrize("length", [1, 7, 12, 50])
def test_blocks_of_any_length_read_back(tmp_path, length):
    writer = StoreWriter(tmp_path / "a.zarr", range(100, 150))
    for start in range(0, 50, length):
        writer.append(center=CENTERS[start : start + length])
    writer.finish(fps=30)
    store = Store(tmp_path / "a.zarr")
    assert (store.names, store.attributes["fps"]) == (["center"], 30)
    assert np.array_equal(store.read("center"), CENTERS)
    assert np.array_equal(store.read("center", np.array([40, 3, 3])), CENTERS[[40, 3, 3]])
    blocks = store.blocks(["center"], length, range(110, 135))
    assert np.array_equal(np.concatenate([b["center"] for b in blocks]), CENTERS[10:35])


def test_a_killed_write_does_not_open(tmp_path):
    path = tmp_path / "track.zarr"
    writer = StoreWriter(path, range(50))
    writer.append(center=CENTERS[:30])
    with pytest.raises(ValueError, match="30 of 50"):
        writer.finish()
    with pytest.raises(ValueError, match="more steps"):
        writer.append(center=CENTERS)
    with pytest.raises(InputError, match="unfinished"):
        Store(path)
    with pytest.raises(InputError, match="no finished store"):
        open_recording(tmp_path)


def test_steps_outside_a_store_are_an_error(tmp_path):
    store = Store(write(tmp_path / "a.zarr", range(100, 150), center=CENTERS))
    for steps in (range(90, 95), range(140, 151)):
        with pytest.raises(ValueError, match="100 to 149"):
            store.rows(steps)


def test_a_store_that_has_lost_a_shard_does_not_read_as_zeros(tmp_path):
    path = write(tmp_path / "track.zarr", range(50), valid=np.zeros(50, bool))
    assert not open_recording(tmp_path)["valid"].any()
    (path / "valid/c.0").unlink()
    with pytest.raises(InputError, match=r"valid/c\.0 is missing"):
        open_recording(tmp_path)


def test_a_recording_opens_lazily_with_zeros_and_nans_intact(tmp_path):
    steps, embedding = range(4), np.full((4, 5), np.nan, np.float32)
    mask = np.zeros((4, 2, 3, 3), np.uint8)
    write(tmp_path / "masks.zarr", steps, {"cameras": ["a", "b"]}, mask=mask)
    write(tmp_path / "track.zarr", steps, center=CENTERS[:4], valid=np.arange(4) > 1)
    write(tmp_path / "embedding.zarr", steps, embedding=embedding)
    dataset = open_recording(tmp_path)
    assert dataset["embedding"].dims == ("step", "component") and dataset["embedding"].chunks
    assert dataset["embedding"].isnull().all()
    assert dataset["mask"].dtype == np.uint8 and not dataset["mask"].sel(camera="b").any()
    assert dataset["valid"].values.tolist() == [False, False, True, True]
    assert dataset["center"].attrs["units"] == "mm"


def test_newer_formats_are_refused(tmp_path, monkeypatch):
    with monkeypatch.context() as newer:
        newer.setattr(arrays, "FORMAT_VERSION", 99)
        newer.setattr(weights, "FORMAT_VERSION", 99)
        write(tmp_path / "a.zarr", range(50), center=CENTERS)
        weights.save_weights(tmp_path / "a.safetensors", {"a": CENTERS}, {})
    with pytest.raises(InputError, match="newer"):
        Store(tmp_path / "a.zarr")
    with pytest.raises(InputError, match="newer"):
        weights.load_weights(tmp_path / "a.safetensors")


def test_weights_keep_views_scalars_and_info(tmp_path):
    saved = {"turned": CENTERS.T, "strided": CENTERS[::3], "count": np.array(3)}
    weights.save_weights(tmp_path / "m/a.safetensors", saved, {"settings": {"seed": 1}})
    loaded, info = weights.load_weights(tmp_path / "m/a.safetensors")
    assert all(np.array_equal(loaded[name], array) for name, array in saved.items())
    assert info["settings"] == {"seed": 1}


def test_json_changes_its_date_only_with_its_content(tmp_path):
    path = tmp_path / "a.json"
    write_json(path, {"a": 1})
    os.utime(path, (1, 1))
    write_json(path, {"a": 1})
    assert path.stat().st_mtime == 1
    write_json(path, {"a": 2})
    assert path.stat().st_mtime > 1 and read_json(path) == {"a": 2}


def test_a_failed_write_keeps_the_old_file(tmp_path):
    path = tmp_path / "a.txt"
    path.write_text("old")
    with pytest.raises(OSError, match="quota"), replacing(path) as draft:
        draft.write_text("half")
        raise OSError("quota")
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "old"
