"""What the master hears and says beyond the core's own calls and reports."""

from stanchion.values import calls
from stanchion.values.base import Value
from stanchion.values.reports import Report
from stanchion.values.resources import Resource

CORE_CAPABILITIES = (
    "PARTITION_AWARE",
    "MULTI_ROLE",
    "RESERVATION_REFINEMENT",
    "TASK_KILLING_STATE",
    "GPU_RESOURCES",
    "REGION_AWARE",
)

Quantities = tuple[tuple[str, int], ...]


class FrameworkInfo(Value, cache_hash=True):
    name: str
    roles: tuple[str, ...]
    principal: str | None = None
    user: str = "root"
    failover_timeout_s: float = 0.0
    checkpoint: bool = True
    capabilities: tuple[str, ...] = CORE_CAPABILITIES
    minimums: tuple[tuple[str, tuple[Quantities, ...]], ...] = ()
    """Roles that set their own smallest offer: it holds one of the quantities, if any are given."""


class FullSubscribe(Value):
    """A SUBSCRIBE from any scheduler, with roles and capabilities of its own choosing."""

    info: FrameworkInfo
    framework_id: str | None = None
    suppressed: tuple[str, ...] = ()


class Shrink(Value):
    volume: Resource
    subtract: int


class Malformed(Value):
    """An operation whose fault the core's values cannot express."""

    problem: str


class MalformedTask(Value):
    id: str
    agent: str
    problem: str


Conversion = (
    calls.Reserve | calls.Unreserve | calls.Create | calls.Destroy | calls.Grow | Shrink | Malformed
)


class Tracked(Value):
    """An operation with an ID, whose outcome is reported."""

    id: str
    operation: Conversion


FullOperation = Conversion | Tracked | calls.Launch | MalformedTask


class FullAccept(Value):
    offer_ids: tuple[str, ...]
    operations: tuple[FullOperation, ...]
    refuse_s: float = 5.0


class SuppressRoles(Value):
    roles: tuple[str, ...]


class ReviveRoles(Value):
    roles: tuple[str, ...]


class AcknowledgeOperation(Value):
    operation_id: str
    agent: str
    uuid: str


class ReconcileOperations(Value):
    operations: tuple[tuple[str, str | None], ...] = ()
    """Operation IDs with their agents."""


FullCall = (
    calls.Call
    | FullAccept
    | SuppressRoles
    | ReviveRoles
    | AcknowledgeOperation
    | ReconcileOperations
)


class OperationStatus(Value):
    operation_id: str
    state: str
    agent: str | None = None
    uuid: str | None = None
    message: str = ""


class InverseRescinded(Value):
    offer_id: str


Event = Report | OperationStatus | InverseRescinded
