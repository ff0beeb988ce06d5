"""The messages of a scheduler call, with the required fields and defaults of their protobufs.

Unknown keys are ignored. An enum is a `Literal` where the protobuf requires it, and plain text
where it does not, because there an unknown name only leaves the field unset.
"""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

Unsigned = Annotated[int, Meta(ge=0)]


class Message(Struct, kw_only=True, frozen=True):
    pass


class Id(Message, frozen=True):
    value: str


class Scalar(Message, frozen=True):
    value: Annotated[float, Meta(ge=-1e18, le=1e18)]


class Range(Message, frozen=True):
    begin: Unsigned
    end: Unsigned


class Ranges(Message, frozen=True):
    range: tuple[Range, ...] = ()


class Set(Message, frozen=True):
    item: tuple[str, ...] = ()


class Label(Message, frozen=True):
    key: str
    value: str | None = None


class Labels(Message, frozen=True):
    labels: tuple[Label, ...] = ()


class Reservation(Message, frozen=True):
    type: str | None = None
    role: str | None = None
    principal: str | None = None
    labels: Labels | None = None


class Persistence(Message, frozen=True):
    id: str
    principal: str | None = None


class Volume(Message, frozen=True):
    container_path: str
    mode: Literal["RW", "RO"]
    host_path: str | None = None


class Root(Message, frozen=True):
    root: str | None = None


class Source(Message, frozen=True):
    type: Literal["UNKNOWN", "PATH", "MOUNT", "BLOCK", "RAW"]
    path: Root | None = None
    mount: Root | None = None


class Disk(Message, frozen=True):
    persistence: Persistence | None = None
    volume: Volume | None = None
    source: Source | None = None


class Allocation(Message, frozen=True):
    role: str | None = None


class Resource(Message, frozen=True):
    name: str
    type: Literal["SCALAR", "RANGES", "SET", "TEXT"]
    scalar: Scalar | None = None
    ranges: Ranges | None = None
    set: Set | None = None
    role: str | None = None
    reservation: Reservation | None = None
    reservations: tuple[Reservation, ...] = ()
    disk: Disk | None = None
    allocation_info: Allocation | None = None
    revocable: Message | None = None
    shared: Message | None = None
    provider_id: Id | None = None


class Uri(Message, frozen=True):
    value: str
    extract: bool = True
    executable: bool = False
    cache: bool = False
    output_file: str | None = None


class Variable(Message, frozen=True):
    name: str
    value: str | None = None


class Environment(Message, frozen=True):
    variables: tuple[Variable, ...] = ()


class Command(Message, frozen=True):
    value: str | None = None
    shell: bool = True
    arguments: tuple[str, ...] = ()
    environment: Environment = Environment()
    uris: tuple[Uri, ...] = ()
    user: str | None = None


class Endpoint(Message, frozen=True):
    port: Unsigned
    scheme: str = "http"
    path: str = "/"


class Probing(Message, kw_only=True, frozen=True):
    type: str | None = None
    http: Endpoint | None = None
    tcp: Endpoint | None = None
    delay_seconds: float = 15.0
    interval_seconds: float = 10.0
    timeout_seconds: float = 20.0


class HealthCheck(Probing, frozen=True):
    command: Command | None = None
    grace_period_seconds: float = 10.0
    consecutive_failures: Unsigned = 3


class CheckCommand(Message, frozen=True):
    command: Command


class Check(Probing, frozen=True):
    command: CheckCommand | None = None


class PortMapping(Message, frozen=True):
    host_port: Unsigned
    container_port: Unsigned


class Parameter(Message, frozen=True):
    key: str
    value: str


class Docker(Message, frozen=True):
    image: str
    network: str = "HOST"
    port_mappings: tuple[PortMapping, ...] = ()
    privileged: bool = False
    parameters: tuple[Parameter, ...] = ()
    force_pull_image: bool = False


class Named(Message, frozen=True):
    name: str


class Image(Message, frozen=True):
    type: Literal["APPC", "DOCKER"]
    docker: Named | None = None
    appc: Named | None = None
    cached: bool = True


class MesosContainer(Message, frozen=True):
    image: Image | None = None


class Network(Message, frozen=True):
    name: str | None = None
    port_mappings: tuple[PortMapping, ...] = ()


class Container(Message, frozen=True):
    type: Literal["DOCKER", "MESOS"]
    volumes: tuple[Volume, ...] = ()
    docker: Docker | None = None
    mesos: MesosContainer = MesosContainer()
    network_infos: tuple[Network, ...] = ()


class Duration(Message, frozen=True):
    nanoseconds: int


class KillPolicy(Message, frozen=True):
    grace_period: Duration = Duration(3_000_000_000)


class Port(Message, frozen=True):
    number: Unsigned


class Ports(Message, frozen=True):
    ports: tuple[Port, ...] = ()


class Discovery(Message, frozen=True):
    visibility: Literal["FRAMEWORK", "CLUSTER", "EXTERNAL"]
    ports: Ports | None = None


class Task(Message, frozen=True):
    name: str
    task_id: Id
    agent_id: Id
    resources: tuple[Resource, ...] = ()
    command: Command | None = None
    executor: Message | None = None
    container: Container | None = None
    health_check: HealthCheck | None = None
    check: Check | None = None
    kill_policy: KillPolicy = KillPolicy()
    labels: Labels = Labels()
    discovery: Discovery | None = None


class Launch(Message, frozen=True):
    task_infos: tuple[Task, ...] = ()


class Reserve(Message, frozen=True):
    resources: tuple[Resource, ...] = ()


class Volumes(Message, frozen=True):
    volumes: tuple[Resource, ...] = ()


class Grow(Message, frozen=True):
    volume: Resource
    addition: Resource


class Shrink(Message, frozen=True):
    volume: Resource
    subtract: Scalar


class Operation(Message, frozen=True):
    type: str | None = None
    id: Id | None = None
    launch: Launch | None = None
    reserve: Reserve | None = None
    unreserve: Reserve | None = None
    create: Volumes | None = None
    destroy: Volumes | None = None
    grow_volume: Grow | None = None
    shrink_volume: Shrink | None = None


class Filters(Message, frozen=True):
    refuse_seconds: float = 5.0


class Answer(Message, frozen=True):
    offer_ids: tuple[Id, ...] = ()
    inverse_offer_ids: tuple[Id, ...] = ()
    operations: tuple[Operation, ...] = ()
    filters: Filters = Filters()


class Capability(Message, frozen=True):
    type: str | None = None


class Quantities(Message, frozen=True):
    quantities: dict[str, Scalar] = field(default_factory=dict)


class Minimums(Message, frozen=True):
    quantities: tuple[Quantities, ...] = ()


class OfferFilters(Message, frozen=True):
    min_allocatable_resources: Minimums | None = None


class FrameworkInfo(Message, frozen=True):
    user: str
    name: str
    id: Id | None = None
    failover_timeout: float = 0.0
    checkpoint: bool = False
    role: str | None = None
    roles: tuple[str, ...] = ()
    principal: str | None = None
    capabilities: tuple[Capability, ...] = ()
    offer_filters: dict[str, OfferFilters] = field(default_factory=dict)


class Subscribe(Message, frozen=True):
    framework_info: FrameworkInfo
    suppressed_roles: tuple[str, ...] = ()


class TaskRef(Message, frozen=True):
    task_id: Id
    agent_id: Id | None = None


class Acknowledge(Message, frozen=True):
    agent_id: Id
    task_id: Id
    uuid: bytes


class OperationRef(Message, frozen=True):
    operation_id: Id
    agent_id: Id | None = None


class AcknowledgeOperation(Message, frozen=True):
    operation_id: Id
    uuid: bytes
    agent_id: Id | None = None


class Reconcile(Message, frozen=True):
    tasks: tuple[TaskRef, ...] = ()


class ReconcileOperations(Message, frozen=True):
    operations: tuple[OperationRef, ...] = ()


class Roles(Message, frozen=True):
    roles: tuple[str, ...] = ()


class Call(Message, frozen=True):
    type: str | None = None
    framework_id: Id | None = None
    subscribe: Subscribe | None = None
    accept: Answer | None = None
    decline: Answer | None = None
    accept_inverse_offers: Answer | None = None
    decline_inverse_offers: Answer | None = None
    revive: Roles = Roles()
    suppress: Roles = Roles()
    kill: TaskRef | None = None
    acknowledge: Acknowledge | None = None
    acknowledge_operation_status: AcknowledgeOperation | None = None
    reconcile: Reconcile | None = None
    reconcile_operations: ReconcileOperations | None = None
    shutdown: Message | None = None
    message: Message | None = None
    request: Message | None = None
    update_framework: Message | None = None
