"""A service, as an operator defines it."""

from hashlib import blake2b

import msgspec

from stanchion.values.autoscaling import Autoscaling
from stanchion.values.base import Value
from stanchion.values.needs import Constraint, Needs, Strategy
from stanchion.values.process import Process


class Rollout(Value):
    """How far an update may stray from the wanted count, as shares of it.

    A service with volumes ignores the shares: it is updated one instance at a time.
    """

    min_healthy: float = 1.0
    max_surge: float = 0.25
    """Above zero it allows at least one extra task. At zero, at least one may be down."""
    ordered_start: bool = True
    """With volumes: an instance first starts once those before it have been ready."""
    min_uptime_s: float = 5.0
    """A new task with no check is ready once it has run for this long."""


class Backoff(Value):
    initial_s: float = 1.0
    factor: float = 2.0
    max_s: float = 300.0
    stable_after_s: float = 60.0
    """A task that ran this long wipes out its instance's earlier failures."""


class Service(Value):
    name: str
    needs: Needs
    process: Process = Process()
    instances: int = 1
    constraints: tuple[Constraint, ...] = ()
    strategy: Strategy = Strategy.SPREAD
    rollout: Rollout = Rollout()
    backoff: Backoff = Backoff()
    replace_unreachable_after_s: float | None = 60.0
    """None waits until the task is known to be dead, as a service with volumes always does."""
    staging_timeout_s: float = 300.0
    autoscaling: Autoscaling | None = None

    @property
    def stateful(self) -> bool:
        return bool(self.needs.volumes)


def version_of(service: Service) -> str:
    """A digest of the parts that a running task cannot change."""
    return digest((service.needs, service.process, service.constraints))


def digest(value: object) -> str:
    """The same for equal values, in every process and every release."""
    return blake2b(msgspec.json.encode(_essence(value), order="sorted"), digest_size=6).hexdigest()


def _essence(value: object) -> object:
    """Plain data without the defaults, so that a field added later changes no digest."""
    match value:
        case Value():
            names, defaults = value.__struct_fields__, value.__struct_defaults__
            usual = dict(zip(reversed(names), reversed(defaults), strict=False))
            fields = ((name, getattr(value, name)) for name in names)
            return {name: _essence(v) for name, v in fields if (name, v) not in usual.items()}
        case tuple():
            return [_essence(item) for item in value]
        case float() if value.is_integer():
            return int(value)
    return value
