"""What the step function asks for, as data."""

from enum import StrEnum

from stanchion.scheduler.records import Write
from stanchion.scheduler.state import State
from stanchion.values.autoscaling import Trigger
from stanchion.values.base import Value
from stanchion.values.calls import Call, Subscribe


class Look(Value):
    """Survey the cluster, without holding up other events, and answer with `Surveyed`."""

    orders: tuple[str, ...] = ()


class Poll(Value):
    """Read these queues, without holding up other events, and answer with `Polled`."""

    service: str
    triggers: tuple[Trigger, ...]


class Note(Value):
    """A decision and its reason, for the log. It never holds a command or an environment."""

    topic: str
    """One word from a small fixed set, fit for a metric's label."""
    subject: str
    text: str
    warning: bool = False


class Cause(StrEnum):
    INVALID = "invalid"
    NOT_FOUND = "not-found"
    CONFLICT = "conflict"
    NOT_READY = "not-ready"
    NEEDS_RECOVERY = "needs-recovery"
    STOPPED = "stopped"
    UNINSTALLED = "uninstalled"


class Refusal(Value):
    cause: Cause
    message: str


class Decision(Value):
    """The new state, and the work that follows from it in the order of these fields."""

    state: State
    writes: tuple[Write, ...] = ()
    """Commit these first. If that fails, do none of the rest: the term is over."""
    calls: tuple[Subscribe | Call, ...] = ()
    """Confirm leadership, then send these in order. If one fails, skip the others of its
    subscription, close it, ignore what it still delivers, and step with `Disconnected`."""
    requests: tuple[Look | Poll, ...] = ()
    notes: tuple[Note, ...] = ()
    refusal: Refusal | None = None
    """Why the command was not carried out. It has changed nothing."""
    halt: Refusal | None = None
    """Why the scheduler must now exit."""

    @property
    def wake_at(self) -> float | None:
        """When to step with `Tick`. It supersedes the time of every earlier decision."""
        return self.state.alarms.earliest
