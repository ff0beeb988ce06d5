"""Each instance runs exactly once, through crashes, partitions and lost messages."""

import pytest
from msgspec.structs import replace

from stanchion import Backoff, Offer, Resource, Rollout, Site, Status, TaskState, step
from stanchion.scheduler.events import Apply, Remove, Replace, Scale
from stanchion.values.calls import Acknowledge, Kill, Reconcile, Revive, Suppress
from stanchion.values.reports import Disconnected, Offers
from stanchion_contracts import master
from stanchion_contracts.master import Life
from tests.support.scenario import Scenario, changed, staging, web

SINGLE = web(1, replace_unreachable_after_s=None, rollout=Rollout(0, 0))


def test_an_offer_that_arrives_after_suppressing_does_not_prevent_a_revive():
    shop = Scenario(web(1))
    assert isinstance(shop.calls[-1], Suppress)
    shop.tell(Offers((Offer("late", Site("a1", "host1"), (Resource("cpus", 10),), "shop"),)))
    revives = len(shop.sent(Revive))

    shop.order(Scale("web", 2))

    assert len(shop.sent(Revive)) == revives + 1
    assert len(shop.alive()) == 2


def test_a_leader_that_returns_keeps_what_another_launched_meanwhile():
    shop = Scenario(web(1))
    shop.start()
    shop.mesos(master.end_task, shop.ref("web"))
    shop.wait(5)
    successor = shop.alive()

    shop.start()

    assert shop.alive() == successor
    assert len(shop.launched()) == 2


def test_tasks_whose_records_vanished_are_adopted_not_killed():
    shop = Scenario(web(3))
    tasks = shop.alive()
    shop.store = {k: v for k, v in shop.store.items() if not k.startswith("instances/")}

    shop.start()

    assert shop.alive() == tasks
    assert shop.status("web").settled
    assert sum(note.topic == "adopt" and note.warning for note in shop.notes) == 3


def test_tasks_of_a_service_with_no_record_are_reported_and_left_running():
    shop = Scenario(web(2))
    tasks = shop.alive()
    shop.store = {k: v for k, v in shop.store.items() if "/" not in k}
    shop.services = ()

    shop.start()
    shop.wait(3600)
    assert sorted(shop.state.unowned) == shop.alive() == tasks

    shop.order(Apply((web(2),)))
    assert shop.alive() == tasks
    assert shop.status("web").settled


def test_nothing_is_launched_again_until_mesos_has_answered_for_it():
    shop = Scenario(SINGLE, started=False)
    shop.stuck = staging
    shop.start()
    shop.loses = lambda call: isinstance(call, Reconcile)

    shop.start()
    shop.wait(3600)

    assert len(shop.launched()) == 1
    assert not shop.sent(Kill)
    assert "unanswered" in shop.explain("web")


def test_one_unanswered_task_holds_up_nothing_else_and_is_asked_about_again():
    shop = Scenario(web(2))
    silent, other = shop.ref("web", 0), shop.ref("web", 1)
    shop.mesos(master.fail_over)
    shop.mesos(master.reboot_agent, other.agent)
    shop.mesos(master.return_agent, other.agent)

    shop.start()
    shop.wait(200)

    assert shop.ref("web", 1) != other
    questions = [c for c in shop.sent(Reconcile) if (silent.id, silent.agent) in c.tasks]
    assert 4 <= len(questions) <= 10


def test_an_unreachable_task_is_replaced_after_a_delay_and_killed_if_it_returns():
    shop = Scenario(web(1, replace_unreachable_after_s=60))
    original = shop.ref("web")
    shop.mesos(master.partition_agent, original.agent)

    shop.wait(59)
    assert shop.alive() == [original.id]
    shop.wait(2)
    assert len(shop.alive()) == 2

    shop.mesos(master.return_agent, original.agent)
    assert shop.alive() == [shop.launched()[1].id]


@pytest.mark.parametrize("state", [TaskState.LOST, TaskState.UNREACHABLE, TaskState.UNKNOWN])
def test_a_single_copy_is_not_replaced_until_it_is_known_dead(state):
    shop = Scenario(SINGLE)
    original = shop.ref("web")
    shop.mesos(master.partition_agent, original.agent)
    shop.tell(Status(original.id, state, original.agent))

    shop.wait(3600)
    assert shop.alive() == [original.id]

    shop.mesos(master.return_agent, original.agent)
    assert shop.status("web").settled
    assert len(shop.launched()) == 1


@pytest.mark.parametrize("command", [Apply((changed(SINGLE, shell="v2"),)), Remove("web")])
def test_a_kill_that_cannot_be_confirmed_does_not_loop_and_can_be_overridden(command):
    shop = Scenario(SINGLE)
    original = shop.ref("web")
    shop.mesos(master.partition_agent, original.agent)

    shop.order(command)
    shop.wait(3600)
    assert not shop.sent(Kill)
    assert "stanchion replace web 0" in shop.explain("web")["unreachable"].advice

    shop.order(Replace("web", 0))
    assert shop.status("web").settled
    shop.mesos(master.return_agent, original.agent)
    assert original.id not in shop.alive()


def test_a_lost_kill_is_repeated_until_it_is_confirmed():
    shop = Scenario(web(1))
    shop.loses = lambda call: isinstance(call, Kill) and len(shop.sent(Kill)) < 3
    shop.order(Scale("web", 0))
    shop.wait(3600)
    assert (shop.alive(), len(shop.sent(Kill))) == ([], 3)


def test_after_a_silent_stream_a_failure_that_was_missed_is_made_good():
    shop = Scenario(web(1))
    original, framework_id = shop.ref("web"), shop.framework_id
    shop.mesos(master.disconnect, shop.stream)
    shop.mesos(master.end_task, original)

    shop.tell(Disconnected("no heartbeat", silent_s=75))
    shop.wait(5)

    assert shop.ref("web") != original
    assert shop.framework_id == framework_id


def test_a_task_stuck_in_staging_is_replaced_once_its_kill_is_confirmed():
    shop = Scenario(web(1), started=False)
    shop.stuck = staging
    shop.loses = lambda call: isinstance(call, Kill)
    shop.start()

    shop.wait(295)
    assert not shop.sent(Kill)
    shop.wait(60)
    assert shop.sent(Kill)
    assert len(shop.launched()) == 1

    shop.loses = lambda call: False
    shop.wait(60)
    assert len(shop.launched()) == 2


def test_backoff_grows_and_resets_only_after_a_stable_period():
    shop = Scenario(web(1, backoff=Backoff(initial_s=2, factor=2, max_s=10, stable_after_s=60)))

    def downtime_after(uptime_s):
        shop.wait(uptime_s)
        shop.mesos(master.end_task, shop.ref("web"))
        failed_at = shop.now
        while not shop.alive():
            shop.wait(1)
        return shop.now - failed_at

    assert [downtime_after(s) for s in (1, 1, 55, 1, 61, 1)] == [2, 4, 8, 10, 2, 4]


def test_an_update_is_stored_with_its_acknowledgement_and_repeating_it_changes_nothing():
    shop = Scenario(web(1), started=False)
    shop.stuck = lambda task: task.life is Life.STAGED
    shop.start()
    ref = shop.ref("web")
    status = Status(ref.id, TaskState.RUNNING, ref.agent, uuid="dQ==")

    once = step(shop.state, status, shop.now)
    twice = step(once.state, status, shop.now + 1)

    assert [write.record.task.phase for write in once.writes] == ["running"]
    assert once.calls == twice.calls == (Acknowledge(ref.id, ref.agent, "dQ=="),)
    assert (twice.state, twice.writes) == (once.state, ())
    assert step(once.state, replace(status, state=TaskState.STARTING), shop.now).writes == ()


def test_an_idle_scheduler_writes_nothing():
    shop = Scenario(web(3))
    before = dict(shop.store)
    shop.wait(24 * 3600)
    assert all(shop.store[key] is value for key, value in before.items())
