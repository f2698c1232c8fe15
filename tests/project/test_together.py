"""The sheet's `together`, and the fixes of a group's members."""

import shutil
from unittest.mock import patch

import pytest
from checking import assert_fatal
from relative import HERE
from small_inputs import film

from ethosplat.checks.project import check_project
from ethosplat.embedding.nuisances import require_named
from ethosplat.errors import InputError
from ethosplat.project.fixes import EMPTY_FIXES
from ethosplat.project.paths import Project
from ethosplat.project.skins import choose_skins
from ethosplat.video import probe

pytestmark = pytest.mark.usefixtures("quick_check")
VIDEOS = "day/{camera}/*.mp4"
IMPORT = {"masks": {"method": "import"}}


def write(root, rows, fixes=()):
    """Write the lone recording `good`, and members of one group with some cells changed."""
    usual = {"rig": "box", "videos": VIDEOS, "together": "day 1"}
    rows = {
        "good": {"videos": "good/{camera}/*.mp4", "together": "NA"} | rows.pop("good", {})
    } | rows
    table = [{"recording": name} | usual | cells for name, cells in rows.items()]
    columns = list(dict.fromkeys(column for row in table for column in row))
    lines = [columns, *([row.get(column, "") for column in columns] for row in table)]
    (root / HERE.sheet).write_text("\n".join(map(",".join, lines)))
    (root / HERE.fixes).write_text(EMPTY_FIXES + "\n".join(fixes))


def checked(root, overrides=None, fixes=(), **rows):
    write(root, rows, fixes)
    findings = check_project(Project(root), overrides)
    assert not findings.fatal, findings.fatal
    return findings.plan


def refused(root, overrides=None, fixes=(), **rows):
    """Return the one problem for which a whole group is left out."""
    names = set(rows) - {"good"}
    plan = checked(root, overrides, fixes, **rows)
    assert set(plan.excluded) == names and list(plan.recordings) == ["good"]
    assert all(plan.annotations[name].together == "day 1" for name in names)
    ((problem,),) = {tuple(problems) for problems in plan.excluded.values()}
    return problem


def test_rows_that_mean_the_same_form_one_group_and_read_their_videos_once(project):
    shutil.copytree(project / "day", project / "copy")
    same = {"together": " DAY  1", "videos": "copy/{camera}/0.mp4", "start": "0", "stop": "10"}
    probe._recall_index.cache_clear()
    with patch.object(probe, "make_index", wraps=probe.make_index) as indexing:
        plan = checked(project, n={"animal": "?"}, m=same | {"animal": "?"}, good={"together": ""})
    assert len({call.args[0] for call in indexing.call_args_list}) == indexing.call_count
    assert {(own.together, *own.members) for own in plan.recordings.values()} == {
        ("",),
        ("day 1", "m", "n"),
    }
    assert not any(notes.metadata for notes in plan.annotations.values())
    assert [own.name for own in plan.training_recordings(with_frames=True)] == ["good", "n"]


def test_the_search_for_swapped_videos_knows_how_many_animals_move(project):
    with patch("ethosplat.checks.project.swap_problems", return_value=[]) as search:
        checked(project, n={}, m={}, o={})
    assert [call.args[0].filmed for call in search.call_args_list] == [["good"], ["m", "n", "o"]]


def test_rows_with_the_same_videos_and_no_group_stay_lone(project):
    plan = checked(project, m={"together": "-"}, n={"together": "none"})
    assert len(plan.recordings) == 3 and not any(r.members for r in plan.recordings.values())


@pytest.mark.parametrize(
    ("column", "cell", "said"),
    [
        ("rig", "twin", "m has 'box', n has 'twin'"),
        ("fps", "29.97", "m has none, n has 29.97"),
        ("start", "2", "m has 0, n has 2"),
        ("stop", "8", "m has none, n has 8"),
        ("offsets", "cam2=1", "m has none, n has 'cam2=1'"),
        ("ignore", "top", "m has none, n has 'top'"),
        ("timestamps", "times.txt", "m has none, n has 'times.txt'"),
        ("videos", "other/{camera}/*.mp4", "another `together` if filmed apart"),
    ],
)
def test_each_disagreement_is_named_alone(project, column, cell, said):
    (project / "times.txt").write_text("\n".join(f"{step / 30:.4f}" for step in range(10)))
    shutil.copytree(project / "day", project / "other")
    film(project / "other/top/0.mp4", range(20, 30))
    twin = {"rigs": {"twin": {"calibration": "c.toml", "units": "mm"}}}
    problem = refused(project, twin, m={}, n={column: cell})
    assert f"group 'day 1' differ in `{column}`" in problem and said in problem


def test_a_group_has_one_set_of_imported_masks(project):
    for folder in ("all", "own"):
        shutil.copytree(project / "day", project / folder)
    film(project / "own/top/0.mp4", range(20, 30))
    masks = {name: {"masks": "all/{camera}/*.mp4"} for name in ("good", "m", "n")}
    assert not checked(project, IMPORT, **masks).excluded
    masks["n"] = {"masks": "own/{camera}/*.mp4"}
    assert "show all of its animals" in refused(project, IMPORT, **masks)
    assert not checked(project, **masks).excluded  # They are not read.


def test_a_group_has_two_to_four_different_animals(project):
    assert "no other row's is" in refused(project, m={})
    assert "5 rows have" in refused(project, **{key: {} for key in "abcde"})
    assert not checked(project, **{key: {} for key in "abcd"}).excluded
    same = refused(project, m={"animal": "M 7"}, n={"animal": "m  7"}, o={})
    assert "m, n were filmed together" in same and "its own animal" in same


def test_a_group_does_not_run_without_a_row_whose_together_is_misspelled(project):
    plan = checked(project, m={}, n={}, o={"together": "day1"})
    assert list(plan.recordings) == ["good"]
    assert "o has the same videos as m, n, but its `together` is 'day1'" in plan.excluded["m"][0]


def test_members_take_the_labels_of_their_own_subjects(project):
    (project / "l.csv").write_text("start,stop,behavior,subject\n0,0.1,walk,A\n0.1,0.2,rear,B\n")

    def rows(*subjects):
        cells = ({"labels": "l.csv", "label_filter": f"subject={own}"} for own in subjects)
        return dict(zip("mn", cells, strict=True))

    assert "the labels of one subject" in refused(project, **rows("A", "a"))
    assert not checked(project, **rows("A", "B")).excluded
    assert not checked(project, **rows("*", "*")).excluded


def test_a_column_that_is_nearly_named_so_is_refused_only_if_it_is_used_so(project):
    for column in ("togther", "Filmed together"):
        cells = {"together": "", column: "yes"}
        write(project, {"m": cells, "n": cells})
        assert_fatal(project, f"column `{column.lower()}`.*Name it `together`")
        plan = checked(project, m=cells, good={column: "yes"})
        assert plan.annotations["m"].metadata == {column.lower(): "yes"}


def test_only_a_lone_click_names_a_member_and_without_a_stop_it_changes_no_outline(project):
    rows = ["m,cam1,1,,click,3,4", "m,cam1,2,3,click,5,6", "n,top,3,,box,2,4,10,20"]
    rows += ["n,top,4,,click,7,8", "n,top,4,,click,1,1", "n,cam2,5,7,exclude", "m,cam2,5,7,exclude"]
    plan = checked(project, fixes=[*rows, "good,cam1,1,,click,3,4"], m={}, n={})
    good, m, n = plan.recordings.values()
    assert [(c.camera, c.step, c.pixel) for c in m.clicks + n.clicks] == [
        ("cam1", 1, (3, 4)),
        ("cam1", 2, (5, 6)),
    ]
    assert m.fixes == n.fixes and sorted(fix.start for fix in m.fixes) == [2, 3, 4, 5]
    assert len(good.fixes) == 1 and not good.clicks


def test_a_click_that_cannot_say_anything_is_refused(project):
    hidden = ["m,cam1,5,,click,3,4", "n,,4,7,exclude"]
    assert "cam1 has no frame at step 5" in refused(project, fixes=hidden, m={}, n={})
    late = {"start": "6"}
    assert "outside its steps 6 to 9" in refused(project, fixes=hidden[:1], m=late, n=late)
    held_out = {"rigs": {"box": {"holdout": ["cam1"]}}}
    plan = checked(project, held_out, hidden[:1], m={}, n={})
    assert "`camera` is 'cam1'" in plan.excluded["m"][0]
    assert "filmed together with m" in plan.excluded["n"][0]


def test_keypoint_files_wait_for_a_click(project):
    cells = {"m": {"keypoints": "k.csv"}, "n": {}}
    with patch.multiple(
        "ethosplat.checks.recordings",
        file_contents=lambda *_: {},
        open_sources=lambda *_: None,
    ):
        plan = checked(project, **cells)
        assert not plan.has_keypoints("m") and "No click says" in plan.recordings["m"].notes[-1]
        assert checked(project, fixes=["n,cam1,1,,click,3,4"], **cells).has_keypoints("m")


def test_signals_wait_for_a_click(project):
    cells, neural = {"m": {"signals": "s.npy"}, "n": {}}, {"neural": {"enabled": True}}
    with patch("ethosplat.checks.signals._examine", return_value=("contents", "note")):
        plan = checked(project, neural, **cells)
        assert not plan.signals and "No click says" in plan.unusable_signals["m"][0]
        assert list(checked(project, neural, ["m,cam1,1,,click,3,4"], **cells).signals) == ["m"]


def test_no_nuisance_is_learned_from_members_that_may_have_each_others(project):
    def learn(column, sex):
        cells = {"good": {"sex": "f"}, "m": {"sex": "f"}, "n": {"sex": sex}}
        plan = checked(project, {"embedding": {"nuisances": [column]}}, **cells)
        require_named(plan, list(plan.recordings))

    learn("sex", "F"), learn("animal", "m")
    with pytest.raises(InputError, match="`sex`, in which m differs from a partner"):
        learn("sex", "m")


def test_a_member_shares_its_animals_skin_only_once_it_is_named(project):
    def skins(*fixes, animal):
        plan = checked(project, fixes=fixes, good={"animal": animal}, m={"animal": "m7"}, n={})
        plan.config = plan.config.model_validate(
            plan.config.model_dump()
            | {"skinning": {"enabled": True}, "keypoints": {"detect": True}}
        )
        return choose_skins(plan)["m"]

    click, other = "m,cam1,1,,click,3,4", "m,cam1,1,,click,9,4"
    assert skins(animal="m7")[0] == "m" and skins(click, animal="m7")[0] == "good"
    own = {skins(*fixes, animal="m8") for fixes in ((), [click], [other])}
    assert len(own) == 3 and {teacher for teacher, _ in own} == {"m"}
