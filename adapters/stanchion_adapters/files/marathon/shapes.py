"""Marathon's JSON, old forms and new, with Marathon's defaults.

A field typed `object` is either read-only, and passed over, or refused when it is set.
"""

from typing import Literal

from msgspec import field

from stanchion_adapters.files.shapes import CamelTable
from stanchion_adapters.files.units import Text


class PortDefinition(CamelTable, frozen=True):
    port: int = 0
    protocol: str = "tcp"
    name: str | None = None
    labels: dict[str, Text] = field(default_factory=dict)


class PortMapping(CamelTable, frozen=True):
    container_port: int = 0
    host_port: int = 0
    service_port: int = 0
    protocol: str = "tcp"
    name: str | None = None
    labels: dict[str, Text] = field(default_factory=dict)
    network_names: object = None


class Parameter(CamelTable, frozen=True):
    key: str
    value: Text


class Docker(CamelTable, frozen=True):
    image: str
    network: Literal["HOST", "BRIDGE", "USER", "NONE"] | None = None
    port_mappings: tuple[PortMapping, ...] | None = None
    force_pull_image: bool = False
    privileged: bool = False
    parameters: tuple[Parameter, ...] = ()
    require_ports: bool = False
    """Often put here by mistake, where Marathon ignores it."""
    credential: object = None
    pull_config: object = None


class Persistent(CamelTable, frozen=True):
    size: float
    type: Literal["root", "path", "mount"] = "root"
    max_size: float | None = None
    profile_name: object = None
    constraints: object = None


class Volume(CamelTable, frozen=True):
    container_path: str
    host_path: str | None = None
    mode: Literal["RO", "RW"] = "RW"
    persistent: Persistent | None = None
    external: object = None
    secret: object = None


class Container(CamelTable, frozen=True):
    type: Literal["DOCKER", "MESOS"] | None = None
    docker: Docker | None = None
    port_mappings: tuple[PortMapping, ...] | None = None
    volumes: tuple[Volume, ...] = ()
    appc: object = None
    linux_info: object = None


class Network(CamelTable, frozen=True):
    mode: Literal["host", "container/bridge", "container"] = "container"
    name: object = None
    labels: object = None


class Command(CamelTable, frozen=True):
    value: str


class HealthCheck(CamelTable, frozen=True):
    protocol: Literal[
        "HTTP", "HTTPS", "TCP", "COMMAND", "MESOS_HTTP", "MESOS_HTTPS", "MESOS_TCP"
    ] = "HTTP"
    path: str = "/"
    port_index: int = 0
    port: int | None = None
    command: Command | None = None
    grace_period_seconds: float = 300
    interval_seconds: float = 60
    timeout_seconds: float = 20
    max_consecutive_failures: int = 3
    delay_seconds: float = 15
    ip_protocol: Literal["IPv4"] = "IPv4"
    ignore_http_1xx: bool = field(default=False, name="ignoreHttp1xx")


class ReadinessCheck(CamelTable, frozen=True):
    name: object = None
    protocol: Literal["HTTP", "HTTPS"] = "HTTP"
    path: str = "/"
    port_name: str = "http-api"
    interval_seconds: float = 30
    timeout_seconds: float = 10
    http_status_codes_for_ready: tuple[int, ...] = ()
    preserve_last_response: object = None


class UpgradeStrategy(CamelTable, frozen=True):
    minimum_health_capacity: float | None = None
    maximum_over_capacity: float | None = None


class UnreachableStrategy(CamelTable, frozen=True):
    inactive_after_seconds: float = 0
    expunge_after_seconds: float = 0


class Residency(CamelTable, frozen=True):
    task_lost_behavior: Literal["WAIT_FOREVER"] = "WAIT_FOREVER"
    relaunch_escalation_timeout_seconds: object = None


class Artifact(CamelTable, frozen=True):
    uri: str
    extract: bool = True
    executable: bool = False
    cache: bool = False
    dest_path: str | None = None
    output_file: str | None = None


class App(CamelTable, frozen=True):
    id: Text
    cmd: str | None = None
    args: tuple[Text, ...] = ()
    env: dict[str, object] = field(default_factory=dict)
    labels: dict[str, Text] = field(default_factory=dict)
    user: Text | None = None
    instances: int = 1
    cpus: float = 1
    mem: float = 128
    disk: float = 0
    gpus: float = 0
    role: str = "*"
    accepted_resource_roles: tuple[str, ...] = ()
    constraints: tuple[tuple[Text, ...], ...] = ()
    port_definitions: tuple[PortDefinition, ...] | None = None
    ports: tuple[int, ...] | None = None
    require_ports: bool = False
    networks: tuple[Network, ...] = ()
    container: Container | None = None
    fetch: tuple[Artifact, ...] = ()
    uris: tuple[str, ...] = ()
    health_checks: tuple[HealthCheck, ...] = ()
    readiness_checks: tuple[ReadinessCheck, ...] = ()
    upgrade_strategy: UpgradeStrategy = UpgradeStrategy()
    unreachable_strategy: Literal["disabled"] | UnreachableStrategy | None = None
    residency: Residency | None = None
    backoff_seconds: float = 1
    backoff_factor: float = 1.15
    max_launch_delay_seconds: float = 300
    task_kill_grace_period_seconds: float = 3
    """Marathon leaves it unset, and Mesos's command executor then waits this long."""
    kill_selection: Literal["YOUNGEST_FIRST", "OLDEST_FIRST"] = "YOUNGEST_FIRST"
    executor: str = ""
    tty: bool = False

    check: object = None
    dependencies: object = None
    executor_resources: object = None
    ip_address: object = None
    resource_limits: object = None
    secrets: object = None
    store_urls: object = None

    deployments: object = None
    last_task_failure: object = None
    readiness_check_results: object = None
    task_stats: object = None
    tasks: object = None
    tasks_healthy: object = None
    tasks_running: object = None
    tasks_staged: object = None
    tasks_unhealthy: object = None
    version: object = None
    version_info: object = None


class Group(CamelTable, frozen=True):
    """Its members are read one by one, so that a broken one does not hide the rest."""

    id: Text = ""
    apps: tuple[object, ...] = ()
    groups: tuple[object, ...] = ()
    pods: object = None
    dependencies: object = None
    enforce_role: bool = False
    version: object = None
    version_info: object = None
