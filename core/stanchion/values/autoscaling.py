"""How a service follows its queues."""

from enum import StrEnum

from stanchion.values.base import Value


class TlsFiles(Value):
    """PEM files for an https monitor, by their paths on the scheduler's host."""

    ca_file: str | None = None
    """Trusted in place of the usual authorities."""
    cert_file: str | None = None
    key_file: str | None = None


class StanQueue(Value, tag="stan"):
    monitors: tuple[str, ...]
    """Base URLs of the monitoring ports: one for each node that may be the serving one."""
    subject: str
    durable_name: str | None = None
    queue_group: str | None = None
    tls: TlsFiles = TlsFiles()


class JetStreamQueue(Value, tag="jetstream"):
    monitors: tuple[str, ...]
    stream: str
    consumer: str
    account: str = "$G"
    tls: TlsFiles = TlsFiles()


QueueAddress = StanQueue | JetStreamQueue


class Trigger(Value):
    queue: QueueAddress
    lag_per_replica: int = 10
    activation_lag: int = 0
    """A lag above this counts as activity."""


class FallbackBehavior(StrEnum):
    STATIC = "static"
    CURRENT = "current"
    CURRENT_IF_HIGHER = "current-if-higher"
    CURRENT_IF_LOWER = "current-if-lower"


class Fallback(Value):
    """What a trigger asks for once more than `failure_threshold` polls in a row have failed."""

    replicas: int
    failure_threshold: int = 3
    behavior: FallbackBehavior = FallbackBehavior.STATIC


class RateUnit(StrEnum):
    REPLICAS = "replicas"
    PERCENT = "percent"


class RateLimit(Value):
    """The most that the count may change within any `period_s`."""

    amount: int
    period_s: float
    unit: RateUnit = RateUnit.REPLICAS


class Select(StrEnum):
    """Which of several rate limits applies: the one that allows most change, or least."""

    MAX = "max"
    MIN = "min"
    DISABLED = "disabled"
    """No change in this direction, apart from waking and going idle."""


class Pace(Value):
    """How fast the count moves in one direction. Waking and going idle wait for neither part."""

    window_s: float | None = None
    """Move only as far as every poll of this long agrees. None is 0 s up and 300 s down."""
    limits: tuple[RateLimit, ...] = ()
    select: Select = Select.MAX


class Autoscaling(Value):
    triggers: tuple[Trigger, ...]
    min_replicas: int = 0
    max_replicas: int = 100
    poll_interval_s: float = 30.0
    cooldown_s: float = 300.0
    """How long after the last activity the service goes idle."""
    initial_cooldown_s: float = 0.0
    """The least cooldown until the scheduler has seen some activity."""
    idle_replicas: int | None = None
    """The count while idle, if that is to be below `min_replicas`."""
    tolerance: float = 0.1
    """Keep the count while the lag is within this share of what the count is meant for."""
    scale_up: Pace = Pace()
    scale_down: Pace = Pace()
    fallback: Fallback | None = None
    paused: bool = False
    """Keep the present count."""
    paused_replicas: int | None = None
    """Keep this count, whatever the bounds and `paused` say."""
    pause_scale_up: bool = False
    """Never add replicas, not even to wake."""
    pause_scale_down: bool = False
    """Never remove replicas, not even to go idle."""
    force_active: bool = False
    """Count every poll as activity."""
