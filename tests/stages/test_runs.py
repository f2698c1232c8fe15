"""Jobs and runs that meet, and what a run shows of itself."""

import io
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from rehearsal import stand_in

from ethosplat.cli.display import Display
from ethosplat.errors import InputError
from ethosplat.project.paths import Project
from ethosplat.project.plan import Plan
from ethosplat.stages import execute, runner
from ethosplat.stages.job import Job, all_jobs
from ethosplat.stages.runs import Run, lock_project
from ethosplat.store.files import write_json


@contextmanager
def held_elsewhere(root, name):
    program = "import sys, pathlib; from ethosplat.stages.runs import lock;"
    program += "held = lock(pathlib.Path(sys.argv[1]), sys.argv[2]); print(flush=True); input()"
    words = [sys.executable, "-c", program, root, name]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        yield
        other.kill()


def test_a_project_has_one_run_at_a_time_and_a_killed_one_leaves_no_lock(tmp_path):
    with held_elsewhere(tmp_path, "run"), pytest.raises(InputError, match="Another run"):
        lock_project(tmp_path)
    lock_project(tmp_path).close()


def test_a_job_of_an_earlier_run_does_nothing(lab):
    lab.run(forced=["masks"], until="admit")
    earlier = lab.last
    lab.run(until="check")
    with pytest.raises(InputError, match="later run"):
        runner.dispatch(earlier, "masks/a/0", 1, {"forced": True})


def test_a_job_waits_for_another_process_that_is_doing_it(lab, monkeypatch):
    monkeypatch.setattr(execute, "do", stand_in)
    plan = Plan.load(lab.project)
    with ThreadPoolExecutor(1) as pool:
        with held_elsewhere(lab.root, "masks/a/1"):
            assert execute.execute(Job(plan, "masks/a/0"), forced=True)
            waiting = pool.submit(execute.execute, Job(plan, "masks/a/1"))
            with pytest.raises(TimeoutError):
                waiting.result(0.3)
        assert waiting.result() is False


def test_a_chunk_of_other_videos_is_never_sealed(lab, monkeypatch):
    earlier = Plan.load(lab.project)
    lab.rows["a"]["videos"] = "spare/{camera}.mp4"
    lab.run(until="seal/a/masks")
    monkeypatch.setattr(execute, "do", stand_in)
    execute.execute(Job(earlier, "masks/a/1"))
    with pytest.raises(InputError, match="`masks/a/1` is not current"):
        runner.dispatch(lab.last, "seal/a/masks", 1, {})
    assert [job for job in lab.run() if job.startswith("masks")] == ["masks/a/1"]


def test_each_job_comes_after_all_that_it_waits_for(lab):
    jobs = all_jobs(Plan.load(lab.project))
    assert all({*job.waits_for} <= {*jobs[:place]} for place, job in enumerate(jobs))
    assert {*jobs[-1].waits_for} == {job for job in jobs[:-1] if not job.seal}


def test_the_workflow_needs_only_the_standard_library_of_ours():
    modules = "stages.table stages.runs stages.failures stages.provisional devices project.nesting"
    imports = "".join(f"import ethosplat.{module};" for module in modules.split())
    program = f"import sys; {imports} sys.exit('numpy' in sys.modules or 'pydantic' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_progress_weighs_jobs_by_their_time_and_never_falls(tmp_path, monkeypatch):
    monkeypatch.setattr("ethosplat.cli.display.usable_cores", lambda: 1)
    run, output = Run(Project(tmp_path), "x"), io.StringIO()
    display = Display(run, output)

    def schedule(gate, **seconds):
        write_json(run.schedule(gate), {"jobs": {k: {"seconds": v} for k, v in seconds.items()}})

    schedule("check", teach=3000, train=1000)
    assert display.line(0).startswith("  0%")
    write_json(run.started("teach"), 0)
    assert display.line(1000).startswith(" 25%") and display.line(1000).endswith("teach")
    assert display.line(9000).startswith(" 67%")
    run.started("teach").unlink(), write_json(run.done("teach"), "")
    assert display.line(6240).startswith(" 75%")
    assert "about 34 min left" in display.line(6240)  # Work has taken twice its estimate.
    schedule("admit", train=1000, report=2000)
    assert display.line(6240).startswith(" 75%")
    with display:
        run.tell("Recording a: no file matches.")
    assert output.getvalue() == "Recording a: no file matches.\n"
