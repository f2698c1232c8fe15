import pytest
from lab import write_project

from ethosplat.project.check import check_project
from ethosplat.project.handover import hand_over
from ethosplat.store import paths
from ethosplat.synthetic.cohort import film_recording, write_rig
from ethosplat.synthetic.studio import Studio


@pytest.mark.parametrize(("length", "kept"), [(20, True), (30, False)])
def test_leftover_chunks_are_used_only_at_their_own_length(tmp_path, monkeypatch, length, kept):
    monkeypatch.chdir(tmp_path)
    studio = Studio(size=(64, 48), camera_count=3)
    write_rig(tmp_path, studio)
    film_recording(tmp_path, 1, 2, studio=studio)
    config = {"rigs": {"box": {"calibration": "calibration.toml", "units": "mm"}}}
    write_project(tmp_path, config, "recording,rig,videos", "a,box,mouse1/{camera}.mp4")

    def check(chunk_steps):
        findings = check_project(tmp_path, {"chunk_steps": chunk_steps})
        hand_over(findings.plan, findings, {})

    check(20)
    paths.part("a", "crops", 0).mkdir(parents=True)
    check(length)
    assert paths.part("a", "crops", 0).exists() == kept
