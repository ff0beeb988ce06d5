import inspect

import pytest
from msgspec.structs import replace
from returns.result import Failure, Success

from stanchion.values.calls import Acknowledge, Kill, Reconcile, Teardown
from stanchion.values.reports import Disconnected, Offers, Rejected, Status
from stanchion_adapters.mesos.connect import open_mesos
from stanchion_contracts.master.server import FakeMasterServer
from stanchion_contracts.suites.mesos import MesosContract


class TestDrivers(MesosContract):
    @pytest.fixture(autouse=True)
    def choose(self, driver):
        self.driver = driver

    def open_mesos(self, master):
        return open_mesos(master, self.driver)


class Passing:
    """A real subscription, with a hook at each place where an adapter could go wrong."""

    def __init__(self, mesos, request, deliver):
        self.mesos, self.request, self.deliver = mesos, request, deliver
        self.inner = mesos.subscribe(request, self.receive)

    def receive(self, report):
        self.deliver(report)

    def send(self, call):
        return self.inner.send(call)

    def close(self):
        self.inner.close()


class TearsDownOnClose(Passing):
    def close(self):
        self.inner.send(Teardown())
        self.inner.close()


class LeavesTheSocketOpen(Passing):
    def close(self):
        self.deliver = lambda report: None


class AcknowledgesByItself(Passing):
    def receive(self, report):
        if isinstance(report, Status) and report.uuid:
            self.inner.send(Acknowledge(report.task_id, report.agent, report.uuid))
        self.deliver(report)


class ForgetsTheAgent(Passing):
    def send(self, call):
        if isinstance(call, Reconcile):
            call = Reconcile(tuple((task, None) for task, _ in call.tasks))
        return self.inner.send(call)


class Retries(Passing):
    def send(self, call):
        return self.inner.send(call).lash(lambda _: self.inner.send(call))


class DropsCallsSilently(Passing):
    def send(self, call):
        return self.inner.send(call).lash(lambda _: Success(None))


class Resubscribes(Passing):
    def receive(self, report):
        self.deliver(report)
        if isinstance(report, Disconnected):
            self.inner = self.mesos.subscribe(self.request, self.deliver)


class SwallowsErrors(Passing):
    def receive(self, report):
        self.deliver(Disconnected("error") if isinstance(report, Rejected) else report)


class HasNoWatchdog(Passing):
    def receive(self, report):
        if not (isinstance(report, Disconnected) and report.silent_s):
            self.deliver(report)


class LosesReservations(Passing):
    def receive(self, report):
        if isinstance(report, Offers):
            report = Offers(
                tuple(
                    replace(o, resources=tuple(replace(r, reservations=()) for r in o.resources))
                    for o in report.offers
                )
            )
        self.deliver(report)


class Wrapped:
    def __init__(self, master, subscription):
        self.mesos, self.subscription = open_mesos(master), subscription
        self.survey, self.close = self.mesos.survey, self.mesos.close

    def subscribe(self, request, deliver):
        return self.subscription(self.mesos, request, deliver)


def suite_for(subscription):
    class Suite(MesosContract):
        def open_mesos(self, master):
            return Wrapped(master, subscription)

    return Suite()


@pytest.mark.parametrize(
    ("broken", "test"),
    [
        (TearsDownOnClose, MesosContract.test_closing_leaves_the_tasks_running),
        (LeavesTheSocketOpen, MesosContract.test_closing_drops_the_connection),
        (AcknowledgesByItself, MesosContract.test_only_the_scheduler_acknowledges),
        (ForgetsTheAgent, MesosContract.test_reconciliation_names_the_agent),
        (Retries, MesosContract.test_a_failed_call_is_not_sent_again),
        (DropsCallsSilently, MesosContract.test_one_that_is_failed_over_does_not_fight_back),
        (Resubscribes, MesosContract.test_a_broken_stream_is_reported_once),
        (SwallowsErrors, MesosContract.test_a_removed_framework_is_told_so),
        (HasNoWatchdog, MesosContract.test_a_silent_stream_is_given_up),
        (LosesReservations, MesosContract.test_a_volume_comes_back_exactly_as_it_was_made),
    ],
)
def test_a_broken_adapter_fails(broken, test):
    suite = suite_for(broken)
    suite.patience_s = suite.quiet_s = 1.5
    with FakeMasterServer(1) as fake, suite.rig_on(fake.url) as rig:
        fixtures = {"self": suite, "rig": rig, "faulty": rig, "fake": fake}
        with pytest.raises(AssertionError):
            test(*(fixtures[name] for name in inspect.signature(test).parameters))


def test_a_test_that_stops_halfway_leaves_nothing_behind():
    class StopsAtTheKill(Passing):
        def send(self, call):
            return Failure("stop") if isinstance(call, Kill) else self.inner.send(call)

    suite = suite_for(StopsAtTheKill)
    with FakeMasterServer(1) as fake, suite.rig_on(fake.url) as rig:
        before = rig.survey()
        with pytest.raises(AssertionError, match="Kill failed"):
            suite.test_a_volume_comes_back_exactly_as_it_was_made(rig)
        assert rig.reserved(rig.survey())
        rig.clean_up()
        after = rig.survey()
    assert (after.frameworks, after.tasks) == ((), ())
    assert set(after.agents[0].free) == set(before.agents[0].total)
