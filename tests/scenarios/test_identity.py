"""One identity, and a store that is the source of truth."""

import pytest
from msgspec.structs import replace

from stanchion import Files, decode_records, start
from stanchion.scheduler.events import Apply, Remove, Scale
from stanchion.scheduler.recovery import recover
from stanchion.values.calls import Kill, Subscribe, Teardown
from stanchion.values.reports import Rejected
from stanchion_contracts import master
from stanchion_contracts.master import Life
from tests.support.scenario import FRAMEWORK, Scenario, changed, database, web


def recovered(shop, **choices):
    shop.crash()
    result = recover(shop.store, master.survey(shop.cluster), shop.framework, shop.now, **choices)
    return result.map(lambda found: shop.commit(found.writes))


@pytest.mark.parametrize("field", ["name", "role", "principal"])
def test_a_changed_identity_is_refused(field):
    shop = Scenario(web())
    shop.framework = replace(FRAMEWORK, **{field: "other"})
    shop.start()
    assert f"stored {field}" in shop.halt.message
    assert len(shop.sent(Subscribe)) == 1


def test_no_error_but_removal_clears_the_id():
    shop = Scenario(web())
    framework_id = shop.framework_id
    shop.tell(Rejected("Not authorized to use roles"))
    assert "Not authorized" in shop.halt.message
    assert shop.framework_id == framework_id
    assert not shop.sent(Teardown)


def test_being_failed_over_subscribes_again_ever_more_slowly():
    shop = Scenario(web())
    waits = []
    for rival in range(4):
        shop.mesos(master.subscribe, f"rival{rival}", Subscribe(FRAMEWORK, shop.framework_id))
        waits.append(shop.state.backoff_s)
        shop.wait(waits[-1])
    assert waits == [0.25, 0.5, 1, 2]
    assert shop.status("web").settled


def test_a_teardown_stops_every_scheduler_until_an_operator_recovers():
    shop = Scenario(web(), database())
    volumes = shop.volumes()

    shop.mesos(master.tear_down, shop.framework_id)
    shop.wait(5)
    assert shop.halt.cause == "stopped"
    shop.start()
    assert (shop.halt.cause, shop.alive()) == ("stopped", [])

    recovered(shop).unwrap()
    shop.start()
    shop.wait(30)
    assert len(shop.alive()) == 4
    assert shop.volumes() == volumes


def test_recovering_a_lost_store_restarts_nothing():
    shop = Scenario(web(2, name="front/web.v2"), database(3))
    shop.order(Scale("front/web.v2", 4))
    spare = shop.task("db", 2).volumes
    shop.order(Scale("db", 2))
    before, kills = (shop.alive(), shop.volumes(), shop.framework_id), shop.sent(Kill)
    shop.store.clear()

    recovered(shop).unwrap()
    shop.start(web(2, name="front/web.v2"), database(2))
    shop.wait(3600)

    assert (shop.alive(), shop.volumes(), shop.framework_id) == before
    assert shop.sent(Kill) == kills
    shop.order(Scale("db", 3))
    shop.wait(30)
    assert shop.task("db", 2).volumes == spare


def test_a_recovered_task_is_not_ready_until_it_passes_its_checks():
    shop = Scenario(web(1), database(), started=False)
    shop.stuck = lambda task: task.life is Life.RUNNING
    shop.start()
    shop.store.clear()

    recovered(shop).unwrap()
    shop.start()
    assert "starting" in shop.explain("web")
    assert "starting" in shop.explain("db")

    shop.stuck = lambda task: False
    shop.wait(1)
    assert shop.status("web").settled
    assert shop.status("db").settled


def test_a_recovered_volume_waits_out_the_kill_grace_of_its_definition():
    shop = Scenario(changed(database(), kill_grace_s=100))
    old = shop.ref("db")
    shop.crash()
    shop.stuck = lambda task: task.life is Life.DYING
    shop.mesos(master.time_out_framework, shop.framework_id)
    shop.store.clear()

    recovered(shop).unwrap()
    shop.start()
    shop.wait(100)
    assert shop.alive() == [old.id]

    shop.mesos(master.end_task, old)
    shop.wait(10)
    assert shop.status("db").settled


def test_a_recovered_task_of_an_unknown_version_is_given_its_services_kill_grace():
    slow = changed(database(), kill_grace_s=100)
    shop = Scenario(slow)
    old = shop.ref("db")
    shop.store.clear()
    recovered(shop).unwrap()
    shop.stuck = lambda task: task.life is Life.DYING
    shop.start(changed(slow, shell="v2"))
    shop.crash()
    shop.mesos(master.time_out_framework, shop.framework_id)

    shop.start()
    shop.wait(100)

    assert shop.alive() == [old.id]


@pytest.mark.parametrize("choice", [{}, {"framework_id": "fake-0001"}])
@pytest.mark.parametrize("service", [database(), web(1, replace_unreachable_after_s=None)])
def test_recovering_under_another_id_waits_for_the_removed_frameworks_tasks(service, choice):
    shop = Scenario(changed(service, kill_grace_s=100))
    tasks = shop.alive()
    shop.stuck = lambda task: task.life is Life.DYING
    shop.mesos(master.subscribe, "namesake", Subscribe(FRAMEWORK))
    shop.mesos(master.tear_down, shop.framework_id)
    shop.mesos(master.disconnect, "namesake")
    del shop.store["framework-id"]

    recovered(shop, **choice).unwrap()
    shop.start()
    shop.wait(100)
    assert shop.alive() == tasks

    shop.stuck = lambda task: False
    shop.wait(10)
    assert shop.status(service.name).settled


def test_recovery_refuses_a_role_that_would_never_be_offered_the_volumes():
    shop = Scenario(database())
    shop.store.clear()
    shop.framework = replace(FRAMEWORK, role="other")
    assert "'shop', not 'other'" in recovered(shop).failure().message
    assert shop.store == {}


def test_recovery_can_put_an_instance_back_on_its_orphaned_volume():
    shop = Scenario(database())
    home, (original,) = shop.ref("db").agent, shop.volumes()
    shop.crash()
    shop.mesos(master.time_out_framework, shop.framework_id)
    shop.mesos(master.partition_agent, home)
    shop.store.clear()
    shop.start()
    shop.mesos(master.return_agent, home)
    assert shop.task("db").volumes != (original,)

    recovered(shop, keep=[original]).unwrap()
    shop.start()
    shop.wait(30)

    assert shop.task("db").volumes == (original,)
    assert len(shop.volumes()) == 2


def test_a_restart_undoes_neither_scale_nor_remove_nor_apply():
    shop = Scenario(web(1), web(1, name="old"), web(1, name="api"))
    shop.order(Scale("web", 3))
    shop.order(Remove("old"))
    shop.order(Apply((web(1, "v2", name="api"),)))
    tasks = shop.alive()

    shop.start()
    assert shop.alive() == tasks

    shop.start(web(2))
    assert (len(shop.alive("web")), shop.commands("api")) == (2, ["v2"])


def test_a_standby_skips_files_that_were_superseded_while_it_waited():
    shop = Scenario(web())
    standby_files = Files((web(command="stale"),), read_at=shop.now)
    shop.wait(1)
    shop.start(web(command="newer"))

    term = start(decode_records(shop.store).unwrap(), FRAMEWORK, standby_files, shop.now, "s")

    assert term.writes == ()


def test_files_that_are_refused_change_nothing():
    shop = Scenario(web(), database(size=1000))
    stored = dict(shop.store)
    shop.start(changed(web(), shell="v2"), database(size=1))
    assert "shrink" in shop.halt.message
    assert shop.store == stored


def test_records_stay_small_and_an_oversized_definition_is_refused():
    shop = Scenario(*(web(0, "x" * 2000, name=f"app{n}") for n in range(600)))
    assert sum(map(len, shop.store.values())) > 2**20
    before = dict(shop.store)

    shop.order(Scale("app7", 1))
    assert {k for k in shop.store if shop.store[k] != before.get(k)} == {
        "services/app7",
        "instances/app7/0",
    }
    assert shop.order(Apply((web(command="x" * 2**20),))).cause == "invalid"
