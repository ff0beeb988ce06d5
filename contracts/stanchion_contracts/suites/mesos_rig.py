"""A scheduler that a test of the Mesos port drives by hand."""

import time
from collections.abc import Callable
from queue import Empty, SimpleQueue
from typing import TypeVar
from uuid import uuid4

from returns.pipeline import is_successful

from stanchion.ports import Mesos
from stanchion.values.calls import (
    Accept,
    Acknowledge,
    Call,
    Destroy,
    Framework,
    Launch,
    Operation,
    Subscribe,
    TaskInfo,
    Teardown,
    Unreserve,
)
from stanchion.values.offers import Offer, Pool, pool_offers
from stanchion.values.process import Process
from stanchion.values.reports import (
    Disconnected,
    Offers,
    Rejected,
    Report,
    Rescinded,
    Status,
    Subscribed,
    TaskState,
)
from stanchion.values.resources import Resource, Resources, contains, merge
from stanchion.values.survey import Survey

R = TypeVar("R", bound=Report)

SMALL = (Resource("cpus", 100), Resource("mem", 32_000))
SLEEP = Process(shell="sleep 600", kill_grace_s=1)


class Session:
    """One subscription. It holds the offers that arrive, and acknowledges the statuses it reads."""

    def __init__(self, mesos: Mesos, request: Subscribe, patience_s: float) -> None:
        self.seen: list[Report] = []
        self.acknowledging = True
        self._patience_s = patience_s
        self._offers: dict[str, Offer] = {}
        self._reports: SimpleQueue[Report] = SimpleQueue()
        self.subscription = mesos.subscribe(request, self._reports.put)

    @property
    def framework_id(self) -> str:
        first = self.seen[0] if self.seen else self.expect(Subscribed)
        assert isinstance(first, Subscribed), f"the first report is {first}"
        return first.framework_id

    def send(self, call: Call) -> None:
        result = self.subscription.send(call)
        assert is_successful(result), f"{type(call).__name__} failed: {result.failure()}"

    def expect(self, kind: type[R], wanted: Callable[[R], bool] = lambda _: True) -> R:
        """The next such report, passing over any others."""
        deadline = time.monotonic() + self._patience_s
        while report := self._read(deadline):
            if isinstance(report, kind) and wanted(report):
                return report
            assert not isinstance(report, Rejected | Disconnected), f"it ended with {report}"
        raise AssertionError(f"no such {kind.__name__} came; the last were {self.seen[-3:]}")

    def during(self, seconds: float) -> list[Report]:
        deadline = time.monotonic() + seconds
        return list(iter(lambda: self._read(deadline), None))

    def status(self, task: TaskInfo, state: TaskState) -> Status:
        awaited = state, TaskState.FAILED, TaskState.ERROR
        status = self.expect(Status, lambda s: s.task_id == task.id and s.state in awaited)
        assert status.state is state, f"in place of {state} came {status}"
        return status

    def pool(self, wanted: Resources = SMALL) -> Pool:
        """Takes the offers of an agent, once they hold all of `wanted`."""
        while True:
            for pool in pool_offers(self._offers.values()):
                if contains(pool.resources, wanted):
                    for offer_id in pool.offer_ids:
                        del self._offers[offer_id]
                    return pool
            self.expect(Offers)

    def accept(self, pool: Pool, *operations: Operation) -> None:
        self.send(Accept(pool.offer_ids, operations, refuse_s=0))

    def launch(self, process: Process = SLEEP, name: str = "task") -> TaskInfo:
        pool = self.pool()
        task = TaskInfo(f"{name}.{uuid4()}", name, pool.site.agent, SMALL, process)
        self.accept(pool, Launch((task,)))
        return task

    def _read(self, deadline: float) -> Report | None:
        try:
            report = self._reports.get(timeout=max(0, deadline - time.monotonic()))
        except Empty:
            return None
        self.seen.append(report)
        match report:
            case Offers(offers):
                self._offers.update((offer.id, offer) for offer in offers)
            case Rescinded(offer_id):
                self._offers.pop(offer_id, None)
            case Status(agent=str(agent), uuid=str(uuid)) if self.acknowledging:
                self.send(Acknowledge(report.task_id, agent, uuid))
        return report


class Rig:
    """A framework with a name and role of its own, so that a test disturbs nobody."""

    def __init__(self, mesos: Mesos, principal: str | None, patience_s: float) -> None:
        name = f"stanchion-test-{uuid4().hex[:12]}"
        self.mesos = mesos
        self.framework = Framework(name, name, principal, failover_timeout_s=600)
        self._patience_s = patience_s

    def start(self, framework_id: str | None = None) -> Session:
        return Session(self.mesos, Subscribe(self.framework, framework_id), self._patience_s)

    def subscribe(self, framework_id: str | None = None) -> Session:
        session = self.start(framework_id)
        assert session.framework_id and framework_id in (None, session.framework_id)
        return session

    def survey(self, wanted: Callable[[Survey], object] = lambda _: True) -> Survey:
        """The first survey that is as wanted."""
        deadline = time.monotonic() + self._patience_s
        while True:
            result = self.mesos.survey()
            assert is_successful(result), f"the survey failed: {result.failure()}"
            if wanted(result.unwrap()):
                return result.unwrap()
            assert time.monotonic() < deadline, "the survey never showed what was expected"
            time.sleep(0.05)

    def framework_ids(self, survey: Survey) -> list[str]:
        return [each.id for each in survey.frameworks if each.name == self.framework.name]

    def reserved(self, survey: Survey) -> list[Resources]:
        """What is reserved for our role, on each agent that has any."""
        role = self.framework.role
        ours = (tuple(r for r in agent.total if r.role == role) for agent in survey.agents)
        return list(filter(None, ours))

    def clean_up(self) -> None:
        self._tear_down()  # Which kills the tasks, and so frees what they had reserved.
        if leftovers := self.reserved(self.survey()):
            session = self.subscribe()
            for resources in leftovers:
                volumes = tuple(resource for resource in resources if resource.volume)
                bare = merge(
                    Resource(r.name, r.amount, r.reservations, r.source) for r in resources
                )
                destroy = (Destroy(volumes),) if volumes else ()
                session.accept(session.pool(resources), *destroy, Unreserve(bare))
            self.survey(lambda survey: not self.reserved(survey))
            self._tear_down()

    def _tear_down(self) -> None:
        for framework_id in self.framework_ids(self.survey()):
            self.subscribe(framework_id).send(Teardown())
        self.survey(lambda survey: not self.framework_ids(survey))
