"""Real workers on the local cluster, scaled by a real nats-server."""

import json
import os
import sys
from pathlib import Path

from nats.js.api import ConsumerConfig

from tests.support.nats import nats_server, needs_nats
from tests.support.scheduler import Scheduler

WORKER = Path(__file__).with_name("worker.py")
SERVICE = """
[services.worker]
args = {args}

[services.worker.autoscale]
max = 3
poll_interval = 1
cooldown = 2

[[services.worker.autoscale.triggers]]
type = "jetstream"
monitors = ["{monitor}"]
stream = "JOBS"
consumer = "workers"
lag_per_replica = 20
"""


async def prepare(js):
    await js.add_stream(name="JOBS", subjects=["jobs"])
    await js.add_consumer("JOBS", ConsumerConfig(durable_name="workers", ack_wait=5))


async def publish(js, numbers):
    for number in numbers:
        await js.publish("jobs", str(number).encode(), timeout=60)


@needs_nats
def test_workers_go_from_none_to_several_and_back_and_do_every_job(tmp_path):
    done, workers = tmp_path / "done", tmp_path / "workers"
    done.mkdir(), workers.mkdir()
    with nats_server(tmp_path) as server:
        server.jetstream(prepare)
        args = json.dumps([sys.executable, str(WORKER), server.url, str(tmp_path)])
        (tmp_path / "worker.toml").write_text(SERVICE.format(args=args, monitor=server.monitor))
        with Scheduler(tmp_path, "worker.toml") as scheduler:
            scheduler.until(lambda: scheduler.settled("worker", 0)["lag"] == 0, "a poll")
            assert os.listdir(workers) == []

            server.jetstream(lambda js: publish(js, range(150)))
            scheduler.until(lambda: len(os.listdir(done)) == 150, "every job")
            assert scheduler.settled("worker", 0)["lag"] == 0

            server.jetstream(lambda js: publish(js, [150]))
            scheduler.until((done / "150").exists, "one job to wake one worker")
            assert scheduler.settled("worker", 0)["lag"] == 0

        consumer = server.jetstream(lambda js: js.consumer_info("JOBS", "workers"))
    assert (consumer.num_pending, consumer.num_ack_pending) == (0, 0)
    assert sorted(map(int, os.listdir(done))) == list(range(151))
    assert len(os.listdir(workers)) == 3 + 1
