"""A service, as an operator defines it."""

from hashlib import blake2b

import msgspec

from stanchion.values.autoscaling import Autoscaling
from stanchion.values.base import Value
from stanchion.values.needs import Constraint, Needs, Strategy
from stanchion.values.process import Process


class Rollout(Value):
    """How far an update may stray from the wanted count, as shares of it.

    A service with volumes ignores both: it is updated one instance at a time.
    """

    min_healthy: float = 1.0
    max_surge: float = 0.25
    """Above zero it allows at least one extra task. At zero, at least one may be down."""
    ordered_start: bool = True
    """With volumes: an instance first starts once those before it have been ready."""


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
    # Through plain data, so that a duration of 10 and one of 10.0 are the same definition.
    plain = msgspec.json.Decoder(float_hook=_number).decode(msgspec.json.encode(value))
    return blake2b(msgspec.json.encode(plain, order="sorted"), digest_size=6).hexdigest()


def _number(text: str) -> float:
    number = float(text)
    return int(number) if number.is_integer() else number
