"""An instance keeps its data, and only a person destroys it."""

import pytest
from msgspec.structs import replace

from stanchion import Volume, milli
from stanchion.scheduler import views
from stanchion.scheduler.events import (
    Apply,
    DestroyVolumes,
    Remove,
    Replace,
    Restart,
    Scale,
    Uninstall,
)
from stanchion.values.calls import Destroy, Kill, Reserve, Suppress, Teardown
from stanchion_contracts import master
from stanchion_contracts.master import Life
from tests.support.scenario import FRAMEWORK, Scenario, database, web

DAY = 24 * 3600


def test_a_lost_task_waits_for_its_volume_whatever_timers_expire():
    shop = Scenario(database())
    home, volumes = shop.ref("db").agent, shop.volumes()

    shop.mesos(master.partition_agent, home)
    shop.mesos(master.reboot_agent, home)
    shop.wait(DAY)
    assert len(shop.launched()) == 1
    assert "stanchion replace db 0" in shop.explain("db")["unreachable"].advice

    shop.mesos(master.return_agent, home)
    shop.wait(5)
    assert list(shop.task("db").volumes) == shop.volumes() == volumes
    assert not shop.sent(Destroy)


def test_killing_a_lost_task_kills_it_when_it_returns_and_keeps_its_volume():
    shop = Scenario(database())
    old, volumes = shop.ref("db"), shop.volumes()
    shop.mesos(master.partition_agent, old.agent)

    shop.order(Restart("db", 0))
    shop.start()
    shop.mesos(master.return_agent, old.agent)
    shop.wait(5)

    assert shop.ref("db") != old
    assert list(shop.task("db").volumes) == shop.volumes() == volumes


def test_a_volume_that_returns_under_a_new_agent_id_is_used():
    shop = Scenario(database())
    home, volumes = shop.ref("db").agent, shop.volumes()
    shop.mesos(master.partition_agent, home)

    shop.mesos(master.restart_agent, home, "reborn")
    shop.wait(1)

    assert shop.ref("db").agent == "reborn"
    assert list(shop.task("db").volumes) == volumes
    assert b'"agent":"reborn"' in shop.store["instances/db/0"]


def test_a_volume_is_not_reused_while_a_removed_frameworks_task_is_dying():
    shop = Scenario(database())
    old = shop.ref("db")
    shop.crash()
    shop.stuck = lambda task: task.life is Life.DYING
    shop.mesos(master.time_out_framework, shop.framework_id)

    shop.start()
    shop.wait(15)
    assert shop.alive() == [old.id]
    assert "fence" in shop.explain("db")

    shop.mesos(master.end_task, old)
    shop.wait(5)
    assert shop.status("db").settled


@pytest.mark.parametrize("silent_s", [5, 60])
@pytest.mark.parametrize("noticed", ["heard", "unheard"])
def test_the_wait_for_a_removed_frameworks_task_begins_again_when_its_agent_returns(
    silent_s, noticed
):
    shop = Scenario(database())
    old = shop.ref("db")
    shop.crash()
    shop.stuck = lambda task: task.life is Life.DYING
    shop.mesos(master.silence_agent, old.agent)
    shop.mesos(master.time_out_framework, shop.framework_id)
    shop.start()
    shop.wait(silent_s)
    if noticed == "unheard":
        shop.crash()
    shop.mesos(master.partition_agent, old.agent)
    shop.wait(600)

    shop.mesos(master.return_agent, old.agent)
    if noticed == "unheard":
        shop.start()
    shop.wait(10)
    assert shop.alive() == [old.id]

    shop.mesos(master.end_task, old)
    shop.wait(15)
    assert shop.status("db").settled


def test_a_replacement_waits_for_a_removed_frameworks_task_on_the_volume_it_gave_up():
    shop = Scenario(database())
    old, volumes = shop.ref("db"), tuple(shop.volumes())
    shop.crash()
    shop.stuck = lambda task: task.life is Life.DYING
    shop.mesos(master.time_out_framework, shop.framework_id)
    shop.start(settle=False)
    shop.wait(0)

    shop.order(Replace("db", 0, volumes))
    shop.wait(10)
    assert shop.alive() == [old.id]

    shop.mesos(master.end_task, old)
    shop.wait(10)
    assert shop.status("db").settled


def test_an_empty_store_refuses_to_start_beside_our_tasks():
    shop = Scenario(database())
    tasks, calls = shop.alive(), len(shop.calls)
    shop.store.clear()

    shop.start()

    assert "stanchion recover" in shop.halt.message
    assert (shop.store, shop.alive(), len(shop.calls)) == ({}, tasks, calls)


def test_an_empty_store_waits_for_agents_after_a_master_failover():
    shop = Scenario(database(), agents=1)
    shop.crash()
    shop.store.clear()
    shop.mesos(master.fail_over)

    shop.start()
    shop.wait(100)
    assert (shop.store, shop.halt) == ({}, None)

    shop.mesos(master.return_agent, "a1")
    shop.wait(20)
    assert shop.halt.cause == "needs-recovery"


def orphaned():
    """The store is lost while the volume's agent is away, so nothing shows at start-up."""
    shop = Scenario(database(), agents=1)
    shop.crash()
    shop.mesos(master.time_out_framework, shop.framework_id)
    shop.mesos(master.partition_agent, "a1")
    shop.store.clear()
    shop.start()
    shop.mesos(master.return_agent, "a1")
    shop.wait(DAY)
    return shop


def test_a_volume_with_no_record_is_reported_and_kept_and_no_empty_one_stands_in():
    shop = orphaned()

    assert [(v.id, v.state) for v in views.volumes(shop.state)] == [(*shop.volumes(), "orphan")]
    assert "orphan" in shop.explain("db")
    assert not shop.sent(Destroy)
    assert len(shop.launched()) == 1


def test_an_orphan_is_destroyed_when_an_operator_names_it():
    shop = orphaned()
    (orphan,) = shop.volumes()

    shop.order(DestroyVolumes((orphan,)))
    shop.wait(5)

    assert list(shop.task("db").volumes) == shop.volumes() != [orphan]


def test_another_frameworks_volume_in_our_role_is_neither_used_nor_released():
    theirs = Scenario(database(), agents=1, framework=replace(FRAMEWORK, name="other"))
    theirs.order(Scale("db", 0))
    theirs.crash()
    ours = Scenario(database(), started=False)
    ours.cluster, reserved = theirs.cluster, theirs.reserved()

    ours.start()
    assert set(ours.task("db").volumes).isdisjoint(theirs.volumes())
    ours.order(Uninstall(ours.task("db").volumes))
    ours.wait(10)

    assert ours.halt.cause == "uninstalled"
    assert set(ours.reserved()) == set(reserved)


@pytest.mark.parametrize("path", ["/data", "a/b"])
def test_a_slash_in_a_volume_path_is_refused_before_anything_is_reserved(path):
    shop = Scenario(web())
    stored = dict(shop.store)

    refusal = shop.order(Apply((database(volumes=[Volume(path, milli(10))]),)))

    assert "path" in refusal.message
    assert shop.store == stored
    assert not shop.sent(Reserve)


def test_a_wipe_survives_a_lost_kill_and_a_crash_and_its_order_is_deleted_last():
    shop = Scenario(database())
    old, (volume,) = shop.ref("db"), shop.volumes()
    shop.loses = lambda call: isinstance(call, Kill)
    shop.order(Replace("db", 0, (volume,)))
    assert shop.alive() == [old.id]
    shop.loses = lambda call: False

    def order_outlasts_the_volume():
        assert volume not in shop.volumes() or any(k.startswith("orders/") for k in shop.store)

    shop.always = order_outlasts_the_volume
    shop.start()
    shop.wait(5)

    assert set(shop.reserved()) == set(shop.task("db").info.resources)
    assert volume not in shop.volumes()
    assert not any(key.startswith("orders/") for key in shop.store)
    assert isinstance(shop.calls[-1], Suppress)


def test_a_dead_agent_does_not_hold_up_a_replacement():
    shop = Scenario(database())
    old, (volume,) = shop.ref("db"), shop.volumes()
    shop.mesos(master.partition_agent, old.agent)

    shop.order(Replace("db", 0, (volume,)))
    assert shop.status("db").settled

    shop.wait(DAY)
    shop.mesos(master.return_agent, old.agent)
    shop.wait(5)
    assert list(shop.task("db").volumes) == shop.volumes() != [volume]
    assert not shop.state.orders


def test_an_order_for_a_dead_agent_is_kept_and_needs_no_offers():
    shop = Scenario(database())
    home, (volume,) = shop.ref("db").agent, shop.volumes()
    shop.mesos(master.partition_agent, home)

    shop.order(Replace("db", 0, (volume,)))
    shop.wait(DAY)
    assert shop.state.orders
    assert shop.cluster.frameworks[shop.framework_id].suppressed

    shop.mesos(master.restart_agent, home, "reborn")
    shop.wait(605)
    assert volume not in shop.volumes()
    assert not shop.state.orders


def test_a_replacement_must_name_the_volumes_that_it_destroys():
    shop = Scenario(database())
    assert shop.volumes()[0] in shop.order(Replace("db", 0)).message
    assert shop.order(DestroyVolumes(tuple(shop.volumes()))).cause == "conflict"
    assert shop.order(Uninstall()).cause == "conflict"
    assert shop.order(DestroyVolumes(("somebody.else",))).cause == "not-found"
    assert not shop.sent(Kill)


def test_scaling_down_and_removing_keep_volumes_and_scaling_up_reuses_them():
    shop = Scenario(database(3))
    volumes = [shop.task("db", index).volumes for index in range(3)]

    shop.order(Scale("db", 1))
    shop.order(Remove("db"))
    shop.wait(DAY)
    assert shop.alive() == []
    shop.order(Apply((database(3),)))

    assert [shop.task("db", index).volumes for index in range(3)] == volumes


def test_a_spare_volume_can_be_destroyed():
    shop = Scenario(database(2))
    spare = shop.task("db", 1).volumes
    shop.order(Scale("db", 1))

    assert shop.order(DestroyVolumes(spare)) is None
    shop.wait(5)

    assert set(shop.reserved()) == set(shop.task("db").info.resources)
    assert "instances/db/1" not in shop.store


def test_uninstall_leaves_nothing_and_stays_stopped():
    shop = Scenario(web(), database(2))
    shop.order(Uninstall(tuple(shop.volumes())))
    shop.wait(10)

    assert (shop.alive(), shop.reserved(), len(shop.sent(Teardown))) == ([], [], 1)
    shop.start()
    assert shop.halt.cause == "stopped"


def test_uninstall_waits_for_a_dead_agent_unless_forced():
    shop = Scenario(database())
    volumes = tuple(shop.volumes())
    shop.mesos(master.partition_agent, shop.ref("db").agent)

    shop.order(Uninstall(volumes))
    shop.wait(3600)
    assert not shop.sent(Teardown)

    shop.order(Uninstall(volumes, force=True))
    shop.wait(5)
    assert shop.halt.cause == "uninstalled"
