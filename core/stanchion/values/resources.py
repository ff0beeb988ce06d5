"""Resources as Mesos has them, and their algebra."""

from collections.abc import Hashable, Iterable
from enum import StrEnum

from msgspec.structs import replace

from stanchion.values import ranges
from stanchion.values.base import Value
from stanchion.values.ranges import Ranges

Amount = int | Ranges | frozenset[str]
"""A scalar in thousandths, ranges, or a set."""

Labels = tuple[tuple[str, str | None], ...]


def milli(amount: float) -> int:
    """Thousandths, rounded half away from zero as Mesos does and `round` does not."""
    whole, fraction = divmod(abs(amount) * 1000, 1)
    rounded = int(whole) + (fraction >= 0.5)
    return -rounded if amount < 0 else rounded


def units(thousandths: int) -> str:
    """A scalar as people write it: 1500 is "1.5"."""
    return f"{thousandths / 1000:.3f}".rstrip("0").rstrip(".")


class Reservation(Value):
    role: str
    dynamic: bool = False
    principal: str | None = None
    labels: Labels | None = None
    """Sorted. To Mesos, no labels and an empty list of labels are different reservations."""


class DiskType(StrEnum):
    ROOT = "ROOT"
    PATH = "PATH"
    MOUNT = "MOUNT"


class DiskSource(Value):
    """Where a disk other than the ROOT one lives."""

    type: DiskType
    root: str | None = None


class Persistence(Value):
    """What makes a piece of disk a persistent volume."""

    id: str
    path: str
    principal: str | None = None


class Resource(Value):
    name: str
    amount: Amount
    reservations: tuple[Reservation, ...] = ()
    """Each refines the one before; the last is the owner."""
    source: DiskSource | None = None
    volume: Persistence | None = None

    @property
    def kind(self) -> Hashable:
        """Equal for two resources exactly when Mesos takes them for the same kind."""
        volume_id = self.volume and self.volume.id
        return self.name, type(self.amount), self.reservations, self.source, volume_id

    @property
    def role(self) -> str:
        return self.reservations[-1].role if self.reservations else "*"

    @property
    def disk_type(self) -> DiskType:
        return self.source.type if self.source else DiskType.ROOT

    @property
    def divisible(self) -> bool:
        return self.volume is None and self.disk_type is not DiskType.MOUNT

    @property
    def up_for_grabs(self) -> bool:
        """Whether any task of the role may use it. Labels and volumes mark somebody's property."""
        return self.volume is None and not any(each.labels for each in self.reservations)


Resources = tuple[Resource, ...]
"""At most one entry of each divisible kind, and none that is empty."""


def merge(resources: Iterable[Resource]) -> Resources:
    """The sum, with kinds in the order in which they first appear."""
    merged: dict[Hashable, Resource] = {}
    for position, resource in enumerate(resources):
        if resource.amount:
            key = resource.kind if resource.divisible else position
            held = merged.get(key)
            merged[key] = replace(held, amount=_plus(held, resource)) if held else resource
    return tuple(merged.values())


def subtract(resources: Resources, taken: Iterable[Resource]) -> Resources | None:
    """What is left, or None unless all of `taken` is there."""
    left = list(resources)
    for part in taken:
        if not part.amount:
            continue
        kind = part.kind
        for position, held in enumerate(left):
            if held.name == part.name and held.kind == kind:
                rest = _minus(held.amount, part.amount)
                if rest is not None and (held.divisible or not rest):
                    left[position : position + 1] = [replace(held, amount=rest)] if rest else []
                    break
        else:
            return None
    return tuple(left)


def contains(resources: Resources, wanted: Iterable[Resource]) -> bool:
    return subtract(resources, wanted) is not None


def total(resources: Iterable[Resource], name: str) -> int:
    """The sum of one scalar over all of its kinds."""
    return sum(r.amount for r in resources if r.name == name and isinstance(r.amount, int))


def _plus(first: Resource, second: Resource) -> Amount:
    match first.amount, second.amount:
        case int(a), int(b):
            return a + b
        case tuple(a), tuple(b):
            return ranges.coalesce(a + b)
        case frozenset(a), frozenset(b):
            return a | b
    raise TypeError(f"{first} and {second} are of different kinds")


def _minus(held: Amount, part: Amount) -> Amount | None:
    match held, part:
        case int(a), int(b) if a >= b:
            return a - b
        case tuple(a), tuple(b) if not ranges.without(b, a):
            return ranges.without(a, b)
        case frozenset(a), frozenset(b) if a >= b:
            return a - b
    return None
