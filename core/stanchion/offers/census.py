"""The peers of a plan in the making: those it was given, and those it has placed so far."""

from stanchion.offers.peers import NO_GROUPS, Groups, Peers, value_at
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
        return self._sizes.get(value) or self._given.sizes.get(value, 0)

    def groups(self, at_least: int = 1) -> int:
        return self._at_least.get(at_least) or self._given.at_least.get(at_least, 0)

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
