"""Reservations neither wedge nor leak, on every kind of disk."""

import pytest

from stanchion import DiskSource, DiskType, Reservation, Resource, Site, Volume, milli
from stanchion.scheduler.events import Apply, Replace, Restart
from stanchion.values.calls import Accept, Create, Reserve
from stanchion.values.resources import total
from stanchion_contracts import master
from tests.support.scenario import Scenario, database


def only_what_the_task_uses_is_reserved(shop):
    return set(shop.reserved()) == set(shop.task("db").info.resources)


def test_a_failed_create_is_retried_on_the_partial_reservation():
    shop = Scenario(database(), agents=1, started=False)
    shop.mesos(master.fail_next_create, "a1")

    shop.start()

    first, second = shop.sent(Create)
    assert first == second
    assert len(shop.sent(Reserve)) == 1
    assert only_what_the_task_uses_is_reserved(shop)


def test_a_lost_accept_is_noticed_and_the_volume_is_made_on_the_same_agent():
    shop = Scenario(database(), started=False)
    shop.loses = lambda call: call == shop.sent(Accept)[0] if shop.sent(Accept) else False

    shop.start()
    shop.wait(10)

    first, second = shop.launched()
    assert first.agent == second.agent
    assert first.id != second.id
    assert only_what_the_task_uses_is_reserved(shop)


def test_a_volume_moves_only_if_no_task_can_have_begun_on_it():
    shop = Scenario(database(), started=False)
    shop.mesos(master.fail_next_create, "a1")
    shop.mesos(master.partition_agent, "a2")
    shop.start(settle=False)
    shop.wait(0)
    shop.mesos(master.partition_agent, "a1")
    shop.mesos(master.return_agent, "a2")

    shop.wait(70)

    first, second = shop.sent(Create)
    assert shop.ref("db").agent == "a2"
    assert first.volumes[0].volume.id != second.volumes[0].volume.id
    shop.mesos(master.return_agent, "a1")
    shop.wait(700)
    assert only_what_the_task_uses_is_reserved(shop)


def test_a_volume_whose_task_is_merely_gone_does_not_move():
    shop = Scenario(database(), started=False)
    shop.loses = lambda call: isinstance(call, Accept)
    shop.start()
    shop.wait(2.5)
    home = shop.launched()[0].agent
    shop.mesos(master.partition_agent, home)
    shop.loses = lambda call: False

    shop.wait(3600)

    assert {task.agent for task in shop.launched()} == {home}
    assert "volume" in shop.explain("db")


@pytest.mark.parametrize("cpus", [0.25, 3])
def test_a_change_of_cpus_reserves_again_around_the_same_volume_and_port(cpus):
    shop = Scenario(database())
    before = shop.task("db")

    shop.order(Apply((database(cpus=cpus),)))

    after = shop.task("db")
    assert (after.volumes, after.info.ports) == (before.volumes, before.info.ports)
    assert total(shop.reserved(), "cpus") == milli(cpus)
    assert only_what_the_task_uses_is_reserved(shop)


def test_a_volume_grows_in_place():
    shop = Scenario(database(size=1000))
    volumes = shop.volumes()

    shop.order(Apply((database(size=2500),)))

    assert list(shop.task("db").volumes) == volumes
    assert total(shop.task("db").info.resources, "disk") == milli(2500)
    assert only_what_the_task_uses_is_reserved(shop)


def test_growth_that_does_not_fit_is_explained_and_can_be_taken_back():
    shop = Scenario(database(size=1000))
    shop.order(Apply((database(size=50_000),)))
    assert "49000" in shop.explain("db")["volume"].details[0]

    assert shop.order(Apply((database(size=1000),))) is None
    assert shop.status("db").settled


@pytest.mark.parametrize(
    ("volume", "cause"),
    [
        (Volume("data", milli(999)), "shrink"),
        (Volume("data", milli(1000), DiskType.MOUNT), "become a MOUNT"),
        (Volume("other", milli(1000)), "renamed"),
    ],
)
def test_a_change_that_would_lose_data_is_refused(volume, cause):
    shop = Scenario(database(size=1000))
    stored = dict(shop.store)
    assert cause in shop.order(Apply((database(volumes=[volume]),))).message
    assert shop.store == stored


def test_a_second_volume_can_be_added():
    shop = Scenario(database())
    (data,) = shop.volumes()

    shop.order(Apply((database(volumes=[Volume("log", milli(5)), Volume("data", milli(1000))]),)))

    assert data in shop.volumes()
    assert sorted(shop.task("db").volumes) == shop.volumes()
    assert len(shop.volumes()) == 2


def test_an_instance_takes_root_path_and_the_smallest_mount_disk():
    disks = [
        Resource("disk", milli(size), source=DiskSource(kind, f"/mnt/{size}"))
        for kind, size in [(DiskType.PATH, 700), *((DiskType.MOUNT, n) for n in (900, 100, 500))]
    ]
    volumes = [Volume(kind.lower(), milli(300), kind) for kind in DiskType]
    agent = Site("a1", "host1"), (*master.agent_resources(), *disks)
    shop = Scenario(database(volumes=volumes), agents=[agent])

    shop.order(Restart("db", 0))
    sizes = {r.volume.path: r.amount for r in shop.task("db").info.resources if r.volume}
    assert sizes == {"root": milli(300), "path": milli(300), "mount": milli(500)}

    shop.order(Replace("db", 0, tuple(shop.volumes())))
    shop.wait(5)
    assert only_what_the_task_uses_is_reserved(shop)


def test_statically_reserved_resources_are_used_as_they_are():
    static = tuple(
        Resource(r.name, r.amount, (Reservation("shop"),)) for r in master.agent_resources()
    )
    shop = Scenario(database(), agents=[(Site("a1", "host1"), static)])
    volumes = shop.volumes()

    shop.order(Restart("db", 0))
    assert list(shop.task("db").volumes) == volumes
    shop.order(Replace("db", 0, tuple(volumes)))
    shop.wait(5)

    assert list(shop.task("db").volumes) == shop.volumes() != volumes
    assert not shop.sent(Reserve)
    assert not shop.state.orders
