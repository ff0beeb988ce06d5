"""A request as a few figures that an agent must reach, so that agents can be indexed by them.

A gauge's reading never rises as tasks are taken.
"""

from stanchion.offers.slices import Request, Stock
from stanchion.values.base import Value
from stanchion.values.resources import DiskType


class Scalar(Value):
    name: str
    roles: tuple[str, ...]

    def read(self, stock: Stock) -> int:
        return stock.scalar(self.name, self.roles)


class FixedPort(Value):
    number: int
    roles: tuple[str, ...]

    def read(self, stock: Stock) -> int:
        return stock.has_port(self.number, self.roles)


class OtherPorts(Value):
    fixed: tuple[int, ...]
    roles: tuple[str, ...]

    def read(self, stock: Stock) -> int:
        return stock.ports_besides(self.fixed, self.roles)


class LargestDisk(Value):
    type: DiskType
    roles: tuple[str, ...]

    def read(self, stock: Stock) -> int:
        disks = stock.usable("disk", self.roles)
        return max((lot.left for lot in disks if lot.resource.disk_type is self.type), default=0)


Gauge = Scalar | FixedPort | OtherPorts | LargestDisk
Minimums = list[tuple[Gauge, int]]


def minimums_of(request: Request) -> Minimums:
    """An agent that misses any of them does not cover the request."""
    needs, roles = request.needs, request.needs.roles
    minimums: Minimums = [(Scalar(name, roles), amount) for name, amount in needs.scalars]
    if request.dynamic:
        minimums.append((OtherPorts(request.fixed, roles), request.dynamic))
    if not request.plain:
        minimums += [(FixedPort(number, roles), 1) for number in request.fixed]
        minimums += [(LargestDisk(volume.type, roles), volume.size) for volume in needs.volumes]
        if on_root := sum(volume.size for volume in needs.volumes if volume.type is DiskType.ROOT):
            minimums.append((Scalar("disk", roles), on_root + dict(needs.scalars).get("disk", 0)))
    return minimums


def minimums_tell_all(request: Request) -> bool:
    """Whether agents that miss the same minimums are sure to have the same kinds of shortfall."""
    volumes = request.needs.volumes
    alone = len({volume.type for volume in volumes}) == len(volumes)
    return alone and all(volume.max_size is None for volume in volumes)
