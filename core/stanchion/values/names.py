"""The names that Mesos keeps for us. They say enough to rebuild a lost store."""

import re
from functools import lru_cache
from urllib.parse import quote, unquote

from stanchion.values.base import Value

Key = tuple[str, int]
"""A service and an index: an instance's name for good."""

_INDEX = r"(0|[1-9][0-9]{0,4})"
_TASK_ID = re.compile(rf"([^.]+)\.{_INDEX}\.([0-9a-f]+)\.([^.]+)(?:\.([^.]+))?")
_CLAIM_ID = re.compile(rf"([^.]+)\.{_INDEX}\.[^.]+")
_ROLE_PART = re.compile(r"(?!\.\.?\Z|\*\Z|-)[^\s\x00-\x1f\x7f\\]+")


def is_role(text: str) -> bool:
    return text == "*" or all(map(_ROLE_PART.fullmatch, text.split("/")))


@lru_cache(maxsize=1024)
def escape(text: str) -> str:
    """Any text as one dot-free part of a Mesos ID."""
    return quote(text, safe="").replace(".", "%2E")


def claim_id(key: Key, token: str) -> str:
    return f"{escape(key[0])}.{key[1]}.{token}"


def claimant(claim: str) -> Key | None:
    found = _CLAIM_ID.fullmatch(claim)
    return found and (unquote(found[1]), int(found[2]))


def task_id(key: Key, version: str, token: str, claim: str | None = None) -> str:
    """`token` must never have been used before, by any process."""
    suffix = f".{claim.rpartition('.')[2]}" if claim else ""
    return f"{escape(key[0])}.{key[1]}.{version}.{token}{suffix}"


class TaskName(Value):
    key: Key
    version: str
    claim: str | None


def parse_task_id(text: str) -> TaskName | None:
    found = _TASK_ID.fullmatch(text)
    if not found:
        return None
    service, index, version, _, claim_token = found.groups()
    key = unquote(service), int(index)
    return TaskName(key, version, claim_token and claim_id(key, claim_token))
