"""How far a search goes."""

import re
from math import inf
from typing import NamedTuple, Self


class Bounds(NamedTuple):
    """The most of each that one path may have, or what is left of that."""

    faults: int = 0
    orders: int = 0
    """Operators' orders, and changes to a queue."""
    swaps: float = inf
    """How often an ordinary move may go before its turn. With no limit, in every order."""

    def __str__(self) -> str:
        return f"{self.faults}/{self.orders}/{'any' if self.swaps == inf else self.swaps}"

    @classmethod
    def parse(cls, text: str) -> Self:
        found = re.fullmatch(r"([0-9]+)/([0-9]+)/(?:([0-9]+)|any)", text)
        if not found:
            raise ValueError(f"{text!r} is not like 2/1/0 or 1/0/any")
        return cls(int(found[1]), int(found[2]), int(found[3]) if found[3] else inf)

    def covers(self, other: "Bounds") -> bool:
        return self[0] >= other[0] and self[1] >= other[1] and self[2] >= other[2]

    def less(self, cost: "Bounds") -> "Bounds":
        return Bounds(self[0] - cost[0], self[1] - cost[1], self[2] - cost[2])
