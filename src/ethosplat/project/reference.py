"""The config's manual, made from its types: ``python -m ethosplat.project.reference``."""

import json
import textwrap
from typing import Any, Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from ethosplat.project.config import Config
from ethosplat.project.loading import section_of
from ethosplat.project.section import Section

_EXAMPLE_RIG = {"calibration": "calibration.toml", "units": "mm"}
_BOUNDS = {"ge": "at least", "gt": "above", "le": "at most", "multiple_of": "a multiple of"}

_PAGE = """\
# Configuration

<!-- Made by `python -m ethosplat.project.reference > docs/config.md`. Edit project/config.py. -->

`config/config.yaml` needs only `rigs`. Relative paths start at the project folder. An unknown or
repeated key is an error. Put quotes around a path that begins with `{camera}`.
[Inputs](inputs.md) covers the recording sheet and videos.

```yaml
rigs:
  cylinder:
    calibration: calib/{camera}_params.mat
    units: mm
    cameras: {CameraR: cam1, CameraL: cam2}
```
"""


def config_template() -> str:
    """Return a config with one example rig, and every other key as a comment at its default."""
    lines = ["# Relative paths start at the project folder. Remove a `# ` to change a default."]
    for name, field in Config.model_fields.items():
        section = section_of(field.annotation)
        if section is None:
            lines += ["", *_entry(name, field, "")]
        elif name == "rigs":
            lines += ["", *_comment(_meaning(field), ""), "rigs:", "  arena:"]
            for key, inner in section.model_fields.items():
                lines += _entry(key, inner, "    ", _EXAMPLE_RIG.get(key))
        elif field.default is not None:
            lines += ["", *_comment(_summary(section), ""), f"{name}:"]
            for key, inner in section.model_fields.items():
                lines += _entry(key, inner, "  ")
    return "\n".join(lines) + "\n"


def config_page() -> str:
    """Return ``docs/config.md``."""
    sections = {name: section_of(field.annotation) for name, field in Config.model_fields.items()}
    top = {name: Config.model_fields[name] for name, section in sections.items() if not section}
    lines = [_PAGE, "## Top level", "", *_table(top)]
    for name, section in sections.items():
        if section:
            title = "rigs.NAME" if name == "rigs" else name
            lines += ["", f"## `{title}`", "", _summary(section), "", *_table(section.model_fields)]
    return "\n".join(lines) + "\n"


def _entry(key: str, field: FieldInfo, indent: str, example: str | None = None) -> list[str]:
    allowed = f" Values: {_allowed(field)}." if _allowed(field) else ""
    setting = f"{key}: {example}" if example else f"# {key}: {_yaml(field.default)}"
    return [*_comment(_meaning(field) + allowed, indent), indent + setting]


def _comment(text: str, indent: str) -> list[str]:
    return [f"{indent}## {line}" for line in textwrap.wrap(text, 96 - len(indent))]


def _table(fields: dict[str, FieldInfo]) -> list[str]:
    rows = ["| Key | Default | Values | Meaning |", "|---|---|---|---|"]
    for key, field in fields.items():
        default = "required" if field.is_required() else f"`{_yaml(field.default)}`"
        rows.append(f"| `{key}` | {default} | {_allowed(field)} | {_meaning(field)} |")
    return rows


def _summary(section: type[Section]) -> str:
    return " ".join((section.__doc__ or "").split())


def _meaning(field: FieldInfo) -> str:
    return " ".join((field.description or "").split())


def _allowed(field: FieldInfo) -> str:
    if get_origin(field.annotation) is Literal:
        return ", ".join(f"`{choice}`" for choice in get_args(field.annotation))
    return ", ".join(
        f"{words} {getattr(limit, bound)}"
        for limit in field.metadata
        for bound, words in _BOUNDS.items()
        if hasattr(limit, bound)
    )


def _yaml(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


if __name__ == "__main__":
    print(config_page(), end="")
