from functools import cache
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from relative import HERE
from small_project import acted, write_plan, write_store

import ethosplat
from ethosplat.compare.columns import compare_columns
from ethosplat.compare.shape_features import ARCH, BEND, FEATURES, ROLL, measure_features
from ethosplat.kinematics.shapes import Shapes, fit_shapes
from ethosplat.kinematics.tube import ANGLES, Tube
from ethosplat.measurements.table import measure_cohort
from ethosplat.project.plan import Plan
from ethosplat.report.pages.difference import open_shapes, write_differences
from ethosplat.report.pages.templating import TEMPLATES
from ethosplat.synthetic.animal import Mouse
from ethosplat.synthetic.bouts import BEHAVIORS
from ethosplat.synthetic.build import COATS, Build
from ethosplat.synthetic.phenotype import Phenotype

MARKUP = "<b>ko</b>$_{"
REAR = BEHAVIORS.index("rear")


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@cache
def posed(index, hunch=0.0, tilt=0.0):
    """Return a mouse's shapes in the middle of each bout of its first round, and its behaviors."""
    rng = np.random.default_rng([77, index])
    mouse = Mouse(Build.random(rng), COATS["black"], 16, rng, phenotype=Phenotype(hunch, tilt))
    poses = [mouse.pose((bout.start + bout.stop) / 2) for bout in mouse.motion.bouts[:6]]
    steps = ((p.to_body(p.vertices), np.ones(len(p.vertices)), p.center[2]) for p in poses)
    return fit_shapes(np.arange(6), steps, 1.4), np.array(
        [BEHAVIORS.index(p.behavior) for p in poses]
    )


def write(mice, rearing=(), **columns):
    """Write a project of what `posed` gives. Each pose lasts a second, or a rear five."""
    names = [f"m{k}" for k in range(len(mice))]
    animals = columns.pop("animal", names)
    notes = {
        name: {"animal": animals[k], "metadata": {c: cells[k] for c, cells in columns.items()}}
        for k, name in enumerate(names)
    }
    recordings = {}
    for k, (name, (shapes, behavior)) in enumerate(zip(names, mice, strict=True)):
        shown = np.arange(6).repeat(np.where((behavior == REAR) & (k in rearing), 75, 15))
        steps, motif = range(len(shown)), behavior[shown]
        track = acted(motif % 4, k)[0] | {"reason": 0 * motif}
        write_store(name, "track", steps, track)
        write_store(name, "body", steps, {"height_mm": track["hull_height_mm"]})
        facts = {"behaviors": BEHAVIORS, "motifs": 5, "supervised": False}
        write_store(name, "behavior", steps, {"behavior": motif, "motif": motif}, **facts)
        rows = np.arange(len(shown))[: len(shown) * (len(shapes.rows) > 0) : 3]
        Shapes(rows, *(values[shown[rows]] for values in shapes[1:])).save(HERE.shapes(name))
        recordings[name] = {"stop": len(shown)}
    write_plan(recordings, notes)


def two_groups(count=6, second="ko", **effect):
    mice = [posed(k, **effect) if k >= count else posed(k) for k in range(2 * count)]
    return {"mice": mice, "genotype": ["wt"] * count + [second] * count}


def difference(*groups, column="genotype"):
    return ethosplat.posture_difference(HERE.root, column, *groups)


@pytest.fixture(autouse=True)
def _only_plain_measures(monkeypatch):
    monkeypatch.setattr("ethosplat.measurements.table.SOURCES", [])


def test_a_hunch_marks_the_back():
    write(**two_groups(hunch=14))
    found = difference()
    assert found.finding and found.p < found.p_all_columns <= 0.05
    assert found.description.startswith("In ko, against wt: the back arches higher")
    marked = found.map.query("marked")
    assert (marked["region"] == "trunk").mean() > 0.7
    assert marked.query("around_deg == 0")["outward_mm"].mean() > 0.5
    turned = difference("KO", "wt")
    assert turned.p == found.p and "In wt, against ko: the back is flatter" in turned.description
    np.testing.assert_allclose(turned.map["outward_mm"], -found.map["outward_mm"], atol=1e-4)


@pytest.mark.parametrize(("tilt", "side"), [(20, "right"), (-20, "left")])
def test_a_head_tilt_marks_the_head_and_lowers_one_ear(tilt, side):
    write(**two_groups(tilt=tilt))
    found = difference()
    assert (
        f"the head is rolled to the {side}, so that its {side} side is lower" in found.description
    )
    assert (found.map.query("marked")["region"] == "head").mean() > 0.6
    left, right = (found.bodies[:, 22:28, own, 2].max((1, 2)) for own in (np.s_[1:8], np.s_[-7:]))
    assert np.diff(left - right)[0] * np.sign(tilt) > 1.5


def test_more_rearing_and_a_larger_size_are_no_posture():
    project = two_groups()
    write(**project)
    plain = difference()
    project["mice"][6:] = [(s._replace(size_mm=1.5 * s.size_mm), b) for s, b in project["mice"][6:]]
    write(**project, rearing=range(6, 12))
    found = difference()
    assert min(found.p, plain.p) > 0.2 and not found.description and not found.map["marked"].any()
    assert found.verdict.startswith("No difference")


def test_an_animal_in_both_groups_is_compared_with_itself():
    # The animals differ far more among themselves than the drug changes them.
    hunches = np.linspace(-20, 20, 8)
    mice = [posed(k, hunch + added) for added in (0, 8) for k, hunch in enumerate(hunches)]
    drug = ["saline"] * 8 + ["drug"] * 8
    write(mice, drug=drug, animal=list("abcdefgh") * 2)
    assert difference(column="drug").p == pytest.approx(2 / 2**8)
    write(mice, drug=drug)
    assert difference(column="drug").p > 0.1


def test_cages_count_as_cages():
    project = two_groups(hunch=14)
    write(**project, cage=list("aaabbbcccddd"))
    assert difference().p >= 2 / 6 - 1e-9  # Two cages against two can be labeled in six ways.


def test_a_mirror_image_turns_only_what_has_a_side():
    shapes = posed(0, 0, 15)[0]
    own = measure_features(Tube(shapes.midline, shapes.radii))
    mirrored = Tube(shapes.midline * [1, -1, 1], shapes.radii[..., -np.arange(ANGLES)])
    for kind, sign in ((ARCH, 1), (BEND, -1), (ROLL, -1)):
        columns = [feature.kind == kind for feature in FEATURES]
        np.testing.assert_allclose(
            measure_features(mirrored)[:, columns], sign * own[:, columns], atol=0.01
        )


def test_a_recording_that_shows_no_body_is_left_out():
    project = two_groups(hunch=14)
    nothing = fit_shapes(np.arange(0), [], 1), posed(0)[1]
    project["mice"][0] = nothing
    write(**project)
    assert difference().p == pytest.approx(1 / 462, abs=0.01)
    project["mice"][:5] = [nothing] * 5
    write(**project)
    with pytest.raises(ethosplat.InputError, match="too few animals' splats enclose a body"):
        difference()


def test_identical_recordings_differ_in_nothing(tmp_path):
    write([posed(0)] * 8, genotype=["wt", "ko"] * 4)
    found = difference()
    assert found.p == 1 and found.map["outward_mm"].abs().max() < 1e-3


def test_wrong_names_are_explained(tmp_path):
    write(two_groups()["mice"], dose=list("aaaabbbbcccc"), room=list("xxxxyyyyzzzz"))
    with pytest.raises(ethosplat.InputError, match="Did you mean `dose`"):
        difference(column="doses")
    for groups in [(), ("a",), ("a", "d"), ("a", "a")]:
        with pytest.raises(ethosplat.InputError, match=r"Name two of these groups.*: a, b, c"):
            difference(*groups, column="dose")
    found = difference("z", "x", column="room")
    assert (found.first, found.p) == ("z", difference("c", "a", column="dose").p)
    with pytest.raises(ethosplat.InputError, match=r"must end in one of \.svg"):
        found.save(tmp_path / "picture.txt")


def test_the_page_has_the_picture_and_its_numbers(tmp_path):
    write(**two_groups(second=MARKUP, hunch=14))
    plan = Plan.load(HERE)
    (comparison,) = compare_columns(plan, measure_cohort(plan))
    described = write_differences(open_shapes(plan), comparison, tmp_path, "1-g")
    page = TEMPLATES.get_template("difference.html.j2").render(
        c={"differences": described, "stem": "1-g"}
    )
    assert "<strong>The postures differ" in page and "&lt;b&gt;ko" in page and MARKUP not in page
    picture = ElementTree.parse(tmp_path / "1-g-whole-posture-1.svg")
    words = {text.text.strip() for text in picture.iterfind(".//{*}text")}
    assert {MARKUP, "wt", "head", "tail", "left", "right", "10 mm"} <= words
    assert pd.read_csv(tmp_path / "1-g-whole-posture-1.csv")["marked"].any()
    assert pd.read_csv(tmp_path / "1-g-whole-posture.csv")["finding"].tolist() == [True]
