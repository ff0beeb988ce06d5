"""A service's instances at a glance, as sets of indexes.

Each set is an integer with one bit for each index. That is immutable and hashable, and it lets the
rollout rules speak of a whole service in a few operations, however many instances it has.
"""

from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

from msgspec.structs import astuple

from stanchion.values.base import Value

Indexes = int


class Roster(Value):
    known: Indexes = 0
    """Has a record."""
    occupied: Indexes = 0
    """Has a task that may be alive and is still waited for."""
    unanswered: Indexes = 0
    missing: Indexes = 0
    """Its task is out of reach."""
    ready: Indexes = 0
    doubled: Indexes = 0
    """Has a predecessor."""
    covered: Indexes = 0
    """Its predecessor is serving."""
    stale: Indexes = 0
    """Its task is due for replacement, and not yet being killed."""
    behind: Indexes = 0
    """Not yet moved to the current version."""
    joined: Indexes = 0
    """Has been ready at some time."""
    untried: Indexes = 0
    """Has never been ready on its version."""
    held: Indexes = 0
    """May not launch just now."""
    pinned: Indexes = 0
    """Has a claim."""

    def marked(self, index: int, standing: "Roster") -> "Roster":
        """With one instance's standing, given as a roster in which it is index 0."""
        bit = 1 << index
        sets = zip(astuple(self), astuple(standing), strict=True)
        return Roster(*[s if (not s & bit) is (not member) else s ^ bit for s, member in sets])


@lru_cache(maxsize=64)
def first(count: int) -> Indexes:
    return (1 << count) - 1


def members(indexes: Indexes) -> Iterator[int]:
    """In ascending order."""
    while indexes:
        lowest_bit = indexes & -indexes
        yield lowest_bit.bit_length() - 1
        indexes ^= lowest_bit


def lowest(indexes: Indexes, count: int = 1) -> Indexes:
    return sum(1 << index for index in islice(members(indexes), max(0, count)))


def has(indexes: Indexes, index: int) -> bool:
    return bool(indexes >> index & 1)
