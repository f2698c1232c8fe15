"""Our shards against the Zarr library's, in both directions."""

import json

import numpy as np
import pytest
import zarr
from zarr.codecs import BloscCodec, Crc32cCodec

from ethosplat.store import layout
from ethosplat.store.files import digest
from ethosplat.store.layout import Column
from ethosplat.store.schema import VARIABLES
from ethosplat.store.shards import CheckedArray

KINDS = {v.dtype: name for name, v in VARIABLES.items()} | {"by component": "means"}
KEYS = [
    *(slice(None), slice(3, 17), slice(4, 8), slice(9, 9), slice(20, 99), slice(None, None, -3)),
    *(5, -1, np.array([22, 0, 7, 7, -2]), np.array([]), [1, 13], np.arange(23) % 5 == 0),
]


def values_of(name):
    variable = VARIABLES[name]
    shape = (23, *[3] * len(variable.dims))
    return np.random.default_rng(0).integers(4, size=shape).astype(variable.dtype)


def write_with_zarr(path, values, compressor="zstd", **options):
    return zarr.create_array(
        path,
        data=values,
        chunks=(4, *values.shape[1:]),
        shards=(8, *values.shape[1:]),
        compressors=[BloscCodec(cname=compressor, clevel=1, shuffle="shuffle"), Crc32cCodec()],
        fill_value=np.nan if values.dtype.kind == "f" else 0,
        chunk_key_encoding={"name": "default", "separator": "."},
        **options,
    )


@pytest.mark.parametrize("name", KINDS.values())
def test_zarr_reads_what_we_write_and_would_describe_it_alike(tmp_path, monkeypatch, name):
    values = values_of(name)
    monkeypatch.setattr(layout, "_CHUNK_BYTES", 4 * values[0].nbytes)
    monkeypatch.setattr(layout, "_SHARD_BYTES", 8 * values[0].nbytes)
    column = Column(tmp_path / name, values.shape[1:], 23, range(23))
    for block in np.split(values, [3, 14]):
        column.append(block)
    ours = zarr.open_array(tmp_path / name, mode="r")
    assert ours.dtype == values.dtype and np.array_equal(ours[:], values)

    names = {"dimension_names": ours.metadata.dimension_names, "attributes": dict(ours.attrs)}
    write_with_zarr(tmp_path / "theirs", values, "lz4" if name == "step" else "zstd", **names)
    texts = [(tmp_path / folder / "zarr.json").read_text() for folder in (name, "theirs")]
    assert json.loads(texts[0]) == json.loads(texts[1])


@pytest.mark.parametrize(
    ("name", "shape", "earlier"),
    [("means", (6144, 3), "e5ed860368cb"), ("mask", (5, 192, 192), "b677f61a800f")],
)
def test_a_redone_chunk_leaves_the_description_as_its_neighbors_recorded_it(
    tmp_path, name, shape, earlier
):
    """The digests are of Zarr's own files. Another order of keys would damage the other chunks."""
    Column(tmp_path / name, shape, 130, range(120, 130), 120).append(np.zeros((10, *shape)))
    assert digest((tmp_path / name / "zarr.json").read_bytes()) == earlier


@pytest.mark.parametrize("name", KINDS.values())
def test_we_read_what_zarr_writes_by_any_rows(tmp_path, name):
    values = values_of(name)
    values[4:8] = np.nan if values.dtype.kind == "f" else 0  # Zarr leaves such a chunk out.
    write_with_zarr(tmp_path, values)
    array = CheckedArray(tmp_path)
    for key in KEYS:
        expected = values[key] if np.size(key) else values[:0]
        np.testing.assert_array_equal(array[key], expected, strict=True)
    with pytest.raises(IndexError):
        array[np.array([23])]


def test_what_is_read_is_the_readers_own_and_follows_the_file(tmp_path):
    values = values_of("center")
    stored, array = write_with_zarr(tmp_path, values), CheckedArray(tmp_path)
    array[1:3][:] = -1
    assert np.array_equal(array[1:3, ::-1], values[1:3, ::-1]) and array[2, 1] == values[2, 1]
    stored[2] = 9
    assert (array[2] == 9).all()
