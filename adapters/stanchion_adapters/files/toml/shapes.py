"""The tables of a service file. The JSON Schema is generated from these, docstrings included."""

from typing import Literal

from msgspec import field

from stanchion.values.autoscaling import Autoscaling, Fallback, JetStreamQueue, Trigger
from stanchion.values.needs import Needs
from stanchion.values.process import Check, Probe
from stanchion.values.services import Service
from stanchion_adapters.files.shapes import Table
from stanchion_adapters.files.units import Megabytes, Patience, Seconds, Text

# The defaults are the core's.
_SERVICE = Service("", Needs())
_CHECK = Check(Probe.TCP)
_TRIGGER = Trigger(JetStreamQueue((), "", ""))
_POLICY = Autoscaling(())


class PortTable(Table, frozen=True):
    """A port on the host. A `number` of 0 takes any."""

    name: str | None = None
    number: int = 0
    container_port: int | None = None
    protocol: Literal["tcp", "udp", "udp,tcp"] = "tcp"
    alias: int | None = None
    labels: dict[str, Text] = field(default_factory=dict)


class VolumeTable(Table, frozen=True):
    """A persistent volume, at a folder name in the sandbox. Each instance gets its own."""

    path: str
    size: Megabytes
    type: Literal["root", "path", "mount"] = "root"
    max_size: Megabytes | None = None


class FetchTable(Table, frozen=True):
    """A file that Mesos downloads into the sandbox before the task starts."""

    uri: str
    extract: bool = True
    executable: bool = False
    cache: bool = False
    output_file: str | None = None


class MountTable(Table, frozen=True):
    """A path on the host, or in the sandbox, that appears inside the container."""

    host_path: str
    container_path: str
    read_only: bool = False


class ContainerTable(Table, frozen=True):
    """The container that the task runs in."""

    image: str | None = None
    engine: Literal["docker", "mesos"] = "docker"
    network: Literal["host", "bridge"] = "host"
    mounts: tuple[MountTable, ...] = ()
    force_pull: bool = False
    privileged: bool = False
    parameters: tuple[str, ...] = ()


class CheckTable(Table, frozen=True):
    http: str | None = None
    tcp: bool = False
    cmd: str | None = None
    port: int | str | None = None
    delay: Seconds = _CHECK.delay_s
    interval: Seconds = _CHECK.interval_s
    timeout: Seconds = _CHECK.timeout_s


class HealthTable(CheckTable, frozen=True):
    """Mesos kills a task that keeps failing this. Give one of `http`, `https`, `tcp` and `cmd`."""

    https: str | None = None
    grace: Seconds = _CHECK.grace_s
    max_failures: int = _CHECK.max_failures


class ReadinessTable(CheckTable, frozen=True):
    """An update waits until a new task passes this. Give one of `http`, `tcp` and `cmd`."""

    statuses: tuple[int, ...] = ()


class UpdateTable(Table, frozen=True):
    """How a change is rolled out. The shares are of the instance count, from 0 to 1."""

    min_healthy: float | None = None
    max_surge: float | None = None
    ordered_start: bool = _SERVICE.rollout.ordered_start
    min_uptime: Seconds = _SERVICE.rollout.min_uptime_s


class BackoffTable(Table, frozen=True):
    """The growing delay before a failed task is started again."""

    initial: Seconds = _SERVICE.backoff.initial_s
    factor: float = _SERVICE.backoff.factor
    max: Seconds = _SERVICE.backoff.max_s
    stable_after: Seconds = _SERVICE.backoff.stable_after_s


class TriggerTable(Table, frozen=True):
    """A queue to follow: `subject` for STAN, or `stream` and `consumer` for JetStream."""

    type: Literal["stan", "jetstream"]
    monitors: tuple[str, ...]
    subject: Text | None = None
    durable_name: Text | None = None
    queue_group: Text | None = None
    stream: Text | None = None
    consumer: Text | None = None
    account: Text | None = None
    lag_per_replica: int = _TRIGGER.lag_per_replica
    activation_lag: int = _TRIGGER.activation_lag
    ca_file: str | None = None
    cert_file: str | None = None
    key_file: str | None = None


class LimitTable(Table, frozen=True):
    """The most that the count may change in any `period`. Give `replicas` or `percent`."""

    period: Seconds
    replicas: int | None = None
    percent: int | None = None


class PaceTable(Table, frozen=True):
    """How fast the count moves in one direction."""

    window: Seconds | None = None
    limits: tuple[LimitTable, ...] = ()
    select: Literal["max", "min", "disabled"] = "max"
    paused: bool = False


class FallbackTable(Table, frozen=True):
    """What a trigger asks for once its polls keep failing."""

    replicas: int
    failure_threshold: int = Fallback(0).failure_threshold
    behavior: Literal["static", "current", "current-if-higher", "current-if-lower"] = "static"


class AutoscaleTable(Table, frozen=True):
    """Sets the instance count from the lag of queues."""

    triggers: tuple[TriggerTable, ...]
    min: int = _POLICY.min_replicas
    max: int = _POLICY.max_replicas
    idle: int | None = None
    poll_interval: Seconds = _POLICY.poll_interval_s
    cooldown: Seconds = _POLICY.cooldown_s
    initial_cooldown: Seconds = _POLICY.initial_cooldown_s
    tolerance: float = _POLICY.tolerance
    up: PaceTable = PaceTable()
    down: PaceTable = PaceTable()
    fallback: FallbackTable | None = None
    paused: bool = False
    paused_replicas: int | None = None
    force_active: bool = False


class ServiceTable(Table, frozen=True):
    """A service. It needs `cmd` (run by a shell), `args` or a container's image."""

    cmd: str | None = None
    args: tuple[Text, ...] = ()
    env: dict[str, Text] = field(default_factory=dict)
    user: Text | None = None
    labels: dict[str, Text] = field(default_factory=dict)
    fetch: tuple[str | FetchTable, ...] = ()
    container: ContainerTable | None = None
    instances: int = _SERVICE.instances
    cpus: float = 0.1
    mem: Megabytes = 128
    disk: Megabytes = 0
    gpus: float = 0
    resources: dict[str, float] = field(default_factory=dict)
    roles: tuple[str, ...] = ()
    ports: tuple[int | str | PortTable, ...] = ()
    volumes: tuple[VolumeTable, ...] = ()
    constraints: tuple[str, ...] = ()
    strategy: Literal["spread", "pack"] = "spread"
    health: HealthTable | None = None
    readiness: ReadinessTable | None = None
    update: UpdateTable = UpdateTable()
    backoff: BackoffTable = BackoffTable()
    single_copy: bool = False
    replace_unreachable_after: Patience | None = None
    staging_timeout: Seconds = _SERVICE.staging_timeout_s
    kill_grace: Seconds = _SERVICE.process.kill_grace_s
    autoscale: AutoscaleTable | None = None


class ServiceFile(Table, frozen=True):
    """Stanchion services, by name."""

    services: dict[str, ServiceTable]
