"""Where the instances of each service are, as constraints need to know it."""

from collections.abc import Iterable, Mapping
from typing import TypeVar

from immutables import Map

from stanchion.values.base import Value
from stanchion.values.needs import Operator
from stanchion.values.offers import Site
from stanchion.values.services import Service

K = TypeVar("K")

HOSTNAME = "@hostname"


def field_of(name: str) -> str:
    """A constraint's field, with the host name's two spellings made one."""
    return HOSTNAME if name == "hostname" else name


def value_at(site: Site, field: str) -> str | None:
    if field == HOSTNAME:
        return site.hostname
    if field == "@region":
        return site.region
    if field == "@zone":
        return site.zone
    for name, text in site.attributes:
        if name == field:
            return text
    return None


class Groups(Value):
    """One service's instances, grouped by one field."""

    sizes: Map[str, int] = Map()
    at_least: Map[int, int] = Map()
    """How many groups have each size or more, which tells the smallest without a search."""


NO_GROUPS = Groups()


class Peers(Value):
    """The sites of all instances that run, are being launched or hold a reservation."""

    groups: Map[tuple[str, str], Groups] = Map()
    """By service and field."""
    hosts: Map[str, int] = Map()
    """How many instances each host has, of all services together."""
    shunned: Map[str, frozenset[tuple[str, str]]] = Map()
    """For each service, the services that keep AWAY_FROM it, and on which field."""

    @classmethod
    def of(cls, sites: Mapping[str, Iterable[Site]]) -> "Peers":
        """From the name of each service to a site for each of its instances."""
        peers = cls()
        for service, its_sites in sites.items():
            for site in its_sites:
                peers = peers.add(service, site)
        return peers

    def add(self, service: str, site: Site) -> "Peers":
        groups = self.groups
        for field, value in _fields(site):
            old = groups.get((service, field), NO_GROUPS)
            sizes = _one_more(old.sizes, value)
            new = Groups(sizes, _one_more(old.at_least, sizes[value]))
            groups = groups.set((service, field), new)
        return Peers(groups, _one_more(self.hosts, site.hostname), self.shunned)

    def remove(self, service: str, site: Site) -> "Peers":
        """Undoes an `add` of the same site. Raises KeyError if there was none."""
        groups = self.groups
        for field, value in _fields(site):
            key = service, field
            old = groups[key]
            new = Groups(_one_less(old.sizes, value), _one_less(old.at_least, old.sizes[value]))
            groups = groups.set(key, new) if new.sizes else groups.delete(key)
        return Peers(groups, _one_less(self.hosts, site.hostname), self.shunned)

    def heed(self, service: Service) -> "Peers":
        """Makes the service's AWAY_FROM constraints bind the services that they name, too."""
        shunned = self.shunned
        for other, entry in _shunned_by(service):
            shunned = shunned.set(other, shunned.get(other, frozenset()) | {entry})
        return Peers(self.groups, self.hosts, shunned)

    def unheed(self, service: Service) -> "Peers":
        """Undoes `heed`, for a definition that is replaced or removed."""
        shunned = self.shunned
        for other, entry in _shunned_by(service):
            if other in shunned:
                rest = shunned[other] - {entry}
                shunned = shunned.set(other, rest) if rest else shunned.delete(other)
        return Peers(self.groups, self.hosts, shunned)


NO_PEERS = Peers()


def _fields(site: Site) -> list[tuple[str, str]]:
    fields: dict[str, str | None] = dict(reversed(site.attributes))
    fields |= {HOSTNAME: site.hostname, "@region": site.region, "@zone": site.zone}
    return [(field, value) for field, value in fields.items() if value is not None]


def _one_more(counts: Map[K, int], key: K) -> Map[K, int]:
    return counts.set(key, counts.get(key, 0) + 1)


def _one_less(counts: Map[K, int], key: K) -> Map[K, int]:
    count = counts[key] - 1
    return counts.set(key, count) if count else counts.delete(key)


def _shunned_by(service: Service) -> list[tuple[str, tuple[str, str]]]:
    return [
        (constraint.value, (service.name, field_of(constraint.field)))
        for constraint in service.constraints
        if constraint.operator is Operator.AWAY_FROM and constraint.value
    ]
