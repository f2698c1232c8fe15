"""Whether behavior can read the pose code."""

from ethosplat.project.config import Config
from ethosplat.project.paths import Project
from ethosplat.store.files import named_like
from ethosplat.store.weights import load_info


def code_problems(project: Project, config: Config) -> list[str]:
    """Say so if behavior is to read a pose code that would not be made, or not be the same."""
    if config.behavior.features != "pose_code":
        return []
    if not config.morphology.enabled:
        return [
            f"{project.config}: `behavior.features` is pose_code, which needs "
            "`morphology: {enabled: true}`. Add that, or go back to `embedding`."
        ]
    model = project.morphology(config.model.name, config.morphology_digest)
    fitted = [] if model.exists() else named_like(project.classifier(config.model.name, "*"))
    return [
        f"{file} reads the pose code of {model.name}, which is gone. Restore that, or delete both."
        for file in fitted
        if load_info(file)["settings"] == config.behavior_settings()
    ]
