import numpy as np
import pytest
from relative import HERE
from small_project import BEHAVIORS, FPS

from ethosplat.behavior.similar import Timeline, find_similar, write_index
from ethosplat.errors import InputError
from ethosplat.project.paths import Project
from ethosplat.store.files import write_json


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Recordings of four 30-step bouts, from step 100. A step's embedding is near its bout's."""
    monkeypatch.chdir(tmp_path)
    for name, levels in {"a": [0, 9, 2, 7], "b": [5, 1, 8, 3]}.items():
        found, steps = np.arange(120) // 30, range(100, 220)
        embedding = np.repeat(levels, 30) + np.abs(np.arange(120) % 30 - 15) / 100
        found[20], embedding[20] = -1, np.nan
        timeline = Timeline(np.array(steps) / FPS, found)
        write_index(
            HERE.search_index(name), np.outer(embedding, [0.6, 0.8]), timeline, 100, BEHAVIORS
        )
    write_json(HERE.plan, {"recordings": {"a": {}, "b": {}}})
    monkeypatch.chdir(tmp_path.parent)
    return tmp_path


def test_each_match_is_the_nearest_step_of_another_bout_in_any_recording(project):
    query, *matches = find_similar(Project(project), "a", 115, 99)
    assert query == ("a", 115, 115 / FPS, "groom", 0)
    assert [m[:2] for m in matches[:4]] == [("b", 145), ("a", 175), ("b", 205), ("b", 115)]
    assert [m.distance for m in matches] == pytest.approx([1, 2, 3, 5, 7, 8, 9])
    assert len(find_similar(Project(project), "a", 115, 2)) == 3


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[:-9], lambda b: b[:400] + b"!" + b[401:]]
)
def test_a_damaged_index_is_named(project, damage):
    file = Project(project).search_index("b")
    file.write_bytes(damage(file.read_bytes()))
    with pytest.raises(InputError, match=r"b/search\.npz is damaged"):
        find_similar(Project(project), "a", 115, 5)


@pytest.mark.parametrize(
    ("name", "step", "words"), [("A", 100, "`a`"), ("a", 99, "100 to 219"), ("a", 120, "invalid")]
)
def test_a_query_without_a_pose_is_refused(project, name, step, words):
    with pytest.raises(InputError, match=words):
        find_similar(Project(project), name, step, 5)
