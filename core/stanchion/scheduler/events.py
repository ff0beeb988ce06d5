"""What the step function is told, besides Mesos's own reports."""

from stanchion.scaling.readings import Reading
from stanchion.values.autoscaling import Trigger
from stanchion.values.base import Value
from stanchion.values.reports import Report
from stanchion.values.services import Service
from stanchion.values.survey import Survey


class Tick(Value):
    """The time that the last decision's `wake_at` asked for has come."""

    queued_at: float | None = None
    """If it waited behind other events, later alarms stay set: their answers may be waiting too."""


class Surveyed(Value):
    """The answer to a `Look`: the survey, or why there is none."""

    survey: Survey | str
    orders: tuple[str, ...] = ()
    """Copied from the `Look`. A survey that nobody asked for has none, and just finds orphans."""


class Polled(Value):
    """The answer to a `Poll`: one reading for each of its triggers."""

    service: str
    triggers: tuple[Trigger, ...]
    readings: tuple[Reading, ...]


class Apply(Value):
    """Create or update all of these services, or none."""

    services: tuple[Service, ...]


class Scale(Value):
    service: str
    count: int


class Restart(Value):
    """Kill one instance's task now, or roll through all of them. Volumes stay."""

    service: str
    index: int | None = None


class Replace(Value):
    """Give up an instance's task, even an unreachable one, and destroy its volumes."""

    service: str
    index: int
    volumes: tuple[str, ...] = ()
    """The persistence IDs that the operator agreed to lose: exactly the instance's."""


class Remove(Value):
    """Stop a service. Its volumes stay."""

    service: str


class DestroyVolumes(Value):
    """Destroy orphans, or all the volumes of instances that are no longer wanted."""

    volumes: tuple[str, ...]


class Uninstall(Value):
    """Stop every service, destroy these volumes, and tear the framework down."""

    volumes: tuple[str, ...] = ()
    """The persistence IDs that the operator agreed to lose: at least all that are claimed."""
    force: bool = False
    """Tear down without waiting for agents that do not answer."""


Command = Apply | Scale | Restart | Replace | Remove | DestroyVolumes | Uninstall
Event = Report | Tick | Surveyed | Polled | Command
