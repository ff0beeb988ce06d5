"""A STAN channel as it really is, and as its monitor shows it."""

from stanchion.scaling import stan
from stanchion.scaling.readings import Reading, Unknown
from stanchion.values.autoscaling import StanQueue
from stanchion.values.base import Value

RETAINED = 100
ADDRESS = StanQueue(("http://stan.invalid:8222",), "jobs", "durable", "workers")


class Channel(Value):
    """By default its history is longer than its retention, so counts and sequences differ."""

    published: int = 1000
    delivered: int = 1000
    unacknowledged: int = 0
    subscribed: bool = True
    monitored: bool = True

    @property
    def backlog(self) -> int:
        return min(RETAINED, self.published - self.delivered + self.unacknowledged)

    def read(self) -> Reading:
        """Through the core's own lag rule."""
        if not self.monitored:
            return Unknown("the monitor does not answer")
        group = f"{ADDRESS.durable_name}:{ADDRESS.queue_group}"
        members = (stan.StanMember(self.delivered, self.unacknowledged, group),)
        page = stan.StanChannel(
            min(RETAINED, self.published), self.published, members if self.subscribed else ()
        )
        return stan.stan_backlog(
            page, durable_name=ADDRESS.durable_name, queue_group=ADDRESS.queue_group
        )
