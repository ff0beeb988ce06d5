"""What an apply changes, field by field, without the values that may hold secrets."""

from collections.abc import Iterator

from msgspec.structs import asdict

from stanchion.scheduler.records import ServiceRecord
from stanchion.values.base import Value
from stanchion.values.resources import units
from stanchion_adapters.api.messages import Action, Difference, Edit
from stanchion_adapters.runtime.text import without_credentials

HIDDEN = "(hidden)"

_SECRET = frozenset({"env", "shell", "argv", "command", "parameters"})
_NAMED = frozenset({"env", "labels", "parameters", "scalars"})
"""Tuples of names with their values."""
_THOUSANDTHS = frozenset({"scalars", "size", "max_size"})
_UNSPOKEN = frozenset({"needs", "process", "scalars"})
"""Levels that no service file has."""
_SPELLINGS = {
    "argv": "args",
    "autoscaling": "autoscale",
    "command": "cmd",
    "max_replicas": "max",
    "min_replicas": "min",
    "rollout": "update",
    "scale_down": "down",
    "scale_up": "up",
    "shell": "cmd",
}

_Leaf = tuple[str, object]
"""The name of the field that holds a value, and the value."""


def difference(old: ServiceRecord | None, new: ServiceRecord) -> Difference:
    name, version = new.definition.name, new.current.version
    if old is None or old.removed:
        return Difference(name, Action.CREATE, version, new.count, ())
    if (old.definition, old.count) == (new.definition, new.count):
        return Difference(name, Action.KEEP, version, new.count, ())
    before, after = _fields(old), _fields(new)
    if old.autoscaling and not new.autoscaling:
        before = {path: leaf for path, leaf in before.items() if not path.startswith("autoscale.")}
        before["autoscale"] = "autoscaling", "following its queues"
    edits = tuple(
        Edit(path, _shown(before.get(path)), _shown(after.get(path)))
        for path in {**before, **after}
        if before.get(path) != after.get(path)
    )
    action = Action.ADJUST if old.current.version == version else Action.UPDATE
    return Difference(name, action, version, new.count, edits)


def _fields(record: ServiceRecord) -> dict[str, _Leaf]:
    # The count may have been scaled away from the definition's.
    return dict(_leaves("", "", record.definition)) | {"instances": ("instances", record.count)}


def _leaves(path: str, field: str, value: object) -> Iterator[tuple[str, _Leaf]]:
    match value:
        case Value():
            for name, part in asdict(value).items():
                key = _SPELLINGS.get(name, name.removesuffix("_s"))
                yield from _leaves(path if name in _UNSPOKEN else _join(path, key), name, part)
        case tuple() if field in _NAMED:
            named: dict[str, list[object]] = {}
            for name, part in value:
                named.setdefault(name, []).append(part)
            for name, parts in named.items():
                yield _join(path, name), (field, parts[0] if len(parts) == 1 else parts)
        case tuple() if field != "argv":
            for index, part in enumerate(value):
                yield from _leaves(f"{path}[{index}]", field, part)
        case _ if value not in (None, ()):
            yield path, (field, value)


def _join(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name


def _shown(leaf: _Leaf | None) -> str | None:
    match leaf:
        case None:
            return None
        case (field, _) if field in _SECRET:
            return HIDDEN
        case (field, int(amount)) if field in _THOUSANDTHS:
            return units(amount)
        case (_, bool(flag)):
            return str(flag).lower()
        case (_, float(number)):
            return f"{number:.12g}"
    return without_credentials(str(leaf[1]))
