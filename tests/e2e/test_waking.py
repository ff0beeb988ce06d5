"""KEDA 1.0's STAN scaler, 2019: a queue worker never scales up from zero."""

import time
from functools import partial

import pytest

from stanchion.values.reports import TaskState
from stanchion_contracts.queues.monitor import FakeMonitor
from tests.support.deployment import tally
from tests.support.stan import stan_server

COOLDOWN_S = 2
WORKER = """
[services.worker]
cmd = "exec sleep 600"
kill_grace = 1
"""
SCALED_OBJECT = """
apiVersion: keda.k8s.io/v1alpha1
kind: ScaledObject
metadata:
  name: worker-scaler
  labels:
    deploymentName: worker
spec:
  scaleTargetRef:
    deploymentName: worker
  pollingInterval: 1
  cooldownPeriod: {cooldown_s}
  minReplicaCount: 0
  maxReplicaCount: 5
  triggers:
    - type: stan
      metadata:
        natsServerMonitoringEndpoint: "{endpoint}"
        queueGroup: group
        durableName: durable
        subject: jobs
        lagThreshold: "100"
"""


def channel(msgs, first_seq, last_seq, *members):
    counts = {"msgs": msgs, "first_seq": first_seq, "last_seq": last_seq}
    return {"name": "jobs", **counts, "subscriptions": members}


def member(last_sent, pending=0, offline=False):
    group = {"queue_name": "durable:group", "is_durable": True, "is_offline": offline}
    return {**group, "last_sent": last_sent, "pending_count": pending}


def wakes_and_sleeps(deployment, monitor_url, fill, drain, lag, workers):
    scaler = SCALED_OBJECT.format(
        endpoint=monitor_url.removeprefix("http://"), cooldown_s=COOLDOWN_S
    )
    files = deployment.write("worker.toml", WORKER), deployment.write("scaler.yaml", scaler)
    first = deployment.run(*files, doomed=True)
    first.settled("worker", 0)

    fill()
    sees(first, lag)
    first.settled("worker", workers)
    tasks = deployment.tasks()
    assert list(tasks.values()) == [TaskState.RUNNING] * workers

    first.kill()
    second = deployment.run(*files)
    sees(second, lag)
    second.settled("worker", workers)
    assert deployment.tasks() == tasks

    # The next poll still shows the backlog, so the cooldown starts after this moment.
    active_at, polls = time.monotonic(), tally(second, "events", "Polled")
    second.until(lambda: tally(second, "events", "Polled") > polls + 1, "another poll")
    drain()
    second.until(lambda: tally(second, "calls", "Kill"), "the workers to be stopped")
    assert time.monotonic() - active_at >= COOLDOWN_S
    assert second.settled("worker", 0)["lag"] == 0
    assert deployment.tasks() == {}


def sees(scheduler, lag):
    scheduler.until(lambda: (scheduler.service("worker") or {}).get("lag") == lag, f"lag {lag}")


@pytest.mark.parametrize(
    ("backlog", "lag", "workers"),
    [
        (channel(500, 0, 0), 500, 1),
        (channel(10**6, 1_752_831, 2_752_830, member(2_751_730, offline=True)), 1100, 5),
        (channel(653_382, 1, 653_382, member(653_382), *[member(653_300, 110)] * 5), 550, 5),
    ],
    ids=["no subscription", "truncated channel", "all sent but unacknowledged"],
)
def test_a_backlog_wakes_workers_and_they_sleep_after_the_cooldown(
    deployment, backlog, lag, workers
):
    caught_up = channel(1000, 2_999_001, 3_000_000, member(3_000_000))
    with FakeMonitor() as stan:
        fill, drain = (partial(stan.set_channel, "jobs", each) for each in (backlog, caught_up))
        wakes_and_sleeps(deployment, stan.url, fill, drain, lag, workers)


def no_subscription(stan):
    stan.publish(500)


def truncated_channel(stan):
    stan.publish(1900)
    stan.consume(1900)
    stan.publish(1100)


def all_sent_but_unacknowledged(stan):
    stan.publish(550)
    stan.hold(members=6, each=110)


@pytest.mark.parametrize(
    ("fill", "lag", "workers"),
    [
        (no_subscription, 500, 1),
        (truncated_channel, 1100, 5),
        (all_sent_but_unacknowledged, 550, 5),
    ],
)
def test_the_same_on_a_real_stan(fill, lag, workers, deployment):
    with stan_server(messages_kept=2000) as stan:
        steps = partial(fill, stan), partial(stan.consume, lag)
        wakes_and_sleeps(deployment, stan.url, *steps, lag, workers)
