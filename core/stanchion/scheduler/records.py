"""What the scheduler stores: small, separate records, each readable JSON with a format version."""

from collections.abc import Mapping
from typing import Final

import msgspec
from returns.pipeline import is_successful
from returns.result import Failure, Result, Success

from stanchion.reconciliation.identity import Identity, read_framework_id
from stanchion.reconciliation.tasks import Task
from stanchion.validation.services import INSTANCES_MAX
from stanchion.values.autoscaling import Autoscaling
from stanchion.values.base import Value
from stanchion.values.names import Key
from stanchion.values.services import Service
from stanchion.volumes.claims import Claim
from stanchion.volumes.release import Order

FORMAT: Final = 1
FRAMEWORK_ID_KEY: Final = "framework-id"


class Revision(Value):
    definition: Service
    version: str


class ServiceRecord(Value):
    current: Revision
    count: int
    """How many instances are wanted now, after `scale` and autoscaling."""
    defined_at: float
    former: Revision | None = None
    """What instances with volumes restart on until an update reaches them."""
    filed: str | None = None
    """The digest of the definition last applied from `run`'s files."""
    removed: bool = False

    @property
    def definition(self) -> Service:
        return self.current.definition

    @property
    def autoscaling(self) -> Autoscaling | None:
        return None if self.removed else self.definition.autoscaling


class Instance(Value):
    service: str
    index: int
    version: str = ""
    """The version that it runs, or is moving to."""
    ready_version: str = ""
    """The version on which it was last ready, if it ever was."""
    task: Task | None = None
    predecessor: Task | None = None
    """During an update, the old task, which serves until `task` is ready."""
    claim: Claim | None = None
    failures: int = 0
    last_failure: str = ""
    retry_at: float = 0.0
    fence_s: float = 0.0
    """How long a removed framework's task may live on after its volumes are offered.

    It stands until another task has started on them.
    """
    fenced_until: float = 0.0

    @property
    def key(self) -> Key:
        return self.service, self.index

    @property
    def label(self) -> str:
        return f"{self.service}-{self.index}"

    @property
    def tasks(self) -> tuple[Task, ...]:
        if self.task is None:
            return ()
        return (self.task, self.predecessor) if self.predecessor else (self.task,)


Record = str | Identity | ServiceRecord | Instance | Order
"""A `str` is the framework ID."""


def key_of(record: Record) -> str:
    match record:
        case Instance():
            return f"instances/{record.service}/{record.index}"
        case ServiceRecord():
            return f"services/{record.definition.name}"
        case Order():
            return f"orders/{record.claim}"
        case Identity():
            return "framework"
        case str():
            return FRAMEWORK_ID_KEY


class Write(Value):
    key: str
    record: Record | None
    """None deletes the key."""

    def encode(self) -> tuple[str, bytes | None]:
        """The change to hand to a store."""
        match self.record:
            case None:
                return self.key, None
            case str(framework_id):
                return self.key, framework_id.encode()
        return self.key, msgspec.json.encode({"format": FORMAT, "record": self.record})


class Damage(Value):
    key: str
    cause: str

    def __str__(self) -> str:
        repair = ". `stanchion recover` repairs it" if self.key == FRAMEWORK_ID_KEY else ""
        return f"cannot read the record {self.key}: {self.cause}{repair}"


class _Envelope(msgspec.Struct):
    format: int
    record: msgspec.Raw = msgspec.Raw()


_TYPES: Final[Mapping[str, type[Record]]] = {
    "framework": Identity,
    "services": ServiceRecord,
    "instances": Instance,
    "orders": Order,
}


def decode_records(stored: Mapping[str, bytes]) -> Result[tuple[Record, ...], tuple[Damage, ...]]:
    """Everything that a store holds, or everything that is wrong with it."""
    results = [_decode(key, data) for key, data in sorted(stored.items())]
    if damage := tuple(result.failure() for result in results if not is_successful(result)):
        return Failure(damage)
    return Success(tuple(result.unwrap() for result in results))


def _decode(key: str, data: bytes) -> Result[Record, Damage]:
    if key == FRAMEWORK_ID_KEY:
        return read_framework_id(data).alt(lambda damage: Damage(key, str(damage)))
    kind = _TYPES.get(key.partition("/")[0])
    if kind is None:
        return Failure(Damage(key, "Stanchion stores nothing under such a key"))
    try:
        envelope = msgspec.json.decode(data, type=_Envelope)
        if envelope.format != FORMAT:
            cause = f"it has format {envelope.format}, and this release reads format {FORMAT}"
            return Failure(Damage(key, cause))
        record = msgspec.json.decode(envelope.record, type=kind)
    except (ValueError, RecursionError) as error:
        return Failure(Damage(key, str(error)))
    if key_of(record) != key:
        return Failure(Damage(key, f"it holds the record {key_of(record)}"))
    match record:
        case Instance(index=size) | ServiceRecord(count=size) if not 0 <= size <= INSTANCES_MAX:
            return Failure(Damage(key, f"{size} is not between 0 and {INSTANCES_MAX}"))
    return Success(record)
