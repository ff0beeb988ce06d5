"""Cutting the exact resources of a task out of what an agent offers."""

from collections.abc import Iterable
from operator import attrgetter

from returns.result import Failure, Result, Success

from stanchion.offers.disks import find_disks, taken_by
from stanchion.offers.lots import Lot, lots_of
from stanchion.offers.reasons import NoDisk, PortNotOffered, Reason, Shortage, TooFewPorts
from stanchion.values.base import Value
from stanchion.values.needs import Needs
from stanchion.values.resources import DiskType, Resource, Resources, merge

PORTS = "ports"


class Slices(Value):
    """What one task takes. Each slice keeps the reservation of what it was cut from."""

    resources: Resources
    """Everything but the volumes' disks."""
    ports: tuple[int, ...] = ()
    """In the order of `Needs.ports`."""
    disks: tuple[Resource, ...] = ()
    """A plain disk for each of `Needs.volumes`."""


def take_slices(needs: Needs, resources: Iterable[Resource]) -> Result[Slices, tuple[Reason, ...]]:
    """Treats all of `resources` as usable, except persistent volumes."""
    request, stock = Request(needs), Stock(resources)
    reasons = stock.shortfalls(request)
    return Failure(tuple(reasons)) if reasons else Success(stock.take(request))


class Request:
    """Needs, with what is the same on every agent worked out once."""

    __slots__ = ("dynamic", "fixed", "needs", "plain", "unreserved")

    def __init__(self, needs: Needs) -> None:
        self.needs = needs
        numbers = [port.number for port in needs.ports]
        self.dynamic = numbers.count(0)
        self.fixed = tuple(dict.fromkeys(filter(None, numbers))) if any(numbers) else ()
        self.plain = not (self.fixed or needs.volumes or needs.roles)
        """Whether `Stock.free` alone says if it fits."""
        self.unreserved = tuple([Resource(name, amount) for name, amount in needs.scalars])


class Stock:
    """A working copy of some resources, which shrinks as tasks are taken from it."""

    __slots__ = ("_lots", "_spans", "free", "tasks")

    def __init__(self, resources: Iterable[Resource]) -> None:
        free = {PORTS: 0}
        spans = []
        special = []
        for resource in resources:
            name, amount = resource.name, resource.amount
            if name == PORTS:
                for begin, end in amount if isinstance(amount, tuple) else ():
                    spans.append(Lot(resource, end - begin + 1, begin))
                    free[PORTS] += end - begin + 1
            elif isinstance(amount, int) and resource.volume is None:
                if resource.source is None:
                    free[name] = free.get(name, 0) + amount
                if resource.source or resource.reservations:
                    special.append(resource)
        if len(spans) > 1:
            spans.sort(key=attrgetter("rank", "first"))
        self.free = free
        """The total of each scalar, of ROOT disk only, and the number of ports."""
        self.tasks = 0
        """How many have been taken."""
        self._spans = spans
        self._lots = lots_of(special) if special else []
        """Reserved scalars, and PATH and MOUNT disks. The rest of `free` is unreserved."""

    def scalar(self, name: str, roles: tuple[str, ...]) -> int:
        if not roles:
            return self.free.get(name, 0)
        return sum([lot.left for lot in self.usable(name, roles) if not lot.resource.source])

    def has_port(self, number: int, roles: tuple[str, ...]) -> bool:
        return any(span.holds(number) and span.serves(roles) for span in self._spans)

    def ports_besides(self, numbers: tuple[int, ...], roles: tuple[str, ...]) -> int:
        if not numbers and not roles:
            return self.free[PORTS]
        ports = sum(span.left for span in self._spans if span.serves(roles))
        return ports - sum(self.has_port(number, roles) for number in numbers)

    def covers(self, request: Request) -> bool:
        free = self.free
        for name, amount in request.needs.scalars:
            if free.get(name, 0) < amount:
                return False
        return free[PORTS] >= request.dynamic and (request.plain or not self.shortfalls(request))

    def shortfalls(self, request: Request) -> list[Reason]:
        needs, roles = request.needs, request.needs.roles
        reasons: list[Reason] = []
        disks = self._find_disks(needs) if needs.volumes else []
        for name, amount in needs.scalars:
            offered = self.scalar(name, roles)
            if disks and name == "disk":
                for volume, disk in zip(needs.volumes, disks, strict=True):
                    if volume.type is DiskType.ROOT and isinstance(disk, Lot):
                        offered -= volume.size
            if offered < amount:
                reasons.append(Shortage(name, amount, offered))
        reasons += [
            PortNotOffered(port) for port in request.fixed if not self.has_port(port, roles)
        ]
        if (offered := self.ports_besides(request.fixed, roles)) < request.dynamic:
            reasons.append(TooFewPorts(request.dynamic, offered))
        return reasons + [disk for disk in disks if isinstance(disk, NoDisk)]

    def take(self, request: Request) -> Slices:
        """Only for a request that the stock covers."""
        needs = request.needs
        self.tasks += 1
        disks = self._take_disks(needs) if needs.volumes else ()
        resources = self._cut_scalars(needs) if self._lots else request.unreserved
        free = self.free
        for name, amount in needs.scalars:
            free[name] -= amount
        if not needs.ports:
            return Slices(resources, (), disks)
        span, count = self._spans[0], request.dynamic
        free[PORTS] -= count + len(request.fixed)
        if request.plain and span.left > count:  # Nearly always, and several times faster.
            ports = tuple(range(span.first, span.first + count))
            return Slices((*resources, span.cut_ports(count)), ports)
        ports, pieces = self._cut_ports(request)
        return Slices(resources + pieces, ports, disks)

    def usable(self, name: str, roles: tuple[str, ...]) -> list[Lot]:
        """The lots of one scalar in the order of use, the unreserved one made up on the spot."""
        lots = [lot for lot in self._lots if lot.resource.name == name and lot.left]
        rest = self.free.get(name, 0) - sum(lot.left for lot in lots if not lot.resource.source)
        if rest:
            lots.append(Lot(Resource(name, rest), rest))
        return [lot for lot in lots if lot.serves(roles)] if roles else lots

    def _find_disks(self, needs: Needs) -> list[Lot | NoDisk]:
        return find_disks(needs.volumes, self.usable("disk", needs.roles))

    def _take_disks(self, needs: Needs) -> tuple[Resource, ...]:
        lots = [lot for lot in self._find_disks(needs) if isinstance(lot, Lot)]
        disks = []
        for volume, lot in zip(needs.volumes, lots, strict=True):
            disks.append(lot.cut(taken_by(volume, lot.left)))
            if volume.type is DiskType.ROOT:
                self.free["disk"] -= volume.size
        return tuple(disks)

    def _cut_scalars(self, needs: Needs) -> Resources:
        slices = []
        for name, wanted in needs.scalars:
            for lot in self.usable(name, needs.roles):
                if wanted and not lot.resource.source:
                    amount = min(wanted, lot.left)
                    slices.append(lot.cut(amount))
                    wanted -= amount
        return tuple(slices)

    def _cut_ports(self, request: Request) -> tuple[tuple[int, ...], Resources]:
        pieces = []
        for port in request.fixed:
            position, span = next((n, s) for n, s in enumerate(self._spans) if s.holds(port))
            self._spans.insert(position, Lot(span.resource, port - span.first, span.first))
            span.cut_ports(port - span.first)
            pieces.append(span.cut_ports(1))
        dynamic: list[int] = []
        for span in self._spans:
            count = min(span.left, request.dynamic - len(dynamic))
            if count and span.serves(request.needs.roles):
                dynamic += range(span.first, span.first + count)
                pieces.append(span.cut_ports(count))
        self._spans = [span for span in self._spans if span.left]
        unused = iter(dynamic)
        return tuple(port.number or next(unused) for port in request.needs.ports), merge(pieces)
