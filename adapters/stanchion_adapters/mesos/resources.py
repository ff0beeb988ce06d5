"""Resources to and from Mesos JSON. What is decoded encodes to the same resource for Mesos."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from stanchion.values.ranges import Ranges, coalesce
from stanchion.values.resources import (
    Amount,
    DiskSource,
    DiskType,
    Persistence,
    Reservation,
    Resource,
    Resources,
    merge,
    milli,
)
from stanchion_adapters.mesos import wire

Json = dict[str, Any]


def present(**fields: object) -> Json:
    """A JSON object without its unset fields and empty lists, as Mesos writes one."""
    return {name: value for name, value in fields.items() if value is not None and value != []}


def decode_resources(resources: Iterable[wire.Resource]) -> Resources:
    """Leaves out what a `Resource` cannot express, and so could not hand back to Mesos."""
    decoded = tuple(filter(None, map(_decode_resource, resources)))
    return decoded if len({each.name for each in decoded}) == len(decoded) else merge(decoded)


def decode_ranges(ranges: wire.Ranges) -> Ranges:
    return coalesce((span.begin, span.end) for span in ranges.range)


# Agents and tasks are much alike, so most resources have been seen before.
@lru_cache(maxsize=4096)
def _decode_resource(resource: wire.Resource) -> Resource | None:
    amount = _decode_amount(resource)
    if not amount or resource.revocable or resource.shared or resource.provider_id:
        return None
    if any(each.type not in ("STATIC", "DYNAMIC") for each in resource.reservations):
        return None
    source = volume = None
    if disk := resource.disk:
        if disk.source:
            if disk.source.type not in (DiskType.PATH, DiskType.MOUNT):
                return None
            place = disk.source.path or disk.source.mount
            source = DiskSource(DiskType(disk.source.type), place.root if place else None)
        if disk.persistence:
            if not disk.volume or disk.volume.mode != "RW":
                return None
            path = disk.volume.container_path
            volume = Persistence(disk.persistence.id, path, disk.persistence.principal)
    return Resource(resource.name, amount, _decode_reservations(resource), source, volume)


def _decode_amount(resource: wire.Resource) -> Amount | None:
    if resource.scalar:
        return milli(resource.scalar.value)
    if resource.ranges:
        return decode_ranges(resource.ranges)
    return frozenset(resource.set.item) if resource.set else None


def _decode_reservations(resource: wire.Resource) -> tuple[Reservation, ...]:
    if resource.reservations:
        return tuple(_decode_reservation(each, each.role) for each in resource.reservations)
    if resource.role is None or resource.role == "*":
        return ()
    if resource.reservation:
        return (_decode_reservation(resource.reservation, resource.role),)
    return (Reservation(resource.role),)


def _decode_reservation(reservation: wire.Reservation, role: str) -> Reservation:
    labels = None
    if reservation.labels:
        pairs = ((label.key, label.value) for label in reservation.labels.labels)
        labels = tuple(sorted(pairs, key=lambda pair: (pair[0], pair[1] is not None, pair[1])))
    return Reservation(role, reservation.type == "DYNAMIC", reservation.principal, labels)


def encode_resource(resource: Resource) -> Json:
    """In the new reservation format, which a master takes from any framework."""
    encoded: Json = {"name": resource.name}
    match resource.amount:
        case int(thousandths):
            encoded.update(type="SCALAR", scalar={"value": thousandths / 1000})
        case tuple(ranges):
            spans = [{"begin": begin, "end": end} for begin, end in ranges]
            encoded.update(type="RANGES", ranges={"range": spans})
        case items:
            encoded.update(type="SET", set={"item": sorted(items)})
    if resource.reservations:
        encoded["reservations"] = list(map(_encode_reservation, resource.reservations))
    if resource.source or resource.volume:
        encoded["disk"] = _encode_disk(resource.source, resource.volume)
    return encoded


def encode_labels(labels: Iterable[tuple[str, str | None]]) -> Json:
    return {"labels": [present(key=key, value=value) for key, value in labels]}


def _encode_reservation(reservation: Reservation) -> Json:
    return present(
        type="DYNAMIC" if reservation.dynamic else "STATIC",
        role=reservation.role,
        principal=reservation.principal,
        labels=None if reservation.labels is None else encode_labels(reservation.labels),
    )


def _encode_disk(source: DiskSource | None, volume: Persistence | None) -> Json:
    disk: Json = {}
    if source:
        disk["source"] = {"type": source.type.value, source.type.lower(): present(root=source.root)}
    if volume:
        disk["persistence"] = present(id=volume.id, principal=volume.principal)
        disk["volume"] = {"container_path": volume.path, "mode": "RW"}
    return disk
