import numpy as np
import pytest

from ethosplat.masks.masking import mask_steps
from ethosplat.masks.rows import masked_blocks, read_rows, stacked
from ethosplat.masks.sample import mask_sample
from ethosplat.project.prompts import Fix
from ethosplat.rig.pinhole import ANIMAL, UNSEEN
from ethosplat.side_by_side import side_by_side
from ethosplat.store.arrays import Store, StoreWriter
from ethosplat.store.schema import STORES
from ethosplat.track.shape import ShapeSummary

FLOOR = {"up": [0, 0, 1], "world_to_floor": np.eye(4).tolist()}


def centers(stream):
    return np.array([masked.crop_cameras.center for masked, _ in stream])


def test_centers_are_interpolated_between_searches(segmenter):
    own = segmenter("import")
    found, searched = list(mask_steps(own, range(2, 7))), centers(mask_sample(own, [3, 6]))
    assert [masked.step for masked, _ in found if masked.detections] == [3, 6]
    assert np.linalg.norm(searched[1] - searched[0]) > 5
    assert centers(found[1:]) == pytest.approx(np.linspace(*searched, 4), abs=1e-4)


@pytest.mark.parametrize("method", ["distilled", "import"])
def test_no_step_depends_on_where_a_chunk_begins(segmenter, method):
    own = segmenter(method, start=1, stop=9)
    whole = list(mask_steps(own, range(1, 9)))
    parts = [*mask_steps(own, range(1, 5)), *mask_steps(own, range(5, 9))]
    assert np.array_equal(centers(whole), centers(parts))
    assert all(
        np.array_equal(a.masks, b.masks) for (a, _), (b, _) in zip(whole, parts, strict=True)
    )


@pytest.mark.parametrize(("threads", "batch"), [(3, 1), (2, 4)])
def test_no_row_depends_on_threads_or_batches(segmenter, threads, batch):
    own = segmenter("distilled", fixes=[Fix(camera=None, start=5, stop=7)])
    (alone,) = masked_blocks(own, range(1, 11), FLOOR)
    own.batch = batch
    with side_by_side(threads):
        (together,) = masked_blocks(own, range(1, 11), FLOOR)
    assert (alone["mask"] == ANIMAL).any()
    np.testing.assert_equal(together, alone)


def test_a_lost_animal_is_found_again_at_once(segmenter):
    own = segmenter("import", fixes=[Fix(camera=None, start=3, stop=5)])
    found = list(mask_steps(own, range(2, 6)))
    assert [consistency.used.sum() for _, consistency in found] == [5, 0, 0, 5]
    assert (found[1][0].masks == UNSEEN).all() and not found[1][0].crops.any()
    assert np.isnan(centers(found)[1:3]).all()
    assert np.array_equal(centers(found)[[0, 3]], centers(mask_sample(own, [2, 5])))


def test_rows_hold_the_stores_variables_and_give_the_same_crops_again(filmed, segmenter, tmp_path):
    own = segmenter("import")
    blocks = list(masked_blocks(own, range(18), FLOOR))
    assert [len(block["mask"]) for block in blocks] == [16, 2]
    rows = {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}
    crops = rows.pop("crop")
    assert set(rows) == set(STORES["masks"]) - {"tail_trace"}
    assert np.array_equal(crops.any(-1), rows["mask"] == ANIMAL)
    truth = np.array([pose.center for pose in filmed.poses[:18]])
    assert np.abs(ShapeSummary.unpack(rows["shape_summary"]).center - truth).max() < 5
    assert np.flatnonzero(rows["body_size"][:, 0] > 25_000).tolist() == [0, 3, 6, 9, 12, 15]
    assert np.isnan(rows["other_bodies"]).all()

    pose = {"body_to_world": np.eye(4), "center": truth[0], "floor_position": truth[0], "time_s": 0}
    track = stacked([pose | {"valid": step != 5} for step in range(18)])
    for name, values in (("masks", rows), ("track", track)):
        writer = StoreWriter(tmp_path / name, range(18))
        writer.append(**values)
        writer.finish(extent_mm=own.scale.extent_mm)
    (again,) = read_rows(
        filmed.day, Store(tmp_path / "masks"), Store(tmp_path / "track"), range(4, 7), 1
    )
    assert np.array_equal(again["crop"], crops[4:7])
    assert again["view_used"].sum(1).tolist() == [5, 0, 5]
