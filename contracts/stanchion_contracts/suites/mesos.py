"""The contract of the Mesos port. Subclass the suite, and say how to open your adapter:

class TestMyAdapter(MesosContract):
    def open_mesos(self, master):
        return MyAdapter(master)

It runs against the fake master, or the real one whose URL is in STANCHION_TEST_MESOS. There it
needs an agent with 1 cpu, 256 MB, 64 MB of disk and a port unreserved, and the right to use any
role, as the principal in STANCHION_MESOS_USER if that is set. It removes all that it makes.
The tests that inject a fault always use the fake.
"""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import closing, contextmanager
from uuid import uuid4

import pytest
from msgspec.structs import replace
from returns.pipeline import is_successful

from stanchion.ports import Mesos
from stanchion.values.calls import (
    AnswerInverseOffers,
    Create,
    Decline,
    Destroy,
    Grow,
    Kill,
    Launch,
    Reconcile,
    Reserve,
    Revive,
    Suppress,
    TaskInfo,
    Teardown,
    Unreserve,
)
from stanchion.values.needs import Port
from stanchion.values.offers import Window
from stanchion.values.process import Check, Probe
from stanchion.values.reports import (
    AgentLost,
    Disconnected,
    InverseOffers,
    Offers,
    Rejected,
    Rescinded,
    Status,
    TaskState,
)
from stanchion.values.resources import Persistence, Reservation, Resource, contains
from stanchion_contracts.master.agents import fail_over, partition_agent
from stanchion_contracts.master.offers import schedule_maintenance
from stanchion_contracts.master.server import FakeMasterServer
from stanchion_contracts.suites.mesos_rig import SLEEP, SMALL, Rig


class MesosContract(ABC):
    patience_s = 60.0
    """How long to wait for what must happen."""
    quiet_s = 0.3
    """How long to watch for what must not."""

    @abstractmethod
    def open_mesos(self, master: str) -> Mesos:
        """The adapter, for the master at this URL."""

    @contextmanager
    def rig_on(self, master: str, principal: str | None = "tester") -> Iterator[Rig]:
        with closing(self.open_mesos(master)) as mesos:
            yield Rig(mesos, principal, self.patience_s)

    @pytest.fixture
    def fake(self) -> Iterator[FakeMasterServer]:
        with FakeMasterServer(1) as server:
            yield server

    @pytest.fixture
    def faulty(self, fake: FakeMasterServer) -> Iterator[Rig]:
        with self.rig_on(fake.url) as rig:
            yield rig

    @pytest.fixture
    def rig(self, request: pytest.FixtureRequest) -> Iterator[Rig]:
        master = os.environ.get("STANCHION_TEST_MESOS") or request.getfixturevalue("fake").url
        with self.rig_on(master, os.environ.get("STANCHION_MESOS_USER") or "tester") as rig:
            yield rig
            rig.clean_up()

    def test_offers_agree_with_the_survey(self, rig: Rig) -> None:
        session = rig.subscribe()
        pool, survey = session.pool(), rig.survey()
        (agent,) = (each for each in survey.agents if each.site.agent == pool.site.agent)
        (ours,) = (each for each in survey.frameworks if each.id == session.framework_id)
        assert pool.role == rig.framework.role
        assert pool.site == replace(agent.site, has_gpus=pool.site.has_gpus)
        assert contains(agent.total, pool.resources) and contains(agent.total, agent.free)
        assert (ours.name, ours.roles) == (rig.framework.name, (rig.framework.role,))
        assert ours.principal == rig.framework.principal

    def test_a_task_runs_until_it_is_killed(self, rig: Rig) -> None:
        session = rig.subscribe()
        task = session.launch(name="tâche №1")
        running = session.status(task, TaskState.RUNNING)
        assert running.agent == task.agent and running.uuid
        (listed,) = (each for each in rig.survey().tasks if each.status.task_id == task.id)
        assert (listed.status.state, listed.status.agent) == (TaskState.RUNNING, task.agent)
        assert (listed.framework_id, set(listed.resources)) == (session.framework_id, set(SMALL))
        session.send(Kill(task.id, task.agent))
        session.status(task, TaskState.KILLING)
        session.status(task, TaskState.KILLED)
        assert task.id not in [each.status.task_id for each in rig.survey().tasks]

    def test_only_the_scheduler_acknowledges(self, rig: Rig) -> None:
        first = rig.subscribe()
        first.acknowledging = False
        first.launch()
        unstored = first.expect(Status)
        assert not any(isinstance(report, Status) for report in first.during(self.quiet_s))
        first.subscription.close()
        assert rig.subscribe(first.framework_id).expect(Status) == unstored

    def test_checks_and_ports(self, rig: Rig) -> None:
        session = rig.subscribe()
        pool = session.pool()
        ports = next(r for r in pool.resources if r.name == "ports" and not r.reservations)
        assert isinstance(ports.amount, tuple)
        number = ports.amount[0][0]
        check = Check(Probe.COMMAND, f'test "$PORT" = {number}', interval_s=0.2)
        process = replace(SLEEP, env=(("PORT", str(number)),), health=check, readiness=check)
        resources = (*SMALL, replace(ports, amount=((number, number),)))
        task = TaskInfo("t", "t", pool.site.agent, resources, process, (Port("http", number),))
        session.accept(pool, Launch((task,)))
        session.expect(Status, lambda status: (status.healthy, status.check) == (True, 0))

    def test_a_refused_launch_is_a_status_and_not_a_failed_call(self, rig: Rig) -> None:
        session = rig.subscribe()
        pool = session.pool()
        task = TaskInfo("t", "t", pool.site.agent, (Resource("cpus", 10**9),), SLEEP)
        session.accept(pool, Launch((task,)))
        refused = session.status(task, TaskState.ERROR)
        assert (refused.uuid, refused.source) == (None, "SOURCE_MASTER")
        assert refused.reason == "REASON_TASK_INVALID" and refused.message
        session.accept(pool, Launch((task,)))
        assert session.status(task, TaskState.DROPPED).reason == "REASON_INVALID_OFFERS"

    def test_reconciliation_names_the_agent(self, rig: Rig) -> None:
        session = rig.subscribe()
        task = session.launch()
        session.status(task, TaskState.RUNNING)
        session.send(Reconcile((("here", task.agent), ("nowhere", None))))
        answers = {s.task_id: s.state for s in (session.expect(Status), session.expect(Status))}
        assert answers == {"here": TaskState.GONE, "nowhere": TaskState.UNKNOWN}
        session.send(Reconcile())
        assert session.status(task, TaskState.RUNNING).reason == "REASON_RECONCILIATION"

    def test_a_volume_comes_back_exactly_as_it_was_made(self, rig: Rig) -> None:
        session, principal = rig.subscribe(), rig.framework.principal
        labels = ("bare", None), ("empty", ""), ("owner", "é")
        ours = (Reservation(rig.framework.role, True, principal, labels),)
        disk, cpus, mem = (replace(r, reservations=ours) for r in (Resource("disk", 8_001), *SMALL))
        volume = replace(disk, volume=Persistence(str(uuid4()), "data", principal))
        pool = session.pool((*SMALL, Resource("disk", 64_000)))
        task = TaskInfo("t", "t", pool.site.agent, (cpus, mem, volume), SLEEP)
        reserve = Reserve((cpus, mem, replace(disk, amount=16_002)))
        session.accept(pool, reserve, Create((volume,)), Launch((task,)))
        session.status(task, TaskState.RUNNING)
        (agent,) = (each for each in rig.survey().agents if each.site.agent == task.agent)
        assert volume in agent.total and volume not in agent.free and disk in agent.free
        session.send(Kill(task.id, task.agent))
        session.status(task, TaskState.KILLED)
        session.accept(session.pool((volume, disk)), Grow(volume, disk))
        grown = replace(volume, amount=16_002)
        pool = session.pool((grown, cpus, mem))
        session.accept(pool, Destroy((grown,)), Unreserve(reserve.resources))
        rig.survey(lambda survey: not rig.reserved(survey))

    def test_filters_and_suppression_last_until_revived(self, rig: Rig) -> None:
        session = rig.subscribe()
        for suppressed, refuse_s in ((False, 3600), (True, 0)):
            pool = session.pool()
            if suppressed:
                session.send(Suppress())
            session.send(Decline(pool.offer_ids, refuse_s))
            offers = [
                o for r in session.during(self.quiet_s) if isinstance(r, Offers) for o in r.offers
            ]
            assert pool.site not in [offer.site for offer in offers]
            session.send(Revive())
            session.expect(Offers)

    def test_closing_leaves_the_tasks_running(self, rig: Rig) -> None:
        first = rig.subscribe()
        task = first.launch()
        first.status(task, TaskState.RUNNING)
        first.subscription.close()
        first.subscription.close()
        assert not is_successful(first.subscription.send(Kill(task.id, task.agent)))
        assert not any(isinstance(r, Rejected | Disconnected) for r in first.during(self.quiet_s))
        second = rig.subscribe(first.framework_id)
        second.send(Reconcile(((task.id, task.agent),)))
        second.status(task, TaskState.RUNNING)

    def test_closing_drops_the_connection(self, rig: Rig) -> None:
        rig.framework = replace(rig.framework, failover_timeout_s=0)
        rig.subscribe().subscription.close()
        rig.survey(lambda survey: not rig.framework_ids(survey))

    def test_one_that_is_failed_over_does_not_fight_back(self, rig: Rig) -> None:
        first = rig.subscribe()
        second = rig.subscribe(first.framework_id)
        assert first.expect(Rejected) == Rejected("Framework failed over")
        assert not is_successful(first.subscription.send(Revive()))
        assert first.during(self.quiet_s) == []
        second.send(Revive())

    def test_a_removed_framework_is_told_so(self, rig: Rig) -> None:
        first = rig.subscribe()
        first.send(Teardown())
        first.expect(Disconnected)
        second = rig.start(first.framework_id)
        assert second.expect(Rejected) == Rejected("Framework has been removed")
        assert second.during(self.quiet_s) == [] and len(second.seen) == 1

    def test_a_broken_stream_is_reported_once(self, faulty: Rig, fake: FakeMasterServer) -> None:
        session = faulty.subscribe()
        fake.close_streams()
        assert session.expect(Disconnected).silent_s == 0
        assert session.during(self.quiet_s) == []
        assert len(fake.calls("SUBSCRIBE")) == 1

    def test_a_silent_stream_is_given_up(self) -> None:
        with FakeMasterServer(1, heartbeat_s=0.2) as fake, self.rig_on(fake.url) as rig:
            session = rig.subscribe()
            fake.silence_streams()
            assert 0.4 <= session.expect(Disconnected).silent_s < 15
            rig.subscribe(session.framework_id).pool()

    def test_a_failed_call_is_not_sent_again(self, faulty: Rig, fake: FakeMasterServer) -> None:
        session = faulty.subscribe()
        fake.fail_next("REVIVE", applied=True)
        assert not is_successful(session.subscription.send(Revive()))
        assert len(fake.calls("REVIVE")) == 1

    def test_no_leader_is_a_report_and_not_an_exception(
        self, faulty: Rig, fake: FakeMasterServer
    ) -> None:
        for fault in (fake.be_unavailable, fake.stop):
            fault()
            assert faulty.start().expect(Disconnected).cause
            assert not is_successful(faulty.mesos.survey())

    def test_a_follower_leads_to_the_leader(self, faulty: Rig, fake: FakeMasterServer) -> None:
        with FakeMasterServer(2) as leader:
            fake.redirect_to(leader.url)
            faulty.subscribe().send(Revive())
            assert len(leader.calls("REVIVE")) == 1
            assert len(faulty.survey().agents) == 2

    def test_an_agent_that_is_cut_off(self, faulty: Rig, fake: FakeMasterServer) -> None:
        session = faulty.subscribe()
        task = session.launch()
        session.status(task, TaskState.RUNNING)
        (offer_id,) = session.pool().offer_ids
        fake.apply(partition_agent, task.agent)
        assert session.expect(AgentLost) == AgentLost(task.agent)
        assert Rescinded(offer_id) in session.seen
        assert any(isinstance(r, Status) and r.state is TaskState.UNREACHABLE for r in session.seen)
        survey = faulty.survey()
        assert [each.status.state for each in survey.tasks] == [TaskState.UNREACHABLE]
        assert survey.agents == ()

    def test_agents_yet_to_return_are_counted(self, faulty: Rig, fake: FakeMasterServer) -> None:
        fake.apply(fail_over)
        assert faulty.survey().returning_agents == 1

    def test_maintenance(self, faulty: Rig, fake: FakeMasterServer) -> None:
        session, window = faulty.subscribe(), Window(2e9, 2e9 + 60)
        task = session.launch()
        fake.apply(schedule_maintenance, task.agent, window)
        (inverse,) = session.expect(InverseOffers).offers
        assert (inverse.agent, inverse.window) == (task.agent, window)
        session.send(AnswerInverseOffers((inverse.id,), accept=True))
        assert len(fake.calls("ACCEPT_INVERSE_OFFERS")) == 1
        assert session.pool().maintenance == faulty.survey().agents[0].maintenance == window
