"""Write first, one writer, and what becomes of a subscription that has failed."""

import logging
import re
from itertools import groupby
from threading import Event

import pytest
from msgspec.structs import replace
from returns.result import Failure

from stanchion import Framework, Needs, Status, TaskState
from stanchion.ports import StoreError
from stanchion.scheduler.effects import Cause
from stanchion.scheduler.events import Scale, Tick
from stanchion.values.calls import Accept, Acknowledge, Reconcile, Teardown
from stanchion.values.reports import Disconnected, Rejected, Rescinded, Subscribed
from stanchion_adapters.runtime import loop
from stanchion_adapters.stores.memory import Memory, MemoryStore
from tests.support.runtime import FRAMEWORK_ID, Rig, in_background, service
from tests.support.scheduler import PATIENCE_S, eventually

REMOVED = Rejected("Framework has been removed")


def full_disk(changes):
    raise StoreError("the disk is full")


def usurp(memory):
    with memory.lock:
        memory.depose()
        return MemoryStore(memory).campaign("http://rival", PATIENCE_S)


def test_a_launch_and_an_acknowledgement_each_follow_their_commit_and_a_confirmation():
    with Rig(service()) as rig:
        stream = rig.subscribed()
        stream.run_tasks()
        eventually(lambda: stream.sent(Acknowledge))
    journal = [entry for entry, _ in groupby(rig.journal)]
    for call, keys in {
        "Subscribe": ("framework", "services/web"),
        "Accept": ("instances/web/0",),
        "Acknowledge": ("instances/web/0",),
    }.items():
        assert journal[: journal.index(call)][-2:] == [keys, "confirm"]
    assert journal.index(("framework-id",)) < journal.index("Accept")


def test_nothing_is_sent_when_the_commit_fails_and_the_next_term_reads_afresh():
    with Rig(service()) as rig:
        first = rig.subscribed()
        rig.on_commit = full_disk
        first.offer("a1")
        second = rig.stream(1)
        assert first.closed and not first.sent(Accept)
        assert second.request.framework_id == FRAMEWORK_ID
        assert not rig.scheduler.state.instances


def test_each_term_has_entropy_of_its_own():
    with Rig(service()) as rig:
        rig.subscribed()
        first = rig.scheduler.state.entropy
        rig.memory.depose()
        rig.stream(1)
        assert re.fullmatch("[a-z0-9]{10}", first) and rig.scheduler.state.entropy != first


def test_a_loop_that_has_fallen_behind_does_not_ask_for_an_answer_that_is_in_its_queue():
    def answer_late(call):
        if isinstance(call, Accept):
            for _ in range(3 * loop.BATCH_EVENTS_MAX):
                stream.deliver(Rescinded("some-offer"))
            (task,) = call.operations[-1].tasks
            stream.deliver(Status(task.id, TaskState.RUNNING, task.agent, "uuid"))
            rig.skipped_s += 30

    with Rig(service()) as rig:
        stream = rig.subscribed()
        rig.on_send = answer_late
        stream.offer("a1")
        eventually(lambda: stream.sent(Acknowledge))
    assert not any(call.tasks for call in stream.sent(Reconcile))


def test_an_update_that_is_repeated_while_it_waits_is_acknowledged_once():
    update, last = (Status("stray", TaskState.FINISHED, "a1", uuid) for uuid in ("same", "last"))

    def repeat(call):
        for each in (update, update, last) if isinstance(call, Accept) else ():
            stream.deliver(each)

    with Rig(service()) as rig:
        stream = rig.subscribed()
        rig.on_send = repeat
        stream.offer("a1")
        eventually(lambda: len(stream.sent(Acknowledge)) >= 2)
        stream.deliver(update)
        eventually(lambda: len(stream.sent(Acknowledge)) >= 3)
    assert [call.uuid for call in stream.sent(Acknowledge)] == ["same", "last", "same"]


def test_a_failed_call_skips_the_rest_and_ends_its_subscription():
    with Rig(service(instances=3)) as rig:
        first = rig.subscribed()
        rig.on_send = lambda call: isinstance(call, Accept) and Failure("HTTP 503")
        first.offer("a1", "a2", "a3")
        rig.stream(1)
        assert first.closed
        assert len(rig.scheduler.state.instances) == 3
        assert first.sent(Accept) == first.calls[-1:]


@pytest.mark.parametrize("late", [REMOVED, Disconnected("late"), Subscribed("another-id")])
def test_what_a_closed_subscription_still_delivers_never_reaches_the_core(late):
    with Rig(service()) as rig:
        first = rig.subscribed()
        first.deliver(Disconnected("cut"))
        rig.stream(1)
        first.deliver(late)
        assert rig.submit(Tick()) is None
        assert rig.scheduler.state.link == "subscribing"


def test_a_deposed_leader_notices_while_idle_and_stands_by():
    with Rig(service(instances=0)) as rig:
        stream = rig.subscribed()
        rival = usurp(rig.memory)
        eventually(lambda: stream.closed and rig.scheduler.loop is None)
        assert len(rig.streams) == 1 and not stream.sent(Teardown)
        rival.resign()
        assert rig.stream(1).request.framework_id == FRAMEWORK_ID


def test_a_long_run_of_calls_stops_once_leadership_is_lost():
    with Rig(service(instances=20)) as rig:
        stream = rig.subscribed()

        def depose_during_a_slow_call(call):
            if isinstance(call, Accept):
                usurp(rig.memory)
                rig.skipped_s += loop.CONFIRM_EVERY_S

        rig.on_send = depose_during_a_slow_call
        stream.offer(*(f"a{n}" for n in range(20)))
        eventually(lambda: stream.closed)
        assert len(stream.sent(Accept)) == 1


def test_a_stop_cuts_a_long_run_of_calls_short_and_resigns():
    with Rig(service(instances=20)) as rig:
        stream = rig.subscribed()
        rig.on_send = lambda call: isinstance(call, Accept) and rig.scheduler.stop()
        stream.offer(*(f"a{n}" for n in range(20)))
        assert rig.outcome.result(PATIENCE_S) is None
    assert len(stream.sent(Accept)) == 1 and not stream.sent(Teardown)
    assert stream.closed and rig.memory.holder is None


def test_events_that_wait_together_share_one_commit():
    with Rig(service(instances=5)) as rig:
        stream, arrived = rig.subscribed(), Event()
        rig.on_send = lambda call: isinstance(call, Accept) and not arrived.wait(PATIENCE_S)
        stream.run_tasks()
        arrived.set()
        eventually(lambda: len(stream.sent(Acknowledge)) == 5)
    commits = [entry for entry in rig.journal if isinstance(entry, tuple)]
    assert commits[-1] == commits[-2] == tuple(f"instances/web/{n}" for n in range(5))


def test_an_idle_leader_only_confirms():
    with Rig(service(instances=0)) as rig:
        rig.subscribed()
        rig.skipped_s += 60
        eventually(lambda: "Suppress" in rig.journal)
        known = len(rig.journal)
        assert set(eventually(lambda: rig.journal[known:])) == {"confirm"}


def test_a_command_is_answered_only_after_its_commit():
    with Rig(service()) as rig:
        rig.subscribed()
        committing, may_commit = Event(), Event()
        rig.on_commit = lambda _: committing.set() or may_commit.wait(PATIENCE_S)
        answer = in_background(rig.submit, Scale("web", 7))
        assert committing.wait(PATIENCE_S)
        assert not answer.done() and rig.scheduler.state.services["web"].count == 1
        may_commit.set()
        assert answer.result(PATIENCE_S) is None
        assert b'"count":7' in rig.memory.records["services/web"]


def test_a_command_whose_commit_fails_is_in_doubt_and_a_later_one_is_refused():
    with Rig(service()) as rig:
        rig.subscribed()
        term = rig.scheduler.loop
        rig.on_commit = full_disk
        assert term.submit(Scale("web", 7)) == loop.IN_DOUBT
        assert term.submit(Scale("web", 8)) == loop.NOT_LEADING


def test_a_command_that_was_stored_succeeds_even_if_leadership_then_ends():
    with Rig(service()) as rig:
        stream = rig.subscribed()
        stream.run_tasks()
        eventually(lambda: stream.sent(Acknowledge))
        rig.on_send = full_disk
        assert rig.submit(Scale("web", 0)) is None


def test_a_refused_command_gets_the_cores_reason():
    with Rig(service()) as rig:
        rig.subscribed()
        assert rig.submit(Scale("nothing", 1)).cause is Cause.NOT_FOUND


def test_a_damaged_record_stops_the_start_and_nothing_is_written():
    memory = Memory()
    memory.records["services/web"] = b"{"
    with Rig(service(), memory=memory) as rig:
        halt = rig.outcome.result(PATIENCE_S)
    assert halt.cause is Cause.NEEDS_RECOVERY
    assert halt.message.startswith("memory://: cannot read the record services/web")
    assert rig.journal == [] and memory.holder is None


def test_an_unexpected_error_ends_the_run_and_tears_nothing_down():
    with Rig(service()) as rig:
        stream = rig.subscribed()
        rig.on_send = lambda call: 1 / 0
        stream.offer("a1")
        assert isinstance(rig.outcome.exception(PATIENCE_S), ZeroDivisionError)
    assert stream.closed and not stream.sent(Teardown) and rig.memory.holder is None


def test_a_removal_soon_after_the_last_term_is_taken_as_deliberate():
    with Rig(service()) as rig:
        rig.subscribed()
        rig.memory.depose()
        rig.stream(1).deliver(REMOVED)
        assert rig.outcome.result(PATIENCE_S).cause is Cause.STOPPED
    assert b"stopped" in rig.memory.records["framework"]


@pytest.mark.parametrize("first_news", ["store", "stream"])
def test_a_removal_after_this_process_was_frozen_is_taken_as_a_timeout(first_news):
    """The stream looks open on waking, though Mesos gave the framework up long ago."""
    with Rig(service(), framework=Framework("test", "test", failover_timeout_s=600)) as rig:
        stream = rig.subscribed()

        def freeze(changes):
            rig.on_commit = lambda _: None
            rig.skipped_s += 3600
            if first_news == "store":
                full_disk(changes)
            stream.deliver(Disconnected("reset"))

        rig.on_commit = freeze
        rig.submit(Scale("web", 2))
        rig.stream(1).deliver(REMOVED)
        assert rig.stream(2).request.framework_id is None


def test_decisions_are_logged_once_they_are_stored(caplog):
    caplog.set_level(logging.INFO)
    with Rig(service()) as rig:
        stream = rig.subscribed()
        rig.on_commit = full_disk
        stream.offer("a1")
        rig.stream(1)
        rig.on_commit = lambda _: None
        second = rig.subscribed(1)
        (task,) = second.run_tasks("a2")
        second.deliver(Status(task.id, TaskState.FAILED, "a2", message="100%s"))
        eventually(lambda: "100%s" in caplog.text)
    launches = [record for record in caplog.records if record.topic == "launch"]
    assert [(r.subject, r.message.endswith("host-a2")) for r in launches] == [("web-0", True)]


def test_a_standby_whose_files_conflict_with_the_store_leads_all_the_same(caplog):
    def database(size_mb):
        return replace(service("db"), needs=Needs.of(cpus=1, volumes={"data": size_mb}))

    memory = Memory()
    with Rig(database(128), memory=memory) as leader:
        leader.subscribed().run_tasks()
        with Rig(database(64), memory=memory, address="http://standby") as standby:
            eventually(lambda: standby.scheduler.files.taking_over)
            leader.scheduler.stop()
            standby.subscribed()
            assert standby.scheduler.state.services["db"].definition == database(128)
    assert "cannot shrink to 64 MB" in caplog.text

    with Rig(database(64), memory=memory) as alone:
        assert alone.outcome.result(PATIENCE_S).cause is Cause.CONFLICT
