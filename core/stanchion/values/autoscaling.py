"""How a service follows its queues."""

from stanchion.values.base import Value


class StanQueue(Value, tag="stan"):
    monitors: tuple[str, ...]
    """Base URLs of the monitoring ports: one for each node that may be the serving one."""
    subject: str
    durable_name: str | None = None
    queue_group: str | None = None


class JetStreamQueue(Value, tag="jetstream"):
    monitors: tuple[str, ...]
    stream: str
    consumer: str
    account: str = "$G"


QueueAddress = StanQueue | JetStreamQueue


class Trigger(Value):
    queue: QueueAddress
    lag_per_replica: int = 10
    activation_lag: int = 0
    """A lag above this counts as activity."""


class Autoscaling(Value):
    triggers: tuple[Trigger, ...]
    min_replicas: int = 0
    max_replicas: int = 100
    poll_interval_s: float = 30.0
    cooldown_s: float = 300.0
