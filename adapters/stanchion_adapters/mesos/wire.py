"""The parts of Mesos's v1 JSON that are read, named as in its protobuf definitions.

Enums are plain text and unknown fields are skipped, so that a newer master can be understood.
"""

from typing import Annotated, TypeVar

import msgspec
from msgspec import Meta

from stanchion.values.base import Value
from stanchion_adapters.mesos.errors import CodecError

T = TypeVar("T")

Int64 = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
Double = Annotated[float, Meta(ge=-1e308, le=1e308)]
SCALAR_MAX = 2**63 / 1000


def parse(data: object, shape: type[T]) -> T:
    """JSON text, or the dicts and lists made from it, as `shape`."""
    try:
        if isinstance(data, bytes):
            # A task can get any bytes into a status message, and Mesos passes them on.
            data = data.decode("utf-8-sig", "replace")
        if isinstance(data, str):
            return msgspec.json.decode(data, type=shape, strict=False)
        return msgspec.convert(data, shape, strict=False)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise CodecError(f"not valid Mesos JSON: {error}") from None


class Message(Value, forbid_unknown_fields=False):
    pass


class Text(Message):
    value: str


class Named(Message):
    name: str


class Scalar(Message):
    value: Double


class Range(Message):
    begin: Annotated[int, Meta(ge=0)]
    end: int

    def __post_init__(self) -> None:
        if self.end < self.begin:
            raise ValueError("`end` is below `begin`")


class Ranges(Message):
    range: tuple[Range, ...] = ()


class Set(Message):
    item: tuple[str, ...] = ()


class Label(Message):
    key: str
    value: str | None = None


class Labels(Message):
    labels: tuple[Label, ...] = ()


class Reservation(Message):
    type: str = "DYNAMIC"
    role: str = "*"
    principal: str | None = None
    labels: Labels | None = None


class Allocation(Message):
    role: str | None = None


class Root(Message):
    root: str | None = None


class Source(Message):
    type: str = "UNKNOWN"
    path: Root | None = None
    mount: Root | None = None


class Persistence(Message):
    id: str
    principal: str | None = None


class Volume(Message):
    container_path: str
    mode: str = "RW"


class Disk(Message):
    source: Source | None = None
    persistence: Persistence | None = None
    volume: Volume | None = None


class Resource(Message):
    name: str
    type: str = ""
    scalar: Scalar | None = None
    ranges: Ranges | None = None
    set: Set | None = None
    role: str | None = None
    reservation: Reservation | None = None
    reservations: tuple[Reservation, ...] = ()
    disk: Disk | None = None
    revocable: Message | None = None
    shared: Message | None = None
    provider_id: Message | None = None

    def __post_init__(self) -> None:
        if self.scalar is not None:
            if not 0 <= self.scalar.value <= SCALAR_MAX:
                raise ValueError(f"`scalar.value` of {self.name!r} is negative or too large")
        elif self.ranges is None and self.set is None and self.type in ("", *_AMOUNT_TYPES):
            raise ValueError(f"{self.name!r} has no `scalar`, `ranges` or `set`")


_AMOUNT_TYPES = ("SCALAR", "RANGES", "SET")


class Attribute(Message):
    name: str
    text: Text | None = None
    scalar: Scalar | None = None
    ranges: Ranges | None = None
    set: Set | None = None


class FaultDomain(Message):
    region: Named
    zone: Named


class Domain(Message):
    fault_domain: FaultDomain | None = None


class Time(Message):
    nanoseconds: Int64


class Unavailability(Message):
    start: Time
    duration: Time | None = None


class Offer(Message):
    id: Text
    agent_id: Text
    hostname: str
    resources: tuple[Resource, ...] = ()
    attributes: tuple[Attribute, ...] = ()
    domain: Domain | None = None
    allocation_info: Allocation | None = None
    unavailability: Unavailability | None = None


class InverseOffer(Message):
    id: Text
    unavailability: Unavailability
    agent_id: Text | None = None


class CheckResult(Message):
    exit_code: int | None = None
    status_code: int | None = None
    succeeded: bool | None = None


class CheckStatus(Message):
    command: CheckResult | None = None
    http: CheckResult | None = None
    tcp: CheckResult | None = None


class TaskStatus(Message):
    task_id: Text
    state: str
    agent_id: Text | None = None
    uuid: str | None = None
    healthy: bool | None = None
    check_status: CheckStatus | None = None
    source: str | None = None
    reason: str | None = None
    message: str | None = None


class Address(Message):
    port: int
    hostname: str | None = None
    ip: str | None = None


class MasterInfo(Message):
    address: Address | None = None
    domain: Domain | None = None

    @property
    def region(self) -> str | None:
        fault_domain = self.domain and self.domain.fault_domain
        return fault_domain.region.name if fault_domain else None


class Subscribed(Message):
    framework_id: Text
    heartbeat_interval_seconds: Annotated[float, Meta(gt=0, le=24 * 3600)] | None = None
    master_info: MasterInfo = MasterInfo()


class Offers(Message):
    offers: tuple[Offer, ...] = ()


class InverseOffers(Message):
    inverse_offers: tuple[InverseOffer, ...] = ()


class Rescind(Message):
    offer_id: Text


class RescindInverseOffer(Message):
    inverse_offer_id: Text


class Update(Message):
    status: TaskStatus


class Failure(Message):
    agent_id: Text | None = None
    executor_id: Text | None = None


class Error(Message):
    message: str


class Event(Message):
    type: str = "UNKNOWN"
    subscribed: Subscribed | None = None
    offers: Offers | None = None
    inverse_offers: InverseOffers | None = None
    rescind: Rescind | None = None
    rescind_inverse_offer: RescindInverseOffer | None = None
    update: Update | None = None
    failure: Failure | None = None
    error: Error | None = None
