import numpy as np
import pytest

from ethosplat.rig.pinhole import ANIMAL, HIDDEN
from ethosplat.skinning.inputs import SkinInputs
from ethosplat.skinning.learning import _in_plain_view
from ethosplat.store.arrays import Store, StoreWriter


@pytest.mark.parametrize(
    ("hidden", "kept"),
    [([0, 5, 0, 0, 9, 0], [0, 2, 3, 5]), ([7, 5, 2, 8, 9, 3], [2, 5])],
    ids=["mostly apart", "always huddled"],
)
def test_a_skin_learns_from_the_steps_that_others_hide_least(tmp_path, hidden, kept):
    masks = np.full((len(hidden), 2, 10, 10), ANIMAL, np.uint8)
    for mask, rows in zip(masks, hidden, strict=True):
        mask[0, :rows] = HIDDEN
    writer = StoreWriter(tmp_path / "masks.zarr", range(len(masks)))
    writer.append(mask=masks)
    writer.finish()
    inputs = SkinInputs.__new__(SkinInputs)
    inputs.masks = Store(tmp_path / "masks.zarr")
    assert _in_plain_view(inputs, np.arange(len(masks))).tolist() == kept
