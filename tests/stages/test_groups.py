"""What runs for animals that were filmed together, and what each change to them redoes."""

import shutil

import numpy as np
import pytest
from changes import archive, each
from rehearsal import Lab, summary

import ethosplat
from ethosplat.cli.status import describe
from ethosplat.errors import RecordingError
from ethosplat.project.fixes import EMPTY_FIXES
from ethosplat.project.plan import Plan
from ethosplat.stages.failures import FailedJob, note_failure
from ethosplat.stages.job import Job
from ethosplat.store.arrays import is_finished, is_unwanted
from ethosplat.store.files import read_json

MEMBER = {"videos": "b/{camera}.mp4", "together": "day 1"}
DECODING = ("screen", "separate", "floor")


def pair_in(root):
    """The lone recording `a`, and the pair of `m` and `n`."""
    lab = Lab(root)
    lab.settings = {"chunk_steps": 20}
    lab.rows = {"n": dict(MEMBER), "a": {}, "m": dict(MEMBER)}
    return lab


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    lab = pair_in(tmp_path_factory.mktemp("pair"))
    lab.film()
    return lab, lab.run(), read_json(lab.last.schedule("admit"))


@pytest.fixture
def pair(first_run, tmp_path):
    return pair_in(shutil.copytree(first_run[0].root, tmp_path / "pair"))


def mark(lab, *rows):
    lab.project.fixes.write_text(EMPTY_FIXES + "\n".join(rows))


def slots_of(lab, name):
    """The slot that each of a member's masks was copied from."""
    recording = Plan.load(lab.project).recordings[name]
    first = recording.open("group").read("slot_agreement")[:, 0]
    return (recording.open("masks").read("agreement") - first)[:, 0].tolist()


def problems(lab, name):
    return " ".join(read_json(lab.project.status(name))["problems"])


def test_a_group_shares_its_video_jobs_and_each_member_gets_its_own_results(first_run):
    lab, jobs, schedule = first_run
    done = summary(jobs)
    shared = {job for job in done if job.split("/")[0] in (*DECODING, "identify")}
    assert shared == each("screen floor", "a", "m") | each("separate identify", "m")
    assert each("masks track splat social behavior pictures", "m", "n") <= done
    assert "social/a" not in done
    assert (slots_of(lab, "m"), slots_of(lab, "n")) == ([0] * 60, [1] * 60)
    assert lab.project.floor_picture("n").exists() and lab.project.screening("n").exists()
    assert set(ethosplat.open(lab.project.folder("m"))) == {*ethosplat.open(lab.root / "results/n")}

    after = {name: set(own["after"]) for name, own in schedule["jobs"].items()}
    assert {"seal/m/group", "identify/m"} <= after["masks/n/1"]
    assert each("track kinematics", "m", "n") | {"seal/m/splats"} <= after["social/n"]
    assert each("social", "m", "n") <= after["fit_behavior"]
    assert [own["rank"] for own in schedule["recordings"].values()] == [0, 1, 0]


def test_the_keys_of_a_lone_recording_say_nothing_of_groups(first_run):
    records = [*first_run[0].project.folder("a").glob("**/[!z]*.json")]
    names = {name for file in records for name in read_json(file).get("key", ())}
    assert "the result of `masks`" in names
    assert not [
        n for n in names if any(w in n for w in ("group", "separate", "identify", "social"))
    ]


def test_a_click_redoes_only_the_chunks_whose_slots_change(pair):
    mark(pair, "n,cam1,45,,click,0,5")
    pair.save()
    assert "`identify` for m: a click has changed" in describe(pair.project)
    done = summary(pair.run())
    chunked = {job for job in done if job.split("/")[0] in ("separate", "masks", "splat", "embed")}
    assert chunked == each("masks splat embed", "m/2", "n/2")
    assert slots_of(pair, "n") == [1] * 45 + [0] * 15
    assert not [job for job in done if job.endswith("/a")] and not pair.run()


@pytest.mark.parametrize("row", ["n,cam1,2,5,exclude", "n,cam1,2,4,click,1,5"])
def test_a_fix_of_any_members_outlines_separates_that_chunk_again(pair, row):
    mark(pair, row)
    done = summary(pair.run())
    assert {job for job in done if job.startswith("separate")} == {"separate/m/0"}
    assert each("masks", "m/0", "n/0") <= done


def test_renaming_a_later_member_or_the_group_separates_nothing_again(pair):
    pair.rows["o"] = pair.rows.pop("n")
    pair.rows["m"]["together"] = pair.rows["o"]["together"] = "day one"
    done = summary(pair.run())
    assert each("masks splat social", "o") | {"identify/m", "track/m"} <= done
    assert not done & each("separate masks splat", "m")


def test_a_new_first_member_takes_the_groups_stores_over(pair):
    pair.rows["k"] = dict(MEMBER)
    assert each("separate identify", "k") | each("masks", "k", "m", "n") <= summary(pair.run())
    assert slots_of(pair, "n") == [2] * 60
    assert is_unwanted(pair.project.store("m", "group"))
    assert not (pair.project.folder("m") / "doubts.csv").exists()
    assert "Nothing to be done" in describe(pair.project)


def test_a_lone_recording_that_takes_a_members_place_is_screened_with_its_group(pair):
    pair.rows["z"] = {"videos": MEMBER["videos"]}
    pair.run(until="admit")
    pair.rows["z"] = pair.rows.pop("n")
    assert "screen/m" in pair.run(until="admit")


def test_a_member_that_leaves_its_group_is_masked_alone(pair):
    del pair.rows["n"], pair.rows["m"]["together"]
    pair.save()
    assert "`masks` for m: its group has changed" in describe(pair.project)
    assert each("screen masks track floor", "m") <= summary(pair.run())
    assert all(is_unwanted(pair.project.store("m", s)) for s in ("group", "identities", "social"))
    assert not is_finished(pair.project.store("n", "social"))
    assert "Nothing to be done" in describe(pair.project)


def test_a_group_that_is_left_out_for_a_while_loses_nothing(pair):
    pair.rows["n"]["labels"] = "lost.csv"
    assert not [job for job in pair.run() if job.split("/")[1:2] in (["m"], ["n"])]
    assert "lost.csv" in problems(pair, "n") and "filmed together with n" in problems(pair, "m")
    del pair.rows["n"]["labels"]
    assert not each("separate identify masks track splat social", "m", "n") & summary(pair.run())


def test_a_fault_that_one_members_job_finds_leaves_the_whole_group_out(pair):
    def fail(job):
        if job == "track/n":
            raise RecordingError(["n"], "Its video is damaged.")

    assert "report" in pair.run(forced=["track"], before_job=fail)
    assert list(Plan.load(pair.project).recordings) == ["a"]
    assert "filmed together with n" in problems(pair, "m")


def test_a_group_whose_job_was_killed_is_not_blamed(pair):
    note_failure(pair.project, [FailedJob("separate/m/1", 2)], {}, "embedding")
    pair.run()
    assert sorted(Plan.load(pair.project).unfinished) == ["m", "n"]
    assert read_json(pair.project.status("n"))["usable"]


def test_an_archived_group_stands_and_a_click_that_needs_its_videos_can_be_undone(pair):
    archive("b")(pair)
    assert not each("separate identify masks track splat", "m", "n") & summary(pair.run())
    before = pair.project.store("n", "masks") / "agreement/c.2.0"
    before = before, before.read_bytes()
    mark(pair, "n,cam1,45,,click,0,5")
    assert "masks/n/2" in pair.run()
    assert "Restore the videos" in problems(pair, "m") + problems(pair, "n")
    pair.project.fixes.unlink()
    assert not [job for job in pair.run() if job.startswith(("separate", "splat"))]
    assert before[0].read_bytes() == before[1] and is_finished(pair.project.store("n", "splats"))
    assert np.all([read_json(pair.project.status(name))["usable"] for name in "mn"])


def test_a_mistyped_click_costs_an_archived_group_nothing_that_takes_video(pair):
    def refuse(job):
        if job == "identify/m":
            raise RecordingError(["m", "n"], "The click is on no animal.")

    archive("b")(pair)
    pair.run()
    mark(pair, "n,cam1,45,,click,1,5")
    pair.run(before_job=refuse)
    assert "on no animal" in problems(pair, "n") and is_finished(pair.project.store("m", "group"))
    pair.project.fixes.unlink()
    done = summary(pair.run())
    assert not done & each("separate masks splat embed score floor", "m", "n")
    assert all((pair.project.folder(name) / "track.csv").exists() for name in "mn")
    assert "Nothing to be done" in describe(pair.project)


def test_a_new_group_redoes_nothing_of_a_finished_project(tmp_path):
    lab = Lab(tmp_path)
    lab.film()
    lab.run()
    member = MEMBER | {"videos": "spare/{camera}.mp4"}
    lab.rows |= {"m": member | {"animal": "a"}, "n": member, "o": member}
    mark(lab, "m,cam1,5,,click,0,5")
    others = {job for job in lab.run() if job.split("/")[1:2] not in (["m"], ["n"], ["o"])}
    assert others == {"gallery", "report"}
    # Keypoints are told apart by the partners' chains too.
    plan = Plan.load(lab.project)
    assert {"identify/m", "seal/m/group"} <= {j.name for j in Job(plan, "keypoints/o").waits_for}
