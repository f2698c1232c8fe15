"""``config/config.yaml`` to a `Config`, with every mistake in it as a plain sentence."""

import re
from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any, ClassVar, TypeVar, get_args

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from ethosplat.errors import InputError
from ethosplat.io.table import read_text
from ethosplat.project.config import Config
from ethosplat.project.nesting import MAX_MB, NestingError, limit_nesting
from ethosplat.project.paths import Project
from ethosplat.project.section import Section
from ethosplat.rig.patterns import CAMERA
from ethosplat.wording import NAME_RULE, suggest

_TAG = "tag:yaml.org,2002:"
_Section = TypeVar("_Section", bound=Section)


class _Loader(yaml.SafeLoader):
    """Refuses repeated keys, and keeps names such as ``01``, ``no`` and ``1.10`` as typed."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(
                        None, None, f"`{key.value}` is set twice", key.start_mark
                    )
                seen.add(key.value)
        return super().construct_mapping(node, deep)

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        try:
            return super().construct_object(node, deep)
        except (ValueError, LookupError, AttributeError):  # As for `!!int a`, or 5,000 digits.
            problem = f"this is no valid {node.tag.removeprefix(_TAG)}"
            raise yaml.MarkedYAMLError(None, None, problem, node.start_mark) from None


# All other scalars stay text, which the config's types convert.
for _kind, _form in {"null": "~|null|Null|NULL|", "int": "0|-?[1-9][0-9]*", "merge": "<<"}.items():
    _Loader.add_implicit_resolver(_TAG + _kind, re.compile(f"(?:{_form})$"), None)


def load_config(project: Project, overrides: Mapping[str, Any] | None = None) -> Config:
    """Read a project's config, with nested ``overrides`` laid over it.

    An `InputError` has one line for each problem.
    """
    return validate(read_document(project, overrides), project.config)


def read_document(project: Project, overrides: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """Read the config as plain values. A section left empty takes its defaults."""
    path = project.config
    if not path.exists():
        raise InputError(f"{path} is missing. Run `ethosplat init`, or name the project with -d.")
    text = read_text(path, MAX_MB).replace("\N{NO-BREAK SPACE}", " ")  # As pasted from web pages.
    try:
        limit_nesting(text)
        document = yaml.load(text, _Loader) or {}
    except yaml.YAMLError as error:
        raise InputError(_explain_yaml(error, path, text)) from None
    if not isinstance(document, dict):
        raise InputError(f"{path} must hold `key: value` lines, beginning with `rigs:`.")
    merged = _merge(document, overrides or {})
    return {k: v for k, v in merged.items() if v is not None or k not in Config.model_fields}


def validate(document: Mapping[str, Any], path: Path) -> Config:
    """Turn the values read from ``path`` into a `Config`."""
    try:
        return Config.model_validate(document)
    except ValidationError as error:
        lines = dict.fromkeys(f"{path}: {_explain(e)}" for e in error.errors())
        raise InputError("\n".join(lines)) from None


def validate_section(name: str, section: type[_Section], keys: Mapping[str, Any]) -> _Section:
    """Turn keywords from Python into one section of the config."""
    try:
        return section.model_validate(keys)
    except ValidationError as error:
        lines = (_explain({**e, "loc": (name, *e["loc"])}) for e in error.errors())
        raise InputError("\n".join(line.replace(f"`{name}.", "`", 1) for line in lines)) from None


def section_of(annotation: Any) -> type[Section] | None:
    """Return the section that a key's type holds, be it directly, optionally or by name."""
    kinds = (annotation, *get_args(annotation))
    return next((k for k in kinds if type(k) is type(Section) and issubclass(k, Section)), None)


def _merge(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    merged = {str(key): value for key, value in base.items()}
    for key, value in over.items():
        below = merged.get(str(key))
        nested = isinstance(below, Mapping) and isinstance(value, Mapping)
        merged[str(key)] = _merge(merged[str(key)], value) if nested else value
    return merged


def _explain_yaml(error: yaml.YAMLError, path: Path, text: str) -> str:
    if not isinstance(error, yaml.MarkedYAMLError) or error.problem_mark is None:
        return f"{path} is not YAML: {str(error).splitlines()[0]}. Remove that character."
    number = error.problem_mark.line
    line = [*text.split("\n"), ""][number]
    finding, remedy = error.problem, "Check the indentation, colons and quotes there."
    if isinstance(error, NestingError):
        remedy = "Write each setting as a plain `key: value`."
    elif "set twice" in str(finding):
        remedy = "Keep one."
    elif "\t" in line:
        finding, remedy = "YAML does not allow tabs", "Use spaces."
    elif CAMERA in line and not re.search(r"[\"'].*\{camera\}", line):
        finding = "YAML takes a brace here for the start of a mapping"
        remedy = f'Put the path in quotes, as in "{CAMERA}_params.mat".'
    elif "\\" in line:
        remedy = "Write paths with forward slashes."
    return f"{path}, line {number + 1}: {finding}. {remedy}"


def _explain(error: ErrorDetails) -> str:
    place = [str(part) for part in error["loc"] if part != "[key]"]
    key, kind, value = ".".join(place), error["type"], error["input"]
    if place[0] == "rigs" and place[2:3] in (["scale"], ["crop"]):
        form = "0.5" if place[2] == "scale" else "[320, 0]"
        return f"`{'.'.join(place[:3])}` should be like `{form}`, or like `{{top: {form}}}`."
    if kind == "extra_forbidden":
        return f"`{key}` is not a setting. {_suggest_key(place)}"
    if kind == "missing":
        field = _section_at(place).model_fields.get(place[-1])
        return f"`{key}` is missing. Add it. {field.description if field else ''}".strip()
    rule = {
        "string_pattern_mismatch": NAME_RULE,
        "list_type": "Write a list in brackets, as in [a, b].",
        "model_type": "Write indented `key: value` lines below it.",
        "dict_type": "Write indented `key: value` lines below it.",
    }.get(kind, re.sub(r"^(Input|\w+) should", "It should", error["msg"]) + ".")
    return f"`{key}` is {'empty' if value is None else repr(value)[:200]}. {rule}"


def _section_at(place: list[str]) -> type[Section]:
    """Return the section that holds the last key of ``place``."""
    return (len(place) > 1 and section_of(Config.model_fields[place[0]].annotation)) or Config


def _suggest_key(place: list[str]) -> str:
    """Offer the section where the key belongs, or else the closest key of its own section."""
    homes = ["at the top level"] if place[-1] in Config.model_fields else []
    for name, field in Config.model_fields.items():
        if (section := section_of(field.annotation)) and place[-1] in section.model_fields:
            homes.append("under a rig's name" if name == "rigs" else f"under `{name}`")
    if homes:
        return f"It belongs {' or '.join(homes)}."
    return suggest(place[-1], _section_at(place).model_fields)
