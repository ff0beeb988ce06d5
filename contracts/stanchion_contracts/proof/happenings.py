"""What a move can do that a promise cares about."""

from stanchion.scheduler.effects import Refusal
from stanchion.scheduler.events import Event
from stanchion.scheduler.records import Instance, Write
from stanchion.values.base import Value
from stanchion.values.calls import Call, Operation, Subscribe, TaskInfo
from stanchion_contracts.master import Ref
from stanchion_contracts.proof.queues import Channel
from stanchion_contracts.proof.world import World


class Decided(Value):
    """A scheduler took a step, and committed what it could. Its calls are now free to leave."""

    before: World
    after: World
    event: Event | None
    """None at the start of a term."""
    writes: tuple[Write, ...]
    calls: tuple[Subscribe | Call, ...]
    halt: Refusal | None
    complete: bool
    """It did not crash among its writes, and did not refuse the event."""
    channel: Channel | None
    changes: tuple[tuple[Instance, Instance], ...]
    """The instance records that were written, before and after."""
    operations: tuple[Operation, ...]
    launches: tuple[TaskInfo, ...]


class Arrived(Value):
    """Mesos took a call."""

    world: World
    """As it was just before."""
    call: Subscribe | Call


class Started(Value):
    """A task's process began."""

    world: World
    """As it was just before."""
    ref: Ref


Happening = Decided | Arrived | Started
