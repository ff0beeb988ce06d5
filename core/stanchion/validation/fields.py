"""Checks that many fields share."""

import re
from collections.abc import Hashable, Iterable, Iterator

SECONDS_MAX = 10**9
"""Mesos holds a duration as 64 bits of nanoseconds."""
AMOUNT_MAX = 10**12
"""Of one resource. Mesos holds it as a double, which must keep its thousandths."""
ARGUMENT_BYTES_MAX = 128 * 1024 - 1
"""Linux starts no program with a longer argument or environment entry."""

CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")

Found = Iterator[tuple[str, str]]
"""Fields, each with what is wrong with it."""


def between(field: str, value: float, least: float, most: float) -> Found:
    if not least <= value <= most:
        yield field, f"must be from {least:,} to {most:,}, not {value}"


def duration(field: str, value: float, least: float = 0) -> Found:
    return between(field, value, least, SECONDS_MAX)


def quantity(field: str, thousandths: int) -> Found:
    if not 0 < thousandths <= AMOUNT_MAX * 1000:
        yield field, f"must be from 0.001 to {AMOUNT_MAX:,}"


def program_text(field: str, text: str) -> Found:
    if "\0" in text:
        yield field, "holds a NUL character, where Mesos would cut it short"
    if len(text.encode()) > ARGUMENT_BYTES_MAX:
        yield field, f"is longer than the {ARGUMENT_BYTES_MAX:,} bytes that Linux allows"


def repeats(keys: Iterable[Hashable]) -> Iterator[int]:
    """The positions of keys seen before. Empty keys never count."""
    seen = set()
    for index, key in enumerate(keys):
        if key and key in seen:
            yield index
        seen.add(key)
