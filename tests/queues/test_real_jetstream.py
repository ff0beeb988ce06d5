"""The JetStream adapter on real nats-server processes."""

import time
from contextlib import suppress

import nats.errors
import pytest
from msgspec.structs import replace
from nats.js.api import ConsumerConfig, StreamSource

from stanchion.scaling.readings import Backlog, Unknown
from stanchion.values.autoscaling import JetStreamQueue
from stanchion_adapters.queues.monitors import Monitors
from tests.support.nats import nats_cluster, nats_server, needs_nats

pytestmark = needs_nats


def eventually(attempt, accept=lambda _: True):
    """Elections and acknowledgements take a moment."""
    deadline, result = time.monotonic() + 90, None
    while time.monotonic() < deadline:
        with suppress(nats.errors.Error, TimeoutError):
            if accept(result := attempt()):
                return result
        time.sleep(0.1)
    pytest.fail(f"still {result}")


def expect(queue, reading):
    eventually(lambda: Monitors().read(queue), lambda found: found == reading)


def do(server, action):
    return eventually(lambda: server.jetstream(action))


async def publish_fifty(js):
    for number in range(50):
        await js.publish("orders", b"", headers={"Nats-Msg-Id": str(number)})


async def add_workers(js):
    await js.add_consumer("ORDERS", ConsumerConfig(durable_name="workers", ack_wait=600))


async def fetch_thirty_and_acknowledge_twenty(js):
    worker = await js.pull_subscribe_bind("workers", "ORDERS")
    for number in range(30):
        (message,) = await worker.fetch(1, timeout=30)
        if number < 20:
            await message.ack_sync(timeout=30)


def test_lag_follows_a_single_server(tmp_path):
    with nats_server(tmp_path) as server:
        queue = JetStreamQueue((server.monitor,), "ORDERS", "workers")
        expect(queue, Backlog(0, subscribed=False))
        do(server, lambda js: js.add_stream(name="ORDERS", subjects=["orders"]))
        do(server, publish_fifty)
        # A mirror reads through a hidden consumer, which must not look like one left out.
        do(server, lambda js: js.add_stream(name="COPY", mirror=StreamSource("ORDERS")))
        expect(replace(queue, stream="COPY"), Backlog(50, subscribed=False, last_sequence=50))
        expect(queue, Backlog(50, subscribed=False, last_sequence=50))
        do(server, add_workers)
        expect(queue, Backlog(50, last_sequence=50))
        server.jetstream(fetch_thirty_and_acknowledge_twenty)
        expect(queue, Backlog(30, last_sequence=50, position=30))
        assert Monitors().read(replace(queue, account="NOPE")) == Unknown(
            "there is no JetStream account 'NOPE'"
        )
        do(server, lambda js: js.purge_stream("ORDERS"))
        expect(queue, Backlog(0, last_sequence=50, position=50))
        server.kill()
        assert isinstance(Monitors().read(queue), Unknown)


def test_lag_comes_from_the_consumers_leader_in_a_cluster(tmp_path):
    with nats_cluster(tmp_path) as servers:
        first = servers[0]
        queue = JetStreamQueue(tuple(server.monitor for server in servers), "ORDERS", "workers")
        from_any = [queue, *(replace(queue, monitors=(monitor,)) for monitor in queue.monitors)]

        def expect_from_any(reading):
            for address in from_any:
                expect(address, reading)

        expect_from_any(Backlog(0, subscribed=False))
        do(first, lambda js: js.add_stream(name="ORDERS", subjects=["orders"], num_replicas=3))
        do(first, publish_fifty)
        expect_from_any(Backlog(50, subscribed=False, last_sequence=50))
        do(first, add_workers)
        expect_from_any(Backlog(50, last_sequence=50))
        first.jetstream(fetch_thirty_and_acknowledge_twenty)
        working = Backlog(30, last_sequence=50, position=30)
        expect_from_any(working)

        name = do(first, lambda js: js.consumer_info("ORDERS", "workers")).cluster.leader
        leader, *followers = sorted(servers, key=lambda server: server.name != name)
        only_followers = replace(queue, monitors=tuple(server.monitor for server in followers))
        assert isinstance(Monitors().read(only_followers), Unknown)

        leader.kill()
        expect(queue, working)
