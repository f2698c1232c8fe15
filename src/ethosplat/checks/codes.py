"""Which morphology model a project uses, and taking away the codes of any other."""

import shutil

from ethosplat.project.config import Config
from ethosplat.project.paths import Project
from ethosplat.project.plan import Plan
from ethosplat.store import outdated, paths
from ethosplat.store.files import digest, write_json
from ethosplat.store.weights import load_info


def code_problems(project: Project, config: Config) -> list[str]:
    """Say so if behavior is to read a pose code that would not be made, or not be the same."""
    if config.behavior.features != "pose_code":
        return []
    if not config.morphology.enabled:
        return [
            f"{project / paths.CONFIG}: `behavior.features` is pose_code, which needs "
            "`morphology: {enabled: true}`. Add that, or go back to `embedding`."
        ]
    model = project / paths.morphology(config.model.name, config.morphology_digest)
    fitted = (
        [] if model.exists() else project.root.glob(str(paths.classifier(config.model.name, "*")))
    )
    return [
        f"{file} reads the pose code of {model.name}, which is gone. Restore that, or delete both."
        for file in fitted
        if load_info(file)["settings"] == config.behavior_settings()
    ]


def choose_morphology(plan: Plan) -> str | None:
    """Return the digest of the model to use, if the stage is on. Other models stay, unused."""
    config = plan.config
    chosen = config.morphology_digest if config.morphology.enabled else None
    file = paths.morphology(config.model.name, config.morphology_digest)
    weights = digest(file.read_bytes()) if file.exists() else "not yet fitted"
    for name in [*plan.recordings, *plan.excluded]:
        store = paths.store(name, "morphology")
        other = outdated.made_with(name, "morphology", "code_digest") not in (None, weights)
        if store.exists() and (other or not chosen):
            if name in plan.excluded:
                outdated.set_aside(name, store.name)
            outdated.retire(name, "morphology")
            shutil.rmtree(store, ignore_errors=True)
    # This file's date outdates the chunks of a store that was never finished.
    write_json(paths.settings("morphology"), chosen and file.name)
    return chosen
