"""Sizes, durations and text as people write them."""

import re
from collections.abc import Mapping
from math import inf
from typing import Annotated

from msgspec import Meta

from stanchion.validation.fields import AMOUNT_MAX
from stanchion.values.resources import milli
from stanchion_adapters.files.shapes import spelled


def thousandths(amount: float) -> int:
    """NaN and figures out of range come out negative, for validation to refuse."""
    return milli(amount) if 0 <= amount <= AMOUNT_MAX else -1


def scalars(amounts: Mapping[str, float]) -> tuple[tuple[str, int], ...]:
    return tuple(sorted((name, thousandths(amount)) for name, amount in amounts.items() if amount))


def pairs(table: Mapping[str, str]) -> tuple[tuple[str, str], ...]:
    """Sorted, so that reordering a table restarts nothing."""
    return tuple(sorted(table.items()))


def _quantity(factors: Mapping[str, float], expected: str, endless: str = "") -> Meta:
    pattern = rf"^ *([0-9]+(?:\.[0-9]+)?) *({'|'.join(factors)})? *$"
    if endless:
        pattern += f"|^{endless}$"

    def read(raw: object) -> float:
        match = re.match(pattern, raw) if isinstance(raw, str) else None
        if not match:
            raise ValueError(f"expected {expected}")
        return float(match[1]) * factors.get(match[2], 1) if match[1] else inf

    return spelled(read, {"spellings": ["number", "string"], "pattern": pattern})


def _text(raw: object) -> str:
    # A fraction is refused because its spelling is lost: 1.10 would become "1.1".
    if not isinstance(raw, int):
        raise ValueError("expected text in quotes")
    return str(raw).lower()


_MEGABYTES = {
    f"{prefix}{suffix}": 1024**power
    for power, prefixes in enumerate(("Mm", "Gg", "Tt"))
    for prefix in prefixes
    for suffix in (("iB", "B", "i", "") if prefix.isupper() else ("b",))
}
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}

Megabytes = Annotated[float, _quantity(_MEGABYTES, 'megabytes, or a size like "512MB" or "2GB"')]
Seconds = Annotated[float, _quantity(_SECONDS, 'seconds, or a duration like "30s" or "5m"')]
Patience = Annotated[
    float, _quantity(_SECONDS, 'seconds, a duration like "5m", or "never"', endless="never")
]
Text = Annotated[str, spelled(_text, {"spellings": ["string", "integer", "boolean"]})]
