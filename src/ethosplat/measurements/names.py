"""Every measure that a project may come to have, as far as its inputs tell."""

from ethosplat.behavior.sample import OTHER
from ethosplat.measurements import bodies, gait, posture, social, tally, tremor
from ethosplat.measurements.place import place_keys
from ethosplat.measurements.source import Key
from ethosplat.measurements.table import OWN
from ethosplat.project.labeling import timed_bouts
from ethosplat.project.plan import Plan
from ethosplat.store.files import named_like
from ethosplat.store.schema import motif_names
from ethosplat.store.weights import load_info


def possible_measures(plan: Plan) -> list[Key]:
    """Return them without reading a result. Names that differ only in case may come twice.

    Some may never be measured, such as the strides of an animal that does not walk.
    """
    behaviors = [
        bout.behavior
        for name, recording in plan.recordings.items()
        for bout in timed_bouts(recording, plan.annotations[name])
    ]
    behaviors += [OTHER] * bool(behaviors)
    # A model that was copied here brings behaviors that no label names.
    for file in named_like(plan.project.classifier(plan.config.model.name, "*")):
        behaviors += info["behaviors"] if (info := load_info(file))["supervised"] else []
    named = (name for own in plan.motif_names.values() for name in own.values())
    motifs = list(dict.fromkeys([*motif_names(plan.config.behavior.motifs), *named]))
    return [
        *tally.keys_of(list(dict.fromkeys(behaviors)), motifs if behaviors else ()),
        *tally.keys_of(motifs, ()),
        *(social.KEYS if any(own.members for own in plan.recordings.values()) else ()),
        *place_keys(plan.zones),
        *posture.KEYS,
        *gait.KEYS,
        *tremor.KEYS,
        *(bodies.KEYS if plan.config.morphology.enabled else ()),
        *((OWN, name) for own in plan.own_measures.values() for name in own),
    ]
