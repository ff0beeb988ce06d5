"""YAML to plain data, in which every scalar but null is text.

It is built from the parser's events, because PyYAML's own loaders have no limit on nesting or
aliases, keep the last of two equal keys, and read the subject `007` as 7 and the group `no` as
false. Whether text is a number is left to the shape that it is read into.
"""

from collections.abc import Iterator
from typing import Any

import yaml

from stanchion_adapters.files.syntax import (
    ALIASED_CHARACTERS_MAX,
    NESTING_MAX,
    TOO_DEEP,
    Unreadable,
    shallow,
    table_of,
)

_LOADER = yaml.CBaseLoader if yaml.__with_libyaml__ else yaml.BaseLoader
_NULLS = ("", "~", "null", "Null", "NULL")


def parse_yaml(content: bytes) -> list[object]:
    try:
        return list(map(shallow, _Builder(yaml.parse(content, _LOADER)).documents()))
    except yaml.MarkedYAMLError as error:
        # The error's own text would quote the line, which may hold a secret.
        raise Unreadable(f"not valid YAML: {error.problem}{_line(error.problem_mark)}") from None
    except yaml.reader.ReaderError as error:
        where = f"at byte {error.position}"
        raise Unreadable(f"not valid YAML: {error.reason} {where}; save it as UTF-8") from None


class _Builder:
    def __init__(self, events: Iterator[yaml.Event]) -> None:
        self._events = events
        self._anchors: dict[str | None, tuple[object, int]] = {}
        self._characters = 0
        self._aliased = 0

    def documents(self) -> list[object]:
        return [self._node(event, 1) for event in self._events if isinstance(event, yaml.NodeEvent)]

    def _node(self, event: yaml.NodeEvent, depth: int) -> object:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event)
        start = self._characters
        self._characters += 1
        value: object
        if isinstance(event, yaml.ScalarEvent):
            self._characters += len(event.value)
            value = None if event.implicit[0] and event.value in _NULLS else event.value
        elif depth > NESTING_MAX:
            raise Unreadable(TOO_DEEP)
        else:
            items = []
            while isinstance(inner := next(self._events), yaml.NodeEvent):
                items.append(self._node(inner, depth + 1))
            value = _table(items, event) if isinstance(event, yaml.MappingStartEvent) else items
        if event.anchor:
            self._anchors[event.anchor] = value, self._characters - start
        return value

    def _alias(self, event: yaml.AliasEvent) -> object:
        if event.anchor not in self._anchors:
            raise Unreadable(f"an alias has no finished anchor before it{_line(event.start_mark)}")
        value, characters = self._anchors[event.anchor]
        self._characters += characters
        self._aliased += characters
        if self._aliased > ALIASED_CHARACTERS_MAX:
            raise Unreadable(f"its aliases repeat more than {ALIASED_CHARACTERS_MAX:,} characters")
        return value


def _table(items: list[Any], event: yaml.Event) -> dict[str, object]:
    keys, values = items[::2], items[1::2]
    if not all(isinstance(key, str) for key in keys):
        raise Unreadable(f"a key is not text in the table{_line(event.start_mark)}")
    table = table_of(list(zip(keys, values, strict=True)))
    merged = table.pop("<<", [])
    for inherited in merged if isinstance(merged, list) else [merged]:
        if not isinstance(inherited, dict):
            raise Unreadable(f"'<<' does not name a table, in the table{_line(event.start_mark)}")
        for key, value in inherited.items():
            table.setdefault(key, value)
    return table


def _line(mark: Any) -> str:
    return f" at line {mark.line + 1}, column {mark.column + 1}"
