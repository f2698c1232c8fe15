"""How a member takes its own body from its group's, with the real jobs, on two made-up balls."""

import shutil
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
import rehearsal
from PIL import Image
from rehearsal import Lab, real_do, stand_in
from typer.testing import CliRunner

from ethosplat.carve.agreement import check_views
from ethosplat.carve.scale import Scale
from ethosplat.cli import app
from ethosplat.masks.crops import aim_crops
from ethosplat.masks.rows import row_of, stacked
from ethosplat.masks.segmenter import MaskedCrops
from ethosplat.project.fixes import EMPTY_FIXES
from ethosplat.project.plan import Plan
from ethosplat.stages import decoding
from ethosplat.stages.bodies.splat import _kept_crops
from ethosplat.stages.job import Job
from ethosplat.store.arrays import OUTDATED, StoreWriter
from ethosplat.store.chunks import ChunkWriter
from ethosplat.store.files import write_json
from ethosplat.store.weights import save_weights
from ethosplat.track.other_bodies import NO_OTHERS
from ethosplat.track.table import write_table
from ethosplat.track.tail import from_the_rear

pytestmark = pytest.mark.slow
SCALE, SIZE = Scale(30_000, 160), 64
CENTERS = np.array([[0.0, -50, 20], [0, 50, 20]])
RADII_PX = 7, 11  # The second ball has nearly four times the first's volume.
SHADES = 100, 200
SWAPPED, DOUBTFUL = 30, slice(0, 28)  # The slots change places at that step.


def blocks(segmenter, steps, floor):
    balls = []
    for center, radius, shade in zip(CENTERS, RADII_PX, SHADES, strict=True):
        cameras = aim_crops(segmenter.cameras, center, SCALE.extent_mm, SIZE)
        disc = np.hypot(*np.mgrid[:SIZE, :SIZE] - (SIZE - 1) / 2) < radius
        masks = np.tile(disc.view(np.uint8), (len(segmenter.cameras), 1, 1))
        masked = MaskedCrops(0, cameras, np.full((*masks.shape, 3), shade, np.uint8), masks)
        balls.append(row_of(masked, check_views(masks, cameras), np.array(floor["up"])))
    slots = stacked([stacked(balls[:: 1 if step < SWAPPED else -1]) for step in steps])
    others = {"other_bodies": np.stack([NO_OTHERS] * len(steps))}
    yield others | {f"slot_{name}": values for name, values in slots.items()}


def identify(job):
    """While in doubt, each member has the other's ball."""
    slots, confidence = np.tile([0, 1], (60, 1)), np.ones((60, 2))
    slots[SWAPPED:] = slots[DOUBTFUL] = 1, 0
    confidence[DOUBTFUL] = 0.5
    writer = StoreWriter(job.writes[0], range(60))
    writer.append(member_slot=slots, member_confidence=confidence)
    writer.finish(named=[True, False])
    job.writes[1].touch()


def pair_in(root):
    lab = Lab(root)
    lab.settings = {"chunk_steps": 20, "masks": {"crop_size": SIZE}}
    lab.rows = {name: {"videos": "b/{camera}.mp4", "together": "day"} for name in "mn"}
    return lab


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    """The project, and the shades of the crops that each `splat` job found in scratch."""
    lab, shades = pair_in(tmp_path_factory.mktemp("balls")), {}

    def do(job):
        stage = job.stage.name
        if stage == "separate":
            writer = ChunkWriter(job.recording.store("group"), 60, 20, job.chunk)
            segmenter = SimpleNamespace(cameras=job.recording.cameras(), scale=SCALE)
            segmenter.precisions = list
            with patch.object(decoding, "open_segmenter", return_value=segmenter):
                attributes = decoding.mask_chunk(job, writer, blocks, "slot_crop")
            return writer.finish(), attributes
        if stage in ("track", "floor"):
            return real_do(job)
        if stage == "splat":
            (block,) = _kept_crops(job).blocks(["crop"], 20)
            shades[job.name] = block["crop"][:, 0, SIZE // 2, SIZE // 2, 0].tolist()
        done = stand_in(job)
        if stage == "identify":
            identify(job)
        elif stage == "teach":
            info = {"settings": job.config.frozen_settings("masks"), "scale": vars(SCALE)}
            save_weights(job.writes[0], {}, info)
        elif stage == "survey":
            write_json(job.writes[0], {"up": [0, 0, 1], "world_to_floor": np.eye(4).tolist()})
        return done

    lab.film()
    with patch.object(rehearsal, "stand_in", do):
        lab.run()
    return lab.project, shades


@pytest.fixture
def project(ran, tmp_path):
    return pair_in(shutil.copytree(ran[0].root, tmp_path / "pair")).project


def test_each_members_crops_wait_in_scratch_until_the_last_has_read_them(ran):
    project, shades = ran
    for name, (own, other) in (("m", SHADES), ("n", SHADES[::-1])):
        found = [shade for chunk in range(3) for shade in shades[f"splat/{name}/{chunk}"]]
        assert found == [other] * 28 + [own] * 32
    assert not list((project.work / "scratch").iterdir())


def test_a_members_track_is_its_own_body_wherever_that_is_sure(ran):
    for number, (name, recording) in enumerate(Plan.load(ran[0]).recordings.items()):
        track = recording.open("track")
        assert {key: track.attributes[key] for key in ("together", "members", "named")} == {
            "together": "day",
            "members": ["m", "n"],
            "named": name == "m",
        }
        assert np.abs(track.read("center")[28:] - CENTERS[number]).max() < 5
        assert np.isnan(track.read("center")[DOUBTFUL]).all()
        assert track.read("reason").tolist() == [7] * 28 + [0] * 32
        assert track.attributes["reasons"][7] == "identity in doubt"
        assert track.read("identity_confidence").tolist() == [0.5] * 28 + [1] * 32
    assert ran[0].floor_picture("m").read_bytes() == ran[0].floor_picture("n").read_bytes()


def test_an_animal_with_no_row_makes_a_members_steps_invalid(project, caplog):
    job, strangers = Job(Plan.load(project), "track/n"), np.arange(60) >= 50
    with patch("ethosplat.stages.bodies.track.find_strangers", return_value=strangers) as find:
        real_do(job)
    assert np.abs(find.call_args.args[1][28:] - CENTERS).max() < 5  # In the members' order.
    assert job.open("track").read("reason").tolist() == [7] * 28 + [0] * 22 + [6] * 10
    assert "an animal that has no row" in caplog.text


def test_a_tail_that_begins_at_a_members_nose_is_not_its_own():
    poses, traces = np.tile(np.eye(4), (3, 1, 1)), np.zeros((3, 5, 7))
    poses[:, 0, 3], traces[:, 0, 0] = 100, [70, 130, 70]
    read = from_the_rear(traces.__getitem__, poses)
    assert np.isnan(read(slice(1, 3))).all((1, 2)).tolist() == [True, False]


def test_the_table_has_the_confidence(ran, tmp_path):
    write_table(tmp_path / "track.csv", Plan.load(ran[0]).recordings["n"].open("track"))
    table = pd.read_csv(tmp_path / "track.csv").set_index("step")
    assert table.loc[27, ["reason", "identity_confidence"]].tolist() == ["identity in doubt", 0.5]


def click(project, name, point, *more):
    (camera,) = Plan.load(project).recordings[name].cameras(["cam1"])
    x, y = camera.project(np.array([point]))[0].round().astype(int)
    words = ["fix", name, "-d", str(project.root), "--camera", "cam1", "--step", "40"]
    return CliRunner().invoke(app, [*words, "--click", f"{x},{y}", *more]), f"{x},{y}"


def test_a_lone_click_shows_whom_it_hits_and_is_added(project):
    assert "already call m" in click(project, "m", CENTERS[0])[0].stderr
    done, pixel = click(project, "m", CENTERS[1], "--add")
    assert "now call n. It becomes m" in done.stderr
    assert project.fixes.read_text() == f"{EMPTY_FIXES}m,cam1,40,,click,{pixel},,\n"
    red, _, blue = np.asarray(Image.open(done.stdout.strip()), int)[:512, :512].transpose(2, 0, 1)
    outline = np.argwhere((red == 80) & (blue == 255))
    assert abs(outline[:, 1].mean() / 8 - int(pixel.split(",")[0])) < 2
    assert "already says" in click(project, "m", CENTERS[1], "--add")[0].stderr

    before = project.fixes.read_text()
    assert "the same animal" in str(click(project, "n", CENTERS[1], "--add")[0].exception)
    assert "on no animal" in str(click(project, "n", [0, 0, 80], "--add")[0].exception)
    assert project.fixes.read_text() == before


def test_a_lone_click_can_be_added_before_the_group_is_separated(project):
    shutil.rmtree(project.store("m", "group"))
    done, pixel = click(project, "n", CENTERS[0], "--add")
    assert "not separated yet" in done.stderr and pixel in project.fixes.read_text()


def test_a_click_is_still_tried_while_a_wrong_one_holds_up_the_identities(project):
    (project.store("m", "identities") / OUTDATED).write_text("a click has changed")
    assert "on no animal" in str(click(project, "n", [0, 0, 80], "--add")[0].exception)
    assert "on an animal, which will be n" in click(project, "n", CENTERS[0])[0].stderr


def test_a_click_says_whether_it_renames_the_earlier_steps(project):
    assert "at earlier steps too" in click(project, "m", CENTERS[1])[0].stderr
    project.fixes.write_text(f"{EMPTY_FIXES}n,cam1,35,,click,3,4,,\n")
    assert "as after a swap" in click(project, "m", CENTERS[1])[0].stderr
