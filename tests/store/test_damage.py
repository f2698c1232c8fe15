import os
import pickle
import re
import tempfile
import time
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import xarray as xr
import zarr
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import ethosplat
from ethosplat.errors import InputError
from ethosplat.store import layout
from ethosplat.store.arrays import OUTDATED, Store, StoreWriter, is_finished, write_root
from ethosplat.store.files import read_json, write_json
from ethosplat.store.layout import Column
from ethosplat.store.schema import VARIABLES
from ethosplat.store.weights import load_info, load_weights, save_weights

KINDS = {(v.dtype, min(len(v.dims), 2)): name for name, v in VARIABLES.items() if name != "step"}
CENTERS = np.arange(36, dtype=np.float32).reshape(12, 3)
HARMS = ("empty", "cut", "missing", "flipped")


def seeded(examples):
    return settings(
        derandomize=True,
        max_examples=examples,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )


@pytest.fixture(autouse=True)
def small_shards(monkeypatch):
    monkeypatch.setattr(layout, "_CHUNK_BYTES", 24)
    monkeypatch.setattr(layout, "_SHARD_BYTES", 48)


def write(path, **variables):
    writer = StoreWriter(path, range(12))
    writer.append(**variables)
    writer.finish(fps=30.0, cameras=["a", "b"])
    return path


def write_as_released(path):
    write(path, center=CENTERS)
    layout = {"chunks": (2, 3), "shards": (4, 3), "compressors": zarr.codecs.BloscCodec()}
    names = {"chunk_key_encoding": {"name": "default", "separator": "."}}
    zarr.create_array(path / "center", data=CENTERS, overwrite=True, **layout, **names)
    root = read_json(path / "zarr.json")
    root["attributes"] = {"format_version": 1, "written": "2026-01-01T00:00:00+00:00"}
    write_json(path / "zarr.json", root)
    assert (path / "center/zarr.json").read_text().count("crc32c") == 1  # The shard's index.
    return path


def harm(file, how, rng):
    data = bytearray(file.read_bytes())
    place = rng.integers(1, len(data) - 1)
    data[place] ^= 1 << rng.integers(8)
    file.write_bytes({"flipped": data, "cut": data[:place]}.get(how, b""))
    if how == "missing":
        file.unlink()


def assert_named(file, path, name):
    message = re.escape(str(file)) + r" is (damaged|missing)\. The next `ethosplat run` makes it"
    with pytest.raises(InputError, match=message):
        Store(path).read(name)
    with pytest.raises(InputError, match=message):
        ethosplat.open(path.parent)[name].load()


@pytest.mark.parametrize("name", KINDS.values())
@seeded(3)
@given(seed=st.integers(0, 2**32))
def test_any_harm_to_any_shard_is_named(name, seed):
    rng, variable = np.random.default_rng(seed), VARIABLES[name]
    values = rng.integers(3, size=(12, *[2] * len(variable.dims))).astype(variable.dtype)
    with tempfile.TemporaryDirectory() as folder:
        path = write(Path(folder, "track.zarr"), **{name: values})
        assert np.array_equal(ethosplat.open(folder)[name], values)
        file = rng.choice(sorted((path / name).glob("c.*")))
        whole = file.read_bytes()
        for how in HARMS:
            file.write_bytes(whole)
            harm(file, how, rng)
            assert_named(file, path, name)


@pytest.mark.parametrize("part", ["zarr.json", "center/zarr.json", "step/zarr.json", "step/c.0"])
def test_any_harm_to_what_describes_a_store_is_named(tmp_path, part):
    path, rng = write(tmp_path / "track.zarr", center=CENTERS), np.random.default_rng(0)
    whole = (path / part).read_bytes()
    for how in ["empty", "cut"] + ["flipped"] * (60 if part == "zarr.json" else 5):
        (path / part).write_bytes(whole)
        harm(path / part, how, rng)
        assert_named(path / part, path, "center")


def test_a_shard_that_is_emptied_after_opening_is_named_by_any_selection(tmp_path):
    path = write(tmp_path / "track.zarr", center=CENTERS)
    store, dataset = Store(path), pickle.loads(pickle.dumps(ethosplat.open(tmp_path)))
    (path / "center/c.1.0").write_bytes(b"")
    for rows in (slice(3, 5), np.array([11, 5])):
        with pytest.raises(InputError, match=r"c\.1\.0 is damaged"):
            store.read("center", rows)
        with pytest.raises(InputError, match=r"c\.1\.0 is damaged"):
            dataset["center"][rows, 1].load()
    assert np.array_equal(dataset["center"][[9, 0], ::-1], CENTERS[[9, 0], ::-1])


def test_a_flipped_bit_stops_plain_xarray_and_changes_only_the_ctime(tmp_path):
    path = write(tmp_path / "track.zarr", center=CENTERS)
    data = bytearray((file := path / "center/c.0.0").read_bytes())
    data[20] ^= 1
    file.write_bytes(data)
    with pytest.raises(ValueError, match="checksum"):
        xr.open_zarr(path, consolidated=False).load()
    before = file.stat()
    time.sleep(0.02)
    assert_named(file, path, "center")
    assert file.stat().st_ctime_ns > before.st_ctime_ns
    assert file.stat().st_mtime_ns == before.st_mtime_ns


def test_damage_on_a_read_only_disk_is_still_named(tmp_path, monkeypatch):
    def refuse(*arguments, **options):
        raise OSError(30, "Read-only file system")

    path = write(tmp_path / "track.zarr", center=CENTERS)
    (path / "center/c.0.0").write_bytes(b"half")
    monkeypatch.setattr(os, "utime", refuse)
    assert_named(path / "center/c.0.0", path, "center")


@pytest.mark.parametrize("how", HARMS[:3])
@pytest.mark.parametrize("part", ["center/c.1.0", "center/zarr.json"])
def test_a_store_without_checksums_opens_and_its_losses_are_named(tmp_path, part, how):
    path = write_as_released(tmp_path / "track.zarr")
    assert np.array_equal(ethosplat.open(tmp_path)["center"], CENTERS)
    harm(path / part, how, np.random.default_rng(0))
    assert_named(path / part, path, "center")


def test_a_column_deletes_nothing_and_mends_what_it_replaces(tmp_path):
    path = write(tmp_path / "track.zarr", center=CENTERS)
    column = Column(path / "center", (3,), 12, range(6), 6)
    assert np.array_equal(Store(path).read("center"), CENTERS)
    for name in ("zarr.json", "c.0.0"):
        (path / "center" / name).write_bytes(b"\xff")
    column.append(-CENTERS[:6])
    Column(path / "center", (3,), 12, range(6, 12), 6).append(-CENTERS[6:])
    write_root(path, {})
    assert np.array_equal(Store(path).read("center"), -CENTERS)


def test_equal_data_give_equal_bytes_and_a_killed_writer_leaves_nothing(tmp_path):
    def contents():
        return {file: file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()}

    path = write(tmp_path / "track.zarr", center=CENTERS)
    save_weights(tmp_path / "a.safetensors", {"a": CENTERS, "b": CENTERS.T}, {"seed": 1})
    before = contents()
    StoreWriter(path, range(12)).append(means=np.zeros((8, 2, 3)))
    assert np.array_equal(Store(path).read("center"), CENTERS)
    write(path, center=CENTERS)
    save_weights(tmp_path / "a.safetensors", *load_weights(tmp_path / "a.safetensors"))
    assert contents() == before


def test_outdated_stores_are_refused_or_left_out(tmp_path):
    track = write(tmp_path / "track.zarr", center=CENTERS)
    embedding = write(tmp_path / "embedding.zarr", embedding=CENTERS)
    (embedding / OUTDATED).write_text("its basis changed\n")
    assert is_finished(track) and not is_finished(embedding)
    with pytest.raises(InputError, match=r"outdated: its basis changed\. Run `ethosplat run`"):
        Store(embedding)
    with pytest.warns(UserWarning, match=r"outdated stores \(embedding\.zarr\)"):
        assert list(ethosplat.open(tmp_path)) == ["center"]
    (track / OUTDATED).write_text("its videos changed")
    with pytest.raises(InputError, match=r"track\.zarr, embedding\.zarr"):
        ethosplat.open(tmp_path)


@pytest.mark.parametrize("load", [load_info, load_weights])
def test_any_harm_to_weights_is_named(tmp_path, load):
    file, rng = tmp_path / "a.safetensors", np.random.default_rng(0)
    save_weights(file, {"a": CENTERS, "b": np.arange(3)}, {"settings": {"seed": 1}})
    whole = file.read_bytes()
    for how in ["empty"] + ["cut"] * 5 + ["flipped"] * 80:
        file.write_bytes(whole)
        harm(file, how, rng)
        with pytest.raises(InputError, match=r"a\.safetensors is damaged\. Restore it, or delete"):
            load(file)


def test_weights_without_a_checksum_load(tmp_path):
    file = tmp_path / "a.safetensors"
    safetensors.numpy.save_file({"a": CENTERS}, file, {"info": '{"format_version": 1}'})
    arrays, info = load_weights(file)
    assert np.array_equal(arrays["a"], CENTERS) and info == {"format_version": 1}
