"""Bytes to plain data, within stated limits."""

import json
import re
import tomllib
from collections import Counter
from collections.abc import Iterable
from typing import Any

FILE_BYTES_MAX = 32 * 2**20
NESTING_MAX = 64
ALIASED_CHARACTERS_MAX = 1_000_000
"""How much YAML aliases may add to a file by repeating its parts."""

TOO_DEEP = f"nested more than {NESTING_MAX} levels deep"

# The time that tomllib takes grows with the square of a dotted key's length.
_KEY_PART = r"""[ \t]*+(?:[\w-]++|'[^'\n]*+'|"(?:[^"\\\n]|\\.)*+")[ \t]*+"""
_LONG_KEY = rf"(?m)(?:^|[\[{{,])(?:{_KEY_PART}\.){{{NESTING_MAX}}}"


class Unreadable(Exception):
    """The file as a whole cannot be used."""


def parse_toml(content: bytes) -> object:
    try:
        text = content.decode("utf-8-sig")
        if re.search(_LONG_KEY, text):
            raise Unreadable(TOO_DEEP)
        return shallow(tomllib.loads(text))
    except RecursionError:
        raise Unreadable(TOO_DEEP) from None
    except ValueError as error:
        raise _invalid("TOML", error) from None


def parse_json(content: bytes) -> object:
    try:
        return shallow(json.loads(content, object_pairs_hook=table_of))
    except RecursionError:
        raise Unreadable(TOO_DEEP) from None
    except ValueError as error:
        raise _invalid("JSON", error) from None


def table_of(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    table = dict(pairs)
    if len(table) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise Unreadable(f"the key {key!r} is given twice in one table")
    return table


def shallow(document: object) -> object:
    """The document, once it is known to be safe to walk recursively."""
    level: Iterable[Any] = [document]
    for _ in range(NESTING_MAX + 1):
        nests = [each for each in level if type(each) in (dict, list)]
        if not nests:
            return document
        level = [item for nest in nests for item in (nest.values() if type(nest) is dict else nest)]
    raise Unreadable(TOO_DEEP)


def _invalid(language: str, error: ValueError) -> Unreadable:
    if isinstance(error, UnicodeDecodeError):
        line = error.object.count(b"\n", 0, error.start) + 1
        return Unreadable(f"line {line} is not UTF-8; save the file as UTF-8")
    return Unreadable(f"not valid {language}: {error}")
