"""Which recordings are given a skin, and which recording each skin is learned from."""

from ethosplat.io.poses.rodent import NAMES, TAIL_NAMES
from ethosplat.project import groups
from ethosplat.project.keypoint_files import match, open_sources
from ethosplat.project.naming import is_clicked
from ethosplat.project.plan import Plan
from ethosplat.store.files import digest
from ethosplat.store.weights import load_info, load_weights
from ethosplat.wording import suggest

LEAST_STEPS = 30  # posed ones, to learn a skin from
LEAST_KEYPOINTS = 3  # which fix a body's place and orientation
MOST_KEYPOINTS = 64  # in one skeleton


def choose_skins(plan: Plan) -> dict[str, tuple[str, str]]:
    """Give an animal's recordings the skin that one of them has, or else that of the longest.

    Imported and detected keypoints mean different things, so they never share a skin.
    A recording of the animal alone teaches rather than one in a group. A member that no click
    names may be another animal, so it shares with none.
    Return each one's teacher, and the digest of how that skin is learned.
    """
    config, animals = plan.config, groups.values_of(plan, "animal")
    wanted: dict[tuple[str, str], list[str]] = {}
    chosen: dict[str, tuple[str, str]] = {}
    for name in plan.recordings if config.skinning.enabled else ():
        asked = name in (config.skinning.recordings or [name]) and name not in plan.skinless
        if asked and plan.has_keypoints(name):
            source = "imported" if plan.annotations[name].keypoints else config.detector_digest
            recipe = digest(config.model.name, config.frozen_settings("skinning"), source)
            if is_clicked(plan, name):
                wanted.setdefault((animals[name].casefold(), recipe), []).append(name)
            else:
                chosen[name] = _from_group(plan, [name], recipe)
    for (animal, recipe), names in wanted.items():
        # A skin goes with its teacher if that changes its `animal`, and outlasts its teacher's row.
        files = plan.project.results.glob(f"*/{plan.project.skin('', recipe).name}")
        taught = {file.parent.name: load_info(file)["animal"].casefold() for file in files}
        own = [n for n, then in taught.items() if animals.get(n, then).casefold() == animal]
        alone = [name for name in names if not plan.recordings[name].members]
        longest = max(alone, key=lambda name: len(plan.recordings[name].steps), default=None)
        teacher = min(own, key=lambda n: (taught[n] != animal, n), default=longest)
        skin = (teacher, recipe) if teacher else _from_group(plan, names, recipe)
        chosen |= dict.fromkeys(names, skin)
    return {name: chosen[name] for name in plan.recordings if name in chosen}


def _from_group(plan: Plan, names: list[str], recipe: str) -> tuple[str, str]:
    """Choose among members. Clicks say whose body one has, so its skin is named after them too."""

    def skin(name: str) -> tuple[str, str]:
        members = (plan.recordings[member] for member in plan.recordings[name].members)
        return name, digest(recipe, [own.model_dump(include={"clicks"}) for own in members])

    return max(
        map(skin, names),
        key=lambda own: (plan.project.skin(*own).exists(), len(plan.recordings[own[0]].steps)),
    )


def skin_problems(plan: Plan) -> list[str]:
    """Say what the stage lacks, if it is turned on. A damaged skin raises `InputError`."""
    settings, start = plan.config.skinning, f"{plan.project.config}: "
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
    for teacher, recipe in dict.fromkeys(choose_skins(plan).values()):
        if (file := plan.project.skin(teacher, recipe)).exists():
            load_weights(file)
            continue
        problems += [start + problem for problem in _bone_problems(plan, teacher)]
        steps = plan.recordings[teacher].training_steps(plan.config.model.train_share)
        if len(steps) < LEAST_STEPS:
            problems.append(
                f"Recording {teacher} has {len(steps)} steps to learn a skin from, and "
                f"{LEAST_STEPS} are needed. Name the others in `skinning.recordings`."
            )
    return list(dict.fromkeys(problems))


def _bone_problems(plan: Plan, name: str) -> list[str]:
    recording, notes, names = plan.recordings[name], plan.annotations[name], [*NAMES, *TAIL_NAMES]
    if notes.keypoints:
        cameras, several = recording.input_cameras, bool(recording.members)
        sources = open_sources(plan.project, notes.keypoints, cameras, several)
        names = match(sources, recording, notes.scored_camera).names
    wanted = dict.fromkeys(end for bone in plan.config.skinning.bones for end in bone)
    if not LEAST_KEYPOINTS <= (count := len(wanted or names)) <= MOST_KEYPOINTS:
        return [
            f"A skeleton needs {LEAST_KEYPOINTS} to {MOST_KEYPOINTS} keypoints, and that of {name} "
            f"would have {count}. Change `skinning.bones` or `skinning.recordings`."
        ]
    return [
        f"`skinning.bones` names `{end}`, which is no keypoint of {name}. {suggest(end, names)}"
        for end in wanted
        if end not in names
    ]
