"""What a model that is already trained means for a project."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ethosplat import pretrained
from ethosplat.embedding.basis import needs_resnet
from ethosplat.errors import InputError
from ethosplat.project.config import Config, RigConfig
from ethosplat.project.paths import Project
from ethosplat.project.plan import Plan
from ethosplat.store.files import digest, named_like
from ethosplat.store.weights import load_info, load_weights
from ethosplat.wording import listed


def bind_to_model(
    project: Project, config: Config, rigs: Mapping[str, RigConfig]
) -> tuple[Config, list[str]]:
    """Give the settings that the config leaves out the model's values, and name any conflict."""
    model = config.model.name
    held_out = {project.segmenter(model, name): set(rig.holdout) for name, rig in rigs.items()}
    parts = dict.fromkeys(held_out, "masks")
    parts |= {project.splat_network(model): "splat", project.basis(model): "embedding"}
    problems, infos = [], {}
    for path in named_like(project.model_file(model, "[!.]*.safetensors")):
        try:
            infos[path] = load_weights(path)[1]
        except InputError as error:
            problems.append(str(error))
    if problems:
        return config, problems
    for path, part in parts.items():
        if (info := infos.get(path)) is None:
            continue
        stored = info["settings"]
        if taught := sorted(held_out.get(path, set()).intersection(info.get("cameras", []))):
            problems.append(
                f"{path} is frozen, and learned from {listed(taught)}, which `holdout` now names. "
                "Set a new `model.name` to train without it."
            )
        config = _adopt(config, stored)
        wanted = config.frozen_settings(part)
        if changes := [
            f"`{key}` was {stored.get(key, 'unset')} and is now {wanted.get(key, 'unset')}"
            for key in {**stored, **wanted}
            if stored.get(key) != wanted.get(key)
        ]:
            problems.append(
                f"{path} is frozen, and was trained with other settings: {listed(changes)}. "
                "Set a new `model.name` to train with these, or change them back."
                + " Or delete that file, to make only the embedding anew."
                * (part == "embedding")
            )
    if config.keypoints.detect:
        config = _adopt_optional(config, "keypoints", project.detector(model, "*", "*"))
    if config.morphology.enabled:
        config = _adopt_optional(config, "morphology", project.morphology(model, "*"))
    return config, problems


def _adopt_optional(config: Config, part: str, pattern: Path) -> Config:
    """Take the settings of a stage's file that the config does not rule out, or of its own."""
    fitting = {}
    for file in named_like(pattern):
        adopted = _adopt(config, load_info(file)["settings"])
        if file.stem.endswith(named := digest(adopted.frozen_settings(part))):
            fitting[named] = adopted
    return fitting.get(digest(config.frozen_settings(part))) or next(iter(fitting.values()), config)


def _adopt(config: Config, stored: Mapping[str, Any]) -> Config:
    for setting, value in stored.items():
        name, key = setting.split(".")
        section = getattr(config, name)
        if key in type(section).model_fields.keys() - section.model_fields_set:
            config = config.model_copy(update={name: section.model_copy(update={key: value})})
    return config


def is_trained(project: Project, config: Config) -> bool:
    """Tell whether the model's last part, the embedding's basis, is there."""
    return project.basis(config.model.name).exists()


def needed_weights(plan: Plan) -> list[str]:
    """Name the published weights that the plan's jobs may load."""
    config, project = plan.config, plan.project
    prompted = any(fix.prompt for r in plan.recordings.values() for fix in r.fixes)
    files = (project.segmenter(config.model.name, own.rig) for own in plan.recordings.values())
    taught = all(file.exists() for file in files)
    asks = {"import": False, "sam2": True, "distilled": config.masks.sam2_budget or not taught}
    names = [config.masks.sam2_model] if prompted or asks[config.masks.method] else []
    return names + [pretrained.RESNET] * needs_resnet(project.basis(config.model.name))
