"""Resources to and from JSON, in both reservation formats."""

from enum import Enum, auto
from typing import Any

from stanchion.values.ranges import coalesce, size
from stanchion.values.resources import (
    Amount,
    DiskSource,
    DiskType,
    Labels,
    Persistence,
    Reservation,
    Resource,
    milli,
)
from stanchion_contracts.master.amounts import remembered
from stanchion_contracts.master.wire import schema

Json = dict[str, Any]


class Invalid(Exception):
    """JSON that makes a protobuf, but one that the master refuses."""


class Format(Enum):
    OLD = auto()
    REFINED = auto()
    BOTH = auto()
    """As the operator API shows an agent's totals."""


@remembered
def read_resource(wire: schema.Resource, offered_to: str | None) -> Resource:
    allocated_to = wire.allocation_info and wire.allocation_info.role
    if offered_to and allocated_to not in (None, offered_to):
        raise Invalid(f"The offers hold nothing that is allocated to role '{allocated_to}'")
    if wire.revocable or wire.shared or wire.provider_id:
        raise Invalid("The offers hold no revocable, shared or provider resources")
    disk = wire.disk or schema.Disk()
    return Resource(wire.name, _amount(wire), _reservations(wire), _source(disk), _volume(disk))


def _amount(wire: schema.Resource) -> Amount:
    match wire.type, wire.scalar, wire.ranges, wire.set:
        case "SCALAR", schema.Scalar(value), None, None:
            if value and not milli(value):
                raise Invalid("Invalid scalar resource: value <= 0")
            return milli(value)
        case "RANGES", None, schema.Ranges(given), None:
            spans = tuple((each.begin, each.end) for each in given)
            sound = all(begin <= end for begin, end in spans)
            # Faulty ranges are left as they are, for the model to refuse.
            return coalesce(spans) if sound and size(coalesce(spans)) == size(spans) else spans
        case "SET", None, None, schema.Set(items):
            if len(set(items)) < len(items):
                raise Invalid("Invalid set resource: duplicated elements")
            return frozenset(items)
    raise Invalid(f"Invalid {wire.type.lower()} resource")


def _reservations(wire: schema.Resource) -> tuple[Reservation, ...]:
    old: tuple[Reservation, ...] = ()
    if wire.reservation:
        if wire.reservation.type or wire.reservation.role:
            raise Invalid("'Resource.reservation' must not have 'type' or 'role' set")
        old = (_reservation(wire.role or "*", True, wire.reservation),)
    elif wire.role not in (None, "*"):
        old = (Reservation(wire.role or ""),)
    if not wire.reservations:
        return old
    new = []
    for each in wire.reservations:
        if each.type not in ("STATIC", "DYNAMIC") or each.role is None:
            raise Invalid("Invalid reservation: 'type' and 'role' must be set")
        new.append(_reservation(each.role, each.type == "DYNAMIC", each))
    mixed = wire.role is not None or wire.reservation is not None
    role_differs = wire.role not in (None, new[0].role)
    details_differ = (
        wire.reservation and _reservation(new[0].role, True, wire.reservation) != new[0]
    )
    if mixed and (len(new) > 1 or role_differs or details_differ):
        raise Invalid("Invalid resource format: the two reservation formats disagree")
    return tuple(new)


def _reservation(role: str, dynamic: bool, wire: schema.Reservation) -> Reservation:
    labels: Labels | None = None
    if wire.labels:
        pairs = ((each.key, each.value) for each in wire.labels.labels)
        labels = tuple(sorted(pairs, key=lambda pair: (pair[0], pair[1] or "")))
    return Reservation(role, dynamic, wire.principal, labels)


def _source(disk: schema.Disk) -> DiskSource | None:
    if disk.source is None:
        return None
    if disk.source.type not in ("PATH", "MOUNT"):
        raise Invalid(f"The offers hold no {disk.source.type} disk")
    place = disk.source.path if disk.source.type == "PATH" else disk.source.mount
    return DiskSource(DiskType(disk.source.type), place.root if place else None)


def _volume(disk: schema.Disk) -> Persistence | None:
    if disk.persistence is None:
        if disk.volume:
            raise Invalid("Non-persistent volume not supported")
        return None
    if disk.volume is None:
        raise Invalid("Expecting 'volume' to be set for persistent volume")
    if disk.volume.host_path is not None:
        raise Invalid("Expecting 'host_path' to be unset for persistent volume")
    if disk.volume.mode == "RO":
        raise Invalid("Read-only persistent volume not supported")
    return Persistence(disk.persistence.id, disk.volume.container_path, disk.persistence.principal)


@remembered
def write_resource(resource: Resource, form: Format, allocated_to: str | None = None) -> Json:
    """The result is shared between callers, so leave it as it is."""
    stack = resource.reservations
    wire = {"name": resource.name, **write_amount(resource.amount)}
    if allocated_to:
        wire["allocation_info"] = {"role": allocated_to}
    if form is not Format.REFINED and len(stack) < 2:
        wire["role"] = resource.role
        if stack and stack[0].dynamic:
            wire["reservation"] = _details(stack[0])
    if form is not Format.OLD and stack:
        wire["reservations"] = [
            {"type": "DYNAMIC" if each.dynamic else "STATIC", "role": each.role, **_details(each)}
            for each in stack
        ]
    disk: Json = {}
    if volume := resource.volume:
        disk["persistence"] = present(id=volume.id, principal=volume.principal)
        disk["volume"] = {"mode": "RW", "container_path": volume.path}
    if source := resource.source:
        disk["source"] = {"type": source.type.value, source.type.lower(): present(root=source.root)}
    return wire | present(disk=disk or None)


def write_amount(amount: Amount) -> Json:
    match amount:
        case int():
            return {"type": "SCALAR", "scalar": {"value": amount / 1000}}
        case tuple():
            spans = [{"begin": begin, "end": end} for begin, end in amount]
            return {"type": "RANGES", "ranges": {"range": spans}}
        case _:
            return {"type": "SET", "set": {"item": sorted(amount)}}


def write_labels(labels: Labels) -> Json:
    return present(labels=[present(key=key, value=value) for key, value in labels])


def present(**fields: object) -> Json:
    """A message as Mesos writes it, without unset fields and empty lists."""
    return {name: value for name, value in fields.items() if value is not None and value != []}


def _details(reservation: Reservation) -> Json:
    labels = None if reservation.labels is None else write_labels(reservation.labels)
    return present(principal=reservation.principal, labels=labels)
