"""Why an agent cannot take a task.

Every reason prints as a line with its figures, and has a `kind`: a few words that are the same
on every agent, to group by.
"""

from stanchion.values.base import Value
from stanchion.values.needs import Constraint, Operator, Volume
from stanchion.values.offers import Window
from stanchion.values.resources import DiskType, units
from stanchion.values.words import counted


class Shortage(Value):
    """Too little of a scalar. Amounts are in thousandths."""

    resource: str
    needed: int
    offered: int

    @property
    def kind(self) -> str:
        return self.resource

    def __str__(self) -> str:
        unit = " MB" if self.resource in ("mem", "disk") else ""
        return f"{self.kind}: needs {units(self.needed)}{unit}, has {units(self.offered)}{unit}"


class TooFewPorts(Value):
    """Counts dynamic ports only."""

    needed: int
    offered: int

    @property
    def kind(self) -> str:
        return "ports"

    def __str__(self) -> str:
        return f"{self.kind}: needs {self.needed}, has {self.offered}"


class PortNotOffered(Value):
    port: int

    @property
    def kind(self) -> str:
        return f"port {self.port}"

    def __str__(self) -> str:
        return f"{self.kind}: in use, or not on offer"


class NoDisk(Value):
    volume: Volume
    offered: int
    """The largest piece of that type that the task's other volumes leave, in thousandths."""

    @property
    def kind(self) -> str:
        return f"volume {self.volume.path}"

    def __str__(self) -> str:
        size = units(self.volume.size)
        if self.volume.type is DiskType.MOUNT and self.volume.max_size is not None:
            size += f" to {units(self.volume.max_size)}"
        there = f"the largest has {units(self.offered)} MB" if self.offered else "has none"
        return f"{self.kind}: needs a {self.volume.type} disk of {size} MB, {there}"


class Unmet(Value):
    constraint: Constraint
    found: str | None
    """The agent's value of the field, if it has one."""
    peers: int | None = None
    """If the constraint counts instances, how many have that value."""

    @property
    def kind(self) -> str:
        rule = self.constraint
        return " ".join(filter(None, (rule.field, rule.operator, rule.value)))

    def __str__(self) -> str:
        rule = self.constraint
        if self.found is None:
            return f"{self.kind}: the agent has no {rule.field}"
        if self.peers is None:
            return f"{self.kind}: the agent's {rule.field} is {self.found}"
        whose = f" of {rule.value}" if rule.operator in (Operator.WITH, Operator.AWAY_FROM) else ""
        return f"{self.kind}: {self.found} has {counted(self.peers, 'instance')}{whose}"


class Shunned(Value):
    """An instance of another service is there, and that service keeps AWAY_FROM this one."""

    by: str
    field: str
    found: str

    @property
    def kind(self) -> str:
        return f"{self.field.removeprefix('@')} shunned by {self.by}"

    def __str__(self) -> str:
        return f"{self.kind}: {self.found} has an instance of {self.by}"


class Maintenance(Value):
    window: Window
    now: float

    @property
    def kind(self) -> str:
        return "maintenance"

    def __str__(self) -> str:
        wait_s = self.window.start - self.now
        return f"{self.kind}: " + (f"starts in {wait_s:.0f} s" if wait_s > 0 else "under way")


class KeptForGpus(Value):
    @property
    def kind(self) -> str:
        return "GPU agent"

    def __str__(self) -> str:
        return f"{self.kind}: kept for tasks that need gpus"


class Remote(Value):
    region: str | None

    @property
    def kind(self) -> str:
        return "remote region"

    def __str__(self) -> str:
        return f"{self.kind}: {self.region} takes only services that constrain @region or @zone"


class Vetoed(Value):
    """One of the caller's own rules said no."""

    rule: str

    @property
    def kind(self) -> str:
        return f"rule {self.rule}"

    def __str__(self) -> str:
        return f"{self.kind}: refuses the agent"


Reason = (
    Shortage
    | TooFewPorts
    | PortNotOffered
    | NoDisk
    | Unmet
    | Shunned
    | Maintenance
    | KeptForGpus
    | Remote
    | Vetoed
)
