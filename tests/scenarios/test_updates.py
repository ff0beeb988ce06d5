"""Rolling updates keep their floor and ceiling, and resume from what is observed."""

import pytest
from msgspec.structs import replace

from stanchion import Backoff, Constraint, Operator, Rollout
from stanchion.scheduler.events import Apply, Restart
from stanchion.values.calls import Kill
from stanchion_contracts import master
from stanchion_contracts.master import Life
from tests.support.scenario import Scenario, changed, database, never_passes, staging, web


def serving(shop):
    running = (task for _, task in shop.cluster.alive() if task.life is Life.RUNNING)
    return sum(bool(task.latest.healthy or task.latest.check == 0) for task in running)


def keep_between(shop, floor, ceiling):
    def check():
        assert serving(shop) >= floor
        assert len(shop.alive()) <= ceiling

    shop.always = check


@pytest.mark.parametrize(
    ("rollout", "floor", "ceiling"),
    [(Rollout(1, 0.25), 8, 10), (Rollout(0.5, 0), 4, 8), (Rollout(0.75, 1), 6, 16)],
)
def test_an_update_stays_within_its_floor_and_ceiling(rollout, floor, ceiling):
    shop = Scenario(web(8, "v1", rollout=rollout), agents=3)
    keep_between(shop, floor, ceiling)

    shop.order(Apply((web(8, "v2", rollout=rollout),)))
    shop.wait(10)

    assert shop.commands("web") == ["v2"] * 8
    assert len(shop.launched()) == 16


def test_a_crash_in_mid_update_kills_nothing_early_and_launches_no_extras():
    rollout = Rollout(1, 1)
    shop = Scenario(web(2, "v1", rollout=rollout))
    keep_between(shop, 2, 4)
    shop.stuck = never_passes("v2")
    shop.order(Apply((web(2, "v2", rollout=rollout),)))

    shop.start()
    shop.wait(100)
    assert (len(shop.launched()), shop.sent(Kill)) == (4, [])

    shop.stuck = lambda task: False
    shop.wait(1)
    assert shop.commands("web") == ["v2", "v2"]


def test_a_bad_version_stalls_at_the_floor_and_the_old_definition_rolls_back():
    good = web(4, "v1", rollout=Rollout(0.75, 0.25))
    shop = Scenario(good)
    keep_between(shop, 3, 5)
    shop.stuck = never_passes("bad")

    shop.order(Apply((web(4, "bad", rollout=good.rollout),)))
    for _ in range(5):
        shop.wait(60)
        for ref, task in shop.cluster.alive():
            if task.info.process.shell == "bad":
                shop.mesos(master.end_task, ref)
    assert "at least 3 serving" in shop.explain("web")["rollout"].text

    shop.order(Apply((good,)))
    shop.wait(5)
    assert shop.commands("web") == ["v1"] * 4
    assert shop.status("web").settled


def test_a_rollback_keeps_the_old_task_even_if_its_successor_has_become_ready():
    shop = Scenario(web(1, "v1"))
    tasks = shop.alive()
    shop.stuck = never_passes("v2")
    shop.order(Apply((web(1, "v2"),)))
    shop.crash()
    shop.stuck = lambda task: False
    shop.wait(1)

    shop.start(web(1, "v1", backoff=Backoff(2)))

    assert shop.alive() == tasks
    assert shop.status("web").settled


@pytest.mark.parametrize(
    ("define", "survivors"),
    [(web, 4), (lambda *given: web(*given, rollout=Rollout(0.5, 0)), 2), (database, 3)],
)
def test_a_version_with_no_check_that_fails_at_once_stalls_too(define, survivors):
    def unchecked(command):
        return changed(define(4, command), health=None, readiness=None)

    shop = Scenario(unchecked("v1"))
    shop.order(Apply((unchecked("typo"),)))
    for _ in range(60):
        for ref, task in shop.cluster.alive():
            if task.info.process.shell == "typo":
                shop.mesos(master.end_task, ref)
        shop.wait(2)
    name = shop.services[0].name
    assert shop.commands(name).count("v1") == survivors

    shop.order(Apply((unchecked("v2"),)))
    assert "on-trial" in {task.state for task in shop.status(name).tasks}
    shop.start()
    shop.wait(30)
    assert shop.commands(name) == ["v2"] * 4
    assert shop.status(name).settled


def test_changing_only_the_count_or_a_policy_restarts_nothing():
    shop = Scenario(web(2))
    tasks = shop.alive()
    shop.order(Apply((web(3, rollout=Rollout(0.5, 0)),)))
    assert shop.alive()[:2] == tasks
    assert not shop.sent(Kill)


def test_unique_holds_during_an_update_and_a_stall_says_what_to_do():
    unique = {"constraints": (Constraint("hostname", Operator.UNIQUE),)}
    shop = Scenario(web(2, "v1", **unique))
    keep_between(shop, 1, 2)

    shop.order(Apply((web(2, "v2", **unique),)))
    assert "min_healthy" in shop.explain("web")["no-fit"].advice

    shop.order(Apply((web(2, "v2", rollout=Rollout(0.5, 0), **unique),)))
    shop.wait(5)
    assert shop.commands("web") == ["v2", "v2"]


@pytest.mark.parametrize(("service", "floor", "ceiling"), [(web(3), 3, 4), (database(3), 2, 3)])
def test_a_rolling_restart_replaces_each_task_once(service, floor, ceiling):
    shop = Scenario(service)
    tasks = shop.alive()
    keep_between(shop, floor, ceiling)

    shop.order(Restart(service.name))
    shop.start()

    assert set(shop.alive()).isdisjoint(tasks)
    assert len(shop.launched()) == 6


def test_a_ring_starts_in_order_and_each_node_is_told_of_its_seeds():
    ring = Scenario(database(3), started=False)
    ring.stuck = never_passes("store")
    ring.start()
    assert len(ring.launched()) == 1
    assert ring.explain("db")["ordered-start"].indexes == (1, 2)

    ring.stuck = lambda task: False
    ring.wait(5)

    envs = [dict(task.process.env) for task in ring.launched()]
    addresses = [f"{env['HOST']}:{env['PORT0']}" for env in envs]
    assert [env["STANCHION_INDEX"] for env in envs] == ["0", "1", "2"]
    assert [env["STANCHION_PEERS"] for env in envs] == ["", addresses[0], ",".join(addresses[:2])]
    assert envs[2]["STANCHION_PEER_0"] == addresses[0]


def test_a_ring_that_lost_every_node_restarts_them_all_at_once():
    ring = Scenario(database(3), agents=1)
    ring.stuck = staging
    ring.mesos(master.reboot_agent, "a1")
    ring.wait(5)
    assert len(ring.launched()) == 6


def test_a_ring_is_updated_one_node_at_a_time_in_order_through_crashes():
    ring = Scenario(database(3, "v1"))
    volumes = ring.volumes()
    keep_between(ring, 2, 3)
    ring.stuck = never_passes("v2")
    ring.order(Apply((database(3, "v2"),)))

    for index in range(3):
        ring.start()
        assert ring.commands("db") == ["v2"] * (index + 1) + ["v1"] * (2 - index)
        ring.mesos(master.report_readiness, ring.ref("db", index))

    assert ring.status("db").settled
    assert ring.volumes() == volumes


def test_a_node_that_crashes_during_a_stalled_update_comes_back_on_its_old_version():
    ring = Scenario(database(3, "v1"))
    ring.stuck = never_passes("bad")
    ring.order(Apply((database(3, "bad"),)))

    ring.mesos(master.end_task, ring.ref("db", 2))
    ring.wait(60)
    assert ring.commands("db") == ["bad", "v1", "v1"]

    ring.order(Apply((database(3, "v1"),)))
    assert ring.commands("db") == ["v1"] * 3
    assert len(ring.sent(Kill)) == 2


def test_a_stateless_service_gains_volumes_one_instance_at_a_time():
    shop = Scenario(replace(web(3), name="db"))
    keep_between(shop, 2, 3)
    shop.order(Apply((database(3),)))
    shop.wait(5)
    assert shop.status("db").settled
    assert len(shop.volumes()) == 3
