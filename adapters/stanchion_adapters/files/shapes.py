"""Plain data to typed tables, with every mismatch reported and the rest kept."""

from collections.abc import Callable, Collection
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, cast, get_args, get_origin

from msgspec import Meta, Struct, convert, structs

from stanchion_adapters.files.places import Place, nearest, suggesting

T = TypeVar("T")

_REFUSED = object()
_USUAL_SLIPS = {
    "argv": "args",
    "command": "cmd",
    "count": "instances",
    "environment": "env",
    "healthcheck": "health",
    "memory": "mem",
    "replicas": "instances",
}
_KINDS: dict[object, str] = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text",
    list: "a list",
    tuple: "a list",
    dict: "a table",
    NoneType: "nothing",
}


class Table(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """The base of the shapes that files are read into."""


class CamelTable(Table, frozen=True, rename="camel"):
    """A table whose keys are in camel case."""


def spelled(reader: Callable[[object], object], schema: dict[str, object]) -> Meta:
    """Gives a type more spellings. `reader` raises a ValueError that says what it expects."""
    return Meta(extra={"reader": reader}, extra_json_schema=schema)


def conform(raw: object, shape: type[T], place: Place) -> T | None:
    """`raw` as a `shape`, less the fields that were refused; None if it cannot do without them."""
    value = _read(raw, shape, place)
    return None if value is _REFUSED else cast(T, value)


def _read(raw: Any, hint: Any, place: Place) -> object:
    try:
        return convert(raw, hint, strict=False)
    except ValueError:
        # msgspec is quick, but stops at the first mismatch and knows no other spellings.
        pass
    options = get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)
    for option in options:
        kind, inner = _kind(option), get_args(option)
        if get_origin(option) is Annotated:
            return _read_spelled(raw, inner[1].extra["reader"], place)
        if kind is tuple and isinstance(raw, list):
            items = [_read(item, inner[0], place.at(i)) for i, item in enumerate(raw)]
            return _REFUSED if _REFUSED in items else tuple(items)
        if kind is dict and isinstance(raw, dict):
            if not inner:
                return _read_table(raw, option, place)
            entries = ((key, _read(item, inner[1], place.at(key))) for key, item in raw.items())
            return {key: item for key, item in entries if item is not _REFUSED}
    _refuse_mismatch(raw, options, place)
    return _REFUSED


def _read_spelled(raw: object, reader: Callable[[object], object], place: Place) -> object:
    try:
        return reader(raw)
    except ValueError as error:
        place.refuse(str(error))
        return _REFUSED


def _read_table(raw: dict[str, object], shape: type[Struct], place: Place) -> object:
    fields = _fields(shape)
    given: dict[str, object] = {}
    for key, item in raw.items():
        field = fields.get(key)
        if field is None and shape.__struct_config__.forbid_unknown_fields:
            guess = _meant(key, fields)
            place.at(key).refuse(suggesting("unknown key", guess))
            # Read it as the key it was meant to be, so that one slip is one problem.
            field = fields[guess] if guess and guess not in raw else None
        if field and item is not None:
            given[field.name] = _read(item, field.type, place.at(key))
    for key, field in fields.items():
        if field.required and field.name not in given:
            place.at(key).refuse("is required")
    kept = {name: value for name, value in given.items() if value is not _REFUSED}
    whole = all(field.name in kept for field in fields.values() if field.required)
    return shape(**kept) if whole else _REFUSED


def _meant(key: str, known: Collection[str]) -> str | None:
    choices = {slip: right for slip, right in _USUAL_SLIPS.items() if right in known}
    choices |= {right: right for right in known}
    return choices.get(nearest(key, choices) or "")


def _refuse_mismatch(raw: object, options: tuple[Any, ...], place: Place) -> None:
    """Only a word from a fixed list is quoted: any other value may be a secret."""
    words = [word for option in options if _kind(option) is Literal for word in get_args(option)]
    kinds = [_KINDS[_kind(o)] for o in options if _kind(o) not in (Literal, NoneType)]
    expected = f"expected {' or '.join([*map(repr, words), *kinds])}"
    if words and isinstance(raw, str):
        place.refuse(suggesting(f"{expected}, not {raw!r}", nearest(raw, words)))
    else:
        found = "a fraction" if isinstance(raw, float) else _KINDS.get(type(raw), "a date")
        place.refuse(f"{expected}, not {found}")


def _kind(hint: Any) -> object:
    if isinstance(hint, type) and issubclass(hint, Struct):
        return dict
    return get_origin(hint) or hint


@cache
def _fields(shape: type[Struct]) -> dict[str, structs.FieldInfo]:
    return {field.encode_name: field for field in structs.fields(shape)}
