"""Refusing YAML that is far larger or deeper than a config, before anything is built from it."""

from dataclasses import dataclass

import yaml

MAX_MB = 1  # Reading more would take PyYAML many seconds.
MAX_DEPTH = 20  # A config goes five levels deep.
MAX_CHARACTERS = 100_000  # Of keys and values. A rig of 32 cameras has about 2,000.


class NestingError(yaml.MarkedYAMLError):
    """A document is past one of the limits."""


@dataclass
class _Node:
    anchor: str | None
    size: int = 1
    depth: int = 0


def limit_nesting(text: str) -> None:
    """Raise as soon as the document, with its aliases written out, is past a limit.

    PyYAML builds nested values by recursion, and ten lines of aliases can stand for billions.
    """
    unclosed, named, total = [_Node(None)], dict[str | None, _Node](), 0
    for event in yaml.parse(text, yaml.SafeLoader):
        node = None
        if isinstance(event, yaml.CollectionStartEvent):
            unclosed.append(_Node(event.anchor, depth=1))
            total += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            node = unclosed.pop()
        elif isinstance(event, yaml.ScalarEvent):
            node = _Node(event.anchor, len(event.value) + 1)
            total += node.size
        elif isinstance(event, yaml.AliasEvent):
            if any(outer.anchor == event.anchor for outer in unclosed):
                _refuse(f"`*{event.anchor}` lies inside what it stands for", event)
            node = named.get(event.anchor, _Node(None))  # The loader names an unknown one.
            total += node.size
        if len(unclosed) - 1 + (node.depth if node else 0) > MAX_DEPTH:
            _refuse(f"its values are nested over {MAX_DEPTH} levels deep, the limit", event)
        if total > MAX_CHARACTERS:
            _refuse(
                f"with every alias (`*name`) written out, it has over {MAX_CHARACTERS:,} "
                "characters of keys and values, the limit",
                event,
            )
        if node:
            named[node.anchor], outer = node, unclosed[-1]
            outer.size, outer.depth = outer.size + node.size, max(outer.depth, node.depth + 1)


def _refuse(problem: str, event: yaml.Event) -> None:
    raise NestingError(problem=problem, problem_mark=event.start_mark)  # type: ignore[arg-type]
