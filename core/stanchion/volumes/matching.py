"""Giving an instance its volumes: make them, find them again, or say what it waits for."""

from collections.abc import Mapping

from msgspec.structs import replace
from returns.result import Failure, Result

from stanchion.offers.reasons import Reason
from stanchion.offers.slices import Slices, take_slices
from stanchion.values.base import Value
from stanchion.values.calls import Create, Framework, Grow, Operation, Reserve, Unreserve
from stanchion.values.needs import Needs, Volume
from stanchion.values.offers import Pool
from stanchion.values.resources import (
    DiskType,
    Persistence,
    Reservation,
    Resource,
    Resources,
    merge,
    subtract,
    total,
)
from stanchion.volumes.claims import Claim, ClaimedVolume, persistence_id, reservation_for


class VolumeElsewhere(Value):
    volume: str
    home: str

    def __str__(self) -> str:
        return f"volume {self.volume} lives on {self.home}"


class VolumeNotOffered(Value):
    volume: str
    home: str

    def __str__(self) -> str:
        return f"volume {self.volume} holds data and is not in the offer from {self.home}"


Wait = VolumeElsewhere | VolumeNotOffered | Reason


class Match(Value):
    claim: Claim
    """To be stored before the operations are sent."""
    operations: tuple[Operation, ...]
    """To be sent before the launch, in the same ACCEPT."""
    resources: Resources
    """The task's. None yet if a volume must grow first: it is launched on a later offer."""
    used: Resources
    """What this takes out of the pool."""


def match_volumes(
    claim: Claim, needs: Needs, pool: Pool, framework: Framework
) -> Result[Match, tuple[Wait, ...]]:
    """Match an instance that has no live task. A first claim is `Claim(id, pool.site)`."""
    reservation = reservation_for(framework, claim.id)
    offered = {r.volume.id: r for r in pool.resources if r.volume}
    found = {v.path: offered[v.id] for v in claim.volumes if v.id in offered}
    own = tuple(r for r in pool.resources if r.reservations == (reservation,) and not r.volume)
    if claim.volumes and not (found or own or pool.site.agent == claim.site.agent):
        return Failure(tuple(VolumeElsewhere(v.id, claim.site.hostname) for v in claim.volumes))
    if absent := [v for v in claim.volumes if v.proven and v.path not in found]:
        return Failure(tuple(VolumeNotOffered(v.id, pool.site.hostname) for v in absent))

    claim = replace(claim, site=pool.site)
    usable = own + tuple(
        r for r in pool.resources if r.up_for_grabs and (not needs.roles or r.role in needs.roles)
    )
    for volume in needs.volumes:
        held = found.get(volume.path)
        if held and volume.type is not DiskType.MOUNT and _size(held) < volume.size:
            return _grow(claim, held, volume, usable, reservation)

    rest = replace(needs, volumes=tuple(v for v in needs.volumes if v.path not in found), roles=())
    return (
        take_slices(_on_ports(rest, claim.ports), usable)
        .lash(lambda _: take_slices(rest, usable))
        .map(lambda slices: reserve_and_create(claim, rest, slices, framework, found, own))
    )


def reserve_and_create(
    claim: Claim,
    needs: Needs,
    slices: Slices,
    framework: Framework,
    found: Mapping[str, Resource] | None = None,
    own: Resources = (),
) -> Match:
    """Make `needs.volumes` from the slices, beside the volumes `found`, by path, in the offer.

    `own` is what the claim has reserved already; whatever of it is not sliced is given back.
    """
    reservation = reservation_for(framework, claim.id)
    claimed = {volume.path: volume for volume in claim.volumes}
    disks = dict(found or {})
    created = []
    for volume, disk in zip(needs.volumes, slices.disks, strict=True):
        new_id = persistence_id(framework, claim.id, len(claimed))
        held = claimed.setdefault(volume.path, ClaimedVolume(new_id, volume.path, volume.size))
        persistence = Persistence(held.id, held.path, framework.principal)
        disks[volume.path] = replace(_reserved(disk, reservation), volume=persistence)
        created.append(disks[volume.path])
    for path, disk in disks.items():
        claimed[path] = replace(claimed[path], size=_size(disk), type=disk.disk_type)

    taken = slices.resources + slices.disks
    surplus = subtract(own, (r for r in taken if r.reservations == (reservation,))) or ()
    fresh = merge(_reserved(r, reservation) for r in taken if not r.reservations)
    steps = (Unreserve, surplus), (Reserve, fresh), (Create, tuple(created))
    return Match(
        replace(claim, volumes=tuple(claimed.values()), ports=slices.ports),
        tuple(operation(resources) for operation, resources in steps if resources),
        merge(_reserved(r, reservation) for r in slices.resources) + tuple(disks.values()),
        taken + surplus + tuple((found or {}).values()),
    )


def _grow(
    claim: Claim, held: Resource, volume: Volume, usable: Resources, reservation: Reservation
) -> Result[Match, tuple[Wait, ...]]:
    def grow_by(slices: Slices) -> Match:
        (disk,) = slices.disks
        addition = _reserved(disk, reservation)
        reserve = () if disk.reservations else (Reserve((addition,)),)
        return Match(claim, (*reserve, Grow(held, addition)), (), (held, disk))

    alike = tuple(
        r
        for r in usable
        if (_reserved(r, reservation).reservations, r.source) == (held.reservations, held.source)
    )
    extra = Needs(volumes=(replace(volume, size=volume.size - _size(held)),))
    return take_slices(extra, alike).map(grow_by)


def _on_ports(needs: Needs, numbers: tuple[int, ...]) -> Needs:
    """Peers were told an instance's ports, so it asks for the same ones again."""
    ports = [replace(p, number=p.number or n) for p, n in zip(needs.ports, numbers, strict=False)]
    distinct = len({port.number for port in ports}) == len(needs.ports)
    return replace(needs, ports=tuple(ports)) if distinct else needs


def _reserved(resource: Resource, reservation: Reservation) -> Resource:
    """What is reserved for the role already cannot be reserved again, and is used as it is."""
    return resource if resource.reservations else replace(resource, reservations=(reservation,))


def _size(disk: Resource) -> int:
    return total((disk,), "disk")
