"""The config's section `comparisons`: the design of a study."""

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, field_validator
from pydantic_core import PydanticCustomError

from ethosplat.project.section import Column, Section, Text

_MAX_RANDOM = 3  # columns. The fit tries every subset of their variances for zero.


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _distinct(names: list[Any]) -> list[Any]:
    return list(dict.fromkeys(names))


def _qualified(value: Any) -> Any:
    """Undo YAML's reading of `time budget: rear` as a mapping."""
    if isinstance(value, dict) and len(value) == 1:
        return "{}: {}".format(*next(iter(value.items())))
    return ": ".join(map(str, value)) if isinstance(value, tuple) else value


Columns = Annotated[list[Column], BeforeValidator(_as_list), AfterValidator(_distinct)]
Measures = Annotated[list[Annotated[Text, BeforeValidator(_qualified)]], BeforeValidator(_as_list)]


class ComparisonsConfig(Section):
    """The [design](designs.md) of the study. A change reruns only the report."""

    factors: Columns = []
    """The sheet's columns to test. Empty means all that have no other part below."""
    covariates: Columns = []
    """Columns to adjust for, such as `[sex, weight]`. Numbers get a slope."""
    interactions: list[tuple[Column, Column]] = []
    """Pairs of columns, such as `[[genotype, sex]]`, to test whether the first one's difference
    depends on the second."""
    random_effects: Columns | None = Field(default=None, max_length=_MAX_RANDOM)
    """Columns whose animals resemble each other. If left out, they are `cage` and `litter`, where
    the sheet has them. `[]` takes all animals for independent."""
    unit: Column = "animal"
    """What counts as one observation. With `cage`, each cage's animals are averaged."""
    repeated: Column | None = None
    """The column that tells an animal's sessions apart, such as `day`. It is tested too, and so is
    its interaction with each factor."""
    primary: Measures = []
    """The measures that the study is about, such as `[spine curvature, "time budget: rear"]`. Only
    they can then be findings, and all others are exploratory."""

    @field_validator("interactions", mode="before")
    @classmethod
    def _pairs(cls, value: Any) -> Any:
        pairs = value if isinstance(value, list | tuple) else [value]
        if pairs and all(isinstance(name, str) for name in pairs):
            pairs = [pairs]
        for pair in pairs:
            names = pair if isinstance(pair, list | tuple) else ()
            if len(names) != 2 or len({str(name).strip().lower() for name in names}) != 2:
                advice = "Write pairs of two different columns, as in [[genotype, sex]]"
                raise PydanticCustomError("pairs", advice)
        return pairs

    def named_columns(self) -> dict[str, list[str]]:
        """Return the columns that each key names."""
        return {
            "factors": self.factors,
            "covariates": self.covariates,
            "interactions": [name for pair in self.interactions for name in pair],
            "random_effects": self.random_effects or [],
            "unit": [self.unit],
            "repeated": [self.repeated] if self.repeated else [],
        }
