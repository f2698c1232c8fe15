"""What the report says of how far the classifier can be believed."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from ethosplat.behavior.echoes import echo_notes, echoes_of
from ethosplat.behavior.model import is_linear
from ethosplat.behavior.watched import independent
from ethosplat.io.labels import Bout
from ethosplat.project.plan import Plan
from ethosplat.report.figures.charts import plot_validation
from ethosplat.report.pages.quality import weak_behaviors
from ethosplat.store.files import read_json
from ethosplat.store.tables import write_csv
from ethosplat.wording import listed

_ALIKE_RATES = 1.5  # times. At half the labeled frame rate, a real mouse's standing is halved.
_UNNAMED = {"animals": "recordings", "groups": "filmings"}  # what is left out, without `animal`
_BASELINES = {
    "embedding": "embedding and motion",
    "pose_code": "pose code and motion",
    "motion": "position, speed and height",
    "hull": "plain hull and motion",
    "keypoints": "3D keypoints and motion",
    "no_partner": "the same, without the partner",
}


def describe_validation(
    plan: Plan, labels: Mapping[str, Sequence[Bout]], classifier: dict[str, Any], folder: Path
) -> dict[str, Any]:
    """Write the validation's figure and tables, and return what the pages say of it.

    The notes in the ``classifier``'s provenance get what an older fit did not know.
    """
    results = [] if "validate" in plan.skipped else read_json(plan.project.validation)
    echoes = echoes_of(plan, labels, classifier)
    if "echoes" not in classifier:
        classifier["notes"] += echo_notes(echoes)
    if results and "in_use" not in results[0]:  # They were made with a linear classifier.
        results = [] if echoes else [_completed(r, k == 0) for k, r in enumerate(results)]
    if results:
        _write(results, folder)
        unnamed = any(plan.annotations[name].anonymous for name in results[0]["recordings"])
        if unnamed and results[0]["left_out"] in _UNNAMED:
            results[0]["left_out"] = _UNNAMED[results[0]["left_out"]]
    in_use = results[0] if results and results[0]["in_use"] else None
    file = plan.project.classifier(plan.config.model.name, plan.classifier)
    return {
        "validation": results,
        "validated": in_use,
        "baselines": _BASELINES,
        "weak": weak_behaviors(in_use) if in_use else [],
        "echoes": echoes,
        "led": [name for name, bouts in labels.items() if len(independent(bouts)) < len(bouts)],
        "linear": f"results/{file.relative_to(plan.project.results)}" * is_linear(classifier),
    }


def rate_notes(rates: Mapping[str, float], classifier: Mapping[str, Any]) -> list[str]:
    """Name the recordings whose frame rate is like none that the classifier learned from."""
    taught = [rates[name] for name in classifier["trained_on"] if name in rates]
    unlike = [
        f"{name} ({fps:.3g} fps)"
        for name, fps in rates.items()
        if not any(1 / _ALIKE_RATES <= fps / own <= _ALIKE_RATES for own in taught)
    ]
    if not (classifier["supervised"] and taught and unlike):
        return []
    return [
        f"No labeled recording has a frame rate like that of {listed(unlike)}. Motion looks "
        "different at another rate, so the validation does not hold there, and time budgets may "
        "lean. Score some bouts at each rate."
    ]


def _completed(result: dict[str, Any], in_use: bool) -> dict[str, Any]:
    return result | {"in_use": in_use, "budget_error": [None] * len(result["behaviors"])}


def _write(results: list[dict[str, Any]], folder: Path) -> None:
    """Write ``validation.svg``, and tables of scores and confusion for every kind of features."""
    plot_validation(results[0], folder / "validation.svg")
    scores, confusions = [], []
    for result in results:
        about = {"features": result["features"], "recordings": len(result["recordings"])}
        used = {"in_use": result["in_use"]}
        for k, (name, row) in enumerate(zip(result["behaviors"], result["confusion"], strict=True)):
            own = {key: result[key][k] for key in ("f1", "precision", "recall", "budget_error")}
            scores.append(about | {"behavior": name, "steps": sum(row)} | own | used)
            for predicted, steps in zip(result["behaviors"], row, strict=True):
                confusions.append(about | {"scored": name, "predicted": predicted, "steps": steps})
    write_csv(folder / "validation.csv", pd.DataFrame(scores))
    write_csv(folder / "confusion.csv", pd.DataFrame(confusions))
