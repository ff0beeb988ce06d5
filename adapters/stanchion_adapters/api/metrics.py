"""Prometheus metrics, worked out when they are scraped."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Metric, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from stanchion.scheduler.state import Link, State
from stanchion.scheduler.views import status
from stanchion_adapters.runtime.scheduler import Scheduler

COUNTERS = {
    "terms": ("Elections won", ()),
    "writes": ("Records written or deleted", ()),
    "events": ("Events stepped", ("type",)),
    "calls": ("Calls sent to Mesos", ("type",)),
    "decisions": ("Decisions logged", ("topic",)),
}
SERVICE_GAUGES = {
    "wanted": "Instances wanted",
    "ready": "Wanted instances that are ready",
    "outdated": "Wanted instances that an update has yet to reach",
    "settled": "Whether exactly the wanted instances run, all ready and up to date",
    "lag": "Messages waiting; absent while that is unknown",
}


def registry_of(scheduler: Scheduler) -> CollectorRegistry:
    registry = CollectorRegistry()
    registry.register(_SchedulerCollector(scheduler))
    ProcessCollector(registry=registry)
    return registry


class _SchedulerCollector(Collector):
    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler

    def collect(self) -> Iterator[Metric]:
        state, tallies = self._scheduler.state, dict(self._scheduler.tallies)
        subscribed = state is not None and state.link is Link.SUBSCRIBED
        yield _gauge("leading", "Whether this process leads", state is not None)
        yield _gauge("subscribed", "Whether it is subscribed to Mesos", subscribed)
        for name, (meaning, labels) in COUNTERS.items():
            counter = CounterMetricFamily(f"stanchion_{name}", meaning, labels=labels)
            for (counted, kind), count in sorted(tallies.items()):
                if counted == name:
                    counter.add_metric([kind] if labels else [], count)
            yield counter
        if state:
            yield from _of_state(state)


def _of_state(state: State) -> Iterator[Metric]:
    view = status(state, tasks=False)
    yield _gauge("unowned_tasks", "Live tasks of services with no record", len(view.unowned_tasks))
    yield _gauge("orphan_volumes", "Volumes of ours that no record claims", view.orphan_volumes)
    yield _gauge("pending_orders", "Releases that Mesos has yet to show done", view.pending_orders)
    for name, meaning in SERVICE_GAUGES.items():
        gauge = GaugeMetricFamily(f"stanchion_service_{name}", meaning, labels=["service"])
        for service in view.services:
            if (value := getattr(service, name)) is not None:
                gauge.add_metric([service.name], value)
        yield gauge


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"stanchion_{name}", meaning, value=value)
