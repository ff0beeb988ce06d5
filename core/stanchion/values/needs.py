"""What a task asks of an agent."""

from collections.abc import Iterable, Mapping
from enum import StrEnum
from typing import Self

from stanchion.values.base import Value
from stanchion.values.resources import DiskType, milli


class Port(Value):
    name: str | None = None
    number: int = 0
    """The port on the host; 0 takes any."""
    container_port: int | None = None
    """On a bridge network, the port inside that it maps to; 0 repeats the host's."""
    protocol: str = "tcp"
    alias: int | None = None
    """Names the port's `PORT_<alias>` variable, as a Marathon service port does."""
    labels: tuple[tuple[str, str], ...] = ()


class Volume(Value):
    path: str
    """A folder name in the task's sandbox."""
    size: int
    """In thousandths of a MB. A MOUNT disk is taken whole, so there it is the least."""
    type: DiskType = DiskType.ROOT
    max_size: int | None = None
    """The largest MOUNT disk worth taking."""


class Needs(Value):
    scalars: tuple[tuple[str, int], ...] = ()
    """Sorted names with amounts above zero, in thousandths. `disk` leaves the volumes out."""
    ports: tuple[Port, ...] = ()
    volumes: tuple[Volume, ...] = ()
    roles: tuple[str, ...] = ()
    """If any, only resources reserved for one of these will do; "*" means unreserved."""

    @classmethod
    def of(
        cls,
        *,
        ports: int | Iterable[Port] = 0,
        volumes: Mapping[str, float] | Iterable[Volume] = (),
        roles: Iterable[str] = (),
        **scalars: float,
    ) -> Self:
        """In everyday units: `Needs.of(cpus=0.5, mem=128, ports=1, volumes={"data": 500})`."""
        if isinstance(volumes, Mapping):
            volumes = [Volume(path, milli(size_mb)) for path, size_mb in volumes.items()]
        amounts = sorted((name, milli(amount)) for name, amount in scalars.items())
        return cls(
            tuple(entry for entry in amounts if entry[1]),
            (Port(),) * ports if isinstance(ports, int) else tuple(ports),
            tuple(volumes),
            tuple(roles),
        )


class Operator(StrEnum):
    UNIQUE = "UNIQUE"
    CLUSTER = "CLUSTER"
    GROUP_BY = "GROUP_BY"
    LIKE = "LIKE"
    UNLIKE = "UNLIKE"
    MAX_PER = "MAX_PER"
    IS = "IS"
    WITH = "WITH"
    AWAY_FROM = "AWAY_FROM"


class Constraint(Value):
    field: str
    """`hostname` (or `@hostname`), `@region`, `@zone`, or the name of an attribute."""
    operator: Operator
    value: str | None = None
    """For WITH and AWAY_FROM, the other service."""


class Strategy(StrEnum):
    PACK = "pack"
    SPREAD = "spread"
