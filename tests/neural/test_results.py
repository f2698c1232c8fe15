"""The two stages on made-up stores, with the page and the Python API."""

import re
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from relative import HERE
from small_project import BEHAVIORS, FPS, acted, run_job, schedule, write_plan, write_store

import ethosplat
from ethosplat.checks.signals import check_signals
from ethosplat.project.plan import Plan
from ethosplat.report.pages.neural import describe_neural
from ethosplat.report.pages.templating import TEMPLATES

STEPS, OFFSET_S = range(30, 1530), 20
REARING, TONE = "=<b>$a$", "tone"
PAGE = (Path(__file__).parents[2] / "docs/neural.md").read_text(encoding="utf-8")


def write_stores(truth, rng):
    valid = np.arange(len(STEPS)) // 10 != 7
    track, embedding = acted(truth, 0, valid)
    track["time_s"] = np.array(STEPS) / FPS
    track["body_to_world"] = np.tile(np.eye(4), (len(STEPS), 1, 1))
    shapes = {
        "means": (5, 3),
        "quats": (5, 4),
        "scales": (5, 3),
        "opacities": (5,),
        "colors": (5, 3),
    }
    splats = {name: rng.uniform(0.2, 1, (len(STEPS), *shape)) for name, shape in shapes.items()}
    points = rng.normal(5 * np.eye(6)[truth]).reshape(-1, 2, 3)
    points[:, 1] = np.nan
    write_store("day1", "track", STEPS, track, fps=FPS)
    write_store("day1", "embedding", STEPS, {"embedding": embedding})
    write_store("day1", "splats", STEPS, splats, extent_mm=20)
    write_store("day1", "keypoints", STEPS, {"keypoints": points}, keypoint_names=["nose", "tail"])
    write_store(
        "day1", "behavior", STEPS, {"behavior": np.where(valid, truth, -1)}, behaviors=BEHAVIORS
    )


@pytest.fixture(scope="module", params=["spikes", "traces"])
def lab(request, tmp_path_factory):
    """One unit is active while the animal rears, and the others whenever they like."""
    rng, truth = np.random.default_rng(0), schedule(len(STEPS), 0)
    with chdir(tmp_path_factory.mktemp("lab")):
        write_stores(truth, rng)
        clock_s = OFFSET_S + np.array(STEPS) / FPS
        names = [REARING, *map(str, range(7 if request.param == "spikes" else 1))]
        counts = {name: rng.poisson(0.4 + 2 * (truth == 1) * (name == REARING)) for name in names}
        table = pd.DataFrame({"time": clock_s} | counts)
        if request.param == "spikes":
            table = pd.concat(
                pd.DataFrame({"unit": n, "time": clock_s.repeat(counts[n])}) for n in names
            )
            table["time"] += rng.uniform(-0.5, 0.5, len(table)) / FPS
        table.to_csv("signals.csv", index=False)
        Path("events.csv").write_text(f"time,event\n40,{TONE}\n60,{TONE}\n")
        Path("flashes.csv").write_text("time\n23\n70\n119\n")
        Path("lamp.csv").write_text("time\n3\n50\n99\n")
        cells = {"signals": "signals.csv", "events": "events.csv", "sync": "flashes.csv"}
        video = {"files": ["v.mp4"], "frames": [STEPS.stop], "size": (8, 8), "stamps": []}
        fields = {"start": STEPS.start, "stop": STEPS.stop, "fps_from_sheet": True}
        write_plan(
            {"day1": fields | {"videos": {"top": video}}},
            {"day1": {"metadata": cells | {"video_sync": "lamp.csv"}, "keypoints": "k.csv"}},
            neural={"enabled": True},
        )
        check_signals(plan := Plan.load(HERE), False)
        for stage in ("align", "neural"):
            run_job(f"{stage}/day1", signals=plan.signals)
        yield plan, truth


def test_the_rearing_unit_is_found_with_its_poses(lab):
    signals = ethosplat.signals("results/day1")
    units = signals.units.set_index("unit")
    assert units.index[units["tuned"]].tolist() == [REARING]
    assert min(units.loc[REARING, ["embedding_r2", "keypoints_r2"]]) > 0.3
    poses = signals.poses[signals.poses["unit"] == REARING]
    assert ((lab[1][poses["step"] - STEPS.start] == 1) == (poses["end"] == "most")).all()
    rears = signals.averages.query("unit == @REARING and trigger == 'rear'")
    assert rears.query("lag_s > 0")["mean"].mean() > 4 * rears.query("lag_s < 0")["mean"].mean()


def test_pynapple_has_the_recordings_time(lab):
    import pynapple as nap

    signals = ethosplat.signals("results/day1")
    assert signals.events[TONE].t.tolist() == pytest.approx([20, 40])
    assert signals.alignment["first_step_s"] == pytest.approx(22) and len(signals.pulses) == 3
    assert signals.series("embedding").shape == (len(STEPS) - 10, 12)
    assert signals.series("speed_mm_s").t[0] == 2
    rearing, walking = (signals.activity.restrict(signals.bouts[name]) for name in ("rear", "walk"))
    if isinstance(rearing, nap.TsdFrame):
        assert rearing[REARING].mean() > 4 * walking[REARING].mean()
        return
    assert rearing["unit"][0] == REARING and rearing.rates[0] > 4 * walking.rates[0]
    around = nap.compute_perievent(signals.activity[0], signals.events[TONE], (-2, 2))
    ours = signals.averages.query("unit == @REARING and trigger == @TONE")["mean"]
    np.testing.assert_allclose(ours, around.count(0.1).values.mean(1) / 0.1, rtol=1e-5)


def test_the_docs_example_runs(lab):
    names = {}
    for example in re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL):
        exec(example, names)
    assert names["best"]["unit"] == REARING and len(names["steps"]) == 3
    assert names["curves"].shape == (len(names["signals"].units), 10)


def test_the_page_shows_its_pictures_and_keeps_text_as_text(lab, tmp_path):
    plan = lab[0].model_copy(update={"unusable_signals": {"day2": ["<i>Lost."]}})
    context = {"pages": {"neural": "Neural"}, "page": "neural", "base": "", "config": plan.config}
    context |= dict.fromkeys(["recordings", "animals", "excluded", "archived", "version"], "")
    context["neural"] = describe_neural(plan, tmp_path)
    page = TEMPLATES.get_template("neural.html.j2").render(context)
    pictures = re.findall(r'<img src="(.*?)"', page)
    assert len(pictures) == 4 and all((tmp_path / name).exists() for name in pictures)
    assert "<b>" not in page and "<i>" not in page and "day2 has no neural results" in page
    assert f"'{REARING}" in (tmp_path / "neural_units.csv").read_text()
    methods = TEMPLATES.get_template("neural-methods.html.j2").render(context)
    assert "from keypoints" in methods and re.search(r"to the video by a \w+", methods)
    assert not describe_neural(lab[0].model_copy(update={"signals": {}}), tmp_path)


def test_a_recording_without_signals_says_so(tmp_path):
    with pytest.raises(ethosplat.InputError, match="has no neural results"):
        ethosplat.signals(tmp_path)
