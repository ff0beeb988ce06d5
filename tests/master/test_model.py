"""What Mesos does that no recording shows."""

import pytest
from msgspec.structs import replace

from stanchion.values import calls
from stanchion.values.offers import Site, Window
from stanchion.values.process import Check, Container, Probe, Process
from stanchion.values.reports import AgentLost, InverseOffers, Offers, Rescinded, Status
from stanchion.values.resources import Persistence, Reservation, Resource
from stanchion_contracts import master
from stanchion_contracts.master.messages import (
    FrameworkInfo,
    FullAccept,
    FullSubscribe,
    ReconcileOperations,
    Shrink,
    Tracked,
)

MINE = (Reservation("db", True, "ops"),)
DISK = Resource("disk", 1000, MINE)
VOLUME = replace(DISK, volume=Persistence("v0", "data", "ops"))
CPU = Resource("cpus", 1000)
PREPARE = calls.Reserve((DISK,)), calls.Create((VOLUME,))
WHO = calls.Framework("test", "db", "ops")
ID = "fake-0000"


def task(task_id="t", resources=(CPU, VOLUME), agent="a1", **process):
    return calls.Launch((calls.TaskInfo(task_id, "t", agent, resources, Process("x", **process)),))


class World:
    def __init__(self, state=None):
        self.state = state or master.cluster(1)
        self.subscribe()

    def do(self, move, *args, **options):
        step = move(self.state, *args, **options)
        self.state = step.state
        return [event for _, event in step.sent]

    def subscribe(self, framework_id=None, stream="s"):
        return self.do(master.subscribe, stream, calls.Subscribe(WHO, framework_id))

    def call(self, request):
        return self.do(master.call, "s", request)

    def offer(self, agent="a1", **options):
        events = self.do(master.allocate, agent, **options)
        return next((each.offers[0] for each in events if isinstance(each, Offers)), None)

    def accept(self, *operations, refuse_s=0):
        return self.call(FullAccept((self.offer().id,), operations, refuse_s))

    def acknowledge(self, events):
        """Every status that follows from these, once each has been acknowledged."""
        statuses = [each for each in events if isinstance(each, Status)]
        for status in statuses:
            if status.uuid:
                statuses += self.call(calls.Acknowledge(status.task_id, status.agent, status.uuid))
        return [status.state.name for status in statuses]

    def run(self):
        self.accept(*PREPARE, task())
        self.acknowledge(self.do(master.start_task, self.state.find("t")))
        return self.state.find("t")

    def reconcile(self, agent="a1"):
        return self.acknowledge(self.call(calls.Reconcile((("t", agent),))))


@pytest.fixture
def world():
    return World()


def test_a_removed_frameworks_volume_is_offered_while_its_task_still_dies(world):
    ref = world.run()
    world.do(master.tear_down, ID)
    world.subscribe()
    assert VOLUME in world.offer().resources
    assert [each.volumes for _, each in world.state.alive()] == [("v0",)]
    assert world.do(master.end_task, ref) == []
    assert world.state.tasks() == []


def test_a_volume_counts_as_written_from_its_first_start_until_it_is_destroyed(world):
    world.accept(*PREPARE, task())
    assert not world.state.agents["a1"].written
    world.acknowledge(world.do(master.start_task, world.state.find("t")))
    world.acknowledge(world.do(master.end_task, world.state.find("t")))
    assert world.state.agents["a1"].written == {"v0"}
    world.accept(calls.Destroy((VOLUME,)))
    assert not world.state.agents["a1"].written


def test_what_is_sent_to_a_silent_agent_is_lost(world):
    world.do(master.silence_agent, "a1")
    world.accept(*PREPARE, task())
    assert VOLUME in master.survey(world.state).agents[0].total
    assert world.reconcile() == ["STAGING"]
    assert world.acknowledge(world.do(master.return_agent, "a1")) == ["DROPPED"]
    assert VOLUME not in world.offer().resources


def test_a_kill_reaches_a_silent_agent_when_it_answers_again(world):
    world.run()
    world.do(master.silence_agent, "a1")
    assert world.call(calls.Kill("t")) == []
    assert world.acknowledge(world.do(master.return_agent, "a1")) == ["KILLING"]


def test_a_task_that_ended_behind_a_partition_is_reported_when_its_agent_returns(world):
    world.run()
    world.do(master.partition_agent, "a1")
    assert world.state.alive()
    assert world.do(master.reboot_agent, "a1") == []
    assert not world.state.alive()
    assert world.reconcile() == ["UNREACHABLE"]
    assert world.acknowledge(world.do(master.return_agent, "a1")) == ["FAILED", "FAILED"]
    assert world.reconcile() == ["GONE"]


def test_an_agent_marked_gone_runs_its_tasks_until_it_returns(world):
    ref = world.run()
    world.do(master.partition_agent, "a1")
    assert world.acknowledge(world.do(master.mark_agent_gone, "a1")) == ["GONE_BY_OPERATOR"]
    assert world.state.task(ref).life is master.Life.RUNNING
    world.do(master.return_agent, "a1")
    assert world.state.task(ref).life is master.Life.DYING
    assert world.reconcile() == ["GONE_BY_OPERATOR"]
    assert world.offer() is None


def test_a_new_agent_id_brings_the_same_volume(world):
    world.run()
    lost, failure = world.do(master.restart_agent, "a1", "a9")
    assert (lost.state.name, failure) == ("LOST", AgentLost("a1"))
    assert VOLUME in world.offer("a9").resources
    assert world.state.agents["a9"].written == {"v0"}
    assert world.reconcile() == ["UNKNOWN"]


def test_a_new_master_does_not_answer_for_an_agent_that_has_yet_to_return(world):
    world.run()
    world.do(master.fail_over)
    world.subscribe(ID)
    assert master.survey(world.state).returning_agents == 1
    assert world.reconcile() == world.reconcile(agent=None) == []
    assert world.do(master.partition_agent, "a1") == [AgentLost("a1")]
    assert world.reconcile() == ["UNREACHABLE"]


def test_a_new_master_starts_no_failover_timer_and_forgets_removals(world):
    world.run()
    world.do(master.fail_over)
    world.do(master.return_agent, "a1")
    world.do(master.time_out_framework, ID)
    assert [each.name for each in master.survey(world.state).frameworks] == ["test"]
    world.do(master.tear_down, ID)
    assert world.subscribe(ID)[0].message == "Framework has been removed"
    world.do(master.fail_over)
    assert world.subscribe(ID)[0].framework_id == ID


def test_a_failed_create_leaves_the_reservation(world):
    world.do(master.fail_next_create, "a1")
    assert world.acknowledge(world.accept(*PREPARE, task())) == ["ERROR"]
    assert DISK in world.offer().resources


def test_a_task_killed_in_staging_never_starts(world):
    world.accept(*PREPARE, task())
    (killed,) = world.call(calls.Kill("t"))
    assert killed.reason == "REASON_TASK_KILLED_DURING_LAUNCH"
    assert world.do(master.start_task, world.state.find("t")) == []


def test_a_wrong_acknowledgement_changes_nothing(world):
    world.accept(*PREPARE, task())
    (starting,) = world.do(master.start_task, world.state.find("t"))
    before = world.state
    world.call(calls.Acknowledge("t", "a1", "other"))
    assert world.state is before
    assert world.do(master.resend_update, world.state.find("t")) == [starting]


def test_a_call_over_a_superseded_stream_is_refused(world):
    world.subscribe(ID, stream="newer")
    step = master.call(world.state, "s", calls.Teardown())
    assert step.refused
    assert step.state is world.state


def test_a_filter_hides_only_what_was_refused(world):
    world.accept(calls.Reserve((DISK,)), refuse_s=60)
    world.call(calls.Decline((world.offer().id,), 60))
    assert world.offer() is None
    world.do(master.expire_filters, "a1")
    assert DISK in world.offer().resources


def test_frameworks_in_one_role_are_offered_each_others_volumes(world):
    world.accept(*PREPARE)
    world.subscribe(stream="other")
    assert VOLUME in world.offer(framework_id="fake-0001").resources


def test_a_volume_alone_is_not_offered(world):
    world.accept(*PREPARE, task(resources=(Resource("cpus", 4000), Resource("mem", 4096_000))))
    assert world.offer() is None


def test_gpu_agents_go_only_to_frameworks_that_ask_for_them():
    world = World(master.cluster([(Site("a1", "h"), master.agent_resources(gpus=1))]))
    plain = FrameworkInfo("plain", ("web",), capabilities=())
    world.do(master.subscribe, "plain", FullSubscribe(plain))
    assert world.offer(framework_id="fake-0001") is None
    assert world.offer().site.has_gpus


def test_histories_meet_when_offer_ids_are_recycled_and_a_stale_one_is_still_refused(world):
    before = world.state
    stale = world.offer(in_use=())
    assert world.do(master.rescind_offer, stale.id) == [Rescinded(stale.id)]
    assert world.state == before
    assert world.offer(in_use={stale.id}).id != stale.id
    late = calls.Accept((stale.id,), (task(resources=(CPU,)),))
    assert world.acknowledge(world.call(late)) == ["DROPPED"]


def test_an_inverse_offer_is_repeated_after_its_filter(world):
    world.run()
    world.call(calls.Suppress())
    world.do(master.schedule_maintenance, "a1", Window(100.0))
    (inverse,) = world.do(master.allocate, "a1")
    world.call(calls.AnswerInverseOffers((inverse.offers[0].id,), accept=True))
    assert world.state.agents["a1"].answers[ID] is True
    assert world.do(master.allocate, "a1") == []
    world.do(master.expire_filters, "a1")
    assert isinstance(world.do(master.allocate, "a1")[0], InverseOffers)


def test_a_resized_volume_is_for_a_later_offer(world):
    smaller = replace(VOLUME, amount=400)
    failed = world.accept(*PREPARE, Shrink(VOLUME, 600), task(resources=(CPU, smaller)))
    assert world.acknowledge(failed) == ["ERROR"]
    assert {smaller, replace(DISK, amount=600)} <= set(world.offer().resources)


def test_operations_can_be_reconciled_until_acknowledged(world):
    world.accept(Tracked("op", PREPARE[0]))
    answers = world.call(ReconcileOperations((("op", "a1"), ("other", "a1"))))
    assert [each.state for each in answers] == ["OPERATION_FINISHED", "OPERATION_UNKNOWN"]


@pytest.mark.parametrize(
    ("operation", "said"),
    [
        (calls.Reserve(()), "No resources"),
        (calls.Reserve((replace(DISK, amount=0),)), "No resources"),
        (calls.Reserve((CPU,)), "not dynamically reserved"),
        (calls.Reserve((replace(CPU, reservations=(Reservation("db", True),)),)), "principal"),
        (calls.Reserve((replace(CPU, reservations=(Reservation("x", True, "ops"),)),)), "role"),
        (calls.Reserve((replace(DISK, amount=-1),)), "Invalid scalar"),
        (calls.Unreserve((VOLUME,)), "cannot be unreserved"),
        (calls.Unreserve((DISK,)), "does not contain"),
        (calls.Create((VOLUME,)), "not unique"),
        (calls.Create((replace(DISK, volume=Persistence("v1", "data")),)), "principal"),
        (calls.Create((replace(DISK, volume=Persistence("a/b", "d", "ops")),)), "invalid char"),
        (calls.Create((replace(VOLUME, reservations=()),)), "unreserved"),
        (calls.Destroy((replace(VOLUME, amount=1),)), "not found"),
        (calls.Grow(VOLUME, Resource("disk", 1000)), "Incompatible"),
        (Shrink(VOLUME, 1000), "below the size"),
    ],
)
def test_a_bad_operation_changes_nothing(world, operation, said):
    world.accept(*PREPARE)
    before = world.state.agents["a1"].total
    (status,) = world.accept(Tracked("op", operation))
    assert status.state == "OPERATION_ERROR"
    assert said in status.message
    assert world.state.agents["a1"].total == before


@pytest.mark.parametrize(
    ("launch", "said"),
    [
        (task("a/b"), "invalid characters"),
        (task("x" * 256), "255"),
        (task(agent="a2"), "invalid agent"),
        (task(resources=()), "no resources"),
        (task(resources=(Resource("gpus", 500),)), "unsigned integer"),
        (task(resources=(Resource("ports", ((31000, 31001), (31001, 31002))),)), "overlapping"),
        (task(resources=(replace(VOLUME, amount=500),)), "more than available"),
        (task(kill_grace_s=-1), "non-negative"),
        (task(health=Check(Probe.HTTP, path="up", port=1)), "must start with '/'"),
        (task(readiness=Check(Probe.TCP)), "'port'"),
        (task(container=Container()), "'docker' is not set"),
    ],
)
def test_a_bad_task_is_an_error(world, launch, said):
    (status,) = world.accept(*PREPARE, launch)
    assert (status.state.name, status.uuid) == ("ERROR", None)
    assert said in status.message
    assert world.state.tasks() == []
