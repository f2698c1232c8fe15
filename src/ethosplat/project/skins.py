"""Which recordings are given a skin, and which recording each skin is learned from."""

from pathlib import Path
from typing import NamedTuple

from ethosplat.project import groups
from ethosplat.project.plan import Plan
from ethosplat.project.wording import suggest
from ethosplat.store import outdated, paths
from ethosplat.store.files import digest

LEAST_STEPS = 30
SKIN_FILES = ("skeleton.zarr", "joint_angles.csv", "skin.glb", "animation")


class SkinName(NamedTuple):
    """The recording that a skin learns from, and the digest of how."""

    teacher: str
    digest: str

    @property
    def path(self) -> Path:
        """Its file."""
        return paths.skin(*self)


def choose_skins(project: Path, plan: Plan) -> dict[str, SkinName]:
    """Give an animal's recordings the skin that one of them has, or else that of the longest.

    Imported and detected keypoints mean different things, so they never share a skin.
    """
    config, animals, notes = plan.config, groups.values_of(plan, "animal"), plan.annotations
    settings, detector = config.frozen_settings("skinning"), config.detector_digest
    kinds = {name: (animals[name], bool(notes[name].keypoints)) for name in notes}
    wanted = [
        name
        for name in plan.recordings
        if config.skinning.enabled
        and plan.has_keypoints(name)
        and name in (config.skinning.recordings or [name])
    ]

    def taught_by(name: str) -> SkinName:
        return SkinName(
            name, digest(config.model.name, settings, notes[name].keypoints or detector)
        )

    chosen = {}
    for kind in {kinds[name] for name in wanted}:
        known = (taught_by(name) for name in notes if kinds[name] == kind)
        own = (name for name in wanted if kinds[name] == kind)
        longest = taught_by(max(own, key=lambda name: len(plan.recordings[name].steps)))
        chosen[kind] = next((skin for skin in known if (project / skin.path).exists()), longest)
    return {name: chosen[kinds[name]] for name in wanted}


def skin_problems(project: Path, plan: Plan) -> list[str]:
    """Say what the stage lacks, if it is turned on."""
    settings, start = plan.config.skinning, f"{project / paths.CONFIG}: "
    if not settings.enabled:
        return []
    remedy = "Set `keypoints.detect: true` for a rodent, or fill the sheet's column `keypoints`."
    problems = []
    if not any(map(plan.has_keypoints, plan.annotations)):
        return [f"{start}`skinning.enabled` needs 3D keypoints, and there are none. {remedy}"]
    for name in settings.recordings:
        named = f"{start}`skinning.recordings` names {name}, which"
        if name not in plan.annotations:
            problems.append(f"{named} the sheet lacks. {suggest(name, plan.annotations)}")
        elif not plan.has_keypoints(name):
            problems.append(f"{named} has no keypoints. {remedy}")
    for skin in dict.fromkeys(choose_skins(project, plan).values()):
        if not (project / skin.path).exists():
            steps = plan.recordings[skin.teacher].training_steps(plan.config.model.train_share)
            if len(steps) < LEAST_STEPS:
                problems.append(
                    f"Recording {skin.teacher} has {len(steps)} steps to learn a skin from, and "
                    f"{LEAST_STEPS} are needed. Name the others in `skinning.recordings`."
                )
    return problems


def retire_other_skins(plan: Plan, skins: dict[str, SkinName]) -> None:
    """Take away what was posed with a skin that its recording no longer has. Skins stay."""
    for name in plan.recordings:
        wanted = list(skins[name]) if name in skins else None
        if outdated.made_with(name, "skeleton", "skin") not in (None, wanted):
            outdated.retire(name, "skeleton")
