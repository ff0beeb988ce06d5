"""Agents and what they offer."""

from collections.abc import Iterable

from stanchion.values.base import Value
from stanchion.values.ranges import Ranges
from stanchion.values.resources import Resources, merge


def attribute_text(value: str | float | Ranges | frozenset[str]) -> str:
    """An attribute as constraints see it, which is how Marathon spells it: 1010.0 is "1010"."""
    match value:
        case str():
            return value
        case tuple():
            return "[" + ",".join(f"{begin}-{end}" for begin, end in sorted(value)) + "]"
        case frozenset():
            return "{" + ",".join(sorted(value)) + "}"
        case _:
            return f"{value:.3f}".rstrip("0").rstrip(".")


class Site(Value):
    """An agent, with everything about it that placement can ask."""

    agent: str
    hostname: str
    attributes: tuple[tuple[str, str], ...] = ()
    """Names with their `attribute_text`. Of a repeated name, the first counts."""
    region: str | None = None
    zone: str | None = None
    has_gpus: bool = False
    remote: bool = False
    """In another region than the master."""


class Window(Value):
    """Planned maintenance, in seconds since the epoch."""

    start: float
    end: float | None = None

    def looms(self, now: float) -> bool:
        return self.start - MAINTENANCE_LEAD_S <= now and (self.end is None or now < self.end)


MAINTENANCE_LEAD_S = 3600.0


class Offer(Value):
    id: str
    site: Site
    resources: Resources
    role: str = "*"
    """Mesos names it only to a MULTI_ROLE framework. Any other has just the one."""
    maintenance: Window | None = None


class Pool(Value):
    """The offers of one agent to one role, which a single ACCEPT may use together."""

    offer_ids: tuple[str, ...]
    site: Site
    resources: Resources
    role: str = "*"
    maintenance: Window | None = None


def pool_offers(offers: Iterable[Offer]) -> tuple[Pool, ...]:
    groups: dict[tuple[str, str], list[Offer]] = {}
    for offer in offers:
        groups.setdefault((offer.site.agent, offer.role), []).append(offer)
    return tuple(map(_pool, groups.values()))


def _pool(offers: list[Offer]) -> Pool:
    last = offers[-1]
    if len(offers) == 1:
        return Pool((last.id,), last.site, last.resources, last.role, last.maintenance)
    site = max((offer.site for offer in offers), key=lambda site: site.has_gpus)
    resources = merge(resource for offer in offers for resource in offer.resources)
    return Pool(tuple(offer.id for offer in offers), site, resources, last.role, last.maintenance)
