"""What Mesos says to a scheduler."""

from enum import StrEnum

from stanchion.values.base import Value
from stanchion.values.offers import Offer, Window


class TaskState(StrEnum):
    STAGING = "TASK_STAGING"
    STARTING = "TASK_STARTING"
    RUNNING = "TASK_RUNNING"
    KILLING = "TASK_KILLING"
    FINISHED = "TASK_FINISHED"
    FAILED = "TASK_FAILED"
    KILLED = "TASK_KILLED"
    ERROR = "TASK_ERROR"
    DROPPED = "TASK_DROPPED"
    GONE = "TASK_GONE"
    GONE_BY_OPERATOR = "TASK_GONE_BY_OPERATOR"
    LOST = "TASK_LOST"
    UNREACHABLE = "TASK_UNREACHABLE"
    UNKNOWN = "TASK_UNKNOWN"


class Subscribed(Value):
    framework_id: str


class Offers(Value):
    offers: tuple[Offer, ...]


class Rescinded(Value):
    offer_id: str


class InverseOffer(Value):
    id: str
    agent: str
    window: Window


class InverseOffers(Value):
    offers: tuple[InverseOffer, ...]


class Status(Value):
    task_id: str
    state: TaskState
    agent: str | None = None
    uuid: str | None = None
    """In base64, as on the wire. Only a status that has one is acknowledged."""
    healthy: bool | None = None
    check: int | None = None
    """The readiness check's latest result: an exit code, an HTTP status, or for TCP 0 if it
    connected and 1 if not. -1 while it has none; None if the status does not mention it."""
    source: str | None = None
    reason: str | None = None
    message: str = ""


class AgentLost(Value):
    agent: str


class Rejected(Value):
    """An ERROR event. It is the last of its subscription: no `Disconnected` follows."""

    message: str


class Disconnected(Value):
    """The subscription ended, or never began."""

    cause: str
    silent_s: float = 0.0
    """If it was given up for silence, how long that had lasted."""


Report = (
    Subscribed | Offers | Rescinded | InverseOffers | Status | AgentLost | Rejected | Disconnected
)
