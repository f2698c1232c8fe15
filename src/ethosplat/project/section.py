"""What every part of the config is made of."""

from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, StringConstraints
from pydantic_core import PydanticCustomError

from ethosplat.rig.patterns import composed
from ethosplat.wording import NAME_RULE, is_name


def _named(text: str) -> str:
    if not is_name(text):
        raise PydanticCustomError("string_pattern_mismatch", NAME_RULE)
    return text


Text = Annotated[str, AfterValidator(composed)]
Name = Annotated[Text, AfterValidator(_named)]
Column = Annotated[
    str, StringConstraints(to_lower=True, strip_whitespace=True), AfterValidator(composed)
]


class Section(BaseModel):
    """A part of the config. Unknown keys fail, and each key's docstring is its manual entry."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        use_attribute_docstrings=True,
        coerce_numbers_to_str=True,
        validate_default=True,  # So that a default of 2 and a stored 2.0 give one key.
    )
