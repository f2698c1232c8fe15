"""What is good enough in the report's scores, and what to say of those that are not."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from ethosplat.behavior.sample import OTHER

# The least of each score that passes. The IoUs lie a little below those of sound real video.
LEAST = {"valid": 0.95, "voting": 0.8, "fit_iou": 0.7, "held_out_iou": 0.6, "f1": 0.7}

_FLAWS = {
    "valid": "Only {value:.0%} of its steps are valid. The commonest reason is “{subject}”.",
    "voting": "{subject} votes on only {value:.0%} of the valid steps. Look at its masks.",
    "fit_iou": "The splats fit the input camera {subject} badly, with an IoU of {value:.2f}. "
    "Look at its masks and renders.",
    "held_out_iou": "The held-out camera {subject} has an IoU of only {value:.2f}. The shapes are "
    "wrong, or else that camera's masks or calibration: look at its renders.",
}


class Score(NamedTuple):
    """A recording's worst value of one kind, and the camera or reason that it belongs to."""

    kind: str
    value: float
    subject: str

    @property
    def margin(self) -> float:
        """How far it is on the way from the least that passes (0) to a perfect score (1)."""
        return (self.value - LEAST[self.kind]) / (1 - LEAST[self.kind])

    @property
    def flaw(self) -> str:
        """A sentence on what is wrong, or nothing if the score passes."""
        return _FLAWS[self.kind].format(**self._asdict()) if self.margin < 0 else ""


def worst_scores(metrics: Mapping[str, Any]) -> dict[str, Score]:
    """Return each kind of score that ``metrics.json`` has, at its worst camera."""
    reasons = metrics["invalid"]
    found = {"valid": {max(reasons, key=reasons.get, default=""): metrics["valid_share"]}}
    found["voting"] = metrics["voting_share"] if metrics["valid_share"] else {}
    for name, scores in metrics["cameras"].items():
        if scores["iou"] is not None:
            kind = "held_out_iou" if scores["held_out"] else "fit_iou"
            found.setdefault(kind, {})[name] = scores["iou"]
    return {
        kind: min(Score(kind, value, subject) for subject, value in values.items())
        for kind, values in found.items()
        if values
    }


def flaws(metrics: Mapping[str, Any]) -> list[str]:
    """Return a sentence for each thing that is wrong with a recording's scores."""
    return [score.flaw for score in worst_scores(metrics).values() if score.flaw] + [
        f"{name} has no mask of the animal in any scored step. Look at its video and calibration."
        for name, scores in metrics["cameras"].items()
        if metrics["scored_steps"] and scores["iou"] is None
    ]


def rank(scores: Mapping[str, Score]) -> list[float]:
    """Order recordings by their worst score, and then by the next."""
    return sorted(score.margin for score in scores.values())


def weak_behaviors(validation: Mapping[str, Any]) -> list[str]:
    """Return the behaviors whose F1 does not pass."""
    scores = zip(validation["behaviors"], validation["f1"], strict=True)
    return [name for name, f1 in scores if name != OTHER and f1 is not None and f1 < LEAST["f1"]]
