"""Giving volumes and reservations back. Only an operator's order destroys data."""

from collections.abc import Callable, Iterable, Mapping

from msgspec.structs import replace

from stanchion.values.base import Value
from stanchion.values.calls import Destroy, Operation, Unreserve
from stanchion.values.offers import Site
from stanchion.values.resources import Resource, Resources, merge
from stanchion.volumes.claims import claim_behind


class Order(Value):
    """Destroy these volumes of a claim, if any, and release what else the claim reserved."""

    claim: str
    site: Site
    volumes: tuple[str, ...] = ()


def ours_by_claim(resources: Iterable[Resource], owner: str) -> dict[str, Resources]:
    ours: dict[str, Resources] = {}
    for resource in resources:
        if resource.reservations and (claim := claim_behind(resource, owner)):
            ours[claim] = (*ours.get(claim, ()), resource)
    return ours


def release(
    resources: Iterable[Resource],
    owner: str,
    orders: Mapping[str, Order],
    is_needed: Callable[[str], bool],
) -> tuple[Operation, ...]:
    """The operations that give back what is ours in an offer and serves nobody.

    `orders` go by claim ID, and `is_needed` says whether an instance will launch on a claim.
    """
    destroyed: list[Resource] = []
    freed: list[Resource] = []
    for claim, ours in ours_by_claim(resources, owner).items():
        ordered = orders[claim].volumes if claim in orders else ()
        volumes = [r for r in ours if r.volume]
        doomed = [r for r in volumes if r.volume and r.volume.id in ordered]
        destroyed += doomed
        disks = (replace(volume, volume=None) for volume in doomed)
        freed += [disk for disk in disks if claim_behind(disk, owner)]
        # A volume keeps its cpus and mem, without which Mesos might never offer it again.
        if len(doomed) == len(volumes) and not is_needed(claim):
            freed += [r for r in ours if not r.volume]
    steps = (Destroy, tuple(destroyed)), (Unreserve, merge(freed))
    return tuple(operation(resources) for operation, resources in steps if resources)


def is_fulfilled(order: Order, left: Resources) -> bool:
    """Judge by all that the order's agent still has of the claim, in use or not."""
    volumes = {resource.volume.id for resource in left if resource.volume}
    return volumes.isdisjoint(order.volumes) if volumes else not left
