"""One subscription, as the loop sees it."""

from collections.abc import Callable
from typing import NamedTuple

from returns.pipeline import is_successful

from stanchion.ports import Mesos, Subscription
from stanchion.values.calls import Call, Subscribe
from stanchion.values.reports import Disconnected, Rejected, Report, Status
from stanchion_adapters.runtime.clock import Clock

PAUSE_S = 5.0
"""After a longer gap in the loop's work, the stream may have ended without our knowing yet."""


class Delivery(NamedTuple):
    channel: "Channel"
    report: Report


class Channel:
    """It exists from the step that asks for it, so that calls and reports know whose they are."""

    def __init__(self, mesos: Mesos, clock: Clock, post: Callable[[Delivery], None]) -> None:
        self._mesos = mesos
        self._clock = clock
        self._post = post
        self._subscription: Subscription | None = None
        self._awake_at = self._vouched_at = clock()
        self._ended_at = float("inf")
        self._queued: set[Status] = set()
        self.closed = False

    @property
    def good_until(self) -> float:
        """The last time at which the stream is known to have stood."""
        return min(self._vouched_at, self._ended_at)

    def vouch(self) -> None:
        """The loop is awake, and has heard nothing against the stream."""
        now = self._clock()
        if now - self._awake_at < PAUSE_S:
            self._vouched_at = now
        self._awake_at = now

    def send(self, call: Subscribe | Call) -> Disconnected | None:
        """A call that fails closes the channel, and gives the event to step with."""
        if isinstance(call, Subscribe):
            self._subscription = self._mesos.subscribe(call, self._deliver)
        elif self._subscription and not is_successful(sent := self._subscription.send(call)):
            self.close()
            return Disconnected(f"{type(call).__name__.upper()} failed: {sent.failure()}")
        return None

    def close(self) -> None:
        self.closed = True
        if self._subscription:
            self._subscription.close()

    def take(self, report: Report) -> None:
        """The report has left the queue."""
        if isinstance(report, Status):
            self._queued.discard(report)
        elif isinstance(report, Disconnected | Rejected):
            self.close()

    def _deliver(self, report: Report) -> None:
        if isinstance(report, Status) and report.uuid:
            # Agents repeat what is not yet acknowledged, which would bury a loop that is behind.
            if report in self._queued:
                return
            self._queued.add(report)
        elif isinstance(report, Disconnected):
            self._ended_at = self._clock() - report.silent_s
        elif isinstance(report, Rejected):
            self._ended_at = self._clock()
        self._post(Delivery(self, report))
