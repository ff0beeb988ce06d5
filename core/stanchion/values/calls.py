"""What a scheduler says to Mesos."""

from stanchion.values.base import Value
from stanchion.values.needs import Port
from stanchion.values.process import Process
from stanchion.values.resources import Resource, Resources


class Framework(Value):
    """Who the scheduler is. The name also marks its reservations and volumes."""

    name: str
    role: str
    principal: str | None = None
    user: str = "root"
    failover_timeout_s: float = 7 * 24 * 3600.0


class TaskInfo(Value):
    id: str
    name: str
    agent: str
    resources: Resources
    process: Process
    """With its whole environment, and the ports of its checks, filled in."""
    ports: tuple[Port, ...] = ()
    """With `number`, and any `container_port`, filled in."""


class Reserve(Value):
    resources: Resources


class Unreserve(Value):
    resources: Resources


class Create(Value):
    volumes: Resources


class Destroy(Value):
    volumes: Resources


class Grow(Value):
    volume: Resource
    addition: Resource


class Launch(Value):
    tasks: tuple[TaskInfo, ...]


Operation = Reserve | Unreserve | Create | Destroy | Grow | Launch


class Subscribe(Value):
    """Open a subscription, in place of any other.

    The framework is checkpointing, and capable of PARTITION_AWARE, MULTI_ROLE,
    RESERVATION_REFINEMENT, TASK_KILLING_STATE, GPU_RESOURCES and REGION_AWARE.
    """

    framework: Framework
    framework_id: str | None = None


class Accept(Value):
    offer_ids: tuple[str, ...]
    operations: tuple[Operation, ...]
    refuse_s: float = 5.0


class Decline(Value):
    offer_ids: tuple[str, ...]
    refuse_s: float = 5.0


class AnswerInverseOffers(Value):
    offer_ids: tuple[str, ...]
    accept: bool
    refuse_s: float = 5.0


class Kill(Value):
    task_id: str
    agent: str | None = None


class Acknowledge(Value):
    task_id: str
    agent: str
    uuid: str


class Reconcile(Value):
    tasks: tuple[tuple[str, str | None], ...] = ()
    """Task IDs with their agents. None at all asks about every task that the master knows."""


class Suppress(Value):
    pass


class Revive(Value):
    pass


class Teardown(Value):
    pass


Call = (
    Accept
    | Decline
    | AnswerInverseOffers
    | Kill
    | Acknowledge
    | Reconcile
    | Suppress
    | Revive
    | Teardown
)
"""What can be sent over a subscription."""
