"""Three public failures of other schedulers, step by step as they were reported."""

import pytest

from stanchion import (
    Autoscaling,
    Offer,
    Resource,
    Site,
    StanChannel,
    StanMember,
    StanQueue,
    Trigger,
    VolumeElsewhere,
    decode_records,
    match_volumes,
    milli,
    pool_offers,
    stan_backlog,
)
from stanchion.scheduler.recovery import recover
from stanchion.values.calls import Create, Decline, Kill
from stanchion.values.offers import attribute_text
from stanchion.values.reports import Offers
from stanchion_contracts import master
from tests.support.scenario import FRAMEWORK, Scenario, database, staging, web
from tests.support.stored_ids import WRAPPERS

# mesos-starter, 2016: a restarted scheduler loses its tasks and starts none.


def test_a_restart_within_the_failover_timeout_changes_nothing():
    shop = Scenario(web(2), database())
    tasks, framework_id = shop.alive(), shop.framework_id
    assert len(tasks) == 3

    shop.crash()
    shop.start()
    shop.wait(3600)

    assert (shop.framework_id, shop.alive()) == (framework_id, tasks)
    assert len(shop.launched()) == 3
    assert not shop.sent(Kill)


def test_a_restart_after_the_failover_timeout_starts_again_on_the_same_volumes():
    shop = Scenario(web(2), database())
    tasks, framework_id, volumes = shop.alive(), shop.framework_id, shop.volumes()

    shop.crash()
    shop.mesos(master.time_out_framework, framework_id)
    assert shop.alive() == []
    shop.start()
    shop.wait(30)

    assert shop.framework_id != framework_id
    assert len(shop.alive()) == 3
    assert set(shop.alive()).isdisjoint(tasks)
    assert list(shop.task("db").volumes) == shop.volumes() == volumes


@pytest.mark.parametrize("wrap", WRAPPERS)
def test_a_serialised_framework_id_is_named_and_repaired_not_sent(wrap):
    framework_id = "20160209-1f33-4c4e-9d5a-0123456789ab-0007"
    shop = Scenario(web(3), started=False)
    shop.cluster = master.cluster(2, name=framework_id[:-5])
    shop.start()
    framework_id, tasks = shop.framework_id, shop.alive()
    shop.crash()
    shop.store["framework-id"] = wrap(framework_id)

    (damage,) = decode_records(shop.store).failure()

    assert "Java-serialised" in str(damage) or "protobuf" in str(damage)
    assert framework_id in str(damage)
    assert "stanchion recover" in str(damage)
    (repair,) = (
        recover(shop.store, master.survey(shop.cluster), FRAMEWORK, shop.now).unwrap().writes
    )
    shop.store.update([repair.encode()])
    shop.start()
    assert (shop.framework_id, shop.alive()) == (framework_id, tasks)


# dcos-cassandra-service, 2016: "Unable to find a volume with persistence id".

ATTRIBUTES = {"host": "big", "pod": "p1", "kernel": 3.18, "rack": 1010.0}
OTHER_AGENT = Offer(
    "big-offer",
    Site("big", "big.example", tuple((k, attribute_text(v)) for k, v in ATTRIBUTES.items())),
    (
        Resource("cpus", milli(24)),
        Resource("mem", milli(120_635)),
        Resource("disk", milli(995_927)),
        Resource("ports", ((31000, 32000),)),
    ),
    "shop",
)


def test_a_task_still_staging_after_a_crash_keeps_its_id_and_its_volume():
    ring = Scenario(database(name="node"), agents=1, started=False)
    ring.stuck = staging
    ring.start()
    (first,) = ring.launched()

    ring.crash()
    ring.start()
    assert [task.state for task in ring.status("node").tasks] == ["staging"]
    ring.tell(Offers((OTHER_AGENT,)))
    assert ring.calls[-1] == Decline(("big-offer",), 30.0)
    ring.stuck = lambda task: False
    ring.wait(1)

    assert [(task.id, task.state) for task in ring.status("node").tasks] == [(first.id, "ready")]
    assert ring.launched() == [first]
    assert len(ring.sent(Create)) == len(ring.volumes()) == 1


def test_a_missing_volume_is_named_with_its_home_and_its_holder():
    ring = Scenario(database(name="node"), agents=1)
    (volume,) = ring.volumes()
    claim = ring.state.instances["node", 0].claim

    refusal = match_volumes(claim, database().needs, pool_offers([OTHER_AGENT])[0], FRAMEWORK)
    assert refusal.failure() == (VolumeElsewhere(volume, "host1"),)

    ring.mesos(master.partition_agent, "a1")
    finding = ring.explain("node")["unreachable"]
    assert all(part in finding.text for part in (volume, "host1", ring.ref("node").id))


# KEDA 1.0's STAN scaler, 2019: a queue worker never scales up from zero.


def member(last_sent, pending=0):
    return StanMember(queue_name="durable:group", last_sent=last_sent, pending_count=pending)


@pytest.mark.parametrize(
    ("channel", "lag", "workers"),
    [
        ({"msgs": 500, "last_seq": 0, "subscriptions": ()}, 500, 1),
        ({"msgs": 10**6, "last_seq": 2_752_830, "subscriptions": (member(2_751_730),)}, 1100, 5),
        (
            {
                "msgs": 653_382,
                "last_seq": 653_382,
                "subscriptions": (member(653_382), *[member(653_300, 110)] * 5),
            },
            550,
            5,
        ),
    ],
    ids=["no subscription", "truncated channel", "all sent but unacknowledged"],
)
def test_a_backlog_wakes_workers_and_they_sleep_after_the_cooldown(channel, lag, workers):
    trigger = Trigger(StanQueue(("http://stan",), "jobs", "durable", "group"), lag_per_replica=100)
    policy = Autoscaling((trigger,), max_replicas=5, poll_interval_s=10, cooldown_s=30)
    shop = Scenario(web(name="worker", autoscaling=policy))
    shop.reading = stan_backlog(StanChannel(**channel), durable_name="durable", queue_group="group")
    assert shop.alive() == []

    shop.wait(8)
    assert (shop.status("worker").lag, len(shop.alive())) == (lag, workers)

    shop.reading = stan_backlog(
        StanChannel(msgs=0, last_seq=10**7, subscriptions=(member(10**7),)),
        durable_name="durable",
        queue_group="group",
    )
    shop.wait(28)
    assert shop.alive() != []
    shop.wait(2)
    assert shop.alive() == []
