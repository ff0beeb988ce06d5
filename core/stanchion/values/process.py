"""What a task runs, and how Mesos checks on it."""

from enum import StrEnum

from stanchion.values.base import Value


class Fetch(Value):
    uri: str
    extract: bool = True
    executable: bool = False
    cache: bool = False
    output_file: str | None = None


class Mount(Value):
    container_path: str
    host_path: str
    """Absolute, or relative to the sandbox: a volume's path puts that volume elsewhere."""
    read_only: bool = False


class Engine(StrEnum):
    DOCKER = "docker"
    MESOS = "mesos"


class Network(StrEnum):
    HOST = "host"
    BRIDGE = "bridge"


class Container(Value):
    engine: Engine = Engine.DOCKER
    image: str | None = None
    network: Network = Network.HOST
    mounts: tuple[Mount, ...] = ()
    force_pull: bool = False
    privileged: bool = False
    parameters: tuple[tuple[str, str], ...] = ()


class Probe(StrEnum):
    COMMAND = "command"
    HTTP = "http"
    HTTPS = "https"
    TCP = "tcp"


class Check(Value):
    """A health or readiness check. HTTP passes on 200 to 399; readiness cannot use HTTPS."""

    probe: Probe
    command: str | None = None
    path: str = "/"
    port_index: int = 0
    port: int | None = None
    """A literal port, which wins over `port_index`. Always set in a `TaskInfo`'s network check."""
    delay_s: float = 0.0
    interval_s: float = 10.0
    timeout_s: float = 10.0
    grace_s: float = 60.0
    """Health only: failures this early are ignored, until the first success."""
    max_failures: int = 3
    """Health only: Mesos kills the task after this many in a row."""
    ready_statuses: tuple[int, ...] = ()
    """Readiness only: if any, just these HTTP statuses pass."""


class Process(Value):
    shell: str | None = None
    argv: tuple[str, ...] = ()
    """With an image, the arguments of its entry point; otherwise the program comes first."""
    env: tuple[tuple[str, str], ...] = ()
    user: str | None = None
    labels: tuple[tuple[str, str], ...] = ()
    fetch: tuple[Fetch, ...] = ()
    container: Container | None = None
    health: Check | None = None
    readiness: Check | None = None
    kill_grace_s: float = 10.0
