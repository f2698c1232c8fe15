"""A fix, and the prompt with which it shows SAM2 the animal."""

from typing import Any

import numpy as np
from pydantic import BaseModel, field_serializer, field_validator

Point = tuple[float, float]


class Prompt(BaseModel):
    """What marks the animal in one frame, in pixels from the frame's top left corner."""

    box: tuple[float, float, float, float] | None = None
    """Left, top, right and bottom."""
    positive: tuple[Point, ...] = ()
    """Points on the animal."""
    negative: tuple[Point, ...] = ()
    """Points that are not on it."""

    @property
    def is_lone_click(self) -> bool:
        """Whether it is one point and nothing else."""
        return len(self.positive) == 1 and not (self.box or self.negative)

    @property
    def pixel(self) -> Point:
        """Its first point on the animal, or else the middle of its box."""
        if self.positive:
            return self.positive[0]
        x, y = self.span.mean(0).tolist()
        return x, y

    @property
    def span(self) -> np.ndarray:
        """(2, 2) The top left and bottom right of what holds the box and the positive points."""
        points = np.reshape([*(self.box or ()), *np.ravel(self.positive)], (-1, 2))
        return np.array([points.min(0), points.max(0)])


class Fix(BaseModel):
    """An exclusion in ``fixes.csv``, or all the rows that prompt SAM2 on one frame."""

    camera: str | None
    """None for all cameras."""
    start: int
    stop: int
    prompt: Prompt | None = None
    """What marks the animal at ``start``. With none, the fix excludes its steps."""

    @field_serializer("prompt")
    def _to_stored(self, prompt: Prompt | None) -> Any:
        """Store a lone click or box as its numbers. The keys of finished chunks hold them so."""
        if prompt is None:
            return ()
        marks = [prompt.box, *prompt.positive] if prompt.box else prompt.positive
        return marks[0] if len(marks) == 1 and not prompt.negative else prompt.model_dump()

    @field_validator("prompt", mode="before")
    @classmethod
    def _from_stored(cls, stored: Any) -> Any:
        if not isinstance(stored, list | tuple):
            return stored
        if not stored:
            return None
        return {"box": stored} if len(stored) == 4 else {"positive": [stored]}


class Click(BaseModel):
    """A pixel of one frame that lies on a recording's own animal, among those of its group."""

    camera: str
    step: int
    pixel: Point
