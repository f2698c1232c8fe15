"""Which morphology model a project uses, and taking away the codes of any other."""

import shutil
from pathlib import Path

from ethosplat.project.config import Config
from ethosplat.project.plan import Plan
from ethosplat.store import outdated, paths
from ethosplat.store.files import write_json


def code_problems(project: Path, config: Config) -> list[str]:
    """Say so if the pose code is asked for and would not be made."""
    if config.behavior.features != "pose_code" or config.morphology.enabled:
        return []
    return [
        f"{project / paths.CONFIG}: `behavior.features` is pose_code, which needs "
        "`morphology: {enabled: true}`. Add that, or go back to `embedding`."
    ]


def choose_morphology(plan: Plan) -> str | None:
    """Return the digest of the model to use, if the stage is on. Other models stay, unused."""
    config = plan.config
    chosen = config.morphology_digest if config.morphology.enabled else None
    wanted = chosen and paths.morphology(config.model.name, chosen).name
    for name in [*plan.recordings, *plan.excluded]:
        store = paths.store(name, "morphology")
        other = outdated.made_with(name, "morphology", "morphology") not in (None, wanted)
        if store.exists() and (other or not chosen):
            if name in plan.excluded:
                outdated.set_aside(name, store.name)
            outdated.retire(name, "morphology")
            shutil.rmtree(store, ignore_errors=True)
    # This file's date outdates the chunks of a store that was never finished.
    write_json(paths.settings("morphology"), wanted)
    return chosen
