from types import SimpleNamespace

import numpy as np
import pytest

from ethosplat.errors import InputError
from ethosplat.identity.clicks import clicked_slot, clicked_slots
from ethosplat.project.prompts import Click
from ethosplat.rig import pinhole
from ethosplat.store.arrays import Store, StoreWriter
from ethosplat.synthetic.studio import Studio

CAMERAS = {camera.name: camera for camera in Studio(camera_count=3).cameras}
# Two balls of 15 mm radius, with 6 mm between them, and a lost animal.
CENTERS = np.array([[80.0, 42, 15], [80, 78, 15]])


@pytest.fixture(scope="module")
def group(tmp_path_factory):
    viewmats, intrinsics = np.full((3, 3, 4, 4), np.nan), np.full((3, 3, 3, 3), np.nan)
    masks = np.full((3, 3, 96, 96), pinhole.UNSEEN, np.uint8)
    for slot, center in enumerate(CENTERS):
        viewmats[slot], intrinsics[slot] = pinhole.aim(list(CAMERAS.values()), center, 150, 96)
        masks[slot] = np.hypot(*np.mgrid[:96, :96] - 47.5) < 15 * 96 / 150
    writer = StoreWriter(path := tmp_path_factory.mktemp("group") / "group.zarr", [50, 51])
    rows = {"slot_mask": masks, "slot_viewmat": viewmats, "slot_intrinsics": intrinsics}
    writer.append(**{name: np.stack([own, own[::-1]]) for name, own in rows.items()})
    writer.finish()
    return Store(path)


def member(name, *clicks):
    return SimpleNamespace(
        name=name,
        clicks=clicks,
        project=SimpleNamespace(fixes="fixes.csv"),
        input_cameras=list(CAMERAS),
        cameras=lambda names: [CAMERAS[name] for name in names],
    )


def on(point, step=50, camera="cam3"):
    return Click(camera=camera, step=step, pixel=CAMERAS[camera].project(np.array(point)).tolist())


def test_clicks_find_their_slots_through_the_lens_and_may_just_miss(group):
    members = [member("a", on(CENTERS[1]), on([80, 24, 15], 51)), member("b", on(CENTERS[0]))]
    assert clicked_slots(group, members) == {0: {0: 1, 1: 0}, 1: {0: 2}}


@pytest.mark.parametrize(
    ("click", "words"),
    [
        (on([80, 10, 15]), "is on no animal"),
        (on([80, 60, 15]), "lies between two animals"),
        (on(CENTERS[0], 49), "lies outside steps 50 to 51"),
    ],
)
def test_a_click_that_names_no_animal_is_refused(group, click, words):
    where = f"fixes.csv: the click for a at step {click.step} in cam3"
    with pytest.raises(InputError, match=f"{where} .* {words}.* Click "):
        clicked_slot(group, member("a"), click)


def test_clicks_on_one_step_must_agree(group):
    with pytest.raises(InputError, match=r"for b at step 50 .* same animal as the one for a"):
        clicked_slots(group, [member("a", on(CENTERS[0])), member("b", on(CENTERS[0]))])
    with pytest.raises(InputError, match="another animal than the one for a in cam3"):
        clicked_slots(group, [member("a", on(CENTERS[0]), on(CENTERS[1]))])
