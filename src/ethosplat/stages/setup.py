"""The jobs that need no plan: filming the demo, compiling and downloading."""

from collections.abc import Mapping
from typing import Any

from ethosplat import pretrained, progress
from ethosplat.project.paths import Project
from ethosplat.threads import limit_threads


def synthesize_rig(project: Project) -> None:
    """Write the synthetic rig's calibration."""
    from ethosplat.synthetic.cohort import write_rig

    write_rig(project / "synthetic")


def synthesize(project: Project, index: int, steps: int, seed: int) -> None:
    """Film one synthetic animal."""
    from ethosplat.synthetic.cohort import film_recording

    limit_threads(1)
    for earlier in (project / "synthetic/.filmed").glob(f"mouse{index}-*"):
        earlier.unlink()
    film_recording(project / "synthetic", index, steps, seed)


def synthesize_pair(project: Project, steps: int, seed: int) -> None:
    """Film the first two synthetic animals together."""
    from ethosplat.synthetic.cohort import film_pair

    limit_threads(1)
    for earlier in (project / "synthetic/.filmed").glob("pair-*"):
        earlier.unlink()
    film_pair(project / "synthetic", steps, seed)


def compile(project: Project, device: str) -> None:
    """Compile the kernels for this machine's CPU and, if it passes the probe, its GPU."""
    from ethosplat.compute import pick_device
    from ethosplat.devices import choose_device
    from ethosplat.stages.warmup import compile_kernels

    compile_kernels(pick_device(choose_device(device)))


def prepare(project: Project, overrides: Mapping[str, Any]) -> None:
    """Download the published weights that the project's jobs may load. The sheet may be empty."""
    from ethosplat.checks.frozen import bind_to_model
    from ethosplat.embedding.basis import needs_resnet
    from ethosplat.project.loading import load_config

    config = load_config(project, overrides)
    config, _ = bind_to_model(project, config, config.rigs)
    resnet = [pretrained.RESNET] * needs_resnet(project.basis(config.model.name))
    for name in (config.masks.sam2_model, *resnet):
        progress.log.warning(f"{name} is in {pretrained.folder(name, project.root)}")
