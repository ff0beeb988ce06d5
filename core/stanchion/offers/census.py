"""The peers of a plan in the making: those it was given, and those it has placed so far."""

from collections.abc import Collection, Iterable

from stanchion.offers.peers import HOSTNAME, NO_GROUPS, Groups, Peers, value_at
from stanchion.values.offers import Site


class Headcount:
    """One service's instances by one field. It overlays the given groups and never copies them."""

    __slots__ = ("_at_least", "_given", "_sizes", "field")

    def __init__(self, field: str, given: Groups) -> None:
        self.field = field
        self._given = given
        self._sizes: dict[str, int] = {}
        self._at_least: dict[int, int] = {}

    def size(self, value: str) -> int:
        return self._sizes[value] if value in self._sizes else self._given.sizes.get(value, 0)

    def groups(self, size: int = 1) -> int:
        """How many groups have at least that size."""
        return self._at_least[size] if size in self._at_least else self._given.at_least.get(size, 0)

    def occupied(self, values: Collection[str | None]) -> Iterable[str]:
        """Those of the values that some instance has, in no set order."""
        ours = {*self._sizes, *self._given.sizes} if self.groups() < len(values) else values
        return [
            value for value in ours if value is not None and value in values and self.size(value)
        ]

    def add(self, site: Site) -> None:
        value = value_at(site, self.field)
        if value is not None:
            size = self._sizes[value] = self.size(value) + 1
            self._at_least[size] = self.groups(size) + 1


class Census:
    """Keeps up only the headcounts that somebody has asked for."""

    __slots__ = ("_headcounts", "_placed", "peers")

    def __init__(self, peers: Peers) -> None:
        self.peers = peers
        self._placed: dict[str, list[Site]] = {}
        self._headcounts: dict[str, dict[str, Headcount]] = {}

    def knows(self, service: str) -> bool:
        return service in self._placed or (service, HOSTNAME) in self.peers.groups

    def headcount(self, service: str, field: str) -> Headcount:
        by_field = self._headcounts.setdefault(service, {})
        if field not in by_field:
            by_field[field] = Headcount(field, self.peers.groups.get((service, field), NO_GROUPS))
            for site in self._placed.get(service, ()):
                by_field[field].add(site)
        return by_field[field]

    def add(self, service: str, site: Site) -> None:
        self._placed.setdefault(service, []).append(site)
        if service in self._headcounts:
            for headcount in self._headcounts[service].values():
                headcount.add(site)
