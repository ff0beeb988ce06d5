"""Sums of resources in one order, so that equal holdings make equal states."""

from collections.abc import Hashable, Iterable
from functools import lru_cache

from msgspec.structs import replace

from stanchion.values.resources import Reservation, Resource, Resources, merge, subtract, units

# A search meets the same few sums over and over.
remembered = lru_cache(maxsize=4096)


@remembered
def _rank(kind: Hashable) -> str:
    return repr(kind)


@remembered
def plus(first: Resources, second: Resources = ()) -> Resources:
    return tuple(sorted(merge(first + second), key=lambda each: _rank(each.kind)))


@remembered
def minus(held: Resources, taken: Resources) -> Resources | None:
    return subtract(held, taken)


def without(held: Resources, taken: Resources) -> Resources:
    """Subtract what the books say is there."""
    left = minus(held, taken)
    if left is None:
        raise AssertionError(f"{describe(held)} does not contain {describe(taken)}")
    return left


def unconverted(resources: Resources) -> Resources:
    """As the agent was configured: without dynamic reservations and volumes."""
    return plus(
        tuple(
            replace(r, volume=None, reservations=tuple(x for x in r.reservations if not x.dynamic))
            for r in resources
        )
    )


def describe(resources: Iterable[Resource], role: str | None = None) -> str:
    """As Mesos writes resources into its messages."""
    return "; ".join(_describe(each, role) for each in resources) or "{}"


def _describe(resource: Resource, role: str | None) -> str:
    text = resource.name + (f"(allocated: {role})" if role else "")
    if resource.reservations:
        text += f"(reservations: [{','.join(map(_reservation, resource.reservations))}])"
    disk = []
    if source := resource.source:
        disk.append(f"{source.type}:{source.root}")
    if volume := resource.volume:
        disk.append(f"{volume.id}:{volume.path}")
    if disk:
        text += f"[{','.join(disk)}]"
    match resource.amount:
        case int(scalar):
            return f"{text}:{units(scalar)}"
        case tuple(spans):
            return f"{text}:[{', '.join(f'{begin}-{end}' for begin, end in spans)}]"
        case items:
            return f"{text}:{{{', '.join(sorted(items))}}}"


def _reservation(reservation: Reservation) -> str:
    parts = ["DYNAMIC" if reservation.dynamic else "STATIC", reservation.role]
    if reservation.principal is not None:
        parts.append(reservation.principal)
    if reservation.labels is not None:
        pairs = (key if value is None else f"{key}: {value}" for key, value in reservation.labels)
        parts.append("{" + ", ".join(pairs) + "}")
    return f"({','.join(parts)})"
